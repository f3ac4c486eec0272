/** @internal A mistake in how Troupe was started. Its message names the fix, so no stack is shown. */
export class UsageError extends Error {
  override name = 'UsageError';
}
