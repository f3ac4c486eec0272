/** Importing this replaces the process's timers, dates and `Math.random`. So a harness file's tests are all serial. */
import { Clock } from '../../src/testing/simulation/clock.js';

export const clock = new Clock();
