/** A cluster in memory that only one run or one webhook uses, so that its watches have nothing to say. */
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { withData } from '../../actors/definition/ownership.js';
import { UsageError } from '../../api/errors.js';
import type { Kind } from '../../api/kind.js';
import type { KubeObject } from '../../api/types.js';
import { kindId } from '../../kube/cache/cache.js';
import type { Exchange, Reply } from '../../kube/http/transport.js';
import { formatJson, parseJson } from '../../kube/objects/json.js';
import { titleOf } from '../../kube/objects/paths.js';
import type { Document } from '../cluster/objects.js';
import { memoryClient } from './client.js';
import { isWrite, type MemoryRequest, parseRequest } from './request.js';
import { Server } from './server.js';
import { Storage } from './storage.js';

export interface Accepted {
  kind: Kind;
  request: MemoryRequest;
  reply: Partial<KubeObject>;
}

export class QuietCluster {
  readonly storage = new Storage(randomUUID);
  readonly client = memoryClient((exchange) => this.send(exchange));
  /** The writes, without dry runs. */
  readonly accepted: Accepted[] = [];
  private readonly server: Server;

  constructor(private readonly kinds: readonly Kind[]) {
    this.server = new Server(this.storage, kinds);
  }

  /** Stores an object as it is written, by default in the namespace `home`. */
  load(given: Document, home = 'default'): KubeObject {
    const object = parseJson<KubeObject>(formatJson(given));
    const { metadata } = object;
    if (!metadata.name) throw new UsageError(`a ${given.kind} that was given has no name`);
    if (this.kinds.some((kind) => kind.namespaced && kindId(kind) === kindId(given))) metadata.namespace ??= home;
    if (this.storage.get(object, metadata)) throw new UsageError(`${titleOf(object, metadata)} is given twice`);
    return this.storage.load(object);
  }

  /** The same for an object from a real cluster. It keeps its resourceVersion, which code may have put in a child. */
  restore(object: KubeObject): void {
    const { uid, resourceVersion } = object.metadata;
    if (uid && Number.isSafeInteger(Number(resourceVersion)))
      this.storage.mirror(object, object.metadata, withData(object) as KubeObject);
    else this.load(object);
  }

  private async send(exchange: Exchange): Promise<Reply> {
    exchange.beforeSend?.();
    const request = parseRequest(exchange);
    if (request.verb === 'watch') await once(exchange.signal!, 'abort').then(() => exchange.signal!.throwIfAborted());
    const { code, body } = this.server.answer(request);
    if (code < 300 && isWrite(request))
      this.accepted.push({ kind: this.server.kindOf(request)!, request, reply: body });
    return { status: code, text: formatJson(body) };
  }
}
