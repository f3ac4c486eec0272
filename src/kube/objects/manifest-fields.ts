/** Walks a manifest beside the field set that the server has recorded for its manager. */
import { isMap, own } from '../../api/shapes/shape.js';
import { definedKeys, isItem, placeIn, same } from './compare.js';
import { type FieldSet, membersOf } from './field-sets.js';

/** Whether some list has two items with one key, which a create accepts and every apply refuses. */
export function repeatsKey(desired: unknown, managed: FieldSet): boolean {
  const members = membersOf(managed);
  if (isMap(desired)) return members.some((member) => repeatsKey(desired[member.slice(2)], managed[member]!));
  if (!Array.isArray(desired) || !members.length) return false;
  return (
    members.length < desired.length || members.some((it) => repeatsKey(desired[placeIn(desired, it)], managed[it]!))
  );
}

function partAt(value: unknown, member: string): unknown {
  return Array.isArray(value) ? value[placeIn(value, member)] : own(value, member.slice(2));
}

/** The part of a field set that a manifest names. */
export function namedBy(desired: unknown, managed: FieldSet): FieldSet {
  const named = membersOf(managed).filter((member) => partAt(desired, member) !== undefined);
  return Object.fromEntries(named.map((member) => [member, namedBy(partAt(desired, member), managed[member]!)]));
}

/** A field set without what the manifest omits and `live` has just as `fresh` does, which that manifest has made. */
export function withoutGiven(managed: FieldSet, desired: unknown, live: unknown, fresh: unknown): FieldSet {
  const kept = { ...managed };
  for (const member of membersOf(managed)) {
    const [wanted, found, given] = [desired, live, fresh].map((it) => partAt(it, member));
    if (wanted !== undefined) kept[member] = withoutGiven(managed[member]!, wanted, found, given);
    else if (given !== undefined && same(found, given)) delete kept[member];
  }
  return kept;
}

/** What an apply by the manager of those fields would make of `live`, before the server fills in its defaults. */
export function overlaid(live: unknown, desired: unknown, managed: FieldSet | undefined): unknown {
  const members = membersOf(managed);
  if (!managed && desired === undefined) return live;
  if (Array.isArray(live) && members.length) {
    const wanted = Array.isArray(desired) ? desired : [];
    const items = wanted.map((item: unknown, at) => {
      const member = members.find((it) => placeIn(wanted, it) === at);
      return member ? overlaid(live.find(isItem(member)), item, managed![member]) : item;
    });
    return [...items, ...live.filter((item) => !members.some((member) => isItem(member)(item)))];
  }
  const wanted = desired ?? {};
  if (!isMap(live) || !isMap(wanted) || (managed && !members.length)) return desired;
  const keys = Object.keys({ ...live, ...wanted });
  const map = Object.fromEntries(keys.map((key) => [key, overlaid(live[key], wanted[key], managed?.[`f:${key}`])]));
  return desired || definedKeys(map).length ? map : undefined;
}
