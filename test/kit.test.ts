import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, readFileSync } from 'node:fs';
import { request } from 'node:https';
import { connect } from 'node:net';
import { text } from 'node:stream/consumers';
import test from 'ava';
import { ConfigMap, Secret } from 'kube-troupe';
import { type Cluster, crashTest, eventually, type FaultProxy, isWrite, startCluster } from 'kube-troupe/testing';
import { parse } from 'yaml';
import { KubeClient } from '../src/kube/client/client.js';
import { isAlive } from './support/processes.js';

let cluster: Cluster;
test.before(async () => {
  cluster = await startCluster();
});
test.after.always(() => cluster?.stop());

/** A ServiceAccount that may do anything in a fresh namespace, behind a proxy of its own. */
async function proxied(t) {
  const namespace = await cluster.namespace();
  await cluster.apply(
    `
apiVersion: v1
kind: ServiceAccount
metadata: { name: user }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: { name: user }
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin }
subjects: [{ kind: ServiceAccount, name: user, namespace: ${namespace} }]`,
    { namespace },
  );
  const proxy = await cluster.startProxy();
  const client = await KubeClient.load({
    kubeconfig: await cluster.kubeconfigFor({ namespace, name: 'user' }, proxy.url),
  });
  client.identity.userAgent = 'troupe/0 member=m shard=3 epoch=7';
  t.teardown(() => client.close());
  const path = `/api/v1/namespaces/${namespace}/configmaps`;
  await eventually(() => client.request({ path }));
  const create = (name: string, query = {}) =>
    client.request({ method: 'POST', path, query, body: { metadata: { name } }, retries: 0 });
  const exists = async (name: string) => Boolean(await cluster.get(ConfigMap, { namespace, name }));
  return { namespace, proxy, client, path, create, exists };
}

test('YAML applies as kubectl reads it, with a byte-order mark, CRLF and empty documents', async (t) => {
  const namespace = await cluster.namespace();
  const yaml =
    '---\n# none\n---\napiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\nimmutable: yes\ndata:\n  day: 2024-01-02\n';
  await cluster.apply(`\uFEFF${yaml.replaceAll('\n', '\r\n')}`, { namespace });
  t.like(await cluster.list(ConfigMap, { namespace }), [{ immutable: true, data: { day: '2024-01-02' } }]);
  await t.throwsAsync(cluster.apply('a: 1\n---\na: [\n'), { message: /^YAML document 2:/ });
  await t.throwsAsync(cluster.apply('a: 1'), { message: /needs apiVersion, kind and metadata/ });
});

test('the audit log tells writes from dry runs and reads the user agent', async (t) => {
  const { namespace, create } = await proxied(t);
  await create('dry', { dryRun: 'All' });
  await create('real');
  const writes = await cluster.writes({ namespace });
  t.is(writes.length, 1);
  t.like(writes[0], {
    verb: 'create',
    resource: 'configmaps',
    name: 'real',
    code: 201,
    member: 'm',
    shard: 3,
    epoch: 7,
  });
  t.true(writes[0].received < writes[0].completed);
  t.like(await cluster.audit({ namespace, dryRun: true }), [{ name: 'dry' }]);
});

test('a match with a misspelt field is refused, since it would match nothing', async (t) => {
  const proxy = await cluster.startProxy();
  const match = { namspace: 'shop' };
  for (const use of [
    () => cluster.audit(match),
    () => cluster.writes(match),
    () => cluster.statuses(match),
    () => proxy.hold(match),
    () => proxy.stallWatches(match),
    () => proxy.cutWatches(match),
  ]) {
    await t.throwsAsync(async () => use(), { message: /unknown key "namspace"; did you mean "namespace"\?/ });
  }
});

test('a held write lands when it is released, though its client is gone', async (t) => {
  const { proxy, client, create, exists } = await proxied(t);
  const hold = proxy.hold(isWrite);
  const sent = create('late');
  await hold.hit();
  proxy.cut();
  client.close();
  await t.throwsAsync(sent);
  t.false(await exists('late'));
  t.like(await hold.release(), [{ code: 201 }]);
  t.true(await exists('late'));
});

test('the proxy refuses a write, loses a reply, and reports only writes that the server took', async (t) => {
  const { proxy, create, exists } = await proxied(t);
  proxy.reply({ verb: 'create' }, { code: 429, retryAfter: 2 }, { times: 1 });
  proxy.loseReply({ verb: 'create' }, { times: 1 });
  const written: string[] = [];
  proxy.afterWrite(({ body }) => written.push(JSON.parse(body).metadata.name));

  t.like(await t.throwsAsync(create('refused')), { code: 429, reason: 'TooManyRequests', retryAfter: 2000 });
  await t.throwsAsync(create('lost'));
  t.like(await t.throwsAsync(create('lost')), { code: 409 });
  t.deepEqual([await exists('refused'), await exists('lost'), written], [false, true, ['lost']]);
});

test('a watch streams, stalls and is cut', async (t) => {
  const { proxy, client, path, create } = await proxied(t);
  let events = '';
  const watch = client.text({ path, query: { watch: true }, retries: 0, onText: (text) => (events += text) });
  await create('first');
  await eventually(() => events.includes('first'));

  const resume = proxy.stallWatches({ resource: 'configmaps' });
  await create('second');
  await create('third');
  t.false(events.includes('second'));
  resume();
  await eventually(() => events.includes('second'));
  t.is(proxy.cutWatches(), 1);
  await t.throwsAsync(watch);
});

test('a partition delays a request until it heals', async (t) => {
  const { proxy, client, path, create, exists } = await proxied(t);
  proxy.partition();
  const sent = create('delayed');
  await t.throwsAsync(client.request({ path, timeout: 100, retries: 0 }));
  t.false(await exists('delayed'));
  proxy.heal();
  await sent.catch(() => {});
  t.true(await eventually(() => exists('delayed')));
});

test('HTTP/1.1 goes through the proxy, with repeated impersonation headers kept apart', async (t) => {
  const proxy: FaultProxy = await cluster.startProxy();
  const { token } = parse(readFileSync(cluster.kubeconfig, 'utf8')).users[0].user;
  const headers = {
    authorization: `Bearer ${token}`,
    'content-type': 'application/json',
    'Impersonate-User': 'someone',
    'Impersonate-Group': ['a', 'b'],
    'Impersonate-Extra-troupe.dev%2fepoch': '4',
  };
  const url = `${proxy.url}/apis/authentication.k8s.io/v1/selfsubjectreviews`;
  const sent = request(url, { method: 'POST', headers, ca: readFileSync(cluster.tls.caFile) }).end('{}');
  const [reply] = await once(sent, 'response');
  t.deepEqual(JSON.parse(await text(reply)).status.userInfo, {
    username: 'someone',
    groups: ['a', 'b', 'system:authenticated'],
    extra: { 'troupe.dev/epoch': ['4'] },
  });
});

test('the NATS proxy relays, and cuts', async (t) => {
  const proxy = await cluster.startNatsProxy();
  const socket = connect(Number(new URL(proxy.url).port), '127.0.0.1');
  t.regex(String((await once(socket, 'data'))[0]), /^INFO /);
  proxy.cut();
  await once(socket, 'close');
});

test('a process and a folder do not outlive a parent that is killed', async (t) => {
  const script = `
    import { Child, scratchFolder } from '${import.meta.resolve('../src/testing/processes/child.js')}';
    const child = new Child('sleep', ['600']);
    child.kill('SIGSTOP');
    console.log(JSON.stringify([child.pid, scratchFolder().path]));`;
  const parent = spawn(process.execPath, ['--input-type=module', '-e', script]);
  const [pid, folder] = JSON.parse((await once(parent.stdout, 'data'))[0]);
  t.true(isAlive(pid) && existsSync(folder));
  parent.kill('SIGKILL');
  await eventually(() => !isAlive(pid) && !existsSync(folder));
});

test('a timeout shows the last failure', async (t) => {
  let calls = 0;
  const check = () => (calls++ ? new Promise(() => {}) : Promise.reject(new Error('two copies, not three')));
  await t.throwsAsync(eventually(check, { timeout: 50 }), { message: /after 50 ms: two copies, not three/ });
});

async function crashPair(group: string, data: object, timeout?: number) {
  await cluster.install({ controllers: new URL(import.meta.resolve('./fixtures/crashing.js')), group });
  const create = async ({ namespace }) => {
    const metadata = { namespace, name: 'pair', labels: { pair: group } };
    const object = await cluster.apply({ apiVersion: 'v1', kind: 'ConfigMap', metadata, data });
    await cluster.waitForState('pair', object.metadata, 'ready', { group });
  };
  return crashTest(cluster, { group, steps: [create], compare: [Secret], env: { PAIR_GROUP: group }, timeout });
}

test('the crash test kills a controller after each of its writes', async (t) => {
  const { crashes } = await crashPair('careful', {});
  t.deepEqual(crashes, ['create secrets <run>/first', 'create secrets <run>/second']);
});

test('the crash test names the write after which a careless controller goes wrong', async (t) => {
  const error = await t.throwsAsync(crashPair('careless', { careless: 'yes' }, 5000));
  t.regex(error.message, /^step 1 failed after a crash at write 1 \(create secrets <run>\/first\)[^]*name: 'second'/);
});
