/** What the object chart keeps and takes, and how each event changes the former. */
import type { Letter, Messages } from '../api/context.js';
import { type Alarm, isFailure, type Pace, retryAlarm, revisitAlarm, type Verdict, withDeadline } from './pace.js';
import { hasIntent, type Heard, type Intent, newsIn, outranks, type Priority, type Wake } from './wake.js';

/** `hops` counts the messages that led to this one, each causing the next. */
type Received = Letter<Messages> & { hops: number; traceparent?: string };

export type Inbox = readonly Received[];

/** What the chart takes from a run that has ended. */
export interface Result {
  verdict: Verdict;
  /** When the run asked to be repeated at the latest, or `Infinity`. */
  requeueIn: number;
  /** When its chart's next deadline is. */
  dueIn?: number | undefined;
  /** Its chart has moved, so a failure is the first of a new state. */
  progressed?: boolean;
  /** The versions that it wrote. */
  written: ReadonlySet<string>;
  /** How many messages the controller was shown. */
  lettersRead: number;
  /** For the next run. The chart does not look inside. */
  memory: object;
  /** Resolves when nothing of the run is in flight. Unset if that is so already. */
  inFlight: Promise<unknown> | undefined;
}

export interface ObjectInput {
  pace: Pace;
  /** Why the next, present or last run happens. */
  wake: Wake;
  /** Of the object, when its last run began. */
  generation: number | undefined;
  /** Whether the shard lets this controller run. */
  open: boolean;
  /** Whether an earlier run for this name still has something in flight. */
  lingering: boolean;
}

export interface ObjectContext extends ObjectInput {
  priority: Priority;
  reason: string;
  message: string;
  /** In `waiting`: the controller's code or chart chose the reason. */
  isCustom: boolean;
  /** Failed runs in a row. */
  attempt: number;
  lastError: { message: string; time: number } | undefined;
  /** When the first of the runs ended that have not made it ready. */
  notReadySince: number | undefined;
  /** No run has made it ready since it was taken over. */
  cameUnready: boolean;
  /** During a run: the state of the controller's chart. */
  step: string | undefined;
  heard: Heard | undefined;
  /** What the last run has not seen. */
  news: Wake | undefined;
  alarm: Alarm | undefined;
  /** In `backoff`: the least intent that cuts it short. */
  yieldsTo: Intent | undefined;
  /** The shard is being handed over, and waits for the present run. */
  draining: boolean;
  inbox: Inbox;
  memory: object | undefined;
}

export type ObjectEvent =
  | { type: 'WAKE'; wake: Wake }
  | { type: 'LETTER'; letter: Received }
  | { type: 'TIMER' }
  | { type: 'SHARD'; open: boolean }
  | { type: 'SLOT'; deleting: boolean; generation: number | undefined }
  | { type: 'STEP'; step: string }
  | { type: 'RESTART'; message: string }
  | { type: 'RESULT'; result: Result; time: number; jitter: number }
  | { type: 'SETTLED' }
  | { type: 'DRAIN' }
  /** With `Filtered`, its shard stays, and its controller no longer wants it. */
  | { type: 'RELEASE'; reason?: 'Filtered' }
  | { type: 'GONE' };

export type EventOf<Type extends ObjectEvent['type']> = Extract<ObjectEvent, { type: Type }>;

type Changes = Partial<ObjectContext>;

const NO_LETTERS: Inbox = [];
const UNHINDERED = { reason: '', message: '' };
const AWAITING_SHARD = { reason: 'AwaitingShard', message: "the shard's last holder may still be running" };
const RUN_STILL_GOING = {
  reason: 'RunStillGoing',
  message: 'the last run has calls that have not returned; pass ctx.signal to what it calls',
};

/** Why a pending actor cannot ask for a slot. */
export function obstacle({ open, lingering }: Pick<ObjectInput, 'open' | 'lingering'>): typeof UNHINDERED {
  if (!open) return AWAITING_SHARD;
  return lingering ? RUN_STILL_GOING : UNHINDERED;
}

export function firstContext(input: ObjectInput): ObjectContext {
  const { pace, wake, generation, open, lingering } = input;
  const { reason, message } = obstacle(input);
  return {
    pace,
    wake,
    generation,
    open,
    lingering,
    priority: wake.priority,
    reason,
    message,
    isCustom: false,
    attempt: 0,
    lastError: undefined,
    notReadySince: undefined,
    cameUnready: wake.cause.type === 'takeover',
    step: undefined,
    heard: undefined,
    news: undefined,
    alarm: undefined,
    yieldsTo: undefined,
    draining: false,
    inbox: NO_LETTERS,
    memory: undefined,
  };
}

export function woken(context: ObjectContext, wake: Wake): Changes {
  const { reason, message } = obstacle(context);
  return { wake, priority: wake.priority, reason, message, news: undefined, alarm: undefined, yieldsTo: undefined };
}

export function isMoreUrgent({ priority }: ObjectContext, wake: Wake): boolean {
  return outranks(wake.priority, priority);
}

export function afterRun(context: ObjectContext, { result, time, jitter }: EventOf<'RESULT'>): Changes {
  const { pace, heard, inbox, lastError } = context;
  const { verdict, written, lettersRead, memory } = result;
  const { type, reason, message, yieldsTo } = verdict;
  const failed = isFailure(verdict);
  const attempt = result.progressed ? 0 : context.attempt;
  const alarm = failed ? retryAlarm(pace, attempt, verdict, jitter) : revisitAlarm(pace, result.requeueIn, jitter);
  return {
    reason,
    message,
    isCustom: verdict.isCustom ?? false,
    attempt: failed ? attempt + 1 : 0,
    lastError: type === 'failed' || type === 'stalled' ? { message, time } : lastError,
    notReadySince: type === 'synced' ? undefined : (context.notReadySince ?? (type === 'stale' ? undefined : time)),
    cameUnready: context.cameUnready && type !== 'synced',
    step: undefined,
    heard: undefined,
    news: newsIn(heard, written, (wake) => hasIntent(wake, yieldsTo)),
    alarm: withDeadline(pace, alarm, result.dueIn),
    yieldsTo,
    lingering: result.inFlight !== undefined,
    inbox: failed || !lettersRead ? inbox : inbox.slice(lettersRead),
    memory,
  };
}
