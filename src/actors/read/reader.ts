import pMap from 'p-map';
import type { Kind } from '../../api/kind.js';
import type { KubeObject, ObjectRef } from '../../api/types.js';
import { PARALLEL_READS } from '../../kube/cache/bodies.js';
import type { Stub } from '../../kube/cache/entry.js';
import type { Informer } from '../../kube/cache/informer.js';
import type { Backlog } from '../../kube/cache/prefetch.js';
import { keyOf } from '../../kube/objects/paths.js';
import type { DeclaredKinds } from '../definition/declared-kinds.js';
import type { OwnedKinds } from '../definition/owned-kinds.js';
import type { RunReader } from '../ports.js';
import type { Topic, Watcher } from './tracking.js';
import { ChildReader } from './child-reader.js';
import { Reads } from './kind-reader.js';

/** One run's reads at home, where its object is. It confirms those in member clusters too. */
export class CacheReader extends ChildReader implements RunReader {
  private outsideReads: Map<object, { confirm(): Promise<unknown>; asked?: Promise<unknown> }> | undefined;

  constructor(
    protected override readonly kinds: DeclaredKinds,
    self: { key: string; ownerId: string },
    watcher: Watcher,
    backlog?: Backlog,
  ) {
    super(kinds, self, new Reads(watcher, backlog));
  }

  /** The same run's reader in a member cluster. */
  within(kinds: OwnedKinds): ChildReader {
    return new ChildReader(kinds, this.self, this.reads);
  }

  ownObject(): KubeObject | undefined {
    const entry = this.kinds.entryAt(this.self.key);
    return entry?.whole ? entry.object : undefined;
  }

  async ownObjectExists(): Promise<boolean> {
    return Boolean(await this.reread(undefined));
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

  override async refresh(kind: Kind, ref: ObjectRef): Promise<void> {
    const { key } = this.self;
    const isOwn = kind === this.kinds.forKind && keyOf(ref) === key;
    await (isOwn ? this.sourceOf(undefined).refresh(key) : super.refresh(kind, ref));
  }

  private reread(topic: Topic | undefined): Promise<unknown> {
    let asked = this.reads.rereads.get(topic);
    if (!asked) {
      const informer = this.sourceOf(topic);
      asked = topic?.list ? informer.refreshList(topic.list) : informer.refresh(topic?.id ?? this.self.key);
      this.reads.rereads.set(topic, asked);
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
