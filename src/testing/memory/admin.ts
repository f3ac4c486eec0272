import { ApiError } from '../../api/errors.js';
import type { KubeObject, Manifest } from '../../api/types.js';
import { kindId } from '../../kube/cache/cache.js';
import { errorOfStatus, JSON_PATCH, MERGE_PATCH } from '../../kube/client/client.js';
import { formatJson } from '../../kube/objects/json.js';
import { collectionPath, objectPath, withQuery } from '../../kube/objects/paths.js';
import { parseRequest } from './request.js';
import type { Server } from './server.js';
import type { Storage } from './storage.js';

/** Sends requests straight to a server, as a person or the cluster itself would. A refusal throws an `ApiError`. */
export class Admin {
  readonly storage: Storage;

  constructor(private readonly server: Pick<Server, 'storage' | 'kinds' | 'answer'>) {
    this.storage = server.storage;
  }

  create(object: Manifest): KubeObject {
    return this.send('POST', object, object);
  }

  /** A merge patch, or a JSON patch if it is a list. */
  patch(object: Manifest, patch: object, subresource?: string, validation?: 'Ignore'): KubeObject {
    return this.send('PATCH', object, patch, subresource, validation);
  }

  update(object: Manifest, subresource?: string): KubeObject {
    return this.send('PUT', object, object, subresource);
  }

  delete(object: Manifest, propagationPolicy = 'Background'): void {
    this.send('DELETE', object, { propagationPolicy });
  }

  private send(
    method: string,
    object: Manifest,
    body: object,
    subresource?: string,
    fieldValidation = 'Strict',
  ): KubeObject {
    const { metadata } = object;
    const kind = this.server.kinds.find((it) => kindId(it) === kindId(object));
    if (!kind) throw new ApiError(`the server has no kind ${object.kind} in ${object.apiVersion}`, 404);
    const path = method === 'POST' ? collectionPath(kind, metadata.namespace) : objectPath(kind, metadata);
    const type = method !== 'PATCH' ? 'application/json' : Array.isArray(body) ? JSON_PATCH : MERGE_PATCH;
    const query = method === 'DELETE' ? {} : { fieldManager: 'admin', fieldValidation };
    const request = parseRequest({
      method,
      path: withQuery(subresource ? `${path}/${subresource}` : path, query),
      headers: { 'content-type': type },
      body: formatJson(body),
    });
    const { code, body: reply } = this.server.answer({ ...request, isAdmin: true });
    if (code >= 300) throw errorOfStatus(reply);
    return reply as KubeObject;
  }
}
