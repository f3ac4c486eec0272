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

/**
 * Another cluster, which `troupe join` has registered. It has the reads and writes of `ctx`, except `restart`, for the
 * kinds in the controller's `clusters`. A namespace defaults to that of your object, and has to exist in that cluster.
 *
 * While the cluster is out of reach, each call throws. The object then waits and runs again when the cluster is back,
 * and that run deletes nothing in any cluster.
 *
 * @example
 * ```ts
 * const paris: MemberCluster<typeof Deployment, typeof ConfigMap> = ctx.cluster('paris');
 * await paris.apply({ apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: metadata.name }, data: spec.data });
 * ```
 * @category Member clusters
 */
export interface MemberCluster<R extends Kind = never, O extends Kind = never, P extends Kind = never>
  extends Reader<R | O | P>, Pick<Context<never, R, O, P>, WriteMethod> {
  /** The name under which the cluster was registered. */
  readonly name: string;
  /** The labels of the Secret that registers it, which `troupe join --label` sets. */
  readonly labels: Readonly<Record<string, string>>;
}

/**
 * Chooses member clusters for `ctx.clusters` and `ctx.eachCluster`.
 *
 * @example
 * ```ts
 * const query: ClusterQuery = { selector: { matchLabels: { region: spec.region } } };
 * const clusters = await ctx.clusters(query);
 * ```
 * @category Member clusters
 */
export interface ClusterQuery {
  /** Matches the labels of the Secrets that register the clusters. Default: all clusters. */
  selector?: LabelSelector;
}

/**
 * What `ctx.eachCluster` gives: the result from each cluster where the work succeeded, and the error from each where it
 * did not.
 *
 * @example
 * ```ts
 * const { results }: EachResult<Deployment[]> = await ctx.eachCluster({}, (cluster) => cluster.list(Deployment));
 * for (const { cluster, value } of results) ctx.log.info('listed', { cluster, count: value.length });
 * ```
 * @category Member clusters
 */
export interface EachResult<T> {
  /** What the function gave in each cluster where it succeeded, sorted by the cluster's name. */
  results: { cluster: string; value: T }[];
  /**
   * The clusters where it threw or returned a wait. The object is then not `Ready`, its message names the cluster, and
   * nothing is pruned.
   */
  failures: { cluster: string; error: Error }[];
}

/**
 * What `ctx` has in a controller that declares `clusters`, in `sync`, `finalize` and steps. `Prunable` is all that the
 * controller owns, in its own cluster too.
 */
export interface ClusterContext<R extends Kind, O extends Kind, P extends Kind, Prunable> {
  /**
   * Gives the registered clusters that match, or all of them, sorted by name. It connects to none, so it also gives
   * those that are out of reach. The controller runs again when a cluster comes, goes or gets other labels.
   *
   * @example
   * ```ts
   * const names = (await ctx.clusters({ selector: { matchLabels: { region: 'eu' } } })).map(({ name }) => name);
   * ```
   */
  clusters(query?: ClusterQuery): Promise<MemberCluster<R, O, P>[]>;
  /**
   * Gives one cluster by its name. If there is none, this throws, and the object waits with the reason
   * `ClusterMissing`.
   *
   * @example
   * ```ts
   * const found = await ctx.cluster('paris').get(Deployment, { name: metadata.name });
   * ```
   */
  cluster(name: string): MemberCluster<R, O, P>;
  /**
   * Calls `work` for each cluster that a query matches, or for each of a list, 16 at a time. If `work` throws or
   * returns a `ctx.wait` in one cluster, the others go on and this does not throw. The object is then not `Ready`, its
   * message names that cluster, and nothing is pruned.
   *
   * @example
   * ```ts
   * await ctx.eachCluster({ selector: { matchLabels: { region: spec.region } } }, (cluster) =>
   *   cluster.apply({ apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: metadata.name }, data: spec.data }),
   * );
   * ```
   */
  eachCluster<T>(
    which: ClusterQuery | readonly MemberCluster<R, O, P>[],
    work: (cluster: MemberCluster<R, O, P>) => T | Promise<T>,
  ): Promise<EachResult<Exclude<T, Wait>>>;
  /**
   * Deletes the children that the run did not name, once it has succeeded. That includes those in member clusters, even
   * in one that the run did not use. A child that holds data goes only if you give its kind.
   *
   * @example
   * ```ts
   * await ctx.cluster(spec.region).apply({ apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: 'settings' } });
   * ctx.prune(); // Deletes the copy in the cluster that the spec named before.
   * ```
   */
  prune(...kinds: Prunable[]): void;
}

/** What `ctx` gains in a controller that declares `clusters`. */
export type WithClusters<R extends Kind, O extends Kind, P extends Kind, AtHome> = [R | O | P] extends [never]
  ? unknown
  : ClusterContext<R, O, P, O | AtHome>;
