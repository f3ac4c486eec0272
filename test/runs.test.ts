import test from 'ava';
import { ClusterRole, ConfigMap, Deployment, Event, Namespace, Pod, Secret, Service } from 'kube-troupe';
import { eventually, startCluster } from 'kube-troupe/testing';
import { connect } from 'nats';
import { Lab } from './fixtures/lab.js';
import { configMap, LAB, startLab } from './support/lab.js';

const args = ['--log-level', 'debug', '--shards', '4'];
let cluster, replica, proxy;
const lab = (spec, options) => startLab(cluster, spec, options);
const eventsOf = async ({ namespace }) =>
  (await cluster.list(Event, { namespace })).filter(({ involvedObject }) => involvedObject.kind === 'Lab');
const clusterRole = (name) => ({ apiVersion: 'rbac.authorization.k8s.io/v1', kind: 'ClusterRole', metadata: { name } });

function workload(name, { labels = { app: name }, container = {}, kind = 'Deployment', ...spec } = {}) {
  const template = { metadata: { labels }, spec: { containers: [{ name: 'app', image: 'app', ...container }] } };
  return {
    apiVersion: 'apps/v1',
    kind,
    metadata: { name },
    spec: { selector: { matchLabels: labels }, template, ...spec },
  };
}

async function labWithPods(workloads, pods, spec) {
  const namespace = await cluster.namespace();
  await cluster.apply(workloads, { namespace });
  await eventually(async () => (await cluster.list(Pod, { namespace })).length === pods);
  return lab({ does: 'restart', pods: { namespace }, ...spec }, { namespace });
}

test.before(async () => {
  cluster = await startCluster({ controllerManager: true });
  await cluster.install({ controllers: LAB });
  proxy = await cluster.startProxy();
  replica = await cluster.startReplica({ proxy, args });
});
test.after.always(() => cluster?.stop());

test.serial('what was deleted while no replica ran is finalized and swept', async (t) => {
  const [finalized, swept] = await Promise.all([
    lab({ does: 'finalize', children: [clusterRole('offline-finalized')] }),
    lab({ does: 'apply', children: [clusterRole('offline-swept')] }),
  ]);
  await Promise.all([finalized.reaches('ready'), swept.reaches('ready')]);
  await replica.stop();
  await Promise.all([cluster.delete(Lab, finalized.ref), cluster.delete(Lab, swept.ref)]);
  t.truthy(await finalized.read());
  replica = await cluster.startReplica({ proxy, args });
  await eventually(async () => !(await finalized.read()));
  t.falsy(await cluster.get(ClusterRole, { name: 'offline-finalized' }));
  await eventually(async () => !(await cluster.get(ClusterRole, { name: 'offline-swept' })));
});

test.serial('a new owner stops confirming its reads once its quiet watches have caught up', async (t) => {
  const leaving = replica;
  replica = await cluster.startReplica({ proxy, args });
  await leaving.stop();
  const confirmed = async () => {
    const it = await lab({ does: 'apply', children: [configMap('child')] });
    await it.reaches('ready');
    return (await cluster.audit({ verb: 'get', resource: 'labs', namespace: it.namespace })).length > 0;
  };
  t.true(await eventually(async () => !(await confirmed())));
  // Watches of kinds that nothing has changed are long again.
  const watches = () => cluster.audit({ verb: 'watch', resource: 'services', member: replica.member });
  await eventually(async () => (await watches()).some(({ path }) => /timeoutSeconds=3\b/.test(path)));
  await eventually(async () => !/timeoutSeconds=3\b/.test((await watches()).at(-1).path), { timeout: 30_000 });
});

test('a failure is retried, and the same one is written once', async (t) => {
  const thrown = await lab({ does: 'throw' });
  t.like(await eventually(() => thrown.states({ attempt: 3 })[0]), {
    state: 'backoff',
    message: 'it broke',
    cause: { type: 'retry' },
  });
  t.like((await thrown.read()).status.conditions, [
    { status: 'False', message: 'it broke' },
    { type: 'Reconciling', status: 'True' },
  ]);
  t.is((await thrown.writes({ subresource: 'status' })).length, 1);
  await cluster.delete(Lab, thrown.ref);
});

test('an actor reads its own writes, and their echo does not wake it', async (t) => {
  const it = await lab({ does: 'readOwnWrite' });
  await it.reaches('ready');
  await (await it.set({ does: 'readOwnWrite', again: true })).reaches('ready');
  t.is((await it.read()).status.seen, '2');
  await cluster.delete(ConfigMap, { name: 'own', namespace: it.namespace });
  await eventually(() => it.states({ state: 'ready' }).at(-1).cause.detail?.endsWith('deleted'));
  t.deepEqual(
    it.states({ state: 'syncing' }).map(({ cause }) => cause.type),
    ['created', 'changed', 'child'],
  );
});

test("apply keeps other managers' fields, drops its own old ones, and takes any text", async (t) => {
  const text = 'a\u009b\u2028\ufeffé😀\r\n';
  const it = await lab({ does: 'apply', children: [configMap('child', { kept: text, dropped: '1' })] });
  await it.reaches('ready');
  await cluster.patch(ConfigMap, { name: 'child', namespace: it.namespace }, { data: { theirs: '1' } });
  await (await it.set({ does: 'apply', children: [configMap('child', { kept: text })] })).reaches('ready');
  t.deepEqual((await it.get(ConfigMap, 'child')).data, { kept: text, theirs: '1' });
});

test('values that the server normalises cause no further write', async (t) => {
  const container = { resources: { limits: { cpu: 0.5 } }, ports: [{ containerPort: 80 }], env: [] };
  const it = await lab({ does: 'apply', children: [workload('app', { container })] });
  await eventually(async () => (await it.get(Deployment, 'app'))?.status.replicas);
  await cluster.kubectl('rollout', 'restart', 'deployment/app', '-n', it.namespace);
  await it.poke();
  await it.poke();
  t.is((await it.writes({ resource: 'deployments' })).length, 1);
});

test('a throw or a failed read prunes nothing, and a finished sync does', async (t) => {
  const it = await lab({ does: 'apply', children: [configMap('a'), configMap('b')] });
  await it.reaches('ready');
  await (await it.set({ does: 'applyThenThrow', children: [configMap('a')] })).reaches('backoff');
  await cluster.apply({ apiVersion: 'v1', kind: 'Secret', metadata: { name: 'unreadable', namespace: it.namespace } });
  const refusal = proxy.reply({ verb: 'get', name: 'unreadable' }, { code: 403 });
  const reader = await lab({ does: 'swallow' }, { name: 'reader', namespace: it.namespace });
  await eventually(async () => (await reader.poke()) && refusal.caught.length);
  await (await it.set({ does: 'swallow' })).reaches('backoff', { reason: 'Forbidden' });
  t.deepEqual(await it.writes({ verb: 'delete' }), []);
  await (await it.set({ does: 'apply', children: [configMap('a')] })).reaches('ready');
  t.deepEqual(
    (await it.writes({ verb: 'delete' })).map(({ name }) => name),
    ['b'],
  );
});

test('a child is replaced only where allowed, and only by a sound one', async (t) => {
  const it = await lab({ does: 'apply', children: [workload('app')] });
  await it.reaches('ready');
  const { uid } = (await it.get(Deployment, 'app')).metadata;
  const relabelled = (more) => [workload('app', { labels: { app: 'new' }, ...more })];
  t.regex((await (await it.set({ does: 'apply', children: relabelled() })).reaches('waiting')).message, /immutable/);
  const options = { replace: true };
  t.regex(
    (await (await it.set({ does: 'apply', options, children: relabelled({ replicas: -1 }) })).reaches('waiting'))
      .message,
    /spec\.replicas/,
  );
  t.is((await it.get(Deployment, 'app')).metadata.uid, uid);
  await (await it.set({ does: 'apply', options, children: relabelled() })).reaches('ready');
  t.deepEqual((await it.get(Deployment, 'app')).spec.selector.matchLabels, { app: 'new' });
});

test('a key dropped from a map that is replaced whole is noticed', async (t) => {
  const service = (selector) => ({
    apiVersion: 'v1',
    kind: 'Service',
    metadata: { name: 'app' },
    spec: { selector, ports: [{ port: 80, protocol: 'TCP' }] },
  });
  const it = await lab({ does: 'apply', children: [service({ a: '1', b: '2' })] });
  await it.reaches('ready');
  await (await it.set({ does: 'apply', children: [service({ a: '1' })] })).reaches('ready');
  t.deepEqual((await it.get(Service, 'app')).spec.selector, { a: '1' });
});

test('ensure makes a child once and keeps it', async (t) => {
  const it = await lab({ does: 'ensure' });
  await it.reaches('ready');
  const first = await it.get(Secret, 'password');
  await it.poke();
  t.deepEqual(await it.get(Secret, 'password'), first);
});

test('an invalid object names its field once, and waits for a change', async (t) => {
  const it = await lab({ does: 'nothing', size: 3 });
  t.like(await it.reaches('waiting'), { reason: 'Invalid', message: 'spec.size: must be even' });
  await it.poke();
  t.like(await eventsOf(it), [{ type: 'Warning', reason: 'Invalid' }]);
  t.is((await it.writes({ resource: 'events' })).length, 1);
  await (await it.set({ does: 'nothing', size: 4 })).reaches('ready');
  t.deepEqual(
    it.states({ state: 'syncing' }).map(({ cause }) => cause.type),
    ['created', 'poke', 'changed'],
  );
});

test('an Event that recurs joins a series, and a long one is cut to fit', async (t) => {
  const note = 'é'.repeat(2000);
  const it = await lab({ does: 'event', note });
  for (const spec of [{}, { note }]) await it.reaches('ready').then(() => it.set({ does: 'event', ...spec }));
  await it.reaches('ready');
  t.like(await eventsOf(it), [{ series: { count: 2 }, message: `${'é'.repeat(510)}...` }]);
});

test("a finalizer comes before the first child, can wait or fail, and leaves others' alone", async (t) => {
  const it = await lab(
    { does: 'finalize', children: [configMap('child'), clusterRole('finalized')] },
    { metadata: { finalizers: ['example.com/theirs'] } },
  );
  await it.reaches('ready');
  t.deepEqual(
    (await it.writes()).slice(0, 2).map(({ resource }) => resource),
    ['labs', 'configmaps'],
  );
  await cluster.apply(configMap('obstacle', { effect: 'wait' }, it.namespace));
  await cluster.delete(ConfigMap, { name: 'child', namespace: it.namespace });
  await eventually(() => it.get(ConfigMap, 'child'));
  await cluster.delete(Lab, it.ref);
  await it.reaches('waiting', { reason: 'Obstructed' });
  await cluster.apply(configMap('obstacle', { effect: 'throw' }, it.namespace));
  await eventually(async () => (await it.read()).status.conditions[0].message === 'the obstacle is in the way');
  t.truthy(await cluster.get(ClusterRole, { name: 'finalized' }));
  await cluster.delete(ConfigMap, { name: 'obstacle', namespace: it.namespace });
  await it.reaches('waiting', { reason: 'Terminating' });
  t.deepEqual((await it.read()).metadata.finalizers, ['example.com/theirs']);
  t.falsy(await cluster.get(ClusterRole, { name: 'finalized' }));
});

test('a finalizer is removed in a terminating namespace', async (t) => {
  const it = await lab({ does: 'finalize', children: [configMap('child'), clusterRole('terminating')] });
  await it.reaches('ready');
  await cluster.delete(Namespace, { name: it.namespace });
  await eventually(async () => !(await it.read()));
  t.falsy(await cluster.get(ClusterRole, { name: 'terminating' }));
});

test('children that only a label ties to their owner are pruned, and swept when it is gone', async (t) => {
  const elsewhere = await cluster.namespace();
  const it = await lab({ does: 'apply', children: [clusterRole('pruned'), configMap('far', {}, elsewhere)] });
  await it.reaches('ready');
  t.is((await cluster.get(ConfigMap, { name: 'far', namespace: elsewhere })).metadata.ownerReferences, undefined);
  await (await it.set({ does: 'apply', children: [configMap('far', {}, elsewhere)] })).reaches('ready');
  t.falsy(await cluster.get(ClusterRole, { name: 'pruned' }));
  await cluster.delete(Lab, it.ref);
  await eventually(async () => !(await cluster.get(ConfigMap, { name: 'far', namespace: elsewhere })));
});

test('a list wakes its reader, and holds only the declared fields', async (t) => {
  const it = await lab({ does: 'listPods' });
  const pod = (name, labels) => ({
    apiVersion: 'v1',
    kind: 'Pod',
    metadata: { name, labels },
    spec: { containers: [{ name, image: name }] },
  });
  await it.reaches('ready');
  await eventually(() =>
    cluster.apply([pod('ignored', {}), pod('counted', { counted: 'yes' })], { namespace: it.namespace }),
  );
  await eventually(async () => (await it.read()).status.seen.length);
  t.deepEqual((await it.read()).status.seen, [{ containers: [{ image: 'counted' }] }]);
  await cluster.patch(
    Pod,
    { name: 'counted', namespace: it.namespace },
    { status: { message: 'unread' } },
    { subresource: 'status' },
  );
  await cluster.patch(Pod, { name: 'counted', namespace: it.namespace }, { metadata: { labels: { counted: 'no' } } });
  await eventually(() => it.states({ state: 'ready' }).length >= 3);
  t.deepEqual([(await it.read()).status.seen, it.states({ state: 'syncing' }).length], [[], 3]);
});

test('a restart rolls a workload once per cause', async (t) => {
  const it = await labWithPods([workload('a', { replicas: 3 }), workload('b')], 4, { cause: 'one' });
  await it.reaches('ready');
  await eventually(
    async () => (await it.poke()).state === 'ready' && (await it.get(Deployment, 'b')).metadata.generation === 2,
  );
  const rolls = await it.writes({ resource: 'deployments', code: 200 });
  t.deepEqual(rolls.map(({ name }) => name).sort(), ['a', 'b']);
  t.truthy((await it.get(Deployment, 'a')).spec.template.metadata.annotations['test/rolled']);
  await (await it.set({ does: 'restart', pods: { namespace: it.namespace }, cause: 'two' })).reaches('ready');
  t.is((await it.writes({ resource: 'deployments', code: 200 })).length, 4);
});

test('a paused workload, an OnDelete one and a bare Pod are reported', async (t) => {
  const bare = { apiVersion: 'v1', kind: 'Pod', metadata: { name: 'bare' }, spec: workload('bare').spec.template.spec };
  const namespace = await cluster.namespace();
  await cluster.apply(
    [workload('paused'), workload('manual', { kind: 'StatefulSet', updateStrategy: { type: 'OnDelete' } })],
    { namespace },
  );
  await eventually(() => cluster.apply(bare, { namespace }));
  await eventually(async () => (await cluster.list(Pod, { namespace })).length === 3);
  await cluster.patch(Deployment, { name: 'paused', namespace }, { spec: { paused: true } });
  const it = await lab({ does: 'restart', pods: { namespace }, cause: 'one' }, { namespace });
  await it.reaches('waiting', { reason: 'WorkloadPaused' });
  await eventually(async () => (await eventsOf(it)).length === 3);
  t.deepEqual((await eventsOf(it)).map(({ reason }) => reason).sort(), [
    'RestartOnDelete',
    'RestartUnsupported',
    'WorkloadPaused',
  ]);
  await cluster.patch(Deployment, { name: 'paused', namespace }, { spec: { paused: false } });
  await it.reaches('ready');
  t.truthy((await it.get(Deployment, 'paused')).spec.template.metadata.annotations['test/rolled']);
});

test('a discovered kind that may not be read waits with the rule to grant', async (t) => {
  const it = await lab({ does: 'discover', apiVersion: 'networking.k8s.io/v1', kind: 'NetworkPolicy' });
  t.regex(
    (await it.reaches('waiting', { reason: 'Forbidden' })).message,
    /apiGroups: \["networking.k8s.io"\], resources: \[networkpolicies\]/,
  );
  await cluster.kubectl('create', 'clusterrole', 'policies', '--verb=get,list,watch', '--resource=networkpolicies');
  await cluster.kubectl(
    'create',
    'clusterrolebinding',
    'policies',
    '--clusterrole=policies',
    '--serviceaccount=troupe-system:troupe',
  );
  await it.reaches('ready');
  await cluster.apply(
    {
      apiVersion: 'networking.k8s.io/v1',
      kind: 'NetworkPolicy',
      metadata: { name: 'found' },
      spec: { podSelector: {} },
    },
    { namespace: it.namespace },
  );
  await eventually(async () => (await it.read()).status.seen === 'found');
  await (
    await it.set({ does: 'discover', apiVersion: 'v1', kind: 'Nonsense' })
  ).reaches('waiting', { reason: 'KindMissing' });
  await (
    await it.set({ does: 'discover', apiVersion: '../v1', kind: 'Pod' })
  ).reaches('waiting', { reason: 'Invalid' });
});

test('secret values are redacted from logs, errors, Events and status', async (t) => {
  const namespace = await cluster.namespace();
  await cluster.apply({
    apiVersion: 'v1',
    kind: 'Secret',
    metadata: { name: 'marked', namespace },
    stringData: { key: 'inside-marker' },
  });
  const it = await lab({ does: 'leak' }, { namespace });
  await eventually(() => it.states({ message: 'thrown [redacted] [redacted] [redacted]' }).length);
  const line = await eventually(() => replica.logs.find(({ message }) => message.startsWith('logged')));
  t.like(line, { controller: 'lab', object: `${namespace}/lab`, replica: replica.member });
  const shown = JSON.stringify([replica.logs, it.states(), await eventsOf(it), await it.read()]);
  t.notRegex(shown, RegExp(`side-marker|${btoa('inside-marker')}`));
  await cluster.delete(Lab, it.ref);
});

test('requeueAfter runs the actor again, and the same name with a new uid is a new actor', async (t) => {
  const it = await lab({ does: 'requeue' });
  await eventually(() => it.states().some(({ cause }) => cause.type === 'requeue'));
  const { uid } = it.ref;
  await cluster.delete(Lab, it.ref);
  await (await it.set({ does: 'nothing' })).reaches('ready');
  const [gone] = it.states({ state: 'gone' });
  t.like([gone, it.states().find(({ seq }) => seq > gone.seq)], [{ uid }, { uid: it.ref.uid, previous: null }]);
});

test('a label selector limits the watch, and a resync runs a settled actor again', async (t) => {
  const namespace = await cluster.namespace();
  const [{ metadata: other }, { metadata }] = await cluster.apply([
    configMap('other', {}, namespace),
    configMap('chosen', {}, namespace),
  ]);
  await cluster.patch(ConfigMap, metadata, { metadata: { labels: { selected: 'yes' } } });
  await eventually(() =>
    cluster.statuses({ controller: 'selected', namespace }).some(({ cause }) => cause.type === 'resync'),
  );
  await cluster.patch(ConfigMap, metadata, { metadata: { labels: { selected: null } } });
  await cluster.waitForState('selected', metadata, 'gone');
  t.deepEqual(cluster.statuses({ namespace, name: other.name }), []);
  t.truthy(
    (await cluster.audit({ verb: 'watch', resource: 'configmaps' })).find(({ path }) =>
      path.includes('labelSelector=selected%3Dyes'),
    ),
  );
});

test("a webhook's or policy's refusal is retried, and a paused actor keeps its messages", async (t) => {
  const namespace = await cluster.namespace();
  const message = 'admission webhook "rules.example.com" denied the request: not today';
  const refusal = proxy.reply(
    { verb: 'create', namespace, resource: 'configmaps' },
    { code: 400, message },
    { times: 1 },
  );
  await (await lab({ does: 'apply', children: [configMap('child')] }, { namespace, name: 'refused' })).reaches('ready');
  t.is(refusal.caught.length, 1);
  const listener = await lab(
    { does: 'listen' },
    { namespace, metadata: { annotations: { 'troupe.dev/paused': 'true' } } },
  );
  await (await lab({ does: 'talk', to: 'lab', note: 'kept' }, { namespace, name: 'talker' })).reaches('ready');
  await listener.poke();
  await cluster.patch(Lab, listener.ref, { metadata: { annotations: null } });
  await listener.reaches('ready');
  t.is((await listener.read()).status.seen, 'kept');
});

test('the paused annotation holds an object, even its deletion', async (t) => {
  const it = await lab({ does: 'finalize', children: [configMap('child')] });
  const pause = (value) => cluster.patch(Lab, it.ref, { metadata: { annotations: { 'troupe.dev/paused': value } } });
  await it.reaches('ready');
  await pause('true');
  await it.reaches('waiting', { reason: 'Paused' });
  await cluster.delete(ConfigMap, { name: 'child', namespace: it.namespace });
  await cluster.delete(Lab, it.ref);
  await eventually(() => it.states({ previous: 'finalizing', reason: 'Paused' }).length);
  t.falsy(await it.get(ConfigMap, 'child'));
  await pause(null);
  await eventually(async () => !(await it.read()));
});

test('actors send and ask, and bad messages are refused', async (t) => {
  const listener = await lab({ does: 'listen' }, { name: 'listener' });
  const { namespace } = listener;
  const talker = await lab({ does: 'talk', to: 'listener', note: 'hello' }, { namespace });
  await eventually(
    async () => (await listener.read()).status?.seen === 'hello' && (await talker.read()).status?.seen === 42,
  );
  t.regex(
    (await (await talker.set({ does: 'talk', to: 'listener', note: 5 })).reaches('backoff')).message,
    /not a valid note message/,
  );
  t.regex(
    (await (await talker.set({ does: 'talk', to: 'nobody', note: '' })).reaches('backoff')).message,
    /has no actor for Lab .*nobody/,
  );
  t.regex(
    (await (await talker.set({ does: 'talk', to: 'listener', note: 'x'.repeat(70_000) })).reaches('backoff')).message,
    /over the limit/,
  );
  await cluster.delete(Lab, talker.ref);

  const client = await connect({ servers: cluster.natsUrl });
  t.teardown(() => client.close());
  const { shard } = await listener.reaches('ready');
  const request = { v: 1, controller: 'lab', namespace, name: 'listener' };
  const ask = async (body) =>
    (
      await client.request(`troupe.actor.${shard}`, typeof body === 'string' ? body : JSON.stringify(body), {
        timeout: 30_000,
      })
    ).json();
  for (const bad of [
    '{',
    'null',
    { ...request, type: 'delete' },
    { ...request, type: 'ask', message: 'constructor' },
    { ...request, type: 'poke', pad: 'x'.repeat(70_000) },
  ]) {
    t.like(await ask(bad), { ok: false, code: 'Invalid' });
  }
  t.like(await ask({ ...request, type: 'describe' }), {
    ok: true,
    value: { status: { state: 'ready', cause: { type: 'message' } }, lastError: null },
  });
});

test("metrics have controller-runtime's names, and no label names an object", async (t) => {
  const it = await lab({ does: 'nothing' });
  await it.reaches('ready');
  const text = await (await fetch(`http://${replica.address}/metrics`)).text();
  for (const series of [
    'controller_runtime_reconcile_total{controller="lab",result="success"} [1-9]',
    'controller_runtime_reconcile_errors_total{controller="selected"} 0',
    'controller_runtime_reconcile_time_seconds_count{controller="lab"} [1-9]',
    'workqueue_depth{name="lab",controller="lab"} \\d',
    'workqueue_queue_duration_seconds_count{name="lab",controller="lab"} [1-9]',
    'rest_client_requests_total{code="200",method="GET",host="127.0.0.1:\\d+"} [1-9]',
    'troupe_actors{controller="lab",state="ready"} [1-9]',
    'troupe_shards_held 4',
    'troupe_watch_age_seconds{kind="Lab"} \\d',
    'troupe_nats_dropped_total \\d',
  ]) {
    t.regex(text, RegExp(`^${series}`, 'm'));
  }
  t.false(text.includes(it.namespace));
  t.is((await fetch(`http://${replica.address}/healthz`)).status, 200);
});
