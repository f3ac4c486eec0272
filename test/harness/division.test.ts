/** The cache of a replica that has only some shards. */
import test from 'ava';
import { at, controller, manifest, Thing } from './things.js';
import { World } from './world.js';
import { shardOf } from '../../src/api/identity.js';
import { ConfigMap, Deployment, Secret } from '../../src/index.js';

const NAMES = Array.from({ length: 80 }, (_, index) => `t${index}`);
const inShard = (shard, names = NAMES) => names.filter((name) => shardOf('thing', at(name), 2) === shard);
const keysOf = (names) => names.map((name) => `home/${name}`).sort();
const copier = {
  reads: [Deployment],
  owns: [ConfigMap],
  filter: ({ spec }) => spec.value !== 'ignored',
  async sync({ metadata: { name }, spec }, ctx) {
    const read = await ctx.get(Deployment, { name });
    await ctx.apply(manifest(ConfigMap, name, { data: { value: `${spec.value} ${read.spec.note}` } }));
  },
};

/** Two replicas. The first has both shards, and every object has settled. */
async function pair(t, spec = copier, names = NAMES) {
  const world = await World.create({ kinds: [Thing], shards: 2 });
  t.teardown(() => world.stop());
  for (const name of names) {
    world.storage.set(manifest(Thing, name, { spec: { value: 'first' } }));
    world.storage.set(manifest(Deployment, name, { spec: { note: 'read' } }));
  }
  const [first, second] = [await world.start(controller(spec)), await world.start(controller(spec))];
  const settle = () =>
    world.until(() => world.actors().filter(({ state }) => state === 'ready').length === names.length);
  await settle();
  // What has changed lately is fetched ahead of the bulk.
  await world.pass(30_000);
  world.network.sent.length = 0;
  return Object.assign(world, {
    first,
    second,
    settle,
    move: (to = second) => world.finish(world.handOver(1, to)),
    copyOf: (name) => world.storage.get(ConfigMap, at(name)).data.value,
    wholeIn({ cache }, { kind }) {
      const { store } = cache.informers.find((it) => it.kind.kind === kind);
      return store
        .keys()
        .filter((key) => !store.lacksBody(key))
        .sort();
    },
  });
}

test.serial(
  'a replica keeps whole its own objects, their children and their reads, and a move writes nothing',
  async (t) => {
    const it = await pair(t);
    const kinds = [Thing, ConfigMap, Deployment];
    for (const kind of kinds)
      t.deepEqual([it.wholeIn(it.first, kind), it.wholeIn(it.second, kind)], [keysOf(NAMES), []]);
    await it.move();
    await it.settle();
    await it.pass(it.linger + 100);
    for (const kind of kinds) {
      t.deepEqual([it.wholeIn(it.first, kind), it.wholeIn(it.second, kind)], [keysOf(inShard(0)), keysOf(inShard(1))]);
    }
    t.deepEqual(it.writes(), []);
    t.deepEqual(
      it.requests(({ verb, resource }) => verb === 'get' && resource !== 'deployments'),
      [],
    );
  },
);

test.serial("a shard's children are listed by their owners, and its runs' reads in one list", async (t) => {
  const names = Array.from({ length: 600 }, (_, index) => `t${index}`);
  const it = await pair(t, copier, names);
  await it.move();
  await it.settle();
  const moved = inShard(1, names);
  const asked = it.requests({ verb: 'list', resource: 'configmaps' }).filter(({ query }) => query.limit !== '1');
  t.deepEqual(
    asked.map(({ query }) => query.labelSelector.split(',').length),
    [128, 128, moved.length - 256],
  );
  t.deepEqual(it.requests({ verb: 'get', resource: 'configmaps' }), []);
  t.true(it.requests({ verb: 'get', resource: 'deployments' }).length < moved.length / 4);
  await it.pass(it.linger + 100);
  for (const kind of [ConfigMap, Deployment]) t.deepEqual(it.wholeIn(it.second, kind), keysOf(moved));
  t.deepEqual(it.writes(), []);
});

test.serial('a spec that changed during a takeover needs no dry run of its child', async (t) => {
  const it = await pair(t);
  const [name] = inShard(1);
  it.seize(1, it.first);
  it.storage.patch(Thing, at(name), { spec: { value: 'second' } });
  it.seize(1, it.second)();
  await it.until(() => it.copyOf(name) === 'second read');
  t.is(it.requests({ verb: 'patch', resource: 'configmaps' }).length, 1);
});

test.serial('a newcomer runs first what changed before it started', async (t) => {
  const synced = [];
  const spec = { ...copier, sync: (thing, ctx) => (synced.push(thing.metadata.name), copier.sync(thing, ctx)) };
  const it = await pair(t, spec);
  const name = inShard(1).toSorted().at(-1);
  it.seize(1, it.first);
  it.storage.patch(Thing, at(name), { spec: { value: 'second' } });
  const newcomer = await it.start(controller(spec));
  synced.length = 0;
  it.seize(1, newcomer)();
  await it.until(() => synced.length === inShard(1).length);
  t.is(synced[0], name);
});

test.serial('a shard that comes back soon is not fetched again', async (t) => {
  const it = await pair(t);
  await it.move();
  await it.settle();
  it.network.sent.length = 0;
  await it.move(it.first);
  await it.settle();
  t.deepEqual(
    it.requests(({ verb, resource, query }) => verb !== 'watch' && resource === 'things' && query.limit !== '1'),
    [],
  );
});

const hasNoBulk = (it) => it.network.fail(({ verb, query }) => verb === 'list' && query.limit === '500', 'hangs');

test.serial('a newcomer serves what changed before it started, without waiting for the bulk', async (t) => {
  const it = await pair(t);
  const [name] = inShard(1);
  it.seize(1, it.first);
  it.storage.patch(Thing, at(name), { spec: { value: 'second' } });
  const newcomer = await it.start(controller(copier));
  hasNoBulk(it);
  it.seize(1, newcomer)();
  await it.until(() => it.copyOf(name) === 'second read');
  t.deepEqual(it.wholeIn(newcomer, Thing), keysOf([name]));
});

test.serial('it does so too if it holds that object whole already, for another controller', async (t) => {
  const it = await pair(t);
  const name = inShard(1).find((name) => shardOf('watcher', at(name), 2) === 0);
  it.seize(1, it.first);
  it.storage.patch(Thing, at(name), { spec: { value: 'second' } });
  const newcomer = await it.start(controller(copier), controller({ name: 'watcher', status: false, sync() {} }));
  await it.finish(it.handOver(0, newcomer));
  await it.until(() => it.wholeIn(newcomer, Thing).includes(`home/${name}`));
  await it.pass(30_000);
  hasNoBulk(it);
  it.network.fail(({ verb, name: asked }) => verb === 'get' && asked !== name, 'hangs');
  it.seize(1, newcomer)();
  await it.until(() => it.copyOf(name) === 'second read');
  t.true(it.wholeIn(newcomer, Thing).length < NAMES.length);
});

test.serial('what changes around a takeover is served while the bulk has yet to come', async (t) => {
  const it = await pair(t);
  const [before, after, damaged, poked] = inShard(1);
  hasNoBulk(it);
  it.seize(1, it.first);
  it.storage.patch(Thing, at(before), { spec: { value: 'second' } });
  await it.pass(50);
  it.seize(1, it.second)();
  it.storage.patch(Thing, at(after), { spec: { value: 'second' } });
  it.storage.patch(ConfigMap, at(damaged), { data: { value: 'damaged' } });
  await it.finish(it.ask({ type: 'poke', controller: 'thing', ...at(poked) }));
  await it.until(() => [before, after, damaged].map(it.copyOf).join() === 'second read,second read,first read', 1000);
  t.deepEqual(
    [...it.second.supervisors[0].actors.values()].map(({ key }) => key).sort(),
    keysOf([before, after, damaged, poked]),
  );
});

for (const [runs, bulkAt] of [
  [400, 400],
  [5000, 750],
]) {
  test.serial(`the bulk waits ${bulkAt} ms for a change whose run takes ${runs} ms`, async (t) => {
    const [changed] = inShard(1);
    const sync = ({ spec }) => spec.value === 'slow' && new Promise((resolve) => setTimeout(resolve, runs));
    const it = await pair(t, { sync: async (thing) => void (await sync(thing)) });
    it.seize(1, it.first);
    it.storage.patch(Thing, at(changed), { spec: { value: 'slow' } });
    await it.pass(50);
    it.seize(1, it.second)();
    await it.pass(bulkAt - 10);
    t.deepEqual(it.wholeIn(it.second, Thing), keysOf([changed]));
    await it.until(() => it.wholeIn(it.second, Thing).length === inShard(1).length, 200);
  });
}

test.serial('a change that a busy holder missed is not kept waiting by all that it did before', async (t) => {
  const it = await pair(t);
  const missed = inShard(1).at(-1);
  for (const name of inShard(1)) it.storage.patch(Thing, at(name), { spec: { value: 'second' } });
  await it.until(() => inShard(1).every((name) => it.copyOf(name) === 'second read'));
  await it.pass(50);
  hasNoBulk(it);
  it.seize(1, it.first);
  it.storage.patch(Thing, at(missed), { spec: { value: 'third' } });
  await it.pass(50);
  it.seize(1, it.second)();
  await it.until(() => it.copyOf(missed) === 'third read', 200);
  t.is([...it.second.supervisors[0].actors.values()].length, 4);
});

test.serial(
  'objects that cannot be fetched are named in the log, lose nothing, and get their actors later',
  async (t) => {
    const it = await pair(t);
    const mend = it.network.fail(({ verb, resource }) => resource === 'things' && verb !== 'watch', 403);
    await it.move();
    await it.until(() =>
      it.logs.some(({ message }) => /^some things have no actor until they can be fetched/.test(message)),
    );
    const poke = it.second.supervisors[0].deliver({ type: 'poke', ...at(inShard(1)[0]) });
    await t.throwsAsync(it.finish(poke), { code: 'Unavailable' });
    mend();
    await it.settle();
    t.deepEqual(it.writes(), []);
  },
);

test.serial('a read of what is not held fails as a read, and is no absence', async (t) => {
  const it = await pair(t);
  const [name] = inShard(1);
  const mend = it.network.fail({ verb: 'get', resource: 'deployments', name }, 403);
  await it.move();
  await it.until(() => it.statuses.some((status) => status.name === name && status.state === 'backoff'));
  t.is(it.copyOf(name), 'first read');
  mend();
  await it.settle();
});

test.serial('a filter sees the whole object on the replica that takes it over', async (t) => {
  const it = await pair(t);
  const [ignored] = inShard(1);
  it.storage.patch(Thing, at(ignored), { spec: { value: 'ignored' } });
  await it.pass(30_000);
  await it.move();
  await it.until(() => !it.second.supervisors[0].behind);
  t.deepEqual([...it.second.supervisors[0].actors.values()].map(({ key }) => key).sort(), keysOf(inShard(1).slice(1)));
  t.deepEqual(
    it.logs.filter(({ level }) => level === 'error'),
    [],
  );
});

test.serial('many actors that list the same objects fetch them once, and they go with the last reader', async (t) => {
  const notes = new Set();
  const it = await pair(t, {
    reads: [Deployment, Secret],
    sync: async (_, ctx) => void notes.add((await ctx.list(Deployment)).map(({ spec }) => spec.note).join()),
  });
  await it.move();
  await it.settle();
  t.deepEqual([...notes], [NAMES.map(() => 'read').join()]);
  t.is(
    it.requests(({ verb, resource, query }) => resource === 'deployments' && verb !== 'watch' && query.limit !== '1')
      .length,
    1,
  );
  await it.move(it.first);
  t.deepEqual(it.wholeIn(it.second, Deployment), []);
});

test.serial('a list that began before a shard came leaves no actor with a stub', async (t) => {
  const it = await pair(t);
  const informer = it.second.cache.informers.find(({ kind }) => kind.kind === 'Thing');
  const stubs = informer.store.keys().map((key) => informer.store.get(key));
  await it.move();
  await it.settle();
  informer.store.replace(stubs, informer.store.position, true);
  t.deepEqual([...it.second.supervisors[0].actors.values()], []);
  await it.settle();
  t.deepEqual(it.writes(), []);
});
