import type { Kind } from '../../api/kind.js';
import type { KubeObject, ObjectRef } from '../../api/types.js';
import { type Cache, isBulky, type View } from '../../kube/cache/cache.js';
import type { KubeClient } from '../../kube/client/client.js';
import { type Cached, hasNewSpec, type Stub, wholeOf } from '../../kube/cache/entry.js';
import type { Informer } from '../../kube/cache/informer.js';
import { refOf } from '../../kube/objects/paths.js';
import { formatSelector, matches } from '../../kube/objects/selector.js';
import { type Blueprint, finalizersOf } from './blueprint.js';
import { OwnedKinds } from './owned-kinds.js';
import { ownerRefOf } from './ownership.js';

/** The objects that are this replica's to keep whole. */
export interface Share {
  readonly isAll: boolean;
  has(controller: string, ref: ObjectRef): boolean;
}

const EVERYTHING: Share = { isAll: true, has: () => true };

/** The part of the home cluster's cache that one controller has declared. Its informers exist once the cache has started. */
export class DeclaredKinds extends OwnedKinds {
  readonly forKind: Kind;
  private readonly forView: View;
  /** Objects that have left the `for` selector, are being deleted, and still have the controller's finalizer. */
  private readonly deselected: View | undefined;

  constructor(
    blueprint: Blueprint,
    cache: Pick<Cache, 'view' | 'discover' | 'informers' | 'client'>,
    replicasShare = EVERYTHING,
  ) {
    const share = blueprint.sharded ? replicasShare : EVERYTHING;
    // A replica that has every shard is likely to read most of a kind.
    const isLikelyRead = (kind: Kind): boolean => share.isAll && !isBulky(kind);
    super(blueprint, cache, (kind) => ({ keeps: () => isLikelyRead(kind) }));
    const { identity, for: forKind } = blueprint;
    const finalizers = finalizersOf(blueprint);
    const isOurChild = (child: KubeObject): boolean => {
      const owner = ownerRefOf(blueprint, child);
      return owner !== undefined && share.has(identity, owner);
    };
    const { selector } = forKind.selection;
    this.forKind = forKind;
    // In the order in which they stand for their kind, when the runtime names none of them exactly.
    for (const kind of blueprint.reads) this.add(kind);
    for (const kind of blueprint.owns)
      this.add(kind, { whole: true, keeps: (it) => isLikelyRead(kind) || isOurChild(it) });
    const keeps = ({ metadata }: KubeObject): boolean => share.has(identity, metadata);
    this.forView = this.add(forKind, { eager: true, whole: blueprint.writesStatus, keeps });
    for (const kind of blueprint.patches) this.add(kind);
    if (!finalizers.length || !formatSelector(selector)) return;
    const only = ({ metadata }: KubeObject): boolean =>
      Boolean(
        metadata.deletionTimestamp &&
        finalizers.some((it) => metadata.finalizers?.includes(it)) &&
        !matches(selector, metadata.labels),
      );
    this.deselected = cache.view(forKind.select({ selector: undefined }), { eager: true, whole: true, only });
  }

  get client(): KubeClient {
    return this.cache.client;
  }

  /** Those that hold objects which may be due an actor. */
  objectInformers(): Informer[] {
    return [...this.forView.informers.values(), ...(this.deselected?.informers.values() ?? [])];
  }

  entryAt(key: string): Cached | undefined {
    const { namespace } = refOf(key);
    return this.forView.find(namespace)?.store.get(key) ?? this.deselected?.find(namespace)?.store.get(key);
  }

  /** Throws if it `lacksBody`, which an object that has an actor never does. */
  objectAt(key: string): KubeObject | undefined {
    return wholeOf(this.entryAt(key))?.object;
  }

  lacksBody(key: string): boolean {
    return Boolean(this.forView.find(refOf(key).namespace)?.store.lacksBody(key));
  }

  /** Whether the object's status is about an earlier generation. Another controller may be keeping it whole. */
  isBehind(key: string): boolean {
    const entry = this.forView.find(refOf(key).namespace)?.store.get(key);
    return entry !== undefined && (entry.whole ? hasNewSpec(entry.object) : Boolean(entry.behind));
  }

  /** The one that holds an object of the `for` kind, or would. */
  informerOf(key: string): Informer {
    const { namespace } = refOf(key);
    const selected = this.forView.informerFor(namespace);
    const other = this.deselected?.find(namespace);
    return other?.store.get(key) && !selected.store.get(key) ? other : selected;
  }

  /** Whether objects of the `for` kind are watched in this key's namespace, and have been listed. */
  canSee(key: string): boolean {
    const informer = this.forView.find(refOf(key).namespace);
    return Boolean(informer?.synced && !informer.fault);
  }

  /** False only if the cache knows that no object of the controller has a child of this kind. */
  mayHaveChildren(kind: Kind): boolean {
    return [...this.viewOf(kind).informers.values()].some((informer) =>
      informer.fault
        ? informer.fault.reason !== 'KindMissing'
        : !informer.synced || this.keysByOwner(informer).size > 0,
    );
  }

  /** The objects of the `for` kind, in all shards, that `valuesOf` files under this value. */
  objectsBy(index: string, valuesOf: (object: Stub) => string[], value: string): Stub[] {
    return this.objectInformers().flatMap(({ store }) =>
      store
        .index(`${index} ${this.blueprint.name}`, valuesOf)
        .get(value)
        .map((key) => store.get(key)!.object),
    );
  }
}
