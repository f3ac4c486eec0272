import { OWNER_LABEL, ownerIdOf } from '../../api/identity.js';
import type { KubeObject } from '../../api/types.js';
import { hasNewSpec, type Stub } from '../../kube/cache/entry.js';
import { keyOf, refOf, titleOf } from '../../kube/objects/paths.js';
import type { Informer } from '../../kube/cache/informer.js';
import type { StoreChange } from '../../kube/cache/store.js';
import type { News } from '../../kube/cache/topics.js';
import type { Tenure } from '../../leader/shards/tenure.js';
import { type Wake, wakes } from '../../machines/wake.js';
import type { Blueprint } from '../definition/blueprint.js';
import type { DeclaredKinds } from '../definition/declared-kinds.js';
import { labelOnlyOwner, ownerOf, ownerRefOf } from '../definition/ownership.js';
import { differsOnlyInEvents } from '../run/chart/news.js';
import type { ObjectActor } from '../object/actor.js';
import { hasPeerNews } from '../report/status.js';
import { isLetGo } from '../report/terminating.js';
import { breathe } from '../time/breathe.js';
import { causeOf, intentOf } from './changes.js';
import { Recent } from './recent.js';
import { reactionTo, type Topic, versionOf } from '../read/tracking.js';
import type { Hooks } from './hooks.js';
import type { Intake } from './intake.js';
import type { Registry } from './registry.js';
import type { Holds } from './services.js';
import type { HeldShards } from './shards.js';

/** A change that more actors than this read is bulk work. */
const FAN_OUT = 32;
const FILTERED = { type: 'RELEASE', reason: 'Filtered' } as const;

interface Needs {
  blueprint: Blueprint;
  kinds: DeclaredKinds;
  actors: Pick<Registry, 'get' | 'owner'>;
  shards: Pick<HeldShards, 'tenureOf' | 'covers'>;
  hooks: Pick<Hooks, 'wants' | 'isWorthARun'>;
  intake: Pick<Intake, 'atOnce'>;
  holds: Holds;
  /** For how many milliseconds a change to an object elsewhere counts as fresh after a takeover. */
  freshFor: number;
  /** `object` is unset for one that is gone and has left children behind. */
  spawn(key: string, object: KubeObject | undefined, tenure: Tenure | undefined, wake: Wake): ObjectActor;
}

/** Turns changes in the cache into actors, and into events for them. */
export class Router {
  /** Whether a fan-out is under way. */
  busy = false;
  /** What has changed in shards that are elsewhere: keys, and the owner ids of children. */
  private readonly recent: Recent;
  /** The resting actors that a fan-out has yet to reach. */
  private readonly toWake = new Map<ObjectActor, Wake>();

  constructor(private readonly needs: Needs) {
    this.recent = new Recent(needs.freshFor);
  }

  /** Call once the cache is warm. */
  listen(): void {
    const { kinds } = this.needs;
    for (const informer of kinds.objectInformers()) informer.listeners.push((change) => this.objectChanged(change));
    for (const informer of kinds.childInformers()) {
      informer.listeners.push((change) => this.childChanged(informer, change));
      kinds.keysByOwner(informer);
    }
  }

  /** Those of the objects that changed while they were elsewhere: the latest first, then any that only a status tells of. */
  changedElsewhere(keys: readonly string[]): string[] {
    const behind = keys.filter((key) => this.needs.kinds.isBehind(key));
    return [...new Set([...this.recent.among(keys), ...behind])];
  }

  /**
   * The object's actor, begun now if it is due one. Without a `wake`, the cause is the takeover.
   * If the cache lacks the object's body, it is fetched, and the actor is begun then.
   */
  actorFor(key: string, wake?: Wake): ObjectActor | undefined {
    const { blueprint, kinds, actors, shards, intake, spawn } = this.needs;
    const existing = actors.get(key);
    if (existing) return existing;
    const tenure = shards.tenureOf(key);
    if (blueprint.sharded && !tenure) return undefined;
    if (kinds.lacksBody(key)) return void intake.atOnce(key).then(() => this.actorFor(key, wake));
    const object = kinds.objectAt(key);
    if (object ? !this.wants(object) : !this.hasOrphans(key)) return undefined;
    const first = wake ?? this.takeoverOf(key, object);
    return spawn(key, object, tenure, object ? first : { ...wakes.deleted, priority: first.priority });
  }

  touched(actor: ObjectActor, topic: Topic, news: News): void {
    // A run that has not read it yet will see the change anyway.
    const by = actor.run ? actor.run.topics.get(topic) : this.isChild(actor, topic, news) ? 'runtime' : 'controller';
    if (!by) return;
    const bulk = topic.audience > FAN_OUT;
    const wake = reactionTo(
      by === 'runtime' ? 'child' : 'dependency',
      topic.source,
      news,
      bulk ? 'backlog' : 'related',
    );
    if (!bulk || actor.run) return actor.wake(wake);
    actor.host.woken?.(actor, wake);
    if (!this.toWake.has(actor)) this.toWake.set(actor, wake);
    if (!this.busy) void this.fanOut();
  }

  /** The actors that wait for a deadline work out again how far it is. */
  clockStepped(actors: Iterable<ObjectActor>): void {
    for (const actor of actors) {
      if (actor.context.alarm?.wake === wakes.timer && !this.toWake.has(actor)) this.toWake.set(actor, wakes.clockStep);
    }
    if (!this.busy) void this.fanOut();
  }

  /** While it was held back, an object had an actor without being asked its `filter`. */
  holdChanged(key: string): void {
    const entry = this.needs.kinds.entryAt(key);
    if (!entry?.whole) return;
    if (this.wants(entry.object)) this.actorFor(key)?.wake(wakes.reconsider);
    else this.needs.actors.get(key)?.step(FILTERED);
  }

  /** The actor has begun a run, which sees every change so far, or has ended. */
  caughtUp(actor: ObjectActor): void {
    this.toWake.delete(actor);
  }

  /** In slices, since waking a hundred thousand actors at once would cost the replica its Lease. */
  private async fanOut(): Promise<void> {
    this.busy = true;
    for (const [actor, wake] of this.toWake) {
      await breathe();
      if (this.toWake.delete(actor)) actor.wake(wake);
    }
    this.busy = false;
  }

  private objectChanged({ key, before, entries: [was] }: StoreChange): void {
    const { kinds, actors, shards } = this.needs;
    const actor = actors.get(key);
    // The object may have moved from one of the controller's watches to the other.
    const after = kinds.entryAt(key);
    const isSame = actor !== undefined && after?.object.metadata.uid === actor.uid;
    // A list that began before the shard came has brought only a stub.
    if (isSame && after.whole && this.wants(after.object)) {
      return this.wakeFor(actor, was?.whole ? was.object : undefined, after.object);
    }
    const gone = !isSame || (after.whole && after.object.metadata.deletionTimestamp);
    actor?.step(gone ? { type: 'GONE' } : after.whole ? FILTERED : { type: 'RELEASE' });
    if (!this.actorFor(key, before ? wakes.changed : wakes.created) && !shards.covers(key)) this.recent.add(key);
  }

  private wakeFor(actor: ObjectActor, before: KubeObject | undefined, after: KubeObject): void {
    const { blueprint, hooks, holds } = this.needs;
    const { deletionTimestamp, uid } = after.metadata;
    const intent = before ? intentOf(before, after, Boolean(blueprint.chart), Boolean(actor.follower)) : 'edit';
    const heldBack = holds.reasonFor(blueprint.name, uid) !== undefined;
    if (heldBack && intent !== 'change') holds.forgive(blueprint.name, uid);
    // A chart must hear of every new spec, whatever `wake` says.
    const needed = intent === 'order' || (intent === 'edit' && blueprint.chart);
    const optional = before && !needed && !deletionTimestamp && !heldBack;
    // `Ready` waits for the conditions of the object's other controllers.
    if (optional && !hooks.isWorthARun(before, after) && !(blueprint.writesStatus && hasPeerNews(before, after)))
      return;
    actor.wake({
      cause: causeOf(before, after, blueprint.chart),
      priority: 'direct',
      intent,
      subject: titleOf(after, after.metadata),
      version: versionOf(after),
      onlyEvents: Boolean(blueprint.chart && before && differsOnlyInEvents(before, after)),
    });
  }

  private childChanged(source: Informer, change: StoreChange): void {
    const { blueprint, actors } = this.needs;
    const { before, after } = change;
    for (const ownerId of new Set([before, after].map((child) => child && ownerOf(blueprint, child)))) {
      if (!ownerId) continue;
      const actor = actors.owner(ownerId);
      const orphanOf = after && labelOnlyOwner(after);
      if (actor) actor.wake(reactionTo('child', source, change, 'related'));
      else if (!(orphanOf && this.actorFor(orphanOf))) this.noteForLater(ownerId, (after ?? before)!);
    }
  }

  /** The child's owner is elsewhere, or has yet to be fetched, in which case it must not wait for the rest of its shard. */
  private noteForLater(ownerId: string, child: Stub): void {
    const { blueprint, kinds } = this.needs;
    const owner = ownerRefOf(blueprint, child);
    this.recent.add(ownerId);
    if (owner && kinds.lacksBody(keyOf(owner))) this.actorFor(keyOf(owner));
  }

  /** The `filter` of an object that is held back may be the very code that blocks. */
  private wants(object: KubeObject): boolean {
    const { blueprint, hooks, holds } = this.needs;
    const heldBack = holds.reasonFor(blueprint.name, object.metadata.uid) !== undefined;
    return heldBack ? !isLetGo(blueprint, object) : hooks.wants(object);
  }

  private hasOrphans(key: string): boolean {
    const { kinds } = this.needs;
    if (!kinds.canSee(key)) return false;
    return kinds.childrenOf(this.ownerIdOf(key)).some(({ object }) => labelOnlyOwner(object));
  }

  /** A replica that has just started has seen no change, but an object's status may tell of one. */
  private takeoverOf(key: string, object: KubeObject | undefined): Wake {
    const isFresh = (object && hasNewSpec(object)) || this.recent.has(key) || this.recent.has(this.ownerIdOf(key));
    return isFresh ? wakes.freshTakeover : wakes.takeover;
  }

  private isChild({ ownerId }: ObjectActor, { source }: Topic, news: News): boolean {
    if (typeof news === 'string') return false;
    const object = (news.before ?? news.after)!;
    return ownerId === (source.cluster ? object.metadata.labels?.[OWNER_LABEL] : ownerOf(this.needs.blueprint, object));
  }

  private ownerIdOf(key: string): string {
    const { blueprint } = this.needs;
    return ownerIdOf(blueprint.identity, blueprint.for, refOf(key));
  }
}
