/** Places a chart's states and transitions. */
import { Graph, layout } from '@dagrejs/dagre';
import type { Chart, ChartState } from '../../charts.js';

interface Point {
  x: number;
  y: number;
}

export interface Box extends Point {
  width: number;
  height: number;
}

export interface Drawing {
  width: number;
  height: number;
  nodes: (Box & Pick<ChartState, 'id' | 'name' | 'description' | 'final'>)[];
  /** Around a state that has states inside. That state's own node is its title. */
  frames: (Box & Pick<ChartState, 'id' | 'parallel'>)[];
  edges: (Point & { from: string; to: string; label: string; path: string })[];
}

/** The id of the node for transitions that apply in every state. */
export const ANY = '';

const HEIGHT = 28;

/** Rounds the corners of a route. */
function pathThrough([first, ...rest]: Point[]): string {
  const bends = rest.slice(0, -1).map(({ x, y }, index) => {
    const next = rest[index + 1]!;
    const share = index === rest.length - 2 ? 1 : 0.5;
    return `Q${x} ${y} ${x + (next.x - x) * share} ${y + (next.y - y) * share}`;
  });
  return `M${first!.x} ${first!.y}${bends.join('')}`;
}

function flat(states: ChartState[], parent?: ChartState): { state: ChartState; parent: ChartState | undefined }[] {
  return states.flatMap((state) => [{ state, parent }, ...flat(state.states, state)]);
}

/** With `labelled`, there is room for each transition's label. */
export function draw(chart: Chart, labelled: boolean): Drawing {
  const graph = new Graph({ compound: true, multigraph: true });
  graph.setGraph({
    nodesep: labelled ? 14 : 8,
    edgesep: labelled ? 12 : 4,
    ranksep: labelled ? 18 : 30,
    marginx: 6,
    marginy: 6,
  });
  const description = 'These transitions apply in every state.';
  const any = { id: ANY, name: 'any state', description, final: false, initial: false, parallel: false, states: [] };
  const all = flat([...chart.states, ...(chart.edges.some(({ from }) => from === ANY) ? [any] : [])]);
  const entries = all.flatMap(({ state, parent }) =>
    parent && (state.initial || parent.parallel) ? [{ from: parent.id, to: state.id, labels: [] }] : [],
  );
  const edges = [...entries, ...chart.edges].map(({ from, to, labels }) => ({ from, to, label: labels.join(', ') }));
  // The layout cannot join an edge to a frame, and keeps its nodes in a plain object, so ids get a prefix.
  const node = (id: string): string => `node ${id}`;
  const frame = (id: string): string => `frame ${id}`;
  for (const { state, parent } of all) {
    graph.setNode(node(state.id), { width: state.name.length * 7.5 + 16, height: HEIGHT });
    if (state.states.length) graph.setNode(frame(state.id), {}).setParent(node(state.id), frame(state.id));
    if (parent) graph.setParent((state.states.length ? frame : node)(state.id), frame(parent.id));
  }
  edges.forEach(({ from, to, label }, index) => {
    const size = labelled ? { width: label.length * 6.4, height: 14 } : { width: 2, height: 8 };
    graph.setEdge(node(from), node(to), { ...size, labelpos: 'c' }, String(index));
  });
  layout(graph);
  const boxOf = (id: string): Box => graph.node(id) as Box;
  return {
    ...(graph.graph() as { width: number; height: number }),
    nodes: all.map(({ state }) => ({ ...state, ...boxOf(node(state.id)) })),
    frames: all.flatMap(({ state }) => (state.states.length ? [{ ...state, ...boxOf(frame(state.id)) }] : [])),
    edges: edges.map((edge, index) => {
      const { x, y, points } = graph.edge(node(edge.from), node(edge.to), String(index)) as Point & { points: Point[] };
      return { ...edge, x, y, path: pathThrough(points) };
    }),
  };
}
