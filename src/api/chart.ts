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

/** Where a chart is, as `sync`, `finalize` and the steps see it. */
export interface ChartView<C extends AnyStateMachine = AnyStateMachine> {
  /** As text, such as `rolling.baking`. Parallel states are sorted, with commas between. */
  readonly state: string;
  readonly value: ValueOf<C>;
  readonly context: Readonly<ContextFrom<C>>;
  /** Whether this state, or one inside it, is active. */
  matches(state: PathsOf<ValueOf<C>> | Exclude<PartOf<ValueOf<C>>, string>): boolean;
}

type ValueOf<C extends AnyStateMachine> = ReturnType<C['resolveState']>['value'];

type PathsOf<V> = string extends V
  ? string
  : V extends string
    ? V
    : { [K in keyof V & string]: K | `${K}.${PathsOf<V[K]>}` }[keyof V & string];

type PartOf<V> = string extends V ? StateValue : V extends string ? V : { [K in keyof V]?: keyof V[K] | PartOf<V[K]> };

/** What `migrate` is given of `status.chart`, and may change. */
export interface StoredChart {
  state: string;
  value: StateValue;
  context: Record<string, unknown>;
  /** The `version` of the machine that stored it. */
  version?: string | undefined;
}

/** What `describe` says of a chart. */
export interface ChartDescription {
  state: string;
  value: StateValue;
  context: Record<string, unknown>;
  /** Of the spec that the chart has heard of. An event that answers this description should be sent for it. */
  generation?: number;
  /** Whether `spec.changed` waits for a state that takes it. */
  specPending?: boolean;
  /** Soonest first. A delayed `raise` has no `state`. */
  timers: { name: string; state?: string | undefined; deadline: string }[];
  /** Those that have not ended. */
  steps: { name: string; state: string; key: string }[];
  /** The declared events that the state has a transition for, each with the fields that it must have. */
  accepts: { type: string; guarded: boolean; required: string[] }[];
  /** Events that wait to be taken. */
  queued: number;
  /** Oldest first. `id` is that of the event's annotation. */
  transitions: { state: string; event: string; time: string; id?: string | undefined }[];
  /** Its states and transitions, without context or code. */
  definition: unknown;
}

/** What `ctx` gains beside a chart. */
export type WithChart<C extends AnyStateMachine> = [C] extends [never] ? unknown : { readonly chart: ChartView<C> };

/** What `ctx` gains in a step. */
export interface InStep {
  /** The same for every try of one entry into the state, on any replica: 20 lower-case hexadecimal digits. */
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
 * For XState's `setup({ types })`. `D` is the type of a constant with the controller's `for` and `events`, `Context`
 * is what the chart stores, and `Raised` are the events that it raises itself.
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

/** For XState's `setup({ actors })`: it stands for one of `steps`, and types that step's input and output. */
export function step<Input = undefined, Output = void>(): PromiseActorLogic<Output, Input> {
  return fromPromise(() => Promise.reject(new Error("a step runs only in a controller's `chart`")));
}

/** For `events`: the event holds whatever the spec is, as an abort does. Any other is for one generation of the spec. */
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
