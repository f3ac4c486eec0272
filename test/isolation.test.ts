/** One object, kind or watch that goes wrong stops no other, on real servers. The harness has the orderings. */
import { once } from 'node:events';
import { createServer } from 'node:http';
import test from 'ava';
import { ConfigMap, Lease, Secret } from 'kube-troupe';
import { eventually, startCluster } from 'kube-troupe/testing';
import { strikeLease } from '../src/runtime/blockers/strike.js';
import { Converted } from './fixtures/converting.js';
import { BarV1, BarV2, Fault, LABELS } from './fixtures/faulty.js';
import { configMap } from './support/lab.js';
import { sized } from './support/soak.js';

const fixture = (name) => new URL(`./fixtures/${name}.js`, import.meta.url);
const BIG = '9007199254740993';
let cluster, main;

function crd({ plural, kind }, conversion?) {
  const schema = { openAPIV3Schema: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true } };
  const versions = ['v1', 'v2'].map((name) => ({ name, served: true, storage: name === 'v1', schema }));
  return {
    apiVersion: 'apiextensions.k8s.io/v1',
    kind: 'CustomResourceDefinition',
    metadata: { name: `${plural}.test.troupe.dev` },
    spec: { group: 'test.troupe.dev', scope: 'Namespaced', names: { kind, plural }, versions, conversion },
  };
}

/** A group of replicas with namespaces of its own, which are handed out one to a test. */
async function startGroup(
  group,
  { namespaces: count = 1, replicas = 1, fixtures = ['faulty'], lease = '10s', ...options } = {},
) {
  const namespaces = await Promise.all(Array.from({ length: count }, () => cluster.namespace()));
  const args = ['--watch-namespaces', namespaces.join()];
  await cluster.install({ controllers: fixtures.map(fixture), group, args });
  const start = () =>
    cluster.startReplica({ group, args: [...args, '--shards', '3', '--lease-duration', lease], ...options });
  return {
    replicas: await Promise.all(Array.from({ length: replicas }, start)),
    start,
    scene: () => sceneIn(group, namespaces.shift()),
  };
}

function sceneIn(group, namespace) {
  const at = (name) => ({ name, namespace });
  const fault = (name, spec, labels?) => ({
    apiVersion: Fault.apiVersion,
    kind: 'Fault',
    metadata: { ...at(name), labels },
    spec,
  });
  const it = {
    namespace,
    at,
    fault,
    set: async (name, spec, labels?) => (await cluster.apply(fault(name, spec, labels))).metadata,
    secret: (name, labels?) =>
      cluster.apply({
        apiVersion: 'v1',
        kind: 'Secret',
        metadata: { ...at(name), labels },
        stringData: { key: 'marker' },
      }),
    reaches: (ref, state, { controller = 'faulty', ...options } = {}) =>
      cluster.waitForState(controller, ref, state, { group, ...options }),
    states: (match) => cluster.statuses({ namespace, ...match }, { group }),
    condition: async (name, type = 'Ready') =>
      (await cluster.get(Fault, at(name))).status?.conditions.find((it) => it.type === type),
    logs: (replicas, pattern) =>
      replicas
        .flatMap(({ logs }) => logs)
        .filter(({ object, message }) => object?.startsWith(namespace) && pattern.test(message)),
    /** Waits until the replica's watch has passed the Secrets made so far, without having it read one of them. */
    async secretsAreSeen() {
      await it.secret('last');
      await it.reaches(await it.set('witness', { does: 'awaitSecret' }), 'ready');
    },
  };
  return it;
}

/** An outside service that answers nothing until it is opened. */
async function startGate(t) {
  const held = [];
  const gate = { calls: 0, opened: false, open: () => ((gate.opened = true), held.forEach((reply) => reply.end())) };
  const server = createServer((_, reply) => (gate.calls++, gate.opened ? reply.end() : held.push(reply)));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  t.teardown(() => server.close().closeAllConnections());
  return Object.assign(gate, { url: `http://127.0.0.1:${server.address().port}` });
}

test.before(async () => {
  cluster = await startCluster();
  await cluster.apply([crd(BarV1), crd(Converted)]);
  // No test of this group is about Leases, and it has to outlast the start of five more replicas.
  main = await startGroup('main', { namespaces: 11, proxy: true, lease: '60s' });
});
test.after.always(() => cluster?.stop());

test('a stalled watch is replaced, and the log says so', async (t) => {
  const { replicas, scene } = await startGroup('stalled', { proxy: true });
  const [{ proxy, logs }] = replicas;
  const it = scene();
  const stalledWatches = new WeakSet();
  let stalling = true;
  proxy.stallWatches((request) => {
    if (stalling && request.resource === 'faults') stalledWatches.add(request);
    return stalledWatches.has(request);
  });
  stalling = false;
  await it.reaches(await it.set('a', { does: 'nothing' }), 'ready', { timeout: 120_000 });
  t.like(
    logs.filter(({ message }) => /the watch of faults is stalled/.test(message)),
    [{ level: 'warn' }],
  );
});

// Alone, because on cores that other replicas fill, a strike can be stored only after the eviction.
test.serial('an object that blocks its replicas is named and held back after two, until it is edited', async (t) => {
  const { replicas, scene } = await startGroup('blocked', { replicas: 3 });
  t.teardown(() => replicas.forEach((replica) => replica.kill()));
  const it = scene();
  const strikes = () =>
    cluster.list(Lease, { selector: { matchLabels: { 'troupe.dev/role': 'blocker', 'troupe.dev/group': 'blocked' } } });
  const blockedMembers = () => new Set(it.logs(replicas, /blocking the event loop/).map(({ replica }) => replica));

  const { message } = await it.reaches(await it.set('a', { does: 'block', milliseconds: 5000 }), 'waiting', {
    reason: 'HeldBack',
  });
  t.like(await it.condition('a', 'Stalled'), { status: 'True', reason: 'HeldBack', message });
  const firstTwo = blockedMembers();
  t.is(firstTwo.size, 2);
  t.deepEqual(
    (await strikes()).map(({ metadata }) => metadata.annotations['troupe.dev/generation']),
    ['1', '1'],
  );
  await it.reaches(await it.set('other', { does: 'nothing' }), 'ready');

  // Without a time, it never returns.
  await it.set('a', { does: 'block', milliseconds: undefined });
  await eventually(() => blockedMembers().size === 3);
  const third = [...blockedMembers()].find((member) => !firstTwo.has(member));
  await eventually(() => {
    const last = it.states({ name: 'a', generation: 2 }).at(-1);
    return last?.reason === 'HeldBack' && last.replica !== third;
  });
  t.is(blockedMembers().size, 3);
  t.is((await strikes()).length, 2);

  await it.reaches(await it.set('a', { does: 'nothing' }), 'ready');
  await cluster.kubectl(.../run: kubectl (.*)/.exec(message)[1].split(' '));
  t.deepEqual(await strikes(), []);
});

test('an object that was edited while no replica ran gets one more try', async (t) => {
  const { scene, start } = await startGroup('edited', { replicas: 0 });
  const it = scene();
  const { uid, generation } = await it.set('a', { does: 'block' });
  for (const member of ['one', 'two']) {
    const { metadata } = strikeLease('edited', {
      controller: 'faulty',
      key: `${it.namespace}/a`,
      uid,
      generation,
      member,
    });
    await cluster.apply({
      apiVersion: Lease.apiVersion,
      kind: 'Lease',
      metadata: { ...metadata, namespace: 'troupe-system' },
    });
  }
  const ref = await it.set('a', { does: 'nothing' });
  const replica = await start();
  t.teardown(() => replica.kill());
  await it.reaches(ref, 'ready');
  const labels = { 'troupe.dev/role': 'blocker', 'troupe.dev/group': 'edited' };
  t.is((await cluster.list(Lease, { selector: { matchLabels: labels } })).length, 1);
});

test('a kind whose conversion webhook is down stops only the objects that read it', async (t) => {
  const { scene, start } = await startGroup('converting', { replicas: 0, fixtures: ['faulty', 'converting'] });
  const it = scene();
  const dead = await cluster.startNatsProxy();
  await dead.stop();
  const webhook = { conversionReviewVersions: ['v1'], clientConfig: { url: dead.url.replace(/^\w+/, 'https') } };
  await cluster.apply({ apiVersion: 'test.troupe.dev/v1', kind: 'Converted', metadata: it.at('stored') });
  await cluster.apply(crd(Converted, { strategy: 'Webhook', webhook }));
  await eventually(() =>
    cluster.get(Converted, it.at('stored')).then(
      () => false,
      ({ code }) => code === 500,
    ),
  );
  const replica = await start();
  t.teardown(() => replica.kill());
  await it.reaches(await it.set('other', { does: 'nothing' }), 'ready');
  const reader = await it.set('reader', { does: 'readConverted' });
  t.regex(
    (await it.reaches(reader, 'waiting', { controller: 'converting', reason: 'KindUnavailable' })).message,
    /Converted objects cannot be listed/,
  );
  await cluster.apply(crd(Converted, { strategy: 'None' }));
  await it.reaches(reader, 'ready', { controller: 'converting' });
  t.is((await cluster.get(Fault, reader)).status.seen, 1);
});

test('a bad condition fails its object with a log line, and leaks no slot', async (t) => {
  const it = main.scene();
  const bad = await it.set('bad', { does: 'garble' });
  await eventually(() => it.states({ name: 'bad', attempt: 6 }).length);
  await it.reaches(await it.set('good', { does: 'nothing' }), 'ready');
  t.regex((await it.condition('bad')).message, /conditions\[0\] to be an object/);
  t.like(it.logs(main.replicas, /conditions\[0\]/)[0], { level: 'warn', object: `${it.namespace}/bad` });
  await cluster.delete(Fault, bad);
});

test('a child that loses the label by which it is watched is repaired', async (t) => {
  const it = main.scene();
  await it.reaches(await it.set('a', { does: 'own' }), 'ready');
  await cluster.patch(ConfigMap, it.at('child'), { metadata: { labels: { role: null } }, data: { by: 'them' } });
  await eventually(async () => (await cluster.get(ConfigMap, it.at('child'))).metadata.labels.role);
  t.deepEqual((await cluster.get(ConfigMap, it.at('child'))).data, { by: 'us' });
});

test('a sync that times out during an outside call is not started again beside it', async (t) => {
  const it = main.scene();
  const gate = await startGate(t);
  const ref = await it.set('a', { does: 'call', gate: gate.url });
  await it.reaches(ref, 'pending', { controller: 'calling', reason: 'RunStillGoing' });
  await it.reaches(await it.set('other', { does: 'nothing' }), 'ready');
  t.is(await eventually(() => gate.calls), 1);
  t.is(it.states({ controller: 'calling', state: 'syncing', previous: 'pending' }).length, 1);
  gate.open();
  await eventually(() => gate.calls > 1);
  await cluster.delete(Fault, ref);
});

test('two controllers on one kind come to rest, and the start warns of them', async (t) => {
  const it = main.scene();
  const ref = await it.set('a', { does: 'share' });
  await eventually(
    async () => (await it.condition('a'))?.reason === 'Never' && (await it.condition('a', 'troupe.dev/second')),
  );
  const writes = () => cluster.writes({ namespace: it.namespace, subresource: 'status', code: 200 });
  const { length } = await writes();
  t.true(length <= 3, 'one for each controller, and one more if Ready was written first');
  for (const controller of ['faulty', 'second', 'faulty']) await cluster.poke(controller, ref, { group: 'main' });
  t.is((await writes()).length, length);
  t.like(await it.condition('a'), { status: 'False', message: 'the controller second: it waits for good' });
  t.true(
    main.replicas[0].logs.some(({ message }) => /faulty writes the status of Fault too.*`status: false`/.test(message)),
  );
});

test('a throw in a timer is logged with its object and without secret values, and the replica lives', async (t) => {
  const it = main.scene();
  await it.secret('marked');
  await it.set('a', { does: 'throwLater' });
  for (const pattern of [
    /nothing caught an exception: thrown with \[redacted\]/,
    /unhandled: rejected and forgotten/,
  ]) {
    const line = await eventually(() => it.logs(main.replicas, pattern)[0]);
    t.like(line, { level: 'error', controller: 'faulty', object: `${it.namespace}/a` });
    t.regex(line.stack, /faulty\.js/);
  }
  t.truthy(await it.reaches(await it.set('other', { does: 'nothing' }), 'ready'));
});

test('a new object is served while a fan-out cannot get on', async (t) => {
  const { replicas, scene } = await startGroup('fanning');
  t.teardown(() => replicas[0].kill());
  const it = scene();
  const gate = await startGate(t);
  const count = sized(40, 3000);
  await cluster.apply(
    Array.from({ length: count }, (_, index) => it.fault(`reader-${index}`, { does: 'readCommon', gate: gate.url })),
  );
  await eventually(() => new Set(it.states({ state: 'ready' }).map(({ name }) => name)).size === count, {
    timeout: 300_000,
  });
  await cluster.apply(configMap('common', {}, it.namespace));
  await eventually(() => gate.calls >= 3);
  await it.reaches(await it.set('new', { does: 'nothing' }), 'ready');
  t.is(gate.calls, 3, 'of four slots');
  gate.open();
  t.true(await eventually(() => gate.calls >= count));
});

test('a 64-bit integer reaches children and the status whole, or the run names its field', async (t) => {
  const it = main.scene();
  const create = async (name, spec) => {
    const text = JSON.stringify(it.fault(name, spec)).replace('"BIG"', BIG);
    return (
      await cluster.request({
        method: 'POST',
        path: `/apis/${Fault.apiVersion}/namespaces/${it.namespace}/faults`,
        body: text,
      })
    ).metadata;
  };
  const stored = (object, path) => cluster.kubectl('get', object, '-n', it.namespace, '-o', `jsonpath={${path}}`);
  const copier = await create('copier', { does: 'copyNumber', id: 'BIG' });
  await it.reaches(copier, 'ready');
  await cluster.poke('faulty', copier, { group: 'main' });
  t.deepEqual(
    await Promise.all([
      stored('bar/bar', '.spec.id'),
      stored('configmap/child', '.data.id'),
      stored('fault/copier', '.status.seen'),
    ]),
    [BIG, BIG, BIG],
  );
  t.is((await cluster.writes({ namespace: it.namespace })).length, 3);

  const adder = await create('adder', { does: 'addOne', id: 'BIG' });
  t.regex((await it.reaches(adder, 'backoff')).message, /spec\.id of Fault .*\/adder is a bigint/);
  t.regex(
    (await it.reaches(await create('typed', { does: 'nothing', count: 'BIG' }), 'waiting')).message,
    /^spec\.count: .*bigint/,
  );
  await cluster.delete(Fault, adder);
});

test('a fight over a child backs off, and the status and the log say so', async (t) => {
  const it = main.scene();
  const ref = await it.set('a', { does: 'own' });
  await eventually(async () => {
    if ((await cluster.get(ConfigMap, it.at('child'))).data.by === 'us')
      await cluster.patch(ConfigMap, it.at('child'), { data: { by: 'them' } });
    return (await it.condition('a'))?.reason === 'Contested';
  });
  t.like(await eventually(() => it.logs(main.replicas, /another writer keeps undoing/)[0]), { level: 'warn' });
  await eventually(async () => (await it.condition('a')).status === 'True');
  await cluster.delete(Fault, ref);
});

test('a Secret whose label has gone, unseen by the watch, is not listed', async (t) => {
  const it = main.scene();
  await it.secret('opted', LABELS);
  await it.secretsAreSeen();
  t.teardown(main.replicas[0].proxy.stallWatches({ resource: 'secrets', namespace: it.namespace }));
  await cluster.patch(Secret, it.at('opted'), { metadata: { labels: null } });
  await it.reaches(await it.set('a', { does: 'listOptedIn' }), 'ready');
  t.is((await cluster.get(Fault, it.at('a'))).status.seen, 0);
  t.is((await cluster.audit({ verb: 'get', namespace: it.namespace, name: 'opted' })).length, 1);
});

test('a child of a kind that is owned in two versions is kept', async (t) => {
  const it = main.scene();
  const ref = await it.set('a', { does: 'ownBar' });
  await it.reaches(ref, 'ready');
  await cluster.patch(BarV1, it.at('bar'), { spec: { seen: 'by both watches' } });
  await eventually(() => it.states({ state: 'ready' }).at(-1).cause.type === 'child');
  await cluster.poke('faulty', ref, { group: 'main' });
  t.truthy(await cluster.get(BarV2, it.at('bar')));
  t.deepEqual(await cluster.writes({ namespace: it.namespace, verb: 'delete' }), []);
});

test('ctx.delete sends nothing after a read that failed and was caught', async (t) => {
  const it = main.scene();
  await it.secret('keep');
  await cluster.apply(configMap('precious', {}, it.namespace));
  await it.secretsAreSeen();
  main.replicas[0].proxy.reply({ verb: 'get', namespace: it.namespace, name: 'keep' }, { code: 403 }, { times: 1 });
  await it.reaches(await it.set('a', { does: 'deleteUnlessKept' }), 'ready');
  t.like(it.states({ name: 'a', state: 'backoff' }), [{ reason: 'Forbidden' }]);
  t.truthy(await cluster.get(ConfigMap, it.at('precious')));
});

test('an object that has left the selector can still be deleted', async (t) => {
  const it = main.scene();
  const ref = await it.set('a', { does: 'be selected' }, LABELS);
  await it.reaches(ref, 'ready', { controller: 'selective' });
  await cluster.patch(Fault, ref, { metadata: { labels: null } });
  await it.reaches(ref, 'gone', { controller: 'selective' });
  t.deepEqual((await cluster.get(Fault, ref)).metadata.finalizers, ['troupe.dev/selective']);
  await cluster.delete(Fault, ref);
  t.true(await eventually(async () => !(await cluster.get(Fault, ref))));
});
