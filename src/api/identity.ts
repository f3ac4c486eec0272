/** Hashes whose results are stored in clusters. Changing one would orphan children or give an object two owners. */
import { hash } from 'node:crypto';
import type { KubeObject, ObjectRef } from './types.js';

export function shardOf(controller: string, ref: ObjectRef, shards: number): number {
  const digest = hash('sha256', `${controller}/${ref.namespace ?? ''}/${ref.name}`);
  return parseInt(digest.slice(0, 8), 16) % shards;
}

/** One change to a child has the same owner looked up several times in a row. */
let last = { name: '', id: '' };

/** The value of the owner label. It does not depend on the uid, so it survives a restore from backup. */
export function ownerIdOf(controller: string, kind: { group: string; kind: string }, ref: ObjectRef): string {
  const name = `${controller}/${kind.group}/${kind.kind}/${ref.namespace ?? ''}/${ref.name}`;
  // A slice of the text would keep all of it alive, in every index that has the id.
  if (name !== last.name) last = { name, id: hash('sha256', name, 'buffer').toString('hex', 0, 16) };
  return last.id;
}

export const OWNER_LABEL = 'troupe.dev/owner';
export const CONTROLLER_LABEL = 'troupe.dev/controller';
/** The owner's `namespace/name`, on children that cannot have an ownerReference. */
export const OWNER_ANNOTATION = 'troupe.dev/owner-key';
/** On a Secret that `ctx.ensure` made, whose values exist nowhere else. */
export const ENSURED_ANNOTATION = 'troupe.dev/ensured';
/** On a Secret with values that a service gave only once: the thing's kind, its id and the nonce of that `create`. */
export const SECRET_OF_ANNOTATION = 'troupe.dev/secret-of';
/** Holds the uid of an owner that is orphaning, since `finalize` may run again when the other signs are gone. */
export const ORPHANING_ANNOTATION = 'troupe.dev/orphaning';
export const PAUSED_ANNOTATION = 'troupe.dev/paused';

export function isPaused({ metadata }: KubeObject): boolean {
  return metadata.annotations?.[PAUSED_ANNOTATION] === 'true';
}
