import { type FenceLevel, weakerOf } from '../../machines/fence.js';
import type { Fence, ShardRecord } from '../ports.js';
import type { TenureTerms } from './tenure.js';

/** What a member knows when it sets out to take a shard. Times are on its own clock. */
export interface ClaimInput {
  shard: number;
  member: string;
  now: number;
  /** The claimant's Lease duration. */
  duration: number;
  /** What the claimant's writes will carry. */
  level: FenceLevel;
  /** The newest epoch of the shard that the fence knows, or that the claimant has ever seen. */
  floor: number;
  /** The shard's Lease, when it was seen to change, and when all its holders are sure to have stopped. */
  last: (ShardRecord & { changedAt: number; safeAt: number }) | undefined;
}

export interface ShardClaim {
  /** What to write to the shard's Lease. */
  record: ShardRecord;
  terms: TenureTerms;
  /** What the claimant's writes, and all that earlier holders may have in flight, have in common. */
  sharedLevel: FenceLevel;
}

/** The rule that keeps a shard to one writer: the next epoch, and how long its owner must wait for the earlier ones. */
export function claimOf({ shard, member, now, duration, level, floor, last }: ClaimInput): ShardClaim {
  const lastEpoch = last?.epoch ?? 0;
  const epoch = Math.max(lastEpoch, floor) + 1;
  // The Lease was deleted or put back from a backup, perhaps under a holder that still runs.
  const forgotten = floor > lastEpoch;
  const safeAt = Math.max(last?.safeAt ?? -Infinity, forgotten ? now + duration : -Infinity);
  const sharedLevel = last && !forgotten ? weakerOf(level, last.level) : 'none';

  // The claimant may die before the last holder has stopped, so until then the Lease speaks for both.
  const record: ShardRecord = {
    holder: member,
    epoch,
    drained: false,
    duration: Math.max(duration, safeAt - now),
    level: safeAt > now ? sharedLevel : level,
    version: last?.version,
  };
  const terms = { shard, epoch, member, level, safeAt, ...inheritance(last, safeAt) };
  return { record, terms, sharedLevel };
}

/** False once a tenure must be claimed again: the fence has passed its epoch, or wants other stamps. */
export function fitsFence(terms: TenureTerms, fence: Pick<Fence, 'level' | 'floor'>): boolean {
  return terms.level === fence.level && fence.floor(terms.shard) <= terms.epoch;
}

function inheritance(last: ClaimInput['last'], safeAt: number): Pick<TenureTerms, 'origin' | 'writtenUntil'> {
  if (safeAt > -Infinity) return { origin: 'abandoned', writtenUntil: Infinity };
  if (last?.epoch) return { origin: 'drained', writtenUntil: last.changedAt };
  return { origin: 'fresh', writtenUntil: 0 };
}
