/** Promises that have yet to settle. One that is added here cannot become an unhandled rejection. */
export class InFlight {
  private readonly promises = new Set<Promise<unknown>>();

  get any(): boolean {
    return this.promises.size > 0;
  }

  add<T>(promise: Promise<T>): Promise<T> {
    const forget = (): unknown => this.promises.delete(promise);
    this.promises.add(promise);
    promise.then(forget, forget);
    return promise;
  }

  /** Also waits for those that are added meanwhile. */
  async settled(): Promise<void> {
    while (this.any) await Promise.allSettled(this.promises);
  }
}
