import { Readable } from 'node:stream';
import { UsageError } from '../api/errors.js';
import { keyCheck } from '../api/known-keys.js';
import type { Observer } from './observer.js';
import type { NatsOptions } from './options.js';
import type { ActorFilter, RecordedStatus } from './protocol.js';

export interface SubscribeOptions {
  nats: string | NatsOptions;
  /** Default: `troupe`. */
  group?: string;
  filter?: ActorFilter;
  /** Read the history from this time on, or from after the message that had this `position`. It needs JetStream. */
  from?: Date | string | undefined;
}

export interface StatusSubscription extends AsyncIterable<RecordedStatus> {
  /** Ends the iteration. Leaving a `for await` loop does the same. */
  close(): Promise<void>;
}

const checkKeys = keyCheck<SubscribeOptions>({ nats: true, group: true, filter: true, from: true });
const checkFilter = keyCheck<ActorFilter>({ controller: true, namespace: true, name: true });

async function live(observer: Observer, filter: ActorFilter | undefined, signal: AbortSignal): Promise<Readable> {
  const { followStatus } = await import('./follow.js');
  const queue = new Readable({ objectMode: true, read: () => undefined });
  const following = followStatus(observer, filter, (message) => queue.push(message));
  signal.addEventListener('abort', () => (following.stop(), queue.push(null)));
  return queue;
}

async function recorded(
  observer: Observer,
  { filter, from }: SubscribeOptions,
  signal: AbortSignal,
): Promise<Readable> {
  const [{ replay }, { NoHistory }] = await Promise.all([import('./history/replay.js'), import('./history/reader.js')]);
  const messages = await replay(observer, filter, from!, signal).catch((error: unknown) => {
    throw error instanceof NoHistory ? new UsageError(`\`from\` needs the group's history: ${error.message}`) : error;
  });
  // Its end must not wait for a read that has nothing to give.
  const queue = new Readable({
    objectMode: true,
    read: () =>
      void messages.next().then(
        ({ done, value }) => signal.aborted || queue.push(done ? null : value),
        (error: Error) => queue.destroy(error),
      ),
  });
  signal.addEventListener('abort', () => queue.push(null));
  return queue;
}

/**
 * Yields each actor's present state and then its changes, in order for each object and with no gap between the two.
 * After a NATS outage it yields the states that objects have reached, not the steps in between. With `from`, it yields
 * every stored message instead, and goes on with new ones. It rejects if NATS cannot be reached at first, and reconnects
 * for ever after that. Without `from`, messages that are not consumed are kept in memory.
 */
export async function subscribeStatus(options: SubscribeOptions): Promise<StatusSubscription> {
  checkKeys(options, 'subscribeStatus');
  const { nats, group, filter, from } = options;
  checkFilter(filter, 'the filter of subscribeStatus');
  // Loaded here, so that importing the package's root does not load the NATS client.
  const { Observer } = await import('./observer.js');
  const observer = await Observer.connect(typeof nats === 'string' ? { servers: nats } : nats, group);
  const closing = new AbortController();
  const close = (): Promise<void> => (closing.abort(), observer.close());
  const opening =
    from === undefined ? live(observer, filter, closing.signal) : recorded(observer, options, closing.signal);
  const queue = await opening.catch((error: unknown) => close().then(() => Promise.reject(error)));
  queue.once('close', () => void close());
  return { close, [Symbol.asyncIterator]: () => queue[Symbol.asyncIterator]() };
}
