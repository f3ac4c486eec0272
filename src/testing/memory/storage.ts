import { isDeepStrictEqual } from 'node:util';
import { withData } from '../../actors/definition/ownership.js';
import { groupOf, isBuiltInGroup } from '../../api/kind.js';
import type { KubeObject, ObjectRef } from '../../api/types.js';
import { kindId } from '../../kube/cache/cache.js';
import { keyOf } from '../../kube/objects/paths.js';
import { merged } from './documents.js';

type Typed = Pick<KubeObject, 'apiVersion' | 'kind'>;

/** A deletion's `before` has the deletion's version. */
export interface Revision {
  /** The kind's. */
  id: string;
  version: number;
  before: KubeObject | undefined;
  after: KubeObject | undefined;
}

function wishesOf(object: KubeObject | undefined): object {
  return { ...object, apiVersion: undefined, metadata: undefined, status: undefined };
}

/** A cluster's objects and their history. Its objects are never changed in place. */
export class Storage {
  version = 1;
  readonly history: Revision[] = [];
  readonly watchers = new Set<(change: Revision) => void>();
  private readonly kinds = new Map<string, Map<string, KubeObject>>();

  constructor(private readonly newUid: () => string) {}

  get(kind: Typed, ref: ObjectRef): KubeObject | undefined {
    return this.objectsOf(kind).get(keyOf(ref));
  }

  list(kind: Typed): KubeObject[] {
    return [...this.objectsOf(kind).values()];
  }

  everything(): KubeObject[] {
    return [...this.kinds.values()].flatMap((objects) => [...objects.values()]);
  }

  /** Puts an object there as it is, uid and generation included, as a restore would. */
  load(object: KubeObject): KubeObject {
    const { uid = this.newUid(), generation } = object.metadata;
    const admitted = this.admit(undefined, object);
    const metadata = { ...admitted.metadata, uid, ...(generation && { generation }) };
    return this.commit(undefined, { ...admitted, metadata });
  }

  /** Creates the object, or merges it into the one that exists. */
  set(object: KubeObject): KubeObject {
    const before = this.get(object, object.metadata);
    return this.store(before, merged(before, object));
  }

  patch(kind: Typed, ref: ObjectRef, patch: object): KubeObject | undefined {
    const before = this.get(kind, ref);
    return before && this.store(before, merged(before, patch));
  }

  /** Gives the object if a finalizer keeps it. */
  delete(kind: Typed, ref: ObjectRef): KubeObject | undefined {
    const deletionTimestamp = this.get(kind, ref)?.metadata.deletionTimestamp ?? new Date().toISOString();
    this.patch(kind, ref, { metadata: { deletionTimestamp } });
    return this.get(kind, ref);
  }

  /** What would be stored, with the version that it has now. */
  admit(before: KubeObject | undefined, given: KubeObject): KubeObject {
    const wanted = withData(given) as KubeObject;
    const { uid = this.newUid(), resourceVersion, generation = 0 } = before?.metadata ?? {};
    const metadata = { ...wanted.metadata, uid, resourceVersion: resourceVersion! };
    const deleted = metadata.deletionTimestamp !== before?.metadata.deletionTimestamp;
    if ('spec' in wanted || !isBuiltInGroup(groupOf(wanted.apiVersion)))
      metadata.generation =
        generation + Number(!before || deleted || !isDeepStrictEqual(wishesOf(before), wishesOf(wanted)));
    return { ...wanted, apiVersion: before?.apiVersion ?? wanted.apiVersion, metadata };
  }

  /** A write that changes nothing makes no version. */
  store(before: KubeObject | undefined, wanted: KubeObject): KubeObject {
    const admitted = this.admit(before, wanted);
    return isDeepStrictEqual(before, admitted) ? before! : this.commit(before, admitted);
  }

  /** A write that lets a deleted object go is answered with the old version. */
  private commit(before: KubeObject | undefined, admitted: KubeObject): KubeObject {
    const { metadata } = admitted;
    const resourceVersion = String(++this.version);
    const stamped = (object: KubeObject): KubeObject => ({
      ...object,
      metadata: { ...object.metadata, resourceVersion },
    });
    const goes = before && metadata.deletionTimestamp && !metadata.finalizers?.length;
    const after = goes ? undefined : stamped(admitted);
    if (after) this.objectsOf(admitted).set(keyOf(metadata), after);
    else this.objectsOf(admitted).delete(keyOf(metadata));
    const change = { id: kindId(admitted), version: this.version, before: goes ? stamped(before) : before, after };
    this.history.push(change);
    for (const watcher of this.watchers) watcher(change);
    return after ?? admitted;
  }

  private objectsOf(kind: Typed): Map<string, KubeObject> {
    const id = kindId(kind);
    if (!this.kinds.has(id)) this.kinds.set(id, new Map());
    return this.kinds.get(id)!;
  }
}
