/** Types for code that is written apart from `defineController`, which would otherwise infer them. */
import type { AnyStateMachine } from 'xstate';
import type { output, ZodObject } from 'zod';
import type { WithChart } from './chart.js';
import type { Context, Messages } from './context.js';
import type { Kind } from './kind.js';

type Resolved<T> = T extends (...options: never[]) => infer Value ? Value : T;

type KindsIn<D, Key extends string> =
  D extends Record<Key, infer List> ? (Resolved<List> extends readonly (infer K extends Kind)[] ? K : never) : never;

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
  D extends { setup: infer Setup } ? Awaited<Resolved<Setup>> : unknown,
  D extends { messages: infer M extends Messages } ? M : Record<never, never>
> &
  (D extends { chart: infer C extends AnyStateMachine } ? WithChart<C> : unknown);
