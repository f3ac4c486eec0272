import test from 'ava';
import { ClusterRole, ConfigMap, Lease, ValidatingAdmissionPolicy } from 'kube-troupe';
import { eventually, isWrite, startCluster } from 'kube-troupe/testing';
import { fenceHeaders } from '../src/leader/fence/policy.js';
import { KubeClient } from '../src/kube/client/client.js';
import { weakenedStamps } from './chaos/judge.js';
import { installGroup, releaseAfterTakeover } from './support/group.js';
import { sized } from './support/soak.js';
import { startTroupe } from './support/troupe-command.js';

const UNLISTED = /cannot impersonate resource \S+userextras\/troupe.dev\/tenure/;

let cluster;

test.before(async () => void (cluster = await startCluster()));
test.after.always(() => cluster?.stop());

test.serial(
  'the fence is on by default, falls back to Lease expiry when removed, and works when reinstalled',
  async (t) => {
    const group = await installGroup(cluster, 'fenced', { lease: 4, shards: 3 });
    t.teardown(group.stop);
    const [survivor, first, second] = await group.startMany(3, { proxy: true });
    await group.fenceIs('proven', group.replicas);
    await group.balanced(group.replicas);
    const takeovers = () => group.logs(/^acquired shard/).map(({ reason }) => reason);

    const parts = ['validatingadmissionpolicy', 'validatingadmissionpolicybinding'].map((it) => `${it}/fenced-fence`);
    await cluster.kubectl('delete', ...parts, 'crd/fences.troupe.dev');
    await group.fenceIs('unproven', group.replicas);
    t.truthy(group.logs(/^the fence is unproven: it is not installed/).length);
    const earlier = takeovers().length;
    first.kill();
    await group.converges(group.onePerShard(), 'unfenced');
    t.deepEqual(takeovers().slice(earlier), ['expired']);
    t.regex(group.logs(RegExp(`^evicted ${first.member}`))[0].message, /its Lease ran out/);

    await group.install();
    await group.fenceIs('proven', [survivor, second]);
    const { answer, late } = await releaseAfterTakeover(group, second);
    t.is(answer.code, 403);
    t.regex(answer.body, UNLISTED);
    t.deepEqual(late, []);
    t.true(survivor.logs.some(({ reason }) => reason === 'fenced'));
  },
);

/** Sends requests with the group's own token and any headers. */
async function asGroup(t, { group }) {
  const kubeconfig = await cluster.kubeconfigFor({ namespace: 'troupe-system', name: group });
  const client = await KubeClient.load({ kubeconfig });
  t.teardown(() => client.close());
  return (request, headers = {}) => client.request({ ...request, gate: { headers, check() {}, uncertain() {} } });
}

test.serial('the tenure list survives an apply, is rebuilt when emptied, and says when it is defeated', async (t) => {
  const group = await installGroup(cluster, 'listed', { lease: 4, shards: 2 });
  t.teardown(group.stop);
  await (await group.start()).stop();
  const replica = await group.start();
  const list = { name: 'listed-tenures' };
  const entries = async () => (await cluster.get(ClusterRole, list)).rules?.[0]?.resourceNames;
  const status = async (...args) => (await startTroupe(['status', '--group', 'listed', ...args]).done).stdout;
  await group.converges(group.onePerShard(), 'first');
  await group.fenceIs('proven', [replica]);
  const present = ['probe.1', ...(await group.shards()).map(({ shard, epoch }) => `${shard}.${epoch}`)];
  t.deepEqual(await entries(), present);

  const edits = () => cluster.audit({ verb: 'patch', name: list.name, member: replica.member });
  const before = await edits();
  await group.install();
  t.deepEqual([await entries(), await edits()], [present, before]);

  const everyValue = { ...(await cluster.get(ClusterRole, list)).rules[0], resourceNames: [] };
  for (const rules of [[], [everyValue]]) {
    await cluster.patch(ClusterRole, list, { rules });
    await group.converges(group.onePerShard(), `with ${rules.length} rules`);
    t.deepEqual(await eventually(entries), present);
  }
  t.deepEqual(group.logs(/failed/), [], 'a refusal that passes fails no run');

  const roleRef = { apiGroup: 'rbac.authorization.k8s.io', kind: 'ClusterRole', name: 'listed-fence' };
  const subjects = [{ kind: 'ServiceAccount', name: 'listed', namespace: 'troupe-system' }];
  await cluster.apply({
    apiVersion: `${roleRef.apiGroup}/v1`,
    kind: 'ClusterRoleBinding',
    metadata: { name: 'generous' },
    roleRef,
    subjects,
  });
  await eventually(async () => /generous/.test(await group.note(replica, 'fence-problem')));
  t.is(await group.fenceGauge(replica), 0);
  for (const source of [
    ['--kubeconfig', cluster.kubeconfig],
    ['--nats', cluster.natsUrl],
  ]) {
    t.regex(await status(...source), /The fence is unproven: something else allows every tenure .*"generous"/);
  }
  await cluster.kubectl('delete', 'clusterrolebinding', 'generous');
  await group.fenceIs('proven', [replica]);
  t.is(await group.fenceGauge(replica), 1);
});

test('one starting server behind a balancer does not take the tenure off writes, and a lasting refusal does', async (t) => {
  const group = await installGroup(cluster, 'balanced', { shards: 2 });
  t.teardown(group.stop);
  const [staying, leaving] = await group.startMany(2, { proxy: true });
  await group.fenceIs('proven', [staying, leaving]);
  await group.balanced([staying, leaving]);
  await group.converges(group.onePerShard(), 'first');
  const listEdits = { verb: 'patch', resource: 'clusterroles' };
  const refusals = staying.proxy.reply(listEdits, { code: 403 }, { times: 3 });
  await leaving.stop();
  await group.converges(group.onePerShard(), 'second');
  t.is(refusals.caught.length, 3);
  t.deepEqual(weakenedStamps(staying.logs), []);

  staying.proxy.reply(listEdits, { code: 403 });
  const joining = await group.start();
  await group.balanced([staying, joining]);
  await joining.stop();
  await group.converges(group.onePerShard(), 'third');
  t.regex(weakenedStamps(staying.logs)[0], /its tenure list cannot be written/);
});

test("the group cannot edit its tenure list, and the list's keeper can grant nothing else", async (t) => {
  const group = await installGroup(cluster, 'kept', { shards: 1 });
  const send = await asGroup(t, group);
  const keeper = { 'impersonate-user': 'system:serviceaccount:troupe-system:kept.fence' };
  const edit = (name, rule, headers) => {
    const path = `/apis/rbac.authorization.k8s.io/v1/clusterroles/${name}`;
    return send(
      { method: 'PATCH', path, contentType: 'application/merge-patch+json', body: { rules: [rule] } },
      headers,
    );
  };
  const tenure = {
    apiGroups: ['authentication.k8s.io'],
    resources: ['userextras/troupe.dev/tenure'],
    verbs: ['impersonate'],
  };
  await eventually(() => edit('kept-tenures', { ...tenure, resourceNames: ['0.1'] }, keeper));
  await t.throwsAsync(edit('kept-tenures', { ...tenure, resourceNames: ['0.1'] }, {}), { message: /cannot patch/ });
  await t.throwsAsync(edit('kept-operator', tenure, keeper), { message: /cannot patch/ });
  const secrets = { apiGroups: [''], resources: ['secrets'], verbs: ['get'] };
  await t.throwsAsync(edit('kept-tenures', secrets, keeper), { message: /not currently held/ });
});

test('the policy sees only what the group writes, and what it does not see is not counted as fenced', async (t) => {
  const group = await installGroup(cluster, 'narrow', { lease: 4, shards: 2 });
  t.teardown(group.stop);
  const policy = { name: 'narrow-fence' };
  const rules = (await cluster.get(ValidatingAdmissionPolicy, policy)).spec.matchConstraints.resourceRules;
  t.deepEqual(
    rules
      .flatMap(({ resources }) => resources)
      .filter((it) => it !== 'mirrors')
      .sort(),
    ['configmaps', 'events', 'fences', 'mirrors/status'],
  );

  // With no list either, nothing checks the group's ConfigMaps.
  await cluster.delete(ClusterRole, { name: 'narrow-tenures' });
  const resourceRules = rules.filter(({ resources }) => resources[0] !== 'configmaps');
  await cluster.patch(ValidatingAdmissionPolicy, policy, { spec: { matchConstraints: { resourceRules } } });
  const [victim, survivor] = await group.startMany(2);
  await group.balanced(group.replicas);
  await group.fenceIs('unproven', group.replicas);
  const name = group.nameIn((await group.shardsOf(victim))[0]);
  await group.converges([name], 'first');
  victim.kill();
  await group.converges([name], 'second');

  const renewals = await cluster.audit({ resource: 'leases', member: victim.member, name: victim.member, code: 200 });
  const [first] = await cluster.writes({ member: survivor.member, name: `${name}-0` });
  t.true(first.received - renewals.at(-1).received >= 4000, "it waited for the dead member's Lease");
});

test('the policy refuses an old epoch that the list has let through', async (t) => {
  const group = await installGroup(cluster, 'second', { lease: 4, shards: 1 });
  t.teardown(group.stop);
  await group.start();
  await group.converges([group.nameIn(0)], 'first');
  await group.fenceIs('proven', group.replicas);
  const send = await asGroup(t, group);
  const path = `/api/v1/namespaces/${group.namespace}/configmaps`;
  const stamp = fenceHeaders('system:serviceaccount:troupe-system:second', { shard: 0, epoch: 0, tenure: 'probe.1' });
  await t.throwsAsync(send({ method: 'POST', path, body: { metadata: { name: 'late' } } }, stamp), {
    message: /earlier owner/,
  });
  t.falsy(await cluster.get(ConfigMap, { name: 'late', namespace: group.namespace }));
});

test("a holder whose watch is stalled gives a shard up when that shard's Lease is deleted", async (t) => {
  const group = await installGroup(cluster, 'blind', { lease: 4, shards: 1 });
  t.teardown(group.stop);
  const holder = await group.start({ proxy: true, args: ['--no-fence'] });
  await group.converges([group.nameIn(0)], 'first');
  const [{ epoch }] = await group.shards();
  holder.proxy.stallWatches({ resource: 'leases' });
  await cluster.delete(Lease, { name: 'blind-shard-0', namespace: 'troupe-system' });
  t.like(await eventually(() => group.logs(/^released shard/)[0]), { epoch, reason: 'undrained' });
});

test("a group's first Lease is made though a try hangs, one fails and a reply is lost", async (t) => {
  const group = await installGroup(cluster, 'founded', { lease: 4, shards: 1 });
  t.teardown(group.stop);
  const proxy = await cluster.startProxy();
  const first = ({ verb, body }) => verb === 'create' && body.includes('"founded-shard-0"');
  const faults = [
    proxy.hold(first, { times: 1 }),
    proxy.reply(first, { code: 500 }, { times: 1 }),
    proxy.loseReply(first, { times: 1 }),
  ];
  await group.start({ proxy });
  await group.converges([group.nameIn(0)], 'first');
  t.deepEqual(
    faults.map(({ caught }) => caught.length),
    [1, 1, 1],
  );
});

test('a replica that was evicted while it was frozen sends no write before it has asked whether it was', async (t) => {
  const group = await installGroup(cluster, 'paused', { lease: 30, shards: 2 });
  t.teardown(group.stop);
  const [frozen] = await Promise.all([group.start({ proxy: true }), group.start()]);
  await group.fenceIs('proven', group.replicas);
  await group.balanced(group.replicas);
  const names = [group.nameIn((await group.shardsOf(frozen))[0])];
  await group.converges(names, 'first');
  await eventually(async () => (await group.read(names[0])).status?.observedGeneration === 1);
  await group.renewals([frozen], 1);
  const { member, proxy } = frozen;

  // It will hear of the change, and neither of its eviction nor of the new owner's writes.
  const deliver = proxy.stallWatches(({ resource }) => resource !== 'mirrors');
  frozen.kill('SIGSTOP');
  const leases = proxy.hold({ resource: 'leases' });
  const writes = proxy.hold((request) => isWrite(request) && request.member === member);
  await group.converges(names, 'second');
  frozen.kill('SIGCONT');
  await eventually(() => writes.caught.length || leases.caught.filter(({ verb }) => verb === 'patch').length > 2);
  deliver();
  await leases.release();
  await eventually(() => frozen.member !== member);
  t.deepEqual(writes.caught, []);
});

test("with --no-fence a held write lands, chaos's judge catches it, and the new owner undoes it", async (t) => {
  const group = await installGroup(cluster, 'unfenced', { lease: 4, shards: 2 });
  t.teardown(group.stop);
  const [victim] = await group.startMany(2, { proxy: true, args: ['--no-fence'] });
  await group.balanced(group.replicas);
  await group.fenceIs('off', group.replicas);
  const { answer, late } = await releaseAfterTakeover(group, victim);
  t.is(answer.code, 201);
  t.is(late.length, 1);
  t.regex(late[0], RegExp(`${victim.member}.*was accepted after`));
  await eventually(async () => (await group.copies()).length === 1);
});

// Alone, because it counts evictions, and a proxy that other tests slow down would add one.
test.serial(
  'a live replica that is evicted rejoins, and asks for more patience until suspicion stops moving shards',
  async (t) => {
    const group = await installGroup(cluster, 'suspected', { lease: 10, shards: 2 });
    t.teardown(group.stop);
    const [suspect, judge] = await Promise.all([group.start({ proxy: true }), group.start()]);
    await group.fenceIs('proven', group.replicas);
    await group.balanced(group.replicas);
    const holdRenewals = () => suspect.proxy.hold({ resource: 'leases', name: suspect.member });
    t.is(await group.note(suspect, 'grace-ms'), '300');

    for (const grace of ['1200', '4800']) {
      const { member } = suspect;
      const renewals = holdRenewals();
      await eventually(() => group.logs(RegExp(`^evicted ${member}: it cannot renew its Lease`)).length);
      await renewals.release();
      await eventually(() => suspect.member !== member);
      await group.balanced(group.replicas);
      t.is(await group.note(suspect, 'grace-ms'), grace);
    }

    const before = await group.shards();
    const renewals = holdRenewals();
    await eventually(() => group.note(suspect, 'challenge'));
    await group.renewals([judge], 1);
    await renewals.release();
    await group.renewals([suspect], 1);
    t.deepEqual(await group.shards(), before);
  },
);

const BURST = sized(1250, 5000);

test(`${BURST} writes queued at a throttled API server move no shard`, async (t) => {
  const group = await installGroup(cluster, 'throttled', { lease: 4, shards: 4 });
  t.teardown(group.stop);
  const flowControl = { apiVersion: 'flowcontrol.apiserver.k8s.io/v1', metadata: { name: 'narrow' } };
  const queuing = { queues: 1, handSize: 1, queueLengthLimit: 6000 };
  const limited = { nominalConcurrencyShares: 1, borrowingLimitPercent: 0, limitResponse: { type: 'Queue', queuing } };
  const subjects = [{ kind: 'ServiceAccount', serviceAccount: { name: 'throttled', namespace: 'troupe-system' } }];
  const resourceRules = [{ apiGroups: ['*'], resources: ['*'], verbs: ['*'], namespaces: ['*'], clusterScope: true }];
  // All that the group sends shares one queue and three seats, except what Troupe's own FlowSchema takes out.
  await cluster.apply([
    { ...flowControl, kind: 'PriorityLevelConfiguration', spec: { type: 'Limited', limited } },
    {
      ...flowControl,
      kind: 'FlowSchema',
      spec: { priorityLevelConfiguration: { name: 'narrow' }, rules: [{ subjects, resourceRules }] },
    },
  ]);
  await group.startMany(2, { env: { MIRROR_CONCURRENCY: '400' } });
  await group.fenceIs('proven', group.replicas);
  const before = await group.balanced(group.replicas);

  const names = Array.from({ length: Math.ceil(BURST / 16) }, (_, index) => `burst${index}`);
  const mirrors = await group.set(names, { value: 'x', copies: 16 });
  for (const { metadata } of mirrors)
    await cluster.waitForState('mirror', metadata, 'ready', { group: 'throttled', timeout: 150_000 });
  t.deepEqual(await group.shards(), before);

  const writes = await cluster.writes({ namespace: group.namespace, resource: 'configmaps' });
  const steps = writes
    .flatMap(({ received, completed }) => [
      [received, 1],
      [completed, -1],
    ])
    .sort(([a], [b]) => a - b);
  let [waiting, most] = [0, 0];
  for (const [, step] of steps) most = Math.max(most, (waiting += step));
  const longest = Math.max(...writes.map(({ received, completed }) => completed - received));
  t.log(`up to ${most} writes waited in the API server, for up to ${Math.round(longest)} ms`);
  t.true(writes.length >= BURST && most > BURST / 2);
});
