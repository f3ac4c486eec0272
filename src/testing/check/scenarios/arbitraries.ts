/** Values that a JSON Schema admits, and that look like what a person would write. */
import fc from 'fast-check';
import { z } from 'zod';
import { isMap, own } from '../../../api/shapes/shape.js';
import { regexOf } from '../../memory/validation.js';

/** From zod or from a CRD. */
export interface Schema {
  type?: string | string[];
  enum?: unknown[];
  const?: unknown;
  default?: unknown;
  format?: string;
  pattern?: string;
  nullable?: boolean;
  required?: string[];
  properties?: Record<string, Schema>;
  additionalProperties?: Schema | boolean;
  propertyNames?: Schema;
  items?: Schema;
  prefixItems?: Schema[];
  anyOf?: Schema[];
  oneOf?: Schema[];
  allOf?: Schema[];
  $ref?: string;
  minimum?: number;
  maximum?: number;
  exclusiveMinimum?: number | boolean;
  exclusiveMaximum?: number | boolean;
  multipleOf?: number;
  minLength?: number;
  maxLength?: number;
  minItems?: number;
  maxItems?: number;
  'x-kubernetes-int-or-string'?: boolean;
}

/** A recursive schema is followed this far. */
const MAX_DEPTH = 5;

const WORDS = ['alpha', 'bravo', 'delta', 'kilo', 'lima', 'tango'];

const FORMATS: Record<string, string> = {
  uri: 'https://example.com/path',
  email: 'someone@example.com',
  hostname: 'www.example.com',
  ipv4: '192.0.2.7',
  ipv6: '2001:db8::7',
  uuid: '3f2b8c1e-5d4a-4b6f-9a7c-1e2d3c4b5a69',
  date: '2031-02-03',
  'date-time': '2031-02-03T04:05:06Z',
  duration: '5m',
  byte: 'YWxwaGE=',
};

/** A plain text often has a form that only its name tells of. With a wrong one, the server would refuse the child. */
const BY_NAME: [RegExp, string[]][] = [
  [/cpu$/i, ['100m', '250m']],
  [/(memory|size|storage|capacity)$/i, ['1Gi', '2Gi']],
  [/image$/i, ['example.com/app:1.2', 'example.com/app:1.3']],
  [/(version|tag)$/i, ['1.2.3', '1.3.0']],
  [/(schedule|cron)$/i, ['0 3 * * *', '30 4 * * *']],
  [/(url|uri|endpoint|address)$/i, ['https://a.example.com', 'https://b.example.com']],
  [/(host|hostname|domain)s?$/i, ['a.example.com', 'b.example.com']],
  [/(path|dir)$/i, ['/alpha', '/bravo']],
  [/^ip$/, ['192.0.2.7', '192.0.2.8']],
  [/(timeout|interval|duration|ttl)$/i, ['30s', '5m']],
];

/** Follows references and joins `allOf`, at the top only. */
export function resolved(schema: Schema | boolean | undefined, root: Schema): Schema {
  if (!isMap(schema as unknown)) return {};
  const { $ref, allOf = [], ...rest } = schema as Schema;
  const target = $ref === undefined ? [] : [$ref.split('/').slice(1).reduce<unknown>(own, root) as Schema];
  return [...target, ...allOf]
    .map((it) => resolved(it, root))
    .reduce((all, it) => {
      const properties = (all.properties ?? it.properties) && { ...it.properties, ...all.properties };
      return { ...it, ...all, properties, required: [...(all.required ?? []), ...(it.required ?? [])] };
    }, rest);
}

/** The members of a union. In a CRD they only add checks to one type, and so are none. */
export function membersOf(schema: Schema, root: Schema): Schema[] | undefined {
  if (schema['x-kubernetes-int-or-string']) return [{ type: 'integer' }, { type: 'string', pattern: schema.pattern }];
  if (Array.isArray(schema.type)) return schema.type.map((type) => ({ ...schema, type }));
  return schema.type ? undefined : (schema.anyOf ?? schema.oneOf)?.map((it) => resolved(it, root));
}

export function choicesOf(schema: Schema): unknown[] | undefined {
  if (schema.type === 'null') return [null];
  return 'const' in schema ? [schema.const] : (schema.enum ?? (schema.type === 'boolean' ? [true, false] : undefined));
}

export function boundsOf(schema: Schema): [number, number] {
  const { minimum, maximum, exclusiveMinimum: above, exclusiveMaximum: below, type } = schema;
  const step = type === 'integer' ? 1 : 0.5;
  const least = typeof above === 'number' ? above + step : (minimum ?? -Infinity) + (above ? step : 0);
  const most = typeof below === 'number' ? below - step : (maximum ?? Infinity) - (below ? step : 0);
  return [least, most];
}

function numbers(schema: Schema, name: string): fc.Arbitrary<number> {
  const [least, most] = boundsOf(schema);
  const { multipleOf = 1 } = schema;
  const usual = /port$/i.test(name) ? 8080 : 2;
  const first = Math.ceil(Math.max(least, Math.min(usual, most - 1)) / multipleOf) * multipleOf;
  return fc.constantFrom(...[0, 1, 2].map((more) => Math.min(first + more * multipleOf, most)));
}

function texts(
  { format = '', pattern, minLength = 0, maxLength = Infinity }: Schema,
  name: string,
): fc.Arbitrary<string> {
  const regex = pattern ? regexOf(pattern) : undefined;
  const fits = (text: string): boolean =>
    text.length >= minLength && text.length <= maxLength && (regex?.test(text) ?? true);
  const words = WORDS.map((word) => word.padEnd(minLength, 'a').slice(0, maxLength));
  const usual = [[FORMATS[format] ?? []].flat(), BY_NAME.find(([it]) => it.test(name))?.[1] ?? [], words]
    .map((it) => it.filter(fits))
    .find((it) => it.length);
  try {
    return usual ? fc.constantFrom(...usual) : fc.stringMatching(regex!, { size: 'xsmall' });
  } catch {
    // No text can be made for a pattern with look-around. This one will fail it, and the field is reported as not reached.
    return fc.constant(words[0]!);
  }
}

/** With `isFull`, optional fields are there too, and lists and maps have an item. */
export function arbitraryOf(
  given: Schema | boolean | undefined,
  root: Schema,
  name: string,
  isFull: boolean,
  depth = 0,
): fc.Arbitrary<unknown> {
  const schema = resolved(given, root);
  const below = (inner: Schema | boolean | undefined, key = name): fc.Arbitrary<unknown> =>
    arbitraryOf(inner, root, key, isFull && depth < 2, depth + 1);
  const [members, choices] = [membersOf(schema, root)?.filter(({ type }) => type !== 'null'), choicesOf(schema)];
  if (depth > MAX_DEPTH * 2) return fc.constant(undefined);
  if (choices?.length) return fc.constantFrom(...choices);
  if (members?.length) return fc.oneof(...(depth > MAX_DEPTH ? members.slice(0, 1) : members).map((it) => below(it)));
  if (schema.type === 'integer' || schema.type === 'number') return numbers(schema, name);
  if (schema.prefixItems) return fc.tuple(...schema.prefixItems.map((it) => below(it)));
  if (schema.type === 'array') {
    const length = Math.min(Math.max(schema.minItems ?? 0, Number(depth <= MAX_DEPTH)), schema.maxItems ?? Infinity);
    return length ? fc.array(below(schema.items), { minLength: length, maxLength: length }) : fc.constant([]);
  }
  if (schema.type !== 'object') return texts(schema, name);
  const { properties = {}, required = [], additionalProperties: other } = schema;
  const fields = Object.entries(properties).filter(([key]) => isFull || required.includes(key));
  if (Object.keys(properties).length || !isMap(other as unknown) || !Object.keys(other!).length)
    return fc.record(Object.fromEntries(fields.map(([key, it]) => [key, below(it, key)])), { noNullPrototype: true });
  const keys = /^(limits|requests)$/.test(name)
    ? fc.constant('memory')
    : below({ type: 'string', ...schema.propertyNames }, 'key');
  return keys.chain((key) => below(other, String(key)).map((value) => ({ [String(key)]: value })));
}

export function schemaOf(schema: z.ZodType): Schema {
  return z.toJSONSchema(schema, { io: 'input', unrepresentable: 'any' }) as Schema;
}
