import { once } from 'node:events';
import { createServer } from 'node:http';
import test from 'ava';
import { eventually, startCluster } from 'kube-troupe/testing';
import { connect } from 'nats';
import { installGroup } from './support/group.js';

let cluster, main, plain, outside, talk, mixed, natsProxy;

test.before(async () => {
  cluster = await startCluster();
  const install = (group, options) => installGroup(cluster, group, options);
  [main, plain, outside, talk, mixed] = await Promise.all([
    install('main', { lease: 8 }),
    install('plain', { lease: 4, shards: 4 }),
    install('outside', { lease: 4, shards: 4 }),
    install('talk', { lease: 10, shards: 4 }),
    install('mixed', { lease: 2, shards: 2 }),
  ]);
  natsProxy = await cluster.startNatsProxy();
  await Promise.all([main.start({ nats: natsProxy.url }), main.startMany(2), plain.startMany(3, { nats: false })]);
  await Promise.all([main.balanced(main.replicas), plain.balanced(plain.replicas)]);
  await main.fenceIs('proven', main.replicas);
  // Their test waits for twelve Lease durations, which can pass during the others.
  const controllers = new URL('fixtures/mirror-only.js', import.meta.url);
  await Promise.all([mixed.start({ wait: false }), mixed.start({ controllers, wait: false })]);
});
test.after.always(() => cluster?.stop());

const counts = (group) => Promise.all(group.replicas.map(async (replica) => (await group.shardsOf(replica)).length));
const acquired = (group, since) => group.logs(/^acquired shard/).filter((line) => !since.includes(line));

test.serial('a NATS restart and a NATS partition evict nobody', async (t) => {
  const before = await main.shards();
  const connections = main.logs(/^connected to NATS/).length;
  await cluster.nats.restart();
  await eventually(() => main.logs(/^connected to NATS/).length >= connections + 3);
  await main.renewals(main.replicas, 1);

  const challenges = () =>
    cluster.audit(
      (it) => it.verb === 'patch' && it.resource === 'leases' && it.name !== it.member && it.name.startsWith('main-'),
    );
  const earlier = (await challenges()).length;
  natsProxy.partition();
  await eventually(async () => (await challenges()).length > earlier);
  await main.renewals(main.replicas, 2);
  natsProxy.heal();
  t.deepEqual(main.logs(/evicted/), []);
  t.deepEqual(await main.shards(), before);
});

test.serial('three replicas hold 11, 11 and 10 shards, and when idle only renew and try the fence', async (t) => {
  t.deepEqual((await counts(main)).sort(), [10, 11, 11]);
  // A hand-off is followed by a few reads, and by short watches until the caches have caught up.
  const members = main.replicas.map(({ member }) => member);
  // A watch is replaced every 40 s or so.
  const isOwn = ({ member, verb }) => members.includes(member) && verb !== 'watch';
  const requests = await eventually(async () => {
    const before = (await cluster.audit(isOwn)).length;
    await main.renewals(main.replicas, 2);
    const since = (await cluster.audit(isOwn)).slice(before);
    return (
      since.every(({ name, member, resource, dryRun }) => name === member || (resource === 'fences' && dryRun)) && since
    );
  });
  const real = requests.filter(({ dryRun }) => !dryRun);
  t.deepEqual([...new Set(real.map(({ verb, resource }) => `${verb} ${resource}`))], ['patch leases']);
});

test.serial('a fourth takes 8 shards, no other moves, and the group next door notices nothing', async (t) => {
  const [before, nextDoor] = await Promise.all([main.shards(), plain.shards()]);
  const fourth = await main.start({ args: ['--shards', '5'] });
  const after = await main.balanced(main.replicas);
  const moved = after.filter(({ epoch }, shard) => epoch !== before[shard].epoch);
  t.deepEqual(
    moved.map(({ shard, holder, epoch }) => [holder, epoch - before[shard].epoch]),
    Array(8).fill([fourth.member, 1]),
  );
  t.deepEqual(await plain.shards(), nextDoor);
  t.like(main.logs(/is ignored/), [{ level: 'warn', message: 'the group has 32 shards, so --shards 5 is ignored' }]);
});

/** SIGSTOP past the Lease and SIGCONT, then SIGTERM, then SIGKILL, each with changes made meanwhile. */
async function survivesSignals(t, group, expected) {
  const [frozen, stopped, killed, ...rest] = group.replicas;
  const names = group.onePerShard();
  const verdictsOn = (member) => group.logs(RegExp(`^evicted ${member}`)).map(({ message }) => message.split(': ')[1]);
  await group.converges(names, 'first');

  // One whose renewal is overdue when the signal comes would be evicted for that instead.
  await group.renewals([frozen], 1);
  const former = frozen.member;
  frozen.kill('SIGSTOP');
  await group.converges(names, 'while frozen');
  t.deepEqual(await eventually(() => verdictsOn(former).length && verdictsOn(former)), [expected.frozen]);
  await eventually(async () => {
    const lease = await group.leaseOf({ member: former });
    return !lease || Date.now() > Date.parse(lease.spec.renewTime) + lease.spec.leaseDurationSeconds * 1000;
  });
  const written = await cluster.writes({ member: former });
  frozen.kill('SIGCONT');
  await eventually(() => frozen.member !== former);
  await group.balanced(group.replicas);
  await group.converges(names, 'after the thaw');
  const accepted = (writes) => writes.filter(({ code }) => code < 300);
  t.deepEqual(accepted(await cluster.writes({ member: former })), accepted(written));

  const takeovers = group.logs(/^acquired shard/);
  const [exit] = await Promise.all([stopped.stop(), group.converges(names, 'while stopping')]);
  await group.balanced([frozen, killed, ...rest]);
  t.is(exit.code, 0);
  t.falsy(await group.leaseOf(stopped));
  t.deepEqual(acquired(group, takeovers), [], 'a drained hand-off is no takeover');

  await group.renewals([killed], 1);
  killed.kill();
  await group.converges(names, 'after the kill');
  await group.balanced([frozen, ...rest]);
  t.deepEqual(await eventually(() => verdictsOn(killed.member).length && verdictsOn(killed.member)), [expected.killed]);
  t.deepEqual([...new Set(acquired(group, takeovers).map(({ reason }) => reason))], [expected.takeover]);
}

// Alone, because the other tests' replicas start all at once. A member that this keeps from renewing is rightly evicted.
test.serial(
  'with NATS, shards move before the Lease runs out, even with a subscriber to all of the group',
  async (t) => {
    const nats = await connect({ servers: cluster.natsUrl });
    t.teardown(() => nats.close());
    const everything = nats.subscribe('main.>', { callback() {} });
    await nats.flush();
    await survivesSignals(t, main, {
      frozen: 'it answers neither pings nor its Lease',
      killed: 'it left NATS and its Lease is silent',
      takeover: 'fenced',
    });
    t.true(everything.getReceived() > 0);
  },
);

test.serial('a member that died before anyone had heard it on NATS is evicted before its Lease runs out', async (t) => {
  const group = await installGroup(cluster, 'unheard', { lease: 600, shards: 2 });
  const first = await group.start();
  await group.balanced([first]);
  await first.kill();
  const second = await group.start();
  await group.balanced([second]);
  t.like(group.logs(/^evicted/), [{ message: `evicted ${first.member}: it answers neither pings nor its Lease` }]);
  await second.stop();
});

test('without NATS, shards move when the Lease runs out', async (t) => {
  await survivesSignals(t, plain, { frozen: 'its Lease ran out', killed: 'its Lease ran out', takeover: 'expired' });
});

test('an outside service never sees two calls at once for one object', async (t) => {
  const [open, lastCaller, overlaps] = [new Map(), new Map(), []];
  const service = createServer((request, response) => {
    const [, name, pid] = request.url.split('/');
    if (open.has(name)) overlaps.push(`${name}: ${open.get(name)} and ${pid}`);
    open.set(name, pid);
    lastCaller.set(name, Number(pid));
    response.on('close', () => open.delete(name));
    // Long calls, so that one is under way whenever a shard moves.
    setTimeout(() => response.end(), 400);
  });
  await once(service.listen(0, '127.0.0.1'), 'listening');
  t.teardown(() => (outside.stop(), service.close().closeAllConnections()));
  const names = outside.onePerShard('caller');
  const calledBy = (...replicas) =>
    eventually(() => {
      const callers = new Set(names.map((name) => lastCaller.get(name)));
      return callers.size === replicas.length && replicas.every(({ pid }) => callers.has(pid));
    });
  await outside.set(names, { value: '', call: `http://127.0.0.1:${service.address().port}` });
  const [first, second, third] = await Promise.all([outside.start({ proxy: true }), outside.start(), outside.start()]);
  await calledBy(first, second, third);
  await outside.fenceIs('proven', outside.replicas);

  // It goes on calling until its deadline, though it has been evicted and the fence is proven.
  first.proxy.partition();
  await calledBy(second, third);
  first.proxy.heal();
  await calledBy(first, second, third);
  await second.stop();
  await calledBy(first, third);
  third.kill();
  await calledBy(first);
  t.deepEqual(overlaps, []);
  t.true(outside.logs(/^acquired shard/).some(({ reason }) => reason === 'fenced'));
});

test('messages cross replicas and hand-offs, and a stalled new owner undoes nothing', async (t) => {
  const [staying, leaving] = await talk.startMany(2, { proxy: true });
  t.teardown(talk.stop);
  await talk.balanced(talk.replicas);
  const [sender] = (await talk.shardsOf(staying)).map((shard) => talk.nameIn(shard));
  const [receiver, changed] = (await talk.shardsOf(leaving)).map((shard) => talk.nameIn(shard));
  const shrunk = talk.nameIn((await talk.shardsOf(leaving))[0], 'mirror', 'shrunk');
  const status = async (name) => (await talk.read(name)).status ?? {};
  await talk.converges([receiver], 'listening');
  await talk.set([changed, shrunk], { value: 'old', copies: 2 });
  await talk.set([sender], { value: 'hello', tell: receiver });
  await eventually(async () => (await status(receiver)).heard === 'hello');
  t.is(await eventually(async () => (await status(sender)).answeredBy), leaving.pid);

  // The next owner sees the children change, but not the reason for it.
  const deliver = staying.proxy.stallWatches({ resource: 'mirrors' });
  const unseen = [
    ...(await talk.set([changed], { value: 'new', copies: 3 })),
    ...(await talk.set([shrunk], { value: 'old', copies: 1 })),
  ].map(({ metadata }) => metadata);
  for (const ref of unseen) await cluster.waitForState('mirror', ref, 'ready', { group: 'talk' });

  const claims = staying.proxy.hold({ verb: 'update', resource: 'leases' });
  await leaving.stop();
  const idle = cluster.statuses({ name: sender }, { group: 'talk' }).at(-1);
  const poked = cluster.poke('mirror', { namespace: talk.namespace, name: sender }, { group: 'talk' });
  await cluster.waitForState('mirror', idle, 'syncing', { group: 'talk', after: idle });
  await claims.release();
  t.like(await poked, { state: 'ready' }, 'the run that began while nobody held the shard did not fail');
  await eventually(async () => (await status(sender)).answeredBy === staying.pid);

  for (const ref of unseen) {
    await cluster.poke('mirror', ref, { group: 'talk' });
    await cluster.waitForState('mirror', ref, 'ready', { group: 'talk' });
  }
  deliver();
  const undone = await cluster.writes(
    (it) =>
      it.member === staying.member && [changed, shrunk].includes(it.name.split('-')[0]) && it.resource === 'configmaps',
  );
  t.deepEqual(undone, []);
});

test('members that differ for longer than a rollout are reported', async (t) => {
  t.teardown(mixed.stop);
  const { message } = await eventually(() => mixed.logs(/^members differ/)[0], { timeout: 120_000 });
  t.regex(message, RegExp(`[:;] caller,mirror in ${mixed.namespace}`));
  t.regex(message, RegExp(`[:;] mirror in ${mixed.namespace}`));
});
