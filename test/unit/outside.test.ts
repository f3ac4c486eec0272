/** External kinds: their definitions, their record and their rate, and the kit's tools for them. */
import test from 'ava';
import fc from 'fast-check';
import { ConfigMap, defineController, defineExternal, Secret, z } from 'kube-troupe';
import { checkDriver, runOnce } from 'kube-troupe/testing';
import { Pacer } from '../../src/actors/external/pacer.js';
import { digestOf, formatRecord, parseRecord } from '../../src/actors/external/record.js';
import { operatorOf } from '../../src/runtime/operator.js';
import { networkDriver } from '../fixtures/network-driver.js';
import { site, Site } from '../fixtures/networks.js';
import { Cloud } from '../support/cloud.js';

function driverFor(cloud) {
  return networkDriver(async (call, signal) => (signal.throwIfAborted(), cloud.handle(call)));
}

const sound = driverFor(new Cloud()).driver;
const Network = defineExternal(sound);
const ReadOnly = defineExternal({ name: 'weather', observe: sound.observe, rate: { perSecond: 1 } });
const main = { apiVersion: Site.apiVersion, kind: 'Site', metadata: { name: 'main' }, spec: {} };
const controller = (spec) => defineController({ name: 'site', for: Site, owns: [Network], sync() {}, ...spec });

test('a driver that cannot work is refused, with the reason', (t) => {
  for (const [change, message] of [
    [{ name: 'My Network' }, /lower-case letters/],
    [{ destroy() {} }, /unknown key "destroy"/],
    [{ rate: { perMinute: 1 } }, /unknown key "perMinute"/],
    [{ rate: { perSecond: 0 } }, /above 0/],
    [{ observe: undefined }, /`observe` must be a function/],
    [{ delete: undefined }, /would outlive its owner/],
    [{ create: undefined }, /`find` needs `create`/],
    [{ spec: { size: z.int() } }, /give `spec`, a schema/],
    [{ poll: '1m' }, /poll must be milliseconds/],
    [{ secret: 'token' }, /must list the keys/],
  ])
    t.throws(() => defineExternal({ ...sound, ...change }), { message });
});

test('a controller that cannot keep its promises to an external kind is refused', (t) => {
  for (const [change, message] of [
    [{ effects: 'kubernetes' }, /the fence cannot stop a call/],
    [{ owns: [ReadOnly] }, /belongs in `reads`/],
    [{ patches: [Network] }, /only be in the controller's own `owns` or `reads`/],
    [{ owns: undefined, reads: [ReadOnly], scope: 'every-replica' }, /cannot keep to it/],
    [{ reads: [defineExternal(sound)] }, /two external kinds are named network/],
  ])
    t.throws(() => operatorOf([controller(change)]), { message });
});

test('a mistake in a call makes nothing, and is named', async (t) => {
  const spec = { size: 1, tag: 'a' };
  const Keyed = defineExternal({ ...sound, name: 'key', secret: ['token'] });
  for (const [call, message] of [
    [(ctx) => ctx.manage(Network, 'main', { size: 'big', tag: 'a' }), /^the spec of network main is not valid: size/],
    [(ctx) => ctx.manage(Network, spec), /needs a name/],
    [(ctx) => ctx.manage(Network, 'main', spec, { adopts: true }), /did you mean "adopt"/],
    [(ctx) => ctx.manage(Network, 'main', spec, { credentials: 'aws' }), /must be a Secret that this run has read/],
    [(ctx) => ctx.manage(ConfigMap, 'main', spec), /use ctx.apply/],
    [(ctx) => ctx.manage(ReadOnly, 'main', spec), /must declare weather in owns/],
    [(ctx) => ctx.manage(Keyed, 'main', spec), /needs \{ secret: NAME \} for token/],
    [(ctx) => ctx.manage(Keyed, 'main', spec, { secret: 'key' }), /must declare Secret/],
    [(ctx) => ctx.get(Network, { name: 'main' }), /unknown key "name"/],
  ]) {
    const run = await runOnce(controller({ owns: [Network, Keyed], sync: (_, ctx) => call(ctx) }), main);
    t.regex(run.message, message);
    t.deepEqual(run.calls, []);
  }
  const sync = (_, ctx) => Promise.all([1, 2].map((size) => ctx.manage(Network, 'main', { size, tag: 'a' })));
  t.like(await runOnce(controller({ sync }), main), { reason: 'TwoContents', things: [{ spec }] });
});

test('an object is refused its two hundred and first thing', async (t) => {
  async function sync(_, ctx) {
    for (let index = 0; ; index++) await ctx.manage(Network, `n${index}`, { size: 1, tag: 'a' });
  }
  const { message, things } = await runOnce(controller({ sync }), main);
  t.deepEqual(
    [message, things.length],
    ['network n200 would be one too many: an object may have 200 outside things', 200],
  );
});

test('runOnce has a model of the service, which can lag, fail and lose a reply', async (t) => {
  const verbs = ({ calls }) => calls.map(({ verb }) => verb);
  const next = ({ object, things }, options = {}) => runOnce(site, object, { things, ...options });
  const made = await runOnce(site, main);
  t.like(made, {
    verdict: 'ready',
    status: { network: made.things[0].id },
    things: [{ kind: 'network', spec: { size: 1 } }],
  });
  t.deepEqual([verbs(made), verbs(await next(made))], [['find', 'create', 'observe'], ['observe']]);

  const lost = await runOnce(site, main, { service: { losesReply: ['create'] } });
  t.like(lost, { verdict: 'failed', message: 'cannot create network main: the reply was lost' });
  t.like(await next(lost), { verdict: 'ready', status: { network: lost.things[0].id }, things: { length: 1 } });
  t.like(await next(lost, { deleting: true }), { verdict: 'finalized', things: { length: 0 } });

  const failed = await runOnce(site, main, { service: { fails: ['create'] } });
  t.like(await next(failed, { service: { lags: true } }), { reason: 'CreatePending', things: { length: 0 } });
  t.like(await runOnce(site, main, { service: { lags: true } }), { reason: 'NotVisible', things: { length: 1 } });
  t.like(await next(made, { service: { fails: ['observe'] } }), { reason: 'Unobserved', things: made.things });

  const drifted = made.things.map((thing) => ({ ...thing, spec: { ...thing.spec, size: 9 } }));
  t.deepEqual((await next(made, { things: drifted })).things, made.things);
  await t.throwsAsync(next(made, { things: [{ kind: 'netwrk', id: '1' }] }), { message: /did you mean "network"/ });
  await t.throwsAsync(next(made, { service: { fails: ['craete'] } }), { message: /did you mean "create"/ });
});

test('runOnce gives a reader the things that it is given, and redacts what setup has marked', async (t) => {
  const reader = controller({
    owns: [Secret],
    reads: [ReadOnly],
    effects: 'kubernetes',
    setup: ({ sensitive }) => sensitive('the key of setup'),
    sync: async (_, ctx) =>
      ctx.setStatus({ network: `${(await ctx.get(ReadOnly, { id: 'oslo' }))?.state.sky}, ${ctx.setup}` }),
  });
  const things = [{ kind: 'weather', id: 'oslo', state: { sky: 'grey' } }];
  t.is((await runOnce(reader, main, { things })).status.network, 'grey, [redacted]');
  t.is((await runOnce(reader, main)).status.network, 'undefined, [redacted]');
});

const specs = [1, 2].map((size) => ({ size, tag: 'a' }));

test('checkDriver passes a sound driver, and leaves nothing', async (t) => {
  const cloud = new Cloud(100);
  const { ask, driver } = driverFor(cloud);
  const list = (call) => ask({ verb: 'list' }, call);
  const held = await checkDriver(defineExternal({ ...driver, list, grace: 200 }), { specs });
  t.true(held.includes('list gives what observe does') && held.length > 10);
  t.deepEqual(cloud.things, []);
});

for (const [fault, [change, message]] of Object.entries({
  'takes an error for an absence': [
    ({ observe }) => ({ observe: (...args) => observe(...args).catch(() => undefined) }),
    /observe throws if it cannot ask/,
  ],
  'has a clock in its answer': [
    ({ observe }) => ({ observe: (...args) => observe(...args).then((it) => it && { ...it, now: Date.now() }) }),
    /observe gives the same/,
  ],
  'finds nothing': [() => ({ find: () => [] }), /find gives a new thing/],
  'finds everything': [
    (_, cloud) => ({ find: () => cloud.things.map(({ id }) => id) }),
    /nothing but what has the key/,
  ],
  'updates nothing': [() => ({ update() {} }), /matches its spec after update/],
  'lists in another form': [
    (_, cloud) => ({ list: () => cloud.things.map((state) => ({ id: state.id, state })) }),
    /list gives what observe does/,
  ],
  'has a silent watch': [() => ({ async *watch() {} }), /watch gives the id/],
  'cannot delete twice': [
    (driver, cloud) => ({
      delete: (...args) => (cloud.things.length ? driver.delete(...args) : Promise.reject(new Error('404'))),
    }),
    /delete of a thing that is gone throws: 404/,
  ],
  'would claim an id that is taken': [
    () => ({ find: undefined, id: (_, { key }) => key }),
    /create of an id that is taken/,
  ],
})) {
  test(`checkDriver fails a driver that ${fault}`, async (t) => {
    const cloud = new Cloud(0);
    const { driver } = driverFor(cloud);
    const kind = defineExternal({ ...driver, grace: 0, ...change(driver, cloud) });
    await t.throwsAsync(checkDriver(kind, { specs, timeout: 0 }), { message });
    t.deepEqual(cloud.things, []);
  });
}

test('a record opens only under its own key and name, and no change to it keeps its seal', (t) => {
  const entry = fc.record(
    {
      kind: fc.string(),
      name: fc.string(),
      id: fc.string(),
      salt: fc.string(),
      since: fc.string(),
      phase: fc.constant('seen'),
    },
    { noNullPrototype: true },
  );
  const holds = (things, key, field) => {
    const text = formatRecord('owner', { revision: 3, things }, 'key');
    t.deepEqual(parseRecord(text, 'owner', 'key'), { revision: 3, things });
    t.deepEqual(parseRecord(text, 'a copy', 'key').things, []);
    t.true(parseRecord(text, 'owner', `${key}!`).things.every(({ unproven }) => unproven));
    const forged = JSON.parse(text);
    forged.things[0][field] = `${forged.things[0][field]}!`;
    t.true(parseRecord(JSON.stringify(forged), 'owner', 'key').things.every(({ unproven }) => unproven));
  };
  const field = fc.constantFrom('kind', 'name', 'id', 'salt', 'credentials');
  fc.assert(fc.property(fc.array(entry, { minLength: 1 }), fc.string(), field, holds), { seed: 1 });
  t.is(digestOf('key', { a: 1, b: { c: 2, d: undefined } }), digestOf('key', { b: { c: 2 }, a: 1 }));
  t.not(digestOf('key', { a: [['b', 1]] }), digestOf('key', { a: { b: 1 } }));
});

test('however shards are held and moved, replicas together keep to the rate', (t) => {
  const holds = (perSecond, shardCount, moves) => {
    const holders = Array.from({ length: shardCount }, (_, shard) => ({ replica: shard % 3, since: 0 }));
    const pacerOf = (replica) =>
      new Pacer(perSecond, {
        shardCount,
        heldSince: (shard) => (holders[shard].replica === replica ? holders[shard].since : undefined),
      });
    const pacers = [0, 1, 2].map(pacerOf);
    const calls = [];
    let now = 1_800_000_000_000;
    for (const [pause, shard, replica] of moves) {
      now += pause;
      for (const pacer of pacers) while (!pacer.take(now)) calls.push(now);
      holders[shard % shardCount] = { replica, since: now };
    }
    const most = Math.max(1, Math.floor(perSecond));
    // What is left of the 1.2 s is for the way to the service.
    return calls.every((time, index) => index < most || time - calls[index - most] >= 1149);
  };
  const move = fc.tuple(fc.integer({ min: 0, max: 120 }), fc.nat(), fc.integer({ min: 0, max: 2 }));
  const rate = fc.double({ min: 0.5, max: 300, noNaN: true });
  t.notThrows(() =>
    fc.assert(
      fc.property(rate, fc.integer({ min: 1, max: 64 }), fc.array(move, { minLength: 100, maxLength: 200 }), holds),
      { seed: 1 },
    ),
  );
});
