import { execFile } from 'node:child_process';
import { once } from 'node:events';
import { cpSync, readFileSync, writeFileSync } from 'node:fs';
import { request } from 'node:https';
import { join } from 'node:path';
import { json } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import test from 'ava';
import {
  ClusterRole,
  CustomResourceDefinition,
  Deployment,
  Lease,
  MutatingWebhookConfiguration,
  Secret,
  ValidatingAdmissionPolicy,
} from 'kube-troupe';
import { SyncSecretDefinition } from 'kube-troupe/secret-sync';
import { KubeSphereServiceAccount } from 'kube-troupe/service-account';
import { eventually, findProgram, startCluster } from 'kube-troupe/testing';
import { parse } from 'yaml';
import { tenureRule } from '../src/leader/fence/tenure-list.js';
import { runNats, runPod } from './support/pods.js';
import { startTroupe } from './support/troupe-command.js';
import { unpackRelease } from './support/release.js';
import { testWithRelease } from './support/test-with-release.js';
import { scene } from './support/secret-sync.js';

let cluster;
test.before(async () => {
  cluster = await startCluster();
});
test.after.always(() => cluster?.stop());

async function helm(...args) {
  const own = ['--kubeconfig', cluster.kubeconfig, '--namespace', 'ops'];
  const env = { ...process.env, KUBECACHEDIR: cluster.folder };
  return promisify(execFile)(await findProgram('helm'), [...args, ...own], { env });
}

const metricsOf = async (pod) => (await fetch(`http://${pod.address}/metrics`)).text();
const isWhole = async (pod) => /^troupe_fence_proven 1\n[^]*^troupe_nats_connected 1$/m.test(await metricsOf(pod));

/** The namespace's Pod Security level admits each Deployment's Pod, and refuses it without its securityContext. */
async function checkRestricted(t, namespace) {
  await cluster.apply({ apiVersion: 'v1', kind: 'ServiceAccount', metadata: { name: 'default', namespace } });
  const deployments = await cluster.list(Deployment, { namespace });
  t.is(deployments.length, 2);
  const path = `/api/v1/namespaces/${namespace}/pods`;
  const admit = (spec) =>
    cluster.request({ method: 'POST', path, query: { dryRun: 'All' }, body: { metadata: { name: 'trial' }, spec } });
  for (const { spec } of deployments.map((it) => it.spec.template)) {
    await admit(spec);
    await t.throwsAsync(admit({ ...spec, securityContext: {} }), { message: /violates PodSecurity "restricted/ });
  }
}

test.serial('Helm: install, a rolling upgrade under load that adds a controller, rollback and uninstall', async (t) => {
  const labels = { 'pod-security.kubernetes.io/enforce': 'restricted' };
  await cluster.apply({ apiVersion: 'v1', kind: 'Namespace', metadata: { name: 'ops', labels } });
  await helm('install', 'ops', 'deploy/chart', '--set', 'group=ops,replicas=2,shards=8');
  await checkRestricted(t, 'ops');
  const ref = { name: 'ops', namespace: 'ops' };
  const nats = await runNats(t, cluster, { ...ref, name: 'ops-nats' });
  const start = () => runPod(t, cluster, ref, nats);
  const pods = await Promise.all([start(), start()]);
  const roll = async () => {
    for (let left = (await cluster.get(Deployment, ref)).spec.replicas; left; left--) {
      pods.push(await start());
      t.like(await pods.shift().stop(), { code: 0 });
    }
    // The server still has the first password, so this also shows that Helm has kept it.
    for (const pod of pods) await eventually(() => isWhole(pod));
  };

  const it = await scene(cluster, 3, 'value-0');
  await it.define();
  const password = atob((await cluster.get(Secret, { ...ref, name: 'ops-nats' })).data.password);
  const history = ['history', 'secret-sync', '--group', 'ops', '--nats', `nats://troupe:${password}@${nats}`];
  await eventually(async () => /^ +create Secret /m.test((await startTroupe(history).done).stdout));
  let [changes, loading] = [0, true];
  t.teardown(() => (loading = false));
  const load = (async () => {
    for (; loading; await sleep(100)) await it.set(`value-${++changes}`);
  })();
  const account = { apiVersion: 'kubesphere.io/v1alpha1', kind: 'ServiceAccount' };
  const accounts = () => cluster.list(KubeSphereServiceAccount, { namespace: it.home });
  const mayReadPods = async () =>
    (await cluster.get(ClusterRole, { name: 'ops-operator' })).rules.some(({ resources }) => resources[0] === 'pods');

  t.false(await mayReadPods());
  await helm('upgrade', 'ops', 'deploy/chart', '--reuse-values', '--set', 'controllers={secret-sync,service-account}');
  t.true(await mayReadPods());
  for (const name of 'abcd')
    await eventually(() => cluster.apply({ ...account, metadata: { name, namespace: it.home } }));
  await roll();
  await eventually(async () => (await accounts()).every(({ secrets }) => secrets?.length === 1));

  await helm('rollback', 'ops', '1');
  t.false(await mayReadPods());
  await roll();
  loading = false;
  await load;
  await it.set('last');
  for (const namespace of it.targets) await it.holds(namespace, 'last');

  const writes = (await cluster.writes()).filter(({ code }) => code < 300);
  const copies = writes.filter(({ name, resource }) => resource === 'secrets' && name === it.name);
  t.true(new Set(copies.map(({ member }) => member)).size >= 3, 'each generation of replicas worked under the load');
  const epochs = copies.map(({ epoch }) => epoch);
  t.deepEqual(
    epochs,
    epochs.toSorted((a, b) => a - b),
  );
  t.false(writes.some(({ verb }) => verb === 'delete'));
  for (const pod of pods) t.notRegex(await metricsOf(pod), /^troupe_failovers_total\S* [1-9]/m);

  await Promise.all(pods.map((pod) => pod.stop()));
  await helm('uninstall', 'ops');
  t.falsy((await cluster.get(Deployment, ref)) ?? (await cluster.get(ClusterRole, { name: 'ops-operator' })));
  t.truthy((await cluster.get(SyncSecretDefinition, it.source)) && (await it.copyIn(it.targets[0])));
  t.is((await accounts()).length, 4);

  await cluster.delete(KubeSphereServiceAccount, { name: 'a', namespace: it.home });
  t.is((await accounts()).length, 4);
  const flags = ['--controllers', 'service-account', '--group', 'ops', '--namespace', 'ops'];
  await promisify(execFile)(process.execPath, [
    'dist/cli/main.js',
    'run',
    '--once',
    ...flags,
    '--kubeconfig',
    cluster.kubeconfig,
  ]);
  t.is((await accounts()).length, 3);
});

test.serial('Helm leaves alone a CRD that something else installed', async (t) => {
  await cluster.kubectl('apply', '--server-side', '-f', 'deploy/kustomize/prerequisites/fluent-bit.yaml');
  const crd = () => cluster.get(CustomResourceDefinition, { name: 'fluentbits.fluentbit.fluent.io' });
  await helm('install', 'logs', 'deploy/chart', '--set', 'group=logs,controllers={fluent-bit}');
  t.is((await crd()).metadata.annotations, undefined);
});

test.serial('kustomize: it runs, its shard count can be changed, and deleting it keeps the objects', async (t) => {
  const ref = { name: 'troupe', namespace: 'troupe-system' };
  await cluster.kubectl('apply', '--server-side', '-f', 'deploy/kustomize/prerequisites/secret-sync.yaml');
  await cluster.kubectl(
    '-n',
    ref.namespace,
    'create',
    'secret',
    'generic',
    'troupe-nats',
    '--from-literal=password=12ab',
  );
  await cluster.kubectl('apply', '-k', 'deploy/kustomize');
  await checkRestricted(t, ref.namespace);
  const nats = await runNats(t, cluster, { ...ref, name: 'troupe-nats' });
  const first = await runPod(t, cluster, ref, nats, ['--shards=4']);
  const it = await scene(cluster);
  await it.define();
  await it.holds(it.targets[0], 'first-value');
  await eventually(() => isWhole(first));
  await first.stop();

  await cluster.kubectl('-n', ref.namespace, 'delete', 'leases', '-l', 'troupe.dev/group=troupe');
  t.deepEqual(await cluster.list(Lease, { namespace: ref.namespace }), []);
  // A shard whose Lease was deleted stays closed for one Lease duration.
  const second = await runPod(t, cluster, ref, nats, ['--shards=6', '--lease-duration=3s']);
  await it.set('second-value');
  await it.holds(it.targets[0], 'second-value');
  await eventually(async () => (await cluster.shards()).length === 6);
  await second.stop();

  await cluster.kubectl('delete', '-k', 'deploy/kustomize');
  t.falsy(await cluster.get(Deployment, ref));
  t.truthy((await cluster.get(SyncSecretDefinition, it.source)) && (await cluster.get(Secret, it.source)));
});

/** Calls a Pod as the API server would through the Service, which needs a node: by that name, and trusting the bundle. */
async function review(pod, { caBundle, service }) {
  const metadata = { name: 'web', namespace: 'default', annotations: { 'kubesphere.io/serviceaccount-name': 'ci' } };
  const object = { apiVersion: 'v1', kind: 'Pod', metadata, spec: {} };
  const body = { kind: 'AdmissionReview', request: { uid: '1', operation: 'CREATE', userInfo: {}, object } };
  const options = {
    method: 'POST',
    ca: atob(caBundle),
    servername: `${service.name}.${service.namespace}.svc`,
    agent: false,
  };
  const sent = request(`https://${pod.webhookAddress}${service.path}`, options).end(JSON.stringify(body));
  return (await json((await once(sent, 'response'))[0])).response;
}

/** Runs a Pod of an installed injector, and sees that each of `changes` leaves what the Pod wrote, with no Pod to mend it. */
async function checkInjector(t, ref, changes) {
  const name = `${ref.name}-webhooks`;
  const written = async () => {
    const [{ clientConfig, rules }, interim] = (await cluster.get(MutatingWebhookConfiguration, { name })).webhooks;
    const { data } = await cluster.get(Secret, { ...ref, name: `${name}-tls` });
    return { clientConfig, rules, superseded: interim.matchConditions.some((it) => it.expression === 'false'), data };
  };
  const pod = await runPod(t, cluster, ref, await runNats(t, cluster, { ...ref, name: `${ref.name}-nats` }));
  const before = await written();
  t.truthy(before.data['tls.key'] && before.rules && before.superseded);
  t.regex((await review(pod, before.clientConfig)).status.message, /default\/ci does not exist/);
  const exposed = await metricsOf(pod);
  t.like(await pod.stop(), { code: 0 });
  t.deepEqual(
    pod.logs.filter(({ message }) => /Service|certificate is not|rollout/.test(message)),
    [],
  );
  for (const change of changes) {
    await change();
    t.deepEqual(await written(), before, String(change));
  }
  return exposed;
}

test.serial('Helm adds a webhook in place, keeps its certificate through upgrades, and takes it away', async (t) => {
  const upgrade = (...args) => helm('upgrade', '--install', 'gate', 'deploy/chart', '--reuse-values', ...args);
  await upgrade('--set', 'group=gate,shards=2,controllers={service-account}');
  await upgrade('--set', 'controllers={service-account,service-account-injector}');
  const exposed = await checkInjector(t, { name: 'gate', namespace: 'ops' }, [
    () => upgrade('--set', 'watchNamespaces={default}'),
    () => helm('rollback', 'gate'),
    () => upgrade('--server-side=false', '--set', 'watchNamespaces={ops}'),
  ]);
  for (const { alert, expr } of parse(readFileSync('deploy/chart/alerts.yaml', 'utf8')).groups[0].rules) {
    for (const name of expr.match(/\w+(?=\{)/g)) {
      t.true(exposed.includes(`# TYPE ${name.replace(/_bucket$/, '')} `), alert);
    }
  }
  await helm('uninstall', 'gate');
  t.falsy(await cluster.get(MutatingWebhookConfiguration, { name: 'gate-webhooks' }));
});

test.serial(
  'kustomize adds a webhook in place, keeps its certificate when applied again, and takes it away',
  async (t) => {
    const folder = join(cluster.folder, 'with-injector');
    cpSync('deploy/kustomize', folder, { recursive: true });
    await cluster.kubectl('apply', '--server-side', '-f', `${folder}/prerequisites/service-account-injector.yaml`);
    await cluster.kubectl('apply', '-k', folder);
    const components = ['components/service-account-injector', 'components/nats'];
    writeFileSync(join(folder, 'kustomization.yaml'), JSON.stringify({ resources: ['base'], components }));
    await cluster.kubectl('apply', '-k', folder);
    await checkRestricted(t, 'troupe-system');
    await checkInjector(t, { name: 'troupe', namespace: 'troupe-system' }, [
      () => cluster.kubectl('apply', '-k', folder),
      () => cluster.kubectl('apply', '--server-side', '--force-conflicts', '-k', folder),
    ]);
    await cluster.kubectl('delete', '-k', folder);
    t.falsy(await cluster.get(MutatingWebhookConfiguration, { name: 'troupe-webhooks' }));
  },
);

testWithRelease('Helm and kustomize upgrade a released install in place, and leave the list alone', async (t) => {
  await unpackRelease(cluster.folder, ['deploy']);
  const installers = {
    past: (root, ...more) =>
      helm('upgrade', '--install', 'past', `${root}/deploy/chart`, '--set', 'group=past', ...more),
    troupe: (root) => cluster.kubectl('apply', '-k', `${root}/deploy/kustomize`),
  };
  for (const [group, install] of Object.entries(installers)) {
    const policy = () => cluster.get(ValidatingAdmissionPolicy, { name: `${group}-fence` });
    const list = { name: `${group}-tenures` };
    await install(cluster.folder);
    const released = await policy();
    const rules = [tenureRule(['probe.1', '0.7'])];
    await cluster.patch(ClusterRole, list, { rules });

    await install('.');
    const { metadata, spec } = await policy();
    t.is(metadata.uid, released.metadata.uid, 'the policy was never gone');
    const matched = spec.matchConstraints.resourceRules.flatMap(({ resources }) => resources);
    t.true(matched.includes('secrets') && !matched.includes('*/*'));

    t.deepEqual((await cluster.get(ClusterRole, list)).rules, rules);
    await install('.', '--set', 'replicas=2');
    t.deepEqual((await cluster.get(ClusterRole, list)).rules, rules);
  }
});

testWithRelease(
  "Helm hands a released install's CA to the interim entry, so that its webhook has no gap",
  async (t) => {
    await unpackRelease(cluster.folder, ['deploy']);
    const values = ['--set', 'group=handed,controllers={service-account-injector},crds=false'];
    const ref = { name: 'handed-webhooks' };
    const caBundle = btoa(readFileSync(cluster.tls.caFile, 'utf8'));
    await helm('install', 'handed', `${cluster.folder}/deploy/chart`, ...values);
    await cluster.patch(MutatingWebhookConfiguration, ref, [
      { op: 'add', path: '/webhooks/0/clientConfig/caBundle', value: caBundle },
    ]);
    await helm('upgrade', 'handed', 'deploy/chart', ...values);
    t.like((await cluster.get(MutatingWebhookConfiguration, ref)).webhooks[1], {
      name: 'service-account-injector.interim.handed.troupe.dev',
      clientConfig: { caBundle },
      rules: [{ resources: ['pods'] }],
    });
    await helm('uninstall', 'handed');
  },
);
