import { isDeepStrictEqual } from 'node:util';
import { TerminalError } from '../../api/errors.js';
import type { DriverCall, FullDriver } from '../../api/external.js';
import { frozen } from '../../kube/cache/entry.js';
import type { Caller, Calls, Credentials, Reply } from './calls.js';
import { Paused } from './service.js';

/** `value` is the state, and `undefined` if the thing does not exist. */
export interface Observation extends Reply<unknown> {
  /** It came from a list, which may be further behind than `observe`. */
  isListed?: true;
}

export interface PollWatcher {
  /** The answer is another, or has begun or ceased to fail. */
  changed(poll: Poll): void;
}

export interface PollNeeds {
  driver: FullDriver;
  calls: Calls;
  credentials: Pick<Credentials, 'key' | 'version'> | undefined;
  /** Aborts when nothing of this source is watched any more. Unset in a dry run, which observes each thing once. */
  signal: AbortSignal | undefined;
  /** A list stands in for the regular look. */
  isListed: boolean;
  unwatched(poll: Poll): void;
}

export const RETRY_MS = 1000;
const SOONEST_MS = 250;

/** For what was done at `since`: soon at first, and ever more rarely. */
export function nextLookIn(since: number): number {
  return Math.max(SOONEST_MS, performance.now() - since);
}

/** A copy, since a driver may give the very object that it changes later. */
export function stateOf(answer: unknown): unknown {
  return answer === undefined || answer === null ? undefined : frozen(structuredClone(answer));
}

/** What one replica knows of one thing, for all its actors. */
export class Poll {
  last: Observation | undefined;
  /** Since the last answer. */
  failures = 0;
  error: Error | undefined;
  private readonly watchers = new Set<PollWatcher>();
  private timer: NodeJS.Timeout | undefined;
  private isLooking = false;
  /** Set if a change was announced during a look, which may have missed it. */
  private isDueAgain = false;
  private hurriedSince: number | undefined;
  /** Of the next regular look. */
  private due: number;

  constructor(
    readonly id: string,
    private readonly needs: PollNeeds,
  ) {
    this.due = performance.now() + Math.random() * needs.driver.poll;
  }

  get title(): string {
    return `${this.needs.driver.name} ${this.id}`;
  }

  get kind(): string {
    return this.needs.driver.name;
  }

  /** One failure is tried again before anybody hears of it, unless it is the driver's last word. */
  get failure(): Error | undefined {
    return this.failures > 1 || this.error instanceof TerminalError ? this.error : undefined;
  }

  /** Whether the other one has another version of the same Secret. */
  supersedes({ needs: { credentials: theirs } }: Poll): boolean {
    const { credentials } = this.needs;
    return credentials?.key === theirs?.key && credentials?.version !== theirs?.version;
  }

  watch(watcher: PollWatcher): void {
    this.watchers.add(watcher);
  }

  unwatch(watcher: PollWatcher): void {
    if (!this.watchers.delete(watcher) || this.watchers.size) return;
    clearTimeout(this.timer);
    this.needs.unwatched(this);
  }

  /** Observes it now, for a run. All watchers but the `asker` hear of a change. */
  async look(caller: Caller, asker: PollWatcher | undefined): Promise<Observation> {
    try {
      this.take(await this.needs.calls.forRun(caller, 'observe', this.title, this.observe), asker);
      return this.last!;
    } catch (error) {
      if (!(error instanceof Paused) && !caller.signal.aborted) this.fail(error as Error, asker);
      throw error;
    }
  }

  /** Observes it now, in the background. */
  refresh(): void {
    const { calls, signal } = this.needs;
    this.isDueAgain = this.isLooking;
    if (this.isLooking || !signal || !this.watchers.size) return;
    this.isLooking = true;
    void calls
      .forPoll(signal, 'observe', this.title, this.observe)
      .then(
        (observation) => this.take(observation, undefined),
        (error: Error) => signal.aborted || this.fail(error, undefined),
      )
      .then(() => {
        this.isLooking = false;
        if (this.isDueAgain) this.refresh();
        else this.schedule();
      });
  }

  /** A change is expected, because of something that was done at `since`. */
  hurry(since: number): void {
    this.hurriedSince = since;
    this.schedule();
  }

  /** A list is believed only where it brings no news. */
  listed(observation: Observation): void {
    const { last } = this;
    if (last && isDeepStrictEqual(last.value, observation.value))
      this.take({ ...observation, isListed: true }, undefined);
    else if (last && last.askedAt <= observation.askedAt && !this.isLooking) this.refresh();
  }

  take(observation: Observation, asker: PollWatcher | undefined): void {
    const { last, failure, error } = this;
    if (last && observation.askedAt < last.askedAt) return;
    const isSame = last !== undefined && isDeepStrictEqual(last.value, observation.value);
    this.last = isSame ? { ...observation, value: last.value } : observation;
    this.failures = 0;
    this.error = undefined;
    if (!isSame) this.hurriedSince = undefined;
    if (failure || (last ? !isSame : error)) this.tell(asker);
    this.schedule();
  }

  fail(error: Error, asker: PollWatcher | undefined): void {
    const before = this.failure;
    this.failures++;
    this.error = error;
    if (this.failure?.name !== before?.name) this.tell(asker);
    this.schedule();
  }

  private readonly observe = async (call: DriverCall): Promise<unknown> =>
    stateOf(await this.needs.driver.observe(this.id, call));

  private tell(asker: PollWatcher | undefined): void {
    for (const watcher of this.watchers) if (watcher !== asker) watcher.changed(this);
  }

  private schedule(): void {
    const { driver, signal, isListed } = this.needs;
    const now = performance.now();
    clearTimeout(this.timer);
    if (!signal || this.isLooking || !this.watchers.size) return;
    // A timer may ring a millisecond early.
    if (this.due <= now + 1) this.due += driver.poll * (Math.floor((now + 1 - this.due) / driver.poll) + 1);
    if (this.hurriedSince !== undefined && nextLookIn(this.hurriedSince) > driver.poll) this.hurriedSince = undefined;
    const retries = this.failures > 0 && (!this.last || (this.failures === 1 && !isListed));
    const wait = Math.min(
      isListed ? Infinity : this.due - now,
      retries ? Math.min(RETRY_MS * 2 ** (this.failures - 1), driver.poll) : Infinity,
      this.hurriedSince === undefined ? Infinity : nextLookIn(this.hurriedSince),
    );
    if (wait < Infinity) this.timer = setTimeout(() => this.refresh(), wait).unref();
  }
}
