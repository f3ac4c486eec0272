/** Verdicts on the `laps` chart, from every version of its objects. It knows the chart, and none of Troupe's code. */
import { isDeepStrictEqual } from 'node:util';
import { DELAYS } from '../fixtures/laps.js';
import type { Beginning, Version } from './chart-witness.js';
import { justThawed } from './judge.js';
import type { Thaw } from './scene.js';

const HOUR = 3_600_000;
const EVENT = 'event.troupe.dev/';
const FOR_ANY_SPEC = ['note', 'reset'];

/** By state and event: the next state, and the counter that rises. */
const MOVES = {
  idle: { 'spec.changed': ['calling', 'laps'] },
  calling: { 'done.call': ['baking'], skip: ['baking'] },
  baking: { 'after.bake': ['asking'] },
  asking: { 'after.remind': ['asking', 'reminders'], 'after.giveUp': ['idle'], approve: ['idle'] },
};
const moveOf = (state, event) => ({ note: [state, 'notes'], reset: ['idle'], ...MOVES[state] })[event];

const chartOf = ({ object }: Version) => object.status?.chart;
const titleOf = ({ object }: Version): string => `${object.kind} ${object.metadata.name}`;
const queuedIn = ({ object }: Version): [string, string][] =>
  Object.entries<string>(object.metadata.annotations ?? {})
    .filter(([key]) => key.startsWith(EVENT))
    .map(([key, type]) => [key.slice(EVENT.length), type]);

const generationOf = (id: string): number | undefined => (id.includes('-g') ? Number(id.split('-g')[1]) : undefined);

/** Each write that took transitions, with those, and the chart before and after it. */
function writesOf(history: Version[]) {
  return history.slice(1).flatMap((version, index) => {
    const [before, after] = [chartOf(history[index]), chartOf(version)];
    if (!before || !after || isDeepStrictEqual(before.transitions, after.transitions)) return [];
    const known = after.transitions.findLastIndex((entry) => isDeepStrictEqual(entry, before.transitions.at(-1)));
    return [{ version, earlier: history[index], before, after, taken: after.transitions.slice(known + 1) }];
  });
}

const transitionsOf = (history: Version[]) =>
  writesOf(history).flatMap(({ taken, ...write }) => taken.map((entry) => ({ ...write, ...entry })));

function backwards(history: Version[]): string[] {
  const placeOf = ({ state, context, timers, steps } = {}) => [state, context, timers, steps];
  const jumps = history.slice(1).flatMap((version, index) => {
    const [before, after] = [chartOf(history[index]), chartOf(version)];
    if (!before || isDeepStrictEqual(before, after)) return [];
    const moved = !isDeepStrictEqual(before.transitions, after?.transitions);
    const stays = isDeepStrictEqual(placeOf(before), placeOf(after));
    if (after?.revision === before.revision + 1 && (moved || stays)) return [];
    return `${titleOf(version)} went from revision ${before.revision} to ${after?.revision} without a transition`;
  });
  const wrong = writesOf(history).flatMap(({ version, before, after, taken }) => {
    let { state } = before;
    const context = { ...before.context };
    for (const { event } of taken) {
      const [next, counter] = moveOf(state, event) ?? [];
      state = next;
      if (counter) context[counter]++;
    }
    if (state === after.state && isDeepStrictEqual(context, after.context)) return [];
    const events = taken.map(({ event }) => event).join(', ');
    return `${titleOf(version)} went from ${before.state} to ${after.state} ${JSON.stringify(after.context)} on ${events}`;
  });
  return [...jumps, ...wrong];
}

function badTimers(history: Version[]): string[] {
  const set = new Map<string, number>();
  return transitionsOf(history).flatMap(({ version, before, after, state, event, time }) => {
    const name = /^after\.(.*)/.exec(event)?.[1];
    const due = set.get(name);
    set.delete(name);
    if (before.state !== state) {
      set.clear();
      for (const timer of after.timers ?? []) set.set(timer.name, Date.parse(time) + DELAYS[timer.name]);
    }
    if (!name) return [];
    if (due === undefined) return `${titleOf(version)} fired ${name} twice`;
    // A replica's clock is right, or off by whole hours.
    const byItsClock = version.time + Math.round((Date.parse(time) - version.time) / HOUR) * HOUR;
    return Math.min(byItsClock, Date.parse(time)) < due ? `${titleOf(version)} fired ${name} early` : [];
  });
}

function badEvents(history: Version[]): string[] {
  const taken = transitionsOf(history).filter(({ id }) => id);
  const ids = taken.map(({ id }) => id);
  const dropped = new Set(history.flatMap((version) => chartOf(version)?.dropped ?? []));
  const misTaken = taken.flatMap(({ version, earlier, id, event }, index) => {
    if (ids.indexOf(id) < index) return `${titleOf(version)} took the event ${id} twice`;
    const generation = generationOf(id);
    if (generation === undefined) return [];
    if (!FOR_ANY_SPEC.includes(event) && generation !== version.object.metadata.generation) {
      return `${titleOf(version)} took the event ${id} for another spec`;
    }
    const isPassed = ([other]) =>
      generationOf(other) !== undefined && other < id && !dropped.has(other) && !ids.slice(0, index).includes(other);
    return queuedIn(earlier).some(isPassed) ? `${titleOf(version)} took the event ${id} out of turn` : [];
  });
  const lost = history.slice(1).flatMap((version, index) => {
    const left = new Map(queuedIn(version));
    const mayGo = (id, type) =>
      generationOf(id) !== undefined && (ids.includes(id) || (dropped.has(id) && !FOR_ANY_SPEC.includes(type)));
    return queuedIn(history[index])
      .filter(([id, type]) => !left.has(id) && !mayGo(id, type))
      .map(([id]) => `${titleOf(version)} lost the event ${id}`);
  });
  return [...misTaken, ...lost];
}

function falseReady(history: Version[]): string[] {
  const edits = transitionsOf(history).filter(({ event }) => event === 'spec.changed');
  const takenBy = new Map(edits.map(({ version, after }) => [version, after.generation]));
  let taken: number | undefined;
  return history.flatMap((version) => {
    taken = takenBy.get(version) ?? taken ?? chartOf(version)?.generation;
    const ready = version.object.status?.conditions?.find(({ type, status }) => type === 'Ready' && status === 'True');
    if (!ready || ready.observedGeneration <= taken) return [];
    return `${titleOf(version)} was Ready for generation ${ready.observedGeneration}, which no state had taken`;
  });
}

function lateSteps(histories: Version[][], beginnings: Beginning[], thaws: Thaw[]): string[] {
  const entered = new Set<string>();
  const left = new Map<string, Version>();
  const keysOf = (chart): string[] => (chart?.steps ?? []).map(({ key }) => key);
  for (const history of histories) {
    for (const key of history.map(chartOf).flatMap(keysOf)) entered.add(key);
    for (const { version, before, after } of writesOf(history)) {
      for (const key of keysOf(before)) if (!keysOf(after).includes(key)) left.set(key, version);
    }
  }
  return beginnings.flatMap(({ key, began, pid, at }) => {
    if (!entered.has(key)) return `process ${pid} began a step whose state was never stored`;
    const next = left.get(key);
    if (!next || began < next.heard || justThawed(thaws, pid, at)) return [];
    return `process ${pid} began a step of ${titleOf(next)} ${(began - next.heard) / 1_000_000n} ms after its state was left`;
  });
}

export function judgeCharts(histories: Version[][], beginnings: Beginning[], thaws: Thaw[]) {
  const transitions = histories.flatMap(transitionsOf);
  return {
    offences: [
      ...[backwards, badTimers, badEvents, falseReady].flatMap((judge) => histories.flatMap(judge)),
      ...lateSteps(histories, beginnings, thaws),
    ],
    counts: {
      transitions: transitions.length,
      timers: transitions.filter(({ event }) => event.startsWith('after.')).length,
      events: transitions.filter(({ id }) => id).length,
      steps: beginnings.length,
    },
  };
}
