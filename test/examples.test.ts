import { existsSync, readFileSync } from 'node:fs';
import test from 'ava';
import { ConfigMap, Deployment, Event, Job, legalName, Secret } from 'kube-troupe';
import { eventually, startCluster } from 'kube-troupe/testing';
import { Order } from '../examples/conversation.js';
import { Database } from '../examples/database.js';
import { App } from '../examples/upgrade.js';
import { startPostgres } from './support/postgres.js';

const PGPASSWORD = 'of the administrator';
let postgres;
let cluster;
let replicas;
test.before(async () => {
  [cluster, postgres] = await Promise.all([startCluster(), startPostgres(PGPASSWORD)]);
  const controllers = ['smallest', 'database', 'upgrade', 'conversation'].map((name) => `examples/${name}.ts`);
  const args = ['--database-server', postgres.url, '--shards', '4'];
  await cluster.install({ controllers });
  replicas = await Promise.all([1, 2].map(() => cluster.startReplica({ args, env: { PGPASSWORD } })));
  await eventually(async () => {
    const holders = (await cluster.shards()).map(({ holder }) => holder);
    return replicas.every(({ member }) => holders.filter((holder) => holder === member).length === 2);
  });
});
test.after.always(() => Promise.all([cluster?.stop(), postgres?.remove()]));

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
  t.is(
    pages.map((page) => Number(/^databases_created_total (\d+)/m.exec(page)[1])).reduce((a, b) => a + b),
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
    t.is(message, `PostgreSQL has a ${what} ${name} that someone else made`);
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
  const started = await cluster.writes({ namespace, resource: 'jobs', verb: 'patch' });
  t.deepEqual(
    started.map(({ name }) => name.replace(/[0-9a-f]{20}$/, '<key>')),
    ['web-backup-<key>', 'web-migrate-<key>'],
  );
});
