import { hasCode, UsageError } from '../api/errors.js';
import type { KubeClient } from '../kube/client.js';
import { coordinationApi } from '../kube/coordination.js';
import { serviceAccountUser } from '../leader/fence-policy.js';
import { KubeFence } from '../leader/fence.js';
import { KubeLeases } from '../leader/leases.js';
import { Liveness } from '../leader/liveness.js';
import { GroupMember } from '../leader/member.js';
import { systemClock } from '../leader/ports.js';
import { Roster } from '../leader/roster.js';
import type { Replica } from './replica.js';

export interface Membership {
  member: GroupMember;
  fence: KubeFence;
  shardCount: number;
  /** Hands every shard over, and stops. */
  leave(): Promise<void>;
}

/** Wires the ownership protocol to the API server and NATS. The member is active once `warmUp` has resolved. */
export async function joinGroup(
  replica: Replica,
  client: KubeClient,
  user: string,
  warmUp: (shardCount: number) => Promise<void>,
): Promise<Membership> {
  const { log, bus, group, settings, metrics } = replica;
  const { namespace, leaseDuration: duration, shards, watchNamespaces: namespaces } = settings;
  const roster = new Roster(systemClock);
  const leases = new KubeLeases({
    client,
    api: await coordinationApi(client, duration / 2),
    roster,
    group,
    namespace,
    duration,
    namespaces,
    log,
    controllers: replica.info().controllers,
    onRecount: (count) => replica.fail(new UsageError(`the group now has ${count} shards; start this replica again`)),
  });
  replica.onStop(() => leases.informer.stop());
  const shardCount = await leases.open(shards ?? 32).catch((error: unknown) => {
    throw hasCode(error, 404)
      ? new UsageError(`the namespace ${namespace} does not exist; apply "troupe manifests"`)
      : error;
  });
  if (shards && shards !== shardCount) log.warn(`the group has ${shardCount} shards, so --shards ${shards} is ignored`);

  const ownAccount = user === serviceAccountUser(namespace, group);
  if (settings.fence && !ownAccount) {
    log.warn(
      `the fence is off: running as ${user}, not as the ServiceAccount ${namespace}/${group}. Failover waits for Leases to run out.`,
    );
  }
  const fence = new KubeFence({
    client: client.lane(),
    group,
    namespace,
    user: settings.fence && ownAccount ? user : undefined,
    patience: duration,
    log,
    onChange: () => member.fenceChanged(),
  });
  const warm = Promise.all([warmUp(shardCount), fence.check()]);
  warm.catch((error: unknown) => replica.fail(error));
  const member: GroupMember = new GroupMember({
    clock: systemClock,
    id: replica.firstId,
    roster,
    leases,
    fence,
    workload: replica.workload,
    shardCount,
    duration,
    warm,
    log,
    onPhase: (phase) => replica.entered(phase),
    onLost: () => metrics.rejoins.inc(),
    inspect: (chart, shard) => replica.inspection.followChart(chart, shard),
  });
  const liveness = bus && new Liveness(bus, group, member, roster);
  member.start();
  const leave = async (): Promise<void> => {
    await member.stop();
    liveness?.stop();
    fence.stop();
  };
  return { member, fence, shardCount, leave };
}
