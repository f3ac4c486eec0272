import { isInterruption, TerminalError } from '../../../api/errors.js';
import type { DriverCall, FullDriver } from '../../../api/external.js';
import type { Wake } from '../../../machines/wake.js';
import { type Caller, type Calls, type Credentials, isWrite, retryAfterOf, type Verb } from '../../external/calls.js';
import type { Observation, Poll } from '../../external/poll.js';
import { Paused, type Service } from '../../external/service.js';
import type { WriteSummary } from '../../loops/write-loops.js';
import type { Outside } from '../../ports.js';
import { Deferred } from '../../verdict.js';

/** What all of a run's clients share. */
export interface Visit extends Pick<Outside, 'externals' | 'follower'> {
  caller: Caller;
  setup: unknown;
  wake: Wake;
  /** By `performance.now()`. */
  begunAt: number;
  /** The polls that the actor goes on following after this run. */
  needed: Set<Poll>;
  /** Those whose answer the controller has been given, so that a change must cause another run. */
  handedOut: Set<Poll>;
  /** Set once one of the object's own things is known to be absent, or to differ from its spec. */
  isAmiss?: true;
  freeSlot(): void;
  wrote(write: WriteSummary): void;
}

function deferral({ name, isPaused, pauseCause }: Service): Deferred {
  const why = isPaused ? `has asked for a pause: ${pauseCause}` : 'is busy with the calls of other objects';
  return new Deferred(`the service ${name} ${why}`, { reason: 'AwaitingService' });
}

/** One run's way to the things of one kind, with one Secret. */
export class Client {
  readonly driver: FullDriver;
  private readonly service: Service;
  private readonly calls: Calls;

  constructor(
    private readonly visit: Visit,
    kind: string,
    readonly credentials: Credentials | undefined,
    private readonly isRead = false,
  ) {
    const { driver, service, calls } = visit.externals.callsFor(kind, visit.setup, credentials);
    this.driver = driver;
    this.service = service;
    this.calls = calls;
  }

  /** Throws unless the service has room for this run. */
  enter(): void {
    const { follower, wake, caller, freeSlot } = this.visit;
    caller.check();
    if (!follower.visit(this.service, wake)) throw deferral(this.service);
    freeSlot();
  }

  async call<T>(verb: Verb, subject: string, work: (call: DriverCall) => T): Promise<Awaited<T>> {
    const { value } = await this.admitted(() => this.calls.forRun(this.visit.caller, verb, subject, work));
    if (isWrite(verb)) this.visit.wrote({ verb, subject });
    return value;
  }

  /** Asks the service now. */
  look(id: string): Promise<Observation> {
    const { caller, follower, handedOut } = this.visit;
    const poll = this.follow(id);
    return this.admitted(() => poll.look(caller, handedOut.has(poll) ? undefined : follower));
  }

  /** The last answer, also while the poll fails. The service is asked only for the first, and after a poke. */
  async observed(id: string): Promise<Observation> {
    const { externals, setup, caller, follower, wake, begunAt } = this.visit;
    const poll = this.follow(id);
    const source = externals.source(this.driver.name, setup, this.credentials);
    const isPoked = wake.cause.type === 'poke' && (poll.last?.askedAt ?? -Infinity) < begunAt;
    try {
      if (isPoked) await this.look(id);
      else if (!poll.last && !poll.error) await this.admitted(() => source.firstLook(poll, caller, follower));
    } catch (error) {
      if (error instanceof Deferred || isInterruption(error) || !poll.error) throw error;
    }
    if (poll.error instanceof TerminalError) throw poll.error;
    if (!poll.last) throw new Deferred(poll.error!.message, { reason: 'Unobserved' });
    return poll.last;
  }

  follow(id: string): Poll {
    const { externals, setup, follower, needed, caller } = this.visit;
    caller.check();
    const poll = externals.source(this.driver.name, setup, this.credentials).poll(id);
    follower.follow(poll, this.isRead);
    needed.add(poll);
    return poll;
  }

  noteAmiss(): void {
    this.visit.isAmiss = true;
  }

  /** Nothing waits for a change of this one. */
  unfollow(id: string): void {
    const poll = this.follow(id);
    if (!this.visit.handedOut.has(poll)) this.visit.needed.delete(poll);
  }

  /** For an observation that the controller is given. */
  handOut(id: string, { sensitive }: Observation): Poll {
    const poll = this.follow(id);
    this.visit.handedOut.add(poll);
    for (const value of sensitive) this.visit.caller.origin.redactor.noteValue(value);
    return poll;
  }

  private async admitted<T>(ask: () => Promise<T>): Promise<T> {
    this.enter();
    try {
      return await ask();
    } catch (error) {
      if (error instanceof Paused || retryAfterOf(error)) this.enter();
      throw error;
    }
  }
}
