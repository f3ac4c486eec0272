/** What a change to an actor's own object asks of it, and what to call that change. */
import { isPaused } from '../../api/identity.js';
import type { Cause, KubeObject } from '../../api/types.js';
import type { Chart } from '../../chart/definition.js';
import { readEvent } from '../../chart/events.js';
import { same } from '../../kube/objects/compare.js';
import { type Intent, wakes } from '../../machines/wake.js';
import { concernsThings } from '../external/record.js';
import { concernsChart, newEventIn } from '../run/chart/news.js';

const changed = (detail: string): Cause => ({ type: 'changed', detail });
const CAUSES = {
  paused: changed('paused'),
  resumed: changed('resumed'),
  edited: changed('edited'),
  labels: changed('labels'),
  annotations: changed('annotations'),
};

function isEdited(before: KubeObject, after: KubeObject): boolean {
  if (after.metadata.generation !== undefined) return after.metadata.generation !== before.metadata.generation;
  const bodyOf = (object: KubeObject): object => ({ ...object, metadata: undefined, status: undefined });
  return !same(bodyOf(before), bodyOf(after));
}

export function intentOf(before: KubeObject, after: KubeObject, hasChart: boolean, hasThings: boolean): Intent {
  if ((hasChart && concernsChart(before, after)) || (hasThings && concernsThings(before, after))) return 'order';
  const deleted = after.metadata.deletionTimestamp !== before.metadata.deletionTimestamp;
  if (deleted || isPaused(before) !== isPaused(after)) return 'order';
  return isEdited(before, after) ? 'edit' : 'change';
}

export function causeOf(before: KubeObject | undefined, after: KubeObject, chart: Chart | undefined): Cause {
  if (after.metadata.deletionTimestamp && !before?.metadata.deletionTimestamp) return wakes.deleted.cause;
  if (!before) return wakes.changed.cause;
  if (isPaused(before) !== isPaused(after)) return isPaused(after) ? CAUSES.paused : CAUSES.resumed;
  if (isEdited(before, after)) return CAUSES.edited;
  const sent = chart && newEventIn(before, after);
  if (sent !== undefined) {
    // Only a declared type is shown, since the annotation may hold anything.
    const read = readEvent(sent, chart!.events);
    return changed('event' in read ? `the event ${read.event.type}` : 'an event');
  }
  if (!same(before.metadata.labels, after.metadata.labels)) return CAUSES.labels;
  return same(before.metadata.annotations, after.metadata.annotations) ? wakes.changed.cause : CAUSES.annotations;
}
