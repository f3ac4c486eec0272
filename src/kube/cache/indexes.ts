/** The indexes that kinds declare with `select({ index })`. */
import type { ListOptions } from '../../api/context.js';
import { messageOf, type TerminalError, TroupeError } from '../../api/errors.js';
import type { Kind } from '../../api/kind.js';
import { parsedForm } from '../../api/resources/parsed.js';
import type { KubeObject, Logger } from '../../api/types.js';
import { isSecret } from '../../telemetry/redact.js';
import { frozen, type Stub } from './entry.js';
import { titleOf } from '../objects/paths.js';

function valuesAt(value: unknown, names: readonly string[]): unknown[] {
  if (Array.isArray(value)) return value.flatMap((item) => valuesAt(item, names));
  const [name, ...below] = names;
  if (name === undefined) return [value];
  const isThere = typeof value === 'object' && value !== null && Object.hasOwn(value, name);
  return isThere ? valuesAt((value as Record<string, unknown>)[name], below) : [];
}

/** Throws what the index's function throws, and for a key that is no scalar. */
function indexKeysOf(kind: Kind, stored: KubeObject): string[] {
  const { index } = kind.selection;
  const object = parsedForm(kind, frozen(stored));
  const values = typeof index === 'string' ? valuesAt(object, index.split('.')) : [index!(object)].flat();
  const keys = values.filter((value) => value !== undefined && value !== null);
  if (keys.some((key) => typeof key === 'object')) throw new TypeError('a key must be text, a number or a boolean');
  return [...new Set(keys.map(String))];
}

/** A key that is missing by mistake must not list every object. */
export function checkedKey(indexKey: unknown): string {
  if (indexKey === undefined || typeof indexKey === 'object') throw new TypeError('indexKey must be text, or left out');
  return String(indexKey);
}

/** Hears of an object that a list leaves out, though it may belong in it. */
export type OnOmitted = (error: TerminalError) => void;

export function indexFailure(kind: Kind, { metadata }: Stub): TerminalError {
  const message = `${titleOf(kind, metadata)} is left out of a list, since the index fails for it`;
  return new TroupeError(message, { reason: 'IndexFailed' });
}

/** Does the work of an index for a list that no cache serves. */
export function withIndexKey(kind: Kind, where: ListOptions, objects: KubeObject[], omit: OnOmitted): KubeObject[] {
  if (!('indexKey' in where)) return objects;
  if (!kind.selection.index) throw notIndexed(kind);
  const key = checkedKey(where.indexKey);
  return objects.filter((object) => {
    try {
      return indexKeysOf(kind, object).includes(key);
    } catch {
      return void omit(indexFailure(kind, object));
    }
  });
}

function notIndexed({ kind }: Kind): TypeError {
  return new TypeError(`a list by indexKey needs a kind from ${kind}.select({ index }) that is declared, as in reads`);
}

/** Those of one cache. Each has a number, with which its keys begin. */
export class Indexes {
  private readonly kinds: Kind[] = [];

  get any(): boolean {
    return this.kinds.length > 0;
  }

  add(kind: Kind): void {
    if (kind.selection.index && this.numberOf(kind) < 0) this.kinds.push(kind);
  }

  has(kind: Kind): boolean {
    return this.numberOf(kind) >= 0;
  }

  /** The key under which an index files the objects for which it fails. */
  failuresOf(kind: Kind): string {
    return `${this.numberOf(kind)}!`;
  }

  keyFor(kind: Kind, indexKey: string): string {
    const number = this.numberOf(kind);
    if (number < 0) throw notIndexed(kind);
    return `${number} ${indexKey}`;
  }

  /** An object for which an index fails stops no other. */
  keysOf(object: KubeObject, log: Logger): string[] {
    return this.kinds.flatMap((kind, number) => {
      try {
        return indexKeysOf(kind, object).map((key) => `${number} ${key}`);
      } catch (error) {
        const cause = isSecret(object) ? 'the error may quote the Secret, and is not shown' : messageOf(error);
        log.error(`${titleOf(kind, object.metadata)} is left out of an index that fails for it: ${cause}`);
        return [this.failuresOf(kind)];
      }
    });
  }

  private numberOf({ selection: { index } }: Kind): number {
    return this.kinds.findIndex(({ selection }) => selection.index === index);
  }
}
