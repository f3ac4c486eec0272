import { existsSync, readFileSync } from 'node:fs';
import test from 'ava';
import { ConfigMap, Deployment, Event, Job, legalName, Secret } from 'kube-troupe';
import { checkDriver, eventually, startCluster } from 'kube-troupe/testing';
import { Pool } from 'pg';
import { Bucket, S3Bucket } from '../examples/bucket.js';
import { Order } from '../examples/conversation.js';
import { Database, PgRole } from '../examples/database.js';
import { App } from '../examples/upgrade.js';
import { startPostgres } from './support/postgres.js';
import { startS3 } from './support/s3.js';

const PGPASSWORD = 'of the administrator';
let postgres;
let s3;
let cluster;
let replicas;
test.before(async () => {
  [cluster, postgres, s3] = await Promise.all([startCluster(), startPostgres(PGPASSWORD), startS3()]);
  const controllers = ['smallest', 'database', 'bucket', 'upgrade', 'conversation'].map(
    (name) => `examples/${name}.ts`,
  );
  const args = ['--database-server', postgres.url, '--bucket-endpoint', s3.endpoint, '--shards', '4'];
  await cluster.install({ controllers });
  replicas = await Promise.all([1, 2].map(() => cluster.startReplica({ args, env: { PGPASSWORD } })));
  await eventually(async () => {
    const holders = (await cluster.shards()).map(({ holder }) => holder);
    return replicas.every(({ member }) => holders.filter((holder) => holder === member).length === 2);
  });
});
test.after.always(() => Promise.all([cluster?.stop(), postgres?.remove(), s3?.stop()]));

async function apply(kind, { name, namespace }, spec) {
  return (await cluster.apply({ apiVersion: 'example.com/v1', kind, metadata: { name, namespace }, spec })).metadata;
}

const smallest = readFileSync('examples/smallest.ts', 'utf8');

test.serial('the smallest controller has under 25 lines, and keeps a ConfigMap for a Greeting', async (t) => {
  t.true(smallest.trimEnd().split('\n').length < 25);
  const ref = await apply('Greeting', { name: 'hello', namespace: await cluster.namespace() }, { to: 'you' });
  await cluster.waitForState('greeting', ref, 'ready');
  t.deepEqual((await cluster.get(ConfigMap, ref)).data, { message: 'Hello, you!' });
});

(existsSync('README.md') ? test : test.skip)('the README quotes the smallest controller whole', (t) => {
  t.true(readFileSync('README.md', 'utf8').includes(`\`\`\`ts\n${smallest}\`\`\``));
});

async function startDatabase(name) {
  const ref = await apply('Database', { name, namespace: await cluster.namespace() }, {});
  const read = () => cluster.get(Database, ref);
  async function login() {
    const { name: user } = (await read()).status;
    const { data } = await cluster.get(Secret, { ...ref, name: `${name}-password` });
    return { user, database: user, password: atob(data.password) };
  }
  return { ref, read, login, reaches: (state, options?) => cluster.waitForState('database', ref, state, options) };
}

test.serial('a database has one password through an outage, lets in no other, and can be scaled', async (t) => {
  await postgres.stop();
  const shop = await startDatabase('shop');
  t.regex((await shop.reaches('backoff')).message, /ECONNREFUSED/);
  const first = await cluster.get(Secret, { ...shop.ref, name: 'shop-password' });
  await postgres.start();
  const other = await startDatabase(`${'long'.repeat(20)}.name`);
  await Promise.all([shop.reaches('ready'), other.reaches('ready')]);
  const login = await shop.login();
  t.is(login.password, atob(first.data.password));
  t.deepEqual(await postgres.query('CREATE TABLE orders ()', login), []);
  await t.throwsAsync(postgres.query('SELECT', { ...(await other.login()), database: login.database }), {
    message: /permission denied for database/,
  });

  await cluster.kubectl('-n', shop.ref.namespace, 'scale', 'database/shop', '--replicas', '0');
  await eventually(async () => (await shop.read()).status.connections === 0);
  await t.throwsAsync(postgres.query('SELECT', login), { message: /too many connections/ });
  const pages = await Promise.all(
    replicas.map(async ({ address }) => (await fetch(`http://${address}/metrics`)).text()),
  );
  const created = pages
    .join()
    .matchAll(/^troupe_external_calls_total.kind="database",verb="create",result="success". (\d+)/gm);
  t.is(
    [...created].reduce((sum, [, count]) => sum + Number(count), 0),
    2,
  );
});

test.serial('a database is dropped before its object goes, once nothing uses it and the server answers', async (t) => {
  const { ref, read, login, reaches } = await startDatabase('shop');
  await reaches('ready');
  const { database } = await login();
  const labels = { app: 'till' };
  const client = await cluster.apply({
    apiVersion: 'apps/v1',
    kind: 'Deployment',
    metadata: { name: 'till', namespace: ref.namespace, annotations: { 'example.com/database': 'shop' } },
    spec: {
      selector: { matchLabels: labels },
      template: { metadata: { labels }, spec: { containers: [{ name: 'till', image: 'till' }] } },
    },
  });
  const inUse = await eventually(async () => (await read()).status.conditions.find(({ type }) => type === 'InUse'));
  t.is(inUse.message, 'till');
  await cluster.delete(Database, ref);
  await reaches('waiting', { reason: 'InUse' });
  await postgres.stop();
  await cluster.delete(Deployment, client.metadata);
  await reaches('backoff');
  t.truthy(await read());
  await postgres.start();
  await eventually(async () => !(await read()));
  t.deepEqual(await postgres.query(`SELECT FROM pg_database WHERE datname = '${database}'`), []);
  t.deepEqual(await postgres.query(`SELECT FROM pg_roles WHERE rolname = '${database}'`), []);
});

test.serial('a role or a database that someone else made is neither changed nor dropped', async (t) => {
  for (const [what, table] of Object.entries({
    role: 'pg_roles WHERE rolname',
    database: 'pg_database WHERE datname',
  })) {
    const ref = { name: 'shop', namespace: await cluster.namespace() };
    const name = legalName(`${ref.namespace}.shop`);
    const found = () => postgres.query(`SELECT * FROM ${table} = '${name}'`);
    await postgres.query(`CREATE ${what} "${name}"`);
    const before = await found();
    const { message } = await cluster.waitForState('database', await apply('Database', ref, {}), 'waiting', {
      reason: 'Clash',
    });
    t.is(message, `${what} ${name} exists and was made by someone else, so it is left alone`);
    await cluster.delete(Database, ref);
    await eventually(async () => !(await cluster.get(Database, ref)));
    t.deepEqual([before.length, await found()], [1, before]);
  }
});

test.serial('a database and its password stay after --cascade=orphan', async (t) => {
  const { ref, read, login, reaches } = await startDatabase('shop');
  await reaches('ready');
  const as = await login();
  await cluster.delete(Database, ref, { propagationPolicy: 'Orphan' });
  await eventually(async () => (await read()).metadata.finalizers.join() === 'orphan');
  t.deepEqual(await postgres.query('CREATE TABLE kept ()', as), []);
});

test.serial('a role that the last release made is taken over with its database, and keeps its data', async (t) => {
  const ref = { name: 'shop', namespace: await cluster.namespace() };
  const name = legalName(`${ref.namespace}.shop`);
  await postgres.query(`CREATE ROLE "${name}"; COMMENT ON ROLE "${name}" IS 'Database ${ref.namespace}/shop'`);
  await postgres.query(`CREATE DATABASE "${name}" OWNER "${name}"`);
  await postgres.query('CREATE TABLE orders ()', { database: name });
  await cluster.waitForState('database', await apply('Database', ref, {}), 'ready');
  const { data } = await cluster.get(Secret, { ...ref, name: 'shop-password' });
  await t.throwsAsync(
    postgres.query('CREATE TABLE orders ()', { user: name, database: name, password: atob(data.password) }),
    {
      message: /already exists/,
    },
  );
});

test.serial("the examples' drivers hold to the contract", async (t) => {
  const setup = new Pool({
    connectionString: postgres.url.replace('admin', `admin:${encodeURIComponent(PGPASSWORD)}`),
  });
  t.teardown(() => setup.end());
  const held = await Promise.all([
    checkDriver(PgRole, { setup, specs: [1, 2].map((connections) => ({ connections, password: "it's long" })) }),
    checkDriver(S3Bucket, { setup: s3.config, credentials: s3.credentials, specs: [{}, { versioning: true }, {}] }),
  ]);
  for (const rules of held) t.true(rules.includes('delete succeeds for a thing that is gone'));
});

test.serial('a bucket is made, changed and mended, and goes with its object once it is empty', async (t) => {
  const namespace = await cluster.namespace();
  const set = (versioning) => apply('Bucket', { name: 'photos.v1', namespace }, { credentials: 'aws', versioning });
  const login = (stringData) =>
    cluster.apply({ apiVersion: 'v1', kind: 'Secret', metadata: { name: 'aws', namespace }, stringData });
  const ref = await set(false);
  await cluster.waitForState('bucket', ref, 'waiting', { reason: 'CredentialsMissing' });
  await login({ ...s3.credentials, secretAccessKey: 'a wrong one' });
  t.regex((await cluster.waitForState('bucket', ref, 'backoff')).message, /^cannot find s3-bucket main: .*signature/i);
  await login(s3.credentials);
  await cluster.waitForState('bucket', ref, 'ready');
  const bucket = { Bucket: (await cluster.get(Bucket, ref)).status.name };
  // SeaweedFS takes a bucket for empty if all its files were stored under versioning.
  await s3.client.putObject({ ...bucket, Key: 'cat.jpg', Body: 'a cat' });
  await cluster.waitForState('bucket', await set(true), 'ready');
  const versioning = async () => (await s3.client.getBucketVersioning(bucket)).Status;
  t.is(await versioning(), 'Enabled');
  await s3.client.putBucketVersioning({ ...bucket, VersioningConfiguration: { Status: 'Suspended' } });
  await cluster.poke('bucket', ref);
  await eventually(async () => (await versioning()) === 'Enabled');

  await cluster.delete(Bucket, ref);
  t.regex(
    (await cluster.waitForState('bucket', { ...ref, generation: 3 }, 'backoff')).message,
    /^cannot delete s3-bucket main: .*not empty/,
  );
  await s3.client.deleteObject({ ...bucket, Key: 'cat.jpg', VersionId: 'null' });
  await cluster.poke('bucket', ref).catch(() => undefined);
  await eventually(async () => !(await cluster.get(Bucket, ref)));
  t.deepEqual((await s3.client.listBuckets({})).Buckets ?? [], []);
  t.notRegex(JSON.stringify(replicas.flatMap(({ logs }) => logs)), RegExp(s3.credentials.secretAccessKey));
});

test.serial('Orders ask a Shop for a price and tell it of the sale, from either replica', async (t) => {
  const namespace = 'default';
  const quantities = [1, 2, 3, 4, 5, 6, 7, 8];
  const orders = await Promise.all(
    quantities.map((quantity) =>
      apply('Order', { name: `order-${quantity}`, namespace }, { shop: 'corner', quantity }),
    ),
  );
  for (const ref of orders) await cluster.waitForState('order', ref, 'waiting', { reason: 'ShopMissing' });
  await apply('Shop', { name: 'corner', namespace }, { unitPrice: 7 });
  const ends = await Promise.all(orders.map((ref) => cluster.waitForState('order', ref, 'ready')));
  t.is(new Set(ends.map(({ replica }) => replica)).size, 2);
  t.deepEqual(
    (await cluster.list(Order, { namespace })).map(({ status }) => status.price),
    quantities.map((quantity) => quantity * 7),
  );
  const sales = async () => (await cluster.list(Event, { namespace })).filter(({ reason }) => reason === 'Sold');
  await eventually(async () => (await sales()).length === orders.length);
  t.deepEqual(
    (await sales()).map(({ message }) => message).sort(),
    quantities.map((quantity) => `order-${quantity} for ${quantity * 7}`),
  );
});

test.serial('an upgrade goes on from the same step after its replica is killed, and repeats none', async (t) => {
  const namespace = await cluster.namespace();
  const set = (version) => apply('App', { name: 'web', namespace }, { image: 'web', version });
  const image = async () => (await cluster.get(Deployment, ref)).spec.template.spec.containers[0].image;
  const finish = async (task) => {
    const { metadata } = (await cluster.list(Job, { namespace })).find((job) => job.metadata.name.includes(task));
    await cluster.patch(Job, metadata, { status: { succeeded: 1 } }, { subresource: 'status' });
  };
  await cluster.waitForState('upgrade', await set('1'), 'ready');
  const ref = await set('2');
  await cluster.waitForState('upgrade', ref, 'waiting', { reason: 'BackingUp' });
  await finish('backup');
  const midway = await cluster.waitForState('upgrade', ref, 'waiting', { reason: 'Migrating' });

  replicas.find(({ member }) => member === midway.replica).kill();
  await eventually(() =>
    cluster.statuses({ namespace, reason: 'Migrating' }).some(({ epoch }) => epoch > midway.epoch),
  );
  t.is(await image(), 'web:1');
  await finish('migrate');
  t.not((await cluster.waitForState('upgrade', ref, 'ready')).replica, midway.replica);
  t.deepEqual([await image(), (await cluster.get(App, ref)).status.version], ['web:2', '2']);
  const started = await cluster.writes({ namespace, resource: 'jobs', verb: 'create' });
  t.deepEqual(
    started.map(({ name }) => name.replace(/[0-9a-f]{20}$/, '<key>')),
    ['web-backup-<key>', 'web-migrate-<key>'],
  );
});
