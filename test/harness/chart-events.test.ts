/** What moves a durable chart: events, a new spec and timers. */
import test from 'ava';
import { assign, cancel, raise } from 'xstate';
import { charted, chartScene, HOUR, noFields, SECOND } from './charts.js';
import { clock } from './clock.js';
import { at, sleep, Thing } from './things.js';
import { z } from '../../src/index.js';

const count = assign({ seen: ({ context, event }) => [...context.seen, event.n] });
const rollout = {
  context: { seen: [] },
  initial: 'baking',
  on: { abort: '.aborted', note: { actions: count } },
  states: {
    baking: { after: { bake: 'asking' }, on: { 'spec.changed': { target: 'baking', reenter: true } } },
    asking: { on: { approve: 'promoted', poison: { actions: assign(() => JSON.parse('{')) } } },
    promoted: { tags: 'ready', on: { 'spec.changed': 'baking' } },
    aborted: { type: 'final', tags: 'failed' },
  },
};
const spec = {
  provide: { delays: { bake: ({ context }) => context.object.spec.bake } },
  events: { ...noFields('abort', 'approve', 'poison'), note: z.object({ n: z.number() }) },
};
const note = (n) => JSON.stringify({ type: 'note', n });

async function baking(t, bake = HOUR, more = {}) {
  const it = await chartScene(t, rollout, { ...spec, ...more }, { bake });
  await it.reaches('a', 'waiting');
  return it;
}

test.serial('a timer fires once, on the next holder, with the time that was left', async (t) => {
  const it = await baking(t);
  const deadline = Date.parse(it.stored().timers[0].deadline);
  await it.pass(HOUR / 2);
  await it.replaceWith(charted(rollout, spec));
  await it.enters('asking', 'a', HOUR);
  const firedAt = Date.parse(it.stored().transitions.at(-1).time);
  t.true(firedAt >= deadline && firedAt < deadline + 100);
  await it.pass(2 * HOUR);
  t.deepEqual(it.path(), ['baking', 'asking']);
  t.is(it.statusWrites(), 2);
});

test.serial('a timer keeps to the wall clock when that is set back or forward', async (t) => {
  const it = await baking(t);
  clock.set(Date.now() + -HOUR);
  await it.pass(1.5 * HOUR);
  t.is(it.stored().state, 'baking');
  clock.set(Date.now() + HOUR);
  await it.enters('asking', 'a', 6 * SECOND);
});

test.serial('a resting chart makes no request and no run, and a hand-off writes nothing', async (t) => {
  const it = await baking(t, 100 * 24 * HOUR);
  const made = () => it.requests().filter(({ verb }) => verb !== 'watch' && verb !== 'list').length;
  const before = made();
  await it.pass(HOUR);
  t.deepEqual([made(), it.runs('a')], [before, 1]);
  await it.replaceWith(charted(rollout, spec));
  await it.rest();
  t.deepEqual([it.writes().length, it.stored().state], [2, 'baking']);
});

test.serial('events are taken once each, in the order of their ids', async (t) => {
  const it = await baking(t);
  it.annotate(Object.fromEntries(['b', '10', 'a', '9'].map((id, n) => [`event.troupe.dev/${id}`, note(n)])));
  await it.until(() => !it.queued().length);
  t.deepEqual(
    [it.stored().context.seen, it.stored().events],
    [
      [3, 1, 2, 0],
      ['9', '10', 'a', 'b'],
    ],
  );
  t.deepEqual(it.warnings(), []);
  it.send('a', note(7));
  await it.until(() => !it.queued().length);
  t.is(it.stored().context.seen.length, 4);
  t.deepEqual(it.warnings(), [
    'EventRepeated: the event a was dropped: an event with this id was sent before; use a new id',
  ]);
});

test.serial('an event whose annotation outlives its replica is not taken again', async (t) => {
  const it = await baking(t);
  it.onSend = ({ verb, subresource }) => {
    if (verb === 'patch' && subresource) it.network.fail({ verb: 'patch' }, 'hangs', 1);
  };
  it.stamp('note', { fields: { n: 1 } });
  await it.until(() => it.stored().events);
  it.onSend = () => {};
  await it.pass(100);
  t.is(it.annotated().length, 1);
  it.seize(0, await it.start(charted(rollout, spec)))();
  await it.until(() => !it.annotated().length);
  t.deepEqual([it.stored().context.seen, it.warnings()], [[1], []]);
});

const bad = {
  approve: /^EventNotAccepted: the event 1 was dropped: the state baking does not accept approve$/,
  launch: /^EventUnknown: .*"launch" is not a declared event \(abort, approve, poison, note\)/,
  'spec.changed': /^EventUnknown/,
  'xstate.after.bake.(machine).baking': /^EventUnknown/,
  constructor: /^EventUnknown/,
  '': /^EventMalformed: .*no type/,
  '[1]': /^EventMalformed: .*no type/,
  '{"type":': /^EventMalformed: .*cannot be read/,
  '{"type":"note","n":"1"}': /^EventMalformed: .*n: .*expected number/,
  '{"type":"note","n":1,"m":2}': /^EventMalformed: .*unknown field "m"; did you mean "n"\?/,
  '{"type":"abort","generation":1}': /^EventMalformed: .*unknown field "generation"/,
};
for (const [text, warning] of Object.entries(bad)) {
  test.serial(`the annotation '${text}' is dropped with a warning, and never queued`, async (t) => {
    const it = await baking(t, SECOND * 10);
    it.send(1, text);
    await it.until(() => !it.queued().length);
    t.regex(it.warnings().join('\n'), warning);
    await it.pass(HOUR);
    t.deepEqual(it.path(), ['baking', 'asking']);
  });
}

test.serial('an event as people type it is taken', async (t) => {
  const it = await baking(t);
  it.send(1, `\uFEFF${note(1)}\r\n`);
  it.send(2, ' abort\n');
  await it.enters('aborted');
  t.deepEqual(it.stored().context.seen, [1]);
});

test.serial('an event that makes the chart throw is dropped, and does not block the next', async (t) => {
  const it = await baking(t, 1);
  await it.enters('asking');
  it.annotate({ 'event.troupe.dev/1': 'poison', 'event.troupe.dev/2': 'approve' });
  await it.enters('promoted');
  t.regex(it.warnings().join(), /^EventFailed: the event 1 was dropped: the chart threw: /);
});

test.serial('a paused object takes nothing, and an early approval does not wait for its overdue timer', async (t) => {
  const it = await baking(t, 10 * SECOND);
  it.annotate({ 'troupe.dev/paused': 'true' });
  it.send(1, 'approve');
  await it.pass(HOUR);
  t.deepEqual([it.path(), it.queued().length], [['baking'], 1]);
  t.true(it.runs('a') < 5);
  it.annotate({ 'troupe.dev/paused': null });
  await it.rest();
  t.deepEqual(it.path(), ['baking', 'asking']);
  t.regex(it.warnings().join(), /baking does not accept approve/);
});

test.serial('an event that a stale cache lacks still goes before the timer', async (t) => {
  const it = await baking(t, 10 * SECOND);
  it.network.stall({});
  it.stamp('abort');
  await it.enters('aborted');
  t.deepEqual(it.path(), ['baking', 'aborted']);
});

test.serial('a replica whose cache shows a state that was left runs no step of it, and does not go back', async (t) => {
  const begun = [];
  const config = { initial: 'a', states: { a: { invoke: { src: 'work' }, on: { go: 'b' } }, b: {} } };
  const more = {
    events: noFields('go'),
    steps: { work: (_, ctx) => (begun.push(it.stored().state), ctx.wait('W', '')) },
  };
  const it = await chartScene(t, config, more);
  await it.rest();
  const next = await it.start(charted(config, more));
  it.network.stall({});
  it.send(1, 'go');
  await it.finish(it.ask({ type: 'poke', controller: 'thing', ...at('a') }));
  await it.enters('b');
  await it.finish(it.handOver(0, next));
  await it.rest();
  t.deepEqual([new Set(begun), it.path()], [new Set(['a']), ['a', 'b']]);
  t.like(it.states('a').at(-1), { replica: 'replica-1', step: 'b' });
});

test.serial('after a slow sync, a step does not begin if its state has been left meanwhile', async (t) => {
  const config = { initial: 'a', states: { a: { invoke: { src: 'work' } }, b: {} } };
  const it = await chartScene(t, config, { sync: () => sleep(SECOND), steps: { work: () => t.fail() } });
  await it.enters('a');
  it.network.stall({});
  it.storage.patch(Thing, at('a'), { status: { chart: { state: 'b', value: 'b', steps: null } } });
  t.is((await it.reaches('a', 'waiting')).step, 'b');
});

test.serial('after a slow step, the next is confirmed anew', async (t) => {
  const region = (src) => ({ initial: 'on', states: { on: { invoke: { src } }, off: {} } });
  const config = { type: 'parallel', states: { a: region('slow'), b: region('next') } };
  let calls = 0;
  const steps = {
    slow: (_, ctx) => sleep(SECOND).then(() => ctx.wait('W', '')),
    next: (_, ctx) => (calls++, ctx.wait('W', '')),
  };
  const it = await chartScene(t, config, { steps });
  await it.rest();
  await it.finish(it.ask({ type: 'poke', controller: 'thing', ...at('a') }));
  await it.pass(SECOND / 2);
  it.network.stall({});
  it.storage.patch(Thing, at('a'), { status: { chart: { state: 'a.on,b.off', value: { b: 'off' } } } });
  await it.rest();
  t.is(calls, 1);
});

test.serial('a delayed raise is stored, and can be cancelled', async (t) => {
  const config = {
    initial: 'armed',
    on: { ring: '.rung', disarm: { actions: cancel('bell') } },
    states: { armed: { entry: raise({ type: 'ring' }, { id: 'bell', delay: 60_000 }) }, rung: {} },
  };
  const it = await chartScene(t, config, { events: noFields('disarm') });
  it.thing('b');
  it.stamp('disarm', { name: 'b' });
  await it.rest();
  await it.replaceWith(charted(config, { events: noFields('disarm') }));
  await it.pass(HOUR);
  t.deepEqual([it.stored('a').state, it.stored('b').state], ['rung', 'armed']);
});

test.serial('a timer whose guard refuses fires once', async (t) => {
  let asked = 0;
  const config = { initial: 'a', states: { a: { after: { 1000: { guard: () => !++asked, target: 'b' } } }, b: {} } };
  const it = await chartScene(t, config);
  await it.rest();
  await it.replaceWith(charted(config));
  await it.pass(HOUR);
  t.deepEqual([asked, it.stored().state], [1, 'a']);
});

test.serial('a delay that is no number stalls, until the spec gives one', async (t) => {
  const it = await chartScene(t, rollout, spec, { bake: 'soon' });
  const { message } = await it.reaches('a', 'waiting', 'ChartError');
  t.is(message, 'the delay bake of the state baking must give milliseconds, and gave no number');
  it.thing('a', { bake: 1 });
  await it.enters('asking');
});

test.serial('a thousand queued events cost only their object, and each is accounted for', async (t) => {
  const it = await baking(t, HOUR, { concurrency: 1 });
  const textOf = (n) => (n < 700 ? 'approve' : note(n));
  it.annotate(Object.fromEntries(Array.from({ length: 1000 }, (_, n) => [`event.troupe.dev/${n}`, textOf(n)])));
  const { message } = await it.reaches('a', 'waiting', 'EventBacklog');
  t.regex(message, /^150 events wait to be taken$/);
  it.thing('b', { bake: HOUR });
  await it.enters('baking', 'b');
  t.true(it.queued().length > 0);
  await it.until(() => !it.queued().length);
  t.deepEqual(
    it.stored().context.seen,
    Array.from({ length: 300 }, (_, n) => 700 + n),
  );
  t.is(it.warnings().length, 11);
  t.true(it.warnings().includes('EventsDropped: 690 more events were dropped, from 10 to 699'));
  await it.rest();
  t.like(it.storage.get(Thing, at('a')).status.conditions[0], { reason: 'baking' });
});
