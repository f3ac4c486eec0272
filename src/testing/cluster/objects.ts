import { randomBytes } from 'node:crypto';
import pMap from 'p-map';
import type { ListOptions } from '../../api/context.js';
import { hasCode } from '../../api/errors.js';
import type { Kind } from '../../api/kind.js';
import { CustomResourceDefinition } from '../../api/kinds.js';
import { keyCheck } from '../../api/known-keys.js';
import type { KubeObject, MergePatch, ObjectRef } from '../../api/types.js';
import { APPLY, type KubeClient } from '../../kube/client/client.js';
import { listRequest } from '../../kube/client/live.js';
import { collectionPath } from '../../kube/objects/paths.js';
import { poll } from '../eventually.js';
import { parseDocuments } from '../yaml.js';

/**
 * Any object that a test can write. Unlike a stored one, it needs no uid and no resource version.
 *
 * @example
 * ```ts
 * const namespace: Document = { apiVersion: 'v1', kind: 'Namespace', metadata: { name: 'shop' } };
 * await cluster.apply(namespace);
 * ```
 * @category Test clusters
 */
export interface Document {
  /** The API group and the version, such as `apps/v1`. */
  apiVersion: string;
  /** The kind's name, such as `Deployment`. */
  kind: string;
  /** The object's name and namespace. */
  metadata: { name?: string; namespace?: string };
}

/** What the server made of a `T`. */
export type Stored<T> = T & KubeObject;

/**
 * The last argument of `cluster.apply` and `cluster.create`.
 *
 * @example
 * ```ts
 * const options: WriteOptions = { namespace: await cluster.namespace(), fieldManager: 'someone-else' };
 * await cluster.apply({ apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: 'settings' } }, options);
 * ```
 * @category Test clusters
 */
export interface WriteOptions {
  /** The namespace for namespaced objects that name none. Default: `default`. */
  namespace?: string;
  /**
   * Who owns the fields that are written. An apply takes fields from other managers by force. Default: `troupe-test`.
   */
  fieldManager?: string;
}

/**
 * Any request to the API server, for `cluster.request`.
 *
 * @example
 * ```ts
 * const request: RawRequest = { path: '/version', retries: 0 };
 * const { gitVersion } = await cluster.request<{ gitVersion: string }>(request);
 * ```
 * @category Test clusters
 */
export interface RawRequest {
  /** The HTTP method. Default: `GET`. */
  method?: string;
  /** The path, such as `/api/v1/namespaces`. */
  path: string;
  /** The parameters of the query. */
  query?: Record<string, string | number | boolean | undefined>;
  /** What to send, as JSON. */
  body?: unknown;
  /** The body's content type, which a patch needs. */
  contentType?: string;
  /**
   * How often to try again after a 429, a 5xx or a lost connection. With 0, a test sees each failure. Default: 4, and
   * twice as often after a 429.
   */
  retries?: number;
}

const checkWrite = keyCheck<WriteOptions>({ namespace: true, fieldManager: true });
const checkPatch = keyCheck<{ subresource: string }>({ subresource: true });
const checkDelete = keyCheck<{ propagationPolicy: string; gracePeriodSeconds: number }>({
  propagationPolicy: true,
  gracePeriodSeconds: true,
});
const checkNamespace = keyCheck<{ prefix: string; labels: object }>({ prefix: true, labels: true });
const checkRequest = keyCheck<RawRequest>({
  method: true,
  path: true,
  query: true,
  body: true,
  contentType: true,
  retries: true,
});

/** Reads and writes objects as the cluster's administrator. A refusal throws an `ApiError`. */
export class Objects {
  readonly #client: KubeClient;
  readonly #kinds = new Map<string, Kind>();

  /** @internal */
  constructor(client: KubeClient) {
    this.#client = client;
  }

  /** Applies the objects in a YAML text server-side, in order, and waits until any CRDs among them are served. */
  apply(yaml: string, options?: WriteOptions): Promise<KubeObject[]>;
  /** Applies these objects server-side, in order, and waits until any CRDs among them are served. */
  apply<T extends Document>(objects: readonly T[], options?: WriteOptions): Promise<Stored<T>[]>;
  /** Applies one object server-side, and gives it as it is stored. For a CRD, it waits until that is served. */
  apply<T extends Document>(object: T, options?: WriteOptions): Promise<Stored<T>>;
  async apply(input: string | Document | readonly Document[], options: WriteOptions = {}): Promise<unknown> {
    checkWrite(options, 'cluster.apply');
    const documents = typeof input === 'string' ? parseDocuments<Document>(input) : [input].flat();
    const query = { fieldManager: options.fieldManager ?? 'troupe-test', force: true };
    const applyOne = async (body: Document): Promise<KubeObject> => {
      const { kind, namespace } = await this.#locate(body, options);
      const ref = { name: body.metadata.name ?? '', namespace };
      const object = await this.#client.patch(kind, ref, body, { query, contentType: APPLY });
      if (kind.kind === 'CustomResourceDefinition') await this.#served(object as CustomResourceDefinition);
      return object;
    };
    // Neighbours of one kind cannot depend on each other, so they go together.
    const batches: Document[][] = [];
    for (const document of documents) {
      const batch = batches.at(-1);
      if (batch && batch[0]!.kind === document.kind) batch.push(document);
      else batches.push([document]);
    }
    const applied: KubeObject[][] = [];
    for (const batch of batches) applied.push(await pMap(batch, applyOne, { concurrency: 16 }));
    return typeof input === 'string' || Array.isArray(input) ? applied.flat() : applied[0]![0];
  }

  /** Creates an object, and gives it as it is stored. This throws if the object exists. */
  async create<T extends Document>(body: T, options: WriteOptions = {}): Promise<Stored<T>> {
    checkWrite(options, 'cluster.create');
    const { kind, namespace } = await this.#locate(body, options);
    const query = { fieldManager: options.fieldManager ?? 'troupe-test' };
    return this.#client.request({ method: 'POST', path: collectionPath(kind, namespace), query, body });
  }

  /** Gives one object from the API server, or `undefined` if it does not exist. */
  get<T extends KubeObject>(kind: Kind<T>, ref: ObjectRef): Promise<T | undefined> {
    return this.#client.get(kind, ref);
  }

  /** Gives the objects of a kind from the API server, by default in all namespaces. */
  async list<T extends KubeObject>(kind: Kind<T>, where: ListOptions = {}): Promise<T[]> {
    return (await this.#client.list(kind, listRequest(kind, where))).items;
  }

  /**
   * Changes an object with a merge patch, or with a JSON patch if `body` is a list. Pass `{ subresource: 'status' }` to
   * play the part of a kubelet or of another controller.
   */
  patch<T extends KubeObject>(
    kind: Kind<T>,
    ref: ObjectRef,
    body: NoInfer<MergePatch<T>> | readonly { op: string; path: string; value?: unknown }[],
    options: { subresource?: string } = {},
  ): Promise<T> {
    checkPatch(options, 'cluster.patch');
    return this.#client.patch(kind, ref, body as object, { ...options, query: { fieldManager: 'troupe-test' } });
  }

  /** Asks for an object's deletion, and does not wait for its finalizers. An absent object is no error. */
  async delete(
    kind: Kind,
    ref: ObjectRef,
    options: { propagationPolicy?: 'Background' | 'Foreground' | 'Orphan'; gracePeriodSeconds?: number } = {},
  ): Promise<void> {
    checkDelete(options, 'cluster.delete');
    await this.#client.delete(kind, ref, { query: options });
  }

  /** Sends any other request as the administrator, and gives the JSON of the reply. */
  request<T = KubeObject>(request: RawRequest): Promise<T> {
    checkRequest(request, 'cluster.request');
    return this.#client.request(request);
  }

  /** Makes a namespace that no other test uses, and gives its name. That starts with `prefix`, by default `test`. */
  async namespace(options: { prefix?: string; labels?: Record<string, string> } = {}): Promise<string> {
    checkNamespace(options, 'cluster.namespace');
    const { prefix = 'test', labels } = options;
    const name = `${prefix}-${randomBytes(4).toString('hex')}`;
    await this.create({ apiVersion: 'v1', kind: 'Namespace', metadata: { name, labels } });
    return name;
  }

  async #locate(object: Document, options: WriteOptions): Promise<{ kind: Kind; namespace: string }> {
    if (!object.apiVersion || !object.kind || !object.metadata) {
      throw new Error(`an object needs apiVersion, kind and metadata; this one has ${Object.keys(object).join(', ')}`);
    }
    const key = `${object.apiVersion} ${object.kind}`;
    const kind = this.#kinds.get(key) ?? (await this.#client.discover(object.apiVersion, object.kind));
    this.#kinds.set(key, kind);
    return { kind, namespace: object.metadata.namespace ?? options.namespace ?? 'default' };
  }

  async #served({ metadata, spec }: CustomResourceDefinition): Promise<void> {
    const check = async (): Promise<boolean> => {
      const conditions = (await this.get(CustomResourceDefinition, metadata))?.status?.conditions ?? [];
      if (!conditions.some(({ type, status }) => type === 'Established' && status === 'True')) {
        throw new Error(conditions.map(({ message }) => message).join('; '));
      }
      for (const { name } of spec.versions.filter(({ served }) => served)) {
        const kind = await this.#client.discover(`${spec.group}/${name}`, spec.names.kind);
        // Its storage starts on first use, and answers 429 until then, which costs a replica a second.
        await this.#client.request({ path: collectionPath(kind), query: { limit: 1 }, retries: 0 }).catch((error) => {
          if (hasCode(error, 404, 429)) throw error;
        });
      }
      return true;
    };
    await poll(check, { what: `the CRD ${metadata.name} to be served` });
  }
}
