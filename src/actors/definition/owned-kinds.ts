import type { Kind } from '../../api/kind.js';
import type { Cache, ViewOptions } from '../../kube/cache/cache.js';
import type { Stub } from '../../kube/cache/entry.js';
import type { Informer } from '../../kube/cache/informer.js';
import type { MultiMap } from '../../kube/cache/multimap.js';
import type { Blueprint } from './blueprint.js';
import { ownerOf } from './ownership.js';
import { ReadKinds } from './read-kinds.js';

/** The kinds that one controller has in one cluster, and its objects' children among them. */
export class OwnedKinds extends ReadKinds {
  private owned: Informer[] | undefined;

  protected constructor(
    readonly blueprint: Blueprint,
    cache: Pick<Cache, 'view' | 'discover' | 'informers' | 'client'>,
    needsOf: (kind: Kind) => ViewOptions,
  ) {
    super(blueprint.cluster ? `the \`clusters\` of ${blueprint.name}` : blueprint.name, cache, needsOf);
  }

  /** `blueprint` is from `blueprintIn`. It keeps the children of every shard whole, and what is read. */
  static inMember(blueprint: Blueprint, cache: Cache): OwnedKinds {
    const kinds = new OwnedKinds(blueprint, cache, () => ({ keeps: () => false }));
    for (const kind of blueprint.reads) kinds.add(kind);
    for (const kind of blueprint.owns) kinds.add(kind, { whole: true, keeps: (it) => Boolean(ownerOf(blueprint, it)) });
    for (const kind of blueprint.patches) kinds.add(kind);
    return kinds;
  }

  /** Whether some cache may be behind the writes of a shard's last holder. */
  get lagging(): boolean {
    return this.relisting || this.cache.informers.some(({ lag }) => lag.lagging);
  }

  get relisting(): boolean {
    return this.cache.informers.some(({ relisting }) => relisting);
  }

  childInformers(): Informer[] {
    return (this.owned ??= [
      ...new Set(this.blueprint.owns.flatMap((kind) => [...this.viewOf(kind).informers.values()])),
    ]);
  }

  /** Each once, though a kind may be owned in several versions or selections. */
  childrenOf(ownerId: string): { kind: Kind; object: Stub }[] {
    const byUid = new Map<string, { kind: Kind; object: Stub }>();
    for (const informer of this.childInformers()) {
      for (const key of this.keysByOwner(informer).get(ownerId)) {
        const { object } = informer.store.get(key)!;
        if (!byUid.has(object.metadata.uid)) byUid.set(object.metadata.uid, { kind: this.ownedAs(informer), object });
      }
    }
    return [...byUid.values()];
  }

  keysByOwner({ store }: Informer): MultiMap<string> {
    return store.index(`owner ${this.blueprint.name}`, (child) => ownerOf(this.blueprint, child));
  }

  /** A shared informer's own kind may be another controller's declaration. */
  private ownedAs(informer: Informer): Kind {
    return this.blueprint.owns.find((kind) => this.viewOf(kind).kind === informer.kind)!;
  }
}
