/** The patch formats, as far as a server without schemas can follow them. None changes its argument. */
import jsonPatch, { type Operation } from 'fast-json-patch';
import { isMap } from '../../api/shape.js';
import { isItem } from '../../kube/objects/compare.js';
import type { FieldSet } from '../../kube/objects/field-sets.js';

type Json = Record<string, unknown>;

/** What the built-in kinds merge their lists by, in the order in which to try them. */
const LIST_KEYS = ['uid', 'mountPath', 'containerPort', 'port', 'name', 'type'];

/** Each item's member of a field set, if the list has a key. */
function membersOf(list: unknown[]): string[] | undefined {
  const valuesOf = (key: string): unknown[] => list.map((item) => (isMap(item) ? item[key] : undefined));
  const key = list.length ? LIST_KEYS.find((it) => !valuesOf(it).includes(undefined)) : undefined;
  if (!key || new Set(valuesOf(key)).size < list.length) return undefined;
  return valuesOf(key).map((value) => `k:${JSON.stringify({ [key]: value })}`);
}

function mergedByKey(target: unknown[], patch: unknown[], members: string[]): unknown[] {
  const places = members.map((member) => target.findIndex(isItem(member)));
  const items = patch.map((item, index) => merged(target[places[index]!], item, true));
  // The named items take the order of the patch, in the places that they had.
  const unplaced = [...items];
  const all = [...target.map((item, place) => (places.includes(place) ? unplaced.shift() : item)), ...unplaced];
  return all.filter((item) => (item as Json).$patch !== 'delete');
}

/** A merge patch. With `byKey` it is strategic, and merges the lists that have a key. */
export function merged<T>(target: T | undefined, patch: unknown, byKey = false): T {
  const members = byKey && Array.isArray(patch) && membersOf(patch);
  if (members) return mergedByKey(Array.isArray(target) ? target : [], patch, members) as T;
  if (!isMap(patch)) return patch as T;
  const result: Json = isMap(target) ? { ...target } : {};
  for (const [key, value] of Object.entries(patch)) {
    if (value === null) delete result[key];
    else if (value !== undefined) result[key] = merged(result[key], value, byKey);
  }
  return result as T;
}

/** `undefined` if a test fails, or a path leads nowhere. */
export function jsonPatched<T>(target: T, operations: Operation[]): T | undefined {
  try {
    return jsonPatch.applyPatch(structuredClone(target), operations, true).newDocument;
  } catch {
    return undefined;
  }
}

/** What a manager owns after applying this. */
export function fieldsOf(applied: unknown, byKey: boolean): FieldSet {
  const members = byKey && Array.isArray(applied) && membersOf(applied);
  if (members) return Object.fromEntries(members.map((member, index) => [member, fieldsOf(applied[index], byKey)]));
  if (!isMap(applied)) return {};
  return Object.fromEntries(Object.entries(applied).map(([key, value]) => [`f:${key}`, fieldsOf(value, byKey)]));
}

/** Drops what a manager owned and owns no more. `undefined` if nothing is left. */
export function pruned(target: unknown, owned: FieldSet, kept: FieldSet | undefined): unknown {
  const members = Object.keys(owned);
  if (!members.length) return kept || (isMap(target) && Object.keys(target).length) ? target : undefined;
  const left = Array.isArray(target)
    ? target.flatMap((item) => {
        const member = members.find((it) => isItem(it)(item));
        return !member ? [item] : kept?.[member] ? [pruned(item, owned[member]!, kept[member])] : [];
      })
    : Object.fromEntries(
        Object.entries(target ?? {})
          .map(([key, value]) => [
            key,
            owned[`f:${key}`] ? pruned(value, owned[`f:${key}`]!, kept?.[`f:${key}`]) : value,
          ])
          .filter(([, value]) => value !== undefined),
      );
  return Object.keys(left).length ? left : undefined;
}
