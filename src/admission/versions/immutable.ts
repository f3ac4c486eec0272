/** The API server checks only the rules of the version that is written, so the others could get round `immutable`. */
import { isDeepStrictEqual } from 'node:util';
import { UNCHANGED } from '../../api/resources/crd-rules.js';
import { isMap, own, type Shape } from '../../api/shapes/shape.js';
import { keyOf } from './loss.js';

function isImmutable(shape: Shape): boolean {
  return shape['x-kubernetes-validations']?.some(({ rule }) => rule === UNCHANGED.rule) ?? false;
}

export function hasImmutable(shape: Shape | undefined): boolean {
  if (!shape) return false;
  return (
    isImmutable(shape) ||
    [...Object.values(shape.properties ?? {}), shape.items, shape.additionalProperties].some(hasImmutable)
  );
}

/** The paths of the immutable fields that differ. An item or a key that is new or gone has nothing to differ from. */
export function changedImmutables(
  shape: Shape,
  before: unknown,
  after: unknown,
  path: PropertyKey[] = [],
): PropertyKey[][] {
  if (isDeepStrictEqual(before, after)) return [];
  if (isImmutable(shape)) return [path];
  const { properties = {}, items, additionalProperties } = shape;
  if (items && Array.isArray(before) && Array.isArray(after)) {
    const earlier = new Map(before.map((item: unknown) => [keyOf(item, shape), item]));
    return after.flatMap((item: unknown, index) => {
      const old = earlier.get(keyOf(item, shape));
      return old === undefined ? [] : changedImmutables(items, old, item, [...path, index]);
    });
  }
  const shared =
    additionalProperties && isMap(after) ? Object.keys(after).filter((key) => own(before, key) !== undefined) : [];
  return [...Object.entries(properties), ...shared.map((key) => [key, additionalProperties!] as const)].flatMap(
    ([key, inner]) => changedImmutables(inner, own(before, key), own(after, key), [...path, key]),
  );
}
