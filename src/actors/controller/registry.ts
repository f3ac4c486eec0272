import { MultiMap } from '../../kube/cache/multimap.js';
import type { ObjectActor } from '../object/actor.js';

/** One controller's actors, by each thing that they are looked up by. */
export class Registry {
  private readonly byKey = new Map<string, ObjectActor>();
  private readonly byOwnerId = new Map<string, ObjectActor>();
  private readonly byShard = new MultiMap<ObjectActor>();

  /** Without `haveChildren`, nothing asks for an owner. */
  constructor(private readonly haveChildren: boolean) {}

  add(actor: ObjectActor): void {
    this.byKey.set(actor.key, actor);
    if (this.haveChildren) this.byOwnerId.set(actor.ownerId, actor);
    if (actor.tenure) this.byShard.add(String(actor.tenure.shard), actor);
  }

  delete(actor: ObjectActor): void {
    this.byKey.delete(actor.key);
    this.byOwnerId.delete(actor.ownerId);
    if (actor.tenure) this.byShard.delete(String(actor.tenure.shard), actor);
  }

  get(key: string): ObjectActor | undefined {
    return this.byKey.get(key);
  }

  owner(ownerId: string): ObjectActor | undefined {
    return this.byOwnerId.get(ownerId);
  }

  inShard(shard: number): ObjectActor[] {
    return this.byShard.get(String(shard));
  }

  values(): IterableIterator<ObjectActor> {
    return this.byKey.values();
  }
}
