import type { Supervisor } from '../actors/controller/supervisor.js';
import { notReadySince } from '../actors/object/describe.js';
import type { ActorState } from '../api/types.js';
import type { Bus } from '../bus/connection.js';
import type { ReplicaInfo } from '../bus/protocol.js';
import { allLeaves, restingMessage } from '../chart/states.js';
import { chartStateOf } from '../chart/stored.js';
import type { Cache } from '../kube/cache/cache.js';
import type { Metrics, Sample } from '../telemetry/metrics.js';

const STATES: ActorState[] = ['pending', 'syncing', 'restarting', 'ready', 'waiting', 'backoff', 'finalizing'];
const UNKNOWN = '(unknown)';

interface Needs {
  metrics: Pick<Metrics, 'gauge'>;
  supervisors: readonly Pick<Supervisor, 'blueprint' | 'actors'>[];
  cache: Pick<Cache, 'informers'>;
  bus: Pick<Bus, 'connected'> | undefined;
  info(): ReplicaInfo;
}

/** An object in parallel states counts in each. A state that the chart lacks makes no series of its own. */
function chartCounts({ blueprint: { name, chart }, actors }: Needs['supervisors'][number]): Sample[] {
  if (!chart) return [];
  const byState = new Map([...allLeaves(chart.machine.root), UNKNOWN].map((state) => [state, 0]));
  for (const actor of actors.values()) {
    const text = chartStateOf(actor.charted);
    if (text === undefined) continue;
    const leaves = byState.has(text) ? [text] : text.split(',');
    for (const state of leaves.every((leaf) => byState.has(leaf)) ? leaves : [UNKNOWN]) {
      byState.set(state, byState.get(state)! + 1);
    }
  }
  return [...byState].map(([state, count]) => [{ controller: name, state }, count]);
}

/** A paused object and a chart that rests are not ready on purpose. */
function longestNotReady({ blueprint, actors }: Needs['supervisors'][number]): Sample {
  const now = Date.now();
  let oldest = now;
  for (const actor of actors.values()) {
    const { reason, message } = actor.context;
    if (!reason || reason === 'Paused' || message === restingMessage(chartStateOf(actor.charted) ?? '')) continue;
    oldest = Math.min(oldest, notReadySince(actor) ?? now);
  }
  return [{ controller: blueprint.name }, (now - oldest) / 1000];
}

function cacheCounts({ informers }: Needs['cache']): Sample[] {
  const byKind = new Map<string, { whole: number; stub: number }>();
  for (const { kind, store } of informers) {
    const counts = byKind.get(kind.kind) ?? { whole: 0, stub: 0 };
    for (const key of store.keys()) counts[store.lacksBody(key) ? 'stub' : 'whole']++;
    byKind.set(kind.kind, counts);
  }
  return [...byKind].flatMap(([kind, counts]) =>
    Object.entries(counts).map(([held, count]): Sample => [{ kind, held }, count]),
  );
}

/** The metrics that are read off a replica when it is scraped. */
export function addGauges({ metrics, supervisors, cache, bus, info }: Needs): void {
  const counts = (): Sample[] =>
    supervisors.flatMap(({ blueprint, actors }) => {
      const byState = new Map(STATES.map((state) => [state, 0]));
      for (const { state } of actors.values()) byState.set(state, byState.get(state)! + 1);
      return [...byState].map(([state, count]): Sample => [{ controller: blueprint.name, state }, count]);
    });
  metrics.gauge('troupe_actors', 'Actors, by state.', ['controller', 'state'], counts);
  metrics.gauge('troupe_chart_objects', 'Objects, by the state of their chart.', ['controller', 'state'], () =>
    supervisors.flatMap(chartCounts),
  );
  metrics.gauge(
    'troupe_not_ready_longest_seconds',
    'How long an object has not been ready, at most.',
    ['controller'],
    () => supervisors.map(longestNotReady),
  );
  metrics.gauge('workqueue_depth', 'Actors that wait for a slot.', ['name', 'controller'], () =>
    counts().flatMap(([{ state, controller = '' }, count]): Sample[] =>
      state === 'pending' ? [[{ name: controller, controller }, count]] : [],
    ),
  );
  metrics.gauge('troupe_watch_age_seconds', 'Time since a watch last delivered anything.', ['kind'], () =>
    // The oldest of a kind's watches comes last, and so is the one that stays.
    cache.informers
      .toSorted((a, b) => b.heardAt - a.heardAt)
      .map(({ kind, heardAt }) => [{ kind: kind.kind }, (performance.now() - heardAt) / 1000]),
  );
  metrics.gauge('troupe_cached_objects', 'Objects in the cache.', ['kind', 'held'], () => cacheCounts(cache));
  const single = (name: string, help: string, read: () => number | boolean): void =>
    metrics.gauge(name, help, [], () => [[{}, Number(read())]]);
  single('troupe_shards', "The group's shard count.", () => info().shardCount);
  single('troupe_shards_held', 'Shards that this replica holds.', () => info().shards.length);
  single('troupe_fence_proven', '1 if the fence is proven.', () => info().fence === 'proven');
  if (bus) single('troupe_nats_connected', '1 if NATS is connected.', () => bus.connected);
}
