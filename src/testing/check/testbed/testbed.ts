import { kindsOf } from '../../../actors/definition/blueprint.js';
import type { ObjectActor } from '../../../actors/object/actor.js';
import type { KubeObject } from '../../../api/types.js';
import { chartStateOf } from '../../../chart/stored.js';
import { kindId } from '../../../kube/cache/cache.js';
import { wakes } from '../../../machines/wake.js';
import type { Server } from '../../memory/server.js';
import type { ModelServices } from '../../outside/model.js';
import type { Clock } from '../../simulation/clock.js';
import { Dice } from '../../simulation/dice.js';
import { World } from '../../simulation/world.js';
import { brokenInvariant } from '../laws/invariants.js';
import { mistakeOf } from '../laws/mistakes.js';
import { Unplayable, Violated } from '../laws/violation.js';
import { memberKindsOf, type Project } from '../project/project.js';
import type { Sample } from '../project/samples.js';
import type { Edit } from '../scenarios/scenario.js';
import { readState } from '../state/read.js';
import { type ClusterState, readinessOf, titleOfItem } from '../state/state.js';
import { Clusters } from './clusters.js';
import { ReplicaRunner } from './replica.js';
import { carrierFor, isPolling, MODEL, modelServices } from './services.js';
import { Traffic } from './traffic.js';
import { User } from './user.js';
import { Workloads } from './workloads.js';

interface TestbedOptions {
  /** Decides how long each request takes. */
  timing: number;
  /** Decides the time and the random numbers. */
  luck: number;
  startsEarlier: boolean;

  /** The servers of the member clusters, by name. */
  members: ReadonlyMap<string, Server>;
}

/** A timer within this may be overtaken by a request that has to be tried again, or overtake it. */
const NEAR_MS = 5000;
/** Each pause is four times the last, so these outlast most of a day. */
const POLLS = 9;
const MAX_ROUNDS = 200;

const hasTimer = ({ context }: ObjectActor): boolean => context.alarm?.wake === wakes.timer;

/** What one scenario is played on: the clusters, the operator, a user, and what a cluster does by itself. */
export class Testbed {
  readonly world: World;
  readonly clusters: Clusters;

  readonly replica: ReplicaRunner;
  readonly user: User;
  readonly workloads: Workloads;
  readonly traffic: Traffic;
  readonly services: ModelServices;
  /** The events that charts were sent. */
  readonly sent: { type: string; object: KubeObject }[] = [];
  /** As things stood when the operator was last at rest. */
  lastState: ClusterState = { items: [], readiness: new Map() };
  private logsRead = 0;

  constructor(
    clock: Clock,
    server: Server,
    private readonly project: Pick<Project, 'program' | 'earlier' | 'options' | 'operator' | 'answers'>,
    { timing, luck, startsEarlier, members }: TestbedOptions,
  ) {
    const { blueprints } = project.operator;
    const world = new World(clock, server, { seed: timing, recordStatuses: false });
    const clusters = new Clusters(server, members);
    const replica = new ReplicaRunner(world, project, luck, startsEarlier);
    const isFor = (object: Pick<KubeObject, 'apiVersion' | 'kind'>): boolean =>
      blueprints.some((it) => kindId(it.for) === kindId(object));
    this.world = world;
    this.clusters = clusters;

    this.replica = replica;
    this.user = new User(clusters, async (object, old) => (isFor(object) ? replica.admit(object, old) : object));
    this.workloads = new Workloads({
      clusters,
      answers: project.answers,
      makesPods: blueprints.some((it) =>
        [...kindsOf(it), ...memberKindsOf(it)].some((kind) => kindId(kind) === ' Pod'),
      ),
      isSpokenFor: (it) =>
        this.hasOwnStatus(it.object, it.cluster) || Boolean(this.user.wishes.get(titleOfItem(it))?.sample.status),
    });
    for (const [name, member] of members)
      world.attach(name, member).onSend = (request) => replica.isUp && this.traffic.sending(request, name);
    this.traffic = new Traffic({
      networks: world.networks,
      crash: () => replica.crash(),
      accuse: (error) => world.accuse(error),
      onWrite: () => this.checkInvariants(),
    });
    this.services = modelServices(new Dice(~luck));
    world.driverOf = (kind) =>
      this.services.driverOf(
        kind,
        carrierFor(this.traffic, () => replica.crash(), world.network.delay()),
      );
    for (const network of world.networks) network.endless = true;
    world.onSend = (request) => replica.isUp && this.traffic.sending(request);
  }

  create(title: string, sample: Sample, edits?: readonly Edit[]): Promise<string> {
    return this.user.create(title, sample, edits, !this.hasOwnStatus(sample.kind, sample.cluster));
  }

  /** The state of each chart. */
  chartStates(): string[] {
    return this.world.actors().flatMap((actor) => chartStateOf(actor.charted) ?? []);
  }

  /** Whether it is neither ready nor stalled. */
  isMoving(actor: ObjectActor): boolean {
    return /^(waiting|failing)$/.test(readinessOf(actor, []).state);
  }

  /** Whether one of these runs again by itself, or may be woken by a poll. */
  mayWake(actors: readonly ObjectActor[]): boolean {
    return this.replica.nextAlarm((it) => actors.includes(it)) < Infinity || actors.some(isPolling);
  }

  /** Of any chart. */
  get isTimerNear(): boolean {
    return this.replica.nextAlarm(hasTimer) < NEAR_MS;
  }

  get isTimerSet(): boolean {
    return this.replica.nextAlarm(hasTimer) < Infinity;
  }

  /** Lets time pass for those of the actors that look again by themselves, longer with each `round`. */
  poll(actors: readonly ObjectActor[], round: number): string | undefined {
    const alarm = this.replica.nextAlarm((it) => actors.includes(it) && !hasTimer(it));
    const pause = Math.min(alarm, actors.some(isPolling) ? MODEL.poll : Infinity);
    if (pause === Infinity) return undefined;
    this.world.clock.jump(Math.min(Math.max(pause, 1000 * 4 ** round), this.replica.nextAlarm(hasTimer)));
    return 'wait';
  }

  /**
   * Lets the operator and the collector work until neither has anything to do. Without `hold`, workloads start too, and
   * time passes for what waits. It returns early if the operator crashes.
   */
  async rest(hold: boolean): Promise<void> {
    const { world, clusters, replica, workloads, traffic, services, project } = this;
    for (let polls = 0, rounds = MAX_ROUNDS; rounds; rounds--) {
      await replica.start();
      await replica.rest();
      if (replica.hasCrashed) return;
      const changes = clusters.history.length;
      clusters.collect();
      if (clusters.history.length > changes) continue;
      this.checkReasons();
      if (hold) break;
      if (workloads.answer().length) continue;
      const waiting = world.actors().filter((actor) => this.isMoving(actor));
      if (polls === POLLS || !this.poll(waiting, polls++)) break;
    }
    const { blueprints } = project.operator;
    this.lastState = readState({ world, clusters, replica, traffic, services, blueprints });
  }

  private hasOwnStatus(object: Pick<KubeObject, 'apiVersion' | 'kind'>, cluster: string | undefined): boolean {
    return (
      !cluster && this.project.operator.blueprints.some((it) => it.writesStatus && kindId(it.for) === kindId(object))
    );
  }

  private checkInvariants(): void {
    const { world, replica, sent } = this;
    for (const blueprint of replica.isEarlier ? [] : this.project.operator.blueprints) {
      const violation = brokenInvariant(blueprint, world.storage, {
        sent,
        setup: replica.standIns.get(blueprint.name)?.value,
      });
      if (violation) world.accuse(new Violated(violation));
    }
  }

  /** An earlier version is not what is being checked. */
  private checkReasons(): void {
    const { world, replica } = this;
    const lines = world.logs.slice(this.logsRead);
    this.logsRead = world.logs.length;
    if (replica.isEarlier) return;
    for (const actor of world.actors()) {
      const { state, context } = actor;
      const isDeleted = actor.host.objectAt(actor.key)?.metadata.deletionTimestamp;
      // No code could bring back what is lost here, and the object says so.
      if (
        state === 'waiting' &&
        (context.reason === 'SecretLost' || (isDeleted && context.reason === 'CredentialsMissing'))
      )
        throw new Unplayable(context.message);
      const violation = mistakeOf(
        actor,
        replica.spy.thrown.get(`${actor.host.blueprint.name} ${actor.key}`),
        replica.lineOf,
      );
      if (violation) throw new Violated(violation);
    }
    const problem = lines.find(({ level, message }) => level === 'error' && / threw\b/.test(String(message)))?.message;
    const cause = 'Troupe only logs this, so the object does not say that anything is wrong.';
    if (problem) throw new Violated({ problem: String(problem), cause, key: String(problem) });
  }
}
