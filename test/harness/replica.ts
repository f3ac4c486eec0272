import { Supervisor } from '../../src/actors/controller/supervisor.js';
import { blueprintOf, seniorsOf } from '../../src/actors/definition/blueprint.js';
import { statusOf } from '../../src/actors/object/describe.js';
import { restartLimiter } from '../../src/actors/write/restart-limiter.js';
import { Tenure } from '../../src/leader/shards/tenure.js';
import { ClusterAccess } from '../../src/runtime/cluster.js';
import { ShardWorkload } from '../../src/runtime/workload.js';
import { Log } from '../../src/telemetry/log.js';

const ignore = () => {};
const METRICS = { addController: ignore, waited: ignore, ran: ignore, failovers: { inc: ignore } };

/** The real cache, supervisors and workload of one replica. The world hands it shards, where the Leases would. */
export class SimulatedReplica {
  readonly tenures = new Map<number, Tenure>();
  readonly cache;
  private readonly cluster;
  readonly supervisors;
  private readonly workload;
  private readonly stopping = new AbortController();

  constructor(
    readonly id: string,
    controllers,
    { client, logs, statuses, post, holds, traces, linger },
  ) {
    const sink = {
      enabled: (level) => level !== 'debug',
      write: (level, message, fields) => logs.push({ level, message, ...fields }),
    };
    const log = new Log(sink, () => ({ replica: id }));
    const cluster = new ClusterAccess(client, { watchNamespaces: [], leaseDuration: linger }, log);
    // The world judges each write by its tenure.
    cluster.gateFor = (tenure) => ({
      headers: { tenure },
      check: () => tenure.check(),
      uncertain: () => tenure.uncertain(),
    });
    const services = {
      cluster,
      log,
      post,
      holds,
      traces,
      metrics: METRICS,
      namespace: 'troupe-system',
      signal: this.stopping.signal,
      freshFor: 12_000,
      replicaId: () => id,
      announce: (actor) => statuses?.push(statusOf(actor, id)),
      restartTurn: restartLimiter(2),
    };
    const blueprints = controllers.map((it) => blueprintOf(it));
    this.cluster = cluster;
    this.cache = cluster.cache;
    this.supervisors = blueprints.map((it) => new Supervisor(it, services, seniorsOf(it, blueprints)));
    this.workload = new ShardWorkload({
      supervisors: this.supervisors,
      cluster,
      metrics: METRICS,
      group: 'troupe',
      log,
    });
  }

  async warmUp(shardCount: number, expected: number[]) {
    for (const supervisor of this.supervisors) await supervisor.prepare();
    this.cluster.division.divide(shardCount, expected);
    await this.cluster.warmUp();
    for (const supervisor of this.supervisors) supervisor.listen(shardCount);
  }

  take(shard: number, epoch: number, origin: string) {
    const writtenUntil = { fresh: 0, drained: performance.now(), abandoned: Infinity }[origin];
    const terms = { shard, epoch, origin, writtenUntil, member: this.id, level: 'epoch', safeAt: 0 };
    const tenure = new Tenure(
      terms,
      () => 0,
      () => Infinity,
    );
    this.tenures.set(shard, tenure);
    this.workload.acquired(tenure);
    return tenure;
  }

  open(tenure: Tenure) {
    tenure.openTo = 'all';
    this.workload.opened(tenure);
  }

  /** Resolves to whether all the shard's work has ended. */
  drain(shard: number): Promise<boolean> {
    return this.workload.drain(this.tenures.get(shard));
  }

  lose(shard: number) {
    const tenure = this.tenures.get(shard);
    this.tenures.delete(shard);
    tenure.end();
    this.workload.ended(tenure);
  }

  stop() {
    this.stopping.abort();
    for (const shard of [...this.tenures.keys()]) this.lose(shard);
    for (const supervisor of this.supervisors) supervisor.stop();
    this.cache.stop();
  }
}
