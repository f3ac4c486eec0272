import type { JSX } from 'preact';
import { countStates } from '../../summary.js';
import type { TableProps } from '../rows.js';
import { type ShownState, shownState } from '../words.js';
import { LIVE_STATES } from '../../../bus/states.js';

const STATES = LIVE_STATES.flatMap((state): ShownState[] =>
  state === 'ready' ? [state, 'resting', 'paused'] : [state],
);
/** These are rare, or come and go in an instant, so each gets a column when it is first seen, and keeps it. */
const unseen = new Set<string>(['resting', 'paused', 'restarting', 'finalizing']);

export function Controllers({ overview, rows, route, navigate }: TableProps): JSX.Element {
  const counts = countStates(
    overview.replicas.flatMap(({ controllers }) => controllers),
    rows.map(({ status }) => ({ controller: status.controller, state: shownState(status) })),
  );
  for (const row of counts.values()) for (const state of Object.keys(row)) unseen.delete(state);
  const states = STATES.filter((state) => !unseen.has(state));
  // A hand-off is over in a moment, unless there is no API server to take the shard from.
  if (overview.outage && rows.some(({ status }) => status.state === 'released')) states.push('released');
  const choose = (controller: string, state: string, text: string): JSX.Element => {
    const chosen = route.controller === controller && route.state === state;
    return (
      <button
        class={`link ${state}`}
        aria-pressed={chosen}
        aria-label={state ? `${controller}: ${text} ${state}` : controller}
        onClick={() => navigate(chosen ? { controller: '', state: '' } : { controller, state })}
      >
        {text}
      </button>
    );
  };

  return (
    <section class="controllers" aria-label="Controllers">
      <h2>Controllers</h2>
      <table>
        <thead>
          <tr>
            <th>Name</th>
            {states.map((state) => (
              <th class="number">{state}</th>
            ))}
          </tr>
        </thead>
        <tbody>
          {[...counts].map(([controller, row]) => (
            <tr key={controller}>
              <th scope="row">{choose(controller, '', controller)}</th>
              {states.map((state) => (
                <td class={row[state] ? 'number' : 'number zero'} data-state={state}>
                  {row[state] ? choose(controller, state, row[state].toLocaleString()) : 0}
                </td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
    </section>
  );
}
