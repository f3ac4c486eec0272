/** Member clusters: those that a run reads and writes besides the group's home. */
import type { Context, Reader, Wait } from './context.js';
import type { Kind } from './kind.js';
import type { LabelSelector } from './types.js';

/** @internal On a Secret in the group's namespace. Its value is the cluster's name. */
export const CLUSTER_LABEL = 'troupe.dev/cluster';

export type WriteMethod =
  | 'apply'
  | 'applyAll'
  | 'ensure'
  | 'keep'
  | 'children'
  | 'create'
  | 'patch'
  | 'applyFields'
  | 'patchStatus'
  | 'scale'
  | 'evict'
  | 'token'
  | 'call'
  | 'delete';

/** The reads and writes of `ctx`, in another cluster. While that is out of reach they throw, and the run ends as a wait. */
export interface MemberCluster<R extends Kind = never, O extends Kind = never, P extends Kind = never>
  extends Reader<R | O | P>, Pick<Context<never, R, O, P>, WriteMethod> {
  readonly name: string;
  /** Those of its Secret. */
  readonly labels: Readonly<Record<string, string>>;
}

export interface ClusterQuery {
  /** On the labels of the clusters' Secrets. Default: all clusters. */
  selector?: LabelSelector;
}

export interface EachResult<T> {
  /** What the function gave in each cluster where it succeeded, sorted by name. */
  results: { cluster: string; value: T }[];
  /** Where it threw or returned a wait. The run is then not `Ready`, names the cluster, and prunes nothing. */
  failures: { cluster: string; error: Error }[];
}

/** `Prunable` is all that the controller owns, at home too. */
export interface ClusterContext<R extends Kind, O extends Kind, P extends Kind, Prunable> {
  /** The registered clusters, reachable or not, sorted by name. It is a tracked read, and connects to none. */
  clusters(query?: ClusterQuery): Promise<MemberCluster<R, O, P>[]>;
  /** One cluster. If none has that name, it throws, and the run ends as a wait. */
  cluster(name: string): MemberCluster<R, O, P>;
  /** Calls `work` for several clusters at once. One failure neither stops the others nor throws. */
  eachCluster<T>(
    which: ClusterQuery | readonly MemberCluster<R, O, P>[],
    work: (cluster: MemberCluster<R, O, P>) => T | Promise<T>,
  ): Promise<EachResult<Exclude<T, Wait>>>;
  prune(...kinds: Prunable[]): void;
}

/** What `ctx` gains in a controller that declares `clusters`. */
export type WithClusters<R extends Kind, O extends Kind, P extends Kind, AtHome> = [R | O | P] extends [never]
  ? unknown
  : ClusterContext<R, O, P, O | AtHome>;
