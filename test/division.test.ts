/** Replicas that divide a cache among them, on the benchmark's operator. */
import test from 'ava';
import { ConfigMap, Deployment, Service } from 'kube-troupe';
import { eventually, startCluster } from 'kube-troupe/testing';
import { App } from '../bench/contenders/operator/troupe.js';
import { appOf, inputsOf, refOf } from '../bench/jobs/operator.js';
import { Observer } from '../src/bus/observer.js';
import { Informer } from '../src/kube/cache/informer.js';
import { KubeClient } from '../src/kube/client/client.js';

const SIZE = 60;
const KINDS = ['App', 'Deployment', 'Service', 'ConfigMap', 'Secret'];
const { namespace } = refOf(0);
let cluster;
let replicas;

const FLAGS = ['--shards', '6', '--lease-duration', '4s'];
const start = (...args) => cluster.startReplica({ args: [...FLAGS, ...args] });
const scrape = async ({ address }) => (await fetch(`http://${address}/metrics`)).text();
const valueIn = (text, series) =>
  Number(
    text
      .split('\n')
      .find((line) => line.startsWith(series))
      ?.split(' ')
      .at(-1),
  );
const readyIn = (text) => valueIn(text, 'troupe_actors{controller="app",state="ready"}');
const wholeIn = (text, kind) => valueIn(text, `troupe_cached_objects{kind="${kind}",held="whole"}`);

/** Waits until each has an equal share, and nothing more in its cache. */
const divided = (some) =>
  eventually(async () => {
    const texts = await Promise.all(some.map(scrape));
    const isOwn = (text) => KINDS.every((kind) => wholeIn(text, kind) === readyIn(text));
    const hasShare = (text) => valueIn(text, 'troupe_shards_held') === 6 / some.length;
    return texts.every(isOwn) && texts.every(hasShare) && texts.map(readyIn).reduce((a, b) => a + b) === SIZE;
  });

/** The replicas' writes and dry runs of the job's objects while `work` is done. */
async function sentDuring(work) {
  const sent = () =>
    cluster.audit((it) => it.member && it.namespace === namespace && !['get', 'list'].includes(it.verb));
  const before = (await sent()).length;
  await work();
  return (await sent()).slice(before).map(({ resource, subresource, dryRun }) => [resource, subresource, dryRun]);
}

test.before(async () => {
  cluster = await startCluster();
  await cluster.install({ controllers: 'bench/contenders/operator/troupe.js' });
  await cluster.apply({ apiVersion: 'v1', kind: 'Namespace', metadata: { name: namespace } });
  await cluster.apply(Array.from({ length: SIZE }, (_, index) => [...inputsOf(index), appOf(index)]).flat());
  replicas = await Promise.all([start(), start()]);
});
test.after.always(() => cluster?.stop());

test.serial('each replica keeps only its share whole, also after a rolling restart, which sends nothing', async (t) => {
  await divided(replicas);
  const sent = await sentDuring(async () => {
    for (let turn = 0; turn < 2; turn++) {
      replicas.push(await start());
      await replicas.shift().stop();
    }
    await divided(replicas);
  });
  t.deepEqual(sent, []);
});

test.serial('the children of some owners come in one list, which has no others', async (t) => {
  const client = await KubeClient.load({ kubeconfig: cluster.kubeconfig });
  const seen = [];
  let isListed = false;
  const keeps = ({ metadata }) => isListed && seen.push(metadata.name) > 0;
  const informer = new Informer({ kind: Service, namespace, keeps, client, stream: client.lane(), log: console });
  t.teardown(() => (informer.stop(), client.close()));
  informer.start();
  await informer.settled;
  isListed = true;
  const replies = [];
  const list = client.list.bind(client);
  client.list = async (...args) => replies.push((await list(...args)).items.length);
  client.get = () => t.fail('one was asked for alone');
  const names = Array.from({ length: 20 }, (_, index) => refOf(index).name);
  await informer.bodies.load(names.map((name) => `${namespace}/${name}`));
  t.deepEqual([replies, seen.sort()], [[20], names.sort()]);
});

test.serial('a change to a child or to a status is one request', async (t) => {
  const ref = refOf(0);
  const changing = (data, shows) =>
    sentDuring(async () => {
      await cluster.patch(ConfigMap, ref, { data });
      await eventually(shows);
      await cluster.poke('app', ref);
    });
  const mode = async () => (await cluster.get(Deployment, ref)).spec.template.spec.containers[0].env[0].value;
  t.deepEqual(await changing({ mode: 'fast' }, async () => (await mode()) === 'fast'), [['deployments', '', false]]);
  const owner = async () => (await cluster.get(App, ref)).status.owner;
  t.deepEqual(await changing({ owner: 'till' }, async () => (await owner()) === 'till'), [['apps', 'status', false]]);
});

test.serial('after a crash the survivor fetches the rest, and one with --whole-cache has it already', async (t) => {
  replicas.shift().kill();
  const sent = await sentDuring(() => eventually(async () => readyIn(await scrape(replicas[0])) === SIZE));
  t.deepEqual(sent, []);
  const whole = await start('--whole-cache');
  replicas.push(whole);
  const text = await eventually(async () => {
    const [own, other] = await Promise.all([whole, replicas[0]].map(scrape));
    return wholeIn(other, 'App') < SIZE && own;
  });
  t.deepEqual([readyIn(text) < SIZE, wholeIn(text, 'App'), wholeIn(text, 'Deployment')], [true, SIZE, SIZE]);
});

test.serial('a snapshot waits with empty pages for the objects that are still being fetched', async (t) => {
  const heir = await cluster.startReplica({ args: FLAGS, proxy: true });
  await eventually(async () => {
    const text = await scrape(heir);
    return valueIn(text, 'troupe_shards_held') === 2 && wholeIn(text, 'App') === readyIn(text);
  });
  const held = heir.proxy.hold(({ verb, resource }) => resource === 'apps' && verb !== 'watch');
  await Promise.all(replicas.map((replica) => replica.stop()));
  await eventually(async () => valueIn(await scrape(heir), 'troupe_shards_held') === 6);
  const observer = await Observer.connect({ servers: cluster.natsUrl });
  t.teardown(() => observer.close());
  const pages = [];
  const snapshot = observer.snapshot({}, (page) => pages.push(page));
  await eventually(() => pages.length > 1);
  await held.release();
  t.is((await snapshot).actors.length, SIZE);
  t.like(pages[1], { actors: [], last: false });
});
