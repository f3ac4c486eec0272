import type { input, output, ZodType } from 'zod';
import type { Kind, ObjectOf } from './kind.js';
import type { Subresource } from './subresource.js';
import type { Cause, KubeObject, LabelSelector, Logger, Manifest, MergePatch, ObjectRef } from './types.js';

/** A kind found by `discover`. It may be read without being declared. */
export type DiscoveredKind = Kind<KubeObject & Record<string, unknown>> & { readonly discovered: true };

export interface ListOptions {
  /** All watched namespaces if left out, unlike `get`. For the object's own, give its `metadata.namespace`. */
  namespace?: string;
  selector?: LabelSelector;
  /** Only the objects that the kind's `index` files under this key. Changes to others wake nobody. */
  indexKey?: string;
}

/**
 * Reads the kinds `R`. In a run, every read is tracked, a miss included: when its answer would change, the actor
 * wakes. A read that fails throws; it never looks like an absence. Results are frozen, and
 * those of a kind from `defineResource` have its schema's defaults and transforms, unless they fail it.
 */
export interface Reader<R extends Kind = Kind> {
  /** In a run, a namespaced kind is looked up in the object's own namespace unless `ref` names one. */
  get<K extends R | DiscoveredKind>(kind: K, ref: ObjectRef): Promise<ObjectOf<K> | undefined>;
  /** Sorted by namespace and name. */
  list<K extends R | DiscoveredKind>(kind: K, options?: ListOptions): Promise<ObjectOf<K>[]>;
  /**
   * Finds a kind that is known only at run time. An unknown kind throws a `TerminalError`, and so does reading one
   * that Troupe may not read, naming the rule to grant; in a run, the actor wakes once that is mended.
   */
  discover(apiVersion: string, kind: string): Promise<DiscoveredKind>;
}

export interface ApplyOptions {
  /** Dotted paths of maps, such as `data`, from which keys that others added are removed. */
  exclusive?: readonly string[];
  /** Delete and create the child when the server refuses to change it, if it would accept the new one. */
  replace?: boolean;
  /** Make an object of this name a child, if it exists and no controller has it. */
  adopt?: boolean;
}

export interface PatchOptions {
  /** `strategic` merges a built-in kind's lists by their keys, such as containers by name. Default: `merge`. */
  type?: 'merge' | 'strategic';
}

/** One operation of a JSON patch. */
export interface PatchOperation {
  op: 'add' | 'remove' | 'replace' | 'move' | 'copy' | 'test';
  path: string;
  value?: unknown;
  from?: string;
}

/** Some fields of `T`, at any depth, also inside the items of its lists. */
export type SomeOf<T> = T extends readonly (infer Item)[]
  ? SomeOf<Item>[]
  : T extends object
    ? { [K in keyof T]?: SomeOf<T[K]> | null }
    : T;

export interface TokenOptions {
  audiences?: readonly string[];
  /** At least 600. Default: an hour. */
  expirationSeconds?: number;
}

export interface Token {
  token: string;
  /** In RFC 3339. */
  expiresAt: string;
}

export interface NewCondition {
  type: string;
  status: boolean | 'True' | 'False' | 'Unknown';
  reason: string;
  message?: string;
}

export interface ApplyResult<T> {
  /** The children as they now are. */
  applied: T[];
  /** Objects that exist and are someone else's. The run ends in `waiting`, with a Warning Event for each. */
  clashes: ObjectRef[];
  /** The run ends in `backoff`, or in `waiting` if no retry can help. */
  failures: (ObjectRef & { error: Error })[];
}

export interface RestartOptions {
  /** The pod template annotation that is set to the time. Default: `troupe.dev/restartedAt`. */
  annotation?: string;
  /** If this object has recorded no cause on the workload yet, record this one at once, without rolling. */
  baseline?: boolean;
  /** Spares a workload from rolling. It has the fields that the controller's `reads` declares for its kind. */
  unless?(workload: KubeObject): boolean;
}

/** Returned from `sync` or `finalize` to end in `waiting`. Make one with `ctx.wait`. */
export interface Wait {
  readonly reason: string;
  readonly message: string;
  readonly prune: boolean;
}

/** The messages that a controller's actors accept, by name. One with a `reply` can be asked. */
export type Messages = Record<string, { input: ZodType; reply?: ZodType }>;

/** Where a message goes: a controller's definition, or `ctx.self`. */
export interface Recipient<M extends Messages> {
  readonly name: string;
  readonly messages?: M;
}

export type Letter<M extends Messages> = { [N in keyof M]: { type: N; input: output<M[N]['input']> } }[keyof M];

export type Question<M extends Messages> = { [N in keyof M]: M[N] extends { reply: ZodType } ? N : never }[keyof M];

/** What `answer` handlers get: a context that changes nothing. */
export interface ReadContext<R extends Kind = Kind, Options = unknown, Setup = unknown> extends Reader<R> {
  readonly options: Options;
  /** What the controller's `setup` returned. */
  readonly setup: Setup;
  /** Names the controller, object and replica on each line, and redacts secret values. */
  readonly log: Logger;
  /** Aborted when the run ends, times out or loses its shard. Pass it to calls outside Kubernetes. */
  readonly signal: AbortSignal;
  /** Redacts `value` from what this run logs and reports, and returns it. Secrets' values need no marking. */
  sensitive(value: string): string;
  /**
   * Spares this very text from redaction in this run, and returns it: `postgres:16` in a status, say, when a Secret
   * that was read holds `postgres`.
   */
  notSensitive(text: string): string;
}

/**
 * What one run may do. It is revoked when the run ends, times out or loses its shard: its methods then throw.
 * `F` is the `for` kind; `R`, `O` and `P` are unions of the kinds in `reads`, `owns` and `patches`. `ContextOf` fills
 * them in. An every-replica controller has no kinds to write, and no status or Events.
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
  readonly cause: Cause;
  /** Rises whenever the object's shard changes hands. An outside service can use it as a fencing token. */
  readonly epoch: number;
  /** The messages sent to this actor since its last run that did not fail. */
  readonly inbox: readonly Letter<M>[];
  /** This controller, as the recipient of a message. */
  readonly self: Recipient<M>;

  /**
   * Declares a child, by server-side apply, and returns it as it now is. It sends nothing if the child already
   * matches, and throws a `TerminalError` rather than take someone else's object. The namespace defaults to the
   * owner's.
   */
  apply<T extends Manifest<ObjectOf<O>>>(child: T, options?: ApplyOptions): Promise<Live<O, T>>;
  /** Applies several children, a few at a time. One failure neither stops the others nor throws. */
  applyAll<T extends Manifest<ObjectOf<O>>>(
    children: readonly T[],
    options?: ApplyOptions,
  ): Promise<ApplyResult<Live<O, T>>>;
  /** Creates a child if it is absent, and otherwise keeps it as it is. Returns the live one. */
  ensure<T extends Manifest<ObjectOf<O>>>(child: T): Promise<Live<O, T>>;
  /** Names a child that must stay as it is, without reading or writing it. */
  keep(kind: O, ref: ObjectRef): void;
  /**
   * Says that these are all the children: once `sync` has succeeded, those that it did not name with `apply`,
   * `applyAll`, `ensure` or `keep` are deleted. Nothing is if a call on `ctx` failed or was not awaited. A child that
   * holds data, such as a PersistentVolumeClaim or a Secret from `ensure`, goes only if its kind is given.
   */
  prune(...kinds: O[]): void;
  /** The object's children of one kind as they are now, sorted by namespace and name. This does not name them. */
  children<K extends O>(kind: K): Promise<ObjectOf<K>[]>;
  /** Creates an object that is not a child: nothing repairs, prunes or collects it. Throws if it exists. */
  create<T extends Manifest<ObjectOf<O>>>(object: T): Promise<Live<O, T>>;
  /** Merge-patches an object that was read. If it has changed since, nothing is written and the actor runs again. */
  patch<T extends ObjectOf<P | O>>(object: T, patch: MergePatch<T> | readonly PatchOperation[]): Promise<T>;
  patch<T extends ObjectOf<P | O>>(object: T, patch: NoInfer<SomeOf<T>>, options: PatchOptions): Promise<T>;
  /** Applies some fields of an object that is not a child. Those that this object applied before and omits now go. */
  applyFields<T extends ObjectOf<P>>(object: T, fields: NoInfer<SomeOf<T>>): Promise<T>;
  /** Patches another object's status, strategically for a built-in kind. Needs its kind in `statuses`. */
  patchStatus<T extends ObjectOf<F | R | O | P>>(object: T, status: NoInfer<SomeOf<StatusOf<T>>>): Promise<T>;
  /** Needs its kind in `scales`. */
  scale(object: ObjectOf<F | R | O | P>, replicas: number): Promise<void>;
  /** If a disruption budget refuses, this throws, and the run ends as a wait. Needs `evicts: true`. */
  evict(pod: KubeObject & { kind: 'Pod' }): Promise<void>;
  /** A new token on every call, which is redacted like a Secret's value. Needs `tokens`. */
  token(account: ObjectRef, options?: TokenOptions): Promise<Token>;
  /** Calls one of the declared `subresources`, on every call. Its reply is not tracked. */
  call<K extends Kind, Body, Reply>(
    subresource: Subresource<K, Body, Reply>,
    object: ObjectOf<K>,
    body: NoInfer<Body>,
  ): Promise<Reply>;
  /** Deletes an object that was read, once the API server has confirmed all of this run's reads. */
  delete(object: ObjectOf<O>): Promise<void>;
  /**
   * Asks for a workload, or a Pod's workload, to be rolled once for `cause`, after `sync` returns. The cause is
   * stored on the workload, so it must not derive from a secret value. Needs `restarts: true`.
   */
  restart(podOrWorkload: KubeObject, cause: string, options?: RestartOptions): Promise<void>;
  /** Sets top-level status fields, written once at the end of the run. `undefined` removes one. */
  setStatus(status: Partial<StatusOf<ObjectOf<F>>>): void;
  /** It stays until it is removed. A `Ready` that is not true makes the run end as a wait, which prunes nothing. */
  setCondition(condition: NewCondition): void;
  removeCondition(type: string): void;
  /** Emits an Event about the object at the end of the run, unless the run before emitted the same. */
  event(type: 'Normal' | 'Warning', reason: string, message: string): void;
  /** Return this to say what the object needs. A run that waits deletes no child, unless `prune` is set. */
  wait(reason: string, message: string, options?: { prune?: boolean }): Wait;
  /** Runs again after this many milliseconds at the latest. */
  requeueAfter(milliseconds: number): void;
  /** Puts a message in an actor's inbox and wakes it, wherever it runs. At least once, and not durable. */
  send<To extends Messages, N extends keyof To & string>(
    to: Recipient<To>,
    ref: ObjectRef,
    type: N,
    input: input<To[N]['input']>,
  ): Promise<void>;
  /** Calls an actor's `answer` handler, wherever it runs. The reply is not tracked. */
  ask<To extends Messages, N extends Question<To> & string>(
    to: Recipient<To>,
    ref: ObjectRef,
    type: N,
    input: input<To[N]['input']>,
  ): Promise<output<To[N]['reply']>>;
}

/** The live object that a manifest of one of the kinds `O` becomes. */
export type Live<O extends Kind, T extends { apiVersion: string; kind: string }> = Extract<
  ObjectOf<O>,
  Pick<T, 'apiVersion' | 'kind'>
>;

export type StatusOf<T> = 'status' extends keyof T ? NonNullable<T['status']> : never;
