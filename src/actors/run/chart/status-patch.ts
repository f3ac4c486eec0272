/** The two JSON patches that store a chart. Unlike a merge, they keep a `null`. */
import jsonPatch from 'fast-json-patch';
import type { Condition } from '../../../api/resources/resource.js';
import type { KubeObject } from '../../../api/types.js';
import { storedOf } from '../../../chart/stored.js';
import { type Status, statusOf } from '../../report/status.js';
import { ifUnchanged, same } from '../../../kube/objects/compare.js';

function test(path: string, value: unknown): object {
  return { op: 'test', path, value };
}

function add(path: string, value: unknown): object {
  return { op: 'add', path, value };
}

export function wholePatch(before: KubeObject, wanted: Status): object[] {
  return ifUnchanged(before, [add('/status', wanted)]);
}

function conditionChanges(present: Condition[], wanted: Condition[]): object[] {
  return wanted.flatMap((condition) => {
    const index = present.findIndex((other) => other?.type === condition.type);
    if (index < 0) return [add('/status/conditions/-', condition)];
    const path = `/status/conditions/${index}`;
    if (same(present[index], condition)) return [];
    return [test(`${path}/type`, condition.type), { op: 'replace', path, value: condition }];
  });
}

/**
 * Fails if the chart has moved, and with `sameSpec` after an edit, but not for an event that was sent meanwhile. It
 * touches only what differs, so it undoes nothing that someone else has written.
 */
export function narrowPatch(before: KubeObject, wanted: Status, sameSpec: boolean): object[] {
  const present = statusOf(before);
  const changes = Object.entries(wanted).flatMap(([key, value]) => {
    if (value === undefined || same(value, present[key])) return [];
    if (key === 'conditions' && Array.isArray(present.conditions)) {
      return conditionChanges(present.conditions, wanted.conditions!);
    }
    return [add(`/status/${jsonPatch.escapePathComponent(key)}`, value)];
  });
  return [
    test('/metadata/uid', before.metadata.uid),
    test('/status/chart/revision', storedOf(before)!.revision),
    ...(sameSpec ? [test('/metadata/generation', before.metadata.generation)] : []),
    ...changes,
  ];
}
