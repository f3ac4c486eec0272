/** `npm run bench:fence`: what the fence costs, and how long its gaps last. docs/internals/fence.md has the method. */
import { setTimeout as sleep } from 'node:timers/promises';
import { Command } from 'commander';
import { type Cluster, eventually, startCluster } from 'kube-troupe/testing';
import { numberFrom } from '../test/support/flags.js';
import { type Checks, installRig, type Rig } from './fence/rig.js';
import { stalls } from './fence/stalls.js';
import { cpuOf, printTable, quantile } from './measure.js';

const BATCH = 100;
const FROZEN_MS = 2000;
const WAITING = 8;
const GIVE_UP_MS = 90_000;
const MERGE = { method: 'PATCH', contentType: 'application/merge-patch+json' };

const options = new Command('npm run bench:fence --')
  .description("Measures the fence's cost for each write, and the time for which a stale write can still pass it.")
  .option('--batches <count>', `of ${BATCH} writes, for each kind of stamp`, numberFrom(1), 20)
  .option('--takeovers <count>', 'with both servers running', numberFrom(1), 100)
  .option('--freezes <count>', 'of the second server, with a takeover meanwhile', numberFrom(1), 10)
  .option('--restarts <count>', 'of the second server', numberFrom(1), 6)
  .option('--restores <count>', 'of etcd, under a running replica', numberFrom(1), 12)
  .parse()
  .opts<{ batches: number; takeovers: number; freezes: number; restarts: number; restores: number }>();

/** One write at a time, with the kinds of stamp taking turns so that the machine's drift hits all alike. */
async function cost(cluster: Cluster, rig: Rig): Promise<object[]> {
  await rig.send(0, 'none', 0, { method: 'POST', path: rig.collection, body: { metadata: { name: 'written' } } });
  const tallies = (['none', 'policy', 'both'] as const).map((checks) => ({ checks, times: [] as number[], cpu: 0 }));
  for (let batch = 0, value = 0; batch < options.batches; batch++) {
    for (const tally of batch % 2 ? tallies.toReversed() : tallies) {
      const cpu = cpuOf(cluster.apiServer.pid!);
      for (let left = BATCH; left; left--) {
        const request = { ...MERGE, path: `${rig.collection}/written`, body: { data: { value: String(value++) } } };
        const sentAt = performance.now();
        await rig.send(0, tally.checks, rig.epoch, request);
        tally.times.push(performance.now() - sentAt);
      }
      tally.cpu += cpuOf(cluster.apiServer.pid!) - cpu;
    }
  }
  return tallies.map(({ checks, times, cpu }) => ({
    checks,
    'median ms': quantile(times, 0.5),
    'p99 ms': quantile(times, 0.99),
    "API server's CPU ms": cpu / times.length,
  }));
}

/** From now until the answer to the last stale write that a server admits; 0 if it admits none. */
async function openFor(rig: Rig, server: number, checks: Checks, stale: number, pause = 0): Promise<number> {
  const started = performance.now();
  let open = 0;
  while (performance.now() - started < GIVE_UP_MS) {
    const answer = await rig.answer(server, checks, stale);
    if (answer === 'unlisted' || answer === 'below-floor') return open;
    if (answer === 'admitted') open = performance.now() - started;
    if (pause) await sleep(pause);
  }
  throw new Error(`API server ${server} refused no write of epoch ${stale} in ${GIVE_UP_MS / 1000} s`);
}

function gap(name: string, times: number[]): object {
  const open = `${times.filter(Boolean).length} of ${times.length}`;
  return { gap: name, open, 'median ms': quantile(times, 0.5), 'worst ms': quantile(times, 1) };
}

async function takeovers(rig: Rig): Promise<object[]> {
  const rounds: number[][] = [];
  for (let left = options.takeovers; left; left--) {
    const started = performance.now();
    const stale = await rig.takeOver();
    const written = performance.now() - started;
    rounds.push([written, ...(await Promise.all([0, 1].map((server) => openFor(rig, server, 'both', stale))))]);
  }
  const names = ['writing the entry and the floor', 'after that, on the same server', 'after that, on the other'];
  return names.map((name, index) =>
    gap(
      name,
      rounds.map((round) => round[index]),
    ),
  );
}

/** The stale write is waiting in the server's socket when it thaws. */
async function freezes({ apiServers: [, server] }: Cluster, rig: Rig): Promise<object> {
  const times: number[] = [];
  for (let left = options.freezes; left; left--) {
    await rig.warm(1);
    server.freeze();
    const stale = await rig.takeOver();
    await sleep(FROZEN_MS);
    const open = openFor(rig, 1, 'both', stale);
    await sleep(1);
    server.thaw();
    times.push(await open);
  }
  return gap('after a thaw', times);
}

/** Real creates wait for a frozen server through a takeover, and their sender calls every other one back. */
async function cancellations({ apiServers: [, server] }: Cluster, rig: Rig): Promise<object[]> {
  const fates = ['cancelled', 'left waiting'];
  for (let left = options.freezes; left; left--) {
    await rig.warm(1);
    server.freeze();
    const tenure = new AbortController();
    const writes = Array.from({ length: WAITING * 2 }, (_, index) => {
      const body = { metadata: { generateName: 'waiting-' }, data: { fate: fates[index % 2] } };
      const signal = index % 2 ? undefined : tenure.signal;
      return rig.send(1, 'both', rig.epoch, { method: 'POST', path: rig.collection, body, signal });
    });
    const answered = Promise.allSettled(writes);
    await rig.takeOver();
    tenure.abort();
    await sleep(FROZEN_MS);
    server.thaw();
    await answered;
  }
  await rig.warm(1);
  const landed = await rig.group.copies();
  return fates.map((fate) => ({
    'stale creates': fate,
    sent: options.freezes * WAITING,
    landed: landed.filter(({ data }) => data?.fate === fate).length,
  }));
}

async function restarts({ apiServers: [, server] }: Cluster, rig: Rig): Promise<object[]> {
  const withList: number[] = [];
  const policyAlone: number[] = [];
  let answered = 0;
  for (let left = options.restarts; left; left--) {
    await server.stop();
    const stale = await rig.takeOver();
    let closed = false;
    const policy = server
      .start()
      .then(() => openFor(rig, 1, 'policy', stale, 100))
      .finally(() => (closed = true));
    // From before the server listens until its policy is in effect.
    const admittedAt: number[] = [];
    while (!closed) {
      const answer = await rig.answer(1, 'both', stale);
      if (answer) answered++;
      if (answer === 'admitted') admittedAt.push(performance.now());
      await sleep(20);
    }
    withList.push(admittedAt.length && admittedAt.at(-1)! - admittedAt[0] + 1);
    policyAlone.push(await policy);
    await rig.warm(1);
  }
  return [gap(`after a restart, in ${answered} answers`, withList), gap('the same with the policy alone', policyAlone)];
}

/** The holder of shard 0 dies after the backup, and another replica takes the shard, which the restore undoes. */
async function restores(cluster: Cluster, rig: Rig): Promise<object> {
  const { group } = rig;
  const times: number[] = [];
  let replicas = [await group.start()];
  for (let left = options.restores; left; left--) {
    replicas.push(await group.start());
    const [{ holder, epoch }] = await group.balanced(replicas);
    await eventually(async () => (await rig.answer(0, 'both', epoch)) === 'admitted');
    const backup = await cluster.backUpEtcd();
    replicas.find(({ member }) => member === holder).kill();
    replicas = replicas.filter(({ member }) => member !== holder);
    await openFor(rig, 0, 'both', epoch, 20);
    await backup.restore();
    times.push(await openFor(rig, 0, 'both', epoch, 20));
  }
  return gap('after a restore of etcd', times);
}

async function withRig(apiServers: number, use: (cluster: Cluster, rig: Rig) => Promise<void>): Promise<void> {
  const cluster = await startCluster({ apiServers, record: false, onProgress: console.error });
  try {
    const rig = await installRig(cluster);
    await use(cluster, rig).finally(() => rig.stop());
  } finally {
    await cluster.stop();
  }
}

await withRig(2, async (cluster, rig) => {
  printTable(`A write, of ${options.batches * BATCH} each`, await cost(cluster, rig));
  printTable('Waiting for a frozen server', await cancellations(cluster, rig));
  printTable('Gaps', [...(await takeovers(rig)), await freezes(cluster, rig), ...(await restarts(cluster, rig))]);
});
await withRig(1, async (cluster, rig) => {
  printTable('Stalled inside the server', await stalls(cluster, rig));
  printTable('Restored', [await restores(cluster, rig)]);
});
