/** How the calls that a controller made on its `ctx` went, whatever its code did with their promises. */
import { hasCode, ApiError, isRefusal, isStale, TerminalError, TroupeError } from '../../../api/errors.js';
import { Unsettled } from '../../verdict.js';

/** `await` calls `then` on a subclass, which it does not on a plain promise. */
class Watched<T> extends Promise<T> {
  static override readonly [Symbol.species] = Promise;
  onAwait: (() => void) | undefined;

  override then<A = T, B = never>(
    fulfilled?: ((value: T) => A | PromiseLike<A>) | null,
    rejected?: ((error: unknown) => B | PromiseLike<B>) | null,
  ): Promise<A | B> {
    this.onAwait?.();
    return super.then(fulfilled, rejected);
  }
}

interface Call {
  method: string;
  awaited: boolean;
  outcome: 'fulfilled' | { error: unknown } | undefined;
}

export interface Trouble {
  /** They fail the run, since the code never saw them. */
  unseen: unknown[];
  /** The code caught them, but another try may go otherwise, or they leave an outside thing amiss. */
  passing: unknown[];
  /** Why the code may have decided on less than it needed. Nothing is pruned then. */
  doubt: { error: unknown } | undefined;
}

/** Whether the same call would fail again until something changes, so that code which catches it has its answer. */
function isDefinite(error: unknown): boolean {
  if (error instanceof Unsettled) return false;
  if (isRefusal(error)) return error.code !== 'Unavailable';
  return error instanceof TerminalError || (error instanceof ApiError && error.code < 500 && !hasCode(error, 401, 429));
}

const ignore = (): void => undefined;

export class CallLog {
  /** A call leaves once it has been both awaited and fulfilled. */
  private readonly calls = new Set<Call>();

  watch<T>(method: string, work: Promise<T>): Promise<T> {
    const call: Call = { method, awaited: false, outcome: undefined };
    const note = (news: Partial<Call>): void => {
      if (Object.assign(call, news).awaited && call.outcome === 'fulfilled') this.calls.delete(call);
    };
    this.calls.add(call);
    const watched = new Watched<T>((resolve, reject) => {
      work.then(
        (value) => {
          note({ outcome: 'fulfilled' });
          resolve(value);
        },
        (error: unknown) => {
          note({ outcome: { error } });
          // The run reports it, so it is no unhandled rejection.
          Promise.prototype.then.call(watched, undefined, ignore);
          reject(error);
        },
      );
    });
    watched.onAwait = () => note({ awaited: true });
    return watched;
  }

  /** Call as soon as the controller has returned. `settled` resolves when the last of its calls has. */
  async review(settled: () => Promise<void> | undefined): Promise<Trouble> {
    const inTime = new Set([...this.calls].filter(({ awaited, outcome }) => awaited && outcome));
    const late = [...this.calls].filter((call) => !inTime.has(call));
    await settled();
    const trouble: Trouble = { unseen: [], passing: [], doubt: undefined };
    for (const call of this.calls) {
      if (typeof call.outcome !== 'object') continue;
      const { error } = call.outcome;
      if (!inTime.has(call) || isStale(error)) trouble.unseen.push(error);
      // A message decides nothing, and a controller must be able to work without NATS.
      else if (call.method === 'send') continue;
      // A thing that was asked for is absent or wrong, whatever the code makes of that.
      else if (call.method === 'manage' || !isDefinite(error)) trouble.passing.push(error);
      trouble.doubt ??= call.outcome;
    }
    this.calls.clear();
    // A failure explains calls that are left over, as those of a `Promise.all` are.
    if (trouble.doubt || !late[0]) return trouble;
    // Code was waiting for this one, and what that goes on to do is cut off with the run.
    const abandoned = late.find(({ awaited, method }) => awaited && method !== 'send');
    const remedy = abandoned ? 'it and the function that calls it, and use `for … of` in place of `forEach`' : 'it';
    const message = `the code returned without waiting for ctx.${(abandoned ?? late[0]).method}; put \`await\` before ${remedy}`;
    const error = new TroupeError(message, { reason: 'NotAwaited' });
    return { ...trouble, unseen: abandoned ? [error] : [], doubt: { error } };
  }
}
