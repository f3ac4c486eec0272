import test from 'ava';
import { startCluster } from 'kube-troupe/testing';
import { faults } from './faults.js';
import { differences, lateWrites, neededDeletes, writesSince } from './judge.js';
import { runChaos } from './run.js';

test('the judge finds nothing after every fault has struck once', async (t) => {
  const cluster = await startCluster();
  t.teardown(() => cluster.stop());
  const report = await runChaos(cluster, { seed: 1, minutes: 0, together: 3, say: t.log });
  t.deepEqual(report.offences, []);
  t.is(report.faults, Object.keys(faults).length);
  t.true(report.moves > 0 && report.writes > 100, 'shards moved while there was work to do');
});

test('the judge knows each kind of offence', (t) => {
  const write = { verb: 'patch', resource: 'configmaps', name: 'varying0-1', member: 'm', shard: 1, code: 200 };
  const newer = { ...write, epoch: 2, received: 10, completed: 20 };
  const older = { ...write, epoch: 1, received: 21, completed: 22 };
  const innocent = [{ received: 19 }, { code: 403 }, { shard: 2 }, { dryRun: true }].map((it) => ({ ...older, ...it }));
  t.is(lateWrites([newer, older, ...innocent]).length, 1);
  t.is(writesSince([newer, older], 20).length, 1);
  t.is(
    neededDeletes(['varying0-0', 'varying0-1', 'growing1-3'].map((name) => ({ ...write, verb: 'delete', name })))
      .length,
    2,
  );

  const mirror = { metadata: { name: 'a', generation: 1 }, spec: { value: 'new', copies: 2 } };
  const copies = ['a-0', 'a-2'].map((name) => ({ metadata: { name }, data: { value: 'old' } }));
  t.deepEqual(differences([mirror], copies), [
    'a is not ready',
    'a-0 holds old and not new',
    'a-1 holds undefined and not new',
    'a-2 is not declared',
  ]);
});
