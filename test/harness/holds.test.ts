/** When strikes hold an object back, and when they are taken away. */
import test from 'ava';
import { World } from './world.js';
import { Lease } from '../../src/index.js';
import { Informer } from '../../src/kube/cache/informer.js';
import { StrikeHolds } from '../../src/runtime/blockers/holds.js';
import { blockerId, parseStrike, strikeLease } from '../../src/runtime/blockers/strike.js';

const MINUTE = 60_000;
const namespace = 'troupe-system';
const OBJECT = { controller: 'thing', key: 'home/a', uid: 'uid-a', generation: 1 };

/** The holds of the member `me`. `before` makes the Leases that it finds at its start. */
async function startHolds(t, before = (_it) => {}) {
  const world = await World.create();
  const put = ({ metadata, spec }) =>
    world.storage.set({ apiVersion: Lease.apiVersion, kind: 'Lease', metadata: { ...metadata, namespace }, spec });
  const member = (name, holderIdentity) =>
    put({ metadata: { name, labels: { 'troupe.dev/role': 'member' } }, spec: { holderIdentity } });
  const it = Object.assign(world, {
    changes: [],
    warnings: [],
    gone: false,
    generation: 1,
    join: (name) => member(name, name),
    evict: (name) => member(name, ''),
    strike: (name, object = OBJECT) => put(strikeLease('troupe', { ...object, member: name })),
    struck: () => world.storage.list(Lease).flatMap((lease) => parseStrike(lease)?.member ?? []),
  });
  it.join('me');
  before(it);
  const client = world.network.client();
  const log = { debug() {}, info() {}, warn: (message) => it.warnings.push(message) };
  const leases = new Informer({ kind: Lease, namespace, client, stream: client, log });
  const reason = () => holds.reasonFor(OBJECT.controller, OBJECT.uid);
  const holds = new StrikeHolds({
    client,
    namespace,
    log,
    replicaId: () => 'me',
    onChange: ({ key }) => it.changes.push(`${key} ${reason() ? 'held' : 'let go'}`),
    knowsGone: () => it.gone,
    generationOf: () => it.generation,
  });
  leases.start();
  t.teardown(() => leases.stop());
  await world.finish(leases.settled);
  holds.follow(leases);
  return Object.assign(it, { holds, reason });
}

const twoLost = (it) => ['one', 'two'].forEach((name) => it.strike(name));

test.serial('an object is held back once two of the members that it blocked are lost', async (t) => {
  const it = await startHolds(t);
  for (const name of ['one', 'two']) it.join(name);
  twoLost(it);
  it.evict('one');
  await it.pass(1000);
  t.is(it.reason(), undefined);
  it.evict('two');
  await it.pass(1000);
  t.deepEqual(it.changes, ['home/a held']);
  t.true(it.reason().endsWith(`-n ${namespace} delete leases -l troupe.dev/blocker=${blockerId('thing', 'uid-a')}`));
});

test.serial('strikes against other objects, or under other controllers, do not add up', async (t) => {
  const it = await startHolds(t);
  it.strike('one');
  it.strike('two', { ...OBJECT, uid: 'a namesake' });
  it.strike('three', { ...OBJECT, controller: 'other' });
  await it.pass(1000);
  t.is(it.struck().length, 3);
  t.deepEqual(it.changes, []);
});

test.serial('a new replica finds the hold, which lasts until the strikes are deleted', async (t) => {
  const it = await startHolds(t, twoLost);
  t.truthy(it.reason());
  await it.pass(120 * MINUTE);
  t.truthy(it.reason());
  for (const lease of it.storage.list(Lease).filter(parseStrike)) it.storage.delete(Lease, lease.metadata);
  await it.pass(1000);
  t.deepEqual(it.changes, ['home/a held', 'home/a let go']);
});

test.serial('forgiving leaves one strike, so the next lost member brings the hold back', async (t) => {
  const it = await startHolds(t, twoLost);
  it.strike('three');
  await it.pass(1000);
  it.holds.forgive(OBJECT.controller, OBJECT.uid);
  await it.pass(1000);
  t.is(it.struck().length, 1);
  it.strike('four');
  await it.pass(1000);
  t.deepEqual(it.changes, ['home/a held', 'home/a let go', 'home/a held']);
});

test.serial('an edit that no actor heard of gives one more try, and only one', async (t) => {
  const it = await startHolds(t, twoLost);
  it.generation = 2;
  it.network.fail({ verb: 'delete' }, 403, 1);
  await it.pass(MINUTE);
  t.is(it.struck().length, 1);
  it.strike('three', { ...OBJECT, generation: 2 });
  await it.pass(MINUTE);
  t.deepEqual(it.changes, ['home/a held', 'home/a let go', 'home/a held']);
});

test.serial('a hold stays if the generation of the object, or of a strike, is not known', async (t) => {
  const it = await startHolds(t, twoLost);
  it.generation = undefined;
  await it.pass(MINUTE);
  it.strike('three', { ...OBJECT, generation: undefined });
  await it.pass(1000);
  it.generation = 2;
  await it.pass(MINUTE);
  t.deepEqual(it.changes, ['home/a held']);
});

test.serial('a member withdraws the strike that it survived, and a lone one lapses after an hour', async (t) => {
  const it = await startHolds(t);
  it.strike('lost');
  it.strike('me');
  await it.pass(MINUTE);
  t.deepEqual(it.struck(), ['lost']);
  await it.pass(58 * MINUTE);
  t.deepEqual(it.struck(), ['lost']);
  await it.pass(2 * MINUTE);
  t.deepEqual(it.struck(), []);
});

test.serial('a member that was evicted, unseen by its watch, keeps its strike', async (t) => {
  const it = await startHolds(t, ({ strike }) => strike('me'));
  it.network.stall({ resource: 'leases' });
  it.evict('me');
  await it.pass(MINUTE);
  t.deepEqual(it.struck(), ['me']);
});

test.serial('a member that leaves in good order takes its strike with it', async (t) => {
  const it = await startHolds(t, ({ strike }) => strike('me'));
  await it.finish(it.holds.stop());
  t.deepEqual(it.struck(), []);
});

test.serial('the strikes against an object that is gone are deleted, even after a refusal', async (t) => {
  const it = await startHolds(t, twoLost);
  it.network.fail({ verb: 'delete' }, 403, 1);
  it.gone = true;
  await it.pass(MINUTE);
  t.deepEqual(it.struck(), []);
  t.regex(it.warnings.join(), /^could not delete the Lease troupe-blocker-/);
});
