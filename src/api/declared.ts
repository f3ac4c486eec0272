/** Types for code that is written apart from `defineController`, which would otherwise infer them. */
import type { AnyStateMachine } from 'xstate';
import type { output, ZodObject } from 'zod';
import type { WithChart } from './chart.js';
import type { Context, Messages } from './context.js';
import type { WithThings } from './external.js';
import type { Kind } from './kind.js';

type Resolved<T> = T extends (...options: never[]) => infer Value ? Value : T;

type Listed<D, Key extends string> =
  D extends Record<Key, infer List> ? (Resolved<List> extends readonly (infer K)[] ? K : never) : never;

type KindsIn<D, Key extends string> = Extract<Listed<D, Key>, Kind>;

type SetupOf<D> = D extends { setup: infer Setup } ? Awaited<Resolved<Setup>> : unknown;

/**
 * The `ctx` of a controller with these keys of its definition: `for`, and any of `reads`, `owns`, `patches`,
 * `options`, `setup`, `messages` and `chart`. Keep them in a constant, and spread that into `defineController`.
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
  (D extends { chart: infer C extends AnyStateMachine } ? WithChart<C> : unknown);
