/** How two states differ. */
import { STANDARD_CONDITIONS } from '../../../actors/report/status.js';
import { isMap, own } from '../../../api/shapes/shape.js';
import type { KubeObject } from '../../../api/types.js';
import { isItem, same } from '../../../kube/objects/compare.js';
import { type FieldSet, managersOf } from '../../../kube/objects/field-sets.js';
import { formatJson, parseJson } from '../../../kube/objects/json.js';
import type { Mismatch } from '../laws/violation.js';
import { pathText } from '../scenarios/edits.js';
import type { Path } from '../scenarios/scenario.js';
import { type Item, titleOfItem } from './state.js';

/** Paths whose values differ between two plays of one scenario, such as times and passwords. */
export type Noise = Set<string>;

type Change = [path: Path, found: unknown, expected: unknown];

const OWN_MARK = /^([a-z0-9.-]+\.)?troupe\.dev\//;
const ANY_NAME = '*';
const UID = /[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}/g;

function withoutMarks(map: Record<string, string> = {}): object {
  return Object.fromEntries(Object.entries(map).filter(([key]) => !OWN_MARK.test(key)));
}

/** Troupe's own conditions are compared as the readiness. */
function statusIn(object: KubeObject): unknown {
  const status = own(object, 'status');
  if (!isMap(status)) return status;
  const { observedGeneration, conditions, chart, ...fields } = status;
  const others = (Array.isArray(conditions) ? conditions.filter(isMap) : [])
    .filter(({ type }) => !STANDARD_CONDITIONS.includes(String(type)) && !OWN_MARK.test(String(type)))
    .map(({ type, observedGeneration, lastTransitionTime, ...condition }) => [type, condition]);
  return { ...fields, conditions: Object.fromEntries(others), chart: { state: own(chart, 'state') } };
}

function fieldSetsOf(object: KubeObject): FieldSet[] {
  return managersOf(object).flatMap(({ manager, fieldsV1 }) => (manager.startsWith('troupe/') ? [fieldsV1] : []));
}

/** Without what the server assigns, and Troupe's own marks. */
function contentOf(object: KubeObject, hasStatus: boolean): object {
  const { labels, annotations, finalizers, ownerReferences, deletionTimestamp } = object.metadata;
  const owners = ownerReferences?.map(({ kind, name }) => `${kind} ${name}`);
  const metadata = {
    labels: withoutMarks(labels),
    annotations: withoutMarks(annotations),
    finalizers,
    owners,
    deletionTimestamp,
  };
  return {
    ...object,
    metadata,
    status: hasStatus ? (statusIn(object) ?? statusIn({ status: {} } as never)) : undefined,
  };
}

/** `undefined` stands for everything: a field that is managed whole, or no limit at all. */
function setsBelow(sets: FieldSet[] | undefined, key: string | number, values: unknown[]): FieldSet[] | undefined {
  const isIt = (member: string): boolean =>
    typeof key === 'string' ? member === `f:${key}` : /^[kv]:/.test(member) && values.some(isItem(member));
  const below = sets?.flatMap((set) => Object.keys(set).flatMap((member) => (isIt(member) ? [set[member]!] : [])));
  return below?.some((set) => !Object.keys(set).length) ? undefined : below;
}

/** Where no set has a field, only its coming or going counts, and that only with `presence`. */
function* changes(
  found: unknown,
  expected: unknown,
  path: Path,
  sets: FieldSet[] | undefined,
  presence: boolean,
): Generator<Change> {
  if ((sets?.length === 0 && !presence) || same(found, expected)) return;
  const areLists = Array.isArray(found) && Array.isArray(expected);
  // A map that only one side has is told by its fields, since some of them may be noise or be waived.
  const areMaps = [found, expected].every((it) => it === undefined || isMap(it)) && !same(found ?? {}, expected ?? {});
  if (areLists || areMaps) {
    const [a, b] = [found ?? {}, expected ?? {}] as [Record<string, unknown>, Record<string, unknown>];
    for (const name of Object.keys({ ...a, ...b })) {
      const key = areLists ? Number(name) : name;
      yield* changes(a[key], b[key], [...path, key], setsBelow(sets, key, [a[key], b[key]]), presence);
    }
  } else if (sets?.length !== 0 || found === undefined || expected === undefined) yield [path, found, expected];
}

/**
 * Of its own objects, what the controller wrote counts, and no default that the server has added. Of a person's, a value
 * that the controller once overwrote need not come back, but a field that it added must go.
 */
function changesOf(found: Item, expected: Item): Change[] {
  const [ours, theirs] = [found, expected].map(({ object }) => fieldSetsOf(object)) as [FieldSet[], FieldSet[]];
  const hasStatus = [...ours, ...theirs].some((set) => set['f:status']);
  const [a, b] = [found, expected].map(({ object }) => contentOf(object, hasStatus));
  const always = { 'f:metadata': { 'f:owners': {}, 'f:finalizers': {}, 'f:deletionTimestamp': {} }, 'f:status': {} };
  const isOnce = found.isMadeOnce || expected.isMadeOnce;
  const sets = [always, ...(isOnce ? [] : found.isGiven ? theirs : [...ours, ...theirs])];
  return [...changes(a, b, [], sets, found.isGiven)];
}

/** Objects of one id go together. So do others of one kind and place, in their order, if `isUnnamed` says so. */
function paired(found: Item[], expected: Item[], isUnnamed: (item: Item) => boolean): [Item?, Item?][] {
  const unmatched = expected.filter(({ id }) => !found.some((it) => it.id === id));
  const placeOf = ({ object, cluster }: Item): string => `${object.kind} ${object.metadata.namespace} ${cluster}`;
  const pairs = found.map((item): [Item, Item?] => {
    const namesake = expected.find(({ id }) => id === item.id);
    const at = namesake || !isUnnamed(item) ? -1 : unmatched.findIndex((it) => placeOf(it) === placeOf(item));
    return [item, namesake ?? (at < 0 ? undefined : unmatched.splice(at, 1)[0])];
  });
  return [...pairs, ...unmatched.map((item): [undefined, Item] => [undefined, item])];
}

function noiseKey({ object }: Item, other: Item | undefined, path: Path): string {
  const { name } = object.metadata;
  return `${object.kind} ${name === other?.object.metadata.name ? name : ANY_NAME} ${pathText(path)}`;
}

function mismatchOf(item: Item, [path, found, expected]: Change): Mismatch {
  const { object, isGiven, actors } = item;
  return {
    object: titleOfItem(item),
    path: pathText(path),
    found,
    expected,
    kind: object.kind,
    controller: actors[0]?.split(' ')[0],
    isGiven,
  };
}

/** Whether objects of its kind have had other names in two plays of one scenario. */
export function hasLuckyName(item: Item, noise: Noise): boolean {
  return noise.has(noiseKey(item, undefined, ['name']));
}

/** Each uid of one of them is replaced by words that are the same in every play. */
function withPlainUids(items: Item[]): Item[] {
  const words = new Map(
    items.map(({ object: { kind, metadata } }) => [metadata.uid, `(the uid of ${kind} ${metadata.name})`]),
  );
  return items.map((item) => {
    const { uid, ownerReferences, ...metadata } = item.object.metadata;
    const text = formatJson({ ...item.object, metadata });
    const plain = text.replace(UID, (it) => words.get(it) ?? it);
    if (plain === text) return item;
    const object = parseJson<KubeObject>(plain);
    return { ...item, object: { ...object, metadata: { ...object.metadata, uid, ownerReferences } } };
  });
}

/** With `isSameHistory`, a child's field must be there even if its value is noise. */
export function mismatches(found: Item[], expected: Item[], noise: Noise, isSameHistory = false): Mismatch[] {
  return paired(withPlainUids(found), withPlainUids(expected), (it) => hasLuckyName(it, noise)).flatMap(([a, b]) => {
    if (!a || !b) return mismatchOf((a ?? b)!, [[], a && 'exists', b && 'exists']);
    const isNoise = (path: Path): boolean =>
      path.some((_, last) => [b, undefined].some((other) => noise.has(noiseKey(a, other, path.slice(0, last + 1)))));
    const isExcused = ([path, value]: Change): boolean =>
      isNoise(isSameHistory && value === undefined && path[0] !== 'status' ? path.slice(0, -1) : path);
    return changesOf(a, b).flatMap((change) => (isExcused(change) ? [] : mismatchOf(a, change)));
  });
}

/** Takes note of what differs between two plays of one scenario, with other times, uids and random numbers. */
export function addNoise(noise: Noise, first: Item[], second: Item[]): void {
  for (const [a, b] of paired(withPlainUids(first), withPlainUids(second), () => true)) {
    if (!a || !b) continue;
    if (a.id !== b.id) noise.add(noiseKey(a, b, ['name']));
    for (const [path, found, expected] of changesOf(a, b)) {
      const isLuckyKey = (found === undefined || expected === undefined) && typeof path.at(-1) === 'string';
      noise.add(noiseKey(a, b, isLuckyKey ? path.slice(0, -1) : path));
    }
  }
}

/** All that has changed between two moments of one play. */
export function writesBetween(before: Item[], after: Item[]): Mismatch[] {
  const bodyOf = ({ object }: Item): object => {
    const { resourceVersion, generation, managedFields, ...metadata } = object.metadata as object as Record<
      string,
      unknown
    >;
    return { ...object, metadata };
  };
  return paired(after, before, () => false).flatMap(([a, b]) => {
    if (!a || !b) return mismatchOf((a ?? b)!, [[], a && 'exists', b && 'exists']);
    return [...changes(bodyOf(a), bodyOf(b), [], undefined, true)].map((change) => mismatchOf(a, change));
  });
}
