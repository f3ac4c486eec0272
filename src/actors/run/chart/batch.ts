/** Which triggers share one write. */
import type { Sent } from '../../../chart/events.js';
import { eventTrigger, type Situation, specTrigger, type Trigger } from './triggers.js';

/** A write costs more with each annotation, so beyond this many, one write for each would fall ever further behind. */
const BACKLOG = 10;
export const EVENTS_PER_BATCH = 50;
/** For the same reason a batch grows with the backlog, as far as it can without blocking the replica. */
const SHARE = 1 / 2;
const BUDGET_MS = 100;

function dealtWithBy(trigger: Trigger): readonly Sent[] {
  if (trigger.type === 'event') return [trigger.sent];
  return 'drops' in trigger ? trigger.drops : [];
}

function after(situation: Situation, trigger: Trigger): Situation {
  const done = new Set(dealtWithBy(trigger).map(({ id }) => id));
  return { ...situation, stored: trigger.stored, waiting: situation.waiting.filter(({ id }) => !done.has(id)) };
}

/** A pending spec is taken at once, so that no state is stored which would show it as done. */
function follower(situation: Situation, mayTakeEvents: boolean): Trigger | undefined {
  try {
    const spec = specTrigger(situation);
    if (spec) situation.check(spec);
    return spec ?? (mayTakeEvents ? eventTrigger(situation) : undefined);
  } catch {
    // It throws again as the first of the next batch, and must not undo what comes before it.
    return undefined;
  }
}

/** `first`, and what follows it before anything runs. */
export function batchFrom(first: Trigger, start: Situation): Trigger[] {
  start.check(first);
  const { length } = after(start, first).waiting;
  const until = performance.now() + BUDGET_MS;
  let room = start.waiting.length > BACKLOG ? Math.max(EVENTS_PER_BATCH, length * SHARE) : 0;
  let situation = start;
  const batch: Trigger[] = [];
  for (let next: Trigger | undefined = first; next; next = follower(situation, room > 0 && performance.now() < until)) {
    batch.push(next);
    if (next.type === 'event') room--;
    situation = after(situation, next);
  }
  return batch;
}
