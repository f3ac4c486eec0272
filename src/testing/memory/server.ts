/**
 * Answers as an API server would, from memory. It has no schemas, defaults, admission or RBAC, so it is no evidence of
 * what Kubernetes does: only a real server is.
 */
import { randomBytes } from 'node:crypto';
import type { Operation } from 'fast-json-patch';
import type { Managed } from '../../kube/objects/field-sets.js';
import { groupOf, isBuiltInGroup, type Kind } from '../../api/kind.js';
import type { KubeObject, ObjectRef } from '../../api/types.js';
import { kindId } from '../../kube/cache/cache.js';
import { APPLY, JSON_PATCH, STRATEGIC_PATCH } from '../../kube/client/client.js';
import { fieldsOf, jsonPatched, merged, pruned } from './documents.js';
import { type MemoryRequest, selectorOf } from './request.js';
import type { Revision, Storage } from './storage.js';

const EVERY_RIGHT = { verbs: ['*'], apiGroups: ['*'], resources: ['*'] };

export interface Answer {
  code: number;
  body: object;
}

interface WatchEvent {
  type: string;
  object: object;
}

interface Crd {
  spec: { versions: { name: string; subresources?: { scale?: { specReplicasPath: string } } }[] };
}

export function refusal(code: number, message = `refused with ${code}`): Answer {
  return { code, body: { kind: 'Status', code, message } };
}

function ok(body: object): Answer {
  return { code: 200, body };
}

function replicasPathOf({ custom }: Kind): string[] {
  const scale = (custom?.crd() as Crd | undefined)?.spec.versions.find((it) => it.subresources?.scale)?.subresources
    ?.scale;
  return (scale?.specReplicasPath ?? '.spec.replicas').split('.').slice(1);
}

function applied(base: KubeObject, { body, query }: MemoryRequest): KubeObject {
  const { apiVersion, kind, metadata, ...rest } = body;
  const { name, namespace, uid, resourceVersion, ...declared } = metadata;
  const content = { ...rest, metadata: declared };
  const byKey = isBuiltInGroup(groupOf(apiVersion));
  const own: Managed = { manager: query.fieldManager!, operation: 'Apply', fieldsV1: fieldsOf(content, byKey) };
  const { managedFields: all = [] } = base.metadata as { managedFields?: Managed[] };
  const last = all.find(({ manager }) => manager === own.manager);
  const managedFields = last ? all.map((it) => (it === last ? own : it)) : [...all, own];
  const kept = pruned(base, last?.fieldsV1 ?? {}, own.fieldsV1) as KubeObject;
  return merged(merged(kept, content, byKey), { metadata: { managedFields } });
}

/** `undefined` for a JSON patch that does not fit. */
function patched(base: KubeObject, request: MemoryRequest): KubeObject | undefined {
  const { verb, body, headers } = request;
  const type = headers['content-type'];
  if (verb === 'update') return { ...base, ...body, metadata: { ...base.metadata, ...body.metadata } };
  if (type === JSON_PATCH) return jsonPatched(base, body as unknown as Operation[]);
  return type === APPLY ? applied(base, request) : merged(base, body, type === STRATEGIC_PATCH);
}

/** Every kind has the status subresource, through which alone its status changes. */
function changed(base: KubeObject, request: MemoryRequest): KubeObject | undefined {
  const wanted = patched(base, request);
  if (!wanted) return undefined;
  const [content, other] = request.subresource === 'status' ? [base, wanted] : [wanted, base];
  const { status, ...rest } = { ...content, status: (other as { status?: unknown }).status };
  return status === undefined ? rest : ({ ...rest, status } as KubeObject);
}

export class Server {
  constructor(
    private readonly storage: Storage,
    private readonly kinds: readonly Kind[],
  ) {}

  answer(request: MemoryRequest): Answer {
    const { verb, apiVersion, resource, subresource, namespace, body } = request;
    if (!resource) return this.discovery(apiVersion);
    if (resource.endsWith('reviews'))
      return ok({ status: { userInfo: { username: 'admin' }, resourceRules: [EVERY_RIGHT] } });
    const kind = this.kindOf(request);
    if (!kind) return refusal(404, 'the server could not find the requested resource');
    if (verb === 'list') return this.list(kind, request);
    const generated = (): string =>
      (body.metadata as { generateName?: string }).generateName + randomBytes(3).toString('hex');
    const ref = { name: request.name ?? body.metadata.name ?? generated(), ...(namespace && { namespace }) };
    const before = this.storage.get(kind, ref);
    const applies = request.headers['content-type'] === APPLY && !body.metadata.uid;
    const creates = (verb === 'create' && !subresource) || applies;
    if (!before && !creates) return refusal(404, `${kind.plural} "${ref.name}" not found`);
    const { uid, resourceVersion } = body?.preconditions ?? body?.metadata ?? {};
    const { metadata } = before ?? {};
    const moved = (uid && uid !== metadata?.uid) || (resourceVersion && resourceVersion !== metadata?.resourceVersion);
    if (before && (creates || moved)) return refusal(409, 'the object has been modified, or exists');
    if (subresource === 'scale') return this.scale(kind, before!, request);
    if (verb === 'create' && subresource) return this.call(before!, request);
    if (verb === 'get') return ok({ ...before, apiVersion });
    return this.write(kind, ref, before, request);
  }

  kindOf({ apiVersion, resource }: MemoryRequest): Kind | undefined {
    return this.kinds.find((kind) => kind.apiVersion === apiVersion && kind.plural === resource);
  }

  /** Calls `send` with the events since the watch's version, and with each later one until the result is called. */
  watch(request: MemoryRequest, send: (event: WatchEvent) => void): () => void {
    const watched = kindId(this.kindOf(request)!);
    const selects = selectorOf(request);
    const { apiVersion } = request;
    const watcher = ({ id, version, before, after }: Revision): void => {
      if (id !== watched) return;
      const was = selects(before);
      if (selects(after)) return send({ type: was ? 'MODIFIED' : 'ADDED', object: { ...after, apiVersion } });
      if (was)
        send({
          type: 'DELETED',
          object: merged(before!, { apiVersion, metadata: { resourceVersion: String(version) } }),
        });
    };
    for (const change of this.storage.history)
      if (change.version > Number(request.query.resourceVersion)) watcher(change);
    this.storage.watchers.add(watcher);
    return () => this.storage.watchers.delete(watcher);
  }

  bookmark(): WatchEvent {
    return { type: 'BOOKMARK', object: { metadata: { resourceVersion: String(this.storage.version) } } };
  }

  private discovery(apiVersion: string): Answer {
    const resources = this.kinds
      .filter((kind) => kind.apiVersion === apiVersion)
      .flatMap(({ plural, kind, namespaced }) =>
        [plural, `${plural}/status`].map((name) => ({ name, kind, namespaced })),
      );
    return ok({ resources });
  }

  private list(kind: Kind, request: MemoryRequest): Answer {
    const objects = this.storage.list(kind).filter(selectorOf(request));
    const items = request.headers.accept!.includes('Partial') ? objects.map(({ metadata }) => ({ metadata })) : objects;
    return ok({ metadata: { resourceVersion: String(this.storage.version) }, items });
  }

  private write(kind: Kind, ref: ObjectRef, before: KubeObject | undefined, request: MemoryRequest): Answer {
    const { verb, apiVersion, dryRun } = request;
    if (verb === 'delete') {
      const kept = !dryRun && this.storage.delete(kind, ref);
      return ok(kept ? { ...kept, apiVersion } : { kind: 'Status' });
    }
    const wanted = changed(before ?? ({ apiVersion, kind: kind.kind, metadata: ref } as KubeObject), request);
    if (!wanted) return refusal(422, 'the server rejected our request');
    return ok({ ...(dryRun ? this.storage.admit(before, wanted) : this.storage.store(before, wanted)), apiVersion });
  }

  private scale(kind: Kind, before: KubeObject, { verb, body }: MemoryRequest): Answer {
    const path = replicasPathOf(kind);
    const patch = verb === 'get' ? {} : path.reduceRight((value, name) => ({ [name]: value }), body.spec?.replicas);
    const after = this.storage.patch(kind, before.metadata, patch as object)!;
    const replicas = path.reduce<unknown>((node, name) => (node as Record<string, unknown> | undefined)?.[name], after);
    return ok({ metadata: after.metadata, spec: { replicas } });
  }

  /** Any other subresource that takes a create gives back what it was sent. */
  private call(object: KubeObject, { subresource, body }: MemoryRequest): Answer {
    if (subresource === 'eviction') this.storage.delete(object, object.metadata);
    if (subresource !== 'token') return ok(body);
    const expirationTimestamp = new Date(
      Date.now() + Number(body.spec?.expirationSeconds ?? 3600) * 1000,
    ).toISOString();
    return ok({ status: { token: randomBytes(16).toString('hex'), expirationTimestamp } });
  }
}
