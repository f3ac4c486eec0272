import { Graph, layout } from '@dagrejs/dagre';
import type { JSX } from 'preact';
import { useEffect, useState } from 'preact/hooks';
import type { Chart } from '../charts.js';
import { call } from './state.js';

interface Point {
  x: number;
  y: number;
}

interface Drawing {
  width: number;
  height: number;
  nodes: (Point & { id: string; description: string; final: boolean })[];
  edges: (Point & { from: string; to: string; label: string; path: string })[];
}

const NODE = { width: 84, height: 28 };
const ANY = 'any state';

/** Rounds the corners of a route. */
function pathThrough([first, ...rest]: Point[]): string {
  const bends = rest.slice(0, -1).map(({ x, y }, index) => {
    const next = rest[index + 1]!;
    const share = index === rest.length - 2 ? 1 : 0.5;
    return `Q${x} ${y} ${x + (next.x - x) * share} ${y + (next.y - y) * share}`;
  });
  return `M${first!.x} ${first!.y}${bends.join('')}`;
}

function draw(chart: Chart): Drawing {
  const graph = new Graph().setGraph({ nodesep: 14, edgesep: 12, ranksep: 30, marginx: 6, marginy: 6 });
  const any = { id: ANY, description: 'These transitions apply in every state.', final: false };
  const states = [...chart.states, ...(chart.edges.some(({ from }) => !from) ? [any] : [])];
  const edges = chart.edges.map(({ from, to, labels }) => ({ from: from || ANY, to, label: labels.join(', ') }));
  for (const { id } of states) graph.setNode(id, { ...NODE });
  for (const { from, to } of edges) graph.setEdge(from, to, { width: 8, height: 8, labelpos: 'c' });
  layout(graph);
  return {
    ...(graph.graph() as { width: number; height: number }),
    nodes: states.map((state) => ({ ...state, ...(graph.node(state.id) as Point) })),
    edges: edges.map((edge) => {
      const { x, y, points } = graph.edge(edge.from, edge.to) as Point & { points: Point[] };
      return { ...edge, x, y, path: pathThrough(points) };
    }),
  };
}

let drawn: Drawing | undefined;

/** The object chart, laid out from the machine that the server runs, with the last step and the present state lit. */
export function Statechart({ state, previous }: { state?: string; previous?: string | null }): JSX.Element | null {
  const [drawing, setDrawing] = useState(drawn);
  useEffect(() => {
    if (!drawing) void call<Chart>('chart').then((chart) => setDrawing((drawn = draw(chart))));
  }, [state]);
  if (!drawing) return null;
  const { width, height, nodes, edges } = drawing;

  const exits = edges
    .filter(({ from }) => from === state)
    .map(({ to, label }) => `to ${to} on ${label.replace(/^\[(\w+)]/, '$1')}`);

  return (
    <figure>
      <svg class="chart" viewBox={`0 0 ${width} ${height}`} role="img" aria-label={`Statechart, in the state ${state}`}>
        <marker
          id="arrow"
          viewBox="0 0 8 8"
          refX="8"
          refY="4"
          markerWidth="7"
          markerHeight="7"
          markerUnits="userSpaceOnUse"
          orient="auto"
        >
          <path d="M0 0L8 4L0 8z" />
        </marker>
        {edges.map(({ from, to, path, label }) => (
          <path
            class={from === previous && to === state ? `edge taken ${state}` : 'edge'}
            d={path}
            marker-end="url(#arrow)"
          >
            <title>{`${from} to ${to}: ${label}`}</title>
          </path>
        ))}
        {edges
          .filter(({ from }) => from === ANY)
          .map(({ x, y, label }) => (
            <text class="label" x={x} y={y}>
              {label}
            </text>
          ))}
        {nodes.map(({ id, description, final, x, y }) => (
          <g
            class={id === state ? `node lit ${id}` : id === ANY ? 'node any' : 'node'}
            transform={`translate(${x} ${y})`}
          >
            <title>{description}</title>
            <rect x={-NODE.width / 2} y={-NODE.height / 2} {...NODE} rx={final ? 14 : 5} />
            <text>{id}</text>
          </g>
        ))}
      </svg>
      <figcaption class="dim">
        {nodes.find(({ id }) => id === state)?.description} {exits.length > 0 && `Leaves ${exits.join('; ')}.`}
      </figcaption>
    </figure>
  );
}
