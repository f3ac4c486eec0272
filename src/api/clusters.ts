/** Member clusters: those that a run reads and writes besides the group's home. */
import type { Context, Reader, Wait } from './context.js';
import type { FromOptions } from './controller.js';
import type { Kind } from './kind.js';
import type { Subresource } from './subresource.js';
import type { LabelSelector, PolicyRule } from './types.js';

/** @internal On a Secret in the group's namespace. Its value is the cluster's name. */
export const CLUSTER_LABEL = 'troupe.dev/cluster';

/** What a controller reads and writes in one cluster. These give its types, its watches and its RBAC. */
export interface Declarations<R, O, P, Options> {
  reads?: FromOptions<readonly R[], Options>;
  /** Kinds that it applies, creates and deletes. */
  owns?: FromOptions<readonly O[], Options>;
  /** Kinds whose fields it changes without owning the objects. */
  patches?: FromOptions<readonly P[], Options>;
  /** Kinds for `scale`. */
  scales?: FromOptions<readonly Kind[], Options>;
  /** Allows `evict`. */
  evicts?: boolean;
  /** Kinds for `patchStatus`. */
  statuses?: FromOptions<readonly Kind[], Options>;
  /** The accounts for `token`, such as `ServiceAccount.select({ name })`. */
  tokens?: FromOptions<readonly Kind[], Options>;
  /** Any others, for `call`. */
  subresources?: FromOptions<readonly Subresource[], Options>;
  /** RBAC beyond what the declared kinds give, such as the rights in a Role that it creates. */
  rules?: FromOptions<readonly PolicyRule[], Options>;
}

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
