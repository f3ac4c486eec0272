/** One suite for two servers: each case is played on a real API server and on the one in memory, and must go alike. */
import test from 'ava';
import * as kinds from '../src/api/kinds.js';
import { defineResource, z } from '../src/index.js';
import { isAbsent, isInvalid } from '../src/kube/client/client.js';
import { collectionPath, objectPath } from '../src/kube/objects/paths.js';
import { eventually, startCluster } from '../src/testing/index.js';
import { Admin } from '../src/testing/memory/admin.js';
import { memoryClient } from '../src/testing/memory/client.js';
import { collect } from '../src/testing/memory/collector.js';
import { parseRequest } from '../src/testing/memory/request.js';
import { crdFor } from '../src/testing/memory/resources.js';
import { Server } from '../src/testing/memory/server.js';
import { Storage } from '../src/testing/memory/storage.js';

const { ConfigMap, CronJob, DaemonSet, Deployment, Job, Namespace, RoleBinding, Secret, Service, StatefulSet } = kinds;

const Gadget = defineResource({
  group: 'contract.troupe.dev',
  version: 'v1',
  kind: 'Gadget',
  scale: { replicas: 'spec.copies', statusReplicas: 'status.copies' },
  spec: z
    .object({
      copies: z.int().min(0).max(9).default(1),
      most: z.int().optional(),
      colour: z.enum(['red', 'blue']).optional(),
      code: z
        .string()
        .regex(/^[a-f]{2}$/i)
        .optional(),
      region: z.string().max(20).optional().meta({ immutable: true }),
      tls: z.object({ secret: z.string(), port: z.int().default(443) }).optional(),
      routes: z
        .array(z.object({ path: z.string(), to: z.string().optional() }))
        .meta({ listKeys: ['path'] })
        .optional(),
      tags: z.array(z.string()).meta({ listType: 'set' }).optional(),
      args: z.array(z.string()).optional(),
      free: z.looseObject({}).optional(),
    })
    .meta({ rules: [{ rule: '!has(self.most) || self.copies <= self.most', message: 'too many' }] }),
  status: z.object({ copies: z.int(), last: z.object({ result: z.string() }) }),
});

let cluster;
test.before(async () => {
  cluster = await startCluster({ controllerManager: ['garbagecollector', 'namespace'], record: false });
  await cluster.apply(crdFor(Gadget));
});
test.after.always(() => cluster?.stop());

function inMemory() {
  let uids = 0;
  const builtIn = Object.values(kinds);
  const server = new Server(new Storage(() => `uid-${++uids}`), [...builtIn, Gadget], { namespaces: true });
  const client = memoryClient(async (exchange) => {
    const { code, body } = server.answer(parseRequest(exchange));
    return { status: code, text: JSON.stringify(body) };
  });
  return { request: (request) => client.request(request), work: () => collect(new Admin(server)) };
}

/** What each server makes up for itself, and what only some releases of Kubernetes add. */
const ASSIGNED = /^(uid|resourceVersion|creationTimestamp|clusterIPs?|nodePort|podReplacementPolicy|manualSelector)$/;

function comparable(object) {
  if (!object.metadata || object.kind === 'Status') return 'done';
  const { managedFields = [], deletionTimestamp, deletionGracePeriodSeconds, ...metadata } = object.metadata;
  // It counts the templates, in an annotation that is deprecated.
  if (object.kind === 'DaemonSet') delete metadata.annotations;
  const applied = managedFields.filter(({ operation }) => operation === 'Apply');
  const managers = Object.fromEntries(applied.map(({ manager, fieldsV1 }) => [manager, fieldsV1]));
  const status = object.kind === 'Gadget' ? object.status : undefined;
  const shown = { ...object, status, metadata: { ...metadata, deleting: Boolean(deletionTimestamp) }, managers };
  return JSON.parse(JSON.stringify(shown, (key, value) => (ASSIGNED.test(key) ? undefined : value)));
}

function refusalOf(error) {
  if (!error.code) throw error;
  if (isInvalid(error)) return error.causes.length || error.code !== 422 ? 'invalid' : 'does not fit';
  const fields = error.causes.flatMap(({ reason, field }) => (reason === 'FieldManagerConflict' ? field : []));
  return [isAbsent(error) ? 'absent' : error.reason, ...fields].join(' ');
}

/** The calls of a case. Each adds what it was answered to the record. */
function driver({ request, work }, namespace) {
  const record = [];
  const at = (kind, name = 'a') => ({ name, namespace: kind.namespaced ? namespace : undefined });
  const whole = (kind, { name, metadata, ...body }) => ({
    apiVersion: kind.apiVersion,
    kind: kind.kind,
    metadata: { ...at(kind, name), ...metadata },
    ...body,
  });
  const send = (details) =>
    request({ retries: 0, ...details }).then(
      (reply) => (record.push(comparable(reply)), reply),
      (error) => void record.push(refusalOf(error)),
    );
  const patch =
    (type) =>
    (kind, body, { name, subresource = '', ...query } = {}) =>
      send({
        method: 'PATCH',
        path: objectPath(kind, at(kind, name)) + (subresource && `/${subresource}`),
        contentType: `application/${type}`,
        query: { fieldManager: 'editor', ...query },
        body,
      });
  const find = (kind, name) => request({ path: objectPath(kind, at(kind, name)) }).catch(refusalOf);
  return {
    record,
    namespace,
    find,
    create: (kind, body = {}, query = {}) =>
      send({
        method: 'POST',
        path: collectionPath(kind, body.metadata?.namespace ?? namespace),
        query,
        body: whole(kind, body),
      }),
    apply: (kind, body, query = {}) =>
      patch('apply-patch+yaml')(kind, whole(kind, body), { name: body.name, fieldManager: 'one', ...query }),
    merge: patch('merge-patch+json'),
    strategic: patch('strategic-merge-patch+json'),
    json: patch('json-patch+json'),
    get: (kind, name) => send({ path: objectPath(kind, at(kind, name)) }),
    async delete(kind, name, body = {}) {
      await send({
        method: 'DELETE',
        path: objectPath(kind, at(kind, name)),
        body: { propagationPolicy: 'Background', ...body },
      });
      if (typeof record.at(-1) === 'object') record.splice(-1, 1, 'done');
    },
    /** Waits for the collector to have removed an object. */
    gone: (kind, name) => eventually(async () => (work?.(), (await find(kind, name)) === 'absent')),
  };
}

/** `outline` is what each call is answered with: `ok` for an object, or else the refusal. */
function contract(title, outline, play) {
  test(title, async (t) => {
    const namespace = await cluster.namespace();
    const [real, memory] = [{ request: (it) => cluster.request(it) }, inMemory()].map((it) => driver(it, namespace));
    await memory.create(Namespace, { name: namespace });
    memory.record.length = 0;
    await play(real);
    await play(memory);
    t.deepEqual(memory.record, real.record);
    t.is(real.record.map((it) => (typeof it === 'string' ? it : 'ok')).join(', '), outline);
  });
}

const times = (count, word) => Array(count).fill(word).join(', ');
const labels = { app: 'a' };
const pod = (container = {}, spec = {}) => ({
  metadata: { labels },
  spec: { containers: [{ name: 'app', image: 'app:1', ...container }], ...spec },
});
const workload = (container?, podSpec?, spec = {}) => ({
  spec: { selector: { matchLabels: labels }, template: pod(container, podSpec), ...spec },
});
const BUSY = {
  image: 'app',
  ports: [{ containerPort: 80 }],
  env: [
    { name: 'A', value: '1' },
    { name: 'B', valueFrom: { fieldRef: { fieldPath: 'metadata.name' } } },
    { name: 'C', valueFrom: { secretKeyRef: { name: 's', key: 'k' } } },
  ],
  args: [],
  readinessProbe: { httpGet: { port: 80 } },
  volumeMounts: [{ name: 'v', mountPath: '/v' }],
};
const VOLUMES = {
  volumes: [
    { name: 'v', configMap: { name: 'c' } },
    { name: 'w', secret: { secretName: 's' } },
  ],
  nodeSelector: labels,
};

contract('workloads get their defaults', times(5, 'ok'), async ({ apply }) => {
  await apply(Deployment, workload(BUSY, VOLUMES));
  await apply(DaemonSet, workload());
  await apply(StatefulSet, workload({}, {}, { serviceName: 'a' }));
  await apply(Deployment, { name: 'b', ...workload({}, {}, { strategy: { type: 'Recreate' } }) });
  await apply(CronJob, {
    spec: { schedule: '0 * * * *', jobTemplate: { spec: { template: pod({}, { restartPolicy: 'Never' }) } } },
  });
});

contract('a Service gets its defaults, and keeps its address', 'ok, ok, ok, invalid', async ({ apply, merge }) => {
  await apply(Service, { spec: { selector: labels, ports: [{ port: 80 }] } });
  await apply(Service, { spec: { type: 'NodePort', selector: labels, ports: [{ port: 80 }] } });
  await apply(Service, { spec: { selector: { app: 'b' }, ports: [{ port: 81, targetPort: 'web' }] } });
  await merge(Service, { spec: { clusterIP: '10.96.200.1', clusterIPs: ['10.96.200.1'] } });
});

contract(
  'a Secret gets a type and its data, and empty maps are not stored',
  times(3, 'ok'),
  async ({ create, apply }) => {
    await create(Secret, { stringData: { password: 'first' } });
    await create(ConfigMap, { data: {}, metadata: { labels: {} } });
    await apply(ConfigMap, { name: 'b', data: {} });
  },
);

contract('a custom resource gets defaults, and loses unknown fields', 'ok, ok, invalid, invalid, ok', async (it) => {
  await it.create(Gadget, { spec: { tls: { secret: 's', stray: 1 }, stray: 1, free: { stray: 1 } }, stray: 1 });
  await it.merge(Gadget, { status: { last: { result: 'x', stray: 1 } } }, { subresource: 'status' });
  await it.merge(Gadget, { spec: { stray: 1 } }, { fieldValidation: 'Strict' });
  await it.apply(Gadget, { spec: { stray: 1 } });
  await it.merge(Gadget, { spec: { copies: null, stray: 1 } });
});

contract('only the status subresource changes a status, and only a spec the generation', times(6, 'ok'), async (it) => {
  await it.create(Gadget, { spec: {}, status: { copies: 1 } });
  await it.merge(Gadget, { spec: { copies: 2 }, status: { copies: 2 } }, { subresource: 'status' });
  await it.merge(Gadget, { spec: { copies: 3 }, status: { copies: 3 } });
  await it.merge(Gadget, { metadata: { labels } });
  await it.merge(Gadget, { spec: { copies: 4 } }, { subresource: 'scale' });
  it.record.splice(-1, 1, {});
  await it.get(Gadget);
});

contract(
  'a schema and its rules refuse',
  `${times(8, 'invalid')}, ok, invalid, invalid, ok`,
  async ({ create, merge }) => {
    const specs = [
      { copies: 10 },
      { copies: '1' },
      { colour: 'green' },
      { code: 'xy' },
      { tls: {} },
      { copies: 3, most: 2 },
    ];
    for (const spec of [...specs, { routes: [{ path: '/' }, { path: '/' }] }, { tags: ['a', 'a'] }])
      await create(Gadget, { spec });
    await create(Gadget, { spec: { code: 'Ab', region: 'eu', copies: 2, most: 2 } });
    await merge(Gadget, { spec: { region: 'us' } });
    await merge(Gadget, { spec: { region: null } });
    await merge(Gadget, { spec: { copies: 1 } });
  },
);

contract('names, labels and keys have their limits', `${times(10, 'invalid')}, ok`, async ({ create }) => {
  const long = 'a'.repeat(64);
  await create(ConfigMap, { name: 'Upper' });
  await create(ConfigMap, { metadata: { labels: { app: long } } });
  await create(ConfigMap, { metadata: { annotations: { [`example.com/${long}`]: '' } } });
  await create(ConfigMap, { data: { 'a/b': '' } });
  await create(ConfigMap, { data: { count: 1 } });
  for (const name of [long, 'a.b', '1a']) await create(Service, { name, spec: { ports: [{ port: 80 }] } });
  await create(Job, { name: long, spec: { template: pod({}, { restartPolicy: 'Never' }) } });
  await create(Deployment, workload({ name: 'a.b' }));
  await create(ConfigMap, { name: `${long}.b` });
});

contract('built-in kinds refuse what cannot run', times(9, 'invalid'), async ({ create }) => {
  await create(Deployment, workload({}, {}, { selector: { matchLabels: { app: 'other' } } }));
  await create(Deployment, workload({}, {}, { replicas: -1 }));
  await create(Deployment, workload({}, { containers: [] }));
  await create(Deployment, workload({ volumeMounts: [{ name: 'missing', mountPath: '/' }] }));
  await create(Deployment, workload({ ports: [{ containerPort: 70_000 }] }));
  await create(Deployment, workload({ image: '' }));
  await create(Job, { spec: { template: pod() } });
  await create(Service, { spec: { ports: [] } });
  await create(Service, { spec: { ports: [{ port: 1 }, { port: 2 }] } });
});

contract('some fields cannot change', times(5, 'ok, invalid'), async ({ apply, merge }) => {
  await apply(Deployment, workload());
  await merge(Deployment, {
    spec: { selector: { matchLabels: { b: 'c' } }, template: { metadata: { labels: { b: 'c' } } } },
  });
  await apply(StatefulSet, workload({}, {}, { serviceName: 'a' }));
  await merge(StatefulSet, { spec: { serviceName: 'b' } });
  await apply(ConfigMap, { immutable: true, data: { a: '1' } });
  await merge(ConfigMap, { data: { a: '2' } });
  await apply(Secret, {});
  await merge(Secret, { type: 'other' });
  await apply(RoleBinding, { roleRef: { apiGroup: 'rbac.authorization.k8s.io', kind: 'Role', name: 'a' } });
  await merge(RoleBinding, { roleRef: { name: 'b' } });
});

contract('an apply removes what it omits, unless another manager has it', times(9, 'ok'), async ({ apply, merge }) => {
  await apply(Deployment, workload(BUSY, VOLUMES, { replicas: 3 }));
  await apply(Deployment, { spec: { replicas: 3 } }, { fieldManager: 'two' });
  await merge(Deployment, { spec: { template: { metadata: { labels: { more: 'x' } } } } });
  await apply(
    Deployment,
    workload({
      image: 'app',
      env: [
        { name: 'C', value: 'c' },
        { name: 'A', value: '1' },
      ],
    }),
  );
  const routes = [{ path: '/a', to: 'x' }, { path: '/b' }];
  await apply(Gadget, {
    spec: { copies: 5, tls: { secret: 's' }, routes, tags: ['a', 'b'], args: ['a'], free: { a: { b: 1 } } },
  });
  await apply(Gadget, { spec: { routes: [{ path: '/c' }], tags: ['b'] } }, { fieldManager: 'two' });
  await apply(Gadget, { spec: { routes: [{ path: '/a' }], free: { a: { c: 1 } } } });
  await apply(ConfigMap, { metadata: { labels }, data: { a: '1', b: '2' } });
  await apply(ConfigMap, { data: { b: '3' } });
});

contract(
  'an apply conflicts with whoever has changed a field, unless it is forced',
  'ok, ok, Conflict .data.a, ok, ok, Conflict .data.a, ok',
  async ({ apply, merge }) => {
    await apply(ConfigMap, { data: { a: '1', b: '1' } });
    await merge(ConfigMap, { data: { a: '2', c: '2' } });
    await apply(ConfigMap, { data: { a: '1', b: '1' } });
    await apply(ConfigMap, { data: { a: '1', b: '1' } }, { force: true });
    await apply(ConfigMap, { data: { a: '1' } }, { fieldManager: 'two' });
    await apply(ConfigMap, { data: { a: '3' } }, { fieldManager: 'two' });
    await apply(ConfigMap, { data: {} });
  },
);

contract('a default stands in the way of another strategy', 'ok, invalid', async ({ apply }) => {
  await apply(Deployment, workload());
  await apply(Deployment, workload({}, {}, { strategy: { type: 'Recreate' } }));
});

contract('each kind of patch treats a list in its own way', 'ok, ok, ok, ok, does not fit', async (it) => {
  const containers = (...items) => ({ spec: { template: { spec: { containers: items } } } });
  await it.create(Deployment, workload());
  await it.strategic(Deployment, containers({ name: 'app', image: 'app:2' }, { name: 'side', image: 'side:1' }));
  await it.json(Deployment, [{ op: 'replace', path: '/spec/template/spec/containers/1/image', value: 'side:2' }]);
  await it.merge(Deployment, containers({ name: 'app', image: 'app:3' }));
  await it.json(Deployment, [{ op: 'test', path: '/spec/replicas', value: 7 }]);
});

contract(
  'preconditions hold, and a dry run stores nothing',
  'ok, AlreadyExists, ok, Conflict, Conflict, Conflict, absent, absent, ok, absent, ok',
  async (it) => {
    const { resourceVersion } = (await it.create(ConfigMap)).metadata;
    await it.create(ConfigMap);
    await it.merge(ConfigMap, { data: { a: '1' } });
    await it.merge(ConfigMap, { metadata: { resourceVersion }, data: { a: '2' } });
    await it.apply(ConfigMap, { metadata: { resourceVersion: '1' } });
    await it.delete(ConfigMap, 'a', { preconditions: { resourceVersion } });
    await it.merge(ConfigMap, {}, { name: 'b' });
    await it.create(ConfigMap, { metadata: { namespace: 'nowhere' } });
    await it.create(ConfigMap, { name: 'b' }, { dryRun: 'All' });
    await it.get(ConfigMap, 'b');
    await it.apply(ConfigMap, { name: 'b', metadata: { resourceVersion: '1' } });
  },
);

contract('a finalizer keeps an object that is deleted', 'ok, done, ok, ok, absent', async (it) => {
  await it.create(Gadget, { metadata: { finalizers: ['example.com/keep'] }, spec: {} });
  await it.delete(Gadget);
  await it.get(Gadget);
  await it.merge(Gadget, { metadata: { finalizers: null } });
  await it.get(Gadget);
});

async function family({ create, record }) {
  const referenceTo = ({ apiVersion, kind, metadata: { name, uid } }) => ({
    apiVersion,
    kind,
    name,
    uid,
    blockOwnerDeletion: true,
  });
  const under = async (name, ...owners) =>
    create(ConfigMap, { name, metadata: { ownerReferences: owners.map(referenceTo) } });
  const [parent, other] = [await under('parent'), await under('other')];
  await under('grandchild', await under('child', parent));
  await under('shared', parent, other);
  record.length = 0;
}

for (const propagationPolicy of ['Background', 'Foreground']) {
  contract(`the collector follows owners in the ${propagationPolicy.toLowerCase()}`, 'done, ok', async (it) => {
    await family(it);
    await it.delete(ConfigMap, 'parent', { propagationPolicy });
    for (const name of ['parent', 'child', 'grandchild']) await it.gone(ConfigMap, name);
    await eventually(async () => (await it.find(ConfigMap, 'shared')).metadata.ownerReferences.length === 1);
    await it.get(ConfigMap, 'shared');
  });
}

contract('the collector orphans', 'done, ok, ok', async (it) => {
  await family(it);
  await it.delete(ConfigMap, 'parent', { propagationPolicy: 'Orphan' });
  await it.gone(ConfigMap, 'parent');
  await it.get(ConfigMap, 'child');
  await it.get(ConfigMap, 'shared');
});

contract('a namespace takes its objects with it', 'ok, done, absent', async (it) => {
  await it.create(ConfigMap);
  await it.delete(Namespace, it.namespace);
  await it.gone(Namespace, it.namespace);
  await it.get(ConfigMap);
});

test('each built-in kind has the plural and the scope that the server gives it', async (t) => {
  for (const { apiVersion, kind, plural, namespaced } of Object.values(kinds)) {
    const { resources } = await cluster.request({ path: apiVersion === 'v1' ? '/api/v1' : `/apis/${apiVersion}` });
    t.like(resources.find(({ name }) => name === plural) ?? {}, { kind, namespaced }, kind);
  }
});
