/** A durable chart's steps, its sync, and what its state says of the object. */
import test from 'ava';
import { assign, log } from 'xstate';
import { charted, chartScene, HOUR, noFields, SECOND } from './charts.js';
import { at, manifest, sleep, Thing } from './things.js';
import { ConfigMap, Secret, TerminalError } from '../../src/index.js';

const oneStep = (invoke = {}) => ({
  initial: 'working',
  context: {},
  on: { abort: '.aborted', again: '.working', 'spec.changed': {} },
  states: {
    working: { invoke: { src: 'work', onDone: 'done', ...invoke } },
    done: { tags: 'ready' },
    aborted: { tags: 'failed' },
  },
});
const events = noFields('abort', 'again');
const child = (name, data = {}) => manifest(ConfigMap, name, { data });
const truths = (it) => ['Ready', 'Reconciling', 'Stalled'].filter((type) => it.condition('a', type).status === 'True');

test.serial('a step begins after its state is stored, and its result is the output', async (t) => {
  const seen = [];
  const onDone = { target: 'done', actions: assign({ got: ({ event }) => event.output }) };
  const output = { reason: 'not a wait', message: 'but data', nothing: null };
  const work = (object, ctx, input) => {
    seen.push([it.stored().state, ctx.chart.state, ctx.chart.context.object === object, input]);
    return output;
  };
  const input = ({ context }) => context.object.spec.size;
  const it = await chartScene(t, oneStep({ input, onDone }), { steps: { work } }, { size: 3 });
  await it.reaches('a', 'ready');
  t.deepEqual(seen, [['working', 'working', true, 3]]);
  t.deepEqual(it.stored().context, { got: output });
  t.deepEqual(truths(it), ['Ready']);
  t.is(it.statusWrites(), 2);
  t.deepEqual([...new Set(it.states('a').map(({ step }) => step))], [undefined, 'working', 'done']);
  t.deepEqual(it.logged(/ctx\.wait/), []);
});

test.serial('a step that waits stays until what it read changes, with one key on every replica', async (t) => {
  const keys = [];
  const steps = {
    async work(_, ctx) {
      keys.push(ctx.stepKey);
      if (!(await ctx.get(ConfigMap, at('go')))) return ctx.wait('NoGo', 'go is missing');
    },
  };
  const it = await chartScene(t, oneStep(), { steps, events });
  await it.reaches('a', 'waiting', 'NoGo');
  t.like(it.condition('a', 'Reconciling'), { status: 'True', reason: 'NoGo', message: 'go is missing' });
  await it.replaceWith(charted(oneStep(), { steps, events }));
  await it.pass(HOUR);
  t.is(keys.length, 2);
  it.put(ConfigMap, 'go');
  await it.enters('done');
  t.is(new Set(keys).size, 1);
  t.regex(keys[0], /^[0-9a-f]{20}$/);
  it.send(1, 'again');
  await it.until(() => it.path().length === 4);
  t.is(new Set(keys).size, 2);
});

test.serial('a TerminalError goes to onError, or stalls without one', async (t) => {
  const work = () => Promise.reject(new TerminalError('no such image', { reason: 'BadImage' }));
  const onError = { target: 'aborted', actions: assign({ why: ({ event }) => event.error.message }) };
  const handled = await chartScene(t, oneStep({ onError }), { steps: { work } });
  await handled.reaches('a', 'waiting', 'aborted');
  t.deepEqual([handled.stored().context, truths(handled)], [{ why: 'no such image' }, ['Stalled']]);
  handled.stop();

  const it = await chartScene(t, oneStep(), { steps: { work }, events });
  await it.reaches('a', 'waiting', 'BadImage');
  t.deepEqual([it.stored().state, truths(it)], ['working', ['Stalled']]);
  it.send(1, 'abort');
  await it.enters('aborted');
});

test.serial('any other error backs off in the state, and a timer still fires on time', async (t) => {
  const config = oneStep({ onError: 'done' });
  config.states.working.after = { 60_000: 'aborted' };
  const it = await chartScene(t, config, { steps: { work: () => Promise.reject(new Error('down')) } });
  await it.reaches('a', 'backoff');
  const deadline = Date.parse(it.stored().timers[0].deadline);
  await it.enters('aborted');
  t.deepEqual(it.path(), ['working', 'aborted']);
  t.true(Date.now() - deadline < SECOND);
  t.true(it.runs('a') < 20);
});

test.serial('a step that waits or fails does not hold up one in a parallel state', async (t) => {
  const region = (src) => ({ initial: 'on', states: { on: { invoke: { src, onDone: 'off' } }, off: {} } });
  const steps = { waits: (_, ctx) => ctx.wait('Later', ''), fails: () => Promise.reject(new Error('x')), ends() {} };
  const states = { a: region('waits'), b: region('fails'), c: region('ends') };
  const it = await chartScene(t, { type: 'parallel', states }, { steps });
  await it.reaches('a', 'backoff');
  t.is(it.stored().state, 'a.on,b.on,c.off');
});

test.serial('a step without onDone runs once, also across a hand-off', async (t) => {
  let calls = 0;
  const spec = { steps: { work: () => void calls++ } };
  const it = await chartScene(t, oneStep({ onDone: undefined }), spec);
  await it.reaches('a', 'waiting', 'working');
  await it.replaceWith(charted(oneStep({ onDone: undefined }), spec));
  await it.rest();
  t.is(calls, 1);
});

test.serial('sync runs before the steps and after each transition, and Ready waits for it', async (t) => {
  const calls = [];
  const sync = async (_, ctx) => {
    calls.push(`sync in ${ctx.chart.value}, Ready ${it.condition('a').status}`);
    await ctx.apply(child(ctx.chart.matches('done') ? 'late' : 'early'));
    ctx.prune();
  };
  const it = await chartScene(t, oneStep(), { sync, steps: { work: () => void calls.push('work') } });
  await it.reaches('a', 'ready');
  t.deepEqual(calls, ['sync in working, Ready False', 'work', 'sync in done, Ready False']);
  t.deepEqual([it.children(), truths(it)], [['late'], ['Ready']]);
  it.storage.delete(ConfigMap, at('late'));
  await it.until(() => it.children().length);
});

for (const [what, sync] of Object.entries({
  waits: (_, ctx) => ctx.wait('NotYet', ''),
  fails: () => Promise.reject(new Error('broken')),
  stalls: () => Promise.reject(new TerminalError('broken')),
  hangs: () => sleep(HOUR),
})) {
  test.serial(`while sync ${what}, no step runs, but events and timers are taken`, async (t) => {
    const config = oneStep();
    config.states.aborted.after = { 100_000: 'done' };
    const it = await chartScene(t, config, { sync, events, timeout: SECOND, steps: { work: () => t.fail() } });
    await it.pass(HOUR);
    it.send(1, 'abort');
    await it.enters('aborted', 'a', 2 * SECOND);
    await it.enters('done', 'a', 102 * SECOND);
    await it.rest();
    t.is(it.condition('a').status, 'False');
  });
}

test.serial("a step's children outlive its state, until it next ends without them", async (t) => {
  const work = ({ spec }, ctx) => ctx.applyAll(spec.names.map((name) => child(name))).then(() => undefined);
  const sync = ({ spec }, ctx) => ctx.applyAll(spec.synced.map((name) => child(name))).then(() => ctx.prune());
  const names = ['both', 'first'];
  const it = await chartScene(t, oneStep(), { sync, events, steps: { work } }, { names, synced: ['both'] });
  await it.reaches('a', 'ready');
  const writes = it.writes({ resource: 'configmaps' }).length;
  it.thing('a', { names: ['second'] });
  await it.rest();
  t.deepEqual([it.children(), it.writes({ resource: 'configmaps' }).length], [['both', 'first'], writes]);
  it.send(1, 'again');
  await it.rest();
  t.deepEqual(it.children(), ['both', 'second']);
  it.thing('a', { synced: [] });
  await it.rest();
  t.deepEqual(it.children(), ['second']);
});

test.serial('one child with two contents is an error that names both', async (t) => {
  const sync = (_, ctx) => ctx.apply(child('c', { by: 'sync' }));
  const work = (_, ctx) => ctx.apply(child('c', { by: 'step' }));
  const it = await chartScene(t, oneStep({ onError: 'aborted' }), { sync, steps: { work } });
  const { message } = await it.reaches('a', 'waiting', 'TwoContents');
  t.is(message, 'ConfigMap home/c is applied with one content by sync, and with another by the step work');
  t.deepEqual([it.stored().state, it.storage.get(ConfigMap, at('c')).data], ['working', { by: 'sync' }]);
});

test.serial('actions run after the write, and not at all if it fails', async (t) => {
  const seen = [];
  const config = oneStep();
  const note = () => seen.push(it.stored().state);
  config.states.aborted.entry = [() => Promise.reject(new Error('no mail')), note, log('gave up')];
  const it = await chartScene(t, config, { events, steps: { work() {} } });
  await it.reaches('a', 'ready');
  const heal = it.network.fail({ subresource: 'status' }, 500);
  it.send(1, 'abort');
  await it.reaches('a', 'backoff');
  t.deepEqual(seen, []);
  heal();
  await it.enters('aborted');
  await it.rest();
  t.deepEqual(seen, ['aborted']);
  t.is(it.logged(/failed: no mail|^gave up$/).length, 2);
});

test.serial("a step's status fields and Events are stored no later than its end", async (t) => {
  const work = (_, ctx) => {
    ctx.setStatus({ backup: 'b-1' });
    ctx.event('Warning', 'Slow', 'it took long');
  };
  const it = await chartScene(t, oneStep(), { steps: { work } });
  await it.enters('done');
  t.deepEqual([it.storage.get(Thing, at('a')).status.backup, it.warnings()], ['b-1', ['Slow: it took long']]);
});

test.serial('each transition renews the timeout', async (t) => {
  const config = oneStep({ onDone: 'more' });
  config.states.more = { invoke: { src: 'work', onDone: 'done' } };
  const it = await chartScene(t, config, { timeout: SECOND, steps: { work: () => sleep(700) } });
  await it.reaches('a', 'ready');
  t.is(it.runs('a'), 1);
});

test.serial('a step that returns after its timeout does not move the chart', async (t) => {
  const it = await chartScene(t, oneStep(), { timeout: SECOND, steps: { work: () => sleep(2 * SECOND) } });
  await it.reaches('a', 'backoff', 'Timeout');
  await it.pass(10 * SECOND);
  t.deepEqual(it.path(), ['working']);
});

const loops = {
  steps: oneStep({ onDone: { target: 'working', reenter: true } }),
  timers: { initial: 'a', states: { a: { after: { 0: 'b' } }, b: { after: { 0: 'a' } } } },
  always: { initial: 'a', states: { a: { always: 'b' }, b: { always: 'a' } } },
};
for (const [what, config] of Object.entries(loops)) {
  test.serial(`a loop of ${what} backs off and says so`, async (t) => {
    const it = await chartScene(t, config, { steps: { work() {} } });
    const { message } = await it.reaches('a', 'backoff', 'Loop');
    t.regex(message, /100 transitions without rest/);
    await it.pass(60 * SECOND);
    t.true(it.runs('a') <= 7);
    t.is(it.condition('a').status, 'False');
  });
}

const unstorable = {
  'a Date': [() => new Date(), /^kept in the context is a Date/],
  'a Map in a list': [() => [new Map()], /^kept\[0\] in the context is a Map/],
  NaN: [() => NaN, /is NaN/],
  'a bigint': [() => 1n, /is a bigint/],
  'a cycle': [() => ((list) => (list.push(list), list))([]), /circular/],
  'too much': [() => 'x'.repeat(33_000), /takes 33011 bytes, and at most 32768/],
  'a secret': [
    async (ctx) => `postgres://${atob((await ctx.get(Secret, at('db'))).data.password)}@db`,
    /kept .* secret/,
  ],
};
for (const [what, [make, message]] of Object.entries(unstorable)) {
  test.serial(`a context with ${what} is refused, and the object says so`, async (t) => {
    const onDone = { target: 'done', actions: assign({ kept: ({ event }) => event.output }) };
    const spec = { reads: [Secret], events, steps: { work: (_, ctx) => make(ctx) } };
    const it = await chartScene(t, oneStep({ onDone }), spec);
    it.put(Secret, 'db', { data: { password: btoa('hunter22') } });
    await it.reaches('a', 'waiting', 'InvalidContext');
    t.regex(it.condition('a', 'Stalled').message, message);
    t.notRegex(JSON.stringify([it.storage.list(Thing), it.logs, it.statuses]), /hunter22/);
    it.send(1, 'abort');
    await it.enters('aborted');
  });
}

test.serial(
  'finalize sees the chart, and a state that cannot be read does not hinder one that does not look',
  async (t) => {
    const seen = [];
    const finalize = ({ metadata }, ctx) => void seen.push(metadata.name === 'a' && ctx.chart.matches('done'));
    const it = await chartScene(t, oneStep(), { finalize, steps: { work() {} } });
    it.thing('b');
    await it.rest();
    it.storage.patch(Thing, at('b'), { status: { chart: { value: 7 } } });
    it.storage.delete(Thing, at('a'));
    await it.until(() => seen.length);
    it.storage.delete(Thing, at('b'));
    await it.until(() => !it.storage.list(Thing).length);
    t.deepEqual(seen, [true, false]);
  },
);

for (const [onDone, ended, truth] of [
  ['done', { type: 'final' }, 'Stalled'],
  ['done', { type: 'final', tags: 'ready' }, 'Ready'],
  ['ended', { type: 'final' }, 'Ready'],
]) {
  test.serial(`an error that ends the chart in ${JSON.stringify(ended)}, beside ${onDone}, is ${truth}`, async (t) => {
    const config = oneStep({ onDone, onError: 'ended' });
    const work = () => Promise.reject(new TerminalError('broken'));
    const it = await chartScene(t, { ...config, states: { ...config.states, ended } }, { steps: { work } });
    await it.enters('ended');
    await it.rest();
    t.deepEqual(truths(it), [truth]);
  });
}

test.serial('a transition that keeps the step of the old spec does not take an edit', async (t) => {
  const keys = new Map();
  const work = ({ spec }, ctx) => {
    keys.set(ctx.stepKey, keys.get(ctx.stepKey) ?? spec.size);
    if (spec.size === 1) return ctx.wait('Busy', 'not yet');
  };
  const on = { 'spec.changed': 'working' };
  const states = { working: { invoke: { src: 'work', onDone: 'done' }, on }, done: { tags: 'ready', on } };
  const it = await chartScene(t, { initial: 'working', states }, { steps: { work } }, { size: 1 });
  await it.reaches('a', 'waiting', 'Busy');
  it.storage.patch(Thing, at('a'), { spec: { size: 2 } });
  await it.reaches('a', 'ready');
  t.deepEqual([...keys.values()], [1, 2]);
});
