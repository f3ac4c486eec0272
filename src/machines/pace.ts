/** When an object's actor runs again though nothing has changed. */
import { type Intent, type Wake, wakes } from './wake.js';

/** What a run found. */
export interface Verdict {
  /**
   * `waits`: what it needs is on its way. `stalled`: only a change can help, and someone should hear of it. `stale`:
   * it acted on an old view, which is routine and is neither logged nor written anywhere.
   */
  type: 'synced' | 'waits' | 'stalled' | 'stale' | 'failed' | 'finalized';
  reason: string;
  message: string;
  /** The controller's code or chart chose the reason. */
  isCustom?: boolean;
  /** Replaces the backoff. */
  retryAfter?: number | undefined;
  /** The least intent that cuts the backoff short. Default: any. */
  yieldsTo?: Intent;
  /** A wait that says nothing of the object: the run could not ask an outside service, and will be repeated. */
  isDeferred?: true;
  /** Such a run has seen that an outside thing is absent or differs, so an earlier `Ready` is no longer true. */
  isAmiss?: true;
  /** A wait for an outside thing, which has cut the controller's code short. */
  isUnsettled?: true;
}

/** One controller's times, in milliseconds. */
export interface Pace {
  initial: number;
  max: number;
  resync: number | undefined;
  /** False in a dry run, which has to come to an end. */
  revisits: boolean;
}

export interface Alarm {
  delay: number;
  wake: Wake;
}

const MAX_TIMER_MS = 2 ** 31 - 1;

export function isFailure({ type }: Verdict): boolean {
  return type === 'failed' || type === 'stale';
}

/** `failures` counts those before this one. `jitter` is from 0 to 1. */
export function retryAlarm({ initial, max }: Pace, failures: number, verdict: Verdict, jitter: number): Alarm {
  const doubled = Math.min(initial * 2 ** failures * (1 + jitter / 5), max);
  return { delay: Math.min(Math.max(verdict.retryAfter ?? doubled, 1), MAX_TIMER_MS), wake: wakes.retry };
}

export function revisitAlarm({ resync, revisits }: Pace, requeueIn: number, jitter: number): Alarm | undefined {
  const resyncIn = resync ? resync * (0.9 + jitter / 5) : Infinity;
  const delay = Math.min(requeueIn, resyncIn);
  if (delay === Infinity || !revisits) return undefined;
  return { delay: Math.min(delay, MAX_TIMER_MS), wake: requeueIn <= resyncIn ? wakes.requeue : wakes.resync };
}

/** A chart's deadline holds in every state, even in `backoff`. */
export function withDeadline({ revisits }: Pace, alarm: Alarm | undefined, dueIn = Infinity): Alarm | undefined {
  if (!revisits || dueIn >= (alarm?.delay ?? Infinity)) return alarm;
  return { delay: Math.min(dueIn, MAX_TIMER_MS), wake: wakes.timer };
}
