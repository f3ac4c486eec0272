/** What a conversion loses, and how it is put back into an object that may have been edited since. */
import { hash } from 'node:crypto';
import { isDeepStrictEqual } from 'node:util';
import { z } from 'zod';
import { fieldShape, isMap, own, type Shape } from '../../api/shapes/shape.js';

/**
 * An item of a list: its place, and digests of its content and of its key. Without a key it needs short digests of all
 * items: each item of a short list has them in `all`, and one item of a long list has them in `roster`.
 */
const itemSchema = z.object({
  index: z.int(),
  seen: z.string(),
  key: z.string().optional(),
  all: z.array(z.string()).optional(),
  roster: z.string().optional(),
});

const MAX_SHORT_LIST = 64;
/** In a longer list without keys, an item that is edited is not recognised. */
const MAX_ROSTER = 4096;
const ROSTER_DIGITS = 6;

export interface Loss {
  path: (string | Item)[];
  /** A digest of what came back in place of `kept`. If something else comes back, that is an edit, and wins. */
  seen?: string;
  kept?: unknown;
  /** For a list that came back shorter: the places in `kept` of the items that did not, and what the others lost. */
  hidden?: number[];
  others?: Loss[];
}

export const lossSchema: z.ZodType<Loss> = z.object({
  path: z.array(z.union([z.string(), itemSchema])).min(1),
  seen: z.string().optional(),
  kept: z.unknown().optional(),
  hidden: z.array(z.int()).optional(),
  others: z.lazy(() => z.array(lossSchema)).optional(),
});

type Item = z.infer<typeof itemSchema>;

function digestOf(value: unknown): string {
  const sorted = (_: string, item: unknown): unknown => {
    if (typeof item === 'bigint') return String(item);
    return isMap(item) ? Object.fromEntries(Object.entries(item).sort(([a], [b]) => (a < b ? -1 : 1))) : item;
  };
  return hash('sha256', JSON.stringify([value], sorted)).slice(0, 12);
}

const seenOf = (value: unknown): string | undefined => (value === undefined ? undefined : digestOf(value));

/** By the list's own keys where it declares them, and else by the field that most lists in Kubernetes are keyed by. */
export function keyOf(item: unknown, list: Shape | undefined): string | undefined {
  const values = (list?.['x-kubernetes-list-map-keys'] ?? ['name']).map((key) => own(item, key));
  return values.some((value) => value !== undefined) ? digestOf(values) : undefined;
}

/** The same for one field, however the rest of its object changes. */
export function idOf({ path }: Loss): string {
  return digestOf(path.map((step) => (typeof step === 'string' ? step : [step.key ?? step.index])));
}

/** What `original` has that `returned`, its round trip, lacks. */
export function lossesOf(
  original: unknown,
  returned: unknown,
  shape: Shape | undefined,
  path: Loss['path'] = [],
): Loss[] {
  if (isDeepStrictEqual(original, returned)) return [];
  if (isMap(original) && isMap(returned)) {
    return Object.keys({ ...original, ...returned }).flatMap((key) =>
      lossesOf(own(original, key), own(returned, key), fieldShape(shape, key), [...path, key]),
    );
  }
  if (!Array.isArray(original) || !Array.isArray(returned)) return [{ path, seen: seenOf(returned), kept: original }];
  if (original.length === returned.length) return itemLosses(original, returned, shape, path);
  return [{ path, seen: seenOf(returned), kept: original, ...hiddenItems(original, returned, shape) }];
}

function itemLosses(original: unknown[], returned: unknown[], shape: Shape | undefined, path: Loss['path']): Loss[] {
  const keys = returned.map((item) => keyOf(item, shape));
  const digests = returned.map(digestOf);
  const all = digests.length <= MAX_SHORT_LIST ? digests.map((digest) => digest.slice(0, 4)) : undefined;
  const isUnique = new Set(keys).size === keys.length;
  const losses = returned.flatMap((item, index) => {
    const key = isUnique ? keys[index] : undefined;
    const step = { index, seen: digests[index]!, key, all: key ? undefined : all };
    return lossesOf(original[index], item, shape?.items, [...path, step]);
  });
  const [first, ...rest] = losses;
  if (!first || all || digests.length > MAX_ROSTER || (isUnique && keys.every(Boolean))) return losses;
  const roster = digests.map((digest) => digest.slice(0, ROSTER_DIGITS)).join('');
  return [{ ...first, path: first.path.with(path.length, { ...(first.path[path.length] as Item), roster }) }, ...rest];
}

const identityOf = (item: unknown, list: Shape | undefined): string => keyOf(item, list) ?? digestOf(item);

/** Whether a conversion may have made `part` from `whole` by leaving out fields. */
function isPartOf(part: unknown, whole: unknown): boolean {
  if (!isMap(part) || !isMap(whole)) return isDeepStrictEqual(part, whole);
  return Object.entries(part).every(([key, value]) => isPartOf(value, own(whole, key)));
}

/** If `returned` is `original` with some items left out, those can be put back even after an edit of the others. */
function hiddenItems(original: unknown[], returned: unknown[], shape: Shape | undefined): Partial<Loss> {
  const shown: unknown[] = [];
  const hidden: number[] = [];
  for (const [index, item] of original.entries()) {
    const next = returned[shown.length];
    const key = keyOf(next, shape);
    const isNext = shown.length < returned.length && (key ? key === keyOf(item, shape) : isPartOf(next, item));
    if (isNext) shown.push(item);
    else hidden.push(index);
  }
  return shown.length === returned.length ? { hidden, others: itemLosses(shown, returned, shape, []) } : {};
}

function withHidden(list: unknown[], { kept, hidden = [], others = [] }: Loss, shape: Shape | undefined): unknown[] {
  const items = [...(restore(list, others, shape) as unknown[])];
  const present = new Set(items.map((item) => identityOf(item, shape)));
  for (const index of hidden) {
    const item: unknown = Array.isArray(kept) ? kept[index] : undefined;
    if (item !== undefined && !present.has(identityOf(item, shape))) items.splice(index, 0, item);
  }
  return items;
}

/** Gives, each time, the first place of a value that has not been taken. */
function finder(values: (string | undefined)[], taken: ReadonlySet<number>): (wanted: string) => number {
  const places = new Map<string | undefined, number[]>();
  for (let at = values.length - 1; at >= 0; at--) {
    if (!places.has(values[at])) places.set(values[at], []);
    places.get(values[at])!.push(at);
  }
  return (wanted) => {
    const left = places.get(wanted) ?? [];
    while (left.length && taken.has(left.at(-1)!)) left.pop();
    return left.at(-1) ?? -1;
  };
}

/** Where an item is now: by its key, else by its content, else by its place if no other item has moved there. */
function placesOf(items: Item[], list: unknown[], shape: Shape | undefined): Map<number, number> {
  const digests = list.map(digestOf);
  const places = new Map<number, number>();
  const taken = new Set<number>();
  const keys = list.map((value) => keyOf(value, shape));
  const [byKey, byContent] = [finder(keys, taken), finder(digests, taken)];
  const { all, roster } = items.find((it) => it.all ?? it.roster) ?? {};
  const earlier = all ?? roster?.match(new RegExp(`.{${ROSTER_DIGITS}}`, 'g')) ?? [];
  const known = new Set(earlier);
  const isNew = (index: number): boolean => !known.has(digests[index]?.slice(0, earlier[0]?.length) ?? '');
  const ways: ((item: Item) => number)[] = [
    ({ index, seen }) => (digests[index] === seen ? index : -1),
    ({ key, seen }) => (key ? byKey(key) : byContent(seen)),
    ({ index, key }) => (!key && earlier.length === list.length && isNew(index) ? index : -1),
  ];
  for (const way of ways) {
    for (const item of items) {
      const at = places.has(item.index) ? -1 : way(item);
      if (at < 0 || taken.has(at)) continue;
      places.set(item.index, at);
      taken.add(at);
    }
  }
  return places;
}

function below<Step>(
  losses: readonly Loss[],
  stepOf: (step: Loss['path'][number]) => Step | undefined,
): Map<Step, Loss[]> {
  const groups = new Map<Step, Loss[]>();
  for (const {
    path: [first, ...path],
    ...loss
  } of losses) {
    const step = first === undefined ? undefined : stepOf(first);
    if (step === undefined) continue;
    if (!groups.has(step)) groups.set(step, []);
    groups.get(step)!.push({ ...loss, path });
  }
  return groups;
}

export function restore(value: unknown, losses: readonly Loss[], shape: Shape | undefined): unknown {
  const whole = losses.find(({ path }) => !path.length);
  if (whole && whole.seen === seenOf(value)) return whole.kept;
  if (whole) return Array.isArray(value) ? withHidden(value, whole, shape) : value;
  if (!losses.length) return value;
  if (Array.isArray(value)) {
    const items = losses.flatMap(({ path: [step] }) => (typeof step === 'object' ? [step] : []));
    const places = placesOf(items, value, shape);
    const groups = below(losses, (step) => (typeof step === 'object' ? places.get(step.index) : undefined));
    return value.map((item, index) => restore(item, groups.get(index) ?? [], shape?.items));
  }
  if (!isMap(value)) return value;
  const groups = [...below(losses, (step) => (typeof step === 'string' ? step : undefined))];
  const restored = groups.map(
    ([key, group]) => [key, restore(own(value, key), group, fieldShape(shape, key))] as const,
  );
  return Object.fromEntries(
    [...new Map([...Object.entries(value), ...restored])].filter(([, item]) => item !== undefined),
  );
}
