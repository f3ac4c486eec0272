/** What the API server finds wrong with a value under a schema. */
import { parse } from '@marcbachmann/cel-js';
import { UNCHANGED } from '../../api/resources/crd-rules.js';
import type { Rule } from '../../api/resources/field-meta.js';
import { fieldShape, isMap, own, PRESERVE, type Shape } from '../../api/shapes/shape.js';
import { same } from '../../kube/objects/compare.js';
import { formatJson } from '../../kube/objects/json.js';
import { membersOf } from './documents.js';

export interface Cause {
  field: string;
  message: string;
}

const isInteger = (value: unknown): boolean => Number.isInteger(value) || typeof value === 'bigint';

const TYPES: Record<string, (value: unknown) => boolean> = {
  string: (value) => typeof value === 'string',
  boolean: (value) => typeof value === 'boolean',
  integer: isInteger,
  number: (value) => typeof value === 'number' || isInteger(value),
  array: Array.isArray,
  object: isMap,
};

/** Remembers `undefined` for a text that only Go can read. The server in memory then leaves that check out. */
function compiler<T>(compile: (text: string) => T): (text: string) => T | undefined {
  const known = new Map<string, T | undefined>();
  return (text) => {
    try {
      if (!known.has(text)) known.set(text, compile(text));
    } catch {
      known.set(text, undefined);
    }
    return known.get(text);
  };
}

const programOf = compiler(parse);
export const regexOf = compiler((pattern) =>
  /\\[xp]\{/.test(pattern) ? new RegExp(pattern.replaceAll('\\x{', '\\u{'), 'u') : new RegExp(pattern),
);

/** CEL tells an integer from a number, and a time from a text, by the schema. */
function celValue(value: unknown, shape: Shape | undefined): unknown {
  if (Array.isArray(value)) return value.map((item) => celValue(item, shape?.items));
  if (isMap(value))
    return Object.fromEntries(
      Object.entries(value).map(([key, item]) => [key, celValue(item, fieldShape(shape, key))]),
    );
  if (typeof value === 'string' && /^date(-time)?$/.test(String(shape?.format))) return new Date(value);
  return Number.isInteger(value) && shape?.type !== 'number' ? BigInt(value as number) : value;
}

function breaks({ rule }: Rule, value: unknown, old: unknown, shape: Shape): boolean {
  if (old === undefined && /\boldSelf\b/.test(rule)) return false;
  if (rule === UNCHANGED.rule) return !same(value, old);
  try {
    return programOf(rule)?.({ self: celValue(value, shape), oldSelf: celValue(old, shape) }) === false;
  } catch (error) {
    // Anything else is a function that only Kubernetes has.
    return /^No such key: (?!.*__)/.test((error as Error).message);
  }
}

function sizeOf(value: unknown): [size: number, unit: string] | undefined {
  if (typeof value === 'string') return [[...value].length, 'Length'];
  if (Array.isArray(value)) return [value.length, 'Items'];
  return isMap(value) ? [Object.keys(value).length, 'Properties'] : undefined;
}

function* faultsOf(value: unknown, shape: Shape): Generator<string> {
  const limit = (key: string): number | undefined => shape[key] as number | undefined;
  if (shape.enum && !shape.enum.some((it) => same(it, value))) yield `must be one of ${formatJson(shape.enum)}`;
  const [size, unit] = sizeOf(value) ?? [];
  const things = unit === 'Length' ? 'characters' : 'items';
  if (size! < limit(`min${unit}`)!) yield `must have at least ${limit(`min${unit}`)} ${things}`;
  if (size! > limit(`max${unit}`)!) yield `must be no more than ${limit(`max${unit}`)} ${things}`;
  if (typeof value === 'string' && shape.pattern && regexOf(shape.pattern as string)?.test(value) === false)
    yield `must match ${shape.pattern as string}`;
  if (typeof value === 'number') {
    const [least, most] = [limit('minimum'), limit('maximum')];
    if (value < least! || (shape.exclusiveMinimum && value === least)) yield `is below the minimum of ${least}`;
    if (value > most! || (shape.exclusiveMaximum && value === most)) yield `is above the maximum of ${most}`;
    if (value % limit('multipleOf')!) yield `must be a multiple of ${limit('multipleOf')}`;
  }
  const members = Array.isArray(value) && membersOf(value, shape);
  if (members && new Set(members).size < members.length) yield 'has an item twice';
  const passes = (other: Shape): boolean => !causesIn(value, undefined, other).length;
  for (const other of shape.allOf ?? []) yield* causesIn(value, undefined, other).map(({ message }) => message);
  if ((shape.anyOf as Shape[] | undefined)?.some(passes) === false) yield 'must fit one of its forms';
  if (((shape.oneOf as Shape[] | undefined)?.filter(passes).length ?? 1) !== 1) yield 'must fit just one of its forms';
}

const below = (field: string, key: string): string => (field ? `${field}.${key}` : key);

/** A value that is as it was passes, as it does on a real server. */
export function causesIn(value: unknown, old: unknown, shape: Shape | undefined, field = ''): Cause[] {
  if (!shape || (value === null && shape.nullable) || (old !== undefined && same(value, old))) return [];
  const invalid = (fault: string): Cause => ({
    field,
    message: typeof value === 'object' ? fault : `Invalid value: ${formatJson(value)}: ${fault}`,
  });
  if (shape.type && !TYPES[shape.type]!(value)) return [invalid(`must be of type ${shape.type}`)];
  const causes = [...faultsOf(value, shape)].map(invalid);
  if (Array.isArray(value)) {
    const [members, earlier] = [value, old].map((list) => (Array.isArray(list) && membersOf(list, shape)) || []);
    const oldAt = (at: number): unknown => (old as unknown[] | undefined)?.[earlier!.indexOf(members![at]!)];
    causes.push(...value.flatMap((item, at) => causesIn(item, oldAt(at), shape.items, `${field}[${at}]`)));
  } else if (isMap(value)) {
    for (const key of shape.required ?? [])
      if (value[key] === undefined) causes.push({ field: below(field, key), message: 'Required value' });
    for (const [key, item] of Object.entries(value)) {
      if (item === undefined) continue;
      causes.push(...causesIn(key, undefined, shape.propertyNames as Shape | undefined, field));
      causes.push(...causesIn(item, own(old, key), fieldShape(shape, key), below(field, key)));
    }
  }
  if (causes.length) return causes;
  const broken = shape['x-kubernetes-validations']?.filter((rule) => breaks(rule, value, old, shape)) ?? [];
  return broken.map(({ rule, message = `failed rule: ${rule}`, fieldPath = '' }) => ({
    field: (field + fieldPath).replace(/^\./, ''),
    message,
  }));
}

/** The fields that the schema has no place for. */
export function unknownIn(value: unknown, shape: Shape | undefined, field = ''): string[] {
  if (!shape) return [];
  if (Array.isArray(value)) return value.flatMap((item, at) => unknownIn(item, shape.items, `${field}[${at}]`));
  return Object.entries(isMap(value) ? value : {}).flatMap(([key, item]) => {
    const inner = fieldShape(shape, key);
    return inner || shape[PRESERVE] || item === undefined
      ? unknownIn(item, inner, below(field, key))
      : below(field, key);
  });
}
