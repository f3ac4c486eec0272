import { Readable } from 'node:stream';
import { keyCheck } from '../api/known-keys.js';
import { type Heard, withEarlierStart } from './not-ready.js';
import type { Observer } from './observer.js';
import type { NatsOptions } from './options.js';
import type { ActorFilter, StatusMessage } from './protocol.js';
import { addressKey, subjects } from './subjects.js';

const RESNAPSHOT_DELAY_MS = 500;

function keyOf(message: StatusMessage): string {
  return message.shard === null ? `${addressKey(message)}@${message.replica}` : addressKey(message);
}

function vanished(last: StatusMessage): StatusMessage {
  return {
    ...last,
    state: 'gone',
    previous: last.state,
    reason: 'Vanished',
    message: 'it went unheard, at some time before this',
    seq: last.seq + 1,
    time: new Date().toISOString(),
    goneAfter: last.time,
  };
}

/**
 * Gives each actor's present state and then its changes, in order. Wherever messages may have been lost it takes a
 * new snapshot, and reports as `gone` what has vanished. `ready` resolves when the first snapshot has been given.
 */
export function followStatus(
  observer: Observer,
  filter: ActorFilter | undefined,
  handle: (message: StatusMessage) => void,
): { ready: Promise<void>; stop(): void } {
  const latest = new Map<string, Heard>();
  let unseen = new Set<string>();
  let stopped = false;
  let timer: NodeJS.Timeout | undefined;

  const accept = (message: StatusMessage): void => {
    const key = keyOf(message);
    const last = latest.get(key);
    unseen.delete(key);
    if (stopped || (last && (message.epoch - last.sent.epoch || message.seq - last.sent.seq) <= 0)) return;
    const told = withEarlierStart(message, last);
    if (message.state === 'gone') latest.delete(key);
    else latest.set(key, { sent: message, told });
    handle(told);
  };

  const refresh = async (): Promise<void> => {
    unseen = new Set(latest.keys());
    const { replicas } = await observer.snapshot({ filter }, (page) => page.actors.forEach(accept));
    const held = new Set(replicas.flatMap(({ shards }) => shards.map(({ shard }) => shard)));
    for (const key of unseen) {
      const last = latest.get(key)!.sent;
      // An object whose shard has no holder that answered may well still exist.
      if (last.shard === null ? !replicas.length : !held.has(last.shard)) continue;
      accept(vanished(last));
    }
  };

  const refreshSoon = (): void => {
    timer ??= setTimeout(() => {
      refreshed = refreshed.then(() => ((timer = undefined), stopped ? undefined : refresh()));
    }, RESNAPSHOT_DELAY_MS);
  };

  const stops = [
    observer.onStatus(filter, accept),
    observer.onShards(({ event }) => event === 'acquired' && refreshSoon()),
    observer.bus.subscribe(subjects.gap(observer.group), refreshSoon),
    (): unknown => observer.bus.off('up', refreshSoon),
  ];
  observer.bus.on('up', refreshSoon);
  let refreshed = refresh();
  return {
    ready: refreshed,
    stop() {
      stopped = true;
      clearTimeout(timer);
      for (const stop of stops) stop();
    },
  };
}

export interface SubscribeOptions {
  nats: string | NatsOptions;
  /** Default: `troupe`. */
  group?: string;
  filter?: ActorFilter;
}

export interface StatusSubscription extends AsyncIterable<StatusMessage> {
  /** Ends the iteration. Leaving a `for await` loop does the same. */
  close(): Promise<void>;
}

const checkKeys = keyCheck<SubscribeOptions>({ nats: true, group: true, filter: true });
const checkFilter = keyCheck<ActorFilter>({ controller: true, namespace: true, name: true });

/**
 * Yields each actor's present state and then its changes, in order for each object and with no gap between the two.
 * After a NATS outage it yields the states that objects have reached, not the steps in between. It rejects if NATS
 * cannot be reached at first, and reconnects for ever after that. Messages that are not consumed are kept in memory.
 */
export async function subscribeStatus(options: SubscribeOptions): Promise<StatusSubscription> {
  checkKeys(options, 'subscribeStatus');
  const { nats, group, filter } = options;
  checkFilter(filter, 'the filter of subscribeStatus');
  // Loaded here, so that importing the package's root does not load the NATS client.
  const { Observer } = await import('./observer.js');
  const observer = await Observer.connect(typeof nats === 'string' ? { servers: nats } : nats, group);
  const queue = new Readable({ objectMode: true, read: () => undefined });
  const following = followStatus(observer, filter, (message) => queue.push(message));
  const close = (): Promise<void> => {
    following.stop();
    queue.push(null);
    return observer.close();
  };
  queue.once('close', () => void close());
  return { close, [Symbol.asyncIterator]: () => queue[Symbol.asyncIterator]() };
}
