/** Changes to children that a plain apply cannot make, and lists by an index, on a real API server. */
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:https';
import type { AddressInfo } from 'node:net';
import { json } from 'node:stream/consumers';
import test from 'ava';
import { ConfigMap, createReader, Deployment, PersistentVolumeClaim, Pod, Service, StatefulSet } from 'kube-troupe';
import { eventually, startCluster } from 'kube-troupe/testing';
import { Gadget, Parent, Seeker, Singleton } from './fixtures/parents.js';
import { startTroupe } from './support/troupe-command.js';

const object = (properties, more = {}) => ({ type: 'object', properties, ...more });
const gadgets = {
  apiVersion: 'apiextensions.k8s.io/v1',
  kind: 'CustomResourceDefinition',
  metadata: { name: 'gadgets.other.troupe.dev' },
  spec: {
    group: 'other.troupe.dev',
    scope: 'Namespaced',
    names: { kind: 'Gadget', plural: 'gadgets' },
    versions: [
      {
        name: 'v1',
        served: true,
        storage: true,
        schema: {
          openAPIV3Schema: object({
            spec: object({
              colour: { type: 'string', 'x-kubernetes-validations': [{ rule: 'self == oldSelf', message: 'no' }] },
              size: { type: 'integer', minimum: 1 },
              power: object(
                { mains: object({ volts: { type: 'integer' } }), battery: object({ cells: { type: 'integer' } }) },
                { default: { mains: { volts: 230 } }, oneOf: [{ required: ['mains'] }, { required: ['battery'] }] },
              ),
            }),
          }),
        },
      },
    ],
  },
};

const manifest = ({ apiVersion, kind }, body, name = 'child') => ({ apiVersion, kind, metadata: { name }, ...body });
function workload(kind, { pod = {}, container = {}, ...spec } = {}) {
  const labels = { app: 'child' };
  const template = {
    metadata: { labels },
    spec: { containers: [{ name: 'app', image: 'app', ...container }], ...pod },
  };
  return manifest(kind, { spec: { selector: { matchLabels: labels }, template, ...spec } });
}

let cluster;
let replica;
test.before(async () => {
  cluster = await startCluster({ controllerManager: ['resourcequota', 'clusterrole-aggregation', 'pvc-protection'] });
  await cluster.apply(gadgets);
  await cluster.install({ controllers: 'test/fixtures/parents.js' });
  replica = await cluster.startReplica({ args: ['--shards', '1'] });
});
test.after.always(() => cluster?.stop());

async function family(kind?) {
  const namespace = await cluster.namespace();
  const ref = { name: 'child', namespace };
  return {
    namespace,
    ref,
    child: () => cluster.get(kind, ref),
    async applies(child, state = 'ready', options = {}) {
      const { metadata } = await cluster.apply(manifest(Parent, { spec: { child, options } }, 'parent'), { namespace });
      return cluster.waitForState('parent', metadata, state);
    },
    async writes() {
      await cluster.poke('parent', { name: 'parent', namespace });
      return (await cluster.writes(ref)).filter(({ code }) => code < 300).length;
    },
    async limit(hard, used) {
      const path = `/api/v1/namespaces/${namespace}/resourcequotas/child`;
      await cluster.apply(manifest({ apiVersion: 'v1', kind: 'ResourceQuota' }, { spec: { hard } }), { namespace });
      await eventually(
        async () => JSON.stringify((await cluster.request({ path })).status.used) === JSON.stringify(used),
      );
    },
  };
}

const volume = (source) => ({ pod: { volumes: [{ name: 'data', ...source }] } });
const unions = {
  "a Deployment's strategy": {
    kind: Deployment,
    before: workload(Deployment),
    after: workload(Deployment, { strategy: { type: 'Recreate' } }),
    read: ({ spec }) => spec.strategy,
    wanted: { type: 'Recreate' },
  },
  "a StatefulSet's strategy": {
    kind: StatefulSet,
    before: workload(StatefulSet),
    after: workload(StatefulSet, { updateStrategy: { type: 'OnDelete' } }),
    read: ({ spec }) => spec.updateStrategy,
    wanted: { type: 'OnDelete' },
  },
  "a volume's source": {
    kind: Deployment,
    before: workload(Deployment, { ...volume({}), container: { image: 'app:1' } }),
    after: workload(Deployment, {
      ...volume({ hostPath: { path: '/data', type: '' } }),
      container: { image: 'app:2' },
    }),
    read: ({ spec }) => spec.template.spec.volumes,
    wanted: [{ name: 'data', hostPath: { path: '/data', type: '' } }],
  },
  "a CRD's oneOf": {
    kind: Gadget,
    before: manifest(Gadget, { spec: { size: 1 } }),
    after: manifest(Gadget, { spec: { size: 1, power: { battery: { cells: 2 } } } }),
    read: ({ spec }) => spec.power,
    wanted: { battery: { cells: 2 } },
  },
};
for (const [what, { kind, before, after, read, wanted }] of Object.entries(unions)) {
  for (const adopt of [false, true]) {
    test(`${what} leaves its default in one step, and can go back${adopt ? ', if another made the child' : ''}`, async (t) => {
      const it = await family(kind);
      if (adopt) await cluster.create(before, { namespace: it.namespace });
      await it.applies(before, 'ready', { adopt });
      const first = await it.child();
      await it.applies(after, 'ready', { replace: true });
      const second = await it.child();
      t.deepEqual([read(second), second.metadata.uid], [wanted, first.metadata.uid]);
      t.is(second.metadata.generation, first.metadata.generation + 1);
      t.is(await it.writes(), 3);
      await it.applies(before);
      t.deepEqual((await it.child()).spec, first.spec);
    });
  }
}

test('a member of a union that was applied, and that an earlier operator had set too, goes', async (t) => {
  const it = await family(Deployment);
  const probed = (livenessProbe) => workload(Deployment, { container: { livenessProbe } });
  await cluster.create(probed({ httpGet: { port: 80 } }), { namespace: it.namespace });
  await it.applies(probed({ httpGet: { port: 80 } }), 'ready', { adopt: true });
  await it.applies(probed({ tcpSocket: { port: 80 } }));
  t.like((await it.child()).spec.template.spec.containers[0].livenessProbe, {
    httpGet: undefined,
    tcpSocket: { port: 80 },
  });
});

test("someone else's choice is no default, and an invalid manifest changes nothing", async (t) => {
  const it = await family(Deployment);
  await it.applies(workload(Deployment));
  await cluster.patch(Deployment, it.ref, { spec: { strategy: { rollingUpdate: { maxSurge: 7 } } } });
  const { message } = await it.applies(workload(Deployment, { strategy: { type: 'Recreate' } }), 'waiting');
  t.regex(message, /spec\.strategy\.rollingUpdate: Forbidden/);
  t.regex((await it.applies(workload(Deployment, { replicas: -1 }), 'waiting')).message, /spec\.replicas/);
  t.is((await it.child()).spec.strategy.rollingUpdate.maxSurge, 7);
  t.is((await it.child()).metadata.generation, 2);
});

const labelled = (child, labels) => ({ ...child, metadata: { ...child.metadata, labels, annotations: labels } });
const env = (...names) => ({ container: { env: names.map((name) => ({ name, value: 'x' })) } });
const ports = (...numbers) =>
  manifest(Service, { spec: { ports: numbers.map((port) => ({ name: `p${port}`, port })) } });
const omissions = {
  'a key': [ConfigMap, ...[{ a: '1', b: '2' }, { a: '1' }].map((data) => manifest(ConfigMap, { data }))],
  'an item': [Deployment, workload(Deployment, env('A', 'B')), workload(Deployment, env('A'))],
  'an item that is renamed': [Deployment, workload(Deployment, env('A')), workload(Deployment, env('B'))],
  'a field that has a default': [Deployment, workload(Deployment, { replicas: 3 }), workload(Deployment)],
  'a port': [Service, ports(80), ports(81)],
  "a CRD's field": [
    Gadget,
    ...[{ size: 1, power: { mains: { volts: 110 } } }, { size: 1 }].map((spec) => manifest(Gadget, { spec })),
  ],
};
for (const [what, [kind, before, after]] of Object.entries(omissions)) {
  test(`what a child was created with goes when its manifest omits it: ${what}`, async (t) => {
    const [it, fresh] = [await family(kind), await family(kind)];
    await it.applies(before);
    t.is(await it.writes(), 1);
    await it.applies(after);
    await fresh.applies(after);
    const contentOf = ({ spec, data }) => data ?? { ...spec, clusterIP: undefined, clusterIPs: undefined };
    t.deepEqual(contentOf(await it.child()), contentOf(await fresh.child()));
    t.deepEqual([await it.writes(), await fresh.writes()], [3, 1]);
    t.deepEqual(await cluster.audit({ namespace: fresh.namespace, name: 'child', dryRun: true }), []);
  });
}

test("a label that goes rolls nothing out, and leaves other managers' fields", async (t) => {
  const it = await family(Deployment);
  await it.applies(labelled(workload(Deployment), { ours: '1' }));
  const theirs = { metadata: { annotations: { theirs: '1' } }, spec: { replicas: 4 } };
  const { spec } = await cluster.patch(Deployment, it.ref, theirs);
  await it.applies(workload(Deployment));
  t.like(await it.child(), {
    metadata: { labels: { ours: undefined }, annotations: { ours: undefined, theirs: '1' } },
  });
  t.deepEqual((await it.child()).spec, spec);
});

test('what a webhook put in place of a default at the create stays when the manifest gains a field', async (t) => {
  const it = await family(Deployment);
  const { caFile, certFile, keyFile } = cluster.tls;
  const patch = btoa(JSON.stringify([{ op: 'add', path: '/spec/template/spec/schedulerName', value: 'theirs' }]));
  const server = createServer({ cert: readFileSync(certFile), key: readFileSync(keyFile) }, async (asked, reply) => {
    const { request, ...review } = (await json(asked)) as { request: { uid: string } };
    const response = { uid: request.uid, allowed: true, patchType: 'JSONPatch', patch };
    reply.setHeader('content-type', 'application/json').end(JSON.stringify({ ...review, response }));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  t.teardown(() => server.close().closeAllConnections());
  const url = `https://127.0.0.1:${(server.address() as AddressInfo).port}`;
  const webhook = {
    name: 'scheduler.test.troupe.dev',
    clientConfig: { url, caBundle: readFileSync(caFile, 'base64') },
    rules: [{ apiGroups: ['apps'], apiVersions: ['v1'], resources: ['deployments'], operations: ['CREATE'] }],
    namespaceSelector: { matchLabels: { 'kubernetes.io/metadata.name': it.namespace } },
    admissionReviewVersions: ['v1'],
    sideEffects: 'None',
  };
  const type = { apiVersion: 'admissionregistration.k8s.io/v1', kind: 'MutatingWebhookConfiguration' };
  await cluster.apply(manifest(type, { webhooks: [webhook] }));
  const path = `/apis/apps/v1/namespaces/${it.namespace}/deployments`;
  const trial = { method: 'POST', path, query: { dryRun: 'All' }, body: workload(Deployment) };
  await eventually(async () => (await cluster.request(trial)).spec.template.spec.schedulerName === 'theirs');
  await it.applies(workload(Deployment));
  const { spec } = await it.child();
  await it.applies(labelled(workload(Deployment), { ours: '1' }));
  t.like(await it.child(), { metadata: { labels: { ours: '1' } }, spec });
});

test('a Pod gains a label, and keeps the limits that its create was given', async (t) => {
  const it = await family(Pod);
  const give = (kind, body, name?) =>
    cluster.apply(manifest({ apiVersion: 'v1', kind }, body, name), { namespace: it.namespace });
  const limitTo = (cpu) => give('LimitRange', { spec: { limits: [{ type: 'Container', default: { cpu } }] } });
  const pod = manifest(Pod, { spec: { containers: [{ name: 'app', image: 'app' }] } });
  await give('ServiceAccount', {}, 'default');
  await limitTo('1');
  await it.applies(pod);
  await limitTo('2');
  await it.applies(labelled(pod, { ours: '1' }));
  t.deepEqual((await it.child()).spec.containers[0].resources.limits, { cpu: '1' });
});

test('a new value and a repair are one write each, and no later omission changes a default', async (t) => {
  const it = await family(Deployment);
  const running = (image) => workload(Deployment, { replicas: 2, container: { image } });
  await it.applies(labelled(running('app:1'), { ours: '1' }));
  await it.applies(labelled(running('app:latest'), { ours: '1' }));
  t.is(await it.writes(), 2);
  await cluster.patch(Deployment, it.ref, { spec: { replicas: 9 } });
  await eventually(async () => (await it.child()).spec.replicas === 2);
  t.is(await it.writes(), 3);
  const { spec } = await it.child();
  t.is(spec.template.spec.containers[0].imagePullPolicy, 'IfNotPresent');
  await it.applies(running('app:latest'));
  t.like(await it.child(), { metadata: { labels: { ours: undefined } }, spec });
});

test('a field goes after a replica of the last release has applied the child, and after many managers have written', async (t) => {
  const holding = (data) => manifest(ConfigMap, { data });
  const writeAs = (it, fieldManager, contentType, body) => {
    const path = `/api/v1/namespaces/${it.namespace}/configmaps/child`;
    return cluster.request({ method: 'PATCH', path, query: { fieldManager }, contentType, body });
  };
  const [mixed, crowded] = [await family(ConfigMap), await family(ConfigMap)];
  for (const it of [mixed, crowded]) await it.applies(holding({ a: '1', b: '2' }));
  await writeAs(mixed, 'troupe/parent', 'application/apply-patch+yaml', holding({ a: '1', c: '3' }));
  for (let index = 0; index < 12; index++) {
    await writeAs(crowded, `m${index}`, 'application/merge-patch+json', {
      metadata: { labels: { [`l${index}`]: '' } },
    });
    await crowded.writes();
  }
  for (const it of [mixed, crowded]) {
    await it.applies(holding({ a: '1' }));
    t.deepEqual((await it.child()).data, { a: '1' });
  }
});

test('a repeated key and an unknown field are reported with the first write', async (t) => {
  const it = await family(Deployment);
  const misspelt = await it.applies(workload(Deployment, { replicaz: 1 }), 'waiting');
  t.regex(misspelt.message, /unknown field "spec\.replicaz"/);
  t.regex((await it.applies(workload(Deployment, env('A', 'A')), 'waiting')).message, /duplicate entries for key/);
  await it.applies(workload(Deployment, env('A')));
  t.deepEqual((await it.child()).spec.template.spec.containers[0].env, env('A').container.env);
});

test('a dry run shows the fields that would go from a child as it was created', async (t) => {
  const it = await family(Deployment);
  await it.applies(labelled(workload(Deployment, env('KEPT', 'DROPPED')), { dropped: '1' }));
  await cluster.patch(Deployment, it.ref, { metadata: { labels: { theirs: '1' } } });
  const child = workload(Deployment, env('KEPT', 'ADDED'));
  const args = ['--dry-run', '--controllers', 'test/fixtures/parents.js', '--watch-namespaces', it.namespace];
  const { stdout } = await startTroupe(['run', '--kubeconfig', cluster.kubeconfig, ...args], {
    NEXT_CHILD: JSON.stringify(child),
  }).done;
  const changed = stdout
    .split('\n')
    .filter((line) => /^\s*[-+~]/.test(line))
    .join('\n');
  for (const word of ['dropped', 'DROPPED', 'ADDED']) t.true(changed.includes(word), `${word} in ${stdout}`);
  t.notRegex(changed, /KEPT|theirs|imagePullPolicy|revisionHistoryLimit/);
  t.is(await it.writes(), 1);
});

test('a child is made with a right that is limited to its name', async (t) => {
  const namespace = await cluster.namespace();
  const { metadata } = await cluster.apply(manifest(Singleton, { spec: {} }), { namespace });
  await cluster.waitForState('singleton', metadata, 'ready');
  t.like(await cluster.writes({ namespace, resource: 'serviceaccounts' }), [{ name: 'only', code: 201 }]);
});

const replace = { replace: true };

async function isReplaced(it, before, after, between = async () => {}) {
  await it.applies(before);
  const { uid } = (await it.child()).metadata;
  await between();
  await it.applies(after, 'ready', replace);
  return (await it.child()).metadata.uid !== uid;
}

test('a child is replaced whatever the words of the refusal, and never by an invalid one', async (t) => {
  const it = await family(Gadget);
  const gadget = (colour, size = 1) => manifest(Gadget, { spec: { colour, size } });
  t.true(await isReplaced(it, gadget('red'), gadget('blue')));
  const before = await it.child();
  t.regex((await it.applies(gadget('green', 0), 'waiting', replace)).message, /spec\.size/);
  t.deepEqual(await it.child(), before);
});

test('a child is replaced when a policy forbids the change, and kept when it forbids the new one too', async (t) => {
  const it = await family(ConfigMap);
  const type = (kind) => ({ apiVersion: 'admissionregistration.k8s.io/v1', kind });
  const validations = [
    { expression: 'oldObject == null || object.data == oldObject.data', reason: 'Forbidden', message: 'too late' },
    { expression: "object.data.a != 'bad'", reason: 'Forbidden', message: 'never' },
  ];
  const resourceRules = [
    { apiGroups: [''], apiVersions: ['v1'], operations: ['CREATE', 'UPDATE'], resources: ['configmaps'] },
  ];
  const namespaceSelector = { matchLabels: { 'kubernetes.io/metadata.name': it.namespace } };
  await cluster.apply([
    manifest(type('ValidatingAdmissionPolicy'), {
      spec: { matchConstraints: { resourceRules, namespaceSelector }, validations },
    }),
    manifest(type('ValidatingAdmissionPolicyBinding'), { spec: { policyName: 'child', validationActions: ['Deny'] } }),
  ]);
  const config = (a) => manifest(ConfigMap, { data: { a } });
  const trial = { method: 'POST', path: `/api/v1/namespaces/${it.namespace}/configmaps`, query: { dryRun: 'All' } };
  await eventually(() =>
    cluster.request({ ...trial, body: config('bad') }).then(
      () => false,
      ({ code }) => code === 403,
    ),
  );
  t.true(await isReplaced(it, config('1'), config('2')));
  t.regex((await it.applies(config('bad'), 'backoff', replace)).message, /never/);
  t.is((await it.child()).data.a, '2');
});

test('a Service is replaced though the old one holds its node port and fills the quota', async (t) => {
  const it = await family(Service);
  const service = (loadBalancerClass) =>
    manifest(Service, { spec: { type: 'LoadBalancer', loadBalancerClass, ports: [{ port: 80, nodePort: 30080 }] } });
  const fill = () => it.limit({ services: '1' }, { services: '1' });
  t.true(await isReplaced(it, service('example.com/a'), service('example.com/b'), fill));
  t.like((await it.child()).spec, { loadBalancerClass: 'example.com/b', ports: [{ nodePort: 30080 }] });
});

test('a claim is replaced only by one that the quota will have room for', async (t) => {
  const it = await family(PersistentVolumeClaim);
  const claim = (storage) =>
    manifest(PersistentVolumeClaim, { spec: { accessModes: ['ReadWriteOnce'], resources: { requests: { storage } } } });
  const fill = () => it.limit({ 'requests.storage': '2Gi' }, { 'requests.storage': '2Gi' });
  t.true(await isReplaced(it, claim('2Gi'), claim('1536Mi'), fill));
  const { uid } = (await it.child()).metadata;
  await it.limit({ 'requests.storage': '2Gi' }, { 'requests.storage': '1536Mi' });
  t.regex((await it.applies(claim('3Gi'), 'backoff', replace)).message, /exceeded quota/);
  t.like((await it.child()).metadata, { uid, deletionTimestamp: undefined });
});

test('an aggregated ClusterRole with empty rules backs off, and names the field and its manager', async (t) => {
  const it = await family();
  const role = (name, body) =>
    manifest({ apiVersion: 'rbac.authorization.k8s.io/v1', kind: 'ClusterRole' }, body, name);
  const labels = { aggregated: 'yes' };
  await cluster.apply({
    ...role('part', { rules: [{ nonResourceURLs: ['/a'], verbs: ['get'] }] }),
    metadata: { name: 'part', labels },
  });
  const aggregationRule = { clusterRoleSelectors: [{ matchLabels: labels }] };
  const { reason, message } = await it.applies(role('whole', { aggregationRule, rules: [] }), 'backoff');
  t.is(reason, 'Contested');
  t.regex(message, /to ClusterRole whole: rules, by "clusterrole-aggregation-controller"\. Leave that out/);
  await it.applies(role('whole', { aggregationRule }));
});

async function seekers(by, names) {
  const namespace = await cluster.namespace();
  const made = await cluster.apply(
    names.map((name) => manifest(Seeker, { spec: { by } }, name)),
    { namespace },
  );
  const found = async (name) => (await cluster.get(Seeker, { name, namespace })).status?.found?.join();
  return {
    namespace,
    made,
    put: (document) => cluster.apply(document, { namespace }),
    finds: (name, what) => eventually(async () => (await found(name)) === what),
    async woken() {
      // Its run comes after any that the changes so far have caused.
      for (const name of names) await cluster.poke('seeker', { name, namespace });
      const runs = await cluster.statuses({ controller: 'seeker', namespace, state: 'syncing' });
      return [...new Set(runs.filter(({ cause }) => cause.type === 'dependency').map(({ name }) => name))].sort();
    },
  };
}

test('a list by an indexed field wakes only the actors whose answer has changed', async (t) => {
  const it = await seekers(
    'field',
    Array.from({ length: 50 }, (_, index) => `s${index}`),
  );
  for (const { metadata } of it.made) await cluster.waitForState('seeker', metadata, 'ready');
  await it.put(manifest(ConfigMap, { data: { for: 's7' } }));
  await it.finds('s7', 'child');
  await it.put(manifest(ConfigMap, { data: { for: 's7', note: '!' } }));
  await it.finds('s7', 'child!');
  await it.put(manifest(ConfigMap, { data: { for: 's8' } }));
  await Promise.all([it.finds('s7', ''), it.finds('s8', 'child')]);
  await cluster.delete(ConfigMap, { name: 'child', namespace: it.namespace });
  await it.finds('s8', '');
  t.deepEqual(await it.woken(), ['s7', 's8']);
});

test('a function may give several keys, and an object for which it throws stops no other', async (t) => {
  const it = await seekers('function', ['a', 'b', 'c']);
  await it.put([
    manifest(ConfigMap, { data: { list: '[' } }, 'bad'),
    manifest(ConfigMap, { data: { list: '["a","b"]' } }),
  ]);
  await Promise.all([it.finds('a', 'child'), it.finds('b', 'child'), it.finds('c', '')]);
  t.regex(
    replica.logs.find(({ level }) => level === 'error').message,
    /^ConfigMap .*\/bad is left out of an index .*JSON/,
  );
});

test('a path goes through lists and need not be cached, and a reader with no cache agrees', async (t) => {
  const it = await seekers('path', ['app', 'other']);
  await it.put(workload(Deployment));
  await it.finds('app', 'child');
  await it.put(workload(Deployment, { container: { image: 'other' } }));
  await Promise.all([it.finds('app', ''), it.finds('other', 'child')]);
  const reader = await createReader({ kubeconfig: cluster.kubeconfig });
  t.teardown(() => reader.close());
  const byImage = Deployment.select({ index: 'spec.template.spec.containers.image' });
  const count = async (indexKey) => (await reader.list(byImage, { namespace: it.namespace, indexKey })).length;
  t.deepEqual([await count('app'), await count('other')], [0, 1]);
});

test('a list by a key with no index says what to declare', async (t) => {
  const { made } = await seekers('nothing', ['a']);
  t.regex(
    (await cluster.waitForState('seeker', made[0].metadata, 'backoff')).message,
    /ConfigMap\.select\(\{ index }\)/,
  );
});
