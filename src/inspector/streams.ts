/** The dashboard's server-sent event streams. */
import type { ServerResponse } from 'node:http';
import type { Observer } from '../bus/observer.js';
import type { ActorFilter } from '../bus/protocol.js';
import { definitionOf } from '../machines/definition.js';
import { builtInCharts } from './built-in-charts.js';
import type { LiveView } from './live-view.js';
import type { Update } from './updates.js';

const BATCH_MS = 200;
const MAX_UNREAD = 64 * 1024 * 1024;

function openStream(response: ServerResponse): (value: unknown, event?: string) => void {
  response.writeHead(200, { 'content-type': 'text/event-stream' }).write('retry: 1000\n\n');
  return (value, event = 'message') => void response.write(`event: ${event}\ndata: ${JSON.stringify(value)}\n\n`);
}

/** A slow page gets fewer, larger updates: what waits for it is a set of keys, however many changes there were. */
export function streamUpdates(response: ServerResponse, view: LiveView): void {
  const send = openStream(response);
  const changed = new Set(view.actors.keys());
  let shown = '';
  const flush = (): void => {
    if (response.writableNeedDrain) return;
    const overview = view.overview();
    const text = JSON.stringify(overview);
    if (text === shown && !changed.size) return;
    const actors: Update['actors'] = [...changed].map((key) => [key, view.actors.get(key) ?? null]);
    send({ actors, overview: text === shown ? undefined : overview } satisfies Update);
    shown = text;
    changed.clear();
  };
  const mark = (key: string): unknown => changed.add(key);
  const timer = setInterval(flush, BATCH_MS);
  view.on('actor', mark);
  response.on('close', () => {
    clearInterval(timer);
    view.off('actor', mark);
  });
  flush();
}

/** Each page is a listener of its own, so replicas introduce their actors to it, and fall silent when it closes. */
export async function streamInspection(
  response: ServerResponse,
  observer: Observer,
  filters: ActorFilter[],
): Promise<void> {
  const { statelyBridge } = await import('./stately.js');
  if (response.closed) return;
  const send = openStream(response);
  const definitions = Object.entries(builtInCharts).map(([name, machine]) => [name, definitionOf(machine)] as const);
  const bridge = statelyBridge(Object.fromEntries(definitions), (event) => {
    // The page connects again, and starts from the present states.
    if (response.writableLength > MAX_UNREAD) response.destroy();
    else send(event);
  });
  const stops = filters.map((filter, index) =>
    observer.onInspection(filter, (step) => {
      // Shards and members pass every filter.
      if (index === 0 || step.chart === 'object' || step.chart === 'machine') bridge(step);
    }),
  );
  const report = (): void => send(observer.bus.connected, 'nats');
  observer.bus.on('up', report).on('down', report);
  report();
  response.on('close', () => {
    observer.bus.off('up', report).off('down', report);
    for (const stop of stops) stop();
  });
}
