/** What a change to an object means for its chart. */
import type { KubeObject } from '../../../api/types.js';
import { hasBegun } from '../../../chart/begun.js';
import { EVENT_PREFIX } from '../../../chart/events.js';
import { rawChartOf } from '../../../chart/stored.js';
import { same } from '../../../kube/objects/compare.js';

/** The text of an event that has come. */
export function newEventIn(before: KubeObject, after: KubeObject): string | undefined {
  const known = before.metadata.annotations;
  const isNew = ([key, text]: [string, string]): boolean => key.startsWith(EVENT_PREFIX) && known?.[key] !== text;
  return Object.entries(after.metadata.annotations ?? {}).find(isNew)?.[1];
}

/** Whether the chart was sent an event or restarted, or its stored state was changed. */
export function concernsChart(before: KubeObject, after: KubeObject): boolean {
  if (newEventIn(before, after) !== undefined) return true;
  return hasBegun(before) !== hasBegun(after) || !same(rawChartOf(before), rawChartOf(after));
}

/** Whether two versions are the same, apart from the annotations whose keys `pass`. */
export function differsOnlyIn(before: KubeObject, after: KubeObject, pass: (key: string) => boolean): boolean {
  const restOf = ({ metadata, ...body }: KubeObject): object => {
    const annotations = Object.fromEntries(Object.entries(metadata.annotations ?? {}).filter(([key]) => !pass(key)));
    return { ...body, metadata: { ...metadata, annotations, resourceVersion: undefined, managedFields: undefined } };
  };
  return same(restOf(before), restOf(after));
}

export function differsOnlyInEvents(before: KubeObject, after: KubeObject): boolean {
  return differsOnlyIn(before, after, (key) => key.startsWith(EVENT_PREFIX));
}
