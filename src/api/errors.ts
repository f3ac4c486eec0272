import { keyCheck } from './known-keys.js';

/** @internal */
export { UsageError } from './usage-error.js';

const checkOptions = keyCheck<{ reason: string; cause: unknown }>({ reason: true, cause: true });

/**
 * Throw this for a failure that trying again cannot mend, such as a spec that makes no sense. The object is then
 * `Stalled` with this message, and gets a Warning Event. Troupe runs the controller again only when the object, a child
 * or something that it read changes.
 *
 * The options are a `cause`, and the `reason` that the object's conditions show, which is `Invalid` by default.
 *
 * @example
 * ```ts
 * if (spec.size % 2 === 0) throw new TerminalError('spec.size must be odd', { reason: 'EvenSize' });
 * ```
 * @category Errors
 */
export class TerminalError extends Error {
  override name = 'TerminalError';
  readonly reason: string;

  constructor(message: string, options: { reason?: string; cause?: unknown } = {}) {
    super(message, options);
    checkOptions(options, `TerminalError "${this.message}"`);
    this.reason = options.reason ?? 'Invalid';
  }
}

/**
 * The API server's refusal of a request. `code` is the HTTP status, and `reason` is the server's word for it.
 *
 * @example
 * ```ts
 * try {
 *   await ctx.create({ apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: 'receipt' } });
 * } catch (error) {
 *   if (!(error instanceof ApiError && error.reason === 'AlreadyExists')) throw error;
 * }
 * ```
 * @category Errors
 */
export class ApiError extends Error {
  override name = 'ApiError';

  constructor(
    message: string,
    /** The HTTP status. */
    readonly code: number,
    /** Such as `NotFound`, `Conflict` or `Invalid`. */
    readonly reason: string = '',
    /** The fields at fault, if the server names any. */
    readonly causes: readonly { reason?: string; field?: string; message?: string }[] = [],
    /** Milliseconds that the server asked the client to wait. */
    readonly retryAfter?: number,
  ) {
    super(message);
  }
}

/** One whose reason is Troupe's own, and so is in `src/reasons`. A controller may throw the same word for another thing. */
export class TroupeError extends TerminalError {}

/** @internal What a run read has changed, so it must start again. */
export class Stale extends Error {
  override name = 'Stale';
}

/** @internal */
export class Timeout extends Error {
  override name = 'Timeout';
}

function isNamed(error: unknown, ...names: string[]): error is Error {
  return error instanceof Error && names.includes(error.name);
}

/**
 * Says whether an error means that a write was overtaken by another, or that something which the run read has changed.
 * Troupe runs the controller again by itself, so let the error pass.
 *
 * @example
 * ```ts
 * await ctx.patch(deployment, { spec: { paused: true } }).catch((error: unknown) => {
 *   if (!isStale(error)) ctx.log.warn('could not pause the Deployment');
 *   throw error;
 * });
 * ```
 * @category Errors
 */
export function isStale(error: unknown): error is Error {
  return isNamed(error, 'Stale');
}

/**
 * Says whether an error means that this replica no longer has the object. Either the object is gone, or its shard has
 * moved to another replica. A shard is one of the fixed sets into which replicas divide the objects.
 *
 * @example
 * ```ts
 * await ctx.scale(deployment, spec.size).catch((error: unknown) => {
 *   if (isShardLost(error)) ctx.log.debug('this replica no longer has the site');
 *   throw error;
 * });
 * ```
 * @category Errors
 */
export function isShardLost(error: unknown): error is Error {
  return isNamed(error, 'ShardLost');
}

/**
 * Says whether an error means that the run has passed its controller's `timeout`.
 *
 * @example
 * ```ts
 * await ctx.list(Pod).catch((error: unknown) => {
 *   if (isTimeout(error)) ctx.log.warn('the run took too long');
 *   throw error;
 * });
 * ```
 * @category Errors
 */
export function isTimeout(error: unknown): error is Error {
  return isNamed(error, 'Timeout');
}

/**
 * Says whether an error means that the run cannot go on: `isStale`, `isShardLost` or `isTimeout` holds, or the run has
 * ended. A `catch` round a `ctx` call should rethrow such an error, since any more work is wasted.
 *
 * @example
 * ```ts
 * try {
 *   await ctx.scale(deployment, spec.size);
 * } catch (error) {
 *   if (isInterruption(error)) throw error;
 *   return ctx.wait('NotScaled', String(error));
 * }
 * ```
 * @category Errors
 */
export function isInterruption(error: unknown): error is Error {
  return isNamed(error, 'Stale', 'ShardLost', 'Timeout', 'RunEnded');
}

/**
 * Says whether an error comes from a `ctx.send` or `ctx.ask` whose message was not delivered or not answered. Its
 * `code` says why. Only `Unavailable` is worth another try.
 *
 * @example
 * ```ts in=controller
 * messages: { flush: { input: z.object({}) } },
 * async sync(site, ctx) {
 *   await ctx.send(ctx.self, { name: 'mirror' }, 'flush', {}).catch((error: unknown) => {
 *     if (!(isRefusal(error) && error.code === 'NotFound')) throw error;
 *   });
 * },
 * ```
 * @category Errors
 */
export function isRefusal(
  error: unknown,
): error is Error & { code: 'Unavailable' | 'NotFound' | 'Invalid' | 'Failed' } {
  return isNamed(error, 'Refusal');
}

/**
 * Says whether an error is a mistake in a definition, or in the options with which a replica was started. Its message
 * names the fix, so you need not show its stack.
 *
 * @example
 * ```ts
 * await startReplica({ controllers: [controller] }).catch((error: unknown) => {
 *   console.error(isUsageError(error) ? error.message : error);
 *   process.exit(1);
 * });
 * ```
 * @category Errors
 */
export function isUsageError(error: unknown): error is Error {
  return isNamed(error, 'UsageError');
}

/** @internal */
export function hasCode(error: unknown, ...codes: number[]): error is ApiError {
  return error instanceof ApiError && codes.includes(error.code);
}

/** @internal Text for anything that can be thrown, even a value that refuses to become text. */
export function messageOf(error: unknown): string {
  try {
    if (error instanceof AggregateError && !error.message) return error.errors.map(messageOf).join('; ');
    return String(error instanceof Error ? error.message : error);
  } catch {
    return `a value of the type ${typeof error} that cannot be shown`;
  }
}
