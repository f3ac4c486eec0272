import { messageOf } from '../../api/errors.js';
import type { Logger } from '../../api/types.js';
import type { Clock } from '../ports.js';

/** Fractions of the Lease duration. The rest after the deadline is the margin for clock drift and slow writes. */
const RENEW_EVERY = 0.2;
const RETRY_EVERY = 0.05;
const RETRY_WHILE_STUCK = 0.1;
const FAILING_AFTER = 0.33;
const DEADLINE = 0.8;
/** With a short Lease, a healthy answer would pass for a lost one. */
const LEAST_PATIENCE_MS = 300;
/** Finding an API server that answers takes some tries, however short the Lease is. */
const LEAST_SEARCH_MS = 1300;
/** A server that is down or starting turns a try away at once, and a balancer may give it many in a row. */
const SEARCH_EVERY_MS = 75;

interface Duties {
  renew(): Promise<boolean>;
  reconnect(): void;
  lost(reason: 'evicted' | 'expired'): void;
}

/** Renews one member's Lease, and knows until when that member may write. */
export class Heartbeat {
  /** When renewals last began to work again. */
  recoveredAt = -Infinity;
  private triedAt = -Infinity;
  private stopped = false;
  private renewTimer: unknown;
  private deadlineTimer: unknown;
  private readonly askers = new Set<{ since: number; resolve(): void }>();

  constructor(
    private readonly clock: Clock,
    private readonly duration: number,
    /** When the last renewal that succeeded was sent. */
    private sentAt: number,
    private readonly duties: Duties,
    private readonly log: Logger,
  ) {
    this.watchDeadline();
    this.schedule(duration * RENEW_EVERY, () => this.renewNow());
  }

  get deadline(): number {
    return this.stopped ? -Infinity : this.sentAt + this.duration * DEADLINE;
  }

  get failing(): boolean {
    return this.stopped || this.clock.now() - this.sentAt > this.duration * FAILING_AFTER;
  }

  /** Whether it has been failing for so long that others had better take its shards. */
  get stuck(): boolean {
    const overdue = this.clock.now() - this.sentAt - this.duration * RENEW_EVERY;
    return this.stopped || (this.failing && overdue > LEAST_SEARCH_MS);
  }

  /** Does not wait for an earlier renewal, which may be stuck on a dead connection. */
  renewNow(): void {
    const sentAt = this.clock.now();
    if (sentAt >= this.deadline) return this.lose('expired');
    this.triedAt = sentAt;
    // If its API server has vanished without a reset, the member must reach another before the group suspects it.
    const patience = this.duration * (this.stuck ? RETRY_WHILE_STUCK : RETRY_EVERY);
    this.schedule(Math.max(patience, LEAST_PATIENCE_MS), () => this.retry());
    this.duties.renew().then(
      (member) => {
        if (!member) return this.lose('evicted');
        // Once the deadline has passed the shards count as dropped, and a late success must not bring them back.
        if (this.clock.now() >= this.deadline) return this.lose('expired');
        if (this.failing) this.recoveredAt = this.clock.now();
        this.sentAt = Math.max(this.sentAt, sentAt);
        this.answer(sentAt);
        this.watchDeadline();
        this.schedule(this.triedAt + this.duration * RENEW_EVERY - this.clock.now(), () => this.renewNow());
      },
      (error: unknown) => {
        this.log.debug(`renewing the member Lease failed: ${messageOf(error)}`);
        if (this.stopped || sentAt !== this.triedAt) return;
        this.schedule(this.stuck ? this.duration * RETRY_EVERY : SEARCH_EVERY_MS, () => this.retry());
      },
    );
  }

  /** Renews now. Resolves once that or a later renewal has succeeded, or the membership is over. */
  async confirm(): Promise<void> {
    if (this.stopped) return;
    await new Promise<void>((resolve) => {
      this.askers.add({ since: this.clock.now(), resolve });
      this.renewNow();
    });
  }

  stop(): void {
    this.stopped = true;
    this.answer(Infinity);
    this.clock.clearTimeout(this.renewTimer);
    this.clock.clearTimeout(this.deadlineTimer);
  }

  lose(reason: 'evicted' | 'expired'): void {
    if (this.stopped) return;
    this.stop();
    this.duties.lost(reason);
  }

  private answer(sentAt: number): void {
    for (const asker of this.askers) {
      if (asker.since > sentAt) continue;
      this.askers.delete(asker);
      asker.resolve();
    }
  }

  private retry(): void {
    this.duties.reconnect();
    this.renewNow();
  }

  private schedule(delay: number, renew: () => void): void {
    this.clock.clearTimeout(this.renewTimer);
    this.renewTimer = this.clock.setTimeout(renew, Math.max(0, delay));
  }

  private watchDeadline(): void {
    this.clock.clearTimeout(this.deadlineTimer);
    this.deadlineTimer = this.clock.setTimeout(() => this.lose('expired'), this.deadline - this.clock.now());
  }
}
