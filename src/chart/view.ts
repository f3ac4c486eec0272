/** `ctx.chart`. */
import { matchesState, type StateValue } from 'xstate';
import type { ChartView } from '../api/chart.js';
import type { KubeObject } from '../api/types.js';
import { refuseIfLost } from './begun.js';
import type { Chart } from './definition.js';
import { begin } from './engine.js';
import { revive } from './revive.js';
import { contextOf } from './snapshot.js';
import { activePaths } from './states.js';
import { rawChartOf, type Stored, storedOf } from './stored.js';

export function viewOf(stored: Stored, object: KubeObject): ChartView {
  const { state, value } = stored;
  const matches = (wanted: StateValue): boolean =>
    typeof wanted === 'string' ? activePaths(value).has(wanted) : matchesState(wanted, value);
  return { state, value, context: Object.freeze(contextOf(stored, object)), matches };
}

function lastStored(chart: Chart, object: KubeObject): Stored {
  const raw = rawChartOf(object);
  const at = { object, now: Date.now() };
  if (raw === undefined) refuseIfLost(object);
  try {
    return (raw === undefined ? begin(chart, at) : revive(chart, raw, at)).stored;
  } catch (error) {
    const found = storedOf(object);
    if (!found) throw error;
    return found;
  }
}

/** For `finalize`. A state that cannot be read hinders a deletion only if `finalize` looks at it. */
export function lastViewOf(chart: Chart, object: KubeObject): ChartView {
  let opened: ChartView | undefined;
  const view = (): ChartView => (opened ??= viewOf(lastStored(chart, object), object));
  return {
    get state() {
      return view().state;
    },
    get value() {
      return view().value as StateValue;
    },
    get context() {
      return view().context;
    },
    matches: (state) => view().matches(state),
  };
}
