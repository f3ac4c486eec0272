import { setTimeout as sleep } from 'node:timers/promises';
import { messageOf } from '../api/errors.js';
import { keyCheck } from '../api/known-keys.js';

/**
 * Says how long a wait of the test kit goes on before it throws.
 *
 * @example
 * ```ts
 * const briefly: WaitOptions = { timeout: 5000 };
 * await eventually(() => cluster.get(ConfigMap, metadata), briefly);
 * ```
 * @category Waiting
 */
export interface WaitOptions {
  /** The longest wait, in milliseconds. Default: one minute. */
  timeout?: number;
}

/** @internal */
export const checkWait = keyCheck<WaitOptions>({ timeout: true });

export type Truthy<T> = Exclude<T, false | 0 | '' | null | undefined>;

/** @internal Functions that give the last log lines of this process's replicas. */
export const diagnostics = new Set<() => string>();

/** @internal `giveUp` throws when waiting has become pointless. */
export async function poll<T>(
  check: () => T | Promise<T>,
  { timeout = 60_000, what, giveUp }: WaitOptions & { what?: string; giveUp?(): void } = {},
): Promise<Truthy<T>> {
  const failure = new Error();
  const expiry = new AbortController();
  const expired = sleep(timeout, undefined, { signal: expiry.signal }).then(
    () => expiry.abort(),
    () => {},
  );
  let last = 'the check never returned';
  try {
    for (let pause = 5; !expiry.signal.aborted; pause = Math.min(pause * 1.5, 100)) {
      giveUp?.();
      try {
        const value = await Promise.race([check(), expired]);
        if (value) return value as Truthy<T>;
        if (!expiry.signal.aborted) last = `${what ? 'the check' : String(check)} gave ${JSON.stringify(value)}`;
      } catch (error) {
        last = messageOf(error);
      }
      await sleep(pause);
    }
  } finally {
    expiry.abort();
  }
  const logs = [...diagnostics].slice(-6).map((tail) => `\n\n${tail()}`);
  failure.message = `gave up waiting${what ? ` for ${what}` : ''} after ${timeout} ms: ${last}${logs.join('')}`;
  throw failure;
}

/**
 * Calls `check` until it returns something truthy, and gives that. A throw counts as "not yet", so end a check that is
 * made of assertions with `return true`. When the time runs out, the error shows the last failure and the replicas'
 * last log lines.
 *
 * @example
 * ```ts
 * const settings = await eventually(() => cluster.get(ConfigMap, metadata));
 * await eventually(async () => !(await cluster.get(Job, metadata)));
 * ```
 * @category Waiting
 */
export function eventually<T>(check: () => T | Promise<T>, options?: WaitOptions): Promise<Truthy<T>> {
  checkWait(options, 'eventually');
  return poll(check, options);
}
