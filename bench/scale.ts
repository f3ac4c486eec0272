/** Troupe alone, at sizes and in shapes that the race does not cover. Each returns its rows of the table of targets. */
import { randomBytes } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { ConfigMap, Secret } from 'kube-troupe';
import { SyncSecretDefinition } from 'kube-troupe/secret-sync';
import { eventually, type Replica } from 'kube-troupe/testing';
import pMap from 'p-map';
import { type Arena, contender } from './arena.js';
import {
  cpuOf,
  heapOf,
  memoryOf,
  printTable,
  profiling,
  quantile,
  type Target,
  target,
  untilActors,
} from './measure.js';

const PATIENCE = { timeout: 1_800_000 };

export async function restingActors(arena: Arena): Promise<Target[]> {
  const size = arena.namespaces.length;
  const rows = [];
  for (const controllers of [1, 10]) {
    const env = { BENCH_CONTROLLERS: String(controllers) };
    const startedAt = performance.now();
    const replica = await arena.cluster.startReplica({
      controllers: contender('resting'),
      env,
      nodeArgs: ['--expose-gc', ...profiling],
    });
    const delay = await untilActors([replica], 'ready', size * controllers);
    const row = {
      actors: size * controllers,
      seconds: (performance.now() - startedAt) / 1000,
      'CPU s': cpuOf(replica.pid) / 1000,
    };
    rows.push({
      ...row,
      'heap MB': await heapOf(replica),
      'peak MB': memoryOf(replica.pid, 'VmHWM'),
      'worst event loop p99 ms': delay,
    });
    await replica.stop();
  }
  printTable('Settled actors', rows);
  return [
    target('KB per settled actor', ((rows[1]['heap MB'] - rows[0]['heap MB']) * 1024) / (9 * size), 'at most', 2),
    target('event loop p99 while they start, ms', rows[1]['worst event loop p99 ms'], 'at most', 50),
  ];
}

export async function fanOut(arena: Arena): Promise<Target[]> {
  const { cluster, namespaces } = arena;
  const replica = await cluster.startReplica({ controllers: 'secret-sync' });
  const source = { name: 'shared', namespace: 'default' };
  await cluster.apply({ apiVersion: 'v1', kind: 'Secret', metadata: source, stringData: { key: 'value' } });
  const spec = { source, targets: [{ namespaceSelector: { matchLabels: {} } }] };
  const step = async (
    what: string,
    copies: number,
    change: () => Promise<unknown>,
  ): Promise<Record<string, unknown>> => {
    const [before, cpu, startedAt] = [await arena.requests(), cpuOf(replica.pid), performance.now()];
    await change();
    await eventually(async () => (await cluster.get(SyncSecretDefinition, source)).status.copies === copies, PATIENCE);
    const row = {
      '': what,
      seconds: (performance.now() - startedAt) / 1000,
      'CPU s': (cpuOf(replica.pid) - cpu) / 1000,
    };
    const delay = await untilActors([replica], 'ready', 1);
    return {
      ...row,
      'child writes': (await arena.requests()).secretWrites - before.secretWrites,
      'event loop p99 ms': delay,
    };
  };
  const definition = {
    apiVersion: SyncSecretDefinition.apiVersion,
    kind: 'SyncSecretDefinition',
    metadata: { name: 'shared' },
    spec,
  };
  const rows = [
    await step('first copies', namespaces.length - 1, () => cluster.apply(definition)),
    await step('one new namespace', namespaces.length, () => cluster.namespace()),
  ];
  printTable(`One Secret to ${namespaces.length} namespaces`, rows);
  await replica.stop();
  await cluster.delete(SyncSecretDefinition, source);
  await arena.erase(Secret);
  return [target('child writes for one new namespace', rows[1]['child writes'] as number, 'at most', 1)];
}

/** A ConfigMap that every actor reads appears, and each then has a child to write. Meanwhile new objects keep coming. */
export async function behindFanOut(arena: Arena): Promise<Target[]> {
  const { cluster, namespaces } = arena;
  const readers = namespaces.length;
  await arena.erase(ConfigMap);
  const replica = await cluster.startReplica({ controllers: contender('gated') });
  await untilActors([replica], 'waiting', readers);
  const progress = await arena.follow();
  const common = { name: 'go', namespace: 'default' };
  await cluster.apply({ apiVersion: 'v1', kind: 'ConfigMap', metadata: common });
  const waits = [];
  while (!progress.converged) {
    const name = `late-${namespaces.length}`;
    namespaces.push(name);
    const create = (): Promise<unknown> => cluster.create({ apiVersion: 'v1', kind: 'Namespace', metadata: { name } });
    waits.push((await progress.after(name, create)).fromRequest);
    await sleep(500);
  }
  progress.stopper.abort();
  await replica.stop();
  await cluster.delete(ConfigMap, common);
  const worst = quantile(waits, 1);
  printTable(`New objects behind a fan-out to ${readers}`, [
    {
      'fan-out seconds': (progress.lastAt - progress.firstAt) / 1000,
      'new objects': waits.length,
      'median ms': quantile(waits, 0.5),
      'worst ms': worst,
    },
  ]);
  return [target('a new object behind a fan-out, worst ms', worst, 'at most', 1000)];
}

export async function unreadSecrets(arena: Arena): Promise<Target[]> {
  const { cluster } = arena;
  /** The collector gives memory back some seconds after a process has gone quiet. */
  const settled = async ({ pid }: Replica): Promise<number> => (await sleep(25_000), memoryOf(pid));
  const running = await cluster.startReplica({ controllers: 'secret-sync' });
  const without = await settled(running);
  const data = { key: randomBytes(1_000_000).toString('base64') };
  const create = (index: number): Promise<unknown> =>
    cluster.create({ apiVersion: 'v1', kind: 'Secret', metadata: { name: `large-${index}` }, data }).then(() => {});
  await pMap(Array(1000).keys(), create, { concurrency: 4 });
  const later = await cluster.startReplica({ controllers: 'secret-sync' });
  const [watched, listed] = await Promise.all([running, later].map(settled));
  printTable('1,000 Secrets of 1 MB that no actor reads', [
    { replica: 'before they exist', 'resident MB': without },
    { replica: 'that saw them created', 'resident MB': watched, 'peak MB': memoryOf(running.pid, 'VmHWM') },
    { replica: 'that started afterwards', 'resident MB': listed, 'peak MB': memoryOf(later.pid, 'VmHWM') },
  ]);
  await Promise.all([running.stop(), later.stop()]);
  return [target('MB more for 1 GB of unread Secrets', Math.max(watched, listed) - without, 'at most', 50)];
}
