/** Between `status.chart` and XState's snapshot. */
import type { AnyMachineSnapshot, AnyStateNode, StateValue } from 'xstate';
import type { KubeObject } from '../api/types.js';
import type { Chart } from './definition.js';
import { pathOf, textOf } from './states.js';
import { storable } from './storable.js';
import type { Stored } from './stored.js';
import { refusePromise } from './strict.js';

type Memory = Pick<Stored, 'context' | 'unset'>;

/** A copy, so that an action which changes it in place changes nothing that is cached. */
export function contextOf({ context, unset = [] }: Memory, object: KubeObject): Record<string, unknown> {
  return { ...Object.fromEntries(unset.map((key) => [key, undefined])), ...structuredClone(context), object };
}

export function memoryOf({ object: _, ...context }: Record<string, unknown>): Memory {
  const unset = Object.keys(context).filter((key) => context[key] === undefined);
  return { context: storable(context, 'the context'), unset };
}

export function initialContext(chart: Chart, object: KubeObject): Record<string, unknown> {
  const { context } = chart.source.config;
  const initial = typeof context === 'function' ? context({ input: { object } }) : context;
  return { ...refusePromise(initial, 'the context'), object };
}

/** A history that names a state which the chart has lost is forgotten, so its default target is entered. */
function historyValueOf({ nodes }: Chart, history: Stored['history'] = {}): Record<string, AnyStateNode[]> {
  const known = Object.entries(history).filter(([at, paths]) => [at, ...paths].every((path) => nodes.has(path)));
  return Object.fromEntries(known.map(([at, paths]) => [nodes.get(at)!.id, paths.map((path) => nodes.get(path)!)]));
}

function inOrder(value: StateValue, node: AnyStateNode, nodes: readonly AnyStateNode[]): StateValue {
  if (typeof value === 'string') return value;
  const children = nodes.filter(({ parent }) => parent === node);
  return Object.fromEntries(children.map((child) => [child.key, inOrder(value[child.key]!, child, nodes)]));
}

/** XState has no public way to give the order of its active states, so package.json pins the version. */
export function snapshotOf(chart: Chart, stored: Stored, object: KubeObject): AnyMachineSnapshot {
  const snapshot = chart.machine.resolveState({
    value: stored.value,
    context: contextOf(stored, object),
    historyValue: historyValueOf(chart, stored.history),
  });
  const { order } = stored;
  if (!order) return snapshot;
  const nodes = snapshot._nodes.toSorted((a, b) => order.indexOf(pathOf(a)) - order.indexOf(pathOf(b)));
  return { ...snapshot, _nodes: nodes, value: inOrder(snapshot.value, chart.machine.root, nodes) };
}

export function positionOf(
  chart: Chart,
  snapshot: AnyMachineSnapshot,
): Pick<Stored, 'state' | 'value' | 'context' | 'order' | 'unset' | 'history'> {
  const history = Object.entries(snapshot.historyValue as Record<string, AnyStateNode[]>).map(([id, nodes]) => [
    pathOf(chart.machine.getStateNodeById(id)),
    nodes.map(pathOf),
  ]);
  return {
    state: textOf(snapshot.value),
    value: snapshot.value,
    order: snapshot._nodes.some(({ type }) => type === 'parallel') ? snapshot._nodes.map(pathOf).filter(Boolean) : [],
    ...memoryOf(snapshot.context),
    history: Object.fromEntries(history),
  };
}

const OPTIONAL = [
  'renamedTo',
  'version',
  'order',
  'unset',
  'history',
  'timers',
  'steps',
  'owed',
  'events',
  'dropped',
  'left',
  'transitions',
];

/** Without its empty lists and maps, so that equal states are stored alike. */
export function compact(stored: Stored): Stored {
  const isEmpty = (key: string): boolean => OPTIONAL.includes(key) && Object.keys(stored[key] ?? {}).length === 0;
  return Object.fromEntries(Object.entries(stored).filter(([key]) => !isEmpty(key))) as Stored;
}
