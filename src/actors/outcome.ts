import type { Wait } from '../api/context.js';
import { ApiError, hasCode, messageOf, TerminalError } from '../api/errors.js';
import { isInvalid } from '../kube/client.js';
import type { Outcome } from '../machines/object.js';

/** An outcome, with what the status and Events need to know besides. */
export interface Verdict extends Outcome {
  /** Only a change can help, and someone should hear of it. */
  stalled?: boolean;
  /** The run acted on an old view. That is routine: it is neither logged nor written anywhere. */
  stale?: boolean;
  retryAfter?: number;
}

/** What a run read has changed, so it must start again. */
export class Stale extends Error {
  override name = 'Stale';
}

export class Timeout extends Error {
  override name = 'Timeout';
}

/** What stands in the way will pass, and its passing wakes the actor. */
export class Blocked extends TerminalError {}

export const READY: Verdict = { next: 'ready', reason: 'Synced', message: '' };

export function waiting(reason: string, message: string): Verdict {
  return { next: 'waiting', reason, message };
}

export function isWait(result: unknown): result is Wait {
  return typeof result === 'object' && result !== null && 'reason' in result && 'prune' in result;
}

export function isNamespaceTerminating(error: unknown): boolean {
  return hasCode(error, 403) && error.causes.some(({ reason }) => reason === 'NamespaceTerminating');
}

export function verdictOf(error: unknown): Verdict {
  const message = messageOf(error);
  if (error instanceof TerminalError)
    return { ...waiting(error.reason, message), stalled: !(error instanceof Blocked) };
  if (isInvalid(error)) return { ...waiting('Invalid', message), stalled: true };
  if (error instanceof Stale) return { next: 'backoff', reason: 'Conflict', message, stale: true };
  const { retryAfter } = Object(error) as { retryAfter?: number };
  const reason = error instanceof Timeout ? 'Timeout' : (error instanceof ApiError && error.reason) || 'Failed';
  return { next: 'backoff', reason, message, retryAfter: Number.isFinite(retryAfter) ? retryAfter : undefined };
}

/** One verdict for several failures: the most pressing one's, with a count of the rest. */
export function worstOf(errors: readonly unknown[]): Verdict {
  const rank = ({ stale, next, stalled }: Verdict): number => (stale ? 0 : next === 'backoff' ? 1 : stalled ? 2 : 3);
  const [worst] = errors.map(verdictOf).sort((a, b) => rank(a) - rank(b) || a.message.localeCompare(b.message));
  return errors.length > 1 ? { ...worst!, message: `${worst!.message} (and ${errors.length - 1} more)` } : worst!;
}
