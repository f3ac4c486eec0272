/** What repeats without progress backs off and says so, and bulk work delays no single change. */
import test from 'ava';
import { at, controller, emptyScene, manifest, scene, sleep, Thing } from './things.js';
import { ConfigMap } from '../../src/index.js';

const MINUTE = 60_000;
const keepsChild = {
  owns: [ConfigMap],
  sync: (_, ctx) => ctx.apply(manifest(ConfigMap, 'child', { data: { by: 'us' } })),
};

/** Another writer, which answers each change that `dislikes`. Returns the function that stops it. */
function rival({ storage }, dislikes, answer) {
  const watcher = ({ after }) => after && dislikes(after) && setTimeout(answer, 5);
  storage.watchers.add(watcher);
  return () => storage.watchers.delete(watcher);
}

const fights = {
  'edits a child': [
    keepsChild,
    ({ data }) => data?.by === 'us',
    (it) => it.put(ConfigMap, 'child', { data: { by: 'them' } }),
    /keeps undoing this controller's write to ConfigMap home\/child/,
  ],
  'deletes a child': [
    keepsChild,
    ({ data }) => data,
    (it) => it.storage.delete(ConfigMap, at('child')),
    /keeps undoing/,
  ],
  'undoes a patch of the spec': [
    { patches: [Thing], sync: (object, ctx) => ctx.patch(object, { spec: { by: 'us' } }) },
    ({ spec }) => spec?.by === 'us',
    (it) => it.thing('a', { by: 'them' }),
    /keeps undoing this controller's write to Thing home\/a/,
  ],
  'overwrites the status': [
    { sync: (_, ctx) => ctx.setStatus({ by: 'us' }) },
    ({ status }) => status?.by === 'us',
    (it) => it.put(Thing, 'a', { status: { by: 'them' } }),
    /keeps undoing this controller's write to the status of Thing home\/a/,
  ],
  'merely notes each new content': [
    {
      owns: [ConfigMap],
      sync: (_, ctx) => ctx.apply(manifest(ConfigMap, 'child', { data: { at: String(Date.now()) } })),
    },
    ({ data, metadata }) => data && data.at !== metadata.annotations?.seen,
    (it) =>
      it.put(ConfigMap, 'child', {
        metadata: { annotations: { seen: it.storage.get(ConfigMap, at('child')).data.at } },
      }),
    /make the content the same from run to run/,
  ],
};

for (const [what, [spec, dislikes, answer, message]] of Object.entries(fights)) {
  test.serial(`a fight with a writer that ${what} backs off, says so, and ends when that writer stops`, async (t) => {
    const it = await scene(t, spec);
    const stop = rival(it, dislikes, () => answer(it));
    it.thing('a');
    t.regex((await it.reaches('a', 'backoff', 'Contested')).message, message);
    await it.pass(MINUTE);
    const before = it.writes().length;
    await it.pass(10 * MINUTE);
    t.true(it.writes().length - before <= 15, `${it.writes().length - before} writes in ten minutes`);
    t.like(it.logged(message)[0], { level: 'warn', object: 'home/a' });
    t.true(it.storage.history.some(({ after }) => after?.status?.conditions[0].reason === 'Contested'));
    stop();
    await it.pass(15 * MINUTE);
    t.like([it.condition('a'), it.states('a').at(-1)], [{ status: 'True' }, { state: 'ready' }]);
  });
}

test.serial('an edit of the object is served at once during a fight over its child', async (t) => {
  const it = await scene(t, keepsChild);
  const [, dislikes, answer] = fights['edits a child'];
  rival(it, dislikes, () => answer(it));
  it.thing('a');
  await it.pass(10 * MINUTE);
  const editedAt = Date.now();
  it.thing('a', { edited: true });
  await it.reaches('a', 'syncing');
  t.true(Date.now() - editedAt < 100);
});

test.serial('quick changes back and forth, and repairs now and then, are no fight', async (t) => {
  async function sync(_, ctx) {
    const { data } = await ctx.get(ConfigMap, { name: 'source' });
    await ctx.apply(manifest(ConfigMap, 'child', { data }));
    ctx.setStatus(data);
  }
  const it = await emptyScene(t);
  it.put(ConfigMap, 'source', { data: { on: 'true' } });
  await it.start(controller({ owns: [ConfigMap], sync }));
  for (let round = 0; round < 150; round++) {
    it.put(ConfigMap, 'source', { data: { on: String(round % 2 === 0) } });
    it.thing('a', { round });
    await it.pass(200);
  }
  for (let round = 0; round < 20; round++) {
    it.storage.delete(ConfigMap, at('child'));
    await it.pass(31_000);
  }
  t.deepEqual(it.logs, []);
  t.true(it.writes({ resource: 'configmaps' }).length >= 170);
});

test.serial('a conflict is routine, but the fifth in a row is reported and waits', async (t) => {
  const it = await scene(t, keepsChild);
  const stop = it.network.fail({ verb: 'create', resource: 'configmaps' }, 409);
  it.thing('a');
  await it.until(() => it.states('a').at(-1)?.attempt === 4);
  t.deepEqual([it.logs, it.condition('a')], [[], undefined]);
  await it.until(() => it.states('a').at(-1).attempt === 5);
  t.like(it.condition('a'), { status: 'False', reason: 'Conflict' });
  t.regex(it.logs[0].message, /run after run is overtaken by another writer: ConfigMap home\/child/);
  stop();
  t.truthy(await it.reaches('a', 'ready'));
});

test.serial('two controllers on one kind come to rest, and the second says how to mend that', async (t) => {
  const it = await emptyScene(t);
  const waits = controller({
    name: 'waits',
    sync: (_, ctx) => (ctx.setStatus({ mine: 1 }), ctx.wait('Never', 'it waits')),
  });
  const ready = controller({
    name: 'ready',
    filter: ({ spec }) => spec.both,
    sync: (_, ctx) => ctx.setStatus({ ours: 2 }),
  });
  await it.start(waits, ready);
  t.like(it.logged(/ready writes the status of Thing too.*`status: false`/), [{ level: 'warn', controller: 'waits' }]);
  it.thing('shared', { both: true });
  it.thing('single');
  await it.pass(1000);
  const writes = it.writes().length;
  await it.finish(it.handOver(0, it.replicas[0]));
  await it.pass(10 * MINUTE);
  t.true(writes <= 5, `${writes} writes`);
  t.is(it.writes().length, writes);
  t.like(it.storage.get(Thing, at('shared')).status, { mine: 1, ours: 2 });
  t.like(
    [it.condition('shared'), it.condition('shared', 'troupe.dev/waits'), it.condition('single')],
    [
      { status: 'False', reason: 'Never', message: 'the controller waits: it waits' },
      { status: 'False', reason: 'Never' },
      { status: 'False', reason: 'Never' },
    ],
  );
});

test.serial('an object with two controllers is Ready only while both have done its present spec', async (t) => {
  const it = await emptyScene(t);
  const first = controller({ name: 'first', wake: (was, is) => was.spec.n !== is.spec.n, sync() {} });
  const second = controller({
    name: 'second',
    filter: ({ spec }) => !spec.alone,
    async sync({ spec }, ctx) {
      await new Promise((resolve) => setTimeout(resolve, 5000));
      if (spec.stuck) return ctx.wait('Stuck', 'it is stuck');
    },
  });
  await it.start(first, second);
  for (const [spec, meanwhile, then] of [
    [{ n: 1 }, 'Pending', 'Synced'],
    [{ n: 2, stuck: true }, 'Pending', 'Stuck'],
    [{ n: 3, stuck: false }, 'Pending', 'Synced'],
    [{ n: 4, stuck: true, alone: true }, 'Synced', 'Synced'],
  ]) {
    const says = (reason) => ({ reason, status: reason === 'Synced' ? 'True' : 'False', observedGeneration: spec.n });
    it.thing('a', spec);
    await it.pass(1000);
    t.like(it.condition('a'), says(meanwhile));
    await it.pass(MINUTE);
    t.like(it.condition('a'), says(then));
  }
});

test.serial('behind a fan-out of slow runs, a new object, an edit and a repair each take under a second', async (t) => {
  let slow = false;
  async function sync({ metadata, spec }, ctx) {
    if (spec.reads) await ctx.get(ConfigMap, { name: 'common' });
    if (spec.owns) await ctx.apply(manifest(ConfigMap, metadata.name));
    if (slow && spec.reads) await sleep(5000);
  }
  const it = await emptyScene(t);
  for (let index = 0; index < 200; index++) it.thing(`reader-${index}`, { reads: true });
  it.thing('owner', { owns: true });
  await it.start(controller({ owns: [ConfigMap], status: false, sync }));
  await it.pass(5000);
  slow = true;
  it.put(ConfigMap, 'common');
  await it.pass(1000);
  const changedAt = Date.now();
  it.thing('new');
  it.thing('reader-150', { reads: false });
  it.storage.delete(ConfigMap, at('owner'));
  await it.until(() => it.runs('new') && it.runs('reader-150') === 2 && it.storage.get(ConfigMap, at('owner')));
  t.true(Date.now() - changedAt < 1000);
  t.true(it.actors().filter(({ state }) => state === 'pending').length > 150);
  await it.until(() => it.actors().every(({ state }) => state === 'ready'));
  t.true(it.actors().every(({ ref }) => it.runs(ref.name) === (ref.name === 'new' ? 1 : 2)));
});
