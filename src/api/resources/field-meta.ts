/** Reads what `.meta()` says of a resource's fields, and refuses what is misspelt there. */
import { z } from 'zod';
import { UsageError } from '../errors.js';
import { checkMetaKeys, keyCheck } from '../known-keys.js';

type Schema = z.core.$ZodType;

/**
 * A CEL rule that the API server checks on every write. List it in the `rules` of a field's `.meta()`. The server
 * estimates a rule's cost from the largest value that the schema allows, so give the lists, maps and texts that it
 * reads a `.max()`.
 *
 * @example
 * ```ts
 * const ordered: Rule = { rule: 'self.min <= self.max', message: 'must not be below min', fieldPath: '.max' };
 * const spec = z.object({ min: z.int(), max: z.int() }).meta({ rules: [ordered] });
 * ```
 * @category Kinds
 */
export interface Rule {
  /** The expression that must be true. `self` is the value on which it is declared, and `oldSelf` the stored one. */
  rule: string;
  /** What the client is told when the rule fails. */
  message?: string;
  /** A CEL expression that gives that message. */
  messageExpression?: string;
  /** The reason that programs get for a failure. Default: `FieldValueInvalid`. */
  reason?: 'FieldValueInvalid' | 'FieldValueForbidden' | 'FieldValueRequired' | 'FieldValueDuplicate';
  /** The field at which a failure is reported, relative to `self`, such as `.maxReplicas`. */
  fieldPath?: string;
  /** Checks a rule with `oldSelf` also when there is no stored value. `oldSelf` is then a CEL optional. */
  optionalOldSelf?: boolean;
}

/**
 * What `.meta()` may say of a field of a resource: the checks that zod has no word for. They go into the CRD, and only
 * the API server acts on them. Where a CRD cannot describe the field, `troupe manifests` refuses them and names it.
 *
 * @example
 * ```ts
 * const fixed: FieldMeta = { immutable: true };
 * const spec = z.object({ engine: z.enum(['postgres', 'mysql']).meta({ ...fixed }) });
 * ```
 * @category Kinds
 */
export interface FieldMeta {
  /**
   * The field can be neither changed, added nor removed. Inside a list, this needs that list's `listKeys`, and whole
   * items may still come and go.
   */
  immutable?: boolean;
  /** CEL rules that the field's value must pass. */
  rules?: readonly Rule[];
  /** The fields that identify an item of a list, so that several managers can each apply their own items. */
  listKeys?: readonly string[];
  /** `set` allows each value once. Default: `atomic`, which means that one manager owns the whole list. */
  listType?: 'atomic' | 'set';
  /** `atomic` makes one manager own a whole object or map. Default: `granular`, where each field has its own. */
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
