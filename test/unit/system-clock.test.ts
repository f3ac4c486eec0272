import test from 'ava';
import { systemClock } from '../../src/leader/ports.js';

test('a moment that has passed is not given to Node as a negative delay', (t) => {
  const real = globalThis.setTimeout;
  const delays = [];
  globalThis.setTimeout = (_, delay) => delays.push(delay);
  for (const delay of [-0.007, 5]) systemClock.setTimeout(() => {}, delay);
  globalThis.setTimeout = real;
  t.deepEqual(delays, [0, 5]);
});
