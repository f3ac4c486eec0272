import { readFileSync } from 'node:fs';
import { parseAllDocuments } from 'yaml';
import { messageOf, UsageError } from '../api/errors.js';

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

export function parseDocuments<T>(yaml: string): T[] {
  const reviver = (_: unknown, value: unknown): unknown =>
    typeof value === 'bigint' && Number.isSafeInteger(Number(value)) ? Number(value) : value;
  const options = { version: '1.1', customTags: withoutTimestamps, intAsBigInt: true } as const;
  // YAML counts a lone carriage return as a line break, and the parser does not.
  return parseAllDocuments(yaml.replace(/\r\n?/g, '\n'), options).flatMap((document, index) => {
    if (document.errors[0]) throw new Error(`YAML document ${index + 1}: ${document.errors[0].message}`);
    return (document.toJS({ reviver }) as T | null) ?? [];
  });
}

/** Kubernetes reads YAML 1.1, where `0644` is octal and `yes` is true, but leaves dates as text. */
function withoutTimestamps<T>(tags: T[]): T[] {
  return tags.filter((tag) => (tag as { format?: string; tag?: string }).tag !== 'tag:yaml.org,2002:timestamp');
}
