/** What registered member clusters cost a replica, and what a frozen one costs the objects that do not use it. */
import { readdirSync, readFileSync, readlinkSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { Command } from 'commander';
import { ConfigMap } from 'kube-troupe';
import { type Cluster, type Replica, startCluster } from 'kube-troupe/testing';
import pMap from 'p-map';
import { shardOf } from '../src/api/identity.js';
import { memberManifestsFor } from '../src/runtime/installation/manifests.js';
import { operatorOf } from '../src/runtime/operator.js';
import spread, { Spread } from '../test/fixtures/spread.js';
import { numberFrom } from '../test/support/flags.js';
import {
  cpuOf,
  heapOf,
  memoryOf,
  printTable,
  printTargets,
  quantile,
  type Target,
  target,
  untilActors,
} from './measure.js';

const { clusters, rounds } = new Command('npm run bench:clusters --')
  .option('--clusters <number>', 'how many are registered', numberFrom(1), 100)
  .option('--rounds <number>', 'with a member frozen, and as many without', numberFrom(1), 5)
  .parse()
  .opts<{ clusters: number; rounds: number }>();

const namespace = 'default';
const controllers = ['test/fixtures/spread.js'];
const [home, ...servers] = await Promise.all([0, 1, 2].map(() => startCluster({ record: false })));
const targets: Target[] = [];
const set = (name: string, spec: object) =>
  home.apply({ apiVersion: Spread.apiVersion, kind: 'Spread', metadata: { name, namespace }, spec });

/** Troupe refuses two names for one cluster. So each name gets a proxy that gives `kube-system` another uid. */
async function register(index: number): Promise<void> {
  const [name, server] = [`c${index}`, servers[index % servers.length]];
  const proxy = await server.startProxy();
  proxy.intercept({ verb: 'get', resource: 'namespaces', name: 'kube-system' }, async (_, forward) => {
    const reply = await forward();
    const body = Buffer.from(reply.body.toString().replace(/(?<="uid":"[^"]{32}).{4}/, String(index).padStart(4, '0')));
    return { ...reply, body };
  });
  const site = { group: 'many', namespace: 'troupe-system', watchNamespaces: [], fence: true, memberAccount: name };
  await server.apply(memberManifestsFor(operatorOf([spread]), site));
  const kubeconfig = readFileSync(await server.kubeconfigFor({ namespace: site.namespace, name }, proxy.url), 'utf8');
  // Another home for each, or the names that share a server would take each other's children for their own.
  const marks = {
    labels: { 'troupe.dev/cluster': name, 'troupe.dev/group': 'many' },
    annotations: { 'troupe.dev/home-id': name },
  };
  await home.apply({
    apiVersion: 'v1',
    kind: 'Secret',
    metadata: { name, namespace: site.namespace, ...marks },
    stringData: { kubeconfig },
  });
}

async function costOf(state: string, replica: Replica) {
  const { pid } = replica;
  const cpu = cpuOf(pid);
  await sleep(30_000);
  const idle = (cpuOf(pid) - cpu) / 30;
  const isSocket = (fd: string) => readlinkSync(`/proc/${pid}/fd/${fd}`).startsWith('socket:');
  const sockets = readdirSync(`/proc/${pid}/fd`).filter(isSocket).length;
  return { state, 'heap MB': await heapOf(replica), 'resident MB': memoryOf(pid), sockets, 'idle CPU ms per s': idle };
}

async function costs(): Promise<void> {
  await home.install({ controllers, group: 'many' });
  const replica = await home.startReplica({
    group: 'many',
    nodeArgs: ['--expose-gc', '--import', './bench/contenders/heap.js'],
  });
  const none = await costOf('none registered', replica);
  await pMap(Array(clusters).keys(), register, { concurrency: 4 });
  const unused = await costOf('registered', replica);
  const started = performance.now();
  const { metadata } = await set('everywhere', { value: 'one' });
  await untilActors([replica], 'ready', 1);
  console.error(`one object reached them all in ${((performance.now() - started) / 1000).toFixed(1)} s`);
  const used = await costOf('used', replica);
  await home.kubectl('delete', 'spread', metadata.name);
  await sleep(5000);
  const after = await costOf('no longer used', replica);
  await replica.stop();
  printTable(`${clusters} clusters on one replica`, [none, unused, used, after]);
  targets.push(
    target('resident MB for each used cluster', (used['resident MB'] - none['resident MB']) / clusters, 'at most', 2),
    target('connections to unused clusters', Math.max(unused.sockets, after.sockets) - none.sockets, 'at most', 0),
  );
}

/** The milliseconds from an edit until a read shows it in the member. */
async function timed(member: Cluster, name: string, value: string): Promise<number> {
  const started = performance.now();
  await set(name, { value, clusters: ['near'] });
  while ((await member.get(ConfigMap, { name: `${name}-near-0`, namespace }))?.data.value !== value) await sleep(5);
  return performance.now() - started;
}

async function isolation([near, far]: Cluster[]): Promise<void> {
  await home.install({ controllers });
  await Promise.all([home.join('near', near), home.join('far', far)]);
  const [nearby, distant] = [64, 200].map((count, kind) =>
    Array.from({ length: count }, (_, index) => `o${kind}x${index}`),
  );
  const editDistant = (value: string) =>
    pMap(distant, (name) => set(name, { value, clusters: ['far'] }), { concurrency: 8 });
  await editDistant('first');
  for (const name of nearby) await set(name, { value: 'first', clusters: ['near'] });
  const replicas = await Promise.all([home.startReplica(), home.startReplica()]);
  const seen = { healthy: { edits: [], failovers: [] }, frozen: { edits: [], failovers: [] } };
  for (let round = 0; round < rounds * 2; round++) {
    const [isFrozen, value] = [round % 2 === 1, `v${round}`];
    const { edits, failovers } = seen[isFrozen ? 'frozen' : 'healthy'];
    await untilActors(replicas, 'ready', nearby.length + distant.length);
    await sleep(3000);
    if (isFrozen) far.apiServers[0].freeze();
    // The objects that use the other member are edited at the same time, so that they ask for every slot.
    const editing = editDistant(value);
    for (const name of nearby) edits.push(await timed(near, name, value));
    await editing;
    const leases = await home.shards();
    const victim = replicas.shift()!;
    const name = nearby.find((it) => leases[shardOf('spread', { name: it, namespace }, 32)].holder === victim.member)!;
    victim.kill();
    failovers.push(await timed(near, name, `${value}-after`));
    far.apiServers[0].thaw();
    replicas.push(await home.startReplica());
  }
  await home.kubectl('delete', 'spreads', '--all');
  await Promise.all(replicas.map((replica) => replica.stop()));
  const rows = Object.entries(seen).map(([member, { edits, failovers }]) => ({
    'the other member': member,
    'edit p50 ms': quantile(edits, 0.5),
    'edit p99 ms': quantile(edits, 0.99),
    'failover p50 ms': quantile(failovers, 0.5),
    'failover worst ms': quantile(failovers, 1),
  }));
  printTable(`Objects that use one member, in ${rounds} rounds each`, rows);
  for (const figure of ['edit p50 ms', 'failover p50 ms'])
    targets.push(
      target(
        `${figure} beside a frozen member, of that beside a healthy one`,
        rows[1][figure] / rows[0][figure],
        'at most',
        1.25,
      ),
    );
}

try {
  // First, since a hundred fences slow the servers down.
  await isolation(servers);
  await costs();
  printTargets(targets);
} finally {
  await Promise.all([home, ...servers].map((it) => it.stop()));
}
