/** The API server gives up on a request after a minute, so an unanswered write may land for that long. */
const IN_DOUBT_MS = 65_000;

export class ShardLost extends Error {
  override name = 'ShardLost';
}

export interface TenureTerms {
  shard: number;
  epoch: number;
  member: string;
  /** Whether its writes carry the shard and epoch for the fence. */
  stamped: boolean;
  /** `abandoned`: the last holder did not hand over cleanly. */
  origin: 'fresh' | 'drained' | 'abandoned';
  /** When the last holder is sure to have stopped. */
  safeAt: number;
  /** A cache that was listed after this has all the last holder's writes. */
  writtenUntil: number;
}

/** One member's hold on one shard, for one epoch. Every write for the shard's objects passes through it. */
export class Tenure {
  readonly shard: number;
  readonly epoch: number;
  openTo: 'none' | 'fenced' | 'all' = 'none';
  ended = false;
  /** Set once it has been drained with nothing left in flight. */
  drained = false;
  private doubtEnds = -Infinity;

  constructor(
    readonly terms: TenureTerms,
    private readonly now: () => number,
    private readonly deadline: () => number,
  ) {
    this.shard = terms.shard;
    this.epoch = terms.epoch;
  }

  get valid(): boolean {
    return !this.ended && this.now() < this.deadline();
  }

  /** Whether a write that got no answer may yet be committed. */
  get inDoubt(): boolean {
    return this.now() < this.doubtEnds;
  }

  check(): void {
    if (!this.valid) throw new ShardLost(`this replica no longer holds shard ${this.shard}`);
  }

  uncertain(): void {
    this.doubtEnds = this.now() + IN_DOUBT_MS;
  }
}
