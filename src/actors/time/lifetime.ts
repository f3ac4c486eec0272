class RunEnded extends Error {
  override name = 'RunEnded';
}

/** The time during which something may act. Unlike an `AbortController`, it costs next to nothing until it is used. */
export class Lifetime {
  ended = false;
  private reason: Error | undefined;
  private controller: AbortController | undefined;
  private listeners: ((reason: Error) => void)[] | undefined;

  /** `condition` throws if acting is not allowed for some other reason. */
  constructor(private readonly condition?: () => void) {}

  get signal(): AbortSignal {
    this.controller ??= new AbortController();
    if (this.ended) this.controller.abort(this.why());
    return this.controller.signal;
  }

  check(): void {
    if (this.ended) throw this.why();
    this.condition?.();
  }

  onEnd(listener: (reason: Error) => void): void {
    (this.listeners ??= []).push(listener);
  }

  /** Only the first call counts. */
  end(reason?: Error): void {
    if (this.ended) return;
    this.ended = true;
    this.reason = reason;
    this.controller?.abort(this.why());
    for (const listener of this.listeners ?? []) listener(this.why());
  }

  private why(): Error {
    return (this.reason ??= new RunEnded('this ctx belongs to a run that has ended'));
  }
}

const LIFETIME = Symbol('lifetime');

/** One for all objects. A getter of an object's own would keep its whole run in memory until a full collection. */
const SIGNAL: PropertyDescriptor = {
  enumerable: true,
  configurable: true,
  get(this: { [LIFETIME]: Lifetime }): AbortSignal {
    return this[LIFETIME].signal;
  },
};

/** Gives `object` the lifetime's `signal`, which is made only if it is read. */
export function withSignal<T extends object>(object: T, lifetime: Lifetime): T & { readonly signal: AbortSignal } {
  Object.defineProperty(object, LIFETIME, { value: lifetime });
  return Object.defineProperty(object, 'signal', SIGNAL) as T & { signal: AbortSignal };
}
