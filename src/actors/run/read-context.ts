import type { DiscoveredKind, ListOptions, ReadContext } from '../../api/context.js';
import type { Kind } from '../../api/kind.js';
import type { KubeObject, ObjectRef } from '../../api/types.js';
import type { Reader } from './ports.js';
import type { Scope } from './scope.js';

interface Needs {
  options: unknown;
  setup: unknown;
  scope: Scope;
  reader: Pick<Reader, 'get' | 'list' | 'discover' | 'holdsWhole'>;
}

/** The part of `ctx` that changes nothing. */
export function readContext({ options, setup, scope, reader }: Needs): ReadContext {
  const { log, redactor } = scope.origin;
  // A schema's default must not stand in for a field that is merely not cached.
  const handOut = (kind: Kind, object: KubeObject): KubeObject =>
    kind.custom && reader.holdsWhole(kind) ? scope.handOut(kind, object) : scope.share(object);
  const context = {
    options,
    setup,
    log,
    get signal(): AbortSignal {
      return scope.lifetime.signal;
    },
    get: (kind: Kind, ref: ObjectRef) =>
      scope.call('get', async () => {
        const object = await reader.get(kind, ref);
        return object && handOut(kind, object);
      }),
    list: (kind: Kind, where?: ListOptions) =>
      scope.call('list', async () => (await reader.list(kind, where)).map((object) => handOut(kind, object))),
    discover: (apiVersion: string, kind: string): Promise<DiscoveredKind> =>
      scope.call('discover', () => reader.discover(apiVersion, kind)),
    sensitive(value: string): string {
      redactor.noteValue(value);
      return value;
    },
    notSensitive(text: string): string {
      redactor.spare(text);
      return text;
    },
  };
  return context as ReadContext;
}
