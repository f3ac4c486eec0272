/**
 * Holds a whole group to one rate, with no message between its replicas. Time is cut into beats, each good for one
 * call. Every beat belongs to a shard, and only that shard's holder may use it.
 */

/** Which shards' beats are this replica's. */
export interface ShardShare {
  readonly shardCount: number;
  /** Since when it has been the only one to act for the shard, by `groupTime`. Unset if it is not. */
  heldSince(shard: number): number | undefined;
}

/** A second's beats are spread over this long, so that calls which are delayed on their way still do not crowd. */
const SPAN_MS = 1200;
const LATE_MS = 50;
/** More shards may come meanwhile. */
const MAX_WAIT_MS = 250;

/** The wall clock as the process found it, moved on by a clock that nobody sets. */
export const groupTime = (): number => performance.timeOrigin + performance.now();

const divisor = (a: number, b: number): number => (b ? divisor(b, a % b) : a);

/** A replica tends to hold a run of shards. Stepping through them by the golden ratio spreads its beats evenly. */
function strideFor(count: number): number {
  let stride = Math.round(count * 0.618);
  while (divisor(stride, count) > 1) stride++;
  return stride;
}

export class Pacer {
  private readonly period: number;
  private lastBeat = -Infinity;

  constructor(
    perSecond: number,
    private readonly share: ShardShare,
  ) {
    this.period = SPAN_MS / (Math.floor(perSecond) || perSecond);
  }

  /** Uses a beat and gives 0, or gives the milliseconds after which to ask again. */
  take(now = groupTime()): number {
    const { period, share } = this;
    const count = share.shardCount;
    const stride = strideFor(count);
    const first = Math.max(Math.ceil((now - LATE_MS) / period), this.lastBeat + 1);
    for (let beat = first; beat < first + count; beat++) {
      const time = beat * period;
      // The last holder may have used a beat that has passed.
      if (time <= (share.heldSince(((beat % count) * stride) % count) ?? Infinity)) continue;
      if (time > now) return Math.min(Math.ceil(time - now), MAX_WAIT_MS);
      this.lastBeat = beat;
      return 0;
    }
    return Math.min(Math.ceil(period * count), MAX_WAIT_MS);
  }
}
