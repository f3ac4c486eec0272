/**
 * Notices actors that keep each other running with messages. No actor can see that alone, since one that passes on a
 * busy stream looks the same. So each message carries its `hops`: how many led to it, one causing the next.
 */
import type { Inbox } from '../../machines/object-context.js';
import type { Verdict } from '../../machines/pace.js';
import type { Wake } from '../../machines/wake.js';

const HOPS_PER_PAUSE = 100;
const FIRST_PAUSE_MS = 1000;
const AT_ONCE_MS = 1000;

function deepest(inbox: Inbox): number {
  return Math.max(...inbox.map(({ hops }) => hops));
}

/** Of a message that a run sends now. A run that has written something, or has taken its time, begins a new count. */
export function hopsAfter(inbox: Inbox, run: { age: number; hasWritten: boolean }): number {
  return inbox.length && run.age < AT_ONCE_MS && !run.hasWritten ? deepest(inbox) + 1 : 0;
}

/** The verdict in place of a run, if its exchange is due a pause. A message from outside the exchange never waits. */
export function exchangePause(inbox: Inbox, { cause }: Wake, maxPause: number): Verdict | undefined {
  if (cause.type !== 'message' || inbox.some(({ hops }) => !hops)) return undefined;
  const hops = deepest(inbox);
  const pauses = hops / HOPS_PER_PAUSE;
  if (!Number.isInteger(pauses)) return undefined;
  return {
    type: 'failed',
    reason: 'MessageLoop',
    message: `${hops} messages have each caused the next, with nothing written; the last is ${inbox.at(-1)!.type}. Send one only when there is news`,
    retryAfter: Math.min(FIRST_PAUSE_MS * 2 ** (pauses - 1), maxPause),
    yieldsTo: 'change',
  };
}
