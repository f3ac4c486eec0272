/** An approval is for one spec, once, and before its deadline. */
import test from 'ava';
import { assign } from 'xstate';
import { charted, chartScene, HOUR, noFields, SECOND } from './charts.js';
import { at, Thing } from './things.js';
import { forAnySpec, z } from '../../src/index.js';

const config = {
  context: { notes: 0 },
  initial: 'soaking',
  on: {
    'spec.changed': '.soaking',
    abort: '.aborted',
    note: { actions: assign({ notes: ({ context }) => context.notes + 1 }) },
  },
  states: {
    soaking: { after: { [60 * SECOND]: 'inReview' } },
    inReview: { on: { approve: 'released' }, after: { [HOUR]: 'expired' } },
    released: { tags: 'ready' },
    expired: { tags: 'failed', on: { retry: 'soaking' } },
    aborted: { tags: 'failed' },
  },
};
const spec = { events: { ...noFields('approve', 'retry', 'note'), abort: forAnySpec(z.object({})) } };

async function inState(t, state, chart = config) {
  const it = await chartScene(t, chart, spec, { image: 'v1' });
  await it.enters(state, 'a', 2 * HOUR);
  await it.rest();
  /** As far as the chart can tell, no replica runs. */
  async function whileAway(work) {
    it.annotate({ 'troupe.dev/paused': 'true' });
    await it.rest();
    await work();
    it.annotate({ 'troupe.dev/paused': null });
    await it.rest();
  }
  return Object.assign(it, { whileAway });
}

test.serial('an approval for one spec does not release the next, and an abort holds for any', async (t) => {
  const it = await inState(t, 'inReview');
  it.thing('a', { image: 'v2' });
  await it.pass(HOUR / 2);
  const id = it.stamp('approve', { generation: 1 });
  await it.rest();
  t.deepEqual(it.warnings(), [
    `EventForOtherSpec: the event ${id} was dropped: it is for generation 1, and the object has generation 2`,
  ]);
  t.deepEqual([it.stored().state, it.stored().dropped, it.annotated()], ['inReview', [id], []]);
  it.stamp('approve', { generation: 3 });
  it.stamp('abort', { generation: 1 });
  await it.rest();
  t.deepEqual([it.path().slice(-2), it.annotated()], [['inReview', 'aborted'], []]);
});

test.serial('an early approval in a manifest stays dropped, however often it is applied', async (t) => {
  const it = await inState(t, 'soaking');
  it.send('ticket', 'approve');
  await it.enters('inReview', 'a', HOUR);
  for (let n = 0; n < 60; n++) it.stamp('note');
  await it.rest();
  await it.replaceWith(charted(config, spec));
  it.send('ticket', 'approve');
  await it.rest();
  t.deepEqual([it.stored().state, it.annotated(), it.warnings().length], ['inReview', ['ticket'], 1]);
});

test.serial('an approval that was taken stays in place, and does not work again after many events', async (t) => {
  const it = await inState(t, 'inReview');
  it.send(1, 'approve');
  await it.enters('released');
  for (let n = 2; n < 60; n++) it.send(n, 'note');
  await it.rest();
  it.thing('a', { image: 'v2' });
  await it.pass(HOUR / 2);
  it.send(1, 'approve');
  await it.rest();
  t.deepEqual([it.stored().state, it.stored().context.notes, it.warnings()], ['inReview', 58, []]);

  it.annotate(Object.fromEntries(it.annotated().map((id) => [`event.troupe.dev/${id}`, null])));
  await it.rest();
  t.deepEqual([it.stored().events.length, it.stored().left], [20, undefined]);
  it.send(59, 'approve');
  await it.rest();
  t.regex(it.warnings().join(), /^EventRepeated: the event 59/);
});

test.serial('a stamped approval that was dropped does not work when an export brings it back', async (t) => {
  const it = await inState(t, 'soaking');
  const id = it.stamp('approve');
  for (let n = 0; n < 60; n++) it.stamp(n % 2 ? 'note' : 'retry');
  await it.enters('inReview', 'a', HOUR);
  it.send(id, 'approve');
  await it.rest();
  t.deepEqual([it.stored().state, it.annotated()], ['inReview', []]);
});

test.serial('an annotation that arrives with an edit is dropped, unless it holds for any spec', async (t) => {
  const it = await inState(t, 'inReview', { ...config, on: { ...config.on, 'spec.changed': {} } });
  it.thing('a', { image: 'v2' }, { annotations: { 'event.troupe.dev/1': 'approve' } });
  await it.rest();
  await it.replaceWith(charted({ ...config, on: { ...config.on, 'spec.changed': {} } }, spec));
  await it.rest();
  t.is(it.stored().state, 'inReview');
  t.regex(it.warnings().join(), /^EventForOtherSpec: the event 1 was dropped: it arrived together with an edit/);
  it.thing('a', { image: 'v3' }, { annotations: { 'event.troupe.dev/2': 'abort' } });
  await it.enters('aborted');
});

test.serial('an approval in the manifest that makes the object is dropped', async (t) => {
  const it = await inState(t, 'inReview', { ...config, initial: 'inReview' });
  it.thing('b', {}, { annotations: { 'event.troupe.dev/1': 'approve' } });
  await it.rest();
  t.deepEqual([it.path('b'), it.queued('b')], [['inReview'], []]);
});

test.serial('an approval that a backup held is not for the restored object of that generation', async (t) => {
  const it = await inState(t, 'inReview');
  const { status } = it.storage.get(Thing, at('a'));
  const annotations = { 'troupe.dev/chart-begun': 'Thing/home/a', [`event.troupe.dev/${Date.now()}-g1`]: 'approve' };
  it.storage.delete(Thing, at('a'));
  await it.rest();
  it.thing('a', { image: 'v1' }, { annotations, creationTimestamp: new Date().toISOString() });
  it.storage.patch(Thing, at('a'), { status });
  await it.rest();
  t.deepEqual([it.stored().state, it.annotated()], ['inReview', []]);
});

const timings = {
  'stamped before its deadline releases': [(it) => it.stamp('approve'), () => {}, 'released'],
  'stamped after its deadline is too late': [() => {}, (it) => it.stamp('approve'), 'expired'],
  'of unknown age is too late': [() => {}, (it) => it.send(1, 'approve'), 'expired'],
  'stamped in time is not held up by one of unknown age': [
    (it) => it.stamp('approve'),
    (it) => it.send(1, 'note'),
    'released',
  ],
  'from a sender that knows no generations has its time': [
    (it) => it.send(`${Date.now()}123456`, '{"type":"approve"}'),
    () => {},
    'released',
  ],
};
for (const [what, [early, late, state]] of Object.entries(timings)) {
  test.serial(`after an outage, an approval ${what}`, async (t) => {
    const it = await inState(t, 'inReview');
    await it.whileAway(async () => {
      early(it);
      await it.pass(2 * HOUR);
      late(it);
    });
    t.deepEqual([it.stored().state, it.queued()], [state, []]);
  });
}

test.serial('an event that was stamped after the deadline meets the state that the timer leads to', async (t) => {
  const it = await inState(t, 'inReview');
  await it.whileAway(() => it.pass(2 * HOUR).then(() => it.stamp('retry')));
  t.deepEqual(it.path().slice(-2), ['expired', 'soaking']);
});
