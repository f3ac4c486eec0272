import type { Command } from 'commander';
import type { ChartDescription } from '../../api/chart.js';
import type { Description, ReadRef, StatusMessage, ThingDescription } from '../../bus/protocol.js';
import { formatLeft, sendCommand, SPEC_PENDING } from '../../inspector/chart-words.js';
import {
  stateSince,
  formatAge,
  formatCause,
  formatDuration,
  formatNotReady,
  formatObservation,
  formatReason,
  formatRef,
  isPaused,
  pathOf,
  restsInChart,
} from '../../inspector/summary.js';
import { forEachObject } from '../observing.js';
import { print, printJson, table } from '../terminal.js';

function refLines(title: string, refs: ReadRef[], omitted: number): string[] {
  const rows = refs.map((ref) => [formatRef(ref) + (ref.found === false ? ' (missing)' : '')]);
  if (omitted) rows.push([`and ${omitted} more`]);
  return [`${title}:`, ...table(rows.length ? rows : [['<none>']], '  ')];
}

function chartLines(chart: ChartDescription, status: StatusMessage, now: number): string[] {
  const accepts = chart.accepts.map(
    (it) => sendCommand(status, it, chart.generation) + (it.guarded ? '  # if its guard allows' : ''),
  );
  const facts = [
    ['State:', chart.state],
    ['Context:', JSON.stringify(chart.context)],
    ...(chart.specPending ? [['Spec:', SPEC_PENDING]] : []),
    ...chart.timers.map(({ name, deadline }) => [
      'Timer:',
      `${name}, ${formatLeft(deadline, now, isPaused(status))} (${deadline})`,
    ]),
    ...chart.steps.map(({ name, key }) => ['Step:', `${name} (key ${key})`]),
    ...(accepts.length ? accepts : ['no event']).map((text) => ['Accepts:', text]),
    ...(chart.queued ? [['Queued:', `${chart.queued} events`]] : []),
  ];
  const timeline = chart.transitions.map(({ state, event, time }) => [formatAge(time, now), state, event]);
  return ['Chart:', ...table(facts, '  '), ...table([['AGE', 'STATE', 'EVENT'], ...timeline], '  ')];
}

function thingLines(things: ThingDescription[], now: number): string[] {
  const rows = things.map((it) => [it.kind, it.name, it.id ?? '<none>', it.phase, formatObservation(it, now)]);
  return ['Outside things:', ...table([['KIND', 'NAME', 'ID', 'PHASE', 'OBSERVED'], ...rows], '  ')];
}

function describeLines(description: Description, now: number): string[] {
  const { status, advice, chart, lastError, reads, owns, things, omitted, transitions } = description;
  const { kind, state, step, cause, retryAt, attempt, replica, shard, epoch } = status;
  const isStalled = state === 'waiting' && lastError?.message === status.message;
  const facts = [
    ['Actor:', pathOf(status)],
    ['Kind:', kind],
    ['State:', `${state}${step ? ` (${step})` : ''} for ${formatAge(stateSince(status), now)}`],
    ['Reason:', restsInChart(status) ? '' : formatReason(status)],
    ['Means:', advice?.meaning],
    ['To do:', advice?.remedy],
    ['Not ready:', status.notReadySince && `for ${formatNotReady(status, now)}`],
    ['Last run:', formatCause(cause)],
    ['Next retry:', retryAt && `in ${formatDuration(Date.parse(retryAt) - now)}, attempt ${attempt + 1}`],
    ['Last error:', lastError && !isStalled && `${lastError.message} (${formatAge(lastError.time, now)} ago)`],
    ['Replica:', `${replica} (${shard === null ? 'and every other' : `shard ${shard}, epoch ${epoch}`})`],
  ];
  const timeline = transitions.map(({ state, reason, cause, time }, index) => {
    const next = transitions[index + 1];
    const took = next ? formatDuration(Date.parse(next.time) - Date.parse(time)) : '';
    return [formatAge(time, now), state, took, state === 'pending' ? formatCause(cause) : reason];
  });
  return [
    ...table(facts.filter(([, value]) => value)),
    ...(chart ? chartLines(chart, status, now) : []),
    ...refLines('Reads', reads, omitted.reads),
    ...refLines('Owns', owns, omitted.owns),
    ...(things ? thingLines(things, now) : []),
    'Transitions:',
    ...table([['AGE', 'STATE', 'TOOK', 'WHY'], ...timeline], '  '),
  ];
}

export default function describe(command: Command): void {
  forEachObject(command, async (observer, address, { output }, index) => {
    const description = await observer.describe(address);
    if (output) printJson(description);
    else print(...(index ? [''] : []), ...describeLines(description, Date.now()));
  });
}
