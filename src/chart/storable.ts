/** Whether a value comes back from the API server as it went in. */
import { z } from 'zod';
import { ChartFault } from './fault.js';

export const CONTEXT_LIMIT = 32 * 1024;
const DEPTH_LIMIT = 64;

/** With the `u` flag, only half of a pair matches. The API server would store it as U+FFFD. */
const LONE_SURROGATE = /\p{Surrogate}/u;

type Path = (string | number)[];

function faultOfLeaf(value: unknown): string | undefined {
  if (typeof value === 'string') return LONE_SURROGATE.test(value) ? 'text with half of a surrogate pair' : undefined;
  if (typeof value === 'boolean' || value === null) return undefined;
  if (typeof value !== 'number') return value === undefined ? 'undefined' : `a ${typeof value}`;
  if (!Number.isFinite(value)) return String(value);
  return Math.abs(value) > Number.MAX_SAFE_INTEGER ? 'a number beyond 2^53' : undefined;
}

/** An error is kept as data, so that an `onError` can store `event.error`. */
function plain(value: unknown): unknown {
  if (!(value instanceof Error)) return value;
  const { name, message, reason } = value as Error & { reason?: unknown };
  return {
    name,
    message: message.replace(RegExp(LONE_SURROGATE, 'gu'), '\uFFFD'),
    ...(typeof reason === 'string' && { reason }),
  };
}

function findFault(given: unknown, path: Path, budget: { nodes: number }): [Path, string] | undefined {
  const value = plain(given);
  if (--budget.nodes < 0) return [path.slice(0, 1), `larger than ${CONTEXT_LIMIT / 1024} KB`];
  if (typeof value !== 'object' || value === null) {
    const fault = faultOfLeaf(value);
    return fault ? [path, fault] : undefined;
  }
  if (path.length > DEPTH_LIMIT) return [path.slice(0, 2), `circular, or more than ${DEPTH_LIMIT} levels deep`];
  const prototype: unknown = Object.getPrototypeOf(value);
  const isList = Array.isArray(value);
  if (!isList && prototype !== null && prototype !== Object.prototype) return [path, `a ${value.constructor.name}`];
  for (const [key, item] of isList ? value.entries() : Object.entries(value)) {
    if (item === undefined && !isList) continue;
    const fault = findFault(item, [...path, key], budget);
    if (fault) return fault;
  }
  return undefined;
}

/** A copy of `value` as it will be read back. `what` names it in the fault, which never shows the value. */
export function storable<T>(value: T, what: string): T {
  if (value === undefined) return value;
  const fault = findFault(value, [what], { nodes: CONTEXT_LIMIT });
  if (fault) {
    const [[, ...path], kind] = fault;
    const where = path.length ? `${z.core.toDotPath(path)} in ${what}` : what;
    throw new ChartFault('InvalidContext', `${where} is ${kind}, and a chart stores only JSON of a limited size`);
  }
  const text = JSON.stringify(value, (_, item) => plain(item));
  const bytes = Buffer.byteLength(text);
  if (bytes > CONTEXT_LIMIT) {
    throw new ChartFault('InvalidContext', `${what} takes ${bytes} bytes, and at most ${CONTEXT_LIMIT} are stored`);
  }
  return JSON.parse(text) as T;
}
