import { kindsOf } from '../../../actors/definition/blueprint.js';
import type { ObjectActor } from '../../../actors/object/actor.js';
import type { KubeObject } from '../../../api/types.js';
import { chartStateOf } from '../../../chart/stored.js';
import { kindId } from '../../../kube/cache/cache.js';
import { wakes } from '../../../machines/wake.js';
import type { Admin } from '../../memory/admin.js';
import type { Server } from '../../memory/server.js';
import type { ModelServices } from '../../outside/model.js';
import type { Clock } from '../../simulation/clock.js';
import { Dice } from '../../simulation/dice.js';
import { World } from '../../simulation/world.js';
import { brokenInvariant } from '../laws/invariants.js';
import { Broken, Unplayable } from '../laws/violation.js';
import { memberKindsOf, type Project } from '../project/project.js';
import type { Sample } from '../project/samples.js';
import type { Edit } from '../scenarios/scenario.js';
import { endOf } from '../state/read.js';
import { mistakeOf, standingOf } from '../state/readiness.js';
import { type End, titleOfItem } from '../state/state.js';
import { Clusters } from './clusters.js';
import { Driver } from './replica.js';
import { carrierFor, isPolling, MODEL, modelServices } from './services.js';
import { Traffic } from './traffic.js';
import { User } from './user.js';
import { Workloads } from './workloads.js';

export interface Setting {
  /** Decides how long each request takes. */
  timing: number;
  /** Decides the time and the random numbers. */
  luck: number;
  startsEarlier: boolean;
  /** The images that do not start. */
  failing: Set<string>;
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
export class Stage {
  readonly world: World;
  readonly clusters: Clusters;
  /** The home cluster's. */
  readonly admin: Admin;
  readonly driver: Driver;
  readonly user: User;
  readonly workloads: Workloads;
  readonly traffic: Traffic;
  readonly services: ModelServices;
  /** The events that charts were sent. */
  readonly sent: { type: string; object: KubeObject }[] = [];
  /** As things stood when the operator was last at rest. */
  lastEnd: End = { items: [], standings: new Map() };
  private logsRead = 0;

  constructor(
    clock: Clock,
    server: Server,
    private readonly project: Project,
    { timing, luck, startsEarlier, failing, members }: Setting,
  ) {
    const { blueprints } = project.operator;
    const world = new World(clock, server, { seed: timing, recordStatuses: false });
    const clusters = new Clusters(server, members);
    const driver = new Driver(world, project, luck, startsEarlier);
    const isFor = (object: Pick<KubeObject, 'apiVersion' | 'kind'>): boolean =>
      blueprints.some((it) => kindId(it.for) === kindId(object));
    this.world = world;
    this.clusters = clusters;
    this.admin = clusters.admin();
    this.driver = driver;
    this.user = new User(clusters, async (object, old) => (isFor(object) ? driver.admit(object, old) : object));
    this.workloads = new Workloads({
      clusters,
      failing,
      answers: project.answers,
      makesPods: blueprints.some((it) =>
        [...kindsOf(it), ...memberKindsOf(it)].some((kind) => kindId(kind) === ' Pod'),
      ),
      isSpokenFor: (it) =>
        this.hasOwnStatus(it.object, it.cluster) || Boolean(this.user.wishes.get(titleOfItem(it))?.sample.status),
    });
    for (const [name, member] of members)
      world.attach(name, member).onSend = (request) => driver.isUp && this.traffic.sending(request, name);
    this.traffic = new Traffic({
      networks: world.networks,
      crash: () => driver.crash(),
      accuse: (error) => world.accuse(error),
      onWrite: () => this.checkInvariants(),
    });
    this.services = modelServices(new Dice(~luck));
    world.driverOf = (kind) =>
      this.services.driverOf(
        kind,
        carrierFor(this.traffic, () => driver.crash(), world.network.delay()),
      );
    for (const network of world.networks) network.endless = true;
    world.onSend = (request) => driver.isUp && this.traffic.sending(request);
  }

  create(title: string, sample: Sample, edits?: readonly Edit[]): Promise<string> {
    return this.user.create(title, sample, edits, !this.hasOwnStatus(sample.kind, sample.cluster));
  }

  end(): End {
    const { world, clusters, driver, traffic, services } = this;
    return endOf({ world, clusters, driver, traffic, services, blueprints: this.project.operator.blueprints });
  }

  /** The state of each chart. */
  states(): string[] {
    return this.world.actors().flatMap((actor) => chartStateOf(actor.charted) ?? []);
  }

  /** Whether it is neither ready nor stalled. */
  isMoving(actor: ObjectActor): boolean {
    return /^(waiting|failing)$/.test(standingOf(actor, []).state);
  }

  /** Whether one of these runs again by itself, or may be woken by a poll. */
  mayWake(actors: readonly ObjectActor[]): boolean {
    return this.driver.nextAlarm((it) => actors.includes(it)) < Infinity || actors.some(isPolling);
  }

  /** Of any chart. */
  get isTimerNear(): boolean {
    return this.driver.nextAlarm(hasTimer) < NEAR_MS;
  }

  get isTimerSet(): boolean {
    return this.driver.nextAlarm(hasTimer) < Infinity;
  }

  /** Lets time pass for those of the actors that look again by themselves, longer with each `round`. */
  poll(actors: readonly ObjectActor[], round: number): string | undefined {
    const alarm = this.driver.nextAlarm((it) => actors.includes(it) && !hasTimer(it));
    const pause = Math.min(alarm, actors.some(isPolling) ? MODEL.poll : Infinity);
    if (pause === Infinity) return undefined;
    this.world.clock.jump(Math.min(Math.max(pause, 1000 * 4 ** round), this.driver.nextAlarm(hasTimer)));
    return 'wait';
  }

  /**
   * Lets the operator and the collector work until neither has anything to do. Without `hold`, workloads start too, and
   * time passes for what waits. It returns early if the operator crashes.
   */
  async rest(hold: boolean): Promise<void> {
    const { world, clusters, driver, workloads } = this;
    for (let polls = 0, rounds = MAX_ROUNDS; rounds; rounds--) {
      await driver.start();
      await driver.rest();
      if (driver.hasCrashed) return;
      const changes = clusters.history.length;
      clusters.collect();
      if (clusters.history.length > changes) continue;
      this.checkReasons();
      if (hold) break;
      if (workloads.answer().length) continue;
      const waiting = world.actors().filter((actor) => this.isMoving(actor));
      if (polls === POLLS || !this.poll(waiting, polls++)) break;
    }
    this.lastEnd = this.end();
  }

  private hasOwnStatus(object: Pick<KubeObject, 'apiVersion' | 'kind'>, cluster: string | undefined): boolean {
    return (
      !cluster && this.project.operator.blueprints.some((it) => it.writesStatus && kindId(it.for) === kindId(object))
    );
  }

  private checkInvariants(): void {
    const { world, driver, sent } = this;
    for (const blueprint of driver.isEarlier ? [] : this.project.operator.blueprints) {
      const breach = brokenInvariant(blueprint, world.storage, {
        sent,
        setup: driver.standIns.get(blueprint.name)?.value,
      });
      if (breach) world.accuse(new Broken(breach));
    }
  }

  /** An earlier version is not what is being checked. */
  private checkReasons(): void {
    const { world, driver } = this;
    const lines = world.logs.slice(this.logsRead);
    this.logsRead = world.logs.length;
    if (driver.isEarlier) return;
    for (const actor of world.actors()) {
      const { state, context } = actor;
      const isDeleted = actor.host.objectAt(actor.key)?.metadata.deletionTimestamp;
      // No code could bring back what is lost here, and the object says so.
      if (
        state === 'waiting' &&
        (context.reason === 'SecretLost' || (isDeleted && context.reason === 'CredentialsMissing'))
      )
        throw new Unplayable(context.message);
      const breach = mistakeOf(
        actor,
        driver.witness.thrown.get(`${actor.host.blueprint.name} ${actor.key}`),
        driver.lineOf,
      );
      if (breach) throw new Broken(breach);
    }
    const problem = lines.find(({ level, message }) => level === 'error' && / threw\b/.test(String(message)))?.message;
    const cause = 'Troupe only logs this, so the object does not say that anything is wrong.';
    if (problem) throw new Broken({ problem: String(problem), cause, key: String(problem) });
  }
}
