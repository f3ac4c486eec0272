/**
 * Answers as an API server would, from memory. One suite of tests holds it and a real server to the same answers, but
 * it has no RBAC or webhooks, and knows only the commoner rules of built-in kinds.
 */
import { hash } from 'node:crypto';
import type { Kind } from '../../api/kind.js';
import { Namespace } from '../../api/kinds.js';
import { own } from '../../api/shapes/shape.js';
import type { KubeObject, ObjectRef } from '../../api/types.js';
import { kindId } from '../../kube/cache/cache.js';
import { APPLY, MERGE_PATCH } from '../../kube/client/client.js';
import { secondsNow } from '../../kube/objects/time.js';
import { admitted } from './admission.js';
import { type Answer, ok, refusal } from './answers.js';
import { merged } from './documents.js';
import { type MemoryRequest, selectorOf } from './request.js';
import { type Crd, type Resource, resourceOf } from './resources.js';
import type { Revision, Storage } from './storage.js';

const EVERY_RIGHT = { verbs: ['*'], apiGroups: ['*'], resources: ['*'] };
const FINALIZERS: Record<string, string> = { Orphan: 'orphan', Foreground: 'foregroundDeletion' };

interface WatchEvent {
  type: string;
  object: object;
}

interface ServerOptions {
  /** Those of kinds that do not bring their own. */
  crds?: readonly Crd[];
  /** Refuse a new object unless its Namespace has been made. */
  namespaces?: boolean;
}

export class Server {
  private readonly resources = new Map<Kind, Resource>();
  private serial = 0;

  constructor(
    readonly storage: Storage,
    readonly kinds: readonly Kind[],
    private readonly options: ServerOptions = {},
  ) {}

  answer(request: MemoryRequest): Answer {
    const { verb, apiVersion, resource, subresource, namespace, body } = request;
    if (!resource) return this.discovery(apiVersion);
    if (resource.endsWith('reviews'))
      return ok({ status: { userInfo: { username: 'admin' }, resourceRules: [EVERY_RIGHT] } });
    const kind = this.kindOf(request);
    if (!kind) return refusal(404, 'the server could not find the requested resource');
    if (verb === 'list') return this.list(kind, request);
    const name = request.name ?? this.generatedName(body);
    if (!name) return refusal(422, 'metadata.name: Required value: name or generateName is required');
    const ref = { name, ...(namespace && { namespace }) };
    const before = this.storage.get(kind, ref);
    const applies = request.headers['content-type'] === APPLY && !body.metadata.uid && !subresource;
    const creates = verb === 'create' && !subresource;
    if (!before && !creates && !applies) return refusal(404, `${kind.plural} "${name}" not found`);
    if (creates) return this.create(kind, ref, request);
    const { uid, resourceVersion } = body?.preconditions ?? body?.metadata ?? {};
    const { metadata } = before ?? {};
    const moved = (uid && uid !== metadata?.uid) || (resourceVersion && resourceVersion !== metadata?.resourceVersion);
    if (before && moved)
      return refusal(409, `Operation cannot be fulfilled on ${kind.plural} "${name}": the object has been modified`);
    if (!before) return this.create(kind, ref, request);
    if (subresource === 'scale') return this.scale(kind, before, request);
    if (verb === 'create') return this.call(before, request);
    if (verb === 'get') return ok({ ...before, apiVersion });
    if (verb === 'delete') return this.delete(before, request);
    return this.write(kind, before, before, request);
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

  private resourceOf(kind: Kind): Resource {
    if (!this.resources.has(kind)) this.resources.set(kind, resourceOf(kind, this.options.crds));
    return this.resources.get(kind)!;
  }

  /** Follows from the version, so that a simulation plays the same each time. */
  private randomText(length: number): string {
    return hash('sha256', `${this.storage.version} ${this.serial++}`).slice(0, length);
  }

  private generatedName({ metadata }: KubeObject): string | undefined {
    const prefix = own(metadata, 'generateName') as string | undefined;
    return prefix && prefix.slice(0, 58) + this.randomText(5);
  }

  private discovery(apiVersion: string): Answer {
    const resources = this.kinds
      .filter((kind) => kind.apiVersion === apiVersion)
      .flatMap((it) => {
        const { plural, kind, namespaced } = it;
        const names = this.resourceOf(it).hasStatus ? [plural, `${plural}/status`] : [plural];
        return names.map((name) => ({ name, kind, namespaced }));
      });
    return ok({ resources });
  }

  private list(kind: Kind, request: MemoryRequest): Answer {
    const objects = this.storage.list(kind).filter(selectorOf(request));
    const items = request.headers.accept?.includes('Partial') ? objects.map(({ metadata }) => ({ metadata })) : objects;
    return ok({ metadata: { resourceVersion: String(this.storage.version) }, items });
  }

  /** A create is judged before its name is found taken. */
  private create(kind: Kind, ref: ObjectRef, request: MemoryRequest): Answer {
    if (ref.namespace && this.options.namespaces) {
      const home = this.storage.get(Namespace, { name: ref.namespace });
      if (!home) return refusal(404, `namespaces "${ref.namespace}" not found`);
      const message = `unable to create new content in namespace ${ref.namespace} because it is being terminated`;
      if (home.metadata.deletionTimestamp)
        return refusal(403, message, { causes: [{ reason: 'NamespaceTerminating' }] });
    }
    const metadata = { ...ref, creationTimestamp: secondsNow() };
    const base = { apiVersion: request.apiVersion, kind: kind.kind, metadata } as KubeObject;
    const isTaken = Boolean(this.storage.get(kind, ref));
    const answer = this.write(kind, undefined, base, { ...request, dryRun: request.dryRun || isTaken });
    if (!isTaken || answer.code !== 200) return answer;
    return refusal(409, `${kind.plural} "${ref.name}" already exists`, { reason: 'AlreadyExists' });
  }

  private write(kind: Kind, before: KubeObject | undefined, base: KubeObject, request: MemoryRequest): Answer {
    const { storage } = this;
    const wanted = admitted({ resource: this.resourceOf(kind), request, before, base, serial: storage.version });
    if (!('metadata' in wanted)) return wanted;
    const stored = request.dryRun ? storage.admit(before, wanted) : storage.store(before, wanted);
    return ok({ ...stored, apiVersion: request.apiVersion });
  }

  private delete(object: KubeObject, { body, query, dryRun, apiVersion }: MemoryRequest): Answer {
    const finalizer = FINALIZERS[String(own(body, 'propagationPolicy') ?? query.propagationPolicy)];
    const kept = !dryRun && this.storage.delete(object, object.metadata, finalizer);
    return ok(kept ? { ...kept, apiVersion } : { kind: 'Status' });
  }

  private scale(kind: Kind, before: KubeObject, request: MemoryRequest): Answer {
    const path = this.resourceOf(kind).replicasPath;
    const patch = path.reduceRight((value, name) => ({ [name]: value }), request.body?.spec?.replicas);
    const patching = { ...request, verb: 'patch', headers: { 'content-type': MERGE_PATCH }, body: patch as never };
    const answer = request.verb === 'get' ? ok(before) : this.write(kind, before, before, patching);
    if (answer.code !== 200) return answer;
    return ok({ metadata: own(answer.body, 'metadata'), spec: { replicas: path.reduce<unknown>(own, answer.body) } });
  }

  /** Any other subresource that takes a create gives back what it was sent. */
  private call(object: KubeObject, { subresource, body }: MemoryRequest): Answer {
    if (subresource === 'eviction') this.storage.delete(object, object.metadata);
    if (subresource !== 'token') return ok(body);
    const expirationTimestamp = new Date(
      Date.now() + Number(body.spec?.expirationSeconds ?? 3600) * 1000,
    ).toISOString();
    return ok({ status: { token: this.randomText(32), expirationTimestamp } });
  }
}
