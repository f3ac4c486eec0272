/** What observers are told of a chart. It comes from the cached object, so a resting chart costs nothing. */
import type { ChartDescription } from '../api/chart.js';
import type { KubeObject } from '../api/types.js';
import { definitionOf } from '../machines/definition.js';
import { acceptedIn } from './accepted.js';
import type { Chart } from './definition.js';
import { waitingEvents } from './receipts.js';
import { isKnown } from './revive.js';
import { isSpecPending } from './spec.js';
import { isPending, KEPT_TRANSITIONS, storedOf } from './stored.js';

export function describeChart(chart: Chart, object: KubeObject | undefined): ChartDescription | undefined {
  const stored = storedOf(object);
  if (!stored) return undefined;
  const { state, value, context, timers = [], steps = [], transitions = [] } = stored;
  return {
    state,
    value,
    context,
    generation: stored.generation,
    specPending: isSpecPending(stored),
    timers: timers
      .filter(isPending)
      .map(({ name, state, event, deadline }) => ({ name: name || (event?.type ?? ''), state, deadline }))
      .sort((a, b) => Date.parse(a.deadline) - Date.parse(b.deadline)),
    steps: steps.filter(isPending).map(({ name, state, key }) => ({ name, state, key })),
    accepts: isKnown(chart, stored) ? acceptedIn(chart, value) : [],
    queued: waitingEvents(stored, object!).length,
    transitions: transitions.slice(-KEPT_TRANSITIONS),
    definition: definitionOf(chart.source),
  };
}
