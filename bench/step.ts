/** What one event costs the object chart, by the three ways to step it. It needs no server. */
import { createActor, initialTransition, transition } from 'xstate';
import { firstStep, nextStep, objectMachine, wakes } from '../dist/internals.js';
import { printTable, quantile } from './measure.js';

const CYCLES = 10_000;
const ROUNDS = 5;

const pace = { initial: 5, max: 300_000, resync: undefined, revisits: true };
const input = { pace, wake: wakes.created, generation: 1, open: true, lingering: false };
const verdict = { type: 'synced', reason: 'Synced', message: '' };
const result = { verdict, requeueIn: Infinity, written: new Set(), lettersRead: 0, memory: {}, inFlight: undefined };
/** From `pending`, through one run, and back. */
const CYCLE = [
  { type: 'SLOT', deleting: false, generation: 1 },
  { type: 'RESULT', result, time: 0, jitter: 0 },
  { type: 'WAKE', wake: wakes.changed },
];

/** Each starts an actor, and gives the function that takes an event and says the new state. */
const ways: Record<string, () => (event) => unknown> = {
  "Troupe's step"() {
    let step = firstStep(input);
    return (event) => (step = nextStep(step, event)).state;
  },
  "XState's transition()"() {
    let [snapshot] = initialTransition(objectMachine, input);
    return (event) => ([snapshot] = transition(objectMachine, snapshot, event))[0].value;
  },
  'A live XState actor'() {
    const actor = createActor(objectMachine, { input }).start();
    return (event) => {
      actor.send(event);
      return actor.getSnapshot().value;
    };
  },
};

function microsecondsPerStep(take: (event) => unknown): number {
  const states = CYCLE.map(take).join();
  if (states !== 'syncing,ready,pending') throw new Error(`the cycle went through ${states}`);
  const startedAt = performance.now();
  for (let cycle = 0; cycle < CYCLES; cycle++) CYCLE.forEach(take);
  return ((performance.now() - startedAt) * 1000) / (CYCLES * CYCLE.length);
}

export function chartSteps(): void {
  const rows = Object.entries(ways).map(([name, start]) => {
    const rounds = Array.from({ length: ROUNDS }, () => microsecondsPerStep(start()));
    return { '': name, 'µs per step': quantile(rounds, 0.5) };
  });
  printTable(`One step of the object chart, median of ${ROUNDS}`, rows);
}
