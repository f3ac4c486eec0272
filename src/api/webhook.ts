import type { output, ZodObject } from 'zod';
import type { ReadContext, Reader } from './context.js';
import { nameFault, type SetupContext } from './controller.js';
import type { FromOptions } from './declarations.js';
import { UsageError } from './errors.js';
import { checkSelector, type Kind, type ObjectOf } from './kind.js';
import { keyCheck } from './known-keys.js';
import type { KubeObject, LabelSelector, PolicyRule } from './types.js';

export type Operation = 'CREATE' | 'UPDATE' | 'DELETE';

/** Who made a request, as the API server has authenticated them. */
export interface Requester {
  /** The user's name, such as `system:serviceaccount:shop:ci`. */
  username: string;
  /** The user's uid, if the authenticator gives one. */
  uid?: string;
  /** The groups that the user is in. */
  groups?: string[];
  /** Whatever else the authenticator says of the user. */
  extra?: Record<string, string[]>;
}

/**
 * The `ctx` that a webhook's `mutate` and `validate` get. It describes the request, reads the kinds in `reads`, and
 * refuses or warns. It cannot write.
 *
 * `get` and `list` read from the cache, and from the API server until the cache is warm. Troupe redacts the values of
 * the Secrets that a handler has read or is admitting from denials, warnings and logs.
 *
 * @example
 * ```ts
 * function requireOwner({ metadata }: Deployment, ctx: AdmissionContext<typeof Deployment>) {
 *   if (!metadata.labels?.owner) ctx.deny('give it an owner', { field: 'metadata.labels' });
 * }
 * export const owners = defineWebhook({ name: 'owners', for: Deployment, validate: requireOwner });
 * ```
 * @category Webhooks
 */
export interface AdmissionContext<
  F extends Kind = Kind,
  R extends Kind = never,
  Options = unknown,
  Setup = unknown,
> extends ReadContext<R, Options, Setup> {
  /** What the request does: `CREATE`, `UPDATE` or `DELETE`. */
  readonly operation: Operation;
  /** The object as it is stored. It is `undefined` for a `CREATE`. */
  readonly old: ObjectOf<F> | undefined;
  /** Who made the request. */
  readonly user: Requester;
  /** True if the request is a dry run, so that nothing will be stored. */
  readonly dryRun: boolean;
  /**
   * `get` and `list` that ask the API server. Use them before you deny a request because something is absent, since the
   * cache may not have heard of an object that was made a moment ago.
   *
   * @example
   * ```ts in=webhook
   * async validate(deployment, ctx) {
   *   if (!(await ctx.live.get(ConfigMap, { name: 'limits' }))) ctx.deny('this namespace has no limits');
   * },
   * ```
   */
  readonly live: Pick<Reader<R>, 'get' | 'list'>;
  /**
   * Shows the client a warning, whether or not the request is allowed.
   *
   * @example
   * ```ts in=webhook
   * validate({ spec }, ctx) {
   *   if (spec?.replicas === 1) ctx.warn('one replica cannot survive a drain');
   * },
   * ```
   */
  warn(message: string): void;
  /**
   * Refuses the request. Each call adds a reason, and `field` names the field at fault. The denial stands even if the
   * handler then goes on, throws or times out.
   *
   * A call that comes after the answer has been sent is logged as an error, and from then on the replica delays that
   * webhook's answers to wait for it. So await all your work.
   *
   * @example
   * ```ts in=webhook
   * validate({ spec }, ctx) {
   *   if ((spec?.replicas ?? 1) > 10) ctx.deny('at most 10', { field: 'spec.replicas' });
   * },
   * ```
   */
  deny(message: string, options?: { field?: string }): void;
}

/**
 * The kind of the objects that a webhook's handlers get when it admits the subresource `S` of the kind `F`. That is `F`
 * itself, except that `scale`, `eviction`, `binding` and `token` send a kind of their own.
 *
 * @example
 * ```ts
 * type Scale = ObjectOf<SentKind<typeof Deployment, 'scale'>>;
 * const isTooLarge = ({ spec }: Scale) => (spec.replicas ?? 0) > 10;
 * ```
 * @category Webhooks
 */
export type SentKind<F extends Kind, S> = S extends 'scale'
  ? Kind<KubeObject & { spec: { replicas?: number } }>
  : S extends 'eviction' | 'binding' | 'token'
    ? Kind<KubeObject & Record<string, unknown>>
    : F;

/** The keys that `defineWebhook` takes. It needs `name`, `for`, and at least one of `mutate` and `validate`. */
export interface WebhookSpec<
  F extends Kind,
  R extends Kind,
  Schema extends ZodObject,
  Setup,
  S extends string = string,
> {
  /** The webhook's name: at most 50 lower-case letters, digits and dashes, starting with a letter. */
  name: string;
  /**
   * The webhook's own settings, as a zod object. Their values are `ctx.options`. As for a controller, each key becomes
   * the flag `--<name>-<key>` and a `TROUPE_*` variable.
   */
  options?: Schema;
  /**
   * The kind whose objects the webhook admits. The `namespace`, `name` and `selector` of its `select` limit which of
   * them the API server sends. `--watch-namespaces` limits a namespaced kind too.
   *
   * @example
   * ```ts in=webhook
   * for: Deployment.select({ namespace: 'shop' }),
   * ```
   */
  for: FromOptions<F, output<Schema>>;
  /**
   * Admits the writes to this subresource, such as `status`, in place of those to the object. The handlers get the
   * object, except that `scale`, `eviction`, `binding` and `token` send a kind of their own, which has none of the
   * object's labels. Streams, such as `exec`, cannot be admitted.
   */
  subresource?: S;
  /** The requests that are sent: any of `CREATE`, `UPDATE` and `DELETE`. Default: the first two. */
  operations?: readonly Operation[];
  /** The kinds that the handlers read. Troupe watches them, and generates their RBAC. Default: none. */
  reads?: FromOptions<readonly R[], output<Schema>>;
  /** RBAC rules beyond reading those kinds. Default: none. */
  rules?: FromOptions<readonly PolicyRule[], output<Schema>>;
  /** Sends only the requests in namespaces whose labels match. Default: all. */
  namespaceSelector?: FromOptions<LabelSelector, output<Schema>>;
  /** Sends only the objects whose labels match. Default: all. */
  objectSelector?: FromOptions<LabelSelector, output<Schema>>;
  /**
   * CEL expressions by name. The API server sends a request only if all of them are true. Default: none.
   *
   * @example
   * ```ts in=webhook
   * matchConditions: { 'not-from-nodes': "!('system:nodes' in request.userInfo.groups)" },
   * ```
   */
  matchConditions?: FromOptions<Readonly<Record<string, string>>, output<Schema>>;
  /**
   * Also admits in the operator's own namespace and in `kube-system`. Those are left out so that an operator which is
   * down can start again. Even with this, the creation of the operator's own Pods is not sent. Default: false.
   */
  systemNamespaces?: boolean;
  /**
   * Also admits the updates that only let a deletion finish, such as the removal of a finalizer. A denial, or an
   * outage, then holds the deletion up. Default: false.
   */
  finalizing?: boolean;
  /**
   * What becomes of a request if a handler throws or times out, or if no replica answers. `Fail` refuses it, and
   * `Ignore` lets it through. During a rollout, a `Fail` webhook comes into force only when every replica can serve it.
   * Default: `Fail`.
   */
  failurePolicy?: 'Fail' | 'Ignore';
  /**
   * How long the API server waits for an answer, in milliseconds. It must be whole seconds, up to 30 s. Default: 10 s.
   */
  timeout?: number;
  /** Runs once on each replica. What it returns is `ctx.setup`. */
  setup?(context: SetupContext<output<Schema>>): Setup | Promise<Setup>;
  /** Closes what `setup` returned, once the replica has stopped serving. Troupe waits 5 s for it. */
  teardown?(setup: NoInfer<Setup>): unknown;
  /**
   * Edits a copy of the object as it was sent. Troupe returns the difference as a JSON patch, so fields that your code
   * does not know pass through. The API server has not validated the object yet. It may call this again with its own
   * result, so add nothing twice. It is not called for a `DELETE`.
   *
   * Troupe refuses the request, whatever the `failurePolicy`, if this returns an `Error`, a new object, a patch or a
   * verdict, puts a secret value that it has read into the object, or returns without having awaited one of its reads.
   *
   * @example
   * ```ts in=webhook
   * mutate(deployment) {
   *   (deployment.metadata.labels ??= {}).checked = 'yes';
   * },
   * ```
   */
  mutate?(
    object: ObjectOf<SentKind<F, S>>,
    ctx: AdmissionContext<SentKind<F, S>, R, output<Schema>, Setup>,
  ): void | Promise<void>;
  /**
   * Refuses a request by calling `ctx.deny`, and admits it by returning nothing. It sees the object after every
   * mutation. For a `DELETE` it sees the stored one.
   *
   * Troupe refuses the request, whatever the `failurePolicy`, if this returns `false`, a text, an `Error` or a verdict
   * of its own, or returns without having awaited one of its reads.
   *
   * @example
   * ```ts in=webhook
   * async validate({ spec }, ctx) {
   *   const most = Number((await ctx.get(ConfigMap, { name: 'limits' }))?.data?.replicas ?? 10);
   *   if ((spec?.replicas ?? 1) > most) ctx.deny(`at most ${most}`, { field: 'spec.replicas' });
   * },
   * ```
   */
  validate?(
    object: ObjectOf<SentKind<F, S>>,
    ctx: AdmissionContext<SentKind<F, S>, R, output<Schema>, Setup>,
  ): void | Promise<void>;
}

/**
 * What `defineWebhook` returns. It goes wherever a controller does: export it from a module for `troupe run`, or list
 * it in the `controllers` of `startReplica`.
 *
 * @example
 * ```ts
 * const logger: Webhook = defineWebhook({ name: 'log', for: Pod, validate: (pod, ctx) => ctx.log.info('seen') });
 * await startReplica({ controllers: [controller, logger] });
 * ```
 * @category Webhooks
 */
export interface Webhook {
  /** The webhook's name. */
  readonly name: string;
  /** Tells it from a controller. */
  readonly admits: true;
  /** @internal */
  readonly spec: AnyWebhookSpec;
}

/** @internal */
export type AnyWebhookSpec = WebhookSpec<Kind, Kind, ZodObject, unknown>;

const OPERATIONS: readonly unknown[] = ['CREATE', 'UPDATE', 'DELETE'];
const STREAMS: readonly unknown[] = ['attach', 'exec', 'log', 'portforward', 'proxy'];

const checkKeys = keyCheck<AnyWebhookSpec>({
  name: true,
  options: true,
  for: true,
  subresource: true,
  operations: true,
  reads: true,
  rules: true,
  namespaceSelector: true,
  objectSelector: true,
  matchConditions: true,
  systemNamespaces: true,
  finalizing: true,
  failurePolicy: true,
  timeout: true,
  setup: true,
  teardown: true,
  mutate: true,
  validate: true,
});
const checkRule = keyCheck<PolicyRule>({
  apiGroups: true,
  resources: true,
  resourceNames: true,
  nonResourceURLs: true,
  verbs: true,
});

type Nested = Partial<Record<'namespaceSelector' | 'objectSelector' | 'rules' | 'matchConditions', unknown>>;

/** @internal A part that is a function of the options is checked once those are known. */
export function checkNested(parts: Nested, subject: string): void {
  const known = <T>(key: keyof Nested): T | undefined =>
    typeof parts[key] === 'function' ? undefined : (parts[key] as T);
  checkSelector(known('namespaceSelector'), `${subject}, namespaceSelector`);
  checkSelector(known('objectSelector'), `${subject}, objectSelector`);
  for (const rule of known<PolicyRule[]>('rules') ?? []) checkRule(rule, `${subject}, rules`);
  const conditions = known<object>('matchConditions') ?? {};
  const isMap = typeof conditions === 'object' && !Array.isArray(conditions);
  if (!isMap || Object.values(conditions).some((it) => typeof it !== 'string')) {
    throw new UsageError(`${subject}: give matchConditions as { 'a-name': 'a CEL expression' }`);
  }
}

function faultOf(spec: AnyWebhookSpec): string | undefined {
  const { operations = ['CREATE'], timeout = 1000, failurePolicy = 'Fail' } = spec;
  if (!spec.for) return 'give `for`, the kind whose objects it admits';
  if (!spec.mutate && !spec.validate) return 'give `mutate`, `validate` or both';
  if (spec.subresource !== undefined && !/^[a-z]+$/.test(spec.subresource))
    return 'subresource must be one name, such as status';
  if (STREAMS.includes(spec.subresource)) return `${spec.subresource} is a stream, which cannot be admitted`;
  if (!Array.isArray(operations) || !operations.length || !operations.every((it) => OPERATIONS.includes(it))) {
    return `operations must be some of ${OPERATIONS.join(', ')}`;
  }
  if (spec.mutate && operations.every((it) => it === 'DELETE')) return 'a DELETE has no object to mutate';
  if (failurePolicy !== 'Fail' && failurePolicy !== 'Ignore') return 'failurePolicy must be Fail or Ignore';
  return timeout >= 1000 && timeout <= 30_000 && timeout % 1000 === 0
    ? undefined
    : 'timeout must be whole seconds, from 1000 to 30000 ms';
}

/**
 * Declares an admission webhook, which changes or refuses objects as they are written. Every replica serves it, and the
 * replicas make their own certificate. `troupe manifests` adds the Service, the configurations, a NetworkPolicy and the
 * RBAC.
 *
 * This checks the definition and starts nothing. `--controllers` takes every webhook that a module exports.
 *
 * @example
 * ```ts
 * export const limits = defineWebhook({
 *   name: 'limits',
 *   for: Deployment,
 *   validate({ spec }, ctx) {
 *     if ((spec?.replicas ?? 1) > 10) ctx.deny('at most 10', { field: 'spec.replicas' });
 *   },
 * });
 * ```
 * @category Webhooks
 */
export function defineWebhook<
  F extends Kind,
  R extends Kind = never,
  Schema extends ZodObject = ZodObject<Record<never, never>>,
  Setup = undefined,
  S extends string = string,
>(definition: WebhookSpec<F, R, Schema, Setup, S>): Webhook {
  const spec = definition as unknown as AnyWebhookSpec;
  const subject = `webhook ${JSON.stringify(spec.name)}`;
  checkKeys(spec, subject);
  checkNested(spec, subject);
  const fault = nameFault(spec.name) ?? faultOf(spec);
  if (fault) throw new UsageError(`${subject}: ${fault}`);
  return Object.freeze({ name: spec.name, admits: true, spec });
}

/** @internal */
export function isWebhook(value: unknown): value is Webhook {
  return typeof value === 'object' && value !== null && 'admits' in value && 'spec' in value;
}
