/** `Ready` means that this spec was acted on, and a chart that has lost its state does not start by itself. */
import test from 'ava';
import { assign } from 'xstate';
import { charted, chartScene, HOUR, noFields, SECOND } from './charts.js';
import { at, Thing } from './things.js';
import { TerminalError } from '../../src/index.js';

const takeImage = assign({ image: ({ context }) => context.object.spec.image });
const release = (released = { tags: 'ready', on: { 'spec.changed': 'soaking' } }, more = {}) => ({
  context: {},
  initial: 'soaking',
  states: {
    soaking: { entry: takeImage, after: { [HOUR]: 'released' }, on: { reject: 'rejected' } },
    released,
    rejected: { tags: 'failed', on: { 'spec.changed': 'soaking' } },
  },
  ...more,
});
const events = noFields('reject');

async function inState(t, state, config, spec = {}) {
  const it = await chartScene(t, config, { events, ...spec }, { image: 'v1' });
  await it.enters(state, 'a', 2 * HOUR);
  await it.rest();
  return it;
}

const readyFor = (it, generation) =>
  it.storage.history
    .flatMap(({ after }) => (after?.kind === 'Thing' ? [after.status] : []))
    .filter((status) =>
      status?.conditions.some((c) => c.type === 'Ready' && c.status === 'True' && c.observedGeneration === generation),
    );

test.serial('an edit waits for the first state that accepts it, on any replica, and Ready waits too', async (t) => {
  const seen = [];
  const spec = { wake: () => false, sync: (_, ctx) => void seen.push(`${ctx.chart.state} ${ctx.chart.context.image}`) };
  const it = await inState(t, 'soaking', release(), spec);
  it.thing('a', { image: 'v2' });
  await it.rest();
  it.thing('a', { image: 'v3' });
  await it.rest();
  t.like(it.condition('a', 'Reconciling'), { status: 'True', reason: 'soaking', observedGeneration: 3 });
  await it.replaceWith(charted(release(), { events, ...spec }));
  await it.pass(3 * HOUR);
  t.deepEqual(
    it.stored().transitions.map(({ event }) => event.split('.')[0]),
    ['start', 'after', 'spec', 'after'],
  );
  t.deepEqual([...new Set(seen)], ['soaking v1', 'soaking v3', 'released v3']);
  t.deepEqual([...new Set(readyFor(it, 3).map(({ chart }) => chart.context.image))], ['v3']);
});

const deaf = {
  'no transition for it': [
    { tags: 'ready' },
    /released does not accept spec\.changed.*on: \{ 'spec\.changed': \{\} \}$/,
  ],
  'a timer': [{ tags: 'ready', after: { [100 * HOUR]: 'soaking' } }, /does not accept/],
  'a timer that leads to no such state': [
    { after: { [100 * HOUR]: { target: 'released', reenter: true } } },
    /does not accept/,
  ],
  'only an event to wait for': [{ on: { reject: 'rejected' } }, /does not accept/],
  'a guard that refuses': [{ tags: 'ready', on: { 'spec.changed': { guard: () => false } } }, /does not accept/],
  'a wildcard that only counts': [{ tags: 'ready', on: { '*': { actions: assign({ n: 1 }) } } }, /does not accept/],
  'no way out': [{ type: 'final' }, /the chart has ended in the final state released/],
};
for (const [what, [released, message]] of Object.entries(deaf)) {
  test.serial(`an edit stalls a chart that rests with ${what}, until a state takes it`, async (t) => {
    const it = await inState(t, 'released', release(released));
    it.thing('a', { image: 'v2' });
    t.regex((await it.reaches('a', 'waiting', 'SpecNotTaken')).message, message);
    await it.rest();
    const writes = it.writes().length;
    await it.replaceWith(charted(release(released), { events }));
    await it.pass(HOUR);
    t.deepEqual([it.writes().length, readyFor(it, 2), it.condition('a', 'Stalled').status], [writes, [], 'True']);
    await it.replaceWith(charted(release(), { events }));
    await it.enters('soaking');
    t.is(it.stored().context.image, 'v2');
  });
}

test.serial('a new version of the chart is not Ready for an edit that it has yet to hear of', async (t) => {
  const it = await inState(t, 'released', release({ tags: 'ready' }));
  it.annotate({ 'troupe.dev/paused': 'true' });
  it.thing('a', { image: 'v2' });
  await it.replaceWith(charted(release({ tags: 'ready' }, { version: '2' }), { events }));
  it.annotate({ 'troupe.dev/paused': null });
  await it.reaches('a', 'waiting', 'SpecNotTaken');
  t.deepEqual(readyFor(it, 2), []);
});

test.serial('the line that the message gives takes an edit and does nothing', async (t) => {
  const it = await inState(t, 'released', release({ tags: 'ready', on: { 'spec.changed': {} } }), { sync() {} });
  const { transitions } = it.stored();
  const { lastTransitionTime } = it.condition('a');
  it.thing('a', { image: 'v2' });
  await it.rest();
  t.like(it.condition('a'), { status: 'True', observedGeneration: 2, lastTransitionTime });
  t.deepEqual(it.stored().transitions, transitions);
});

test.serial(
  'an edit is pending no more once a replica that knows no pending edits has taken a later one',
  async (t) => {
    const it = await inState(t, 'released', release());
    const owed = { generation: 0, since: '2000-01-01T00:00:00.000Z' };
    const taken = { state: 'released', event: 'spec.changed', time: new Date().toISOString() };
    it.storage.patch(Thing, at('a'), { status: { chart: { owed, transitions: [taken] } } });
    await it.rest();
    t.like(it.stored(), { state: 'released', owed: undefined });
    it.storage.patch(Thing, at('a'), { status: { chart: { owed, transitions: [] } } });
    await it.enters('soaking');
  },
);

const reasons = {
  'the spec': [({ spec }) => spec.approved, (it) => it.thing('a', { approved: true })],
  'a label': [({ metadata }) => metadata.labels?.go, (it) => it.thing('a', {}, { labels: { go: 'yes' } })],
  'a status field that sync sets': [({ status }) => status?.seen, (it) => it.annotate({ see: 'yes' })],
};
for (const [what, [holds, change]] of Object.entries(reasons)) {
  test.serial(`an always fires when ${what} makes its guard true`, async (t) => {
    const always = { guard: ({ context }) => Boolean(holds(context.object)), target: 'released' };
    const config = { initial: 'held', states: { held: { always }, released: { tags: 'ready' } } };
    const sync = ({ metadata }, ctx) => ctx.setStatus({ seen: metadata.annotations?.see ?? '' });
    const it = await inState(t, 'held', config, { sync });
    change(it);
    await it.reaches('a', 'ready');
    t.deepEqual(it.path(), ['held', 'released']);
  });
}

const failing = (invoke, on) => ({
  context: {},
  initial: 'working',
  on,
  states: { working: { invoke: { src: 'work', ...invoke } }, broken: { tags: 'failed' } },
});
const steps = { work: () => Promise.reject(new TerminalError('no such image', { reason: 'BadImage' })) };

test.serial("a wildcard that stays in the state does not swallow a step's error", async (t) => {
  const it = await inState(t, 'working', failing({}, { '*': { actions: assign({ n: 1 }) } }), { steps });
  t.like(it.condition('a', 'Stalled'), { status: 'True', reason: 'BadImage' });
  t.falsy(it.stored().steps[0].done);
});

test.serial('a wildcard that leaves the state takes the error, and the context can keep it', async (t) => {
  const keep = { target: '.broken', actions: assign({ error: ({ event }) => event.error }) };
  const it = await inState(t, 'broken', failing({}, { '*': keep }), { steps });
  t.deepEqual(it.stored().context.error, { name: 'TerminalError', message: 'no such image', reason: 'BadImage' });
});

test.serial('a ready state is not Ready before its step has run', async (t) => {
  const config = { initial: 'on', states: { on: { tags: 'ready', invoke: { src: 'work' } } } };
  t.deepEqual(readyFor(await inState(t, 'on', config, { steps }), 1), []);
});

/** Rejects the second spec, and then loses the object. */
async function backedUp(t, spec = {}) {
  const it = await inState(t, 'soaking', release(undefined, { on: { 'spec.changed': '.soaking' } }), spec);
  it.thing('a', { image: 'v2' });
  await it.rest();
  it.send(1, 'reject');
  await it.enters('rejected');
  await it.rest();
  const { metadata, spec: kept, status } = it.storage.get(Thing, at('a'));
  it.storage.delete(Thing, at('a'));
  await it.until(() => !it.storage.get(Thing, at('a')));
  await it.rest();
  const restore = (name = 'a', more = {}) =>
    it.thing(name, { ...kept, ...more }, { annotations: metadata.annotations });
  return Object.assign(it, { restore, putBack: () => it.storage.patch(Thing, at('a'), { status }) });
}

test.serial('an object that is restored without its status runs nothing, until that is put back', async (t) => {
  let syncs = 0;
  const it = await backedUp(t, { sync: () => void syncs++ });
  const before = syncs;
  it.restore();
  const { message } = await it.reaches('a', 'waiting', 'ChartStateLost');
  t.regex(message, /kubectl annotate -n home thing\.harness\.troupe\.dev a troupe\.dev\/chart-begun-$/);
  await it.pass(2 * HOUR);
  t.deepEqual([it.stored(), syncs], [undefined, before]);
  it.putBack();
  await it.pass(2 * HOUR);
  t.like(it.stored(), { state: 'rejected', generation: 1 });
  t.like(it.condition('a', 'Stalled'), { reason: 'rejected', observedGeneration: 1 });
});

test.serial('a status that is put back under another spec hears of that edit, at any generation', async (t) => {
  const it = await backedUp(t);
  it.restore();
  it.thing('a', { image: 'v3' });
  it.putBack();
  await it.enters('soaking');
  t.like(it.stored(), { generation: 2, context: { image: 'v3' } });
});

test.serial('a restart takes no old event again, and a copy under another name just starts', async (t) => {
  const it = await backedUp(t, { wake: () => false });
  it.restore('b');
  await it.enters('soaking', 'b');
  it.restore();
  await it.reaches('a', 'waiting', 'ChartStateLost');
  it.restart();
  await it.pass(10 * SECOND);
  t.deepEqual([it.stored('a').state, it.stored('b').state], ['soaking', 'soaking']);
  t.is(it.storage.get(Thing, at('b')).metadata.annotations['troupe.dev/chart-begun'], 'Thing/home/b');
});

test.serial('finalize is not shown the initial state in place of a lost one', async (t) => {
  const seen = [];
  const it = await backedUp(t, { finalize: (_, ctx) => void seen.push(ctx.chart.state) });
  it.restore();
  await it.reaches('a', 'waiting', 'ChartStateLost');
  it.storage.delete(Thing, at('a'));
  await it.rest();
  it.putBack();
  await it.until(() => !it.storage.get(Thing, at('a')));
  t.deepEqual(seen, ['rejected', 'rejected']);
});

test.serial('nothing runs before the annotation says that the chart has begun, and it comes back', async (t) => {
  const marks = [];
  const mark = () => it.storage.get(Thing, at('a')).metadata.annotations?.['troupe.dev/chart-begun'];
  const it = await chartScene(t, release(), { events, sync: () => void marks.push(mark()) });
  await it.rest();
  it.restart();
  await it.rest();
  t.deepEqual([marks, it.path()], [['Thing/home/a', 'Thing/home/a'], ['soaking']]);
});
