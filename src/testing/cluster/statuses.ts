import type { ActorState, ObjectRef } from '../../api/types.js';
import { Bus } from '../../bus/connection.js';
import { followStatus } from '../../bus/follow.js';
import { Observer } from '../../bus/observer.js';
import type { StatusMessage } from '../../bus/protocol.js';
import { isLater } from '../../bus/states.js';
import { addressKey } from '../../bus/subjects.js';
import { poll, type WaitOptions } from '../eventually.js';
import { matchCheck } from '../requests.js';

/**
 * Names the object that `cluster.waitForState` waits for. Pass the `metadata` that a write returned, and a state from
 * before that write does not count.
 *
 * @example
 * ```ts
 * const ref: ActorRef = (await cluster.apply(site)).metadata;
 * await cluster.waitForState('site', ref, 'ready');
 * ```
 * @category Waiting
 */
export interface ActorRef extends ObjectRef {
  /** Only a state of the object with this uid counts, and none of an earlier one of the same name. */
  uid?: string;
  /** Only a state for this generation or a later one counts. */
  generation?: number;
}

/**
 * The last argument of `cluster.waitForState`.
 *
 * @example
 * ```ts
 * const ready = await cluster.waitForState('site', metadata, 'ready');
 * await cluster.delete(Secret, { namespace: metadata.namespace, name: spec.secret });
 * const options: StateOptions = { reason: 'SecretMissing', after: ready };
 * await cluster.waitForState('site', metadata, 'waiting', options);
 * ```
 * @category Waiting
 */
export interface StateOptions extends WaitOptions {
  /** The operator's name, as it was given to `install`. Default: `troupe`. */
  group?: string;
  /** Only a state with this reason counts. Default: any reason. */
  reason?: string;
  /** Only a state that was entered after this message of the same object counts. */
  after?: StatusMessage;
}

/** @internal What one group says on NATS. */
export class StatusRecord {
  readonly messages: StatusMessage[] = [];
  readonly observer: Observer;
  readonly #latest = new Map<string, StatusMessage>();
  #following?: { stop(): void };

  constructor(natsUrl: string, group: string, keep: boolean) {
    this.observer = new Observer(new Bus({ servers: natsUrl }), group);
    if (keep) this.observer.onStatus(undefined, (message) => (this.messages.push(message), this.#note(message)));
  }

  /** Resolves when the server knows of the subscription, or has failed to answer. */
  async listening(): Promise<void> {
    const { bus } = this.observer;
    if (!bus.connected) await new Promise<unknown>((resolve) => bus.once('up', () => resolve(0)).once('down', resolve));
    await bus.flush();
  }

  waitFor(controller: string, ref: ActorRef, state: ActorState, options: StateOptions): Promise<StatusMessage> {
    this.#following ??= followStatus(this.observer, undefined, (message) => this.#note(message));
    const key = addressKey({ controller, namespace: ref.namespace ?? '', name: ref.name });
    const check = (): StatusMessage => {
      const last = this.#latest.get(key);
      if (!last) throw new Error(`the group ${this.observer.group} has said nothing of it on NATS`);
      const current = last.uid === (ref.uid ?? last.uid) && (last.generation ?? Infinity) >= (ref.generation ?? 0);
      const wanted = last.state === state && last.reason === (options.reason ?? last.reason);
      if (current && wanted && (!options.after || isLater(last, options.after))) return last;
      throw new Error(`its last message is ${JSON.stringify(last)}`);
    };
    return poll(check, { timeout: options.timeout, what: `${key.replace('//', '/')} to be ${state}` });
  }

  /** Makes an actor run, and gives the state in which that run leaves it. */
  async poke(controller: string, ref: ObjectRef, { timeout }: WaitOptions): Promise<StatusMessage> {
    const address = { controller, namespace: ref.namespace ?? '', name: ref.name };
    let started = false;
    let ended: StatusMessage | undefined;
    const stop = this.observer.onStatus(address, (message) => {
      // A run that was already under way does not count.
      if (message.previous === 'pending') started = true;
      if (started && ['ready', 'waiting', 'backoff', 'gone'].includes(message.state)) ended ??= message;
    });
    try {
      await this.observer.poke(address);
      return await poll(() => ended, { timeout, what: `the run of ${addressKey(address)} to end` });
    } finally {
      stop();
    }
  }

  close(): Promise<void> {
    this.#following?.stop();
    return this.observer.close();
  }

  #note(message: StatusMessage): void {
    const last = this.#latest.get(addressKey(message));
    const apart = message.shard === null && message.replica !== last?.replica;
    if (!last || apart || isLater(message, last)) this.#latest.set(addressKey(message), message);
  }
}

/** @internal */
export const checkStatus = matchCheck<StatusMessage>({
  v: true,
  controller: true,
  kind: true,
  namespace: true,
  name: true,
  uid: true,
  generation: true,
  state: true,
  previous: true,
  reason: true,
  message: true,
  attempt: true,
  cause: true,
  replica: true,
  shard: true,
  epoch: true,
  seq: true,
  time: true,
  notReadySince: true,
  notReadyLonger: true,
  retryAt: true,
  step: true,
  stepSince: true,
  goneAfter: true,
  after: true,
  revision: true,
  transitions: true,
  moreTransitions: true,
  writes: true,
  moreWrites: true,
  repeated: true,
});
