/** `npm run bench`. docs/performance.md describes the method. */
import { cpus, totalmem } from 'node:os';
import { Command } from 'commander';
import { useFromDebian } from '../scripts/debian.js';
import { numberFrom } from '../test/support/flags.js';
import { Arena } from './arena.js';
import { dividedHeap, rollingRestart } from './division.js';
import { endpointsJob } from './jobs/endpoints.js';
import { operatorJob } from './jobs/operator.js';
import { publisherJob } from './jobs/publisher.js';
import { printTargets, type Target, target } from './measure.js';
import { race, type Result } from './race.js';
import { behindFanOut, fanOut, restingActors, unreadSecrets } from './scale.js';
import { chartSteps } from './step.js';

const PARTS = [
  'step',
  'fan-out',
  'behind',
  'large',
  'actors',
  'secrets',
  'workers',
  'operator',
  'restart',
  'heap',
  'tenfold',
];
const USUAL = ['go', 'troupe', 'troupe-44-slots', 'client-node', 'bare-fenced'];

function someOf(known: string[]): (text: string) => string[] {
  return (text) =>
    text.split(',').map((name) => (known.includes(name) ? name : command.error(`choose from ${known.join()}`)));
}

const command: Command = new Command('npm run bench --')
  .option('--parts <names>', 'with commas', someOf(PARTS), PARTS)
  .option('--contenders <names>', 'also troupe-1-slot and bare', someOf([...USUAL, 'troupe-1-slot', 'bare']), USUAL)
  .option('--rounds <count>', 'of each race', numberFrom(1), 5)
  .option('--size <count>', 'which the other sizes follow', numberFrom(1000), 10_000)
  .option('--etcd <release>', 'of Debian, whose etcd is used', 'trixie');
const { parts, contenders, rounds, size, etcd } = command
  .parse()
  .opts<{ parts: string[]; contenders: string[]; rounds: number; size: number; etcd: string }>();
const TIME = 'seconds from launch';
const CPU = 'CPU ms per object';
const targets: Target[] = [];

type Results = Map<string, Result[]>;

const troupes = (results: Results, figure: string): number[] => results.get('troupe')?.map((it) => it[figure]) ?? [];

/** One for each round, since the machine's speed drifts less within one. */
function ratios(results: Results, figure: string, peer: string): number[] {
  return troupes(results, figure).map((value, round) => value / results.get(peer)?.[round][figure]);
}

function largeTargets(results: Results): Target[] {
  const ratio = (figure: string, peer: string): number[] => ratios(results, figure, peer);
  const troupe = (figure: string): number[] => troupes(results, figure);
  return [
    target("cold convergence, of client-node's", ratio(TIME, 'client-node'), 'at most', 1.15),
    target("cold convergence, of the fenced bare loop's", ratio(TIME, 'bare-fenced'), 'at most', 1.25),
    target("CPU per object, of Go's", ratio(CPU, 'go'), 'at most', 1.3),
    target("peak memory, of Go's", ratio('peak MB', 'go'), 'at most', 1.5),
    target("repair p99, of Go's", ratio('repair p99 ms', 'go'), 'at most', 1.5),
    target('fresh change behind the backlog, worst ms', troupe('fresh change max ms'), 'at most', 100),
    target('idle CPU, ms per second', troupe('idle CPU ms per s'), 'at most', 5),
    target('idle requests besides Leases', Math.max(...troupe('idle requests')), 'at most', 0),
    target('event loop p99, ms', troupe('event loop p99 ms'), 'at most', 50),
    target('Leases lost', Math.max(...troupe('Leases lost')), 'at most', 0),
  ];
}

/** Each job has a control plane of its own, since its objects would weigh on the others. */
async function inArena(script: string, all: Record<string, (arena: Arena) => Promise<Target[]>>): Promise<void> {
  const chosen = Object.keys(all).filter((name) => parts.includes(name));
  if (!chosen.length) return;
  const arena = new Arena();
  try {
    await arena.open(script);
    for (const name of chosen) targets.push(...(await all[name](arena)));
  } finally {
    await arena.close();
  }
}

function among<T>(namespaces: number, part: (arena: Arena) => Promise<T>): (arena: Arena) => Promise<T> {
  return (arena) => arena.growTo(namespaces).then(() => part(arena));
}

// With the tests' etcd 3.4, the API server would read consistent lists from etcd, and not from its watch cache.
await useFromDebian('etcd', etcd);
// The test kit lets Go's heap grow fivefold between collections, to 12 GB over 20,000 operator objects.
process.env.GOMEMLIMIT ??= String(Math.round(totalmem() / 3));
console.log(`${cpus().length} x ${cpus()[0].model}, ${Math.round(totalmem() / 2 ** 30)} GiB, Node ${process.version}`);
if (parts.includes('step')) chartSteps();

await inArena('troupe', {
  'fan-out': among(size / 5, fanOut),
  behind: among(size * 0.3, behindFanOut),
  large: among(size, async (arena) => largeTargets(await race(arena, publisherJob(arena), contenders, rounds))),
  actors: among(size, restingActors),
  secrets: unreadSecrets,
});

await inArena('endpoints', {
  async workers(arena) {
    const results = await race(arena, await endpointsJob(arena, size), contenders, rounds);
    return [
      target("Endpoints, of Go's time with equal workers", ratios(results, TIME, 'go'), 'at most', 1.6),
      target("Endpoints, of Go's CPU", ratios(results, CPU, 'go'), 'at most', 2.5),
    ];
  },
});

const apps = Math.round(size * 0.3);
let populated: Promise<Results> | undefined;
const settledApps = (arena: Arena, names = ['troupe'], times = 1): Promise<Results> =>
  (populated ??= operatorJob(arena, apps).then((job) => race(arena, job, names, times)));

await inArena('operator/troupe', {
  async operator(arena) {
    const results = await settledApps(arena, contenders, rounds);
    return [
      target("the operator's job, of client-node's time", ratios(results, TIME, 'client-node'), 'at most', 1),
      target('requests for each of its objects', troupes(results, 'requests per object'), 'at most', 4.2),
    ];
  },
  restart: (arena) => settledApps(arena).then(() => rollingRestart(arena, apps)),
  heap: (arena) => settledApps(arena).then(() => dividedHeap(arena, apps, size * 2)),
});

await inArena('operator/troupe', {
  async tenfold(arena) {
    const once = async (count: number, from: number): Promise<Result> =>
      (await race(arena, await operatorJob(arena, count, from), ['troupe'], 1)).get('troupe')[0];
    const [small, large] = [await once(apps, 0), await once(apps * 10, apps)];
    return [TIME, 'peak MB'].map((it) =>
      target(`${it} at ten times the size, times`, large[it] / small[it], 'at most', 12),
    );
  },
});

printTargets(targets);
console.log(`took ${Math.round(process.uptime() / 60)} min`);
