import { type Cluster, eventually } from 'kube-troupe/testing';
import { KubeClient, type Request } from '../../src/kube/client/client.js';
import { KubeFenceApi } from '../../src/leader/fence/api.js';
import { answerOf, fenceHeaders, serviceAccountUser } from '../../src/leader/fence/policy.js';
import type { Answer } from '../../src/leader/fence/ports.js';
import { entryOf } from '../../src/leader/fence/tenure-list.js';
import { installGroup } from '../../test/support/group.js';

const GROUP = 'measured';
const HOME = 'troupe-system';
const SHARDS = 32;
const ABOVE_EVERY_FLOOR = 2 ** 30;

/** Which checks can refuse a write. With `policy` it is a write of the release before the tenure list. */
export type Checks = 'none' | 'policy' | 'list' | 'both';
export type Rig = Awaited<ReturnType<typeof installRig>>;

/** A group's fence without replicas: the benchmark itself plays the owners of shard 0, with the real requests. */
export async function installRig(cluster: Cluster) {
  const group = await installGroup(cluster, GROUP);
  const clients = await Promise.all(
    cluster.apiServers.map(async ({ url }) =>
      KubeClient.load({ kubeconfig: await cluster.kubeconfigFor({ namespace: HOME, name: GROUP }, url) }),
    ),
  );
  const api = new KubeFenceApi(clients[0].lane(), GROUP, HOME, { ...console, debug() {} });
  await api.watch({ moved() {}, doubted() {} });
  await eventually(() => api.readList());
  const entries = ['probe.1', ...Array.from({ length: SHARDS }, (_, shard) => entryOf(shard, 1))];
  await api.replaceList(entries, api.list!.version);
  await eventually(() => api.raiseFloors({ 0: 1 }).then(() => true));
  const collection = `/api/v1/namespaces/${group.namespace}/configmaps`;

  const rig = {
    group,
    user: serviceAccountUser(HOME, GROUP),
    collection,
    epoch: 1,
    send(server: number, checks: Checks, epoch: number, request: Request): Promise<string> {
      const tenure = checks === 'policy' ? undefined : entryOf(0, epoch);
      const stamp = { shard: 0, epoch: checks === 'list' ? ABOVE_EVERY_FLOOR : epoch, tenure };
      const headers = checks === 'none' ? {} : fenceHeaders(rig.user, stamp);
      return clients[server].text({ retries: 0, ...request, gate: { headers, check() {}, uncertain() {} } });
    },
    /** What a server says to a create from this epoch; `undefined` if it fails for another reason than the fence. */
    answer(server: number, checks: Checks, epoch: number): Promise<Answer | undefined> {
      const request = {
        method: 'POST',
        path: collection,
        query: { dryRun: 'All' },
        body: { metadata: { name: 'trial' } },
      };
      return rig.send(server, checks, epoch, request).then(() => 'admitted', answerOf);
    },
    /** Does what a new owner does, through the first server. Gives the epoch that is now stale. */
    async takeOver(): Promise<number> {
      const stale = rig.epoch++;
      const swap = { index: 1, from: entryOf(0, stale), to: entryOf(0, rig.epoch) };
      await Promise.all([api.swapEntries([swap]), api.raiseFloors({ 0: rig.epoch })]);
      return stale;
    },
    /** Waits until both checks work on a server. */
    warm: (server: number) =>
      eventually(async () => {
        const answers = await Promise.all([rig.answer(server, 'both', rig.epoch), rig.answer(server, 'policy', 0)]);
        return String(answers) === 'admitted,below-floor';
      }),
    stop() {
      group.stop();
      api.stop();
      for (const client of clients) client.close();
    },
  };
  await Promise.all(clients.map((_, server) => rig.warm(server)));
  return rig;
}
