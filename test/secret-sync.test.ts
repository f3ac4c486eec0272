import { existsSync, readFileSync } from 'node:fs';
import test from 'ava';
import { DaemonSet, Deployment, Event, Namespace, Secret, StatefulSet } from 'kube-troupe';
import { SyncSecretDefinition } from 'kube-troupe/secret-sync';
import { eventually, isWrite, startCluster } from 'kube-troupe/testing';
import { connect } from 'nats';
import { definition, encode, scene, secret } from './support/secret-sync.js';
import { sized } from './support/soak.js';

const upstream = new URL('../../shared/upstream/access-manager/', import.meta.url);
const RESTART = { annotations: { 'troupe.dev/restart-consumers': 'true' } };
const args = ['--log-level', 'debug', '--restarts-per-second', '50'];
let cluster, replicas, proxy;

async function startReplicas() {
  replicas = await Promise.all([1, 2, 3].map(() => cluster.startReplica({ proxy, args })));
  await eventually(async () => {
    const holders = (await cluster.shards()).map(({ holder }) => holder);
    return (
      replicas
        .map(({ member }) => holders.filter((it) => it === member).length)
        .sort()
        .join() === '10,11,11'
    );
  });
}

const statusOf = async (name) => (await cluster.get(SyncSecretDefinition, { name })).status;
const writesTo = (namespace) => cluster.writes({ namespace, resource: 'secrets' });

test.before(async () => {
  cluster = await startCluster({ controllerManager: ['garbage-collector-controller', 'namespace-controller'] });
  await cluster.install({ controllers: 'secret-sync' });
  proxy = await cluster.startProxy();
  await startReplicas();
});
test.after.always(() => cluster?.stop());

/** Runs on Troupe's CRD, and again on access-manager's. */
const rules = {
  async 'a copy follows its source in place, and is repaired'(t) {
    const it = await scene(cluster);
    const [target] = it.targets;
    const owner = await it.define();
    const first = await it.holds(target, 'first-value');
    t.like(first, { type: 'Opaque', metadata: { ownerReferences: [{ uid: owner.uid, controller: true }] } });
    await it.set('second-value');
    await it.holds(target, 'second-value');
    await cluster.patch(Secret, first.metadata, { data: { key: encode('edited'), added: encode('extra') } });
    await eventually(async () => !(await it.holds(target, 'second-value')).data.added);
    await cluster.apply(secret(it.home, it.name, { renamed: 'third' }));
    await eventually(async () => Object.keys((await it.copyIn(target)).data).join() === 'renamed');
    t.is((await it.copyIn(target)).metadata.uid, first.metadata.uid);
    await cluster.delete(Secret, first.metadata);
    t.deepEqual((await eventually(() => it.copyIn(target))).data, { renamed: encode('third') });
  },

  async 'copies follow labels and targets, and a selector wins over a name'(t) {
    const it = await scene(cluster, 3);
    const [a, b, named] = it.targets;
    await cluster.patch(Namespace, { name: a }, { metadata: { labels: { [it.name]: 'yes' } } });
    const matchExpressions = [{ key: it.name, operator: 'In', values: ['yes'] }];
    await it.define([{ namespace: { name: named }, namespaceSelector: { matchExpressions } }]);
    await it.holds(a, 'first-value');
    await cluster.patch(Namespace, { name: b }, { metadata: { labels: { [it.name]: 'yes' } } });
    await it.holds(b, 'first-value');
    await cluster.patch(Namespace, { name: a }, { metadata: { labels: { [it.name]: 'no' } } });
    await it.lacks(a);
    t.falsy(await it.copyIn(named));
    await it.define([{ namespace: { name: named }, namespaceSelector: {} }]);
    await Promise.all([it.holds(named, 'first-value'), it.lacks(b)]);
  },

  async 'all copies go with the source, and come back with it'(t) {
    const it = await scene(cluster, 2);
    await it.define();
    await it.reaches('ready');
    await cluster.delete(Secret, it.source);
    await Promise.all(it.targets.map(it.lacks));
    t.regex((await it.reaches('waiting', { reason: 'SourceMissing' })).message, RegExp(`${it.home}/${it.name}`));
    await it.set('back-again');
    await Promise.all(it.targets.map((target) => it.holds(target, 'back-again')));
  },

  async "someone else's Secret is left alone until the clash ends"(t) {
    const it = await scene(cluster, 2);
    const [taken, free] = it.targets;
    const theirs = await cluster.apply(secret(taken, it.name, { key: 'theirs' }));
    await it.define([taken, free, it.home]);
    await it.reaches('waiting', { reason: 'Clash' });
    await it.holds(free, 'first-value');
    const events = await cluster.list(Event, { namespace: 'default' });
    t.like(
      events.filter(({ involvedObject }) => involvedObject.name === it.name),
      [{ type: 'Warning', reason: 'Clash' }],
    );
    t.deepEqual([...(await writesTo(taken)), ...(await writesTo(it.home))], []);
    await cluster.delete(Secret, theirs.metadata);
    await it.holds(taken, 'first-value');
    await it.reaches('ready');
  },
};
for (const [title, rule] of Object.entries(rules)) test(title, rule);

test('the status has conditions, counts and clashes, and kubectl can wait for it', async (t) => {
  const it = await scene(cluster, 2);
  await cluster.apply(secret(it.targets[0], it.name, { key: 'theirs' }));
  await it.define([...it.targets, 'no-such-namespace']);
  await it.reaches('waiting');
  const status = await statusOf(it.name);
  t.like(status, { targets: 2, copies: 1, clashes: [it.targets[0]], missingNamespaces: ['no-such-namespace'] });
  t.deepEqual(
    status.conditions.map(({ type, status }) => `${type}=${status}`),
    ['Ready=False', 'Reconciling=False', 'Stalled=True'],
  );
  await it.define([it.targets[1], 'no-such-namespace']);
  await cluster.kubectl('wait', '--for=condition=Ready', '--timeout=60s', `syncsecretdefinition/${it.name}`);
  t.like(await statusOf(it.name), { observedGeneration: 2, copies: 1, clashes: [] });
});

test('a named namespace gets its copy when it appears, and the copies go with the definition', async (t) => {
  const it = await scene(cluster);
  await it.define([...it.targets, `${it.name}-late`]);
  await it.reaches('ready');
  await cluster.apply({ apiVersion: 'v1', kind: 'Namespace', metadata: { name: `${it.name}-late` } });
  await it.holds(`${it.name}-late`, 'first-value');
  await cluster.delete(SyncSecretDefinition, { name: it.name });
  await it.reaches('gone');
  t.truthy(await it.lacks(it.targets[0]));
});

test('a copy is replaced only when its type or immutability forces it', async (t) => {
  const it = await scene(cluster);
  const [target] = it.targets;
  const typed = (text) => secret(it.home, it.name, { key: text }, { type: 'example.com/custom', immutable: true });
  await it.define();
  let copy = await it.holds(target, 'first-value');
  // Paused, so that it sees a changed source and not a missing one.
  for (const text of ['new-type', 'new-data']) {
    await cluster.patch(SyncSecretDefinition, { name: it.name }, { spec: { paused: true } });
    await it.reaches('waiting', { reason: 'Paused' });
    await cluster.delete(Secret, it.source);
    await cluster.apply(typed(text));
    await cluster.poke('secret-sync', { name: it.name });
    t.deepEqual(await it.copyIn(target), copy, 'paused changes nothing');
    await cluster.patch(SyncSecretDefinition, { name: it.name }, { spec: { paused: false } });
    const next = await it.holds(target, text);
    t.like(next, { type: 'example.com/custom', immutable: true });
    t.not(next.metadata.uid, copy.metadata.uid);
    copy = next;
  }
});

test('a target with neither a name nor a valid selector is an error that prunes nothing', async (t) => {
  const it = await scene(cluster);
  await it.define();
  await it.reaches('ready');
  const injected = { namespaceSelector: { matchLabels: { a: 'b,c=d' } } };
  for (const [target, message] of [
    [{}, /spec\.targets\[0\]/],
    [injected, /"b,c=d" is not a valid label value/],
  ]) {
    t.regex((await it.reaches('waiting', { reason: 'Invalid' }, await it.define([target]))).message, message);
    t.truthy(await it.copyIn(it.targets[0]));
  }
});

test('copies that access-manager made, or that a backup restored, are its own', async (t) => {
  const it = await scene(cluster, 3);
  const [made, restored, stray] = it.targets;
  await cluster.apply({
    ...definition(it.name, it.source, [made, restored]),
    spec: { paused: true, source: it.source, targets: [] },
  });
  const { uid } = (await cluster.get(SyncSecretDefinition, { name: it.name })).metadata;
  const owner = {
    apiVersion: 'access-manager.io/v1beta1',
    kind: 'SyncSecretDefinition',
    name: it.name,
    controller: true,
  };
  // A second owner keeps the garbage collector off the copy whose controller's uid is out of date.
  const keeper = {
    apiVersion: 'v1',
    kind: 'Namespace',
    name: restored,
    uid: (await cluster.get(Namespace, { name: restored })).metadata.uid,
  };
  const old = (namespace, ownerReferences) =>
    cluster.create({
      ...secret(namespace, it.name, { key: 'old', gone: 'old' }),
      metadata: { name: it.name, namespace, ownerReferences },
    });
  await it.define([restored]);
  const { labels } = (await it.holds(restored, 'first-value')).metadata;
  await cluster.patch(SyncSecretDefinition, { name: it.name }, { spec: { paused: true } });
  await it.reaches('waiting', { reason: 'Paused' });
  await cluster.delete(Secret, { name: it.name, namespace: restored });
  const before = await Promise.all([
    old(made, [{ ...owner, uid, blockOwnerDeletion: true }]),
    cluster.create({
      ...secret(restored, it.name, { key: 'old' }),
      metadata: {
        name: it.name,
        namespace: restored,
        labels,
        ownerReferences: [keeper, { ...owner, uid: '0badc0de-0000-4000-8000-000000000000' }],
      },
    }),
    old(stray, [{ ...owner, uid }]),
  ]);
  await cluster.patch(
    SyncSecretDefinition,
    { name: it.name },
    { spec: { paused: false, targets: [made, restored].map((name) => ({ namespace: { name } })) } },
  );
  await Promise.all([it.reaches('ready'), it.lacks(stray)]);
  for (const [index, namespace] of [made, restored].entries()) {
    const { metadata, data } = await it.copyIn(namespace);
    t.deepEqual(data, { key: encode('first-value') });
    t.is(metadata.uid, before[index].metadata.uid);
    t.deepEqual(
      metadata.ownerReferences.filter(({ controller }) => controller).map((it) => it.uid),
      [uid],
    );
  }
});

test('a copy that becomes the source is not deleted', async (t) => {
  const it = await scene(cluster, 2);
  const [first, second] = it.targets;
  await it.define([first]);
  await it.holds(first, 'first-value');
  const { metadata } = await cluster.apply(definition(it.name, { name: it.name, namespace: first }, [second]));
  await it.reaches('ready', {}, metadata);
  t.truthy((await it.copyIn(first)) && (await it.copyIn(second)));
});

test('a failed read deletes nothing, and one failing namespace blocks no other', async (t) => {
  const it = await scene(cluster, 2);
  const [broken, sound] = it.targets;
  const refusal = proxy.reply((request) => request.namespace === broken && isWrite(request), { code: 403 });
  await it.define();
  await Promise.all([it.holds(sound, 'first-value'), it.reaches('backoff')]);
  refusal.remove();
  await it.reaches('ready');
  const outage = proxy.reply({ verb: 'get', namespace: it.home }, { code: 500 });
  await cluster.delete(Secret, it.source);
  await it.reaches('backoff', { reason: 'InternalError' });
  t.truthy((await it.copyIn(broken)) && (await it.copyIn(sound)), 'the absence was not confirmed');
  outage.remove();
  await it.lacks(sound);
});

test('two definitions racing for one Secret never overwrite each other', async (t) => {
  const [a, b] = await Promise.all([scene(cluster), scene(cluster, 0)]);
  const [target] = a.targets;
  await cluster.apply(secret(b.home, a.name, { key: 'other-value' }));
  const held = proxy.hold({ verb: 'create', resource: 'secrets', namespace: target });
  await Promise.all([a.define(), cluster.apply(definition(b.name, { name: a.name, namespace: b.home }, [target]))]);
  await eventually(() => held.caught.length === 2);
  t.deepEqual((await held.release()).map(({ code }) => code).sort(), [201, 409]);
  const winner = (await a.copyIn(target)).metadata.ownerReferences[0].name === a.name ? a : b;
  await Promise.all([winner.reaches('ready'), (winner === a ? b : a).reaches('waiting', { reason: 'Clash' })]);
  t.is((await writesTo(target)).filter(({ code }) => code < 300).length, 1);
});

test('a plain NATS client sees each state on the documented subject, and nothing shows a value', async (t) => {
  const marker = 'marker-8c41d2e7';
  const client = await connect({ servers: cluster.natsUrl });
  t.teardown(() => client.close());
  const it = await scene(cluster, 1, marker);
  const [states, all] = [[], []];
  client.subscribe(`troupe.status.secret-sync._.${it.name}`, { callback: (_, message) => states.push(message.json()) });
  client.subscribe('troupe.>', { callback: (_, message) => all.push(message.string()) });
  await client.flush();
  const { uid } = await it.define();
  await eventually(() => states.at(-1)?.state === 'ready');
  t.deepEqual(
    states.slice(0, 3).map(({ previous, state }) => `${previous} ${state}`),
    ['null pending', 'pending syncing', 'syncing ready'],
  );
  t.like(states[2], {
    v: 1,
    controller: 'secret-sync',
    kind: 'SyncSecretDefinition',
    namespace: '',
    uid,
    generation: 1,
    cause: { type: 'created' },
  });
  const shown = JSON.stringify([
    all,
    replicas.map(({ logs }) => logs),
    await statusOf(it.name),
    (await it.copyIn(it.targets[0])).metadata,
  ]);
  t.false(shown.includes(marker) || shown.includes(encode(marker)));
});

function consumer(kind, namespace, name, container, pod = {}) {
  const labels = { app: name };
  const spec = { containers: [{ name: 'app', image: 'app', ...container }], ...pod };
  return {
    apiVersion: 'apps/v1',
    kind,
    metadata: { name, namespace },
    spec: { selector: { matchLabels: labels }, template: { metadata: { labels }, spec } },
  };
}

const restartedAt = async (kind, ref) =>
  (await cluster.get(kind, ref)).spec.template.metadata.annotations?.['troupe.dev/restartedAt'];

test('restart-consumers rolls each kind of consumer once per change, and turning it on rolls nothing', async (t) => {
  const it = await scene(cluster);
  const [{ name }, [namespace]] = [it, it.targets];
  const envFrom = [{ secretRef: { name } }];
  const workloads = await cluster.apply([
    consumer('Deployment', namespace, 'env', {
      env: [{ name: 'A', valueFrom: { secretKeyRef: { name, key: 'key' } } }],
    }),
    consumer('Deployment', namespace, 'env-from', { envFrom }),
    consumer('Deployment', namespace, 'init', {}, { initContainers: [{ name: 'init', image: 'app', envFrom }] }),
    consumer('StatefulSet', namespace, 'volume', {}, { volumes: [{ name: 'v', secret: { secretName: name } }] }),
    consumer(
      'DaemonSet',
      namespace,
      'projected',
      {},
      { volumes: [{ name: 'v', projected: { sources: [{ secret: { name } }] } }] },
    ),
    consumer('Deployment', namespace, 'unrelated', { envFrom: [{ secretRef: { name: 'other' } }] }),
  ]);
  const stamps = async () => {
    await cluster.poke('secret-sync', { name });
    await it.reaches('ready');
    return Promise.all(
      workloads.map(({ kind, metadata }) => restartedAt({ Deployment, StatefulSet, DaemonSet }[kind], metadata)),
    );
  };
  await it.define();
  await it.holds(namespace, 'first-value');
  await it.define(it.targets, RESTART);
  await eventually(async () => (await cluster.get(Deployment, workloads[0].metadata)).metadata.annotations);
  t.deepEqual((await stamps()).filter(Boolean), []);

  await it.set('second-value');
  await it.holds(namespace, 'second-value');
  const rolled = await stamps();
  t.deepEqual(rolled.map(Boolean), [true, true, true, true, true, false]);
  t.true(cluster.statuses({ name, state: 'restarting' }).length > 0);

  await cluster.patch(Secret, it.source, { metadata: { labels: { touched: 'yes' } } });
  const late = await cluster.apply(consumer('Deployment', namespace, 'late', { envFrom }));
  await eventually(async () => (await cluster.get(Deployment, late.metadata)).metadata.annotations);
  await it.define();
  await eventually(async () => !(await it.copyIn(namespace)).metadata.annotations);
  await it.define(it.targets, RESTART);
  t.deepEqual(await stamps(), rolled);
  t.is(await restartedAt(Deployment, late.metadata), undefined);
});

test.serial('a restart is neither lost nor repeated when the replica dies between the two writes', async (t) => {
  const it = await scene(cluster);
  const [namespace] = it.targets;
  const { metadata } = await cluster.apply(
    consumer('Deployment', namespace, 'app', { envFrom: [{ secretRef: { name: it.name } }] }),
  );
  await it.define(it.targets, RESTART);
  await it.reaches('ready');
  const crash = proxy.afterWrite(async ({ resource, member }) => {
    if (resource !== 'secrets') return;
    crash.remove();
    const replica = replicas.find((it) => it.member === member);
    replica.kill();
    await replica.exited;
  });
  await it.set('second-value');
  await eventually(() => restartedAt(Deployment, metadata));
  await Promise.all(replicas.map((replica) => replica.stop()));
  await startReplicas();
  await cluster.poke('secret-sync', { name: it.name });
  t.is(
    (await cluster.writes({ namespace, resource: 'deployments', code: 200 })).length,
    2,
    'one baseline and one restart',
  );
});

/** Restarts every replica, waits until each definition has run on its new one, and gives what was written. */
async function writesOfRestart() {
  const before = (await cluster.writes()).length;
  await Promise.all(replicas.map((replica) => replica.stop()));
  await startReplicas();
  const epochs = (await cluster.shards()).map(({ epoch }) => epoch);
  const names = (await cluster.list(SyncSecretDefinition)).map(({ metadata }) => metadata.name);
  await eventually(() => {
    const rested = cluster.statuses(
      ({ state, shard, epoch }) => /ready|waiting/.test(state) && epoch === epochs[shard],
    );
    return names.every((name) => rested.some((it) => it.name === name));
  });
  return (await cluster.writes()).slice(before);
}

const removeDefinitions = () =>
  cluster.request({ method: 'DELETE', path: '/apis/access-manager.io/v1beta1/syncsecretdefinitions' });

const MANY = sized(50, 200);

test.serial(`${MANY} definitions converge, and restarting every replica then writes nothing`, async (t) => {
  const it = await scene(cluster, 2);
  const names = Array.from({ length: MANY }, (_, index) => `many-${index}`);
  await cluster.apply([
    ...names.map((name) => secret(it.home, name, { key: name })),
    secret(it.targets[1], names[0], { key: 'theirs' }),
  ]);
  await cluster.apply(
    names.map((name, index) => definition(name, { name, namespace: it.home }, index ? [it.targets[0]] : it.targets)),
  );
  for (const name of names) await it.reaches(name === names[0] ? 'waiting' : 'ready', {}, { name });
  const copies = await cluster.list(Secret, { namespace: it.targets[0] });
  t.deepEqual(copies.map(({ data }) => atob(data.key)).sort(), names.toSorted());
  t.is((await writesTo(it.targets[0])).length, MANY);
  // Events expire, and their absence must not make a new owner send them again.
  await cluster.request({ method: 'DELETE', path: '/api/v1/namespaces/default/events' });
  t.deepEqual(await writesOfRestart(), []);
  const lists = await cluster.audit(
    (entry) => entry.member && entry.verb === 'list' && entry.resource === 'secrets' && !entry.path.endsWith('limit=1'),
  );
  // A shard's own copies are fetched in bulk.
  const ofAll = lists.filter(({ path }) => !/controller%3Dsecret-sync$|labelSelector=troupe.dev%2Fowner/.test(path));
  t.true(ofAll.length <= 9, 'one list of all Secrets for each replica that was started');
});

test.serial('matchLabels: {} selects every namespace', async (t) => {
  const it = await scene(cluster);
  await it.define([{ namespaceSelector: { matchLabels: {} } }]);
  await it.reaches('ready');
  t.is((await statusOf(it.name)).copies, (await cluster.list(Namespace)).length - 1);
  await it.reaches('ready', {}, await it.define([]));
});

(existsSync(upstream) ? test.serial : test.serial.skip)(
  "the same rules hold on access-manager's CRD, with no write loop",
  async (t) => {
    await removeDefinitions();
    await cluster.apply(readFileSync(new URL('crd.yaml', upstream), 'utf8'));
    t.teardown(async () => {
      await removeDefinitions();
      await cluster.install({ controllers: 'secret-sync' });
      await eventually(async () => {
        const it = await scene(cluster, 0);
        await it.reaches('ready', {}, await it.define());
        return (await statusOf(it.name))?.conditions;
      });
    });
    const [sample] = await cluster.apply(readFileSync(new URL('sample.yaml', upstream), 'utf8'));
    await cluster.waitForState('secret-sync', sample.metadata, 'waiting', { reason: 'SourceMissing' });
    await eventually(
      async () =>
        !(
          await cluster.patch(
            SyncSecretDefinition,
            sample.metadata,
            { status: { copies: 1 } },
            { subresource: 'status' },
          )
        ).status?.copies,
    );
    await Promise.all(Object.values(rules).map((rule) => rule(t)));
    t.deepEqual(await writesOfRestart(), []);
  },
);
