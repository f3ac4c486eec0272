/** Kinds of things outside Kubernetes, such as buckets and DNS records. */
import type { input, output, ZodType } from 'zod';
import { UsageError } from './errors.js';
import type { Kind } from './kind.js';
import type { Secret } from './kinds.js';
import { keyCheck } from './known-keys.js';
import type { ObjectRef } from './types.js';

type Awaitable<T> = T | PromiseLike<T>;

/**
 * The last argument of each function of a driver that calls the service. To give `setup` a type, annotate this in
 * `observe` and write that function first. The functions below it then know the type, and the compiler checks that the
 * controller's `setup` agrees.
 *
 * @example
 * ```ts
 * const Network = defineExternal({
 *   name: 'network',
 *   observe: (id, { setup, signal }: DriverCall<Cloud>) => setup.get(id, signal),
 * });
 * ```
 * @category Things outside Kubernetes
 */
export interface DriverCall<Setup = unknown> {
  /** Aborted when the call times out or its run ends. Pass it to the service's client. */
  readonly signal: AbortSignal;
  /** What the controller's `setup` returned, such as a client that all objects share. */
  readonly setup: Setup;
  /** The decoded data of the Secret that the run passed as `credentials`. It is empty if the run passed none. */
  readonly credentials: Readonly<Record<string, string>>;
  /**
   * Has Troupe redact `value` from logs, statuses and `troupe describe`, and returns it. Use it for a secret value in
   * the state that is in no Secret that the run read.
   */
  sensitive(value: string): string;
}

/** Says which thing is meant before it has an id. A driver's `id`, `create` and `find` get these fields. */
export interface Naming {
  /**
   * A key of 24 lower-case hexadecimal digits. It is the same on every try and every replica, and no other thing has
   * it. Have `create` store it on the thing, so that `find` can look for it.
   */
  readonly key: string;
  /** The name and namespace of the object that the thing is for. */
  readonly owner: ObjectRef;
  /** The thing's name within that object, as it was given to `ctx.manage`. */
  readonly name: string;
}

/**
 * The second argument of a driver's `create`. Besides what every call has, it says which thing is to be made.
 *
 * @example
 * ```ts
 * async function create(spec: { size: number }, { key, signal }: CreateCall) {
 *   return (await cloud.create({ ...spec, tag: key }, signal)).id;
 * }
 * ```
 * @category Things outside Kubernetes
 */
export interface CreateCall<Setup = unknown> extends DriverCall<Setup>, Naming {
  /** The id that the driver's `id` function chose. It is empty if the driver has no such function. */
  readonly id: string;
}

/** The new thing's id, unless the driver's `id` has chosen it, and the values that `secret` lists. */
export type Created<Key extends string, Chosen> = [Key] extends [never]
  ? Unchosen<Chosen, string>
  : Unchosen<Chosen, { id: string }> & { secret: Record<Key, string> };

type Unchosen<Chosen, Needed> = [Chosen] extends [never] ? Needed : unknown;

/**
 * The keys that `defineExternal` takes: the functions that make, observe, change and delete one thing outside
 * Kubernetes, and the settings by which Troupe calls them. All durations are in milliseconds.
 *
 * Write `observe` as the first function. TypeScript infers from top to bottom, so a function above it would not know
 * the type of the state. An id may come from a user's annotation, so encode it where it goes into a URL or a statement.
 *
 * `defineExternal` infers the type arguments. `Chosen` is what `id` gives, and `Model` is what `model` gives.
 *
 * @example
 * ```ts
 * const Network = defineExternal({
 *   name: 'network',
 *   poll: 300_000,
 *   rate: { perSecond: 10 },
 *   observe: (id, { signal }) => cloud.get(id, signal),
 * });
 * ```
 * @category Things outside Kubernetes
 */
export interface Driver<
  Schema extends ZodType,
  State,
  Setup,
  Key extends string,
  Chosen extends string = string,
  Model = State,
> {
  /**
   * The kind's name: at most 30 lower-case letters, digits and dashes. Troupe stores it on objects, so it must never
   * change.
   */
  name: string;
  /** The zod schema of what `ctx.manage` takes. It is required with `create`. A kind that is only read has none. */
  spec?: Schema;
  /**
   * How often Troupe observes each thing, in milliseconds. It spreads those calls over the interval. Only an answer
   * that differs from the last one causes a run. Default: a minute.
   */
  poll?: number;
  /**
   * For how long the service may still show things as they were before a call, in milliseconds. Many services say "not
   * found" for a while after they have made something. Set this above the longest such lag, and above the time for
   * which a request can still take effect after it has timed out. Default: 30 s.
   */
  grace?: number;
  /**
   * How long one call may take, in milliseconds. It does not count towards the controller's `timeout`. Default: 30 s.
   */
  timeout?: number;
  /**
   * The most calls that all replicas together make to the service. To allow for delays and for clocks that differ, they
   * make at most five calls for each six that this allows. If that is too few to poll every thing, the interval
   * stretches. Switch your client's own retries off, or they come on top. Default: no limit.
   */
  rate?: { perSecond: number };
  /**
   * The name of the service. Kinds with the same one share the lowest of their rates. They also pause together when a
   * call throws an error with a `retryAfter` in milliseconds, for at most an hour. Default: the kind's `name`.
   */
  service?: string;
  /**
   * The names of the values that the service shows only in its answer to `create`, such as a key. `create` then returns
   * `{ id, secret }`, and Troupe stores the values in the Secret that `ctx.manage` names, and nowhere else. If they are
   * lost, the object is `Stalled` with `SecretLost`. Default: none.
   *
   * @example
   * ```ts
   * const ApiKey = defineExternal({
   *   name: 'api-key',
   *   spec: z.object({}),
   *   secret: ['token'],
   *   observe: (id) => cloud.get(id),
   *   create: (spec, { key }) => cloud.create({ tag: key }).then(({ id, token }) => ({ id, secret: { token } })),
   *   delete: (id) => cloud.remove(id),
   * });
   * ```
   */
  secret?: readonly Key[];
  /**
   * Chooses the thing's id, for a service that lets its caller do so. It must call nothing, and give the same each
   * time. Give it in place of `find`, or beside it.
   *
   * Troupe checks before `create` that the id is free, so after a crash it takes what is there for its own. If the id
   * is taken, the object is `Stalled` with `Clash`. Have `create` throw a `TerminalError` if the service says so.
   *
   * @example
   * ```ts in=driver
   * id: (spec, { owner, name }) => `${owner.namespace}-${owner.name}-${name}`,
   * ```
   */
  id?(spec: output<Schema>, naming: Naming): Chosen;
  /**
   * Makes the thing, and gives its id unless `id` has chosen that. A kind in `owns` needs it, and then needs `spec` and
   * `delete` too.
   *
   * Throw a `TerminalError` only if the service refused and nothing was made. That stalls the object, unless the error
   * has a `retryAfter`, after which Troupe tries again. Any other error leaves it in doubt whether the thing exists,
   * and Troupe settles that with `find` or `id`. With neither, it makes no second thing, and the object is `Stalled`
   * with `CreateUnknown`.
   *
   * @example
   * ```ts in=driver
   * create: async (spec, { key, signal }) => (await cloud.create({ ...spec, tag: key }, signal)).id,
   * ```
   */
  create?(spec: output<Schema>, call: CreateCall<Setup>): Awaitable<NoInfer<Created<Key, Chosen>>>;
  /**
   * Gives the ids of all things that `create` has made with this key. With it, Troupe recovers from a crash or a lost
   * reply during `create`. It calls `create` again only when this has given nothing for the whole of `grace`. A thing
   * that is found gets one `update`.
   *
   * @example
   * ```ts in=driver
   * find: async (key, { signal }) => (await cloud.search({ tag: key }, signal)).map(({ id }) => id),
   * ```
   */
  find?(key: string, call: DriverCall<Setup> & Naming): Awaitable<readonly string[]>;
  /**
   * Gives the thing as plain data, or `undefined` if it does not exist. Every driver needs it. Leave the service's
   * clock and request ids out of the answer, since each change in it causes a run.
   *
   * An error is never an absence: if you cannot tell, because of a timeout or a missing right, throw. `ctx.manage` then
   * gives the last state. Throw a `TerminalError` to stall the object instead.
   *
   * @example
   * ```ts in=driver
   * observe: (id, { signal }) => cloud.get(id, signal),
   * ```
   */
  observe(id: string, call: DriverCall<Setup>): Awaitable<State | undefined | null>;
  /**
   * Says whether the thing is as the spec wants it, so that no `update` is needed. Give it if the service stores a
   * field in another form, or does not show it. Default: each field of the spec has the same value in the state, and
   * fields that the service adds do not count.
   *
   * @example
   * ```ts in=driver
   * matches: (spec, state) => state.size >= spec.size,
   * ```
   */
  matches?(spec: output<Schema>, state: NoInfer<State>): boolean;
  /**
   * Changes the thing to match the spec. It may be repeated. Troupe calls it when the thing does not match, and when
   * your code gives another spec than last time. Without it, the object is `Stalled` with `Immutable` in both cases.
   *
   * @example
   * ```ts in=driver
   * update: (id, spec, { signal }) => cloud.resize(id, spec.size, signal),
   * ```
   */
  update?(id: string, spec: output<Schema>, call: DriverCall<Setup>): unknown;
  /**
   * Deletes the thing. It may be called again, and must succeed if the thing is gone already. It is required with
   * `create`.
   *
   * @example
   * ```ts in=driver
   * delete: (id, { signal }) => cloud.remove(id, signal),
   * ```
   */
  delete?(id: string, call: DriverCall<Setup>): unknown;
  /**
   * Gives `{ id, state }` for all things at once, each state as `observe` would give it. One call then serves a
   * replica's whole poll.
   */
  list?(call: DriverCall<Setup>): Awaitable<readonly Thing<NoInfer<State>>[]>;
  /**
   * Yields the id of each thing that changes, which Troupe then observes at once. Troupe calls it again when it ends.
   */
  watch?(call: DriverCall<Setup>): AsyncIterable<string>;
  /**
   * Makes up the state that `observe` would give, for `runOnce` and `troupe check`, which never call the service. `age`
   * is the time since the thing last changed, in milliseconds. Give it if your code reads more of the state than the
   * spec has. Default: the spec.
   *
   * @example
   * ```ts in=driver
   * model: (spec, { age }) => ({ ...spec, up: age > 120_000 }),
   * ```
   */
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

/**
 * A kind of thing outside Kubernetes, as `defineExternal` returns it. List it in a controller's `owns` to use
 * `ctx.manage`, or in `reads` to use only `ctx.get`.
 *
 * @example
 * ```ts
 * const owns = [Network] satisfies External[];
 * defineController({ name: 'site', for: Site, owns, sync() {} });
 * ```
 * @category Things outside Kubernetes
 */
export interface External<Spec = unknown, State = unknown, Setup = unknown, Key extends string = string> {
  /** The driver's `name`. */
  readonly name: string;
  /** Tells it from a kind of Kubernetes object. */
  readonly external: true;
  /** Never set. It only carries the types for the compiler. */
  readonly types?: { spec: Spec; state: State; setup: Setup; secret: Key };
  /** @internal */
  readonly driver: FullDriver;
}

/**
 * One thing outside Kubernetes, such as a bucket, as Troupe last observed it. `ctx.manage` gives one.
 *
 * @example
 * ```ts
 * const network: Thing<{ up: boolean }> = await ctx.manage(Network, 'main', { size: spec.size });
 * if (!network.state.up) return ctx.wait('Starting', `the network ${network.id} is starting`);
 * ```
 * @category Things outside Kubernetes
 */
export interface Thing<State = unknown> {
  /** The id by which the service knows the thing. */
  readonly id: string;
  /** What the driver's `observe` last gave. */
  readonly state: State;
}

/** Names a thing outside Kubernetes for `ctx.get`. */
export interface ThingRef {
  /** The id by which the service knows the thing. */
  id: string;
  /**
   * A Secret that this run has read. The driver gets its decoded data as `call.credentials`, and Troupe redacts its
   * values. If you pass `ctx.manage` a Secret that does not exist, the object waits with the reason
   * `CredentialsMissing`.
   */
  credentials?: Secret | undefined;
}

/**
 * The last argument of `ctx.manage`.
 *
 * @example
 * ```ts
 * const options: ManageOptions = { credentials: await ctx.get(Secret, { name: spec.secret }), adopt: true };
 * await ctx.manage(Network, 'main', { size: spec.size }, options);
 * ```
 * @category Things outside Kubernetes
 */
export interface ManageOptions extends Pick<ThingRef, 'credentials'> {
  /**
   * Lets a person hand the object a thing that exists, with the annotation `adopt.troupe.dev/<name>` and the thing's
   * id. Troupe updates an adopted thing, and never deletes it or makes it again. Whoever may edit the object can then
   * claim any thing that the driver's credentials reach. Default: false.
   */
  adopt?: boolean;
  /**
   * The name of the child Secret for the values that `create` gives only once. It is required if the driver has
   * `secret`, and `Secret` must then be in `owns`. Each thing needs a Secret of its own.
   */
  secret?: string;
}

type TypesOf<X extends External> = NonNullable<X['types']>;

/**
 * The type of what `ctx.manage` and `ctx.get` give for an external kind.
 *
 * @example
 * ```ts
 * const isUp = (network: ThingOf<typeof Network>) => network.state.up;
 * ```
 * @category Things outside Kubernetes
 */
export type ThingOf<X extends External> = Thing<TypesOf<X>['state']>;

type Served<X extends External, Setup> = X &
  (Setup extends TypesOf<X>['setup'] ? unknown : "the controller's setup does not return what this driver needs");

type OptionsFor<X extends External> = [TypesOf<X>['secret']] extends [never]
  ? [options?: Omit<ManageOptions, 'secret'>]
  : [options: ManageOptions & { secret: string }];

/**
 * What `ctx` has in a controller that declares a kind from `defineExternal`. `R` and `O` are all that `reads` and
 * `owns` declare.
 */
export interface ThingContext<R, O, Setup> {
  /**
   * Makes a thing outside Kubernetes exist as `spec` describes it, and gives its id and its state. Troupe makes it
   * once, repairs it when it drifts, and deletes it with your object. `name` tells the thing from the object's others,
   * and has at most 253 characters. An object may have 200 things.
   *
   * This returns only a thing that the service shows and that matches its spec. Until then it throws and the object
   * waits, which you need not handle. Troupe polls the thing, and runs the controller again when its state changes. It
   * works in `sync` and in a chart's steps.
   *
   * @example
   * ```ts
   * const network = await ctx.manage(Network, 'main', { size: spec.size });
   * ctx.setStatus({ network: network.id });
   * ```
   */
  manage<X extends Extract<O, External>>(
    kind: Served<X, Setup>,
    name: string,
    spec: TypesOf<X>['spec'],
    ...options: OptionsFor<X>
  ): Promise<ThingOf<X>>;
  /**
   * Gives any thing by its id, or `undefined` if it does not exist. Troupe polls it from then on, and runs the
   * controller again when it changes.
   *
   * @example
   * ```ts
   * const shared = await ctx.get(Network, { id: 'net-0815' });
   * ```
   */
  get<X extends Extract<R | O, External>>(kind: Served<X, Setup>, ref: ThingRef): Promise<ThingOf<X> | undefined>;
  /**
   * Gives the object's own things of one kind, in the order in which they were made. It also works in `finalize`. This
   * does not name them, so it does not save them from `prune`.
   *
   * @example
   * ```ts
   * const ids = (await ctx.children(Network)).map(({ id }) => id);
   * ```
   */
  children<X extends Extract<O, External>>(kind: X): Promise<(ThingOf<X> & { name: string })[]>;
  /**
   * Names a thing that must stay as it is, so that `prune` spares it. The Secret with its values stays too.
   *
   * @example
   * ```ts
   * ctx.keep(Network, { name: 'main' });
   * ```
   */
  keep(kind: Extract<O, External>, ref: { name: string }): void;
  /**
   * Deletes the children that the run did not name, once it has succeeded. A thing outside Kubernetes holds data, so it
   * goes only if you give its kind.
   *
   * @example
   * ```ts
   * for (const region of spec.regions) await ctx.manage(Network, region, { size: spec.size });
   * ctx.prune(Network);
   * ```
   */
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

/**
 * Declares a kind of thing outside Kubernetes, such as a bucket or a DNS record. You give a driver: the few functions
 * that make, observe, change and delete one such thing. Troupe calls them so that each thing is made once, stays as you
 * declared it, and goes with its object. `Driver` describes every key.
 *
 * @example
 * ```ts
 * export const Network = defineExternal({
 *   name: 'network',
 *   spec: z.object({ size: z.int() }),
 *   observe: (id, { signal }) => cloud.get(id, signal),
 *   create: async (spec, { key, signal }) => (await cloud.create({ ...spec, tag: key }, signal)).id,
 *   find: async (key, { signal }) => (await cloud.search({ tag: key }, signal)).map(({ id }) => id),
 *   delete: (id, { signal }) => cloud.remove(id, signal),
 * });
 * ```
 * @category Things outside Kubernetes
 */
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
