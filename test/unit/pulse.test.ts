import { setImmediate as turn } from 'node:timers/promises';
import test from 'ava';
import { Pulse, suspectIn } from '../../src/runtime/blockers/pulse.js';

const suspect = { controller: 'sites', uid: 'u-1', generation: 3, key: 'shop/a name with spaces' };

test("the watchdog sleeps until a controller's code runs, however briefly", async (t) => {
  const main = new Pulse();
  const watchdog = new Pulse(main.memory);
  const busy = watchdog.busy().then(() => 'woken');
  main.turnTo(undefined);
  main.beat();
  t.is(await Promise.race([busy, turn().then(() => turn('asleep'))]), 'asleep');
  main.turnTo(suspect);
  main.turnTo(undefined);
  t.is(await busy, 'woken');
});

test('it does not sleep while code that began earlier is still running', async (t) => {
  const main = new Pulse();
  const watchdog = new Pulse(main.memory);
  main.turnTo(suspect);
  await watchdog.busy();
  t.deepEqual(suspectIn(watchdog.sample()), suspect);
  main.turnTo({ ...suspect, generation: undefined });
  t.deepEqual(suspectIn(watchdog.sample()), { ...suspect, generation: undefined });
});
