import type { Clock, MemberRecord, ShardRecord } from '../ports.js';

export interface Member extends MemberRecord {
  /** When this replica saw it renew, by this replica's clock. */
  renewedAt: number;
}

export interface Shard extends ShardRecord {
  /** When this replica saw its Lease change or its holder go, by this replica's clock. */
  changedAt: number;
  /** Above `epoch` if the Lease has gone back, as when etcd is restored from a backup. */
  highestEpoch: number;
}

/** The group's Leases as one replica has seen them. */
export class Roster {
  readonly members = new Map<string, Member>();
  readonly shards = new Map<number, Shard>();
  /** Called for every change but a plain renewal. */
  onChange: () => void = () => undefined;

  constructor(private readonly clock: Clock) {}

  putMember(record: MemberRecord): void {
    const last = this.members.get(record.id);
    const renewedAt = last?.renewTime === record.renewTime ? last.renewedAt : this.clock.now();
    this.members.set(record.id, { ...record, renewedAt });
    if (last?.phase !== record.phase || last.evicted !== record.evicted || record.challenged) this.onChange();
  }

  removeMember(id: string): void {
    const member = this.members.get(id);
    // Unless it had been evicted, it may have renewed unseen up to now.
    const lastAlive = member?.evicted ? member.renewedAt : this.clock.now();
    for (const shard of this.shards.values())
      if (shard.holder === id) shard.changedAt = Math.max(shard.changedAt, lastAlive);
    this.members.delete(id);
    this.onChange();
  }

  putShard(shard: number, record: ShardRecord): void {
    const highestEpoch = Math.max(record.epoch, this.shards.get(shard)?.highestEpoch ?? 0);
    this.shards.set(shard, { ...record, changedAt: this.clock.now(), highestEpoch });
    this.onChange();
  }

  /** Whoever held a deleted Lease may not have noticed yet. */
  removeShard(shard: number): void {
    const last = this.shards.get(shard);
    if (last) this.putShard(shard, { ...last, holder: undefined, version: undefined });
  }

  /** Those that are given shards. */
  activeMembers(): Member[] {
    return [...this.members.values()].filter(({ phase, evicted }) => phase === 'active' && !evicted);
  }

  /** The shard's holder, unless that member is evicted or gone. */
  holderOf(shard: number): string | undefined {
    const holder = this.shards.get(shard)?.holder;
    return holder && this.members.get(holder)?.evicted === false ? holder : undefined;
  }

  /**
   * When everyone who has held the shard is sure to have stopped. Its last change counts as well as its holder's last
   * renewal, because that holder may have taken it from someone whose Lease was still running.
   */
  safeAt({ holder, drained, changedAt, duration }: Shard): number {
    if (drained) return -Infinity;
    return Math.max(changedAt, (holder ? this.members.get(holder)?.renewedAt : undefined) ?? -Infinity) + duration;
  }
}
