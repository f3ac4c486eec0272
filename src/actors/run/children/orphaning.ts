/**
 * Tells a deletion with `--cascade=orphan` from any other, however long after it. The garbage collector takes the
 * finalizer `orphan` off at once, so the lasting sign is its work: a dependent whose ownerReference is gone. An owner
 * that has no child with such a reference, or one that has lost it, is given an anchor: a PodTemplate that exists only
 * to carry one.
 */
import pMap from 'p-map';
import { ApiError, messageOf, Stale } from '../../../api/errors.js';
import { ORPHANING_ANNOTATION, OWNER_ANNOTATION } from '../../../api/identity.js';
import type { Kind } from '../../../api/kind.js';
import { PodTemplate } from '../../../api/kinds.js';
import type { KubeObject, Manifest, ObjectRef } from '../../../api/types.js';
import { titleOf } from '../../../kube/objects/paths.js';
import type { Blueprint } from '../../definition/blueprint.js';
import { labelOnlyOwner } from '../../definition/ownership.js';
import type { RunOutput } from '../../report/output.js';
import type { CachedChild, RunReader, Writer } from '../../ports.js';
import { PARALLEL_WRITES } from './children.js';
import { isNamespaceTerminating } from '../../verdict.js';

export const ANCHOR_ANNOTATION = 'troupe.dev/anchor-of';

/** Kubernetes runs no PodTemplate. This one passes the restricted Pod Security Standard, so that it draws no warning. */
const NEVER_RUN = {
  securityContext: { runAsNonRoot: true, seccompProfile: { type: 'RuntimeDefault' } },
  containers: [
    {
      name: 'none',
      image: 'none',
      securityContext: { allowPrivilegeEscalation: false, capabilities: { drop: ['ALL'] } },
    },
  ],
};

interface Needs {
  blueprint: Pick<Blueprint, 'for' | 'owns' | 'cleansUp'>;
  /** In the owner's namespace, or the group's if it has none. */
  anchor: ObjectRef;
  reader: Pick<RunReader, 'children' | 'childrenListed' | 'refresh' | 'uncached' | 'ownObject'>;
  writer: Pick<Writer, 'create' | 'delete' | 'merge'>;
  output: Pick<RunOutput, 'fail' | 'failures'>;
}

const hasReference = ({ object }: CachedChild): boolean =>
  Boolean(object.metadata.ownerReferences?.some((it) => it.controller));

/** It ought to have an ownerReference. */
const isNear = ({ object }: CachedChild): boolean => !object.metadata.annotations?.[OWNER_ANNOTATION];

/** The garbage collector would have taken its reference off, unless it was made too late for that. */
function hasOutlastedDeletion({ metadata: anchor }: KubeObject, { metadata: owner }: KubeObject): boolean {
  const isOlder = Date.parse(anchor.creationTimestamp!) < Date.parse(owner.deletionTimestamp!);
  return isOlder && Boolean(anchor.ownerReferences?.some(({ uid }) => uid === owner.uid));
}

export function mayHaveAnchors({ for: kind, owns, cleansUp }: Needs['blueprint']): boolean {
  return cleansUp || (kind.namespaced && owns.length > 0);
}

function anchorOf(owner: KubeObject, ref: ObjectRef): Manifest {
  const { apiVersion, kind, metadata } = owner;
  const ownerReferences = [{ apiVersion, kind, name: metadata.name, uid: metadata.uid }];
  const annotations = { [ANCHOR_ANNOTATION]: titleOf(owner, metadata) };
  const body = { metadata: { ...ref, annotations, ownerReferences }, template: { spec: NEVER_RUN } };
  return { apiVersion: PodTemplate.apiVersion, kind: PodTemplate.kind, ...body };
}

function explained(error: unknown): unknown {
  if (!(error instanceof ApiError)) return error;
  const message = `Troupe needs a PodTemplate to recognise --cascade=orphan by; apply "troupe manifests": ${messageOf(error)}`;
  return new ApiError(message, error.code, error.reason, error.causes, error.retryAfter);
}

/** The watch of an owner may be behind that of its children, and so lack the deletion that explains their change. */
export async function confirmLiving(
  reader: Pick<RunReader, 'refresh' | 'ownObject'>,
  kind: Kind,
  { metadata }: KubeObject,
): Promise<void> {
  await reader.refresh(kind, metadata);
  const { uid, deletionTimestamp } = reader.ownObject()?.metadata ?? {};
  if (uid !== metadata.uid || deletionTimestamp) throw new Stale('the object was deleted');
}

export class Orphaning {
  constructor(private readonly needs: Needs) {}

  /** For a live owner. `anchored` says that an earlier run saw its anchor, and the result whether this one did. */
  async keepAnchor(owner: KubeObject, anchored: true | undefined): Promise<true | undefined> {
    const { blueprint, anchor, reader, writer, output } = this.needs;
    const children = reader.children();
    const matters = blueprint.cleansUp || children.some(({ object }) => labelOnlyOwner(object));
    const near = children.filter(isNear);
    if (matters ? anchored || (near.length && near.every(hasReference)) : !anchored) return anchored;
    try {
      const found = await reader.uncached(PodTemplate, anchor);
      if (matters && found?.metadata.ownerReferences?.some(({ uid }) => uid === owner.metadata.uid)) return true;
      // It may have lost its reference just now. The delete reads the owner again, and stops if it is terminating.
      if (found) await writer.delete(PodTemplate, found);
      if (!matters) return undefined;
      if (near.length) await confirmLiving(reader, blueprint.for, owner);
      await writer.create(PodTemplate, anchorOf(owner, anchor));
      return true;
    } catch (error) {
      if (!isNamespaceTerminating(error)) output.fail(explained(error));
      return anchored;
    }
  }

  /** For an owner that is terminating or, as `undefined`, gone. */
  async isUnderWay(owner: KubeObject | undefined): Promise<boolean> {
    const { blueprint, reader } = this.needs;
    const { finalizers, annotations, uid } = owner?.metadata ?? {};
    if (finalizers?.includes('orphan') || (uid && annotations?.[ORPHANING_ANNOTATION] === uid)) return true;
    // The cache may be behind the collector. One child that still exists, as the API server has it, shows its work.
    for (const { kind, object } of reader.children().filter(hasReference)) {
      await reader.refresh(kind, object.metadata);
      if (reader.children().some((child) => child.object.metadata.uid === object.metadata.uid)) break;
    }
    const near = reader.children().filter(isNear);
    if (near.length) {
      if (near.every(hasReference)) return false;
      // A restore drops references too, and only the children that a run applies get theirs back.
      const anchor = owner && (await this.anchor());
      return !anchor || !hasOutlastedDeletion(anchor, owner);
    }
    for (const kind of blueprint.owns) {
      // A kind that is not installed has no children, and must not keep an owner from going.
      await reader.childrenListed(kind, { unlessMissing: true });
    }
    const anchor = await this.anchor();
    return anchor !== undefined && !anchor.metadata.ownerReferences?.length;
  }

  /** Gives the owner with a note that it is orphaning. */
  async note(owner: KubeObject): Promise<KubeObject> {
    const { uid, annotations } = owner.metadata;
    if (annotations?.[ORPHANING_ANNOTATION] === uid) return owner;
    const patch = { metadata: { annotations: { [ORPHANING_ANNOTATION]: uid } } };
    return (await this.needs.writer.merge(this.needs.blueprint.for, owner, patch)).object;
  }

  /** Deletes the children that the garbage collector does not know of, or cuts their link so that no sweep finds them. */
  async settleChildren(owner: KubeObject | undefined, known?: boolean): Promise<void> {
    const { blueprint, reader, writer, output } = this.needs;
    const unknown = reader.children().filter(({ object }) => labelOnlyOwner(object));
    if (!unknown.length && !known) return;
    const fail = (error: unknown): void => output.fail(error);
    if (!(known ?? (await this.isUnderWay(owner)))) {
      const remove = ({ kind, object }: CachedChild): Promise<void> => writer.delete(kind, object).catch(fail);
      return void (await pMap(unknown, remove, { concurrency: PARALLEL_WRITES }));
    }
    const unlink = { metadata: { annotations: { [OWNER_ANNOTATION]: null } } };
    for (const { kind, object } of unknown) await writer.merge(kind, object, unlink).catch(fail);
    const anchor = !output.failures.size && mayHaveAnchors(blueprint) && (await this.anchor());
    if (anchor) await writer.delete(PodTemplate, anchor);
  }

  private anchor(): Promise<KubeObject | undefined> {
    const { reader, anchor } = this.needs;
    return reader.uncached(PodTemplate, anchor).catch((error: unknown) => Promise.reject(explained(error)));
  }
}
