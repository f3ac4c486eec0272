import { isNewer } from './entry.js';

interface Watch {
  position(): string;
  /** The collection's newest resourceVersion, from a consistent read. */
  revision(): Promise<string | undefined>;
  reconnect(): void;
}

/** A takeover has more urgent requests to make, and more shards may be on their way. */
const DELAY_MS = 500;

/**
 * Knows whether a cache may still be behind the writes of a shard's last holder. It is not, once its watch has passed
 * the newest version. A quiet watch would learn that only from a bookmark a minute away, so meanwhile watches are kept
 * short: one that the server ends with nothing to report has shown everything.
 */
export class Lag {
  /** When the cache's last complete list was asked for. */
  private listedAt = -Infinity;
  private barrier = '0';
  private asking = 0;
  private timer: NodeJS.Timeout | undefined;
  private stopped = false;

  constructor(private readonly watch: Watch) {}

  get lagging(): boolean {
    return this.asking > 0 || this.awaited !== undefined;
  }

  /** The version that the watch has yet to pass, if any. */
  get awaited(): string | undefined {
    return isNewer(this.barrier, this.watch.position()) ? this.barrier : undefined;
  }

  /** The last holder wrote until `time`, on `performance.now()`'s clock. */
  catchUpTo(time: number): void {
    if (time < this.listedAt || this.timer || this.stopped) return;
    this.asking++;
    this.timer = setTimeout(() => void this.ask(), DELAY_MS).unref();
  }

  listed(askedAt: number): void {
    this.listedAt = askedAt;
  }

  /** A watch that began with `awaited` ran its time and had nothing to report. */
  quietSince(awaited: string | undefined): void {
    if (awaited === this.barrier) this.barrier = '0';
  }

  stop(): void {
    this.stopped = true;
    clearTimeout(this.timer);
  }

  private async ask(): Promise<void> {
    this.timer = undefined;
    try {
      const revision = await this.watch.revision();
      if (revision && isNewer(revision, this.barrier)) this.barrier = revision;
    } catch {
      this.catchUpTo(Infinity);
    }
    if (!--this.asking && this.lagging) this.watch.reconnect();
  }
}
