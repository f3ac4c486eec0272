import { Readable } from 'node:stream';
import { UsageError } from '../api/errors.js';
import { keyCheck } from '../api/known-keys.js';
import type { Observer } from './observer.js';
import type { NatsOptions } from './options.js';
import type { ActorFilter, RecordedStatus } from './protocol.js';

/**
 * What `subscribeStatus` takes.
 *
 * @example
 * ```ts
 * const options: SubscribeOptions = { nats: 'nats://127.0.0.1:4222', from: new Date(Date.now() - 3_600_000) };
 * for await (const { name, state } of await subscribeStatus(options)) console.log(name, state);
 * ```
 * @category Status messages
 */
export interface SubscribeOptions {
  /** The URL of the NATS server, or several with their credentials. */
  nats: string | NatsOptions;
  /** The operator's name, which its replicas have as `--group`. Default: `troupe`. */
  group?: string;
  /** The objects to follow. Default: all. */
  filter?: ActorFilter;
  /**
   * Reads the history from this time on, or from after the message that had this `position`, and then goes on with new
   * messages. It needs JetStream. Default: begin with each object's present state.
   */
  from?: Date | string | undefined;
}

/**
 * What `subscribeStatus` gives. Read its messages with `for await`.
 *
 * @example
 * ```ts
 * const statuses: StatusSubscription = await subscribeStatus({ nats: 'nats://127.0.0.1:4222' });
 * process.once('SIGTERM', () => statuses.close());
 * for await (const { name, state } of statuses) console.log(name, state);
 * ```
 * @category Status messages
 */
export interface StatusSubscription extends AsyncIterable<RecordedStatus> {
  /** Ends the iteration and the connection. Leaving a `for await` loop does the same. */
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
 * Follows the states of an operator's objects over NATS. It gives each object's present state and then its changes, in
 * order and with no gap between the two. After an outage it gives the states that objects have reached, and not the
 * steps in between. Messages that you have not read yet are kept in memory.
 *
 * With `from`, it gives every stored message once, goes on with new ones, and reads only as fast as you do.
 *
 * It rejects if NATS cannot be reached at first, and reconnects for ever after that.
 *
 * @example
 * ```ts
 * const statuses = await subscribeStatus({ nats: 'nats://127.0.0.1:4222', filter: { controller: 'site' } });
 * for await (const { name, state, message } of statuses) console.log(name, state, message);
 * ```
 * @category Status messages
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
