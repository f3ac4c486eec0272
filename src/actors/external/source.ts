import { setMaxListeners } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { messageOf } from '../../api/errors.js';
import type { DriverCall, FullDriver } from '../../api/external.js';
import type { Logger } from '../../api/types.js';
import type { Caller, Calls, Reply } from './calls.js';
import { type Observation, Poll, type PollNeeds, type PollWatcher, RETRY_MS, stateOf } from './poll.js';
import { Paused, type Service } from './service.js';

type Listing = Reply<Map<string, unknown>>;

interface Needs {
  driver: FullDriver;
  service: Service;
  calls: Calls;
  credentials: PollNeeds['credentials'];
  log: Logger;
  /** In a dry run nothing is called but `observe`, and that only for runs. */
  isDry: boolean;
  /** When a shard last came. Its last holder may have changed things until then. */
  takenOverAt(): number;
  closed(): void;
}

/** The things of one kind that one replica follows with one `setup` and one Secret. It ends with its last poll. */
export class Source {
  readonly driver: FullDriver;
  readonly service: Service;
  readonly calls: Calls;
  private readonly polls = new Map<string, Poll>();
  private readonly closing = new AbortController();
  private readonly pollNeeds: PollNeeds;
  private listing: Listing | undefined;
  /** By id, or `undefined` for the list: what a run is asking, which others need not ask again. */
  private readonly asking = new Map<string | undefined, Promise<unknown>>();

  constructor(private readonly needs: Needs) {
    const { driver, service, calls, credentials, isDry } = needs;
    const { signal } = this.closing;
    setMaxListeners(0, signal);
    this.driver = driver;
    this.service = service;
    this.calls = calls;
    this.pollNeeds = {
      driver,
      calls,
      credentials,
      signal: isDry ? undefined : signal,
      isListed: Boolean(driver.list) && !isDry,
      unwatched: (poll) => this.drop(poll),
    };
  }

  get isClosed(): boolean {
    return this.closing.signal.aborted;
  }

  /** The caller must watch the result at once. */
  poll(id: string): Poll {
    const { driver, isDry } = this.needs;
    const isFirst = !this.polls.size;
    if (!this.polls.has(id)) this.polls.set(id, new Poll(id, this.pollNeeds));
    if (isFirst && driver.list && !isDry) this.inBackground(this.keepListing());
    if (isFirst && driver.watch && !isDry) this.inBackground(this.keepWatching());
    return this.polls.get(id)!;
  }

  /** For a poll that has no answer yet. It comes from a recent list if it can. */
  async firstLook(poll: Poll, caller: Caller, asker: PollWatcher): Promise<Observation> {
    if (this.pollNeeds.isListed) {
      await this.shared(
        caller,
        undefined,
        () => this.isListingRecent,
        () => this.listFor(poll, caller, asker),
      );
      const value = this.listing?.value.get(poll.id);
      if (value !== undefined && !poll.last) poll.take({ ...this.listing!, value, isListed: true }, asker);
    }
    await this.shared(
      caller,
      poll.id,
      () => poll.last !== undefined,
      () => poll.look(caller, asker),
    );
    return poll.last!;
  }

  private get isListingRecent(): boolean {
    const { driver, takenOverAt } = this.needs;
    return (this.listing?.askedAt ?? -Infinity) >= Math.max(takenOverAt(), performance.now() - driver.poll);
  }

  private async shared(
    caller: Caller,
    id: string | undefined,
    isKnown: () => boolean,
    ask: () => Promise<unknown>,
  ): Promise<void> {
    // The run that is asking may end, so its failure is not this one's.
    while (!isKnown() && this.asking.has(id)) await caller.waitFor(this.asking.get(id)!.catch(() => undefined));
    if (isKnown()) return;
    const asking = ask().finally(() => this.asking.delete(id));
    this.asking.set(id, asking);
    await asking;
  }

  private async listFor(poll: Poll, caller: Caller, asker: PollWatcher): Promise<void> {
    try {
      this.listing = await this.calls.forRun(caller, 'list', this.driver.name, this.list);
    } catch (error) {
      if (!(error instanceof Paused) && !caller.signal.aborted) poll.fail(error as Error, asker);
      throw error;
    }
  }

  private readonly list = async (call: DriverCall): Promise<Listing['value']> => {
    const things = await this.driver.list!(call);
    if (!Array.isArray(things) || !things.every((it) => typeof it?.id === 'string' && 'state' in it))
      throw new TypeError('list must give an array of { id, state }');
    return new Map(things.map(({ id, state }) => [id, stateOf(state)]));
  };

  private inBackground(loop: Promise<never>): void {
    loop.catch((error: unknown) => this.isClosed || this.needs.log.error(`${this.driver.name}: ${messageOf(error)}`));
  }

  private async keepListing(): Promise<never> {
    const { driver, calls } = this;
    const { signal } = this.closing;
    for (let failures = 0, due = performance.now() + driver.poll; ;) {
      await sleep(Math.max(0, due - performance.now()), undefined, { signal, ref: false });
      due = performance.now() + driver.poll;
      try {
        const listing = (this.listing = await calls.forPoll(signal, 'list', driver.name, this.list));
        failures = 0;
        for (const poll of this.polls.values()) poll.listed({ ...listing, value: listing.value.get(poll.id) });
      } catch (error) {
        signal.throwIfAborted();
        if (!failures++) due = Math.min(due, performance.now() + RETRY_MS);
        for (const poll of this.polls.values()) poll.fail(error as Error, undefined);
      }
    }
  }

  /** What is missed between two watches is left to the poll. */
  private async keepWatching(): Promise<never> {
    const { driver, calls, log } = this.needs;
    const { signal } = this.closing;
    for (let pause = RETRY_MS; ; pause *= 2) {
      const begun = performance.now();
      await calls
        .watch(signal, (id) => this.polls.get(id)?.refresh())
        .catch((error: unknown) => signal.aborted || log.warn(messageOf(error)));
      if (performance.now() - begun > pause) pause = RETRY_MS;
      await sleep(Math.min(pause, driver.poll), undefined, { signal, ref: false });
    }
  }

  private drop({ id }: Poll): void {
    this.polls.delete(id);
    // The thing may have been changed since that list.
    this.listing?.value.delete(id);
    if (this.polls.size) return;
    this.closing.abort();
    this.needs.closed();
  }
}
