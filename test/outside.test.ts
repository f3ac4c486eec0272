/** Things outside Kubernetes, with real replicas and a service on loopback. The orderings are in `harness/outside-*`. */
import test from 'ava';
import { ConfigMap, Secret } from 'kube-troupe';
import { crashTest, eventually, startCluster } from 'kube-troupe/testing';
import { Site } from './fixtures/networks.js';
import { axeFindings, chromiumPath, launchBrowser, openPage } from './support/browser.js';
import { Cloud } from './support/cloud.js';
import { sized } from './support/soak.js';
import { startTroupe } from './support/troupe-command.js';

const controllers = ['test/fixtures/networks.js', 'examples/smallest.ts'];
const cloud = new Cloud(sized(300, 2000));
let cluster;
let service;
let env;
let replicas;
let namespace;

const startReplica = () => cluster.startReplica({ env, args: ['--shards', '4', '--watch-namespaces', namespace] });
const at = (name) => ({ name, namespace });
const site = (metadata, spec = {}) => ({ apiVersion: Site.apiVersion, kind: 'Site', metadata, spec });
const networksOf = (name) => cloud.things.filter(({ spec }) => spec.tag === `${namespace}/${name}`);
const gone = (ref) => eventually(async () => !(await cluster.get(Site, ref)));

async function ready(manifest) {
  await cluster.waitForState('site', (await cluster.apply(manifest)).metadata, 'ready');
  return cluster.get(Site, manifest.metadata);
}

test.before(async () => {
  [cluster, service] = await Promise.all([startCluster({ controllerManager: ['garbagecollector'] }), cloud.listen()]);
  env = { NETWORKS: JSON.stringify({ url: service.url, poll: 500, grace: cloud.lag * 1.5, rate: { perSecond: 100 } }) };
  namespace = await cluster.namespace();
  await cluster.install({ controllers, args: ['--watch-namespaces', namespace] });
  replicas = await Promise.all([startReplica(), startReplica()]);
});
test.after.always(() => (service?.stop(), cluster?.stop()));

test.serial('a restored object finds its thing, a copy gets its own, and an orphaned thing stays', async (t) => {
  const { metadata, status } = await ready(site(at('first')));
  await cluster.delete(Site, metadata, { propagationPolicy: 'Orphan' });
  await gone(metadata);
  const { annotations, finalizers } = metadata;
  const restored = await ready(site({ ...at('first'), annotations, finalizers }));
  const copy = await ready(site({ ...at('copy'), annotations, finalizers }));
  t.deepEqual([restored.status.network, networksOf('first').length], [status.network, 1]);
  t.like(networksOf('copy'), [{ id: copy.status.network }]);
  for (const it of [copy, restored]) await cluster.delete(Site, it.metadata).then(() => gone(it.metadata));
  t.deepEqual(
    cloud.offences([], () => 0),
    [],
  );
});

test.serial('after the loss of the seal key, find shows whose each thing is', async (t) => {
  const { metadata, status } = await ready(site(at('resealed')));
  await Promise.all(replicas.map((replica) => replica.stop()));
  await cluster.delete(Secret, { name: 'troupe-seal', namespace: 'troupe-system' });
  replicas = await Promise.all([startReplica(), startReplica()]);
  const record = async () => (await cluster.get(Site, metadata)).metadata.annotations['troupe.dev/things-site'];
  await eventually(async () => (await record()) !== metadata.annotations['troupe.dev/things-site']);
  await ready(site(at('resealed'), { size: 2 }));
  t.like(networksOf('resealed'), [{ id: status.network, spec: { size: 2 } }]);
});

test.serial(
  'describe and the metrics show a thing, and a service that fails leaves Ready and other controllers alone',
  async (t) => {
    const { metadata, status } = await ready(site(at('shown')));
    const path = `site/${namespace}/shown`;
    const { stdout } = await startTroupe(['describe', path, '--nats', cluster.natsUrl]).done;
    t.regex(
      stdout,
      RegExp(`Outside things:\\n.*\\n  network +main +${status.network} +created +\\S+ ago: \\{"size":1,`),
    );
    const pages = await Promise.all(
      replicas.map(async ({ address }) => (await fetch(`http://${address}/metrics`)).text()),
    );
    t.regex(pages.join(), /^troupe_external_calls_total\{kind="network",verb="create",result="success"\} [1-9]/m);
    t.regex(pages.join(), /^troupe_external_call_seconds_count\{kind="network",verb="observe"\} [1-9]/m);

    cloud.faultFor = () => 'down';
    t.teardown(() => (cloud.faultFor = () => undefined));
    const conditions = async () => (await cluster.get(Site, metadata)).status.conditions;
    await eventually(async () => (await conditions()).some(({ type }) => type === 'Observed'));
    t.deepEqual((await conditions()).slice(0, 3), status.conditions);
    const greeting = { apiVersion: 'example.com/v1', kind: 'Greeting', metadata: at('hello'), spec: { to: 'you' } };
    await cluster.apply(greeting);
    await eventually(() => cluster.get(ConfigMap, at('hello')));
  },
);

(chromiumPath ? test.serial : test.serial.skip)(
  'the dashboard lists a thing, and says why its poll fails',
  async (t) => {
    const { status } = await ready(site(at('listed')));
    const path = `site/${namespace}/listed`;
    cloud.faultFor = ({ id }) => (id === status.network ? 'down' : undefined);
    t.teardown(() => (cloud.faultFor = () => undefined));
    const [browser, inspect] = [
      await launchBrowser(),
      startTroupe(['inspect', '--port', '0', '--nats', cluster.natsUrl]),
    ];
    t.teardown(() => (inspect.child.kill(), browser.close()));
    const page = await openPage(
      t,
      await browser.newContext(),
      `${(await inspect.prints(/Dashboard: (\S+)/))[1]}/#object=${path}`,
    );
    const text = await page.getByRole('list', { name: 'Outside things' }).filter({ hasText: 'since then' }).innerText();
    t.regex(
      text,
      RegExp(`^network main ${status.network} created\\n.* ago: \\{"size":1,.*; since then: .* answered 503`),
    );
    t.deepEqual(await axeFindings(page), []);
  },
);

test.serial('a dry run only observes, and prints what it would create, change and delete', async (t) => {
  for (const name of ['changed', 'deleted']) await ready(site(at(name)));
  for (const replica of replicas) replica.kill();
  await Promise.all(replicas.map(({ exited }) => exited));
  await cluster.apply([site(at('changed'), { size: 3 }), site(at('new'))]);
  await cluster.delete(Site, at('deleted'));
  const from = cloud.log.length;
  const flags = ['--controllers', controllers[0], '--kubeconfig', cluster.kubeconfig, '--watch-namespaces', namespace];
  const { code, stdout, stderr } = await startTroupe(['run', '--dry-run', ...flags], env).done;
  t.is(code, 0, stderr);
  for (const text of [
    `change network main (site ${namespace}/changed)\n    ~ spec.size: 1 -> 3\n`,
    `create network main (site ${namespace}/new)\n    + spec.size: 1\n`,
    `delete network main (site ${namespace}/deleted)\n`,
  ])
    t.true(stdout.includes(text), `${text} in ${stdout}`);
  t.deepEqual(new Set(cloud.log.slice(from).map(({ verb }) => verb)), new Set(['observe']));
});

/** Each crash costs a replica's start, so only the soak goes on to an edit and a deletion. */
test.serial('a crash before and after each write and each call makes no duplicate, and leaks nothing', async (t) => {
  t.timeout(sized(300_000, 1_800_000));
  const [group, own] = ['crashing', new Cloud(sized(0, 2000))];
  const { url, stop } = await own.listen();
  t.teardown(stop);
  await cluster.install({ controllers: controllers[0], group });
  const ref = (run) => ({ name: 'main', namespace: run.namespace });
  const unwanted = new Map();
  const set = (size) => async (run) =>
    cluster.waitForState('site', (await cluster.apply(site(ref(run), { size }))).metadata, 'ready', { group });
  const remove = async (run) => {
    unwanted.set(`${run.namespace}/main`, performance.now());
    await cluster.delete(Site, ref(run)).then(() => gone(ref(run)));
  };
  const { crashes } = await crashTest(cluster, {
    group,
    env: { NETWORKS: JSON.stringify({ url, grace: own.lag * 1.25 + 100, timeout: 1000, only: 'crash' }) },
    steps: [set(1), set(2), remove].slice(0, sized(1, 3)),
    compare: [Site],
    observe: (run) => own.things.filter(({ spec }) => spec.tag.startsWith(run.namespace)).map(({ spec }) => spec),
  });
  t.log(`${crashes.length} crashes`);
  for (const moment of [
    'before patch sites <run>/main',
    'before create network',
    'after create network',
    'after find network',
  ])
    t.true(crashes.includes(moment), moment);
  const lasting = own
    .calls('create')
    .map(({ spec }) => spec.tag)
    .filter((tag) => !unwanted.has(tag));
  t.deepEqual(
    own.offences(lasting, (tag) => unwanted.get(tag) ?? Infinity),
    [],
  );
});
