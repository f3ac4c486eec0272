/** The contenders, one after another, each on the same job from a cold start. */
import { setTimeout as sleep } from 'node:timers/promises';
import { eventually } from 'kube-troupe/testing';
import type { Arena } from './arena.js';
import type { Running } from './launch.js';
import { cpuOf, memoryOf, metricsOf, printTable, quantile, show, sumOf, withSpread } from './measure.js';
import type { Progress } from './progress.js';

const REPAIRS = { count: 600, perSecond: 60 };
/** What is left of the work, such as a collection, is over by then. */
const COOLING_MS = 2000;
const IDLE_MS = 10_000;

export interface Job {
  title: string;
  size: number;
  /** Undoes the last contender's work. */
  reset(): Promise<void>;
  follow(): Promise<Progress>;
  spoil?(id: string): Promise<unknown>;
  /** `repairs`: it goes on watching, so that repair and idle cost can be measured. */
  contenders: Record<string, { repairs?: boolean; start(): Running | Promise<Running> }>;
}

export type Result = Record<string, number>;

/** Spoils one finished object after another while the backlog lasts. */
async function freshChanges(job: Job, progress: Progress): Promise<number[]> {
  const waits = [];
  await eventually(() => progress.done.length > 100);
  for (let index = 0; !progress.converged && index < progress.done.length; index++) {
    const id = progress.done[index];
    waits.push((await progress.after(id, () => job.spoil(id))).fromReply);
    await sleep(500);
  }
  return waits;
}

async function steadyRepairs(job: Job, progress: Progress): Promise<number[]> {
  const repairs = progress.done.slice(-REPAIRS.count).map(async (id, index) => {
    await sleep((index * 1000) / REPAIRS.perSecond);
    return (await progress.after(id, () => job.spoil(id))).fromRequest;
  });
  return Promise.all(repairs);
}

interface Start {
  at: number;
  serverCpu: number;
  requests: number;
}

async function measure(
  arena: Arena,
  job: Job,
  repairs: boolean,
  { pid, replica }: Running,
  progress: Progress,
  start: Start,
): Promise<Result> {
  const { size } = job;
  const fresh = repairs && replica ? freshChanges(job, progress) : undefined;
  await progress.toEnd();
  const result: Result = {
    'seconds from launch': (progress.lastAt - start.at) / 1000,
    'seconds from first write': (progress.lastAt - progress.firstAt) / 1000,
    'CPU ms per object': cpuOf(pid) / size,
    'server CPU ms per object': (arena.serverCpu - start.serverCpu) / size,
    'peak MB': memoryOf(pid, 'VmHWM'),
    'requests per object': ((await arena.requests()).work - start.requests) / size,
  };
  if (fresh)
    Object.assign(result, {
      'fresh change p50 ms': quantile(await fresh, 0.5),
      'fresh change max ms': quantile(await fresh, 1),
    });
  if (repairs) {
    const waits = await steadyRepairs(job, progress);
    Object.assign(result, { 'repair p50 ms': quantile(waits, 0.5), 'repair p99 ms': quantile(waits, 0.99) });
    if (replica) {
      const metrics = await metricsOf(replica);
      result['event loop p99 ms'] = sumOf(metrics, /^nodejs_eventloop_lag_p99/) * 1000;
      result['Leases lost'] = sumOf(metrics, /^troupe_leases_lost_total/);
      if (!sumOf(metrics, /^troupe_fence_proven/) || !sumOf(metrics, /^troupe_nats_connected/))
        throw new Error('the fence or NATS was off');
    }
    await sleep(COOLING_MS);
    const [requests, cpu] = [await arena.requests(), cpuOf(pid)];
    await sleep(IDLE_MS);
    result['idle CPU ms per s'] = ((cpuOf(pid) - cpu) * 1000) / IDLE_MS;
    const after = await arena.requests();
    // A watch that has run its time is replaced, however idle the replica is.
    result['idle requests'] = after.nonWatches - requests.nonWatches;
    result['idle Lease requests'] = after.leases - requests.leases;
  }
  return result;
}

/** Throws if the contender ends before it is stopped, or does not finish the job. */
async function runOnce(arena: Arena, job: Job, name: string): Promise<Result> {
  const { repairs = false, start } = job.contenders[name];
  await job.reset();
  const progress = await job.follow();
  const before = { requests: (await arena.requests()).work, serverCpu: arena.serverCpu, at: performance.now() };
  const running = await start();
  const failed = running.exited.then((output) => Promise.reject(new Error(`${name} has exited:\n${output}`)));
  try {
    return await Promise.race([measure(arena, job, repairs, running, progress, before), failed]);
  } finally {
    progress.stopper.abort();
    await running.stop();
  }
}

/** Each contender's result in each round. Every other round runs in the opposite order. */
export async function race(arena: Arena, job: Job, chosen: string[], rounds: number): Promise<Map<string, Result[]>> {
  const names = chosen.filter((name) => job.contenders[name]);
  const results = new Map<string, Result[]>(names.map((name) => [name, []]));
  for (let round = 0; round < rounds; round++) {
    for (const name of round % 2 ? names.toReversed() : names) {
      const result = await runOnce(arena, job, name);
      results.get(name).push(result);
      console.error(`${job.title}, round ${round + 1}, ${name}: ${Object.values(result).map(show).join(' ')}`);
    }
  }
  const figures = [...new Set([...results.values()].flat().flatMap(Object.keys))];
  const cellsOf = (figure: string): string[][] =>
    [...results].map(([name, runs]) => [name, withSpread(runs.map((run) => run[figure]))]);
  const rows = figures.map((figure) => ({ '': figure, ...Object.fromEntries(cellsOf(figure)) }));
  printTable(`${job.title}: the median of ${rounds} rounds, and their range`, rows);
  return results;
}
