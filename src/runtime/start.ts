import { blueprintsOf } from '../actors/blueprint.js';
import { KubeClient } from '../kube/client.js';
import { Replica } from './replica.js';
import { type ReplicaOptions, settingsOf } from './settings.js';

export interface RunningReplica {
  /** Its member's id, which changes if it has to rejoin. */
  readonly id: string;
  /** Resolves when its caches are warm and it is active. */
  readonly ready: Promise<void>;
  /** Drains, hands the shards over and closes every connection. Call it on SIGTERM: no handler is installed. */
  stop(): Promise<void>;
}

/** Runs a replica in this process. It rejects, leaving nothing open, if its options or permissions are wrong. */
export async function startReplica(options: ReplicaOptions): Promise<RunningReplica> {
  const settings = settingsOf(options);
  const blueprints = blueprintsOf(options.controllers, options.options);
  const replica = new Replica(settings, blueprints, await KubeClient.load(settings));
  replica.failed.catch(() => replica.stop());
  await replica.start();
  return {
    get id() {
      return replica.id;
    },
    ready: replica.ready,
    stop: () => replica.stop(),
  };
}
