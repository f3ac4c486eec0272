import type { Services } from '../actors/controller/services.js';
import { Supervisor } from '../actors/controller/supervisor.js';
import { peersOf } from '../actors/definition/blueprint.js';
import type { Externals } from '../actors/external/externals.js';
import type { ObjectActor } from '../actors/object/actor.js';
import type { WriteSummary } from '../actors/loops/write-loops.js';
import type { DryRunListener } from '../actors/write/dry-run-writer.js';
import { restartLimiter } from '../actors/write/restart-limiter.js';
import type { Post } from '../actors/ports.js';
import { breathe } from '../actors/time/breathe.js';
import { isServed } from '../admission/hooks.js';
import { Withdrawal } from '../admission/rollout/withdrawal.js';
import { Webhooks } from '../admission/webhooks.js';
import { messageOf, UsageError } from '../api/errors.js';
import type { MemberPhase } from '../api/member.js';
import { Bus } from '../bus/connection.js';
import type { ReplicaInfo } from '../bus/protocol.js';
import { KubeClient } from '../kube/client/client.js';
import { dryRunTenure } from '../leader/shards/tenure.js';
import type { Log } from '../telemetry/log.js';
import { Metrics } from '../telemetry/metrics.js';
import { traceRequest } from '../telemetry/trace-request.js';
import { version } from '../telemetry/version.js';
import { StrikeHolds } from './blockers/holds.js';
import { startWatchdog, type Watchdog } from './blockers/watchdog.js';
import { ClusterAccess } from './cluster.js';
import { Fleet } from './clusters/fleet.js';
import { Footprints } from './installation/footprints.js';
import { addGauges } from './gauges.js';
import { ReplicaIdentity } from './identity.js';
import { joinGroup, type Membership } from './membership.js';
import { controllersOf, type Operator } from './operator.js';
import { externalsFor, loadSealKey, ownsExternals } from './outside.js';
import { replicaGrants } from './installation/permissions.js';
import { checkPermissions, whoAmI } from './installation/preflight.js';
import { serveProbes } from './probes.js';
import type { Settings } from './settings.js';
import { NatsServices } from './nats/services.js';
import { Tracing } from './tracing.js';
import { ShardWorkload } from './workload.js';

/** One process's controllers, cluster, membership and NATS connection, wired together. */
export class Replica {
  readonly supervisors: readonly Supervisor[];
  /** Resolves when the replica is first active. Rejects if it fails or is stopped before that. */
  readonly ready: Promise<void>;
  /** Rejects if the replica cannot go on, and resolves once it has left its group on being stopped. */
  readonly ended: Promise<void>;
  private readonly metrics = new Metrics();
  private readonly holds: StrikeHolds;
  private readonly externals: Externals;
  private readonly fleet: Fleet | undefined;
  private readonly workload: ShardWorkload;
  private readonly bus: Bus | undefined;
  private readonly nats: NatsServices | undefined;
  private readonly tracing: Tracing | undefined;
  private readonly webhooks: Webhooks | undefined;
  private readonly withdrawal: Withdrawal | undefined;
  private readonly footprints: Footprints;
  private readonly stopping = new AbortController();
  private membership: Membership | undefined;
  private watchdog: Watchdog | undefined;
  private closeProbes: (() => void) | undefined;
  private phase: MemberPhase = 'joining';
  private becomeReady!: () => void;
  private end!: () => void;
  private fail!: (error: unknown) => void;
  private starting: Promise<unknown> | undefined;
  private stopped: Promise<void> | undefined;

  constructor(
    private readonly settings: Settings,
    private readonly operator: Operator,
    private readonly cluster: ClusterAccess,
    private readonly identity: ReplicaIdentity,
    private readonly dryRun?: DryRunListener,
  ) {
    const { group, namespace, nats } = settings;
    const { blueprints, admission } = operator;
    const { client, cache } = cluster;
    const { log, replicaId } = identity;
    const { metrics } = this;
    const info = (): ReplicaInfo => this.info();
    this.ended = new Promise((resolve, reject) => {
      this.end = resolve;
      this.fail = reject;
    });
    this.ready = new Promise((resolve, reject) => {
      this.becomeReady = resolve;
      this.ended.then(() => reject(new Error('the replica was stopped')), reject);
    });
    this.ready.catch(() => undefined);

    const { host } = client.credentials.server;
    client.identity.onReply = (method, code) => metrics.requests.inc({ code, method, host });
    client.identity.member = replicaId;
    client.warnWith((text) => log.warn(text));
    this.holds = new StrikeHolds({
      client,
      namespace,
      log,
      replicaId,
      onChange: ({ controller, key }) => this.supervisorOf(controller)?.holdChanged(key),
      knowsGone: ({ controller, key, uid }) => this.supervisorOf(controller)?.knowsGone(key, uid) ?? false,
      generationOf: ({ controller, key, uid }) => this.supervisorOf(controller)?.generationOf(key, uid),
    });
    const bus = nats && !dryRun ? new Bus(typeof nats === 'string' ? { servers: nats } : nats) : undefined;
    this.bus = bus;
    this.tracing = Tracing.ifWanted({ bus, group, log, replicaId });
    if (this.tracing) client.identity.trace = traceRequest;
    const traces = this.tracing?.traces;
    this.externals = externalsFor({ blueprints, bus, group, traces, replicaId, metrics, log, isDry: Boolean(dryRun) });
    this.fleet = Fleet.ifWanted({
      settings,
      home: cluster,
      blueprints,
      membership: () => this.membership,
      metrics,
      log,
    });
    const services = this.services();
    const supervisors = blueprints.map((it) => new Supervisor(it, services, peersOf(it, blueprints)));
    this.supervisors = supervisors;
    this.footprints = new Footprints({ ...settings, client, running: supervisors, log });
    if (isServed(admission) && !dryRun) {
      this.webhooks = new Webhooks({
        admission,
        settings,
        cache,
        metrics,
        log,
        memberId: replicaId,
        tracer: this.tracing?.tracer,
      });
    } else if (!dryRun && (settings.httpAddr || blueprints.some(({ sharded }) => sharded))) {
      // One with neither probes nor shards is a library in another program, and replaces no replica.
      this.withdrawal = new Withdrawal({ admission, site: settings, client, log, memberId: replicaId });
    }

    const shardCount = (): number => this.membership?.shardCount ?? 0;
    this.nats = bus && new NatsServices({ bus, settings, identity, supervisors, metrics, shardCount, info });
    const [{ messenger, announcer } = {}, members] = [this.nats, this.fleet?.clusters];
    this.workload = new ShardWorkload({ supervisors, cluster, members, metrics, announcer, messenger, group, log });
    addGauges({ metrics, supervisors, cache, bus, info });
  }

  /** A replica of the cluster that the settings lead to. */
  static async load(settings: Settings, operator: Operator, dryRun?: DryRunListener): Promise<Replica> {
    const identity = new ReplicaIdentity(settings);
    const cluster = new ClusterAccess(await KubeClient.load(settings), settings, identity.log);
    return new Replica(settings, operator, cluster, identity, dryRun);
  }

  get log(): Log {
    return this.identity.log;
  }

  /** The member's id, which changes when it rejoins. */
  get id(): string {
    return this.identity.replicaId();
  }

  /** Whether it runs all that the plan gives it, and no shard is without a holder. */
  get hasItsShards(): boolean {
    return this.membership?.member.settled ?? true;
  }

  /** Resolves once the replica is under way; `ready` tells when it is active. */
  start(): Promise<void> {
    const started = this.open();
    this.starting = started.catch(this.fail);
    return started;
  }

  /** Drains and releases the shards, then closes everything. */
  stop(): Promise<void> {
    return (this.stopped ??= this.close());
  }

  private services(): Services {
    const { cluster, externals, log, metrics, holds, dryRun, settings } = this;
    return {
      cluster,
      externals,
      clusters: this.fleet?.clusters,
      log,
      metrics,
      holds,
      dryRun,
      replicaId: this.identity.replicaId,
      traces: this.tracing?.traces,
      namespace: settings.namespace,
      signal: this.stopping.signal,
      freshFor: settings.leaseDuration * 1.2,
      announce: (...args) => this.announce(...args),
      restartTurn: restartLimiter(settings.restartsPerSecond),
      post: (...args) => this.post(...args),
    };
  }

  private supervisorOf(controller: string): Supervisor | undefined {
    return this.supervisors.find(({ blueprint }) => blueprint.name === controller);
  }

  private info(): ReplicaInfo {
    return {
      replica: this.id,
      firstId: this.id === this.identity.firstId ? undefined : this.identity.firstId,
      version,
      phase: this.phase,
      fence: this.cluster.fence?.state ?? 'off',
      fenceProblem: this.cluster.fence?.problem || undefined,
      apiOutage: this.cluster.contact.outage,
      history: this.nats?.announcer.history,
      ...controllersOf(this.operator),
      stranded: this.footprints.stranded.length ? [...this.footprints.stranded] : undefined,
      clusters: this.fleet?.clusters.info(),
      shardCount: this.membership?.shardCount ?? 0,
      shards: [...this.workload.held.keys()]
        .map(({ shard, epoch }) => ({ shard, epoch }))
        .sort((a, b) => a.shard - b.shard),
    };
  }

  private async open(): Promise<void> {
    const { settings, log, supervisors, webhooks } = this;
    const { blueprints } = this.operator;
    const { client } = this.cluster;
    const { httpAddr } = settings;
    await this.tracing?.start();
    if (httpAddr) {
      const state = { isActive: () => this.phase === 'active', servesWebhooks: webhooks && (() => webhooks.isReady()) };
      const server = await serveProbes(httpAddr, state, this.metrics, log);
      this.closeProbes = () => server.close().closeAllConnections();
    }
    const joins = !this.dryRun && supervisors.some(({ blueprint }) => blueprint.sharded);
    const user = await this.cluster.contact.follow(whoAmI(client, log, this.stopping.signal));
    const fix = 'troupe manifests (with the same flags) | kubectl apply --server-side -f -';
    await checkPermissions(
      client,
      user,
      replicaGrants(this.operator, settings, { joins, serves: Boolean(webhooks) }),
      fix,
    );
    if (blueprints.some(ownsExternals)) this.externals.sealKey = await loadSealKey(client, settings, joins);
    await (webhooks ?? this.withdrawal)?.start(user);
    for (const supervisor of supervisors) {
      await supervisor.prepare().catch((cause: unknown) => {
        throw new UsageError(`the setup of ${supervisor.blueprint.name} failed: ${messageOf(cause)}`, { cause });
      });
    }
    if (joins) await this.join(user);
    else this.warmUp(1).then(() => this.runAlone(), this.fail);
  }

  private async join(user: string): Promise<void> {
    const { settings, cluster, bus, log, workload } = this;
    const { controllers } = this.info();
    this.watchdog = startWatchdog(settings, cluster.client.credentials.target, controllers, log);
    this.watchdog.follow(this.id);
    this.membership = await joinGroup({
      settings,
      cluster,
      bus,
      log,
      user,
      workload,
      floorElsewhere: (shard) => this.fleet?.floor(shard) ?? 0,
      id: this.identity.firstId,
      blueprints: this.operator.blueprints,
      onExpected: (shardCount, shards) => settings.wholeCache || cluster.division.expect(shardCount, shards),
      warmUp: (shardCount) => this.warmUp(shardCount).then(() => void this.footprints.keep()),
      onPhase: (phase) => this.entered(phase),
      onLost: () => this.metrics.rejoins.inc(),
      onFatal: this.fail,
      inspect: (chart, shard) => this.nats?.inspection.followChart(chart, shard),
    });
    this.identity.member = this.membership.member;
    this.holds.follow(this.membership.leases);
  }

  private async warmUp(shardCount: number): Promise<void> {
    // Its lists may need its own conversions.
    await (this.webhooks?.ready ?? this.withdrawal?.withdraw());
    await this.cluster.warmUp();
    this.webhooks?.cacheIsWarm();
    await this.fleet?.start({ renews: !this.dryRun });
    for (const supervisor of this.supervisors) {
      await breathe();
      supervisor.listen(shardCount);
      if (!supervisor.blueprint.sharded) this.nats?.messenger.answerFor(supervisor.blueprint.name);
    }
  }

  /** A replica that cannot write needs no Lease. In a dry run it stands in for the holder of every shard. */
  private runAlone(): void {
    this.entered('active');
    if (this.dryRun) this.workload.acquired(dryRunTenure(this.id));
  }

  private entered(phase: MemberPhase): void {
    this.phase = phase;
    this.watchdog?.follow(this.id);
    this.log.info(phase, phase === 'active' ? { controllers: this.info().controllers.join(), version } : {});
    if (phase === 'active') this.becomeReady();
  }

  private async close(): Promise<void> {
    if (!this.membership) this.stopping.abort();
    this.footprints.stop();
    const handOver = async (): Promise<void> => {
      await this.starting;
      await this.holds.stop();
      await this.membership?.leave();
    };
    await Promise.all([this.webhooks?.leave(), handOver()]);
    this.stopping.abort();
    this.end();
    for (const supervisor of this.supervisors) supervisor.stop();
    await this.nats?.messenger.flush();
    this.watchdog?.stop();
    await Promise.all([
      (this.webhooks ?? this.withdrawal)?.stop(),
      ...this.supervisors.map((supervisor) => supervisor.tearDown()),
    ]);
    this.fleet?.stop();
    this.cluster.cache.stop();
    this.closeProbes?.();
    this.cluster.client.close();
    await this.tracing?.stop();
    await Promise.all([this.nats?.announcer.close(), this.bus?.close()]);
  }

  private async post(...[to, request, signal]: Parameters<Post>): Promise<unknown> {
    if (this.nats) return this.nats.messenger.post(to, request, signal);
    if (this.dryRun && request.type === 'send') return undefined;
    throw new Error(`cannot ${request.type} ${request.message}: messages between actors need NATS; pass --nats`);
  }

  private announce(actor: ObjectActor, event: string, writes: readonly WriteSummary[]): void {
    const { host, key, state, context } = actor;
    if (this.log.sink.enabled('debug')) {
      this.log.debug(state, {
        controller: host.blueprint.name,
        object: key,
        reason: context.reason,
        cause: context.wake.cause,
      });
    }
    this.nats?.announce(actor, event, writes);
  }
}
