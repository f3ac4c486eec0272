import type { Cache } from '../../kube/cache/cache.js';
import type { Gate } from '../../kube/client/client.js';
import type { Tenure } from '../../leader/shards/tenure.js';
import type { Log } from '../../telemetry/log.js';
import type { Metrics } from '../../telemetry/metrics.js';
import type { MemberClusters } from '../clusters/registry.js';
import type { Share } from '../definition/declared-kinds.js';
import type { Externals } from '../external/externals.js';
import type { ActorHost } from '../object/actor.js';
import type { DryRunListener } from '../write/dry-run-writer.js';
import type { Post } from '../ports.js';
import type { Traces } from './traces.js';

/** The objects whose code has cost replicas their Leases. */
export interface Holds {
  /** Why none of the controller's code may be called for this object, if that is so. */
  reasonFor(controller: string, uid: string): string | undefined;
  /** The object has been edited, and gets one more try. */
  forgive(controller: string, uid: string): void;
}

/** What a replica gives its supervisors. */
export interface Services {
  cluster: { cache: Cache; division: Share; gateFor(tenure: Tenure): Gate };
  externals: Externals;
  /** Unset unless some controller declares `clusters`. */
  clusters?: MemberClusters | undefined;
  log: Log;
  metrics: Pick<Metrics, 'addController' | 'waited' | 'ran' | 'own'>;
  namespace: string;
  /** Aborted when the replica stops. */
  signal: AbortSignal;
  /** For how many milliseconds a change to an object elsewhere counts as fresh after a takeover. */
  freshFor: number;
  holds: Holds;
  replicaId(): string;
  /** An actor entered a state, or its controller's chart did. */
  announce: ActorHost['announce'];
  post: Post;
  /** Resolves when this replica may roll another workload. */
  restartTurn(signal: AbortSignal): Promise<void>;
  /** Set while traces are on. */
  traces?: Traces | undefined;
  /** Set in a dry run, in which nothing is written. */
  dryRun?: DryRunListener | undefined;
}
