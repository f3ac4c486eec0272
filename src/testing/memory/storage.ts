import { isDeepStrictEqual } from 'node:util';
import { withData } from '../../actors/definition/ownership.js';
import { groupOf, isBuiltInGroup, type Kind } from '../../api/kind.js';
import { own } from '../../api/shapes/shape.js';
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

function hasGeneration(object: KubeObject): boolean {
  const group = groupOf(object.apiVersion);
  return !isBuiltInGroup(group) || ('spec' in object && (group !== '' || object.kind === 'Pod'));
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
  delete(kind: Typed, ref: ObjectRef, finalizer?: string): KubeObject | undefined {
    const { deletionTimestamp = new Date().toISOString(), finalizers = [] } = this.get(kind, ref)?.metadata ?? {};
    const more = finalizer && { finalizers: [...new Set([...finalizers, finalizer])] };
    this.patch(kind, ref, { metadata: { deletionTimestamp, ...more } });
    return this.get(kind, ref);
  }

  /** Takes an object as another server has stored it, with its version, or takes word that it is gone there. */
  mirror(kind: Typed, ref: ObjectRef, after: KubeObject | undefined): void {
    const before = this.get(kind, ref);
    if (before?.metadata.resourceVersion === after?.metadata.resourceVersion) return;
    this.version = after ? Math.max(this.version, Number(after.metadata.resourceVersion)) : this.version + 1;
    this.record(kind, ref, before, after);
  }

  /** What would be stored, with the version that it has now. */
  admit(before: KubeObject | undefined, given: KubeObject): KubeObject {
    const wanted = withData(given) as KubeObject;
    const { uid = this.newUid(), resourceVersion, generation = 0 } = before?.metadata ?? {};
    const metadata = { ...wanted.metadata, uid, resourceVersion: resourceVersion! };
    const deleted = metadata.deletionTimestamp !== before?.metadata.deletionTimestamp;
    if (hasGeneration(wanted))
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
    const holders = [metadata, kindId(admitted) === ' Namespace' ? own(admitted, 'spec') : undefined];
    const isHeld = holders.some((it) => (own(it, 'finalizers') as string[] | undefined)?.length);
    const goes = before && metadata.deletionTimestamp && !isHeld;
    const after = goes ? undefined : stamped(admitted);
    this.record(admitted, metadata, goes ? stamped(before) : before, after);
    return after ?? admitted;
  }

  private record(kind: Typed, ref: ObjectRef, before: KubeObject | undefined, after: KubeObject | undefined): void {
    if (after) this.objectsOf(kind).set(keyOf(ref), after);
    else this.objectsOf(kind).delete(keyOf(ref));
    const change = { id: kindId(kind), version: this.version, before, after };
    this.history.push(change);
    for (const watcher of this.watchers) watcher(change);
  }

  private objectsOf(kind: Typed): Map<string, KubeObject> {
    const id = kindId(kind);
    if (!this.kinds.has(id)) this.kinds.set(id, new Map());
    return this.kinds.get(id)!;
  }
}

type Getter = <T extends KubeObject>(kind: Kind<T>, ref: ObjectRef) => T | undefined;

/** Gives the function that finds an object by its name, by default in the namespace `home`. */
export function getterOf(storage: Pick<Storage, 'get'>, home: string | undefined): Getter {
  return (kind, { name, namespace = home }) =>
    storage.get(kind, { name, namespace: kind.namespaced ? namespace : undefined }) as never;
}
