/** How fast one chart takes a backlog of events, from their write until the last annotation is removed. */
import { setTimeout as sleep } from 'node:timers/promises';
import { startCluster } from 'kube-troupe/testing';
import { contender } from './arena.js';
import { Counter } from './contenders/counting.js';
import { printTable } from './measure.js';

const WARM_UP = 100;
const cluster = await startCluster({ record: false, onProgress: console.error });

async function drain(size: number): Promise<{ events: number; seconds: number; 'a second': number }> {
  const ref = { name: `counter-${size}`, namespace: 'default' };
  await cluster.create({ apiVersion: Counter.apiVersion, kind: Counter.kind, metadata: ref, spec: {} });
  await cluster.chart(Counter, ref).waitFor('counting');
  const sentAt = Date.now();
  const keys = Array.from({ length: size }, (_, n) => `event.troupe.dev/${sentAt}${String(n).padStart(6, '0')}-g1`);
  await cluster.patch(Counter, ref, { metadata: { annotations: Object.fromEntries(keys.map((key) => [key, 'add'])) } });
  const startedAt = performance.now();
  while ((await cluster.get(Counter, ref))!.metadata.annotations?.[keys.at(-1)!]) await sleep(50);
  const seconds = (performance.now() - startedAt) / 1000;
  return { events: size, seconds, 'a second': size / seconds };
}

try {
  await cluster.install({ controllers: contender('counting') });
  await cluster.startReplica();
  await drain(WARM_UP);
  printTable('A backlog of events', [await drain(200), await drain(1000)]);
} finally {
  await cluster.stop();
}
