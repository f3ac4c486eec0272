/** Rules, refinements and versions of a resource, on a real API server. */
import { cpSync } from 'node:fs';
import { dirname, join } from 'node:path';
import test from 'ava';
import { ConfigMap, CustomResourceDefinition, defineKind } from 'kube-troupe';
import { eventually, startCluster } from 'kube-troupe/testing';
import { Ruled } from './fixtures/ruled.js';
import { Store } from './fixtures/stores.js';
import { builtRelease, hasRelease } from './support/release.js';
import { startNode, startTroupe } from './support/troupe-command.js';

const STORES = 'test/fixtures/stores.js';
const CRD = { name: 'stores.test.troupe.dev' };
const inVersion = (version) => defineKind({ ...Store, apiVersion: `${Store.group}/${version}` });
const [Alpha, Next] = ['v1alpha1', 'v2alpha1'].map(inVersion);
const OLD = 30;
let cluster;
let replicas = [];
let namespace;

const at = (name) => ({ name, namespace });
const apply = ({ apiVersion, kind }, name, spec, fieldManager?) =>
  cluster.apply({ apiVersion, kind, metadata: at(name), spec }, { fieldManager });
const specOf = async (kind, name) => (await cluster.get(kind, at(name))).spec;
const troupe = (args, env = {}) => startTroupe(args, { KUBECONFIG: cluster.kubeconfig, ...env });
const startAll = async () =>
  (replicas = await Promise.all(
    [1, 2].map(() => cluster.startReplica({ args: ['--shards', '2', '--lease-duration', '4s'] })),
  ));

/** The versions that etcd holds the Stores in. */
async function storedAs() {
  const prefix = '/registry/test.troupe.dev/stores';
  const body = JSON.stringify({ key: btoa(`${prefix}/`), range_end: btoa(`${prefix}0`) });
  const { kvs } = await (await fetch(`${cluster.etcdUrl}/v3/kv/range`, { method: 'POST', body })).json();
  return [...new Set(kvs.map(({ value }) => JSON.parse(atob(value)).apiVersion.split('/')[1]))].sort();
}

/** The released Troupe stores the first version. Without its commit, this one stands in. */
async function runFirstVersion() {
  const { cli, controllers: sibling } = hasRelease
    ? await builtRelease()
    : { cli: 'dist/cli/main.js', controllers: '.cache/x' };
  const controllers = join(dirname(sibling), 'stores-alpha.js');
  cpSync('test/fixtures/stores-alpha.js', controllers);
  await cluster.apply((await startNode([cli, 'manifests', '--controllers', controllers]).done).stdout);
  const replica = await cluster.startReplica({ cli, controllers, args: ['--shards', '2'] });
  for (let index = 0; index < OLD; index++)
    await apply(Alpha, `old${index}`, { name: 'shop', size: index, legacy: true });
  for (let index = 0; index < OLD; index++) await cluster.waitForState('store', at(`old${index}`), 'ready');
  await replica.stop();
  await apply(Alpha, 'bad', { name: 'unconvertible', size: 1 });
}

test.before(async () => {
  cluster = await startCluster();
  namespace = await cluster.namespace();
  await runFirstVersion();
  await cluster.install({ controllers: STORES });
});
test.after.always(() => cluster?.stop());

test.serial(
  'a group starts from nothing while stored objects need conversion, and reconciles them as v1',
  async (t) => {
    t.deepEqual(await storedAs(), ['v1alpha1']);
    await t.throwsAsync(
      cluster.request({ path: `/apis/${Store.apiVersion}/namespaces/${namespace}/stores/old7`, retries: 0 }),
    );
    await startAll();
    await eventually(async () => (await cluster.get(ConfigMap, at('old7'))).data.gb === '7');
    t.like(await eventually(() => cluster.get(Store, at('old7')).then((it) => it.status.zone && it)), {
      spec: { name: 'shop', sizeGb: 7 },
      status: { usedGb: 1, zone: 'north' },
    });
    t.like(await cluster.get(Alpha, at('old7')), {
      spec: { name: 'shop', size: 7, legacy: true },
      status: { used: 1, zone: undefined },
    });
  },
);

test.serial('an object whose conversion throws stalls alone, and still reads whole in its own version', async (t) => {
  const { message } = await cluster.waitForState('store', at('bad'), 'waiting', { reason: 'Invalid' });
  t.regex(message, /^metadata: it could not be converted from v1alpha1: no such name/);
  t.is((await cluster.list(Store)).length, OLD + 1);
  t.deepEqual(await specOf(Alpha, 'bad'), { name: 'unconvertible', size: 1 });
  await t.throwsAsync(apply(Alpha, 'worse', { name: 'unconvertible', size: 1 }), { message: /could not be converted/ });
});

test.serial('it starts again after every replica and the API server were killed', async (t) => {
  for (const replica of replicas) replica.kill();
  await cluster.apiServer.restart();
  await startAll();
  await apply(Alpha, 'old3', { name: 'shop', size: 33 });
  await eventually(async () => (await cluster.get(ConfigMap, at('old3'))).data.gb === '33');
  t.is((await cluster.list(Next)).length, OLD + 1);
});

test.serial('an edit through an old version keeps the fields that only v1 has', async (t) => {
  const users = [{ name: 'ann', admin: true }, { name: 'bob' }, { name: 'cy', admin: false }];
  await apply(Store, 'edited', { name: 'shop', sizeGb: 1, tier: 'gold', users });
  await cluster.waitForState('store', at('edited'), 'ready');
  const old = await cluster.get(Alpha, at('edited'));
  t.deepEqual(old.spec, { name: 'shop', size: 1, users: users.map(({ name }) => ({ name })) });
  const spec = { name: 'shop', size: 2, users: [{ name: 'new' }, { name: 'cy' }, { name: 'ann' }] };
  await cluster.request({
    method: 'PUT',
    path: `/apis/${Alpha.apiVersion}/namespaces/${namespace}/stores/edited`,
    body: { ...old, spec },
  });
  await cluster.patch(Next, at('edited'), { spec: { disk: { megabytes: 2500 } } });
  await cluster.patch(Alpha, at('edited'), { status: { used: 5 } }, { subresource: 'status' });
  const stored = await cluster.get(Store, at('edited'));
  t.deepEqual(stored.spec, { name: 'shop', sizeGb: 3, tier: 'gold', users: [{ name: 'new' }, users[2], users[0]] });
  t.like(stored.status, { usedGb: 5, zone: 'north' });
  t.deepEqual(await specOf(Next, 'edited'), { name: 'shop', disk: { megabytes: 2500 } });
  await cluster.patch(Store, at('edited'), { spec: { sizeGb: 9 } });
  t.deepEqual(await specOf(Next, 'edited'), { name: 'shop', disk: { megabytes: 9000 } });
});

test.serial('server-side apply works through every version, beside a manager of another', async (t) => {
  await apply(Alpha, 'applied', { name: 'shop', size: 1, legacy: true }, 'old-tool');
  await apply(Store, 'applied', { tier: 'gold' }, 'new-tool');
  const { metadata } = await apply(Alpha, 'applied', { name: 'shop', size: 2 }, 'old-tool');
  t.deepEqual(
    [await specOf(Store, 'applied'), await specOf(Alpha, 'applied')],
    [
      { name: 'shop', sizeGb: 2, tier: 'gold' },
      { name: 'shop', size: 2 },
    ],
  );
  t.is((await apply(Alpha, 'applied', { name: 'shop', size: 2 }, 'old-tool')).metadata.generation, metadata.generation);
  await apply(Next, 'applied', { disk: { megabytes: 4000 } }, 'next-tool');
  await apply(Next, 'applied', { disk: { megabytes: 5000 } }, 'next-tool');
  t.deepEqual(await specOf(Store, 'applied'), { name: 'shop', sizeGb: 5, tier: 'gold' });
  await apply(Store, 'applied', {}, 'new-tool');
  t.deepEqual(await specOf(Store, 'applied'), { name: 'shop', sizeGb: 5 });
  t.deepEqual(
    replicas.flatMap(({ logs }) => logs).filter(({ level, object }) => level === 'warn' && object?.endsWith('applied')),
    [],
  );
});

test.serial("an apply removes one item's field that another version lacks, and leaves the other's", async (t) => {
  await apply(Alpha, 'listed', { name: 'shop', size: 1 }, 'old-tool');
  await apply(
    Store,
    'listed',
    {
      users: [
        { name: 'ann', admin: true },
        { name: 'bob', admin: true },
      ],
    },
    'new-tool',
  );
  const users = [{ name: 'ann' }, { name: 'bob', admin: true }];
  t.deepEqual((await apply(Store, 'listed', { users }, 'new-tool')).spec.users, users);
  await apply(Alpha, 'listed', { name: 'shop', size: 2 }, 'old-tool');
  t.deepEqual(await specOf(Store, 'listed'), { name: 'shop', sizeGb: 2, users });
});

test.serial('a refinement is checked at admission in every version, and a deprecated one warns', async (t) => {
  await t.throwsAsync(apply(Store, 'reserved', { name: 'root', sizeGb: 1 }), {
    code: 422,
    message: /spec\.name: is reserved/,
  });
  await t.throwsAsync(apply(Alpha, 'reserved', { name: 'root', size: 1 }), {
    code: 422,
    message: /spec\.name: is reserved/,
  });
  const { stderr } = await t.throwsAsync(cluster.kubectl('get', 'stores.v1alpha1.test.troupe.dev', 'absent'));
  t.regex(stderr, /Warning: use test\.troupe\.dev\/v1/);
});

test.serial('an immutable field cannot be changed through another version either', async (t) => {
  await t.throwsAsync(cluster.patch(Alpha, at('old1'), { spec: { name: 'other' } }), {
    code: 422,
    message: /spec\.name: .*immutable/,
  });
});

test.serial('migrate names what it cannot rewrite, can be interrupted, and then trims storedVersions', async (t) => {
  const storedVersions = async () => (await cluster.get(CustomResourceDefinition, CRD)).status.storedVersions;
  const refused = await troupe(['migrate', '--controllers', STORES]).done;
  t.regex(
    refused.stderr,
    /1 of \d+ objects were not rewritten, so storedVersions is as it was: .*\/bad: it cannot be converted/,
  );
  t.deepEqual(await storedVersions(), ['v1alpha1', 'v1']);
  await cluster.delete(Store, at('bad'));
  // One that no controller has rewritten, as a restored backup would leave it.
  const key = `/registry/test.troupe.dev/stores/${namespace}/planted`;
  const metadata = {
    ...at('planted'),
    uid: '00000000-0000-4000-8000-000000000000',
    generation: 1,
    labels: { planted: 'yes' },
  };
  await Promise.all(replicas.map((replica) => replica.stop()));
  const watcher = await cluster.startReplica({ args: ['--watch-namespaces', 'default'] });
  const value = btoa(
    JSON.stringify({ apiVersion: Alpha.apiVersion, kind: 'Store', metadata, spec: { name: 'shop', size: 4 } }),
  );
  await fetch(`${cluster.etcdUrl}/v3/kv/put`, { method: 'POST', body: JSON.stringify({ key: btoa(key), value }) });
  t.deepEqual(await storedAs(), ['v1', 'v1alpha1']);

  const patches = async () =>
    (await cluster.audit({ user: 'admin', verb: 'patch', resource: 'stores', subresource: 'status' })).length;
  const before = await patches();
  const proxy = await cluster.startProxy();
  proxy.hold({ verb: 'patch', name: 'planted' });
  const kubeconfig = join(cluster.folder, 'proxied');
  cpSync(cluster.kubeconfig, kubeconfig);
  await cluster.kubectl(
    '--kubeconfig',
    kubeconfig,
    'config',
    'set-cluster',
    (await cluster.kubectl('config', 'get-clusters')).split('\n')[1],
    '--server',
    proxy.url,
  );
  const interrupted = troupe(['migrate', CRD.name, '--kubeconfig', kubeconfig]);
  await eventually(async () => (await patches()) > before + OLD);
  interrupted.child.kill('SIGINT');
  await interrupted.done;
  t.deepEqual(
    [await storedVersions(), await storedAs()],
    [
      ['v1alpha1', 'v1'],
      ['v1', 'v1alpha1'],
    ],
  );

  t.regex(
    (await troupe(['migrate', CRD.name]).done).stdout,
    /objects are stored as v1, which is now its only stored version/,
  );
  t.deepEqual([await storedAs(), await storedVersions()], [['v1'], ['v1']]);
  t.deepEqual(await specOf(Store, 'planted'), { name: 'shop', sizeGb: 4 });
  t.regex((await troupe(['migrate', CRD.name]).done).stdout, /is stored only as v1/);
  await watcher.stop();
});

test.serial('the other versions can then be removed, and the conversion goes with them', async (t) => {
  const conversion = async () => (await cluster.get(CustomResourceDefinition, CRD)).spec.conversion;
  const before = await conversion();
  t.truthy(before.webhook.clientConfig.caBundle);
  await Promise.all(replicas.map((replica) => replica.stop()));
  await cluster.install({ controllers: STORES });
  t.deepEqual(await conversion(), before);

  await cluster.install({ controllers: 'test/fixtures/stores-last.js' });
  t.deepEqual(await conversion(), { strategy: 'None' });
  t.deepEqual(await specOf(Store, 'planted'), { name: 'shop', sizeGb: 4 });
});

test("rules, immutability and list keys are the API server's own checks, with no replica", async (t) => {
  await cluster.install({ controllers: 'test/fixtures/ruled.js', group: 'ruled' });
  await apply(Ruled, 'bare', { engine: 'pg' });
  await apply(Ruled, 'full', {
    engine: 'pg',
    zone: 'a',
    disk: { 'storage-class': 'fast', namespace: 'n' },
    ports: [{ name: 'web', port: 80 }],
  });
  const refusals = [
    ['bare', { engine: 'my' }, /spec\.engine: .*is immutable/],
    ['bare', { zone: 'a' }, /spec\.zone: .*neither added nor removed/],
    ['bare', { mode: 'fancy' }, /spec\.mode: .*is immutable/],
    ['bare', { disk: { namespace: 'n' } }, /spec\.disk\.namespace: .*neither added nor removed/],
    ['full', { zone: null }, /spec\.zone: .*neither added nor removed/],
    ['full', { disk: null }, /storage-class.*neither added nor removed/],
    ['full', { ports: [{ name: 'web', port: 81 }] }, /spec\.ports\[0]\.port: .*is immutable/],
    ['full', { ports: [{ name: 'web' }] }, /spec\.ports\[0]\.port: .*neither added nor removed/],
    ['bare', { min: 6 }, /spec\.max: .*must not be below min/],
    ['bare', { tags: ['a', 'a'] }, /spec\.tags\[1]: Duplicate value/],
  ];
  for (const [name, spec, message] of refusals)
    await t.throwsAsync(cluster.patch(Ruled, at(name), { spec }), { code: 422, message });
  await cluster.patch(Ruled, at('bare'), { spec: { disk: {}, max: 9 } });
  const { spec } = await apply(Ruled, 'full', { ports: [{ name: 'metrics', port: 90 }] }, 'another');
  t.deepEqual(
    spec.ports.map(({ name }) => name),
    ['web', 'metrics'],
  );
});

test('a rule that the API server refuses for its syntax or its cost gets an error that names the field', async (t) => {
  const check = (RULE) => troupe(['manifests', '--check', '--controllers', 'test/fixtures/ruled.js'], { RULE }).done;
  const [sound, syntax, cost] = await Promise.all(
    ['size(self) < 9', 'size(self <', 'self.all(a, self.all(b, a.contains(b)))'].map(check),
  );
  t.is(sound.code, 0);
  t.like(syntax, { code: 1, stdout: '' });
  t.regex(
    syntax.stderr,
    /definitions:\n {2}Ruled: spec\.tags in v1: compilation failed: ERROR: <input>:1:\d+: Syntax error/,
  );
  t.regex(
    cost.stderr,
    /definitions:\n {2}Ruled: spec\.tags in v1: .*cost exceeds budget.*give its lists, maps and texts a \.max\(\)\n$/,
  );
});
