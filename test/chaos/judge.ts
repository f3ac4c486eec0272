/** Verdicts on a run, from the API servers' audit logs, the outside service's calls and the final cluster. Each gives a line per offence. */
import { type AuditEntry, isWrite, type LogLine } from 'kube-troupe/testing';
import type { Call } from './ledger-service.js';
import type { Thaw } from './scene.js';

const accepted = (entry: AuditEntry): boolean => isWrite(entry) && entry.code < 300;

function titleOf({ verb, resource, name, member, shard, epoch }: AuditEntry): string {
  return `${verb} ${resource}/${name} by ${member} (shard ${shard}, epoch ${epoch})`;
}

/** Each write that arrived after a newer epoch's write for its shard had completed, with that newer one. */
function staleWrites(audit: AuditEntry[]): { write: AuditEntry; newer: AuditEntry }[] {
  const writes = audit.filter((entry) => isWrite(entry) && entry.epoch !== undefined);
  const firsts = new Map<string, AuditEntry>();
  for (const write of writes.filter(accepted).sort((a, b) => b.completed - a.completed))
    firsts.set(`${write.shard} ${write.epoch}`, write);
  const openings = [...firsts.values()];
  return writes.flatMap((write) => {
    const newer = openings.find(
      ({ shard, epoch, completed }) => shard === write.shard && epoch! > write.epoch! && completed < write.received,
    );
    return newer ? [{ write, newer }] : [];
  });
}

/** `serverThaws` are times since 1970. They excuse nothing, but tell the known gap from a new one. */
export function lateWrites(audit: AuditEntry[], serverThaws: number[] = []): string[] {
  const sinceThaw = ({ received }: AuditEntry): string => {
    const thaw = serverThaws.findLast((at) => at <= received);
    return thaw ? `, and arrived ${Math.round(received - thaw)} ms after an API server's last thaw` : '';
  };
  return staleWrites(audit)
    .filter(({ write }) => accepted(write))
    .map(({ write, newer }) => `${titleOf(write)} was accepted after ${titleOf(newer)}${sinceThaw(write)}`);
}

/** The stale writes that the fence refused, by what refused them. These are no offences. */
export function refusals(audit: AuditEntry[]): { list: number; policy: number; starting: number } {
  const refused = staleWrites(audit).filter(({ write }) => write.code === 403);
  const count = (words: RegExp): number => refused.filter(({ write }) => words.test(write.message)).length;
  return {
    list: count(/cannot impersonate resource "userextras\/troupe.dev\/tenure"/),
    policy: count(/troupe.dev fence/),
    starting: count(/cannot impersonate resource "(?!userextras\/troupe.dev\/tenure)/),
  };
}

/** A write that names no epoch would escape both the fence and `lateWrites`. The group's seal key belongs to no shard. */
export function namelessWrites(audit: AuditEntry[], user: string, group: string): string[] {
  return audit
    .filter((entry) => entry.user === user && isWrite(entry) && entry.epoch === undefined)
    .filter(({ resource, name }) => resource !== 'secrets' || name !== `${group}-seal`)
    .map((entry) => `${titleOf(entry)} named no epoch`);
}

export function neededDeletes(audit: AuditEntry[], isNeeded: (entry: AuditEntry) => boolean): string[] {
  return audit
    .filter((entry) => accepted(entry) && entry.member && entry.verb === 'delete' && isNeeded(entry))
    .map((entry) => `${titleOf(entry)} deleted a needed child`);
}

export function writesSince(audit: AuditEntry[], settledAt: number): string[] {
  return audit
    .filter((entry) => isWrite(entry) && entry.member && entry.received > settledAt)
    .map((entry) => `${titleOf(entry)} came after the cluster had settled`);
}

/** A process that is frozen just before it calls sends that call when it thaws. Nothing can prevent that. */
const AFTER_THAW_MS = 1000;

export function justThawed(thaws: Thaw[], pid: number, at: number): boolean {
  return thaws.some((thaw) => thaw.pid === pid && thaw.at <= at && at < thaw.at + AFTER_THAW_MS);
}

/** Calls to the outside service by an object's former owner, after its next one had called. */
export function lateCalls(calls: Call[], thaws: Thaw[]): string[] {
  const newest = new Map<string, number>();
  return calls.flatMap(({ name, epoch, pid, at }) => {
    const known = newest.get(name) ?? 0;
    newest.set(name, Math.max(known, epoch));
    return epoch < known && !justThawed(thaws, pid, at)
      ? [`process ${pid} called for ${name} at epoch ${epoch}, after epoch ${known}`]
      : [];
  });
}

/** What no replica should ever print. */
export function printedErrors(logs: readonly LogLine[]): string[] {
  return logs
    .filter(({ level }) => level === 'error' || level === 'raw')
    .map(({ replica = 'a replica', message }) => `${replica} printed: ${message}`);
}

/** The fence is installed throughout, so a replica that writes without a part of its stamp was misled by a fault. */
export function weakenedStamps(logs: readonly LogLine[]): string[] {
  return logs
    .filter(({ message }) => /^the fence is off|only the policy checks writes/.test(message))
    .map(({ replica, message }) => `${replica} weakened its stamp: ${message}`);
}

/** Owners that are still being deleted, or whose status, if the controller keeps one, is not `Ready` and current. */
export function unfinished(kind: string, owners, hasStatus: boolean): string[] {
  return owners.flatMap(({ metadata, status }) => {
    if (metadata.deletionTimestamp) return `${kind} ${metadata.name} is still being deleted`;
    const ready = status?.conditions?.some(({ type, status }) => type === 'Ready' && status === 'True');
    const current = ready && status.observedGeneration === metadata.generation;
    return hasStatus && !current ? `${kind} ${metadata.name} is not ready` : [];
  });
}

export function mismatches(what: string, declared: [string, unknown][], found: Map<string, unknown>): string[] {
  const wanted = new Map(declared);
  const wrong = declared.filter(([key, value]) => found.get(key) !== value);
  return [
    ...wrong.map(([key, value]) => `${what} ${key} holds ${found.get(key)} and not ${value}`),
    ...[...found.keys()].filter((key) => !wanted.has(key)).map((key) => `${what} ${key} is not declared`),
  ];
}
