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
 * The `ctx` of a controller with these keys of its definition: `for`, and any of `reads`, `owns`, `patches`,
 * `clusters`, `options`, `setup`, `messages` and `chart`. Keep them in a constant, and spread that into `defineController`.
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

/** What `ctx.cluster` gives in a controller with this `clusters` key. */
export type ClusterOf<D extends { clusters: object }> = MemberCluster<
  InClusters<D, 'reads'>,
  InClusters<D, 'owns'>,
  InClusters<D, 'patches'>
>;
