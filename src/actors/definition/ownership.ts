/** Which object is whose child. */
import { CONTROLLER_LABEL, OWNER_ANNOTATION, OWNER_LABEL, ownerIdOf } from '../../api/identity.js';
import { groupOf } from '../../api/kind.js';
import type { KubeObject, Manifest, ObjectRef, OwnerReference } from '../../api/types.js';
import type { Stub } from '../../kube/cache/entry.js';
import { keyOf, refOf } from '../../kube/objects/paths.js';
import { isSecret } from '../../telemetry/redact.js';
import type { Blueprint } from './blueprint.js';

function controllerOf({ metadata }: Stub): OwnerReference | undefined {
  return metadata.ownerReferences?.find((reference) => reference.controller);
}

/** The object of this controller whose child this is: by name, or by id if only labels say so. */
function claimedOwner(blueprint: Blueprint, child: Stub): ObjectRef | string | undefined {
  const { labels, namespace } = child.metadata;
  const kind = blueprint.for;
  const labelled = labels?.[CONTROLLER_LABEL];
  if (labelled !== undefined && labelled !== blueprint.identity) return undefined;
  const reference = controllerOf(child);
  // Labels get copied, to Pods and by other tools, so a controller reference overrules them.
  if (!reference) return labelled && labels?.[OWNER_LABEL];
  if (reference.kind !== kind.kind || groupOf(reference.apiVersion) !== kind.group) return undefined;
  if (labelled === undefined && !blueprint.writesStatus) return undefined;
  return { name: reference.name, namespace: kind.namespaced ? namespace : undefined };
}

/** The id of that object. Names decide and uids do not, so backups restore. */
export function ownerOf(blueprint: Blueprint, child: Stub): string | undefined {
  const owner = claimedOwner(blueprint, child);
  return typeof owner === 'object' ? ownerIdOf(blueprint.identity, blueprint.for, owner) : owner;
}

/** Its name, unless the child has lost its link to it. */
export function ownerRefOf(blueprint: Blueprint, child: Stub): ObjectRef | undefined {
  const owner = claimedOwner(blueprint, child);
  if (typeof owner === 'object') return owner;
  const key = owner && child.metadata.annotations?.[OWNER_ANNOTATION];
  return key ? refOf(key) : undefined;
}

/** Whether no controller has it, of Troupe's or any other. */
export function isFree(object: Stub): boolean {
  return !controllerOf(object) && object.metadata.labels?.[CONTROLLER_LABEL] === undefined;
}

/** The key of the owner of a child that the garbage collector will not remove. */
export function labelOnlyOwner({ metadata }: Stub): string | undefined {
  return metadata.deletionTimestamp ? undefined : metadata.annotations?.[OWNER_ANNOTATION];
}

/** The server would move `stringData` into `data`, after which the two could not be compared. */
export function withData(manifest: Manifest): Manifest {
  const { stringData, data, ...rest } = manifest as Manifest & Record<'stringData' | 'data', Record<string, string>>;
  if (!stringData || !isSecret(manifest)) return manifest;
  const encoded = Object.entries(stringData).map(([key, text]) => [key, Buffer.from(text).toString('base64')]);
  return { ...rest, data: { ...data, ...Object.fromEntries(encoded) } } as Manifest;
}

/** The manifest with the marks of its owner. Of its metadata, only what a controller may declare is kept. */
export function marked(
  manifest: Manifest,
  namespace: string | undefined,
  owner: KubeObject,
  ownerId: string,
  { identity, cluster }: Pick<Blueprint, 'identity' | 'cluster'>,
): Manifest {
  const { name, labels, annotations } = manifest.metadata;
  const { uid, name: ownerName, namespace: home } = owner.metadata;
  const marks = { [OWNER_LABEL]: ownerId, [CONTROLLER_LABEL]: identity };
  const reference = { apiVersion: owner.apiVersion, kind: owner.kind, name: ownerName, uid, controller: true };
  // Another cluster's garbage collector would find no such owner, and delete the child.
  const link =
    !cluster && (!home || home === namespace)
      ? { annotations, ownerReferences: [reference] }
      : { annotations: { ...annotations, [OWNER_ANNOTATION]: keyOf(owner.metadata) } };
  return { ...withData(manifest), metadata: { name, namespace, labels: { ...labels, ...marks }, ...link } };
}

/** Whether a child has no controller reference, although `desired` gives it one. */
export function lacksLink(desired: Manifest, child: Stub): boolean {
  return Boolean(controllerOf(desired as KubeObject)) && !controllerOf(child);
}

/** The child's ownerReferences, mended, if its controller reference has the uid of an earlier owner of this name. */
export function mendedReferences(child: KubeObject, owner: KubeObject): OwnerReference[] | undefined {
  const stale = controllerOf(child);
  const { uid } = owner.metadata;
  if (!stale || stale.uid === uid) return undefined;
  return child.metadata.ownerReferences!.map((reference) => (reference === stale ? { ...stale, uid } : reference));
}

/** The merge patch of metadata that gives an ensured child Troupe's annotations and its link to the owner, as `desired` has them. */
export function lostMarks(desired: Manifest, live: KubeObject, owner: KubeObject): object {
  const { annotations = {}, ownerReferences: links = [] } = desired.metadata as KubeObject['metadata'];
  const lost = Object.entries(annotations).filter(
    ([key, value]) => key.startsWith('troupe.dev/') && live.metadata.annotations?.[key] !== value,
  );
  const relinked = lacksLink(desired, live) ? [...(live.metadata.ownerReferences ?? []), ...links] : undefined;
  return {
    annotations: lost.length ? Object.fromEntries(lost) : undefined,
    ownerReferences: relinked ?? mendedReferences(live, owner),
  };
}

export function describeOwner({ identity }: Pick<Blueprint, 'identity'>, object: Stub): string {
  const reference = controllerOf(object);
  const controller = object.metadata.labels?.[CONTROLLER_LABEL];
  if (!reference)
    return controller ? `belongs to another object of the controller ${controller}` : 'was made by someone else';
  const through = controller && controller !== identity ? `, through the controller ${controller}` : '';
  return `belongs to ${reference.kind} ${reference.name}${through}`;
}
