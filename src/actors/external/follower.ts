import type { Wake } from '../../machines/wake.js';
import type { Credentials } from './calls.js';
import type { Poll, PollWatcher } from './poll.js';
import { NO_RECORD, type ThingRecord } from './record.js';
import type { Service, Visitor } from './service.js';

/** A call that has been sent, and whose effect has yet to show. */
export interface Attempt {
  /** When it ended. */
  at: number;
  /** How many were sent in a row. */
  count: number;
}

/** What this replica has seen of one of an object's things. Losing it is as a crash. Times are by `performance.now()`. */
export interface Notes {
  /** From then on, "not found" can be believed. */
  settledAt?: number;
  /** When a call last changed it. */
  changedAt?: number;
  /** The `since` of an intent for which `create` is known not to have been sent. */
  unsent?: string | undefined;
  created?: (Attempt & { error?: string }) | undefined;
  /** What `create` gave, until that is stored. */
  made?: { id: string; secret: Record<string, string> | undefined } | undefined;
  updated?: (Attempt & { before: unknown }) | undefined;
  deleted?: Attempt | undefined;
  /** When it was named again, after its deletion had begun. */
  reprievedAt?: number | undefined;
  /** Deleting a namespace may take the Secret before the object. */
  credentials?: Credentials | undefined;
  /** The state as the last run saw it, redacted, for `describe`. */
  shown?: { state: unknown; text: string };
}

/** One actor's dealings with outside services, from run to run. */
export class Follower implements PollWatcher, Visitor {
  /** The record as it last was, in case someone takes it off the object. */
  record: ThingRecord = NO_RECORD;
  /** By the thing's title. */
  readonly notes = new Map<string, Notes>();
  /** Each with whether it is of a thing that is only read. */
  readonly polls = new Map<Poll, boolean>();
  private readonly services = new Set<Service>();
  /** Set while it is in line, and until the run begins to which it was invited. */
  private deferred: { service: Service; wake: Wake } | undefined;

  constructor(private readonly wake: (wake: Wake) => void) {}

  notesOn(title: string): Notes {
    if (!this.notes.has(title)) this.notes.set(title, {});
    return this.notes.get(title)!;
  }

  follow(poll: Poll, isRead: boolean): void {
    poll.watch(this);
    // Runs that fail keep their polls, and a service may lock an account whose old passwords are tried.
    if (!this.polls.has(poll)) this.unfollow((it) => poll.supersedes(it));
    this.polls.set(poll, isRead || Boolean(this.polls.get(poll)));
  }

  changed(poll: Poll): void {
    const what = poll.failure ? 'cannot be observed' : poll.last?.value === undefined ? 'is absent' : 'changed';
    const cause = { type: this.polls.get(poll) ? 'dependency' : 'child', detail: `${poll.title} ${what}` } as const;
    this.wake({ cause, priority: 'related', intent: 'reaction' });
  }

  runBegins(): void {
    this.deferred = undefined;
  }

  /** False if the run must end. The next one then has the same cause. A run keeps its place in one line only. */
  visit(service: Service, { cause, priority }: Wake): boolean {
    const earlier = this.deferred;
    if (earlier) return earlier.service !== service && this.services.has(service) && service.isAdmitted(this);
    this.services.add(service);
    this.deferred = { service, wake: { cause, priority, intent: 'order' } };
    if (service.admit(this, priority === 'direct')) this.deferred = undefined;
    return !this.deferred;
  }

  invite(): void {
    if (this.deferred) this.wake(this.deferred.wake);
  }

  /** Without `needed`, the run did not get far enough to tell, and all polls stay. */
  runEnded(needed: ReadonlySet<Poll> | undefined): void {
    for (const service of this.services) {
      if (service === this.deferred?.service) continue;
      this.services.delete(service);
      service.leave(this);
    }
    if (needed) this.unfollow((poll) => !needed.has(poll));
  }

  dispose(): void {
    this.deferred = undefined;
    this.runEnded(new Set());
  }

  private unfollow(isDone: (poll: Poll) => boolean): void {
    for (const poll of [...this.polls.keys()].filter(isDone)) {
      this.polls.delete(poll);
      poll.unwatch(this);
    }
  }
}
