import { execFile } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import test from 'ava';
import { createReader, Deployment, Event, Secret } from 'kube-troupe';
import { resolveScaledJob, ScaledJob } from 'kube-troupe/scaled-job';
import { resolveScaledObject, ScaledObject } from 'kube-troupe/scaled-object';
import { eventually, startCluster } from 'kube-troupe/testing';
import { startPostgres } from '../support/postgres.js';
import { startHttpProxy } from '../support/proxies.js';
import { startTroupe } from '../support/troupe-command.js';
import { parse } from 'yaml';
import { configMap, eventOf, hasUpstream, secret, upstream, workload } from './helpers.js';
import { auth, keyRef, openCrd, scaledJob, scaledObject, template, trigger } from './keda-fixtures.js';
import { startRecorder, startVault } from './vault.js';

/** In every secret value here, Vault's root token included. */
const MARKER = 'm4rk3r';
const ROOT = `root-${MARKER}`;
const CLI = fileURLToPath(new URL('../../dist/cli/main.js', import.meta.url));

const cluster = await startCluster();
const [vault, stranger, silent] = await Promise.all([
  startVault(cluster, ROOT),
  startRecorder((_, response) => response.end('{}')),
  startRecorder(() => {}),
  cluster.install({ controllers: ['scaled-object', 'scaled-job'] }),
  cluster.apply([openCrd('argoproj.io', 'Rollout'), openCrd('example.com', 'Widget')]),
]);
// Stands where a standby node would, and redirects by the Vault namespace that it is sent.
const standby = await startRecorder(({ url, headers }, response) => {
  const to = headers['x-vault-namespace'] === 'astray' ? stranger : vault;
  response.writeHead(307, { location: to.address + url }).end();
});
const addresses = [vault.address, silent.address, standby.address];
const options = {
  clusterObjectNamespace: await cluster.namespace(),
  vault: { addresses, tokenFiles: [vault.tokenFile] },
};
const flags = ['--vault-address', addresses.join(), '--vault-token-file', vault.tokenFile];
const [reader, replica] = await Promise.all([
  createReader({ kubeconfig: cluster.kubeconfig }),
  cluster.startReplica({
    proxy: true,
    args: [...flags, '--vault-refresh-seconds', '0.5', '--log-level', 'debug'],
    env: { KEDA_CLUSTER_OBJECT_NAMESPACE: options.clusterObjectNamespace, VAULT_TOKEN: ROOT },
  }),
  vault.write('secret/data/db', { data: { password: `two-${MARKER}`, port: 5432 } }),
  vault.write('kv1/db', { password: `one-${MARKER}`, data: { password: 'nested' } }),
]);
test.after.always(() => {
  for (const server of [vault, stranger, silent, standby]) server.stop();
  reader.close();
  return cluster.stop();
});

const isJob = (object) => object.kind === 'ScaledJob';
const settled = (object, state = 'ready', more = {}) =>
  cluster.waitForState(isJob(object) ? 'scaled-job' : 'scaled-object', object.metadata, state, more);
const resolve = (object, more = {}) =>
  (isJob(object) ? resolveScaledJob : resolveScaledObject)(reader, object, { ...options, ...more });
const paramsOf = async (object) => (await resolve(object)).triggers[0].authParams;
const messagesOf = async (object) => (await resolve(object)).problems.map(({ message }) => message);
const waitsFor = (object, message) => eventually(async () => (await settled(object, 'waiting')).message === message);

/** Applies the objects, and gives the last. */
const given = async (...objects) => (await cluster.apply(objects)).at(-1);

/** A ScaledJob whose one trigger takes `password` from Vault. It is deleted after the test, to end its polling. */
async function vaultJob(t, source = {}, secret = {}) {
  const namespace = await cluster.namespace();
  const secrets = [{ parameter: 'password', path: 'secret/data/db', key: 'password', ...secret }];
  const hashiCorpVault = {
    address: vault.address,
    authentication: 'token',
    credential: { token: ROOT },
    secrets,
    ...source,
  };
  const job = await given(
    auth(namespace, 'vault', { hashiCorpVault }),
    scaledJob(namespace, [trigger('vault')], template({ name: 'app' })),
  );
  t.teardown(() =>
    cluster.request({ method: 'DELETE', path: `/apis/keda.sh/v1alpha1/namespaces/${namespace}/scaledjobs` }),
  );
  return job;
}
const asRole = (role, serviceAccount = vault.tokenFile) => ({
  authentication: 'kubernetes',
  mount: 'k8s',
  role,
  credential: { serviceAccount },
});

const rules = {
  async 'a waiting object turns ready when the key is added, without polling'(t, ns) {
    const object = await given(
      workload('Deployment', ns, 'web'),
      secret(ns, 'db', { user: MARKER }),
      auth(ns, 'db', { secretTargetRef: [keyRef('password', 'db', 'password')] }),
      scaledObject(ns, [trigger('db')]),
    );
    const message = `Secret ${ns}/db has no key password`;
    await waitsFor(object, message);
    await eventually(async () =>
      (await cluster.list(Event, { namespace: ns })).some((event) => event.message === message),
    );
    await cluster.patch(Secret, { namespace: ns, name: 'db' }, { stringData: { password: MARKER } });
    t.is((await settled(object)).cause.type, 'dependency');
    t.deepEqual(
      cluster.statuses(({ namespace, cause }) => namespace === ns && /retry|requeue|resync/.test(cause.type)),
      [],
    );
  },

  async 'each missing thing is named in turn, and only what a trigger needs blocks'(t, ns) {
    const env = ['needed', 'unneeded'].map((name) => ({ name, valueFrom: { secretKeyRef: { name, key: 'key' } } }));
    const object = await given(scaledObject(ns, [trigger('late', { hostFromEnv: 'needed' })]));
    await waitsFor(object, `Deployment ${ns}/web does not exist`);
    await given(
      workload('Deployment', ns, 'web', { container: { env, envFrom: [{ secretRef: { name: 'absent' } }] } }),
    );
    await waitsFor(object, `Secret ${ns}/needed does not exist; TriggerAuthentication ${ns}/late does not exist`);
    await given(secret(ns, 'needed', { key: MARKER }), auth(ns, 'late', {}));
    await settled(object);
    const { env: resolved, warnings } = await resolve(object);
    t.deepEqual(resolved, { needed: MARKER });
    t.deepEqual(
      warnings.map(({ message }) => message),
      [`Secret ${ns}/absent does not exist`, `Secret ${ns}/unneeded does not exist`],
    );
  },

  async 'later sources win, and any name is an ordinary name'(t, ns) {
    const containers = [
      { name: 'first', env: [{ name: 'V', value: 'first' }] },
      {
        name: 'second',
        envFrom: [{ prefix: 'P_', secretRef: { name: 'db' } }],
        env: [{ name: 'V', value: '$(P___proto__)$$' }],
      },
    ];
    const object = await given(
      secret(ns, 'db', { ['__proto__']: MARKER }),
      configMap(ns, 'settings', { constructor: 'from-map' }),
      auth(ns, 'all', {
        env: [
          ...['a', 'b', 'c'].map((parameter) => ({ parameter, name: 'V' })),
          { parameter: 'other', name: 'V', containerName: 'first' },
          { parameter: '__proto__', name: 'OVERRIDDEN' },
        ],
        configMapTargetRef: [keyRef('b', 'settings', 'constructor'), keyRef('c', 'settings', 'constructor')],
        secretTargetRef: [keyRef('c', 'db', '__proto__'), keyRef('__proto__', 'db', '__proto__')],
      }),
      scaledJob(ns, [trigger('all'), trigger()], template(...containers), { envSourceContainerName: 'second' }),
    );
    await settled(object);
    const { env, triggers } = await resolve(object);
    t.deepEqual(env, { P___proto__: MARKER, V: `${MARKER}$` });
    const authParams = { a: `${MARKER}$`, b: 'from-map', c: MARKER, other: 'first', ['__proto__']: MARKER };
    const plain = { type: 'queue', podIdentity: { provider: 'none' }, authParams: {} };
    t.deepEqual(triggers, [{ ...plain, authParams }, plain]);
  },

  async "a ClusterTriggerAuthentication's Secrets are in the cluster object namespace"(t, ns) {
    const home = options.clusterObjectNamespace;
    const object = await given(
      secret(ns, ns, { key: 'the wrong one' }),
      auth(undefined, ns, { secretTargetRef: [keyRef('password', ns, 'key')] }),
      scaledJob(ns, [trigger(ns, {}, 'ClusterTriggerAuthentication')], template({ name: 'app' })),
    );
    await waitsFor(object, `Secret ${home}/${ns} does not exist`);
    await given(secret(home, ns, { key: MARKER }));
    await settled(object);
    t.deepEqual(await paramsOf(object), { password: MARKER });
  },

  async 'an unknown container and an unsupported source are named'(t, ns) {
    const object = await given(
      workload('StatefulSet', ns, 'web'),
      scaledObject(ns, [trigger()], { kind: 'StatefulSet', envSourceContainerName: 'nope' }),
    );
    await waitsFor(object, `StatefulSet ${ns}/web has no container nope`);
    const job = await given(
      auth(ns, 'azure', { azureKeyVault: { vaultUri: 'unused', secrets: [{ name: 'a', parameter: 'a' }] } }),
      scaledJob(ns, [trigger('azure')], template({ name: 'app' })),
    );
    await waitsFor(job, `TriggerAuthentication ${ns}/azure: azureKeyVault is not supported`);
    t.is((await eventOf(cluster, job.metadata, 'Unsupported')).type, 'Warning');
  },

  async "aws-eks takes the role of the pod's ServiceAccount, and other providers pass through"(t, ns) {
    const account = (name, role?) => ({
      apiVersion: 'v1',
      kind: 'ServiceAccount',
      metadata: { namespace: ns, name, annotations: role && { 'eks.amazonaws.com/role-arn': role } },
    });
    const azure = { provider: 'azure-workload', identityId: 'id' };
    const object = await given(
      account('default'),
      account('own', 'arn:own'),
      auth(ns, 'eks', { podIdentity: { provider: 'aws-eks' } }),
      auth(ns, 'azure', { podIdentity: azure }),
      workload('Deployment', ns, 'web'),
      scaledObject(ns, [trigger('eks'), trigger('azure')]),
    );
    await waitsFor(object, `ServiceAccount ${ns}/default has no annotation eks.amazonaws.com/role-arn`);
    await given(account('default', 'arn:default'));
    await settled(object);
    t.deepEqual(await paramsOf(object), { awsRoleArn: 'arn:default' });
    await given(workload('Deployment', ns, 'web', { pod: { serviceAccountName: 'own' } }));
    t.deepEqual((await resolve(object)).triggers, [
      { type: 'queue', podIdentity: { provider: 'aws-eks' }, authParams: { awsRoleArn: 'arn:own' } },
      { type: 'queue', podIdentity: azure, authParams: {} },
    ]);
  },

  async 'any kind with a template will do, and a Rollout may refer to its workload'(t, ns) {
    const env = (value) => [{ name: 'FROM', value }];
    const resolved = async (apiVersion, kind, spec) => {
      await given({ apiVersion, kind, metadata: { namespace: ns, name: 'web' }, spec });
      return resolve(scaledObject(ns, [trigger('eks')], { apiVersion, kind }));
    };
    await given(
      auth(ns, 'eks', { podIdentity: { provider: 'gcp' } }),
      workload('Deployment', ns, 'real', { container: { env: env('deployment') } }),
    );
    const workloadRef = { apiVersion: 'apps/v1', kind: 'Deployment', name: 'real' };
    t.like(await resolved('argoproj.io/v1alpha1', 'Rollout', { workloadRef }), { env: { FROM: 'deployment' } });
    const widget = (spec) => resolved('example.com/v1alpha1', 'Widget', spec);
    t.like(await widget({ template: template({ name: 'app', env: env('widget') }) }), {
      env: { FROM: 'widget' },
      triggers: [{ podIdentity: { provider: 'gcp' } }],
    });
    const bare = await widget({ template: 'not a pod', workloadRef });
    t.deepEqual([bare.env, bare.problems, bare.triggers[0].podIdentity], [{}, [], { provider: 'none' }]);
    t.regex(
      (await widget({ template: template({ env: 1 }) })).problems[0].message,
      /spec.template.spec.containers.0.env/,
    );
  },

  async 'Vault gives KV 1 and 2, and wins over a Secret'(t, ns) {
    const secrets = [
      { parameter: 'two', path: '/secret/data/db', key: 'password' },
      { parameter: 'port', path: 'secret/data/db', key: 'port', type: 'secretV2' },
      { parameter: 'one', path: 'kv1/db', key: 'password' },
    ];
    const hashiCorpVault = {
      address: `${vault.address}/`,
      authentication: 'token',
      credential: { token: ROOT },
      secrets,
    };
    const object = await given(
      secret(ns, 'db', { key: 'loses' }),
      auth(ns, 'vault', { hashiCorpVault, secretTargetRef: [keyRef('one', 'db', 'key')] }),
      scaledJob(ns, [trigger('vault')], template({ name: 'app' })),
    );
    await settled(object);
    t.deepEqual(await paramsOf(object), { two: `two-${MARKER}`, port: '5432', one: `one-${MARKER}` });
    await cluster.delete(ScaledJob, object.metadata);
  },
};

for (const [title, rule] of Object.entries(rules)) test.serial(title, async (t) => rule(t, await cluster.namespace()));

test.serial("aws-kiam takes the pod template's role, not the workload's", async (t) => {
  const ns = await cluster.namespace();
  const role = (value) => ({ 'iam.amazonaws.com/role': value });
  const web = workload('Deployment', ns, 'web');
  const object = await given(
    { ...web, metadata: { ...web.metadata, annotations: role('workload') } },
    auth(ns, 'kiam', { podIdentity: { provider: 'aws-kiam' } }),
    scaledObject(ns, [trigger('kiam')]),
  );
  await waitsFor(object, `the pod template of Deployment ${ns}/web has no annotation iam.amazonaws.com/role`);
  await cluster.patch(Deployment, web.metadata, { spec: { template: { metadata: { annotations: role('pod') } } } });
  await settled(object);
  t.deepEqual(await paramsOf(object), { awsRoleArn: 'pod' });
});

test.serial('a kind that Troupe may not read waits with the rule to grant', async (t) => {
  const ns = await cluster.namespace();
  const target = { apiVersion: 'example.com/v1alpha1', kind: 'Widget' };
  const object = await given(
    { ...target, metadata: { namespace: ns, name: 'web' } },
    scaledObject(ns, [trigger()], target),
  );
  t.regex((await settled(object, 'waiting')).message, /widgets/);
  await cluster.kubectl('create', 'clusterrole', 'widgets', '--verb=get,list,watch', '--resource=widgets.example.com');
  await cluster.kubectl(
    'create',
    'clusterrolebinding',
    'widgets',
    '--clusterrole=widgets',
    '--serviceaccount=troupe-system:troupe',
  );
  await settled(object);
  await given({ ...target, metadata: { namespace: ns, name: 'web' }, spec: { template: template({ env: 1 }) } });
  await settled(object, 'waiting', { reason: 'Invalid' });
});

test.serial('a failed read is backoff, even of an optional Secret', async (t) => {
  const ns = await cluster.namespace();
  await given(secret(ns, 'db', { key: MARKER }));
  const fault = replica.proxy.reply({ namespace: ns, resource: 'secrets' }, { code: 500 });
  const job = await given(
    scaledJob(ns, [trigger()], template({ name: 'app', envFrom: [{ secretRef: { name: 'db', optional: true } }] })),
  );
  await settled(job, 'backoff');
  t.deepEqual(cluster.statuses({ namespace: ns, state: 'ready' }), []);
  fault.remove();
  await settled(job);
});

test.serial('a missing Vault path or key waits, and is noticed when it appears', async (t) => {
  // Without a credential, the replica's VAULT_TOKEN is used.
  const job = await vaultJob(t, { credential: undefined }, { path: 'secret/data/late?x#y', key: 'constructor' });
  const where = `Vault secret secret/data/late?x#y at ${vault.address}`;
  await waitsFor(job, `${where} does not exist`);
  await vault.write('secret/data/late%3Fx%23y', { data: { other: MARKER } });
  await waitsFor(job, `${where} has no key constructor`);
  await vault.write('secret/data/late%3Fx%23y', { data: { constructor: MARKER } });
  t.is((await settled(job)).cause.type, 'requeue');
});

test.serial('fifty objects of both kinds share one login, until it is revoked', async (t) => {
  await vault.addRole('shared');
  const { metadata } = await vaultJob(t, asRole('shared'));
  const ns = metadata.namespace;
  const fifty = Array.from({ length: 25 }, (_, index) => [
    scaledObject(ns, [trigger('vault')], {}, `n${index}`),
    scaledJob(ns, [trigger('vault')], template({ name: 'app' }), {}, `n${index}`),
  ]);
  await given(workload('Deployment', ns, 'web'));
  const objects = await Promise.all(fifty.flat().map((object) => cluster.create(object)));
  await eventually(
    () => new Set(cluster.statuses({ namespace: ns, state: 'ready' }).map(({ uid }) => uid)).size === 51,
  );
  t.is(vault.logins('shared'), 1);

  await vault.write('sys/leases/revoke-prefix/auth/k8s');
  await eventually(() => vault.logins('shared') > 1);
  for (const { metadata } of objects.slice(0, 4)) await cluster.poke('scaled-job', metadata);
  t.is(vault.logins('shared'), 2);
  t.deepEqual(cluster.statuses({ namespace: ns, state: 'backoff' }), []);
  await cluster.request({ method: 'DELETE', path: `/apis/keda.sh/v1alpha1/namespaces/${ns}/scaledobjects` });
});

test.serial('a login is renewed before it expires, and not because a policy refuses', async (t) => {
  await Promise.all([vault.addRole('brief', '3s'), vault.addRole('denied')]);
  const [brief, denied] = await Promise.all([
    vaultJob(t, asRole('brief')),
    vaultJob(t, asRole('denied'), { path: 'kv1/db' }),
  ]);
  t.regex((await settled(denied, 'backoff')).message, /kv1\/db: 403 .*permission denied/);
  await eventually(() => vault.logins('brief') === 2 && vault.denials('denied') > 1);
  t.deepEqual(cluster.statuses({ uid: brief.metadata.uid, state: 'backoff' }), []);
  t.is(vault.logins('denied'), 1);
});

test.serial('a dynamic secret is made once, renewed, and made again when it is revoked or at its end', async (t) => {
  const postgres = await startPostgres(MARKER);
  t.teardown(postgres.remove);
  await vault.write('sys/mounts/database', { type: 'database' });
  await vault.write('database/config/main', {
    plugin_name: 'postgresql-database-plugin',
    connection_url: `${postgres.url.replace('admin@', `admin:${MARKER}@`)}?sslmode=disable`,
    allowed_roles: '*',
  });
  const creation_statements = `CREATE ROLE "{{name}}" LOGIN PASSWORD '{{password}}'`;
  const jobFor = async (role, limits) => {
    await vault.write(`database/roles/${role}`, { db_name: 'main', creation_statements, ...limits });
    return vaultJob(t, {}, { path: `database/creds/${role}` });
  };
  const made = (role) => vault.served(`database/creds/${role}`);
  const usersOf = async (role) =>
    (await postgres.query(`SELECT FROM pg_roles WHERE rolname LIKE '%-${role}-%'`)).length;

  const jobs = await Promise.all([1, 2, 3].map(() => jobFor('long', { default_ttl: '1h' })));
  for (const job of [...jobs, ...jobs]) {
    await settled(job);
    await cluster.poke('scaled-job', job.metadata);
  }
  t.deepEqual([made('long'), await usersOf('long')], [1, 1]);
  await vault.write('sys/leases/revoke-prefix/database/creds/long', { sync: true });
  for (const { metadata } of [...jobs, ...jobs]) await cluster.poke('scaled-job', metadata);
  t.deepEqual([made('long'), await usersOf('long')], [2, 1]);

  await Promise.all([jobFor('renewed', { default_ttl: '6s' }), jobFor('ending', { default_ttl: '2s', max_ttl: '2s' })]);
  const renewed = () => vault.served('sys/leases/renew', ({ data }) => data.lease_id.includes('/renewed/'));
  await eventually(() => renewed() >= 2 && made('ending') >= 2);
  t.is(made('renewed'), 1);
});

test.serial("Troupe's own token is renewed, and its file can be rotated", async (t) => {
  const job = await vaultJob(t, { credential: undefined });
  const ownTokenFile = join(cluster.folder, 'own-token');
  const issue = async (ttl) => {
    const { auth } = await vault.write('auth/token/create', { policies: ['reader'], ttl });
    writeFileSync(ownTokenFile, `\uFEFF${auth.client_token}\r\n`);
    return auth.client_token;
  };
  const read = async () => (await resolve(job, { vault: { addresses, ownTokenFile } })).triggers[0].authParams.password;
  const token = await issue('4s');
  await eventually(async () => (await read()) && vault.served('auth/token/renew-self') >= 2);
  await vault.write('auth/token/revoke', { token });
  await t.throwsAsync(read(), { message: /403/ });
  await issue('1h');
  t.is(await read(), `two-${MARKER}`);
  writeFileSync(ownTokenFile, '\n');
  await t.throwsAsync(read(), { message: /own-token is empty/ });
});

test.serial('Vault is reached through HTTP_PROXY, with the header that Vault Agent asks for', async (t) => {
  const agent = await startRecorder(({ headers }, response) => {
    response.writeHead(headers['x-vault-request'] === 'true' ? 200 : 412).end('{"data":{"password":"far"}}');
  });
  t.teardown(agent.stop);
  const asked = new Set();
  const proxy = await startHttpProxy(t, Number(new URL(agent.address).port), (request) => asked.add(request));
  const address = 'http://vault.troupe.test:8200';
  const { namespace, name } = (await vaultJob(t, { address })).metadata;
  const args = ['resolve', `sj/${name}`, '-n', namespace, '--vault-address', address, '--show-values'];
  const env = { KUBECONFIG: cluster.kubeconfig, HTTP_PROXY: `127.0.0.1:${proxy}`, NO_PROXY: 'other.test' };
  const { stdout } = await startTroupe(args, env).done;
  t.deepEqual([JSON.parse(stdout).triggers[0].authParams, [...asked]], [{ password: 'far' }, [address]]);
});

test.serial("Vault's own variables give a client certificate, a CA and the default namespace", async (t) => {
  const resolveWith = async (source, env) => {
    const { namespace, name } = (await vaultJob(t, source)).metadata;
    const args = ['resolve', `sj/${name}`, '-n', namespace, '--vault-address', source.address];
    return startTroupe(args, { KUBECONFIG: cluster.kubeconfig, ...env }).done;
  };
  const strict = { address: vault.strictAddress };
  const ca = { VAULT_CACERT: cluster.tls.caFile };
  const client = {
    ...ca,
    VAULT_CLIENT_CERT: cluster.frontProxy.certFile,
    VAULT_CLIENT_KEY: cluster.frontProxy.keyFile,
  };
  t.like(await resolveWith(strict, client), { code: 0, stderr: '' });
  t.regex((await resolveWith(strict, ca)).stderr, /certificate required/);
  t.regex((await resolveWith(strict, { ...client, VAULT_TLS_SERVER_NAME: 'other.test' })).stderr, /other\.test/);

  // Only Vault Enterprise has namespaces.
  const namespaces = new Set();
  const enterprise = await startRecorder(({ headers }, response) => {
    namespaces.add(headers['x-vault-namespace']);
    response.end('{"data":{"password":"x"}}');
  });
  t.teardown(enterprise.stop);
  for (const namespace of [undefined, 'own'])
    await resolveWith({ address: enterprise.address, namespace }, { VAULT_NAMESPACE: 'team' });
  t.deepEqual([...namespaces], ['team', 'own']);
});

test.serial('an address or file that is not allowed is refused before any request or read', async (t) => {
  const addressRefused = /names the Vault .* not in --vault-address$/;
  const userInfo = `${vault.address}@${new URL(stranger.address).host}`;
  // Reading a file that does not exist would fail with another message.
  const absent = join(cluster.folder, 'absent');
  const cases = [
    [{ address: stranger.address }, addressRefused],
    [{ address: userInfo }, addressRefused],
    [{ address: stranger.address.replace('//', `//user:${MARKER}@`), ...asRole('any', absent) }, addressRefused],
    [{ address: standby.address, ...asRole('any', absent) }, /absent, which is not in --vault-token-file$/],
    [{ address: standby.address, ...asRole('any', `${vault.tokenFile}/../absent`) }, /not in --vault-token-file$/],
    [{ address: standby.address, ...asRole('any'), mount: '../sys' }, /needs a hashiCorpVault.mount/],
    [{ address: standby.address, credential: { token: `a\n${MARKER}` } }, /not printable/],
  ];
  for (const [source, message] of cases)
    t.regex((await settled(await vaultJob(t, source), 'waiting')).message, message);
  t.regex(
    (await messagesOf(await vaultJob(t, { address: standby.address }, { path: 'secret/../sys' })))[0],
    /has \. or \.\. in it/,
  );
  t.deepEqual([stranger.requests, standby.requests], [[], []]);
});

test.serial('a redirect is followed only to an allowed address', async (t) => {
  t.deepEqual(await paramsOf(await vaultJob(t, { address: standby.address })), { password: `two-${MARKER}` });
  const astray = await vaultJob(t, { address: standby.address, namespace: 'astray' });
  t.regex((await settled(astray, 'backoff')).message, /refused a redirect/);
  t.deepEqual(stranger.requests, []);
});

test.serial('a sealed or silent Vault is backoff for its own objects alone', async (t) => {
  const [job, hung] = await Promise.all([vaultJob(t), vaultJob(t, { address: silent.address })]);
  await settled(job);
  await t.throwsAsync(resolve(hung, { vault: { addresses, timeout: 50 } }), { message: /no answer in 50 ms$/ });
  await vault.write('sys/seal');
  await eventually(async () => /503 Vault is sealed/.test((await settled(job, 'backoff')).message));
  await settled(await given(scaledJob(job.metadata.namespace, [trigger()], template({ name: 'app' }), {}, 'plain')));
  await vault.unseal();
  await settled(job);
});

test.serial(
  'troupe resolve is blocked by a Secret that the user may not read only if a trigger needs it',
  async (t) => {
    const ns = await cluster.namespace();
    const container = {
      envFrom: [{ secretRef: { name: 'private', optional: true } }],
      env: [{ name: 'A', value: 'a' }],
    };
    await given(
      workload('Deployment', ns, 'web', { container }),
      scaledObject(ns, [{ type: 'cron', metadata: { startFromEnv: 'A' } }]),
      scaledObject(ns, [{ type: 'queue', metadata: { urlFromEnv: 'URL' } }], {}, 'needy'),
    );
    const kubectl = (...args) => cluster.kubectl('-n', ns, 'create', ...args);
    await kubectl('serviceaccount', 'viewer');
    await kubectl('role', 'viewer', '--verb', 'get', '--resource', 'deployments,scaledobjects.keda.sh');
    await kubectl('rolebinding', 'viewer', '--role', 'viewer', '--serviceaccount', `${ns}:viewer`);
    const kubeconfig = await cluster.kubeconfigFor({ namespace: ns, name: 'viewer' });
    const resolve = (name) => startTroupe(['resolve', `so/${name}`, '-n', ns, '--kubeconfig', kubeconfig]).done;
    const [cron, needy] = await Promise.all(['web', 'needy'].map(resolve));
    t.deepEqual([cron.code, needy.code], [0, 1], cron.stderr);
    t.regex(needy.stderr, /secrets "private" is forbidden/);
  },
);

test.serial('troupe resolve masks values unless asked, and names each missing thing', async (t) => {
  const troupe = (...args) =>
    new Promise((done) => {
      const all = [CLI, 'resolve', ...args, '--kubeconfig', cluster.kubeconfig, ...flags];
      execFile(process.execPath, all, (error, stdout, stderr) => done({ code: error?.code ?? 0, stdout, stderr }));
    });
  const ns = (await vaultJob(t)).metadata.namespace;
  await given(
    workload('Deployment', ns, 'web', { container: { env: [{ name: 'A', value: MARKER }] } }),
    scaledObject(ns, [trigger('vault')]),
    scaledObject(ns, [trigger('absent', { aFromEnv: 'A', bFromEnv: 'B' })], {}, 'lacking'),
  );
  const [masked, shown, lacking, unknown] = await Promise.all([
    troupe('scaledobject/web', '-n', ns, '-o', 'json'),
    troupe('scaledjob/batch', '-n', ns, '-o', 'yaml', '--show-values'),
    troupe('so/lacking', '-n', ns),
    troupe('deployment/web'),
  ]);
  t.is(masked.stderr, '');
  const triggers = (password) => [{ type: 'queue', podIdentity: { provider: 'none' }, authParams: { password } }];
  t.deepEqual([masked.code, JSON.parse(masked.stdout)], [0, { env: { A: '***' }, triggers: triggers('***') }]);
  t.deepEqual(parse(shown.stdout), { env: {}, triggers: triggers(`two-${MARKER}`) });
  t.like(lacking, {
    code: 1,
    stderr: `error: container app of Deployment ${ns}/web has no variable B\nerror: TriggerAuthentication ${ns}/absent does not exist\n`,
  });
  t.like(unknown, {
    code: 1,
    stderr: 'error: cannot resolve "deployment/web": give scaledobject/NAME or scaledjob/NAME\n',
  });
});

test.serial("Troupe's CRDs keep the fields that it does not act on", async (t) => {
  const object = scaledObject(await cluster.namespace(), [{ ...trigger(), metricType: 'Value' }]);
  const spec = { ...object.spec, maxReplicaCount: 3, advanced: { restoreToOriginalReplicaCount: true } };
  const { metadata } = await given({ ...object, spec });
  t.deepEqual((await cluster.get(ScaledObject, metadata)).spec, JSON.parse(JSON.stringify(spec)));
});

const withUpstream = hasUpstream ? test.serial : test.serial.skip;
let upstreamInstalled;
for (const [title, rule] of Object.entries(rules)) {
  withUpstream(`on KEDA's CRDs: ${title}`, async (t) => {
    const kinds = ['scaledobjects', 'scaledjobs', 'triggerauthentications', 'clustertriggerauthentications'];
    await (upstreamInstalled ??= Promise.all(kinds.map((kind) => cluster.apply(upstream(`keda/crd-${kind}.yaml`)))));
    await rule(t, await cluster.namespace());
  });
}

test('nothing but Events was written, and no secret value got out', async (t) => {
  t.deepEqual(await cluster.writes(({ resource }) => resource !== 'events'), []);
  const said = { logs: replica.logs, statuses: cluster.statuses(), events: await cluster.list(Event) };
  for (const [where, all] of Object.entries(said)) {
    t.true(all.length > 0, where);
    const leaks = all
      .map((one) => JSON.stringify(one))
      .filter((text) => [MARKER, btoa(MARKER), 'hvs.', 'eyJhbGci'].some((mark) => text.includes(mark)));
    t.deepEqual(leaks, [], where);
  }
});
