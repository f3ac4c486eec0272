import type { Kind } from '../../../api/kind.js';
import type { KubeObject, ObjectRef } from '../../../api/types.js';
import { kindId } from '../../../kube/cache/cache.js';
import { objectPath } from '../../../kube/objects/paths.js';
import { Admin } from '../../memory/admin.js';
import type { Answer } from '../../memory/answers.js';
import { collect } from '../../memory/collector.js';
import { isWrite, type MemoryRequest, type RawRequest } from '../../memory/request.js';
import { Server } from '../../memory/server.js';
import { Storage } from '../../memory/storage.js';

/** Blocks until a real API server has answered. Without `isAdmin`, the request has the group's own rights. */
export type Relay = (request: RawRequest, isAdmin: boolean) => Answer;

/** An API server refuses to delete these. */
const LASTING = /^(default|kube-system|kube-public|kube-node-lease|troupe-system)$/;

/**
 * A real API server in the simulation's place for one. Simulated time stands still while it answers. Nothing else writes
 * there, so its replies tell of every change, and watches are served from those.
 */
export class Mirror extends Server {
  constructor(
    kinds: readonly Kind[],
    private readonly relay: Relay,
  ) {
    super(new Storage(() => ''), kinds);
  }

  override answer(request: MemoryRequest): Answer {
    const answer = this.relay(request.raw, Boolean(request.isAdmin));
    const kind = this.kindOf(request);
    const reply = answer.body as Partial<KubeObject>;
    if (answer.code >= 300 || !kind) return answer;
    if (request.verb === 'list')
      this.storage.version = Math.max(this.storage.version, Number(reply.metadata!.resourceVersion));
    if (!isWrite(request)) return answer;
    const ref = { name: request.name ?? reply.metadata!.name, namespace: request.namespace };
    const isWhole = reply.kind === kind.kind && request.verb !== 'delete' && !reply.metadata!.deletionTimestamp;
    this.storage.mirror(kind, ref, isWhole ? (reply as KubeObject) : this.read(kind, ref));
    return answer;
  }

  /** Leaves the server as it was before. */
  wipe(): void {
    const admin = new Admin(this);
    const isNamespace = (object: KubeObject): boolean => kindId(object) === ' Namespace';
    for (const object of this.storage.everything().reverse()) {
      const { name, finalizers, labels, annotations, deletionTimestamp } = object.metadata;
      if (isNamespace(object) && LASTING.test(name)) {
        const isMarked = Object.keys({ ...labels, ...annotations }).length > 1 || finalizers;
        if (isMarked) admin.patch(object, { metadata: { labels: null, annotations: null, finalizers: null } });
        continue;
      }
      if (finalizers) admin.patch(object, { metadata: { finalizers: null } });
      if (!deletionTimestamp) admin.delete(object);
    }
    collect(admin);
  }

  private read(kind: Kind, ref: ObjectRef): KubeObject | undefined {
    const { code, body } = this.relay({ method: 'GET', path: objectPath(kind, ref), headers: {} }, true);
    return code === 404 ? undefined : (body as KubeObject);
  }
}
