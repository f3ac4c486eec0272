import type { DiscoveredKind, ListOptions, Reader } from '../api/context.js';
import type { Kind } from '../api/kind.js';
import { keyCheck } from '../api/known-keys.js';
import { parsedForm, schemaFailure } from '../api/parsed.js';
import type { KubeObject, ObjectRef } from '../api/types.js';
import { KubeClient } from '../kube/client/client.js';
import { liveGet, liveList } from '../kube/client/live.js';

export interface LiveReader extends Reader {
  /** Where `get` looks unless it is told: the one given, else the kubeconfig context's. */
  readonly namespace: string;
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

/** A `Reader` that asks the API server each time, for use outside a run. A refusal throws an `ApiError`. */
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
