import pMap from 'p-map';
import type { Kind } from '../../api/kind.js';
import type { KubeObject, ObjectRef } from '../../api/types.js';
import { PARALLEL_READS } from '../../kube/cache/bodies.js';
import { kindId } from '../../kube/cache/cache.js';
import { type Cached, type Entry, type Stub, toEntry } from '../../kube/cache/entry.js';
import type { Informer } from '../../kube/cache/informer.js';
import { keyOf, refOf } from '../../kube/objects/paths.js';
import type { DeclaredKinds } from '../definition/declared-kinds.js';
import type { CachedChild, RunReader } from '../ports.js';
import type { Topic, Watcher } from './tracking.js';
import { KindReader, readable } from './kind-reader.js';

/** One run's reads: the controller's, and the runtime's own of the object and its children. */
export class CacheReader extends KindReader implements RunReader {
  private readonly beganLagging: boolean;
  private outsideReads: Map<object, { confirm(): Promise<unknown>; asked?: Promise<unknown> }> | undefined;

  constructor(
    protected override readonly kinds: DeclaredKinds,
    private readonly self: { key: string; ownerId: string },
    watcher: Watcher,
  ) {
    super(kinds, refOf(self.key).namespace, watcher);
    this.beganLagging = kinds.lagging;
  }

  /** Whether some cache may be behind the writes of the shard's last holder, or ahead of a restored etcd. */
  get lagging(): boolean {
    return this.beganLagging || this.kinds.relisting;
  }

  lookUp(kind: Kind, ref: ObjectRef): Promise<Entry | undefined>;
  lookUp(kind: Kind, ref: ObjectRef, wantsBody: (object: Stub) => boolean): Promise<Cached | undefined>;
  async lookUp(kind: Kind, ref: ObjectRef, wantsBody?: (object: Stub) => boolean): Promise<Cached | undefined> {
    const place = this.locate(kind, ref);
    const { informer, key } = place;
    if (!this.closed) this.track(informer.topics.object(key), 'runtime');
    if (!informer.synced || informer.fault) await readable(informer);
    const cached = informer.lookup(key);
    if (cached === 'absent') return undefined;
    if (cached !== 'ask' && (cached.whole || wantsBody?.(cached.object) === false)) return cached;
    const live = await this.fetch(place);
    const current = informer.lookup(key);
    if (current === 'absent') return undefined;
    return current !== 'ask' && current.whole ? current : live && toEntry(live);
  }

  ownObject(): KubeObject | undefined {
    const entry = this.kinds.entryAt(this.self.key);
    return entry?.whole ? entry.object : undefined;
  }

  async ownObjectExists(): Promise<boolean> {
    return Boolean(await this.reread(undefined));
  }

  children(): CachedChild[] {
    return this.kinds.childrenOf(this.self.ownerId);
  }

  async childrenListed(kind: Kind, { unlessMissing = false } = {}): Promise<void> {
    try {
      for (const informer of this.kinds.childInformers()) {
        const isSpared = unlessMissing && informer.fault?.reason === 'KindMissing';
        if (kindId(informer.kind) === kindId(kind) && !isSpared) await readable(informer);
      }
    } catch (error) {
      this.poll();
      throw this.failed(error);
    }
  }

  uncached(kind: Kind, ref: ObjectRef): Promise<KubeObject | undefined> {
    return this.kinds.client.get(kind, ref);
  }

  dependencies(): Stub[] {
    return this.controllersTopics().flatMap(({ source: { store }, id, list }) =>
      (list ? store.select(list) : [id]).flatMap((key) => store.get(key)?.object ?? []),
    );
  }

  /** Brings the run's object and the controller's reads up to date from the API server, each once in a run. */
  async rereadAll(onlyLagging: boolean): Promise<void> {
    // A kind that cannot be read has misled nobody, and must not keep the status from saying so.
    const isDue = ({ lag, fault }: Informer): boolean => !onlyLagging || (lag.lagging && !fault);
    const all = [undefined, ...this.controllersTopics()];
    // After a restore of etcd the server's answers are older than what is held, and only a list brings them in.
    for (const topic of all) await this.sourceOf(topic).relisting;
    const topics = all.filter((topic) => isDue(this.sourceOf(topic)));
    await pMap(topics, (topic) => this.reread(topic), { concurrency: PARALLEL_READS });
    for (const read of (!onlyLagging && this.outsideReads?.values()) || []) await (read.asked ??= read.confirm());
  }

  confirmAlso(read: object, confirm: () => Promise<unknown>): void {
    if (!this.outsideReads?.has(read)) (this.outsideReads ??= new Map()).set(read, { confirm });
  }

  async refresh(kind: Kind, ref: ObjectRef): Promise<void> {
    const key = keyOf(ref);
    const isOwn = kind === this.kinds.forKind && key === this.self.key;
    await (isOwn ? this.sourceOf(undefined) : this.kinds.findView(kind)?.find(ref.namespace))?.refresh(key);
  }

  private reread(topic: Topic | undefined): Promise<unknown> {
    let asked = this.rereads.get(topic);
    if (!asked) {
      const informer = this.sourceOf(topic);
      asked = topic?.list ? informer.refreshList(topic.list) : informer.refresh(topic?.id ?? this.self.key);
      this.rereads.set(topic, asked);
    }
    return asked;
  }

  private sourceOf(topic: Topic | undefined): Informer {
    return topic?.source ?? this.kinds.informerOf(this.self.key);
  }

  private controllersTopics(): Topic[] {
    return [...this.topics].flatMap(([topic, by]) => (by === 'controller' ? [topic] : []));
  }
}
