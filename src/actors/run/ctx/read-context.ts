import type { ReadContext, Reader } from '../../../api/context.js';
import type { TerminalError } from '../../../api/errors.js';
import { isExternal } from '../../../api/external.js';
import type { Kind } from '../../../api/kind.js';
import { schemaFailure } from '../../../api/resources/parsed.js';
import type { KubeObject } from '../../../api/types.js';
import type { OnOmitted } from '../../../kube/cache/indexes.js';
import { callFor } from '../../definition/origin.js';
import type { ClusterReader } from '../../ports.js';
import { withSignal } from '../../time/lifetime.js';
import { noteCluster } from './provenance.js';
import type { Scope } from './scope.js';

type KindReads = Pick<ClusterReader, 'get' | 'list' | 'discover'> & Partial<Pick<ClusterReader, 'failed'>>;

/** Does `work` for the controller, with the parts of the run that belong to one cluster. */
export type Call<Site> = <T>(method: string, work: (site: Site) => Promise<unknown>) => Promise<T>;

interface Needs {
  options: unknown;
  setup: unknown;
  scope: Scope;
  reader: KindReads;
  /** Default: a line in the log. */
  omit?: OnOmitted;
}

export function readCalls(call: Call<{ reader: KindReads }>, scope: Scope, omit: OnOmitted, cluster?: string): Reader {
  const handOut = (kind: Kind, object: KubeObject): KubeObject => noteCluster(scope.handOut(kind, object), cluster);
  const failureOf = (kind: Kind, object: KubeObject): TerminalError | undefined =>
    kind.custom && callFor(scope.origin, () => schemaFailure(kind, scope.share(object)));
  return {
    get: (kind, ref) =>
      call('get', async ({ reader }) => {
        if (isExternal(kind)) throw new TypeError('only the ctx of sync, finalize and steps can read an external kind');
        const object = await reader.get(kind, ref);
        const failure = object && failureOf(kind, object);
        if (failure) throw reader.failed?.(failure) ?? failure;
        return object && handOut(kind, object);
      }),
    list: (kind, where = {}) =>
      call('list', async ({ reader }) =>
        (await reader.list(kind, where, omit)).flatMap((object) => {
          const failure = failureOf(kind, object);
          if (failure) omit(failure);
          return failure ? [] : [handOut(kind, object)];
        }),
      ),
    discover: (apiVersion, kind) => call('discover', ({ reader }) => reader.discover(apiVersion, kind)),
  };
}

/** The part of `ctx` that changes nothing. */
export function readContext(needs: Needs): ReadContext {
  const { options, setup, scope } = needs;
  const { log, redactor } = scope.origin;
  const call: Call<Needs> = (method, work) => scope.call(method, () => work(needs)) as Promise<never>;
  const { get, list, discover } = readCalls(call, scope, needs.omit ?? (({ message }) => log.warn(message)));
  const reading = {
    options,
    setup,
    log,
    get,
    list,
    discover,
    sensitive(value: string): string {
      redactor.noteValue(value);
      return value;
    },
    notSensitive(text: string): string {
      redactor.spare(text);
      return text;
    },
  };
  return withSignal(reading, scope.lifetime);
}
