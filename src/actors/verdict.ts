import type { Wait } from '../api/context.js';
import { ApiError, hasCode, messageOf, Stale, TerminalError, Timeout, TroupeError } from '../api/errors.js';
import { isInvalid } from '../kube/client/client.js';
import type { Verdict } from '../machines/pace.js';
import type { Redactor } from '../telemetry/redact.js';

const MAX_REASON_BYTES = 128;
export const MAX_MESSAGE_BYTES = 2048;
/** The most pressing first. */
const URGENCY: Verdict['type'][] = ['stale', 'failed', 'stalled', 'waits'];

/** What stands in the way will pass, and its passing wakes the actor. */
export class Blocked extends TroupeError {}

/** A `ctx.wait` that was returned for one member cluster. */
export class ClusterWait extends Blocked {}

/** An outside thing is on its way, or a member cluster is out of reach. Unlike a refusal, this is no answer to code that catches it. */
export class Unsettled extends Blocked {}

/** Its service or its cluster could not be asked. */
export class Deferred extends Unsettled {}

/** The reasons of those two, for which nobody has to do anything. */
export const OUTSIDE_WAITS = [
  'AwaitingService',
  'AwaitingCluster',
  'Unobserved',
  'CreatePending',
  'NotVisible',
  'Updating',
  'Deleting',
];

export const SYNCED: Verdict = { type: 'synced', reason: 'Synced', message: '' };
export const FINALIZED: Verdict = { type: 'finalized', reason: 'Finalized', message: '' };

export function waits({ reason, message }: Pick<Wait, 'reason' | 'message'>): Verdict {
  return { type: 'waits', reason: messageOf(reason), message: messageOf(message) };
}

export function isNamespaceTerminating(error: unknown): boolean {
  return hasCode(error, 403) && error.causes.some(({ reason }) => reason === 'NamespaceTerminating');
}

function classify(error: unknown, message: string): Verdict {
  if (error instanceof Deferred)
    return { type: 'waits', reason: error.reason, message, isUnsettled: true, isDeferred: true };
  if (error instanceof Unsettled) return { type: 'waits', reason: error.reason, message, isUnsettled: true };
  if (error instanceof TerminalError) {
    const reason = messageOf(error.reason);
    // `Invalid` is the default, and means the same whoever throws it.
    const isCustom = error instanceof TroupeError ? error instanceof ClusterWait : reason !== 'Invalid';
    return { type: error instanceof Blocked ? 'waits' : 'stalled', reason, message, isCustom };
  }
  if (isInvalid(error)) return { type: 'stalled', reason: 'Invalid', message };
  if (error instanceof Stale) return { type: 'stale', reason: 'Conflict', message };
  const { retryAfter } = Object(error) as { retryAfter?: number };
  const reason = error instanceof Timeout ? 'Timeout' : (error instanceof ApiError && error.reason) || 'Failed';
  return {
    type: 'failed',
    reason: messageOf(reason),
    message,
    retryAfter: Number.isFinite(retryAfter) ? retryAfter : undefined,
  };
}

/** Takes anything that can be thrown, even a value that throws when it is looked at. */
export function verdictOf(error: unknown): Verdict {
  const message = messageOf(error);
  try {
    return classify(error, message);
  } catch {
    return { type: 'failed', reason: 'Failed', message };
  }
}

export function mostPressing(verdicts: readonly Verdict[]): Verdict | undefined {
  const byUrgency = (a: Verdict, b: Verdict): number =>
    URGENCY.indexOf(a.type) - URGENCY.indexOf(b.type) || a.message.localeCompare(b.message);
  return verdicts.toSorted(byUrgency)[0];
}

/** One verdict for a run with failures: the most pressing one's, with a count of the rest. A wait of its own stands. */
export function withFailures(verdict: Verdict, failures: ReadonlySet<unknown>): Verdict {
  if (!failures.size) return verdict;
  const worst = mostPressing([...failures].map(verdictOf))!;
  if (verdict.type === 'waits' && (worst.type === 'waits' || worst.type === 'stalled')) return verdict;
  return failures.size > 1 ? { ...worst, message: `${worst.message} (and ${failures.size - 1} more)` } : worst;
}

export function clip(text: string, bytes: number): string {
  if (Buffer.byteLength(text) <= bytes) return text;
  return `${text.slice(0, new TextEncoder().encodeInto(text, new Uint8Array(bytes - 3)).read)}...`;
}

/** Fit to be stored, logged and published. */
export function presentable(verdict: Verdict, redactor: Redactor): Verdict {
  if (verdict === SYNCED) return verdict;
  const reason = clip(redactor.text(verdict.reason), MAX_REASON_BYTES);
  return { ...verdict, reason, message: clip(redactor.text(verdict.message), MAX_MESSAGE_BYTES) };
}
