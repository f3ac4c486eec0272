/** JSON makes `{}`, `null` or nothing of some values, so a write that holds one would do less or other than it says. */
import { z } from 'zod';

function faultOf(value: unknown): string | undefined {
  if (value instanceof Promise) return 'a Promise; put `await` before it';
  if (value instanceof Map || value instanceof Set) return 'a Map or a Set; give a plain object or a list';
  if (typeof value === 'function') return 'a function; give the values themselves';
  return typeof value === 'number' && !Number.isFinite(value) ? `${value}, which JSON cannot hold` : undefined;
}

/** @internal It ends on a value that holds itself, however deep that is. */
export function checkSendable(given: unknown, subject: string): void {
  const parents = new Map<unknown, object | undefined>([[given, undefined]]);
  for (const value of parents.keys()) {
    const fault = faultOf(value);
    if (fault) {
      const path = [];
      for (let part = value, parent; (parent = parents.get(part)); part = parent)
        path.unshift(Object.entries(parent).find(([, item]) => Object.is(item, part))?.[0] ?? '');
      throw new TypeError(`${subject}: ${z.core.toDotPath(path) || 'what it was given'} is ${fault}`);
    }
    if (typeof value !== 'object' || value === null || 'toJSON' in value) continue;
    for (const item of Object.values(value))
      if (typeof item !== 'string' && !parents.has(item)) parents.set(item, value);
  }
}
