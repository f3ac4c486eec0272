import { CLUSTER_LABEL } from '../../api/clusters.js';
import type { LabelSelector } from '../../api/types.js';
import type { Tenure } from '../../leader/shards/tenure.js';
import type { Members, Registered, Visit } from '../ports.js';
import type { CacheReader } from '../read/reader.js';
import type { Lifetime } from '../time/lifetime.js';
import type { ClusterWriter } from '../write/writer.js';
import { awaitingCluster, missingCluster } from './errors.js';
import type { Link } from './link.js';
import type { Member } from './member.js';
import type { MemberClusters } from './registry.js';

interface Needs {
  registry: MemberClusters;
  controller: string;
  ownerId: string;
  tenure: Tenure;
  reader: Pick<CacheReader, 'track' | 'failed' | 'within'>;
  writer: Pick<ClusterWriter, 'within'>;
  /** Ends when the object is gone or its shard has left. */
  lifetime: Lifetime;
  freeSlot(): void;
}

/** One run's way to member clusters. */
export class MemberAccess implements Members {
  private readonly visits = new Map<string, Promise<Visit>>();
  private readonly entered = new Map<string, { member: Member; link: Link }>();
  private readonly failed = new Set<string>();
  private hasEnded = false;

  constructor(private readonly needs: Needs) {}

  select(selector: LabelSelector | undefined): Registered[] {
    const { registry, reader } = this.needs;
    const { topics, fault } = registry.informer;
    reader.track(topics, { selector }, 'controller');
    if (fault) throw reader.failed(fault);
    return registry.select(selector);
  }

  isRegistered(name: string): boolean {
    return Boolean(this.needs.registry.get(name) ?? this.select({ matchLabels: { [CLUSTER_LABEL]: name } })[0]);
  }

  use(name: string): void {
    const { registry, reader } = this.needs;
    if (this.hasEnded) return;
    reader.track(registry.users, name, 'runtime');
    registry.get(name)?.use();
  }

  visit(name: string): Promise<Visit> {
    if (!this.visits.has(name)) this.visits.set(name, this.enter(name));
    return this.visits.get(name)!;
  }

  checkNoStraggler(name: string): void {
    if (!this.needs.registry.get(name)?.cutOff.has(this.needs.ownerId)) return;
    this.waitFor(name);
    throw awaitingCluster(name, 'may yet carry out a write that it did not answer');
  }

  holding(): string[] {
    const { registry, controller, ownerId } = this.needs;
    const living = registry.childrenOf(controller, ownerId).filter(({ object }) => !object.metadata.deletionTimestamp);
    return living.map(({ cluster }) => cluster!);
  }

  unavailable(): string[] {
    for (const [name, { link }] of this.entered) if (link.closedBy) this.waitFor(name);
    return [...this.failed].sort();
  }

  end(): void {
    this.hasEnded = true;
    for (const { member } of this.entered.values()) member.visitors.delete(this.needs.ownerId);
  }

  private waitFor(name: string): void {
    this.failed.add(name);
    this.needs.reader.track(this.needs.registry.waiters, name, 'runtime');
  }

  private async enter(name: string): Promise<Visit> {
    const { registry, controller, ownerId, tenure, lifetime, freeSlot } = this.needs;
    lifetime.check();
    this.use(name);
    try {
      const member = registry.get(name);
      if (!member || this.hasEnded) throw missingCluster(name);
      const link = member.enter();
      this.entered.set(name, { member, link });
      member.visitors.set(ownerId, { enteredAt: performance.now(), freeSlot });
      const { id, cache, fence, kinds } = await link.ready;
      const passage = await link.pulse.unlessStopped(() => fence.pass(tenure, controller));
      if (!passage) throw awaitingCluster(name, "has no proven fence, so the last owner's Lease must run out first");
      // A fenced write is called back when its shard leaves, so that a cluster that hangs delays no hand-over.
      const gate = passage.isFenced ? { ...passage.gate, signal: lifetime.signal } : passage.gate;
      const { blueprint } = kinds.get(controller)!;
      const reader = this.needs.reader.within(kinds.get(controller)!);
      const writer = this.needs.writer.within({ cache, gate, reader, identity: blueprint.identity, cluster: name });
      return { id, blueprint, reader, writer };
    } catch (error) {
      this.waitFor(name);
      throw error;
    }
  }
}
