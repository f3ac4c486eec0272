import type { KubeObject } from '../../api/types.js';
import type { Backlog } from '../../kube/cache/prefetch.js';
import { refOf } from '../../kube/objects/paths.js';
import type { Result } from '../../machines/object-context.js';
import { isFailure } from '../../machines/pace.js';
import { wakes } from '../../machines/wake.js';
import type { Log } from '../../telemetry/log.js';
import type { ReconcileResult } from '../../telemetry/metrics.js';
import { MemberAccess } from '../clusters/access.js';
import { type Blueprint, externalsOf } from '../definition/blueprint.js';
import type { DeclaredKinds } from '../definition/declared-kinds.js';
import { Follower } from '../external/follower.js';
import { recordKeyOf } from '../external/record.js';
import { rivalOf } from '../external/rivals.js';
import type { ActiveRun, ObjectActor } from '../object/actor.js';
import { DryRunWriter } from '../write/dry-run-writer.js';
import { CacheReader } from '../read/reader.js';
import { Reporting } from '../write/reports.js';
import { ClusterWriter } from '../write/writer.js';
import { answer } from '../run/ctx/answer.js';
import type { Observer, Outside, RunInput } from '../ports.js';
import { run } from '../run/run.js';
import { Lifetime } from '../time/lifetime.js';
import { newOrigin, type Origin } from '../definition/origin.js';
import { UnannouncedWrites } from './unannounced.js';
import type { Services } from './services.js';
import type { RunTrace } from './traces.js';

interface Needs {
  blueprint: Blueprint;
  kinds: DeclaredKinds;
  services: Services;
  backlog: Backlog;
  log: Log;
  /** What the controller's `setup` returned. */
  setup(): unknown;
  /** The identities of the other controllers that write this object's status. */
  peersOn(object: KubeObject): string[];
  filterFailure(object: KubeObject): RunInput['stalled'];
  /** Nothing is in flight for this name any more. */
  onSettled(key: string): void;
}

function metricOf({ verdict, requeueIn }: Result): ReconcileResult {
  if (isFailure(verdict)) return verdict.type === 'stale' ? 'requeue' : 'error';
  return requeueIn < Infinity ? 'requeue_after' : 'success';
}

/** In a function of its own, so that it keeps nothing of a run alive. */
function followerOf(actor: ObjectActor): Follower {
  return new Follower((wake) => actor.wake(wake));
}

/** Gives one controller's runs their ports, and knows what is in flight, even after its actor has ended. */
export class Runs {
  /** By the object's key. */
  private readonly inFlight = new Map<string, { shard: number | undefined; settled: Promise<void> }>();
  private readonly reporting: Reporting;
  private readonly hasExternals: boolean;
  private readonly recordKey: string;

  constructor(private readonly needs: Needs) {
    const { blueprint, services } = needs;
    this.reporting = new Reporting(blueprint.name, blueprint.for, services.cluster.cache.client, services.replicaId);
    this.hasExternals = externalsOf(blueprint).length > 0;
    this.recordKey = recordKeyOf(blueprint.identity);
  }

  isInFlight(key: string): boolean {
    return this.inFlight.has(key);
  }

  async settled(shard: number): Promise<void> {
    await Promise.all([...this.inFlight.values()].filter((it) => it.shard === shard).map((it) => it.settled));
  }

  start(actor: ObjectActor): ActiveRun {
    const { blueprint, kinds, services, log, onSettled } = this.needs;
    const { key, uid, tenure } = actor;
    let traced: RunTrace | undefined;
    const origin = newOrigin(
      blueprint.name,
      key,
      uid,
      log,
      (it) => (traced = services.traces?.startRun(actor, it))?.trace,
    );
    origin.generation = kinds.objectAt(key)?.metadata.generation;
    const lifetime = new Lifetime(() => tenure?.check());
    const reader = new CacheReader(kinds, actor, actor, this.needs.backlog);
    const writer = this.writerFor(actor, reader, origin, lifetime);
    const unannounced = new UnannouncedWrites(writer.log);
    const active: ActiveRun = {
      topics: reader.topics,
      written: writer.versions,
      startedAt: performance.now(),
      logFields: origin.trace?.logFields,
      takeWrites: () => unannounced.take(),
      cancel: (reason) => lifetime.end(reason),
    };
    const observer: Observer = {
      machineEntered(step) {
        traced?.entered(step);
        actor.step({ type: 'STEP', step });
      },
      restarting: (message) => actor.step({ type: 'RESTART', message }),
      waitsOutside: () => actor.host.freeSlot(actor),
      wroteOutside: (write) => unannounced.add(write),
      usedLate(error) {
        if (actor.lateUse) return;
        actor.lateUse = error;
        actor.wake(wakes.reconsider);
      },
    };
    const outside = this.outsideFor(actor, origin);
    const members =
      blueprint.clusters &&
      new MemberAccess({
        registry: services.clusters!,
        controller: blueprint.name,
        ownerId: actor.ownerId,
        tenure: tenure!,
        freeSlot: observer.waitsOutside,
        reader,
        writer,
        lifetime,
      });
    const ports = { members, outside, reader, writer, observer, origin, lifetime, post: services.post };
    const start = (): Promise<Result> => run(this.inputOf(actor), ports);
    const settled = (origin.trace?.within(start) ?? start()).then(async (result) => {
      traced?.end(result);
      actor.step({ type: 'RESULT', result, time: Date.now(), jitter: Math.random() });
      if (result.inFlight) await result.inFlight;
      this.inFlight.delete(key);
      onSettled(key);
    });
    this.inFlight.set(key, { shard: tenure?.shard, settled });
    return active;
  }

  /** Logs and counts a run that has ended. */
  report({ key, context, history, run: active }: ObjectActor, result: Result): void {
    const { blueprint, services, log } = this.needs;
    const { type, reason, message, isDeferred } = result.verdict;
    services.metrics.ran(blueprint.name, metricOf(result), performance.now() - active!.startedAt);
    const about = { object: key, ...active!.logFields };
    if (type === 'stale' || isDeferred) log.debug(`running again: ${message}`, about);
    if (type === 'failed') log.warn(`failed: ${message}`, { ...about, reason, attempt: context.attempt });
    if ((type !== 'waits' && type !== 'stalled') || reason === 'AwaitingService' || reason === 'AwaitingCluster')
      return;
    const last = history.findLast(({ state }) => state === 'waiting' || state === 'ready');
    if (last?.reason !== reason) log[type === 'stalled' ? 'warn' : 'info'](`waiting: ${message}`, { ...about, reason });
  }

  /** Calls an `answer` handler, beside any run. Its reads wake nobody. */
  async answer(actor: ObjectActor, message: string, input: unknown, traceparent?: string): Promise<unknown> {
    const { blueprint, kinds, services, log, setup } = this.needs;
    const watcher = { touched: (): void => undefined };
    const reader = new CacheReader(kinds, actor, watcher);
    const question = { blueprint, setup: setup(), object: kinds.objectAt(actor.key)!, message, input };
    const origin = newOrigin(blueprint.name, actor.key, actor.uid, log, (redactor) =>
      services.traces?.startAnswer(blueprint.name, message, traceparent, redactor),
    );
    origin.generation = question.object.metadata.generation;
    const ask = (): Promise<unknown> => answer(question, reader, origin);
    try {
      return await (origin.trace?.around({ 'troupe.object': actor.key }, ask) ?? ask());
    } finally {
      reader.close();
      for (const topic of reader.topics.keys()) topic.unwatch(watcher);
    }
  }

  private inputOf({ key, uid, ownerId, tenure, context, lateUse }: ObjectActor): RunInput {
    const { blueprint, kinds, services, setup, peersOn, filterFailure } = this.needs;
    const object = uid ? kinds.objectAt(key) : undefined;
    const heldBack = services.holds.reasonFor(blueprint.name, uid);
    return {
      blueprint,
      setup: setup(),
      ownerId,
      namespace: refOf(key).namespace ?? services.namespace,
      object,
      wake: context.wake,
      attempt: context.attempt,
      epoch: tenure?.epoch ?? 0,
      inbox: context.inbox,
      memory: context.memory ?? {},
      peers: object ? peersOn(object) : [],
      stalled: heldBack === undefined ? object && filterFailure(object) : { reason: 'HeldBack', message: heldBack },
      lateUse: object?.metadata.deletionTimestamp ? undefined : lateUse,
    };
  }

  private outsideFor(actor: ObjectActor, origin: Origin): Outside | undefined {
    const { blueprint, kinds, services } = this.needs;
    const { externals, dryRun } = services;
    const hasRecord = kinds.entryAt(actor.key)?.object.metadata.annotations?.[this.recordKey] !== undefined;
    if (!this.hasExternals && !(hasRecord && blueprint.sharded)) return undefined;
    return {
      externals,
      follower: (actor.follower ??= followerOf(actor)),
      rivalOf: (claim) => rivalOf({ blueprint, kinds, sealKey: externals.sealKey }, actor.key, claim),
      dryRun: dryRun && ((write) => dryRun(write, origin)),
    };
  }

  private writerFor(actor: ObjectActor, reader: CacheReader, origin: Origin, lifetime: Lifetime): ClusterWriter {
    const { cluster, restartTurn, dryRun } = this.needs.services;
    const { reporting } = this;
    const gate = actor.tenure && cluster.gateFor(actor.tenure);
    const needs = {
      cache: cluster.cache,
      gate,
      identity: this.needs.blueprint.identity,
      lifetime,
      origin,
      reader,
      reads: reader,
      restartTurn,
      reporting,
      heard: () => actor.context.heard,
    };
    return dryRun ? new DryRunWriter(needs, dryRun) : new ClusterWriter(needs);
  }
}
