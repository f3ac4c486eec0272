import pMap from 'p-map';
import type { DiscoveredKind, ListOptions } from '../../api/context.js';
import { TerminalError } from '../../api/errors.js';
import type { Kind } from '../../api/kind.js';
import { checkRef } from '../../api/known-keys.js';
import type { KubeObject, ObjectRef } from '../../api/types.js';
import { PARALLEL_READS } from '../../kube/cache/bodies.js';
import { type Entry, wholeOf } from '../../kube/cache/entry.js';
import { checkedKey, indexFailure, type OnOmitted } from '../../kube/cache/indexes.js';
import type { Informer } from '../../kube/cache/informer.js';
import type { Backlog } from '../../kube/cache/prefetch.js';
import type { Topics } from '../../kube/cache/topics.js';
import { keyOf, refOf, titleOf } from '../../kube/objects/paths.js';
import { checkWithin, matches, scopeOf } from '../../kube/objects/selector.js';
import type { ReadKinds } from '../definition/read-kinds.js';
import type { ReadBy, Topic, Watcher } from './tracking.js';

interface Place {
  informer: Informer;
  key: string;
}

/** What one run has read, in whichever cluster. */
export class Reads {
  readonly topics = new Map<Topic, ReadBy>();
  /** What the API server has been asked. `undefined` stands for a run's own object. */
  readonly rereads = new Map<Topic | undefined, Promise<unknown>>();
  mustPoll = false;
  /** The first read that failed. */
  failure: { error: unknown } | undefined;
  /** Whether a cache was behind the writes of the shard's last holder when the run first used it. */
  lagging = false;
  closed = false;

  /** `watcher` is subscribed to each topic that is read. */
  constructor(
    readonly watcher: Watcher,
    readonly backlog?: Backlog,
  ) {}
}

/** Serves `ctx.get` and `ctx.list` from the cache, or from the API server where the cache cannot say. */
export class KindReader {
  constructor(
    protected readonly kinds: ReadKinds,
    /** Where a read looks unless it is told. */
    protected readonly namespace: string | undefined,
    protected readonly reads: Reads,
  ) {}

  get topics(): ReadonlyMap<Topic, ReadBy> {
    return this.reads.topics;
  }

  get mustPoll(): boolean {
    return this.reads.mustPoll;
  }

  get failure(): Reads['failure'] {
    return this.reads.failure;
  }

  async get(kind: Kind, ref: ObjectRef): Promise<KubeObject | undefined> {
    try {
      const whole = this.refFor(kind, ref);
      const { selector } = kind.selection;
      const { view, sure } = this.kinds.viewForObject(kind, { ...whole, selector });
      const place = { informer: view.informerFor(whole.namespace, whole.name), key: keyOf(whole) };
      checkWithin(kind, whole);
      let entry = await this.selected(place);
      if (!entry && !sure) {
        // No event will tell of an object that lacks the view's labels.
        this.poll();
        const live = await this.fetch(place);
        if (live && matches(selector, live.metadata.labels)) this.kinds.checkWatched(view, live);
        entry = await this.selected(place);
      }
      return entry && matches(selector, entry.object.metadata.labels) ? entry.object : undefined;
    } catch (error) {
      throw this.failed(error);
    }
  }

  async list(kind: Kind, where: ListOptions, omit: OnOmitted): Promise<KubeObject[]> {
    try {
      const scope = scopeOf(kind, where);
      const view = this.kinds.viewFor(kind, scope, 'indexKey' in where);
      const indexKey = 'indexKey' in where ? view.indexes.keyFor(kind, checkedKey(where.indexKey)) : undefined;
      const selector = this.kinds.isExact(kind) ? where.selector : scope.selector;
      const options = { namespace: scope.namespace, selector, indexKey };
      const isNamed = (key: string): boolean => !scope.name || refOf(key).name === scope.name;
      const places: Place[] = [];
      for (const informer of options.namespace ? [view.informerFor(options.namespace)] : view.informers.values()) {
        if (!informer.synced) await firstList(informer);
        this.track(informer.topics, options, 'controller');
        if (informer.fault) throw informer.fault;
        let keys = informer.store.select(options);
        if (keys.some((key) => informer.store.lacksBody(key))) {
          await informer.bodies.load(keys, options);
          keys = informer.store.select(options);
        }
        for (const key of keys) if (isNamed(key)) places.push({ informer, key });
        if (indexKey) this.omitUnindexed(informer, { ...options, indexKey: view.indexes.failuresOf(kind) }, omit);
      }
      places.sort((a, b) => (a.key < b.key ? -1 : 1));
      // A body can go again while others are fetched, when the kind is listed anew.
      const entries = places.some(({ informer, key }) => informer.store.lacksBody(key))
        ? await pMap(places, (place) => this.whole(place), { concurrency: PARALLEL_READS })
        : places.map(({ informer, key }) => wholeOf(informer.store.get(key)));
      // A body that was fetched may be newer than the labels and keys by which it was chosen.
      const belongs = ({ object, indexKeys }: Entry): boolean =>
        matches(options.selector, object.metadata.labels) && (!indexKey || indexKeys!.includes(indexKey));
      return entries.flatMap((it) => (it && belongs(it) ? [it.object] : []));
    } catch (error) {
      throw this.failed(error);
    }
  }

  async discover(apiVersion: string, kind: string): Promise<DiscoveredKind> {
    try {
      return await this.kinds.discover(apiVersion, kind);
    } catch (error) {
      this.poll();
      throw this.failed(error);
    }
  }

  namespaceFor(kind: Kind, { namespace }: Partial<ObjectRef>): string | undefined {
    if (!kind.namespaced) return undefined;
    return namespace || this.kinds.namespaceOf(kind) || this.namespace;
  }

  holdsWhole(kind: Kind): boolean {
    return this.kinds.holdsWhole(kind);
  }

  refFor(kind: Kind, ref: ObjectRef): ObjectRef {
    const { name } = ref;
    checkRef(ref, kind.kind);
    const namespace = this.namespaceFor(kind, ref);
    if (name && (namespace || !kind.namespaced)) return { name, namespace };
    throw new TerminalError(`${titleOf(kind, { name: String(name) })} needs a ${name ? 'namespace' : 'name'}`);
  }

  failed(error: unknown): unknown {
    this.reads.failure ??= { error };
    return error;
  }

  poll(): void {
    this.reads.mustPoll = true;
  }

  close(): void {
    this.reads.closed = true;
  }

  /** Subscribes to an object by its key, or to a list. */
  track(source: Topics<Informer>, what: string | ListOptions, by: ReadBy): void {
    const { topics, watcher, closed } = this.reads;
    if (closed) return;
    const topic = typeof what === 'string' ? source.object(what) : source.list(what);
    topic.watch(watcher);
    if (by === 'controller' || !topics.has(topic)) topics.set(topic, by);
  }

  protected locate(kind: Kind, ref: ObjectRef): Place {
    const view = this.kinds.viewOf(kind);
    const whole = this.refFor(kind, ref);
    return { informer: view.informerFor(whole.namespace, whole.name), key: keyOf(whole) };
  }

  /** Any object for which the index fails may belong under any key. */
  private omitUnindexed(informer: Informer, failures: ListOptions, omit: OnOmitted): void {
    const keys = informer.store.select(failures);
    if (keys.length) this.track(informer.topics, failures, 'controller');
    for (const key of keys) omit(indexFailure(informer.kind, informer.store.get(key)!.object));
  }

  /** The whole object, if it is within the watch's selection. */
  private async selected(place: Place): Promise<Entry | undefined> {
    const { informer, key } = place;
    if (!informer.synced) await firstList(informer);
    this.track(informer.topics, key, 'controller');
    if (informer.fault) throw informer.fault;
    const cached = informer.store.get(key);
    if (!cached || cached.whole) return cached;
    const entry = await this.whole(place);
    if (entry && this.reads.backlog) informer.prefetch.missed(this.reads.backlog, entry.object);
    return entry;
  }

  private async whole(place: Place): Promise<Entry | undefined> {
    const { informer, key } = place;
    const cached = informer.store.get(key);
    if (!cached || cached.whole) return cached;
    const live = await (this.reads.lagging ? this.fetch(place) : informer.fetchBody(key));
    const current = informer.store.get(key);
    return !current || current.whole ? current : live && informer.entryOf(live);
  }

  protected async fetch({ informer, key }: Place): Promise<KubeObject | undefined> {
    const live = await informer.refresh(key);
    const topic = informer.topics.find(key);
    if (topic) this.reads.rereads.set(topic, Promise.resolve());
    return live;
  }
}

/** A read waits for this before it subscribes, or the list would look like a change to what was read. */
export function firstList(informer: Informer): Promise<void> {
  informer.start();
  return informer.settled;
}
