import type { Kind } from '../../api/kind.js';
import { OWNER_LABEL } from '../../api/identity.js';
import type { ObjectRef } from '../../api/types.js';
import { kindId } from '../../kube/cache/cache.js';
import { type Cached, type Entry, type Stub, toEntry } from '../../kube/cache/entry.js';
import type { Informer } from '../../kube/cache/informer.js';
import { keyOf, refOf } from '../../kube/objects/paths.js';
import type { OwnedKinds } from '../definition/owned-kinds.js';
import type { CachedChild, ClusterReader } from '../ports.js';
import { firstList, KindReader, type Reads } from './kind-reader.js';

/** One run's reads in one cluster: the controller's, and the runtime's own of the object's children. */
export class ChildReader extends KindReader implements ClusterReader {
  constructor(
    protected override readonly kinds: OwnedKinds,
    protected readonly self: { key: string; ownerId: string },
    reads: Reads,
  ) {
    super(kinds, refOf(self.key).namespace, reads);
    reads.lagging ||= kinds.lagging;
  }

  /** Whether some cache may be behind the writes of the shard's last holder, or ahead of a restored etcd. */
  get lagging(): boolean {
    return this.reads.lagging || this.kinds.relisting;
  }

  lookUp(kind: Kind, ref: ObjectRef): Promise<Entry | undefined>;
  lookUp(kind: Kind, ref: ObjectRef, wantsBody: (object: Stub) => boolean): Promise<Cached | undefined>;
  async lookUp(kind: Kind, ref: ObjectRef, wantsBody?: (object: Stub) => boolean): Promise<Cached | undefined> {
    const place = this.locate(kind, ref);
    const { informer, key } = place;
    if (!informer.synced) await firstList(informer);
    this.track(informer.topics, key, 'runtime');
    if (informer.fault) throw informer.fault;
    const cached = informer.lookup(key);
    if (cached === 'absent') return undefined;
    if (cached !== 'ask' && (cached.whole || wantsBody?.(cached.object) === false)) return cached;
    const live = await this.fetch(place);
    const current = informer.lookup(key);
    if (current === 'absent') return undefined;
    return current !== 'ask' && current.whole ? current : live && toEntry(live);
  }

  children(): CachedChild[] {
    return this.kinds.childrenOf(this.self.ownerId);
  }

  async childrenListed(kind: Kind, { unlessMissing = false } = {}): Promise<void> {
    for (const informer of this.informersOf(kind)) {
      await firstList(informer);
      const { fault } = informer;
      if (!fault || (unlessMissing && fault.reason === 'KindMissing' && informer.isKindGone)) continue;
      this.poll();
      throw this.failed(fault);
    }
  }

  async rereadChildren(kind: Kind): Promise<void> {
    const selector = { matchLabels: { [OWNER_LABEL]: this.self.ownerId } };
    await this.childrenListed(kind, { unlessMissing: true });
    for (const informer of this.informersOf(kind)) if (!informer.fault) await informer.refreshList({ selector });
  }

  async refresh(kind: Kind, ref: ObjectRef): Promise<void> {
    await this.kinds.findView(kind)?.find(ref.namespace)?.refresh(keyOf(ref));
  }

  private informersOf(kind: Kind): Informer[] {
    return this.kinds.childInformers().filter((it) => kindId(it.kind) === kindId(kind));
  }
}
