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
    // A floor without a Lease means that the Lease was deleted, perhaps under a holder that still runs.
    const safeAt = last ? roster.safeAt(last) : floor ? clock.now() + duration : -Infinity;
    const origin = safeAt > -Infinity ? 'abandoned' : last?.epoch ? 'drained' : 'fresh';
    const record = { holder: claimant.id, epoch, duration, drained: false, stamped, version: last?.version };
    if (!(await leases.writeShard(shard, record))) throw new Error('the Lease has changed');
    signal.throwIfAborted();
    this.fenceable = stamped && Boolean(last?.stamped);
    const terms = { shard, epoch, member: claimant.id, stamped, origin, safeAt } as const;
    this.tenure = new Tenure(terms, clock.now, () => claimant.heartbeat.deadline);
    if (origin !== 'abandoned') this.tenure.openTo = 'all';
    workload.acquired(this.tenure);
  }

  async raiseFence(): Promise<boolean> {
    const tenure = this.tenure!;
    const proof = this.world.fence.raise(tenure);
    // Even after the last holder's Lease has run out, a write of its may be held up somewhere: wait for the floor.
    return tenure.terms.origin === 'abandoned' && (await proof) && this.fenceable;
  }

  timeUntilSafe(): number {
    return this.tenure!.terms.safeAt - this.world.clock.now();
  }

  open(to: 'fenced' | 'all'): void {
    this.tenure!.openTo = to;
    this.world.workload.opened(this.tenure!);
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
}
