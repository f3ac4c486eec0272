import { setMaxListeners } from 'node:events';
import type { FenceLevel } from '../../machines/fence.js';

/** The API server gives up on a request after a minute, so an unanswered write may land for that long. */
const IN_DOUBT_MS = 65_000;

export class ShardLost extends Error {
  override name = 'ShardLost';
}

export interface TenureTerms {
  shard: number;
  epoch: number;
  member: string;
  /** What its writes carry for the fence. */
  level: FenceLevel;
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
  /** Controllers that write something which no proven check covers, and so wait until it is open to all. */
  uncovered: ReadonlySet<string> = new Set();
  /** Set once it has been drained with nothing left in flight. */
  drained = false;
  private doubtEnds = -Infinity;
  private readonly ending = new AbortController();
  /** Aborts when it ends. */
  readonly signal: AbortSignal = this.ending.signal;

  constructor(
    readonly terms: TenureTerms,
    private readonly now: () => number,
    private readonly deadline: () => number,
  ) {
    this.shard = terms.shard;
    this.epoch = terms.epoch;
    setMaxListeners(0, this.signal);
  }

  get ended(): boolean {
    return this.signal.aborted;
  }

  get valid(): boolean {
    return !this.ended && this.now() < this.deadline();
  }

  /** Whether a write that got no answer may yet be committed. */
  get inDoubt(): boolean {
    return this.now() < this.doubtEnds;
  }

  /** Whether a controller may run now. It is `fenced` if all its effects are writes to Kubernetes. */
  admits(controller: { name: string; fenced: boolean }): boolean {
    const covered = controller.fenced && !this.uncovered.has(controller.name);
    const open = this.openTo === 'all' || (this.openTo === 'fenced' && covered);
    return open && this.valid;
  }

  check(): void {
    if (!this.valid) throw new ShardLost(`this replica no longer holds shard ${this.shard}`);
  }

  end(): void {
    this.ending.abort();
  }

  uncertain(): void {
    this.doubtEnds = this.now() + IN_DOUBT_MS;
  }
}

/** Stands in for the holder of the only shard in a dry run, which writes nothing and so needs no Lease. */
export function dryRunTenure(member: string): Tenure {
  const terms = { shard: 0, epoch: 0, member, level: 'none', origin: 'fresh', safeAt: 0, writtenUntil: 0 } as const;
  const now = (): number => 0;
  const deadline = (): number => Infinity;
  const tenure = new Tenure(terms, now, deadline);
  tenure.openTo = 'all';
  return tenure;
}
