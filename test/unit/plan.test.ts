import test from 'ava';
import fc from 'fast-check';
import { ownerIdOf, shardOf } from '../../src/api/identity.js';
import { plan } from '../../src/leader/shards/plan.js';

const count = (holders, member) => holders.filter((holder) => holder === member).length;
const names = (n) => Array.from({ length: n }, (_, i) => `m${i}`);
const groups = fc.tuple(
  fc.subarray(names(12), { minLength: 1 }),
  fc.array(fc.constantFrom(undefined, ...names(12)), { minLength: 1, maxLength: 64, size: 'max' }),
);
const holds = (t, ...args) => t.notThrows(() => fc.assert(fc.property(...args), { seed: 2, numRuns: 1000 }));

test('three members get 11, 11 and 10, and a fourth takes 8 with no other move', (t) => {
  const three = plan(names(3), Array(32).fill(undefined));
  t.deepEqual(
    names(3).map((member) => count(three, member)),
    [11, 11, 10],
  );
  const four = plan(names(4), three);
  t.deepEqual(
    four.filter((to, shard) => to !== three[shard]),
    Array(8).fill('m3'),
  );
  t.deepEqual(plan([], three), Array(32).fill(undefined));
});

test('a plan is balanced, has the fewest moves, and ignores the order of members', (t) => {
  holds(t, groups, ([members, holders]) => {
    const planned = plan(members, holders);
    const counts = members.map((member) => count(planned, member));
    const share = Math.floor(holders.length / members.length);
    const held = members.map((member) => count(holders, member));
    const mostKept =
      held.reduce((sum, n) => sum + Math.min(n, share), 0) +
      Math.min(holders.length % members.length, held.filter((n) => n > share).length);
    return (
      planned.every((to) => members.includes(to)) &&
      Math.max(...counts) - Math.min(...counts) <= 1 &&
      planned.filter((to, shard) => to === holders[shard]).length === mostKept &&
      plan(members.toReversed(), holders).join() === planned.join()
    );
  });
});

test('a plan does not change while it is carried out', (t) => {
  holds(t, groups, fc.infiniteStream(fc.nat(2)), ([members, holders], progress) => {
    const planned = plan(members, holders);
    const partly = holders.map((holder, shard) =>
      holder === planned[shard] ? holder : [holder, undefined, planned[shard]][progress.next().value],
    );
    return plan(members, partly).join() === planned.join();
  });
});

test('the hashes that clusters store do not change', (t) => {
  t.is(shardOf('secret-sync', { name: 'registry' }, 32), 23);
  t.is(
    ownerIdOf('fluent-bit', { group: 'fluentbit.fluent.io', kind: 'FluentBit' }, { namespace: 'logs', name: 'edge' }),
    '71404b7e0c1f7611eb1afc3d3dad09e5',
  );
});
