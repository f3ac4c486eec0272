/** Objects that a conversion has trouble with, on a real API server. The last release stores them. */
import { hash } from 'node:crypto';
import { cpSync } from 'node:fs';
import { join } from 'node:path';
import test from 'ava';
import { ConfigMap, defineKind, defineResource, z } from 'kube-troupe';
import { eventually, startCluster } from 'kube-troupe/testing';
import { Roster } from './fixtures/rosters.js';
import { minorOf } from './support/kubernetes.js';
import { builtRelease, hasRelease } from './support/release.js';
import { startNode, startTroupe } from './support/troupe-command.js';

const ROSTERS = 'test/fixtures/rosters.js';
const Alpha = defineKind({
  apiVersion: 'test.troupe.dev/v1alpha1',
  kind: 'Roster',
  plural: 'rosters',
  namespaced: true,
});
const times = (length, make) => Array.from({ length }, (_, index) => make(index));
const noise = (length, seed = 0) =>
  times(Math.ceil(length / 44), (at) => hash('sha256', `${seed}.${at}`, 'base64')).join('');
const members = (length, note = (at) => `n${at}`) => times(length, (at) => ({ name: `m${at}`, note: note(at) }));
const spec = (more) => ({ mode: 'plain', title: 't', ...more });
const row = (id) => ({ id, ...Object.fromEntries(times(8, (at) => [`k${at}`, at])) });
const FULL = { full: 'x'.repeat(256 * 1024 - 4) };

const SPECS = {
  small: spec({ members: members(3) }),
  long: spec({ members: members(2000) }),
  dense: spec({ grid: times(64, row) }),
  heavy: spec({ members: members(20, (at) => noise(20_000, at)) }),
  crowded: spec({ members: members(3) }),
  throws: spec({ title: 'unconvertible', members: members(3) }),
  'throws-heavy': spec({ title: 'unconvertible', members: members(20, (at) => noise(20_000, at)) }),
  'throws-crowded': spec({ title: 'unconvertible', members: members(3) }),
};
const THROWING = Object.keys(SPECS).filter((name) => name.startsWith('throws'));
let cluster;
let replica;
let namespace;

const at = (name) => ({ name, namespace });
const objectOf = ({ apiVersion, kind }, name, spec, metadata = {}) => ({
  apiVersion,
  kind,
  metadata: { ...at(name), ...metadata },
  spec,
});
const specOf = async (kind, name) => (await cluster.get(kind, at(name))).spec;
const conditionOf = async (name, type) =>
  (await cluster.get(Roster, at(name))).status?.conditions?.find((it) => it.type === type && it.status === 'True');
const start = (options = {}) => cluster.startReplica({ ...options, args: ['--shards', '1'] });

test.before(async () => {
  cluster = await startCluster();
  namespace = await cluster.namespace();
  const { cli, folder } = hasRelease ? await builtRelease() : { cli: 'dist/cli/main.js', folder: '.cache' };
  const controllers = join(folder, 'rosters.js');
  cpSync(ROSTERS, controllers);
  await cluster.apply((await startNode([cli, 'manifests', '--controllers', controllers], { FIRST: '1' }).done).stdout);
  for (const [name, it] of Object.entries(SPECS)) {
    const annotations = name.endsWith('crowded') ? FULL : undefined;
    const finalizers = ['troupe.dev/roster', 'example.com/hold'];
    await cluster.create(objectOf(Alpha, name, it, { annotations, finalizers }));
  }
  await cluster.apply(objectOf(Alpha, 'shrunk', SPECS.heavy));
  await cluster.install({ controllers: ROSTERS });

  const released = await start({ cli, controllers, wait: false });
  for (const name of ['small', 'throws'])
    await eventually(() => cluster.patch(Roster, at(name), {}, { subresource: 'status' }));
  released.kill();
  await released.exited;
  replica = await start();
});
test.after.always(() => cluster?.stop());

test.serial('every object is listed in both versions, and is whole in its own', async (t) => {
  await eventually(() => conditionOf('shrunk', 'Ready'));
  for (const name of Object.keys(SPECS)) {
    await eventually(() => conditionOf(name, THROWING.includes(name) ? 'Stalled' : 'Ready'), { timeout: 60_000 });
  }
  t.is((await cluster.get(ConfigMap, at('long'))).data.members, '2000');
  t.is((await cluster.list(Roster)).length, Object.keys(SPECS).length + 1);
  t.deepEqual(Object.fromEntries((await cluster.list(Alpha)).map((it) => [it.metadata.name, it.spec])), {
    ...SPECS,
    shrunk: SPECS.heavy,
  });
});

test.serial('an object that cannot be carried is named', async (t) => {
  for (const name of THROWING) {
    t.regex((await conditionOf(name, 'Stalled')).message, /could not be converted from v1alpha1: no such title/);
  }
  const named = replica.logs.filter(({ message }) => /do not fit in its annotations/.test(message));
  t.deepEqual(
    [...new Set(named.map(({ object }) => object))].sort(),
    ['crowded', 'heavy', 'shrunk'].map((name) => `${namespace}/${name}`),
  );
});

test.serial('each can be patched in either version, and loses nothing', async (t) => {
  for (const name of Object.keys(SPECS)) {
    for (const kind of [Roster, Alpha])
      await cluster.patch(kind, at(name), { metadata: { labels: { by: kind.apiVersion.slice(16) } } });
    const edit = THROWING.includes(name) ? {} : { title: 'edited' };
    await cluster.patch(Roster, at(name), { spec: edit });
    t.deepEqual(await specOf(Alpha, name), { ...SPECS[name], ...edit });
  }
  await t.throwsAsync(cluster.patch(Roster, at('throws'), { spec: { title: 'other' } }), {
    code: 422,
    message: /no such title; edit it in v1alpha1/,
  });
  await t.throwsAsync(cluster.patch(Roster, at('small'), { spec: { title: 'e' } }), {
    message: /failed rule: size\(self\.title\) >= size\(oldSelf\.title\)/,
  });
  const unmarked = { metadata: { annotations: { 'troupe.dev/unconverted': null } } };
  await t.throwsAsync(cluster.patch(Roster, at('throws'), unmarked), { message: /edit it in v1alpha1/ });
});

test.serial('a write that would make such an object is refused, in either version', async (t) => {
  const tooLarge = { code: 422, message: /could not serve it: the fields that only v1(alpha1)? has would not fit/ };
  await t.throwsAsync(cluster.create(objectOf(Alpha, 'new', SPECS.heavy)), tooLarge);
  await t.throwsAsync(cluster.create(objectOf(Roster, 'new', spec({ essay: noise(300_000) }))), tooLarge);
  await t.throwsAsync(cluster.patch(Roster, at('small'), { spec: { essay: noise(300_000) } }), tooLarge);
  await t.throwsAsync(cluster.create(objectOf(Alpha, 'new', SPECS.small, { annotations: FULL })), tooLarge);
  await t.throwsAsync(cluster.create(objectOf(Alpha, 'new', SPECS.throws)), { code: 422, message: /no such title/ });
});

test.serial('an apply that shrinks a long list keeps the fields of the items that stay', async (t) => {
  await cluster.apply(objectOf(Alpha, 'applied', SPECS.long));
  await eventually(() => conditionOf('applied', 'Ready'));
  await cluster.apply(objectOf(Alpha, 'applied', SPECS.small));
  t.deepEqual(await specOf(Alpha, 'applied'), SPECS.small);
});

test.serial('a replacement without annotations keeps the fields that its version lacks', async (t) => {
  await cluster.create(objectOf(Roster, 'replaced', spec({ essay: 'kept' })));
  await eventually(() => conditionOf('replaced', 'Ready'));
  const { resourceVersion, finalizers, annotations } = (await cluster.get(Alpha, at('replaced'))).metadata;
  const body = objectOf(Alpha, 'replaced', spec({ size: 2 }), { resourceVersion, finalizers });
  await cluster.request({
    method: 'PUT',
    path: `/apis/${Alpha.apiVersion}/namespaces/${namespace}/rosters/replaced`,
    body,
  });
  t.deepEqual(await specOf(Roster, 'replaced'), spec({ essay: 'kept', replicas: 2 }));
  await cluster.patch(Alpha, at('replaced'), { metadata: { annotations: { [Object.keys(annotations)[0]]: '' } } });
  t.deepEqual(await specOf(Roster, 'replaced'), spec({ replicas: 2 }));
});

test.serial('one that is made smaller in its own version is carried again', async (t) => {
  await cluster.patch(Alpha, at('crowded'), { metadata: { annotations: { full: null } } });
  t.is((await cluster.get(Roster, at('crowded'))).status['troupe.dev/kept'], undefined);
  t.deepEqual((await specOf(Alpha, 'crowded')).members, SPECS.crowded.members);
});

test.serial(
  'an apply that would lose fields of an object that is too large is refused, and a patch mends it',
  async (t) => {
    const smaller = spec({ members: SPECS.heavy.members.slice(0, 2) });
    await t.throwsAsync(cluster.apply(objectOf(Alpha, 'shrunk', smaller)), {
      message: /would lose fields.*edit, patch/,
    });
    await cluster.patch(Alpha, at('shrunk'), { spec: smaller });
    t.deepEqual((await cluster.apply(objectOf(Alpha, 'shrunk', smaller))).spec, smaller);
  },
);

test.serial("each can be deleted, with Troupe's finalizer and another's", async (t) => {
  for (const name of Object.keys(SPECS).filter((it) => it !== 'throws')) {
    await cluster.kubectl('-n', namespace, 'delete', 'roster', name, '--wait=false');
    await eventually(async () => (await cluster.get(Roster, at(name))).metadata.finalizers.length === 1);
    await cluster.patch(Roster, at(name), { metadata: { finalizers: null } });
    t.is(await cluster.get(Alpha, at(name)), undefined);
  }
});

test.serial('the stored version is written while no replica runs', async (t) => {
  await replica.stop();
  t.like(await cluster.create(objectOf(Roster, 'alone', spec({}))), { spec: spec({}) });
});

test.serial('migrate converts an object again once the function is mended', async (t) => {
  await start({ env: { MENDED: '1' } });
  const migrated = await startTroupe(['migrate', 'rosters.test.troupe.dev'], { KUBECONFIG: cluster.kubeconfig }).done;
  t.like(migrated, { code: 0, stderr: '' });
  await eventually(() => conditionOf('throws', 'Ready'));
  t.deepEqual(await specOf(Alpha, 'throws'), SPECS.throws);
});

test.serial('a newer version that is not stored is scaled, shown and selected by its own paths', async (t) => {
  const column = (name, path) => ({ name, type: 'string', jsonPath: path });
  const Pool = defineResource({
    group: 'test.troupe.dev',
    kind: 'Pool',
    version: 'v1alpha1',
    spec: z.object({ size: z.int(), engine: z.string() }),
    scale: { replicas: 'spec.size', statusReplicas: 'status.size' },
    columns: [column('Engine', '.spec.engine'), column('Size', '.spec.size')],
    selectableFields: ['spec.engine'],
    versions: {
      v1: {
        spec: z.object({ size: z.int(), engine: z.string() }),
        up: (it) => it,
        down: (it) => it,
        columns: [column('Motor', '.spec.engine')],
      },
    },
  });
  await cluster.apply(Pool.custom.crd());
  await cluster.create(objectOf(Pool, 'pool', { size: 1, engine: 'pg' }));
  const kubectl = (...args) => cluster.kubectl('-n', namespace, '--cache-dir', join(cluster.folder, 'pools'), ...args);
  await eventually(() => kubectl('scale', 'pool/pool', '--replicas', '4'));
  t.is((await specOf(Pool, 'pool')).size, 4);
  const field = (await minorOf(cluster)) >= 31 ? 'spec.engine=pg' : 'metadata.name=pool';
  t.regex(await kubectl('get', 'pools', '--field-selector', field), /MOTOR.*\npool +pg/);
});
