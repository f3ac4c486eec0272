import pLimit from 'p-limit';
import type { SetupContext } from '../../api/controller.js';
import { messageOf } from '../../api/errors.js';
import type { Kind } from '../../api/kind.js';
import type { KubeObject } from '../../api/types.js';
import type { ActorRequest } from '../../bus/protocol.js';
import { isUnderWay } from '../../bus/states.js';
import type { Tenure } from '../../leader/shards/tenure.js';
import type { Pace } from '../../machines/pace.js';
import type { Wake } from '../../machines/wake.js';
import type { Log } from '../../telemetry/log.js';
import { alwaysRedact } from '../../telemetry/redact.js';
import type { Blueprint } from '../definition/blueprint.js';
import { DeclaredKinds } from '../definition/declared-kinds.js';
import { type ActorHost, ObjectActor } from '../object/actor.js';
import { breathe } from '../time/breathe.js';
import { onClockStep } from '../time/clock-steps.js';
import { tearDown } from '../definition/teardown.js';
import { Hooks } from './hooks.js';
import { Intake } from './intake.js';
import { Mailbox } from './mailbox.js';
import { Registry } from './registry.js';
import { Router } from './router.js';
import { Runs } from './runs.js';
import type { Services } from './services.js';
import { HeldShards } from './shards.js';
import { Slots } from './slots.js';

/** After a takeover, what changed during it gets the API server to itself for this long. */
const HEAD_START_MS = 150;
/** Of each shard. What a busy holder has already dealt with looks like a change too, but is older than what it missed. */
const AHEAD_OF_BULK = 4;
const SLOW_SETUP_MS = 30_000;

/** One controller on one replica. It starts and ends actors as shards come and go, and carries out their effects. */
export class Supervisor {
  readonly actors: Registry;
  readonly slots: Slots<ObjectActor>;
  readonly log: Log;
  private readonly kinds: DeclaredKinds;
  private readonly shards: HeldShards;
  private readonly hooks: Hooks;
  private readonly intake: Intake;
  private readonly router: Router;
  private readonly runs: Runs;
  private readonly mailbox: Mailbox;
  private readonly host: ActorHost;
  private readonly pace: Pace;
  private setup: unknown;
  private isSetUp = false;
  private stopClockWatch: (() => void) | undefined;
  /** Shards whose actors are still being begun. */
  private beginning = 0;
  /** Shards take turns, since every loop that waits for the event loop makes each of its turns longer. */
  private readonly inTurn = pLimit(1);

  constructor(
    readonly blueprint: Blueprint,
    private readonly services: Services,
    /** Those that write the same status. Of all that have an object, the first by name writes its `Ready`. */
    private readonly peers: readonly Blueprint[] = [],
  ) {
    const { holds, freshFor, replicaId } = services;
    this.log = services.log.child({ controller: blueprint.name });
    this.kinds = new DeclaredKinds(blueprint, services.cluster.cache, services.cluster.division);
    this.actors = new Registry(blueprint.owns.length > 0 || Boolean(blueprint.clusters));
    this.shards = new HeldShards(blueprint, this.kinds);
    this.hooks = new Hooks(blueprint, this.log);
    this.slots = new Slots<ObjectActor>(blueprint.concurrency, (actor) => this.offerSlot(actor));
    const { log, kinds, actors, shards, hooks, slots } = this;
    this.intake = new Intake({
      blueprint,
      kinds,
      isHeld: (key) => Boolean(shards.tenureOf(key)),
      isUnderWay: (key) => isUnderWay(actors.get(key)),
      log,
    });
    const spawn = this.spawn.bind(this);
    this.router = new Router({ intake: this.intake, blueprint, kinds, actors, shards, hooks, holds, freshFor, spawn });
    const peerHooks = peers.map((peer) => new Hooks(peer, services.log.child({ controller: peer.name })));
    this.runs = new Runs({
      blueprint,
      kinds,
      services,
      backlog: slots,
      log,
      setup: () => this.setup,
      peersOn: (object) => peers.filter((_, index) => peerHooks[index]!.wouldWant(object)).map((it) => it.identity),
      filterFailure: (object) => hooks.filterFailure(object),
      onSettled: (key) => this.settled(key),
    });
    const { router, runs } = this;
    this.mailbox = new Mailbox({
      blueprint,
      kinds,
      shards,
      router,
      runs,
      holds,
      replicaId,
      clusters: services.clusters,
    });
    this.pace = { ...blueprint.backoff, resync: blueprint.spec.resync, revisits: !services.dryRun };
    this.host = {
      blueprint,
      askForSlot: (actor, priority) => slots.enqueue(actor, priority),
      leaveQueue: (actor) => slots.withdraw(actor),
      freeSlot: (actor) => slots.free(actor),
      startRun: (actor) => runs.start(actor),
      reportResult: (actor, result) => runs.report(actor, result),
      objectAt: (key) => (this.kinds.lacksBody(key) ? undefined : this.kinds.objectAt(key)),
      announce: services.announce,
      touched: (actor, topic, news) => router.touched(actor, topic, news),
      woken: services.traces && ((actor, wake) => services.traces!.woken(actor, wake)),
      ended: (actor) => this.ended(actor),
    };
    services.clusters?.onChild(blueprint.name, (ownerId, wake) => actors.owner(ownerId)?.wake(wake));
    services.metrics.addController(blueprint.name);
  }

  /** Whether some objects have yet to get their actor. */
  get starting(): boolean {
    return this.beginning > 0;
  }

  /** Whether some have yet to get their actor, or to hear of a change. */
  get behind(): boolean {
    return this.starting || this.router.busy;
  }

  async prepare(): Promise<void> {
    const { name, identity, for: kind } = this.blueprint;
    for (const senior of this.peers.filter((peer) => peer.identity < identity)) {
      this.log.warn(
        `${senior.name} writes the status of ${kind.kind} too. On an object that both have, Ready is ${senior.name}'s, ` +
          `and waits for ${name}'s condition troupe.dev/${identity}. Give one of them \`status: false\`, unless their filters are disjoint`,
      );
    }
    const warn = (): void => this.log.warn('setup has not returned yet, and the replica cannot start before it does');
    const timer = setInterval(warn, SLOW_SETUP_MS).unref();
    try {
      this.setup = await this.blueprint.spec.setup?.({ ...this.setupContext(), sensitive: alwaysRedact });
      this.isSetUp = true;
    } finally {
      clearInterval(timer);
    }
  }

  /** Call once the cache is warm. */
  listen(shardCount: number): void {
    this.shards.divide(shardCount);
    this.services.externals.shardCount = shardCount;
    this.router.listen();
    if (this.blueprint.chart) this.stopClockWatch = onClockStep(() => this.router.clockStepped(this.actors.values()));
    if (this.blueprint.sharded) return;
    const keys = this.kinds.objectInformers().flatMap(({ store }) => store.keys());
    void this.beginAll(keys, undefined);
  }

  acquire(tenure: Tenure): void {
    this.shards.add(tenure);
    this.services.externals.opened(tenure);
    void this.beginAll(this.shards.keysIn(tenure.shard), tenure);
  }

  /** The tenure may now admit this controller. */
  open(tenure: Tenure): void {
    this.services.externals.opened(tenure);
    if (tenure.terms.origin !== 'fresh') this.slots.holdBacklog(HEAD_START_MS);
    if (!this.shards.isOpen(tenure)) return;
    for (const actor of this.actors.inShard(tenure.shard)) {
      if (!actor.context.open) actor.step({ type: 'SHARD', open: true });
    }
  }

  /** Ends a shard's actors, and resolves when their work has. With `patiently`, outside calls are not cut short. */
  async release(tenure: Tenure, patiently: boolean): Promise<void> {
    const type = patiently && !this.blueprint.fenced ? 'DRAIN' : 'RELEASE';
    this.shards.delete(tenure);
    const actors = this.actors.inShard(tenure.shard);
    // These can start no run any more, and ending a hundred thousand at once would look like a freeze.
    const inTheirTurn = new Set(patiently ? actors.filter(({ run }) => !run) : []);
    for (const actor of actors) if (!inTheirTurn.has(actor)) actor.step({ type });
    const settled = this.runs.settled(tenure.shard);
    for (const actor of inTheirTurn) {
      await breathe();
      if (this.actors.get(actor.key) === actor) actor.step({ type });
    }
    await settled;
  }

  stop(): void {
    this.stopClockWatch?.();
    for (const actor of this.actors.values()) actor.step({ type: 'RELEASE' });
  }

  async tearDown(): Promise<void> {
    if (this.isSetUp) await tearDown(() => this.blueprint.spec.teardown?.(this.setup), this.log);
  }

  deliver(request: ActorRequest): Promise<unknown> {
    return this.mailbox.deliver(request);
  }

  mayHaveChildren(kind: Kind): boolean {
    return this.kinds.mayHaveChildren(kind);
  }

  /** The object has come to be held back, or has been let go. */
  holdChanged(key: string): void {
    this.router.holdChanged(key);
  }

  /** Whether this replica answers for the object, and knows it to be gone. */
  knowsGone(key: string, uid: string): boolean {
    return this.shards.covers(key) && this.kinds.canSee(key) && this.kinds.entryAt(key)?.object.metadata.uid !== uid;
  }

  /** Known only for an object that this replica answers for. */
  generationOf(key: string, uid: string): number | undefined {
    const metadata = this.shards.covers(key) ? this.host.objectAt(key)?.metadata : undefined;
    return metadata?.uid === uid ? metadata.generation : undefined;
  }

  private async beginAll(keys: string[], tenure: Tenure | undefined): Promise<void> {
    this.beginning++;
    for (const key of this.router.changedElsewhere(keys).slice(0, AHEAD_OF_BULK)) this.router.actorFor(key);
    const loading = tenure && this.intake.inBulk(keys);
    if (loading) await loading;
    await this.inTurn(async () => {
      for (const key of keys) {
        await breathe();
        if (tenure?.ended || this.services.signal.aborted) break;
        this.router.actorFor(key);
      }
    });
    this.beginning--;
  }

  private spawn(key: string, object: KubeObject | undefined, tenure: Tenure | undefined, wake: Wake): ObjectActor {
    const actor = new ObjectActor(this.host, key, object?.metadata.uid ?? '', tenure);
    const open = this.shards.isOpen(tenure);
    const lingering = this.runs.isInFlight(key);
    this.actors.add(actor);
    this.services.traces?.begun(actor, wake, object);
    actor.start({ pace: this.pace, wake, generation: object?.metadata.generation, open, lingering });
    return actor;
  }

  private offerSlot(actor: ObjectActor): boolean {
    // A tenure's deadline passes without an event.
    if (!this.shards.isOpen(actor.tenure)) {
      actor.step({ type: 'SHARD', open: false });
      return false;
    }
    const metadata = actor.uid ? this.kinds.objectAt(actor.key)?.metadata : undefined;
    const deleting = !metadata || Boolean(metadata.deletionTimestamp);
    this.services.metrics.waited(this.blueprint.name, Date.now() - actor.history.at(-1)!.time);
    this.router.caughtUp(actor);
    actor.step({ type: 'SLOT', deleting, generation: metadata?.generation });
    return true;
  }

  private settled(key: string): void {
    const actor = this.actors.get(key);
    if (actor?.context.lingering) actor.step({ type: 'SETTLED' });
  }

  private ended(actor: ObjectActor): void {
    const { key, uid, state, context } = actor;
    this.actors.delete(actor);
    this.router.caughtUp(actor);
    if (state === 'gone') {
      if (uid) this.hooks.gone(key, uid, { ...this.setupContext(), setup: this.setup });
      return;
    }
    for (const { type, ...letter } of context.inbox) {
      const request = { controller: this.blueprint.name, namespace: '', ...actor.ref, message: type, ...letter };
      this.services.post(this.blueprint.spec, { type: 'send', ...request }).catch((error: unknown) => {
        this.log.warn(`could not pass a ${type} message on to the next owner: ${messageOf(error)}`, { object: key });
      });
    }
  }

  private setupContext(): SetupContext<Record<string, unknown>> {
    const { namespace, signal, metrics } = this.services;
    return { options: this.blueprint.options, namespace, signal, metrics: metrics.own, log: this.log };
  }
}
