/** Runs a webhook with no cluster. */
import jsonPatch from 'fast-json-patch';
import { newOrigin } from '../actors/definition/origin.js';
import { hookOf } from '../admission/hooks.js';
import { PHASES } from '../admission/names.js';
import { type Decision, type HookReader, messageOfDenials, review } from '../admission/review.js';
import { UsageError } from '../api/errors.js';
import type { Kind } from '../api/kind.js';
import type { KubeObject } from '../api/types.js';
import type { Operation, Requester, Webhook } from '../api/webhook.js';
import { kindId } from '../kube/cache/cache.js';
import { withIndexKey } from '../kube/cache/indexes.js';
import { keyOf } from '../kube/objects/paths.js';
import { isSelected, matches } from '../kube/objects/selector.js';
import { createSink, Log } from '../telemetry/log.js';
import { Metrics } from '../telemetry/metrics.js';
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

function readerOf(
  name: string,
  reads: readonly Kind[],
  objects: readonly KubeObject[],
  home: string | undefined,
): HookReader {
  const all = (kind: Kind): KubeObject[] => {
    const declared = reads.includes(kind) ? kind : reads.find((it) => kindId(it) === kindId(kind));
    if (!declared) throw new TypeError(`${name} must declare ${kind.kind} in reads`);
    return objects.filter((it) => kindId(it) === kindId(kind) && isSelected(declared, it) && isSelected(kind, it));
  };
  const isIn = (kind: Kind, namespace: string | undefined, { metadata }: KubeObject): boolean =>
    !kind.namespaced || !namespace || (metadata.namespace ?? 'default') === namespace;
  return {
    discover: () => Promise.reject(new Error('ctx.discover needs a cluster')),
    get: async (kind, ref) =>
      all(kind).find(
        (it) => it.metadata.name === ref.name && isIn(kind, ref.namespace ?? kind.selection.namespace ?? home, it),
      ),
    list: async (kind, where, omit) =>
      withIndexKey(kind, where, all(kind), omit).filter(
        (it) => isIn(kind, where.namespace, it) && matches(where.selector, it.metadata.labels),
      ),
  };
}

/**
 * Calls `mutate` and then `validate`, as the API server would, and throws what they throw. Selectors, match conditions
 * and a built-in kind's defaults are the API server's work, and are not applied.
 */
export async function admit<T extends Document>(
  webhook: Webhook,
  object: T,
  given: AdmitOptions = {},
): Promise<Admitted<T>> {
  const { old, operation = old ? 'UPDATE' : 'CREATE', user = { username: 'troupe-test' }, dryRun = false } = given;
  const hook = hookOf(webhook, given.options);
  const fits = hook.sent === hook.for.kind ? kindId(object) === kindId(hook.for) : object.kind === hook.sent;
  if (!fits || !hook.operations.includes(operation)) {
    throw new UsageError(`${hook.name} is not called for a ${operation} of a ${object.kind}`);
  }
  const namespace = hook.for.namespaced ? (object.metadata.namespace ?? 'default') : undefined;
  const log = new Log(createSink('warn'), () => ({ webhook: hook.name }));
  const origin = newOrigin(hook.name, keyOf({ namespace, name: object.metadata.name ?? '' }), '', log);
  const reader = readerOf(hook.name, hook.reads, structuredClone(given.objects ?? []) as KubeObject[], namespace);
  const stopping = new AbortController();
  const decided: Decision = { denials: [], warnings: [], patch: [] };
  let present = structuredClone({ ...object, metadata: { ...object.metadata, ...(namespace && { namespace }) } });
  const setup = await hook.spec.setup?.({
    options: hook.options,
    namespace: 'troupe-system',
    log,
    signal: stopping.signal,
    metrics: new Metrics().own,
  });
  try {
    for (const phase of PHASES) {
      if (!hook.spec[phase] || decided.denials.length || (phase === 'mutate' && operation === 'DELETE')) continue;
      const sent =
        operation === 'DELETE' ? { oldObject: present } : { object: present, oldObject: structuredClone(old) };
      const request = { uid: '', operation, userInfo: { ...user }, dryRun, ...sent };
      const { denials, warnings, patch } = await review(hook, phase, request as never, {
        origin,
        setup,
        cached: reader,
        live: reader,
      });
      present = jsonPatch.applyPatch(structuredClone(present), patch).newDocument;
      decided.denials.push(...denials);
      decided.warnings.push(...warnings);
    }
  } finally {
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
