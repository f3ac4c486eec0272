/** A zod schema and its CRD, on a real API server. */
import { isDeepStrictEqual } from 'node:util';
import test from 'ava';
import fc from 'fast-check';
import { defineResource, z } from 'kube-troupe';
import { startCluster } from 'kube-troupe/testing';
import { regexCase, schemaCase, schemaFrom, valuesFor } from './support/generated-schemas.js';
import { sized } from './support/soak.js';

const FIELDS = 150;
const FIRST_SEED = Number(process.env.SEED ?? 1);
let cluster;
let kinds = 0;

test.before(async () => {
  cluster = await startCluster();
});
test.after.always(() => cluster?.stop());

async function installed(spec, more = {}) {
  const kind = defineResource({ group: 'test.troupe.dev', version: 'v1', kind: `Shape${kinds++}`, spec, ...more });
  await cluster.apply(kind.custom.crd());
  const path = `/apis/${kind.apiVersion}/namespaces/default/${kind.plural}`;
  const post = (value, query = {}) => {
    const body = { apiVersion: kind.apiVersion, kind: kind.kind, metadata: { name: 'it' }, spec: value };
    return cluster.request({ method: 'POST', path, query, body });
  };
  return {
    create: post,
    attempt: async (value) => (await post(value, { dryRun: 'All' })).spec,
    patch: (value, subresource?) => cluster.patch(kind, { name: 'it', namespace: 'default' }, value, { subresource }),
  };
}

function outcomeOf(schema, value) {
  try {
    return schema.safeParse(value === undefined ? {} : { v: value });
  } catch {
    return { success: false };
  }
}

/** Zod does not parse a default, so the server may fill in more inside one. */
const holds = (whole, part) =>
  typeof part === 'object' && part && whole
    ? Object.keys(part).every((key) => holds(whole[key], part[key]))
    : isDeepStrictEqual(whole, part);

/** One CRD has a field for each case, and each request has a value for each field. */
async function tryCases(arbitrary, seed, samples) {
  const cases = fc.sample(arbitrary, { seed, numRuns: FIELDS }).map((it, index) => {
    const schema = z.object({ v: schemaFrom(it.code) });
    const values = valuesFor(it, seed + index, samples);
    const [good, bad] = [true, false].map((is) => values.filter((value) => outcomeOf(schema, value).success === is));
    return { name: `f${index}`, code: it.code, schema, good, bad };
  });
  const { attempt } = await installed(z.object(Object.fromEntries(cases.map((it) => [it.name, it.schema.optional()]))));
  const tally = { faults: [], good: 0, bad: 0, refused: 0 };
  for (let round = 0; round < samples; round++) {
    for (const side of ['good', 'bad']) {
      const tried = cases.filter((it) => round < it[side].length);
      if (!tried.length) continue;
      const spec = Object.fromEntries(tried.map((it) => [it.name, { v: it[side][round] }]));
      const { stored, causes = [] } = await attempt(spec).then(
        (stored) => ({ stored }),
        (error) => (error.code === 422 ? error : Promise.reject(error)),
      );
      for (const { name, code, schema, good } of tried) {
        const refusal = causes.find(({ field, message }) => `${field} ${message}`.includes(`spec.${name}.`));
        const fault = (what) => tally.faults.push(`seed ${seed}: ${code} with ${JSON.stringify(good[round])}: ${what}`);
        tally[side]++;
        if (side === 'bad') tally.refused += Number(Boolean(refusal));
        else if (refusal) fault(refusal.message);
        else if (stored && !holds(outcomeOf(schema, stored[name].v).data, outcomeOf(schema, good[round]).data))
          fault(`it is stored as ${JSON.stringify(stored[name].v)}`);
      }
      if (side === 'good' && !stored && !tally.faults.length) tally.faults.push(JSON.stringify(causes));
    }
  }
  return tally;
}

for (const [what, arbitrary, samples] of [
  ['schemas', schemaCase, 30],
  ['regular expressions', regexCase, 80],
]) {
  test(`for generated ${what}, the server stores what zod accepts, with the same meaning`, async (t) => {
    for (let seed = FIRST_SEED; seed < FIRST_SEED + sized(3, 40); seed++) {
      const { faults, good, bad, refused } = await tryCases(arbitrary, seed * 1000, samples);
      t.deepEqual(faults, []);
      t.true(good > FIELDS * 3, `${good} values were accepted`);
      t.true(refused > bad / 2, `the server itself refused ${refused} of ${bad}`);
    }
  });
}

test('the server itself checks nullable enums, flags, large counts, unions and named or recursive schemas', async (t) => {
  const tree = z.object({
    size: z.int().default(1),
    get children() {
      return z.array(tree).optional();
    },
  });
  const table = [
    [z.enum(['info', 'debug']).nullable(), [null, 'info'], ['other']],
    [z.array(z.record(z.string(), z.enum(['a', 'b']).nullable())), [[{ x: null, y: 'a' }]], [[{ x: 'c' }]]],
    [z.string().regex(/^[0-9a-f]{6}$/i), ['FF00AA', 'ff00aa'], ['FF00AG']],
    [z.string().regex(/^[a-z]{1,2048}$/), ['a'.repeat(2048)], ['', 'A']],
    [z.string().regex(/^a[^]b$/), ['a\nb'], ['ab']],
    [z.int().multipleOf(3), [6, 2 ** 53 - 1], [4]],
    [z.string().trim().max(1), [' a '], [1]],
    [z.string().startsWith('a').endsWith('z'), ['abz'], ['ab', 'bz']],
    [z.union([z.literal('a'), z.literal('b')]), ['a', 'b'], ['c']],
    [z.object({ a: z.int() }).meta({ id: 'Named' }), [{ a: 1 }], [{ a: 'x' }, {}]],
    [tree, [{ size: 2, children: [{ size: 3, children: [{ size: 4 }] }] }], [{ size: 'x' }, { children: [1] }]],
    [z.object({ a: z.int() }).and(z.object({ b: z.int() })), [{ a: 1, b: 2 }], [{ a: 1 }]],
  ];
  const { attempt } = await installed(z.object(Object.fromEntries(table.map(([it], at) => [`f${at}`, it.optional()]))));
  for (const [at, [, good, bad]] of table.entries()) {
    for (const value of good) t.deepEqual(await attempt({ [`f${at}`]: value }), { [`f${at}`]: value });
    for (const value of bad) await t.throwsAsync(attempt({ [`f${at}`]: value }), { code: 422 });
  }
});

test('immutability and rules hold below an id, in a union and beside a recursive field', async (t) => {
  const fixed = z.string().max(20).meta({ immutable: true });
  const member = (type, more) => z.object({ type: z.literal(type), region: fixed, ...more });
  const source = () => z.discriminatedUnion('type', [member('git', { url: z.string() }), member('s3', {})]);
  const tree = z.object({
    get next() {
      return tree.optional();
    },
  });
  const level = z.enum(['info', 'debug']).nullable();
  const { create, patch } = await installed(
    z
      .object({
        name: fixed,
        source: source(),
        origin: source().meta({ immutable: true }),
        tree: tree.meta({ immutable: true }),
        level: level.meta({ immutable: true }),
        both: z.object({ a: fixed }).and(z.object({ b: z.int() })),
      })
      .meta({ id: 'Spec' }),
  );
  const git = { type: 'git', region: 'eu', url: 'a' };
  await create({
    name: 'n',
    source: git,
    origin: git,
    tree: { next: { next: {} } },
    level: null,
    both: { a: 'a', b: 1 },
  });
  for (const [spec, field] of [
    [{ name: 'm' }, 'name'],
    [{ source: { region: 'us' } }, 'source.region'],
    [{ origin: { url: 'b' } }, 'origin'],
    [{ tree: { next: { next: null } } }, 'tree'],
    [{ level: 'info' }, 'level'],
    [{ both: { a: 'b' } }, 'both.a'],
  ]) {
    await t.throwsAsync(patch({ spec }), { code: 422, message: new RegExp(`spec\\.${field}: .*is immutable`) });
  }
  t.like(await patch({ spec: { source: { url: 'b' }, both: { b: 2 } } }), { spec: { source: { url: 'b' } } });
});

test('a rule compares times and durations, and not their texts', async (t) => {
  const time = z.iso.datetime({ offset: true });
  const rules = [{ rule: 'self.start < self.end' }, { rule: "self.every < duration('1h')" }];
  const every = z.string().meta({ format: 'duration' });
  const { attempt } = await installed(z.object({ start: time, end: time, every }).meta({ rules }));
  const [start, end] = ['2030-01-01T12:00:00+05:00', '2030-01-01T08:00:00Z'];
  t.like(await attempt({ start, end, every: '5m' }), { start });
  await t.throwsAsync(attempt({ start: end, end: start, every: '5m' }), { message: /self\.start < self\.end/ });
  await t.throwsAsync(attempt({ start, end, every: '90m' }), { message: /self\.every/ });
});

test('a status takes null for a nullable enum', async (t) => {
  const status = z.object({ phases: z.array(z.enum(['up', 'down']).nullable()) });
  const { create, patch } = await installed(z.object({}), { status });
  await create({});
  t.like(await patch({ status: { phases: [null, 'up'] } }, 'status'), { status: { phases: [null, 'up'] } });
});
