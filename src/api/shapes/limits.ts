/** Those of zod's checks on a text, a number or a list that the API server can make without being any stricter. */
import { z } from 'zod';
import { goPattern } from '../resources/go-pattern.js';
import type { Shape } from './shape.js';

type Check = (z.core.$ZodChecks['_zod']['def'] | z.core.$ZodCheckOverwriteDef) & {
  format?: string;
  pattern?: RegExp;
  position?: number;
};

/** Zod parses these, and accepts more than the patterns with which it describes them. */
const PARSED_FORMATS = ['ipv6', 'cidrv6'];
const INTEGER_RANGES: Record<string, [number, number]> = {
  safeint: [-Infinity, Infinity],
  int32: [-(2 ** 31), 2 ** 31 - 1],
  uint32: [0, 2 ** 32 - 1],
};

/** The checks that see the value as it is stored. Those after a `.trim()` or a URL's check see another. */
function checksOf({ _zod: { def, traits } }: z.core.$ZodType): Check[] {
  const all = [...(traits.has('$ZodCheck') ? [def] : []), ...(def.checks ?? []).map((it) => it._zod.def)] as Check[];
  const change = all.findIndex(({ check, format }) => check === 'overwrite' || format === 'url');
  return change < 0 ? all : all.slice(0, change);
}

function lengthLimits(checks: Check[], unit: 'Length' | 'Items'): Shape {
  const exact = checks.flatMap((it) => (it.check === 'length_equals' ? it.length : []));
  const least = Math.max(...exact, ...checks.flatMap((it) => (it.check === 'min_length' ? it.minimum : [])));
  const most = Math.min(...exact, ...checks.flatMap((it) => (it.check === 'max_length' ? it.maximum : [])));
  const isCount = (limit: number): boolean => Number.isSafeInteger(limit) && limit >= 0;
  return { ...(isCount(least) && { [`min${unit}`]: least }), ...(isCount(most) && { [`max${unit}`]: most }) };
}

/** @internal */
export function listLimits(schema: z.core.$ZodType): Shape {
  return lengthLimits(checksOf(schema), 'Items');
}

/** With a format, a rule compares times and not their texts. The server wants seconds and a zone. */
function formatOf(checks: Check[]): string | undefined {
  if (checks.some(({ format }) => format === 'date')) return 'date';
  const lax = ['2000-01-01T00:00Z', '2000-01-01T00:00'];
  const isStrict = (check: Check): boolean =>
    !(check as { local?: boolean }).local && !lax.some((text) => check.pattern?.test(text));
  return checks.some((check) => check.format === 'datetime' && isStrict(check)) ? 'date-time' : undefined;
}

function regexOf({ check, format = '', pattern, position }: Check): RegExp | undefined {
  if (check !== 'string_format' || PARSED_FORMATS.includes(format) || position) return undefined;
  return format === 'base64' ? z.regexes.base64 : pattern;
}

/** @internal */
export function textShape(schema: z.core.$ZodType): Shape {
  const checks = checksOf(schema);
  const template = schema._zod.def.type === 'template_literal' ? [schema._zod.pattern] : [];
  const patterns = [...template, ...checks.map(regexOf)].flatMap((regex) => (regex && goPattern(regex)) || []);
  const [pattern, ...more] = new Set(patterns);
  const format = formatOf(checks);
  return {
    type: 'string',
    ...lengthLimits(checks, 'Length'),
    ...(format && { format }),
    ...(pattern && { pattern }),
    ...(more.length > 0 && { allOf: more.map((it) => ({ pattern: it })) }),
  };
}

/** From here on zod's allowance for rounding lets any integer pass as a multiple. */
const EXACT_BELOW = 2 ** 49;
const HUGE = [{ minimum: EXACT_BELOW }, { maximum: -EXACT_BELOW }];
const isSmall = (bound: Bound | undefined): boolean => Math.abs(bound?.value ?? Infinity) < EXACT_BELOW;

interface Bound {
  value: number;
  inclusive: boolean;
}

/**
 * The tightest of some upper bounds. To compare a whole number, the server cuts the bound to a 64-bit integer, so it
 * cannot have a huge one, nor exclude a fraction.
 */
function ceiling(bounds: Bound[], isInteger: boolean): Bound | undefined {
  const [bound] = bounds.toSorted((a, b) => a.value - b.value || Number(a.inclusive) - Number(b.inclusive));
  if (!bound || !(Math.abs(bound.value) < Number.MAX_SAFE_INTEGER)) return undefined;
  if (Number.isInteger(bound.value)) return bound;
  return { value: isInteger ? Math.floor(bound.value) : bound.value, inclusive: true };
}

/** @internal */
export function numberShape(schema: z.core.$ZodType): Shape {
  const checks = checksOf(schema);
  const ranges = checks.map((it) => INTEGER_RANGES[it.format ?? '']).filter((it) => it !== undefined);
  const isInteger = ranges.length > 0;
  const boundOf = (side: 'greater_than' | 'less_than', sign: number, end: 0 | 1): Bound | undefined =>
    ceiling(
      [
        ...ranges.map((range) => ({ value: sign * range[end], inclusive: true })),
        ...checks.flatMap((it) =>
          it.check === side ? { value: sign * Number(it.value), inclusive: it.inclusive } : [],
        ),
      ],
      isInteger,
    );
  const [lower, upper] = [boundOf('greater_than', -1, 0), boundOf('less_than', 1, 1)];
  // Zod forgives a fraction's rounding, and the server does not.
  const [multipleOf] = checks
    .flatMap((it) => (it.check === 'multiple_of' && isInteger ? Math.abs(Number(it.value)) : []))
    .filter((step) => Number.isSafeInteger(step) && step > 0);
  return {
    type: isInteger ? 'integer' : 'number',
    ...(lower && { minimum: 0 - lower.value, ...(!lower.inclusive && { exclusiveMinimum: true }) }),
    ...(upper && { maximum: upper.value, ...(!upper.inclusive && { exclusiveMaximum: true }) }),
    ...(multipleOf && (isSmall(lower) && isSmall(upper) ? { multipleOf } : { anyOf: [{ multipleOf }, ...HUGE] })),
  };
}
