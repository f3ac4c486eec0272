import { readFileSync } from 'node:fs';
import { messageOf, UsageError } from '../api/errors.js';
import { parseDocuments } from './cluster/objects.js';

export const MAX_BYTES = 20_000_000;

/** What `interpret` makes of a file's documents. Any failure, its own too, names the file. */
export function readYamlFile<T>(file: string | URL, interpret: (documents: unknown[]) => T): T {
  try {
    const bytes = readFileSync(file);
    if (bytes.length > MAX_BYTES) throw new Error(`it has more than ${MAX_BYTES / 1e6} MB`);
    return interpret(parseDocuments(new TextDecoder('utf-8', { fatal: true }).decode(bytes)));
  } catch (cause) {
    throw new UsageError(`cannot read ${String(file)}: ${messageOf(cause)}`, { cause });
  }
}
