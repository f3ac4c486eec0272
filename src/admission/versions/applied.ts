/**
 * Server-side apply converts the union of the old object and the new one, and removes what does not come back. If that
 * union is kept in another form than the result, it removes fields that the client has just applied.
 */
import { isDeepStrictEqual } from 'node:util';
import { isMap, own } from '../../api/shapes/shape.js';
import type { KubeObject } from '../../api/types.js';
import { formatJson } from '../../kube/objects/json.js';

/** Looks up steps of `managedFields` in a value: `f:` and a field's name, or `k:` and the keys of a list's item. */
function finder(value: unknown, steps: string[]): (step: string) => unknown {
  if (!Array.isArray(value)) return (step) => (step.startsWith('f:') ? own(value, step.slice(2)) : undefined);
  const keysIn = (step = ''): object => (step.startsWith('k:') ? (JSON.parse(step.slice(2)) as object) : {});
  const names = Object.keys(keysIn(steps.find((step) => step.startsWith('k:'))));
  const idOf = (item: unknown): string => formatJson(names.map((name) => own(item, name)));
  const items = new Map(value.map((item: unknown) => [idOf(item), item]));
  return (step) => (step.startsWith('k:') ? items.get(idOf(keysIn(step))) : undefined);
}

function isMissing(managed: unknown, before: unknown, after: unknown): boolean {
  if (before === undefined || isDeepStrictEqual(before, after)) return false;
  if (after === undefined) return true;
  const steps = isMap(managed) ? Object.keys(managed) : [];
  const [inBefore, inAfter] = [finder(before, steps), finder(after, steps)];
  return steps.some((step) => isMissing(own(managed, step), inBefore(step), inAfter(step)));
}

/** Whether a field of the spec has gone although its manager still applies it. */
export function losesAppliedFields(object: KubeObject, old: KubeObject): boolean {
  const entries = (own(object.metadata, 'managedFields') ?? []) as Record<string, unknown>[];
  return entries
    .filter(({ operation, apiVersion }) => operation === 'Apply' && apiVersion === object.apiVersion)
    .some(({ fieldsV1 }) => isMissing(own(fieldsV1, 'f:spec'), own(old, 'spec'), own(object, 'spec')));
}
