/** Opens `status.chart`, which an earlier chart, a later chart or a person may have written. */
import { isDeepStrictEqual } from 'node:util';
import type { AnyMachineSnapshot, StateValue } from 'xstate';
import type { StoredChart } from '../api/chart.js';
import { messageOf } from '../api/errors.js';
import { issuesOf } from '../api/issues.js';
import { keyCheck } from '../api/known-keys.js';
import { own } from '../api/shapes/shape.js';
import type { Chart } from './definition.js';
import { ChartFault } from './fault.js';
import { guarded } from './macrostep.js';
import { armed, isSameEntry, type Moment, started } from './pending.js';
import { compact, contextOf, initialContext, memoryOf } from './snapshot.js';
import { isEdited, isSpecPending } from './spec.js';
import { activePaths, textOf, valueOf } from './states.js';
import { FORMAT, type Stored, storedSchema } from './stored.js';

const REMEDY = 'correct it, or remove it and then restart the chart';

const checkAnswer = keyCheck<StoredChart>({ state: true, value: true, context: true, version: true });

function parse(chart: Chart, raw: unknown): Stored {
  const { format } = raw as Partial<Stored>;
  if (typeof format === 'number' && format > FORMAT) {
    throw new ChartFault('UnknownState', `status.chart has the format ${format}, which a later Troupe wrote`);
  }
  const { data: stored, error } = storedSchema.safeParse(raw);
  if (error) throw new ChartFault('InvalidChart', `status.chart is not valid (${issuesOf(error)}): ${REMEDY}`);
  if (stored.controller !== chart.controller) {
    throw new ChartFault(
      'UnknownState',
      `status.chart belongs to the controller ${stored.controller}; if that was this one's name, give it as formerly.name`,
    );
  }
  if (stored.state !== textOf(stored.value)) {
    const found = `its state is ${stored.state}, and its value names ${textOf(stored.value)}`;
    throw new ChartFault('InvalidChart', `status.chart is not valid (${found}): ${REMEDY}`);
  }
  return stored;
}

/** The value, completed with initial states, if the chart has every state that it names. */
function resolve(chart: Chart, value: StateValue): AnyMachineSnapshot | undefined {
  const named = [...activePaths(value)];
  if (!named.every((path) => (chart.nodes.get(path)?.type ?? 'history') !== 'history')) return undefined;
  try {
    const snapshot = chart.machine.resolveState({ value, context: {} });
    const active = activePaths(snapshot.value);
    return named.every((path) => active.has(path)) ? snapshot : undefined;
  } catch {
    // The paths exist, but the value nests them wrongly.
    return undefined;
  }
}

export function isKnown(chart: Chart, stored: Stored): boolean {
  const snapshot = resolve(chart, stored.value);
  return snapshot !== undefined && textOf(snapshot.value) === stored.state;
}

/** Above zero if the running chart is the later one. */
function compareVersions(chart: Chart, stored: Stored): number {
  return (chart.source.version ?? '').localeCompare(stored.version ?? '', 'en', { numeric: true });
}

function valueOfText(chart: Chart, text: string): StateValue {
  const leaves = chart.nodes.has(text) ? [text] : text.split(',');
  return valueOf(leaves.map((leaf) => chart.nodes.get(leaf)?.path ?? [leaf]));
}

/** A timer or a step whose state was renamed goes on under the new name, with its deadline or its key. */
function carried<T extends { name: string; state?: string }>(
  entries: T[] = [],
  known: readonly { name: string; state: string }[],
  active: Set<string>,
): T[] {
  return entries.flatMap((entry) => {
    if (active.has(entry.state ?? '')) return [entry];
    const heir = known.find(({ name, state }) => name === entry.name && active.has(state));
    const taken = heir && entries.some((other) => isSameEntry(other, { ...entry, state: heir.state }));
    return heir && !taken ? [{ ...entry, state: heir.state }] : [];
  });
}

function ask(chart: Chart, stored: Stored): Partial<StoredChart> | undefined {
  try {
    const given = structuredClone(stored);
    const answer = chart.migrate?.(given) ?? undefined;
    const isLost = !isDeepStrictEqual(given.context, stored.context) && !answer?.context;
    if (isLost || (given.state !== stored.state && !answer)) throw new Error('it must return what it has changed');
    return answer;
  } catch (error) {
    throw new ChartFault('UnknownState', `migrate threw on the state ${stored.state}: ${messageOf(error)}`, error);
  }
}

/** An answer may repeat whatever it was given. */
function refuseUnknownKeys(answer: object, stored: Stored): void {
  const added = Object.entries(answer).filter(([key]) => !Object.hasOwn(stored, key));
  try {
    if (answer instanceof Promise) throw new Error('migrate must not be async');
    checkAnswer(typeof answer === 'object' ? Object.fromEntries(added) : answer, 'the result of migrate');
  } catch (error) {
    throw new ChartFault('UnknownState', messageOf(error));
  }
}

/** A key that is left out would start afresh from today's object. */
function refuseForgotten(context: object, stored: Stored, defaults: object): void {
  const forgotten = Object.keys(stored.context).filter(
    (key) => Object.hasOwn(defaults, key) && !Object.hasOwn(context, key),
  );
  if (!forgotten.length) return;
  const message = `migrate gave a context without ${forgotten.join(', ')}, which the chart still has: spread the stored context into it`;
  throw new ChartFault('UnknownState', message);
}

function migrated(chart: Chart, stored: Stored, defaults: object, now: number): Stored {
  const answer = ask(chart, stored);
  if (!answer) return stored;
  refuseUnknownKeys(answer, stored);
  const { state = stored.state, value = stored.value, context = stored.context } = answer;
  refuseForgotten(context ?? {}, stored, defaults);
  const wanted = state === stored.state ? value : valueOfText(chart, String(state));
  const snapshot = resolve(chart, wanted);
  if (!snapshot) {
    if (textOf(wanted) === stored.state) return stored;
    throw new ChartFault(
      'UnknownState',
      `migrate mapped ${stored.state} to ${textOf(wanted)}, which is no state of the chart`,
    );
  }
  const active = activePaths(snapshot.value);
  const entry = { state: textOf(snapshot.value), event: 'migrate', time: new Date(now).toISOString() };
  const moved = entry.state === stored.state ? [] : [entry];
  return {
    ...stored,
    state: entry.state,
    value: snapshot.value,
    context,
    timers: carried(stored.timers, chart.afters, active),
    steps: carried(stored.steps, chart.invocations, active),
    transitions: [...(stored.transitions ?? []), ...moved],
  };
}

/** Gives the stored state what the chart has gained since: keys of the context, timers and steps. */
function completed(chart: Chart, stored: Stored, defaults: object, { object, now }: Moment): Stored {
  const context = { ...defaults, ...contextOf(stored, object) };
  const ended = resolve(chart, stored.value)!.status === 'done';
  const active = ended ? new Set<string>() : activePaths(stored.value);
  const lives = ({ state = '' }: { state?: string }): boolean => active.has(state);
  const timers = (stored.timers ?? []).filter(lives);
  const steps = (stored.steps ?? []).filter(lives);
  const evaluate = (given: unknown): unknown =>
    typeof given === 'function' ? given({ context, event: { type: 'xstate.init' } }) : given;
  for (const after of chart.afters.filter(lives)) {
    if (timers.some((timer) => isSameEntry(timer, after))) continue;
    const delay = typeof after.delay === 'string' ? chart.machine.implementations.delays[after.delay] : after.delay;
    timers.push(armed(after, evaluate(delay), now));
  }
  for (const invocation of chart.invocations.filter(lives)) {
    if (steps.some((step) => isSameEntry(step, invocation))) continue;
    steps.push(started(invocation, evaluate(invocation.input), object));
  }
  return { ...stored, ...memoryOf(context), timers, steps, owed: isSpecPending(stored) ? stored.owed : undefined };
}

/** The initial context was made from the object as it was. Today's may not suit that function, and need not. */
function defaultsOf(chart: Chart, object: Moment['object']): object {
  try {
    return initialContext(chart, object);
  } catch {
    return {};
  }
}

function keysFromMigrate(chart: Chart, stored: Stored): string[] {
  try {
    return Object.keys(ask(chart, stored)?.context ?? {});
  } catch {
    // It was written for the context of an earlier version.
    return [];
  }
}

/** Under the same version nothing migrates a context, so a renamed key would start afresh from today's object. */
function refuseUnmigrated(chart: Chart, stored: Stored, defaults: object, { object }: Moment): void {
  // A context that copies the spec's fields gains one with an edit.
  const isFromEdit = (key: string): boolean => own(own(object, 'spec'), key) !== undefined && isEdited(stored, object);
  const isStored = (key: string): boolean => Object.hasOwn(stored.context, key) || Boolean(stored.unset?.includes(key));
  const gained = Object.keys(defaults).filter((key) => key !== 'object' && !isStored(key) && !isFromEdit(key));
  if (!gained.length) return;
  const lacks = `the stored context lacks ${gained.join(', ')}`;
  if (keysFromMigrate(chart, stored).some((key) => gained.includes(key))) {
    throw new ChartFault('UnknownState', `${lacks}, which \`migrate\` would give: raise the machine's \`version\``);
  }
  const strays = Object.keys(stored.context).filter((key) => !Object.hasOwn(defaults, key));
  if (!strays.length) return;
  throw new ChartFault(
    'UnknownState',
    `${lacks}, and has ${strays.join(', ')}, which the initial context lacks: ` +
      "raise the machine's `version`, and if a key was renamed, carry its value over in `migrate`",
  );
}

export interface Revived {
  stored: Stored;
  /** It differs from what was read, and must be stored before anything runs. */
  changed: boolean;
}

export function revive(chart: Chart, raw: unknown, at: Moment): Revived {
  const found = parse(chart, raw);
  const age = compareVersions(chart, found);
  const outdated = age > 0 || (age === 0 && !isKnown(chart, found));
  const defaults = defaultsOf(chart, at.object);
  const mapped = outdated ? migrated(chart, found, defaults, at.now) : found;
  if (!isKnown(chart, mapped)) {
    const remedy =
      age < 0 ? `it waits for the version ${found.version} of the chart, which stored it` : 'map it with `migrate`';
    throw new ChartFault('UnknownState', `the chart has no state ${found.state}: ${remedy}`);
  }
  // What a later version removed, this one must not put back.
  if (age < 0) return { stored: found, changed: false };
  if (age === 0) refuseUnmigrated(chart, mapped, defaults, at);
  const names = { renamedTo: chart.renamedTo ?? found.renamedTo, version: chart.source.version };
  const stored = compact({ ...guarded(() => completed(chart, mapped, defaults, at)), ...names });
  if (isDeepStrictEqual(stored, compact(found))) return { stored: found, changed: false };
  return { stored, changed: true };
}
