import type { ActorState } from '../api/types.js';
import type { Sample } from '../telemetry/metrics.js';
import type { Replica } from './replica.js';

const STATES: ActorState[] = ['pending', 'syncing', 'restarting', 'ready', 'waiting', 'backoff', 'finalizing'];

/** The metrics that are read off a replica when it is scraped. */
export function addGauges(replica: Replica): void {
  const { metrics, supervisors, services } = replica;
  const counts = (): Sample[] =>
    supervisors.flatMap(({ blueprint, actors }) => {
      const byState = new Map(STATES.map((state) => [state, 0]));
      for (const { state } of actors.values()) byState.set(state, byState.get(state)! + 1);
      return [...byState].map(([state, count]): Sample => [{ controller: blueprint.name, state }, count]);
    });
  metrics.gauge('troupe_actors', 'Actors, by state.', ['controller', 'state'], counts);
  metrics.gauge('workqueue_depth', 'Actors that wait for a slot.', ['name', 'controller'], () =>
    counts().flatMap(([{ state, controller = '' }, count]): Sample[] =>
      state === 'pending' ? [[{ name: controller, controller }, count]] : [],
    ),
  );
  metrics.gauge('troupe_watch_age_seconds', 'Time since a watch last delivered anything.', ['kind'], () =>
    // The oldest of a kind's watches comes last, and so is the one that stays.
    services.cache.informers
      .toSorted((a, b) => b.heardAt - a.heardAt)
      .map(({ kind, heardAt }) => [{ kind: kind.kind }, (performance.now() - heardAt) / 1000]),
  );
  const single = (name: string, help: string, read: () => number | boolean): void =>
    metrics.gauge(name, help, [], () => [[{}, Number(read())]]);
  single('troupe_shards', "The group's shard count.", () => replica.info().shardCount);
  single('troupe_shards_held', 'Shards that this replica holds.', () => replica.info().shards.length);
  single('troupe_fence_proven', '1 if the fence is proven.', () => replica.info().fence === 'proven');
  if (replica.bus) single('troupe_nats_connected', '1 if NATS is connected.', () => replica.bus!.connected);
}
