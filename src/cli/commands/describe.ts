import type { Command } from 'commander';
import type { Description, ReadRef } from '../../bus/protocol.js';
import { formatAge, formatCause, formatDuration, formatReason, formatRef, pathOf } from '../../inspector/summary.js';
import { addObjectArguments, addressesOf, forEachObject, type ObserverFlags, observing } from '../observing.js';
import { print, printJson, table } from '../terminal.js';

function refLines(title: string, refs: ReadRef[], omitted: number): string[] {
  const rows = refs.map((ref) => [formatRef(ref) + (ref.found === false ? ' (missing)' : '')]);
  if (omitted) rows.push([`and ${omitted} more`]);
  return [`${title}:`, ...table(rows.length ? rows : [['<none>']], '  ')];
}

function describeLines({ status, lastError, reads, owns, omitted, transitions }: Description, now: number): string[] {
  const { kind, state, step, time, cause, retryAt, attempt, replica, shard, epoch } = status;
  const facts = [
    ['Actor:', pathOf(status)],
    ['Kind:', kind],
    ['State:', `${state}${step ? ` (${step})` : ''} for ${formatAge(time, now)}`],
    ['Reason:', formatReason(status)],
    ['Last run:', formatCause(cause)],
    ['Next retry:', retryAt && `in ${formatDuration(Date.parse(retryAt) - now)}, attempt ${attempt + 1}`],
    ['Last error:', lastError && `${lastError.message} (${formatAge(lastError.time, now)} ago)`],
    ['Replica:', `${replica} (${shard === null ? 'and every other' : `shard ${shard}, epoch ${epoch}`})`],
  ];
  const timeline = transitions.map(({ state, reason, cause, time }, index) => {
    const next = transitions[index + 1];
    const took = next ? formatDuration(Date.parse(next.time) - Date.parse(time)) : '';
    return [formatAge(time, now), state, took, state === 'pending' ? formatCause(cause) : reason];
  });
  return [
    ...table(facts.filter(([, value]) => value)),
    ...refLines('Reads', reads, omitted.reads),
    ...refLines('Owns', owns, omitted.owns),
    'Transitions:',
    ...table([['AGE', 'STATE', 'TOOK', 'WHY'], ...timeline], '  '),
  ];
}

export default function describe(command: Command): void {
  addObjectArguments(command).action((paths: string[], flags: ObserverFlags) => {
    const addresses = addressesOf(paths, flags);
    return observing(flags, (observer) =>
      forEachObject(addresses, async (address) => {
        const description = await observer.describe(address);
        if (flags.output) printJson(description);
        else print(...(address === addresses[0] ? [] : ['']), ...describeLines(description, Date.now()));
      }),
    );
  });
}
