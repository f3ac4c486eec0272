import type { JSX } from 'preact';
import { useMemo, useState } from 'preact/hooks';
import { isIn } from '../../../chart/states.js';
import type { Chart } from '../../charts.js';
import { type Entry, formatCauses, formatWrites, GAPS, outcomeOf, type RunEntry } from '../../story.js';
import type { Past } from '../../updates.js';
import { Diagram } from '../chart/diagram.js';
import { Figure } from '../chart/figure.js';
import { draw } from '../chart/layout.js';
import { Mark } from '../mark.js';
import { useAnswer } from '../state.js';
import { clockTime, shownState, stateName } from '../words.js';

type Transition = Extract<Entry, { type: 'transition' }>;

/** The chart's shape comes from a replica, so it is there for a deleted object too. */
function ChartThen({ entry: { state, time, status }, now }: { entry: Transition; now: number }): JSX.Element {
  const query = new URLSearchParams({ controller: status.controller });
  const { value: shape, error } = useAnswer<Chart>(`shape?${query}`, '', now);
  const drawing = useMemo(() => shape && draw(shape, true), [shape]);
  if (!drawing) return <p class="dim">{error ?? 'Asking a replica for the chart…'}</p>;
  const isKnown = state.split(',').every((leaf) => drawing.nodes.some(({ id }) => id === leaf));
  const title = `The chart at ${clockTime(time)}, in the state ${state}`;
  const isActive = (id: string): boolean => isIn(state, id);
  return (
    <Figure
      state={state}
      diagram={() => <Diagram {...{ drawing, title, isActive }} tone="resting" labelled wasTaken={() => false} />}
    >
      <figcaption>{isKnown ? title : `${title}, which the chart no longer has`}.</figcaption>
    </Figure>
  );
}

function Run({ entry }: { entry: RunEntry }): JSX.Element {
  const { status, runs } = entry;
  return (
    <>
      <td class={shownState(status)}>{stateName(status)}</td>
      <td class="wide">
        {formatCauses(entry)}
        {runs > 1 && `, until ${clockTime(status.time)}`}
        <div>{outcomeOf(status)}</div>
        {formatWrites(entry).map((line) => (
          <div class="dim">{line}</div>
        ))}
      </td>
    </>
  );
}

function Aside({ entry }: { entry: Extract<Entry, { type: 'move' | 'gap' }> }): JSX.Element {
  if (entry.type === 'gap') return <td colSpan={2}>{GAPS[entry.reason]}</td>;
  return (
    <td colSpan={2}>
      moved from <Mark replica={entry.from} /> to <Mark replica={entry.status.replica} />
    </td>
  );
}

const keyOf = ({ time, state, event }: Transition): string => `${time} ${state} ${event}`;

/** The latest first. Choosing a transition shows the chart as it was then. */
export function Timeline({ past, now }: { past: Past; now: number }): JSX.Element {
  const [chosen, choose] = useState<string>();
  const rows = past.entries.toReversed().flatMap((entry, index, { length }) => {
    const time = (
      <td class="dim" title={entry.time}>
        {clockTime(entry.time)}
      </td>
    );
    if (entry.type !== 'transition') {
      return (
        <tr key={length - index} class={entry.type === 'run' ? '' : 'move'}>
          {time}
          {entry.type === 'run' ? <Run entry={entry} /> : <Aside entry={entry} />}
        </tr>
      );
    }
    const isChosen = chosen === keyOf(entry);
    return [
      <tr key={length - index}>
        {time}
        <td>chart</td>
        <td class="wide">
          <button aria-expanded={isChosen} onClick={() => choose(isChosen ? undefined : keyOf(entry))}>
            {entry.state}
          </button>{' '}
          on {entry.event}
        </td>
      </tr>,
      isChosen && (
        <tr key={chosen}>
          <td class="then" colSpan={3}>
            <ChartThen entry={entry} now={now} />
          </td>
        </tr>
      ),
    ];
  });
  return (
    <>
      <table class="timeline" aria-label="Timeline">
        <tbody>{rows}</tbody>
      </table>
      <p class="dim">
        {past.begins
          ? `The group's history begins at ${clockTime(past.begins)}.`
          : `There is no history, since ${past.problem}. This is what the dashboard has heard.`}
      </p>
    </>
  );
}
