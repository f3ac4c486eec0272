import { setImmediate as nextTurn } from 'node:timers/promises';

const SLICE_MS = 2;
let sliceEnds = 0;
let turn: Promise<void> | undefined;

/**
 * Await this in a long loop that needs no I/O. All such loops share one slice of each turn of the event loop, so that
 * together they cannot hold up a Lease renewal or a ping.
 */
export function breathe(): Promise<void> | undefined {
  if (performance.now() < sliceEnds) return undefined;
  return (turn ??= nextTurn().then(() => {
    turn = undefined;
    sliceEnds = performance.now() + SLICE_MS;
  }));
}
