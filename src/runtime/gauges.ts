import type { Supervisor } from '../actors/controller/supervisor.js';
import { notReadySince } from '../actors/object/describe.js';
import { breathe } from '../actors/time/breathe.js';
import type { Bus } from '../bus/connection.js';
import type { ReplicaInfo } from '../bus/protocol.js';
import { LIVE_STATES } from '../bus/states.js';
import { allLeaves, restingMessage } from '../chart/states.js';
import { chartStateOf } from '../chart/stored.js';
import type { Cache } from '../kube/cache/cache.js';
import type { Metrics, Sample } from '../telemetry/metrics.js';

const UNKNOWN = '(unknown)';
const SLICE = 500;

interface Needs {
  metrics: Pick<Metrics, 'gauge'>;
  supervisors: readonly Pick<Supervisor, 'blueprint' | 'actors'>[];
  cache: Pick<Cache, 'informers'>;
  bus: Pick<Bus, 'connected'> | undefined;
  info(): ReplicaInfo;
}

/** One controller's actors, counted. */
interface Census {
  controller: string;
  byState: Map<string, number>;
  byChartState: Map<string, number>;
  notReadySince: number;
}

const zeros = (keys: readonly string[]): Map<string, number> => new Map(keys.map((key) => [key, 0]));
const count = (counts: Map<string, number>, key: string): unknown => counts.set(key, counts.get(key)! + 1);

/** An object in parallel states counts in each. A state that the chart lacks makes no series of its own. */
function chartStatesIn(text: string, known: ReadonlyMap<string, unknown>): string[] {
  const leaves = known.has(text) ? [text] : text.split(',');
  return leaves.every((leaf) => known.has(leaf)) ? leaves : [UNKNOWN];
}

/** In slices, so that a scrape holds nothing up. */
async function censusOf({ blueprint: { name, chart }, actors }: Needs['supervisors'][number]): Promise<Census> {
  const byState = zeros(LIVE_STATES);
  const byChartState = zeros(chart ? [...allLeaves(chart.machine.root), UNKNOWN] : []);
  let oldest = Infinity;
  let seen = 0;
  for (const actor of actors.values()) {
    const { reason, message } = actor.context;
    const chartState = chartStateOf(actor.charted);
    count(byState, actor.state);
    if (chartState !== undefined) for (const it of chartStatesIn(chartState, byChartState)) count(byChartState, it);
    // A paused object and a chart that rests are not ready on purpose.
    if (reason && reason !== 'Paused' && message !== restingMessage(chartState ?? ''))
      oldest = Math.min(oldest, notReadySince(actor) ?? Infinity);
    if (++seen % SLICE === 0) await breathe();
  }
  return { controller: name, byState, byChartState, notReadySince: oldest };
}

const samplesOf = (controller: string, counts: ReadonlyMap<string, number>): Sample[] =>
  [...counts].map(([state, value]) => [{ controller, state }, value]);

function cacheCounts({ informers }: Needs['cache']): Sample[] {
  const byKind = new Map<string, { whole: number; stub: number }>();
  for (const { kind, store } of informers) {
    const { whole, stub } = byKind.get(kind.kind) ?? { whole: 0, stub: 0 };
    byKind.set(kind.kind, { whole: whole + store.size - store.stubs, stub: stub + store.stubs });
  }
  return [...byKind].flatMap(([kind, counts]) =>
    Object.entries(counts).map(([held, value]): Sample => [{ kind, held }, value]),
  );
}

/** The metrics that are read off a replica when it is scraped. */
export function addGauges({ metrics, supervisors, cache, bus, info }: Needs): void {
  // A scrape reads all gauges at once, so they share one count.
  let counting: Promise<Census[]> | undefined;
  const ofActors = (name: string, help: string, labels: string[], read: (census: Census) => Sample[]): void =>
    metrics.gauge(name, help, labels, async () => {
      counting ??= Promise.all(supervisors.map(censusOf)).finally(() => (counting = undefined));
      return (await counting).flatMap(read);
    });
  ofActors('troupe_actors', 'Actors, by state.', ['controller', 'state'], (it) => samplesOf(it.controller, it.byState));
  ofActors('troupe_chart_objects', 'Objects, by the state of their chart.', ['controller', 'state'], (it) =>
    samplesOf(it.controller, it.byChartState),
  );
  ofActors(
    'troupe_not_ready_longest_seconds',
    'How long an object has not been ready, at most.',
    ['controller'],
    (it) => [[{ controller: it.controller }, Math.max(0, Date.now() - it.notReadySince) / 1000]],
  );
  ofActors('workqueue_depth', 'Actors that wait for a slot.', ['name', 'controller'], ({ controller, byState }) => [
    [{ name: controller, controller }, byState.get('pending')!],
  ]);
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
