import type { JSX } from 'preact';
import { formatAge } from '../summary.js';
import { isUnheard, type Overview } from '../updates.js';
import { markOf } from './mark.js';
import type { Live } from './state.js';
import { clockTime, OUTAGES } from './words.js';

/** What the replicas that do not reach the API server say of it. */
function apiProblem({ replicas }: Overview, isOutage: boolean): string {
  const cutOff = replicas.filter(({ silent, apiOutage }) => apiOutage && !silent);
  if (!cutOff.length) return '';
  const { problem } = cutOff[0]!.apiOutage!;
  const marks = cutOff.map(({ replica }) => markOf(replica).text).join(', ');
  return isOutage ? `The last try: ${problem}.` : `${OUTAGES['api-server'].title} ${marks}: ${problem}.`;
}

/** What is wrong with the page's own view. */
export function Banner({ live: { outage, overview, actors }, now }: { live: Live; now: number }): JSX.Element | null {
  const refusal = overview?.refusal && `NATS refused a request: ${overview.refusal}.`;
  const unheard = isUnheard(outage);
  const problem = overview && !unheard && apiProblem(overview, Boolean(outage));
  if (!outage && !refusal && !problem) return null;
  const words = outage && OUTAGES[outage.culprit];
  const known = outage && (actors.size > 0 || Boolean(overview?.replicas.length));
  const lead = unheard ? 'This is the last known view, from' : 'It fell silent at';
  return (
    <p class="banner">
      <span role="alert">
        {words && <b>{words.title}. </b>}
        {[refusal || words?.advice, problem].filter(Boolean).join(' ')}
        {known && ` ${lead} ${clockTime(outage.since)}`}
      </span>
      {known && `, ${formatAge(outage.since, now)} ago.`}
    </p>
  );
}
