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

export type SyncResult = Wait | void | Promise<Wait | void>;

export interface InFinalize {
  /** The object was deleted with `--cascade=orphan`: whoever did that wants what it made to stay. */
  readonly orphaning: boolean;
}

export interface SetupContext<Options> {
  options: Options;
  /** The namespace that Troupe runs in. */
  namespace: string;
  log: Logger;
  /** Aborted when the replica stops. */
  signal: AbortSignal;
  metrics: OwnMetrics;
}

/** What a controller's `setup` gets besides. */
export interface InSetup {
  /** Redacts `value` from all that runs and polls log and report on this replica, and returns it. */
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

/** All durations are in milliseconds. */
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
  /** Lower-case letters, digits and dashes. It is stored on children, so give `formerly.name` when you change it. */
  name: string;
  /** What earlier versions of the controller left in the cluster. */
  formerly?: {
    /** Its first name. Children, the finalizer and charts go on carrying that one, so keep this for good. */
    name?: string;
    /** Kinds that it no longer makes. Their children are still found, so that `ctx.prune` can delete them. */
    owns?: readonly O[];
    /** Finalizers that it no longer holds. They are taken off each object. */
    finalizers?: readonly string[];
  };
  /**
   * Each key becomes the flag `--<name>-<key>`, with a `TROUPE_*` variable, and its description the help.
   * `.meta({ flag, env })` chooses other names; controllers that choose the same flag share it.
   */
  options?: Schema;
  /** Each object of this kind gets an actor. */
  for: FromOptions<F, output<Schema>>;
  /** What it reads and writes in member clusters, through `ctx.cluster`. */
  clusters?: Declarations<CR, CO, CP, output<Schema>>;
  /** Allows `ctx.restart`. */
  restarts?: boolean;
  /**
   * `'kubernetes'` promises that every effect goes through `ctx`, where the fence covers it, so that another replica
   * may take over at once. Otherwise it waits for a drained hand-off or for the last holder's Lease to run out.
   */
  effects?: 'kubernetes';
  /** `'every-replica'` runs each actor on all replicas. Such a controller cannot write. */
  scope?: 'sharded' | 'every-replica';
  /** Whether the `for` kind is this controller's own, whose status it writes. Default: it came from `defineResource`. */
  status?: boolean;
  /** The finalizer to hold. Default: `troupe.dev/<name>` if it has a `finalize`, or owns something outside its own cluster. */
  finalizer?: string;
  /** Runs at once on one replica. Default: 16. */
  concurrency?: number;
  /** Default: one minute. */
  timeout?: number;
  /** The first and the longest wait after a failure. Default: 5 ms and 5 min. An error's `retryAfter` overrides it. */
  backoff?: { initial?: number; max?: number };
  /** Run each settled actor again about this often. Default: never. */
  resync?: number;
  messages?: M;
  /** Runs once per replica, before any actor. Its result is `ctx.setup`. */
  setup?(context: SetupContext<output<Schema>> & InSetup): Setup | Promise<Setup>;
  /** Is given what `setup` returned, once the replica has drained, and 5 s to end. */
  teardown?(setup: NoInfer<Setup>): unknown;
  /** Objects that fail this get no actor, except to remove a finalizer that they already carry. If it throws, the object stalls. */
  filter?(object: ObjectOf<F>, options: output<Schema>): boolean;
  /** Whether a change to the object is worth a run. Default: any change that the actor did not make itself. */
  wake?(before: ObjectOf<F>, after: ObjectOf<F>): boolean;
  /** Makes the cluster match the object. It may run at any time and any number of times. */
  sync?(
    object: ObjectOf<F>,
    ctx: RunContext<F, R, O, P, output<Schema>, Setup, M, [CR, CO, CP]> & WithChart<NoInfer<C>>,
  ): SyncResult;
  /** A statechart for each object, whose state, context and timers are stored in `status.chart`. */
  chart?: C;
  /** What the chart's `invoke.src` name. A step may run more than once, and `ctx.wait` keeps it pending. */
  steps?: NoInfer<
    Steps<C, ObjectOf<F>, RunContext<F, R, O, P, output<Schema>, Setup, M, [CR, CO, CP]> & WithChart<C> & InStep>
  >;
  /** The events that people may send to the chart, each with the schema of its fields. */
  events?: NoInfer<Events<C>>;
  /** Maps a stored state that the chart no longer has, or that a lower `version` of it stored. */
  migrate?(stored: StoredChart): Partial<StoredChart> | undefined | void;
  /** Cleans up while the object is being deleted. The finalizer stays until this neither throws nor waits. */
  finalize?(
    object: ObjectOf<F>,
    ctx: RunContext<F, R, O, P, output<Schema>, Setup, M, [CR, CO, CP]> & WithChart<NoInfer<C>> & InFinalize,
  ): SyncResult;
  /** Hears that an object with an actor on this replica is gone. For state in memory; it is not durable. */
  gone?(ref: ObjectRef, context: SetupContext<output<Schema>> & { setup: Setup }): void;
  /** For `troupe check` alone: invariants of your own, waivers, and a stand-in for `setup`. */
  check?: Checks<ObjectOf<F>, output<Schema>, NoInfer<Setup>>;
  /** Replies to `ctx.ask`, at once, even during a run. */
  answer?: {
    [N in Question<M>]: (
      object: ObjectOf<F>,
      input: output<M[N]['input']>,
      ctx: ReadContext<F | Extract<R | O, Kind> | P, output<Schema>, Setup>,
    ) => input<M[N]['reply']> | Promise<input<M[N]['reply']>>;
  };
}

/** What `defineController` returns: something to run, and to address messages to. */
export interface Controller<M extends Messages = Messages> {
  readonly name: string;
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

/** Declares a controller. This checks the definition and starts nothing. */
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
