import type { SetupContext } from '../api/controller.js';
import { messageOf } from '../api/errors.js';
import { ownerIdOf, shardOf } from '../api/identity.js';
import type { Cause, KubeObject } from '../api/types.js';
import type { Informer } from '../kube/informer.js';
import { MultiMap } from '../kube/multimap.js';
import { refOf } from '../kube/paths.js';
import type { Change } from '../kube/store.js';
import type { Tenure } from '../leader/tenure.js';
import type { Log } from '../telemetry/log.js';
import { ObjectActor } from './actor.js';
import type { Blueprint } from './blueprint.js';
import { breathe } from './breathe.js';
import { Declarations } from './declarations.js';
import { labelOnlyOwner, ownerOf } from './ownership.js';
import { Recent } from './recent.js';
import { isPaused } from './run.js';
import type { Services } from './services.js';
import { Slots } from './slots.js';
import { StatusWriter } from './status.js';

const CREATED: Cause = { type: 'created' };
const DELETED: Cause = { type: 'deleted' };
const TAKEOVER: Cause = { type: 'takeover' };
/** After a takeover, what changed during it gets the API server to itself for this long. */
const HEAD_START_MS = 150;

/** One controller on one replica: it gives each object of the held shards an actor, and routes changes to them. */
export class Supervisor extends Declarations {
  readonly actors = new Map<string, ObjectActor>();
  readonly slots: Slots;
  readonly log: Log;
  readonly statusWriter: StatusWriter | undefined;
  setup: unknown;
  /** Shards whose actors are still being begun. */
  starting = 0;
  private shardCount = 1;
  private readonly tenures = new Map<number, Tenure>();
  private readonly byOwnerId = new Map<string, ObjectActor>();
  private readonly byShard = new MultiMap<ObjectActor>();
  /** Work that outlives its run or actor. The name's next run waits for it. */
  private readonly busy = new Map<string, { tenure: Tenure | undefined; ended: Promise<unknown> }>();
  private readonly recent: Recent;

  constructor(
    blueprint: Blueprint,
    readonly services: Services,
  ) {
    super(blueprint, services.cache);
    this.slots = new Slots(blueprint.spec.concurrency ?? 16);
    this.log = services.log.child({ controller: blueprint.name });
    this.statusWriter = blueprint.own ? new StatusWriter(blueprint.for, services.cache.client) : undefined;
    this.recent = new Recent(services.freshFor);
    services.metrics.addController(blueprint.name);
  }

  async prepare(): Promise<void> {
    this.setup = await this.blueprint.spec.setup?.(this.setupContext());
  }

  /** Call once the cache is warm. */
  listen(shardCount: number): void {
    this.shardCount = shardCount;
    for (const informer of this.view.informers.values()) {
      informer.listeners.push((change) => this.objectChanged(change));
      if (this.blueprint.sharded) this.keysByShard(informer);
      else void this.beginAll(informer.store.keys(), undefined);
    }
    for (const informer of this.childInformers()) {
      informer.listeners.push((change) => this.childChanged(informer, change));
      this.byOwner(informer);
    }
  }

  acquire(tenure: Tenure): void {
    const shard = String(tenure.shard);
    this.tenures.set(tenure.shard, tenure);
    const keys = [...this.view.informers.values()].flatMap((informer) => this.keysByShard(informer).get(shard));
    const owners = this.childInformers().flatMap(({ store }) =>
      store
        .index(`label-only ${this.blueprint.name}`, (child) => this.shardOfLabelOnly(child))
        .get(shard)
        .map((key) => labelOnlyOwner(store.get(key)!.object)!),
    );
    void this.beginAll([...keys, ...owners], tenure);
  }

  open(tenure: Tenure): void {
    if (tenure.terms.origin !== 'fresh') this.slots.holdBacklog(HEAD_START_MS);
    for (const actor of this.byShard.get(String(tenure.shard))) actor.enqueue();
  }

  /** Ends a shard's actors, and resolves when their work has. With `patiently`, outside calls are not cut short. */
  async release(tenure: Tenure, patiently: boolean): Promise<void> {
    if (this.tenures.get(tenure.shard) === tenure) this.tenures.delete(tenure.shard);
    const ending = this.byShard.get(String(tenure.shard)).map(async (actor) => {
      if (patiently && !this.blueprint.fenced) await actor.run?.ended();
      actor.end('RELEASE');
    });
    await Promise.all(ending);
    await Promise.all([...this.busy.values()].filter((it) => it.tenure?.shard === tenure.shard).map((it) => it.ended));
  }

  stop(): void {
    for (const actor of this.actors.values()) actor.end('RELEASE');
  }

  isOpen(tenure: Tenure | undefined): boolean {
    if (!tenure) return true;
    const open = tenure.openTo === 'all' || (tenure.openTo === 'fenced' && this.blueprint.fenced);
    return open && tenure.valid && this.tenures.get(tenure.shard) === tenure;
  }

  /** Whether this replica answers for the object. */
  holds(key: string): boolean {
    return !this.blueprint.sharded || Boolean(this.tenureOf(key)?.valid);
  }

  isBusy(key: string): boolean {
    return this.busy.has(key);
  }

  holdUntil({ key, tenure }: ObjectActor, work: Promise<unknown>): void {
    const ended = work.then(() => {
      this.busy.delete(key);
      this.actors.get(key)?.enqueue();
    });
    this.busy.set(key, { tenure, ended });
  }

  ended(actor: ObjectActor): void {
    const { key, inbox, state, tenure } = actor;
    this.actors.delete(key);
    this.byOwnerId.delete(actor.ownerId);
    if (tenure) this.byShard.delete(String(tenure.shard), actor);
    for (const { type, input } of state === 'released' ? (inbox ?? []) : []) {
      const request = { controller: this.blueprint.name, namespace: '', ...actor.ref, message: type, input };
      this.services.post(this.blueprint.spec, { type: 'send', ...request }).catch((error: unknown) => {
        this.log.warn(`could not pass a ${type} message on to the next owner: ${messageOf(error)}`, { object: key });
      });
    }
  }

  roleOf(actor: ObjectActor, change: Change | undefined): 'child' | 'dependency' {
    const object = change?.before ?? change?.after;
    return object && ownerOf(this.blueprint, object) === actor.ownerId ? 'child' : 'dependency';
  }

  /** The object's actor, begun now if it is due one. */
  actorFor(key: string, cause = TAKEOVER): ObjectActor | undefined {
    const { name, for: kind, sharded } = this.blueprint;
    const tenure = sharded ? this.tenureOf(key) : undefined;
    const existing = this.actors.get(key);
    if (existing || (sharded && !tenure)) return existing;
    const object = this.cached(key);
    const ref = refOf(key);
    const informer = this.view.find(ref.namespace);
    const hasOrphans = (): boolean =>
      this.childrenOf(ownerIdOf(name, kind, ref)).some(([, child]) => labelOnlyOwner(child));
    if (object ? !this.isWanted(object) : !informer?.synced || informer.fault || !hasOrphans()) return undefined;
    const actor = new ObjectActor(this, key, object?.metadata.uid ?? '', tenure, object ? cause : DELETED);
    this.actors.set(key, actor);
    if (this.blueprint.owns.length) this.byOwnerId.set(actor.ownerId, actor);
    if (tenure) this.byShard.add(String(tenure.shard), actor);
    actor.begin(
      cause !== TAKEOVER || this.recent.has(key) || this.recent.has(actor.ownerId),
      object?.metadata.generation,
    );
    return actor;
  }

  private async beginAll(keys: string[], tenure: Tenure | undefined): Promise<void> {
    this.starting++;
    for (const key of keys) if (this.recent.has(key)) this.actorFor(key);
    for (const key of keys) {
      await breathe();
      if (tenure?.ended || this.services.signal.aborted) break;
      this.actorFor(key);
    }
    this.starting--;
  }

  private objectChanged(change: Change): void {
    const { key, before, after } = change;
    const { spec } = this.blueprint;
    const actor = this.actors.get(key);
    if (actor && after?.metadata.uid === actor.uid && this.isWanted(after)) {
      const deleted = after.metadata.deletionTimestamp && !before?.metadata.deletionTimestamp;
      const wakes = (): boolean =>
        !before || !spec.wake || this.guarded(key, 'wake', () => spec.wake!(before, after)) !== false;
      if (after.metadata.deletionTimestamp || isPaused(before) !== isPaused(after) || wakes()) {
        actor.wake({ type: deleted ? 'deleted' : 'changed', change });
      }
      return;
    }
    const gone = !after || after.metadata.deletionTimestamp || after.metadata.uid !== actor?.uid;
    actor?.end(gone ? 'GONE' : 'RELEASE');
    if (actor?.uid && gone)
      this.guarded(key, 'gone', () => spec.gone?.(actor.ref, { ...this.setupContext(), setup: this.setup }));
    if (!this.actorFor(key, before ? { type: 'changed' } : CREATED) && !this.holds(key)) this.recent.add(key);
  }

  private childChanged({ kind }: Informer, change: Change): void {
    const { before, after } = change;
    for (const ownerId of new Set([before, after].map((child) => child && ownerOf(this.blueprint, child)))) {
      if (!ownerId) continue;
      const actor = this.byOwnerId.get(ownerId);
      const orphanOf = after && labelOnlyOwner(after);
      if (actor) actor.wake({ type: 'child', kind, change });
      else if (!(orphanOf && this.actorFor(orphanOf))) this.recent.add(ownerId);
    }
  }

  /** An object that is being deleted has an actor only while it has this controller's finalizer. */
  private isWanted(object: KubeObject): boolean {
    const { spec, finalizer, options } = this.blueprint;
    const { deletionTimestamp, finalizers, name } = object.metadata;
    if (deletionTimestamp) return Boolean(finalizer && finalizers?.includes(finalizer));
    return !spec.filter || Boolean(this.guarded(name, 'filter', () => spec.filter!(object, options)));
  }

  /** A controller's hook runs inside the watch, which one bad object must not stop. */
  private guarded<T>(object: string, hook: string, call: () => T): T | undefined {
    try {
      return call();
    } catch (error) {
      this.log.error(`${hook} threw: ${messageOf(error)}`, { object });
      return undefined;
    }
  }

  private setupContext(): SetupContext<Record<string, unknown>> {
    const { namespace, signal } = this.services;
    return { options: this.blueprint.options, namespace, signal, log: this.log };
  }

  private tenureOf(key: string): Tenure | undefined {
    return this.tenures.get(shardOf(this.blueprint.name, refOf(key), this.shardCount));
  }

  private keysByShard({ store }: Informer): MultiMap<string> {
    const { name } = this.blueprint;
    return store.index(`shard ${name}`, ({ metadata }) => String(shardOf(name, metadata, this.shardCount)));
  }

  private shardOfLabelOnly(child: KubeObject): string | undefined {
    const owner = labelOnlyOwner(child);
    return owner && String(shardOf(this.blueprint.name, refOf(owner), this.shardCount));
  }
}
