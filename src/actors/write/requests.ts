/** The request for each kind of write, with the preconditions that make it safe to send twice. */
import { isBuiltInGroup, type Kind } from '../../api/kind.js';
import type { Subresource } from '../../api/subresource.js';
import type { KubeObject, Manifest, ObjectRef } from '../../api/types.js';
import type { Entry, Stub } from '../../kube/cache/entry.js';
import { APPLY, JSON_PATCH, MERGE_PATCH, type Request, STRATEGIC_PATCH } from '../../kube/client/client.js';
import { ifUnchanged } from '../../kube/objects/compare.js';
import { creatorOf, outlineOf } from '../../kube/objects/outline.js';
import { collectionPath, objectPath } from '../../kube/objects/paths.js';
import type { Change } from '../ports.js';
import type { Written } from '../loops/write-loops.js';

export interface Write extends Pick<Written, 'content' | 'part' | 'rivals'> {
  kind: Kind;
  target: ObjectRef;
  /** The object that was checked, if it exists. */
  before: Stub | undefined;
  request: Request & { body: object };
  /** Default: the controller's. */
  manager?: string;
  /** It creates what the cache had shown to be absent, so a name that is taken means that the cache was behind. */
  isChild?: true;
}

/** An apply is refused for an unknown field in any case. Validating would only make the server parse it twice. */
const FORCED = { force: true, fieldValidation: 'Ignore' };

/** The server would otherwise drop a misspelt field, and report success. */
const STRICT = { fieldValidation: 'Strict' };

function patchOf(kind: Kind, before: Stub, content: object, contentType: string, body: object): Write {
  const request = { method: 'PATCH', path: objectPath(kind, before.metadata), body, contentType };
  return { kind, target: before.metadata, before, content, part: 'object', request };
}

/**
 * Makes a child, or changes the one that was compared. `manager` is the controller's. A right that is limited to one
 * name allows no create, so such a child is applied with `resourceVersion: "1"`, which fails on what exists.
 * So is a Pod, in which admission replaces defaults that a create would claim, and which can never change.
 */
export function applying(kind: Kind, desired: Manifest, existing: Entry | undefined, manager: string): Write {
  const isPod = !kind.group && kind.kind === 'Pod';
  if (!existing && !kind.selection.name && !isPod)
    return { ...creating(kind, desired), manager: creatorOf(manager, outlineOf(desired)), isChild: true };
  const { object: before, outline } = existing ?? {};
  const { uid, resourceVersion = '1' } = before?.metadata ?? {};
  const target = desired.metadata;
  const body = { ...desired, metadata: { ...target, uid, resourceVersion } };
  const request = { method: 'PATCH', path: objectPath(kind, target), body, contentType: APPLY, query: FORCED };
  const by = outline ? creatorOf(manager, outline) : manager;
  return { kind, target, before, content: desired, part: 'object', request, manager: by };
}

/** A name that the server generates makes a second attempt a second object, so there is none. */
export function creating(kind: Kind, body: Manifest): Write {
  const target = body.metadata;
  const request = {
    method: 'POST',
    path: collectionPath(kind, target.namespace),
    body,
    query: STRICT,
    retries: target.name ? undefined : 0,
  };
  return { kind, target, before: undefined, content: body, part: 'object', request };
}

export function merging(kind: Kind, before: Stub, patch: { metadata?: unknown }): Write {
  const { uid, resourceVersion } = before.metadata;
  const body = { ...patch, metadata: { ...(patch.metadata as object), uid, resourceVersion } };
  return patchOf(kind, before, patch, MERGE_PATCH, body);
}

function ofStatus(write: Write): Write {
  return { ...write, part: 'status', request: { ...write.request, path: `${write.request.path}/status` } };
}

export function mergingStatus(kind: Kind, before: KubeObject, status: unknown): Write {
  return ofStatus(merging(kind, before, { status } as object));
}

function editing(kind: Kind, before: KubeObject, operations: object[]): Write {
  return patchOf(kind, before, operations, JSON_PATCH, ifUnchanged(before, operations));
}

export function changing(kind: Kind, before: KubeObject, change: Change): Write {
  const write =
    change.type === 'json' ? editing(kind, before, [...change.operations]) : merging(kind, before, change.patch);
  if (change.type !== 'apply') {
    const contentType = change.type === 'strategic' ? STRATEGIC_PATCH : write.request.contentType;
    return { ...write, request: { ...write.request, contentType, query: STRICT } };
  }
  const { apiVersion, metadata } = before;
  const given = write.request.body as { metadata: object };
  const body = { ...given, apiVersion, kind: kind.kind, metadata: { ...given.metadata, name: metadata.name } };
  return {
    ...write,
    manager: change.manager,
    request: { ...write.request, body, contentType: APPLY, query: FORCED },
  };
}

/** What is created gets no second attempt: it may not be safe to repeat, and an eviction's 429 is its answer. */
export function calling({ kind, name, verb }: Subresource, object: KubeObject, content: object): Write {
  const path = `${objectPath(kind, object.metadata)}/${encodeURIComponent(name)}`;
  const write = merging(kind, object, content);
  if (verb === 'create')
    return { ...write, before: undefined, request: { method: 'POST', path, body: content, retries: 0 } };
  const { body } = write.request as { body: { metadata: object } };
  if (verb === 'update') {
    return {
      ...write,
      request: {
        method: 'PUT',
        path,
        query: STRICT,
        body: { ...body, metadata: { ...body.metadata, name: object.metadata.name } },
      },
    };
  }
  return {
    ...write,
    request: {
      ...write.request,
      path,
      query: STRICT,
      contentType: isBuiltInGroup(kind.group) ? STRATEGIC_PATCH : MERGE_PATCH,
    },
  };
}

export function editingStatus(kind: Kind, before: KubeObject, operations: object[]): Write {
  return ofStatus(patchOf(kind, before, operations, JSON_PATCH, operations));
}

export function addingFinalizer(kind: Kind, before: KubeObject, finalizer: string): Write {
  const operation = before.metadata.finalizers
    ? { op: 'add', path: '/metadata/finalizers/-', value: finalizer }
    : { op: 'add', path: '/metadata/finalizers', value: [finalizer] };
  return editing(kind, before, [operation]);
}

export function removingFinalizers(kind: Kind, before: KubeObject, finalizers: readonly string[]): Write {
  const removals = (before.metadata.finalizers ?? []).flatMap((name, index) =>
    finalizers.includes(name) ? [{ op: 'remove', path: `/metadata/finalizers/${index}` }] : [],
  );
  // The last first, so that the places of the others stay.
  return editing(kind, before, removals.reverse());
}

export function deleting(kind: Kind, before: Stub): Write {
  const { uid, resourceVersion } = before.metadata;
  const body = { preconditions: { uid, resourceVersion }, propagationPolicy: 'Background' };
  const request = { method: 'DELETE', path: objectPath(kind, before.metadata), body };
  return { kind, target: before.metadata, before, content: 'deleted', part: 'object', request };
}
