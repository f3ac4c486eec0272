import type { DiscoveredKind, ListOptions, Reader } from '../api/context.js';
import type { Kind } from '../api/kind.js';
import { keyCheck } from '../api/known-keys.js';
import { parsedForm, schemaFailure } from '../api/resources/parsed.js';
import type { KubeObject, ObjectRef } from '../api/types.js';
import { KubeClient } from '../kube/client/client.js';
import { liveGet, liveList } from '../kube/client/live.js';

/**
 * What `createReader` gives: a `Reader` that asks the API server each time. Close it when you are done.
 *
 * @example
 * ```ts
 * const reader: LiveReader = await createReader();
 * const pods = await reader.list(Pod, { namespace: reader.namespace });
 * reader.close();
 * ```
 * @category Embedding
 */
export interface LiveReader extends Reader {
  /** The namespace in which `get` looks by default: the one that `createReader` was given, or else the context's. */
  readonly namespace: string;
  /** Closes its connections. */
  close(): void;
}

const checkKeys = keyCheck<Record<'kubeconfig' | 'context' | 'namespace', string>>({
  kubeconfig: true,
  context: true,
  namespace: true,
});

/** With no log or status to say it in, a list cannot leave an object out. */
function refuse(error: Error): never {
  throw error;
}

function checked(kind: Kind, object: KubeObject): KubeObject {
  const failure = schemaFailure(kind, object);
  return failure ? refuse(failure) : parsedForm(kind, object);
}

/**
 * Makes a reader for a program of your own, outside any controller. Its `get`, `list` and `discover` go straight to the
 * API server, and a refusal throws an `ApiError`.
 *
 * `kubeconfig` is the path of a file. By default it is found as kubectl finds it, or the Pod's ServiceAccount is used.
 * `context` defaults to the current one, and `namespace` to that context's.
 *
 * @example
 * ```ts
 * const reader = await createReader({ namespace: 'shop' });
 * const settings = await reader.get(ConfigMap, { name: 'settings' });
 * reader.close();
 * ```
 * @category Embedding
 */
export async function createReader(
  options: { kubeconfig?: string; context?: string; namespace?: string } = {},
): Promise<LiveReader> {
  checkKeys(options, 'createReader');
  const client = await KubeClient.load(options);
  const { namespace = client.credentials.namespace } = options;
  return {
    namespace,
    close: () => client.close(),
    async get(kind: Kind, ref: ObjectRef) {
      const object = await liveGet(client, kind, {
        name: ref.name,
        namespace: ref.namespace || kind.selection.namespace || namespace,
      });
      return (object && checked(kind, object)) as never;
    },
    async list(kind: Kind, where: ListOptions = {}) {
      return (await liveList(client, kind, where, refuse)).map((object) => checked(kind, object)) as never;
    },
    discover: async (apiVersion, kind) =>
      ({ ...(await client.discover(apiVersion, kind)), discovered: true }) as DiscoveredKind,
  };
}
