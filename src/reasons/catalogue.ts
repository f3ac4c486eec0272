/** Every reason that Troupe or a built-in controller can put on an object. `test/unit/reasons.test.ts` keeps it whole. */
import type { ActorState } from '../api/types.js';
import { apiServer } from './api-server.js';
import { builtIn } from './built-in.js';
import { charts, droppedEvents } from './charts.js';
import type { Entry, Subject } from './entry.js';
import { children, reads } from './objects.js';
import { clusters, outside } from './outside.js';
import { loops, mistakes, runs } from './runs.js';

export const reasonSubjects: readonly Subject[] = [
  runs,
  loops,
  mistakes,
  reads,
  children,
  apiServer,
  charts,
  droppedEvents,
  outside,
  clusters,
  ...builtIn,
];

interface Standing {
  controller: string;
  state: ActorState;
  reason: string;
  /** The controller's code or chart chose the reason, so it need not mean what Troupe's of that name does. */
  isCustom: boolean;
}

/** Nothing for an object that is ready, nor for a reason that only its controller's author can explain. */
export function adviceFor({ controller, state, reason, isCustom }: Standing): Omit<Entry, 'seen'> | undefined {
  const applies = ({ controllers, reasons }: Subject): boolean =>
    Object.hasOwn(reasons, reason) && (isCustom ? Boolean(controllers?.includes(controller)) : !controllers);
  const entry = reasonSubjects.find(applies)?.reasons[reason];
  // An admission webhook can deny with any reason, and the run that it fails is in `backoff`.
  const fits = entry?.seen.some((place) => (place === 'stalled' ? 'waiting' : place) === state);
  return entry && fits && state !== 'ready' ? { meaning: entry.meaning, remedy: entry.remedy } : undefined;
}
