import { type Command, InvalidArgumentError } from 'commander';
import ms from 'ms';
import { UsageError } from '../../api/errors.js';
import { readPast } from '../../bus/history/past.js';
import { HistoryReader, NoHistory } from '../../bus/history/reader.js';
import { coversIn, type Observer } from '../../bus/observer.js';
import type { ActorFilter, RecordedStatus } from '../../bus/protocol.js';
import { isSelected } from '../../bus/subjects.js';
import { type Entry, formatCauses, formatWrites, GAPS, outcomeOf, storyOf } from '../../inspector/story.js';
import { pathOf } from '../../inspector/summary.js';
import { addObserverFlags, assertRunning, filterArgument, type ObserverFlags, observing } from '../observing.js';
import { plain, print, printJson, stateWord, styled } from '../terminal.js';

type Flags = ObserverFlags & { since?: number; json?: boolean };

function moment(text: string): number {
  const time = /^\d{4}-\d\d-\d\d/.test(text)
    ? Date.parse(text.length === 10 ? `${text}T00:00` : text)
    : /^\d.*[a-z]$/i.test(text) && Date.now() - ms(text as ms.StringValue);
  if (!time) throw new InvalidArgumentError('Give a duration such as 12h, or a time such as 2026-03-02T22:00.');
  return time;
}

/** Such as `2026-03-02 09:14:07`, in the local time zone. */
const stamp = (time: string | number): string => new Date(time).toLocaleString('sv-SE');

function wordsOf(entry: Entry): string[] {
  const { status } = entry;
  const word = (text: string): string => text.padEnd(10);
  if (entry.type === 'transition') return [word('chart'), plain(`${entry.state}, on ${entry.event}`)];
  if (entry.type === 'move') return [word('moved'), plain(`from ${entry.from} to ${status.replica}`)];
  if (entry.type === 'gap') {
    const since = entry.since && entry.reason !== 'EndNotKept' ? `, since ${stamp(entry.since)}` : '';
    return [styled('red', word('gap')), GAPS[entry.reason] + since];
  }
  const until = entry.runs > 1 ? `, until ${stamp(status.time)}` : '';
  const how = styled('dim', plain(`[${formatCauses(entry)}${until}; ${status.replica}]`));
  return [stateWord(status.state), plain(outcomeOf(status)), how];
}

function printEntry(entry: Entry, names: boolean): void {
  const time = stamp(entry.time);
  const [word, ...rest] = wordsOf(entry);
  print([styled('dim', time), word, names && plain(pathOf(entry.status)), ...rest].filter(Boolean).join('  '));
  if (entry.type === 'run') for (const line of formatWrites(entry)) print(' '.repeat(time.length + 16) + plain(line));
}

const byTime = (a: { time: string }, b: { time: string }): number => Number(a.time > b.time) - Number(a.time < b.time);

/** Replicas' clocks differ, so time decides only between actors, and never within one. */
function merged<T extends { time: string }>(lists: T[][]): T[] {
  const ranked = lists.flatMap((list) => {
    let time = '';
    return list.map((item) => ({ item, time: (time = item.time > time ? item.time : time) }));
  });
  return ranked.sort(byTime).map(({ item }) => item);
}

async function show(observer: Observer, filters: ActorFilter[], { since = 0, json, output }: Flags): Promise<void> {
  const reader = await HistoryReader.open(observer.bus, observer.group);
  const [{ controller, namespace, name }] = filters as [ActorFilter];
  const { replicas, actors } = await observer.snapshot({ filter: filters.length > 1 ? { controller } : filters[0] });
  const selected = actors.filter((it) => filters.some((filter) => isSelected(filter, it)));
  const past = [...(await readPast(reader, filters, { actors: selected, covers: coversIn(replicas) })).values()];
  if (!past.length) assertRunning(controller, replicas);
  const isWanted = (time: string): boolean => Date.parse(time) >= since;
  const isShown = (it: RecordedStatus): boolean => isWanted(it.time) || it.gap === 'EndNotKept';
  if (json || output) {
    printJson({ begins: reader.begins }, 0);
    for (const status of merged(past).filter(isShown)) printJson(status, 0);
    return;
  }
  print(`The record begins at ${stamp(reader.begins)}.`);
  const entries = merged(past.map(storyOf)).filter((it) =>
    it.type === 'run' || it.type === 'gap' ? isShown(it.status) : isWanted(it.time),
  );
  if (entries.length) for (const entry of entries) printEntry(entry, past.length > 1 || !(name ?? namespace));
  else print(past.length ? `Nothing has happened since ${stamp(since)}.` : 'It has nothing on such an object.');
}

export default function history(command: Command): void {
  addObserverFlags(command)
    .addArgument(filterArgument())
    .option(
      '--since <time>',
      'show only what happened since then: a duration such as 12h, or a local time such as 2026-03-02T22:00; default: all that is kept',
      moment,
    )
    .option('--json', 'print each status message on a line, as -o json does')
    .action((filters: ActorFilter[], flags: Flags) =>
      observing(flags, (observer) =>
        show(observer, filters, flags).catch((error: unknown) => {
          if (!(error instanceof NoHistory)) throw error;
          throw new UsageError(`the history of the group ${flags.group} cannot be read: ${error.message}`);
        }),
      ),
    );
}
