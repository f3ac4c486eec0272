import { isInterruption } from '../../../api/errors.js';
import { ClusterDown } from '../../clusters/errors.js';
import { Deferred } from '../../verdict.js';

const named = new WeakSet<object>();

/** The error with the cluster in its message. It is a copy, since one fault of a cache is thrown to every reader. */
export function inCluster(cluster: string, error: unknown): unknown {
  const isClear: boolean = isInterruption(error) || error instanceof ClusterDown || error instanceof Deferred;
  if (isClear || !(error instanceof Error) || named.has(error)) return error;
  const copy = Object.create(Object.getPrototypeOf(error) as object, {
    ...Object.getOwnPropertyDescriptors(error),
    message: { value: `in the cluster ${cluster}: ${error.message}`, writable: true, configurable: true },
  }) as Error;
  named.add(copy);
  return copy;
}
