import { setTimeout as sleep } from 'node:timers/promises';

/** Spaces a replica's restarts evenly. */
export function restartLimiter(perSecond: number): (signal: AbortSignal) => Promise<void> {
  let next = 0;
  return async (signal) => {
    signal.throwIfAborted();
    const wait = next - performance.now();
    next = Math.max(next, performance.now()) + 1000 / perSecond;
    if (wait > 0) await sleep(wait, undefined, { signal });
  };
}
