import type { AnyStateMachine, AnyStateNode, AnyTransitionDefinition } from 'xstate';
import { nameOf } from '../machines/definition.js';

export interface ChartState {
  /** The dotted path from the root. */
  id: string;
  /** Its key. That of a history state says so. */
  name: string;
  description: string;
  final: boolean;
  initial: boolean;
  parallel: boolean;
  states: ChartState[];
}

/** All the transitions from one state to another. `from` is `''` for those that apply in any state. */
interface ChartEdge {
  from: string;
  to: string;
  labels: string[];
}

export interface Chart {
  states: ChartState[];
  edges: ChartEdge[];
}

function labelOf(transition: AnyTransitionDefinition): string {
  const { eventType, guard } = transition;
  const builtIn = /^xstate\.(done|error|after)\./.exec(eventType)?.[1];
  const event = 'delay' in transition ? `after ${String(transition.delay)}` : (builtIn ?? eventType);
  return [event, guard && `[${nameOf(guard)}]`].filter(Boolean).join(' ');
}

/** The states and transitions of a machine as XState resolved them, for drawing. */
export function chartOf(machine: AnyStateMachine): Chart {
  const edges = new Map<string, ChartEdge>();
  const idOf = (node: AnyStateNode): string => node.path.join('.');

  function visit(node: AnyStateNode): ChartState {
    for (const transition of [...[...node.transitions.values()].flat(), ...(node.always ?? [])]) {
      for (const target of transition.target ?? []) {
        const [from, to] = [idOf(node), idOf(target)];
        const edge = edges.get(`${from} ${to}`) ?? { from, to, labels: [] };
        edge.labels = [...new Set([...edge.labels, labelOf(transition)])].filter(Boolean);
        edges.set(`${from} ${to}`, edge);
      }
    }
    return {
      id: idOf(node),
      name: node.type === 'history' ? `${node.key} (history)` : node.key,
      description: node.description ?? '',
      final: node.type === 'final',
      initial: node.parent?.type === 'compound' && node.parent.initial.target.includes(node),
      parallel: node.type === 'parallel',
      states: Object.values<AnyStateNode>(node.states).map(visit),
    };
  }

  return { states: visit(machine.root).states, edges: [...edges.values()] };
}

const KEYWORD = /^(as|class|classDef|click|default|direction|end|href|note|scale|state|stateDiagram|style)$/i;

export function toMermaid({ states, edges }: Chart): string {
  const tokens = new Map([['', 'any_state']]);
  const token = (id: string): string => {
    let free = tokens.get(id) ?? id.replace(/\W/g, '_');
    while (!tokens.has(id) && (KEYWORD.test(free) || [...tokens.values()].includes(free))) free += '_';
    tokens.set(id, free);
    return free;
  };
  const text = (label: string): string => label.replace(/[^\w ,.[\]-]/g, (sign) => `#${sign.charCodeAt(0)};`);
  const declare = (siblings: ChartState[], indent: string, regions = false): string[] =>
    siblings.flatMap(({ id, name, initial, final, parallel, states: children }, index) => [
      ...(regions && index ? [`${indent}--`] : []),
      ...(token(id) === name ? [] : [`${indent}state "${text(name)}" as ${token(id)}`]),
      ...(initial ? [`${indent}[*] --> ${token(id)}`] : []),
      ...(children.length
        ? [`${indent}state ${token(id)} {`, ...declare(children, `${indent}  `, parallel), `${indent}}`]
        : []),
      ...(final ? [`${indent}${token(id)} --> [*]`] : []),
    ]);
  return [
    'stateDiagram-v2',
    ...declare(states, '  '),
    ...(edges.some(({ from }) => !from) ? ['  state "any state" as any_state'] : []),
    ...edges.map(
      ({ from, to, labels }) =>
        `  ${token(from)} --> ${token(to)}${labels.length ? `: ${text(labels.join(', '))}` : ''}`,
    ),
  ].join('\n');
}
