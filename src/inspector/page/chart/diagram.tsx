import type { JSX } from 'preact';
import { useId } from 'preact/hooks';
import { ANY, type Drawing } from './layout.js';

interface Props {
  drawing: Drawing;
  /** What a screen reader says. */
  title: string;
  /** The class that gives the active states their colour. */
  tone: string;
  labelled: boolean;
  isActive(state: string): boolean;
  wasTaken(from: string, to: string): boolean;
}

export function Diagram({ drawing, title, tone, labelled, isActive, wasTaken }: Props): JSX.Element {
  const { width, height, nodes, frames, edges } = drawing;
  const arrow = useId();
  const kindOf = (id: string): string => (frames.some((frame) => frame.id === id) ? 'node title' : 'node');
  return (
    <svg
      class="chart"
      style={{ '--width': `${width}px` }}
      viewBox={`0 0 ${width} ${height}`}
      role="img"
      aria-label={title}
    >
      <marker
        id={arrow}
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
      {frames.map(({ id, parallel, x, y, width, height }) => (
        <rect
          class={`frame${parallel ? ' parallel' : ''}${isActive(id) ? ` lit ${tone}` : ''}`}
          {...{ x: x - width / 2, y: y - height / 2, width, height, rx: 8 }}
        />
      ))}
      {edges.map(({ from, to, path, label }) => (
        <path class={wasTaken(from, to) ? `edge taken ${tone}` : 'edge'} d={path} marker-end={`url(#${arrow})`}>
          <title>{`${from || 'any state'} to ${to}${labelled ? `: ${label}` : ''}`}</title>
        </path>
      ))}
      {edges
        .filter(({ label }) => label && labelled)
        .map(({ x, y, label }) => (
          <text class="label" x={x} y={y}>
            {label}
          </text>
        ))}
      {nodes.map(({ id, name, description, final, x, y, width, height }) => (
        <g
          class={id === ANY ? 'node any' : `${kindOf(id)}${isActive(id) ? ` lit ${tone}` : ''}`}
          transform={`translate(${x} ${y})`}
        >
          {labelled && <title>{description}</title>}
          <rect {...{ x: -width / 2, y: -height / 2, width, height }} rx={final ? 14 : 5} />
          <text>{name}</text>
        </g>
      ))}
    </svg>
  );
}
