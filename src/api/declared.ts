/** Types for code that is written apart from `defineController`, which would otherwise infer them. */
import type { AnyStateMachine } from 'xstate';
import type { output, ZodObject } from 'zod';
import type { WithChart } from './chart.js';
import type { MemberCluster, WithClusters } from './clusters.js';
import type { Context, Messages } from './context.js';
import type { WithThings } from './external.js';
import type { Kind } from './kind.js';

type Resolved<T> = T extends (...options: never[]) => infer Value ? Value : T;

type Listed<D, Key extends string> =
  D extends Record<Key, infer List> ? (Resolved<List> extends readonly (infer K)[] ? K : never) : never;

type KindsIn<D, Key extends string> = Extract<Listed<D, Key>, Kind>;

type InClusters<D, Key extends string> = D extends { clusters: infer In } ? KindsIn<In, Key> : never;

type SetupOf<D> = D extends { setup: infer Setup } ? Awaited<Resolved<Setup>> : unknown;

/**
 * The type of a controller's `ctx`, for a helper that you write apart from the definition. Keep the declaring keys in a
 * constant, and spread that into `defineController`. It must have `for`, and may have `reads`, `owns`, `patches`,
 * `clusters`, `options`, `setup`, `messages` and `chart`.
 *
 * @example
 * ```ts
 * const declared = { for: Site, reads: [Secret], owns: [ConfigMap] };
 * async function publish(ctx: ContextOf<typeof declared>) {
 *   await ctx.apply({ apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: 'settings' } });
 * }
 * export default defineController({ name: 'site', ...declared, sync: (site, ctx) => publish(ctx) });
 * ```
 * @category Context
 */
export type ContextOf<D extends { for: Kind | ((options: never) => Kind) }> = Context<
  Extract<Resolved<D['for']>, Kind>,
  KindsIn<D, 'reads'>,
  KindsIn<D, 'owns'>,
  KindsIn<D, 'patches'>,
  D extends { options: infer Schema extends ZodObject } ? output<Schema> : unknown,
  SetupOf<D>,
  D extends { messages: infer M extends Messages } ? M : Record<never, never>
> &
  WithThings<Listed<D, 'reads'>, Listed<D, 'owns'>, SetupOf<D>> &
  WithClusters<InClusters<D, 'reads'>, InClusters<D, 'owns'>, InClusters<D, 'patches'>, Listed<D, 'owns'>> &
  (D extends { chart: infer C extends AnyStateMachine } ? WithChart<C> : unknown);

/**
 * The type of what `ctx.cluster` gives, for a helper that you write apart from the definition. `D` is the type of a
 * constant with the controller's `clusters` key.
 *
 * @example
 * ```ts
 * const declared = { for: Site, clusters: { reads: [Deployment] } };
 * async function availableIn(cluster: ClusterOf<typeof declared>, name: string) {
 *   return (await cluster.get(Deployment, { name }))?.status?.availableReplicas ?? 0;
 * }
 * ```
 * @category Member clusters
 */
export type ClusterOf<D extends { clusters: object }> = MemberCluster<
  InClusters<D, 'reads'>,
  InClusters<D, 'owns'>,
  InClusters<D, 'patches'>
>;
