import test from 'ava';
import fc from 'fast-check';
import { converterOf } from '../../src/admission/conversion.js';
import { changedImmutables } from '../../src/admission/versions/immutable.js';
import { lossesOf, restore } from '../../src/admission/versions/loss.js';
import { defineController, defineResource, z } from '../../src/index.js';
import { manifestsFor } from '../../src/runtime/installation/manifests.js';
import { operatorOf } from '../../src/runtime/operator.js';
import { checkRoundTrips } from '../../src/testing/round-trips/round-trips.js';
import { Store } from '../fixtures/stores.js';

const json = (value) => JSON.parse(JSON.stringify(value));
const resource = (more) =>
  defineResource({ group: 'example.com', kind: 'Box', plural: 'boxes', version: 'v1', spec: z.object({}), ...more });

test('whatever a conversion makes of a value, the value is restored from it', (t) => {
  const key = fc.constantFrom('name', 'a', 'b', 'constructor');
  const { value } = fc.letrec((tie) => ({
    value: fc.oneof(
      { maxDepth: 4 },
      fc.constantFrom(null, 1, 2, 'x'),
      fc.array(tie('value'), { maxLength: 3 }),
      fc.dictionary(key, tie('value')),
    ),
  }));
  const property = fc.property(value, value, (spec, other) => {
    const [original, returned] = json([{ spec }, { spec: other }]);
    t.deepEqual(restore(returned, json(lossesOf(original, returned, undefined)), undefined), original);
  });
  fc.assert(property, { seed: 14, numRuns: 3000 });
});

const afterEdit = (original, returned, edited) =>
  restore(edited, json(lossesOf(original, returned, undefined)), undefined);

test('an edit wins over what was kept, and a parent that it removed stays away', (t) => {
  t.deepEqual(afterEdit({ a: 1.5, b: 2.5 }, { a: 2, b: 3 }, { a: 2, b: 9 }), { a: 1.5, b: 9 });
  t.deepEqual(afterEdit({ disk: { size: 1, tier: 'x' } }, { disk: { size: 1 } }, {}), {});
});

test("a list's items keep their fields when they move or change, and give them to no other", (t) => {
  const lists = (...all) => afterEdit(...all.map((list) => ({ list }))).list;
  const [ann, bob] = [
    { name: 'ann', n: 1 },
    { name: 'bob', n: 2 },
  ];
  t.deepEqual(lists([{ ...ann, x: 1 }, bob], [ann, bob], [bob, { ...ann, n: 7 }]), [bob, { name: 'ann', n: 7, x: 1 }]);
  t.deepEqual(lists([{ ...ann, x: 1 }], [ann], [bob]), [bob]);
  t.deepEqual(lists([{ n: 1, x: 1 }, { n: 2 }], [{ n: 1 }, { n: 2 }], [{ n: 0 }, { n: 2 }, { n: 1 }]), [
    { n: 0 },
    { n: 2 },
    { n: 1, x: 1 },
  ]);
  t.deepEqual(lists([{ n: 1, x: 1 }], [{ n: 1 }], [{ n: 5 }]), [{ n: 5, x: 1 }]);
  t.deepEqual(lists([{ n: 1, x: 1 }, { n: 2 }], [{ n: 1 }, { n: 2 }], [{ n: 2 }, { n: 5 }]), [{ n: 2 }, { n: 5 }]);
});

test('a damaged annotation restores nothing, and is reported', (t) => {
  const convert = converterOf(Store);
  const object = {
    apiVersion: Store.apiVersion,
    kind: 'Store',
    metadata: { name: 's' },
    spec: { name: 'n', sizeGb: 1, tier: 't' },
  };
  const old = convert(object, `${Store.group}/v1alpha1`, t.fail);
  const [key] = Object.keys(old.metadata.annotations);
  t.deepEqual(convert(old, Store.apiVersion, t.fail), object);
  for (const text of ['{', '7', '{"path":[]}']) {
    const warnings = [];
    const back = convert({ ...old, metadata: { name: 's', annotations: { [key]: text } } }, Store.apiVersion, (it) =>
      warnings.push(it),
    );
    t.deepEqual([back.spec, warnings.length], [{ name: 'n', sizeGb: 1 }, 1]);
  }
  t.throws(() => convert(object, `${Store.group}/v9`, t.fail), {
    message: /knows no version test\.troupe\.dev\/v9 of Store/,
  });
});

test('the kit takes generated objects through every pair of versions', (t) => {
  t.is(checkRoundTrips(Store, { runs: 100 }), 600);
});

test('the kit names the object on which a conversion throws or gives something invalid', (t) => {
  const withOld = (up) =>
    resource({
      spec: z.object({ size: z.int().min(1) }),
      versions: {
        v0: {
          spec: z.object({ disk: z.object({ size: z.int().min(1) }).optional() }),
          up,
          down: ({ size }) => ({ disk: { size } }),
        },
      },
    });
  t.throws(() => checkRoundTrips(withOld(({ disk }) => ({ size: disk.size }))), {
    message: /^\{"spec":\{},.*through example\.com\/v1: it cannot be converted/,
  });
  t.throws(() => checkRoundTrips(withOld(({ disk }) => ({ size: disk?.size ?? 0 }))), {
    message: /as example\.com\/v1 it is not valid: spec\.size/,
  });
  t.true(checkRoundTrips(withOld(({ disk }) => ({ size: disk?.size ?? 1 }))) > 0);
});

test('immutable fields are compared by key in lists and maps', (t) => {
  const fixed = z.int().meta({ immutable: true }).optional();
  const spec = z.object({
    a: z.object({ fixed }).optional(),
    list: z.array(z.object({ id: z.int(), fixed })).meta({ listKeys: ['id'] }),
    map: z.record(z.string(), z.object({ fixed })),
  });
  const shape = resource({ spec }).custom.crd().spec.versions[0].schema.openAPIV3Schema.properties.spec;
  const before = { a: { fixed: 1 }, list: [{ id: 1, fixed: 1 }], map: { k: { fixed: 1 } } };
  t.deepEqual(
    changedImmutables(shape, before, {
      ...before,
      list: [{ id: 2, fixed: 5 }, ...before.list],
      map: { l: { fixed: 2 } },
    }),
    [],
  );
  t.deepEqual(changedImmutables(shape, before, { list: [{ id: 1 }], map: { k: { fixed: 2 } } }), [
    ['a', 'fixed'],
    ['list', 0, 'fixed'],
    ['map', 'k', 'fixed'],
  ]);
});

const fixed = z.string().meta({ immutable: true });
const refused = [
  [
    { spec: z.object({ list: z.array(z.object({ fixed })) }) },
    /Box in v1: spec\.list\[]\.fixed cannot be immutable unless spec\.list has listKeys/,
  ],
  [{ status: z.object({ fixed }) }, /status\.fixed cannot be immutable/],
  [{ spec: z.object({ 'a b': fixed.optional() }) }, /CEL cannot name the field a b/],
  [
    { spec: z.object({ any: z.unknown().meta({ immutable: true }) }) },
    /spec\.any cannot be immutable, since it has no one type/,
  ],
  [
    { spec: z.object({ list: z.array(z.object({ id: z.int().optional() })).meta({ listKeys: ['id'] }) }) },
    /spec\.list has the list key id, which must be/,
  ],
  [{ spec: z.object({ a: z.int().meta({ listType: 'set' }) }) }, /spec\.a is no list/],
  [
    { spec: z.object({ a: z.int().meta({ rules: ['self > 0'] }) }) },
    /spec\.a needs its rules as a list of \{ rule, message }/,
  ],
  [{ versions: { v1: {} } }, /v1 is its stored version/],
  [{ versions: { v0: { spec: z.object({}), up() {} } } }, /v0 needs the functions `up` and `down`/],
];
for (const [more, message] of refused) {
  test(`a resource is refused: ${message.source}`, (t) =>
    void t.throws(() => resource(more).custom.crd(), { name: 'UsageError', message }));
}

test('manifests refuse two definitions of one CRD that differ', (t) => {
  const manifestsOf = (more) => {
    const controllers = [{}, more].map((it, index) =>
      defineController({ name: `c${index}`, for: resource(it), sync() {} }),
    );
    return manifestsFor(operatorOf(controllers), { group: 'g', namespace: 'n', watchNamespaces: [], crds: true });
  };
  t.throws(() => manifestsOf({ version: 'v2' }), { message: /boxes\.example\.com has two definitions.*`versions`/ });
  t.throws(() => manifestsOf({ spec: z.object({ a: z.int() }) }), { message: /two definitions.*`install: false`/ });
  t.is(manifestsOf({}).filter(({ kind }) => kind === 'CustomResourceDefinition').length, 1);
});

test('a function that changes what it is given loses nothing', (t) => {
  const spec = z.object({ config: z.unknown() });
  const down = (it) => (delete it.config.newer, it);
  const convert = converterOf(resource({ spec, versions: { v0: { spec, up: (it) => it, down } } }));
  const box = { apiVersion: 'example.com/v1', kind: 'Box', metadata: { name: 'a' }, spec: { config: { newer: 1 } } };
  const old = convert(box, 'example.com/v0', t.fail);
  t.deepEqual(old.spec, { config: {} });
  t.deepEqual(convert(old, box.apiVersion, t.fail), box);
});
