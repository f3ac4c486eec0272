/** How members and shards are stored in Leases. Replicas of other versions read these, so only add to them. */
import { Lease } from '../../api/kinds.js';
import type { FenceState, MemberPhase } from '../../api/member.js';
import type { KubeClient } from '../../kube/client/client.js';
import type { MemberRecord, MemberReport, ShardRecord } from '../ports.js';

export const GROUP_LABEL = 'troupe.dev/group';
export const ROLE_LABEL = 'troupe.dev/role';

export function annotationKey(name: string): string {
  return `troupe.dev/${name}`;
}

export function shardLeaseName(group: string, shard: number): string {
  return `${group}-shard-${shard}`;
}

function annotationsOf(values: Record<string, string | number | boolean>): Record<string, string> {
  return Object.fromEntries(Object.entries(values).map(([name, value]) => [annotationKey(name), String(value)]));
}

export function reportAnnotations({ phase, fence, fenceProblem, grace }: MemberReport): Record<string, string> {
  return annotationsOf({ phase, fence, 'fence-problem': fenceProblem, 'grace-ms': grace, challenge: '' });
}

export function shardAnnotations({ drained, level }: ShardRecord, count: number): Record<string, string> {
  return annotationsOf({ shards: count, drained, stamped: level !== 'none', listed: level === 'tenure' });
}

export type ParsedLease =
  | { role: 'member'; record: MemberRecord }
  | { role: 'shard'; record: ShardRecord; shard: number; count: number }
  | { role?: undefined };

export function parseLease({ metadata, spec = {} }: Lease): ParsedLease {
  const read = (name: string): string => metadata.annotations?.[annotationKey(name)] ?? '';
  const duration = (spec.leaseDurationSeconds ?? 10) * 1000;
  const role = metadata.labels?.[ROLE_LABEL];
  if (role === 'member') {
    const record: MemberRecord = {
      id: metadata.name,
      evicted: spec.holderIdentity !== metadata.name,
      renewTime: spec.renewTime ?? '',
      duration,
      phase: read('phase') as MemberPhase,
      fence: read('fence') as FenceState,
      fenceProblem: read('fence-problem'),
      grace: Number(read('grace-ms')) || duration,
      challenged: read('challenge') !== '',
      controllers: read('controllers'),
      namespaces: read('namespaces'),
    };
    return { role, record };
  }
  const shard = /-shard-(\d+)$/.exec(metadata.name)?.[1];
  if (role !== 'shard' || shard === undefined) return {};
  const record: ShardRecord = {
    holder: spec.holderIdentity || undefined,
    epoch: spec.leaseTransitions ?? 0,
    duration,
    drained: read('drained') === 'true',
    // A Lease from before the tenure list has no `listed`.
    level: read('stamped') !== 'true' ? 'none' : read('listed') === 'true' ? 'tenure' : 'epoch',
    version: { uid: metadata.uid, resourceVersion: metadata.resourceVersion },
  };
  return { role, record, shard: Number(shard), count: Number(read('shards')) };
}

export interface GroupLeases {
  members: MemberRecord[];
  shards: (ShardRecord & { shard: number })[];
  /** 0 if no replica has run yet. */
  shardCount: number;
}

/** One look at a group's Leases. */
export async function readGroup(client: KubeClient, namespace: string, group: string): Promise<GroupLeases> {
  const { items } = await client.list(Lease, { namespace, labelSelector: `${GROUP_LABEL}=${group}` }, parseLease);
  const shards = items.flatMap((lease) => (lease.role === 'shard' ? [lease] : []));
  return {
    members: items.flatMap((lease) => (lease.role === 'member' ? [lease.record] : [])),
    shards: shards.map(({ shard, record }) => ({ ...record, shard })).sort((a, b) => a.shard - b.shard),
    shardCount: shards[0]?.count ?? 0,
  };
}
