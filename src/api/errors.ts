import { keyCheck } from './known-keys.js';

/** @internal */
export { UsageError } from './usage-error.js';

const checkOptions = keyCheck<{ reason: string; cause: unknown }>({ reason: true, cause: true });

/**
 * A failure that trying again cannot mend. The actor goes to `waiting` with this reason and message, emits a Warning
 * Event, and runs again only when its object or something that it read changes.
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

/** The API server's refusal of a request. */
export class ApiError extends Error {
  override name = 'ApiError';

  constructor(
    message: string,
    /** The HTTP status. */
    readonly code: number,
    /** Such as `NotFound`, `Conflict` or `Invalid`. */
    readonly reason: string = '',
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

/** A write was overtaken, or something that the run read has changed. The actor runs again by itself. */
export function isStale(error: unknown): error is Error {
  return isNamed(error, 'Stale');
}

/** The object's shard has left this replica, or the object is gone. */
export function isShardLost(error: unknown): error is Error {
  return isNamed(error, 'ShardLost');
}

/** The run has passed its controller's `timeout`. */
export function isTimeout(error: unknown): error is Error {
  return isNamed(error, 'Timeout');
}

/** The run cannot go on: it is stale, has lost its shard, has timed out or has ended. A `catch` must rethrow this. */
export function isInterruption(error: unknown): error is Error {
  return isNamed(error, 'Stale', 'ShardLost', 'Timeout', 'RunEnded');
}

/** A message was not delivered or not answered. Only `Unavailable` is worth another try. */
export function isRefusal(
  error: unknown,
): error is Error & { code: 'Unavailable' | 'NotFound' | 'Invalid' | 'Failed' } {
  return isNamed(error, 'Refusal');
}

/** A mistake in a definition, or in how a replica was started. The message names the fix. */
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
