/** Troupe reaches what kubectl reaches, as the same user, and nothing else. */
import { execFile } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { createServer as createHttps } from 'node:https';
import { dirname, join } from 'node:path';
import { json, text } from 'node:stream/consumers';
import { mock } from 'node:test';
import test from 'ava';
import { ConfigMap, Namespace } from 'kube-troupe';
import { eventually, findProgram, startCluster } from 'kube-troupe/testing';
import { parse, stringify } from 'yaml';
import { KubeClient } from '../src/kube/client/client.js';
import { Child, scratchFolder } from '../src/testing/processes/child.js';
import { single, table } from './support/kubeconfig-table.js';
import { startHttpProxy, startRelay, startSocksProxy } from './support/proxies.js';
import { scene as secretScene } from './support/secret-sync.js';
import { startTroupe } from './support/troupe-command.js';

const MAX_STREAMS = 4;
let cluster, kubectl, kubectlProxy, plainPort, users, pem;

const userIn = (file) => parse(readFileSync(file, 'utf8')).users[0].user;

/** Stands for EKS's authorizer, which follows RBAC. It gives each user in `grants` what their function allows. */
const grants = new Map();
const authorizer = createServer(async (request, reply) => {
  const { spec, ...review } = await json(request);
  const allowed = Boolean(spec.resourceAttributes && grants.get(spec.user)?.(spec.resourceAttributes));
  reply.setHeader('content-type', 'application/json').end(JSON.stringify({ ...review, status: { allowed } }));
});

async function authorizerFlags() {
  await once(authorizer.listen(0, '127.0.0.1').unref(), 'listening');
  const file = join(scratchFolder().path, 'authorizer');
  writeFileSync(file, stringify(single('a', { server: `http://127.0.0.1:${authorizer.address().port}` }, {})));
  const webhook = [`config-file=${file}`, 'version=v1'].map((it) => `--authorization-webhook-${it}`);
  return ['--authorization-mode=Webhook', ...webhook];
}

test.before(async () => {
  // Not the one on PATH, which may be a wrapper.
  kubectl = await findProgram('kubectl', undefined, process.env.TROUPE_KUBERNETES_VERSION || '1.34');
  cluster = await startCluster({
    apiServerArgs: [`--http2-max-streams-per-connection=${MAX_STREAMS}`, ...(await authorizerFlags())],
  });
  users = { admin: userIn(cluster.kubeconfig) };
  for (const name of ['alice', 'bob']) {
    await cluster.apply({ apiVersion: 'v1', kind: 'ServiceAccount', metadata: { name } });
    users[name] = userIn(await cluster.kubeconfigFor({ namespace: 'default', name }));
  }
  const { caFile, certFile, keyFile } = cluster.tls;
  const [ca, cert, key, otherCa] = [caFile, certFile, keyFile, cluster.frontProxy.caFile].map((file) =>
    readFileSync(file, 'utf8'),
  );
  pem = { ca, cert, key, otherCa };
  kubectlProxy = new Child(kubectl, ['proxy', '--kubeconfig', cluster.kubeconfig, '--port', '0']);
  plainPort = Number(await eventually(() => /127\.0\.0\.1:(\d+)/.exec(kubectlProxy.tail.join())?.[1]));
});
test.after.always(() => {
  kubectlProxy?.kill('SIGKILL');
  return cluster?.stop();
});

/** A home folder, and ways into the one cluster that note who comes through. */
async function scene(t) {
  const folder = join(cluster.folder, randomUUID());
  const port = Number(new URL(cluster.url).port);
  const reached = new Set<string>();
  const saw = (what: string) => reached.add(what.replace(/(?<=127\.0\.0\.1:)\d+/, 'PORT'));
  const relay = async (name, to) => `127.0.0.1:${await startRelay(t, to, () => saw(name))}`;
  const entry = async (name) => ({
    server: `https://${await relay(name, port)}`,
    'certificate-authority-data': Buffer.from(pem.ca).toString('base64'),
  });
  const proxies = {
    http: () => startHttpProxy(t, port, saw),
    https: () => startHttpProxy(t, port, saw, { cert: pem.cert, key: pem.key }),
    plain: () => startHttpProxy(t, plainPort, saw),
    socks: () => startSocksProxy(t, port, saw),
  };
  return {
    ...users,
    pem,
    folder,
    reached,
    dev: await entry('dev'),
    prod: await entry('prod'),
    plain: await relay('plain', plainPort),
    proxy: async (kind) => `127.0.0.1:${await proxies[kind]()}`,
    // kubectl goes here in place of localhost:8080, and is refused: the server speaks TLS alone.
    env: { PATH: process.env.PATH, HOME: folder, KUBERNETES_MASTER: `http://${await relay('nowhere', port)}` },
    save(content, name = randomUUID()) {
      const path = join(folder, name);
      mkdirSync(dirname(path), { recursive: true });
      writeFileSync(path, content.constructor === Object ? stringify(content) : content, { mode: 0o700 });
      return path;
    },
  };
}

function askKubectl(env, options): Promise<object> {
  const flags = Object.entries(options).flatMap(([name, value]) => (value ? `--${name}=${value}` : []));
  return new Promise((resolve, reject) => {
    const done = (error, stdout) => (error ? reject(error) : resolve(JSON.parse(stdout).status.userInfo));
    execFile(kubectl, ['auth', 'whoami', '-o', 'json', ...flags], { env }, done).stdin.end();
  });
}

async function whoIs(client) {
  const [apiVersion, kind] = ['authentication.k8s.io/v1', 'SelfSubjectReview'];
  const path = `/apis/${apiVersion}/selfsubjectreviews`;
  return (await client.request({ method: 'POST', path, body: { apiVersion, kind }, retries: 0 })).status.userInfo;
}

async function askTroupe(env, options) {
  const set = (values) => {
    for (const name of Object.keys(process.env)) delete process.env[name];
    Object.assign(process.env, values);
  };
  const before = { ...process.env };
  set(env);
  const client = await KubeClient.load(options).finally(() => set(before));
  return whoIs(client).finally(() => client.close());
}

for (const [name, [outcome, arrange]] of Object.entries(table)) {
  test.serial(`as kubectl: ${name}`, async (t) => {
    const it = await scene(t);
    const { kubeconfig, context, ...variables } = (await arrange(it)) ?? {};
    const arrival = async (ask) => {
      it.reached.clear();
      const user = await ask({ ...it.env, ...variables }, { kubeconfig, context });
      return { user, told: `${user.username.split(':').at(-1)} via ${[...it.reached]}` };
    };
    if (outcome instanceof RegExp) {
      await t.throwsAsync(arrival(askKubectl), { code: 1 });
      const { message } = await t.throwsAsync(arrival(askTroupe), { message: outcome });
      return t.false(message.includes(it.alice.token));
    }
    const expected = await arrival(askKubectl);
    t.is(expected.told, outcome);
    t.deepEqual(await arrival(askTroupe), expected);
  });
}

const PLUGIN = { apiVersion: 'client.authentication.k8s.io/v1beta1', command: 'sh' };
const credential = (status) => JSON.stringify({ apiVersion: PLUGIN.apiVersion, kind: 'ExecCredential', status });

async function open(t, kubeconfig) {
  const client = await KubeClient.load({ kubeconfig });
  const warnings = [];
  client.warnWith((warning) => warnings.push(warning));
  t.teardown(() => client.close());
  return { client, warnings, user: async () => (await whoIs(client)).username.split(':').at(-1) };
}

/** Gives a function that moves the wall clock on. */
function movableClock(t) {
  let now = Date.now();
  const clock = mock.method(Date, 'now', () => now);
  t.teardown(() => clock.mock.restore());
  return (milliseconds) => (now += milliseconds);
}

test.serial('a plugin is told what kubectl tells it', async (t) => {
  const it = await scene(t);
  const told = it.save('');
  const args = ['-c', 'printf %s "$KUBERNETES_EXEC_INFO" > "$0"; cat "$1"', told, it.save(credential(it.alice))];
  const extensions = [{ name: 'client.authentication.k8s.io/exec', extension: { audience: ['a'] } }];
  const server = { server: it.dev.server, 'certificate-authority': it.save(pem.ca), 'tls-server-name': 'localhost' };
  for (const provideClusterInfo of [true, false]) {
    const kubeconfig = it.save(
      single('a', { ...server, extensions }, { exec: { ...PLUGIN, args, provideClusterInfo } }),
    );
    const tells = (ask) => ask(it.env, { kubeconfig }).then(() => JSON.parse(readFileSync(told, 'utf8')));
    t.deepEqual(await tells(askTroupe), await tells(askKubectl));
  }
});

test.serial("a plugin's credential is kept until it is about to expire, and renewed behind requests", async (t) => {
  const it = await scene(t);
  const advance = movableClock(t);
  const [runs, output, gate] = [it.save(''), it.save(''), it.save('open')];
  const inAnHour = () => new Date(Date.now() + 3_600_000).toISOString();
  const script = 'printf x >> "$0"; until [ -s "$2" ]; do sleep 0.02; done; cat "$1"';
  writeFileSync(output, credential({ ...it.alice, expirationTimestamp: inAnHour() }));
  const exec = { ...PLUGIN, args: ['-c', script, runs, output, gate] };
  const { user } = await open(t, it.save(single('a', it.dev, { exec })));
  advance(3_000_000);
  t.deepEqual([await user(), await user(), readFileSync(runs, 'utf8')], ['alice', 'alice', 'x']);

  writeFileSync(gate, '');
  writeFileSync(output, credential({ ...it.bob, expirationTimestamp: inAnHour() }));
  advance(590_000);
  t.is(await user(), 'alice', 'no request waits for the plugin');
  await eventually(() => readFileSync(runs, 'utf8') === 'xx');
  advance(20_000);
  const afterExpiry = user();
  writeFileSync(gate, 'open');
  t.is(await afterExpiry, 'bob');

  writeFileSync(output, credential(it.alice));
  advance(3_600_000);
  t.is(await user(), 'alice');
  advance(365 * 86_400_000);
  t.deepEqual([await user(), await user(), readFileSync(runs, 'utf8')], ['alice', 'alice', 'xxx']);
});

test.serial('an OIDC token is renewed and stored, so that Troupe and kubectl can take turns', async (t) => {
  const it = await scene(t);
  let spent = 0;
  const provider = createHttps({ cert: pem.cert, key: pem.key }, async (request, reply) => {
    const answer = (code, body) =>
      reply.writeHead(code, { 'content-type': 'application/json' }).end(JSON.stringify(body));
    if (request.url === '/.well-known/openid-configuration') return answer(200, { token_endpoint: `${issuer}/token` });
    const form = new URLSearchParams(await text(request));
    const isGood = form.get('client_secret') === 's&é' && form.get('refresh_token') === `once-${spent}`;
    if (!isGood) return answer(400, { error: 'invalid_grant' });
    answer(200, { access_token: 'unused', id_token: it.alice.token, refresh_token: `once-${++spent}` });
  });
  await once(provider.listen(0, '127.0.0.1'), 'listening');
  t.teardown(() => provider.close().closeAllConnections());
  const issuer = `https://127.0.0.1:${provider.address().port}`;
  const expired = `e30.${Buffer.from('{"exp":1}').toString('base64url')}.e30`;
  const config = {
    'idp-issuer-url': issuer,
    'idp-certificate-authority-data': it.dev['certificate-authority-data'],
    'client-id': 'cli',
    'client-secret': 's&é',
    'id-token': expired,
    'refresh-token': 'once-0',
  };
  const own = `# mine\n${stringify(single('a', it.dev, { 'auth-provider': { name: 'oidc', config } }))}`;
  const file = it.save(own);
  const env = { ...it.env, KUBECONFIG: `${it.save({ 'current-context': 'a' })}:${file}` };
  const expected = await askTroupe(env, {});
  t.is(readFileSync(file, 'utf8'), own.replace(expired, it.alice.token).replace('once-0', 'once-1'));
  for (const ask of [askKubectl, askTroupe]) {
    writeFileSync(file, readFileSync(file, 'utf8').replace(it.alice.token, expired));
    t.deepEqual(await ask(env, {}), expected);
  }
  t.deepEqual([await askTroupe(env, {}), spent], [expected, 3]);
  writeFileSync(file, own);
  await t.throwsAsync(askTroupe(env, {}), { message: /cannot renew the id-token: \S+\/token answered 400/ });
});

test.serial('files are read again each minute, and one that is broken meanwhile stops nothing', async (t) => {
  const it = await scene(t);
  const advance = movableClock(t);
  const tokenFile = it.save(it.alice.token);
  const { user, warnings } = await open(t, it.save(single('a', it.dev, { tokenFile })));
  writeFileSync(tokenFile, '');
  advance(61_000);
  t.is(await user(), 'alice');
  t.regex(warnings.join(), /is empty; going on with the last ones$/);
  writeFileSync(tokenFile, it.bob.token);
  advance(61_000);
  await user();
  t.is(await user(), 'bob');
});

test("after a 401, only the same context's credentials for the same server are taken", async (t) => {
  const it = await scene(t);
  const file = it.save(single('dev', it.dev, { token: 'expired' }));
  const { user, warnings } = await open(t, file);
  const [dev, prod] = [single('dev', it.dev, it.alice), single('prod', it.prod, it.bob)];
  writeFileSync(file, stringify(single('dev', it.prod, it.bob)));
  await t.throwsAsync(user(), { code: 401 });
  t.regex(warnings.join(), /the context dev now names another server or user/);
  const both = Object.fromEntries(['clusters', 'users', 'contexts'].map((it) => [it, [...prod[it], ...dev[it]]]));
  writeFileSync(file, stringify({ ...prod, ...both }));
  t.deepEqual([await user(), [...it.reached]], ['alice', ['dev']]);
});

/** The flags of `script` differ elsewhere. */
const testOnLinux = process.platform === 'linux' ? test : test.skip;

testOnLinux('a plugin has the terminal, for its prompt and the answer', async (t) => {
  const it = await scene(t);
  const script = `printf 'Your code: ' >&2; read -r code; [ "$code" = 123 ] && cat "$0"`;
  const exec = { ...PLUGIN, interactiveMode: 'Always', args: ['-c', script, it.save(credential(it.admin))] };
  const env = { ...it.env, NODE: process.execPath, KUBECONFIG: it.save(single('a', it.dev, { exec })) };
  const terminal = execFile('script', ['-qec', '"$NODE" dist/cli/main.js status', '/dev/null'], { env });
  t.teardown(() => terminal.kill('SIGKILL'));
  let screen = '';
  terminal.stdout.on('data', (chunk) => (screen += chunk));
  await eventually(() => screen.includes('Your code: '));
  terminal.stdin.write('123\n');
  t.true(await eventually(() => screen.includes('has no live member')));
});

test('a replica goes by --context, says where it is, and stamps its writes while it impersonates', async (t) => {
  const it = await scene(t);
  await cluster.install({ controllers: 'secret-sync' });
  const as = 'system:serviceaccount:troupe-system:troupe';
  const prod = single('prod', it.prod, { ...it.admin, as, 'as-groups': ['system:serviceaccounts', 'ops'] });
  const kubeconfig = it.save({ ...prod, 'current-context': 'elsewhere' });
  const { logs } = await cluster.startReplica({ kubeconfig, args: ['--context', 'prod', '--shards', '1'] });
  const line = logs.find(({ message }) => message === 'reached the API server');
  t.like(line, { server: it.prod.server, context: 'prod', user: as });
  const env = { KUBECONFIG: `${it.save(single('dev', it.dev, it.alice))}:${kubeconfig}`, TROUPE_CONTEXT: 'prod' };
  t.is((await startTroupe(['status'], env).done).code, 0);

  const sync = await secretScene(cluster);
  await sync.define();
  await sync.reaches('ready');
  await cluster.audit();
  const audit = readFileSync(join(cluster.folder, `audit-${new URL(cluster.url).port}.log`), 'utf8').split('\n');
  // Another test's dry run may write the same copy.
  const marks = [`${sync.targets[0]}/secrets?`, '"create"', as];
  const { impersonatedUser } = JSON.parse(audit.findLast((entry) => marks.every((mark) => entry.includes(mark))));
  t.true('troupe.dev/epoch' in impersonatedUser.extra);
  t.false(impersonatedUser.groups.includes('ops'));
  t.deepEqual([...it.reached], ['prod']);
});

test('with a webhook authorizer, a replica names the rights that it lacks, and starts if it has them', async (t) => {
  const it = await scene(t);
  await cluster.install({ controllers: 'secret-sync' });
  const runAs = (as, allows) => {
    grants.set(as, allows);
    const env = { KUBECONFIG: it.save(single('a', it.dev, { ...it.admin, as })) };
    return startTroupe(['run', '--dry-run', '--controllers', 'secret-sync'], env).done;
  };
  const [whole, partial] = await Promise.all([
    runAs('whole', () => true),
    runAs('partial', ({ verb, resource, subresource }) => !subresource && `${verb} ${resource}` !== 'delete secrets'),
  ]);
  t.is(whole.code, 0, whole.stderr);
  t.regex(
    partial.stderr,
    /partial may not: delete secrets; patch syncsecretdefinitions\/status\.access-manager\.io\. /,
  );
});

test("each of the server's warnings is told once", async (t) => {
  const { client, warnings } = await open(t, cluster.kubeconfig);
  const body = { metadata: { generateName: 'a' }, dta: {}, 'größe, "x"': 1 };
  const create = (through) => through.request({ method: 'POST', path: '/api/v1/namespaces/default/configmaps', body });
  await create(client);
  await create(client.lane());
  t.deepEqual(warnings, [
    'the API server warns: unknown field "dta"',
    'the API server warns: unknown field "größe, \\"x\\""',
  ]);
});

test('more watches than a connection may carry are all answered', async (t) => {
  const { client } = await open(t, cluster.kubeconfig);
  const answered = new Set();
  for (let watch = 0; watch < MAX_STREAMS * 3; watch++) {
    const request = { path: '/api/v1/namespaces', query: { watch: true }, timeout: 600_000, retries: 0 };
    client.text({ ...request, onText: () => answered.add(watch) }).catch(() => {});
  }
  await eventually(() => answered.size === MAX_STREAMS * 3);
  t.truthy(await client.get(Namespace, { name: 'default' }));
});

test('a large reply comes compressed, unless the kubeconfig says otherwise', async (t) => {
  const it = await scene(t);
  const namespace = await cluster.namespace();
  const data = { text: 'é'.repeat(200_000) };
  await cluster.apply({ apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: 'large', namespace }, data });
  const bytesWith = async (more) => {
    const sockets = [];
    const port = await startRelay(t, Number(new URL(cluster.url).port), (socket) => sockets.push(socket));
    const server = { ...it.dev, server: `https://127.0.0.1:${port}`, ...more };
    const { client } = await open(t, it.save(single('a', server, it.admin)));
    t.deepEqual((await client.list(ConfigMap, { namespace })).items[0].data, data);
    return sockets.reduce((sum, { bytesWritten }) => sum + bytesWritten, 0);
  };
  t.true((await bytesWith({})) < 40_000);
  t.true((await bytesWith({ 'disable-compression': true })) > 400_000);
});
