/** A chart that falls behind catches up, whatever senders and editors do meanwhile. */
import test from 'ava';
import { assign, enqueueActions, raise } from 'xstate';
import { charted, chartScene, HOUR, SECOND } from './charts.js';
import { at, manifest, sleep, Thing } from './things.js';
import { ConfigMap, forAnySpec, z } from '../../src/index.js';

const count = (key) => assign({ [key]: ({ context }) => context[key] + 1 });
const config = {
  context: { notes: 0, ticks: 0, ordered: true },
  initial: 'on',
  on: {
    'spec.changed': {},
    note: {
      actions: [
        assign({ ordered: ({ context, event }) => context.ordered && event.n === context.notes }),
        count('notes'),
      ],
    },
  },
  states: { on: { tags: 'ready', after: { [SECOND]: { target: 'on', reenter: true, actions: count('ticks') } } } },
};
const events = { note: forAnySpec(z.object({ n: z.number() })) };
const reasonsOf = (it) => it.storage.history.flatMap(({ after }) => after?.status?.conditions?.[0]?.reason ?? []);

test.serial('a backlog takes no more writes for each event when it is longer', async (t) => {
  const writesFor = async (size) => {
    const it = await chartScene(t, { ...config, states: { on: {} } }, { events, sync() {} });
    await it.rest();
    for (let n = 0; n < size; n++) it.stamp('note', { fields: { n } });
    await it.until(() => !it.annotated().length);
    t.like(it.stored().context, { notes: size, ordered: true });
    it.stop();
    return it.writes().length;
  };
  t.true((await writesFor(200)) <= 15);
  t.true((await writesFor(600)) <= 40);
});

const loads = {
  'a sender that never pauses': { sendEvery: 4, editEvery: Infinity, syncMs: 0 },
  'events and edits': { sendEvery: 125, editEvery: 250, syncMs: 0 },
  'edits that come faster than sync': { sendEvery: 125, editEvery: 250, syncMs: 400 },
};
for (const [what, { sendEvery, editEvery, syncMs }] of Object.entries(loads)) {
  test.serial(`under ${what}, a chart keeps up through a hand-off, and its timer fires`, async (t) => {
    const sync = async ({ spec }, ctx) => {
      await sleep(syncMs);
      await ctx.apply(manifest(ConfigMap, 'c', { data: { edit: String(spec.edit) } }));
    };
    const it = await chartScene(t, config, { events, sync }, { edit: 0 });
    await it.reaches('a', 'ready');
    let sent = 0;
    let edit = 0;
    const sender = setInterval(() => it.stamp('note', { fields: { n: sent++ } }), sendEvery);
    const editor = setInterval(() => it.thing('a', { edit: ++edit }), Math.min(editEvery, HOUR));
    await it.pass(SECOND);
    await it.replaceWith(charted(config, { events, sync }));
    const { ticks } = it.stored().context;
    await it.pass(6 * SECOND);
    t.true(it.annotated().length <= 1500 / sendEvery, `${it.annotated().length} events wait`);
    t.true(it.stored().context.ticks - ticks >= 3, `the timer fired ${it.stored().context.ticks - ticks} times`);
    clearInterval(sender);
    clearInterval(editor);
    await it.rest();
    t.like(it.stored().context, { notes: sent, ordered: true });
    t.deepEqual([it.warnings(), it.annotated(), reasonsOf(it).includes('Conflict')], [[], [], false]);
    t.like(it.condition('a'), { status: 'True', observedGeneration: edit + 1 });
    t.is(it.storage.get(ConfigMap, at('c')).data.edit, String(edit));
  });
}

test.serial('a sender that never pauses keeps no step from its turn', async (t) => {
  const states = {
    on: { after: { [SECOND]: 'working' } },
    working: { invoke: { src: 'work', onDone: 'done' } },
    done: { tags: 'ready' },
  };
  const spec = { events, sync: () => sleep(20), steps: { work: () => sleep(300) } };
  const it = await chartScene(t, { ...config, states }, spec);
  await it.enters('on');
  let sent = 0;
  const sender = setInterval(() => it.stamp('note', { fields: { n: sent++ } }), 10);
  await it.enters('done', 'a', 5 * SECOND);
  clearInterval(sender);
  await it.rest();
  t.like(it.stored().context, { notes: sent, ordered: true });
  t.is(it.condition('a').status, 'True');
});

test.serial('a write that senders cannot overtake undoes no other status, and misses no label', async (t) => {
  const seen = new Set();
  const sync = ({ metadata }) => void seen.add(metadata.labels?.n);
  const it = await chartScene(t, { ...config, states: { on: { tags: 'ready' } } }, { events, sync });
  await it.rest();
  let n = 0;
  it.onSend = ({ verb, subresource }) => {
    if (verb !== 'patch' || !subresource || n === 5) return;
    const conditions = [...it.storage.get(Thing, at('a')).status.conditions, { type: `Other${++n}`, status: 'True' }];
    it.storage.patch(Thing, at('a'), { metadata: { labels: { n: String(n) } }, status: { [`f${n}`]: n, conditions } });
  };
  it.stamp('note', { fields: { n: 0 } });
  await it.rest();
  const { status } = it.storage.get(Thing, at('a'));
  t.true(n > 1);
  t.deepEqual([status.chart.context.notes, status.conditions.length, status[`f${n}`]], [1, 3 + n, n]);
  t.true(seen.has(String(n)));
});

test.serial(
  'an approval is not stored behind an edit that crosses a write which senders cannot overtake',
  async (t) => {
    const review = { initial: 'a', on: { 'spec.changed': {} }, states: { a: { on: { approve: 'b' } }, b: {} } };
    const it = await chartScene(t, review, { events: { approve: z.object({}) } });
    await it.rest();
    const crossing = [() => it.annotate({ other: 'x' }), () => it.thing('a', { image: 'v2' })];
    it.onSend = ({ verb, subresource }) => verb === 'patch' && subresource && crossing.shift()?.();
    it.stamp('approve');
    await it.rest();
    t.deepEqual([it.path(), crossing], [['a'], []]);
  },
);

const reminders = (entry) => ({
  context: { rings: 0 },
  initial: 'on',
  on: { ring: { actions: count('rings') }, note: { actions: entry } },
  states: { on: {} },
});

test.serial('hundreds of timers that are due together are no loop', async (t) => {
  const many = enqueueActions(({ enqueue }) => {
    for (let n = 0; n < 150; n++) enqueue.raise({ type: 'ring' }, { delay: HOUR });
  });
  const it = await chartScene(t, reminders(many), { events });
  await it.rest();
  it.stamp('note', { fields: { n: 0 } });
  await it.pass(HOUR + 30 * SECOND);
  t.deepEqual([it.stored().context.rings, reasonsOf(it).includes('Loop')], [150, false]);
});

test.serial('an event that would store too many timers is dropped by name, and the timers still fire', async (t) => {
  const large = raise({ type: 'ring', text: 'x'.repeat(30_000) }, { delay: HOUR });
  const it = await chartScene(t, reminders(large), { events });
  await it.rest();
  for (let n = 0; n < 18; n++) it.stamp('note', { fields: { n } });
  await it.pass(2 * HOUR);
  t.regex(it.warnings().join(), /^EventFailed: .*too many timers: 18 would take \d+ bytes.* delayed raise of ring/);
  t.is(it.stored().context.rings, 17);
});

test.serial('a status that the server finds too large says what to make smaller', async (t) => {
  const it = await chartScene(t, config, { events });
  await it.rest();
  it.network.fail({ subresource: 'status' }, 413, 1);
  t.regex(
    (await it.reaches('a', 'waiting', 'InvalidContext')).message,
    /bytes in status\.chart, the object is too large/,
  );
});
