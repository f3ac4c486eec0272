/** Keeps a group's webhook configurations in step with the replicas that `troupe dev` runs. */
import { CONFIGURATIONS } from '../../admission/manifests.js';
import { webhooksName } from '../../admission/names.js';
import type { Kind } from '../../api/kind.js';
import type { Cluster } from '../../testing/index.js';

const KINDS: Kind[] = Object.values(CONFIGURATIONS);

/** Returns the function that puts the configurations back as they now are. */
export async function rememberWebhooks(cluster: Cluster, group: string): Promise<() => Promise<unknown>> {
  const metadata = { name: webhooksName({ group }) };
  const found = await Promise.all(KINDS.map((kind) => cluster.get(kind, metadata)));
  const documents = found.flatMap((it) => (it ? { ...it, metadata } : []));
  return () => cluster.apply(documents);
}
