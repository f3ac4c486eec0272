/** Runs a webhook with no cluster. */
import jsonPatch from 'fast-json-patch';
import { newOrigin } from '../actors/definition/origin.js';
import { hookOf } from '../admission/hooks.js';
import { PHASES } from '../admission/names.js';
import { type Decision, messageOfDenials, review } from '../admission/review.js';
import { HookReads } from '../admission/server/reads.js';
import { UsageError } from '../api/errors.js';
import { keyCheck } from '../api/known-keys.js';
import type { Operation, Requester, Webhook } from '../api/webhook.js';
import { Cache, kindId } from '../kube/cache/cache.js';
import { keyOf } from '../kube/objects/paths.js';
import { createSink, Log } from '../telemetry/log.js';
import { Metrics } from '../telemetry/metrics.js';
import type { Document } from './cluster/objects.js';
import { QuietCluster } from './memory/cluster.js';
import { GROUP, HOME } from './simulation/names.js';

/**
 * Describes the request that `admit` makes up, and what the webhook finds when it reads.
 *
 * @example
 * ```ts
 * const owners = defineWebhook({ name: 'owners', for: Deployment, validate() {} });
 * const options: AdmitOptions = { old: deployment, user: { username: 'developer' } };
 * await admit(owners, deployment, options);
 * ```
 * @category Without a cluster
 */
export interface AdmitOptions {
  /** The stored object, which the handlers see as `ctx.old`. */
  old?: Document;
  /** What the request does. Default: `UPDATE` if you give `old`, and otherwise `CREATE`. */
  operation?: Operation;
  /** Who makes the request. Default: the user `troupe-test`. */
  user?: Requester;
  /** Whether the request is a dry run. Default: false. */
  dryRun?: boolean;
  /**
   * The objects that the webhook's reads find. Reads go through a replica's own cache, so they honour selections and
   * `fields`, and throw where a replica's would.
   */
  objects?: readonly Document[];
  /** The values of the webhook's own `options`. */
  options?: Record<string, unknown>;
}

/**
 * What `admit` gives: the webhook's answer.
 *
 * @example
 * ```ts
 * const closed = defineWebhook({ name: 'closed', for: Pod, validate: (pod, ctx) => ctx.deny('no new Pods') });
 * const { allowed, message }: Admitted<Pod> = await admit(closed, pod);
 * assert.equal(allowed, false, message);
 * ```
 * @category Without a cluster
 */
export interface Admitted<T> {
  /** False if a handler denied the request. */
  allowed: boolean;
  /** The object as `mutate` has left it. */
  object: T;
  /** Why the request was denied. It is `''` if it was allowed. */
  message: string;
  /** What the handlers passed to `ctx.warn`. */
  warnings: string[];
}

const SITE = { group: GROUP, namespace: HOME };

const checkOptions = keyCheck<AdmitOptions>({
  old: true,
  operation: true,
  user: true,
  dryRun: true,
  objects: true,
  options: true,
});
const checkUser = keyCheck<Requester>({ username: true, uid: true, groups: true, extra: true });

/**
 * Runs a webhook on one object, with no cluster. It calls `mutate` and then `validate`, as the API server would, and
 * throws what they throw. Selectors, match conditions and a built-in kind's defaults are the API server's work, so test
 * those with `startCluster`.
 *
 * @example
 * ```ts
 * const marker = defineWebhook({
 *   name: 'marker',
 *   for: Deployment,
 *   mutate: ({ metadata }) => void (metadata.labels = { ...metadata.labels, checked: 'yes' }),
 * });
 * const { object } = await admit(marker, deployment);
 * assert.equal(object.metadata.labels?.checked, 'yes');
 * ```
 * @category Without a cluster
 */
export async function admit<T extends Document>(
  webhook: Webhook,
  object: T,
  given: AdmitOptions = {},
): Promise<Admitted<T>> {
  checkOptions(given, 'admit');
  checkUser(given.user, 'admit, user');
  const { old, operation = old ? 'UPDATE' : 'CREATE', user = { username: 'troupe-test' }, dryRun = false } = given;
  const hook = hookOf(webhook, given.options);
  const fits = hook.sent === hook.for.kind ? kindId(object) === kindId(hook.for) : object.kind === hook.sent;
  if (!fits || !hook.operations.includes(operation)) {
    throw new UsageError(`${hook.name} is not called for a ${operation} of a ${object.kind}`);
  }
  const namespace = hook.for.namespaced ? (object.metadata.namespace ?? 'default') : undefined;
  const log = new Log(createSink('warn'), () => ({ webhook: hook.name }));
  const origin = newOrigin(hook.name, keyOf({ namespace, name: object.metadata.name ?? '' }), '', log);
  const cluster = new QuietCluster(hook.reads);
  for (const other of given.objects ?? []) cluster.load(other, namespace);
  const cache = new Cache(cluster.client, [], log);
  const reads = new HookReads(hook, cache);
  reads.warm = true;
  const stopping = new AbortController();
  const decided: Decision = { denials: [], warnings: [], patch: [] };
  let present = structuredClone({ ...object, metadata: { ...object.metadata, ...(namespace && { namespace }) } });
  const setup = await hook.spec.setup?.({
    options: hook.options,
    namespace: SITE.namespace,
    log,
    signal: stopping.signal,
    metrics: new Metrics().own,
  });
  try {
    await cache.start();
    for (const phase of PHASES) {
      if (!hook.spec[phase] || decided.denials.length || (phase === 'mutate' && operation === 'DELETE')) continue;
      const sent =
        operation === 'DELETE' ? { oldObject: present } : { object: present, oldObject: structuredClone(old) };
      const request = { uid: '', operation, userInfo: { ...user }, dryRun, ...sent };
      const { denials, warnings, patch } = await review(hook, phase, request as never, {
        origin,
        site: SITE,
        setup,
        ...reads.open(namespace),
      });
      present = jsonPatch.applyPatch(structuredClone(present), patch).newDocument;
      decided.denials.push(...denials);
      decided.warnings.push(...warnings);
    }
  } finally {
    cache.stop();
    stopping.abort();
    await hook.spec.teardown?.(setup);
  }
  return {
    allowed: !decided.denials.length,
    object: present,
    message: messageOfDenials(decided),
    warnings: decided.warnings,
  };
}
