import { setImmediate } from 'node:timers/promises';
import test from 'ava';
import { Heartbeat } from '../../src/leader/members/heartbeat.js';
import { pause, systemClock } from '../../src/leader/ports.js';
import { Timeline } from '../simulation/clock.js';
import { simulate, World } from '../simulation/world.js';
import { sized } from '../support/soak.js';

const SCHEDULES = Number(process.env.SCHEDULES ?? sized(1000, 15_000));

async function firstViolation(flaw, drift?) {
  for (let seed = 1; seed <= 500; seed++) {
    const [violation] = (await simulate({ seed, flaw, drift })).violations;
    if (violation) return violation;
  }
  return 'none';
}

async function settledGroup(replicas, shards) {
  const world = new World({ seed: 1, shards });
  const group = Array.from({ length: replicas }, () => world.start());
  await world.time.advance(5000);
  return { world, time: world.time, group };
}

test.serial('a shard never has two owners, and the group comes to rest in balance', async (t) => {
  let fencedTakeovers = 0;
  for (let seed = 1; seed <= SCHEDULES; seed++) {
    const world = await simulate({ seed });
    t.deepEqual(world.violations, [], `seed ${seed}`);
    fencedTakeovers += world.fencedTakeovers;
  }
  t.true(fencedTakeovers > SCHEDULES / 10, 'the schedules must take shards from owners that still run');
});

test.serial('the same holds for up to 100 replicas', async (t) => {
  for (const [replicas, shards] of [
    [10, 32],
    [40, 32],
    [100, 128],
  ]) {
    t.deepEqual((await simulate({ seed: replicas, replicas, shards, faults: 10 })).violations, []);
  }
});

test.serial('the simulation catches a fence that only claims to work', async (t) => {
  const flaw = ({ fence }) => {
    const raise = fence.raise.bind(fence);
    fence.raise = async (tenure) => (raise(tenure), 'tenure');
  };
  t.regex(await firstViolation(flaw), /two owners/);
});

test.serial('the simulation catches a tenure list that is rebuilt without asking the Leases', async (t) => {
  const flaw = ({ fenceApi }) => fenceApi && (fenceApi.leasedEpochs = async () => new Map());
  t.regex(await firstViolation(flaw), /is listed again/);
});

test.serial('the simulation catches a replica that believes a starting API server', async (t) => {
  const flaw = ({ fenceApi }) => fenceApi && (fenceApi.serverReady = async () => true);
  t.regex(await firstViolation(flaw), /took the stamps off/);
});

test.serial("the simulation catches clocks that drift by more than the deadline's margin", async (t) => {
  t.regex(await firstViolation(undefined, 0.4), /two owners/);
});

test.serial('the simulation catches an owner that does not wait for the last Lease', async (t) => {
  t.regex(await firstViolation(({ roster }) => (roster.safeAt = () => 0)), /two owners/);
});

test.serial('the simulation catches members that never evict', async (t) => {
  t.regex(
    await firstViolation(({ member }) => (member.options.leases.evict = async () => false)),
    /never came to rest/,
  );
});

test.serial("a dead member's last renewal, seen late, is no answer to a challenge", async (t) => {
  const { world, time, group } = await settledGroup(2, 4);
  const [witness, victim] = group;
  witness.until.stalled = time.now + 5000;
  await time.advance(2500);
  world.kill(victim);
  world.suspect(victim);
  await time.advance(500);
  t.true(world.leases.get(victim.member.id).record.evicted);
});

test.serial('a member that is busy joining is not evicted on suspicion', async (t) => {
  const { world, time } = await settledGroup(1, 4);
  const joiner = world.start();
  joiner.member.warmUp = () => new Promise(() => {});
  await time.advance(1000);
  joiner.until.paused = time.now + 2000;
  world.suspect(joiner);
  await time.advance(1500);
  t.like(world.leases.get(joiner.member.id).record, { phase: 'joining', fence: 'proven', evicted: false });
});

test.serial(
  'a shard moves once when newcomers are ready one after another, and one that hangs delays it little',
  async (t) => {
    const { world, time } = await settledGroup(1, 12);
    const join = (milliseconds) => {
      const { member, clock } = world.start();
      member.warmUp = () => pause(clock, milliseconds);
      return member;
    };
    const epochs = () => world.running.reduce((sum, tenures) => sum + [...tenures.keys()][0].epoch, 0);
    const before = epochs();
    const newcomers = [1000, 4000, 7000].map(join);
    await time.advance(9000);
    t.true(newcomers.every(({ settled }) => settled));
    t.is(epochs() - before, 9);

    const [quick] = [1000, 3_600_000].map(join);
    await time.advance(15_000);
    t.true(quick.settled);
  },
);

test.serial('shards that a member cannot take are rescued, and then stay put', async (t) => {
  const { world, time } = await settledGroup(2, 12);
  world.start().until.refusedShards = Infinity;
  await time.advance(15_000);
  const before = world.shardWrites;
  t.true(world.running.every((tenures) => tenures.size === 1));
  await time.advance(40_000);
  t.is(world.shardWrites, before);
});

test.serial('a member that can renew its Lease but not release its shards still leaves', async (t) => {
  const { world, time, group } = await settledGroup(2, 4);
  const { member, until } = group[0];
  until.refusedShards = Infinity;
  let hasLeft = false;
  void member.stop().then(() => (hasLeft = true));
  await time.advance(6000);
  t.true(hasLeft);
  await time.advance(15_000);
  t.deepEqual(
    world.running.map((tenures) => [...tenures.keys()].map(({ terms }) => terms.member)),
    Array(4).fill([group[1].member.id]),
  );
  t.deepEqual(world.violations, []);
});

test.serial('a member that asks whether it still is one takes no older renewal for the answer', async (t) => {
  const clock = { ...systemClock, now: () => time, setTimeout() {} };
  let time = 0;
  const replies = [];
  const duties = { renew: () => new Promise((resolve) => replies.push(resolve)), lost() {} };
  const heartbeat = new Heartbeat(clock, 10_000, time, duties, console);
  const isAnswered = (asked) => Promise.race([asked.then(() => true), setImmediate(false)]);
  heartbeat.renewNow();
  time = 3000;
  const first = heartbeat.confirm();
  replies[0](true);
  t.false(await isAnswered(first));
  replies[1](true);
  t.true(await isAnswered(first));

  const second = heartbeat.confirm();
  replies[2](false);
  t.true((await isAnswered(second)) && (await isAnswered(heartbeat.confirm())));
  t.is(heartbeat.deadline, -Infinity);
});

/** How often a member tries to renew before it asks to be evicted, and when it asks. */
async function search(duration, renew) {
  const time = new Timeline();
  const clock = {
    now: () => time.now,
    setTimeout: (run, delay) => time.after(delay, run),
    clearTimeout: (timer) => timer && (timer.run = undefined),
  };
  let tries = 0;
  const duties = { renew: () => (tries++, renew()), reconnect() {}, lost() {} };
  const heartbeat = new Heartbeat(clock, duration, time.now, duties, { debug() {} });
  while (!heartbeat.stuck) await time.advance(1);
  const found = { tries, time: time.now };
  await time.advance(duration);
  return { ...found, later: tries - found.tries };
}

test.serial(
  'a member that is turned away tries many connections before it asks to be evicted, and few after',
  async (t) => {
    const refused = () => Promise.reject(new Error('refused'));
    t.deepEqual(await search(10_000, refused), { tries: 18, time: 3301, later: 10 });
    t.deepEqual(await search(4000, refused), { tries: 18, time: 2101, later: 6 });
  },
);

test.serial(
  'a short Lease leaves a member no fewer tries for another API server before it asks to be evicted',
  async (t) => {
    const unanswered = () => new Promise(() => {});
    t.like(await search(10_000, unanswered), { tries: 3, time: 3301 });
    t.like(await search(4000, unanswered), { tries: 5, time: 2101 });
  },
);
