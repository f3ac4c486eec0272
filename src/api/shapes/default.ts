/** Decides whether the API server may fill in a field's default. If not, zod does so before each sync. */
import { isDeepStrictEqual } from 'node:util';
import { z } from 'zod';
import { UsageError } from '../errors.js';
import { isMap, pruned, type Shape } from './shape.js';

const SAMPLES = 24;
/** Moves every part of a date: more than a year, and no whole number of any unit. */
const LATER_MS = 34_567_891_234;

/** Zod does not say whether a default is a function, and two calls in a row would read the same time. */
function later<T>(read: () => T): T {
  const Real = Date;
  const now = (): number => Real.now() + LATER_MS;
  globalThis.Date = new Proxy(Real, {
    construct: (_, given: unknown[]) => Reflect.construct(Real, given.length ? given : [now()]) as Date,
    get: (_, key) => (key === 'now' ? now : Reflect.get(Real, key)) as unknown,
  });
  try {
    return read();
  } finally {
    globalThis.Date = Real;
  }
}

function isWithin(part: unknown, whole: unknown): boolean {
  if (Array.isArray(part) && Array.isArray(whole)) {
    return part.length === whole.length && part.every((item, index) => isWithin(item, whole[index]));
  }
  if (!isMap(part) || !isMap(whole)) return part === whole;
  return Object.entries(part).every(([key, item]) => isWithin(item, whole[key]));
}

/** Gives `undefined` for a value that JSON would change, such as a Date or a bigint. */
function asJson(value: unknown): unknown {
  try {
    const copy: unknown = JSON.parse(JSON.stringify(value));
    return isWithin(copy, value) ? copy : undefined;
  } catch {
    return undefined;
  }
}

/** @internal What `schema` makes of a value, unless it refuses it or throws. */
export function outputOf(schema: z.core.$ZodType, value: unknown): { data: unknown } | undefined {
  try {
    const result = z.safeParse(schema, value);
    return result.success ? result : undefined;
  } catch {
    return undefined;
  }
}

/**
 * @internal A default that the server fills in is validated and then parsed, which zod's own is not. So it is carried
 * only if that changes nothing. `isInput` is for a `.prefault()`, which zod parses too.
 */
export function withDefault(
  shape: Shape,
  field: { title: string; inner: z.core.$ZodType; read(): unknown; isInput: boolean },
): Shape {
  const { title, inner, read, isInput } = field;
  const first = read();
  const others = [later(read), ...Array.from({ length: SAMPLES }, read)];
  if (typeof first !== 'function' && others.some((other) => !isDeepStrictEqual(other, first))) {
    throw new UsageError(
      `${title} has a default that differs from call to call, so no object would keep a value of its own; ` +
        'make the field optional, and fill it in a mutating webhook or derive it from metadata.uid',
    );
  }
  const { default: _, ...bare } = shape;
  const value = pruned(asJson(first), shape);
  const output = value === undefined ? undefined : outputOf(inner, value);
  const isFaithful = output && (isInput || isWithin(asJson(first), output.data));
  return isFaithful ? { ...bare, default: value } : bare;
}
