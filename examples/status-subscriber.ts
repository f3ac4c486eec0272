// Prints every actor's state, and then each change, with the `nats` package alone.
// Usage: NATS_URL=nats://127.0.0.1:4222 npx tsx examples/status-subscriber.ts [group]
import type { StatusMessage } from 'kube-troupe';
import { connect, createInbox } from 'nats';

const group = process.argv[2] ?? 'troupe';
const { NATS_URL: servers, NATS_USER: user, NATS_PASSWORD: pass } = process.env;
const nats = await connect({ servers, user, pass });
const latest = new Map<string, StatusMessage>();

function show(status: StatusMessage): void {
  const key = [status.controller, status.namespace, status.name].filter(Boolean).join('/');
  const last = latest.get(key);
  // A snapshot can be older than a change that has already arrived.
  if (last && (status.epoch - last.epoch || status.seq - last.seq) <= 0) return;
  latest.set(key, status);
  console.log(key, status.state, status.reason);
}

// Subscribing comes before asking, so that no change falls between the two.
nats.subscribe(`${group}.status.>`, {
  callback: (error, message) => (error ? console.error(error.message) : show(message.json())),
});
const reply = createInbox();
const pages = nats.subscribe(reply);
nats.publish(`${group}.snapshot`, JSON.stringify({ v: 1 }), { reply });
for await (const page of pages) {
  // An empty reply is the server's word that no replica is listening.
  if (page.data.length) page.json<{ actors: StatusMessage[] }>().actors.forEach(show);
}
