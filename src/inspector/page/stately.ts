/** Frames the Stately inspector and hands it the events that the server builds. */
const frame = document.querySelector('iframe')!;
const status = document.querySelector('[role=status]')!;
const { url } = (await (await fetch('api/stately')).json()) as { url: string };
const { origin } = new URL(url);
let events: EventSource | undefined;

// The library's own browser adapter posts to any origin, and keeps only the last 200 events for a late inspector.
addEventListener('message', (message: MessageEvent<{ type?: string } | null>) => {
  const fromInspector = message.source === frame.contentWindow && message.origin === origin;
  if (!fromInspector || message.data?.type !== '@statelyai.connected') return;
  events?.close();
  events = new EventSource('api/inspection');
  events.onmessage = ({ data }) => frame.contentWindow?.postMessage(JSON.parse(data), origin);
  events.onerror = () => (status.textContent = 'troupe inspect does not answer: what you see is out of date.');
  events.addEventListener('nats', ({ data }) => {
    const live = `Live. ${origin} gets names and states, and no object bodies.`;
    status.textContent = data === 'true' ? live : 'NATS is disconnected: what you see is out of date.';
  });
});

status.textContent = `Waiting for the inspector at ${url}…`;
frame.src = url;

export {};
