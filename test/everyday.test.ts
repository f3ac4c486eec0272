/** Subresources, patches, conditions, metrics and CRD options, on a real API server. */
import test from 'ava';
import { ConfigMap, Deployment, Pod, PodDisruptionBudget, Secret } from 'kube-troupe';
import { eventually, startCluster } from 'kube-troupe/testing';
import { Chore } from './fixtures/chores.js';
import { minorOf } from './support/kubernetes.js';
import { startTroupe } from './support/troupe-command.js';

const controllers = 'test/fixtures/chores.js';
const containers = [
  { name: 'app', image: 'app:1' },
  { name: 'sidecar', image: 'sidecar:1' },
];
const labels = { app: 'target' };
const metadata = { name: 'target', labels };
const account = (name) => ({ apiVersion: 'v1', kind: 'ServiceAccount', metadata: { name } });
const pod = [account('default'), { apiVersion: 'v1', kind: 'Pod', metadata, spec: { containers } }];
const template = { metadata: { labels }, spec: { containers } };
const deployment = {
  apiVersion: 'apps/v1',
  kind: 'Deployment',
  metadata,
  spec: { selector: { matchLabels: labels }, template },
};
let cluster;
let replica;

test.before(async () => {
  cluster = await startCluster();
  await cluster.install({ controllers });
  replica = await cluster.startReplica({ args: ['--shards', '1', '--chore-greeting', 'goodbye'] });
  await eventually(() => replica.logs.some(({ message }) => message === 'the fence is proven'));
});
test.after.always(() => cluster?.stop());

async function placeWith(...objects) {
  const namespace = await cluster.namespace();
  await cluster.apply(objects, { namespace });
  const ref = { name: 'target', namespace };
  return {
    ref,
    get: (kind, name = 'target') => cluster.get(kind, { name, namespace }),
    async does(spec, state = 'ready', { name = 'chore', ...options } = {}) {
      const { metadata } = await cluster.apply({
        apiVersion: Chore.apiVersion,
        kind: 'Chore',
        metadata: { name, namespace },
        spec,
      });
      return cluster.waitForState('chore', metadata, state, options);
    },
    /** The accepted writes to the target, after one more run. */
    async writes() {
      await cluster.poke('chore', { name: 'chore', namespace });
      const accepted = (await cluster.writes(ref)).filter(({ code }) => code < 300);
      return accepted.map(
        ({ resource, subresource, epoch }) => `${[resource, subresource].filter(Boolean).join('/')} in epoch ${epoch}`,
      );
    },
  };
}

test.serial('scale is fenced, writes once, and works for a custom kind that keeps its count elsewhere', async (t) => {
  const it = await placeWith(deployment, {
    apiVersion: Chore.apiVersion,
    kind: 'Chore',
    metadata,
    spec: { does: 'nothing' },
  });
  await cluster.waitForState('chore', it.ref, 'ready');
  await it.does({ does: 'scale', to: 3 });
  t.like(await it.get(Deployment), { metadata: { labels: { scaled: 'yes' } }, spec: { replicas: 3 } });
  await it.does({ does: 'scale', kind: 'Chore', to: 4 });
  t.is((await it.get(Chore)).spec.copies, 4);
  t.deepEqual(
    (await it.writes()).filter((write) => !write.includes('status')),
    ['deployments/scale in epoch 1', 'deployments in epoch 1', 'chores/scale in epoch 1'],
  );
});

test.serial("a disruption budget's refusal of an eviction is a wait", async (t) => {
  const budget = {
    apiVersion: 'policy/v1',
    kind: 'PodDisruptionBudget',
    metadata,
    spec: { minAvailable: 1, selector: { matchLabels: labels } },
  };
  const it = await placeWith(...pod, budget);
  const setStatus = (kind, status) => cluster.patch(kind, it.ref, { status }, { subresource: 'status' });
  await setStatus(Pod, { phase: 'Running', conditions: [{ type: 'Ready', status: 'True' }] });
  await setStatus(PodDisruptionBudget, { observedGeneration: 1, currentHealthy: 1, desiredHealthy: 1 });
  const { message, attempt } = await it.does({ does: 'evict' }, 'waiting', { reason: 'DisruptionBudget' });
  t.regex(message, /^Pod .*\/target cannot be evicted yet: The disruption budget target needs 1 healthy pods/);
  t.is(attempt, 0);
  await setStatus(PodDisruptionBudget, { disruptionsAllowed: 1 });
  await eventually(async () => !(await it.get(Pod)));
  t.deepEqual(await it.writes(), ['pods/eviction in epoch 1']);
});

test.serial("another object's status is patched by its subresource, and a plain patch of it says so", async (t) => {
  const it = await placeWith(...pod);
  await cluster.patch(
    Pod,
    it.ref,
    { status: { conditions: [{ type: 'Ready', status: 'False' }] } },
    { subresource: 'status' },
  );
  const status = { conditions: [{ type: 'example.com/gate', status: 'True' }] };
  const { message } = await it.does({ does: 'patchPod', patch: { status } }, 'waiting', { reason: 'StatusIgnored' });
  t.regex(message, /use ctx\.patchStatus/);
  await it.does({ does: 'patchStatus', status });
  t.deepEqual((await it.get(Pod)).status.conditions.map(({ type }) => type).sort(), ['Ready', 'example.com/gate']);
  t.is((await it.writes()).filter((write) => write.startsWith('pods/status')).length, 1);
  const nested = await it.does({ does: 'patchStatus', status: { status } }, 'waiting', { reason: 'Invalid' });
  t.regex(nested.message, /unknown field "status.status"/);
});

test.serial('a token is made for the declared account alone, and is redacted', async (t) => {
  const it = await placeWith(account('app'), account('other'));
  await it.does({ does: 'token', account: 'app' });
  const token = atob((await it.get(Secret)).data.token);
  const review = {
    method: 'POST',
    path: '/apis/authentication.k8s.io/v1/tokenreviews',
    body: { spec: { token, audiences: ['vault'] } },
  };
  t.is((await cluster.request(review)).status.user.username, `system:serviceaccount:${it.ref.namespace}:app`);
  await eventually(() => replica.logs.some(({ message }) => message === 'the token is [redacted]'));
  t.regex(
    (await it.does({ does: 'token', account: 'other' }, 'backoff')).message,
    /cannot create resource "serviceaccounts\/token"/,
  );
  await cluster.delete(Chore, { ...it.ref, name: 'chore' });
});

test.serial('any other declared subresource can be called, and an undeclared one says what to declare', async (t) => {
  const it = await placeWith(...pod);
  t.is((await it.does({ does: 'debug' }, 'waiting', { reason: 'Phase' })).message, 'Pending');
  t.is((await it.get(Pod)).spec.ephemeralContainers[0].name, 'sh');
  t.deepEqual(await it.writes(), ['pods/ephemeralcontainers in epoch 1']);
  t.is((await it.does({ does: 'undeclared' }, 'backoff')).message, 'chore must declare the scale of Pod with `scales`');
  await cluster.delete(Chore, { ...it.ref, name: 'chore' });
});

const inPod = (spec) => ({ spec: { template: { spec } } });
const newImage = inPod({ containers: [{ name: 'app', image: 'app:2' }] });
const patches = {
  'a strategic patch': { does: 'patch', patch: newImage, options: { type: 'strategic' } },
  'a JSON patch': {
    does: 'patch',
    patch: [{ op: 'replace', path: '/spec/template/spec/containers/0/image', value: 'app:2' }],
  },
  'an apply of some fields': { does: 'applyFields', fields: newImage },
};
for (const [what, spec] of Object.entries(patches)) {
  test.serial(`${what} changes one image, keeps the sidecar, and is written once`, async (t) => {
    const it = await placeWith(deployment);
    await it.does(spec);
    t.deepEqual(
      (await it.get(Deployment)).spec.template.spec.containers.map(({ image }) => image),
      ['app:2', 'sidecar:1'],
    );
    t.deepEqual(await it.writes(), ['deployments in epoch 1']);
  });
}

test.serial('a JSON patch with a path that is not there stalls, and is not taken for a conflict', async (t) => {
  const it = await placeWith(deployment);
  const { message } = await it.does({ does: 'patch', patch: [{ op: 'remove', path: '/spec/absent' }] }, 'waiting');
  t.regex(message, /^the JSON patch does not fit Deployment/);
});

test.serial("applied fields go when their owner omits them, and another owner's stay", async (t) => {
  const it = await placeWith(deployment);
  const annotate = (name, annotations) =>
    it.does({ does: 'applyFields', fields: { metadata: { annotations } } }, 'ready', { name });
  await annotate('first', { a: '1', b: '1' });
  await annotate('second', { c: '1' });
  await annotate('first', { a: '2' });
  const { annotations, ownerReferences } = (await it.get(Deployment)).metadata;
  t.deepEqual([annotations, ownerReferences], [{ a: '2', c: '1' }, undefined]);
});

test.serial('an object is adopted only on request, and never from another owner', async (t) => {
  const it = await placeWith({ apiVersion: 'v1', kind: 'ConfigMap', metadata, data: { theirs: 'yes' } });
  await it.does({ does: 'adopt' }, 'waiting', { reason: 'Clash' });
  await it.does({ does: 'adopt', adopt: true });
  t.like(await it.get(ConfigMap), {
    metadata: { ownerReferences: [{ name: 'chore' }] },
    data: { theirs: 'yes', ours: 'yes' },
  });
  await it.does({ does: 'adopt', adopt: true }, 'waiting', { name: 'rival', reason: 'Clash' });
  await it.does({ does: 'nothing' });
  await eventually(async () => (await it.get(ConfigMap))?.metadata.ownerReferences[0].name === 'rival');
});

test.serial("conditions add up, stay until they are removed, and a user's Ready=False holds", async (t) => {
  const it = await placeWith();
  const truths = async () =>
    Object.fromEntries((await it.get(Chore, 'chore')).status.conditions.map(({ type, status }) => [type, status]));
  const ready = { Ready: 'True', Reconciling: 'False', Stalled: 'False' };
  const statuses = ['B', 'C'].map((type) => ({ conditions: [{ type, status: 'False' }] }));
  await it.does({ does: 'conditions', set: [{ type: 'A', status: true, reason: 'Yes' }], statuses });
  t.deepEqual(await truths(), { ...ready, A: 'True', B: 'False', C: 'False' });
  await it.does({ does: 'conditions', remove: ['B', 'Absent'] });
  t.deepEqual(await truths(), { ...ready, A: 'True', C: 'False' });
  const degraded = { type: 'Ready', status: 'False', reason: 'Degraded', message: 'one disk is gone' };
  t.like(await it.does({ does: 'conditions', set: [degraded] }, 'waiting'), {
    reason: 'Degraded',
    message: degraded.message,
  });
  t.like(await truths(), { Ready: 'False', Reconciling: 'True' });
  t.is((await cluster.poke('chore', { ...it.ref, name: 'chore' })).reason, 'Degraded');
  await it.does({ does: 'copyConditions' });
});

test.serial('a status field that the schema refuses is named in the conditions, which are still written', async (t) => {
  const it = await placeWith();
  const ready = async () => (await it.get(Chore, 'chore')).status.conditions.find(({ type }) => type === 'Ready');
  await it.does({ does: 'nothing' });
  await it.does({ does: 'conditions', statuses: [{ copies: 11 }], fail: true }, 'backoff');
  t.like(await ready(), { status: 'False', reason: 'Failed' });
  t.regex((await ready()).message, /^it broke; the status was refused: .*copies.*less than or equal to 10/);
  await it.does({ does: 'conditions', statuses: [{ copies: 11 }] }, 'waiting', { reason: 'InvalidStatus' });
});

test.serial('a resource can be scaled, selected by a field and got by its category', async (t) => {
  const it = await placeWith();
  await Promise.all([it.does({ does: 'nothing' }), it.does({ does: 'conditions' }, 'ready', { name: 'other' })]);
  const kubectl = (...args) => cluster.kubectl('-n', it.ref.namespace, ...args);
  await kubectl('scale', 'chore/chore', '--replicas', '5');
  t.is((await it.get(Chore, 'chore')).spec.copies, 5);
  // Before 1.31 a custom resource can be selected by no field of its own.
  const field = (await minorOf(cluster)) >= 31 ? 'spec.does=nothing' : 'metadata.name=chore';
  t.is(await kubectl('get', 'housework', '--field-selector', field, '-o', 'name'), 'chore.test.troupe.dev/chore\n');
});

test.serial('manifests need no option that only a run needs', async (t) => {
  const [printed, run] = await Promise.all(
    ['manifests', 'run'].map((command) => startTroupe([command, '--controllers', controllers]).done),
  );
  t.like(printed, { code: 0, stderr: '' });
  t.regex(run.stderr, /--chore-greeting .*is required/);
});

test.serial("a controller's metrics are served, and its teardown is awaited for a while after the drain", async (t) => {
  t.regex(await (await fetch(`http://${replica.address}/metrics`)).text(), /^chores_total\{does="evict"} [1-9]/m);
  t.is((await replica.stop()).code, 0);
  const last = replica.logs.map(({ message }) => message).slice(-2);
  t.deepEqual(last, ['goodbye from teardown', 'teardown failed: it took more than 5000 ms']);
  t.is((await cluster.shards())[0].holder, '');
});

test.serial('a dry run shows a scale and an eviction, and does neither', async (t) => {
  const it = await placeWith(deployment, ...pod, account('app'));
  const chores = [{ does: 'scale', to: 3 }, { does: 'evict' }, { does: 'token', account: 'app' }];
  await cluster.apply(
    chores.map((spec) => ({
      apiVersion: Chore.apiVersion,
      kind: 'Chore',
      metadata: { ...it.ref, name: spec.does },
      spec,
    })),
  );
  const flags = ['--watch-namespaces', it.ref.namespace, '--chore-greeting', 'bye', '--kubeconfig', cluster.kubeconfig];
  const { stdout, code } = await startTroupe(['run', '--dry-run', '--controllers', controllers, ...flags]).done;
  t.regex(stdout, /\+ scale\.spec\.replicas: 3/);
  t.regex(stdout, /^delete Pod .*\/target/m);
  t.deepEqual([code, (await it.get(Deployment)).spec.replicas, Boolean(await it.get(Pod))], [0, 1, true], stdout);
});
