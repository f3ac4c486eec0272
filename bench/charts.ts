/** What durable charts cost: writes for each transition, and requests and memory while they rest. */
import { setTimeout as sleep } from 'node:timers/promises';
import { Command } from 'commander';
import { eventually, type Replica, startCluster } from 'kube-troupe/testing';
import pMap from 'p-map';
import { KubeClient } from '../src/kube/client/client.js';
import { numberFrom } from '../test/support/flags.js';
import { contender } from './arena.js';
import { Loaf } from './contenders/baking.js';
import { cpuOf, metricsOf, printTable, printTargets, quantile, sumOf, target } from './measure.js';

const { charts, rest } = new Command('npm run bench:charts --')
  .option('--charts <number>', 'how many rest on a timer', numberFrom(1), 10_000)
  .option('--rest <seconds>', 'how long their requests are counted', numberFrom(1), 30)
  .parse()
  .opts<{ charts: number; rest: number }>();

const TIMED = 200;
const cluster = await startCluster({ record: false, onProgress: console.error });
const client = await KubeClient.load({ kubeconfig: cluster.kubeconfig });

/** By the API server's own count. */
async function requests(): Promise<{ statusWrites: number; all: number }> {
  const text = await client.text({ path: '/metrics' });
  return {
    statusWrites: sumOf(text, /^apiserver_request_total.*resource="loaves".*subresource="status"/),
    all: sumOf(text, /^apiserver_request_total.*resource="(loaves|events)".*verb="(?!WATCH)/),
  };
}

async function untilCharts(replica: Replica, state: string, count: number): Promise<void> {
  const series = RegExp(`^troupe_chart_objects.*state="${state}"`);
  const busy = /^troupe_actors.*state="(pending|syncing|backoff)"/;
  for (; ; await sleep(1000)) {
    const text = await metricsOf(replica);
    if (sumOf(text, series) === count && !sumOf(text, busy)) return;
  }
}

async function heapOf(replica: Replica): Promise<number> {
  replica.kill('SIGUSR2');
  return Number((await eventually(() => replica.logs.find(({ message }) => message === 'heap'))).bytes);
}

function create(count: number, namespace: string, seconds: number): Promise<unknown> {
  const { apiVersion, kind } = Loaf;
  const one = (index: number) =>
    cluster.create({ apiVersion, kind, metadata: { name: `loaf-${index}`, namespace }, spec: { seconds } });
  return pMap(Array(count).keys(), one, { concurrency: 32 });
}

try {
  await cluster.install({ controllers: contender('baking') });
  const start = (env = {}) => cluster.startReplica({ env, nodeArgs: ['--expose-gc'] });
  await create(charts, 'default', 86_400);

  const atStart = await requests();
  const startedAt = performance.now();
  const first = await start();
  await untilCharts(first, 'baking', charts);
  const work = { seconds: (performance.now() - startedAt) / 1000, 'CPU s': cpuOf(first.pid) / 1000 };
  const resting = await requests();
  const cpuBefore = cpuOf(first.pid);
  await sleep(rest * 1000);
  const rested = await requests();
  const restingCpu = ((cpuOf(first.pid) - cpuBefore) / rest / 1000) * 100;
  const heapAfterWork = await heapOf(first);
  await first.stop();

  const cacheOnly = await start({ BENCH_CACHE_ONLY: '1' });
  const heapOfCache = await heapOf(cacheOnly);
  await cacheOnly.stop();

  const beforeRestart = await requests();
  const second = await start();
  await untilCharts(second, 'baking', charts);
  const restarted = await requests();
  const heapAfterRestart = await heapOf(second);

  const namespace = await cluster.namespace();
  await create(TIMED, namespace, 5);
  await untilCharts(second, 'done', TIMED);
  const timedWrites = (await requests()).statusWrites - restarted.statusWrites;
  const lateness = (await cluster.list(Loaf, { namespace })).map(({ status }) => {
    const [baking, done] = status.chart.transitions.slice(-2).map(({ time }) => Date.parse(time));
    return done - baking - 5000;
  });

  const perChart = (heap: number): number => (heap - heapOfCache) / charts / 1024;
  printTable(`${charts} charts, through one step to a timer`, [
    {
      ...work,
      requests: resting.all - atStart.all,
      'resting CPU %': restingCpu,
      'cached KB each': heapOfCache / charts / 1024,
      'timer late, least ms': Math.min(...lateness),
      'p50 ms': quantile(lateness, 0.5),
      'p99 ms': quantile(lateness, 0.99),
    },
  ]);
  printTargets([
    target('status writes per transition', (resting.statusWrites - atStart.statusWrites) / (2 * charts), 'at most', 1),
    target('the same, with a timer and an always', timedWrites / (3 * TIMED), 'at most', 1),
    target(`requests in ${rest} s of rest`, rested.all - resting.all, 'at most', 0),
    target('status writes after a restart', restarted.statusWrites - beforeRestart.statusWrites, 'at most', 0),
    target('KB per resting chart beyond its object', perChart(heapAfterWork), 'at most', 3),
    target('the same, after a restart', perChart(heapAfterRestart), 'at most', 3),
  ]);
} finally {
  client.close();
  await cluster.stop();
}
