/** `npm run bench:servers`: what the loss of an API server costs a group. docs/performance.md has the method. */
import { randomInt } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { Command } from 'commander';
import { type ApiServer, startCluster } from 'kube-troupe/testing';
import { startBlindBalancer } from '../test/support/blind-balancer.js';
import { numberFrom } from '../test/support/flags.js';
import { installGroup } from '../test/support/group.js';
import { printTable, quantile } from './measure.js';

const GROUP = 'measured';
/** Longer than the wait for a renewal, the search for another server and a challenge together. */
const LOST_MS = 5000;
/** A renewal that is less late than this has met no fault. */
const LATE_MS = 90;

const options = new Command('npm run bench:servers --')
  .description('Counts the healthy replicas that lose their membership while one of two API servers is lost.')
  .option('--replicas <count>', 'in the group', numberFrom(2), 8)
  .option('--lease <seconds>', 'their Lease duration', numberFrom(1), 10)
  .option('--freezes <count>', 'of the servers in turn', numberFrom(1), 30)
  .option('--kills <count>', 'of the servers in turn, each with a restart', numberFrom(1), 10)
  .parse()
  .opts<{ replicas: number; lease: number; freezes: number; kills: number }>();

const cluster = await startCluster({ apiServers: 2, onProgress: console.error });
const balancer = await startBlindBalancer(() => cluster.apiServers[randomInt(2)]);

/** By how much each renewal since then came after its time. */
async function delaysSince(since: number): Promise<number[]> {
  const renewals = (await cluster.audit()).filter(
    ({ resource, verb, name, member, code, received }) =>
      resource === 'leases' && verb === 'patch' && name === member && code === 200 && received > since,
  );
  const last = new Map<string, number>();
  return renewals
    .sort((a, b) => a.completed - b.completed)
    .map(({ member, completed }) => {
      const waited = completed - (last.get(member!) ?? completed);
      last.set(member!, completed);
      return waited - options.lease * 200;
    });
}

async function strike(group, fault: string, rounds: number, lose: (server: ApiServer) => Promise<unknown>) {
  const lost = (): number => group.logs(/dropping its shards to rejoin/).length;
  const [since, before] = [Date.now(), lost()];
  for (let round = 0; round < rounds; round++) {
    // A group that has no proof challenges nobody, which would flatter the count.
    await group.fenceIs('proven', group.replicas);
    await group.renewals(group.replicas, 1);
    await lose(cluster.apiServers[round % 2]);
  }
  await group.renewals(group.replicas, 1);
  const late = (await delaysSince(since)).filter((delay) => delay > LATE_MS);
  return {
    fault,
    rounds,
    'late renewals': late.length,
    'median ms': quantile(late, 0.5),
    'worst ms': quantile(late, 1),
    'memberships lost': lost() - before,
  };
}

try {
  const group = await installGroup(cluster, GROUP, { lease: options.lease });
  const kubeconfig = await cluster.kubeconfigFor({ namespace: 'troupe-system', name: GROUP }, balancer.url);
  await group.balanced(await group.startMany(options.replicas, { kubeconfig }));
  printTable(`${options.replicas} replicas with a Lease of ${options.lease} s`, [
    await strike(group, 'frozen', options.freezes, async (server) => {
      server.freeze();
      await sleep(LOST_MS);
      server.thaw();
      await server.start();
    }),
    await strike(group, 'killed and restarted', options.kills, async (server) => {
      await server.stop();
      await sleep(LOST_MS);
      await server.start();
    }),
  ]);
} finally {
  balancer.stop();
  await cluster.stop();
}
