/** Verdicts on a run, from the API server's audit log and the final cluster alone. Each gives a line per offence. */
import { type AuditEntry, isWrite } from 'kube-troupe/testing';

const accepted = (entry: AuditEntry): boolean => isWrite(entry) && entry.code < 300;

function titleOf({ verb, resource, name, member, shard, epoch }: AuditEntry): string {
  return `${verb} ${resource}/${name} by ${member} (shard ${shard}, epoch ${epoch})`;
}

/** Writes that were accepted, though they arrived after a newer epoch's write for that shard had completed. */
export function lateWrites(audit: AuditEntry[]): string[] {
  const writes = audit.filter((entry) => accepted(entry) && entry.epoch !== undefined);
  const firsts = new Map<string, AuditEntry>();
  for (const write of writes.toSorted((a, b) => b.completed - a.completed))
    firsts.set(`${write.shard} ${write.epoch}`, write);
  const openings = [...firsts.values()];
  return writes.flatMap((write) => {
    const newer = openings.find(
      ({ shard, epoch, completed }) => shard === write.shard && epoch! > write.epoch! && completed < write.received,
    );
    return newer ? [`${titleOf(write)} was accepted after ${titleOf(newer)}`] : [];
  });
}

/** Every Mirror always needs its first copy, and one named `growing…` never gives up any. */
export function neededDeletes(audit: AuditEntry[]): string[] {
  return audit
    .filter((entry) => accepted(entry) && entry.member && entry.verb === 'delete' && /^growing|-0$/.test(entry.name))
    .map((entry) => `${titleOf(entry)} deleted a needed child`);
}

export function writesSince(audit: AuditEntry[], settledAt: number): string[] {
  return audit
    .filter((entry) => isWrite(entry) && entry.member && entry.received > settledAt)
    .map((entry) => `${titleOf(entry)} came after the cluster had settled`);
}

/** How the ConfigMaps and statuses differ from what the Mirrors declare. */
export function differences(mirrors, configMaps): string[] {
  const found = new Map(configMaps.map(({ metadata, data }) => [metadata.name, data?.value]));
  const offences: string[] = [];
  for (const { metadata, spec, status } of mirrors) {
    const ready = status?.conditions?.some(({ type, status }) => type === 'Ready' && status === 'True');
    if (!ready || status.observedGeneration !== metadata.generation) offences.push(`${metadata.name} is not ready`);
    for (let index = 0; index < spec.copies; index++) {
      const name = `${metadata.name}-${index}`;
      if (found.get(name) !== spec.value) offences.push(`${name} holds ${found.get(name)} and not ${spec.value}`);
      found.delete(name);
    }
  }
  return [...offences, ...[...found.keys()].map((name) => `${name} is not declared`)];
}
