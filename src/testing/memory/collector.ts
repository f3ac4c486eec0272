/** The garbage collector and the namespace controller. They work through requests, so any server will do. */
import { own } from '../../api/shapes/shape.js';
import type { KubeObject, OwnerReference } from '../../api/types.js';
import { kindId } from '../../kube/cache/cache.js';
import type { Admin } from './admin.js';

/** No Pod ever uses a claim here. */
const CLAIM_PROTECTION = 'kubernetes.io/pvc-protection';

function letGo(admin: Admin, object: KubeObject, finalizer: string): void {
  admin.patch(object, { metadata: { finalizers: object.metadata.finalizers!.filter((it) => it !== finalizer) } });
}

function followOwners(admin: Admin, object: KubeObject): void {
  const { ownerReferences = [], namespace, deletionTimestamp } = object.metadata;
  const fateOf = (reference: OwnerReference): 'stays' | 'orphans' | 'goes' => {
    const { name, uid } = reference;
    const { metadata } =
      admin.storage.get(reference, { name, namespace }) ?? admin.storage.get(reference, { name }) ?? {};
    if (metadata?.uid !== uid) return 'goes';
    const finalizers = metadata.deletionTimestamp ? metadata.finalizers : [];
    return finalizers?.includes('orphan') ? 'orphans' : finalizers?.includes('foregroundDeletion') ? 'goes' : 'stays';
  };
  const fates = ownerReferences.map(fateOf);
  if (fates.every((fate) => fate === 'stays')) return;
  if (fates.some((fate) => fate !== 'goes'))
    admin.patch(object, { metadata: { ownerReferences: ownerReferences.filter((_, at) => fates[at] === 'stays') } });
  else if (!deletionTimestamp) admin.delete(object);
}

function finishDeleting(admin: Admin, object: KubeObject): void {
  const { finalizers = [], uid, name } = object.metadata;
  const others = admin.storage.everything();
  const references = others.flatMap(({ metadata }) => metadata.ownerReferences ?? []).filter((it) => it.uid === uid);
  if (finalizers.includes('orphan') && !references.length) return letGo(admin, object, 'orphan');
  if (finalizers.includes('foregroundDeletion') && !references.some((it) => it.blockOwnerDeletion))
    return letGo(admin, object, 'foregroundDeletion');
  if (finalizers.includes(CLAIM_PROTECTION)) return letGo(admin, object, CLAIM_PROTECTION);
  if (kindId(object) !== ' Namespace' || !own(own(object, 'spec'), 'finalizers')) return;
  const contents = others.filter(({ metadata }) => metadata.namespace === name);
  for (const inside of contents) if (!inside.metadata.deletionTimestamp) admin.delete(inside);
  if (!contents.length) admin.update({ ...object, spec: { finalizers: [] } } as KubeObject, 'finalize');
}

/** Works until nothing is left to do. */
export function collect(admin: Admin): void {
  const { storage } = admin;
  const each = (work: (object: KubeObject) => void): void => {
    for (const earlier of storage.everything()) {
      const object = storage.get(earlier, earlier.metadata);
      if (object) work(object);
    }
  };
  for (let seen = -1; seen < storage.history.length;) {
    seen = storage.history.length;
    each((object) => followOwners(admin, object));
    each((object) => object.metadata.deletionTimestamp && finishDeleting(admin, object));
  }
}
