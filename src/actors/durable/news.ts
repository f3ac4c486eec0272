/** What a change to an object means for its chart. */
import type { KubeObject } from '../../api/types.js';
import { hasBegun } from '../../chart/begun.js';
import { EVENT_PREFIX } from '../../chart/events.js';
import { rawChartOf } from '../../chart/stored.js';
import { same } from '../support/compare.js';

/** Whether the chart was sent an event or restarted, or its stored state was changed. */
export function concernsChart(before: KubeObject, after: KubeObject): boolean {
  const known = before.metadata.annotations;
  const isNew = ([key, text]: [string, string]): boolean => key.startsWith(EVENT_PREFIX) && known?.[key] !== text;
  if (Object.entries(after.metadata.annotations ?? {}).some(isNew)) return true;
  return hasBegun(before) !== hasBegun(after) || !same(rawChartOf(before), rawChartOf(after));
}

/** What is the same in two versions that differ only in their events. */
function apartFromEvents(object: KubeObject): object {
  const others = Object.entries(object.metadata.annotations ?? {}).filter(([key]) => !key.startsWith(EVENT_PREFIX));
  const annotations = Object.fromEntries(others);
  return { ...object, metadata: { ...object.metadata, annotations, resourceVersion: '', managedFields: undefined } };
}

export function differsOnlyInEvents(before: KubeObject, after: KubeObject): boolean {
  return same(apartFromEvents(before), apartFromEvents(after));
}
