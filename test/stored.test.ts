/**
 * `fixtures/format-1.json` is what `b5f0a86` left on a real API server: four controllers' objects and children, and
 * the Leases and the Fence of a group whose only replica was killed.
 */
import { readFileSync } from 'node:fs';
import test from 'ava';
import { ClusterRole, ConfigMap, Secret } from 'kube-troupe';
import { FluentBit } from 'kube-troupe/fluent-bit';
import { KubeSphereServiceAccount } from 'kube-troupe/service-account';
import { eventually, startCluster } from 'kube-troupe/testing';
import { Mirror } from './fixtures/mirror.js';

const STORED = JSON.parse(readFileSync(new URL('fixtures/format-1.json', import.meta.url), 'utf8'));
const group = 'first';
const at = (name) => ({ name, namespace: 'shop' });
const OWNERS = {
  mirror: at('a'),
  'secret-sync': { name: 'config' },
  'service-account': at('robot'),
  'fluent-bit': at('logs'),
};

/** Owners come first. The server chooses uids and generations, and takes a status or managed fields only in a patch. */
async function restore(cluster) {
  const uids = new Map();
  for (const { metadata, status, ...body } of STORED) {
    const { uid, resourceVersion, managedFields, ownerReferences, ...kept } = metadata;
    const renewed = (value) => JSON.parse(JSON.stringify(value).replace(/[0-9a-f-]{36}/g, (it) => uids.get(it) ?? it));
    const made = await cluster.create({
      ...body,
      metadata: { ...kept, ownerReferences: ownerReferences && renewed(ownerReferences) },
    });
    uids.set(uid, made.metadata.uid);
    const { apiVersion, kind } = body;
    const type = { apiVersion, plural: `${kind.toLowerCase()}s`, namespaced: Boolean(kept.namespace) };
    if (status?.conditions) {
      const current = JSON.parse(JSON.stringify(status), (key, it) => (key === 'observedGeneration' ? 1 : it));
      await cluster.patch(type, kept, { status: current }, { subresource: 'status' });
    }
    if (managedFields)
      await cluster.patch(type, kept, [
        { op: 'replace', path: '/metadata/managedFields', value: renewed(managedFields) },
      ]);
  }
}

test('what the first format stored is taken over without a write, and goes on working', async (t) => {
  const cluster = await startCluster();
  t.teardown(() => cluster.stop());
  const controllers = [
    new URL(import.meta.resolve('./fixtures/mirror.js')),
    'secret-sync',
    'service-account',
    'fluent-bit',
  ];
  await cluster.install({ controllers, group });
  await cluster.apply(['shop', 'till'].map((name) => ({ apiVersion: 'v1', kind: 'Namespace', metadata: { name } })));
  await restore(cluster);

  const replica = await cluster.startReplica({ group });
  for (const [name, ref] of Object.entries(OWNERS)) await cluster.waitForState(name, ref, 'ready', { group });
  t.deepEqual(
    await cluster.shards(group),
    [0, 1].map((shard) => ({ shard, holder: replica.member, epoch: 3 })),
  );
  t.deepEqual(await cluster.writes(), []);

  await cluster.patch(Mirror, at('a'), { spec: { value: 'two', copies: 1 } });
  await cluster.delete(FluentBit, at('logs'));
  await cluster.delete(KubeSphereServiceAccount, at('robot'));
  await eventually(
    async () => (await cluster.list(ConfigMap, { namespace: 'shop' })).map(({ data }) => data.value).join() === 'two',
  );
  await eventually(
    async () =>
      !(await cluster.get(FluentBit, at('logs'))) && !(await cluster.get(KubeSphereServiceAccount, at('robot'))),
  );
  t.falsy(await cluster.get(ClusterRole, { name: 'fluent-bit:shop:logs' }));
  t.deepEqual(
    (await cluster.list(Secret, { namespace: 'shop' })).map(({ metadata }) => metadata.name),
    ['config'],
  );
});
