import { messageOf } from '../api/errors.js';
import { keyCheck } from '../api/known-keys.js';
import { operatorOf } from './operator.js';
import { type ReplicaOptions, settingsOf } from './settings.js';

export interface RunningReplica {
  /** Its member's id, which changes if it has to rejoin. */
  readonly id: string;
  /** Resolves when its caches are warm and it is active. */
  readonly ready: Promise<void>;
  /**
   * Resolves once it has been stopped. Rejects, after closing everything, if it could not go on: the program then has
   * no controllers, and should exit.
   */
  readonly closed: Promise<void>;
  /** Drains, hands the shards over and closes every connection. Call it on SIGTERM: no handler is installed. */
  stop(): Promise<void>;
}

const checkKeys = keyCheck<ReplicaOptions>({
  controllers: true,
  options: true,
  kubeconfig: true,
  context: true,
  namespace: true,
  group: true,
  watchNamespaces: true,
  nats: true,
  history: true,
  httpAddr: true,
  webhookAddr: true,
  webhookUrl: true,
  webhookCertSecret: true,
  webhookCertLifetime: true,
  shards: true,
  leaseDuration: true,
  fence: true,
  wholeCache: true,
  clusterAllow: true,
  restartsPerSecond: true,
  logLevel: true,
  logFormat: true,
});

/** Runs a replica in this process. It rejects, leaving nothing open, if its options or permissions are wrong. */
export async function startReplica(options: ReplicaOptions): Promise<RunningReplica> {
  checkKeys(options, 'startReplica');
  const settings = settingsOf(options);
  const operator = operatorOf(options.controllers, options.options);
  const byName = Object.fromEntries(options.controllers.map((it) => [it.name, it]));
  keyCheck<typeof byName>(byName)(options.options, 'the options of startReplica, by controller');
  // Every controller imports the package's root, also where no replica runs, and this is half of its modules.
  const { Replica } = await import('./replica.js');
  const replica = await Replica.load(settings, operator);
  const closed = replica.ended.finally(() => replica.stop());
  closed.catch(() => undefined);
  await replica.start();
  replica.ended.catch((error: unknown) => replica.log.error(`this replica cannot go on: ${messageOf(error)}`));
  return {
    get id() {
      return replica.id;
    },
    ready: replica.ready,
    closed,
    stop: () => replica.stop(),
  };
}
