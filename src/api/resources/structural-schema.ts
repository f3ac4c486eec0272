/**
 * Turns a zod schema into the subset of OpenAPI that a CRD allows. The result never refuses what zod accepts, nor
 * drops what zod reads. A check that it cannot carry is left to zod, unless only the API server could make it.
 */
import { z } from 'zod';
import { addRules, ENFORCED, refuseChecksIn } from './crd-rules.js';
import { UsageError } from '../errors.js';
import { metaOf, titleBelow } from './field-meta.js';
import { PRESERVE, type Shape } from '../shapes/shape.js';
import { outputOf, withDefault } from '../shapes/default.js';
import { listLimits, numberShape, textShape } from '../shapes/limits.js';
import { both, either, NEVER, NULL, OPEN, opened } from '../shapes/merge.js';

type Schema = z.core.$ZodType;
type Def = z.core.$ZodTypes['_zod']['def'];

interface Place {
  title: string;
  /** The definitions that this is inside of, each with whether it has been met again. */
  above: ReadonlyMap<Def, { recurs: boolean }>;
}

const MAX_DEPTH = 200;
const CONTAINERS = ['object', 'array', 'tuple', 'record', 'union', 'intersection'];
const RECURSIVE = 'its schema contains itself, and a CRD cannot repeat a check at every depth';
const FROM_META =
  /^(x-kubernetes-.*|type|format|description|default|enum|pattern|required|multipleOf|(min|max)(imum|Length|Items|Properties))$/;

const inside = (place: Place, name?: string): Place => ({ ...place, title: titleBelow(place.title, name) });
const isRequired = (schema: Schema): boolean => !schema._zod.optin && !outputOf(z.object({ field: schema }), {});
const isBare = (shape: Shape): boolean => Object.keys(shape).every((key) => key in OPEN);

function literalShape(value: unknown): Shape {
  if (value === null) return NULL;
  if (value === undefined) return NEVER;
  if (typeof value === 'bigint') return { [PRESERVE]: true };
  return { type: typeof value, enum: [value] };
}

function objectShape({ shape, catchall }: z.core.$ZodObjectDef, place: Place): Shape {
  const fields = Object.entries(shape);
  const rest = catchall ? shapeOf(catchall, inside(place)) : NEVER;
  if (!fields.length && rest.type !== NEVER.type) return mapShape(rest);
  refuseChecksIn(rest, titleBelow(place.title), 'a CRD cannot describe a catchall beside named fields');
  const required = fields.filter(([, field]) => isRequired(field)).map(([name]) => name);
  const properties = fields.map(([name, field]) => [name, shapeOf(field, inside(place, name))]);
  return {
    type: 'object',
    ...(required.length > 0 && { required }),
    ...(fields.length > 0 && { properties: Object.fromEntries(properties) }),
    ...(rest.type !== NEVER.type && { [PRESERVE]: true }),
  };
}

function mapShape(value: Shape): Shape {
  return isBare(value) ? { type: 'object', [PRESERVE]: true } : { type: 'object', additionalProperties: value };
}

function recordShape(schema: Schema, { keyType, valueType, mode }: z.core.$ZodRecordDef, place: Place): Shape {
  const value = shapeOf(valueType, inside(place));
  if (mode === 'loose') return mapShape(opened(value, titleBelow(place.title), 'its record is loose'));
  const keys = [...(keyType._zod.values ?? [])].map(String);
  return {
    ...mapShape(value),
    ...(keys.length > 0 && !outputOf(schema, {}) && isRequired(valueType) && { required: keys }),
  };
}

function tupleShape({ items, rest }: z.core.$ZodTupleDef, place: Place): Shape {
  const shapes = [...items, ...(rest ? [rest] : [])].map((item) => shapeOf(item, inside(place)));
  const least = items.findLastIndex(isRequired) + 1;
  return {
    type: 'array',
    ...(least > 0 && { minItems: least }),
    ...(!rest && { maxItems: items.length }),
    items: either(shapes, titleBelow(place.title)),
  };
}

function pipeShape(def: z.core.$ZodPipeDef, place: Place): Shape {
  const why = 'it describes the value after a pipe or a preprocess, and the API server sees the value before';
  const { description } = opened(shapeOf(def.out, place), place.title, why);
  return { ...(description && { description }), ...shapeOf(def.in, place) };
}

function bareShape(schema: Schema, def: Def, place: Place): Shape {
  const { title } = place;
  const of = (inner: Schema): Shape => shapeOf(inner, place);
  if ('coerce' in def && def.coerce) return OPEN;
  switch (def.type) {
    case 'string':
    case 'template_literal':
      return textShape(schema);
    case 'number':
      return numberShape(schema);
    case 'boolean':
      return { type: 'boolean' };
    case 'bigint':
      return { [PRESERVE]: true };
    case 'never':
      return NEVER;
    case 'null':
    case 'undefined':
    case 'enum':
    case 'literal':
      return either([...schema._zod.values!].map(literalShape), title);
    case 'object':
      return objectShape(def, place);
    case 'record':
      return recordShape(schema, def, place);
    case 'array':
      return { type: 'array', ...listLimits(schema), items: shapeOf(def.element, inside(place)) };
    case 'tuple':
      return tupleShape(def, place);
    case 'union':
      return either(def.options.map(of), title);
    case 'intersection':
      return both(of(def.left), of(def.right), title);
    case 'nullable':
      return either([of(def.innerType), NULL], title);
    case 'optional':
    case 'nonoptional':
    case 'readonly':
      return of(def.innerType);
    case 'lazy':
      return of((schema as z.core.$ZodLazy)._zod.innerType);
    case 'pipe':
      return pipeShape(def, place);
    case 'default':
    case 'prefault': {
      const read = (): unknown => def.defaultValue;
      return withDefault(of(def.innerType), { title, inner: def.innerType, read, isInput: def.type === 'prefault' });
    }
    case 'catch': {
      const read = (): unknown => outputOf(schema, undefined)?.data;
      const shape = opened(of(def.innerType), title, 'with .catch() it accepts a value of any type');
      return withDefault(shape, { title, inner: schema, read, isInput: false });
    }
    default:
      return OPEN;
  }
}

/** What the user says outright is taken at its word, and a `type` also closes a field that would be open. */
function withMeta(shape: Shape, meta: Shape): Shape {
  const given = Object.entries(meta).filter(
    ([key, value]) => value !== undefined && (FROM_META.test(key) || ENFORCED.includes(key)),
  );
  const { [PRESERVE]: _, nullable: __, ...closed } = shape;
  const inner = { object: { [PRESERVE]: true }, array: { items: OPEN } }[meta.type ?? ''];
  return {
    ...(meta.type && !shape.type ? { ...closed, ...inner } : shape),
    ...Object.fromEntries(given),
    ...(shape.rules && meta.rules && { rules: [...shape.rules, ...meta.rules] }),
  };
}

function shapeOf(schema: Schema, place: Place): Shape {
  const { title, above } = place;
  const def = schema._zod.def as Def;
  const meta = metaOf(schema, title) as Shape;
  const earlier = CONTAINERS.includes(def.type) && above.get(def);
  if (earlier) {
    earlier.recurs = true;
    refuseChecksIn({ ...meta, immutable: undefined }, title, RECURSIVE);
    return withMeta(def.type === 'object' ? mapShape(OPEN) : OPEN, meta);
  }
  if (above.size > MAX_DEPTH) {
    throw new UsageError(
      `${title.slice(0, 60)}… has no end; let a recursive schema refer to itself, and not to a copy`,
    );
  }
  const seen = { recurs: false };
  // A wrapper that is met again still counts towards the depth.
  const shape = bareShape(schema, def, { title, above: new Map(above).set(above.has(def) ? { ...def } : def, seen) });
  if (seen.recurs) refuseChecksIn(shape, title, RECURSIVE);
  return withMeta(shape, meta);
}

/** Gives each node an object of its own, in the words that the API server takes. */
function finished(shape: Shape, isItem = false): Shape {
  const { properties, additionalProperties, items } = shape;
  const node = { ...shape };
  if (node.type === NULL.type || node.type === NEVER.type) {
    delete node.type;
    node[PRESERVE] = true;
  }
  if (node.nullable && node.enum) {
    // The server holds null against an enum, even one that lists it, but skips `allOf` for null.
    const values = node.enum;
    delete node.enum;
    node.allOf = [...(node.allOf ?? []), { enum: values }];
    // The cost of a rule is estimated from this, where there is no enum.
    if (node.type === 'string') node.maxLength ??= Math.max(...values.map((value) => String(value).length));
  }
  // Only a field's null is dropped.
  if (isItem && isBare(node)) delete node.nullable;
  const fields = Object.entries(properties ?? {}).map(([name, field]) => [name, finished(field)]);
  return {
    ...node,
    ...(properties && { properties: Object.fromEntries(fields) }),
    ...(additionalProperties && { additionalProperties: finished(additionalProperties) }),
    ...(items && { items: finished(items, true) }),
  };
}

/** Throws, naming the field, for an `immutable`, a rule, a list key or a default that a CRD cannot honour. */
export function structuralSchema(schema: z.ZodType): Shape {
  const root = finished(shapeOf(schema, { title: '', above: new Map() }));
  addRules(root);
  return root;
}
