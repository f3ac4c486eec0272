/** From one stored state to the next. Nothing here waits, writes or runs an action. */
import { isDeepStrictEqual } from 'node:util';
import type { AnyEventObject, AnyTransitionDefinition } from 'xstate';
import type { Chart } from './definition.js';
import { ChartFault } from './fault.js';
import { type Action, guarded, type Macrostep, macrostep } from './macrostep.js';
import { armed, deadlineOf, type DueStep, type DueTimer, isSameEntry, type Moment, started } from './pending.js';
import { LIVE_ACTIONS, SPEC_CHANGED } from './refusals.js';
import { compact, initialContext, positionOf, snapshotOf } from './snapshot.js';
import { withSpecPending } from './spec.js';
import { activePaths, transitionsOf } from './states.js';
import { storable } from './storable.js';
import { FORMAT, type Stored, type StoredStep, type StoredTimer } from './stored.js';

export interface Transition {
  stored: Stored;
  /** To run once `stored` is stored. */
  actions: Action[];
}

interface Pending {
  timers: StoredTimer[];
  steps: StoredStep[];
}

interface Cause {
  event: string;
  id?: string;
}

/** A third of what etcd stores for one object. */
const TIMERS_LIMIT = 512 * 1024;

/** Timers that are stored already can always fire, and be cancelled. */
function refuseTooMany(timers: StoredTimer[], before: StoredTimer[] = []): void {
  const sizeOf = (all: StoredTimer[]): number => Buffer.byteLength(JSON.stringify(all.filter(({ event }) => event)));
  if (!timers.some(({ event }) => event) || sizeOf(timers) <= Math.max(TIMERS_LIMIT, sizeOf(before))) return;
  const last = timers.findLast(({ event }) => event)!.event!.type;
  throw new ChartFault(
    'InvalidContext',
    `the chart has too many timers: ${timers.length} would take ${sizeOf(timers)} bytes, and at most ${TIMERS_LIMIT} ` +
      `are stored. The last is a delayed raise of ${last}: give it an id, and cancel the one that it replaces`,
  );
}

function unstorable(what: string): ChartFault {
  return new ChartFault('ChartError', `the chart used ${what}, which needs a live actor and cannot be stored`);
}

function raised(chart: Chart, timers: StoredTimer[], { params }: Action, now: number): StoredTimer[] {
  const { event, id, delay } = params as { event: AnyEventObject; id?: string; delay?: unknown };
  const after = chart.afters.find(({ eventType }) => eventType === id);
  if (after) return [...timers.filter((timer) => !isSameEntry(timer, after)), armed(after, delay, now)];
  if (delay === undefined) return timers;
  const deadline = deadlineOf(delay, now, `the delay of the event ${event.type}`);
  return [...timers, { name: id ?? '', event: storable(event, `the event ${event.type}`), deadline }];
}

/** Timers and steps end with their state, so neither the `cancel` of an `after` nor `stopChild` needs an answer. */
function pendingAfter(chart: Chart, before: Partial<Pending>, { snapshot, actions }: Macrostep, at: Moment): Pending {
  const active = activePaths(snapshot.value);
  let { timers = [], steps = [] } = before;
  for (const action of actions) {
    const { id, sendId, input } = (action.params ?? {}) as { id?: string; sendId?: string; input?: unknown };
    if (action.type === 'xstate.raise') {
      timers = raised(chart, timers, action, at.now);
    } else if (action.type === 'xstate.cancel') {
      timers = timers.filter(({ event, name }) => !event || name !== sendId);
    } else if (action.type === 'xstate.spawnChild') {
      const invocation = chart.invocations.find((known) => known.id === id && active.has(known.state));
      if (invocation)
        steps = [...steps.filter((step) => !isSameEntry(step, invocation)), started(invocation, input, at.object)];
    } else if (action.type !== 'xstate.stopChild' && LIVE_ACTIONS[action.type]) {
      throw unstorable(LIVE_ACTIONS[action.type]!);
    }
  }
  if (Object.keys(snapshot.children).some((id) => !chart.invocations.some((known) => known.id === id))) {
    throw unstorable('spawn');
  }
  if (snapshot.status === 'done') return { timers: [], steps: [] };
  const lives = ({ state = '' }: { state?: string }): boolean => active.has(state);
  refuseTooMany(timers, before.timers);
  return { timers: timers.filter(lives), steps: steps.filter(lives) };
}

function isEffect({ type, exec }: Action): boolean {
  return type === 'xstate.log' || (exec !== undefined && !type.startsWith('xstate.'));
}

type Before = Omit<Partial<Stored>, 'format' | 'controller' | 'generation' | 'revision'> &
  Pick<Stored, 'format' | 'controller' | 'generation' | 'revision'>;

function transitionOf(chart: Chart, before: Before, step: Macrostep, cause: Cause, at: Moment): Transition {
  const position = positionOf(chart, step.snapshot);
  const entry = { state: position.state, ...cause, time: new Date(at.now).toISOString() };
  const known = before as Partial<Stored>;
  const stored = compact({
    ...before,
    ...position,
    ...pendingAfter(chart, known, step, at),
    history: { ...known.history, ...position.history },
    transitions: [...(known.transitions ?? []), entry],
  });
  return { stored, actions: step.actions.filter(isEffect) };
}

export function begin(chart: Chart, at: Moment): Transition {
  return guarded(() => {
    const step = macrostep((scope) => chart.machine.getInitialSnapshot(scope, initialContext(chart, at.object)));
    if (step.snapshot.status === 'error') throw step.snapshot.error;
    const { controller, renamedTo, source } = chart;
    const generation = at.object.metadata.generation ?? 0;
    const blank = { format: FORMAT, controller, renamedTo, version: source.version, generation, revision: 0 };
    return transitionOf(chart, blank, step, { event: 'start' }, at);
  });
}

/** Nothing, if the event was an error that no state handles. */
function take(chart: Chart, before: Stored, event: AnyEventObject, cause: Cause, at: Moment): Transition | undefined {
  return guarded(() => {
    const step = macrostep((scope) => chart.machine.transition(snapshotOf(chart, before, at.object), event, scope));
    return step.snapshot.status === 'error' ? undefined : transitionOf(chart, before, step, cause, at);
  });
}

/** The transitions that XState picks for the event, also those that do nothing. */
function selected(chart: Chart, stored: Stored, event: AnyEventObject, { object }: Moment): AnyTransitionDefinition[] {
  const snapshot = snapshotOf(chart, stored, object);
  return snapshot.status === 'active' ? guarded(() => chart.machine.getTransitionData(snapshot, event)) : [];
}

function acts({ target, actions }: AnyTransitionDefinition): boolean {
  return target !== undefined || actions.length > 0;
}

/** It hears of everything, as one that logs does, so it says nothing about an edit or an error. */
function isCatchAll({ eventType }: AnyTransitionDefinition): boolean {
  return eventType === '*' || eventType === 'xstate.*';
}

function hasMoved(before: Stored, after: Stored): boolean {
  return before.state !== after.state || !isDeepStrictEqual(before.context, after.context);
}

/** Nothing, if the present state does not accept the event. */
export function takeEvent(
  chart: Chart,
  stored: Stored,
  event: AnyEventObject,
  id: string,
  at: Moment,
): Transition | undefined {
  if (!selected(chart, stored, event, at).some(acts)) return undefined;
  return take(chart, stored, event, { event: event.type, id }, at);
}

/** Nothing, unless a guard of an `always` has come true since the last event, because the object has changed. */
export function takeAlways(chart: Chart, stored: Stored, at: Moment): Transition | undefined {
  if (![...activePaths(stored.value)].some((path) => chart.nodes.get(path)?.always?.length)) return undefined;
  if (hasEnded(chart, stored)) return undefined;
  // For this event XState selects no handler, and goes straight to the eventless transitions.
  const transition = take(chart, stored, { type: 'xstate.init' }, { event: 'always' }, at)!;
  return hasMoved(stored, transition.stored) ? transition : undefined;
}

const SPEC_EVENT = { type: SPEC_CHANGED };

/** Without `reenter`, XState does not leave a state for itself. Its step and its timer stay those of the old spec. */
function keepsOldWork({ source, target, reenter }: AnyTransitionDefinition): boolean {
  const hasWork = source.invoke.length > 0 || (source.type === 'atomic' && source.entry.length > 0);
  return hasWork && !reenter && target?.[0] === source;
}

function takesSpec(transition: AnyTransitionDefinition): boolean {
  return !keepsOldWork(transition) && (!isCatchAll(transition) || transition.target !== undefined);
}

/** Nothing, if the present state does not take `spec.changed`. A transition that does nothing takes it too. */
export function takePendingSpec(chart: Chart, before: Stored, at: Moment): Transition | undefined {
  const transitions = selected(chart, before, SPEC_EVENT, at);
  if (!transitions.some(takesSpec)) return undefined;
  const { owed: _, ...stored } = before;
  const transition = take(chart, stored, SPEC_EVENT, { event: SPEC_CHANGED }, at)!;
  return transitions.some(acts) || hasMoved(stored, transition.stored) ? transition : { stored, actions: [] };
}

/** Raises `spec.changed` for a new spec. It stays pending, unless a state takes it or the edit moves the chart. */
export function hearSpec(chart: Chart, before: Stored, at: Moment): Transition {
  const taken = takePendingSpec(chart, before, at);
  if (taken) return taken;
  const { owed: _, ...stored } = before;
  const pending = withSpecPending(stored, at.now);
  if (hasEnded(chart, stored)) return { stored: pending, actions: [] };
  const heard = take(chart, stored, SPEC_EVENT, { event: SPEC_CHANGED }, at)!;
  const overheard = selected(chart, stored, SPEC_EVENT, at).some(acts);
  if (overheard ? heard.stored.state !== stored.state : hasMoved(stored, heard.stored)) return heard;
  return overheard ? { ...heard, stored: withSpecPending(heard.stored, at.now) } : { stored: pending, actions: [] };
}

export function takeTimer(chart: Chart, stored: Stored, { timer, event }: DueTimer, at: Moment): Transition {
  const others = stored.timers!.filter((other) => other !== timer);
  const timers = timer.event ? others : [...others, { ...timer, done: true }];
  return take(chart, { ...stored, timers }, event, { event: timer.event?.type ?? `after.${timer.name}` }, at)!;
}

export type StepOutcome = { output: unknown } | { error: unknown };

/** Nothing, if the step failed and has no `onError`. A wildcard stands for one only if it leaves the step's state. */
export function takeOutcome(
  chart: Chart,
  stored: Stored,
  { step, id }: DueStep,
  outcome: StepOutcome,
  at: Moment,
): Transition | undefined {
  const { input: _, ...finished } = step;
  const steps = stored.steps!.map((other) => (other.key === step.key ? { ...finished, done: true } : other));
  const end = 'error' in outcome ? 'error' : 'done';
  const event = { type: `xstate.${end}.actor.${id}`, actorId: id, ...outcome };
  const transition = take(chart, { ...stored, steps }, event, { event: `${end}.${step.name}` }, at);
  const stays = transition?.stored.steps?.some(({ key, done }) => key === step.key && done);
  return end === 'error' && stays && selected(chart, stored, event, at).every(isCatchAll) ? undefined : transition;
}

export function hasEnded(chart: Chart, { value }: Stored): boolean {
  return chart.machine.resolveState({ value, context: {} }).status === 'done';
}

export type Standing = 'failed' | 'ready' | 'moving';

/** Whether a step's error has led to this state, which no step's success leads to. */
function isEndOfError({ nodes }: Chart, { state, transitions }: Stored): boolean {
  if (!transitions?.findLast(({ event }) => event !== 'migrate')?.event.startsWith('error.')) return false;
  const all = [...nodes.values()].flatMap(transitionsOf);
  return !all.some(
    ({ eventType, target }) => eventType?.startsWith('xstate.done.') && target?.includes(nodes.get(state)!),
  );
}

/** What the state says of the object. A failure outranks an end, so that a final state can be a bad one. */
export function standingOf(chart: Chart, stored: Stored): Standing {
  const snapshot = chart.machine.resolveState({ value: stored.value, context: {} });
  if (snapshot.hasTag('failed')) return 'failed';
  if (snapshot.hasTag('ready')) return 'ready';
  if (snapshot.status !== 'done') return 'moving';
  return isEndOfError(chart, stored) ? 'failed' : 'ready';
}
