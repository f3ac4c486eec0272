import type { Cache } from '../../kube/cache/cache.js';
import type { Share } from '../definition/declared-kinds.js';
import { shardOf } from '../../api/identity.js';
import type { ObjectRef } from '../../api/types.js';
import { breathe } from '../time/breathe.js';

/** The shards whose objects this replica's cache keeps whole. Until it is divided, that is all of them. */
export class Division implements Share {
  private count = 1;
  private kept: Set<number> | undefined;
  private readonly held = new Set<number>();
  private readonly lapses = new Map<number, NodeJS.Timeout>();
  private sweeping: Promise<void> = Promise.resolve();
  private sweepIsDue = false;

  constructor(
    private readonly cache: Pick<Cache, 'informers'>,
    /** For how many milliseconds a shard is kept that is not held, since it may come, or come back. */
    private readonly linger: number,
  ) {}

  get isAll(): boolean {
    return !this.kept || this.kept.size === this.count;
  }

  has(controller: string, ref: ObjectRef): boolean {
    return this.isAll || this.kept!.has(shardOf(controller, ref, this.count));
  }

  /** Call before the cache starts, with the shards that are likely to come: their objects then need no second list. */
  divide(count: number, expected: readonly number[]): void {
    this.count = count;
    this.kept = new Set(expected);
  }

  /** The cache is warm, so the expected shards have their time to come from now on. */
  begin(): void {
    for (const shard of this.kept ?? []) if (!this.held.has(shard)) this.lapse(shard);
  }

  acquired(shard: number): void {
    clearTimeout(this.lapses.get(shard));
    this.held.add(shard);
    this.kept?.add(shard);
  }

  released(shard: number): void {
    this.held.delete(shard);
    if (this.kept) this.lapse(shard);
  }

  private lapse(shard: number): void {
    const drop = (): void => {
      this.kept!.delete(shard);
      if (!this.sweepIsDue) this.sweeping = this.sweeping.then(() => this.sweep());
      this.sweepIsDue = true;
    };
    clearTimeout(this.lapses.get(shard));
    this.lapses.set(shard, setTimeout(drop, this.linger).unref());
  }

  private async sweep(): Promise<void> {
    this.sweepIsDue = false;
    for (const { store } of this.cache.informers) {
      for (const key of store.keys()) {
        await breathe();
        store.trim(key);
      }
    }
  }
}
