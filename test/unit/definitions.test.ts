import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import test from 'ava';
import { z } from 'zod';
import { defineController } from '../../src/api/controller.js';
import { TerminalError } from '../../src/api/errors.js';
import { Secret } from '../../src/api/kinds.js';
import { defineResource } from '../../src/api/resources/resource.js';
import { structuralSchema } from '../../src/api/resources/structural-schema.js';
import { manifestsFor } from '../../src/runtime/installation/manifests.js';
import { operatorOf } from '../../src/runtime/operator.js';
import { Metrics } from '../../src/telemetry/metrics.js';

const PRESERVE = { 'x-kubernetes-preserve-unknown-fields': true };

test('zod schemas become structural ones, left open where a CRD cannot say it', (t) => {
  for (const [schema, expected] of [
    [z.int().positive().default(1), { type: 'integer', minimum: 0, exclusiveMinimum: true, default: 1 }],
    [z.union([z.int(), z.string()]), { 'x-kubernetes-int-or-string': true }],
    [z.string().nullable().describe('d'), { type: 'string', nullable: true, description: 'd' }],
    [z.literal('a'), { type: 'string', enum: ['a'] }],
    [z.string().regex(/^(?!x)/), { type: 'string' }],
    [z.record(z.string(), z.boolean()), { type: 'object', additionalProperties: { type: 'boolean' } }],
    [
      z.looseObject({ a: z.array(z.unknown()) }),
      { type: 'object', required: ['a'], properties: { a: { type: 'array', items: PRESERVE } }, ...PRESERVE },
    ],
    [z.union([z.object({ a: z.string() }), z.boolean()]), PRESERVE],
  ]) {
    t.deepEqual(structuralSchema(schema), expected);
  }
});

test('a definition that cannot work is refused, with the reason', (t) => {
  const sound = { name: 'a', for: Secret, sync() {} };
  for (const [change, message] of [
    [{ name: 'a.b' }, /lower-case letters/],
    [{ sync: undefined }, /give `sync`, a `chart`, or both/],
    [{ finalise() {} }, /unknown key "finalise"; did you mean "finalize"\?/],
    [{ machine: {} }, /unknown key "machine"/],
    [{ backoff: { maximum: 5 } }, /backoff: unknown key "maximum"; it takes initial, max/],
    [{ messages: { ping: { input: z.null(), replay: z.null() } } }, /message ping: .* did you mean "reply"\?/],
    [{ messages: { ping: { input: z.null(), reply: z.null() } }, answer: { pign() {} } }, /did you mean "ping"\?/],
    [{ effects: 'Kubernetes' }, /`effects` must be 'kubernetes'/],
    [{ scope: 'everyReplica' }, /`scope` must be/],
    [{ scope: 'every-replica', owns: [Secret] }, /read-only/],
    [{ concurrency: 0 }, /concurrency must be from 1/],
  ]) {
    t.throws(() => defineController({ ...sound, ...change }), { message });
  }
});

test("an error, a metric and a controller's rule refuse an unknown key", async (t) => {
  const { own, registry } = new Metrics();
  const rules = () => [{ apiGroups: [''], resources: ['pods'], resourceName: ['a'], verbs: ['get'] }];
  for (const [mistake, message] of [
    [
      () => new TerminalError('no', { reson: 'Bad' }),
      'TerminalError "no": unknown key "reson"; did you mean "reason"?',
    ],
    [() => new TerminalError('no', 'Bad'), /give an object, with any of the keys reason, cause/],
    [() => own.counter({ name: 'a', help: 'a', labelName: ['b'] }), /^the metric a: .* did you mean "labelNames"\?/],
    [() => own.gauge({ name: 'a', help: 'a', buckets: [1] }), /unknown key "buckets"/],
    [() => own.histogram({ name: 'a', help: 'a', bucket: [1] }), /did you mean "buckets"\?/],
    [
      () => operatorOf([defineController({ name: 'a', for: Secret, rules, sync() {} })]),
      /did you mean "resourceNames"/,
    ],
  ]) {
    t.throws(mistake, { message });
  }
  t.like(new TerminalError('no', { reason: 'Bad', cause: 1 }), { message: 'no', reason: 'Bad', cause: 1 });
  own.histogram({ name: 'a', help: 'a', buckets: [7] }).observe(1);
  t.regex(await registry.metrics(), /^a_bucket{le="7"} 1$/m);
});

test('a resource with `install: false` gets its RBAC and no CRD', (t) => {
  const resource = (kind, more?) => defineResource({ group: 'example.com', version: 'v1', kind, ...more });
  const theirs = resource('Gadget', { install: false }).select({ selector: { matchLabels: { a: 'b' } } });
  const controller = defineController({ name: 'a', for: resource('Widget'), reads: [theirs], sync() {} });
  const options = { group: 'troupe', namespace: 'troupe-system', watchNamespaces: [], crds: true, fence: false };
  const manifests = manifestsFor(operatorOf([controller]), options);
  t.deepEqual(
    manifests.filter(({ kind }) => kind === 'CustomResourceDefinition').map(({ metadata }) => metadata.name),
    ['widgets.example.com'],
  );
  t.true(manifests.flatMap(({ rules = [] }) => rules).some(({ resources }) => resources.includes('gadgets')));
});

test('the examples compile, and undeclared kinds and wrong messages do not', async (t) => {
  const tsc = 'node_modules/@typescript/native/bin/tsc';
  const compiled = promisify(execFile)(process.execPath, [tsc, '-p', 'test/types']);
  t.is((await compiled.catch((error) => error)).stdout, '');
});
