/** The page's own sentences. The charts' names for their events and guards mean nothing to whoever is on call. */
import type { ActorState } from '../../api/types.js';
import type { StatusMessage } from '../../bus/protocol.js';
import { isPaused, isTerminating, restsInChart } from '../summary.js';
import type { Outage } from '../updates.js';

const CAPTIONS: Record<ActorState, string> = {
  pending: 'Has work to do, and waits for its turn.',
  syncing: 'The controller is running for it now.',
  restarting: 'Is rolling the workloads that use it.',
  ready: 'Settled. Runs again when it, or something that it read, changes.',
  waiting: 'Needs something. Runs again when it, or something that it read, changes.',
  backoff: 'Its last run failed. Runs again at the next retry, or sooner after a change.',
  finalizing: 'Is being deleted, and the controller is cleaning up.',
  gone: 'Deleted.',
  released: 'Its replica has let go of it, and no other has taken it yet.',
};

export function captionOf(status: StatusMessage): string {
  if (isTerminating(status)) return "Is being deleted, and stays until others' finalizers are removed.";
  if (restsInChart(status)) return 'Its chart rests until an event or a timer moves it.';
  return isPaused(status)
    ? 'Paused. Runs again when the annotation troupe.dev/paused is removed.'
    : CAPTIONS[status.state];
}

export type ShownState = ActorState | 'resting' | 'paused';
type Stated = Pick<StatusMessage, 'state' | 'reason'> & Partial<Pick<StatusMessage, 'step' | 'message'>>;

/** For counts, filters and colours. Of the three ways to be `waiting`, only the one that needs a look keeps the name. */
export function shownState(status: Stated): ShownState {
  if (isPaused(status)) return 'paused';
  return restsInChart(status) ? 'resting' : status.state;
}

export function stateName(status: Stated): string {
  if (isTerminating(status)) return 'terminating';
  if (status.state === 'gone') return status.reason === 'Vanished' ? 'found deleted' : 'deleted';
  return shownState(status);
}

export const OUTAGES: Record<Outage['culprit'], { title: string; advice: string }> = {
  dashboard: {
    title: "The dashboard's server does not answer",
    advice: 'Check that troupe inspect or troupe dev runs.',
  },
  'nats-disconnected': { title: 'NATS is disconnected', advice: 'Controllers work without it.' },
  'nats-silent': { title: 'NATS does not answer', advice: 'Controllers work without it.' },
  replicas: { title: 'No replica answers', advice: 'Check that the replicas run, with this --nats and --group.' },
  'api-server': { title: 'The API server does not answer', advice: 'The replicas do, and go on when it is back.' },
};

/** With the date, unless it is today's. */
export function clockTime(time: string): string {
  const date = new Date(time);
  const isToday = date.toDateString() === new Date().toDateString();
  const clock = date.toLocaleTimeString('en-GB');
  return isToday ? clock : `${date.toLocaleDateString('en-GB', { day: 'numeric', month: 'short' })} ${clock}`;
}
