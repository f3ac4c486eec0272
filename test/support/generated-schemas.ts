/** Random zod schemas as source text, which a failure can show, each with values near to what it accepts. */
import fc from 'fast-check';
import { z } from 'kube-troupe';

export interface Case {
  code: string;
  values: fc.Arbitrary<unknown>;
}

export const schemaFrom = (code: string): z.ZodType => new Function('z', `return ${code}`)(z);

const words = (text: string) => fc.constantFrom(...text.split(' '));
const letter = fc.constantFrom(...'aabkKsZ019_-. \n\r\t]é\u00a0\u212a\u017f\u2028😀');
const text = fc.string({ unit: letter, maxLength: 4 });
const number = fc.constantFrom(0, 1, -1, 2, 3, 6, 10, 0.5, -0.5, 0.3, 2.03, 2 ** 31, 2 ** 53 - 1, 1e21, 1e-7);
const junk = fc.oneof(text, number, fc.constantFrom(null, true, [], {}, [null], { a: null }, { x: { y: 1 } }));

const atom = words(
  String.raw`a k s K é 😀 . \d \D \w \W \s \S \n \. \- \x41 \u00e9 \cJ \z \0 ] [a-k] [^a-k] [^k] [^] [] [\s\S] [^\S\n] [\w-.] ` +
    String.raw`[\w.-] [[:a] [^\W] [\b] [😀a] [+-a] \p{L} \P{Lu} \u{1f600} [^\u00e9]`,
);
const count = fc.oneof(fc.constant(''), words('* + ? *? {2} {0,2} {1,} {01} {1,2048} {0,40}'));
const { pattern } = fc.letrec<{ pattern: string; term: string }>((tie) => ({
  term: fc.oneof(
    { maxDepth: 2 },
    { weight: 8, arbitrary: fc.tuple(atom, count).map((parts) => parts.join('')) },
    words('\\b \\B ^ $'),
    fc.tuple(words('( (?: (?: (?='), tie('pattern'), words(') )? ){1,40}')).map((parts) => parts.join('')),
  ),
  pattern: fc
    .array(fc.array(tie('term'), { minLength: 1, maxLength: 2 }), { minLength: 1, maxLength: 2 })
    .map((choices) => choices.map((terms) => terms.join('')).join('|')),
}));

function compiles(code: string): boolean {
  try {
    return Boolean(schemaFrom(code));
  } catch {
    return false;
  }
}

export const regexCase: fc.Arbitrary<Case> = fc
  .tuple(pattern, fc.subarray([...'imsu'], { maxLength: 2 }), fc.boolean())
  .map(([source, flags, whole]) => `z.string().regex(/${whole ? `^(?:${source})$` : source}/${flags.join('')})`)
  .filter(compiles)
  .map((code) => ({ code, values: text }));

const chain = (start: string, calls: string, values: fc.Arbitrary<unknown>): fc.Arbitrary<Case> =>
  fc
    .tuple(words(start), fc.array(words(calls), { maxLength: 3 }))
    .map(([first, rest]) => ({ code: [first, ...rest].join('.'), values }));

const listed: [string, ...unknown[]][] = [
  ['z.boolean()', true, false],
  ['z.null()', null],
  ['z.unknown()', null, 1, { a: { b: null } }],
  ['z.json()', null, [1, { a: null }]],
  ['z.never()'],
  ["z.enum(['info','debug'])", 'info', 'debug'],
  ['z.enum({a:1,b:2})', 1, 2],
  ["z.literal(['a',1,null])", 'a', 1, null],
  ["z.literal('b')", 'b'],
  ['z.literal([0.5,2])', 0.5, 2],
  ['z.literal(true)', true],
  ['z.coerce.number()', '5', null, 5],
  ['z.coerce.date()', 0, '2020-01-01'],
  ['z.stringbool()', 'yes', 'NO'],
  ['z.email()', 'a.b@example.com'],
  ['z.url().max(20)', '   http://example.com   '],
  ['z.uuid()', '0B2E4F6A-0000-4000-8000-000000000000'],
  ['z.ipv4()', '10.0.0.1'],
  ['z.ipv6()', '::ffff:10.0.0.1', '::1'],
  ['z.cidrv6()', '::ffff:10.0.0.1/96'],
  ['z.base64()', '', 'YQ==', 'YR=='],
  ['z.base64url()', 'YQ'],
  ['z.emoji()', '😀'],
  ['z.hostname()', 'a.example.com'],
  ['z.iso.date()', '2024-02-29', '0000-01-01'],
  ['z.iso.time()', '10:00', '10:00:01.5'],
  ['z.iso.duration()', 'P1D', 'PT0,5S'],
  ['z.iso.datetime({offset:true})', '2024-01-01T00:00:00.123456789012+23:59', '2024-01-01T00:00:00Z'],
  ['z.iso.datetime({local:true})', '2024-01-01T00:00', '2024-01-01T00:00:00'],
  ['z.iso.datetime({precision:-1})', '2024-01-01T00:00Z'],
  ["z.templateLiteral([z.int(),z.enum(['Gi','Mi'])])", '5Gi', '-1Mi'],
  ["z.templateLiteral(['a',z.string().min(2)])", 'a😀', 'abc'],
];

const leaf: fc.Arbitrary<Case> = fc.oneof(
  chain(
    'z.string()',
    "min(2) max(2) length(1) trim() toLowerCase() lowercase() startsWith('a') endsWith('.') includes('a',{position:1}) " +
      'regex(/^[a-z]*$/) regex(/[0-9A-Z]/i) refine((it)=>!it.includes("b"))',
    text,
  ),
  chain(
    'z.number() z.int() z.int32() z.uint32() z.float64()',
    'min(1) max(6) gt(-0.5) lt(0.5) positive() lt(3) max(1e30) min(-1.5) multipleOf(3) multipleOf(0.1) multipleOf(0.07)',
    number,
  ),
  fc.constantFrom(...listed).map(([code, ...values]) => ({ code, values: fc.constantFrom(undefined, ...values) })),
);

const near = ({ values }: Case) => fc.oneof({ weight: 6, arbitrary: values }, junk, fc.constant(undefined));
const json = (value: unknown) => JSON.stringify(value) ?? 'null';
const fields = (a: Case, b: Case) => fc.record({ a: near(a), b: near(b), c: junk }, { requiredKeys: ['a'] });

/** Each makes a case from two smaller ones, and a value that the first may or may not accept. */
const builders: ((a: Case, b: Case, sample: unknown) => Case)[] = [
  ...['optional()', 'nullable()', 'nullish()', 'readonly()', 'transform((it)=>[it])', 'pipe(z.any())'].map(
    (call) => (a: Case) => ({ code: `${a.code}.${call}`, values: fc.oneof(a.values, fc.constant(null)) }),
  ),
  ...['default', 'prefault', 'catch'].map((call) => (a: Case, _: Case, sample: unknown) => ({
    code: `${a.code}.${call}(${json(sample)})`,
    values: near(a),
  })),
  ...['object', 'object', 'looseObject', 'strictObject'].map((maker) => (a: Case, b: Case) => ({
    code: `z.${maker}({a:${a.code},b:${b.code}.optional()})`,
    values: fields(a, b),
  })),
  (a) => ({ code: `${a.code}.meta({id:'Named'})`, values: a.values }),
  (a) => ({ code: `z.lazy(()=>${a.code})`, values: a.values }),
  (a) => ({ code: `z.preprocess((it)=>it?.a??it,${a.code})`, values: fc.oneof(a.values, fields(a, a)) }),
  (a, b) => ({ code: `z.object({a:${a.code}}).catchall(${b.code})`, values: fields(a, b) }),
  (a) => ({ code: `z.array(${a.code}).max(2)`, values: fc.array(a.values, { maxLength: 3 }) }),
  (a, b) => ({ code: `z.tuple([${a.code},${b.code}])`, values: fc.tuple(a.values, b.values) }),
  (a, b) => ({ code: `z.tuple([${a.code}],${b.code})`, values: fc.tuple(a.values, b.values, b.values) }),
  ...[
    'record(z.string()',
    "record(z.enum(['a','b'])",
    "partialRecord(z.enum(['a','b'])",
    'looseRecord(z.string().regex(/a/)',
  ].map((start) => (a: Case) => ({ code: `z.${start},${a.code})`, values: fc.dictionary(words('a b'), near(a)) })),
  (a, b) => ({ code: `z.union([${a.code},${b.code}])`, values: fc.oneof(a.values, b.values) }),
  (a, b) => ({ code: `z.intersection(${a.code},${b.code})`, values: fc.oneof(a.values, b.values) }),
  (a, b) => ({ code: `z.object({a:${a.code}}).and(z.object({b:${b.code}}))`, values: fields(a, b) }),
  (a, b) => ({
    code: `z.discriminatedUnion('t',[z.object({t:z.literal('x'),a:${a.code}}),z.object({t:z.literal('y'),a:${b.code},b:${a.code}})])`,
    values: fc.record({ t: words('x y'), a: fc.oneof(a.values, b.values), b: near(a) }),
  }),
  (a) => ({
    code: `((tree=z.object({a:${a.code},get more(){return z.array(tree).optional()}}))=>tree)()`,
    values: fc.record({ a: a.values, more: fc.array(fc.record({ a: a.values }), { maxLength: 2 }) }),
  }),
];

export const { schemaCase } = fc.letrec<{ schemaCase: Case }>((tie) => ({
  schemaCase: fc.oneof({ maxDepth: 3 }, leaf, {
    weight: 3,
    arbitrary: fc
      .tuple(fc.constantFrom(...builders), tie('schemaCase'), tie('schemaCase'))
      .chain(([build, a, b]) => a.values.map((sample) => build(a, b, sample))),
  }),
}));

/** Distinct values for a case, as JSON has them. */
export function valuesFor(it: Case, seed: number, numRuns: number): unknown[] {
  const texts = fc.sample(near(it), { seed, numRuns }).map((value) => JSON.stringify(value));
  return [...new Set(texts)].map((it) => it && JSON.parse(it));
}
