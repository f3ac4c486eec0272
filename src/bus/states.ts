/** What the states and the numbers of status messages mean. It runs in the browser too. */
import type { ActorState } from '../api/types.js';
import type { StatusMessage } from './protocol.js';

/** The states in which an actor can be found. */
export const LIVE_STATES = [
  'ready',
  'waiting',
  'backoff',
  'pending',
  'syncing',
  'restarting',
  'finalizing',
] as const satisfies ActorState[];

/** Whether no other replica is to go on with the object. */
export function isOver({ state, reason }: Pick<StatusMessage, 'state' | 'reason'>): boolean {
  return state === 'gone' || (state === 'released' && reason === 'Filtered');
}

/** Whether an actor is running, or about to. */
export function isUnderWay(actor: Pick<StatusMessage, 'state'> | undefined): boolean {
  return ['pending', 'syncing', 'restarting', 'finalizing'].some((state) => state === actor?.state);
}

type Numbered = Pick<StatusMessage, 'epoch' | 'seq'>;

/** Of two messages about one object. */
export function isLater(message: Numbered, than: Numbered | undefined): boolean {
  return !than || (message.epoch - than.epoch || message.seq - than.seq) > 0;
}
