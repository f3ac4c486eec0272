import jsonPatch, { type Operation } from 'fast-json-patch';
import type { PatchOperation, PatchOptions } from '../../../api/context.js';
import { TroupeError } from '../../../api/errors.js';
import { isBuiltInGroup, type Kind } from '../../../api/kind.js';
import { keyCheck } from '../../../api/known-keys.js';
import { storedForm } from '../../../api/resources/parsed.js';
import { checkSendable } from '../../../api/sendable.js';
import { isMap, own } from '../../../api/shapes/shape.js';
import type { KubeObject, Manifest, ObjectMeta } from '../../../api/types.js';
import { kindId } from '../../../kube/cache/cache.js';
import { managerOf, namesUncached } from '../../../kube/cache/entry.js';
import { titleOf } from '../../../kube/objects/paths.js';
import { type Blueprint, writableKind } from '../../definition/blueprint.js';
import { ownerOf } from '../../definition/ownership.js';
import { definedKeys, type Effect, patchEffect, same } from '../../../kube/objects/compare.js';
import type { Change, Found, ClusterReader, Writer } from '../../ports.js';
import type { Children } from '../children/children.js';
import { checkCluster } from './provenance.js';

function wouldChangeStatus(object: KubeObject, patch: object): boolean {
  if (!Array.isArray(patch)) return patchEffect(own(object, 'status'), own(patch, 'status'), true) === 'change';
  const operations = (patch as PatchOperation[]).filter(
    ({ op, path }) => op !== 'test' && /^\/status(\/|$)/.test(path),
  );
  if (!operations.length) return false;
  try {
    return !same(jsonPatch.applyPatch(structuredClone(object), operations as Operation[]).newDocument, object);
  } catch {
    // The cache lacks that part of the status.
    return false;
  }
}

/** Where the status is a subresource, the API server drops it from any other write and reports success. */
function refuseIgnoredStatus(before: KubeObject, patch: object, after: KubeObject): void {
  if (!same(own(before, 'status'), own(after, 'status')) || !wouldChangeStatus(after, patch)) return;
  const message = `the status of ${titleOf(before, before.metadata)} was not changed; use ctx.patchStatus, with its kind in \`statuses\``;
  throw new TroupeError(message, { reason: 'StatusIgnored' });
}

/** The metadata that a patch of any type gives, as far as it says whose child the object is. */
function marksIn(patch: object): Partial<ObjectMeta> {
  if (!Array.isArray(patch)) return (patch as Partial<KubeObject>).metadata ?? {};
  const references = (patch as PatchOperation[]).filter(
    ({ op, path }) => op !== 'test' && /^\/metadata\/ownerReferences(\/[^/]+)?$/.test(path),
  );
  return { ownerReferences: references.flatMap(({ value }) => value ?? []) as ObjectMeta['ownerReferences'] };
}

/** Whether `wide` names every field that `narrow` does, whatever their values. */
function namesAll(wide: unknown, narrow: unknown): boolean {
  if (isMap(narrow)) return definedKeys(narrow).every((key) => namesAll(own(wide, key), narrow[key]));
  if (!Array.isArray(narrow) || !Array.isArray(wide)) return wide !== undefined;
  return narrow.every((item) => wide.some((it) => own(it, 'name') === own(item, 'name') && namesAll(it, item)));
}

const checkOptions = keyCheck<PatchOptions>({ type: true });

interface Needs {
  blueprint: Blueprint;
  reader: Pick<ClusterReader, 'holdsWhole'>;
  writer: Pick<Writer, 'create' | 'change' | 'delete'>;
  /** That of the run's object. */
  namespace: string | undefined;
  children: Pick<Children, 'contents'>;
}

/** One run's writes to objects that are not its children. */
export class Edits {
  /** By uid, so that a second patch builds on the first. */
  private readonly patched = new Map<string, KubeObject>();

  constructor(private readonly needs: Needs) {}

  /** The object as it is stored, after this run's patches. */
  latest(object: KubeObject): KubeObject {
    checkCluster(object, this.needs.blueprint.cluster);
    return this.patched.get(object.metadata.uid) ?? storedForm(object);
  }

  async create(manifest: Manifest): Promise<Found> {
    checkSendable(manifest, 'ctx.create');
    const kind = writableKind(this.needs.blueprint, manifest, 'owns');
    const namespace = kind.namespaced ? (manifest.metadata.namespace ?? this.needs.namespace) : undefined;
    const placed = { ...manifest, metadata: { ...manifest.metadata, namespace } };
    this.refuseNewChild(placed as KubeObject, 'ctx.create', 'make it with ctx.ensure');
    const { object } = await this.needs.writer.create(kind, placed);
    return { kind, object };
  }

  /** Takes in a version that this run has written. */
  note(object: KubeObject): KubeObject {
    this.patched.set(object.metadata.uid, object);
    return object;
  }

  effectOf(kind: Kind, current: KubeObject, patch: object): Effect {
    const { metadata, ...body } = patch as Partial<KubeObject>;
    const effects = [
      patchEffect(current.metadata, metadata, !namesUncached({ metadata })),
      patchEffect(current, body, this.needs.reader.holdsWhole(kind)),
    ];
    if (effects.includes('change')) return 'change';
    // What the cache hands out is frozen. Anything else may be the controller's own copy, with the change made.
    return effects.includes('unsure') || !Object.isFrozen(current) ? 'unsure' : 'none';
  }

  async patch(given: KubeObject, patch: object, options: PatchOptions = {}): Promise<Found> {
    checkOptions(options, 'ctx.patch');
    checkSendable(patch, 'ctx.patch');
    const kind = writableKind(this.needs.blueprint, given, 'patches', 'owns');
    const { type = 'merge' } = options;
    if (Array.isArray(patch)) return this.change(kind, given, { type: 'json', operations: patch });
    if (type !== 'merge' && type !== 'strategic')
      throw new TypeError("ctx.patch takes the type 'merge' or 'strategic'; give a list for a JSON patch");
    if (type === 'strategic' && !isBuiltInGroup(kind.group)) {
      throw new TypeError(`a ${kind.kind} takes no strategic patch, since it is not built in; use ctx.applyFields`);
    }
    const current = this.latest(given);
    const effect = this.effectOf(kind, current, patch);
    if (effect === 'none') return { kind, object: current };
    return this.change(kind, given, { type, patch }, effect === 'change' && type === 'merge');
  }

  /** Each owner is a manager of its own, or two of one controller would remove each other's fields. */
  async applyFields(given: KubeObject, patch: object, ownerId: string): Promise<Found> {
    const kind = writableKind(this.needs.blueprint, given, 'patches');
    checkSendable(patch, 'ctx.applyFields');
    const { contents } = this.needs.children;
    const earlier = contents.get(given.metadata.uid)?.content ?? patch;
    if (!namesAll(patch, earlier) && !namesAll(earlier, patch)) {
      const message = `ctx.applyFields was called twice for ${titleOf(kind, given.metadata)}, and the second call would remove the fields of the first; give them all in one call`;
      throw new TroupeError(message, { reason: 'TwoContents' });
    }
    contents.set(given.metadata.uid, { content: patch, by: 'ctx.applyFields' });
    return this.change(kind, given, {
      type: 'apply',
      patch,
      manager: `${managerOf(this.needs.blueprint.identity)}/${ownerId.slice(0, 16)}`,
    });
  }

  private async change(kind: Kind, given: KubeObject, change: Change, sure = false): Promise<Found> {
    const { blueprint, writer } = this.needs;
    const current = this.latest(given);
    const patch = change.type === 'json' ? change.operations : change.patch;
    if (!ownerOf(blueprint, current)) {
      const { ownerReferences, labels } = marksIn(patch);
      const metadata = { ...current.metadata, ownerReferences, labels: { ...current.metadata.labels, ...labels } };
      this.refuseNewChild({ ...current, metadata }, 'this patch', 'apply it with { adopt: true }');
    }
    const object = this.note(await writer.change(kind, current, change, sure));
    refuseIgnoredStatus(current, patch, object);
    return { kind, object };
  }

  /** No later run would name such a child, so the next prune would delete it. */
  private refuseNewChild(object: KubeObject, writer: string, remedy: string): void {
    const { blueprint } = this.needs;
    if (!blueprint.owns.some((kind) => kindId(kind) === kindId(object)) || !ownerOf(blueprint, object)) return;
    const title = titleOf(object, { ...object.metadata, name: object.metadata.name ?? '' });
    const message = `${writer} would make ${title} a child, by its controller ownerReference or its troupe.dev labels. For a child, ${remedy}; otherwise leave out \`controller: true\` and those labels`;
    throw new TroupeError(message, { reason: 'UndeclaredChild' });
  }

  async delete(given: KubeObject): Promise<void> {
    const kind = writableKind(this.needs.blueprint, given, 'owns');
    if (!given.metadata.deletionTimestamp) await this.needs.writer.delete(kind, this.latest(given));
  }
}
