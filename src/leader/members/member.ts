import { type Actor, type AnyActorRef, createActor, toPromise } from 'xstate';
import { messageOf } from '../../api/errors.js';
import type { Logger } from '../../api/types.js';
import type { MemberPhase } from '../../api/member.js';
import { type MemberEffects, memberMachine } from '../../machines/member.js';
import { fitsFence } from '../shards/claim.js';
import { FailureDetector } from './detector.js';
import { Disagreement } from './disagreement.js';
import { Heartbeat } from './heartbeat.js';
import { plan } from '../shards/plan.js';
import type { Clock, Fence, Leases, MemberReport, Workload } from '../ports.js';
import type { Roster } from './roster.js';
import { ShardHolder } from '../shards/shard.js';

export interface MemberOptions {
  clock: Clock;
  /** Of its first incarnation. */
  id?: string;
  roster: Roster;
  leases: Leases;
  fence: Fence;
  workload: Workload;
  shardCount: number;
  /** The Lease duration, in milliseconds. */
  duration: number;
  /** Resolves when the caches are warm. */
  warm: Promise<unknown>;
  log: Logger;
  onPhase?(phase: MemberPhase): void;
  onLost?(): void;
  /** Sees each request for the member's own Lease. */
  onRequest?(request: Promise<unknown>): void;
  /** Sees each chart before it starts: the member's, and each shard's with its number. */
  inspect?(actor: AnyActorRef, shard?: number): void;
}

const GRACE_MS = 300;
/** In Lease durations. */
const FORGIVE_AFTER = 30;
const KEEP_RESCUED = 6;
const ROLLOUT = 12;

/** This replica's part in its group: it keeps a member Lease, and moves its shards towards the plan. */
export class GroupMember implements MemberEffects {
  id: string;
  phase: MemberPhase = 'joining';
  readonly actor: Actor<typeof memberMachine>;
  readonly holders = new Map<number, ShardHolder>();
  private heartbeat: Heartbeat | undefined;
  private detector: FailureDetector | undefined;
  private readonly disagreement: Disagreement;
  /** Whether a Lease may exist under `id`. */
  private registered = false;
  private evictions: number[] = [];
  private readonly freeSince = new Map<number, number>();
  /** After a rescue it gives no shard up, since that one would be neglected too. */
  private keepUntil = -Infinity;
  /** Since when it has held shards that the plan gives to others. */
  private surplusSince: number | undefined;
  private timer: unknown;
  private timerDue = Infinity;
  private onEmpty: (() => void) | undefined;
  private complaint = '';
  private reported: MemberReport | undefined;

  constructor(private readonly options: MemberOptions) {
    this.id = options.id ?? options.leases.newId();
    this.actor = createActor(memberMachine, { input: this, clock: options.clock });
    this.disagreement = new Disagreement(options.duration * ROLLOUT, options.log);
    options.roster.onChange = () => this.noticeChange();
    options.inspect?.(this.actor);
  }

  start(): void {
    this.actor.start();
  }

  /** Hands every shard over and leaves the group. */
  async stop(): Promise<void> {
    if (this.actor.getSnapshot().status === 'active') this.actor.send({ type: 'LEAVE' });
    await toPromise(this.actor);
  }

  /** Whether this member runs all that the plan gives it, and no shard is without a holder. */
  get settled(): boolean {
    const { roster } = this.options;
    const runs = (shard: number): boolean => this.holders.get(shard)?.tenure?.openTo === 'all';
    return this.plan().every((to, shard) => to && roster.holderOf(shard) === to && (to !== this.id || runs(shard)));
  }

  /** Whether its renewals have stopped working. */
  get stuck(): boolean {
    return this.heartbeat?.stuck ?? true;
  }

  renewNow(): void {
    this.heartbeat?.renewNow();
  }

  /** Resolves once it is known whether this is still a member. */
  async confirm(): Promise<void> {
    await this.heartbeat?.confirm();
  }

  /** Challenges a member that seems dead, and evicts it if it stays silent. Resolves to true if it answered. */
  async suspect(id: string, reason: string, patience?: number): Promise<boolean> {
    return (await this.detector?.suspect(id, reason, patience)) ?? false;
  }

  /** The fence's state is part of the report. It and the floors decide how shards are held. */
  fenceChanged(): void {
    if (this.reported && this.isOutdated(this.reported)) this.heartbeat?.renewNow();
    this.reconcileAt(this.options.clock.now());
  }

  async register(): Promise<void> {
    const { leases, clock, duration, log } = this.options;
    try {
      if (this.registered) {
        await this.shown(leases.evict(this.id));
        this.id = leases.newId();
      }
      this.registered = true;
      const { id } = this;
      const sentAt = clock.now();
      await this.shown(leases.register(id, this.report()));
      if (this.phase === 'leaving') return;
      const duties = { renew: () => this.renew(id), reconnect: () => leases.reconnect(), lost: this.lost.bind(this) };
      this.heartbeat = new Heartbeat(clock, duration, sentAt, duties, log);
      this.detector = new FailureDetector(this.options, id, this.heartbeat);
      this.complaint = '';
    } catch (error) {
      if (this.complaint !== messageOf(error)) log.warn(`cannot join the group yet: ${messageOf(error)}`);
      this.complaint = messageOf(error);
      throw error;
    }
  }

  async warmUp(): Promise<void> {
    await this.options.warm;
  }

  enter(phase: MemberPhase): void {
    if (phase === this.phase) return;
    this.phase = phase;
    this.heartbeat?.renewNow();
    this.options.onPhase?.(phase);
    this.reconcileAt(this.options.clock.now());
  }

  async leave(): Promise<void> {
    await new Promise<void>((resolve) => {
      this.onEmpty = resolve;
      this.reconcile();
    });
    this.heartbeat?.stop();
    await this.options.leases.remove(this.id);
  }

  forfeit(): void {
    this.heartbeat?.stop();
    this.heartbeat = undefined;
    this.detector = undefined;
    for (const holder of this.holders.values()) holder.lose();
    this.freeSince.clear();
    this.keepUntil = -Infinity;
    this.surplusSince = undefined;
    this.options.clock.clearTimeout(this.timer);
    this.timerDue = Infinity;
  }

  private async renew(id: string): Promise<boolean> {
    const sent = this.report();
    const member = await this.shown(this.options.leases.renew(id, sent));
    // Renewals can overtake each other, so this one may have overwritten newer news.
    if (member && this.isOutdated(sent)) this.heartbeat?.renewNow();
    return member;
  }

  private shown<T>(request: Promise<T>): Promise<T> {
    this.options.onRequest?.(request);
    return request;
  }

  private report(): MemberReport {
    const { clock, duration, fence } = this.options;
    this.evictions = this.evictions.filter((at) => clock.now() - at < duration * FORGIVE_AFTER);
    // Each eviction that it has survived was a false suspicion, so it asks for more patience next time.
    const grace = Math.min(GRACE_MS * 4 ** this.evictions.length, duration);
    this.reported = { phase: this.phase, fence: fence.state, fenceProblem: fence.problem, grace };
    return this.reported;
  }

  private isOutdated(report: MemberReport): boolean {
    const { state, problem } = this.options.fence;
    return report.phase !== this.phase || report.fence !== state || report.fenceProblem !== problem;
  }

  private lost(reason: 'evicted' | 'expired'): void {
    const { clock, log, onLost } = this.options;
    if (reason === 'evicted') this.evictions.push(clock.now());
    log.warn(
      `${reason === 'evicted' ? 'was evicted' : 'could not renew its Lease in time'}; dropping its shards to rejoin`,
    );
    onLost?.();
    this.actor.send({ type: 'LOST' });
  }

  private noticeChange(): void {
    const { roster, clock } = this.options;
    if (roster.members.get(this.id)?.evicted) this.heartbeat?.lose('evicted');
    this.reconcileAt(clock.now());
  }

  private reconcileAt(due: number): void {
    const { clock } = this.options;
    if (!this.heartbeat || due >= this.timerDue) return;
    clock.clearTimeout(this.timer);
    this.timerDue = due;
    this.timer = clock.setTimeout(() => {
      this.timerDue = Infinity;
      this.reconcile();
    }, due - clock.now());
  }

  private plan(): (string | undefined)[] {
    const { roster, shardCount } = this.options;
    const active = roster.activeMembers().map(({ id }) => id);
    const holders = Array.from({ length: shardCount }, (_, shard) => roster.holderOf(shard));
    return plan(active, holders);
  }

  private reconcile(): void {
    const { heartbeat, detector, id } = this;
    if (!heartbeat || !detector) return;
    const me = this.options.roster.members.get(id);
    if (me?.challenged) {
      me.challenged = false;
      heartbeat.renewNow();
    }
    // Others take the shards of a member that has no Lease, so it must not go on until its next renewal.
    if (!me) heartbeat.lose('evicted');
    if (this.heartbeat !== heartbeat) return;
    const planned = this.plan().map((to) => to === id);
    const keepsSurplus = this.keepsSurplus(planned);
    planned.forEach((isPlanned, shard) => this.steer(shard, isPlanned, keepsSurplus, heartbeat));
    if ([...this.holders.values()].every(({ idle }) => idle)) this.onEmpty?.();
    this.disagreement.review(this.options.roster.activeMembers(), this.options.clock.now());
    this.reconcileAt(detector.review());
  }

  /** A member that is joining will change the plan again, so shards wait a while for it in order to move only once. */
  private keepsSurplus(planned: readonly boolean[]): boolean {
    const { roster, clock, duration } = this.options;
    const now = clock.now();
    const hasSurplus = [...this.holders].some(([shard, { tenure }]) => tenure && !planned[shard]);
    this.surplusSince = hasSurplus ? (this.surplusSince ?? now) : undefined;
    const isAnyJoining = [...roster.members.values()].some(({ phase, evicted }) => phase === 'joining' && !evicted);
    return now < this.keepUntil || (isAnyJoining && now - (this.surplusSince ?? now) < duration);
  }

  private steer(shard: number, planned: boolean, keepsSurplus: boolean, heartbeat: Heartbeat): void {
    const { roster, clock, duration, fence } = this.options;
    const now = clock.now();
    const owner = roster.holderOf(shard);
    const active = this.phase === 'active';
    // While this member was joining, there may have been nobody to take the shard.
    if (owner || !active) this.freeSince.delete(shard);
    else if (!this.freeSince.has(shard)) this.freeSince.set(shard, now);
    const tenure = this.holders.get(shard)?.tenure;

    if (tenure) {
      const holder = this.holders.get(shard)!;
      const wanted = active && (planned || keepsSurplus);
      if (owner !== this.id || roster.shards.get(shard)?.epoch !== tenure.epoch) holder.lose();
      else if (!wanted || !fitsFence(tenure.terms, fence)) holder.give();
      return;
    }
    // A member that the plan names may be unable to act.
    const neglected = !owner && now - this.freeSince.get(shard)! >= duration;
    // The Lease names this member with no tenure here if the reply to a claim was lost.
    if (!active || !(owner === this.id || (!owner && planned) || neglected)) return;
    if (neglected && !planned) this.keepUntil = now + duration * KEEP_RESCUED;
    if (!this.holders.has(shard)) {
      this.holders.set(shard, new ShardHolder(shard, this.options, () => this.reconcileAt(clock.now())));
    }
    this.holders.get(shard)!.take({ member: this.id, deadline: () => heartbeat.deadline });
  }
}
