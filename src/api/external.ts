/** Kinds of things outside Kubernetes, such as buckets and DNS records. */
import type { input, output, ZodType } from 'zod';
import { UsageError } from './errors.js';
import type { Kind } from './kind.js';
import type { Secret } from './kinds.js';
import { keyCheck } from './known-keys.js';
import type { ObjectRef } from './types.js';

type Awaitable<T> = T | PromiseLike<T>;

/** What each function of a driver gets last. Annotate it in the first function, and the others have its type too. */
export interface DriverCall<Setup = unknown> {
  /** Aborted when the call times out or its run ends. Pass it to the service's client. */
  readonly signal: AbortSignal;
  /** What the controller's `setup` returned. */
  readonly setup: Setup;
  /** The decoded data of the Secret that the run gave as `credentials`. Empty if it gave none. */
  readonly credentials: Readonly<Record<string, string>>;
  /** Redacts `value` from logs, statuses and `troupe describe`, and returns it. */
  sensitive(value: string): string;
}

/** Which thing is meant, before it has an id. */
export interface Naming {
  /** The same on every try and every replica, and for no other thing: 24 lower-case hexadecimal digits. */
  readonly key: string;
  /** The object that it is for. */
  readonly owner: ObjectRef;
  /** As it was given to `ctx.manage`. */
  readonly name: string;
}

export interface CreateCall<Setup = unknown> extends DriverCall<Setup>, Naming {
  /** What the driver's `id` gave. Empty if it has none. */
  readonly id: string;
}

/** The new thing's id, unless the driver's `id` has chosen it, and the values that `secret` lists. */
export type Created<Key extends string, Chosen> = [Key] extends [never]
  ? Unchosen<Chosen, string>
  : Unchosen<Chosen, { id: string }> & { secret: Record<Key, string> };

type Unchosen<Chosen, Needed> = [Chosen] extends [never] ? Needed : unknown;

/** All durations are in milliseconds. `Chosen` is what `id` gives, and `Model` what `model` gives. */
export interface Driver<
  Schema extends ZodType,
  State,
  Setup,
  Key extends string,
  Chosen extends string = string,
  Model = State,
> {
  /** Lower-case letters, digits and dashes. It is stored on objects, so it must never change. */
  name: string;
  /** What `ctx.manage` takes. A kind that is only read has none. */
  spec?: Schema;
  /** How often each thing is observed. Default: a minute. */
  poll?: number;
  /** For how long the service may still show things as they were before a call. Default: 30 s. */
  grace?: number;
  /** Of one call, which does not count towards the controller's `timeout`. Default: 30 s. */
  timeout?: number;
  /** The most calls that the whole group makes. Default: no limit. */
  rate?: { perSecond: number };
  /** Kinds with the same `service` share one `rate`, the lowest, and pause together. Default: `name`. */
  service?: string;
  /** The names of the values that `create` gives only once. They go into a Secret. */
  secret?: readonly Key[];
  /** For a service that lets its caller choose the id. It must not call anything. */
  id?(spec: output<Schema>, naming: Naming): Chosen;
  /** Throw a `TerminalError` only if the service refused, and nothing was made. With a `retryAfter` it is tried again. */
  create?(spec: output<Schema>, call: CreateCall<Setup>): Awaitable<NoInfer<Created<Key, Chosen>>>;
  /** The ids of all that `create` has made with this key. */
  find?(key: string, call: DriverCall<Setup> & Naming): Awaitable<readonly string[]>;
  /** The thing as it is, as plain data. `undefined` only if it does not exist; throw if that is not known. */
  observe(id: string, call: DriverCall<Setup>): Awaitable<State | undefined | null>;
  /** Whether no `update` is needed. Default: each field of the spec has the same value in the state. */
  matches?(spec: output<Schema>, state: NoInfer<State>): boolean;
  update?(id: string, spec: output<Schema>, call: DriverCall<Setup>): unknown;
  /** It may be called again, and must succeed for a thing that is gone. */
  delete?(id: string, call: DriverCall<Setup>): unknown;
  /** All things at once, each as `observe` would give it. One call then serves a replica's whole poll. */
  list?(call: DriverCall<Setup>): Awaitable<readonly Thing<NoInfer<State>>[]>;
  /** The id of each thing that changes, which is then observed at once. It is called again when it ends. */
  watch?(call: DriverCall<Setup>): AsyncIterable<string>;
  /** For `runOnce` and `troupe check`: what `observe` would give, `age` after the last change. Default: the spec. */
  model?(spec: output<Schema>, thing: { id: string; age: number }): Model;
}

/** @internal */
export type AnyDriver = Driver<ZodType, unknown, unknown, string>;

/** @internal With its defaults. */
export type FullDriver = AnyDriver &
  Required<Pick<AnyDriver, 'poll' | 'grace' | 'timeout' | 'service'>> & {
    /** For how long the service may work on a call whose sender has gone. It is the `timeout`, except in a model. */
    lingers: number;
  };

/** A kind of thing outside Kubernetes. It goes in a controller's `owns` or `reads`. */
export interface External<Spec = unknown, State = unknown, Setup = unknown, Key extends string = string> {
  readonly name: string;
  readonly external: true;
  /** Never set: it carries the types. */
  readonly types?: { spec: Spec; state: State; setup: Setup; secret: Key };
  /** @internal */
  readonly driver: FullDriver;
}

/** One thing, as it was last observed. */
export interface Thing<State = unknown> {
  readonly id: string;
  readonly state: State;
}

export interface ThingRef {
  id: string;
  /** A Secret that this run has read. The driver gets its data. */
  credentials?: Secret | undefined;
}

export interface ManageOptions extends Pick<ThingRef, 'credentials'> {
  /** Lets the annotation `adopt.troupe.dev/<name>` hand it a thing that exists. Whoever edits the object may then claim any. */
  adopt?: boolean;
  /** The name of the child Secret for the values that `create` gives only once. */
  secret?: string;
}

type TypesOf<X extends External> = NonNullable<X['types']>;

/** What `ctx.manage` and `ctx.get` give for a kind. */
export type ThingOf<X extends External> = Thing<TypesOf<X>['state']>;

type Served<X extends External, Setup> = X &
  (Setup extends TypesOf<X>['setup'] ? unknown : "the controller's setup does not return what this driver needs");

type OptionsFor<X extends External> = [TypesOf<X>['secret']] extends [never]
  ? [options?: Omit<ManageOptions, 'secret'>]
  : [options: ManageOptions & { secret: string }];

/** `R` and `O` are all that `reads` and `owns` declare. */
export interface ThingContext<R, O, Setup> {
  /**
   * Declares a thing outside Kubernetes under a `name` of your choice, and gives it once it matches `spec`. It is made
   * once, kept from drifting, and deleted with its owner. While it is on its way this throws, and the run ends as a wait.
   */
  manage<X extends Extract<O, External>>(
    kind: Served<X, Setup>,
    name: string,
    spec: TypesOf<X>['spec'],
    ...options: OptionsFor<X>
  ): Promise<ThingOf<X>>;
  /** Any thing by its id. It is polled from now on, and a change wakes the actor. */
  get<X extends Extract<R | O, External>>(kind: Served<X, Setup>, ref: ThingRef): Promise<ThingOf<X> | undefined>;
  /** The object's own things of one kind, in the order of their making. This does not name them. */
  children<X extends Extract<O, External>>(kind: X): Promise<(ThingOf<X> & { name: string })[]>;
  keep(kind: Extract<O, External>, ref: { name: string }): void;
  prune(...kinds: O[]): void;
}

/** What `ctx` gains in a controller that declares an external kind. */
export type WithThings<R, O, Setup> = [Extract<R | O, External>] extends [never] ? unknown : ThingContext<R, O, Setup>;

const FUNCTIONS = ['id', 'create', 'find', 'observe', 'matches', 'update', 'delete', 'list', 'watch', 'model'] as const;

const checkKeys = keyCheck<AnyDriver>({
  name: true,
  spec: true,
  poll: true,
  grace: true,
  timeout: true,
  rate: true,
  service: true,
  secret: true,
  ...(Object.fromEntries(FUNCTIONS.map((it) => [it, true])) as Record<(typeof FUNCTIONS)[number], true>),
});
const checkRate = keyCheck<NonNullable<AnyDriver['rate']>>({ perSecond: true });

function faultOf(driver: FullDriver): string | undefined {
  const { name, rate, secret, create } = driver;
  if (!/^[a-z]([a-z0-9-]{0,28}[a-z0-9])?$/.test(name ?? ''))
    return 'its name must be at most 30 lower-case letters, digits and dashes';
  const misfit = FUNCTIONS.find((key) => (driver[key] !== undefined || key === 'observe') && !driver[key]?.call);
  if (misfit) return `\`${misfit}\` must be a function`;
  const stray = (['id', 'find', 'update', 'delete', 'matches', 'secret'] as const).find((key) => driver[key]);
  if (!create && stray) return `\`${stray}\` needs \`create\`; a kind that is only read has neither`;
  if (create && !driver.delete) return 'give `delete`, or what `create` makes would outlive its owner';
  if (create && !driver.spec?.safeParse) return 'give `spec`, a schema such as z.object({})';
  if (rate && !(rate.perSecond > 0 && rate.perSecond <= 1e6)) return 'rate.perSecond must be above 0, up to a million';
  if (secret && !(Array.isArray(secret) && secret.length && secret.every((key) => /^[-\w.]+$/.test(key))))
    return "`secret` must list the keys of a Secret, such as ['token']";
  for (const [key, least] of Object.entries({ poll: 1, timeout: 1, grace: 0 })) {
    const value = driver[key as 'poll'];
    if (!(typeof value === 'number' && value >= least && value < 2 ** 31))
      return `${key} must be milliseconds, from ${least} to ${2 ** 31 - 1}`;
  }
  return undefined;
}

type Frozen<T> = T extends object ? { readonly [K in keyof T]: Frozen<T[K]> } : T;

/** Declares a kind of thing outside Kubernetes, by the functions that make, observe, change and delete one. */
export function defineExternal<
  State,
  Schema extends ZodType = ZodType<never, never>,
  Setup = unknown,
  Key extends string = never,
  Chosen extends string = never,
  // Without `const`, the literals that `model` gives would be widened before `State` is known.
  const Model extends Frozen<State> = never,
>(
  definition: Driver<Schema, State, Setup, Key, Chosen, Model>,
): External<input<Schema>, NonNullable<State>, Setup, Key> {
  const subject = `defineExternal ${JSON.stringify(definition?.name)}`;
  checkKeys(definition ?? null, subject);
  checkRate(definition.rate, `${subject}, rate`);
  const { name, poll = 60_000, grace = 30_000, timeout = 30_000, service = name } = definition;
  const driver = { ...definition, poll, grace, timeout, service, lingers: timeout } as unknown as FullDriver;
  const fault = faultOf(driver);
  if (fault) throw new UsageError(`${subject}: ${fault}`);
  return Object.freeze({ name, external: true, driver });
}

/** @internal */
export function isExternal(kind: Kind | External): kind is External {
  return (kind as External | undefined)?.external === true;
}
