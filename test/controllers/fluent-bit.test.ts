import test from 'ava';
import {
  ClusterRole,
  ClusterRoleBinding,
  DaemonSet,
  Pod,
  Role,
  RoleBinding,
  Secret,
  Service,
  ServiceAccount,
} from 'kube-troupe';
import { FluentBit } from 'kube-troupe/fluent-bit';
import { crashTest, eventually, startCluster } from 'kube-troupe/testing';
import { eventOf, eventsOf, goneFrom, hasUpstream, secret, upstream, writesOfAnotherRun } from './helpers.js';

const NAME = 'fluent-bit';
const GET_PODS = { apiGroups: [''], resources: ['pods'], verbs: ['get'] };
const LIST_NODES = { apiGroups: [''], resources: ['nodes'], verbs: ['list'] };
const withUpstream = hasUpstream ? test.serial : test.serial.skip;

const cluster = await startCluster({ controllerManager: true });
test.after.always(() => cluster.stop());

const fluentBit = (namespace, spec = {}) => ({
  apiVersion: 'fluentbit.fluent.io/v1alpha2',
  kind: 'FluentBit',
  metadata: { namespace, name: 'logs' },
  spec: { image: 'fluent-bit', fluentBitConfigName: 'config', ...spec },
});
const settled = ({ metadata }, state = 'ready', options = {}) => cluster.waitForState(NAME, metadata, state, options);
const roleOf = ({ namespace, name }) => ({ namespace, name: `fluent-bit:${namespace}:${name}` });
const servicesIn = async (namespace) =>
  (await cluster.list(Service, { namespace })).map(({ metadata }) => metadata.name);

async function start(spec = {}, state = 'ready', options = {}) {
  const namespace = await cluster.namespace();
  await cluster.create(secret(namespace, 'config'));
  const object = await cluster.create(fluentBit(namespace, spec));
  const status = await settled(object, state, options);
  const change = async (spec, state = 'ready') =>
    settled(await cluster.patch(FluentBit, object.metadata, { spec }), state, options);
  return { namespace, ref: object.metadata, status, change };
}

async function remove(ref) {
  await cluster.delete(FluentBit, ref);
  await goneFrom(cluster, FluentBit, ref);
}

test.serial('a crash after any write of create, update and delete changes nothing in the end', async (t) => {
  await cluster.install({ controllers: NAME, group: 'crash' });
  const { crashes } = await crashTest(cluster, {
    group: 'crash',
    compare: [FluentBit, ClusterRole, ClusterRoleBinding, DaemonSet, Service],
    // A DaemonSet's status is the controller manager's.
    normalise: (object) => (object.kind === 'DaemonSet' ? { ...object, status: undefined } : object),
    steps: [
      async ({ namespace, group }) => {
        await cluster.create(secret(namespace, 'config'));
        await settled(await cluster.create(fluentBit(namespace)), 'ready', { group });
      },
      async ({ namespace, group }) => {
        const spec = { labels: { app: 'new' }, disableService: true };
        await settled(await cluster.patch(FluentBit, { namespace, name: 'logs' }, { spec }), 'ready', { group });
      },
      async ({ namespace }) => {
        const ref = { namespace, name: 'logs' };
        const { uid } = (await cluster.get(FluentBit, ref)).metadata;
        await remove(ref);
        t.is(await cluster.get(ClusterRole, roleOf(ref)), undefined);
        t.is(await cluster.get(ClusterRoleBinding, roleOf(ref)), undefined);
        // The garbage collector looks for new kinds only twice a minute, so a later test waits for it instead.
        for (const kind of [DaemonSet, ServiceAccount]) {
          const child = await cluster.get(kind, ref);
          if (child) t.like(child.metadata.ownerReferences, [{ kind: 'FluentBit', uid }]);
          await cluster.delete(kind, ref);
        }
      },
    ],
  });
  for (const resource of ['daemonsets', 'services', 'clusterroles', 'clusterrolebindings']) {
    t.true(
      crashes.some((write) => write.startsWith(`delete ${resource} `)),
      resource,
    );
  }
});

test.serial('the options give a Role, escalation and another log path', async (t) => {
  const group = 'options';
  const args = ['--fluent-bit-namespaced', '--fluent-bit-escalate', '--fluent-bit-log-path', '/data/logs'];
  await cluster.install({ controllers: NAME, group, args });
  const replica = await cluster.startReplica({ group, args });
  const { ref } = await start({ rbacRules: [LIST_NODES] }, 'ready', { group });
  t.deepEqual((await cluster.get(Role, roleOf(ref))).rules, [GET_PODS, LIST_NODES]);
  t.like(await cluster.get(RoleBinding, roleOf(ref)), { roleRef: { kind: 'Role', name: roleOf(ref).name } });
  t.is(await cluster.get(ClusterRole, roleOf(ref)), undefined);
  t.is((await cluster.get(DaemonSet, ref)).spec.template.spec.volumes[1].hostPath.path, '/data/logs');
  await remove(ref);
  await replica.stop();
});

async function samplesRest(t) {
  await cluster.apply({ apiVersion: 'v1', kind: 'Namespace', metadata: { name: 'fluent' } });
  await cluster.apply(['fluent-bit-config', 'fluent-bit-config-edge'].map((name) => secret('fluent', name)));
  const normalised = fluentBit('fluent', {
    fluentBitConfigName: 'fluent-bit-config',
    resources: { limits: { cpu: '0.5', memory: '1024Mi' } },
    ports: [{ containerPort: 24224 }],
    initContainers: [{ name: 'init', image: 'init', ports: [{ containerPort: 1 }], resources: {} }],
    ...{ tolerations: [], args: [], rbacRules: [], nodeSelector: {}, hostNetwork: false },
  });
  const objects = [
    ...(await cluster.apply(upstream('fluent-operator/sample-edge.yaml'))),
    ...(await cluster.apply(upstream('fluent-operator/sample-logging-stack.yaml'))),
    await cluster.apply(normalised),
  ];
  for (const object of objects) await settled(object);
  for (const { metadata } of objects) t.deepEqual(await writesOfAnotherRun(cluster, NAME, metadata), []);
  t.like((await cluster.get(DaemonSet, objects[0].metadata)).spec.template.spec, { hostNetwork: true });
  return objects;
}

withUpstream("fluent-operator's samples come to rest on its CRD, and a restart writes nothing", async (t) => {
  await cluster.install({ controllers: NAME });
  await cluster.apply(upstream('fluent-operator/crd.yaml'));
  const first = await cluster.startReplica();
  const objects = await samplesRest(t);
  await first.stop();
  const second = await cluster.startReplica();
  for (const { metadata } of objects) await cluster.poke(NAME, metadata);
  t.deepEqual(await cluster.writes({ member: second.member }), []);
  for (const { metadata } of objects) await remove(metadata);
  for (const { metadata } of objects) {
    for (const kind of [DaemonSet, Service, ServiceAccount]) await goneFrom(cluster, kind, metadata);
  }
  await second.stop();
});

test.serial('without opting in, Troupe is not given escalate', async (t) => {
  await cluster.install({ controllers: NAME });
  const as = ['--as', 'system:serviceaccount:troupe-system:troupe'];
  const rights = await cluster.kubectl('auth', 'can-i', '--list', ...as);
  t.regex(rights, /clusterroles/);
  t.notRegex(rights, /escalate|\bbind\b/);
  await cluster.create({ apiVersion: 'v1', kind: 'Node', metadata: { name: 'node' } });
  // The other tests share this replica.
  await cluster.startReplica();
});

withUpstream("fluent-operator's samples come to rest on Troupe's CRD", async (t) => void (await samplesRest(t)));

test('it makes a Pod that runs as its own account', async (t) => {
  const { ref, namespace } = await start({
    serviceAccountAnnotations: { a: '1' },
    rbacRules: [{ apiGroups: [''], resources: ['services'], verbs: ['list'] }],
    tolerations: [{ operator: 'Exists' }],
    resources: { limits: { cpu: 0.5 } },
    secrets: ['tls.example.com'],
    envVars: [{ name: 'NODE_NAME', value: 'mine' }],
    ports: [{ containerPort: 514, protocol: 'UDP' }, { containerPort: 514 }],
  });
  const pod = await eventually(async () => (await cluster.list(Pod, { namespace }))[0]);
  t.like(pod.spec, { serviceAccountName: 'logs', containers: [{ resources: { limits: { cpu: '500m' } } }] });
  t.is((await cluster.get(ServiceAccount, ref)).metadata.annotations.a, '1');
  const as = ['--as', `system:serviceaccount:${namespace}:logs`];
  t.is(await cluster.kubectl('auth', 'can-i', 'get', 'pods', '-A', ...as), 'yes\n');
  t.is(await cluster.kubectl('auth', 'can-i', 'list', 'services', '-A', ...as), 'yes\n');
  const service = await cluster.get(Service, ref);
  t.like(pod.metadata.labels, service.spec.selector);
  t.deepEqual(
    service.spec.ports.map(({ name }) => name),
    ['metrics', 'udp-514', 'tcp-514'],
  );
  t.like(await cluster.get(FluentBit, ref), { metadata: { finalizers: ['fluentbit.fluent.io'] } });
  t.deepEqual(await writesOfAnotherRun(cluster, NAME, ref), []);
});

test('fields that it does not support are kept and named, and the rest is applied', async (t) => {
  const spec = { namespaceFluentBitCfgSelector: { matchLabels: { a: 'b' } }, service: { type: 'NodePort' } };
  const { ref, namespace, change } = await start(spec, 'waiting');
  const stored = await cluster.get(FluentBit, ref);
  t.like(stored.spec, spec);
  const ready = stored.status.conditions.find(({ type }) => type === 'Ready');
  t.like(ready, { status: 'False', reason: 'UnsupportedFields' });
  t.regex(ready.message, /support spec\.namespaceFluentBitCfgSelector, spec\.service\.type;/);
  t.truthy(await cluster.get(DaemonSet, ref));
  t.deepEqual(await writesOfAnotherRun(cluster, NAME, ref), []);
  await change({ service: { name: 'renamed' } }, 'waiting');
  t.deepEqual(await servicesIn(namespace), ['renamed']);
  await change({ namespaceFluentBitCfgSelector: null, service: { type: null } });
});

test('it waits for its config, and keeps what exists', async (t) => {
  const { ref, namespace, status, change } = await start({ fluentBitConfigName: 'late' }, 'waiting');
  t.like(status, { reason: 'ConfigMissing', message: `Secret ${namespace}/late does not exist` });
  t.is((await eventOf(cluster, ref, 'ConfigMissing')).message, status.message);
  t.is(await cluster.get(DaemonSet, ref), undefined);
  await cluster.create(secret(namespace, 'late'));
  await settled({ metadata: ref });
  await cluster.delete(Secret, { namespace, name: 'late' });
  await settled({ metadata: ref }, 'waiting');
  await change({ disableService: true }, 'waiting');
  t.deepEqual(await cluster.writes(({ verb, path }) => verb === 'delete' && path.includes(namespace)), []);
});

test('a deleted Service comes back, and a renamed or disabled one goes', async (t) => {
  const { ref, namespace, change } = await start();
  await cluster.delete(Service, ref);
  await eventually(() => cluster.get(Service, ref));
  await change({ service: { name: 'renamed' } });
  t.deepEqual(await servicesIn(namespace), ['renamed']);
  await change({ disableService: true });
  t.deepEqual(await servicesIn(namespace), []);
});

test("a rollout restart and other tools' annotations stay, while drift is repaired", async (t) => {
  const { ref, namespace, change } = await start({ annotations: { mine: '1' } });
  await cluster.kubectl('rollout', 'restart', 'daemonset/logs', '-n', namespace);
  await cluster.patch(Service, ref, { metadata: { annotations: { theirs: '1' } } });
  await cluster.patch(DaemonSet, ref, [{ op: 'replace', path: '/spec/template/spec/containers/0/image', value: 'x' }]);
  await eventually(
    async () => (await cluster.get(DaemonSet, ref)).spec.template.spec.containers[0].image === 'fluent-bit',
  );
  await change({ annotations: { mine: null }, metricsPort: 2021 });
  t.deepEqual(Object.keys((await cluster.get(DaemonSet, ref)).spec.template.metadata.annotations), [
    'kubectl.kubernetes.io/restartedAt',
  ]);
  const service = await cluster.get(Service, ref);
  t.is(service.metadata.annotations.theirs, '1');
  t.deepEqual(
    service.spec.ports.map(({ port }) => port),
    [2021],
  );
});

test('new labels keep the DaemonSet if they can, and replace it only with a valid one', async (t) => {
  const { ref, change } = await start({ labels: { a: '1' } });
  const { uid } = (await cluster.get(DaemonSet, ref)).metadata;
  await change({ labels: { b: '1' } });
  t.like(await cluster.get(DaemonSet, ref), {
    metadata: { uid },
    spec: { template: { metadata: { labels: { a: '1', b: '1' } } } },
  });
  t.regex((await change({ labels: { a: '2' }, dnsPolicy: 'Wrong' }, 'waiting')).message, /dnsPolicy/);
  t.is((await cluster.get(DaemonSet, ref)).metadata.uid, uid);
  await change({ dnsPolicy: null });
  const replaced = await cluster.get(DaemonSet, ref);
  t.not(replaced.metadata.uid, uid);
  t.deepEqual(replaced.spec.selector.matchLabels, { a: '2', b: '1' });
  t.deepEqual((await cluster.get(Service, ref)).spec.selector, { a: '2', b: '1' });
});

test('objects of one name have their own roles, and each takes only its own away', async (t) => {
  const [one, other] = await Promise.all([start(), start()]);
  await remove(one.ref);
  t.is(await cluster.get(ClusterRole, roleOf(one.ref)), undefined);
  t.is(await cluster.get(ClusterRoleBinding, roleOf(one.ref)), undefined);
  for (const kind of [DaemonSet, Service, ServiceAccount]) await goneFrom(cluster, kind, one.ref);
  t.deepEqual((await cluster.get(ClusterRole, roleOf(other.ref))).rules, [GET_PODS]);
  t.deepEqual((await cluster.get(ClusterRoleBinding, roleOf(other.ref))).subjects, [
    { kind: 'ServiceAccount', name: 'logs', namespace: other.namespace },
  ]);
});

test('a rule that Troupe may not grant is named', async (t) => {
  const { ref, status, change } = await start({ rbacRules: [LIST_NODES] }, 'waiting');
  t.is(status.reason, 'RuleRefused');
  t.regex(status.message, /^Troupe may not grant .*"nodes".*"list".*--fluent-bit-escalate$/);
  t.notRegex(status.message, /pods/);
  t.is((await eventOf(cluster, ref, 'RuleRefused')).type, 'Warning');
  await change({ rbacRules: null });
});

for (const [field, spec] of Object.entries({
  'spec.image': { image: undefined },
  'spec.metricsPort': { metricsPort: 70_000 },
  imagePullPolicy: { imagePullPolicy: 'Sometimes' },
  tolerationz: { affinity: { tolerationz: 1 } },
})) {
  test(`an invalid ${field} is reported once, and not tried again until the object changes`, async (t) => {
    const { ref, namespace, status, change } = await start(spec, 'waiting');
    t.true(status.message.includes(field), status.message);
    await cluster.poke(NAME, ref);
    t.deepEqual(
      (await eventsOf(cluster, ref, status.reason)).map(({ message }) => message),
      [status.message],
    );
    t.deepEqual(cluster.statuses({ namespace, state: 'backoff' }), []);
    await change({ image: 'fluent-bit', metricsPort: null, imagePullPolicy: null, affinity: null });
  });
}

test('after a delete with --cascade=orphan, every child stays and has no link that a sweep would follow', async (t) => {
  const { namespace, ref } = await start();
  await cluster.kubectl('-n', namespace, 'delete', 'fluentbit', ref.name, '--cascade=orphan');
  for (const kind of [ClusterRole, ClusterRoleBinding]) {
    t.is((await cluster.get(kind, roleOf(ref))).metadata.annotations?.['troupe.dev/owner-key'], undefined);
  }
  for (const kind of [DaemonSet, Service, ServiceAccount]) t.truthy(await cluster.get(kind, ref));
});

test('a name of 70 characters with a dot, or one that starts with a digit, gets a Service', async (t) => {
  const { namespace } = await start();
  for (const name of [`logs.${'a'.repeat(65)}`, '1st']) {
    await settled(await cluster.create({ ...fluentBit(namespace), metadata: { namespace, name } }));
  }
  t.regex((await servicesIn(namespace)).join(), /^logs,logs-a{49}-[0-9a-f]{8},x1st-[0-9a-f]{8}$/);
});
