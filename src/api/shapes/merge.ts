/** A CRD gives each field one shape. These make one from the several of a union or an intersection. */
import { isDeepStrictEqual } from 'node:util';
import { ENFORCED, refuseChecksIn } from '../resources/crd-rules.js';
import { titleBelow } from '../resources/field-meta.js';
import { PRESERVE, type Shape } from './shape.js';

const INT_OR_STRING = 'x-kubernetes-int-or-string';
const IN_SOME = 'only some members of a union have it; declare it on every member, or on the union';
const MIXED = 'the members of its union have different types';
const STRUCTURE = ['type', 'nullable', 'enum', 'required', 'properties', 'additionalProperties', 'items', PRESERVE];

/** @internal Accepts and keeps anything. Zod checks it before a sync. */
export const OPEN: Shape = { [PRESERVE]: true, nullable: true };
/** @internal Stand for themselves only until the schema is whole, since a CRD has neither type. */
export const NULL: Shape = { type: 'null', nullable: true };
/** @internal */
export const NEVER: Shape = { type: 'never' };

/** @internal For a field whose own checks, `why` says, the API server cannot make. */
export function opened(shape: Shape, title: string, why: string): Shape {
  refuseChecksIn(shape, title, why);
  return { ...OPEN, ...(shape.description && { description: shape.description }) };
}

/** The keywords on which all agree. A bound means nothing without the word that makes it exclusive. */
function agreed(shapes: Shape[], title: string): Shape {
  const isAgreed = (key: string): boolean => shapes.every((it) => isDeepStrictEqual(it[key], shapes[0]![key]));
  const boundOf = (key: string): string => key.replace(/^exclusiveM/, 'm');
  for (const shape of shapes) {
    refuseChecksIn(
      Object.fromEntries(ENFORCED.map((key) => [key, isAgreed(key) ? undefined : shape[key]])),
      title,
      IN_SOME,
    );
  }
  return Object.fromEntries(
    Object.entries(shapes[0]!).filter(([key]) => !STRUCTURE.includes(key) && isAgreed(key) && isAgreed(boundOf(key))),
  );
}

/** A member that lacks a field accepts anything there, so only the fields that all have get a shape. */
function eitherObject(shapes: Shape[], title: string): Shape {
  const values = shapes.map((it) => it.additionalProperties).filter((it) => it !== undefined);
  if (values.length === shapes.length) return { additionalProperties: either(values, titleBelow(title)) };
  const names = [...new Set(shapes.flatMap((it) => Object.keys(it.properties ?? {})))];
  const shared = names.filter((name) => shapes.every((it) => Object.hasOwn(it.properties ?? {}, name)));
  for (const { properties = {}, additionalProperties } of shapes) {
    const others = Object.entries(properties).filter(([name]) => !shared.includes(name));
    refuseChecksIn({ properties: Object.fromEntries(others), additionalProperties }, title, IN_SOME);
  }
  const fieldOf = (name: string): Shape =>
    either(
      shapes.map((it) => it.properties![name]!),
      titleBelow(title, name),
    );
  const required = shared.filter((name) => shapes.every((it) => it.required?.includes(name)));
  const isOpen = shared.length < names.length || shapes.some((it) => it[PRESERVE] ?? it.additionalProperties);
  return {
    ...(required.length > 0 && { required }),
    ...(shared.length > 0 && { properties: Object.fromEntries(shared.map((name) => [name, fieldOf(name)])) }),
    ...(isOpen && { [PRESERVE]: true }),
  };
}

function eitherPresent(shapes: Shape[], title: string): Shape {
  const typesOf = (it: Shape): string[] => (it[INT_OR_STRING] ? ['integer', 'string'] : [it.type ?? 'any']);
  const types = [...new Set(shapes.flatMap(typesOf))].sort().join();
  const values = shapes.every((it) => it.enum) && { enum: [...new Set(shapes.flatMap((it) => it.enum))] };
  if (types === 'integer,string') return { ...agreed(shapes, title), [INT_OR_STRING]: true };
  const type = types === 'integer,number' ? 'number' : types;
  if (type === 'any' || type.includes(',')) {
    for (const shape of shapes) refuseChecksIn(shape, title, MIXED);
    return { [PRESERVE]: true, ...values };
  }
  const items = shapes.map((it) => it.items).filter((it) => it !== undefined);
  return {
    type,
    ...agreed(shapes, title),
    ...values,
    ...(type === 'array' && { items: either(items, titleBelow(title)) }),
    ...(type === 'object' && eitherObject(shapes, title)),
  };
}

/** @internal Accepts and keeps whatever any of `shapes` does. */
export function either(shapes: Shape[], title: string): Shape {
  const nullable = shapes.some((it) => it.nullable);
  const present = shapes.filter(({ type }) => type !== NULL.type && type !== NEVER.type);
  if (!present.length) return nullable ? NULL : NEVER;
  return { ...(present.length === 1 ? present[0] : eitherPresent(present, title)), ...(nullable && { nullable }) };
}

/** Keeps the fields that it does not know, at any depth, since the other side of an intersection may know them. */
function loosened(shape: Shape): Shape {
  const { type, properties, additionalProperties, items } = shape;
  const inner = Object.entries(properties ?? {}).map(([name, it]) => [name, loosened(it)]);
  return {
    ...shape,
    ...(properties && { properties: Object.fromEntries(inner) }),
    ...(items && { items: loosened(items) }),
    ...(additionalProperties && { additionalProperties: loosened(additionalProperties) }),
    ...(type === 'object' && !additionalProperties && { [PRESERVE]: true }),
  };
}

function bothObjects(left: Shape, right: Shape, title: string): Shape {
  const sides = [left, right];
  const names = [...new Set(sides.flatMap((it) => Object.keys(it.properties ?? {})))];
  const partsOf = (name: string): Shape[] =>
    sides.flatMap<Shape>((it) => {
      if (it.properties && Object.hasOwn(it.properties, name)) return it.properties[name]!;
      return it[PRESERVE] || it.additionalProperties ? OPEN : [];
    });
  const fieldOf = (name: string): Shape => partsOf(name).reduce((a, b) => both(a, b, titleBelow(title, name)));
  for (const { additionalProperties } of sides) {
    refuseChecksIn({ additionalProperties }, title, 'it is in a map that is part of an intersection');
  }
  const required = [...new Set(sides.flatMap((it) => it.required ?? []))];
  return {
    ...(required.length > 0 && { required }),
    ...(names.length > 0 && { properties: Object.fromEntries(names.map((name) => [name, fieldOf(name)])) }),
    ...(sides.some((it) => it[PRESERVE] ?? it.additionalProperties) && { [PRESERVE]: true }),
  };
}

/** @internal Accepts whatever both do, and keeps what either does. */
export function both(left: Shape, right: Shape, title: string): Shape {
  const { nullable: _, ...typed } = left.type ? left : right;
  const nullable = left.nullable && right.nullable && { nullable: true };
  if (left.type !== right.type) {
    refuseChecksIn(left.type ? right : left, title, 'the sides of its intersection have different types');
    return { ...loosened(typed), ...nullable };
  }
  // Each keyword holds by itself, except that a bound and its exclusiveness must come from one side.
  const taken = (key: string): boolean => key.replace(/^exclusiveM/, 'm') in right;
  const keywords = [...Object.entries(left).filter(([key]) => !taken(key)), ...Object.entries(right)];
  const rules = [...(left.rules ?? []), ...(right.rules ?? [])];
  const isKept = (key: string): boolean =>
    !STRUCTURE.includes(key) || key === 'type' || key === 'enum' || (key === PRESERVE && !left.type);
  const isSameDefault = isDeepStrictEqual(left.default, right.default);
  return {
    ...Object.fromEntries(keywords.filter(([key]) => isKept(key) && (key !== 'default' || isSameDefault))),
    ...(rules.length > 0 && { rules }),
    ...(left.items && { items: both(left.items, right.items!, titleBelow(title)) }),
    ...(left.type === 'object' && bothObjects(left, right, title)),
    ...nullable,
  };
}
