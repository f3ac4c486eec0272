/** Notices writes that repeat without progress. It is pure: the streaks travel from run to run. */
import { hash } from 'node:crypto';
import { formatJson } from '../../kube/objects/json.js';
import type { Verdict } from '../../machines/pace.js';
import { hasIntent, type Wake } from '../../machines/wake.js';

/** A write as a status message tells it. */
export interface WriteSummary {
  /** Such as `Secret shop/db`. */
  subject: string;
  /** Such as `create`, or `update the status of`. Empty if it changed nothing. */
  verb: string;
}

/** One write that the API server accepted. */
export interface Written extends WriteSummary {
  part: 'object' | 'status';
  /** What was asked for, without preconditions. */
  content: unknown;
  /** The fields that it took from other managers, and from whom. Asked only of a write that `isContested`. */
  rivals?: string[] | undefined;
  /** The resourceVersions before and after. Unset where the object did not exist. */
  from: string | undefined;
  to: string | undefined;
}

/** The writes to one thing that someone else changed in between each time. */
interface Streak {
  fingerprint: string;
  version: string | undefined;
  /** When the last was made, or when the pause after it ends. */
  time: number;
  /** How many in a row had the same content. */
  repeats: number;
  /** How many in a row answered, at once, the answer to the one before. */
  echoes: number;
  pauses: number;
}

export type Streaks = ReadonlyMap<string, Streak>;

export interface Round {
  wake: Wake;
  /** The run's own object, as a subject. */
  self: string;
  now: number;
  maxPause: number;
}

const REPEATS = { limit: 8, withinMs: 30_000 };
/** Different contents may be progress, so far more are allowed, unless they come at a pace that no rollout has. */
const ECHOES = { limit: 100, withinMs: 1000 };
const FIRST_PAUSE_MS = 1000;
const MAX_STREAKS = 32;
const MAX_RIVALS = 5;

function extended(last: Streak | undefined, write: Written, { wake, now }: Round): Streak {
  const fingerprint = hash('sha256', formatJson(write.content), 'base64');
  const fresh = { fingerprint, version: write.to, time: now, repeats: 1, echoes: 1, pauses: 0 };
  if (!last || last.version === write.from) return fresh;
  const answers = wake.cause.type === 'retry' || (wake.subject === write.subject && !hasIntent(wake, 'edit'));
  const repeats = last.fingerprint === fingerprint ? last.repeats + 1 : 1;
  const echoes = answers && now - last.time < ECHOES.withinMs ? last.echoes + 1 : 1;
  return { ...fresh, repeats, echoes, pauses: repeats > 1 || echoes > 1 ? last.pauses : 0 };
}

function contested({ subject, part, rivals = [] }: Written, same: boolean, pause: number, { self }: Round): Verdict {
  const what = part === 'status' ? `the status of ${subject}` : subject;
  const who = rivals.length
    ? `: ${rivals.slice(0, MAX_RIVALS).join('; ')}. Leave that out, or stop`
    : '; its managedFields say who. Stop';
  const message = same
    ? `another writer keeps undoing this controller's write to ${what}${who} one of the two`
    : `each write to ${what} leads to a change that causes another; make the content the same from run to run`;
  // What the other writer does must not end the pause.
  const yieldsTo = subject !== self ? 'change' : part === 'status' ? 'edit' : 'order';
  return { type: 'failed', reason: 'Contested', message, retryAfter: pause, yieldsTo };
}

/** Timers and people may ask for the same write as often as they like. */
function mayBeFighting({ cause }: Wake, streaks: Streaks | undefined): boolean {
  const { type } = cause;
  return type === 'child' || type === 'dependency' || type === 'changed' || (type === 'retry' && streaks !== undefined);
}

/** Whether one more of the same write to this object would make a fight. */
export function isContested(streaks: Streaks | undefined, subject: string): boolean {
  return (streaks?.get(idOf({ subject, part: 'object' }))?.repeats ?? 0) >= REPEATS.limit - 1;
}

/** Adds some writes to the streaks. With a `fight`, the actor must pause. */
export function trackWrites(
  before: Streaks | undefined,
  writes: readonly Written[],
  round: Round,
): { streaks: Streaks | undefined; fight?: Verdict | undefined } {
  if (!before && !writes.length) return { streaks: undefined };
  const streaks = new Map([...(before ?? [])].filter(([, { time }]) => round.now - time < REPEATS.withinMs));
  let fight: Verdict | undefined;
  for (const [id, write] of mayBeFighting(round.wake, before) ? joined(writes) : []) {
    if (!streaks.has(id) && streaks.size >= MAX_STREAKS) continue;
    const streak = extended(streaks.get(id), write, round);
    streaks.set(id, streak);
    if (streak.repeats < REPEATS.limit && streak.echoes < ECHOES.limit) continue;
    const pause = Math.min(FIRST_PAUSE_MS * 2 ** streak.pauses, round.maxPause);
    streak.pauses++;
    streak.time += pause;
    fight ??= contested(write, streak.repeats >= REPEATS.limit, pause, round);
  }
  return { streaks: streaks.size ? streaks : undefined, fight };
}

/** Takes in a write that only reported a fight, so that the next run does not blame it on someone else. */
export function afterReport(streaks: Streaks | undefined, write: Written | undefined): Streaks | undefined {
  const last = write && streaks?.get(idOf(write));
  return last ? new Map(streaks).set(idOf(write), { ...last, version: write.to }) : streaks;
}

function idOf({ subject, part }: Pick<Written, 'subject' | 'part'>): string {
  return `${subject} ${part}`;
}

/** Several writes of one run to one thing count as one. */
function joined(writes: readonly Written[]): Map<string, Written> {
  const byId = new Map<string, Written>();
  for (const write of writes) {
    const first = byId.get(idOf(write));
    byId.set(idOf(write), first ? { ...first, content: [first.content, write.content], to: write.to } : write);
  }
  return byId;
}
