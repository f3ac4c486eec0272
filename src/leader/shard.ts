import { type Actor, createActor } from 'xstate';
import { type ShardEffects, shardMachine } from '../machines/shard.js';
import type { Heartbeat } from './heartbeat.js';
import type { MemberOptions } from './member.js';
import { pause } from './ports.js';
import { Tenure } from './tenure.js';

/** One shard's chart on this replica, and what its steps do. */
export class ShardHolder implements ShardEffects {
  readonly actor: Actor<typeof shardMachine>;
  tenure: Tenure | undefined;
  private claimant!: { id: string; heartbeat: Heartbeat };
  /** Whether the fence can stop whatever the last holder has in flight. */
  private fenceable = false;

  constructor(
    readonly shard: number,
    private readonly world: MemberOptions,
    onStep: () => void,
  ) {
    this.actor = createActor(shardMachine, { input: this, clock: world.clock });
    this.actor.subscribe(onStep);
    world.inspect?.(this.actor, shard);
    this.actor.start();
  }

  get idle(): boolean {
    return this.actor.getSnapshot().value === 'elsewhere';
  }

  take(id: string, heartbeat: Heartbeat): void {
    if (!this.idle) return;
    this.claimant = { id, heartbeat };
    this.actor.send({ type: 'TAKE' });
  }

  give(): void {
    if (this.actor.getSnapshot().can({ type: 'GIVE' })) this.actor.send({ type: 'GIVE' });
  }

  lose(): void {
    if (!this.idle) this.actor.send({ type: 'LOSE' });
  }

  async claim(signal: AbortSignal): Promise<void> {
    const { roster, leases, fence, clock, duration, workload } = this.world;
    const { shard, claimant } = this;
    const last = roster.shards.get(shard);
    const floor = fence.floor(shard);
    const epoch = Math.max(last?.epoch ?? 0, floor) + 1;
    const stamped = fence.state !== 'off';
    const now = clock.now();
    // A floor above the Lease's epoch means that the Lease was deleted, perhaps under a holder that still runs.
    const forgotten = floor > (last?.epoch ?? 0);
    const safeAt = Math.max(last ? roster.safeAt(last) : -Infinity, forgotten ? now + duration : -Infinity);
    const origin = safeAt > -Infinity ? 'abandoned' : last?.epoch ? 'drained' : 'fresh';
    const fenceable = stamped && !forgotten && Boolean(last?.stamped);
    // This member may die before the last holder has stopped, so the Lease must speak for both.
    const both = { duration: Math.max(duration, safeAt - now), stamped: safeAt > now ? fenceable : stamped };
    const record = { holder: claimant.id, epoch, drained: false, version: last?.version, ...both };
    if (!(await leases.writeShard(shard, record))) throw new Error('the Lease has changed');
    signal.throwIfAborted();
    this.fenceable = fenceable;
    const writtenUntil = origin === 'fresh' ? 0 : origin === 'drained' ? last!.changedAt : Infinity;
    const terms = { shard, epoch, member: claimant.id, stamped, origin, safeAt, writtenUntil } as const;
    this.tenure = new Tenure(terms, clock.now, () => claimant.heartbeat.deadline);
    if (origin !== 'abandoned') this.tenure.openTo = 'all';
    workload.acquired(this.tenure);
  }

  async raiseFence(): Promise<boolean> {
    const tenure = this.tenure!;
    const proof = this.world.fence.raise(tenure).catch(() => false);
    // Even after the last holder's Lease has run out, a write of its may be held up somewhere: wait for the floor.
    return tenure.terms.origin === 'abandoned' && (await proof) && this.fenceable;
  }

  timeUntilSafe(): number {
    return this.tenure!.terms.safeAt - this.world.clock.now();
  }

  open(to: 'fenced' | 'all'): void {
    this.tenure!.openTo = to;
    this.world.workload.opened(this.tenure!);
    if (to === 'all') void this.dropPredecessors(this.tenure!);
  }

  async drain(): Promise<void> {
    const tenure = this.tenure!;
    const finished = await this.world.workload.drain(tenure);
    tenure.drained = finished && !tenure.inDoubt && tenure.openTo === 'all';
  }

  async release(signal: AbortSignal): Promise<void> {
    const { roster, leases, clock } = this.world;
    const tenure = this.tenure!;
    const { drained, terms } = tenure;
    const stamped = terms.stamped && (this.fenceable || tenure.openTo === 'all');
    this.close();
    while (!signal.aborted) {
      const record = roster.shards.get(this.shard);
      if (record?.holder !== terms.member) return;
      const released = { ...record, holder: undefined, drained, stamped };
      if (await leases.writeShard(this.shard, released).catch(() => false)) return;
      await pause(clock, 100);
    }
  }

  close(): void {
    const { tenure } = this;
    if (!tenure) return;
    this.tenure = undefined;
    tenure.ended = true;
    this.world.workload.ended(tenure);
  }

  /** Earlier holders have stopped, so their terms need not slow the next failover down. */
  private async dropPredecessors(tenure: Tenure): Promise<void> {
    const { roster, leases, clock, duration } = this.world;
    const { member, epoch, stamped } = tenure.terms;
    while (!tenure.ended) {
      const record = roster.shards.get(this.shard);
      if (record?.holder !== member || record.epoch !== epoch) return;
      if (record.stamped === stamped && record.duration === duration) return;
      if (await leases.writeShard(this.shard, { ...record, stamped, duration }).catch(() => false)) return;
      await pause(clock, duration / 10);
    }
  }
}
