/** What a published status message has beyond an actor's state: what has happened since the one before. */
import type { ChartTransition, StatusMessage } from '../../bus/protocol.js';
import { rawChartOf, storedOf, type StoredTransition } from '../../chart/stored.js';
import type { WriteSummary } from '../loops/write-loops.js';
import type { ObjectActor } from './actor.js';
import { statusOf } from './describe.js';

const MAX_WRITES = 20;
const MAX_TRANSITIONS = 100;
/** A person may have put any text into a stored chart. */
const MAX_TEXT = 1024;

function lastTransitionOf({ charted }: ObjectActor): string | undefined {
  const { transitions } = (rawChartOf(charted) ?? {}) as { transitions?: unknown };
  return Array.isArray(transitions) ? JSON.stringify(transitions.at(-1)) : undefined;
}

function shown({ state, event, time, id }: StoredTransition): ChartTransition {
  const cut = (text: string): string => text.slice(0, MAX_TEXT);
  return { state: cut(state), event: cut(event), time: cut(time), id: id && cut(id) };
}

/** They come from the object, so they include one whose write landed unanswered, and those of the last owner. */
function addTransitions(status: StatusMessage, { charted }: ObjectActor): StatusMessage {
  const transitions = storedOf(charted)?.transitions;
  if (!transitions) return status;
  status.transitions = transitions.slice(-MAX_TRANSITIONS).map(shown);
  if (transitions.length > MAX_TRANSITIONS) status.moreTransitions = transitions.length - MAX_TRANSITIONS;
  return status;
}

export function announcementOf(actor: ObjectActor, replica: string, writes: readonly WriteSummary[]): StatusMessage {
  const status = statusOf(actor, replica);
  if (writes.length)
    status.writes = writes.slice(0, MAX_WRITES).map(({ verb, subject }) => ({ verb, object: subject }));
  if (writes.length > MAX_WRITES) status.moreWrites = writes.length - MAX_WRITES;
  const last = status.step && lastTransitionOf(actor);
  if (!last || last === actor.announcedTransition) return status;
  actor.announcedTransition = last;
  return addTransitions(status, actor);
}

/** For an actor whose last message may have been lost. */
export function repetitionOf(actor: ObjectActor, replica: string): StatusMessage {
  return addTransitions(statusOf(actor, replica), actor);
}
