/** What several replicas cost on the operator's job. Each returns its rows of the table of targets. */
import { setTimeout as sleep } from 'node:timers/promises';
import { ConfigMap, Deployment } from 'kube-troupe';
import { eventually, type Replica } from 'kube-troupe/testing';
import pMap from 'p-map';
import { type Arena, contender } from './arena.js';
import { App } from './contenders/operator/troupe.js';
import { appOf, followApps, inputsOf, refOf } from './jobs/operator.js';
import { cpuOf, heapOf, memoryOf, printTable, profiling, type Target, target, untilActors } from './measure.js';

const CHANGES = 100;
/** A shard that has left stays in the cache for a Lease duration. */
const LINGER_MS = 12_000;
/** Every watch is replaced once in each. One of them has the full collection that V8 makes up to 100 s after work. */
const IDLE = { periods: 3, ms: 45_000 };

function start({ cluster }: Arena, ...args: string[]): Promise<Replica> {
  return cluster.startReplica({
    controllers: contender('operator/troupe'),
    nodeArgs: ['--expose-gc', ...profiling],
    args,
    wait: false,
  });
}

async function settled({ cluster }: Arena, replicas: Replica[], size: number): Promise<void> {
  for (const replica of replicas) await replica.ready({ timeout: 600_000 });
  await eventually(async () => {
    const holders = (await cluster.shards()).map(({ holder }) => holder);
    const counts = replicas.map(({ member }) => holders.filter((holder) => holder === member).length);
    return counts.reduce((a, b) => a + b) === holders.length && Math.max(...counts) - Math.min(...counts) <= 1;
  });
  await untilActors(replicas, 'ready', size);
}

/** Milliseconds a second in each period, of the replica that used most in all. */
async function idleCpuOf(replicas: Replica[]): Promise<number[]> {
  const ofEach = async ({ pid }: Replica): Promise<number[]> => {
    const rates = [];
    while (rates.length < IDLE.periods) {
      const before = cpuOf(pid);
      await sleep(IDLE.ms);
      rates.push(((cpuOf(pid) - before) * 1000) / IDLE.ms);
    }
    return rates;
  };
  const sum = (rates: number[]): number => rates.reduce((a, b) => a + b);
  return (await Promise.all(replicas.map(ofEach))).sort((a, b) => sum(b) - sum(a))[0];
}

/** Needs `size` Apps, with their ConfigMaps and Secrets. */
export async function rollingRestart(arena: Arena, size: number): Promise<Target[]> {
  const { cluster } = arena;
  const replicas = await Promise.all([1, 2, 3].map(() => start(arena)));
  await settled(arena, replicas, size);
  const rows = [];
  async function counting(what: string, per: number, work: () => Promise<unknown>): Promise<void> {
    const [before, startedAt] = [await arena.writes(), performance.now()];
    await work();
    const seconds = (performance.now() - startedAt) / 1000;
    await untilActors(replicas, 'ready', size);
    const after = await arena.writes();
    const figures = Object.keys(after).map((figure) => [figure, (after[figure] - before[figure]) / per]);
    rows.push({ '': what, seconds, ...Object.fromEntries(figures) });
  }
  const changing =
    (change: (ref: { name: string }) => Promise<unknown>, shows: (ref: { name: string }) => Promise<boolean>) => () =>
      pMap(Array(CHANGES).keys(), (index) => change(refOf(index)).then(() => eventually(() => shows(refOf(index)))), {
        concurrency: 8,
      });

  await counting('a rolling restart', 1, async () => {
    for (let turn = 0; turn < 3; turn++) {
      replicas.push(await start(arena));
      await replicas.at(-1).ready();
      await replicas.shift().stop();
    }
    await settled(arena, replicas, size);
  });
  const setting = (data: object) => (ref: { name: string }) => cluster.patch(ConfigMap, ref, { data });
  const hasMode = async (ref: { name: string }): Promise<boolean> =>
    (await cluster.get(Deployment, ref)).spec.template.spec.containers[0].env[0].value === 'fast';
  await counting('a change to a child', CHANGES, changing(setting({ mode: 'fast' }), hasMode));
  const hasOwner = async (ref: { name: string }): Promise<boolean> =>
    (await cluster.get(App, ref)).status.owner === 'till';
  await counting('a change to a status', CHANGES, changing(setting({ owner: 'till' }), hasOwner));
  await sleep(LINGER_MS);
  const idle = await idleCpuOf(replicas);
  await Promise.all(replicas.map((replica) => replica.stop()));
  printTable(`Three replicas over ${size} settled operator objects`, rows);
  const [restart, child, status] = rows;
  return [
    target('dry runs in a rolling restart', restart['dry runs'], 'at most', 0),
    target('writes in a rolling restart', restart.writes, 'at most', 0),
    target('requests to change one child', child['dry runs'] + child.writes, 'at most', 1),
    target('requests to change one status', status['dry runs'] + status.writes, 'at most', 1),
    target('idle CPU of one of three replicas, ms per second', idle, 'at most', 10),
  ];
}

/** Needs `from` settled Apps, and makes the rest. */
export async function dividedHeap(arena: Arena, from: number, size: number): Promise<Target[]> {
  const idle = await start(arena, '--watch-namespaces', 'kube-public');
  await settled(arena, [idle], 0);
  const idleHeap = await heapOf(idle);
  await idle.stop();

  await arena.populate(from, size, (index) => [...inputsOf(index), appOf(index)]);
  const progress = await followApps(arena, size - from);
  const first = await start(arena);
  await progress.toEnd();
  progress.stopper.abort();
  await settled(arena, [first], size);

  const rows = [];
  let living = [first];
  async function measure(what: string, change: () => Promise<Replica[]> | Replica[]): Promise<Replica[]> {
    const used = new Map(living.map(({ pid }) => [pid, cpuOf(pid)]));
    const [since, serverCpu, requests] = [performance.now(), arena.serverCpu, (await arena.requests()).work];
    const replicas = await change();
    await settled(arena, replicas, size);
    const cost = {
      'seconds to settle': (performance.now() - since) / 1000,
      "replicas' CPU s": replicas.reduce((sum, { pid }) => sum + cpuOf(pid) - (used.get(pid) ?? 0), 0) / 1000,
      "servers' CPU s": (arena.serverCpu - serverCpu) / 1000,
      requests: (await arena.requests()).work - requests,
    };
    if (replicas.length > 1) await sleep(LINGER_MS);
    const heaps = await Promise.all(replicas.map(heapOf));
    rows.push({
      '': what,
      ...cost,
      'largest heap over idle, MB': Math.max(...heaps) - idleHeap,
      "newest one's peak MB": memoryOf(replicas.at(-1).pid, 'VmHWM'),
    });
    return (living = replicas);
  }
  await measure('one replica', () => [first]);
  await measure('three more join', async () => [first, ...(await Promise.all([1, 2, 3].map(() => start(arena))))]);
  const others = await measure('the first is killed', () => (first.kill(), living.slice(1)));
  await Promise.all(others.map((replica) => replica.stop()));
  printTable(`${size} operator objects, with an idle heap of ${idleHeap.toFixed(0)} MB`, rows);
  const [lone, four] = rows.map((row) => row['largest heap over idle, MB']);
  return [
    target("heap of one of 4 replicas, of a lone one's", four / lone, 'at most', 0.4),
    target('until three replicas have joined, s', rows[1]['seconds to settle'], 'at most', 15),
    target('until every actor rests after a kill, s', rows[2]['seconds to settle'], 'at most', 8),
  ];
}
