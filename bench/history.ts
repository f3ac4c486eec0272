/** `npm run bench:history`: what history costs a replica, and how long one object's takes to read from a large stream. */
import { execFileSync } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { Readable } from 'node:stream';
import { setTimeout as sleep } from 'node:timers/promises';
import { parseArgs } from 'node:util';
import { ConfigMap, type StatusMessage } from 'kube-troupe';
import { useFromDebian } from '../scripts/debian.js';
import { Bus } from '../src/bus/connection.js';
import { HistoryReader } from '../src/bus/history/reader.js';
import { statusSubject } from '../src/bus/subjects.js';
import { Arena } from './arena.js';
import { cpuOf, memoryOf, printTable, printTargets, target, withSpread } from './measure.js';
import { converge, groupsIn, installPair } from './paired.js';

const { values: flags } = parseArgs({
  options: {
    size: { type: 'string', default: '10000' },
    rounds: { type: 'string', default: '4' },
    messages: { type: 'string', default: '1000000' },
    // A release of Debian. This one's NATS is the nearest to that of the Helm chart.
    nats: { type: 'string', default: 'trixie' },
  },
});
/** The server drops a block of the stream from its memory some seconds after the last read. */
const COOL_MS = 15_000;
const OBJECTS = 10_000;
const READS = 9;

async function round(arena: Arena, bus: Bus, [plain, kept]: string[]) {
  await arena.erase(ConfigMap);
  const before = cpuOf(arena.cluster.nats.pid);
  const [off, on] = await Promise.all([converge(arena, plain, { args: ['--no-history'] }), converge(arena, kept)]);
  const natsCpu = (cpuOf(arena.cluster.nats.pid) - before) / arena.namespaces.length;
  const reader = await HistoryReader.open(bus, kept);
  const sample: StatusMessage[] = [];
  for await (const { message } of reader.read({ name: 'default' })) sample.push(message);
  if (reader.span.last < arena.namespaces.length * 3) throw new Error(`only ${reader.span.last} messages were stored`);
  await (await bus.jetStream(10_000)).manager.streams.delete(`${kept}-history`);
  const row = { 'CPU ms per object, off': off.cpu, on: on.cpu, ratio: on.cpu / off.cpu, "NATS's, for both": natsCpu };
  return { row, sample: sample.slice(0, 3) };
}

/** Most objects run in turn, so each is spread over the whole stream. Some others have all their runs within a minute. */
async function fill(bus: Bus, run: StatusMessage[], count: number): Promise<void> {
  const { manager, client } = await bus.jetStream(60_000);
  const subjects = ['large.status.>', 'large.history'];
  await manager.streams.add({ name: 'large-history', subjects, max_bytes: 2 ** 30, max_msgs_per_subject: 1000 });
  const runs = Math.ceil(count / run.length);
  const say = (name: string): void => {
    for (const message of run.map((it) => ({ ...it, name, uid: randomUUID() })))
      bus.publish(statusSubject('large', message), message);
  };
  for (let index = 0; index < runs; index++) {
    say(`spread-${index % OBJECTS}`);
    if (index % (3 * OBJECTS) < 1000 && index % 30 === 0) say(`burst-${Math.floor(index / (3 * OBJECTS))}`);
    if (index % 2000 === 0) await client.publish('large.history');
  }
  await client.publish('large.history');
}

async function timeRead(bus: Bus, { controller, namespace }: StatusMessage, name: string) {
  const startedAt = performance.now();
  const reader = await HistoryReader.open(bus, 'large');
  const { length: count } = await Readable.from(reader.read({ controller, namespace, name })).toArray();
  if (!count) throw new Error(`nothing of ${name} was read`);
  return { count, ms: performance.now() - startedAt };
}

async function reads(bus: Bus, sample: StatusMessage, shape: string) {
  const [cold, warm] = [[], []];
  for (let index = 0; index < READS; index++) {
    await sleep(COOL_MS);
    cold.push(await timeRead(bus, sample, `${shape}-${index}`));
    warm.push(await timeRead(bus, sample, `${shape}-${index}`));
  }
  const timesOf = (list): number[] => list.map(({ ms }) => ms);
  return { shape, count: cold[0].count, cold: timesOf(cold), warm: timesOf(warm) };
}

const server = await useFromDebian('nats-server', flags.nats);
const arena = new Arena();
await arena.open('troupe', { history: true });
const bus = await Bus.connect({ servers: arena.cluster.natsUrl });
try {
  await arena.growTo(Number(flags.size));
  await installPair(arena);
  const rounds = [];
  for (let index = 0; index < Number(flags.rounds); index++) rounds.push(await round(arena, bus, groupsIn(index)));
  printTable(
    `${arena.namespaces.length} objects`,
    rounds.map(({ row }) => row),
  );

  const { sample } = rounds[0];
  await fill(bus, sample, Number(flags.messages));
  const { state } = await (await bus.jetStream(10_000)).manager.streams.info('large-history');
  const rows = [await reads(bus, sample[0], 'burst'), await reads(bus, sample[0], 'spread')];
  const version = execFileSync(server, ['--version'], { encoding: 'utf8' });
  const peak = memoryOf(arena.cluster.nats.pid, 'VmHWM').toFixed(0);
  printTable(
    `${state.messages} messages in ${(state.bytes / 2 ** 20).toFixed(0)} MiB; NATS ${version.trim().split(' ').at(-1)} peaked at ${peak} MB`,
    rows.map(({ shape, count, cold, warm }) => ({
      object: shape,
      messages: count,
      'first read, ms': withSpread(cold),
      'read again, ms': withSpread(warm),
    })),
  );
  printTargets([
    target(
      'CPU with history, of that without',
      rounds.map(({ row }) => row.ratio),
      'at most',
      1.05,
    ),
    ...rows.map(({ shape, cold }) => target(`first read of a ${shape} object, ms`, cold, 'at most', 200)),
  ]);
} finally {
  await bus.close();
  await arena.close();
}
