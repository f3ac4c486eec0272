/** Outside things under crashes, takeovers and a service that misbehaves. Each is judged from the service's log. */
import test from 'ava';
import { cloudScene, POLL } from './clouds.js';
import { at, sleep, Thing } from './things.js';
import { isWrite } from './world.js';
import { sized } from '../support/soak.js';

const names = (count) => Array.from({ length: count }, (_, index) => `n${index}`);
const allSay = (it, all, limit?) => it.until(() => all.every((name) => it.condition(name)?.reason === 'Synced'), limit);
const byId = () => ({ find: undefined, id: (_, { key }) => key });

/** Makes, edits and deletes an object, with a crash at the `nth` moment. False if there were not so many. */
async function crashAt(t, driver, nth, deletesAtCrash) {
  const it = await cloudScene(t, { driver });
  let left = nth;
  let deletedAt = Infinity;
  const moment = () => void (--left || it.crash());
  it.onSend = (request) => isWrite(request) && moment();
  it.network.onAnswer = (request) => isWrite(request) && moment();
  Object.assign(it.hooks, { before: moment, after: moment });
  const remove = () => {
    deletedAt = Math.min(deletedAt, performance.now());
    if (it.stored('a')) it.storage.delete(Thing, at('a'));
  };
  const isDone = () => {
    const ready = it.stored('a') && it.condition('a');
    return (
      !it.stored('a') ||
      (ready?.status === 'True' &&
        ready.observedGeneration === it.stored('a').metadata.generation &&
        deletedAt === Infinity)
    );
  };
  for (const act of [() => it.thing('a'), () => it.stored('a') && it.edit('a', { spec: { size: 2 } }), remove]) {
    act();
    await it.until(() => isDone() || !it.replicas.length);
    if (!it.replicas.length) {
      if (deletesAtCrash) remove();
      // No time passes, so that the service still lags.
      await it.boot();
      await it.until(isDone);
    }
    const wanted = it.stored('a') ? [{ size: it.stored('a').spec.size ?? 1, tag: 'a' }] : [];
    t.deepEqual(
      it.cloud.things.map(({ spec }) => spec),
      wanted,
      `crash ${nth}`,
    );
  }
  await it.pass(POLL);
  t.deepEqual(
    it.cloud.offences([], () => deletedAt),
    [],
    `crash ${nth}`,
  );
  return left <= 0;
}

for (const [name, driver] of Object.entries({ find: () => ({}), id: byId })) {
  for (const deletes of [false, true]) {
    const more = deletes ? ', and a deletion while no replica runs,' : '';
    test.serial(`with ${name}, a crash before and after each write and call${more} needs no person`, async (t) => {
      let nth = 1;
      while (await crashAt(t, driver, nth, deletes)) nth++;
      t.true(nth > 50, `${nth} moments`);
    });
  }
}

async function group(t, shards, options) {
  const it = await cloudScene(t, { ...options, shards });
  const replicas = [it.replicas[0], await it.boot(), await it.boot()];
  for (let shard = 0; shard < shards; shard++) if (shard % 3) await it.finish(it.handOver(shard, replicas[shard % 3]));
  return it;
}

async function storm(t, seed, driver) {
  const it = await group(t, 6, { seed, driver, spec: () => ({ backoff: { max: 5000 } }) });
  const { dice, cloud } = it;
  const unwanted = new Map();
  let made = 0;
  cloud.faultFor = () =>
    dice.chance(0.15) ? dice.pick(['down', 'dropped', 'dropped', 'throttled', 'hangs']) : undefined;
  it.network.unrest = 0.05;
  for (let round = 0; round < 150; round++) {
    const name = dice.pick(names(12));
    const object = it.stored(name);
    if (!object) it.thing(name, { tag: `${name} ${made++}` });
    else if (dice.chance(0.7)) it.edit(name, { spec: { size: dice.between(1, 3) } });
    else if (!object.metadata.deletionTimestamp) {
      unwanted.set(object.spec.tag, performance.now());
      it.storage.delete(Thing, at(name));
    }
    const shard = dice.between(0, 5);
    const next = dice.pick(it.replicas.filter((replica) => replica !== it.holderOf(shard)));
    if (dice.chance(0.3)) it.seize(shard, next)();
    await it.pass(dice.between(0, 1500));
  }
  cloud.faultFor = () => undefined;
  it.network.calm();
  const isSettled = ({ metadata, spec, status }) =>
    !metadata.deletionTimestamp &&
    status?.observedGeneration === metadata.generation &&
    it.condition(metadata.name).status === 'True' &&
    cloud.things.some((thing) => thing.id === status.id && thing.spec.size === (spec.size ?? 1));
  await it.until(() => it.storage.list(Thing).every(isSettled), 600_000);
  const wanted = it.storage.list(Thing).map(({ spec }) => spec.tag);
  return cloud.offences(wanted, (tag) => unwanted.get(tag) ?? Infinity);
}

test.serial('three replicas make each thing once and leak none, whatever fails and moves', async (t) => {
  for (let seed = 1; seed <= sized(10, 500); seed++)
    t.deepEqual(await storm(t, seed, () => ({ timeout: 2000, ...(seed % 2 && byId()) })), [], `seed ${seed}`);
});

test.serial('that storm catches a driver whose grace is shorter than the lag', async (t) => {
  t.regex(
    (await storm(t, 1, () => ({ timeout: 2000, grace: 0 })).catch(String)).toString(),
    /twice|leaked|still false/,
  );
});

for (const perSecond of [1, 10, 200]) {
  test.serial(`a group of three keeps to ${perSecond} a second through takeovers, and uses most of it`, async (t) => {
    const it = await group(t, 32, { driver: () => ({ rate: { perSecond }, poll: 1e9 }) });
    const all = names(Math.min(perSecond * 10, 600));
    for (const name of all) it.thing(name);
    await it.pass(1000);
    const [begun, before] = [performance.now(), it.cloud.log.length];
    for (let shard = 0; shard < 32; shard++) {
      if (it.holderOf(shard) === it.replicas[0]) it.seize(shard, it.replicas[1 + (shard % 2)])();
      await it.pass(200);
    }
    const used = (it.cloud.log.length - before) / ((performance.now() - begun) / 1000) / perSecond;
    await allSay(it, all, 900_000);
    t.true(it.cloud.busiestSecond() <= perSecond, `${it.cloud.busiestSecond()} in one second`);
    t.true(used > 0.6, `${used} of the rate`);
    t.deepEqual(it.cloud.offences(all), []);
  });
}

test.serial('a takeover behind a long line writes nothing, and a new object goes ahead of it', async (t) => {
  const it = await cloudScene(t, { driver: () => ({ rate: { perSecond: 10 }, poll: 1e9 }) });
  const all = names(300);
  for (const name of all) it.thing(name);
  await allSay(it, all, 900_000);
  const writes = it.writes().length;
  await it.restart();
  await it.pass(1000);
  it.thing('new');
  await it.says('new', 'Synced', 12_000);
  t.true(it.actors().some(({ context }) => context.reason === 'AwaitingService'));
  await it.until(() => it.actors().every(({ state }) => state === 'ready'));
  t.deepEqual(
    it
      .writes()
      .slice(writes)
      .filter(({ name, resource }) => name !== 'new' && resource !== 'podtemplates'),
    [],
  );
});

test.serial("an error's retryAfter pauses the service for every actor of every replica", async (t) => {
  const it = await group(t, 6, { driver: () => ({ poll: 1000 }) });
  for (const name of names(30)) it.thing(name);
  await allSay(it, names(30));
  it.cloud.retryAfter = 20_000;
  it.cloud.faultFor = () => ((it.cloud.faultFor = () => undefined), 'throttled');
  const { at: from } = await it.until(() => it.cloud.log.find(({ fault }) => fault));
  await it.pass(100);
  it.thing('new');
  t.regex((await it.says('new', 'AwaitingService')).message, /^the service network has asked for a pause/);
  await it.says('new');
  t.deepEqual(
    it.cloud.log.filter(({ at }) => at > from + 50 && at < from + 20_000),
    [],
  );
  t.is(it.condition('n0', 'Observed'), undefined);
});

test.serial('a service that hangs takes no slot from the objects that do not need it', async (t) => {
  const spec = (Network) => ({
    concurrency: 2,
    sync: async ({ spec }, ctx) => void (spec.plain || (await ctx.manage(Network, 'main', { size: 1, tag: 'a' }))),
  });
  const it = await cloudScene(t, { spec });
  it.cloud.faultFor = () => 'hangs';
  for (const name of names(100)) it.thing(name);
  await it.pass(5000);
  t.deepEqual([it.cloud.log.length, it.replicas[0].supervisors[0].slots.taken], [16, 0]);
  it.thing('plain', { plain: true });
  await it.says('plain', 'Synced', 500);
});

test.serial('a replica that has lost its shard sends no call that was waiting for its turn', async (t) => {
  const it = await cloudScene(t, { driver: () => ({ rate: { perSecond: 0.2 } }) });
  const next = await it.boot();
  it.thing('a');
  await it.until(() => /creating/.test(JSON.stringify(it.stored('a').metadata.annotations)));
  await it.pass(100);
  const open = it.seize(0, next);
  await it.pass(60_000);
  t.deepEqual(it.changes(), []);
  open();
  await it.says('a');
  t.deepEqual(it.changes(), ['create net-1']);
});

for (const deletes of [false, true]) {
  test.serial(
    `a crash during a slow create ${deletes ? 'and a deletion leak nothing' : 'makes no duplicate'}`,
    async (t) => {
      let slow;
      const driver = (ask) => ({
        grace: 30_000,
        async create(spec, call) {
          if (slow) return (await ask({ verb: 'create', spec, key: call.key }, call)).id;
          slow = { verb: 'create', spec, key: call.key };
          return new Promise(() => undefined);
        },
      });
      const it = await cloudScene(t, { driver });
      it.cloud.lag = 25_000;
      it.thing('a');
      await it.until(() => slow);
      it.crash();
      await it.pass(15_000);
      if (deletes) it.storage.delete(Thing, at('a'));
      await it.boot();
      // The service has worked for 25 s, which is within the timeout, and then lags within the grace.
      await it.pass(10_000);
      it.cloud.handle(slow);
      await (deletes ? it.until(() => !it.stored('a')) : it.says('a'));
      await it.pass(600_000);
      t.deepEqual(
        it.cloud.offences(deletes ? [] : ['a'], () => (deletes ? 0 : Infinity)),
        [],
      );
    },
  );
}

test.serial(
  "a driver's timeout is the limit of its call, also above the controller's and beside a quick call",
  async (t) => {
    const driver = (ask) => ({
      timeout: 300_000,
      async create(spec, call) {
        await sleep(120_000);
        call.signal.throwIfAborted();
        return (await ask({ verb: 'create', spec, key: call.key }, call)).id;
      },
    });
    const spec = (Network) => ({
      async sync(_, ctx) {
        const read = sleep(1000).then(() => ctx.get(Network, { id: 'other' }));
        await Promise.all([ctx.manage(Network, 'main', { size: 1, tag: 'a' }), read]);
      },
    });
    const it = await cloudScene(t, { driver, spec });
    it.thing('a');
    await it.says('a', 'Synced', 150_000);
    t.deepEqual(it.cloud.offences(['a']), []);
  },
);
