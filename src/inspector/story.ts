/** One actor's messages as people read them: a line for each run, and what happened between. It runs in the browser too. */
import type { ChartTransition, GapReason, RecordedStatus, StatusMessage } from '../bus/protocol.js';
import { isOver, isUnderWay } from '../bus/states.js';
import { formatCause, formatReason, restsInChart } from './summary.js';

/** One run from its wake on, or several in a row that changed nothing. */
export interface RunEntry {
  type: 'run';
  /** When it ended, or the first of them. */
  time: string;
  /** Its latest message, which says how it ended, if it has. */
  status: StatusMessage;
  /** In words, each once. */
  causes: string[];
  writes: NonNullable<StatusMessage['writes']>;
  moreWrites: number;
  runs: number;
}

export type Entry =
  | RunEntry
  | ({ type: 'transition'; status: StatusMessage } & ChartTransition)
  | { type: 'move'; time: string; status: StatusMessage; from: string }
  /** It lies between `since` and `time`. */
  | { type: 'gap'; time: string; status: StatusMessage; reason: GapReason; since: string | undefined };

const MAX_CAUSES = 3;

export const GAPS: Record<GapReason, string> = {
  NotKept: 'its record begins here, and nothing earlier is kept',
  MessagesLost: 'some messages were not stored',
  NoHandOver: 'its replica was lost, and what that did last may be missing',
  TransitionsLost: "some of its chart's transitions may be missing",
  EndNotKept: 'it has no actor now, and how it ended was not stored',
};

/** What a run came to, beyond its state. */
export function outcomeOf(status: StatusMessage): string {
  const { state, step } = status;
  const tellsAll = state === 'syncing' || state === 'ready' || restsInChart(status);
  return step !== undefined && tellsAll ? step : [step, formatReason(status)].filter(Boolean).join(', ');
}

export function formatCauses({ causes, runs }: RunEntry): string {
  const listed = causes.slice(0, MAX_CAUSES).join(', ') + (causes.length > MAX_CAUSES ? ' and more' : '');
  return runs > 1 ? `${runs} runs changed nothing (${listed})` : listed;
}

export function formatWrites({ writes, moreWrites }: RunEntry): string[] {
  return [
    ...new Set(writes.map(({ verb, object }) => `${verb} ${object}`)),
    ...(moreWrites ? [`and ${moreWrites} more`] : []),
  ];
}

function runFrom(status: StatusMessage): RunEntry {
  const released = isOver(status) ? "it left its controller's filter" : 'its replica let go of it';
  const ends = status.state === 'gone' ? 'deleted' : status.state === 'released' && released;
  const causes = [ends || formatCause(status.cause)];
  return { type: 'run', time: status.time, status, causes, writes: [], moreWrites: 0, runs: 1 };
}

/** A run stands at its end, after the transitions that it has made. */
function entriesOf(messages: readonly RecordedStatus[]): Entry[] {
  const entries: Entry[] = [];
  let run: RunEntry | undefined;
  const endRun = (): void => {
    if (run) entries.push(run);
    run = undefined;
  };
  messages.forEach((status, index) => {
    const { time, gap, replica, transitions = [], writes = [], moreWrites = 0 } = status;
    const [last, next] = [messages[index - 1], messages[index + 1]];
    if (gap || status.previous === null) endRun();
    if (gap) entries.push({ type: 'gap', time, status, reason: gap, since: last?.time });
    entries.push(...transitions.map((it): Entry => ({ type: 'transition', status, ...it })));
    if (last && last.replica !== replica) entries.push({ type: 'move', time, status, from: last.replica });
    const isHandOver = !run && status.state === 'released' && !isOver(status) && next && next.replica !== replica;
    if (isHandOver || gap === 'EndNotKept') return;
    run ??= runFrom(status);
    run = { ...run, time, status, writes: [...run.writes, ...writes], moreWrites: run.moreWrites + moreWrites };
    if (!isUnderWay(status)) endRun();
  });
  endRun();
  return entries;
}

function endsAlike(a: StatusMessage, b: StatusMessage): boolean {
  return (['uid', 'generation', 'state', 'reason', 'message', 'step'] as const).every((key) => a[key] === b[key]);
}

/** Takes the messages of one actor, and gives its entries, oldest first. */
export function storyOf(messages: readonly RecordedStatus[]): Entry[] {
  const story: Entry[] = [];
  let earlier: StatusMessage | undefined;
  /** The last entry, if it is of runs that changed nothing. */
  let idle: RunEntry | undefined;
  for (const entry of entriesOf(messages)) {
    // Only a message with `after` would have had its writes.
    const isIdle =
      entry.type === 'run' &&
      entry.status.after &&
      !entry.writes.length &&
      !isUnderWay(entry.status) &&
      earlier &&
      endsAlike(entry.status, earlier);
    if (entry.type === 'run') earlier = entry.status;
    if (isIdle && idle) {
      idle.runs++;
      idle.status = entry.status;
      if (idle.causes.length <= MAX_CAUSES) idle.causes = [...new Set([...idle.causes, ...entry.causes])];
      continue;
    }
    idle = isIdle ? entry : undefined;
    story.push(entry);
  }
  return story;
}
