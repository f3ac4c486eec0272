/** Answers one admission request with one of a webhook's handlers. */
import jsonPatch from 'fast-json-patch';
import { z } from 'zod';
import type { Reader } from '../actors/ports.js';
import { readContext } from '../actors/run/ctx/read-context.js';
import { Scope } from '../actors/run/ctx/scope.js';
import { clip, MAX_MESSAGE_BYTES } from '../actors/verdict.js';
import { callFor, type Origin } from '../actors/definition/origin.js';
import { Timeout } from '../api/errors.js';
import type { KubeObject } from '../api/types.js';
import type { AdmissionContext } from '../api/webhook.js';
import { findBigint, formatJson, parseJson } from '../kube/objects/json.js';
import type { Hook, Phase } from './hooks.js';

/** So that the client hears why, and not only that the API server gave up. */
const SPARE_MS = 200;

const objectSchema = z.custom<KubeObject>((value) => z.object({ metadata: z.object({}) }).safeParse(value).success);

export const requestSchema = z
  .object({
    uid: z.string(),
    name: z.string().optional(),
    namespace: z.string().optional(),
    operation: z.enum(['CREATE', 'UPDATE', 'DELETE']),
    userInfo: z.looseObject({ username: z.string().default('') }),
    object: objectSchema.nullish(),
    oldObject: objectSchema.nullish(),
    dryRun: z.boolean().default(false),
  })
  .refine(({ object, oldObject }) => object ?? oldObject, 'it has no object');

export type AdmissionRequest = z.output<typeof requestSchema>;

export interface Decision {
  denials: { message: string; field: string | undefined }[];
  warnings: string[];
  patch: jsonPatch.Operation[];
}

export type HookReader = Pick<Reader, 'get' | 'list' | 'discover'>;

export interface ReviewPorts {
  origin: Origin;
  setup: unknown;
  cached: HookReader;
  live: HookReader;
}

/** The library cannot copy a bigint, so it compares their digits, and the values are taken from the object itself. */
function patchBetween(before: object, after: object): jsonPatch.Operation[] {
  const spelt = (object: object): object =>
    findBigint(object) === undefined
      ? object
      : (JSON.parse(JSON.stringify(object, (_, it: unknown) => (typeof it === 'bigint' ? `${it}n` : it))) as object);
  return jsonPatch
    .compare(spelt(before), spelt(after))
    .map((it) => ('value' in it ? { ...it, value: jsonPatch.getValueByPointer(after, it.path) as unknown } : it));
}

/** Rejects if the handler throws or takes too long. All that it gives has been redacted. */
export async function review(
  hook: Hook,
  phase: Phase,
  request: AdmissionRequest,
  ports: ReviewPorts,
): Promise<Decision> {
  const { origin, setup } = ports;
  const { operation, userInfo: user, dryRun, oldObject } = request;
  const scope = new Scope(origin);
  const decision: Decision = { denials: [], warnings: [], patch: [] };
  const reading = (reader: HookReader): ReturnType<typeof readContext> =>
    readContext({ options: hook.options, setup, scope, reader });

  async function handle(): Promise<void> {
    const sent = scope.share((request.object ?? oldObject)!);
    const ctx = Object.assign(reading(ports.cached), {
      operation,
      user,
      dryRun,
      old: oldObject ? scope.handOut(hook.for, oldObject) : undefined,
      live: reading(ports.live),
      warn: (message: string) => void decision.warnings.push(String(message)),
      deny: (message: string, { field }: { field?: string } = {}) =>
        void decision.denials.push({ message: String(message), field }),
    }) as AdmissionContext;
    if (phase === 'validate') return hook.spec.validate!(scope.handOut(hook.for, sent), ctx as never);
    const draft = structuredClone(sent);
    const result: unknown = await hook.spec.mutate!(draft, ctx as never);
    if (result !== draft && typeof result === 'object' && result !== null && 'kind' in result && 'metadata' in result) {
      throw new TypeError('mutate returned another object; change the one that it is given');
    }
    scope.share(draft);
    decision.patch = patchBetween(sent, parseJson(formatJson(draft)));
  }

  const timeOut = (): void => scope.close(new Timeout(`${phase} took more than ${hook.timeout - SPARE_MS} ms`));
  const timer = setTimeout(timeOut, hook.timeout - SPARE_MS);
  try {
    await new Promise((resolve, reject) => {
      scope.lifetime.onEnd(reject);
      callFor(origin, handle).then(resolve, reject);
    });
  } finally {
    clearTimeout(timer);
    scope.close();
  }
  const fit = (text: string): string => clip(origin.redactor.text(text), MAX_MESSAGE_BYTES);
  return {
    denials: decision.denials.map(({ message, field }) => ({
      message: fit(message),
      field: field && fit(String(field)),
    })),
    // A warning travels in a header.
    warnings: decision.warnings.map((text) => fit(text).replace(/\p{Cc}+/gu, ' ')),
    patch: decision.patch,
  };
}

export function messageOfDenials({ denials }: Decision): string {
  return denials.map(({ message, field }) => (field ? `${field}: ${message}` : message)).join('; ');
}

/** The `response` of an AdmissionReview. With a field, a denial reads as the API server's own refusals do. */
export function responseOf({ uid, name }: AdmissionRequest, { for: kind }: Hook, decision: Decision): object {
  const { denials, warnings, patch } = decision;
  if (!denials.length) {
    const changes = patch.length > 0 && {
      patchType: 'JSONPatch',
      patch: Buffer.from(formatJson(patch)).toString('base64'),
    };
    return { uid, allowed: true, warnings, ...changes };
  }
  const causes = denials.map(({ message, field }) => ({ reason: 'FieldValueInvalid', message, field }));
  const verdict = denials.every(({ field }) => field)
    ? { code: 422, reason: 'Invalid', details: { name, group: kind.group, kind: kind.kind, causes } }
    : { code: 403, reason: 'Forbidden' };
  return { uid, allowed: false, warnings, status: { ...verdict, message: messageOfDenials(decision) } };
}
