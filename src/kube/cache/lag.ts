import { isNewer } from './entry.js';

interface Watch {
  position(): string;
  /** The collection's newest resourceVersion, from a consistent read. */
  revision(): Promise<string | undefined>;
  reconnect(): void;
}

/** A takeover has more urgent requests to make, and more shards may be on their way. */
const DELAY_MS = 500;
/** Two outlast the 5 s after which etcd, as kubeadm sets it up, tells a quiet watch cache how far it has come. */
const WATCHES_BEFORE_LIST = 2;

/**
 * Knows whether a cache may still be behind the writes of a shard's last holder. It is not, once its watch has passed
 * the newest version. A quiet watch would learn that only from a bookmark a minute away, so meanwhile watches are kept
 * short, since the server sends one before each ends. Silence shows nothing, as the server's own cache may be behind.
 */
export class Lag {
  /** When the cache's last complete list was asked for. */
  private listedAt = -Infinity;
  private barrier = { version: '0', readAt: -Infinity, misses: 0 };
  private asking = 0;
  private timer: NodeJS.Timeout | undefined;
  private stopped = false;

  constructor(private readonly watch: Watch) {}

  get lagging(): boolean {
    return this.asking > 0 || this.awaited !== undefined;
  }

  /** The version that the watch has yet to pass, if any. */
  get awaited(): string | undefined {
    const { version, readAt } = this.barrier;
    return readAt >= this.listedAt && isNewer(version, this.watch.position()) ? version : undefined;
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

  /** A watch that began with `awaited` has run its time. True if it is now for a list to catch up. */
  needsListAfter(awaited: string | undefined): boolean {
    return awaited !== undefined && awaited === this.awaited && ++this.barrier.misses >= WATCHES_BEFORE_LIST;
  }

  stop(): void {
    this.stopped = true;
    clearTimeout(this.timer);
  }

  private async ask(): Promise<void> {
    this.timer = undefined;
    try {
      const version = await this.watch.revision();
      if (version && isNewer(version, this.awaited ?? '0')) {
        this.barrier = { version, readAt: performance.now(), misses: 0 };
      }
    } catch {
      this.catchUpTo(Infinity);
    }
    if (!--this.asking && this.lagging) this.watch.reconnect();
  }
}
