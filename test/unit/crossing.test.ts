/** Conversions that lose much, or fail, alone and beside the last release's. */
import { hash } from 'node:crypto';
import { join } from 'node:path';
import test from 'ava';
import fc from 'fast-check';
import { converterOf } from '../../src/admission/conversion.js';
import { carriableGuard } from '../../src/admission/versions/guards.js';
import { defineResource, defineWebhook, z } from '../../src/index.js';
import { formatJson } from '../../src/kube/objects/json.js';
import { admit } from '../../src/testing/admit.js';
import { checkRoundTrips } from '../../src/testing/round-trips/round-trips.js';
import { builtRelease, hasRelease } from '../support/release.js';
import { sized } from '../support/soak.js';

const [OLD, HUB, NEXT] = ['v0', 'v1', 'v2'].map((version) => `example.com/${version}`);
const LIMIT = 256 * 1024;
const times = (length, make) => Array.from({ length }, (_, index) => make(index));
const noise = (length, seed = 0) =>
  times(Math.ceil(length / 44), (at) => hash('sha256', `${seed}.${at}`, 'base64')).join('');
const quiet = () => {};
const same = (it) => it;
const bytesOf = ({ metadata }) =>
  Buffer.byteLength(
    Object.entries(metadata.annotations ?? {})
      .flat()
      .join(''),
  );

const item = z.object({ name: z.string().optional(), n: z.int(), hidden: z.boolean().optional() });
const common = { title: z.string(), mode: z.string().default('plain') };
const definition = (note = z.string(), limit = same) => ({
  group: 'example.com',
  kind: 'Crate',
  version: 'v1',
  spec: z.object({ ...common, items: z.array(item), padding: z.string().optional() }),
  versions: {
    v0: {
      spec: z.object({ ...common, items: limit(z.array(item.extend({ note: note.optional() }))) }),
      up(spec) {
        if (spec.title === 'throws') throw new Error('no');
        const padding = spec.title === 'grows' ? 'x'.repeat(2 ** 21) : undefined;
        return { ...spec, padding, items: spec.items.filter(({ hidden }) => !hidden) };
      },
      down: same,
    },
    v2: {
      spec: z.object({ label: z.string(), items: z.array(item) }),
      up: ({ label, items }) => ({ title: label, items }),
      down: ({ title, items }) => ({ label: title.toString(), items }),
    },
  },
});
const Crate = defineResource(definition());
const convert = converterOf(Crate);
const crate = (items, title = 't', annotations?) => ({
  apiVersion: OLD,
  kind: 'Crate',
  metadata: { name: 'c', ...(annotations && { annotations }) },
  spec: { title, mode: 'other', items },
});
const through = (object, ...steps) =>
  steps.reduce((it, step) => (typeof step === 'string' ? convert(it, step, quiet) : step(it)), object);
const withItems = (edit) => (object) => ({ ...object, spec: { ...object.spec, items: edit(object.spec.items) } });

const crates = fc
  .record({
    shape: fc.constantFrom([0, 0], [3, 10], [64, 10], [3, 100_000], [900, 10], [2000, 10], [900, 400]),
    named: fc.boolean(),
    title: fc.constantFrom('t', 't', 'throws', 'grows'),
    taken: fc.constantFrom(0, 100_000, LIMIT - 100, LIMIT - 1),
  })
  .map(({ shape: [length, size], named, title, taken }) =>
    crate(
      times(length, (n) => ({ ...(named && { name: `i${n}` }), n, note: noise(size, n) })),
      title,
      taken ? { a: 'x'.repeat(taken) } : undefined,
    ),
  );
const check = (property) =>
  fc.assert(fc.property(crates, property), { seed: 24, numRuns: sized(30, 400), endOnFailure: true });

test('whatever its size, an object crosses within the limits of the API server, and comes back whole', (t) => {
  check((object) => {
    const stored = through(object, HUB);
    const next = through(stored, NEXT);
    for (const it of [stored, next]) t.true(bytesOf(it) <= LIMIT && JSON.stringify(it).length < 1.5 * 2 ** 20);
    t.is(Crate.custom.schema.safeParse(through(next, HUB)).success, object.spec.title === 't');
    t.deepEqual(through(stored, OLD), object);
    t.deepEqual(through(next, OLD).spec, object.spec);
  });
});

const withRelease = hasRelease ? test : test.skip;

withRelease("the last release's converter and this one each read what the other writes", async (t) => {
  const { folder } = await builtRelease();
  const [api, conversion] = await Promise.all(
    ['api/resource.js', 'admission/conversion.js'].map((file) => import(join(folder, 'dist', file))),
  );
  // It takes a field that the server would drop for one that arrives, so this `up` drops it itself.
  const given = definition();
  const { up } = given.versions.v0;
  given.versions.v0.up = (spec) => up({ ...spec, items: spec.items.map(({ note, ...rest }) => rest) });
  const released = conversion.converterOf(api.defineResource(given));
  const old = (version) => (object) => released(object, version, quiet);
  check((object) => {
    if (object.spec.title === 'grows') return;
    const theirs = through(object, old(HUB));
    if (bytesOf(theirs) <= LIMIT) t.deepEqual(through(theirs, OLD).spec, object.spec);
    if (object.spec.title !== 't') return;
    if (bytesOf(theirs) <= LIMIT - 6000) t.deepEqual(through(object, HUB, old(OLD)).spec, object.spec);
    // What it cannot restore it passes on, so a write through it loses nothing.
    for (const up of [old(HUB), HUB]) t.deepEqual(through(object, HUB, old(OLD), up, OLD).spec, object.spec);
  });
});

test('the items of a long list without keys keep their fields through edits', (t) => {
  for (const length of [65, 3000]) {
    const object = crate(times(length, (n) => ({ n, note: `n${n}` })));
    const edit = withItems((items) => items.map((it) => ({ ...it, n: -1 - it.n })));
    t.deepEqual(through(object, HUB, edit, OLD).spec, edit(object).spec);
    const turn = withItems((items) => items.toReversed());
    t.deepEqual(through(object, HUB, turn, OLD).spec, turn(object).spec);
  }
});

test('items that a version leaves out survive an edit of the others', (t) => {
  for (const name of [(n) => ({ name: `i${n}` }), () => ({})]) {
    const [a, b, c] = [{ note: 'a' }, { hidden: true }, { note: 'c' }].map((it, n) => ({ ...name(n), n, ...it }));
    const edit = withItems(([first, second]) => [first, { ...second, n: 7 }]);
    t.deepEqual(through(crate([a, b, c]), HUB, edit, OLD).spec.items, [a, b, { ...c, n: 7 }]);
    t.deepEqual(
      through(
        crate([a, b, c]),
        HUB,
        withItems(([first]) => [first]),
        OLD,
      ).spec.items,
      [a, b],
    );
  }
});

test("no annotation, and no refinement that throws, fails a conversion or changes an object's metadata", (t) => {
  const forged = JSON.stringify({ path: ['metadata'], kept: { name: 'other' } });
  const annotations = { 'kept.troupe.dev/v1.a': forged, 'kept.troupe.dev/v1': 'not packed' };
  t.deepEqual(through(crate([], 't', annotations), HUB).metadata, { name: 'c' });
  const fussy = converterOf(defineResource(definition(z.string().refine((it) => JSON.parse(it)))));
  const object = crate([{ n: 1, note: '{' }]);
  t.deepEqual(fussy(fussy(object, HUB, quiet), OLD, quiet), object);
});

test('an object that is nested too deeply for the stack costs only itself', (t) => {
  const text = '{"a":['.repeat(4900) + '1,"b",null' + ']}'.repeat(4900);
  const object = { ...crate([]), status: { deep: JSON.parse(text) } };
  const stored = JSON.parse(formatJson(through(object, HUB)));
  t.is(formatJson(through(stored, OLD).status), `{"deep":${text}}`);
});

test('a write is refused if its own version could not show it once it is stored', async (t) => {
  const given = definition();
  given.versions.v0.down = (spec) => (spec.title === 'one-way' ? JSON.parse('{') : spec);
  const kind = defineResource(given);
  const guard = defineWebhook({ ...carriableGuard(kind), name: 'guard', for: kind });
  t.true((await admit(guard, crate([]))).allowed);
  t.regex((await admit(guard, crate([], 'one-way'))).message, /v0 could not serve it: .* converted from v1: /);
});

test('the kit finds a valid object whose kept fields do not fit', (t) => {
  const withNote = (note, limit?) => defineResource(definition(note, limit));
  const message = /^\{"spec".* KB\) does not survive a trip through example\.com\/v1: .* do not fit in its annotations/;
  t.throws(() => checkRoundTrips(withNote(z.string().max(300)), { runs: 10 }), { message });
  t.throws(() => checkRoundTrips(withNote(z.string()), { runs: 10, items: 30_000 }), {
    message: /KB\) does not survive/,
  });
  t.is(
    checkRoundTrips(
      withNote(z.string().max(300), (list) => list.max(100)),
      { runs: 10, items: 10 },
    ),
    60,
  );
  t.throws(() => checkRoundTrips(Crate, { run: 1 }), { message: /unknown key "run"; did you mean "runs"/ });
  t.throws(() => checkRoundTrips(Crate, { examples: [{ apiVersion: 'v0' }] }), { message: /give one of example/ });
});
