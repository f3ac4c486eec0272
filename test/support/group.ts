import { ConfigMap, Lease } from 'kube-troupe';
import { eventually, isWrite } from 'kube-troupe/testing';
import pLimit from 'p-limit';
import { shardOf } from '../../src/api/identity.js';
import { lateWrites } from '../chaos/judge.js';
import { Mirror } from '../fixtures/mirror.js';

const mirrors = new URL('../fixtures/mirror.js', import.meta.url);
/** A dozen replicas that start at once starve this process, and with it the proxies of those that must renew a Lease. */
const inTurn = pLimit(3);

/** A group that runs the Mirror controllers in a namespace of its own, or with `more` controllers in all. */
export async function installGroup(cluster, group, { lease = 10, shards = 32, more = [], install = true } = {}) {
  const namespace = await cluster.namespace({ prefix: group });
  const controllers = [mirrors, ...more];
  const scope = more.length ? [] : ['--watch-namespaces', namespace];
  const mirror = (name, spec) => ({
    apiVersion: Mirror.apiVersion,
    kind: 'Mirror',
    metadata: { name, namespace },
    spec,
  });
  const it = {
    cluster,
    group,
    namespace,
    controllers,
    scope,
    /** Every replica that was started, dead ones too. */
    replicas: [],
    install: () => cluster.install({ controllers, group, args: scope }),
    flags: [...scope, '--lease-duration', `${lease}s`, '--shards', String(shards)],
    async start({ args = [], ...options } = {}) {
      const replica = await inTurn(() =>
        cluster.startReplica({ group, controllers, args: [...it.flags, ...args], ...options }),
      );
      it.replicas.push(replica);
      return replica;
    },
    startMany: (count, options = {}) => Promise.all(Array.from({ length: count }, () => it.start(options))),
    stop: () => it.replicas.forEach((replica) => replica.kill()),
    shards: () => cluster.shards(group),
    shardsOf: async ({ member }) => (await it.shards()).filter(({ holder }) => holder === member).map((it) => it.shard),
    /** Waits until these replicas hold all shards, within one of each other, and gives the Leases. */
    balanced: (replicas) =>
      eventually(async () => {
        const leases = await it.shards();
        const counts = replicas.map(({ member }) => leases.filter(({ holder }) => holder === member).length);
        const whole = counts.reduce((sum, count) => sum + count) === shards;
        return whole && Math.max(...counts) - Math.min(...counts) <= 1 && leases;
      }),
    leaseOf: ({ member }) => cluster.get(Lease, { name: member, namespace: 'troupe-system' }),
    note: async (replica, name) => (await it.leaseOf(replica))?.metadata.annotations[`troupe.dev/${name}`],
    fenceIs: (state, replicas) =>
      Promise.all(replicas.map((replica) => eventually(async () => (await it.note(replica, 'fence')) === state))),
    async fenceGauge({ address }) {
      const metrics = await (await fetch(`http://${address}/metrics`)).text();
      return Number(/^troupe_fence_proven (\d)/m.exec(metrics)![1]);
    },
    /** Waits until each of these replicas has renewed its Lease so many more times. */
    renewals: (replicas, count) =>
      Promise.all(
        replicas.map((replica) => {
          const seen = new Set();
          return eventually(async () => seen.add((await it.leaseOf(replica)).spec.renewTime).size > count);
        }),
      ),
    logs: (pattern) => it.replicas.flatMap(({ logs }) => logs).filter(({ message }) => pattern.test(message)),
    /** A name that falls into this shard. */
    nameIn(shard, controller = 'mirror', prefix = controller, within = namespace) {
      if (!(shard < shards)) throw new Error(`${group} has no shard ${shard}`);
      for (let index = 0; ; index++) {
        const name = `${prefix}${index}`;
        if (shardOf(controller, { namespace: within, name }, shards) === shard) return name;
      }
    },
    onePerShard: (controller = 'mirror') => Array.from({ length: shards }, (_, shard) => it.nameIn(shard, controller)),
    set: (names, spec) => cluster.apply(names.map((name) => mirror(name, spec))),
    read: (name) => cluster.get(Mirror, { name, namespace }),
    copies: () => cluster.list(ConfigMap, { namespace }),
    /** Changes these Mirrors, and waits until that has been carried out. */
    async converges(names, value) {
      await it.set(names, { value });
      await eventually(async () => {
        const done = (await it.copies()).filter(({ data }) => data.value === value);
        return names.every((name) => done.some(({ metadata }) => metadata.name === `${name}-0`));
      });
    },
  };
  if (install) await it.install();
  return it;
}

/**
 * Holds one replica's write, kills that replica, lets the next owner write, and then lets the held write go: to the
 * address that `meanwhile` gives, if it gives one.
 */
export async function releaseAfterTakeover(group, victim, meanwhile = async (): Promise<string | void> => {}) {
  const name = group.nameIn((await group.shardsOf(victim))[0]);
  await group.converges([name], 'first');
  // A create of a child that is no longer wanted passes every precondition, so only the fence can stop it.
  const held = victim.proxy.hold((request) => isWrite(request) && request.name === `${name}-1`);
  await group.set([name], { value: 'first', copies: 2 });
  await held.hit();
  await group.set([name], { value: 'first', copies: 1 });
  victim.kill();
  await group.converges([name], 'second');
  const [answer] = await held.release({ server: await meanwhile() });
  return { answer, late: lateWrites(await group.cluster.audit({ namespace: group.namespace })) };
}
