import test from 'ava';
import { play } from './schedule.js';
import { Offence } from './world.js';
import { Runs } from '../../src/actors/controller/runs.js';
import { Slots } from '../../src/actors/controller/slots.js';
import { ObjectActor } from '../../src/actors/object/actor.js';
import { Guard } from '../../src/actors/write/guard.js';
import { CallLog } from '../../src/actors/run/ctx/call-log.js';
import { Invoker } from '../../src/actors/run/ctx/invoker.js';
import { sized } from '../support/soak.js';

const FIRST = Number(process.env.FIRST_SEED ?? 1);
const SEEDS = Number(process.env.SEEDS ?? sized(500, 5000));

// Faults make many errors, and nothing reads their stacks.
Error.stackTraceLimit = 0;

test.serial(`no invariant breaks in ${SEEDS} seeded schedules`, async (t) => {
  const seen = { requests: 0, refused: 0, conflicts: 0, deletes: 0, timeouts: 0 };
  for (let seed = FIRST; seed < FIRST + SEEDS; seed++) {
    const world = await play(seed);
    seen.requests += world.requests().length;
    seen.refused += world.requests({ code: 403 }).length;
    seen.conflicts += world.requests({ code: 409 }).length;
    seen.deletes += world.writes({ verb: 'delete' }).length;
    seen.timeouts += world.logs.filter(({ reason }) => reason === 'Timeout').length;
    if (seed % 100 === 0) t.pass();
  }
  t.log(seen);
  if (SEEDS >= 100) for (const [what, count] of Object.entries(seen)) t.true(count > 0, `the schedules had no ${what}`);
  else t.pass();
});

test.serial('a seed plays the same each time', async (t) => {
  const trace = async (seed) =>
    (await play(seed)).requests().map(({ verb, resource, name, code }) => [verb, resource, name, code]);
  const first = await trace(7);
  t.notDeepEqual(await trace(8), first);
  t.deepEqual(await trace(7), first);
});

/** Replaces one method of the product, until the test ends. */
function plant(t, { prototype }, method, flawed) {
  const sound = prototype[method];
  t.is(typeof sound, 'function');
  prototype[method] = function (...args) {
    return flawed(this, () => sound.apply(this, args), ...args);
  };
  t.teardown(() => (prototype[method] = sound));
}

/** Expects some early seed to end in this offence, once the flaw is planted. */
const catches = test.macro(async (t, part, method, flawed, message) => {
  plant(t, part, method, flawed);
  const playAll = async () => {
    for (let seed = 1; seed <= 2000; seed++) await play(seed);
  };
  t.log((await t.throwsAsync(playAll, { instanceOf: Offence, message })).message);
});

test.serial(
  'it catches a writer that forgets a failed read',
  catches,
  Guard,
  'refuseAfterFailure',
  () => {},
  /destroyed after a failed read/,
);

test.serial(
  'it catches a delete on reads that were not confirmed',
  catches,
  Guard,
  'confirm',
  async () => {},
  /deleted though it was wanted/,
);

test.serial('it catches a prune after a call that was not awaited', (t) => {
  plant(t, Invoker, 'usedLate', () => {});
  const trusting = async (_, sound) => ({ ...(await sound()), doubt: undefined, unseen: [] });
  return catches.exec(t, CallLog, 'review', trusting, /deleted though it was wanted/);
});

test.serial(
  "it catches an actor that does not hear of a dependency's change during a run",
  catches,
  ObjectActor,
  'wake',
  (actor, sound, { cause }) => (actor.run && cause.type === 'dependency' ? undefined : sound()),
  /a wake-up was lost/,
);

test.serial(
  'it catches a slot that is kept when a running actor ends',
  catches,
  Slots,
  'free',
  (_, sound, actor) => (actor.tenure.ended ? undefined : sound()),
  /slots are taken/,
);

test.serial(
  "it catches a new actor that does not wait for the last one's call",
  catches,
  Runs,
  'isInFlight',
  () => false,
  /under way at once/,
);
