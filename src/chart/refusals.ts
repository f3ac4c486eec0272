/** What a durable chart cannot have, found before it runs. */
import type { AnyStateMachine, AnyStateNode } from 'xstate';
import { nameOf } from '../machines/definition.js';
import { SELF_METHODS, selfFault } from './macrostep.js';
import { misspeltKeys } from './misspelt.js';
import { allNodes, pathOf, transitionsOf } from './states.js';

export const SPEC_CHANGED = 'spec.changed';

/** Built-in actions that need a live actor, by XState's type. */
export const LIVE_ACTIONS: Readonly<Record<string, string>> = {
  'xstate.spawnChild': 'spawnChild',
  'xstate.stopChild': 'stopChild',
  'xstate.sendTo': 'sendTo',
  'xstate.emit': 'emit',
};

export function placeOf(state: string): string {
  return state ? `the state ${state}` : "the chart's root";
}

function actionsOf(node: AnyStateNode): unknown[] {
  const initial = node.config.initial ? node.initial.actions : [];
  return [...node.entry, ...node.exit, ...initial, ...transitionsOf(node).flatMap(({ actions }) => actions)];
}

function isName(value: unknown): boolean {
  return typeof value !== 'function';
}

/** Whether the function's first parameter is taken apart, and has this key. */
function takes(source: string, key: string): boolean {
  return RegExp(String.raw`^[\w\s]*\(\s*\{(?:[^{}]|\{[^{}]*\})*?\b${key}\b`).test(source);
}

/** `spawn` and `self` are handed to a function, so only that function's source shows them before it runs. */
function liveUseIn(action: object): string | undefined {
  const { assignment, type = '' } = action as { assignment?: unknown; type?: string };
  const makers = typeof assignment === 'function' ? [assignment] : Object.values(assignment ?? {});
  const sources = [action, ...makers].filter((maker) => typeof maker === 'function').map(String);
  const live = assignment && sources.some((source) => takes(source, 'spawn')) ? 'spawn' : LIVE_ACTIONS[type];
  if (live) return `${live}, which needs a live actor and cannot be stored`;
  const withSelf = sources.filter((source) => takes(source, 'self'));
  const method = Object.keys(SELF_METHODS).find((name) => withSelf.some((it) => it.includes(`self.${name}(`)));
  return method && selfFault(method);
}

const TEXTS = /(['"`])(?:\\.|[^\\])*?\1/gs;
/** A compiler may have made `(0, xstate.assign)(` or `assign2(` of the name. */
const BUILT_IN_CALL = /(?:(?<![.\w])|xstate\w*\.)(assign|raise)\d*\)?\(\s*(?:\{|\(\s*[{)])/;
const CHANGE_OF_CONTEXT = /(?<![.\w])context(?:\.\w+|\[[^\]]*\])+\s*(?:(?:[-+*]|\?\?|\|\|)?=(?![=>])|\+\+|--|\.push\()/;

/** A plain function runs after the state is stored, so nothing that it does to the chart would count. */
function idleUseIn(action: object): string | undefined {
  if ('resolve' in action) return undefined;
  const source = String(action).replace(TEXTS, "''");
  const [, name] = BUILT_IN_CALL.exec(source) ?? [];
  if (name) return `${name} inside a function, where it does nothing: give ${name}(…) itself as the action`;
  return CHANGE_OF_CONTEXT.test(source)
    ? 'a function that changes the context in place, which is not stored: use assign'
    : undefined;
}

/** An `after` is a delayed `raise` among the entry actions. */
function unknownDelayIn({ delay }: { delay?: unknown }, delays: object): string | undefined {
  const isUnknown = typeof delay === 'string' && !Object.hasOwn(delays, delay);
  return isUnknown ? `the delay ${delay}, which the chart does not implement` : undefined;
}

function actionFaults({ implementations: { actions, delays } }: AnyStateMachine, node: AnyStateNode): string[] {
  const place = placeOf(pathOf(node));
  return actionsOf(node).flatMap((written) => {
    const name = isName(written) ? nameOf(written) : undefined;
    const action: unknown = name === undefined ? written : Object.hasOwn(actions, name) && actions[name];
    if (typeof action !== 'function') return [`${place} uses the action ${name}, which the chart does not implement`];
    const use = liveUseIn(action) ?? idleUseIn(action) ?? unknownDelayIn(action as object, delays);
    if (!use) return [];
    return [name === undefined ? `${place} uses ${use}` : `the action ${name} of ${place} uses ${use}`];
  });
}

/** `and`, `or` and `not` keep their operands in `guards`. */
function guardNames(guard: unknown): string[] {
  if (guard === undefined) return [];
  return isName(guard) ? [nameOf(guard)] : ((guard as { guards?: unknown[] }).guards ?? []).flatMap(guardNames);
}

function nodeFaults(machine: AnyStateMachine, node: AnyStateNode, steps: object): string[] {
  const place = placeOf(pathOf(node));
  const { guards } = machine.implementations;
  const invoked = node.invoke.flatMap(({ src }) => {
    if (typeof src !== 'string' || src.startsWith('xstate.invoke.')) {
      return [`${place} invokes an actor, which cannot be stored: let \`src\` name one of \`steps\``];
    }
    return Object.hasOwn(steps, src) ? [] : [`${place} invokes ${src}, which is not in \`steps\``];
  });
  const unknownGuards = transitionsOf(node)
    .flatMap(({ guard }) => guardNames(guard))
    .filter((name) => !Object.hasOwn(guards, name));
  return [
    ...misspeltKeys(node, place),
    ...invoked,
    ...actionFaults(machine, node),
    ...unknownGuards.map((name) => `${place} uses the guard ${name}, which the chart does not implement`),
  ];
}

function declarationFaults(steps: object, events: object): string[] {
  const stepFaults = Object.entries(steps)
    .filter(([, step]) => typeof step !== 'function')
    .map(([name]) => `the step ${name} must be a function`);
  const eventFaults = Object.entries(events).flatMap(([type, schema]) => {
    if (type === SPEC_CHANGED || type.startsWith('xstate.')) return [`the event ${type} is Troupe's own to raise`];
    return typeof schema?.safeParse === 'function' ? [] : [`the event ${type} needs a schema, such as z.object({})`];
  });
  return [...stepFaults, ...eventFaults];
}

export function refusals(machine: AnyStateMachine, steps: object, events: object): string[] {
  if (typeof machine?.resolveState !== 'function') return ['`chart` must be an XState machine'];
  const nodes = allNodes(machine.root);
  if (nodes.length === 1) return ['the chart has no states'];
  return [
    ...new Set([...declarationFaults(steps, events), ...nodes.flatMap((node) => nodeFaults(machine, node, steps))]),
  ];
}
