/** A stored state meets a chart that has changed, or a person who has changed it. */
import test from 'ava';
import { assign } from 'xstate';
import { blueprintOf } from '../../src/actors/definition/blueprint.js';
import { charted, chartScene, HOUR, noFields } from './charts.js';
import { at, Thing } from './things.js';

const waitsIn = (name, more = {}) => ({
  context: { weight: 10 },
  initial: name,
  states: { [name]: { after: { [HOUR]: 'done' } }, done: { type: 'final' } },
  ...more,
});

async function resting(t, config = waitsIn('baking'), spec?) {
  const it = await chartScene(t, config, spec);
  await it.reaches('a', 'waiting');
  return Object.assign(it, { before: it.stored() });
}

test.serial('a state that the chart no longer has stalls the object, and changes nothing', async (t) => {
  const it = await resting(t);
  await it.replaceWith(charted(waitsIn('soaking'), { sync: () => t.fail(), events: noFields('go') }));
  it.send(1, 'go');
  await it.pass(2 * HOUR);
  const message = 'the chart has no state baking: map it with `migrate`';
  t.like(it.condition('a', 'Stalled'), { status: 'True', reason: 'UnknownState', message });
  t.deepEqual([it.stored(), it.queued().length], [it.before, 1]);
  await it.replaceWith(charted(waitsIn('baking')));
  await it.reaches('a', 'ready');
});

for (const [mistake, migrate, message] of [
  ['leaves out a key', () => ({ context: { share: 1 } }), /without weight, which the chart still has/],
  ['does not return its change', ({ context }) => void (context.share = 1), /must return what it has changed/],
]) {
  test.serial(`a migrate that ${mistake} loses nothing`, async (t) => {
    const it = await resting(t);
    const context = { weight: 0, share: 0 };
    await it.replaceWith(charted(waitsIn('baking', { version: '2', context }), { migrate }));
    await it.rest();
    t.regex(it.condition('a', 'Stalled').message, message);
    t.deepEqual(it.stored(), it.before);
  });
}

test.serial('migrate maps a state and its context, and the timer keeps its deadline', async (t) => {
  const it = await resting(t);
  await it.pass(HOUR / 2);
  const migrate = ({ state, context }) => ({ state: state.replace('bak', 'soak'), context: { share: context.weight } });
  await it.replaceWith(charted(waitsIn('soaking', { version: '2', context: { share: 0, tries: 1 } }), { migrate }));
  await it.enters('soaking');
  t.deepEqual(it.stored().context, { share: 10, tries: 1 });
  t.deepEqual(it.stored().timers, [{ ...it.before.timers[0], state: 'soaking' }]);
  await it.enters('done', 'a', HOUR / 2 + 1000);
});

for (const [what, migrate, message] of [
  ['throws', () => JSON.parse('{'), /^migrate threw on the state baking/],
  ['names no state', () => ({ state: 'drying' }), /^migrate mapped baking to drying, which is no state/],
  ['misspells a key', () => ({ state: 'soaking', contex: {} }), /unknown key "contex"; did you mean "context"\?/],
  ['is async', async () => ({ state: 'soaking' }), /^migrate must not be async/],
  ['declines', () => undefined, /^the chart has no state baking/],
]) {
  test.serial(`a migrate that ${what} stalls the object`, async (t) => {
    const it = await resting(t);
    await it.replaceWith(charted(waitsIn('soaking', { version: '2' }), { migrate }));
    await it.rest();
    t.regex(it.condition('a', 'Stalled').message, message);
    t.deepEqual(it.stored(), it.before);
  });
}

test.serial(
  "an older replica does not undo a newer one's state, even with a migrate that maps everything",
  async (t) => {
    const older = charted(waitsIn('baking', { version: '9' }), { migrate: () => ({ state: 'baking' }) });
    const newer = charted(waitsIn('soaking', { version: '10' }), { migrate: () => ({ state: 'soaking' }) });
    const it = await resting(t, waitsIn('baking', { version: '9' }));
    for (const next of [newer, older, newer, older]) {
      await it.replaceWith(next);
      await it.rest();
    }
    t.deepEqual(it.path(), ['baking', 'soaking']);
    t.regex(it.condition('a', 'Stalled').message, /waits for the version 10/);
  },
);

test.serial('without a version, migrate may map a lost state by its name, and nothing else', async (t) => {
  for (const migrate of [
    () => ({ state: 'soaking' }),
    ({ state }) => (['soaking', 'done'].includes(state) ? undefined : { state: 'soaking' }),
    ({ state }) => (state === 'soaking' ? { context: { weight: 1 } } : undefined),
    ({ context }) => (context.percent ? { context: { weight: context.percent / 100 } } : undefined),
  ]) {
    t.throws(() => blueprintOf(charted(waitsIn('soaking'), { migrate })), { message: /give the machine a `version`/ });
  }
  const it = await resting(t);
  const migrate = ({ state, context }) =>
    state === 'baking' ? { state: 'soaking', context: { ...context } } : undefined;
  await it.replaceWith(charted(waitsIn('soaking'), { migrate }));
  await it.enters('soaking');
});

test.serial('a higher version migrates once, though the state is known', async (t) => {
  const it = await resting(t);
  const migrate = ({ context }) => ({ context: { weight: context.weight / 100 } });
  for (let turn = 0; turn < 2; turn++) {
    await it.replaceWith(charted(waitsIn('baking', { version: '2' }), { migrate }));
    await it.rest();
  }
  t.like(it.stored(), { version: '2', context: { weight: 0.1 }, revision: 2 });
});

test.serial('a renamed key of the context stalls the object, until a higher version carries it over', async (t) => {
  const it = await resting(t);
  const context = { share: 0 };
  await it.replaceWith(charted(waitsIn('baking', { context }), { sync: () => t.fail() }));
  const { message } = await it.reaches('a', 'waiting', 'UnknownState');
  t.regex(message, /^the stored context lacks share, and has weight, .* raise the machine's `version`/);
  t.deepEqual(it.stored(), it.before);
  const migrate = ({ context }) => ({ context: { share: context.weight } });
  await it.replaceWith(charted(waitsIn('baking', { context, version: '2' }), { migrate }));
  await it.reaches('a', 'waiting', 'baking');
  t.deepEqual(it.stored().context, { share: 10 });
});

test.serial('a new key that migrate would fill stalls the object, until the version is raised', async (t) => {
  const it = await resting(t, waitsIn('baking', { version: '2' }));
  const migrate = ({ context }) => ({ context: { ...context, rest: 100 - context.weight } });
  const next = (version) => charted(waitsIn('baking', { version, context: { weight: 0, rest: 100 } }), { migrate });
  await it.replaceWith(next('2'));
  t.regex((await it.reaches('a', 'waiting', 'UnknownState')).message, /lacks rest, which `migrate` would give/);
  t.deepEqual(it.stored(), it.before);
  await it.replaceWith(next('3'));
  await it.reaches('a', 'waiting', 'baking');
  t.deepEqual(it.stored().context, { weight: 10, rest: 90 });
});

test.serial('a key that is only new gets its initial value, whatever an earlier migrate makes of it', async (t) => {
  const it = await resting(t, waitsIn('baking', { version: '2' }));
  const migrate = ({ context }) => ({ context: { weight: context.shares.next } });
  await it.replaceWith(charted(waitsIn('baking', { version: '2', context: { weight: 0, tries: 1 } }), { migrate }));
  await it.rest();
  t.deepEqual(it.stored().context, { weight: 10, tries: 1 });
});

test.serial("an edit that adds a field to a context which copies the spec's is no change of the chart", async (t) => {
  const context = ({ input }) => ({ ...input.object.spec });
  const it = await resting(t, waitsIn('baking', { context, entry: assign({ begun: true }) }));
  it.storage.patch(Thing, at('a'), { spec: { value: 'new' } });
  await it.rest();
  t.like(it.stored().context, { begun: true, value: 'new' });
});

test.serial('an older replica keeps the fields, timers and context that it does not know', async (t) => {
  const config = waitsIn('baking', { on: { bump: { actions: assign({ weight: 11 }) } } });
  const it = await resting(t, config, { events: noFields('bump') });
  const timers = [...it.before.timers, { name: 'new', state: 'baking', deadline: '2000-01-01T00:00:00Z' }];
  it.storage.patch(Thing, at('a'), { status: { chart: { later: true, context: { more: 1 }, timers } } });
  it.send(1, 'bump');
  await it.rest();
  t.like(it.stored(), { later: true, context: { weight: 11, more: 1 }, timers });
});

test.serial('a state that has gained a timer and a step gets both', async (t) => {
  const it = await resting(t, { initial: 'baking', states: { baking: {}, done: {} } });
  const inputs = [];
  const config = waitsIn('baking');
  config.states.baking.invoke = { src: 'look', input: ({ context }) => context.weight };
  await it.replaceWith(charted(config, { steps: { look: (_object, _ctx, input) => void inputs.push(input) } }));
  await it.enters('done', 'a', 2 * HOUR);
  t.deepEqual(inputs, [10]);
});

const edits = {
  'a state without its value': [{ state: 'done' }, 'InvalidChart', /its state is done, and its value names baking/],
  'a bad deadline': [{ timers: [{ name: 'x', deadline: 'noon' }] }, 'InvalidChart', /timers\[0\]\.deadline/],
  'no context': [{ context: null }, 'InvalidChart', /context: .* remove it and then restart the chart/],
  'a number': [7, 'InvalidChart', /expected object/],
  'two states at once': [
    { state: 'baking,done', value: { baking: {}, done: {} } },
    'UnknownState',
    /no state baking,done/,
  ],
  'a name that every object has': [
    { state: 'constructor', value: 'constructor' },
    'UnknownState',
    /no state constructor/,
  ],
  'a later format': [{ format: 2 }, 'UnknownState', /format 2, which a later Troupe wrote/],
  "another controller's name": [{ controller: 'other' }, 'UnknownState', /belongs to the controller other/],
};
for (const [what, [chart, reason, message]] of Object.entries(edits)) {
  test.serial(`status.chart with ${what} stalls only its object, until a person restarts the chart`, async (t) => {
    const it = await resting(t);
    const edited = it.storage.patch(Thing, at('a'), { status: { chart } }).status.chart;
    t.regex((await it.reaches('a', 'waiting', reason)).message, message);
    it.thing('b');
    await it.enters('done', 'b', 2 * HOUR);
    t.deepEqual(it.stored(), edited);
    it.storage.patch(Thing, at('a'), { status: { chart: null } });
    await it.reaches('a', 'waiting', 'ChartStateLost');
    it.restart();
    await it.reaches('a', 'waiting', 'baking');
  });
}
