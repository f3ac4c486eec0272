/** The control plane and Troupe itself are replaced under a running group. */
import { execFile } from 'node:child_process';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import test from 'ava';
import { ClusterRole, ConfigMap, Lease } from 'kube-troupe';
import { eventually, isWrite, startCluster } from 'kube-troupe/testing';
import { KubeClient } from '../src/kube/client/client.js';
import { answerOf, fenceHeaders } from '../src/leader/fence/policy.js';
import { lateWrites } from './chaos/judge.js';
import { Mirror } from './fixtures/mirror.js';
import { startBlindBalancer } from './support/blind-balancer.js';
import { installGroup, releaseAfterTakeover } from './support/group.js';
import { builtRelease } from './support/release.js';
import { testWithRelease } from './support/test-with-release.js';

let cluster;

test.before(async () => void (cluster = await startCluster({ apiServers: 2 })));
test.after.always(() => cluster?.stop());

/** Repeats `step` until the function that it returns is called. That rejects if a step did. */
function repeat(t, step: (count: number) => Promise<unknown>): () => Promise<void> {
  let stopped = false;
  t.teardown(() => (stopped = true));
  const running = (async () => {
    for (let count = 0; !stopped; count++) await Promise.all([step(count), sleep(100)]);
  })();
  running.catch(() => {});
  return () => {
    stopped = true;
    return running;
  };
}

/** Gives a function that tries a write of epoch 0 on one server, and tells the fence's answer. */
async function formerOwner(t, { group, namespace }, { url }) {
  const kubeconfig = await cluster.kubeconfigFor({ namespace: 'troupe-system', name: group }, url);
  const client = await KubeClient.load({ kubeconfig });
  t.teardown(() => client.close());
  const path = `/api/v1/namespaces/${namespace}/configmaps`;
  const write = { method: 'POST', path, query: { dryRun: 'All' }, body: { metadata: { name: 'stale' } } };
  return (tenure?: string) => {
    const headers = fenceHeaders(`system:serviceaccount:troupe-system:${group}`, { shard: 0, epoch: 0, tenure });
    return client.text({ ...write, gate: { headers, check() {}, uncertain() {} } }).then(() => 'admitted', answerOf);
  };
}

testWithRelease('a released install and its replicas are upgraded and rolled back, with no gap', async (t) => {
  const { folder, ...release } = await builtRelease();
  const group = await installGroup(cluster, 'upgraded', { lease: 10, shards: 4, install: false });
  t.teardown(group.stop);
  const manifests = ['manifests', '--controllers', release.controllers, '--group', 'upgraded', ...group.scope];
  const { stdout: released } = await promisify(execFile)(process.execPath, [release.cli, ...manifests]);
  await cluster.apply(released);
  const [first, second] = await group.startMany(2, { ...release, proxy: true });
  await group.balanced([first, second]);
  await group.fenceIs('proven', [first, second]);

  // Throughout, objects change, and a former owner tries each API server with a stamp that only the policy reads.
  const names = [0, 1, 2, 3].map((shard) => group.nameIn(shard, 'mirror', 'busy'));
  const stopChanging = repeat(t, (count) => group.set([names[count % 4]], { value: `v${count}` }));
  const tries = await Promise.all(cluster.apiServers.map((server) => formerOwner(t, group, server)));
  for (const attempt of tries) await eventually(async () => (await attempt()) === 'below-floor');
  const answers = new Set();
  const stopTrying = repeat(t, (count) => tries[count % 2]().then((answer) => answers.add(answer)));
  const refusedAfter = async (victim, words) => {
    const { answer } = await releaseAfterTakeover(group, victim);
    t.is(answer.code, 403);
    t.regex(answer.body, words);
  };
  const listedShards = async () => {
    const leases = await cluster.list(Lease, { selector: { matchLabels: { 'troupe.dev/group': 'upgraded' } } });
    return leases.filter(({ metadata }) => metadata.annotations['troupe.dev/listed'] === 'true').length;
  };

  const UNLISTED = /userextras\/troupe.dev\/tenure/;

  // The image first: a new replica works under the released install, and shuts a released one out.
  const third = await group.start({ proxy: true });
  await group.balanced([first, second, third]);
  await group.fenceIs('proven', [third]);
  await refusedAfter(first, UNLISTED);

  // Then the manifests, under one replica of each release. The released one shuts a new one out in turn.
  await group.install();
  await group.fenceIs('proven', [second, third]);
  await group.balanced([second, third]);
  await group.converges(
    names.map((name) => `${name}x`),
    'mixed',
  );
  await refusedAfter(third, UNLISTED);
  const [fourth, fifth] = await group.startMany(2, { proxy: true });
  t.like(await second.stop(), { code: 0 });
  await group.balanced([fourth, fifth]);
  await eventually(async () => (await listedShards()) === 4);

  // Without the tenure list, the policy alone still holds.
  await cluster.kubectl('delete', 'clusterrole,clusterrolebinding', 'upgraded-tenures', 'upgraded-fence');
  await eventually(async () => (await listedShards()) === 0);
  await eventually(async () => /tenure list is not installed/.test(await group.note(fifth, 'fence-problem')));
  await refusedAfter(fourth, /earlier owner/);

  // And back.
  await cluster.apply(released);
  const last = await group.start(release);
  t.like(await fifth.stop(), { code: 0 });
  await group.balanced([last]);
  await stopChanging();
  await group.converges(names, 'last');
  await stopTrying();
  t.deepEqual([...answers], ['below-floor']);
  t.deepEqual(lateWrites(await cluster.audit({ namespace: group.namespace })), []);
  t.deepEqual([...new Set(group.logs(/^acquired shard/).map(({ reason }) => reason))], ['fenced']);
});

test.serial(
  'an API server that is frozen, killed or restarted costs no member, and lets no stale write in',
  async (t) => {
    const group = await installGroup(cluster, 'several');
    t.teardown(group.stop);
    const healthy = await group.startMany(2);
    const names = group.onePerShard().slice(0, 8);
    await group.fenceIs('proven', healthy);
    const before = await group.balanced(healthy);
    const members = healthy.map(({ member }) => member);

    // Each in turn, so that every connection is caught on a frozen server.
    for (const [index, server] of cluster.apiServers.entries()) {
      server.freeze();
      t.teardown(() => server.thaw());
      await group.converges(names, `frozen ${index}`);
      await group.renewals(healthy, 2);
      server.thaw();
      await server.start();
    }
    t.deepEqual(await group.shards(), before);

    const victim = await group.start({ proxy: true });
    await group.balanced(group.replicas);
    const [, server] = cluster.apiServers;
    const { answer, late } = await releaseAfterTakeover(group, victim, async () => {
      await server.stop();
      await group.converges(names, 'killed');
      await server.start();
      return server.url;
    });
    t.is(answer.code, 403);
    t.regex(answer.body, /userextras\/troupe.dev\/tenure/);
    t.deepEqual(late, []);
    await group.converges(names, 'restarted');
    t.deepEqual(
      healthy.map(({ member }) => member),
      members,
    );
  },
);

async function clientThrough(t, { url }) {
  const metadata = { namespace: 'default', name: 'pinger' };
  await cluster.apply({ apiVersion: 'v1', kind: 'ServiceAccount', metadata });
  const client = await KubeClient.load({ kubeconfig: await cluster.kubeconfigFor(metadata, url) });
  t.teardown(() => client.close());
  const lane = client.lane('urgent');
  return { lane, ping: () => lane.text({ path: '/livez', accept: '*/*', retries: 0 }) };
}

test.serial('renewals find a connection though a balancer gives a frozen server 14 in a row', async (t) => {
  const [other, server] = cluster.apiServers;
  let connections = 0;
  const balancer = await startBlindBalancer(() => (++connections > 14 ? other : server));
  t.teardown(balancer.stop);
  const { ping } = await clientThrough(t, balancer);
  server.freeze();
  t.teardown(() => server.thaw());
  t.is(await ping(), 'ok');
});

test.serial('renewals keep a connection that answered late, until a new one is ready', async (t) => {
  const [slow, next] = await Promise.all([cluster.startProxy(), cluster.startProxy()]);
  next.partition();
  let connections = 0;
  const balancer = await startBlindBalancer(() => (connections++ ? next : slow));
  t.teardown(balancer.stop);
  const { lane, ping } = await clientThrough(t, balancer);
  const hold = slow.hold({});
  const late = ping();
  await hold.hit();
  lane.reconnect();
  const retried = ping();
  await eventually(() => connections > 1);
  await hold.release();
  t.deepEqual([await late, await ping()], ['ok', 'ok']);

  slow.reply({}, { code: 500 });
  next.heal();
  t.deepEqual([await retried, await ping()], ['ok', 'ok']);
});

test.serial('a client that reconnects through a fault proxy leaves a frozen server behind', async (t) => {
  const { lane, ping } = await clientThrough(t, await cluster.startProxy());
  // These leave the proxy with idle connections to both servers.
  await Promise.all(Array.from({ length: 8 }, ping));
  for (const server of cluster.apiServers) {
    server.freeze();
    t.teardown(() => server.thaw());
    lane.reconnect();
    t.is(await ping(), 'ok');
    server.thaw();
    await server.start();
  }
});

test.serial('writes that wait for a frozen server overwrite nothing, and what they create is removed', async (t) => {
  const group = await installGroup(cluster, 'thawed', { shards: 2 });
  t.teardown(group.stop);
  const [victim] = await Promise.all([group.start({ proxy: true }), group.start()]);
  await group.fenceIs('proven', group.replicas);
  await group.balanced(group.replicas);
  const name = group.nameIn((await group.shardsOf(victim))[0]);
  await group.converges([name], 'first');
  const [change, create] = [0, 1].map((copy) =>
    victim.proxy.hold((it) => isWrite(it) && it.name === `${name}-${copy}`),
  );
  await group.set([name], { value: 'stale', copies: 2 });
  await Promise.all([change.hit(), create.hit()]);
  await group.set([name], { value: 'stale', copies: 1 });

  const [other, server] = cluster.apiServers;
  const kubectl = (...args) => cluster.kubectl('--server', other.url, '-n', group.namespace, ...args);
  server.freeze();
  t.teardown(() => server.thaw());
  victim.kill();
  await kubectl('patch', 'mirror', name, '--type=merge', '-p', '{"spec":{"value":"second"}}');
  await eventually(async () => (await kubectl('get', 'cm', `${name}-0`, '-o=jsonpath={.data.value}')) === 'second');
  const answers = Promise.all([change, create].map((hold) => hold.release({ server: server.url })));
  server.thaw();

  // Whether the server refuses them depends on how soon its caches catch up.
  const [[changed], [created]] = await answers;
  t.true([403, 409].includes(changed.code), changed.body);
  t.true([403, 201].includes(created.code), created.body);
  await eventually(async () => (await group.copies()).map(({ data }) => data.value).join() === 'second');
});

test.serial('a group recovers by itself when etcd is restored from a backup', async (t) => {
  const group = await installGroup(cluster, 'restored', { lease: 4, shards: 4 });
  t.teardown(group.stop);
  const [staying, leaving] = await group.startMany(2);
  const [changed, deleted, spoilt, added] = group.onePerShard();
  const ref = (name) => ({ name, namespace: group.namespace });
  await group.converges([changed, deleted, spoilt], 'backed up');
  const backedUp = await group.balanced(group.replicas);
  const backup = await cluster.backUpEtcd();

  // Far more revisions are lost than the restored etcd will make during this test.
  await cluster.apply(
    Array.from({ length: 500 }, (_, index) => ({ apiVersion: 'v1', kind: 'Secret', metadata: ref(`lost${index}`) })),
  );
  await leaving.stop();
  await group.converges([changed, spoilt, added], 'lost');
  await cluster.delete(Mirror, ref(deleted));
  const lost = await group.balanced([staying]);
  await backup.restore();

  t.is((await eventually(() => group.read(changed))).spec.value, 'backed up');
  await cluster.patch(ConfigMap, ref(`${spoilt}-0`), { data: { value: 'spoilt' } });
  await group.converges([changed, deleted], 'restored');
  await eventually(async () => (await cluster.get(ConfigMap, ref(`${spoilt}-0`))).data.value === 'backed up');
  t.falsy(await cluster.get(ConfigMap, ref(`${added}-0`)));
  const shards = await group.balanced([staying]);
  // A tenure that began before the backup goes on, if its member has outlasted the outage.
  const goesOn = ({ shard, holder, epoch }) => holder === backedUp[shard].holder && epoch === lost[shard].epoch;
  const reused = shards.filter((it) => it.epoch <= lost[it.shard].epoch && !goesOn(it));
  t.deepEqual(reused, [], JSON.stringify({ backedUp, lost }));
  const entries = ['probe.1', ...shards.map(({ shard, epoch }) => `${shard}.${epoch}`)];
  await eventually(
    async () =>
      String((await cluster.get(ClusterRole, { name: 'restored-tenures' })).rules[0].resourceNames) === String(entries),
  );
  t.truthy(group.logs(/as after a restore of etcd/).length);
});

test.serial('through a restart the list stays closed, and the gauge is 0 until the policy is back too', async (t) => {
  const group = await installGroup(cluster, 'gauged', { lease: 4, shards: 1 });
  t.teardown(group.stop);
  const replica = await group.start();
  const [server] = cluster.apiServers;
  const attempt = await formerOwner(t, group, server);
  await group.converges([group.nameIn(0)], 'first');
  await eventually(async () => (await group.fenceGauge(replica)) === 1);

  await Promise.all(cluster.apiServers.map((it) => it.stop()));
  await eventually(async () => (await group.fenceGauge(replica)) === 0);
  const answers = new Set();
  const stopTrying = repeat(t, async () => answers.add(await attempt('0.0')));
  await server.start();
  await eventually(async () => (await group.fenceGauge(replica)) === 1, { timeout: 120_000 });
  t.is(await attempt(), 'below-floor');
  await stopTrying();
  t.true(answers.has('unlisted'));
  t.false(answers.has('admitted'));
});
