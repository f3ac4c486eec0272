import type { Kind } from './kind.js';
import type { Subresource } from './subresource.js';
import type { PolicyRule } from './types.js';

/**
 * A value, or a function that makes it from the definition's `options`. Keys such as `for`, `reads` and `rules` take
 * either, so a flag can decide what is watched and which rights are generated.
 *
 * @example
 * ```ts
 * const reads: FromOptions<Kind[], { from: string }> = ({ from }) => [Secret.select({ namespace: from })];
 * defineController({ name: 'site', options: z.object({ from: z.string() }), for: Site, reads, sync() {} });
 * ```
 * @category Controllers
 */
export type FromOptions<T, Options> = T | ((options: Options) => T);

/**
 * What a controller reads and writes in one cluster. From these keys Troupe derives the type of `ctx`, what it watches,
 * and the RBAC that `troupe manifests` prints.
 */
export interface Declarations<R, O, P, Options> {
  /**
   * The kinds that the controller only reads. It can also read those in `for`, `owns` and `patches`. In the
   * controller's own cluster, a kind from `defineExternal` may be among them. Default: none.
   *
   * @example
   * ```ts in=controller
   * reads: [Secret, Pod.select({ fields: ['status.phase'] })],
   * ```
   */
  reads?: FromOptions<readonly R[], Options>;
  /**
   * The kinds that the controller applies, creates and deletes. In its own cluster, these may include kinds from
   * `defineExternal`, for `ctx.manage`. A child that loses the labels of a selector given here is still found and
   * repaired. Default: none.
   *
   * @example
   * ```ts in=controller
   * owns: [Deployment, Service],
   * ```
   */
  owns?: FromOptions<readonly O[], Options>;
  /**
   * The kinds whose objects the controller changes without owning them, with `ctx.patch` or `ctx.applyFields`. Default:
   * none.
   *
   * @example
   * ```ts in=controller
   * patches: [Deployment],
   * ```
   */
  patches?: FromOptions<readonly P[], Options>;
  /** The kinds that `ctx.scale` may scale. The controller must also read them. Default: none. */
  scales?: FromOptions<readonly Kind[], Options>;
  /** Allows `ctx.evict`. The controller must also read Pods. Default: false. */
  evicts?: boolean;
  /** The kinds whose status `ctx.patchStatus` may change. The controller must also read them. Default: none. */
  statuses?: FromOptions<readonly Kind[], Options>;
  /**
   * The ServiceAccounts for which `ctx.token` may make a token. Default: none.
   *
   * @example
   * ```ts in=controller
   * tokens: [ServiceAccount.select({ name: 'builder' })],
   * ```
   */
  tokens?: FromOptions<readonly Kind[], Options>;
  /** The subresources that `ctx.call` may call, each from `defineSubresource`. Default: none. */
  subresources?: FromOptions<readonly Subresource[], Options>;
  /**
   * RBAC rules beyond those that the declared kinds give. You need them for a kind that you find with `ctx.discover`,
   * and for the rights in a Role that you create. Default: none.
   *
   * @example
   * ```ts in=controller
   * rules: [{ apiGroups: ['argoproj.io'], resources: ['rollouts'], verbs: ['get', 'list', 'watch'] }],
   * ```
   */
  rules?: FromOptions<readonly PolicyRule[], Options>;
}
