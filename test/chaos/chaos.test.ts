import test from 'ava';
import { startCluster } from 'kube-troupe/testing';
import { Cloud } from '../support/cloud.js';
import { faults } from './faults.js';
import * as judge from './judge.js';
import { judgeMembers } from './member-judge.js';
import { runChaos } from './run.js';

test('the judge finds nothing after every fault has struck once', async (t) => {
  const cluster = await startCluster();
  t.teardown(() => cluster.stop());
  const report = await runChaos(cluster, { seed: 1, minutes: 0, together: 3, say: t.log });
  t.deepEqual(report.offences, []);
  t.deepEqual(report.struck.toSorted(), Object.keys(faults).sort());
  t.true(report.refused.list > 0, 'the tenure list refused stale writes');
  t.true(report.moves > 0 && report.remade > 0 && report.calls > 0);
  for (const [what, count] of Object.entries(report.charts)) t.true(count > 0, `charts' ${what}`);
  for (const [what, count] of Object.entries(report.things)) t.true(count > 0, `outside things: ${what}`);
  t.true(report.writes.configmaps > 100, 'shards moved while there was work to do');
  for (const resource of ['secrets', 'serviceaccounts', 'daemonsets', 'clusterroles', 'entries']) {
    t.true(report.writes[resource] > 0, resource);
  }
});

const write = { verb: 'patch', resource: 'configmaps', name: 'a', user: 'u', member: 'm', shard: 1, code: 200 };
const newer = { ...write, epoch: 2, received: 10, completed: 20 };
const older = { ...write, epoch: 1, received: 21, completed: 22 };

test('the judge knows each offence in the audit log', (t) => {
  const innocent = [{ received: 19 }, { code: 403 }, { shard: 2 }, { dryRun: true }].map((it) => ({ ...older, ...it }));
  t.is(judge.lateWrites([newer, older, ...innocent]).length, 1);
  t.regex(judge.lateWrites([newer, older], [older.received - 5, older.received + 1])[0], /arrived 5 ms after/);
  t.is(judge.writesSince([newer, older], 20).length, 1);
  t.is(
    judge.namelessWrites([write, older, { ...write, user: 'admin' }, { ...write, resource: 'leases' }], 'u', 'g')
      .length,
    1,
  );
  const secrets = ['g-seal', 'other-seal'].map((name) => ({ ...write, resource: 'secrets', name }));
  t.is(judge.namelessWrites(secrets, 'u', 'g').length, 1);
  const deletes = ['a', 'b'].map((name) => ({ ...write, verb: 'delete', name }));
  t.is(judge.neededDeletes([write, ...deletes], ({ name }) => name === 'a').length, 1);
});

test('the judge counts a refusal only if the write was stale', (t) => {
  const unlisted = { code: 403, message: 'cannot impersonate resource "userextras/troupe.dev/tenure"' };
  const starting = { code: 403, message: 'cannot impersonate resource "serviceaccounts"' };
  const belowFloor = { code: 403, message: 'troupe.dev fence: …' };
  const stale = [unlisted, unlisted, starting, belowFloor, { code: 403, message: 'quota' }].map((it) => ({
    ...older,
    ...it,
  }));
  t.deepEqual(judge.refusals([newer, { ...newer, ...unlisted }, ...stale]), { list: 2, policy: 1, starting: 1 });
});

test('the judge blames a lost membership on one lost API server only if nothing else explains it', (t) => {
  const span = (victim, from, to) => ({ victim, from, to });
  const servers = [span(0, 100, 200), span(0, 400, 500), span(1, 450, 460)];
  const losses = [
    { member: 'during', seat: 0, at: 150 },
    { member: 'after', seat: 0, at: 205 },
    { member: 'long after', seat: 0, at: 211 },
    { member: 'struck', seat: 1, at: 125 },
    { member: 'recovered', seat: 1, at: 131 },
    { member: 'no server', seat: 0, at: 465 },
  ];
  const history = { seats: [span(1, 110, 120)], servers, losses };
  const { offences, exposures } = judgeMembers(
    history,
    { seats: 3, servers: 2, aftermath: 10 },
    { audit: [], serverThaws: [] },
  );
  t.deepEqual(
    offences.map((offence) => offence.split(' lost')[0]),
    ['during', 'after', 'recovered'],
  );
  t.is(exposures, 2);
});

test('the judge blames an overload only if the running servers were slow for most requests', (t) => {
  const history = { seats: [], servers: [{ victim: 0, from: 0, to: 9000 }], losses: [{ seat: 0, at: 5000 }] };
  const requests = (count, took, { verb = 'patch', received = 4000 } = {}) =>
    Array.from({ length: count }, () => ({ verb, received, completed: received + took }));
  const verdict = (audit, serverThaws = []) => {
    const { offences, overloads } = judgeMembers(
      history,
      { seats: 1, servers: 2, aftermath: 0 },
      { audit, serverThaws },
    );
    return [offences.length, overloads.length];
  };
  t.deepEqual(verdict([...requests(6, 501), ...requests(5, 10)]), [0, 1]);
  t.deepEqual(verdict([...requests(6, 501), ...requests(6, 500)]), [1, 0], 'half were quick');
  t.deepEqual(verdict(requests(9, 900)), [1, 0], 'too few');
  t.deepEqual(verdict(requests(10, 900, { verb: 'watch' })), [1, 0], 'watches');
  t.deepEqual(verdict(requests(10, 900, { received: 2000 })), [1, 0], 'long before');
  t.deepEqual(verdict(requests(10, 900, { received: 5001 })), [1, 0], 'afterwards');
  t.deepEqual(verdict(requests(10, 900), [4800]), [1, 0], 'inside the frozen server');
});

test('the judge knows each offence outside the audit log', (t) => {
  const call = (epoch, pid, at) => ({ name: 'a', epoch, pid, at });
  const calls = [call(1, 7, 0), call(2, 8, 10), call(1, 7, 20), call(1, 7, 110), call(1, 7, 5000)];
  t.is(judge.lateCalls(calls, [{ pid: 7, at: 100 }]).length, 2);
  t.is(judge.printedErrors(['warn', 'error', 'raw'].map((level) => ({ level, message: '' }))).length, 2);
  const states = ['off: no right', 'unproven: so only the policy checks writes', 'unproven: it cannot be tried'];
  t.is(judge.weakenedStamps(states.map((state) => ({ message: `the fence is ${state}` }))).length, 2);

  const status = { observedGeneration: 1, conditions: [{ type: 'Ready', status: 'True' }] };
  const owners = [{ generation: 1 }, { generation: 2 }, { generation: 1, deletionTimestamp: 'now' }];
  const named = owners.map((metadata, name) => ({ metadata: { ...metadata, name }, status }));
  t.deepEqual(judge.unfinished('Mirror', named, true), ['Mirror 1 is not ready', 'Mirror 2 is still being deleted']);
  const found = new Map(Object.entries({ a: 'old', c: 'old' }));
  t.deepEqual(judge.mismatches('Copy', Object.entries({ a: 'new', b: 'new' }), found), [
    'Copy a holds old and not new',
    'Copy b holds undefined and not new',
    'Copy c is not declared',
  ]);
});

test("the cloud's log shows a duplicate, a leak, a missing thing and a needless deletion", (t) => {
  const cloud = new Cloud(0);
  for (const tag of ['twice', 'twice', 'leaked', 'needed', 'unwanted']) cloud.handle({ verb: 'create', spec: { tag } });
  for (const id of ['net-4', 'net-5']) cloud.handle({ verb: 'delete', id });
  t.deepEqual(
    cloud.offences(['twice', 'needed'], (tag) => (tag === 'unwanted' ? 0 : Infinity)),
    ['twice was made twice', 'needed was deleted, and should have stayed', 'leaked has leaked', 'needed is missing'],
  );
  t.is(cloud.busiestSecond(), 7);
});
