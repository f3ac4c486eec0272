import test from 'ava';
import fc from 'fast-check';
import { defineController, defineResource, Deployment, z } from 'kube-troupe';
import { runOnce } from 'kube-troupe/testing';
import { outlineOf } from '../../src/kube/objects/outline.js';

const Parent = defineResource({
  group: 'test.troupe.dev',
  version: 'v1',
  kind: 'Parent',
  spec: z.object({ child: z.string() }),
});
const controller = defineController({
  name: 'parent',
  for: Parent,
  owns: [Deployment],
  effects: 'kubernetes',
  sync: ({ spec }, ctx) => ctx.apply(JSON.parse(spec.child)).then(() => {}),
});

const text = fc.constantFrom('a', 'b');
const someOf = (field) => fc.record(field, { requiredKeys: [] });
const variable = (name) =>
  fc.constantFrom(
    { name, value: 'a' },
    { name, value: 'b' },
    { name, valueFrom: { secretKeyRef: { name: 's', key: 'k' } } },
  );
const children = fc
  .record({
    labels: someOf({ one: text, two: text }),
    spec: someOf({ replicas: fc.constantFrom(1, 2), minReadySeconds: fc.constant(5) }),
    container: someOf({
      env: fc.shuffledSubarray(['A', 'B'], { minLength: 1 }).chain((names) => fc.tuple(...names.map(variable))),
      ports: fc.constantFrom(80, 81).map((containerPort) => [{ name: 'web', containerPort }]),
      args: fc.array(text, { minLength: 1, maxLength: 2 }),
    }),
    image: fc.constantFrom('app:1', 'app:2'),
  })
  .map(({ labels, spec, container, image }) => {
    const template = {
      metadata: { labels: { app: 'a' } },
      spec: { containers: [{ name: 'app', image, ...container }] },
    };
    const content = { ...spec, selector: { matchLabels: { app: 'a' } }, template };
    return JSON.stringify({
      apiVersion: 'apps/v1',
      kind: 'Deployment',
      metadata: { name: 'a', labels },
      spec: content,
    });
  });

test('whatever manifests a child has had, it ends as if the last had made it, and then rests', async (t) => {
  const made = (child) =>
    runOnce(controller, { apiVersion: Parent.apiVersion, kind: 'Parent', metadata: { name: 'a' }, spec: { child } });
  const contentOf = ({ get }) => (({ metadata, spec }) => [metadata.labels, spec])(get(Deployment, { name: 'a' }));
  const property = fc.asyncProperty(
    children,
    fc.array(children, { minLength: 1, maxLength: 3 }),
    async (first, later) => {
      let run = await made(first);
      for (const child of later)
        run = await runOnce(controller, run.object, { objects: run.objects, edit: { spec: { child } } });
      t.deepEqual(contentOf(run), contentOf(await made(later.at(-1))));
      t.deepEqual((await runOnce(controller, run.object, { objects: run.objects })).writes, []);
    },
  );
  await fc.assert(property, { seed: 30, numRuns: 60 });
});

test("an outline follows a manifest's fields, and no value that may be secret", (t) => {
  const secret = (data) => outlineOf({ apiVersion: 'v1', kind: 'Secret', metadata: { name: 'a' }, data });
  t.is(secret({ user: 'YQ==', password: 'Yg==' }), secret({ password: 'Yw==', user: 'ZA==', unset: undefined }));
  t.not(secret({ user: 'YQ==', password: 'Yg==' }), secret({ user: 'YQ==' }));
  // In a custom resource, any field of an item may be its key.
  const listing = (apiVersion, value) =>
    outlineOf({ apiVersion, kind: 'X', metadata: { name: 'a' }, items: [{ value }] });
  t.is(listing('apps/v1', 'a'), listing('apps/v1', 'b'));
  t.not(listing('example.com/v1', 'a'), listing('example.com/v1', 'b'));
});
