import type { Cache } from '../../kube/cache/cache.js';
import type { Share } from '../definition/declared-kinds.js';
import { shardOf } from '../../api/identity.js';
import type { ObjectRef } from '../../api/types.js';
import { breathe } from '../time/breathe.js';

/** The shards whose objects this replica's cache keeps whole. Until it is divided, that is all of them. */
export class Division implements Share {
  private count = 1;
  private kept: Set<number> | undefined;
  /** Every shard that has been expected. Unset once the cache is warm. */
  private everExpected: Set<number> | undefined = new Set();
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

  /**
   * Names the shards that are likely to come, whose objects then need no second list. Call before the cache starts, and
   * again if the guess changes while it lists.
   */
  expect(count: number, shards: readonly number[]): void {
    if (!this.everExpected) return;
    this.count = count;
    this.kept = new Set(shards);
    for (const shard of shards) this.everExpected.add(shard);
  }

  /** The cache is warm, so the expected shards have their time to come. Their holders may first wait for other newcomers. */
  begin(): void {
    for (const shard of this.everExpected ?? []) if (!this.held.has(shard)) this.lapse(shard, this.linger * 2);
    this.everExpected = undefined;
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

  private lapse(shard: number, after = this.linger): void {
    const drop = (): void => {
      this.kept!.delete(shard);
      if (!this.sweepIsDue) this.sweeping = this.sweeping.then(() => this.sweep());
      this.sweepIsDue = true;
    };
    clearTimeout(this.lapses.get(shard));
    this.lapses.set(shard, setTimeout(drop, after).unref());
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
