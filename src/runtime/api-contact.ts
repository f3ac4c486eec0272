import { ApiError, messageOf } from '../api/errors.js';
import type { ApiOutage } from '../bus/protocol.js';

const PATIENCE_MS = 2000;

/**
 * Whether the API server answers this replica. It is shown only requests that are small and are repeated until they
 * succeed, such as a Lease's renewals. Any other may be slow or fail for reasons of its own.
 */
export class ApiContact {
  /** The first request since the last answer. */
  private asked: { at: number; since: string; problem: string } | undefined;

  get outage(): ApiOutage | undefined {
    if (!this.asked || performance.now() - this.asked.at < PATIENCE_MS) return undefined;
    return { since: this.asked.since, problem: this.asked.problem };
  }

  follow<T>(request: Promise<T>): Promise<T> {
    const asked = (this.asked ??= { at: performance.now(), since: new Date().toISOString(), problem: 'no reply yet' });
    const answered = (): void => (this.asked = undefined);
    request.then(answered, (error: unknown) => {
      if (error instanceof ApiError && error.code < 500 && error.code !== 429) answered();
      else asked.problem = messageOf(error);
    });
    return request;
  }
}
