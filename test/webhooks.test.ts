/** Webhooks and their certificates, called by a real API server. */
import { readFileSync } from 'node:fs';
import { request } from 'node:https';
import { text } from 'node:stream/consumers';
import { connect } from 'node:tls';
import test from 'ava';
import {
  ConfigMap,
  EndpointSlice,
  MutatingWebhookConfiguration,
  Secret,
  ValidatingWebhookConfiguration,
} from 'kube-troupe';
import { admit, eventually, startCluster } from 'kube-troupe/testing';
import { issue } from '../src/admission/certificates/issue.js';
import { merged } from '../src/testing/memory/documents.js';
import { Blob, frozen, frozenStatus } from './fixtures/gates.js';
import { keepWriting } from './support/keep-writing.js';
import { startTroupe } from './support/troupe-command.js';

const HOME = 'troupe-system';
const GATES = { controllers: 'test/fixtures/gates.js' };
let cluster;
let replicas;
let namespace;
let count = 0;

const start = (options = {}) => cluster.startReplica({ args: ['--shards', '2'], ...options });
const tlsOf = async (group = 'troupe') =>
  (await cluster.get(Secret, { namespace: HOME, name: `${group}-webhooks-tls` })).data;
const map = (data, gate = 'stamp', where = namespace) => ({
  apiVersion: 'v1',
  kind: 'ConfigMap',
  metadata: { name: `m${++count}`, namespace: where, labels: { gate } },
  data,
});
const secret = (name, stringData, where = namespace) => ({
  apiVersion: 'v1',
  kind: 'Secret',
  metadata: { name, namespace: where },
  stringData,
});
const account = (gate) => ({
  apiVersion: 'v1',
  kind: 'ServiceAccount',
  metadata: { name: `a${++count}`, namespace, labels: { gate } },
});

/** Every distinct bundle of the group's configurations. */
async function bundlesOf(group = 'troupe') {
  const kinds = [MutatingWebhookConfiguration, ValidatingWebhookConfiguration];
  const found = await Promise.all(kinds.map((kind) => cluster.get(kind, { name: `${group}-webhooks` })));
  return [...new Set(found.flatMap(({ webhooks = [] }) => webhooks.map(({ clientConfig }) => clientConfig.caBundle)))];
}

function servedBy({ webhookAddress }): Promise<string> {
  const [host, port] = webhookAddress.split(':');
  return new Promise((resolve, reject) => {
    const socket = connect({ host, port, rejectUnauthorized: false }, () => {
      resolve(socket.getPeerX509Certificate().toString());
      socket.end();
    }).on('error', reject);
  });
}

/** The kit's client would try a 500 again, and hide it. */
const createOnce = (object, plural) =>
  cluster.request({
    method: 'POST',
    path: `/api/v1/namespaces/${namespace}/${plural}`,
    query: { dryRun: 'All' },
    body: object,
    retries: 0,
  });

test.before(async () => {
  cluster = await startCluster();
  const schema = { openAPIV3Schema: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true } };
  await cluster.apply({
    apiVersion: 'apiextensions.k8s.io/v1',
    kind: 'CustomResourceDefinition',
    metadata: { name: 'blobs.free.troupe.dev' },
    spec: {
      group: Blob.group,
      scope: 'Namespaced',
      names: { kind: 'Blob', plural: 'blobs' },
      versions: [{ name: 'v1', served: true, storage: true, schema, subresources: { status: {} } }],
    },
  });
  await cluster.install(GATES);
  replicas = await Promise.all([start(), start(), start()]);
  namespace = await cluster.namespace();
});
test.after.always(() => cluster?.stop());

test.serial('three replicas that start at once end with one CA, which applying again does not blank', async (t) => {
  const tls = await tlsOf();
  t.deepEqual(await bundlesOf(), [tls['ca.crt']]);
  t.deepEqual(await Promise.all(replicas.map(servedBy)), Array(3).fill(atob(tls['tls.crt'])));
  t.is(replicas.flatMap(({ logs }) => logs).filter(({ message }) => /^made a certificate/.test(message)).length, 1);
  const before = await cluster.writes({ resource: 'mutatingwebhookconfigurations' });
  await cluster.install(GATES);
  t.deepEqual([await bundlesOf(), await tlsOf()], [[tls['ca.crt']], tls]);
  t.deepEqual(await cluster.writes({ resource: 'mutatingwebhookconfigurations' }), before);

  const blank = [{ op: 'remove', path: '/webhooks/0/clientConfig/caBundle' }];
  await cluster.patch(ValidatingWebhookConfiguration, { name: 'troupe-webhooks' }, blank);
  await eventually(async () => (await bundlesOf()).join() === tls['ca.crt']);
  await eventually(() =>
    createOnce(secret('checked', { password: 'abcde' }), 'secrets').catch(({ code }) => code === 403),
  );
});

test.serial('mutate changes, adds and removes, and what it does not know passes through', async (t) => {
  const stored = await cluster.create(map({ word: 'hi', scratch: 'x', other: 'kept' }));
  t.deepEqual([stored.data, stored.metadata.labels['example.com/checked']], [{ word: 'HI', other: 'kept' }, 'yes']);
  const spec = { big: 9007199254740993n, 'a/b~c': null, list: [{ big: 9007199254740995n }] };
  const blob = await cluster.create({
    apiVersion: Blob.apiVersion,
    kind: 'Blob',
    metadata: { name: 'b', namespace },
    spec,
  });
  t.deepEqual(blob.spec, { ...spec, list: [{ first: true }, ...spec.list] });
});

test.serial('a denial names its fields in kubectl, and a warning says who did what', async (t) => {
  const { metadata } = await cluster.create(map({ tell: 'first', keep: 'yes' }));
  const patch = (data, ...more) =>
    cluster.kubectl('-n', namespace, 'patch', 'configmap', metadata.name, '-p', JSON.stringify({ data }), ...more);
  const { stderr } = await t.throwsAsync(patch({ low: '11', high: '12', tell: 'second' }, '--dry-run=server'));
  t.regex(
    stderr,
    /^Warning: admin UPDATE dry=true old=first\nThe ConfigMap "m\d+" is invalid: \n\* data\.low: at most 10\n\* data\.high: at most 10/,
  );
  await t.throwsAsync(cluster.delete(ConfigMap, metadata), {
    code: 403,
    message: /"stamp\.troupe\.troupe\.dev" denied the request: it must be kept/,
  });
});

test.serial(
  "selectors and match conditions hold, and the group's own namespace and kube-system are left out",
  async (t) => {
    for (const object of [
      map({ low: '11' }, 'other'),
      map({ low: '11' }, 'stamp', HOME),
      map({ low: '11' }, 'stamp', 'kube-system'),
    ]) {
      await cluster.create(object);
    }
    await cluster.create(secret('free', { password: 'letmein' }));
    const refusing = await cluster.namespace({ labels: { pods: 'refused' } });
    const pod = (where) => ({
      apiVersion: 'v1',
      kind: 'Pod',
      metadata: { name: 'p', namespace: where },
      spec: { containers: [{ name: 'c', image: 'c' }] },
    });
    for (const where of [namespace, refusing])
      await cluster.apply({
        apiVersion: 'v1',
        kind: 'ServiceAccount',
        metadata: { name: 'default', namespace: where },
      });
    await cluster.create(pod(namespace));
    await t.throwsAsync(cluster.create(pod(refusing)), { message: /no Pods here/ });
  },
);

test.serial("a webhook on Pods in the group's namespace is not asked about the group's own", async (t) => {
  await cluster.apply({ apiVersion: 'v1', kind: 'ServiceAccount', metadata: { name: 'other', namespace: HOME } });
  const create = (serviceAccountName) =>
    cluster.create({
      apiVersion: 'v1',
      kind: 'Pod',
      metadata: { name: serviceAccountName, namespace: HOME, labels: { gate: 'home' } },
      spec: { serviceAccountName, containers: [{ name: 'c', image: 'c' }] },
    });
  await create('troupe');
  await t.throwsAsync(create('other'), { message: /no Pods at home/ });
});

test.serial('a handler that throws or hangs fails only its request, as its failure policy says', async (t) => {
  const hanging = t.throwsAsync(createOnce(map({ do: 'hang' }), 'configmaps'), {
    message: /mutate took more than 1800 ms/,
  });
  await t.throwsAsync(createOnce(map({ do: 'throw' }), 'configmaps'), { message: /mutate of stamp failed: it broke/ });
  t.is((await cluster.create(map({ word: 'a' }))).data.word, 'A');
  await Promise.all([
    hanging,
    ...['throw', 'hang'].map((what) => createOnce(map({ do: what }, 'lenient'), 'configmaps')),
  ]);
  const metrics = (
    await Promise.all(replicas.map(async ({ address }) => (await fetch(`http://${address}/metrics`)).text()))
  ).join('');
  const failures = metrics.matchAll(
    /^controller_runtime_webhook_requests_total\{webhook="\/mutate\/stamp",code="500"} (\d+)/gm,
  );
  t.is(
    [...failures].reduce((sum, [, value]) => sum + Number(value), 0),
    2,
  );
  t.regex(metrics, /^controller_runtime_webhook_latency_seconds_count\{webhook="\/validate\/stamp"} [1-9]/m);
});

test.serial('secret values stay out of denials, warnings and logs', async (t) => {
  await cluster.create(secret('db', { password: 'hunter22' }));
  const said = [(await t.throwsAsync(cluster.create(secret('checked', { password: 'hunter22' })))).message];
  for (const then of ['deny', 'throw']) {
    const args = ['--from-literal=secret=db', `--from-literal=then=${then}`];
    const { metadata } = await cluster.create(map({}, 'none'));
    await cluster.kubectl('-n', namespace, 'create', 'configmap', then, ...args);
    said.push(
      (await t.throwsAsync(cluster.kubectl('-n', metadata.namespace, 'label', 'configmap', then, 'gate=stamp'))).stderr,
    );
  }
  for (const text of said) t.regex(text, /\[redacted]/);
  await eventually(() =>
    replicas.some(({ logs }) => logs.some(({ message }) => message === 'the password is [redacted]')),
  );
  t.notRegex(JSON.stringify([said, replicas.map(({ logs }) => logs)]), /hunter22|aHVudGVyMjI/);
});

test.serial('reads come from the cache, and live ones from the API server', async (t) => {
  const gets = async (name) => (await cluster.audit({ verb: 'get', resource: 'secrets', name })).length;
  const before = await gets('db');
  for (let turn = 0; turn < 12; turn++) await cluster.create(map({ secret: 'db' }));
  t.true((await gets('db')) - before <= replicas.length);
  await t.throwsAsync(cluster.create(map({ secret: 'absent' })), { message: /no such Secret/ });
  t.is(await gets('absent'), 1);
});

test.serial('a webhook on a subresource admits writes to that, and no others', async (t) => {
  const kubectl = (...args) => cluster.kubectl('-n', namespace, ...args);
  await kubectl('create', 'deployment', 'app', '--image=app', '--replicas=1');
  await kubectl('scale', 'deployment/app', '--replicas=3');
  t.is(await kubectl('get', 'deployment/app', '-o', 'jsonpath={.spec.replicas}'), '4');
  await t.throwsAsync(kubectl('scale', 'deployment/app', '--replicas=9'), { message: /too sudden/ });
  await kubectl('run', 'precious', '--image=app');
  const body = { apiVersion: 'policy/v1', kind: 'Eviction', metadata: { name: 'precious' } };
  const path = `/api/v1/namespaces/${namespace}/pods/precious/eviction`;
  await t.throwsAsync(cluster.request({ method: 'POST', path, body }), { message: /precious must stay/ });
});

test.serial('a request that is malformed or too large is refused before it is read', async (t) => {
  const ca = atob((await tlsOf())['ca.crt']);
  const post = (path, body, headers = {}, method = 'POST') =>
    new Promise((resolve, reject) => {
      const sent = request(
        `https://${replicas[0].webhookAddress}${path}`,
        { method, ca, headers, agent: false },
        async (reply) => resolve(`${reply.statusCode} ${await text(reply)}`),
      ).on('error', reject);
      if (body === undefined) sent.flushHeaders();
      else sent.end(body);
    });
  const review = (request) => JSON.stringify({ kind: 'AdmissionReview', request });
  const sound = { uid: 'u', operation: 'CREATE', userInfo: {}, namespace, object: map({}) };
  t.regex(await post('/validate/stamp', review(sound)), /^200 .*"allowed":true/);
  t.is(await post('/validate/stamp', '{"password": hunter22'), '400 the body is not JSON');
  t.is(await post('/validate/stamp', '['.repeat(1_000_000)), '400 the body is not JSON');
  t.is(await post('/validate/stamp', review({ ...sound, object: 7 })), '400 the review is not valid at request.object');
  t.is(await post('/validate/stamp', review({ ...sound, object: secret('s', {}) })), '400 stamp admits only ConfigMap');
  t.is(
    await post('/validate/stamp', undefined, { 'content-length': 8_000_000 }),
    '413 a review has at most 7340032 bytes',
  );
  t.regex(await post('/validate/other', '{}'), /^404/);
  t.regex(await post('/validate/stamp', '', {}, 'GET'), /^405/);
});

test.serial("a child that the group's own webhook mutates comes to rest", async (t) => {
  const { metadata } = await cluster.create(map({ word: 'hi' }, 'parent'));
  await cluster.waitForState('parent', metadata, 'ready');
  const child = { namespace, name: `${metadata.name}-child` };
  t.deepEqual((await cluster.get(ConfigMap, child)).data, { word: 'HI' });
  for (let turn = 0; turn < 3; turn++) t.is((await cluster.poke('parent', metadata)).state, 'ready');
  t.is((await cluster.writes(child)).length, 1);
  await cluster.patch(ConfigMap, child, { data: { word: 'spoilt' } });
  await eventually(async () => (await cluster.get(ConfigMap, child)).data.word === 'HI');
});

const frozenBlob = (gate = 'frozen') =>
  cluster.create({
    apiVersion: Blob.apiVersion,
    kind: 'Blob',
    metadata: {
      name: `b${++count}`,
      namespace,
      labels: { gate },
      annotations: { 'troupe.dev/owner-key': 'a/b' },
      finalizers: ['troupe.dev/own', 'example.com/other'],
      ownerReferences: [{ apiVersion: 'v1', kind: 'Pod', name: 'p', uid: 'u' }],
    },
    spec: { list: [] },
  });

test.serial('an update that only lets a deletion finish is not sent to a webhook, and any other is', async (t) => {
  const [{ metadata: live }, { metadata: going }, { metadata: watched }] = await Promise.all(
    [undefined, undefined, 'watchful'].map(frozenBlob),
  );
  for (const ref of [going, watched]) await cluster.delete(Blob, ref);
  const OWN = `system:serviceaccount:${HOME}:troupe`;
  const COLLECTOR = 'system:kube-controller-manager';
  const released = { finalizers: ['example.com/other'] };
  const unlinked = { annotations: { 'troupe.dev/owner-key': null } };
  const cases = [
    [true, going, { metadata: released }],
    [true, going, { metadata: { finalizers: null } }],
    [true, going, { metadata: { annotations: { 'troupe.dev/orphaning': going.uid } } }],
    [true, going, { status: { phase: 'Going' } }],
    [true, going, { metadata: { annotations: { 'event.troupe.dev/a': 'b' } } }, OWN],
    [true, live, { metadata: { ownerReferences: null } }, COLLECTOR],
    [true, live, { metadata: unlinked }, OWN],
    [false, going, { metadata: released, spec: { more: 1 } }],
    [false, going, { metadata: released, spec: null }],
    [false, going, { metadata: released, extra: 1 }],
    [false, going, { metadata: { ...released, labels: { more: 'yes' } } }],
    [false, going, { metadata: { ...released, annotations: { more: 'yes' } } }, OWN],
    [false, going, { metadata: { annotations: { 'event.troupe.dev/a': 'b' } } }],
    [false, going, { metadata: { ownerReferences: null } }],
    [false, live, { metadata: released }],
    [false, live, { metadata: unlinked }],
    [false, live, { status: { phase: 'Going' } }],
    [false, live, { spec: { more: 1 } }, COLLECTOR],
  ];
  const send = ({ name }, body, username = 'admin') =>
    cluster.kubectl(
      ...['-n', namespace, 'patch', 'blob', name, '--type=merge', '--dry-run=server', '-p', JSON.stringify(body)],
      ...['--as', username, '--as-group', 'system:masters', ...(body.status ? ['--subresource=status'] : [])],
    );
  const calls = async () =>
    (await Promise.all(replicas.map(async ({ address }) => (await fetch(`http://${address}/metrics`)).text())))
      .join('')
      .match(/^controller_runtime_webhook_requests_total.*frozen.*/gm);
  for (const [passes, ref, patch, username] of cases) {
    const about = JSON.stringify([ref.name, patch, username]);
    const before = await calls();
    if (passes) await send(ref, patch, username);
    else await t.throwsAsync(send(ref, patch, username), { message: /it is frozen|mutate of frozen failed/ }, about);
    if (passes) t.deepEqual(await calls(), before, about);
    const old = await cluster.get(Blob, ref);
    const options = { old, user: { username: username ?? 'admin' } };
    const admitted = await admit(patch.status ? frozenStatus : frozen, merged(old, patch), options).catch(() => ({}));
    t.is(Boolean(admitted.allowed), passes, about);
  }
  await t.throwsAsync(send(watched, { metadata: released }), { message: /it is frozen/ });
});

test.serial('steady writes see no error across a rolling restart and a rotation of the CA', async (t) => {
  const first = await tlsOf();
  const stop = keepWriting(() => createOnce(map({ word: 'a' }), 'configmaps'));
  await cluster.kubectl('-n', HOME, 'annotate', 'secret', 'troupe-webhooks-tls', 'troupe.dev/rotate=now');
  await eventually(async () => atob((await bundlesOf())[0]).split('BEGIN').length === 3);
  for (const [index, old] of [...replicas].entries()) {
    replicas[index] = await start({ args: ['--webhook-cert-lifetime', '1m'] });
    t.is((await old.stop()).code, 0);
  }
  const last = await eventually(async () => {
    const tls = await tlsOf();
    return tls['ca.crt'] !== first['ca.crt'] && (await bundlesOf()).join() === tls['ca.crt'] && tls;
  });
  // Only a new connection shows that the new certificate is trusted, and a replica that leaves ends its own.
  await replicas.shift().stop();
  const { errors, writes } = await stop();
  t.deepEqual(errors, []);
  t.true(writes > 100);
  t.deepEqual(await Promise.all(replicas.map(servedBy)), Array(2).fill(atob(last['tls.crt'])));
  await Promise.all(replicas.map((replica) => replica.stop()));
});

test.serial('while no replica runs, a deletion can still finish', async (t) => {
  const [{ metadata }] = (await cluster.list(Blob)).filter(
    (it) => it.metadata.deletionTimestamp && it.metadata.labels.gate === 'frozen',
  );
  await cluster.patch(Blob, metadata, { metadata: { finalizers: null } });
  t.falsy(await cluster.get(Blob, metadata));
  await t.throwsAsync(createOnce(map({}), 'configmaps'), { message: /failed calling webhook "stamp\./ });
  await cluster.delete(ValidatingWebhookConfiguration, { name: 'troupe-webhooks' });
});

const ONLY = 'test/fixtures/only-webhook.js';

test('a module with only a webhook takes no Lease, and its certificate is renewed before it ends', async (t) => {
  await cluster.install({ controllers: ONLY, group: 'short' });
  const replica = await start({ group: 'short', args: ['--webhook-cert-lifetime', '15s'] });
  const first = await servedBy(replica);
  await eventually(
    async () => (await createOnce(account('accounts'), 'serviceaccounts')).automountServiceAccountToken === false,
  );
  await eventually(async () => (await servedBy(replica)) !== first);
  t.deepEqual(await cluster.shards('short'), []);
});

/** Installs a group of its own that admits accounts with its name as their label. */
async function installAs(group, ...flags) {
  const { stdout } = await startTroupe(['manifests', '--controllers', ONLY, '--group', group, ...flags], {
    GATE: group,
  }).done;
  await cluster.apply(stdout);
  return {
    start: (args, env) =>
      start({ controllers: ONLY, group, args: [...flags, ...args], env: { GATE: group, ...env }, wait: false }),
    admits: async () => (await createOnce(account(group), 'serviceaccounts')).automountServiceAccountToken === false,
  };
}

test('replicas with different URLs each register theirs once, and share one certificate', async (t) => {
  const group = await installAs('moved');
  const first = await group.start([]);
  await first.ready();
  t.true(await group.admits());
  const urlOf = async () =>
    (await cluster.get(MutatingWebhookConfiguration, { name: 'moved-webhooks' })).webhooks[0].clientConfig.url;
  const url = new URL(await urlOf()).origin.replace('127.0.0.1', 'localhost');
  await (await group.start(['--webhook-url', url])).ready();
  await eventually(group.admits);
  t.is(await urlOf(), `${url}/mutate/accounts`);
  t.true((await cluster.writes({ name: 'moved-webhooks' })).filter(({ code }) => code === 200).length <= 6);
});

test('a replica whose certificate never comes says so, runs no controller, and still stops', async (t) => {
  const options = { ...GATES, group: 'waiting', args: ['--webhook-cert-secret', 'never'] };
  const { stdout } = await startTroupe([
    'manifests',
    '--controllers',
    GATES.controllers,
    '--group',
    'waiting',
    ...options.args,
  ]).done;
  await cluster.apply(
    stdout
      .split('---\n')
      .filter((document) => !/^kind: \w+WebhookConfiguration$/m.test(document))
      .join('---\n'),
  );
  const replica = await start({ ...options, wait: false });
  await eventually(() => replica.logs.some(({ message }) => /never does not exist/.test(message)));
  t.false(replica.logs.some(({ message }) => message === 'active'));
  t.is((await replica.stop()).code, 0);
});

test("someone else's certificate is served once it exists, and reloaded when it and its CA change", async (t) => {
  const group = await installAs('outside', '--webhook-cert-secret', 'from-issuer');
  const replica = await group.start([]);
  await eventually(() =>
    replica.logs.some(({ message }) => /Secret troupe-system\/from-issuer does not exist/.test(message)),
  );
  t.is((await fetch(`http://${replica.address}/readyz`)).status, 503);
  const put = ({ cert, key, ca }) =>
    cluster.apply(secret('from-issuer', { 'tls.crt': cert, 'tls.key': key, 'ca.crt': ca }, HOME));
  const read = (file) => readFileSync(file, 'utf8').replaceAll('\n', '\r\n');
  await put({
    cert: read(cluster.tls.certFile),
    key: read(cluster.tls.keyFile),
    ca: `\uFEFF# the issuer\r\n${read(cluster.tls.caFile)}`,
  });
  await replica.ready();
  t.true(await group.admits());
  const next = await issue(['127.0.0.1'], 86_400_000);
  await put(next);
  await eventually(async () => (await servedBy(replica)) === next.cert);
  t.regex(
    atob((await bundlesOf('outside'))[0]),
    RegExp(`END CERTIFICATE-----\n${next.ca.slice(0, 60).replaceAll('+', '\\+')}`),
  );
  t.deepEqual(await cluster.writes({ name: 'from-issuer' }), []);
});

test('through its Service, a replica that is told to stop serves until the endpoints have dropped it', async (t) => {
  const group = await installAs('routed');
  const replica = await group.start([], { TROUPE_WEBHOOK_URL: '', POD_NAME: 'pod-1' });
  await replica.ready();
  // There is no kube-proxy, and an endpoint cannot be on loopback. The API server still checks the Service's name.
  const metadata = { name: 'routed-webhooks', namespace: HOME };
  await cluster.kubectl('-n', HOME, 'delete', 'service', metadata.name);
  await cluster.create({
    apiVersion: 'v1',
    kind: 'Service',
    metadata,
    spec: { type: 'ExternalName', externalName: 'localhost' },
  });
  const port = {
    op: 'replace',
    path: '/webhooks/0/clientConfig/service/port',
    value: Number(replica.webhookAddress.split(':')[1]),
  };
  await cluster.patch(MutatingWebhookConfiguration, metadata, [port]);
  await eventually(group.admits);
  await cluster.create({
    apiVersion: EndpointSlice.apiVersion,
    kind: 'EndpointSlice',
    metadata: { ...metadata, labels: { 'kubernetes.io/service-name': metadata.name } },
    addressType: 'IPv4',
    endpoints: [{ addresses: ['192.0.2.1'], conditions: { ready: true }, targetRef: { kind: 'Pod', name: 'pod-1' } }],
  });
  replica.kill('SIGTERM');
  await eventually(
    async () => (await cluster.audit({ verb: 'list', resource: 'endpointslices', member: replica.member })).length > 12,
  );
  t.is((await fetch(`http://${replica.address}/readyz`)).status, 503);
  t.true(await group.admits());
  await cluster.delete(EndpointSlice, metadata);
  t.is((await replica.exited).code, 0);
  t.false(replica.logs.some(({ level }) => level === 'warn'));
});
