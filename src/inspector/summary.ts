/** How the commands and the dashboard judge and word what they show. It runs in the browser too. */
import type { ActorState, Cause } from '../api/types.js';
import type { ActorAddress, ReadRef, StatusMessage, ThingDescription } from '../bus/protocol.js';
import { restingMessage } from '../chart/states.js';

const SLOW_MS = 60_000;

/** Why an object needs a look, the most urgent first. */
const TROUBLES = ['failing', 'unattended', 'slow', 'waiting'] as const;
export type Trouble = (typeof TROUBLES)[number];

/** A durable chart that waits for its timer or for an event is doing its job. */
export function restsInChart({ state, step, message }: Partial<StatusMessage>): boolean {
  return state === 'waiting' && step !== undefined && message === restingMessage(step);
}

/** A run that leaves a chart where it was starts the actor's state afresh, but not the chart's. */
export function stateSince(status: StatusMessage): string {
  return ((status.state === 'ready' || restsInChart(status)) && status.stepSince) || status.time;
}

/** Troupe has let go of it, and another's finalizer has not. */
export function isTerminating({ state, reason }: Pick<StatusMessage, 'state' | 'reason'>): boolean {
  return state === 'waiting' && reason === 'Terminating';
}

export function isPaused({ state, reason }: Pick<StatusMessage, 'state' | 'reason'>): boolean {
  return state === 'waiting' && reason === 'Paused';
}

/** No run is under way or about to be, and it is not between two replicas. */
export function isAtRest({ state }: Pick<StatusMessage, 'state'>): boolean {
  return state === 'ready' || state === 'waiting' || state === 'backoff';
}

/** `attended` says whether a replica that answers runs it, or is about to. */
export function troubleOf(status: StatusMessage, now: number, attended = true): Trouble | undefined {
  // A failing actor passes through `pending` and `syncing` on each retry.
  if (status.attempt > 0) return 'failing';
  if (!attended) return 'unattended';
  if (status.state === 'waiting') return isPaused(status) || restsInChart(status) ? undefined : 'waiting';
  return status.state !== 'ready' && status.state !== 'released' && now - Date.parse(status.time) > SLOW_MS
    ? 'slow'
    : undefined;
}

export function rankOf(trouble: Trouble | undefined): number {
  return trouble ? TROUBLES.indexOf(trouble) : TROUBLES.length;
}

/** `controller/namespace/name`, or `controller/name` for a cluster-scoped object. */
export function pathOf({ controller, namespace, name }: ActorAddress): string {
  return namespace ? `${controller}/${namespace}/${name}` : `${controller}/${name}`;
}

/** The reverse of `pathOf`. `_` also stands for no namespace, as in subjects. */
export function parsePath(path: string): ActorAddress | undefined {
  const parts = path.split('/');
  if (parts.length < 2 || parts.length > 3 || parts.includes('')) return undefined;
  const namespace = parts.length === 3 && parts[1] !== '_' ? parts[1]! : '';
  return { controller: parts[0]!, namespace, name: parts.at(-1)! };
}

/** A controller that runs on every replica has one actor on each for the same object. */
export function actorKey(status: StatusMessage): string {
  return status.shard === null ? `${pathOf(status)}@${status.replica}` : pathOf(status);
}

export type Counts<State extends string = ActorState> = Partial<Record<State, number>>;

export function countStates<State extends string>(
  controllers: Iterable<string>,
  actors: Iterable<{ controller: string; state: State }>,
): Map<string, Counts<State>> {
  const counts = new Map<string, Counts<State>>([...controllers].sort().map((controller) => [controller, {}]));
  for (const { controller, state } of actors) {
    const row: Counts<State> = counts.get(controller) ?? {};
    row[state] = (row[state] ?? 0) + 1;
    counts.set(controller, row);
  }
  return counts;
}

/** Such as `40ms`, `2.5s`, `3m` or `5d`. */
export function formatDuration(milliseconds: number): string {
  const seconds = Math.max(0, milliseconds) / 1000;
  if (seconds < 1) return `${Math.floor(seconds * 1000)}ms`;
  if (seconds < 10) return `${Math.floor(seconds * 10) / 10}s`;
  if (seconds < 120) return `${Math.floor(seconds)}s`;
  if (seconds < 7200) return `${Math.floor(seconds / 60)}m`;
  return seconds < 172_800 ? `${Math.floor(seconds / 3600)}h` : `${Math.floor(seconds / 86_400)}d`;
}

/** In whole seconds at least, since two machines' clocks agree no better. */
export function formatAge(time: string, now: number): string {
  const age = now - Date.parse(time);
  return age < 1000 ? '0s' : formatDuration(age - (age % 1000));
}

/** With a `+` where it may have been longer. */
export function formatNotReady({ notReadySince, notReadyLonger }: StatusMessage, now: number): string | undefined {
  return notReadySince && formatAge(notReadySince, now) + (notReadyLonger ? '+' : '');
}

export function formatCause({ type, detail }: Cause): string {
  return detail ? `${type}: ${detail}` : type;
}

export function formatReason({ reason, message }: Pick<StatusMessage, 'reason' | 'message'>): string {
  return [reason, message].filter(Boolean).join(': ');
}

export function formatRef({ kind, cluster, namespace, name, selector, indexed }: ReadRef): string {
  const where = cluster ? ` in the cluster ${cluster}` : '';
  if (name) return `${kind} ${namespace ? `${namespace}/` : ''}${name}${where}`;
  const filed = indexed ? ' under one index key' : '';
  return `every ${kind}${namespace ? ` in ${namespace}` : ''}${selector ? ` with ${selector}` : ''}${filed}${where}`;
}

/** What is last known of an outside thing. */
export function formatObservation({ observed, error }: ThingDescription, now: number): string {
  const state = observed?.found ? (observed.state ?? 'found') : 'not found';
  const last = observed ? `${formatAge(observed.time, now)} ago: ${state}` : 'not polled';
  return error ? `${last}; since then: ${error}` : last;
}
