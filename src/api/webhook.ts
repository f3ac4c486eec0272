import type { output, ZodObject } from 'zod';
import type { ReadContext, Reader } from './context.js';
import { nameFault, type SetupContext } from './controller.js';
import type { FromOptions } from './declarations.js';
import { UsageError } from './errors.js';
import { checkSelector, type Kind, type ObjectOf } from './kind.js';
import { keyCheck } from './known-keys.js';
import type { KubeObject, LabelSelector, PolicyRule } from './types.js';

export type Operation = 'CREATE' | 'UPDATE' | 'DELETE';

/** Who made the request. */
export interface Requester {
  username: string;
  uid?: string;
  groups?: string[];
  extra?: Record<string, string[]>;
}

/** What a webhook's handlers get. It cannot write. */
export interface AdmissionContext<
  F extends Kind = Kind,
  R extends Kind = never,
  Options = unknown,
  Setup = unknown,
> extends ReadContext<R, Options, Setup> {
  readonly operation: Operation;
  /** The stored object. Unset for a `CREATE`. */
  readonly old: ObjectOf<F> | undefined;
  readonly user: Requester;
  /** Nothing will be stored. */
  readonly dryRun: boolean;
  /** Asks the API server. Use it before denying for something absent, which the cache may not have heard of yet. */
  readonly live: Pick<Reader<R>, 'get' | 'list'>;
  /** Shown to the client, whether or not the request is allowed. */
  warn(message: string): void;
  /** Refuses the request, even if the handler goes on. Each call adds a reason. */
  deny(message: string, options?: { field?: string }): void;
}

/** The kind of the objects that a write to the subresource `S` of the kind `F` sends. */
export type SentKind<F extends Kind, S> = S extends 'scale'
  ? Kind<KubeObject & { spec: { replicas?: number } }>
  : S extends 'eviction' | 'binding' | 'token'
    ? Kind<KubeObject & Record<string, unknown>>
    : F;

export interface WebhookSpec<
  F extends Kind,
  R extends Kind,
  Schema extends ZodObject,
  Setup,
  S extends string = string,
> {
  /** Lower-case letters, digits and dashes. */
  name: string;
  /** As a controller's: each key becomes the flag `--<name>-<key>`. */
  options?: Schema;
  /** The kind's `namespace`, `name` and `selector` limit which objects the API server sends. */
  for: FromOptions<F, output<Schema>>;
  /** Admit the writes to this subresource, such as `status`, `scale` or `eviction`, and not those to the object. */
  subresource?: S;
  /** Default: `CREATE` and `UPDATE`. */
  operations?: readonly Operation[];
  reads?: FromOptions<readonly R[], output<Schema>>;
  /** RBAC beyond reading those kinds. */
  rules?: FromOptions<readonly PolicyRule[], output<Schema>>;
  namespaceSelector?: FromOptions<LabelSelector, output<Schema>>;
  objectSelector?: FromOptions<LabelSelector, output<Schema>>;
  /** CEL expressions by name. The API server sends a request only if all are true. */
  matchConditions?: FromOptions<Readonly<Record<string, string>>, output<Schema>>;
  /** Also admit in the group's own namespace and `kube-system`, where a failure can keep the group from starting. */
  systemNamespaces?: boolean;
  /** Also admit the updates that only let a deletion finish, such as the removal of a finalizer. A denial then holds it up. */
  finalizing?: boolean;
  /** What becomes of a request if a handler throws or times out, or no replica answers. Default: `Fail`. */
  failurePolicy?: 'Fail' | 'Ignore';
  /** In milliseconds, and whole seconds up to 30. Default: 10 s. */
  timeout?: number;
  /** Runs once per replica. Its result is `ctx.setup`. */
  setup?(context: SetupContext<output<Schema>>): Setup | Promise<Setup>;
  /** Is given what `setup` returned, once the replica has stopped serving, and 5 s to end. */
  teardown?(setup: NoInfer<Setup>): unknown;
  /** Edits the object in place. It may be called again with its own result, and is not called for a `DELETE`. */
  mutate?(
    object: ObjectOf<SentKind<F, S>>,
    ctx: AdmissionContext<SentKind<F, S>, R, output<Schema>, Setup>,
  ): void | Promise<void>;
  /** Refuses with `ctx.deny`, and returns nothing. It sees the object after every mutation. For a `DELETE`, that is the stored one. */
  validate?(
    object: ObjectOf<SentKind<F, S>>,
    ctx: AdmissionContext<SentKind<F, S>, R, output<Schema>, Setup>,
  ): void | Promise<void>;
}

/** What `defineWebhook` returns. It goes wherever a controller does. */
export interface Webhook {
  readonly name: string;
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

/** Declares an admission webhook, which every replica serves. This checks the definition and starts nothing. */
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
