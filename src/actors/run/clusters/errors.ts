import { ApiError, isInterruption, messageOf, TerminalError, Timeout } from '../../../api/errors.js';
import { ClusterDown } from '../../clusters/errors.js';
import { Deferred } from '../../verdict.js';

const OWN = [TerminalError, ApiError, Timeout];
const named = new WeakSet<object>();

/** The error with the cluster in its message. It is a copy, since one fault of a cache is thrown to every reader. */
export function inCluster(cluster: string, error: unknown): unknown {
  const isClear: boolean = isInterruption(error) || error instanceof ClusterDown || error instanceof Deferred;
  if (isClear || !(error instanceof Error) || named.has(error)) return error;
  const message = `in the cluster ${cluster}: ${messageOf(error)}`;
  const { retryAfter } = error as { retryAfter?: number };
  // Another's class may have private fields, which a copy would lack.
  const copy = OWN.some((it) => error instanceof it)
    ? (Object.create(Object.getPrototypeOf(error) as object, {
        ...Object.getOwnPropertyDescriptors(error),
        message: { value: message, writable: true, configurable: true },
      }) as Error)
    : Object.assign(new Error(message, { cause: error }), { retryAfter });
  named.add(copy);
  return copy;
}
