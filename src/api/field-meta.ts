/** Reads what `.meta()` says of a resource's fields, and refuses what is misspelt there. */
import { z } from 'zod';
import { UsageError } from './errors.js';
import { checkMetaKeys, keyCheck } from './known-keys.js';

type Schema = z.core.$ZodType;

/** A CEL rule. `self` is the value that it is declared on, and `oldSelf` the stored one. */
export interface Rule {
  rule: string;
  message?: string;
  messageExpression?: string;
  reason?: 'FieldValueInvalid' | 'FieldValueForbidden' | 'FieldValueRequired' | 'FieldValueDuplicate';
  /** Where to report a failure, from `self`, such as `.maxReplicas`. */
  fieldPath?: string;
  optionalOldSelf?: boolean;
}

/** What `.meta()` may say of a field of a resource. */
export interface FieldMeta {
  /** It can be neither changed, added nor removed. */
  immutable?: boolean;
  rules?: readonly Rule[];
  /** The fields that identify an item of a list, so that several managers can each apply their own items. */
  listKeys?: readonly string[];
  /** `set` allows each value once. Default: `atomic`, which one manager owns whole. */
  listType?: 'atomic' | 'set';
  /** `atomic` makes one manager own an object or a map whole. Default: `granular`. */
  mapType?: 'atomic' | 'granular';
}

declare module 'zod/v4/core' {
  // eslint-disable-next-line @typescript-eslint/no-empty-object-type -- It adds the inherited keys to zod's own.
  interface GlobalMeta extends FieldMeta {}
}

/** @internal */
export const META_KEYS: readonly string[] = ['immutable', 'rules', 'listKeys', 'listType', 'mapType'];

/** @internal For messages. Without a name, that of a list's items or a map's values. */
export function titleBelow(title: string, name?: string): string {
  if (name === undefined) return `${title}[]`;
  return title ? `${title}.${name}` : name;
}

const checkRule = keyCheck<Rule>({
  rule: true,
  message: true,
  messageExpression: true,
  reason: true,
  fieldPath: true,
  optionalOldSelf: true,
});

/** @internal */
export function metaOf(schema: Schema, title: string): z.core.GlobalMeta {
  const meta = z.globalRegistry.get(schema) ?? {};
  checkMetaKeys(meta, META_KEYS, title);
  const { rules = [] } = meta;
  for (const rule of Array.isArray(rules) ? rules : [undefined]) {
    if (typeof rule === 'object' && rule) checkRule(rule, `a rule of ${title}`);
    if (typeof (rule as Rule | undefined)?.rule !== 'string') {
      throw new UsageError(`${title} needs its rules as a list of { rule, message }`);
    }
  }
  return meta;
}

function partsOf({ _zod: { def } }: Schema, title: string): [Schema, string][] {
  return Object.entries(def).flatMap(([key, part]: [string, unknown]) => {
    if (key === 'shape') {
      return Object.entries(part as z.core.$ZodShape).map(([name, it]): [Schema, string] => [
        it,
        titleBelow(title, name),
      ]);
    }
    const isItem = ['element', 'valueType', 'items', 'rest', 'catchall'].includes(key);
    const schemas = key === 'checks' ? [] : [part].flat().filter((it) => it instanceof z.core.$ZodType);
    return schemas.map((it): [Schema, string] => [it, isItem ? titleBelow(title) : title]);
  });
}

/** @internal Checks each `.meta()` that can be reached yet. The rest are checked when the CRD is made. */
export function checkMetaIn(schema: Schema, title: string, seen = new Set<Schema>()): void {
  if (seen.has(schema)) return;
  seen.add(schema);
  metaOf(schema, title);
  try {
    for (const [part, name] of partsOf(schema, title)) checkMetaIn(part, name, seen);
  } catch (error) {
    // A getter may name a schema that is declared further down.
    if (error instanceof UsageError) throw error;
  }
}
