import type { AnyStateMachine } from 'xstate';
import type { input, output, ZodObject, ZodType } from 'zod';
import type { Demands, Events, InStep, Steps, StoredChart, WithChart } from './chart.js';
import { type Checks, verifyChecks } from './checks.js';
import type { WithClusters } from './clusters.js';
import type { Context, Messages, Question, ReadContext, Wait } from './context.js';
import type { Declarations, FromOptions } from './declarations.js';
import { UsageError } from './errors.js';
import type { External, WithThings } from './external.js';
import type { Kind, ObjectOf } from './kind.js';
import { keyCheck, suggestion } from './known-keys.js';
import type { OwnMetrics } from './metrics.js';
import type { KubeObject, Logger, ObjectRef } from './types.js';

/**
 * What `sync` and `finalize` return: nothing when their work is done, or the result of `ctx.wait` when it cannot be
 * done yet.
 *
 * @example
 * ```ts
 * function sync({ spec }: ObjectOf<typeof Site>, ctx: Context): SyncResult {
 *   if (!spec.host) return ctx.wait('NoHost', 'give the site a host');
 * }
 * ```
 * @category Controllers
 */
export type SyncResult = Wait | void | Promise<Wait | void>;

/** What `ctx` has in `finalize`, besides the rest. */
export interface InFinalize {
  /**
   * True if the object was deleted with `--cascade=orphan`. Whoever did that wants what the object made to stay, so
   * `finalize` should undo nothing.
   */
  readonly orphaning: boolean;
}

/**
 * What the `setup` of a controller or a webhook is given, once on each replica.
 *
 * @example
 * ```ts
 * function setup({ log, metrics, namespace }: SetupContext<unknown>) {
 *   log.info('starting', { namespace });
 *   return { backups: metrics.counter({ name: 'backups_total', help: 'Backups taken.' }) };
 * }
 * ```
 * @category Controllers
 */
export interface SetupContext<Options> {
  /** The values of the definition's `options`, as its schema has parsed them from flags and variables. */
  options: Options;
  /** The namespace that Troupe runs in, which `--namespace` sets. */
  namespace: string;
  /** The replica's logger. */
  log: Logger;
  /** Aborted when the replica stops. */
  signal: AbortSignal;
  /** Makes metrics of your own, which the replica serves on `/metrics`. */
  metrics: OwnMetrics;
}

/** What a controller's `setup` gets besides. */
export interface InSetup {
  /**
   * Has Troupe redact `value` from all that runs and polls log and report on this replica, and returns it. Use it for a
   * key that comes from an option or a variable.
   */
  sensitive(value: string): string;
}

/**
 * `R` and `O` may hold external kinds. `In` has what `clusters` reads, owns and patches. Without `NoInfer`, a step's
 * `ctx.prune` would add those to `owns`.
 */
type RunContext<F extends Kind, R, O, P extends Kind, Options, Setup, M extends Messages, In extends Kind[]> = NoInfer<
  Context<F, Extract<R, Kind>, Extract<O, Kind>, P, Options, Setup, M> &
    WithThings<R, O, Setup> &
    WithClusters<In[0], In[1], In[2], O>
>;

/**
 * The keys that `defineController` takes. Only `name`, `for` and one of `sync` and `chart` are required. All durations
 * are in milliseconds.
 *
 * A run is one turn of the controller for one object. `defineController` infers the type arguments, so you rarely write
 * them.
 *
 * @example
 * ```ts
 * export default defineController({
 *   name: 'site',
 *   for: Site,
 *   timeout: 10_000,
 *   sync: ({ spec }, ctx) => ctx.setStatus({ url: `https://${spec.host}` }),
 * });
 * ```
 * @category Controllers
 */
export interface ControllerSpec<
  F extends Kind,
  R extends Kind | External,
  O extends Kind | External,
  P extends Kind,
  Schema extends ZodObject,
  Setup,
  M extends Messages,
  C extends AnyStateMachine = never,
  CR extends Kind = never,
  CO extends Kind = never,
  CP extends Kind = never,
> extends Declarations<R, O, P, output<Schema>> {
  /**
   * The controller's name: at most 50 lower-case letters, digits and dashes, starting with a letter. Troupe stores it
   * on children, so give `formerly.name` when you change it.
   */
  name: string;
  /**
   * Says what earlier versions of the controller have left in the cluster, so that this version goes on looking after
   * it. If you forget, a replica logs an error when it starts, and `troupe status` repeats it.
   *
   * @example
   * ```ts in=controller
   * name: 'website',
   * formerly: { name: 'site', owns: [Secret], finalizers: ['example.com/cleanup'] },
   * ```
   */
  formerly?: {
    /** The controller's first name. Children, the finalizer and charts go on carrying it, so keep this for good. */
    name?: string;
    /**
     * Kinds that it no longer makes. Troupe still finds their children, so that `ctx.prune` can delete them. Keep a
     * kind here until those are gone.
     */
    owns?: readonly O[];
    /** Finalizers that it no longer holds. Troupe takes them off each object. Keep them until no object has them. */
    finalizers?: readonly string[];
  };
  /**
   * The controller's own settings, as a zod object. Their values are `ctx.options`. The key `logPath` becomes the flag
   * `--<name>-log-path` and a `TROUPE_*` variable, and its description becomes the flag's help. `.meta({ flag, env })`
   * chooses other names, and controllers that choose the same flag share it.
   *
   * `for`, `reads`, `owns`, `patches`, `rules` and the other lists of kinds may be functions of the options.
   *
   * @example
   * ```ts in=controller
   * options: z.object({ domain: z.string().default('example.com').describe('the domain of all sites') }),
   * sync: ({ metadata }, ctx) => ctx.setStatus({ url: `https://${metadata.name}.${ctx.options.domain}` }),
   * ```
   */
  options?: Schema;
  /**
   * The kind whose objects the controller looks after. Troupe gives each of them an actor, which keeps that object's
   * state and runs `sync` for it.
   *
   * Narrow the kind with `select`. An object that leaves the selector loses its actor and keeps its finalizer, and is
   * finalized when it is deleted. To see that deletion, a controller with both a selector and a finalizer watches the
   * kind once more, without the selector.
   *
   * @example
   * ```ts in=controller
   * for: Site.select({ selector: { matchLabels: { tier: 'public' } } }),
   * ```
   */
  for: FromOptions<F, output<Schema>>;
  /**
   * What the controller reads and writes in member clusters: other clusters that `troupe join` has registered. The keys
   * mean what they do in the controller's own cluster. With this, `ctx` has `cluster`, `clusters` and `eachCluster`.
   *
   * @example
   * ```ts in=controller
   * clusters: { owns: [ConfigMap], reads: [Deployment] },
   * ```
   */
  clusters?: Declarations<CR, CO, CP, output<Schema>>;
  /** Allows `ctx.restart`, and generates its RBAC. Default: false. */
  restarts?: boolean;
  /**
   * `'kubernetes'` promises that the controller changes nothing except through `ctx`. The API server can refuse such
   * writes from a replica that has been replaced, so after a crash another replica takes over at once. Without this
   * promise, the next replica waits until the last one has handed its objects over, or its Lease has run out. A
   * controller that owns an external kind cannot make it.
   *
   * @example
   * ```ts in=controller
   * owns: [ConfigMap],
   * effects: 'kubernetes',
   * ```
   */
  effects?: 'kubernetes';
  /**
   * Where an object is synced. With `'sharded'`, the replicas divide the objects among them. With `'every-replica'`,
   * each replica syncs every object, and the controller cannot write; use that to keep something in each process up to
   * date. Default: `'sharded'`.
   */
  scope?: 'sharded' | 'every-replica';
  /**
   * Whether Troupe writes the status of the `for` kind. Default: true for a kind from `defineResource`, and false for
   * any other.
   *
   * If two controllers write the status of one object, the first by name has `Ready`, `Reconciling` and `Stalled`, and
   * the other has the one condition `troupe.dev/<name>`. `Ready` is then true only once that condition is too, for the
   * present spec. The replica warns of this when it starts, and `status: false` on either ends it.
   */
  status?: boolean;
  /**
   * The name of the finalizer that Troupe puts on each object. Default: `troupe.dev/<name>` where one is needed, as it
   * is for a controller that has a `finalize` or owns something outside its own cluster.
   */
  finalizer?: string;
  /** How many objects one replica syncs at once. One object never has two runs at a time. Default: 16. */
  concurrency?: number;
  /**
   * How long one run may take, in milliseconds. Troupe then aborts `ctx.signal`, and tries again after a backoff.
   * Default: one minute.
   */
  timeout?: number;
  /**
   * How long Troupe waits after a failed run, in milliseconds. The wait starts at `initial` and doubles up to `max`. An
   * error with a `retryAfter` in milliseconds replaces it. Default: 5 ms and 5 minutes.
   *
   * @example
   * ```ts in=controller
   * backoff: { initial: 250, max: 60_000 },
   * ```
   */
  backoff?: { initial?: number; max?: number };
  /**
   * Syncs each settled object again about this often, in milliseconds, although nothing has changed. Default: never.
   */
  resync?: number;
  /**
   * The messages that this controller's objects accept from `ctx.send` and `ctx.ask`, each with a zod schema for its
   * `input`. One with a `reply` is a question, and has a handler in `answer`. Messages travel over NATS.
   *
   * @example
   * ```ts in=controller
   * messages: { flush: { input: z.object({ path: z.string() }) } },
   * sync(site, ctx) {
   *   for (const { input } of ctx.inbox) ctx.log.info('flushing', input);
   * },
   * ```
   */
  messages?: M;
  /**
   * Runs once on each replica, before any object is synced. What it returns is `ctx.setup`. Make clients, pools and
   * metrics here.
   *
   * @example
   * ```ts in=controller
   * setup: ({ metrics }) => ({ syncs: metrics.counter({ name: 'site_syncs_total', help: 'Sites synced.' }) }),
   * sync: (site, ctx) => ctx.setup.syncs.inc(),
   * ```
   */
  setup?(context: SetupContext<output<Schema>> & InSetup): Setup | Promise<Setup>;
  /**
   * Closes what `setup` returned, once a replica that is stopping has finished its runs. Troupe waits 5 s for it.
   *
   * @example
   * ```ts in=controller
   * setup: () => ({ timer: setInterval(() => console.log('alive'), 60_000) }),
   * teardown: ({ timer }) => clearInterval(timer),
   * ```
   */
  teardown?(setup: NoInfer<Setup>): unknown;
  /**
   * Says whether the controller looks after an object. One that fails the filter is not synced, although Troupe still
   * removes a finalizer that it already has. An object for which the filter throws is `Stalled`. Default: all objects
   * pass.
   *
   * @example
   * ```ts in=controller
   * filter: ({ metadata }) => metadata.annotations?.['example.com/managed'] === 'true',
   * ```
   */
  filter?(object: ObjectOf<F>, options: output<Schema>): boolean;
  /**
   * Says whether a change to the object is worth a run. Default: any change that the controller did not make itself.
   *
   * @example
   * ```ts in=controller
   * wake: (before, after) => before.metadata.generation !== after.metadata.generation,
   * ```
   */
  wake?(before: ObjectOf<F>, after: ObjectOf<F>): boolean;
  /**
   * Makes the cluster match the object. Troupe calls it whenever the object, one of its children or anything that it
   * read changes. It may run at any time and any number of times. One object has one run at a time, and changes during
   * a run cause one more. It is optional beside a `chart`, where it runs before the steps and again after the chart has
   * moved.
   *
   * How it ends decides the object's state:
   *
   * - If it returns nothing, the object is `ready`, with the condition `Ready`.
   * - If it returns `ctx.wait(…)`, the object is `waiting`, with the condition `Reconciling`.
   * - If it throws a `TerminalError`, or the API server finds a write invalid, the object is `waiting`, with the
   *   condition `Stalled` and a Warning Event.
   * - If it throws anything else or times out, the object is in `backoff`, with the condition `Reconciling`, and Troupe
   *   tries again.
   *
   * @example
   * ```ts in=controller
   * owns: [ConfigMap],
   * async sync({ metadata, spec }, ctx) {
   *   await ctx.apply({ apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: metadata.name }, data: spec.data });
   * },
   * ```
   */
  sync?(
    object: ObjectOf<F>,
    ctx: RunContext<F, R, O, P, output<Schema>, Setup, M, [CR, CO, CP]> & WithChart<NoInfer<C>>,
  ): SyncResult;
  /**
   * An XState machine for work that has stages, such as a rollout or an approval. Each object gets its own state,
   * context and timers. Troupe stores them in `status.chart`, so any replica goes on where another stopped. The `for`
   * kind must be the controller's own, and one kind holds one chart.
   *
   * The object is `Ready` in a state that is tagged `ready` or is top-level final, `Stalled` in one tagged `failed`
   * or that ends the chart on a step's error, and `Reconciling` in any other. When someone edits the spec, Troupe raises
   * the event `spec.changed`. `context.object` is always the present object, and is never stored.
   *
   * @example
   * ```ts
   * import { createMachine } from 'xstate';
   *
   * const chart = createMachine({
   *   initial: 'soaking',
   *   on: { 'spec.changed': '.soaking' },
   *   states: { soaking: { after: { 60_000: 'live' } }, live: { tags: 'ready' } },
   * });
   * export default defineController({ name: 'site', for: Site, chart });
   * ```
   */
  chart?: C;
  /**
   * The functions that the chart's states name in `invoke.src`. Each is called with the object, `ctx` and the invoke's
   * `input`.
   *
   * - If a step returns `ctx.wait(…)`, the chart stays until something that the step read changes.
   * - If it returns anything else, the chart takes `onDone`, with that as `event.output`.
   * - If it throws a `TerminalError`, the chart takes `onError`, or stalls if there is none.
   * - If it throws anything else, the chart stays, and Troupe tries again after a backoff.
   *
   * A step may run more than once, even after it has returned, so use `ctx.stepKey` as an idempotency key.
   *
   * @example
   * ```ts
   * import { createMachine } from 'xstate';
   *
   * const chart = createMachine({
   *   initial: 'announcing',
   *   states: { announcing: { invoke: { src: 'announce', onDone: 'live' } }, live: { tags: 'ready' } },
   * });
   * defineController({ name: 'site', for: Site, chart, steps: { announce: (site, ctx) => ctx.log.info('hello') } });
   * ```
   */
  steps?: NoInfer<
    Steps<C, ObjectOf<F>, RunContext<F, R, O, P, output<Schema>, Setup, M, [CR, CO, CP]> & WithChart<C> & InStep>
  >;
  /**
   * The events that people may send to the chart with `troupe send`, each with a zod schema of its fields. An event is
   * for one generation of the spec, and Troupe drops it if the object has another. Wrap the schema in `forAnySpec` for
   * an event that holds whatever the spec is.
   *
   * @example
   * ```ts
   * import { createMachine } from 'xstate';
   *
   * const chart = createMachine({ initial: 'review', states: { review: { on: { approve: 'live' } }, live: {} } });
   * defineController({ name: 'site', for: Site, chart, events: { approve: z.object({ by: z.string() }) } });
   * ```
   */
  events?: NoInfer<Events<C>>;
  /**
   * Maps a stored state to the present chart. Return a new `state` or `value`, a new `context`, or nothing. No entry
   * action runs, and a timer or a step of the same name keeps its deadline or its key.
   *
   * Troupe calls it for a state that the chart no longer has, which would otherwise stall the object with
   * `UnknownState`. If the machine has a `version`, Troupe also calls it once for each state that a lower version
   * stored. Without a `version`, it may only pick out lost states by name, or the chart is refused.
   *
   * @example
   * ```ts
   * import { createMachine } from 'xstate';
   *
   * const chart = createMachine({ initial: 'live', states: { live: { tags: 'ready' } } });
   * const migrate = ({ state }: StoredChart) => (state === 'running' ? { state: 'live' } : undefined);
   * defineController({ name: 'site', for: Site, chart, migrate });
   * ```
   */
  migrate?(stored: StoredChart): Partial<StoredChart> | undefined | void;
  /**
   * Cleans up while the object is being deleted. Troupe adds a finalizer before the first `sync`, and removes it once
   * this neither throws nor waits. Children need no `finalize`, and nor does what `ctx.manage` has made.
   *
   * It may run more than once, and also gets objects that fail their schema or were never synced.
   *
   * @example
   * ```ts in=controller
   * async finalize({ status }, ctx) {
   *   if (status?.network && !ctx.orphaning) await cloud.remove(status.network, ctx.signal);
   * },
   * ```
   */
  finalize?(
    object: ObjectOf<F>,
    ctx: RunContext<F, R, O, P, output<Schema>, Setup, M, [CR, CO, CP]> & WithChart<NoInfer<C>> & InFinalize,
  ): SyncResult;
  /**
   * Hears that an object which this replica looked after is gone. Use it only to drop state that you keep in memory,
   * since it is not called for an object that goes while no replica runs.
   *
   * @example
   * ```ts in=controller
   * setup: () => ({ seen: new Set<string>() }),
   * gone: ({ namespace, name }, { setup }) => void setup.seen.delete(`${namespace}/${name}`),
   * ```
   */
  gone?(ref: ObjectRef, context: SetupContext<output<Schema>> & { setup: Setup }): void;
  /**
   * Tells `troupe check` what differs on purpose, what else must hold, and what stands in for `setup`. A replica never
   * looks at it.
   *
   * @example
   * ```ts in=controller
   * check: { waive: [{ law: 'forgets', path: 'status.url', reason: 'a site keeps its last address' }] },
   * ```
   */
  check?: Checks<ObjectOf<F>, output<Schema>, NoInfer<Setup>>;
  /**
   * The handlers that reply to `ctx.ask`, one for each message that has a `reply`. Troupe calls a handler at once, even
   * during a run, with a `ctx` that can only read. It has 10 s to reply.
   *
   * @example
   * ```ts in=controller
   * messages: { size: { input: z.object({}), reply: z.int() } },
   * answer: { size: ({ spec }) => spec.size },
   * ```
   */
  answer?: {
    [N in Question<M>]: (
      object: ObjectOf<F>,
      input: output<M[N]['input']>,
      ctx: ReadContext<F | Extract<R | O, Kind> | P, output<Schema>, Setup>,
    ) => input<M[N]['reply']> | Promise<input<M[N]['reply']>>;
  };
}

/**
 * What `defineController` returns. Export it from a module for `troupe run`, or give it to `startReplica` or `runOnce`.
 * It is also the recipient that `ctx.send` and `ctx.ask` take.
 *
 * The type has no brand, so `{ name: 'x' }` compiles, and `startReplica` refuses it.
 *
 * @example
 * ```ts
 * const controllers: Controller[] = [defineController({ name: 'site', for: Site, sync() {} })];
 * await startReplica({ controllers });
 * ```
 * @category Controllers
 */
export interface Controller<M extends Messages = Messages> {
  /** The controller's name. */
  readonly name: string;
  /** The messages that its objects accept. */
  readonly messages?: M;
  /** @internal */
  readonly spec: AnySpec;
}

/** @internal */
export type AnySpec = Omit<
  ControllerSpec<Kind, Kind | External, Kind | External, Kind, ZodObject, unknown, Messages, never, Kind, Kind, Kind>,
  keyof ChartSpec
> &
  ChartSpec;

interface ChartSpec {
  chart?: AnyStateMachine;
  steps?: Record<string, (object: KubeObject, ctx: unknown, input: unknown) => unknown>;
  events?: Record<string, ZodType>;
}

const NAME = /^[a-z]([a-z0-9-]{0,48}[a-z0-9])?$/;

/** @internal */
export function nameFault(name = ''): string | undefined {
  return NAME.test(name) ? undefined : 'its name must be at most 50 lower-case letters, digits and dashes';
}

const DECLARATIONS = {
  reads: true,
  owns: true,
  patches: true,
  scales: true,
  evicts: true,
  statuses: true,
  tokens: true,
  subresources: true,
  rules: true,
} as const;

const checkClusters = keyCheck<NonNullable<AnySpec['clusters']>>(DECLARATIONS);
const checkKeys = keyCheck<AnySpec>({
  name: true,
  formerly: true,
  options: true,
  for: true,
  ...DECLARATIONS,
  clusters: true,
  restarts: true,
  effects: true,
  scope: true,
  status: true,
  finalizer: true,
  concurrency: true,
  timeout: true,
  backoff: true,
  resync: true,
  messages: true,
  setup: true,
  teardown: true,
  filter: true,
  wake: true,
  sync: true,
  chart: true,
  steps: true,
  events: true,
  migrate: true,
  finalize: true,
  gone: true,
  check: true,
  answer: true,
});
const checkFormerly = keyCheck<NonNullable<AnySpec['formerly']>>({ name: true, owns: true, finalizers: true });
const checkBackoff = keyCheck<NonNullable<AnySpec['backoff']>>({ initial: true, max: true });
const checkMessage = keyCheck<Messages[string]>({ input: true, reply: true });

function faultOf(spec: AnySpec): string | undefined {
  if (!spec.for) return 'give `for`, the kind whose objects get an actor';
  if (spec.formerly?.name !== undefined && nameFault(spec.formerly.name))
    return 'formerly.name is no name that a controller can have had';
  if (!spec.chart && !spec.sync) return 'give `sync`, a `chart`, or both';
  if (!spec.chart && (spec.steps ?? spec.events ?? spec.migrate))
    return '`steps`, `events` and `migrate` need a `chart`';
  if ((spec.effects ?? 'kubernetes') !== 'kubernetes') return "`effects` must be 'kubernetes', or left out";
  if (!['sharded', 'every-replica', undefined].includes(spec.scope))
    return "`scope` must be 'sharded' or 'every-replica'";
  const questions = Object.entries(spec.messages ?? {}).flatMap(([name, { reply }]) => (reply ? [name] : []));
  const unasked = Object.keys(spec.answer ?? {}).find((name) => !questions.includes(name));
  if (unasked)
    return `answer.${unasked} needs a message of that name with a \`reply\`; ${suggestion(unasked, questions)}`;
  const writes =
    spec.chart ??
    spec.formerly ??
    spec.owns ??
    spec.patches ??
    spec.finalize ??
    spec.finalizer ??
    (spec.restarts || spec.status);
  const calls = spec.scales ?? spec.statuses ?? spec.tokens ?? spec.subresources ?? spec.evicts;
  if (spec.scope === 'every-replica' && (writes || calls)) return 'an every-replica controller is read-only';
  if (spec.scope === 'every-replica' && spec.clusters) return 'an every-replica controller cannot have `clusters`';
  const { concurrency, timeout, resync, backoff } = spec;
  const amounts = { concurrency, timeout, resync, 'backoff.initial': backoff?.initial, 'backoff.max': backoff?.max };
  for (const [key, value] of Object.entries(amounts)) {
    if (value !== undefined && !(value >= 1 && value < 2 ** 31)) return `${key} must be from 1 to ${2 ** 31 - 1}`;
  }
  return undefined;
}

/**
 * Declares a controller: the kind that it looks after, what it reads and writes, and the `sync` that makes the cluster
 * match each object. `ControllerSpec` describes every key.
 *
 * This checks the definition and starts nothing. It refuses a key that it does not know, and suggests the nearest.
 * `--controllers` takes every controller that a module exports, and loads TypeScript without a type check.
 *
 * @example
 * ```ts
 * export default defineController({
 *   name: 'site',
 *   for: Site,
 *   owns: [ConfigMap],
 *   async sync({ metadata, spec }, ctx) {
 *     await ctx.apply({ apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: metadata.name }, data: spec.data });
 *   },
 * });
 * ```
 * @category Controllers
 */
export function defineController<
  F extends Kind,
  R extends Kind | External = never,
  O extends Kind | External = never,
  P extends Kind = never,
  Schema extends ZodObject = ZodObject<Record<never, never>>,
  Setup = undefined,
  M extends Messages = Record<never, never>,
  C extends AnyStateMachine = never,
  CR extends Kind = never,
  CO extends Kind = never,
  CP extends Kind = never,
>(definition: ControllerSpec<F, R, O, P, Schema, Setup, M, C, CR, CO, CP> & NoInfer<Demands<C>>): Controller<M> {
  const spec = definition as unknown as AnySpec;
  const subject = `controller ${JSON.stringify(spec.name)}`;
  checkKeys(spec, subject);
  checkFormerly(spec.formerly, `${subject}, formerly`);
  checkClusters(spec.clusters, `${subject}, clusters`);
  checkBackoff(spec.backoff, `${subject}, backoff`);
  verifyChecks(spec.check, `${subject}, check`);
  for (const [name, message] of Object.entries(spec.messages ?? {}))
    checkMessage(message, `${subject}, message ${name}`);
  const fault = nameFault(spec.name) ?? faultOf(spec);
  if (fault) throw new UsageError(`${subject}: ${fault}`);
  return Object.freeze({ name: spec.name, messages: definition.messages, spec });
}

/** @internal The name that a controller's marks in the cluster carry, and that places its objects in shards. */
export function identityOf({ name, formerly }: Pick<AnySpec, 'name' | 'formerly'>): string {
  return formerly?.name ?? name;
}

/** @internal */
export function isController(value: unknown): value is Controller {
  return (
    typeof value === 'object' &&
    value !== null &&
    'name' in value &&
    'spec' in value &&
    !('kind' in value || 'admits' in value)
  );
}
