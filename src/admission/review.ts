/** Answers one admission request with one of a webhook's handlers. */
import { setImmediate as nextTurn, setTimeout as sleep } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import jsonPatch from 'fast-json-patch';
import { z } from 'zod';
import type { Origin } from '../actors/definition/origin.js';
import type { RunReader } from '../actors/ports.js';
import { readContext } from '../actors/run/ctx/read-context.js';
import { Scope } from '../actors/run/ctx/scope.js';
import { clip, MAX_MESSAGE_BYTES } from '../actors/verdict.js';
import { messageOf, TerminalError, UsageError } from '../api/errors.js';
import { keyCheck } from '../api/known-keys.js';
import { isMap } from '../api/shapes/shape.js';
import type { KubeObject } from '../api/types.js';
import type { AdmissionContext } from '../api/webhook.js';
import { findBigint, formatJson, parseJson, textsIn } from '../kube/objects/json.js';
import { isSecret, Redactor } from '../telemetry/redact.js';
import type { Hook } from './hooks.js';
import { finishesDeletion } from './matching/deletion.js';
import type { Phase, Site } from './names.js';

/** So that the client hears why, and not only that the API server gave up. */
const SPARE_MS = 200;

const checkDenial = keyCheck<{ field: string }>({ field: true });
/** For a webhook that has denied after its answer: how long its later answers wait for that. */
const lateness = new WeakMap<Hook['spec'], number>();

const objectSchema = z.custom<KubeObject>((value) => z.object({ metadata: z.object({}) }).safeParse(value).success);

export const requestSchema = z
  .object({
    uid: z.string(),
    name: z.string().optional(),
    namespace: z.string().optional(),
    resource: z.object({ group: z.string(), version: z.string(), resource: z.string() }).optional(),
    subResource: z.string().optional(),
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

export type HookReader = Pick<RunReader, 'get' | 'list' | 'discover'>;

interface ReviewPorts {
  origin: Origin;
  site: Pick<Site, 'group' | 'namespace'>;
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

/** The listener cannot tell the API server from any Pod, so a patch may hold only the secrets that it was sent. */
function revealing(patch: jsonPatch.Operation[], sent: KubeObject, read: Redactor): jsonPatch.Operation | undefined {
  const own = new Redactor([]);
  if (isSecret(sent)) own.noteSecret(sent);
  const isNews = (value: string): boolean =>
    !own.valuesIn(value).includes(value) && !textsIn(sent).some((text) => text.includes(value));
  return patch.find((operation) => textsIn(operation).some((text) => read.valuesIn(text).some(isNews)));
}

function holds(object: unknown, part: unknown): boolean {
  return (
    isDeepStrictEqual(object, part) ||
    (typeof object === 'object' && Object.values(object ?? {}).some((it) => holds(it, part)))
  );
}

function isTextOrMap(value: unknown): boolean {
  if (!isMap(value)) return typeof value === 'string' && value !== '';
  // `Promise.allSettled` gives these, and a logger gives itself.
  return Object.getPrototypeOf(value) === Object.prototype && value.status !== 'fulfilled';
}

/** An arrow function returns what it has assigned or removed. Any other text or map was meant as a change or a verdict. */
function isLost(result: unknown, objects: object[]): boolean {
  if (Array.isArray(result) ? !result.some((it) => isLost(it, objects)) : !isTextOrMap(result)) return false;
  return !objects.some((it) => holds(it, result));
}

/** A handler that returns a verdict has meant it, so that must not admit. */
function refusalIn(result: unknown, phase: Phase, given: object, sent: object): string | undefined {
  if (result instanceof Error) return `${result.message} (${phase} returned this error; refuse with ctx.deny)`;
  const isNothing = (!result && result !== false) || (Array.isArray(result) && !result.length);
  if (phase === 'mutate') {
    const remedy = 'change the one that it is given, refuse with ctx.deny, and return nothing';
    return isLost(result, [given, sent])
      ? `mutate returned a value that is no part of the object; ${remedy}`
      : undefined;
  }
  if (isNothing || result === true || result === given) return undefined;
  if (typeof result === 'string') return `${result} (validate returned this text; refuse with ctx.deny)`;
  return `validate returned ${result === false ? 'false' : 'a value'}; refuse with ctx.deny, and return nothing to admit`;
}

/** Rejects if the handler throws or takes too long before it has denied. All that it gives has been redacted. */
export async function review(
  hook: Hook,
  phase: Phase,
  request: AdmissionRequest,
  ports: ReviewPorts,
): Promise<Decision> {
  const { origin, setup } = ports;
  const { operation, userInfo: user, dryRun, object, oldObject } = request;
  const decision: Decision = { denials: [], warnings: [], patch: [] };
  const update = object && oldObject && { object, old: oldObject, username: user.username };
  if (update && !hook.spec.finalizing && finishesDeletion(ports.site, hook.spec.subresource, update)) return decision;
  const scope = new Scope(origin);
  const reading = (reader: HookReader): ReturnType<typeof readContext> =>
    readContext({ options: hook.options, setup, scope, reader });
  const refuse = (message: string, field?: string): void => void decision.denials.push({ message, field });
  let returnedAt: number | undefined;

  function deny(message: unknown, options?: { field?: string }): void {
    refuse(String(message), options?.field);
    if (!scope.lifetime.ended) return checkDenial(options, 'ctx.deny');
    if (returnedAt === undefined) return;
    const wait = Math.max(2 * (performance.now() - returnedAt), lateness.get(hook.spec) ?? 0);
    lateness.set(hook.spec, Math.min(wait, hook.timeout / 2));
    origin.log.error(
      `${phase} called ctx.deny after its answer was sent; await the work that leads to it: ${String(message)}`,
    );
  }

  /** What the handler has begun and not awaited may still deny. */
  async function finish(): Promise<void> {
    returnedAt = performance.now();
    const { unseen, doubt } = await scope.review();
    await (lateness.has(hook.spec) ? sleep(lateness.get(hook.spec)) : nextTurn());
    const forgotten = doubt?.error instanceof TerminalError && doubt.error.reason === 'NotAwaited';
    if (decision.denials.length) return;
    if (forgotten) refuse(`${phase} of ${hook.name}: ${messageOf(doubt.error)}`);
    else if (unseen.length)
      refuse(`${phase} of ${hook.name} did not await a read, which failed: ${messageOf(unseen[0])}`);
  }

  async function handle(): Promise<void> {
    const sent = scope.share((object ?? oldObject)!);
    const ctx = Object.assign(reading(ports.cached), {
      operation,
      user,
      dryRun,
      old: oldObject ? scope.handOut(hook.for, oldObject) : undefined,
      live: reading(ports.live),
      warn: (message: string) => void decision.warnings.push(String(message)),
      deny,
    }) as AdmissionContext;
    const given = phase === 'validate' ? scope.handOut(hook.for, sent) : structuredClone(sent);
    const result: unknown = await hook.spec[phase]!(given, ctx as never);
    const refusal = decision.denials.length ? undefined : refusalIn(result, phase, given, sent);
    if (refusal) refuse(refusal);
    await finish();
    if (phase === 'validate') return;
    const patch = patchBetween(sent, parseJson(formatJson(given)));
    const leak = revealing(patch, sent, origin.redactor);
    scope.share(given);
    if (!leak) return void (decision.patch = patch);
    refuse(
      `mutate of ${hook.name} put a secret value at ${leak.path}, which any Pod could ask this webhook for; refer to its Secret by name, or pass the text through ctx.notSensitive`,
    );
  }

  const timeout = hook.timeout - SPARE_MS;
  try {
    await scope.within(timeout, `${phase} took more than ${timeout} ms`, handle);
  } catch (error) {
    // `ctx.deny` lets the handler go on, and with `Ignore` a failure after it would admit.
    const isMisuse = error instanceof UsageError;
    if (!decision.denials.length || (isMisuse && hook.spec.failurePolicy !== 'Ignore')) throw error;
    if (isMisuse) refuse(error.message);
    origin.log.warn(`${phase} of ${hook.name} failed after it had denied: ${messageOf(error)}`);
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
