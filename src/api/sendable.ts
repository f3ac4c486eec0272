/** JSON makes `{}`, `null` or nothing of some values, so a write that holds one would do less or other than it says. */
import { z } from 'zod';

function faultOf(value: unknown): string | undefined {
  if (value instanceof Promise) return 'a Promise; put `await` before it';
  if (value instanceof Map || value instanceof Set) return 'a Map or a Set; give a plain object or a list';
  if (typeof value === 'function') return 'a function; give the values themselves';
  return typeof value === 'number' && !Number.isFinite(value) ? `${value}, which JSON cannot hold` : undefined;
}

/** @internal */
export function checkSendable(value: unknown, subject: string, path: string[] = []): void {
  const fault = faultOf(value);
  if (fault) throw new TypeError(`${subject}: ${z.core.toDotPath(path) || 'what it was given'} is ${fault}`);
  if (typeof value !== 'object' || value === null || 'toJSON' in value) return;
  for (const [key, item] of Object.entries(value)) checkSendable(item, subject, [...path, key]);
}
