import type { DiscoveredKind, ListOptions, ReadContext } from '../../../api/context.js';
import type { TerminalError } from '../../../api/errors.js';
import { type External, isExternal } from '../../../api/external.js';
import type { Kind } from '../../../api/kind.js';
import { schemaFailure } from '../../../api/parsed.js';
import type { KubeObject, ObjectRef } from '../../../api/types.js';
import type { OnOmitted } from '../../../kube/cache/indexes.js';
import { callFor } from '../../definition/origin.js';
import type { RunReader } from '../../ports.js';
import type { Scope } from './scope.js';

interface Needs {
  options: unknown;
  setup: unknown;
  scope: Scope;
  reader: Pick<RunReader, 'get' | 'list' | 'discover'> & Partial<Pick<RunReader, 'failed'>>;
  /** Default: a line in the log. */
  omit?: OnOmitted;
}

/** The part of `ctx` that changes nothing. */
export function readContext({ options, setup, scope, reader, omit: given }: Needs): ReadContext {
  const { log, redactor } = scope.origin;
  const omit: OnOmitted = given ?? (({ message }) => log.warn(message));
  const failureOf = (kind: Kind, object: KubeObject): TerminalError | undefined =>
    kind.custom && callFor(scope.origin, () => schemaFailure(kind, scope.share(object)));
  const context = {
    options,
    setup,
    log,
    get signal(): AbortSignal {
      return scope.lifetime.signal;
    },
    get: (kind: Kind | External, ref: ObjectRef) =>
      scope.call('get', async () => {
        if (isExternal(kind)) throw new TypeError('only sync, finalize and steps can read an external kind');
        const object = await reader.get(kind, ref);
        const failure = object && failureOf(kind, object);
        if (failure) throw reader.failed?.(failure) ?? failure;
        return object && scope.handOut(kind, object);
      }),
    list: (kind: Kind, where: ListOptions = {}) =>
      scope.call('list', async () =>
        (await reader.list(kind, where, omit)).flatMap((object) => {
          const failure = failureOf(kind, object);
          if (failure) omit(failure);
          return failure ? [] : [scope.handOut(kind, object)];
        }),
      ),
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
