/** The types of durable charts, and the helpers that declare one. */
import {
  type AnyStateMachine,
  type ContextFrom,
  type EventFromLogic,
  type EventObject,
  fromPromise,
  type InputFrom,
  type OutputFrom,
  type PromiseActorLogic,
  type StateMachine,
  type StateValue,
} from 'xstate';
import type { output, ZodType } from 'zod';
import type { Wait } from './context.js';
import { UsageError } from './errors.js';
import type { Kind, ObjectOf } from './kind.js';

/**
 * Where an object's chart is. A controller that has a `chart` sees this as `ctx.chart`, in `sync`, in `finalize` and in
 * the steps.
 *
 * @example
 * ```ts
 * const replicasFor = (chart: ChartView) => (chart.matches('rolling') ? 1 : 3);
 * ```
 * @category Charts
 */
export interface ChartView<C extends AnyStateMachine = AnyStateMachine> {
  /** The state as text, such as `rolling.baking`. Parallel states are sorted, with commas between them. */
  readonly state: string;
  /** The state as XState gives it, such as `{ rolling: 'baking' }`. */
  readonly value: ValueOf<C>;
  /** The chart's context. */
  readonly context: Readonly<ContextFrom<C>>;
  /** Says whether this state, or one inside it, is active. */
  matches(state: PathsOf<ValueOf<C>> | Exclude<PartOf<ValueOf<C>>, string>): boolean;
}

type ValueOf<C extends AnyStateMachine> = ReturnType<C['resolveState']>['value'];

type PathsOf<V> = string extends V
  ? string
  : V extends string
    ? V
    : { [K in keyof V & string]: K | `${K}.${PathsOf<V[K]>}` }[keyof V & string];

type PartOf<V> = string extends V ? StateValue : V extends string ? V : { [K in keyof V]?: keyof V[K] | PartOf<V[K]> };

/**
 * A chart's state as it is stored in `status.chart`. A controller's `migrate` is given one, and returns the parts that
 * should change. The test kit's chart driver gives one too.
 *
 * @example
 * ```ts
 * function migrate({ state, context }: StoredChart) {
 *   if (state === 'soaking') return { state: 'observing.soaking', context };
 * }
 * ```
 * @category Charts
 */
export interface StoredChart {
  /** The state as text, such as `rolling.baking`. */
  state: string;
  /** The same state as XState gives it, such as `{ rolling: 'baking' }`. */
  value: StateValue;
  /** The stored context, which does not include `object`. */
  context: Record<string, unknown>;
  /** The `version` of the machine that stored it, if that had one. */
  version?: string | undefined;
}

/**
 * What Troupe says of an object's chart: the `chart` in the output of `troupe describe -o json`.
 *
 * @example
 * ```ts
 * const accepted = ({ accepts }: ChartDescription) => accepts.map(({ type }) => type);
 * ```
 * @category Charts
 */
export interface ChartDescription {
  /** The state as text, such as `rolling.baking`. */
  state: string;
  /** The same state as XState gives it. */
  value: StateValue;
  /** The stored context. */
  context: Record<string, unknown>;
  /**
   * The generation of the spec that the chart has heard of. Send an event for this generation if it answers this
   * description.
   */
  generation?: number;
  /** True if an edit of the spec waits for a state that takes `spec.changed`. */
  specPending?: boolean;
  /** The timers that are running, the soonest first. A delayed `raise` has no `state`. */
  timers: { name: string; state?: string | undefined; deadline: string }[];
  /** The steps that have not ended, each with its state and its `ctx.stepKey`. */
  steps: { name: string; state: string; key: string }[];
  /**
   * The declared events for which the state has a transition. `guarded` says that a guard may still refuse one, and
   * `required` lists the fields that it must have.
   */
  accepts: { type: string; guarded: boolean; required: string[] }[];
  /** How many events wait to be taken. */
  queued: number;
  /** The latest transitions, the oldest first. `id` is that of the annotation that carried the event. */
  transitions: { state: string; event: string; time: string; id?: string | undefined }[];
  /** The chart's states and transitions, without its context or code. */
  definition: unknown;
}

/** What `ctx` gains beside a chart. */
export type WithChart<C extends AnyStateMachine> = [C] extends [never] ? unknown : { readonly chart: ChartView<C> };

/** What `ctx` has in a chart's step, besides the rest. */
export interface InStep {
  /**
   * A key of 20 lower-case hexadecimal digits. It is the same for every try of one entry into the state, on any
   * replica, and differs for the next entry. Use it as an idempotency key, or in a Job's name.
   */
  readonly stepKey: string;
}

declare const raised: unique symbol;

/** Marks an event that only the chart itself raises, and that `events` therefore need not have. */
type Internal<E> = E & { [raised]?: true };

type Known<T> = { [K in keyof T as string extends K ? never : K]: T[K] };

type DeclaredEvents<D> = D extends { events: infer E }
  ? { [T in keyof E & string]: { type: T } & Known<output<E[T]>> }[keyof E & string]
  : never;

type ObjectFor<D extends { for: unknown }> = ObjectOf<D['for'] extends (options: never) => infer K ? K : D['for']>;

/**
 * Carries a controller's types into XState's `setup({ types })`, so that `context.object`, the events and `ctx.chart`
 * are typed.
 *
 * `D` is the type of a constant with the controller's `for` and `events`. `Context` is what the chart stores, and
 * `Raised` lists the events that the chart only raises itself.
 *
 * @example
 * ```ts
 * import { setup } from 'xstate';
 *
 * const declared = { for: Site, events: { approve: z.object({ by: z.string() }) } };
 * const chart = setup({ types: chartTypes<typeof declared, { tries: number }>() }).createMachine({
 *   context: ({ input }) => ({ ...input, tries: 0 }),
 * });
 * ```
 * @category Charts
 */
export function chartTypes<
  D extends { for: Kind | ((options: never) => Kind) },
  Context extends object = Record<never, never>,
  Raised extends EventObject = never,
>(): {
  context: Context & { object: ObjectFor<D> };
  events: DeclaredEvents<D> | { type: 'spec.changed' } | Internal<Raised>;
  input: { object: ObjectFor<D> };
} {
  return {} as never;
}

/**
 * Stands for one of a controller's `steps` in XState's `setup({ actors })`, and gives that step's input and output
 * their types. A step that the controller then lacks does not compile.
 *
 * @example
 * ```ts
 * import { setup } from 'xstate';
 *
 * const chart = setup({ actors: { runTests: step<{ suite: string }, number>() } }).createMachine({
 *   invoke: { src: 'runTests', input: { suite: 'smoke' } },
 * });
 * ```
 * @category Charts
 */
export function step<Input = undefined, Output = void>(): PromiseActorLogic<Output, Input> {
  return fromPromise(() => Promise.reject(new Error("a step runs only in a controller's `chart`")));
}

/**
 * Marks one of a controller's `events` as valid whatever the object's spec is, as an abort should be. Any other event
 * is for one generation of the spec, and Troupe drops it if someone has edited the object since.
 *
 * @example
 * ```ts
 * const events = { approve: z.object({}), abort: forAnySpec(z.object({ why: z.string() })) };
 * ```
 * @category Charts
 */
export function forAnySpec<Schema extends ZodType>(schema: Schema): Schema {
  if (typeof schema?.meta !== 'function') throw new UsageError('forAnySpec takes a schema, such as z.object({})');
  return schema.meta({ forAnySpec: true });
}

/* eslint-disable @typescript-eslint/no-explicit-any -- XState's parameters are invariant, so only `any` fits all. */
type ActorsOf<C> =
  C extends StateMachine<any, any, any, infer Actors, any, any, any, any, any, any, any, any, any, any, any>
    ? Actors
    : never;
type Untyped<Subject, Ctx> = Record<string, (object: Subject, ctx: Ctx, input: any) => unknown>;
/* eslint-enable @typescript-eslint/no-explicit-any */

type Step<Subject, Ctx, Logic> = (
  object: Subject,
  ctx: Ctx,
  input: InputFrom<Logic>,
) => OutputFrom<Logic> | Wait | Promise<OutputFrom<Logic> | Wait>;

type StepNames<C> = ActorsOf<C>['src'];

export type Steps<C, Subject, Ctx> =
  string extends StepNames<C>
    ? Untyped<Subject, Ctx>
    : { [A in ActorsOf<C> as A['src']]: Step<Subject, Ctx, A['logic']> };

type Sendable<E> = E extends { type: 'spec.changed' } ? never : typeof raised extends keyof E ? never : E;
type SentEvents<C extends AnyStateMachine> = Extract<Sendable<EventFromLogic<C>>, EventObject>;

export type Events<C extends AnyStateMachine> = string extends EventFromLogic<C>['type']
  ? Record<string, ZodType>
  : { [E in SentEvents<C> as E['type']]: ZodType<Omit<E, 'type'>> };

type Demand<Key extends string, Names> = [Names] extends [never]
  ? unknown
  : string extends Names
    ? unknown
    : Record<Key, unknown>;

/** Makes `steps` and `events` required where the chart has any. */
export type Demands<C extends AnyStateMachine> = [C] extends [never]
  ? unknown
  : Demand<'steps', StepNames<C>> & Demand<'events', SentEvents<C>['type']>;
