import { type ConfigMap, type Reader, Secret } from '../../index.js';

/**
 * Says why a variable or a credential could not be resolved.
 *
 * @example
 * ```ts
 * import type { Problem } from 'kube-troupe/scaled-object';
 *
 * const lineOf = ({ reason, message }: Problem) => `${reason}: ${message}`;
 * ```
 * @category Resolving triggers
 */
export interface Problem {
  /** What kind of problem it is, in one word for programs. */
  reason: 'Missing' | 'Unsupported' | 'NotAllowed' | 'Invalid';
  /** Such as `Secret shop/db has no key password`. It never holds a value. */
  message: string;
}

/** Carrying the problem in place of the value lets it block only what uses the value. */
export type Value = string | Problem;

export const missing = (message: string): Problem => ({ reason: 'Missing', message });
export const invalid = (message: string): Problem => ({ reason: 'Invalid', message });
export const unsupported = (what: string): Problem => ({ reason: 'Unsupported', message: `${what} is not supported` });

export function problemsIn(values: Iterable<Value>): Problem[] {
  return [...values].filter((value) => typeof value !== 'string');
}

/** The values that are known. Any name is safe, `__proto__` included. */
export function knownIn(values: ReadonlyMap<string, Value>): Record<string, string> {
  return Object.fromEntries([...values].filter((entry): entry is [string, string] => typeof entry[1] === 'string'));
}

type DataKind = typeof Secret | typeof ConfigMap;

/** The Secrets and ConfigMaps of one namespace, each read once. */
export class DataSource {
  readonly #read = new Map<string, Promise<Map<string, string> | Problem>>();

  constructor(
    private readonly reader: Pick<Reader, 'get'>,
    readonly namespace: string,
  ) {}

  all(kind: DataKind, name = ''): Promise<Map<string, string> | Problem> {
    const id = `${kind.kind} ${this.namespace}/${name}`;
    const read = this.#read.get(id) ?? this.#fetch(kind, name).then((data) => data ?? missing(`${id} does not exist`));
    this.#read.set(id, read);
    return read;
  }

  async one(kind: DataKind, { name, key }: { name?: string; key: string }): Promise<Value> {
    const data = await this.all(kind, name);
    if (!(data instanceof Map)) return data;
    return data.get(key) ?? missing(`${kind.kind} ${this.namespace}/${name} has no key ${key}`);
  }

  async #fetch(kind: DataKind, name: string): Promise<Map<string, string> | undefined> {
    const object = name ? await this.reader.get(kind, { name, namespace: this.namespace }) : undefined;
    const decode = (value: string): string => (kind === Secret ? Buffer.from(value, 'base64').toString() : value);
    return object && new Map(Object.entries(object.data ?? {}).map(([key, value]) => [key, decode(value)]));
  }
}
