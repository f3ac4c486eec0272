/** Drives a durable chart from outside, through its object. */
import type { StoredChart } from '../../api/chart.js';
import { hasCode, UsageError } from '../../api/errors.js';
import type { Kind } from '../../api/kind.js';
import { keyCheck } from '../../api/known-keys.js';
import type { KubeObject, ObjectRef } from '../../api/types.js';
import { outcomeOf, sendEvent } from '../../chart/send.js';
import { isIn } from '../../chart/states.js';
import { isPending, type Stored, storedOf, type StoredTimer } from '../../chart/stored.js';
import type { KubeClient } from '../../kube/client/client.js';
import { titleOf } from '../../kube/objects/paths.js';
import { poll, type WaitOptions } from '../eventually.js';

/**
 * What `cluster.chart` takes. Its `timeout` holds for each wait of the driver.
 *
 * @example
 * ```ts
 * const options: ChartOptions = { group: 'sites', timeout: 10_000 };
 * const chart = cluster.chart(Site, metadata, options);
 * ```
 * @category Charts
 */
export interface ChartOptions extends WaitOptions {
  /** The operator's name, as it was given to `install`. Default: `troupe`. */
  group?: string;
}

/**
 * The last argument of a chart driver's `send`. Use it to test an approval that comes too late.
 *
 * @example
 * ```ts
 * const late: SendOptions = { generation: 1 };
 * await assert.rejects(cluster.chart(Site, metadata).send('approve', {}, late));
 * ```
 * @category Charts
 */
export interface SendOptions {
  /** The `metadata.generation` that the event is for. Default: the object's present one. */
  generation?: number;
}

const checkOptions = keyCheck<ChartOptions>({ group: true, timeout: true });
const checkSendOptions = keyCheck<SendOptions>({ generation: true });

/**
 * Drives one object's durable chart in a test cluster. Make one with `cluster.chart`.
 *
 * @example
 * ```ts
 * const chart: ChartDriver = cluster.chart(Site, metadata);
 * await chart.waitFor('soaking');
 * await chart.advance(3_600_000);
 * await chart.send('approve');
 * ```
 * @category Charts
 */
export class ChartDriver {
  readonly #client: KubeClient;
  readonly #kind: Kind;
  readonly #ref: ObjectRef;
  readonly #timeout: number | undefined;
  readonly #settle: (controller: string) => Promise<unknown>;

  /** @internal `settle` resolves when a run that began after the call has ended. */
  constructor(
    client: KubeClient,
    kind: Kind,
    ref: ObjectRef,
    options: ChartOptions,
    settle: (controller: string) => Promise<unknown>,
  ) {
    checkOptions(options, 'cluster.chart');
    this.#client = client;
    this.#kind = kind;
    this.#ref = ref;
    this.#timeout = options.timeout;
    this.#settle = settle;
  }

  /**
   * Waits until this state, or one inside it, is stored, and the chart has heard of the object's present spec. It gives
   * the stored `state`, `value` and `context`.
   */
  async waitFor(state: string): Promise<StoredChart> {
    return (await this.#until(`to be in the state ${state}`, (stored) => isIn(stored.state, state))).stored;
  }

  /**
   * Sends an event with these fields, for the object's present generation unless `options` names another. It gives the
   * state that the event led to, and throws with the reason if Troupe drops the event.
   */
  async send(type: string, fields: object = {}, options: SendOptions = {}): Promise<string> {
    checkSendOptions(options, 'chart.send');
    const { generation } = options;
    if (generation !== undefined && !(Number.isSafeInteger(generation) && generation >= 0)) {
      throw new UsageError(`chart.send: the generation must be a whole number, and is ${generation}`);
    }
    const { object } = await this.#until('to start');
    const id = await sendEvent(this.#client, this.#kind, object, { type, fields, generation });
    const decided = async (): Promise<{ state: string } | { why: string } | undefined> => {
      const result = await outcomeOf(this.#client, this.#kind, object, id);
      return result.outcome === 'queued' ? undefined : result;
    };
    const result = await poll(decided, { timeout: this.#timeout, what: `${this.#title} to take ${type}` });
    if ('why' in result) throw new Error(`${this.#title} dropped ${type}: ${result.why}`);
    return result.state;
  }

  /**
   * Moves the chart's clock forward. It brings the stored deadlines nearer, and leaves every other clock alone. Timers
   * fire in their order, and the chart comes to rest after each, so a timer that is set on the way counts from there.
   * It gives the stored `state`, `value` and `context` at the end.
   */
  async advance(milliseconds: number): Promise<StoredChart> {
    if (!(milliseconds >= 0 && milliseconds < Infinity)) throw new RangeError(`cannot advance by ${milliseconds} ms`);
    const { controller, renamedTo } = (await this.#until('to start')).stored;
    const isDue = (timer: StoredTimer): boolean => isPending(timer) && Date.parse(timer.deadline) <= Date.now();
    const nothingDue = (stored: Stored): boolean => !stored.timers?.some(isDue);
    for (let left = milliseconds; ;) {
      await this.#until('to fire its timer', nothingDue);
      await this.#settle(renamedTo ?? controller);
      const { object, stored } = await this.#until('to fire its timer', nothingDue);
      const deadlines = (stored.timers ?? []).filter(isPending).map(({ deadline }) => Date.parse(deadline));
      if (!left || !deadlines.length) return stored;
      const leap = Math.min(left, Math.max(0, Math.min(...deadlines) - Date.now()));
      if (await this.#shift(object, stored.timers!, leap)) left -= leap;
    }
  }

  get #title(): string {
    return `the chart of ${titleOf(this.#kind, this.#ref)}`;
  }

  /** False if the object has changed meanwhile. */
  async #shift({ metadata }: KubeObject, before: StoredTimer[], leap: number): Promise<boolean> {
    const timers = before.map((timer) => ({
      ...timer,
      deadline: new Date(Date.parse(timer.deadline) - leap).toISOString(),
    }));
    const body = { metadata: { resourceVersion: metadata.resourceVersion }, status: { chart: { timers } } };
    try {
      await this.#client.patch(this.#kind, metadata, body, { subresource: 'status' });
      return true;
    } catch (error) {
      if (!hasCode(error, 409)) throw error;
      return false;
    }
  }

  #until(what: string, holds = (_stored: Stored) => true): Promise<{ object: KubeObject; stored: Stored }> {
    const check = async (): Promise<{ object: KubeObject; stored: Stored }> => {
      const object = await this.#client.get(this.#kind, this.#ref);
      if (!object) throw new Error('the object does not exist');
      const stored = storedOf(object);
      if (stored && stored.generation === object.metadata.generation && holds(stored)) return { object, stored };
      throw new Error(`its status is ${JSON.stringify((object as { status?: unknown }).status)}`);
    };
    return poll(check, { timeout: this.#timeout, what: `${this.#title} ${what}` });
  }
}
