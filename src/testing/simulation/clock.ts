import { syncBuiltinESMExports } from 'node:module';
import FakeTimers from '@sinonjs/fake-timers';
import { Dice } from './dice.js';

const HOUR = 3_600_000;
const START = Date.UTC(2030, 0);
const TIMERS = [
  'setTimeout',
  'clearTimeout',
  'setInterval',
  'clearInterval',
  'setImmediate',
  'clearImmediate',
] as const;

/** A tick that is asked for from a promise comes once no promise has work left. */
const quiet = (): Promise<void> => Promise.resolve().then(() => new Promise((resolve) => process.nextTick(resolve)));

/** Making one replaces the thread's timers and dates for good. Time then passes only when it is told to. */
export class Clock {
  /** Awaited before each timer, for work that is under way outside the simulation. */
  beforeTimer: (() => Promise<void> | undefined) | undefined;
  private readonly fake = FakeTimers.install({ now: START, toFake: [...TIMERS, 'Date', 'performance'] });

  constructor() {
    syncBuiltinESMExports();
  }

  /** Fires one timer at a time, and calls `check` when all that follows from it has happened. */
  async advance(milliseconds: number, check = (): void => undefined, done = (): unknown => false): Promise<void> {
    let over = false;
    const end = setTimeout(() => (over = true), milliseconds);
    await quiet();
    check();
    while (!over && !done()) {
      const outside = this.beforeTimer?.();
      if (outside) await outside.then(quiet);
      if (!outside || !done()) this.fake.next();
      await quiet();
      check();
    }
    clearTimeout(end);
  }

  /** Takes time as busy code does: no timer fires meanwhile. */
  compute(milliseconds: number): void {
    this.fake.now += milliseconds;
  }

  /** Takes time as a machine that sleeps does: each timer that has come due fires once, at the end. */
  jump(milliseconds: number): void {
    this.fake.jump(milliseconds);
  }

  /** Sets the wall clock, and leaves timers as they are. */
  set(time: number): void {
    this.fake.setSystemTime(time);
  }

  /** Drops every timer, and seeds `Math.random`. Time goes on to a full hour, so that a seed plays the same after any other. */
  async restart(seed: number): Promise<void> {
    await this.advance(1);
    const next = (Math.floor(performance.now() / HOUR) + 1) * HOUR;
    this.fake.reset();
    this.fake.tick(next);
    const dice = new Dice(~seed);
    Math.random = () => dice.next();
  }
}
