import test from 'ava';
import { ConfigMap, DaemonSet, Deployment, Namespace, Pod, Secret, ServiceAccount, StatefulSet } from 'kube-troupe';
import { KubeSphereServiceAccount as Account } from 'kube-troupe/service-account';
import { crashTest, eventually, startCluster } from 'kube-troupe/testing';
import { configMap, eventOf, eventsOf, goneFrom, secret, workload, writesOfAnotherRun } from './helpers.js';

const NAME = 'service-account';
const INJECTOR = 'service-account-injector';
const VOLUME = 'kubesphere-service-account';
const TYPE = 'kubesphere.io/service-account-token';
const RESTARTED = 'kubesphere.io/restartedAt';
const annotations = { 'kubesphere.io/serviceaccount-name': 'ci' };
const reloader = new URL('../../examples/config-reloader.ts', import.meta.url);

const cluster = await startCluster({ controllerManager: true });
test.after.always(() => cluster.stop());

const account = (namespace, secrets?) => ({
  apiVersion: 'kubesphere.io/v1alpha1',
  kind: 'ServiceAccount',
  metadata: { namespace, name: 'ci' },
  secrets,
});
const token = (namespace, name, owner = 'ci', type = TYPE) => ({
  ...secret(namespace, name),
  metadata: { namespace, name, annotations: { 'kubesphere.io/service-account.name': owner } },
  type,
});
const mounting = (name) => ({
  volumes: [{ name: VOLUME, projected: { sources: [{ secret: { name } }] } }],
});
const settled = ({ metadata }, state = 'ready', options = {}) => cluster.waitForState(NAME, metadata, state, options);
const secretsIn = async (namespace) => (await cluster.list(Secret, { namespace })).map(({ metadata }) => metadata.name);
const podsIn = (namespace, count) => eventually(async () => (await cluster.list(Pod, { namespace })).length >= count);
const generationOf = async (kind, { metadata }) => (await cluster.get(kind, metadata)).metadata.generation;
const rolled = (kind, { metadata }) =>
  eventually(async () => (await cluster.get(kind, metadata)).spec.template.metadata.annotations?.[RESTARTED]);

test.serial('a crash after any write leaves one token Secret, one restart and no finalizer', async (t) => {
  await cluster.install({ controllers: NAME, group: 'crash' });
  const { crashes } = await crashTest(cluster, {
    group: 'crash',
    compare: [Account, Secret],
    normalise: (object) => JSON.parse(JSON.stringify(object).replace(/"ci-[0-9a-f]{8}"/g, '"<token>"')),
    observe: async ({ namespace }) => (await cluster.list(Deployment, { namespace })).map((d) => d.metadata.generation),
    steps: [
      async ({ namespace, group }) => {
        await settled(await cluster.create(account(namespace)), 'ready', { group });
        t.is((await secretsIn(namespace)).length, 1);
      },
      async ({ namespace }) => {
        await rolled(Deployment, await cluster.create(workload('Deployment', namespace, 'web', { annotations })));
      },
      async ({ namespace }) => {
        await cluster.delete(Account, { namespace, name: 'ci' });
        await goneFrom(cluster, Account, { namespace, name: 'ci' });
        t.deepEqual(await secretsIn(namespace), []);
      },
    ],
  });
  t.regex(crashes.join('\n'), /secrets .*deployments .*delete secrets /s);
});

/** A group with the injector. It watches one namespace, so that the other tests' Pods are not sent to it. */
async function installInjector(t, group, controllers) {
  const namespace = await cluster.namespace();
  const args = ['--watch-namespaces', namespace];
  await cluster.install({ controllers, group, args });
  await eventually(() => cluster.get(ServiceAccount, { namespace, name: 'default' }));
  const start = async (options = {}) => {
    const replica = await cluster.startReplica({ group, args, ...options });
    t.teardown(() => replica.kill());
    return replica;
  };
  const pod = (metadata = { annotations }) => ({
    apiVersion: 'v1',
    kind: 'Pod',
    metadata: { namespace, generateName: 'lone-', ...metadata },
    spec: { containers: [{ name: 'app', image: 'app' }] },
  });
  return { namespace, start, pod };
}

const tokensOf = ({ spec }) =>
  spec.volumes.filter(({ name }) => name === VOLUME).map(({ projected }) => projected.sources[0].secret.name);

test.serial('with the injector, a restarted Pod comes back with its token, and again after a rotation', async (t) => {
  const { namespace, start, pod } = await installInjector(t, 'whole', [NAME]);
  const web = await cluster.create(workload('Deployment', namespace, 'web', { annotations }));
  await podsIn(namespace, 1);
  t.deepEqual(tokensOf((await cluster.list(Pod, { namespace }))[0]), []);

  await cluster.install({ controllers: [NAME, INJECTOR], group: 'whole', args: ['--watch-namespaces', namespace] });
  await start();
  const ref = (await cluster.create(account(namespace))).metadata;
  const early = await cluster.create(pod());
  const mounted = (generation) =>
    eventually(async () => {
      const { name } = (await cluster.get(Account, ref)).secrets[0];
      const pods = await cluster.list(Pod, { namespace, selector: web.spec.selector });
      const rolledOnce = (await generationOf(Deployment, web)) === generation;
      return rolledOnce && pods.some((it) => tokensOf(it)[0] === name) && name;
    });
  const first = await mounted(2);
  t.deepEqual(tokensOf(early), [first], 'a Pod that was made along with the account');

  // No kubelet makes a Pod available, so the rollout must be allowed to go on without.
  await cluster.patch(Deployment, web.metadata, { spec: { strategy: { rollingUpdate: { maxSurge: 5 } } } });
  await cluster.patch(Account, ref, { secrets: [] });
  t.not(await mounted(4), first);
});

test.serial('the injector is sent only annotated Pods, needs no cache, and adds nothing twice', async (t) => {
  const { namespace, start, pod } = await installInjector(t, 'inject', [INJECTOR]);
  const others = () => Promise.all([{}, { annotations: { other: 'ci' } }].map((it) => cluster.create(pod(it))));
  const replica = await start({ proxy: true });
  const calls = async () => {
    const metrics = await (await fetch(`http://${replica.address}/metrics`)).text();
    return Number(/^controller_runtime_webhook_latency_seconds_count\S+ (\d+)/m.exec(metrics)?.[1] ?? 0);
  };
  t.deepEqual((await others()).flatMap(tokensOf), []);
  t.is(await calls(), 0);

  replica.proxy.stallWatches();
  await t.throwsAsync(cluster.create(pod()), {
    message: /denied the request: KubeSphere ServiceAccount \S+ci does not/,
  });
  await cluster.create(account(namespace, [{ name: 'fresh' }]));
  await t.throwsAsync(cluster.create(pod()), { message: /Secret \S+fresh does not exist/ });
  await cluster.create(token(namespace, 'fresh'));
  const made = await cluster.create(pod());
  t.deepEqual(tokensOf(made), ['fresh']);
  t.like(
    made.spec.containers[0].volumeMounts.find(({ name }) => name === VOLUME),
    { readOnly: true },
  );

  const before = await calls();
  t.deepEqual((await cluster.create({ ...pod(), spec: made.spec })).spec, made.spec);
  t.is(await calls(), before + 1);

  await replica.stop();
  await t.throwsAsync(cluster.create(pod()), { message: /failed calling webhook/ });
  await t.notThrowsAsync(others, 'while no replica runs');
});

test.serial('deletion finishes though it was asked for while no replica ran', async (t) => {
  await cluster.install({ controllers: [NAME, reloader] });
  const first = await cluster.startReplica();
  const namespace = await cluster.namespace();
  await cluster.create(token(namespace, 'mine'));
  const created = await cluster.create(account(namespace, [{ name: 'mine' }]));
  await settled(created);
  await first.stop();
  await cluster.delete(Account, created.metadata);
  await cluster.create({ apiVersion: 'v1', kind: 'Node', metadata: { name: 'node' } });

  // The other tests share this replica.
  await cluster.startReplica({ args: ['--log-level', 'debug'] });
  await goneFrom(cluster, Account, created.metadata);
  t.deepEqual(await secretsIn(namespace), []);
});

test('an account without secrets gets one, whose token is left alone', async (t) => {
  const namespace = await cluster.namespace();
  const created = await cluster.create({ ...account(namespace), unknown: { kept: true } });
  await settled(created);
  const [made, ...others] = await cluster.list(Secret, { namespace });
  t.deepEqual(others, []);
  t.regex(made.metadata.name, /^ci-\w+$/);
  t.like(made, { type: TYPE, metadata: { annotations: { 'kubesphere.io/service-account.name': 'ci' } } });
  const live = await cluster.get(Account, created.metadata);
  t.deepEqual(live.secrets, [{ name: made.metadata.name, namespace }]);
  t.deepEqual(live.metadata.finalizers, ['finalizers.kubesphere.io/serviceaccount']);
  t.like(live, { unknown: { kept: true }, status: { observedGeneration: live.metadata.generation } });
  t.is((await eventOf(cluster, created.metadata, 'Synced')).type, 'Normal');

  await cluster.patch(Secret, made.metadata, { data: { token: btoa('issued') } });
  t.deepEqual(await writesOfAnotherRun(cluster, NAME, created.metadata), []);
  t.is((await cluster.get(Secret, made.metadata)).data.token, btoa('issued'));
});

test('emptying the list rotates the Secret, and rolls the workloads once more', async (t) => {
  const namespace = await cluster.namespace();
  const created = await cluster.create(account(namespace));
  const web = await cluster.create(workload('Deployment', namespace, 'web', { annotations }));
  await rolled(Deployment, web);
  const [old] = await secretsIn(namespace);
  await settled(await cluster.patch(Account, created.metadata, { secrets: [] }));
  await cluster.poke(NAME, created.metadata);
  const [{ name }] = (await cluster.get(Account, created.metadata)).secrets;
  t.not(name, old);
  t.deepEqual(await secretsIn(namespace), [name]);
  t.is(await generationOf(Deployment, web), 3);
});

test('each invalid Secret is named with its fault, and deletion takes only the valid ones', async (t) => {
  const [namespace, elsewhere] = [await cluster.namespace(), await cluster.namespace()];
  await cluster.apply([
    token(namespace, 'valid'),
    token(namespace, 'unlisted'),
    token(namespace, 'opaque', 'ci', 'Opaque'),
    token(namespace, 'theirs', 'cd'),
    token(namespace, 'far'),
    token(elsewhere, 'far'),
  ]);
  const names = ['valid', 'valid', 'absent', 'opaque', 'theirs'].map((name) => ({ name }));
  const object = account(namespace, [...names, { name: 'far', namespace: elsewhere }, {}]);
  const created = await cluster.create({
    ...object,
    metadata: { ...object.metadata, finalizers: ['example.com/other'] },
  });
  await settled(created, 'waiting', { reason: 'InvalidSecret' });
  await eventually(async () => (await eventsOf(cluster, created.metadata, 'InvalidSecret')).length === 5);
  const events = await eventsOf(cluster, created.metadata, 'InvalidSecret');
  t.deepEqual(
    events.map(({ type, message }) => `${type}: ${message}`).sort(),
    [
      `Warning: Secret ${namespace}/absent does not exist`,
      `Warning: Secret ${namespace}/opaque has the type Opaque, not ${TYPE}`,
      `Warning: Secret ${namespace}/theirs lacks the annotation kubesphere.io/service-account.name: ci`,
      `Warning: Secret ${elsewhere}/far is not in namespace ${namespace}`,
      'Warning: secrets[6] has no name',
    ].sort(),
  );

  await cluster.delete(Account, created.metadata);
  await eventually(
    async () => String((await cluster.get(Account, created.metadata)).metadata.finalizers) === 'example.com/other',
  );
  t.deepEqual(await secretsIn(namespace), ['far', 'opaque', 'theirs', 'unlisted']);
  t.deepEqual(await cluster.audit(({ member, path }) => Boolean(member) && path.includes(elsewhere)), []);
});

test('three stale Pods cause one new generation, and up-to-date ones none', async (t) => {
  const namespace = await cluster.namespace();
  const deployment = (name, more) => workload('Deployment', namespace, name, { annotations, ...more });
  const emptyDir = { volumes: [{ name: 'kubesphere-service-account', emptyDir: {} }] };
  const [stale, unprojected, current, unrelated] = await cluster.apply([
    deployment('stale', { pod: mounting('old'), spec: { replicas: 3 } }),
    deployment('unprojected', { pod: emptyDir }),
    deployment('current', { pod: mounting('token') }),
    deployment('unrelated', { annotations: {} }),
  ]);
  await cluster.create(token(namespace, 'token'));
  await podsIn(namespace, 6);
  const created = await cluster.create(account(namespace, [{ name: 'token' }]));
  await settled(created);
  t.regex(
    cluster
      .statuses({ namespace })
      .map(({ state }) => state)
      .join(),
    /syncing,restarting,ready/,
  );

  // No webhook adds the volume here, so the Pods that the restarts make are stale too.
  await podsIn(namespace, 8);
  t.deepEqual(await writesOfAnotherRun(cluster, NAME, created.metadata), []);
  const generations = [stale, unprojected, current, unrelated].map((object) => generationOf(Deployment, object));
  t.deepEqual(await Promise.all(generations), [2, 2, 1, 1]);
  t.is((await cluster.writes({ namespace, resource: 'deployments', code: 200 })).length, 2);
});

test('a workload that is already rolling onto the token is left alone', async (t) => {
  const namespace = await cluster.namespace();
  await cluster.apply([token(namespace, 'token'), workload('Deployment', namespace, 'web', { annotations })]);
  await podsIn(namespace, 1);
  await cluster.apply(workload('Deployment', namespace, 'web', { annotations, pod: mounting('token') }));
  // No Pod ever becomes ready here, so the old one stays.
  await podsIn(namespace, 2);
  await settled(await cluster.create(account(namespace, [{ name: 'token' }])));
  await cluster.poke(NAME, { namespace, name: 'ci' });
  t.deepEqual(await cluster.writes({ namespace, resource: 'deployments' }), []);
});

test('a StatefulSet and a DaemonSet are rolled, and a Pod without a workload gets an Event', async (t) => {
  const namespace = await cluster.namespace();
  const pod = { tolerations: [{ operator: 'Exists' }] };
  const created = await cluster.create(account(namespace));
  const set = await cluster.create(workload('StatefulSet', namespace, 'db', { annotations }));
  const daemon = await cluster.create(workload('DaemonSet', namespace, 'agent', { annotations, pod }));
  await Promise.all([rolled(StatefulSet, set), rolled(DaemonSet, daemon)]);
  const { spec } = set.spec.template;
  await cluster.create({ apiVersion: 'v1', kind: 'Pod', metadata: { namespace, name: 'bare', annotations }, spec });
  t.regex((await eventOf(cluster, created.metadata, 'RestartUnsupported')).message, /bare/);
  t.deepEqual([await generationOf(StatefulSet, set), await generationOf(DaemonSet, daemon)], [2, 2]);
});

test('nothing is rolled onto a missing Secret, though a fault further down the list stops nothing', async (t) => {
  const namespace = await cluster.namespace();
  const web = await cluster.create(workload('Deployment', namespace, 'web', { annotations }));
  await podsIn(namespace, 1);
  const created = await cluster.create(account(namespace, [{ name: 'late' }, { name: 'never' }]));
  await settled(created, 'waiting');
  await cluster.poke(NAME, created.metadata);
  t.is(await generationOf(Deployment, web), 1);
  t.deepEqual(await secretsIn(namespace), []);
  await cluster.create(token(namespace, 'late'));
  await rolled(Deployment, web);
});

test('a finished Pod causes no restart', async (t) => {
  const namespace = await cluster.namespace();
  const web = await cluster.create(workload('Deployment', namespace, 'web', { annotations, spec: { replicas: 0 } }));
  const ownerReferences = [
    { apiVersion: 'apps/v1', kind: 'Deployment', name: 'web', uid: web.metadata.uid, controller: true },
  ];
  const metadata = { namespace, name: 'done', annotations, ownerReferences };
  await eventually(() => cluster.create({ apiVersion: 'v1', kind: 'Pod', metadata, spec: web.spec.template.spec }));
  await cluster.patch(Pod, metadata, { status: { phase: 'Succeeded' } }, { subresource: 'status' });
  const created = await cluster.create(account(namespace));
  await settled(created);
  await cluster.poke(NAME, created.metadata);
  t.is(await generationOf(Deployment, web), 1);
  t.deepEqual(await eventsOf(cluster, created.metadata, 'RestartUnsupported'), []);
});

test('a paused Deployment is reported until it is resumed', async (t) => {
  const namespace = await cluster.namespace();
  const web = await cluster.create(workload('Deployment', namespace, 'web', { annotations }));
  await podsIn(namespace, 1);
  await cluster.patch(Deployment, web.metadata, { spec: { paused: true } });
  const created = await cluster.create(account(namespace));
  t.regex((await settled(created, 'waiting', { reason: 'WorkloadPaused' })).message, /web/);
  await cluster.patch(Deployment, web.metadata, { spec: { paused: false } });
  await rolled(Deployment, web);
  await settled(created);
});

test('an account does not hold up the deletion of its namespace', async (t) => {
  const name = await cluster.namespace();
  const created = await cluster.create(account(name));
  await settled(created);
  await cluster.delete(Namespace, { name });
  await t.notThrowsAsync(goneFrom(cluster, Account, created.metadata));
});

test('the config-reloader example rolls on a change, and not when it first sees a Deployment', async (t) => {
  const namespace = await cluster.namespace();
  const uses = {
    container: { envFrom: [{ configMapRef: { name: 'env' } }] },
    pod: { volumes: [{ name: 'v', configMap: { name: 'files' } }] },
  };
  await cluster.apply(['env', 'files', 'unused'].map((name) => configMap(namespace, name, { a: '1' })));
  const ignored = await cluster.create(workload('Deployment', namespace, 'ignored', uses));
  const metadata = { namespace, name: 'web', annotations: { 'reloader.example.com/enabled': 'true' } };
  const web = await cluster.create({ ...workload('Deployment', namespace, 'web', uses), metadata });
  await cluster.waitForState('config-reloader', web.metadata, 'ready');

  await cluster.patch(ConfigMap, { namespace, name: 'unused' }, { data: { a: '2' } });
  await cluster.poke('config-reloader', metadata);
  t.deepEqual(await cluster.writes({ namespace, resource: 'deployments' }), []);
  for (const [name, value, generation] of [
    ['env', '2', 2],
    ['files', '2', 3],
    ['env', '1', 4],
  ]) {
    await cluster.patch(ConfigMap, { namespace, name }, { data: { a: value } });
    await eventually(async () => (await generationOf(Deployment, web)) === generation);
  }
  t.deepEqual(await writesOfAnotherRun(cluster, 'config-reloader', metadata), []);
  t.deepEqual([await generationOf(Deployment, web), await generationOf(Deployment, ignored)], [4, 1]);
  t.deepEqual(cluster.statuses({ namespace, name: 'ignored' }), []);

  const woken = () =>
    cluster.statuses(
      ({ uid, state, cause }) => uid === web.metadata.uid && state === 'syncing' && cause.type === 'changed',
    );
  const before = woken().length;
  await cluster.patch(Deployment, metadata, { metadata: { labels: { noise: 'true' } } });
  await cluster.patch(ConfigMap, { namespace, name: 'env' }, { data: { a: '3' } });
  await eventually(async () => (await generationOf(Deployment, web)) === 5);
  t.is(woken().length, before);
});
