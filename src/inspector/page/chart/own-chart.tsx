import type { JSX } from 'preact';
import { useMemo } from 'preact/hooks';
import type { ChartDescription } from '../../../api/chart.js';
import type { StatusMessage } from '../../../bus/protocol.js';
import { activePaths } from '../../../chart/states.js';
import { formatLeft, sendCommand, SPEC_PENDING } from '../../chart-words.js';
import type { Chart } from '../../charts.js';
import { isPaused } from '../../summary.js';
import { Diagram } from './diagram.js';
import { Figure } from './figure.js';
import { draw } from './layout.js';
import { shownState } from '../words.js';

interface Props {
  chart: ChartDescription;
  shape: Chart;
  status: StatusMessage;
  now: number;
  copy(text: string): void;
}

/** The controller's durable chart. The page cannot send an event, so it gives the command that does. */
export function OwnChart({ chart, shape, status, now, copy }: Props): JSX.Element {
  const drawing = useMemo(() => draw(shape, true), [JSON.stringify(shape)]);
  const active = activePaths(chart.value);
  return (
    <section aria-label="Chart">
      <h3>Chart</h3>
      <dl>
        {chart.specPending && [<dt>Spec</dt>, <dd>{SPEC_PENDING}</dd>]}
        {chart.timers.map(({ name, deadline }) => [
          <dt>Timer</dt>,
          <dd title={deadline}>
            {name}: {formatLeft(deadline, now, isPaused(status))}
          </dd>,
        ])}
        {chart.steps.map(({ name }) => [<dt>Step</dt>, <dd>{name}</dd>])}
        {chart.queued > 0 && [<dt>Queued</dt>, <dd>{chart.queued} events</dd>]}
        {chart.accepts.map((accepted) => {
          const command = sendCommand(status, accepted, chart.generation);
          return [
            <dt>Accepts</dt>,
            <dd>
              <code>{command}</code> {accepted.guarded && <span class="dim">if its guard allows </span>}
              <button aria-label={`Copy the command for ${accepted.type}`} onClick={() => copy(command)}>
                Copy
              </button>
            </dd>,
          ];
        })}
      </dl>
      <Figure
        state={chart.state}
        diagram={() => (
          <Diagram
            drawing={drawing}
            title={`The controller's chart, in the state ${chart.state}`}
            tone={shownState(status)}
            labelled
            isActive={(id) => active.has(id)}
            wasTaken={() => false}
          />
        )}
      />
      <details>
        <summary>Context</summary>
        <pre tabIndex={0}>{JSON.stringify(chart.context, undefined, 2)}</pre>
      </details>
    </section>
  );
}
