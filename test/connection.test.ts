import { execFile } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { constants, createSecureServer } from 'node:http2';
import { createServer as createHttps, request as requestHttps } from 'node:https';
import { connect, createServer as createTcp } from 'node:net';
import { networkInterfaces } from 'node:os';
import { join } from 'node:path';
import { pipeline } from 'node:stream';
import { promisify } from 'node:util';
import test from 'ava';
import { ConfigMap, createReader, CustomResourceDefinition, Namespace, Secret, subscribeStatus } from 'kube-troupe';
import { SyncSecretDefinition } from 'kube-troupe/secret-sync';
import { eventually, isWrite, startCluster } from 'kube-troupe/testing';
import { parse, stringify } from 'yaml';
import { KubeClient } from '../src/kube/client/client.js';
import { gateOf } from '../src/leader/fence/gate.js';
import { dryRunTenure } from '../src/leader/shards/tenure.js';
import { certificate } from './support/certificates.js';
import { LAB, startLab } from './support/lab.js';
import { scene, secret } from './support/secret-sync.js';

const controllers = ['secret-sync', LAB];
const CRD = { name: 'syncsecretdefinitions.access-manager.io' };
let cluster, replica, proxy, admin;

test.before(async () => {
  // The server then sends GOAWAY after one request in fifty.
  cluster = await startCluster({ apiServerArgs: ['--goaway-chance=0.02'] });
  admin = parse(readFileSync(cluster.kubeconfig, 'utf8'));
});
test.after.always(() => cluster?.stop());

test.serial(
  'with NATS down and a CRD missing at start, the other controllers work, and both can come later',
  async (t) => {
    await cluster.install({ controllers });
    await cluster.delete(CustomResourceDefinition, CRD);
    await eventually(async () => !(await cluster.get(CustomResourceDefinition, CRD)));
    await cluster.nats.stop();
    proxy = await cluster.startProxy();
    replica = await cluster.startReplica({ proxy, args: ['--shards', '2', '--lease-duration', '3s'] });
    const lab = await startLab(cluster, { does: 'ensure' });
    await eventually(() => lab.get(Secret, 'password'));
    await cluster.install({ controllers });
    const it = await scene(cluster);
    await it.define();
    await it.holds(it.targets[0], 'first-value');
    t.is(replica.logs.filter(({ message }) => /NATS is not connected|install its CRD/.test(message)).length, 2);
    await cluster.nats.start();
    await it.reaches('ready');
  },
);

test.serial('work goes on when NATS is killed, and a subscriber catches up afterwards', async (t) => {
  const [kept, removed] = await Promise.all([scene(cluster), scene(cluster)]);
  await Promise.all([kept, removed].map((it) => it.define().then(() => it.reaches('ready'))));
  const subscription = await subscribeStatus({ nats: cluster.natsUrl, filter: { controller: 'secret-sync' } });
  const seen = new Map();
  const reading = (async () => {
    for await (const { name, state } of subscription) seen.set(name, state);
  })();
  await eventually(() => seen.get(kept.name) === 'ready' && seen.get(removed.name) === 'ready');
  await cluster.nats.stop();
  await cluster.delete(SyncSecretDefinition, { name: removed.name });
  await cluster.delete(Secret, kept.source);
  await kept.lacks(kept.targets[0]);
  await cluster.nats.start();
  t.true(await eventually(() => seen.get(kept.name) === 'waiting' && seen.get(removed.name) === 'gone'));
  await subscription.close();
  await reading;
});

test.serial('a restart of the API server is survived', async (t) => {
  const it = await scene(cluster);
  await it.define();
  await it.reaches('ready');
  await cluster.apiServer.restart();
  await it.set('after-restart');
  t.truthy(await it.holds(it.targets[0], 'after-restart'));
  t.deepEqual(await cluster.writes({ verb: 'delete', namespace: it.targets[0] }), []);
});

test.serial('after an expired watch, what changed, vanished or came back meanwhile is noticed', async (t) => {
  const [changed, vanished, reborn] = await Promise.all([scene(cluster), scene(cluster), scene(cluster)]);
  await Promise.all([changed, vanished, reborn].map((it) => it.define().then(() => it.reaches('ready'))));
  const isOurs = ({ verb, resource }) => verb === 'watch' && /secret/.test(resource);
  const expiry = proxy.reply(isOurs, { code: 410, reason: 'Expired' });
  const lists = proxy.hold(({ verb, resource }) => verb === 'list' && /secret/.test(resource));
  proxy.cutWatches(isOurs);
  await eventually(() => new Set(expiry.caught.map(({ resource }) => resource)).size === 2);
  await changed.set('while-blind');
  await cluster.delete(Secret, vanished.source);
  await cluster.delete(SyncSecretDefinition, { name: reborn.name });
  const second = await reborn.define();
  expiry.remove();
  await lists.release();
  await Promise.all([
    changed.holds(changed.targets[0], 'while-blind'),
    vanished.lacks(vanished.targets[0]),
    reborn.reaches('ready', {}, second),
  ]);
  t.not(cluster.statuses({ name: reborn.name, state: 'gone' })[0].uid, second.uid);
});

test.serial('429s, 500s and a lost reply make one copy and no more', async (t) => {
  const it = await scene(cluster);
  const toCopy = (request) => isWrite(request) && request.namespace === it.targets[0];
  proxy.reply(toCopy, { code: 429, retryAfter: 1 }, { times: 1 });
  proxy.reply(toCopy, { code: 500 }, { times: 2 });
  proxy.loseReply(toCopy, { times: 1 });
  await it.define();
  await it.reaches('ready');
  t.deepEqual(
    (await cluster.writes({ namespace: it.targets[0] })).map(({ code }) => code),
    [201, 409],
  );
});

test.serial('a CRD that is removed and comes back stops nothing', async (t) => {
  await cluster.delete(CustomResourceDefinition, CRD);
  await eventually(async () => !(await cluster.get(CustomResourceDefinition, CRD)));
  await (await startLab(cluster, { does: 'nothing' })).reaches('ready');
  await cluster.install({ controllers });
  const it = await scene(cluster);
  await it.define();
  t.truthy(await it.holds(it.targets[0], 'first-value'));
});

test('a list is read in pages, and starts over when its token expires', async (t) => {
  const namespace = await cluster.namespace();
  await cluster.apply(
    Array.from({ length: 501 }, (_, i) => ({
      apiVersion: 'v1',
      kind: 'ConfigMap',
      metadata: { name: `c${i}`, namespace },
    })),
  );
  const own = await cluster.startProxy();
  const expiry = own.reply(({ path }) => path.includes('continue='), { code: 410, reason: 'Expired' }, { times: 1 });
  const listed = await (await reader(t, { server: own.url })).list(ConfigMap, { namespace });
  t.deepEqual([listed.length, listed[500].kind, expiry.caught.length], [501, 'ConfigMap', 1]);

  const client = await KubeClient.load({ kubeconfig: cluster.kubeconfig });
  t.teardown(() => client.close());
  t.is((await client.list(ConfigMap, { namespace, maxBytes: 1e6 })).items.length, 501);
  await t.throwsAsync(client.list(ConfigMap, { namespace, maxBytes: 1e4 }), { message: /configmaps is too large/ });
});

let files = 0;
function write(text) {
  const path = join(cluster.folder, `file-${files++}`);
  writeFileSync(path, text);
  return path;
}

function kubeconfig(clusterFields = {}, user = admin.users[0].user) {
  const config = structuredClone(admin);
  Object.assign(config.clusters[0].cluster, clusterFields);
  config.users[0].user = user;
  return stringify(config);
}

async function reader(t, clusterFields?, user?) {
  const opened = await createReader({ kubeconfig: write(kubeconfig(clusterFields, user)) });
  t.teardown(opened.close);
  return opened;
}

async function listen(t, server) {
  await once(server.listen(0, '127.0.0.1'), 'listening');
  t.teardown(() => server.close().closeAllConnections());
  return server.address().port;
}

const home = async (opened) => (await opened.get(Namespace, { name: 'default' })).metadata.name;

test('a token file is read again after a 401', async (t) => {
  const tokenFile = write('expired\n');
  const opened = await reader(t, {}, { tokenFile });
  await t.throwsAsync(home(opened), { code: 401 });
  writeFileSync(tokenFile, `${admin.users[0].user.token}\n`);
  t.is(await home(opened), 'default');
});

test('an exec plugin runs again on a 401, and not for every request', async (t) => {
  const calls = write('');
  const plugin = write(`
    const fs = require('node:fs');
    fs.appendFileSync(process.argv[2], 'x');
    const token = fs.statSync(process.argv[2]).size === 1 ? 'expired' : process.env.TOKEN;
    console.log(JSON.stringify({ kind: 'ExecCredential', status: { token } }));`);
  const exec = {
    command: process.execPath,
    args: [plugin, calls],
    env: [{ name: 'TOKEN', value: admin.users[0].user.token }],
  };
  const opened = await reader(t, {}, { exec });
  t.deepEqual(await Promise.all([home(opened), home(opened), home(opened)]), ['default', 'default', 'default']);
  await home(opened);
  t.is(readFileSync(calls, 'utf8'), 'xx');
});

test('a client certificate, a path prefix, a TLS name and a server with HTTP/1.1 alone', async (t) => {
  const tls = {
    cert: readFileSync(cluster.tls.certFile),
    key: readFileSync(cluster.tls.keyFile),
    requestCert: true,
    rejectUnauthorized: false,
  };
  const seen = new Set();
  const front = createHttps(tls, (incoming, reply) => {
    const { socket, url, httpVersion } = incoming;
    seen.add(
      JSON.stringify([socket.remotePort, socket.servername, Boolean(socket.getPeerCertificate().subject), httpVersion]),
    );
    const headers = { authorization: `Bearer ${admin.users[0].user.token}` };
    if (!url.startsWith('/k8s/api/')) return reply.writeHead(500).end();
    requestHttps(cluster.url + url.slice(4), { headers, ca: readFileSync(cluster.tls.caFile) }, (answer) =>
      answer.pipe(reply),
    ).end();
  });
  const server = `https://127.0.0.1:${await listen(t, front)}/k8s/`;
  const user = { 'client-certificate': cluster.frontProxy.certFile, 'client-key': cluster.frontProxy.keyFile };
  const opened = await reader(t, { server, 'tls-server-name': 'localhost' }, user);
  t.deepEqual([await home(opened), await home(opened)], ['default', 'default']);
  t.deepEqual(
    [...seen].map((it) => JSON.parse(it).slice(1)),
    [['localhost', true, '1.1']],
    'on one kept connection',
  );
});

test('a proxy-url is used, with one tunnel for many requests', async (t) => {
  let tunnels = 0;
  const tunnel = createServer().on('connect', (_, socket) => {
    tunnels++;
    const upstream = connect(Number(new URL(cluster.url).port), '127.0.0.1', () =>
      socket.write('HTTP/1.1 200 OK\r\n\r\n'),
    );
    socket
      .on('error', () => {})
      .pipe(upstream.on('error', () => {}))
      .pipe(socket);
    t.teardown(() => upstream.destroy());
  });
  const opened = await reader(t, { 'proxy-url': `http://127.0.0.1:${await listen(t, tunnel)}` });
  t.deepEqual([await home(opened), await home(opened), tunnels], ['default', 'default', 1]);
});

const hasIpv6 = Object.values(networkInterfaces())
  .flat()
  .some(({ address }) => address === '::1');

(hasIpv6 ? test : test.skip)('a server may be an IPv6 literal', async (t) => {
  const relay = createTcp((socket) =>
    pipeline(socket, connect(Number(new URL(cluster.url).port), '127.0.0.1'), socket, () => {}),
  );
  await once(relay.listen(0, '::1'), 'listening');
  t.teardown(() => relay.close());
  t.is(
    await home(await reader(t, { server: `https://[::1]:${relay.address().port}`, 'tls-server-name': 'localhost' })),
    'default',
  );
});

(hasIpv6 ? test : test.skip)('an IPv6 address is found in a certificate, however it is spelled', async (t) => {
  const { cert, key } = certificate(cluster.folder, 'server', { extension: 'subjectAltName=IP:0:0:0:0:0:0:0:1' });
  const server = createSecureServer({ cert, key }, (_, reply) => reply.end('reached'));
  await once(server.listen(0, '::1'), 'listening');
  const fields = { server: `https://[::1]:${server.address().port}`, 'certificate-authority-data': btoa(cert) };
  const client = await KubeClient.load({ kubeconfig: write(kubeconfig(fields)) });
  t.teardown(() => (client.close(), server.close()));
  t.is(await client.text({ path: '/' }), 'reached');
});

test('a kubeconfig with a byte-order mark, CRLF and comments works, also for more requests than a connection carries', async (t) => {
  const path = write(`\ufeff# mine\n---\n${kubeconfig()}`.replaceAll('\n', '\r\n'));
  const client = await KubeClient.load({ kubeconfig: path });
  t.teardown(() => client.close());
  const all = await Promise.all(Array.from({ length: 250 }, () => client.get(Namespace, { name: 'default' })));
  t.true(all.every(({ metadata }) => metadata.name === 'default'));
});

test('a missing kind is an error and not an absence, and a name cannot leave its path', async (t) => {
  const opened = await reader(t);
  await t.throwsAsync(opened.get({ ...Secret, plural: 'nonesuch' }, { name: 'a' }), { code: 404 });
  await t.throwsAsync(opened.get(Secret, { name: '../configmaps/a' }), { message: /not a valid name/ });
  await cluster.apply(secret('default', 'plain', {}));
  t.is(await opened.get(Secret, { name: 'plain?watch=true' }), undefined);
});

test('a reader may be closed while its answers are arriving', async (t) => {
  // With these, glibc aborts at a use of freed memory that would mostly go unnoticed.
  const env = { ...process.env, GLIBC_TUNABLES: 'glibc.malloc.tcache_count=0:glibc.malloc.perturb=165' };
  const args = ['test/fixtures/hasty-reader.js', cluster.kubeconfig];
  t.like(await promisify(execFile)(process.execPath, args, { env }), { stdout: 'done\n', stderr: '' });
});

async function clientOfStandIn(t, onStream) {
  const [cert, key] = [cluster.tls.certFile, cluster.tls.keyFile].map((file) => readFileSync(file));
  const server = createSecureServer({ cert, key }).on('stream', onStream);
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const url = `https://127.0.0.1:${server.address().port}`;
  const client = await KubeClient.load({ kubeconfig: write(kubeconfig({ server: url })) });
  t.teardown(() => (client.close(), server.close()));
  return client;
}

test('a stream that the server refuses unread is sent again, and leaves no write in doubt', async (t) => {
  let streams = 0;
  const client = await clientOfStandIn(t, (stream) => {
    if (!streams++) return stream.on('error', () => {}).close(constants.NGHTTP2_REFUSED_STREAM);
    stream.respond({ ':status': 201 });
    stream.end('created');
  });
  const gate = { headers: {}, check() {}, uncertain: () => t.fail('the write was counted as in doubt') };
  t.is(await client.text({ method: 'POST', path: '/', body: {}, retries: 0, gate }), 'created');
  t.is(streams, 2);
});

test('a write that has no answer when its tenure ends is cancelled, and is not sent again', async (t) => {
  const streams = [];
  const client = await clientOfStandIn(t, (stream) => streams.push(stream.resume()));
  const tenure = dryRunTenure('member');
  const written = client.text({ method: 'POST', path: '/', body: {}, timeout: 600_000, gate: gateOf(tenure) });
  await eventually(() => streams.length);
  tenure.end();
  await t.throwsAsync(written, { name: 'ShardLost' });
  await eventually(() => streams[0].closed);
  t.deepEqual(
    streams.map(({ rstCode }) => rstCode),
    [constants.NGHTTP2_CANCEL],
  );
});
