/** The time during which a `ctx` works, and the calls that are under way in it. */
export class Scope {
  private controller: AbortController | undefined;
  private reason: (() => Error) | undefined;
  private readonly calls = new Set<Promise<unknown>>();

  /** Made on first use, since most runs never ask. */
  get signal(): AbortSignal {
    this.controller ??= new AbortController();
    if (this.reason) this.controller.abort(this.reason());
    return this.controller.signal;
  }

  check(): void {
    if (this.reason) throw this.reason();
  }

  /** A call that the controller does not await is still waited for, and its failure cannot crash the process. */
  run<T>(work: () => Promise<T>): Promise<T> {
    const call = this.reason ? Promise.reject(this.reason()) : work();
    const done = (): unknown => this.calls.delete(call);
    this.calls.add(call);
    call.then(done, done);
    return call;
  }

  async settled(): Promise<void> {
    while (this.calls.size) await Promise.allSettled(this.calls);
  }

  revoke(reason: () => Error = () => new Error('this ctx belongs to a run that has ended')): void {
    this.reason ??= reason;
    this.controller?.abort(this.reason());
  }
}
