/**
 * A failure that trying again cannot mend. The actor goes to `waiting` with this reason and message, emits a Warning
 * Event, and runs again only when its object or something that it read changes.
 */
export class TerminalError extends Error {
  override name = 'TerminalError';
  readonly reason: string;

  constructor(message: string, options: { reason?: string; cause?: unknown } = {}) {
    super(message, options);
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

/** @internal A mistake in how Troupe was started. Its message names the fix, so no stack is shown. */
export class UsageError extends Error {
  override name = 'UsageError';
}

/** @internal */
export function hasCode(error: unknown, ...codes: number[]): error is ApiError {
  return error instanceof ApiError && codes.includes(error.code);
}

/** @internal */
export function messageOf(error: unknown): string {
  if (error instanceof AggregateError && !error.message) return error.errors.map(messageOf).join('; ');
  return error instanceof Error ? error.message : String(error);
}
