import { setTimeout as sleep } from 'node:timers/promises';
import type { MemberClusters } from '../actors/clusters/registry.js';
import type { Supervisor } from '../actors/controller/supervisor.js';
import type { Logger } from '../api/types.js';
import type { ShardMessage } from '../bus/protocol.js';
import { subjects } from '../bus/subjects.js';
import type { Workload } from '../leader/ports.js';
import type { Tenure } from '../leader/shards/tenure.js';
import type { Metrics } from '../telemetry/metrics.js';
import type { ClusterAccess } from './cluster.js';
import type { Announcer } from './nats/announcer.js';
import type { Messenger } from './nats/messenger.js';

/** With the release that follows, this fits a Pod's usual grace period of 30 s. */
const DRAIN_MS = 20_000;

interface Needs {
  supervisors: readonly Pick<Supervisor, 'blueprint' | 'acquire' | 'open' | 'release'>[];
  cluster: Pick<ClusterAccess, 'cache' | 'division'>;
  members: Pick<MemberClusters, 'acquired' | 'opened'> | undefined;
  metrics: Pick<Metrics, 'failovers'>;
  announcer: Pick<Announcer, 'publish'> | undefined;
  messenger: Pick<Messenger, 'answerFor'> | undefined;
  group: string;
  log: Logger;
}

/** Starts and stops every controller's actors as shards come and go, and says so. */
export class ShardWorkload implements Workload {
  /** The shards that are held and not being drained, each with the function that stops answering for it. */
  readonly held = new Map<Tenure, (() => void) | undefined>();
  private readonly announced = new WeakSet<Tenure>();

  constructor(private readonly needs: Needs) {}

  acquired(tenure: Tenure): void {
    const { cluster, members, supervisors, messenger } = this.needs;
    members?.acquired(tenure);
    cluster.division.acquired(tenure.shard);
    for (const { lag } of cluster.cache.informers) lag.catchUpTo(tenure.terms.writtenUntil);
    this.held.set(tenure, messenger?.answerFor(tenure.shard));
    for (const supervisor of supervisors) if (supervisor.blueprint.sharded) supervisor.acquire(tenure);
  }

  opened(tenure: Tenure): void {
    const { supervisors, cluster, members, metrics } = this.needs;
    const { origin } = tenure.terms;
    // The last holder may have written until this moment.
    if (origin === 'abandoned') for (const { lag } of cluster.cache.informers) lag.catchUpTo(Infinity);
    for (const supervisor of supervisors) supervisor.open(tenure);
    members?.opened(tenure);
    if (this.announced.has(tenure)) return;
    this.announced.add(tenure);
    const reason = origin !== 'abandoned' ? origin : tenure.openTo === 'fenced' ? 'fenced' : 'expired';
    if (origin === 'abandoned') metrics.failovers.inc({ reason });
    this.announce(tenure, 'acquired', reason);
  }

  async drain(tenure: Tenure): Promise<boolean> {
    const patience = new AbortController();
    const drained = this.release(tenure, true).then(() => true);
    const late = sleep(DRAIN_MS, false, { signal: patience.signal });
    return Promise.race([drained, late]).finally(() => patience.abort());
  }

  ended(tenure: Tenure): void {
    void this.release(tenure, false);
    this.needs.cluster.division.released(tenure.shard);
    this.announce(tenure, 'released', tenure.drained ? 'drained' : 'undrained');
  }

  private release(tenure: Tenure, patiently: boolean): Promise<unknown> {
    this.held.get(tenure)?.();
    this.held.delete(tenure);
    return Promise.all(this.needs.supervisors.map((supervisor) => supervisor.release(tenure, patiently)));
  }

  private announce({ shard, epoch, terms }: Tenure, event: ShardMessage['event'], reason: string): void {
    const { announcer, group, log } = this.needs;
    const message: ShardMessage = {
      v: 1,
      shard,
      epoch,
      replica: terms.member,
      event,
      reason,
      time: new Date().toISOString(),
    };
    announcer?.publish(subjects.shards(group), message);
    log[reason === 'fresh' || reason === 'drained' ? 'debug' : 'info'](`${event} shard ${shard}`, {
      shard,
      epoch,
      reason,
    });
  }
}
