import { messageOf } from '../api/errors.js';
import type { Logger } from '../api/types.js';
import type { Clock } from './ports.js';

/** Fractions of the Lease duration. The rest after the deadline is the margin for clock drift and slow writes. */
const RENEW_EVERY = 0.2;
const RETRY_EVERY = 0.05;
const FAILING_AFTER = 0.33;
const DEADLINE = 0.8;

interface Duties {
  renew(): Promise<boolean>;
  lost(reason: 'evicted' | 'expired'): void;
}

/** Renews one member's Lease, and knows until when that member may write. */
export class Heartbeat {
  /** When renewals last began to work again. */
  recoveredAt = -Infinity;
  private stopped = false;
  private renewTimer: unknown;
  private deadlineTimer: unknown;

  constructor(
    private readonly clock: Clock,
    private readonly duration: number,
    /** When the last renewal that succeeded was sent. */
    private sentAt: number,
    private readonly duties: Duties,
    private readonly log: Logger,
  ) {
    this.watchDeadline();
    this.renewIn(duration * RENEW_EVERY);
  }

  get deadline(): number {
    return this.stopped ? -Infinity : this.sentAt + this.duration * DEADLINE;
  }

  get failing(): boolean {
    return this.stopped || this.clock.now() - this.sentAt > this.duration * FAILING_AFTER;
  }

  /** Does not wait for an earlier renewal, which may be stuck on a dead connection. */
  renewNow(): void {
    const sentAt = this.clock.now();
    if (sentAt >= this.deadline) return this.lose('expired');
    this.renewIn(this.duration * RENEW_EVERY);
    this.duties.renew().then(
      (member) => {
        if (!member) return this.lose('evicted');
        // Once the deadline has passed the shards count as dropped, and a late success must not bring them back.
        if (this.clock.now() >= this.deadline) return this.lose('expired');
        if (this.failing) this.recoveredAt = this.clock.now();
        this.sentAt = Math.max(this.sentAt, sentAt);
        this.watchDeadline();
      },
      (error: unknown) => {
        this.log.debug(`renewing the member Lease failed: ${messageOf(error)}`);
        if (!this.stopped) this.renewIn(this.duration * RETRY_EVERY);
      },
    );
  }

  stop(): void {
    this.stopped = true;
    this.clock.clearTimeout(this.renewTimer);
    this.clock.clearTimeout(this.deadlineTimer);
  }

  lose(reason: 'evicted' | 'expired'): void {
    if (this.stopped) return;
    this.stop();
    this.duties.lost(reason);
  }

  private renewIn(delay: number): void {
    this.clock.clearTimeout(this.renewTimer);
    this.renewTimer = this.clock.setTimeout(() => this.renewNow(), delay);
  }

  private watchDeadline(): void {
    this.clock.clearTimeout(this.deadlineTimer);
    this.deadlineTimer = this.clock.setTimeout(() => this.lose('expired'), this.deadline - this.clock.now());
  }
}
