import { messageOf } from '../api/errors.js';
import { keyCheck } from '../api/known-keys.js';
import { operatorOf } from './operator.js';
import { type ReplicaOptions, settingsOf } from './settings.js';

/**
 * A replica that runs in this process, as `startReplica` gives it.
 *
 * @example
 * ```ts
 * const replica: RunningReplica = await startReplica({ controllers: [controller] });
 * await replica.ready;
 * console.log(`${replica.id} is at work`);
 * ```
 * @category Embedding
 */
export interface RunningReplica {
  /** The id by which the other replicas know it. It changes if the replica loses its Lease and has to rejoin. */
  readonly id: string;
  /** Resolves when its caches are warm and it takes part in the work. */
  readonly ready: Promise<void>;
  /**
   * Resolves once the replica has been stopped. If it cannot go on, this rejects after closing everything. The program
   * then has no controllers, and should exit.
   */
  readonly closed: Promise<void>;
  /**
   * Lets the runs finish, hands the objects over to other replicas, and closes every connection. Call it on SIGTERM,
   * for which Troupe installs no handler.
   */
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

/**
 * Runs a replica inside a program of your own, as `troupe run` does in its own process. It rejects, and leaves nothing
 * open, if its options or its permissions are wrong. It installs no handler for signals or for uncaught exceptions.
 *
 * @example
 * ```ts
 * const replica = await startReplica({ controllers: [controller], group: 'sites' });
 * process.once('SIGTERM', () => replica.stop());
 * await replica.closed;
 * ```
 * @category Embedding
 */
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
