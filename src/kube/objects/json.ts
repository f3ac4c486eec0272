/** JSON as Kubernetes has it, where an integer has 64 bits. One that a number would round is a bigint. */
import * as lossless from 'lossless-json';
import { messageOf } from '../../api/errors.js';
import { formatDeepJson } from './deep-json.js';

/** Also matches inside strings, which only costs time. With the digits spelt out and first, the search can skip ahead. */
const LONG_INTEGER = RegExp(`${'\\d'.repeat(16)}(?<=[:,[]-?\\d{16})`);

function exactNumber(digits: string): number | bigint {
  const number = Number(digits);
  return lossless.isInteger(digits) && !Number.isSafeInteger(number) && String(number) !== digits
    ? BigInt(digits)
    : number;
}

export function parseJson<T>(text: string): T {
  return (LONG_INTEGER.test(text) ? lossless.parse(text, null, exactNumber) : JSON.parse(text)) as T;
}

export function formatJson(value: unknown): string {
  try {
    return JSON.stringify(value);
  } catch (error) {
    if (error instanceof RangeError) return formatDeepJson(value);
    if (!isAboutBigint(messageOf(error))) throw error;
    return lossless.stringify(value)!;
  }
}

/** Whether an error's message says that JavaScript refused to serialise a bigint, or to mix it with numbers. */
export function isAboutBigint(message: string): boolean {
  return message.includes('BigInt');
}

/** The dotted path of the first bigint in a value, if it has one. */
export function findBigint(value: unknown, path = ''): string | undefined {
  if (typeof value === 'bigint') return path;
  if (typeof value !== 'object' || value === null) return undefined;
  for (const [key, item] of Object.entries(value)) {
    const found = findBigint(item, path ? `${path}.${key}` : key);
    if (found !== undefined) return found;
  }
  return undefined;
}

/** Every text in a value, keys included. */
export function textsIn(value: unknown): string[] {
  if (typeof value === 'string') return [value];
  if (typeof value !== 'object' || value === null) return [];
  return (Array.isArray(value) ? value : Object.entries(value)).flatMap(textsIn);
}
