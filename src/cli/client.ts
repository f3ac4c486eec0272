import { KubeClient } from '../kube/client/client.js';
import type { TargetOptions } from '../kube/config/target.js';

/** Connects to a cluster, does the work and disconnects. */
export async function withClient<T>(target: TargetOptions, work: (client: KubeClient) => Promise<T>): Promise<T> {
  const client = await KubeClient.load(target);
  return work(client).finally(() => client.close());
}
