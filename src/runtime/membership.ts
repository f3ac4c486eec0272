import type { AnyActorRef } from 'xstate';
import type { Blueprint } from '../actors/definition/blueprint.js';
import { hasCode, UsageError } from '../api/errors.js';
import type { MemberPhase } from '../api/member.js';
import type { Logger } from '../api/types.js';
import type { Bus } from '../bus/connection.js';
import { coordinationApi } from '../kube/client/coordination.js';
import type { Informer } from '../kube/cache/informer.js';
import { KubeLeases } from '../leader/members/leases.js';
import { Liveness } from '../leader/members/liveness.js';
import { GroupMember } from '../leader/members/member.js';
import { plan } from '../leader/shards/plan.js';
import { systemClock, type Workload } from '../leader/ports.js';
import { Roster } from '../leader/members/roster.js';
import type { ClusterAccess } from './cluster.js';
import { writtenBy } from './installation/permissions.js';
import type { Settings } from './settings.js';

export interface JoinOptions {
  settings: Pick<Settings, 'group' | 'namespace' | 'leaseDuration' | 'shards' | 'watchNamespaces' | 'fence'>;
  /** Where the group's Leases are. */
  cluster: Pick<ClusterAccess, 'client' | 'cache' | 'contact' | 'addFence' | 'relist'>;
  bus: Bus | undefined;
  log: Logger;
  /** Whom the API server takes this replica for. */
  user: string;
  /** The member's first id. */
  id: string;
  /** All the replica's controllers. */
  blueprints: readonly Blueprint[];
  workload: Workload;
  /** The newest epoch of a shard that a member cluster's fence knows. */
  floorElsewhere(shard: number): number;
  /** Hears which shards the member is likely to get: before `warmUp`, and whenever the group changes during it. */
  onExpected(shardCount: number, shards: number[]): void;
  /** The member is active once this has resolved. */
  warmUp(shardCount: number): Promise<void>;
  onPhase(phase: MemberPhase): void;
  /** The member has dropped its shards, and rejoins. */
  onLost(): void;
  /** The replica cannot go on. */
  onFatal(error: unknown): void;
  /** Sees each chart before it starts: the member's, and each shard's with its number. */
  inspect(chart: AnyActorRef, shard?: number): void;
}

export interface Membership extends Pick<Liveness, 'afterPause'> {
  member: GroupMember;
  /** The watch of every Lease that has the group's label. */
  leases: Informer;
  shardCount: number;
  /** Hands every shard over, and stops. */
  leave(): Promise<void>;
}

/** What the plan will give a newcomer, once all who are joining now are active. */
function expectedShards(roster: Roster, id: string, shardCount: number): number[] {
  const staying = [...roster.members.values()].filter(({ phase, evicted }) => phase !== 'leaving' && !evicted);
  const holders = Array.from({ length: shardCount }, (_, shard) => roster.holderOf(shard));
  const members = new Set([id, ...staying.map((member) => member.id)]);
  return plan([...members], holders).flatMap((to, shard) => (to === id ? [shard] : []));
}

/** Wires the ownership protocol to the API server and NATS. If it rejects, it leaves nothing running. */
export async function joinGroup(options: JoinOptions): Promise<Membership> {
  const { settings, cluster, bus, log, user, blueprints, onFatal } = options;
  const { group, namespace, leaseDuration: duration, shards, watchNamespaces: namespaces } = settings;
  const roster = new Roster(systemClock);
  const { client } = cluster;
  const writer = client.lane('urgent');
  const leases = new KubeLeases({
    stream: client.lane(),
    writer,
    api: await coordinationApi(writer, duration / 2),
    roster,
    group,
    namespace,
    duration,
    namespaces,
    log,
    controllers: blueprints.map(({ name }) => name),
    onRewind() {
      log.warn('the API server has gone back to older versions, as after a restore of etcd; listing everything again');
      cluster.relist();
    },
    onRecount: (count) => onFatal(new UsageError(`the group now has ${count} shards; start this replica again`)),
  });
  const shardCount = await leases.open(shards ?? 32).catch((error: unknown) => {
    leases.informer.stop();
    throw hasCode(error, 404)
      ? new UsageError(`the namespace ${namespace} does not exist; apply "troupe manifests"`)
      : error;
  });
  if (shards && shards !== shardCount) log.warn(`the group has ${shardCount} shards, so --shards ${shards} is ignored`);

  const afterPause: Liveness['afterPause'] = () => liveness?.afterPause();
  const fence = cluster.addFence({
    settings,
    user,
    clock: systemClock,
    shardCount,
    duration,
    writes: new Map(blueprints.map((it) => [it.name, writtenBy(it)])),
    onChange: () => member.fenceChanged(),
    afterPause,
    floorElsewhere: options.floorElsewhere,
  });
  const expect = (id: string): void => options.onExpected(shardCount, expectedShards(roster, id, shardCount));
  expect(options.id);
  const warm = Promise.all([options.warmUp(shardCount), fence.start()]);
  warm.then(() => {
    for (const { listeners } of cluster.cache.informers) listeners.push(() => liveness?.hurry());
  }, onFatal);
  const member: GroupMember = new GroupMember({
    clock: systemClock,
    id: options.id,
    roster,
    leases,
    fence,
    workload: options.workload,
    shardCount,
    duration,
    warm,
    log,
    onPhase: options.onPhase,
    onLost: options.onLost,
    onRequest: (request) => void cluster.contact.follow(request),
    inspect: options.inspect,
  });
  const liveness: Liveness | undefined = bus && new Liveness(bus, group, member, roster);
  leases.informer.listeners.push(() => {
    liveness?.wake();
    if (member.phase === 'joining') expect(member.id);
  });
  member.start();
  const leave = async (): Promise<void> => {
    await member.stop();
    liveness?.stop();
    fence.stop();
    leases.informer.stop();
  };
  return { member, leases: leases.informer, shardCount, afterPause, leave };
}
