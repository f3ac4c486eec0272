/** The patch formats. None changes its argument. */
import jsonPatch, { type Operation } from 'fast-json-patch';
import { fieldShape, isMap, type Shape } from '../../api/shapes/shape.js';
import { formatJson } from '../../kube/objects/json.js';

type Json = Record<string, unknown>;

/** What each item is called in a field set, unless the list is one value to whoever merges it. */
export function membersOf(list: readonly unknown[], shape: Shape | undefined): string[] | undefined {
  if (shape?.['x-kubernetes-list-type'] === 'set') return list.map((item) => `v:${formatJson(item)}`);
  const keys = shape?.['x-kubernetes-list-map-keys']?.toSorted();
  if (!keys || !list.every(isMap)) return undefined;
  const keyOf = (item: Json): Json =>
    Object.fromEntries(keys.map((key) => [key, item[key] ?? fieldShape(shape!.items, key)?.default]));
  return list.map((item) => `k:${formatJson(keyOf(item))}`);
}

export function isAtomicMap(shape: Shape | undefined): boolean {
  return shape?.['x-kubernetes-map-type'] === 'atomic';
}

function mergedByKey(target: unknown[], patch: unknown[], shape: Shape, applies: boolean): unknown[] {
  const present = membersOf(target, shape) ?? [];
  const places = membersOf(patch, shape)!.map((member) => present.indexOf(member));
  const items = patch.map((item, index) => merged(target[places[index]!], item, shape.items, applies));
  // The named items take the order of the patch, in the places that they had.
  const unplaced = [...items];
  const all = [...target.map((item, place) => (places.includes(place) ? unplaced.shift() : item)), ...unplaced];
  return all.filter((item) => (item as Json).$patch !== 'delete');
}

/** A merge patch. With a `shape` it is strategic, and merges lists by their keys. An apply also replaces atomic maps. */
export function merged<T>(target: T | undefined, patch: unknown, shape?: Shape, applies = false): T {
  if (Array.isArray(patch) && membersOf(patch, shape))
    return mergedByKey(Array.isArray(target) ? target : [], patch, shape!, applies) as T;
  if (!isMap(patch)) return patch as T;
  const result: Json = isMap(target) && !(applies && isAtomicMap(shape)) ? { ...target } : {};
  for (const [key, value] of Object.entries(patch)) {
    if (value === null && !(applies && fieldShape(shape, key)?.nullable)) delete result[key];
    else if (value !== undefined) result[key] = merged(result[key], value, fieldShape(shape, key), applies);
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
