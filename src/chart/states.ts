/** States by their paths, such as `rolling.baking`. Ids are not stored: they change when a machine is renamed. */
import type { AnyStateNode, AnyTransitionDefinition, StateValue } from 'xstate';

export function pathOf(node: AnyStateNode): string {
  return node.path.join('.');
}

export function allNodes(node: AnyStateNode): AnyStateNode[] {
  return [node, ...Object.values<AnyStateNode>(node.states).flatMap(allNodes)];
}

export function transitionsOf(node: AnyStateNode): AnyTransitionDefinition[] {
  return [...[...node.transitions.values()].flat(), ...(node.always ?? [])];
}

export function allLeaves(root: AnyStateNode): string[] {
  return allNodes(root)
    .filter(({ type }) => type === 'atomic' || type === 'final')
    .map(pathOf);
}

function leavesOf(value: StateValue | undefined): string[][] {
  if (typeof value === 'string') return [[value]];
  const nested = Object.entries(value ?? {}).flatMap(([key, inner]) => leavesOf(inner).map((path) => [key, ...path]));
  return nested.length ? nested : [[]];
}

/** The path of each active leaf, sorted, with commas between. The API server does not keep the order of a map. */
export function textOf(value: StateValue): string {
  return leavesOf(value)
    .map((path) => path.join('.'))
    .sort()
    .join(',');
}

/** The paths of every active state, from the root's, which is empty. */
export function activePaths(value: StateValue): Set<string> {
  return new Set(leavesOf(value).flatMap((path) => ['', ...path.map((_, last) => path.slice(0, last + 1).join('.'))]));
}

/** Whether `state`, or a state inside it, is active in a chart whose state reads `text`. */
export function isIn(text: string, state: string): boolean {
  return text === state || text.split(',').some((leaf) => leaf === state || leaf.startsWith(`${state}.`));
}

/** A value that names these states. XState completes it with the initial states below them. */
export function valueOf(paths: readonly (readonly string[])[]): StateValue {
  const keys = [...new Set(paths.flatMap((path) => path.slice(0, 1)))];
  const below = (key: string): StateValue =>
    valueOf(paths.filter(([first]) => first === key).map((path) => path.slice(1)));
  return Object.fromEntries(keys.map((key) => [key, below(key)]));
}

/** The message of an object whose chart rests between its start and its end, where nothing is wrong. */
export function restingMessage(state: string): string {
  return `the chart is in the state ${state}`;
}
