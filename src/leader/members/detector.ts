import { messageOf } from '../../api/errors.js';
import type { Logger } from '../../api/types.js';
import type { Heartbeat } from './heartbeat.js';
import { type Clock, type Fence, type Leases, pause } from '../ports.js';
import type { Member, Roster } from './roster.js';

export interface DetectorOptions {
  clock: Clock;
  roster: Pick<Roster, 'members'>;
  leases: Pick<Leases, 'challenge' | 'evict' | 'remove'>;
  fence: Pick<Fence, 'provable'>;
  duration: number;
  log: Logger;
}

/** In Lease durations. */
const STEADY_FOR = 0.3;
const REMOVE_AFTER = 2;

/** Evicts other members that have died. It rests while its own renewals fail, since the fault may be on its side. */
export class FailureDetector {
  private readonly busy = new Set<string>();

  constructor(
    private readonly options: DetectorOptions,
    private readonly id: string,
    private readonly heartbeat: Pick<Heartbeat, 'failing' | 'recoveredAt'>,
  ) {}

  /** Evicts members whose Leases have run out, and deletes old ones. Returns when to look again at the latest. */
  review(): number {
    const { roster, clock, leases, duration } = this.options;
    const now = clock.now();
    let next = now + duration / 4;
    for (const member of roster.members.values()) {
      if (member.id === this.id) continue;
      const due = member.renewedAt + member.duration * (member.evicted ? REMOVE_AFTER : 1);
      if (due > now) next = Math.min(next, due);
      else if (this.heartbeat.failing) continue;
      else if (member.evicted) void this.act(member, () => leases.remove(member.id));
      else void this.act(member, () => this.evict(member, 'its Lease ran out'));
    }
    return next;
  }

  /**
   * Acts on a sign that a member is dead. NATS alone is no proof, since a member that has only lost NATS looks the
   * same, so the suspect is first challenged through its Lease. It gets `patience` times the grace that it asked for.
   * Resolves to true if it answered.
   */
  async suspect(id: string, reason: string, patience = 1): Promise<boolean> {
    const { roster, clock, leases, fence, duration } = this.options;
    const member = roster.members.get(id);
    const steady = !this.heartbeat.failing && clock.now() - this.heartbeat.recoveredAt > duration * STEADY_FOR;
    // Without the fence, nobody could use its shards before its Lease has run out anyway.
    if (!member || member.evicted || !steady || !fence.provable || member.fence === 'off') return false;
    // It holds no shard, and filling its caches can keep it from answering.
    if (member.phase === 'joining') return false;
    let answered = false;
    await this.act(member, async () => {
      await leases.challenge(id);
      // Only now is the roster sure to have the last renewal of a dead member, which must not pass for an answer.
      const asked = roster.members.get(id);
      if (asked?.challenged) await pause(clock, asked.grace * patience);
      answered = !asked?.challenged || roster.members.get(id)?.renewTime !== asked.renewTime;
      if (asked && !answered && !this.heartbeat.failing) await this.evict(asked, reason);
    });
    return answered;
  }

  private async evict({ id, renewTime }: Member, reason: string): Promise<void> {
    if (await this.options.leases.evict(id, renewTime)) this.options.log.warn(`evicted ${id}: ${reason}`);
  }

  private async act({ id }: Member, action: () => Promise<void>): Promise<void> {
    if (this.busy.has(id)) return;
    this.busy.add(id);
    await action().catch((error: unknown) => this.options.log.debug(`checking on ${id} failed: ${messageOf(error)}`));
    this.busy.delete(id);
  }
}
