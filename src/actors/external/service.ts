import pLimit from 'p-limit';
import type { Pacer } from './pacer.js';

/** An actor whose runs call a service. */
export interface Visitor {
  /** Its place in line has come up, and is kept until it leaves. */
  invite(): void;
}

/** The service has asked to be left alone, so a run's call was not sent. */
export class Paused extends Error {
  override message = 'the service has asked for a pause';
}

const MAX_AT_ONCE = 16;
const MAX_PAUSE_MS = 3_600_000;
const SECOND_CLASS_TURN = 4;

/** First come, first served, in two classes. The second gets every fourth turn however long the first is. */
class Line<Item> {
  readonly first = new Set<Item>();
  readonly second = new Set<Item>();
  private served = 0;

  get size(): number {
    return this.first.size + this.second.size;
  }

  add(item: Item, isFirstClass: boolean): void {
    if (isFirstClass) this.second.delete(item);
    if (!this.first.has(item)) (isFirstClass ? this.first : this.second).add(item);
  }

  delete(item: Item): void {
    if (!this.first.delete(item)) this.second.delete(item);
  }

  shift(): Item {
    const isSecond = !this.first.size || (this.second.size > 0 && ++this.served % SECOND_CLASS_TURN === 0);
    const [item] = isSecond ? this.second : this.first;
    this.delete(item!);
    return item!;
  }
}

/**
 * One replica's manners towards one outside service. A few runs are admitted at a time, and wait for a turn before each
 * call. Any other run ends, and its actor is invited back. So however long the line, no run waits long.
 */
export class Service {
  /** Why it is paused, or last was. */
  pauseCause = '';
  /** Polls wait here, so that only a few of them are under way. */
  readonly inBackground = pLimit(MAX_AT_ONCE);
  private readonly admitted = new Set<Visitor>();
  private readonly visitors = new Line<Visitor>();
  /** Runs go before polls. Each is called without an error when its turn has come. */
  private readonly turns = new Line<(error?: unknown) => void>();
  private readonly places: number;
  private pausedUntil = -Infinity;
  private timer: NodeJS.Timeout | undefined;

  constructor(
    readonly name: string,
    private readonly rate: { perSecond: number; pacer: Pacer } | undefined,
  ) {
    this.places = Math.min(Math.ceil((rate?.perSecond ?? Infinity) / 2), MAX_AT_ONCE);
  }

  get isPaused(): boolean {
    return performance.now() < this.pausedUntil;
  }

  isAdmitted(visitor: Visitor): boolean {
    return this.admitted.has(visitor) && !this.isPaused;
  }

  /** False if the visitor has been put in line. */
  admit(visitor: Visitor, isUrgent: boolean): boolean {
    const hasRoom = this.admitted.has(visitor) || (this.admitted.size < this.places && !this.visitors.size);
    if (hasRoom && !this.isPaused) {
      this.admitted.add(visitor);
      return true;
    }
    this.admitted.delete(visitor);
    this.visitors.add(visitor, isUrgent);
    this.dispatch();
    return false;
  }

  leave(visitor: Visitor): void {
    this.visitors.delete(visitor);
    if (this.admitted.delete(visitor)) this.dispatch();
  }

  /** Resolves when one call may be sent, which must then be sent at once. */
  turn(signal: AbortSignal, isForRun: boolean): Promise<void> {
    return new Promise((resolve, reject) => {
      signal.throwIfAborted();
      if (isForRun && this.isPaused) throw new Paused();
      const end = (error?: unknown): void => {
        signal.removeEventListener('abort', abort);
        this.turns.delete(end);
        if (error) reject(error as Error);
        else resolve();
      };
      const abort = (): void => end(signal.reason);
      signal.addEventListener('abort', abort);
      this.turns.add(end, isForRun);
      this.dispatch();
    });
  }

  pause(milliseconds: number, cause: string): void {
    this.pausedUntil = Math.max(this.pausedUntil, performance.now() + Math.min(milliseconds, MAX_PAUSE_MS));
    this.pauseCause = cause;
    for (const end of this.turns.first) end(new Paused());
    this.dispatch();
  }

  private dispatch(): void {
    let wait = Math.max(0, Math.ceil(this.pausedUntil - performance.now()));
    while (!wait && this.visitors.size && this.admitted.size < this.places) {
      const visitor = this.visitors.shift();
      this.admitted.add(visitor);
      visitor.invite();
    }
    while (!wait && this.turns.size) {
      wait = this.rate?.pacer.take() ?? 0;
      if (!wait) this.turns.shift()();
    }
    clearTimeout(this.timer);
    if (wait) this.timer = setTimeout(() => this.dispatch(), wait).unref();
  }
}
