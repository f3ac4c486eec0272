/** What the dashboard remembers of an object from one message to the next. */
import type { StatusMessage } from '../bus/protocol.js';
import { formatReason, isAtRest, stateSince, troubleOf } from './summary.js';
import type { Rest, Sighting } from './updates.js';

/** Whether no message can have been lost between the two. A new owner's first has no `previous`. */
function followsOn(last: StatusMessage, next: StatusMessage): boolean {
  return last.uid === next.uid && (next.previous === last.state || (next.previous === null && last.epoch < next.epoch));
}

function restOf(status: StatusMessage, earlier: Rest | undefined): Rest {
  const { state, reason, step, time } = status;
  const isSame = earlier?.state === state && earlier.reason === reason && step === undefined;
  const trouble = troubleOf(status, Date.parse(time));
  const staysPaused = earlier?.reason === 'Paused' && reason === 'Paused';
  const since = isSame || staysPaused ? earlier.since : stateSince(status);
  return { state, reason, since, trouble, why: trouble && formatReason(status) };
}

/** Every run and every move of a shard takes an actor out of its state, most often to put it back there. */
export function sightingOf(status: StatusMessage, last: Sighting | undefined): Sighting {
  const earlier = last && followsOn(last, status) ? last.rest : undefined;
  return { ...status, rest: isAtRest(status) ? restOf(status, earlier) : earlier };
}
