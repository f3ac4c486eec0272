/** Reads what a process has used from Linux's /proc, and prints tables. */
import { readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { eventually, type Replica } from 'kube-troupe/testing';

/** Milliseconds, user and system, over all its threads. */
export function cpuOf(pid: number): number {
  const fields = readFileSync(`/proc/${pid}/stat`, 'utf8').split(') ')[1].split(' ');
  return (Number(fields[11]) + Number(fields[12])) * 10;
}

/** For Node, if `BENCH_PROFILE` names a folder. */
export const profiling = process.env.BENCH_PROFILE ? ['--cpu-prof', `--cpu-prof-dir=${process.env.BENCH_PROFILE}`] : [];

/** Megabytes resident: now, or at the peak. */
export function memoryOf(pid: number, which: 'VmRSS' | 'VmHWM' = 'VmRSS'): number {
  return Number(RegExp(`${which}:\\s+(\\d+)`).exec(readFileSync(`/proc/${pid}/status`, 'utf8'))[1]) / 1024;
}

export function quantile(values: number[], q: number): number {
  const sorted = values.toSorted((a, b) => a - b);
  const at = (sorted.length - 1) * q;
  return sorted[Math.floor(at)] + (sorted[Math.ceil(at)] - sorted[Math.floor(at)]) * (at % 1);
}

/** The sum of the samples in a Prometheus text whose line matches. */
export function sumOf(text: string, series: RegExp): number {
  const lines = text.split('\n').filter((line) => line[0] !== '#' && series.test(line));
  return lines.reduce((sum, line) => sum + Number(line.slice(line.lastIndexOf(' '))), 0);
}

export async function metricsOf({ address }: { address: string }): Promise<string> {
  return (await fetch(`http://${address}/metrics`)).text();
}

/** Scraping walks every actor, so it is done seldom. Gives the worst event-loop delay that a scrape showed, in ms. */
export async function untilActors(replicas: Replica[], state: string, count: number): Promise<number> {
  const giveUpAt = performance.now() + 1_800_000;
  for (let delay = 0; performance.now() < giveUpAt; await sleep(1000)) {
    const texts = await Promise.all(replicas.map(metricsOf));
    delay = Math.max(delay, ...texts.map((text) => sumOf(text, /^nodejs_eventloop_lag_p99/) * 1000));
    if (sumOf(texts.join('\n'), /^troupe_leases_lost_total/)) throw new Error('a replica lost its Lease');
    if (sumOf(texts.join('\n'), RegExp(`^troupe_actors.*state="${state}"`)) === count) return delay;
  }
  throw new Error(`${count} actors did not become ${state}`);
}

/** In megabytes, after a collection. Its controllers must import `contenders/heap.js`. */
export async function heapOf(replica: Replica): Promise<number> {
  const from = replica.logs.length;
  replica.kill('SIGUSR2');
  const { bytes } = await eventually(() => replica.logs.slice(from).find(({ message }) => message === 'heap'));
  return Number(bytes) / 2 ** 20;
}

export function show(value: unknown): string {
  if (typeof value !== 'number') return String(value ?? '');
  return !Number.isFinite(value) ? '' : value >= 100 ? value.toFixed(0) : String(Number(value.toPrecision(3)));
}

export function printTable(title: string, rows: Record<string, unknown>[]): void {
  const columns = [...new Set(rows.flatMap(Object.keys))];
  const lines = [columns, columns.map(() => '---'), ...rows.map((row) => columns.map((column) => show(row[column])))];
  console.log(`\n## ${title}\n\n${lines.map((cells) => `| ${cells.join(' | ')} |`).join('\n')}\n`);
}

/** The median, and the least and the most. */
export function withSpread(values: number[]): string {
  const [least, median, most] = [0, 0.5, 1].map((q) => show(quantile(values, q)));
  return least === most ? median : `${median} (${least} to ${most})`;
}

export interface Target {
  figure: string;
  measured: string;
  target: string;
  met: 'yes' | 'no';
}

/** Takes one value, or one for each round, of which the median counts. */
export function target(
  figure: string,
  values: number | number[],
  bound: 'at most' | 'at least',
  limit: number,
): Target {
  const measured = quantile([values].flat(), 0.5);
  const isMet = bound === 'at most' ? measured <= limit : measured >= limit;
  return { figure, measured: withSpread([values].flat()), target: `${bound} ${limit}`, met: isMet ? 'yes' : 'no' };
}

/** A miss makes the command exit with 1. A figure whose contender was left out is not judged. */
export function printTargets(targets: Target[]): void {
  const judged = targets.filter(({ measured }) => measured);
  printTable(
    'Targets',
    judged.map((it) => ({ ...it })),
  );
  if (judged.some(({ met }) => met === 'no')) process.exitCode = 1;
}
