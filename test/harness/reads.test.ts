/** What the cache cannot know is never taken for an absence, and no change is missed. */
import test from 'ava';
import { at, controller, emptyScene, manifest, scene, sleep, Thing } from './things.js';
import { ConfigMap, defineKind, defineResource, Secret, z } from '../../src/index.js';

const labels = { role: 'child' };
const Labelled = ConfigMap.select({ selector: { matchLabels: labels } });
const child = manifest(ConfigMap, 'child', { metadata: { labels }, data: { by: 'us' } });
const barAt = (version) =>
  defineKind({ apiVersion: `example.com/${version}`, kind: 'Bar', plural: 'bars', namespaced: true });

for (const method of ['apply', 'ensure']) {
  test.serial(`${method} brings back a child that has lost the label by which it is watched`, async (t) => {
    const it = await scene(t, { owns: [Labelled], sync: (_, ctx) => ctx[method](child) });
    it.thing('a');
    await it.reaches('a', 'ready');
    it.put(ConfigMap, 'child', { metadata: { labels: { role: null } } });
    await it.reaches('a', 'ready');
    t.like(it.storage.get(ConfigMap, at('child')).metadata.labels, labels);
    it.storage.delete(ConfigMap, at('child'));
    t.truthy(await it.until(() => it.storage.get(ConfigMap, at('child'))));
  });
}

test.serial("a stranger outside the selector that has a child's name is a clash, until it goes", async (t) => {
  const it = await scene(t, { owns: [Labelled], sync: (_, ctx) => ctx.apply(child) });
  it.put(ConfigMap, 'child', { data: { by: 'them' } });
  it.thing('a');
  t.regex((await it.reaches('a', 'waiting', 'Clash')).message, /was made by someone else/);
  t.deepEqual(it.writes({ resource: 'configmaps' }), []);
  it.storage.delete(ConfigMap, at('child'));
  t.truthy(await it.reaches('a', 'ready'));
});

test.serial('a listed Secret whose label has gone by the time its body is fetched is left out', async (t) => {
  const seen = [];
  const sync = async (_, ctx) => void seen.push((await ctx.list(Secret, { selector: { matchLabels: labels } })).length);
  const it = await scene(t, { reads: [Secret], sync });
  it.put(Secret, 'opted', { metadata: { labels }, data: {} });
  await it.pass(100);
  const resume = it.network.stall({ resource: 'secrets' });
  it.put(Secret, 'opted', { metadata: { labels: { role: null } } });
  it.thing('a');
  await it.pass(500);
  resume();
  await it.pass(500);
  t.deepEqual([...new Set(seen)], [0]);
});

test.serial('a fetch that changes the answer to an earlier list of the same run causes another run', async (t) => {
  const seen = [];
  async function sync(_, ctx) {
    seen.push((await ctx.list(Secret, { selector: { matchLabels: labels } })).length);
    await ctx.get(Secret, { name: 'opted' });
  }
  const it = await scene(t, { reads: [Secret], sync });
  it.put(Secret, 'opted', { data: {} });
  await it.pass(100);
  it.network.stall({ resource: 'secrets' });
  it.put(Secret, 'opted', { metadata: { labels } });
  it.thing('a');
  await it.pass(500);
  t.deepEqual(seen, [0, 1]);
});

test.serial('a write that changes nothing does not hide the change that it was answered with', async (t) => {
  const seen = [];
  async function sync({ spec }, ctx) {
    seen.push(spec.size);
    if (spec.size === 1) it.thing('a', { size: 2 });
    await new Promise((resolve) => setTimeout(resolve, 50));
    // The server ignores a uid that is the object's own, where the runtime sees a change.
    await ctx.patch(await ctx.get(Thing, { name: 'a' }), {
      metadata: { resourceVersion: 'replaced by the precondition' },
    });
  }
  const it = await scene(t, { patches: [Thing], status: false, sync });
  it.thing('a', { size: 1 });
  await it.pass(500);
  t.deepEqual(seen, [1, 2]);
});

test.serial('a kind that is owned in two versions has each child once', async (t) => {
  const [V1, V2] = ['v1', 'v2'].map(barAt);
  const sync = ({ spec }, ctx) => (spec.none ? ctx.prune() : ctx.ensure(manifest(V2, 'b')));
  const it = await scene(t, { owns: [V1, V2], sync }, [V1, V2]);
  it.thing('a');
  await it.pass(500);
  it.thing('a', { again: true });
  await it.pass(500);
  t.deepEqual(it.writes({ verb: 'delete' }), []);
  it.thing('a', { none: true });
  await it.pass(500);
  t.is(it.writes({ verb: 'delete' }).length, 1);
});

for (const fault of [500, 'hangs']) {
  test.serial(
    `a kind whose list ${fault === 500 ? 'fails' : fault} stops only its readers, until it works`,
    async (t) => {
      const Bar = barAt('v1');
      const it = await emptyScene(t, [Bar]);
      const mend = it.network.fail({ resource: 'bars' }, fault);
      const startedAt = Date.now();
      await it.start(
        controller({ reads: [Bar], sync: async ({ spec }, ctx) => void (spec.reads && (await ctx.list(Bar))) }),
      );
      t.true(Date.now() - startedAt <= 15_000);
      it.thing('reader', { reads: true });
      it.thing('other');
      await it.pass(10_000);
      t.like([it.condition('other'), it.condition('reader')], [{ status: 'True' }, { reason: 'KindUnavailable' }]);
      t.is(it.logs.filter(({ message, object }) => !object && /Bar objects cannot be listed/.test(message)).length, 1);
      mend();
      t.truthy(await it.reaches('reader', 'ready'));
    },
  );
}

test.serial('a kind that refuses watches is listed again and again, and the log says so once', async (t) => {
  const it = await emptyScene(t);
  it.network.fail({ resource: 'things', verb: 'watch' }, 405);
  await it.start(controller({ sync() {} }));
  await it.pass(20_000);
  it.thing('a');
  await it.reaches('a', 'ready');
  t.is(it.logged(/things cannot be watched/).length, 1);
});

test.serial('whenever a watch stalls, it is replaced and logged within a minute, and a quiet one is not', async (t) => {
  const it = await scene(t, { sync() {} });
  await it.pass(600_000);
  t.deepEqual(it.logs, []);
  for (let round = 1; round <= 10; round++) {
    it.network.deafen({ resource: 'things' });
    it.thing('a', { round });
    await it.until(() => it.runs('a') === round, 60_000);
    t.is(it.logged(/the watch of things is stalled/).length, round);
    await it.pass(50_000 + round * 4321);
  }
});

test.serial("every hook and read gets a resource's defaults and transforms, and keeps unknown fields", async (t) => {
  const spec = z.object({ size: z.string().transform(Number), colour: z.string().default('red') });
  const Typed = defineResource({ group: 'example.com', version: 'v1', kind: 'Typed', spec });
  const seen = {};
  const it = await scene(
    t,
    {
      for: Typed,
      patches: [Typed],
      filter: ({ metadata, spec }) => metadata.name === 'a' && (seen.filter = spec),
      wake: (_, after) => (seen.wake = after.spec),
      async sync({ metadata }, ctx) {
        const own = await ctx.get(Typed, metadata);
        seen.get = own.spec;
        seen.list = (await ctx.list(Typed)).map((it) => it.spec);
        await ctx.patch(own, { spec: { colour: 'red' } });
      },
    },
    [Typed],
  );
  it.put(Typed, 'invalid', { spec: { size: 1 } });
  it.put(Typed, 'a', { spec: { size: '2', unknown: true } });
  await it.reaches('a', 'ready');
  t.deepEqual(it.storage.get(Typed, at('a')).spec, { size: '2', colour: 'red', unknown: true });
  it.put(Typed, 'a', { spec: { colour: null } });
  await it.reaches('a', 'ready');
  const parsed = { size: 2, colour: 'red', unknown: true };
  t.deepEqual(seen, { filter: parsed, wake: parsed, get: parsed, list: [parsed] });
  t.regex(
    it.writes({ resource: 'events' }).find(({ body }) => body.reason === 'InvalidDependency').body.note,
    /^Typed home\/invalid is not valid: spec.size/,
  );
});

/** Each Thing reads the Secret of its name, among so many. */
async function backlogAmong(t, things, secrets, { then = (_) => {}, bytes = 3 } = {}) {
  const it = await emptyScene(t);
  for (let index = 0; index < secrets; index++) it.put(Secret, `n${index}`, { stringData: { key: 'o'.repeat(bytes) } });
  for (let index = 0; index < things; index++) it.thing(`n${index}`);
  const seen = new Map();
  async function sync({ metadata: { name } }, ctx) {
    seen.set(name, atob((await ctx.get(Secret, { name })).data.key));
    await sleep(20);
    then(ctx);
  }
  await it.start(controller({ reads: [Secret], sync }));
  const { store } = it.replicas[0].cache.informers.find(({ kind }) => kind.kind === 'Secret');
  return Object.assign(it, {
    seen,
    whole: () => store.keys().filter((key) => !store.lacksBody(key)).length,
    asked: (verb) =>
      it.network.sent.filter((request) => request.resource === 'secrets' && request.verb === verb).length,
  });
}

test.serial(
  'a backlog that reads much of a kind lists it, follows it, and then keeps only what was read',
  async (t) => {
    const it = await backlogAmong(t, 400, 480);
    await it.until(() => it.whole() === 480);
    const late = Array.from({ length: 400 }, (_, index) => `n${index}`).findLast((name) => !it.seen.has(name));
    it.put(Secret, late, { stringData: { key: 'new' } });
    await it.until(() => it.seen.size === 400 && it.seen.get(late) === 'new');
    t.true(it.asked('get') < 80);
    await it.until(() => it.whole() === 400);
    t.is(it.asked('list'), 2);
  },
);

test.serial('a backlog that reads few of many small objects lists them', async (t) => {
  const small = await backlogAmong(t, 100, 900);
  await small.until(() => small.seen.size === 100);
  t.is(small.asked('list'), 2);
});

test.serial('a backlog that reads few of many large objects fetches only those', async (t) => {
  const it = await backlogAmong(t, 100, 900, { bytes: 4000 });
  await it.until(() => it.seen.size === 100);
  t.deepEqual([it.whole(), it.asked('get'), it.asked('list')], [100, 100, 1]);
});

test.serial('what was listed for a backlog goes after it, although some run always waits', async (t) => {
  const it = await backlogAmong(t, 200, 300, { then: (ctx) => ctx.requeueAfter(1) });
  await it.until(() => it.whole() === 300);
  await it.until(() => it.whole() === 200);
  t.true(it.actors().some(({ state }) => state === 'pending'));
});
