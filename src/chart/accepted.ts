/** Which events a state has a transition for. */
import type { AnyStateNode, StateValue } from 'xstate';
import { z, type ZodType } from 'zod';
import type { ChartDescription } from '../api/chart.js';
import type { Chart } from './definition.js';
import { SPEC_CHANGED } from './refusals.js';
import { activePaths, allNodes } from './states.js';

function matches(descriptor: string, type: string): boolean {
  if (descriptor === type || descriptor === '*') return true;
  return descriptor.endsWith('.*') && `${type}.`.startsWith(descriptor.slice(0, -1));
}

/** What can become of an event, as the guards fall: a transition acts on it, one forbids it, or it goes to the parent. */
interface Fates {
  taken: boolean;
  forbidden: boolean;
  passed: boolean;
}

function ownFates({ transitions }: AnyStateNode, type: string): Fates {
  const wildcards = [...transitions.keys()].filter((key) => key !== type && matches(key, type));
  const descriptors = [type, ...wildcards.sort((a, b) => b.length - a.length)];
  const candidates = descriptors.flatMap((key) => transitions.get(key) ?? []);
  const sure = candidates.findIndex(({ guard }) => !guard);
  const possible = sure < 0 ? candidates : candidates.slice(0, sure + 1);
  const acts = possible.map(({ target, actions }) => target !== undefined || actions.length > 0);
  return { taken: acts.includes(true), forbidden: acts.includes(false), passed: sure < 0 };
}

/** As XState selects: the deepest states first, and a parent only for what none of them has a transition for. */
function fatesOf(node: AnyStateNode, active: Set<string>, type: string): Fates {
  const children = Object.values<AnyStateNode>(node.states).filter(({ path }) => active.has(path.join('.')));
  const below = children.map((child) => fatesOf(child, active, type));
  const taken = below.some((fates) => fates.taken);
  const forbidden = below.some((fates) => fates.forbidden) && below.every((fates) => fates.forbidden || fates.passed);
  if (!below.every(({ passed }) => passed)) return { taken, forbidden, passed: false };
  const own = ownFates(node, type);
  return { taken: taken || own.taken, forbidden: forbidden || own.forbidden, passed: own.passed };
}

function requiredFields(schema: ZodType): string[] {
  return z.toJSONSchema(schema, { io: 'input', unrepresentable: 'any' }).required ?? [];
}

export function acceptedIn(chart: Chart, value: StateValue): ChartDescription['accepts'] {
  if (chart.machine.resolveState({ value, context: {} }).status === 'done') return [];
  const active = activePaths(value);
  return Object.entries(chart.events).flatMap(([type, schema]) => {
    const { taken, forbidden, passed } = fatesOf(chart.machine.root, active, type);
    return taken ? [{ type, guarded: forbidden || passed, required: requiredFields(schema) }] : [];
  });
}

function ancestorsOf({ parent }: AnyStateNode): AnyStateNode[] {
  return parent ? [parent, ...ancestorsOf(parent)] : [];
}

/** The states that may be active once `target` is entered. */
function enteredWith(target: AnyStateNode): AnyStateNode[] {
  const ancestors = ancestorsOf(target);
  const widest = ancestors.findLast(({ type }) => type === 'parallel');
  return [...ancestors, ...allNodes(widest ?? (target.type === 'history' ? target.parent! : target))];
}

/** Whether timers, steps and the chart's own events may lead to a state with a transition for `spec.changed`. */
export function mayComeToTakeSpec(chart: Chart, value: StateValue): boolean {
  const reached = new Set([...activePaths(value)].map((path) => chart.nodes.get(path)!));
  for (const { transitions, always = [] } of reached) {
    for (const [descriptor, candidates] of [...transitions, ['', always] as const]) {
      const targets = candidates.flatMap(({ target = [] }) => target);
      if (matches(descriptor, SPEC_CHANGED) && (descriptor !== '*' || targets.length)) return true;
      if (!Object.hasOwn(chart.events, descriptor)) for (const node of targets.flatMap(enteredWith)) reached.add(node);
    }
  }
  return false;
}
