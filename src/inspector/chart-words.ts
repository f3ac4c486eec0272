/** How `troupe describe` and the dashboard word a durable chart. It runs in the browser too. */
import type { ChartDescription } from '../api/chart.js';
import type { ActorAddress } from '../bus/protocol.js';
import { formatDuration } from './summary.js';

/** One word for a POSIX shell. */
export function quoted(word: string): string {
  return /^[\w./:-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`;
}

/** The fields that the event needs are left for the reader to fill in. `generation` is that of the spec that was shown. */
export function sendCommand(
  { controller, namespace, name }: ActorAddress,
  { type, required }: ChartDescription['accepts'][number],
  generation: number | undefined,
): string {
  const data = required.length
    ? ['--data', JSON.stringify(Object.fromEntries(required.map((key) => [key, '...'])))]
    : [];
  const words = [controller, namespace ? `${namespace}/${name}` : name];
  const flags = [...(generation === undefined ? [] : ['--generation', String(generation)]), ...data];
  const rest = type.startsWith('-') ? [...flags, '--', type] : [type, ...flags];
  return ['troupe', 'send', ...words, ...rest].map(quoted).join(' ');
}

export const SPEC_PENDING = 'an edit waits for a state that accepts spec.changed';

/** To the second while that is short enough to watch. A pause does not move a deadline, but keeps the timer from firing. */
export function formatLeft(deadline: string, now: number, paused = false): string {
  const seconds = Math.ceil((Date.parse(deadline) - now) / 1000);
  if (seconds <= 0) return paused ? 'held by the pause, and fires when that ends' : 'due now';
  if (seconds >= 7200) return `${formatDuration(seconds * 1000)} left`;
  return `${seconds >= 60 ? `${Math.floor(seconds / 60)}m ` : ''}${seconds % 60}s left`;
}
