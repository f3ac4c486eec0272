/** Decides, without a request, that an apply would change nothing. A "no" may be wrong; a "yes" must not be. */
import { isMap } from '../../api/shapes/shape.js';
import type { KubeObject, Manifest } from '../../api/types.js';
import { type FieldSet, membersOf } from './field-sets.js';
import { outlineOf } from './outline.js';

type Json = Record<string, unknown>;

export function definedKeys(map: Json): string[] {
  return Object.keys(map).filter((key) => map[key] !== undefined);
}

/** Equality as JSON, in which `undefined` is absence. */
export function same(a: unknown, b: unknown): boolean {
  if (a === b) return true;
  if (Array.isArray(a)) return Array.isArray(b) && a.length === b.length && a.every((item, i) => same(item, b[i]));
  if (!isMap(a) || !isMap(b)) return false;
  const keys = definedKeys(a);
  return keys.length === definedKeys(b).length && keys.every((key) => Object.hasOwn(b, key) && same(a[key], b[key]));
}

/** Tests for the list item that a member of a field set stands for. */
export function isItem(member: string): (item: unknown) => boolean {
  const key: unknown = JSON.parse(member.slice(2));
  if (member[0] === 'v') return (item) => same(item, key);
  const names = Object.keys(key as Json);
  return (item) => {
    if (!isMap(item)) return false;
    for (const name of names) if (item[name] !== (key as Json)[name]) return false;
    return true;
  };
}

/** The server fills in a part of a key that was left out, such as a port's protocol. */
export function placeIn(desired: unknown[], member: string, isIt = isItem(member)): number {
  const exact = desired.findIndex(isIt);
  if (exact >= 0 || member[0] === 'v') return exact;
  const key = Object.entries(JSON.parse(member.slice(2)) as Json);
  return desired.findIndex((item) => isMap(item) && key.every(([name, value]) => (item[name] ?? value) === value));
}

function holdsList(desired: unknown[], live: unknown, managed: FieldSet, exact: boolean): boolean {
  const members = membersOf(managed);
  if (!Array.isArray(live) || members.length !== desired.length) return false;
  const positions: number[] = [];
  for (const member of members) {
    const isIt = isItem(member);
    const wanted = placeIn(desired, member, isIt);
    const found = live.findIndex(isIt);
    // A create may have stored two items with one key.
    if (wanted < 0 || found < 0 || found !== live.findLastIndex(isIt) || wanted in positions) return false;
    if (!holds(desired[wanted], live[found], managed[member]!, exact)) return false;
    positions[wanted] = found;
  }
  // Order matters, in `env` for one.
  return positions.every((position, i) => i === 0 || position > positions[i - 1]!);
}

/** Unless it is `exact`, the manager may have more fields than are desired, or fewer. */
function holds(desired: unknown, live: unknown, managed: FieldSet, exact: boolean): boolean {
  const members = membersOf(managed);
  // A leaf is owned whole. The server does not store an empty map or list.
  if (!members.length) return live === undefined ? same(desired, {}) || same(desired, []) : same(desired, live);
  if (Array.isArray(desired)) return members[0]![0] !== 'f' && holdsList(desired, live, managed, exact);
  if (!isMap(desired) || !isMap(live)) return false;
  const keys = definedKeys(desired);
  if (exact && keys.length !== members.length) return false;
  for (const key of keys) {
    const below = managed[`f:${key}`];
    if ((exact && !below) || !holds(desired[key], live[key], below ?? {}, exact)) return false;
  }
  return true;
}

/** An object, and what its manager has in it. */
interface Owned {
  object: KubeObject;
  managed: string | undefined;
  outline: string | undefined;
}

/** Whether the object was created from a manifest with other fields, which an apply would therefore not remove. */
export function hasOutgrown(desired: Manifest, { outline }: Owned): boolean {
  return outline !== undefined && outline !== outlineOf(desired);
}

/** Whether the object has the desired values, and no field that an earlier manifest had and this one lacks. */
export function isApplied(desired: Manifest, owned: Owned): boolean {
  const { apiVersion, kind, metadata, ...body } = desired;
  const { name, namespace, ...meta } = metadata;
  const { object, managed, outline } = owned;
  if (managed === undefined || hasOutgrown(desired, owned)) return false;
  return holds({ ...body, metadata: meta }, object, JSON.parse(managed) as FieldSet, outline === undefined);
}

/** The object without what changes on its own. */
export function declaredPart(object: { metadata: { resourceVersion: string; generation?: unknown } }): object {
  const { resourceVersion, generation, ...metadata } = object.metadata;
  return { ...object, metadata, status: undefined };
}

/** The merge patch that removes from each `exclusive` map of `live` the keys that `desired` lacks, if there are any. */
export function extraKeysPatch(desired: object, live: object, exclusive: readonly string[]): Json | undefined {
  let patch: Json | undefined;
  for (const path of exclusive) {
    const names = path.split('.');
    const wanted = mapAt(desired, names);
    const found = mapAt(live, names);
    const extra = Object.keys(found).filter((key) => !Object.hasOwn(wanted, key) || wanted[key] === undefined);
    if (!extra.length) continue;
    const parent = names.slice(0, -1).reduce((node, name) => (node[name] ??= {}) as Json, (patch ??= {}));
    parent[names.at(-1)!] = Object.fromEntries(extra.map((key) => [key, null]));
  }
  return patch;
}

/** The merge patch that turns `from` into `to`. */
export function mergePatch(from: unknown, to: unknown): unknown {
  if (!isMap(from) || !isMap(to)) return to ?? null;
  const changed = Object.keys({ ...from, ...to }).filter((key) => !same(from[key], to[key]));
  return Object.fromEntries(changed.map((key) => [key, mergePatch(from[key], to[key])]));
}

/** `unsure`: only the API server can tell. */
export type Effect = 'none' | 'unsure' | 'change';

/** What a merge patch would do to `target`. Unless that is `whole`, a field that it lacks may exist all the same. */
export function patchEffect(target: unknown, patch: unknown, whole: boolean): Effect {
  if (patch === undefined) return 'none';
  if (!isMap(patch)) {
    if (!same(target ?? null, patch)) return 'change';
    return whole || typeof patch !== 'object' ? 'none' : 'unsure';
  }
  if (!isMap(target) && (target ?? undefined) !== undefined) return 'change';
  const keys = definedKeys(patch);
  // The server keeps an empty map in some places, such as `selfSigned: {}`, and drops it in others.
  if (!keys.length) return isMap(target) ? 'none' : 'unsure';
  const effects = keys.map((key) => patchEffect(isMap(target) ? target[key] : undefined, patch[key], whole));
  return (['change', 'unsure'] as const).find((effect) => effects.includes(effect)) ?? 'none';
}

function mapAt(root: object, names: readonly string[]): Json {
  const map = names.reduce<unknown>((node, name) => (isMap(node) ? node[name] : undefined), root);
  return isMap(map) ? map : {};
}

/** A JSON patch that fails if the object has changed at all. */
export function ifUnchanged({ metadata }: Pick<KubeObject, 'metadata'>, operations: readonly object[]): object[] {
  return [{ op: 'test', path: '/metadata/resourceVersion', value: metadata.resourceVersion }, ...operations];
}
