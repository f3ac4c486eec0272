/** What `defineResource` makes of a definition, and what it refuses. */
import { randomUUID } from 'node:crypto';
import test from 'ava';
import { preferredVersion } from '../../src/api/resources/version-extras.js';
import { defineResource, z } from '../../src/index.js';

const resource = (more) =>
  defineResource({ group: 'example.com', kind: 'Crate', version: 'v1', spec: z.object({}), ...more });
const versionsOf = (more) => resource(more).custom.crd().spec.versions;
const field = (a) => ({ spec: z.object({ a }) });
const version = (more) => ({ spec: z.object({}), up: (it) => it, down: (it) => it, ...more });
const fixed = z.string().meta({ immutable: true });
const scale = { replicas: 'spec.size', statusReplicas: 'status.size' };

test('an unknown key is refused at any depth, with the nearest', (t) => {
  const column = { name: 'A', type: 'string', jsonpath: '.spec.a' };
  for (const [more, message] of [
    [{ namespace: false }, /^the resource Crate: unknown key "namespace"; did you mean "namespaced"/],
    [{ scale: { ...scale, selectors: 'a' } }, /Crate: scale: unknown key "selectors"; did you mean "selector"/],
    [{ columns: [column] }, /columns\[0]: unknown key "jsonpath"; did you mean "jsonPath"/],
    [{ versions: { v0: version({ serve: false }) } }, /versions\.v0: unknown key "serve"; did you mean "served"/],
    [{ versions: { v0: version({ columns: [column] }) } }, /versions\.v0\.columns\[0]: unknown key/],
    [{ versions: { v0: version({ status: { shema: 1 } }) } }, /versions\.v0\.status: .* did you mean "schema"/],
    [field(z.array(z.int().meta({ rules: [{ rule: 'true', mesage: 'm' }] }))), /a rule of spec\.a\[]: .* "message"/],
    [
      field(z.int().meta({ imutable: true }).optional()),
      /spec\.a: unknown key "imutable" in \.meta\(\); .* "immutable"/,
    ],
    [{ status: z.object({ a: z.array(z.int()).meta({ listKey: 'a' }) }) }, /status\.a: .* did you mean "listKeys"/],
    [{ spec: { a: z.int() } }, /spec must be a zod schema/],
  ]) {
    t.throws(() => resource(more), { name: 'UsageError', message });
  }
  t.notThrows(() => resource(field(z.int().meta({ title: 'A', examples: [1], mimeType: 'b' }))));
});

test('a schema may name one that is declared after the resource', (t) => {
  const kind = resource({
    spec: z.object({
      get a() {
        return later;
      },
    }),
  });
  const later = z.int();
  t.deepEqual(kind.custom.crd().spec.versions[0].schema.openAPIV3Schema.properties.spec.properties, {
    a: { type: 'integer' },
  });
});

test('a kind whose plural is not its name with an s must give one, and may keep the one that is installed', (t) => {
  t.throws(() => resource({ kind: 'Canary' }), {
    message: /such as 'canaries'.* If the CRD canarys\.example\.com is already installed, give `plural: 'canarys'`/,
  });
  for (const kind of ['Box', 'Class', 'Batch', 'Mesh'])
    t.throws(() => resource({ kind }), { message: /give `plural`/ });
  t.is(resource({ kind: 'Canary', plural: 'canarys' }).custom.crd().metadata.name, 'canarys.example.com');
  t.is(resource({ kind: 'Gateway' }).plural, 'gateways');
});

test('what only the API server could enforce is refused by name wherever the CRD cannot have it', (t) => {
  const tree = z.object({
    name: fixed,
    get children() {
      return z.array(tree).meta({ listKeys: ['name'] });
    },
  });
  const member = (type, more = {}) => z.object({ type: z.literal(type), ...more });
  const ruled = z.int().meta({ rules: [{ rule: 'self > 0' }] });
  const keyed = z.array(z.object({ id: z.int() })).meta({ listKeys: ['id'] });
  const endless = () => z.lazy(() => z.object({ next: endless().optional() }));
  for (const [schema, message] of [
    [tree, /spec\.a\.name cannot be immutable, since its schema contains itself/],
    [
      z.discriminatedUnion('type', [member('a', { fixed }), member('b')]),
      /spec\.a\.fixed cannot be immutable, since only some/,
    ],
    [z.union([member('a', { keyed }), member('b')]), /spec\.a\.keyed cannot have listKeys/],
    [z.union([ruled, z.int()]), /spec\.a cannot have rules, since only some members/],
    [z.union([z.object({ fixed }), z.string()]), /spec\.a\.fixed cannot be immutable, since .* different types/],
    [z.object({ fixed }).catch({ fixed: '' }), /spec\.a\.fixed cannot be immutable, since with \.catch/],
    [z.preprocess(String, fixed), /spec\.a cannot be immutable, since .* preprocess/],
    [z.string().pipe(fixed), /spec\.a cannot be immutable, since .* pipe/],
    [z.object({ b: z.int() }).catchall(ruled), /spec\.a\[] cannot have rules/],
    [z.looseRecord(z.string().regex(/a/), ruled), /spec\.a\[] cannot have rules/],
    [z.tuple([ruled, z.int()]), /spec\.a\[] cannot have rules/],
    [z.record(z.string(), fixed.nullable()), /spec\.a\[] cannot be immutable/],
    [z.coerce.number().meta({ rules: [{ rule: 'self > 0' }] }), /spec\.a cannot have rules, since it has no one type/],
    [endless(), /spec\.a\.next.* has no end/],
  ]) {
    t.throws(() => versionsOf(field(schema)), { name: 'UsageError', message });
  }
});

test('a default that differs from call to call is refused, and one that zod would not parse is left to zod', (t) => {
  for (const make of [randomUUID, () => new Date().toISOString().slice(0, 10), () => `${Date.now()}`]) {
    t.throws(() => versionsOf(field(z.string().default(make))), { message: /spec\.a has a default that differs/ });
  }
  const defaultOf = (schema) =>
    versionsOf(field(schema))[0].schema.openAPIV3Schema.properties.spec.properties.a.default;
  t.deepEqual(defaultOf(z.array(z.int()).default(() => [1])), [1]);
  t.is(defaultOf(z.string().min(1).default('')), undefined);
  t.is(
    defaultOf(
      z
        .string()
        .transform((it) => `${it}!`)
        .default('a'),
    ),
    undefined,
  );
  t.is(
    defaultOf(
      z
        .string()
        .transform((it) => `${it}!`)
        .prefault('a'),
    ),
    'a',
  );
});

test('a version has its own scale, columns and selectable fields, or those of the stored one that fit', (t) => {
  const stored = {
    spec: z.object({ size: z.int(), engine: z.string() }),
    scale,
    columns: ['size', 'engine'].map((name) => ({ name, type: 'string', jsonPath: `.spec.${name}` })),
    selectableFields: ['spec.size', 'spec.engine'],
  };
  const spec = z.object({ replicas: z.int(), engine: z.string() });
  const [, older] = versionsOf({ ...stored, versions: { v1beta1: version({ spec }) } });
  t.deepEqual(older.subresources, { status: {} });
  t.deepEqual(
    older.additionalPrinterColumns.map(({ name }) => name),
    ['Ready', 'Reason', 'engine', 'Age'],
  );
  t.deepEqual(older.selectableFields, [{ jsonPath: '.spec.engine' }]);

  const newer = (more) => versionsOf({ ...stored, versions: { v2: version({ spec, ...more }) } })[1];
  t.throws(newer, { message: /Crate in v2: give it `scale` with its own paths, as v1 has/ });
  t.throws(() => newer({ scale }), { message: /Crate in v2: scale names spec\.size, which is not in its schema/ });
  t.is(newer({ scale: { ...scale, replicas: 'spec.replicas' } }).subresources.scale.specReplicasPath, '.spec.replicas');
  t.false(newer({ served: false }).served);
});

test('versions are preferred as Kubernetes ranks them', (t) => {
  const ranked = ['v10', 'v2', 'v1', 'v11beta2', 'v10beta3', 'v3beta1', 'v12alpha1', 'v11alpha2', 'foo1', 'foo10'];
  for (const [index, name] of ranked.entries()) t.is(preferredVersion(ranked.slice(index).toReversed()), name);
});
