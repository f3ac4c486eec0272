import type { input, output, ZodType } from 'zod';
import type { Kind, ObjectOf } from './kind.js';
import type { Subresource } from './subresource.js';
import type { Cause, KubeObject, LabelSelector, Logger, Manifest, MergePatch, ObjectRef } from './types.js';

/**
 * A kind that `ctx.discover` has found at run time. A controller may read it without declaring it, and its objects have
 * no particular type.
 *
 * @example
 * ```ts
 * const Rollout: DiscoveredKind = await ctx.discover('argoproj.io/v1alpha1', 'Rollout');
 * const rollout = await ctx.get(Rollout, { name: 'web' });
 * ```
 * @category Kinds
 */
export type DiscoveredKind = Kind<KubeObject & Record<string, unknown>> & { readonly discovered: true };

/**
 * Says which objects `list` gives.
 *
 * @example
 * ```ts
 * const where: ListOptions = { namespace: metadata.namespace, selector: { matchLabels: { app: 'web' } } };
 * const pods = await ctx.list(Pod, where);
 * ```
 * @category Context
 */
export interface ListOptions {
  /**
   * The namespace to list. Without it you get the objects of all watched namespaces, which is unlike `get`. To list
   * beside your object, give its `metadata.namespace`.
   */
  namespace?: string;
  /** Gives only the objects whose labels match. Default: all objects. */
  selector?: LabelSelector;
  /**
   * Gives only the objects that the kind's `index` files under this key. A change to any other object then causes no
   * run. Declare the index with `kind.select({ index })`.
   */
  indexKey?: string;
}

/**
 * Reads objects of the kinds `R`. Every `ctx` is a `Reader`, and so is what `createReader` gives, so a helper that
 * takes one works with both.
 *
 * In a controller, reads come from the cache and include the run's own writes. Troupe remembers each read, also one
 * that found nothing, and runs the controller again when its answer would change. A read that fails throws, and never
 * looks like an absent object.
 *
 * The objects are frozen. Those of a kind from `defineResource` have the defaults and transforms of its schema. An
 * integer that a `number` would round arrives as a `bigint`, in any kind.
 *
 * @example
 * ```ts
 * async function passwordOf(reader: Reader<typeof Secret>, name: string) {
 *   return (await reader.get(Secret, { name }))?.data?.password;
 * }
 * await passwordOf(ctx, spec.secret);
 * ```
 * @category Context
 */
export interface Reader<R extends Kind = Kind> {
  /**
   * Gives one object, or `undefined` if it does not exist. The namespace defaults to that of the object being synced or
   * admitted. If the object fails its schema, this throws with the reason `InvalidDependency` and names the field.
   *
   * If you have declared only `Kind.select({ selector })`, Troupe watches no other objects of that kind. A `get` of the
   * bare kind then gives an object that the watch has. For any other it asks the API server every 10 s, and throws if
   * the object exists.
   *
   * @example
   * ```ts
   * const secret = await ctx.get(Secret, { name: spec.secret });
   * if (!secret) return ctx.wait('SecretMissing', `Secret ${spec.secret} does not exist`);
   * ```
   */
  get<K extends R | DiscoveredKind>(kind: K, ref: ObjectRef): Promise<ObjectOf<K> | undefined>;
  /**
   * Gives the objects of a kind, sorted by namespace and name. Without a `namespace` it gives those of all watched
   * namespaces. A change to any of them causes a run, so use an index to find the few that refer to your object.
   *
   * The list has what the kind selects, whether or not you declared that very selection. Some declaration must cover
   * it, or this throws with the reason `NotWatched`.
   *
   * An object that fails its schema, or for which your index function throws, is left out. Your object then gets a
   * Warning Event that names it, and that run deletes nothing. In `finalize`, and from `createReader`, the list throws
   * instead.
   *
   * @example
   * ```ts
   * const pods = await ctx.list(Pod, { namespace: metadata.namespace, selector: { matchLabels: { app: 'web' } } });
   * ```
   */
  list<K extends R | DiscoveredKind>(kind: K, options?: ListOptions): Promise<ObjectOf<K>[]>;
  /**
   * Finds a kind that is known only at run time. You can read it without declaring it, but must grant its RBAC with the
   * controller's `rules`.
   *
   * An unknown kind throws a `TerminalError`. So does reading a kind without the right to, and the message names the
   * rule to grant. The controller runs again once that is mended.
   *
   * @example
   * ```ts
   * const Rollout = await ctx.discover('argoproj.io/v1alpha1', 'Rollout');
   * const rollouts = await ctx.list(Rollout, { namespace: metadata.namespace });
   * ```
   */
  discover(apiVersion: string, kind: string): Promise<DiscoveredKind>;
}

/**
 * Says what `ctx.apply` and `ctx.applyAll` may do to an object that exists already.
 *
 * @example
 * ```ts
 * const options: ApplyOptions = { exclusive: ['data'] };
 * await ctx.apply({ apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: 'web' }, data: spec.data }, options);
 * ```
 * @category Context
 */
export interface ApplyOptions {
  /**
   * Dotted paths of maps, such as `data`, from which Troupe removes the keys that others have added. Default: those
   * keys stay.
   */
  exclusive?: readonly string[];
  /**
   * Deletes the child and creates it again if the API server refuses to change it, as for an immutable field. Default:
   * false.
   *
   * Troupe decides by dry runs, whoever refuses the change and in whatever words. It deletes the old child only if the
   * server would accept the new one in its place, with the old one's node ports and its share of a quota free. A
   * refusal shows only the first quota that is exceeded, so a second quota may still hold up the new child. One that is
   * larger than both the old child and the room left may be refused though it would fit.
   */
  replace?: boolean;
  /**
   * Makes a child of an existing object of this name, if no controller has it. Default: false, so such an object counts
   * as someone else's.
   */
  adopt?: boolean;
}

/** Says how `ctx.patch` merges its patch into the object. */
export interface PatchOptions {
  /**
   * `merge` replaces each list whole. `strategic` merges lists by their keys, such as containers by name, and works
   * only for built-in kinds. Default: `merge`.
   */
  type?: 'merge' | 'strategic';
}

/**
 * One operation of a JSON patch. Give `ctx.patch` a list of them to change one item of a list and keep the rest.
 *
 * @example
 * ```ts
 * const change: PatchOperation = { op: 'replace', path: '/spec/template/spec/containers/0/image', value: 'web:2' };
 * await ctx.patch(deployment, [change]);
 * ```
 * @category Context
 */
export interface PatchOperation {
  /** What to do at `path`. */
  op: 'add' | 'remove' | 'replace' | 'move' | 'copy' | 'test';
  /** The field, as a JSON pointer such as `/spec/replicas`. */
  path: string;
  /** The value for `add`, `replace` and `test`. */
  value?: unknown;
  /** The pointer to the source, for `move` and `copy`. */
  from?: string;
}

/** Some fields of `T`, at any depth, also inside the items of its lists. */
export type SomeOf<T> = T extends readonly (infer Item)[]
  ? SomeOf<Item>[]
  : T extends object
    ? { [K in keyof T]?: SomeOf<T[K]> | null }
    : T;

/** Says what kind of token `ctx.token` asks for. */
export interface TokenOptions {
  /** Who the token is meant for. Default: the API server. */
  audiences?: readonly string[];
  /** How long the token is valid, in seconds. It must be at least 600. Default: an hour. */
  expirationSeconds?: number;
}

/**
 * A ServiceAccount's token, as `ctx.token` gives it.
 *
 * @example
 * ```ts
 * const { token, expiresAt }: Token = await ctx.token({ name: 'builder' });
 * ```
 * @category Context
 */
export interface Token {
  /** The bearer token. Troupe redacts it from logs and statuses, as it does a Secret's value. */
  token: string;
  /** When the token expires, in RFC 3339. */
  expiresAt: string;
}

/**
 * A condition as you give it to `ctx.setCondition`. Troupe adds `lastTransitionTime` and `observedGeneration`.
 *
 * @example
 * ```ts
 * const condition: NewCondition = { type: 'BackedUp', status: true, reason: 'BackupTaken' };
 * ctx.setCondition(condition);
 * ```
 * @category Context
 */
export interface NewCondition {
  /** The condition's name, such as `BackedUp`. An object has one condition of each type. */
  type: string;
  /** Whether the condition holds. `true` and `false` are stored as `'True'` and `'False'`. */
  status: boolean | 'True' | 'False' | 'Unknown';
  /** Why, in one word for programs, such as `BackupTaken`. */
  reason: string;
  /** Why, in a sentence for people. */
  message?: string;
}

/**
 * What `ctx.applyAll` gives: the children that it applied, and those that it could not.
 *
 * @example
 * ```ts
 * const copies = spec.regions.map((name) => ({ apiVersion: 'v1', kind: 'ConfigMap', metadata: { name } }) as const);
 * const { applied }: ApplyResult<ConfigMap> = await ctx.applyAll(copies);
 * ctx.setStatus({ available: applied.length });
 * ```
 * @category Context
 */
export interface ApplyResult<T> {
  /** The children that were applied, as they now are. */
  applied: T[];
  /** The objects that exist and are someone else's. The run ends in `waiting`, with a Warning Event for each. */
  clashes: ObjectRef[];
  /**
   * The children that could not be written, each with its error. The run ends in `backoff`, or in `waiting` if trying
   * again cannot help.
   */
  failures: (ObjectRef & { error: Error })[];
}

/**
 * Says how `ctx.restart` rolls a workload, and when it does not.
 *
 * @example
 * ```ts
 * const options: RestartOptions = { baseline: true, unless: ({ metadata }) => metadata.labels?.pinned === 'true' };
 * await ctx.restart(deployment, `generation-${metadata.generation}`, options);
 * ```
 * @category Context
 */
export interface RestartOptions {
  /** The annotation of the pod template that Troupe sets to the time. Default: `troupe.dev/restartedAt`. */
  annotation?: string;
  /**
   * If your object has recorded no cause on the workload yet, Troupe records this one at once and does not roll. Use it
   * so that installing the controller restarts nothing. Default: false.
   */
  baseline?: boolean;
  /** Return true to spare a workload. It has the fields that the controller's `reads` declares for its kind. */
  unless?(workload: KubeObject): boolean;
}

/**
 * Says that an object cannot be ready yet, and why. Make one with `ctx.wait`, and return it from `sync`, `finalize` or
 * a chart's step.
 *
 * @example
 * ```ts
 * function untilAvailable({ status }: Deployment): Wait | undefined {
 *   return status?.availableReplicas ? undefined : ctx.wait('Starting', 'no Pod is available yet');
 * }
 * ```
 * @category Context
 */
export interface Wait {
  /** One word for programs, such as `SecretMissing`. It becomes the reason of the object's conditions. */
  readonly reason: string;
  /** A sentence that tells a person what the object needs. */
  readonly message: string;
  /** Whether Troupe deletes the children that the run did not name, although the object waits. */
  readonly prune: boolean;
}

/**
 * The messages that a controller's objects accept, by name. Each has a zod schema for its `input`. One that also has a
 * `reply` is a question, which `ctx.ask` can put.
 *
 * @example
 * ```ts
 * const messages = {
 *   flush: { input: z.object({ path: z.string() }) },
 *   size: { input: z.object({}), reply: z.int() },
 * } satisfies Messages;
 * ```
 * @category Messages
 */
export type Messages = Record<string, { input: ZodType; reply?: ZodType }>;

/**
 * The controller that a message goes to: what `defineController` returned, or `ctx.self`. It must run in the same group
 * of replicas as the sender.
 *
 * @example
 * ```ts
 * const messages = { flush: { input: z.object({}) } };
 * const cache: Recipient<typeof messages> = defineController({ name: 'cache', for: Site, messages, sync() {} });
 * await ctx.send(cache, { name: 'web' }, 'flush', {});
 * ```
 * @category Messages
 */
export interface Recipient<M extends Messages> {
  /** The controller's name. */
  readonly name: string;
  /** The messages that it accepts. They give `ctx.send` and `ctx.ask` their types. */
  readonly messages?: M;
}

/**
 * One message in `ctx.inbox`. Its `type` is the message's name, and its `input` has passed that message's schema.
 *
 * @example
 * ```ts
 * const messages = { flush: { input: z.object({ path: z.string() }) } };
 * const pathsIn = (inbox: readonly Letter<typeof messages>[]) => inbox.map(({ input }) => input.path);
 * ```
 * @category Messages
 */
export type Letter<M extends Messages> = { [N in keyof M]: { type: N; input: output<M[N]['input']> } }[keyof M];

/**
 * The names of those messages that have a `reply`. Only these can be given to `ctx.ask`, and have a handler in
 * `answer`.
 *
 * @example
 * ```ts
 * const messages = { flush: { input: z.object({}) }, size: { input: z.object({}), reply: z.int() } };
 * const question: Question<typeof messages> = 'size';
 * ```
 * @category Messages
 */
export type Question<M extends Messages> = { [N in keyof M]: M[N] extends { reply: ZodType } ? N : never }[keyof M];

/**
 * The part of `ctx` that changes nothing. The handlers in a controller's `answer` get only this, and the `ctx` of a run
 * or a webhook builds on it.
 *
 * @example
 * ```ts
 * async function countPods(ctx: ReadContext<typeof Pod>, namespace: string) {
 *   ctx.log.debug('counting Pods', { namespace });
 *   return (await ctx.list(Pod, { namespace })).length;
 * }
 * ```
 * @category Context
 */
export interface ReadContext<R extends Kind = Kind, Options = unknown, Setup = unknown> extends Reader<R> {
  /** The values of the definition's `options`, as its schema has parsed them from flags and variables. */
  readonly options: Options;
  /** What the definition's `setup` returned on this replica. */
  readonly setup: Setup;
  /**
   * A logger that names the controller, the object and the replica on each line, and redacts secret values.
   *
   * @example
   * ```ts
   * ctx.log.info('resized the network', { size: spec.size });
   * ```
   */
  readonly log: Logger;
  /**
   * Aborted when the run ends or times out, or when the object moves to another replica. Pass it to every call outside
   * Kubernetes. Unless the controller has `effects: 'kubernetes'`, an object whose run has timed out does not run again
   * until that run has returned, and waits in `pending` with the reason `RunStillGoing`.
   *
   * @example
   * ```ts
   * const reply = await fetch(`https://${spec.host}/healthz`, { signal: ctx.signal });
   * ```
   */
  readonly signal: AbortSignal;
  /**
   * Has Troupe redact `value` from what this run logs and reports from now on, and returns it. The values of Secrets
   * that the run has read or written need no such call.
   *
   * @example
   * ```ts
   * const key = ctx.sensitive(process.env.CLOUD_KEY ?? '');
   * ```
   */
  sensitive(value: string): string;
  /**
   * Spares this very text from redaction in this run, and returns it. You need that when a harmless text contains a
   * Secret's value, such as the image `postgres:16` when a Secret holds the user name `postgres`.
   *
   * @example
   * ```ts
   * ctx.event('Normal', 'Deployed', ctx.notSensitive(spec.image));
   * ```
   */
  notSensitive(text: string): string;
}

/**
 * The `ctx` that `sync`, `finalize` and a chart's steps get. Through it they read, write and report. It is good for one
 * run, which is one turn of the controller for one object. Once the run has ended or timed out, or the object has moved
 * to another replica, its methods throw.
 *
 * A call that fails does so whatever your code does with its promise:
 *
 * - If you never await it, its error fails the run.
 * - If you catch a definite answer, such as `AlreadyExists`, your code decides how the run ends.
 * - If you catch an error that may pass, such as a 503, and then return nothing, the object is not `Ready` and Troupe
 *   tries again after a backoff. Only a failed `ctx.send` can be caught and forgotten.
 * - After a failed read or `ctx.ask`, caught or not, the run deletes nothing and keeps its finalizer.
 *
 * `F` is the `for` kind, and `R`, `O` and `P` are unions of the kinds in `reads`, `owns` and `patches`. `ContextOf`
 * fills them in from your declarations. A controller with `scope: 'every-replica'` has no kinds to write, and no status
 * or Events.
 *
 * @example
 * ```ts
 * async function publish(ctx: Context<typeof Site, never, typeof ConfigMap>, data: Record<string, string>) {
 *   await ctx.apply({ apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: 'settings' }, data });
 * }
 * ```
 * @category Context
 */
export interface Context<
  F extends Kind = Kind,
  R extends Kind = never,
  O extends Kind = never,
  P extends Kind = never,
  Options = unknown,
  Setup = unknown,
  M extends Messages = Messages,
> extends ReadContext<F | R | O | P, Options, Setup> {
  /** Why this run happens. Use it only for logs, since several causes collapse into one run. */
  readonly cause: Cause;
  /**
   * A number that rises whenever the object's shard moves to another replica. A shard is one of the fixed sets into
   * which replicas divide the objects. An outside service can use the number as a fencing token, and refuse a call with
   * a lower one than it has seen.
   */
  readonly epoch: number;
  /**
   * The messages that `ctx.send` has delivered to this object. A message stays here until a run neither fails nor waits
   * for something that `ctx.manage` makes. An inbox holds 100.
   */
  readonly inbox: readonly Letter<M>[];
  /** This controller, as the recipient for `ctx.send` and `ctx.ask`. */
  readonly self: Recipient<M>;

  /**
   * Makes a child exist as you describe it, by server-side apply, and returns it as it now is. A child is an object
   * that Troupe repairs when someone changes it, and that goes when your object does. Its kind must be in `owns`.
   *
   * Nothing is written if the child already matches, and other managers' fields stay. If an object of that name is
   * someone else's, this throws a `TerminalError`.
   *
   * The namespace defaults to your object's. The metadata may have a name, a namespace, labels and annotations, and any
   * other key is refused. If you apply a copy of an object that you have read, its other metadata is left out.
   *
   * Sometimes a field that Kubernetes filled in cannot stand beside yours, as `strategy.rollingUpdate` cannot beside
   * `type: 'Recreate'`. Troupe then removes that field, as it does one that you applied before. It never removes a
   * value that someone else chose: the object stalls with the server's refusal.
   *
   * @example
   * ```ts
   * await ctx.apply({ apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: metadata.name }, data: spec.data });
   * ```
   */
  apply<T extends Manifest<ObjectOf<O>>>(child: T, options?: ApplyOptions): Promise<Live<O, T>>;
  /**
   * Applies several children as `apply` does, 16 at a time. One failure neither stops the others nor throws. After a
   * clash or a failure the run still ends in `waiting` or `backoff`, and not as `Ready`.
   *
   * @example
   * ```ts
   * const { applied, clashes, failures } = await ctx.applyAll(
   *   spec.regions.map((name) => ({ apiVersion: 'v1', kind: 'ConfigMap', metadata: { name }, data: spec.data })),
   * );
   * ```
   */
  applyAll<T extends Manifest<ObjectOf<O>>>(
    children: readonly T[],
    options?: ApplyOptions,
  ): Promise<ApplyResult<Live<O, T>>>;
  /**
   * Creates a child if it is absent, and otherwise leaves it as it is. It returns the live object. Use it for what must
   * be made only once, such as a generated password or a Job.
   *
   * @example
   * ```ts
   * const stringData = { password: crypto.randomUUID() };
   * const secret = await ctx.ensure({ apiVersion: 'v1', kind: 'Secret', metadata: { name: 'db' }, stringData });
   * ```
   */
  ensure<T extends Manifest<ObjectOf<O>>>(child: T): Promise<Live<O, T>>;
  /**
   * Names a child that must stay as it is, so that `prune` spares it. This neither reads nor writes the child.
   *
   * @example
   * ```ts
   * ctx.keep(PersistentVolumeClaim, { name: `${metadata.name}-data` });
   * ```
   */
  keep(kind: O, ref: ObjectRef): void;
  /**
   * Says that the run has named all its children. Once `sync` has succeeded, Troupe deletes those that it did not name
   * with `apply`, `applyAll`, `ensure` or `keep`. Call it last, so that an early `return` skips it. Nothing is deleted
   * if a call on `ctx` failed or was not awaited.
   *
   * A child that holds data goes only if you give its kind. Those are a PersistentVolumeClaim, a PersistentVolume, a
   * Namespace, a CustomResourceDefinition, a Secret that `ensure` made, and a child that has things outside Kubernetes.
   * While a child is neither named nor pruned, the object is `Stalled` with `UnnamedChildren`.
   *
   * @example
   * ```ts
   * for (const name of spec.regions) await ctx.apply({ apiVersion: 'v1', kind: 'ConfigMap', metadata: { name } });
   * ctx.prune(); // Deletes the ConfigMap of a region that has left the spec.
   * ```
   */
  prune(...kinds: O[]): void;
  /**
   * Gives the object's present children of one kind, sorted by namespace and name. This does not name them, so it does
   * not save them from `prune`.
   *
   * @example
   * ```ts
   * const finished = (await ctx.children(Job)).filter(({ status }) => status?.succeeded);
   * ```
   */
  children<K extends O>(kind: K): Promise<ObjectOf<K>[]>;
  /**
   * Creates an object that is not a child, so Troupe neither repairs nor deletes it. Its kind must be in `owns`. This
   * throws if the object exists, or has a field that its kind lacks.
   *
   * @example
   * ```ts
   * await ctx.create({ apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: 'receipt' }, data: spec.data });
   * ```
   */
  create<T extends Manifest<ObjectOf<O>>>(object: T): Promise<Live<O, T>>;
  /**
   * Changes an object that you have read, with a merge patch or with a list of JSON patch operations, and returns it.
   * Its kind must be in `patches` or `owns`. If the object has changed since you read it, nothing is written and the
   * controller runs again.
   *
   * In a merge patch, `null` removes a field and a list is replaced whole. To change one container and keep the others,
   * use operations, a strategic patch or `applyFields`.
   *
   * A patch that changes nothing is not written; where the cache cannot tell, a dry run decides. A field that the kind
   * lacks is refused. A `status` that the API server drops stalls the object with `StatusIgnored`.
   *
   * @example
   * ```ts
   * await ctx.patch(deployment, { metadata: { labels: { tier: 'web', old: null } } });
   * ```
   */
  patch<T extends ObjectOf<P | O>>(object: T, patch: MergePatch<T> | readonly PatchOperation[]): Promise<T>;
  /**
   * Changes an object that you have read, with the type of patch that `options` names. A strategic patch merges the
   * lists of a built-in kind by their keys, so you give only the item that changes. `null` removes a field.
   *
   * @example
   * ```ts
   * const containers = [{ name: 'app', image: spec.image }];
   * await ctx.patch(deployment, { spec: { template: { spec: { containers } } } }, { type: 'strategic' });
   * ```
   */
  patch<T extends ObjectOf<P | O>>(object: T, patch: NoInfer<SomeOf<T>>, options: PatchOptions): Promise<T>;
  /**
   * Sets some fields of an object that is not your child, by server-side apply, and returns it. Its kind must be in
   * `patches`. Each of your objects has a field manager of its own, so a field that it applied before and now omits is
   * removed. So give all the fields of one object in one call. As with `patch`, nothing is written if nothing would
   * change.
   *
   * @example
   * ```ts
   * await ctx.applyFields(deployment, { metadata: { annotations: { 'example.com/site': metadata.name } } });
   * ```
   */
  applyFields<T extends ObjectOf<P>>(object: T, fields: NoInfer<SomeOf<T>>): Promise<T>;
  /**
   * Patches the status of another object, and returns that object. Its kind must be in `statuses`, and be one that the
   * controller reads. For a built-in kind the patch is strategic, so you can set one condition beside the others.
   *
   * @example
   * ```ts
   * await ctx.patchStatus(pod, { conditions: [{ type: 'example.com/warm', status: 'True' }] });
   * ```
   */
  patchStatus<T extends ObjectOf<F | R | O | P>>(object: T, status: NoInfer<SomeOf<StatusOf<T>>>): Promise<T>;
  /**
   * Sets the number of an object's replicas through its `scale` subresource, if the number differs. Its kind must be in
   * `scales`, and be one that the controller reads.
   *
   * @example
   * ```ts
   * await ctx.scale(deployment, spec.size);
   * ```
   */
  scale(object: ObjectOf<F | R | O | P>, replicas: number): Promise<void>;
  /**
   * Evicts a Pod, once the API server has confirmed all that this run has read. The controller must have
   * `evicts: true`, and read Pods. If a disruption budget refuses, this throws. The object then waits with the reason
   * `DisruptionBudget`, and Troupe tries again in 10 s.
   *
   * @example
   * ```ts
   * if (pod.metadata.labels?.outdated) await ctx.evict(pod);
   * ```
   */
  evict(pod: KubeObject & { kind: 'Pod' }): Promise<void>;
  /**
   * Gives a token of a ServiceAccount that the controller's `tokens` covers. Every call makes a new one, and Troupe
   * redacts it like a Secret's value.
   *
   * @example
   * ```ts
   * const { token } = await ctx.token({ name: 'builder' }, { audiences: ['vault'], expirationSeconds: 600 });
   * ```
   */
  token(account: ObjectRef, options?: TokenOptions): Promise<Token>;
  /**
   * Calls any other subresource, which you declare with `defineSubresource` and list in `subresources`. The object's
   * kind must be one that the controller reads. Every call sends a request, and a change in the reply causes no run.
   *
   * @example
   * ```ts
   * const Log = defineSubresource<typeof Pod, object, string>({ kind: Pod, name: 'log', verb: 'get', text: true });
   * const lines = await ctx.call(Log, pod, { tailLines: 20 });
   * ```
   */
  call<K extends Kind, Body, Reply>(
    subresource: Subresource<K, Body, Reply>,
    object: ObjectOf<K>,
    body: NoInfer<Body>,
  ): Promise<Reply>;
  /**
   * Deletes the version of an object that you have read, once the API server has confirmed all that this run has read.
   * Its kind must be in `owns`. Unlike `prune`, it goes ahead after a failed write. It refuses after a failed read or
   * `ask`, since your code may have taken that error for an absence.
   *
   * @example
   * ```ts
   * for (const job of await ctx.children(Job)) if (job.status?.failed) await ctx.delete(job);
   * ```
   */
  delete(object: ObjectOf<O>): Promise<void>;
  /**
   * Rolls a Deployment, a StatefulSet or a DaemonSet once for each `cause`, after `sync` or `finalize` has returned.
   * Given a Pod, it rolls that Pod's workload. The controller must have `restarts: true`. Troupe stores the cause on the
   * workload, so do not derive it from a secret value. If one call of `sync` gives several causes for a workload, a
   * change of any of them rolls it.
   *
   * @example
   * ```ts
   * const config = await ctx.get(ConfigMap, { name: 'settings' });
   * if (config) await ctx.restart(deployment, config.metadata.resourceVersion, { baseline: true });
   * ```
   */
  restart(podOrWorkload: KubeObject, cause: string, options?: RestartOptions): Promise<void>;
  /**
   * Sets top-level fields of the object's status. Troupe writes them once, at the end of the run, even if the run
   * fails. Fields that you leave out stay, and `undefined` removes one.
   *
   * If the CRD refuses a field, the run's own fields are left out and the conditions name the one at fault. A run that
   * had otherwise succeeded stalls with `InvalidStatus`.
   *
   * @example
   * ```ts
   * ctx.setStatus({ url: spec.host ? `https://${spec.host}` : undefined });
   * ```
   */
  setStatus(status: Partial<StatusOf<ObjectOf<F>>>): void;
  /**
   * Sets a condition in the object's status, where it stays until you call `removeCondition`. Troupe keeps its times
   * and its generation.
   *
   * If a run succeeds but sets `Ready` to false, or `Reconciling` or `Stalled` to true, it ends in `waiting` with that
   * reason and prunes nothing. A step or a `finalize` that does so is not done either.
   *
   * @example
   * ```ts
   * ctx.setCondition({ type: 'Public', status: Boolean(spec.host), reason: spec.host ? 'HasHost' : 'NoHost' });
   * ```
   */
  setCondition(condition: NewCondition): void;
  /**
   * Removes the condition of this type from the object's status.
   *
   * @example
   * ```ts
   * if (!spec.host) ctx.removeCondition('CertificateIssued');
   * ```
   */
  removeCondition(type: string): void;
  /**
   * Emits a Kubernetes Event about the object at the end of the run, unless the run before emitted the same one. A run
   * may emit at most 20.
   *
   * @example
   * ```ts
   * ctx.event('Normal', 'Published', `The site is at ${spec.host}`);
   * ```
   */
  event(type: 'Normal' | 'Warning', reason: string, message: string): void;
  /**
   * Makes the value that you return to say that the object needs something. The object is then `Reconciling`, with this
   * reason and message. Troupe runs the controller again when the object, a child or anything that the run read
   * changes. A run that waits deletes no child, unless you pass `prune: true`.
   *
   * @example
   * ```ts
   * if (!deployment.status?.availableReplicas) return ctx.wait('Starting', 'no Pod is available yet');
   * ```
   */
  wait(reason: string, message: string, options?: { prune?: boolean }): Wait;
  /**
   * Has Troupe run the controller for this object again after so many milliseconds at the latest. You need it only for
   * changes that Troupe cannot see, such as the passing of time.
   *
   * @example
   * ```ts
   * ctx.requeueAfter(60_000);
   * ```
   */
  requeueAfter(milliseconds: number): void;
  /**
   * Puts a message in the `ctx.inbox` of another object and causes a run for it, on whichever replica has it. `to` is
   * that object's controller, which must declare the message. The namespace defaults to your object's.
   *
   * This needs NATS, and throws if the controller does not handle such an object. A message may arrive twice, and is
   * lost if the recipient's replica crashes.
   *
   * @example
   * ```ts
   * const messages = { flush: { input: z.object({ path: z.string() }) } };
   * const cache = defineController({ name: 'cache', for: Site, messages, sync() {} });
   * await ctx.send(cache, { name: 'web' }, 'flush', { path: '/' });
   * ```
   */
  send<To extends Messages, N extends keyof To & string>(
    to: Recipient<To>,
    ref: ObjectRef,
    type: N,
    input: input<To[N]['input']>,
  ): Promise<void>;
  /**
   * Puts a question to another object's controller, and gives what its `answer` handler returns. That handler is called
   * at once, even during a run, and has 10 s to reply. A later change in the answer causes no run. This needs NATS, and
   * throws if the controller does not handle such an object.
   *
   * @example
   * ```ts in=controller
   * messages: { size: { input: z.object({}), reply: z.int() } },
   * answer: { size: ({ spec }) => spec.size },
   * async sync(site, ctx) {
   *   const size = await ctx.ask(ctx.self, { name: 'main' }, 'size', {});
   * },
   * ```
   */
  ask<To extends Messages, N extends Question<To> & string>(
    to: Recipient<To>,
    ref: ObjectRef,
    type: N,
    input: input<To[N]['input']>,
  ): Promise<output<To[N]['reply']>>;
}

/**
 * The type of the stored object that a manifest `T` of one of the kinds `O` becomes. `ctx.apply` returns it, so its
 * result has a `status` and a `uid`.
 *
 * @example
 * ```ts
 * const manifest = { apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: 'web' } } as const;
 * const stored: Live<typeof ConfigMap | typeof Secret, typeof manifest> = await ctx.apply(manifest); // A ConfigMap.
 * ```
 * @category Context
 */
export type Live<O extends Kind, T extends { apiVersion: string; kind: string }> = Extract<
  ObjectOf<O>,
  Pick<T, 'apiVersion' | 'kind'>
>;

/**
 * The type of the `status` of an object of the type `T`. `ctx.setStatus` takes any of its fields.
 *
 * @example
 * ```ts
 * const status: Partial<StatusOf<ObjectOf<typeof Site>>> = { available: 3 };
 * ctx.setStatus(status);
 * ```
 * @category Kinds
 */
export type StatusOf<T> = 'status' extends keyof T ? NonNullable<T['status']> : never;
