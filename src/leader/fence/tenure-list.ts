/**
 * The tenure list: the values of the extra `troupe.dev/tenure` that RBAC lets the group's ServiceAccount use. It is
 * stored as the `resourceNames` of one ClusterRole, with one entry for each shard.
 */
import type { PolicyRule } from '../../api/types.js';

export const TENURE_EXTRA = 'troupe.dev/tenure';
/** Stands for a shard that nobody holds, at epoch 1, so that the fence can be tried at any time. */
export const PROBE = 'probe';

export type FenceKey = number | typeof PROBE;

/** Replaces one entry, if it is still `from`. */
export interface Swap {
  index: number;
  from: string;
  to: string;
}

export function listName(group: string): string {
  return `${group}-tenures`;
}

/** The ServiceAccount that edits the list. No group's name has a dot, so it is never another group's own. */
export function keeperName(group: string): string {
  return `${group}.fence`;
}

export function entryOf(shard: FenceKey, epoch: number): string {
  return `${shard}.${epoch}`;
}

/** Without `entries`, it allows every value. */
export function tenureRule(entries?: string[]): PolicyRule {
  const resources = [`userextras/${TENURE_EXTRA}`];
  const names = entries && { resourceNames: entries };
  return { apiGroups: ['authentication.k8s.io'], resources, ...names, verbs: ['impersonate'] };
}

/** Rules that are not as Troupe wrote them count as an empty list, and so are written again. */
export function entriesIn(rules: readonly PolicyRule[] | null | undefined): string[] {
  const [rule, ...others] = rules ?? [];
  const meaning = (it: PolicyRule): string => [it.apiGroups, it.resources, it.verbs].join(' ');
  if (!rule || others.length || meaning(rule) !== meaning(tenureRule())) return [];
  return rule.resourceNames ?? [];
}

/** The probe comes first, and then the shards in order. */
function indexOf(shard: FenceKey): number {
  return shard === PROBE ? 0 : shard + 1;
}

export function listedEpoch(entries: readonly string[], shard: FenceKey): number | undefined {
  const [, key, epoch] = /^(\w+)\.(\d+)$/.exec(entries[indexOf(shard)] ?? '') ?? [];
  return key === String(shard) ? Number(epoch) : undefined;
}

export function isWhole(entries: readonly string[], shardCount: number): boolean {
  if (entries.length !== shardCount + 1 || listedEpoch(entries, PROBE) !== 1) return false;
  return entries.slice(1).every((_, shard) => listedEpoch(entries, shard) !== undefined);
}

/** A whole list, with the epochs of the shards' Leases. It is never empty, which RBAC would read as "any value". */
export function rebuilt(entries: readonly string[], leased: ReadonlyMap<number, number>, shardCount: number): string[] {
  const newest = (shard: number): number => Math.max(leased.get(shard) ?? 0, listedEpoch(entries, shard) ?? 0);
  return [entryOf(PROBE, 1), ...Array.from({ length: shardCount }, (_, shard) => entryOf(shard, newest(shard)))];
}

/** What puts these tenures on a whole list. An entry only ever rises. */
export function swapsFor(entries: readonly string[], held: readonly { shard: number; epoch: number }[]): Swap[] {
  return held
    .filter(({ shard, epoch }) => listedEpoch(entries, shard)! < epoch)
    .map(({ shard, epoch }) => ({ index: indexOf(shard), from: entries[indexOf(shard)]!, to: entryOf(shard, epoch) }));
}
