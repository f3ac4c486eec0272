import type { Holds } from '../../actors/controller/services.js';
import { messageOf } from '../../api/errors.js';
import { Lease } from '../../api/kinds.js';
import type { Logger } from '../../api/types.js';
import type { KubeClient } from '../../kube/client/client.js';
import type { Informer } from '../../kube/cache/informer.js';
import { keyOf } from '../../kube/objects/paths.js';
import { parseLease } from '../../leader/members/lease-format.js';
import { BLOCKER_LABEL, blockerId, parseStrike, type Strike } from './strike.js';

const MAX_LOST_MEMBERS = 2;
const TIDY_MS = 15_000;
/** A lone strike lapses after so many rounds of tidying: an hour. */
const LAPSES_AFTER = 240;

interface Needs {
  client: Pick<KubeClient, 'delete'>;
  namespace: string;
  log: Logger;
  replicaId(): string;
  /** The object has come to be held back, or has been let go. */
  onChange(strike: Strike): void;
  /** Whether this replica answers for the object, and knows it to be gone. */
  knowsGone(strike: Strike): boolean;
  /** The object's present generation, if this replica answers for it. */
  generationOf(strike: Strike): number | undefined;
}

type Leases = Pick<Informer, 'store' | 'listeners' | 'refresh'>;

/** Holds back the objects that have strikes from two members that then lost their Leases. */
export class StrikeHolds implements Holds {
  /** By the Lease's name, each with the rounds of tidying that it has seen. */
  private readonly strikes = new Map<string, Strike & { rounds: number }>();
  /** By controller and uid. */
  private held = new Map<string, Strike>();
  private leases: Leases | undefined;
  private timer: NodeJS.Timeout | undefined;

  constructor(private readonly needs: Needs) {}

  /** `leases` is the watch of the group's Leases. */
  follow(leases: Leases): void {
    this.leases = leases;
    for (const key of leases.store.keys()) this.take(leases.store.get(key)!.object as Lease, true);
    leases.listeners.push(({ before, after }) => this.take((after ?? before) as Lease, Boolean(after)));
    this.timer = setInterval(() => void this.tidy(), TIDY_MS).unref();
  }

  /** Call before leaving the group, after which this member would pass for one that was lost. */
  async stop(): Promise<void> {
    clearInterval(this.timer);
    await this.withdraw(() => true);
  }

  reasonFor(controller: string, uid: string): string | undefined {
    if (!this.held.size || !this.held.has(`${controller} ${uid}`)) return undefined;
    const release = `kubectl -n ${this.needs.namespace} delete leases -l ${BLOCKER_LABEL}=${blockerId(controller, uid)}`;
    return `${controller}'s code for this object blocked the event loop until two replicas lost their Leases. Edit the object for one more try, or mend the code and run: ${release}`;
  }

  forgive(controller: string, uid: string): void {
    const names = this.namesOf((it) => it.controller === controller && it.uid === uid);
    void this.remove(names.sort().slice(MAX_LOST_MEMBERS - 1));
  }

  /** No actor hears of an edit that comes before the hold, during a shard's move, or while no replica runs. */
  private forgiveUnheardEdits(): void {
    for (const strike of this.held.values()) {
      const { controller, uid } = strike;
      const now = this.needs.generationOf(strike) ?? 0;
      const stillApplies = (it: Strike): boolean => (it.generation ?? Infinity) >= now;
      const current = this.namesOf((it) => it.controller === controller && it.uid === uid && stillApplies(it));
      if (!current.length) this.forgive(controller, uid);
    }
  }

  private take(lease: Lease, exists: boolean): void {
    const strike = parseStrike(lease);
    if (!strike && !this.strikes.size) return;
    if (strike && exists) this.strikes.set(lease.metadata.name, { ...strike, rounds: 0 });
    else if (strike) this.strikes.delete(lease.metadata.name);
    this.recount();
  }

  private recount(): void {
    const before = this.held;
    const counts = new Map<string, number>();
    this.held = new Map();
    for (const strike of this.strikes.values()) {
      if (this.isMember(strike.member)) continue;
      const id = `${strike.controller} ${strike.uid}`;
      counts.set(id, (counts.get(id) ?? 0) + 1);
      if (counts.get(id)! >= MAX_LOST_MEMBERS) this.held.set(id, strike);
    }
    for (const [id, strike] of new Map([...before, ...this.held])) {
      if (before.has(id) !== this.held.has(id)) this.needs.onChange(strike);
    }
  }

  private isMember(name: string): boolean {
    const lease = this.leases!.store.get(keyOf({ name, namespace: this.needs.namespace }))?.object as Lease | undefined;
    const parsed = lease && parseLease(lease);
    return parsed?.role === 'member' && !parsed.record.evicted;
  }

  /** A strike is left alone in its first round, while an eviction or a cache may be catching up with it. */
  private async tidy(): Promise<void> {
    const isOld = ({ rounds }: { rounds: number }): boolean => rounds > 1;
    for (const strike of this.strikes.values()) strike.rounds++;
    this.forgiveUnheardEdits();
    const lapsed = this.namesOf((it) => it.rounds > LAPSES_AFTER && !this.held.has(`${it.controller} ${it.uid}`));
    await this.remove([...lapsed, ...this.namesOf((it) => isOld(it) && this.needs.knowsGone(it))]);
    await this.withdraw(isOld);
  }

  /** Takes back the strikes that this member has survived. */
  private async withdraw(passes: (strike: { rounds: number }) => boolean): Promise<void> {
    const { namespace, replicaId } = this.needs;
    const name = replicaId();
    const own = this.namesOf((it) => it.member === name && passes(it));
    if (!own.length) return;
    const current = await this.leases!.refresh(keyOf({ name, namespace })).catch(() => undefined);
    if (current && this.isMember(name)) await this.remove(own);
  }

  private namesOf(passes: (strike: Strike & { rounds: number }) => boolean): string[] {
    return [...this.strikes].flatMap(([name, strike]) => (passes(strike) ? [name] : []));
  }

  private async remove(names: readonly string[]): Promise<void> {
    const { client, namespace, log } = this.needs;
    for (const name of names) {
      await client.delete(Lease, { name, namespace }).catch((error: unknown) => {
        log.warn(`could not delete the Lease ${name}: ${messageOf(error)}`);
      });
    }
  }
}
