/** Runs a webhook with no cluster. */
import jsonPatch from 'fast-json-patch';
import { newOrigin } from '../actors/definition/origin.js';
import { hookOf } from '../admission/hooks.js';
import { PHASES } from '../admission/names.js';
import { HookReads } from '../admission/reads.js';
import { type Decision, messageOfDenials, review } from '../admission/review.js';
import { UsageError } from '../api/errors.js';
import { keyCheck } from '../api/known-keys.js';
import type { Operation, Requester, Webhook } from '../api/webhook.js';
import { Cache, kindId } from '../kube/cache/cache.js';
import { keyOf } from '../kube/objects/paths.js';
import { createSink, Log } from '../telemetry/log.js';
import { Metrics } from '../telemetry/metrics.js';
import { QuietCluster } from './memory/cluster.js';
import type { Document } from './objects.js';

export interface AdmitOptions {
  /** The stored object. With it, the operation is `UPDATE` by default, and else `CREATE`. */
  old?: Document;
  operation?: Operation;
  user?: Requester;
  dryRun?: boolean;
  /** What the webhook's reads find. */
  objects?: readonly Document[];
  /** The webhook's own. */
  options?: Record<string, unknown>;
}

export interface Admitted<T> {
  allowed: boolean;
  /** After `mutate`. */
  object: T;
  /** Why it was denied, or `''`. */
  message: string;
  warnings: string[];
}

const SITE = { group: 'troupe', namespace: 'troupe-system' };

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
 * Calls `mutate` and then `validate`, as the API server would, and throws what they throw. Selectors, match conditions
 * and a built-in kind's defaults are the API server's work, and are not applied.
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
