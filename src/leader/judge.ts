import { messageOf } from '../api/errors.js';
import type { Heartbeat } from './heartbeat.js';
import type { MemberOptions } from './member.js';
import { pause } from './ports.js';
import type { Member } from './roster.js';

/** In Lease durations. */
const STEADY_FOR = 0.3;
const REMOVE_AFTER = 2;
const ROLLOUT = 12;

/** One member's verdicts on the others. It gives none while its own renewals fail: the fault may be on its side. */
export class Judge {
  private readonly busy = new Set<string>();
  private differSince: number | undefined;

  constructor(
    private readonly world: MemberOptions,
    private readonly id: string,
    private readonly heartbeat: Heartbeat,
  ) {}

  /** Evicts members whose Leases have run out, and deletes old ones. Returns when to look again at the latest. */
  review(): number {
    const { roster, clock, leases, duration } = this.world;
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
    this.compareMembers(now);
    return next;
  }

  /**
   * Acts on a sign that a member is dead. NATS alone is no proof, since a member that has only lost NATS looks the
   * same, so the suspect is first challenged through its Lease. It gets `patience` times the grace that it asked for.
   * Resolves to true if it answered.
   */
  async suspect(id: string, reason: string, patience = 1): Promise<boolean> {
    const { roster, clock, leases, fence, duration } = this.world;
    const member = roster.members.get(id);
    const steady = !this.heartbeat.failing && clock.now() - this.heartbeat.recoveredAt > duration * STEADY_FOR;
    // Without the fence, nobody could use its shards before its Lease has run out anyway.
    if (!member || member.evicted || !steady || fence.state !== 'proven' || member.fence === 'off') return false;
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
    if (await this.world.leases.evict(id, renewTime)) this.world.log.warn(`evicted ${id}: ${reason}`);
  }

  private async act({ id }: Member, action: () => Promise<void>): Promise<void> {
    if (this.busy.has(id)) return;
    this.busy.add(id);
    await action().catch((error: unknown) => this.world.log.debug(`judging ${id} failed: ${messageOf(error)}`));
    this.busy.delete(id);
  }

  private compareMembers(now: number): void {
    const { roster, duration, log } = this.world;
    const active = [...roster.members.values()].filter(({ phase, evicted }) => phase === 'active' && !evicted);
    const setups = new Set(
      active.map(({ controllers, namespaces }) => `${controllers} in ${namespaces || 'all namespaces'}`),
    );
    this.differSince = setups.size > 1 ? (this.differSince ?? now) : undefined;
    if (this.differSince === undefined || now - this.differSince < duration * ROLLOUT) return;
    this.differSince = Infinity;
    log.warn(
      `members differ, so some objects have no actor: ${[...setups].join('; ')}. ` +
        'Give every replica the same --controllers and --watch-namespaces, or a --group of its own.',
    );
  }
}
