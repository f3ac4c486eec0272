/**
 * An entry of `metadata.ownerReferences`. Kubernetes deletes an object when all its owners are gone.
 *
 * @example
 * ```ts
 * const owner: OwnerReference | undefined = pod.metadata.ownerReferences?.find(({ controller }) => controller);
 * ```
 * @category Kubernetes objects
 */
export interface OwnerReference {
  /** The owner's API group and version. */
  apiVersion: string;
  /** The owner's kind. */
  kind: string;
  /** The owner's name. */
  name: string;
  /** The owner's uid. */
  uid: string;
  /** True for the one owner that manages the object. */
  controller?: boolean;
  /** True if a foreground deletion of the owner waits for this object. */
  blockOwnerDeletion?: boolean;
}

/**
 * The metadata of an object that exists, and so has a name, a uid and a resource version.
 *
 * @example
 * ```ts
 * const isBeingDeleted = ({ deletionTimestamp }: ObjectMeta) => deletionTimestamp !== undefined;
 * ```
 * @category Kubernetes objects
 */
export interface ObjectMeta {
  /** The object's name. */
  name: string;
  /** Its namespace. A cluster-scoped object has none. */
  namespace?: string;
  /** Tells the object from any earlier or later one of the same name. */
  uid: string;
  /** Changes with every write to the object. */
  resourceVersion: string;
  /** Rises when the spec changes. Some kinds have none. */
  generation?: number;
  /** When the object was made, in RFC 3339. */
  creationTimestamp?: string;
  /** Set, in RFC 3339, once the object is being deleted. */
  deletionTimestamp?: string;
  /** Its labels, which selectors match. */
  labels?: Record<string, string>;
  /** Its annotations. */
  annotations?: Record<string, string>;
  /** What must be removed before a deletion can end. */
  finalizers?: string[];
  /** The objects that own it. */
  ownerReferences?: OwnerReference[];
}

/**
 * Any object that exists in a cluster. The type of every kind's objects extends this.
 *
 * @example
 * ```ts
 * const titleOf = ({ kind, metadata }: KubeObject) => `${kind} ${metadata.name}`;
 * ```
 * @category Kubernetes objects
 */
export interface KubeObject {
  /** The API group and the version, such as `apps/v1`. */
  apiVersion: string;
  /** The kind's name, such as `Deployment`. */
  kind: string;
  /** Its name, its labels and the rest of its metadata. */
  metadata: ObjectMeta;
}

/**
 * Names an object whose kind is known. An object's `metadata` will do as one.
 *
 * @example
 * ```ts
 * const ref: ObjectRef = { namespace: 'shop', name: 'db' };
 * const secret = await ctx.get(Secret, ref);
 * ```
 * @category Kubernetes objects
 */
export interface ObjectRef {
  /** The object's name. */
  name: string;
  /** Its namespace. In a call on `ctx`, the default is that of the object being synced. */
  namespace?: string;
}

/**
 * The metadata that you may give an object that you write: a name, a namespace, labels and annotations.
 *
 * @example
 * ```ts
 * const metadata: ManifestMeta = { name: 'settings', labels: { app: 'web' } };
 * await ctx.apply({ apiVersion: 'v1', kind: 'ConfigMap', metadata });
 * ```
 * @category Kubernetes objects
 */
export interface ManifestMeta extends ObjectRef {
  /** The labels to set. */
  labels?: Record<string, string>;
  /** The annotations to set. */
  annotations?: Record<string, string>;
}

/**
 * An object as a controller declares it: without a status, and without the metadata that the API server adds. Use it as
 * the return type of a function that builds a child.
 *
 * @example
 * ```ts
 * function settingsOf({ metadata, spec }: ObjectOf<typeof Site>): Manifest<ConfigMap> {
 *   return { apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: metadata.name }, data: spec.data };
 * }
 * ```
 * @category Kubernetes objects
 */
export type Manifest<T extends KubeObject = KubeObject> = T extends KubeObject
  ? { [K in keyof T as K extends 'metadata' | 'status' ? never : K]: T[K] } & { metadata: ManifestMeta }
  : never;

/**
 * A JSON merge patch of a `T`. Every field is optional, `null` removes a field, and a list is replaced whole.
 *
 * @example
 * ```ts
 * const patch: MergePatch<Deployment> = { spec: { paused: true }, metadata: { labels: { old: null } } };
 * await ctx.patch(deployment, patch);
 * ```
 * @category Kubernetes objects
 */
export type MergePatch<T> = T extends readonly unknown[]
  ? T
  : T extends object
    ? { [K in keyof T]?: MergePatch<T[K]> | null }
    : T;

/**
 * A Kubernetes label selector. An object must meet all its parts, so an empty one matches everything.
 *
 * @example
 * ```ts
 * const selector: LabelSelector = { matchExpressions: [{ key: 'tier', operator: 'In', values: ['web', 'api'] }] };
 * const pods = await ctx.list(Pod, { selector });
 * ```
 * @category Kubernetes objects
 */
export interface LabelSelector {
  /** Labels that an object must have, with these values. */
  matchLabels?: Record<string, string>;
  /** Tests of single labels. The `operator` is `In`, `NotIn`, `Exists` or `DoesNotExist`. */
  matchExpressions?: { key: string; operator: string; values?: string[] }[];
}

/**
 * A rule of RBAC, as in a Role. A controller or a webhook lists further rights in its `rules`.
 *
 * @example
 * ```ts
 * const rules: PolicyRule[] = [{ apiGroups: [''], resources: ['pods'], verbs: ['get'] }];
 * ```
 * @category Kubernetes objects
 */
export interface PolicyRule {
  /** The API groups. `''` is the core group. */
  apiGroups?: string[];
  /** The resources by their plurals, such as `pods` or `pods/log`. */
  resources?: string[];
  /** Limits the rule to the objects of these names. */
  resourceNames?: string[];
  /** Paths that are no resources, such as `/metrics`. */
  nonResourceURLs?: string[];
  /** What is allowed, such as `get`, `list` or `watch`. */
  verbs: string[];
}

/**
 * The state of an actor, which is what Troupe keeps for each object of a controller. A later release may add states, so
 * give a `switch` over them a default.
 *
 * - `pending`: it has work, and waits for its turn.
 * - `syncing`: `sync` runs.
 * - `restarting`: it rolls the workloads that `sync` named.
 * - `ready`: it is settled.
 * - `waiting`: it needs something and says what, or it is paused.
 * - `backoff`: its run failed, and it will try again.
 * - `finalizing`: its object is being deleted, and `finalize` runs.
 * - `gone`: its object is deleted.
 * - `released`: its object has left this replica, or no longer passes `for` or `filter`.
 *
 * @example
 * ```ts
 * const needsALook = (state: ActorState) => state === 'waiting' || state === 'backoff';
 * ```
 * @category Status messages
 */
export type ActorState =
  'pending' | 'syncing' | 'restarting' | 'ready' | 'waiting' | 'backoff' | 'finalizing' | 'gone' | 'released';

/**
 * Why a run happens. It is `ctx.cause`, and status messages have it too. Use it only for logs, since several causes
 * collapse into one run.
 *
 * @example
 * ```ts
 * const { type, detail }: Cause = ctx.cause;
 * ctx.log.debug('syncing', { type, detail });
 * ```
 * @category Context
 */
export interface Cause {
  /**
   * What happened. A later release may add more types.
   *
   * - `created`, `changed`, `deleted`: that happened to the object itself.
   * - `dependency`: something that it read has changed.
   * - `child`: something that it owns has changed.
   * - `timer`: a timer of its chart is due.
   * - `takeover`: the object has come to this replica.
   * - `retry`: the last run is tried again.
   * - `requeue`, `resync`: the time that `ctx.requeueAfter` or the controller's `resync` named has passed.
   * - `poke`: someone asked for a run, as with `troupe poke`.
   * - `message`: a message has come for its inbox.
   */
  type:
    | 'created'
    | 'changed'
    | 'deleted'
    | 'dependency'
    | 'child'
    | 'timer'
    | 'takeover'
    | 'retry'
    | 'requeue'
    | 'resync'
    | 'poke'
    | 'message';
  /** More about it, such as `Secret shop/db changed`. */
  detail?: string;
}

/**
 * Further fields for a line of the log, by name.
 *
 * @example
 * ```ts
 * const fields: LogFields = { image: spec.image, size: spec.size };
 * ctx.log.info('deploying', fields);
 * ```
 * @category Context
 */
export type LogFields = Record<string, unknown>;

/**
 * Writes to the replica's log, on standard error. `ctx.log` is one, and so is the `log` that `setup` gets.
 * `--log-level` says which lines are written.
 *
 * @example
 * ```ts
 * const report = (log: Logger, count: number) => log.info('copied the Secret', { count });
 * report(ctx.log, 3);
 * ```
 * @category Context
 */
export interface Logger {
  /** Logs a detail, which is written only with `--log-level debug`. */
  debug(message: string, fields?: LogFields): void;
  /** Logs something that happens in normal work. */
  info(message: string, fields?: LogFields): void;
  /** Logs something that may need a look. */
  warn(message: string, fields?: LogFields): void;
  /** Logs a failure. */
  error(message: string, fields?: LogFields): void;
}
