/**
 * What moves a chart next: its spec, then events and timers by their time, then a step that has ended, then an
 * `always` whose guard has come true. Nothing here waits or writes.
 */
import { messageOf } from '../../../api/errors.js';
import type { KubeObject } from '../../../api/types.js';
import type { Chart } from '../../../chart/definition.js';
import {
  hearSpec,
  type StepOutcome,
  takeAlways,
  takeEvent,
  takeOutcome,
  takePendingSpec,
  takeTimer,
  type Transition,
} from '../../../chart/engine.js';
import { type Dropped, readEvent, type Sent } from '../../../chart/events.js';
import { type DueStep, type Moment, pendingTimers } from '../../../chart/pending.js';
import { withReceipts } from '../../../chart/receipts.js';
import { heardOf, isEdited, isRestored, isSpecPending, withSpecPending } from '../../../chart/spec.js';
import type { Stored } from '../../../chart/stored.js';

export interface Ended {
  due: DueStep;
  outcome: StepOutcome;
}

export type Drop = Dropped & Sent;

export type Trigger = Transition &
  (
    | { type: 'start' | 'spec' | 'drop'; drops: Drop[] }
    | { type: 'event'; sent: Sent; forAnySpec: boolean }
    | { type: 'timer'; deadline: number }
    | { type: 'step' | 'always' }
  );

export interface Situation {
  chart: Chart;
  stored: Stored;
  /** As the API server has it. */
  object: KubeObject;
  at: Moment;
  waiting: readonly Sent[];
  /** When this replica first saw the event. */
  seenAt(sent: Sent): number;
  /** Throws if a transition must not be stored. */
  check(transition: Transition): void;
}

function dropping(type: 'start' | 'spec' | 'drop', { stored, actions }: Transition, drops: Drop[]): Trigger {
  return { type, drops, actions, stored: withReceipts(stored, drops, 'dropped') };
}

function forOtherSpec(sent: Sent, why: string): Drop {
  return { ...sent, reason: 'EventForOtherSpec', why };
}

/** Such as one that a backup held, whose generation counted the edits of another object. */
function predates({ stamp }: Sent, { metadata }: KubeObject): boolean {
  return !stamp || stamp.time < new Date(metadata.creationTimestamp ?? 0).getTime();
}

export function startTrigger(start: Transition, object: KubeObject, waiting: readonly Sent[]): Trigger {
  const why = 'it was there before the chart began; send it again with a new id';
  const drops = waiting.filter((sent) => predates(sent, object)).map((sent) => forOtherSpec(sent, why));
  return dropping('start', { ...start, stored: { ...start.stored, ...heardOf(object) } }, drops);
}

/** Only now can the chart tell that an event came with an edit, so it drops those in the same write. */
function strandedEvents({ chart, stored, object, waiting }: Situation): Drop[] {
  const isBound = ({ text }: Sent): boolean => {
    const read = readEvent(text, chart.events);
    return 'event' in read && !read.forAnySpec;
  };
  const restored = isRestored(stored, object);
  const why = restored
    ? 'it was there before the state was restored; send it again with a new id'
    : 'it arrived together with an edit, so nothing says which spec it is for; send it again with a new id';
  return waiting
    .filter((sent) => (restored ? predates(sent, object) : sent.stamp?.generation === undefined))
    .filter(isBound)
    .map((sent) => forOtherSpec(sent, why));
}

/** A new spec, or one that no state has taken yet and the present state does. */
export function specTrigger(situation: Situation): Trigger | undefined {
  const { chart, stored, object, at } = situation;
  const edited = isEdited(stored, object);
  if (!edited && !isRestored(stored, object)) {
    const transition = isSpecPending(stored) ? takePendingSpec(chart, stored, at) : undefined;
    return transition && dropping('spec', transition, []);
  }
  const heard = { ...stored, ...heardOf(object) };
  const unmoved = { stored: isSpecPending(stored) ? withSpecPending(heard, at.now) : heard, actions: [] };
  return dropping('spec', edited ? hearSpec(chart, heard, at) : unmoved, strandedEvents(situation));
}

function judge({ chart, stored, at, check }: Situation, sent: Sent): Trigger | Drop {
  if (stored.events?.includes(sent.id)) {
    return { ...sent, reason: 'EventRepeated', why: 'an event with this id was sent before; use a new id' };
  }
  const read = readEvent(sent.text, chart.events);
  if (!('event' in read)) return { ...sent, ...read };
  const { event, forAnySpec } = read;
  const generation = sent.stamp?.generation ?? stored.generation;
  if (generation !== stored.generation && !forAnySpec) {
    return forOtherSpec(sent, `it is for generation ${generation}, and the object has generation ${stored.generation}`);
  }
  try {
    const transition = takeEvent(chart, stored, event, sent.id, at);
    if (!transition) {
      return { ...sent, reason: 'EventNotAccepted', why: `the state ${stored.state} does not accept ${event.type}` };
    }
    check(transition);
    return { ...transition, type: 'event', sent, forAnySpec, stored: withReceipts(transition.stored, [sent], 'taken') };
  } catch (error) {
    // Kept, it would stand for ever in front of the event that could help.
    return { ...sent, reason: 'EventFailed', why: messageOf(error) };
  }
}

function isDrop(judged: Trigger | Drop): judged is Drop {
  return 'reason' in judged;
}

function onlyDropping({ stored }: Situation, drops: Drop[]): Trigger | undefined {
  return drops.length ? dropping('drop', { stored, actions: [] }, drops) : undefined;
}

/** Of the events that go before every overdue timer. Those that are dropped one after another make one trigger. */
export function eventTrigger(situation: Situation): Trigger | undefined {
  const { chart, stored, at, waiting, seenAt } = situation;
  const deadline = pendingTimers(chart, stored)[0]?.at ?? Infinity;
  const isInTime = (sent: Sent): boolean => Math.min(sent.stamp?.time ?? Infinity, seenAt(sent)) < deadline;
  const drops: Drop[] = [];
  for (const sent of deadline > at.now ? waiting : waiting.filter(isInTime)) {
    const judged = judge(situation, sent);
    if (!isDrop(judged)) return onlyDropping(situation, drops) ?? judged;
    drops.push(judged);
  }
  return onlyDropping(situation, drops);
}

/** An event of unknown age may have come before the deadline too, and then it must not wait for the next state. */
function timerTrigger(situation: Situation): Trigger | undefined {
  const { chart, stored, at, waiting } = situation;
  const [timer] = pendingTimers(chart, stored);
  if (!timer || timer.at > at.now) return undefined;
  const early = waiting.flatMap((sent) => (sent.stamp ? [] : [judge(situation, sent)])).filter(isDrop);
  return (
    onlyDropping(situation, early) ?? { type: 'timer', deadline: timer.at, ...takeTimer(chart, stored, timer, at) }
  );
}

function alwaysTrigger({ chart, stored, at }: Situation): Trigger | undefined {
  const transition = takeAlways(chart, stored, at);
  return transition && { type: 'always', ...transition };
}

/** `unhandled` if the step that has `ended` failed for good, and the chart has no `onError`. */
export function nextTrigger(situation: Situation, ended: Ended | undefined): Trigger | 'unhandled' | undefined {
  const { chart, stored, at, waiting } = situation;
  const urgent = specTrigger(situation) ?? eventTrigger(situation);
  if (urgent) return urgent;
  // What still waits is behind a timer, and goes before the step's end.
  if (!ended || waiting.length) return timerTrigger(situation) ?? alwaysTrigger(situation);
  const transition = takeOutcome(chart, stored, ended.due, ended.outcome, at);
  return transition ? { type: 'step', ...transition } : 'unhandled';
}
