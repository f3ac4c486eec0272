/** How the calls that a controller made on its `ctx` went, whatever its code did with their promises. */
import { hasCode, ApiError, isRefusal, isStale, TerminalError, TroupeError } from '../../../api/errors.js';
import { Unsettled } from '../../verdict.js';

/** `await` calls `then` on a subclass, which it does not on a plain promise. */
class Watched<T> extends Promise<T> {
  static override readonly [Symbol.species] = Promise;

  constructor(
    executor: ConstructorParameters<typeof Promise<T>>[0],
    private readonly onAwait: () => void,
  ) {
    super(executor);
  }

  override then<A = T, B = never>(
    fulfilled?: ((value: T) => A | PromiseLike<A>) | null,
    rejected?: ((error: unknown) => B | PromiseLike<B>) | null,
  ): Promise<A | B> {
    this.onAwait();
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

/** These methods only tell others, so an object is as ready without them. */
const TELL_ONLY = ['send', 'event'];
const NO_FOR_EACH = 'and use `for … of` in place of `forEach`';

const notAwaited = (what: string): TerminalError => new TroupeError(`the code ${what}`, { reason: 'NotAwaited' });

/** Work that nothing waited for has reached `ctx` only now. Gives the error, if the call was then not done after all. */
export function lateUseOf(method: string): TerminalError | undefined {
  if (TELL_ONLY.includes(method)) return undefined;
  return notAwaited(`called ctx.${method} after it had returned; await the work that leads there, ${NO_FOR_EACH}`);
}

export class CallLog {
  /** A call leaves once it has been both awaited and fulfilled. */
  private readonly calls = new Set<Call>();

  watch<T>(method: string, work: Promise<T>): Promise<T> {
    const call: Call = { method, awaited: false, outcome: undefined };
    const leaveIfDone = (): void => {
      if (call.awaited && call.outcome === 'fulfilled') this.calls.delete(call);
    };
    const follow = (resolve: (value: T) => void, reject: (error: unknown) => void): void =>
      void work.then(
        (value) => {
          call.outcome = 'fulfilled';
          leaveIfDone();
          resolve(value);
        },
        (error: unknown) => {
          call.outcome = { error };
          // The run reports it, so it is no unhandled rejection.
          Promise.prototype.then.call(watched, undefined, ignore);
          reject(error);
        },
      );
    const watched = new Watched<T>(follow, () => {
      call.awaited = true;
      leaveIfDone();
    });
    this.calls.add(call);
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
      else if (TELL_ONLY.includes(call.method)) continue;
      // A thing that was asked for is absent or wrong, whatever the code makes of that.
      else if (call.method === 'manage' || !isDefinite(error)) trouble.passing.push(error);
      trouble.doubt ??= call.outcome;
    }
    this.calls.clear();
    // A failure explains calls that are left over, as those of a `Promise.all` are.
    if (trouble.doubt || !late[0]) return trouble;
    // Code was waiting for this one, and what that goes on to do is cut off with the run.
    const abandoned = late.find(({ awaited, method }) => awaited && !TELL_ONLY.includes(method));
    const remedy = abandoned ? `it and the function that calls it, ${NO_FOR_EACH}` : 'it';
    const { method } = abandoned ?? late[0];
    const error = notAwaited(`returned without waiting for ctx.${method}; put \`await\` before ${remedy}`);
    return { ...trouble, unseen: abandoned ? [error] : [], doubt: { error } };
  }
}
