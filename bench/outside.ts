/** What things outside Kubernetes cost at rest, and whether a group keeps to its rate. The service's own log is the judge. */
import { setTimeout as sleep } from 'node:timers/promises';
import { Command } from 'commander';
import { type Replica, startCluster } from 'kube-troupe/testing';
import pMap from 'p-map';
import { KubeClient } from '../src/kube/client/client.js';
import { Site } from '../test/fixtures/networks.js';
import { Cloud } from '../test/support/cloud.js';
import { numberFrom } from '../test/support/flags.js';
import { cpuOf, metricsOf, printTable, printTargets, sumOf, type Target, target, untilActors } from './measure.js';

const { things, poll, rate } = new Command('npm run bench:outside --')
  .option('--things <number>', 'one for each object', numberFrom(1), 10_000)
  .option('--poll <seconds>', "the driver's interval, and how long each rest is watched", numberFrom(1), 40)
  .option('--rate <per second>', 'of the driver', numberFrom(1), 400)
  .parse()
  .opts<{ things: number; poll: number; rate: number }>();

const cloud = new Cloud(0);
const service = await cloud.listen();
const cluster = await startCluster({ record: false, onProgress: console.error });
const client = await KubeClient.load({ kubeconfig: cluster.kubeconfig });
const rows: Record<string, unknown>[] = [];
const targets: Target[] = [];

function startGroup(lists: boolean): Promise<Replica[]> {
  const settings = { url: service.url, poll: poll * 1000, rate: { perSecond: rate }, lists };
  return Promise.all([1, 2, 3].map(() => cluster.startReplica({ env: { NETWORKS: JSON.stringify(settings) } })));
}

/** By the API server's own count. */
async function writes(): Promise<number> {
  const series = /^apiserver_request_total.*resource="(sites|events|podtemplates)".*verb="(?!WATCH|GET|LIST)/;
  return sumOf(await client.text({ path: '/metrics' }), series);
}

async function runsOf(replicas: Replica[]): Promise<number> {
  return sumOf((await Promise.all(replicas.map(metricsOf))).join('\n'), /^controller_runtime_reconcile_total/);
}

/** Notes what these replicas and the service do during `work`. */
async function phase(name: string, replicas: Replica[], work: () => Promise<unknown>) {
  const cpu = () => replicas.reduce((sum, { pid }) => sum + cpuOf(pid), 0);
  const before = { writes: await writes(), runs: await runsOf(replicas), cpu: cpu(), at: performance.now() };
  const earlier = cloud.log.splice(0).filter(({ at }) => at > before.at - 1000);
  await work();
  const seconds = (performance.now() - before.at) / 1000;
  const calls = { observe: cloud.calls('observe').length, list: cloud.calls('list').length, all: cloud.log.length };
  cloud.log.unshift(...earlier);
  const figures = {
    seconds,
    ...calls,
    'busiest second': cloud.busiestSecond(),
    'CPU ms per s': (cpu() - before.cpu) / seconds,
    writes: (await writes()) - before.writes,
    runs: (await runsOf(replicas)) - before.runs,
  };
  rows.push({ phase: name, ...figures });
  console.error(name, figures);
  targets.push(target(`${name}: calls in the busiest second`, figures['busiest second'], 'at most', rate));
  return figures;
}

async function rest(name: string, replicas: Replica[], verb: 'observe' | 'list', each: number): Promise<void> {
  const figures = await phase(name, replicas, () => sleep(poll * 1000));
  // The window's edges may catch one call more or less of each poll.
  const perInterval = Math.round((figures[verb] / each / (figures.seconds / poll)) * 100) / 100;
  targets.push(
    target(`${name}: writes and runs`, figures.writes + figures.runs, 'at most', 0),
    target(`${name}: calls besides ${verb}`, figures.all - figures[verb], 'at most', 0),
    target(`${name}: ${verb} calls in an interval, for each`, perInterval, 'at most', 1),
    target('the same', perInterval, 'at least', 1),
  );
}

async function takeover(name: string, [victim, ...others]: Replica[]): Promise<Replica[]> {
  const figures = await phase(name, others, async () => {
    victim.kill();
    await untilActors(others, 'ready', things);
  });
  targets.push(target(`${name}: writes`, figures.writes, 'at most', 0));
  return others;
}

try {
  await cluster.install({ controllers: 'test/fixtures/networks.js' });
  const { apiVersion, kind } = Site;
  const create = (index: number) =>
    cluster.create({ apiVersion, kind, metadata: { name: `site-${index}`, namespace: 'default' }, spec: {} });
  await pMap(Array(things).keys(), create, { concurrency: 32 });

  let replicas = await startGroup(false);
  await phase('making', replicas, () => untilActors(replicas, 'ready', things));
  targets.push(target('things beyond one for each object', cloud.things.length - things, 'at most', 0));
  // Runs go before polls, so some polls are still queued.
  await sleep(poll * 1000);
  await rest('at rest', replicas, 'observe', things);
  replicas = await takeover('takeover', replicas);
  await Promise.all(replicas.map((replica) => replica.stop()));

  replicas = await startGroup(true);
  await untilActors(replicas, 'ready', things);
  await rest('at rest, with list', replicas, 'list', replicas.length);
  await takeover('takeover, with list', replicas);

  printTable(`${things} things on three replicas, polled every ${poll} s at up to ${rate} calls a second`, rows);
  printTargets(targets);
} finally {
  service.stop();
  client.close();
  await cluster.stop();
}
