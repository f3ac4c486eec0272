interface Timer {
  due: number;
  run: (() => void) | undefined;
}

/** Simulated time. Timers that are due together run in the order in which they were set. */
export class Timeline {
  now = 0;
  /** Latest first. */
  private readonly timers: Timer[] = [];

  after(delay: number, run: () => void): Timer {
    const timer = { due: this.now + Math.max(0, Math.ceil(delay)), run };
    let [low, high] = [0, this.timers.length];
    while (low < high) {
      const middle = (low + high) >> 1;
      if (this.timers[middle].due > timer.due) low = middle + 1;
      else high = middle;
    }
    this.timers.splice(low, 0, timer);
    return timer;
  }

  async advance(milliseconds: number): Promise<void> {
    const end = this.now + milliseconds;
    while ((this.timers.at(-1)?.due ?? Infinity) <= end) {
      this.now = this.timers.at(-1)!.due;
      let ran = false;
      while (this.timers.at(-1)?.due === this.now) {
        const { run } = this.timers.pop()!;
        run?.();
        ran ||= Boolean(run);
      }
      // A tick that is asked for from a promise comes once no promise has work left.
      if (ran) await Promise.resolve().then(() => new Promise((resolve) => process.nextTick(resolve)));
    }
    this.now = end;
  }
}
