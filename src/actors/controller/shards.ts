import { shardOf } from '../../api/identity.js';
import type { ObjectRef } from '../../api/types.js';
import type { Informer } from '../../kube/cache/informer.js';
import type { MultiMap } from '../../kube/cache/multimap.js';
import type { Stub } from '../../kube/cache/entry.js';
import { refOf } from '../../kube/objects/paths.js';
import type { Tenure } from '../../leader/shards/tenure.js';
import type { Blueprint } from '../definition/blueprint.js';
import type { DeclaredKinds } from '../definition/declared-kinds.js';
import { labelOnlyOwner } from '../definition/ownership.js';

/** The shards that this replica holds and is not handing over, and which of one controller's objects are in them. */
export class HeldShards {
  private readonly tenures = new Map<number, Tenure>();
  private count = 1;

  constructor(
    private readonly blueprint: Pick<Blueprint, 'name' | 'identity' | 'sharded' | 'fenced'>,
    private readonly kinds: Pick<DeclaredKinds, 'objectInformers' | 'childInformers'>,
  ) {}

  /** Indexes the cache now, so that a takeover need not. */
  divide(count: number): void {
    this.count = count;
    if (this.blueprint.sharded) for (const informer of this.kinds.objectInformers()) this.objectsByShard(informer);
  }

  add(tenure: Tenure): void {
    this.tenures.set(tenure.shard, tenure);
  }

  delete(tenure: Tenure): void {
    if (this.has(tenure)) this.tenures.delete(tenure.shard);
  }

  has(tenure: Tenure): boolean {
    return this.tenures.get(tenure.shard) === tenure;
  }

  tenureOf(key: string): Tenure | undefined {
    return this.blueprint.sharded ? this.tenures.get(this.shardOf(refOf(key))) : undefined;
  }

  /** Whether this replica answers for the object. */
  covers(key: string): boolean {
    return !this.blueprint.sharded || Boolean(this.tenureOf(key)?.valid);
  }

  /** Whether a run may start. */
  isOpen(tenure: Tenure | undefined): boolean {
    return !tenure || (this.has(tenure) && tenure.admits(this.blueprint));
  }

  /** Of its objects, and of the owners that its label-only children name, which may be gone. */
  keysIn(shard: number): string[] {
    const objects = this.kinds.objectInformers().flatMap((it) => this.objectsByShard(it).get(String(shard)));
    const owners = this.kinds.childInformers().flatMap(({ store }) =>
      store
        .index(`label-only ${this.blueprint.name}`, (child) => this.shardOfOwner(child))
        .get(String(shard))
        .map((key) => labelOnlyOwner(store.get(key)!.object)!),
    );
    return [...objects, ...owners];
  }

  private shardOf(ref: ObjectRef): number {
    return shardOf(this.blueprint.identity, ref, this.count);
  }

  private objectsByShard({ store }: Informer): MultiMap<string> {
    return store.index(`shard ${this.blueprint.name}`, ({ metadata }) => String(this.shardOf(metadata)));
  }

  private shardOfOwner(child: Stub): string | undefined {
    const owner = labelOnlyOwner(child);
    return owner && String(this.shardOf(refOf(owner)));
  }
}
