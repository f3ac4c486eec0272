/** Whatever a controller's code throws, returns or leaves hanging costs only that object. */
import test from 'ava';
import { createActor, createMachine, fromPromise, toPromise } from 'xstate';
import { clock } from './clock.js';
import { at, manifest, scene, sleep, Thing } from './things.js';
import { ConfigMap, isInterruption, isShardLost, isStale, isTimeout, Secret, TerminalError } from '../../src/index.js';

const hostile = () => new Proxy({}, new Proxy({}, { get: () => () => refuse() }));
function refuse() {
  throw new Error('it was looked at');
}

/** An outside service that ignores `signal`. */
function service(milliseconds) {
  const it = { now: 0, most: 0, calls: 0 };
  it.call = async () => {
    it.calls++;
    it.most = Math.max(it.most, ++it.now);
    await sleep(milliseconds);
    it.now--;
  };
  return it;
}

test.serial('a machine that runs inside sync holds up the next run and the drain', async (t) => {
  const outside = service(1000);
  const machine = createMachine({
    initial: 'calling',
    states: { calling: { invoke: { src: fromPromise(outside.call), onDone: 'done' } }, done: { type: 'final' } },
  });
  const sync = (object, ctx) => toPromise(createActor(machine, { input: { object, ctx } }).start());
  const it = await scene(t, { effects: undefined, timeout: 100, resync: 50, sync });
  it.thing('a');
  await it.reaches('a', 'pending', 'RunStillGoing');
  await it.until(() => outside.calls === 3);
  t.is(outside.most, 1);
  t.true(await it.finish(it.replicas[0].drain(0)));
  t.is(outside.now, 0);
});

test.serial("ctx.signal is its own run's, also on a copy of ctx and on an heir", async (t) => {
  const signals = {};
  async function sync({ metadata: { name }, spec }, ctx) {
    await sleep(spec.after);
    signals[name] = [ctx, { ...ctx }, Object.create(ctx), new Proxy(ctx, {})].map(({ signal }) => signal);
    await sleep(60_000);
  }
  const it = await scene(t, { timeout: 1000, backoff: { initial: 60_000 }, sync });
  const aborted = (name) => signals[name].map((signal) => signal.aborted && isTimeout(signal.reason));
  it.thing('early', { after: 0 });
  await it.pass(600);
  it.thing('late', { after: 10 });
  await it.reaches('early', 'backoff');
  t.deepEqual(aborted('early'), [true, true, true, true]);
  t.deepEqual(aborted('late'), [false, false, false, false]);
});

const mistakes = {
  'sets a condition that is undefined': [
    (ctx) => ctx.setStatus({ conditions: [undefined] }),
    /conditions\[0\] to be an object/,
  ],
  'sets conditions that are no list': [(ctx) => ctx.setStatus({ conditions: 7 }), /`conditions` to be a list/],
  'sets a field that cannot be read': [(ctx) => ctx.setStatus({ deep: hostile() }), /it was looked at/],
  'sets a field that it then makes unreadable': [
    (ctx) => {
      const deep = {};
      ctx.setStatus({ deep });
      Object.assign(deep, { deeper: hostile() });
    },
    /ctx.setStatus cannot be read/,
  ],
  'emits an Event with no message': [(ctx) => ctx.event('Normal', 'Odd'), /ctx.event needs/],
  'throws what cannot become text': [() => Promise.reject(Object.create(null)), /cannot be shown/],
  'throws what cannot be looked at': [() => Promise.reject(hostile()), /cannot be shown/],
  'throws undefined': [() => Promise.reject(undefined), /^undefined$/],
  'returns what cannot be looked at': [hostile, /it was looked at/],
  'applies nothing': [(ctx) => ctx.apply(undefined), /undefined/],
  hangs: [() => new Promise(() => {}), /took more than 500 ms/],
  'returns a thenable that hangs': [() => ({ then() {} }), /took more than 500 ms/],
};

for (const [what, [mistake, message]] of Object.entries(mistakes)) {
  test.serial(`a sync that ${what} fails with a message, and delays no other object`, async (t) => {
    const sync = ({ spec }, ctx) => (spec.bad ? mistake(ctx) : undefined);
    const it = await scene(t, { concurrency: 2, timeout: 500, sync });
    it.thing('bad', { bad: true });
    await it.until(() => it.states('bad').some(({ attempt }) => attempt === 5));
    t.regex(it.condition('bad').message, message);
    t.like(it.logs.at(-1), { level: 'warn', object: 'home/bad', message: `failed: ${it.condition('bad').message}` });
    t.is(it.writes({ subresource: 'status' }).length, 1, 'the same failure is written once');
    const createdAt = Date.now();
    it.thing('good');
    await it.reaches('good', 'ready');
    t.true(Date.now() - createdAt < 100);
  });
}

test.serial('a reason that is no text, and stored conditions that are no list, do no harm', async (t) => {
  const sync = ({ spec }, ctx) => {
    if (spec.throws) throw new TerminalError('odd', { reason: Object.create(null) });
    return spec.waits && ctx.wait(Symbol('why'), 7);
  };
  const it = await scene(t, { sync });
  it.thing('throws', { throws: true });
  it.thing('waits', { waits: true });
  for (const [name, conditions] of Object.entries({ text: 'none', holes: [null, 3] }))
    it.put(Thing, name, { spec: {}, status: { conditions } });
  await it.pass(1000);
  t.deepEqual(
    ['throws', 'waits', 'text', 'holes'].map((name) => it.states(name).at(-1).state),
    ['waiting', 'waiting', 'ready', 'ready'],
  );
  t.like([it.condition('waits'), it.condition('holes')], [{ reason: 'Symbolwhy', message: '7' }, { status: 'True' }]);
});

test.serial(
  'a hook that throws, rejects or edits its object is logged with the object, and harms no other',
  async (t) => {
    const misbehave = ({ spec }) => {
      if (spec.edits) spec.edits = false;
      if (spec.throws) throw hostile();
      return spec.rejects ? Promise.reject(new Error('later')) : true;
    };
    const gone = ({ name }) => misbehave({ spec: { [name]: true } });
    const it = await scene(t, {
      filter: (object) => object.spec.late || misbehave(object),
      wake: (_, after) => misbehave(after),
      gone,
      sync() {},
    });
    for (const name of ['edits', 'throws', 'rejects']) it.thing(`early-${name}`, { [name]: true });
    for (const name of ['throws', 'rejects', 'sound']) it.thing(name, { late: true });
    await it.pass(500);
    it.thing('throws', { throws: true });
    await it.reaches('throws', 'ready');
    for (const name of ['throws', 'rejects']) it.storage.delete(Thing, at(name));
    await it.pass(500);
    t.deepEqual(
      [...new Set(it.logs.map(({ message, object }) => `${/filter|gone|wake/.exec(message)} ${object}`))].sort(),
      [
        'filter home/early-edits',
        'filter home/early-rejects',
        'filter home/early-throws',
        'gone home/rejects',
        'gone home/throws',
        'wake home/throws',
      ],
    );
    t.is(it.states('sound').at(-1).state, 'ready');
    for (const name of ['edits', 'throws', 'rejects'])
      t.like(it.condition(`early-${name}`, 'Stalled'), { status: 'True', reason: 'FilterFailed' });
  },
);

test.serial('a loop of cached reads lets its own timeout fire, and ends with it', async (t) => {
  let reads = 0;
  async function sync(_, ctx) {
    for (; reads < 10_000; reads++) {
      await ctx.get(Thing, { name: 'a' });
      clock.compute(1);
    }
  }
  const it = await scene(t, { timeout: 100, backoff: { initial: 60_000 }, sync });
  it.thing('a');
  await it.reaches('a', 'backoff', 'Timeout');
  await it.pass(1000);
  t.true(reads >= 100 && reads <= 256, `${reads} reads of a millisecond each, where every 256th call yields`);
});

test.serial("an error's retryAfter sets the wait, and a change cuts it short", async (t) => {
  const sync = ({ spec }) =>
    spec.broken && Promise.reject(Object.assign(new Error('it broke'), { retryAfter: 3_600_000 }));
  const it = await scene(t, { sync });
  it.thing('a', { broken: true });
  const { time, retryAt } = await it.reaches('a', 'backoff');
  t.is(Date.parse(retryAt) - Date.parse(time), 3_600_000);
  it.thing('a', { broken: false });
  t.like(await it.reaches('a', 'ready'), { attempt: 0, cause: { type: 'changed' } });
});

test.serial('a ctx stops working when its run is over, with an error that the guards know', async (t) => {
  const caught = {};
  let stashed;
  async function sync({ metadata, spec }, ctx) {
    stashed ??= ctx;
    await sleep(spec.sleeps ?? 0);
    const write = spec.patches
      ? ctx.patch({ ...(await ctx.get(Thing, metadata)), metadata }, { spec: { x: 1 } })
      : ctx.apply(manifest(ConfigMap, metadata.name));
    await write.catch((error) => (caught[metadata.name] ??= error));
  }
  const it = await scene(t, { owns: [ConfigMap], patches: [Thing], timeout: 500, sync });
  it.thing('ended');
  await it.reaches('ended', 'ready');
  await stashed.apply(manifest(ConfigMap, 'late')).catch((error) => (caught.ended = error));
  for (const [name, spec] of Object.entries({
    slow: { sleeps: 600 },
    deleted: { sleeps: 200 },
    stale: { sleeps: 200, patches: true },
  }))
    it.thing(name, spec);
  await it.pass(100);
  it.storage.delete(Thing, at('deleted'));
  it.thing('stale', { edited: true });
  await it.pass(600);
  t.regex(caught.ended.message, /run that has ended/);
  t.deepEqual([isTimeout(caught.slow), isShardLost(caught.deleted), isStale(caught.stale)], [true, true, true]);
  t.deepEqual([...Object.values(caught), new TerminalError('no')].map(isInterruption), [true, true, true, true, false]);
  t.deepEqual(
    it.storage.list(ConfigMap).map(({ metadata }) => metadata.name),
    ['ended'],
  );
});

test.serial('a text that is marked as not sensitive is spared from redaction, and no other is', async (t) => {
  async function sync(_, ctx) {
    await ctx.get(Secret, { name: 'login' });
    ctx.setStatus({ image: ctx.notSensitive('postgres:16'), user: 'postgres' });
  }
  const it = await scene(t, { reads: [Secret], sync });
  it.put(Secret, 'login', { data: { user: btoa('postgres') } });
  await it.pass(100);
  it.thing('a');
  await it.reaches('a', 'ready');
  t.like(it.storage.get(Thing, at('a')).status, { image: 'postgres:16', user: '[redacted]' });
});

test.serial('no code is called for an object that is held back, until it is let go', async (t) => {
  const held = new Set();
  const called = [];
  const it = await scene(t, {
    filter: ({ spec }) => (called.push('filter'), !spec.unwanted),
    wake: () => (called.push('wake'), true),
    sync: () => void called.push('sync'),
  });
  const forgiven = [];
  Object.assign(it.holds, {
    reasonFor: (_, uid) => (held.has(uid) ? 'it blocks' : undefined),
    forgive: (_, uid) => forgiven.push(uid),
  });
  const { uid } = it.thing('a').metadata;
  held.add(uid).add(it.thing('b', { unwanted: true }).metadata.uid);
  await it.reaches('a', 'waiting', 'HeldBack');
  t.like(it.condition('a', 'Stalled'), { status: 'True', message: 'it blocks' });
  it.thing('a', {}, { labels: { mere: 'label' } });
  await it.pass(100);
  t.deepEqual(forgiven, []);
  it.thing('a', { edited: true });
  await it.pass(100);
  t.deepEqual([called, forgiven], [[], [uid]]);
  held.clear();
  for (const key of ['home/a', 'home/b']) it.replicas[0].supervisors[0].holdChanged(key);
  await it.reaches('a', 'ready');
  t.is(it.states('b').at(-1).state, 'released');
});

test.serial('a filter is asked once for each version of an object', async (t) => {
  const asked = [];
  const filter = ({ metadata }) => asked.push(metadata.resourceVersion) > 0;
  const it = await scene(t, { filter, wake: (was, is) => was.spec.n !== is.spec.n, sync() {} });
  for (const n of [1, 2]) {
    it.thing('a', { n });
    await it.pass(1000);
    t.like(it.condition('a'), { status: 'True', observedGeneration: n });
  }
  t.true(asked.length >= 2);
  t.deepEqual(asked, [...new Set(asked)]);
});
