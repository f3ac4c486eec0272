/** What the cache keeps of an object. */
import { CONTROLLER_LABEL } from '../../api/identity.js';
import type { KubeObject, ObjectMeta } from '../../api/types.js';
import type { Managed } from '../objects/field-sets.js';
import { formatJson } from '../objects/json.js';
import { fieldsOf } from '../objects/outline.js';
import { titleOf } from '../objects/paths.js';

/**
 * What the cache knows of every object, with or without its body: enough to select it, to know whose it is and to
 * delete it. Of the annotations, only Troupe's are sure to be there. An object passes for a stub, and never the reverse.
 */
export interface Stub extends Pick<KubeObject, 'apiVersion' | 'kind'> {
  metadata: Omit<ObjectMeta, Dropped> & Partial<Record<Dropped, unknown>>;
}

type Dropped = 'generation' | 'finalizers' | 'creationTimestamp';

/** A whole object. */
export interface Entry {
  object: KubeObject;
  whole: true;
  /** The fields that the object's Troupe controller manages, as JSON. */
  managed: string | undefined;
  /** Set while the controller has those as the object's creator. See `outline.ts`. */
  outline: string | undefined;
  /** Its keys in the cache's declared indexes, which outlast its body. */
  indexKeys: readonly string[] | undefined;
}

interface StubEntry extends Pick<Entry, 'indexKeys'> {
  object: Stub;
  whole: false;
  managed: undefined;
  /** Set for an object that `hasNewSpec`. */
  behind?: true;
}

export type Cached = Entry | StubEntry;

/** Nested field names. An empty node keeps everything below it. */
export type FieldTree = Map<string, FieldTree>;

/** It repeats the object, a Secret's data included. */
const LAST_APPLIED = 'kubectl.kubernetes.io/last-applied-configuration';

/** Whether a patch names something that no cached object has, however whole. */
export function namesUncached(patch: object): boolean {
  const text = formatJson(patch);
  return text.includes(LAST_APPLIED.split('/')[1]!) || text.includes('managedFields');
}

export function managerOf(controller: string): string {
  return `troupe/${controller}`;
}

export function fieldTree(paths: Iterable<string>): FieldTree {
  const root: FieldTree = new Map();
  // Longest first, so that a path replaces those that it contains.
  for (const path of [...paths, 'apiVersion', 'kind', 'metadata'].sort((a, b) => b.length - a.length)) {
    const leaf = path.split('.').reduce((node, name) => node.get(name) ?? node.set(name, new Map()).get(name)!, root);
    leaf.clear();
  }
  return root;
}

function project(value: unknown, tree: FieldTree): unknown {
  if (!tree.size || typeof value !== 'object' || value === null) return value;
  if (Array.isArray(value)) return value.map((item) => project(item, tree));
  const kept: Record<string, unknown> = {};
  for (const [name, below] of tree) {
    if (Object.hasOwn(value, name)) kept[name] = project((value as Record<string, unknown>)[name], below);
  }
  return kept;
}

/** Whether its status is about an earlier generation. */
export function hasNewSpec({ metadata, status }: KubeObject & { status?: { observedGeneration?: unknown } }): boolean {
  return (status?.observedGeneration ?? metadata.generation) !== metadata.generation;
}

/** For where there can be no stub. One that came all the same must not pass for an object, nor for its absence. */
export function wholeOf(entry: Cached | undefined): Entry | undefined {
  if (entry?.whole === false)
    throw new Error(`the cache lacks the body of ${titleOf(entry.object, entry.object.metadata)}`);
  return entry;
}

export function stubOf(object: KubeObject, indexKeys?: Entry['indexKeys']): StubEntry {
  const { apiVersion, kind, metadata } = object;
  const { name, namespace, uid, resourceVersion, labels, deletionTimestamp } = metadata;
  const controller = metadata.ownerReferences?.find((reference) => reference.controller);
  // Names decide whose it is.
  const ownerReferences = controller && [{ ...controller, uid: '' }];
  const own = Object.entries(metadata.annotations ?? {}).filter(([key]) => key.startsWith('troupe.dev/'));
  const annotations = own.length ? Object.fromEntries(own) : undefined;
  const kept = { name, namespace, uid, resourceVersion, labels, annotations, ownerReferences, deletionTimestamp };
  const stub: StubEntry = { object: { apiVersion, kind, metadata: kept }, whole: false, managed: undefined, indexKeys };
  // Few are, so the rest do not pay for the field.
  return hasNewSpec(object) ? { ...stub, behind: true } : stub;
}

export function toEntry(raw: KubeObject, fields?: FieldTree): Entry {
  const { managedFields, ...metadata } = raw.metadata as ObjectMeta & { managedFields?: Managed[] };
  if (metadata.annotations?.[LAST_APPLIED] !== undefined) {
    const { [LAST_APPLIED]: dropped, ...annotations } = metadata.annotations;
    metadata.annotations = annotations;
  }
  const controller = metadata.labels?.[CONTROLLER_LABEL];
  const own = controller && managedFields ? fieldsOf(managedFields, managerOf(controller)) : undefined;
  const object = { ...raw, metadata };
  return {
    object: fields ? (project(object, fields) as KubeObject) : object,
    whole: true,
    managed: own?.entry && JSON.stringify(own.entry.fieldsV1),
    outline: own?.outline,
    indexKeys: undefined,
  };
}

/** Cached objects are shared between actors, so one that is handed out is frozen first. */
export function frozen<T>(value: T): T {
  if (typeof value !== 'object' || value === null || Object.isFrozen(value)) return value;
  for (const key in value) frozen(value[key]);
  return Object.freeze(value);
}

/** resourceVersions are decimal strings too long for a number. */
export function isNewer(version: string, than: string): boolean {
  return version.length === than.length ? version > than : version.length > than.length;
}
