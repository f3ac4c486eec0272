import type { RouteOf } from '../../actors/clusters/ports.js';
import { MemberClusters } from '../../actors/clusters/registry.js';
import type { Services } from '../../actors/controller/services.js';
import { Supervisor } from '../../actors/controller/supervisor.js';
import { type Blueprint, externalsOf, peersOf } from '../../actors/definition/blueprint.js';
import { Externals, type ExternalsNeeds } from '../../actors/external/externals.js';
import { restartLimiter } from '../../actors/write/restart-limiter.js';
import type { OwnMetrics } from '../../api/metrics.js';
import type { Cache } from '../../kube/cache/cache.js';
import type { KubeClient } from '../../kube/client/client.js';
import { Tenure, type TenureTerms } from '../../leader/shards/tenure.js';
import { ClusterAccess } from '../../runtime/cluster.js';
import { ShardWorkload } from '../../runtime/workload.js';
import { Log, type LogSink } from '../../telemetry/log.js';
import { Metrics } from '../../telemetry/metrics.js';
import { simulatedGate } from './member.js';
import { GROUP, HOME } from './names.js';

interface ReplicaPorts
  extends Pick<Services, 'post' | 'holds' | 'traces' | 'announce'>, Pick<ExternalsNeeds, 'driverOf' | 'announcePause'> {
  client: KubeClient;
  routeOf: RouteOf;
  sink: LogSink;
  /** For how long it keeps the objects of a shard that has left it. */
  linger: number;
}

export const LEASE_MS = 10_000;

const ignore = (): void => undefined;

/** The real cache, supervisors and workload of one replica. The world hands it shards, where the Leases would. */
export class SimulatedReplica {
  readonly tenures = new Map<number, Tenure>();
  readonly cache: Cache;
  readonly externals: Externals;
  readonly members: MemberClusters | undefined;
  readonly supervisors: Supervisor[];
  private readonly cluster: ClusterAccess;
  private readonly workload: ShardWorkload;
  private readonly stopping = new AbortController();

  constructor(
    readonly id: string,
    blueprints: readonly Blueprint[],
    { client, routeOf, sink, linger, driverOf, announcePause, ...ports }: ReplicaPorts,
  ) {
    const log = new Log(sink, () => ({ replica: id }));
    const cluster = new ClusterAccess(client, { watchNamespaces: [], leaseDuration: linger }, log);
    cluster.gateFor = simulatedGate;
    const site = { group: GROUP, namespace: HOME, watchNamespaces: [], leaseDuration: LEASE_MS };
    const travellers = blueprints.filter(({ clusters }) => clusters);
    const members = travellers.length
      ? new MemberClusters({ ...site, cache: cluster.cache, blueprints: travellers, routeOf, log })
      : undefined;
    let own: OwnMetrics | undefined;
    const metrics = {
      addController: ignore,
      waited: ignore,
      ran: ignore,
      called: ignore,
      failovers: { inc: ignore } as Metrics['failovers'],
      get own(): OwnMetrics {
        return (own ??= new Metrics().own);
      },
    };
    const externals = new Externals({
      kinds: blueprints.flatMap(externalsOf),
      metrics,
      log,
      driverOf,
      announcePause,
      traces: ports.traces,
    });
    externals.sealKey = GROUP;
    const services: Services = {
      ...ports,
      externals,
      clusters: members,
      cluster,
      log,
      metrics,
      namespace: HOME,
      signal: this.stopping.signal,
      freshFor: LEASE_MS * 1.2,
      replicaId: () => id,
      restartTurn: restartLimiter(2),
    };
    const supervisors = blueprints.map((it) => new Supervisor(it, services, peersOf(it, blueprints)));
    this.cluster = cluster;
    this.externals = externals;
    this.members = members;
    this.cache = cluster.cache;
    this.supervisors = supervisors;
    this.workload = new ShardWorkload({
      supervisors,
      cluster,
      metrics,
      group: GROUP,
      log,
      members,
      announcer: undefined,
      messenger: undefined,
    });
  }

  async warmUp(shardCount: number, expected: number[]): Promise<void> {
    for (const supervisor of this.supervisors) await supervisor.prepare();
    this.cluster.division.expect(shardCount, expected);
    await this.cluster.warmUp();
    this.members?.listen();
    for (const supervisor of this.supervisors) supervisor.listen(shardCount);
  }

  take(shard: number, epoch: number, origin: TenureTerms['origin']): Tenure {
    const writtenUntil = { fresh: 0, drained: performance.now(), abandoned: Infinity }[origin];
    const terms: TenureTerms = { shard, epoch, origin, writtenUntil, member: this.id, level: 'epoch', safeAt: 0 };
    const tenure = new Tenure(
      terms,
      () => 0,
      () => Infinity,
    );
    this.tenures.set(shard, tenure);
    this.workload.acquired(tenure);
    return tenure;
  }

  open(tenure: Tenure): void {
    tenure.openTo = 'all';
    this.workload.opened(tenure);
  }

  /** Resolves to whether all the shard's work has ended. */
  drain(shard: number): Promise<boolean> {
    return this.workload.drain(this.tenures.get(shard)!);
  }

  lose(shard: number): void {
    const tenure = this.tenures.get(shard)!;
    this.tenures.delete(shard);
    tenure.end();
    this.workload.ended(tenure);
  }

  stop(): void {
    this.stopping.abort();
    for (const shard of [...this.tenures.keys()]) this.lose(shard);
    for (const supervisor of this.supervisors) supervisor.stop();
    this.members?.stop();
    this.cache.stop();
  }
}
