import { type Actor, type AnyActorRef, createActor } from 'xstate';
import { messageOf } from '../../api/errors.js';
import type { Logger } from '../../api/types.js';
import { weakerOf } from '../../machines/fence.js';
import { type ShardEffects, shardMachine } from '../../machines/shard.js';
import { type ShardClaim, claimOf } from './claim.js';
import { type Clock, type Fence, type Leases, pause, type Workload } from '../ports.js';
import type { Roster } from '../members/roster.js';
import { Tenure } from './tenure.js';

/** A member that can still renew its Lease would otherwise try for ever, and never leave. */
const RELEASE_MS = 5000;

export interface ShardOptions {
  clock: Clock;
  roster: Pick<Roster, 'shards' | 'safeAt'>;
  leases: Pick<Leases, 'writeShard'>;
  fence: Fence;
  workload: Workload;
  duration: number;
  log: Logger;
  inspect?(actor: AnyActorRef, shard: number): void;
}

export interface Claimant {
  member: string;
  /** Until when that member may write. */
  deadline(): number;
}

/** One shard's chart on this replica, and what its steps do. */
export class ShardHolder implements ShardEffects {
  readonly actor: Actor<typeof shardMachine>;
  tenure: Tenure | undefined;
  private claimant!: Claimant;
  private claimed!: ShardClaim;

  constructor(
    readonly shard: number,
    private readonly options: ShardOptions,
    onStep: () => void,
  ) {
    this.actor = createActor(shardMachine, { input: this, clock: options.clock });
    this.actor.subscribe(onStep);
    options.inspect?.(this.actor, shard);
    this.actor.start();
  }

  get idle(): boolean {
    return this.actor.getSnapshot().value === 'elsewhere';
  }

  take(claimant: Claimant): void {
    if (!this.idle) return;
    this.claimant = claimant;
    this.actor.send({ type: 'TAKE' });
  }

  give(): void {
    if (this.actor.getSnapshot().can({ type: 'GIVE' })) this.actor.send({ type: 'GIVE' });
  }

  lose(): void {
    if (!this.idle) this.actor.send({ type: 'LOSE' });
  }

  async claim(signal: AbortSignal): Promise<void> {
    const { roster, leases, fence, clock, duration } = this.options;
    const { shard } = this;
    const last = roster.shards.get(shard);
    const claim = claimOf({
      shard,
      member: this.claimant.member,
      now: clock.now(),
      duration,
      level: fence.level,
      floor: Math.max(fence.floor(shard), last?.highestEpoch ?? 0),
      last: last && { ...last, safeAt: roster.safeAt(last) },
    });
    const written = leases.writeShard(shard, claim.record);
    fence.expect(written);
    if (!(await written)) throw new Error('the Lease has changed');
    signal.throwIfAborted();
    this.claimed = claim;
  }

  handedOver(): boolean {
    return this.claimed.terms.origin !== 'abandoned';
  }

  begin(openTo: 'none' | 'all'): void {
    this.tenure = new Tenure(this.claimed.terms, this.options.clock.now, this.claimant.deadline);
    this.tenure.openTo = openTo;
    this.options.workload.acquired(this.tenure);
  }

  async raiseFence(): Promise<boolean> {
    const { fence } = this.options;
    const { sharedLevel } = this.claimed;
    const tenure = this.tenure!;
    const proof = weakerOf(await fence.raise(tenure), sharedLevel);
    if (proof !== 'tenure') tenure.uncovered = fence.beyondPolicy();
    return proof !== 'none';
  }

  timeUntilSafe(): number {
    return this.tenure!.terms.safeAt - this.options.clock.now();
  }

  open(to: 'fenced' | 'all'): void {
    this.tenure!.openTo = to;
    this.options.workload.opened(this.tenure!);
    if (to === 'all') void this.dropPredecessors(this.tenure!);
  }

  async drain(): Promise<void> {
    const tenure = this.tenure!;
    const finished = await this.options.workload.drain(tenure);
    tenure.drained = finished && !tenure.inDoubt && tenure.openTo === 'all';
  }

  async release(signal: AbortSignal): Promise<void> {
    const { roster, leases, clock, log } = this.options;
    const tenure = this.tenure!;
    const { drained, terms } = tenure;
    const level = tenure.openTo === 'all' ? terms.level : this.claimed.sharedLevel;
    this.close();
    const deadline = clock.now() + RELEASE_MS;
    while (!signal.aborted) {
      const record = roster.shards.get(this.shard);
      if (record?.holder !== terms.member) return;
      const released = { ...record, holder: undefined, drained, level };
      const outcome = await leases.writeShard(this.shard, released).catch(messageOf);
      if (outcome === true) return;
      if (clock.now() > deadline)
        return log.warn(`cannot release shard ${this.shard}: ${outcome || 'its Lease keeps changing'}`);
      await pause(clock, 100);
    }
  }

  close(): void {
    const { tenure } = this;
    if (!tenure) return;
    this.tenure = undefined;
    tenure.end();
    this.options.workload.ended(tenure);
  }

  /** Earlier holders have stopped, so their terms need not slow the next failover down. */
  private async dropPredecessors(tenure: Tenure): Promise<void> {
    const { roster, leases, clock, duration } = this.options;
    const { member, epoch, level } = tenure.terms;
    while (!tenure.ended) {
      const record = roster.shards.get(this.shard);
      if (record?.holder !== member || record.epoch !== epoch) return;
      if (record.level === level && record.duration === duration) return;
      if (await leases.writeShard(this.shard, { ...record, level, duration }).catch(() => false)) return;
      await pause(clock, duration / 10);
    }
  }
}
