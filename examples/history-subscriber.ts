// Prints the stored status messages after a sequence, and then each new one, with the `nats` package alone.
// Usage: NATS_URL=nats://127.0.0.1:4222 npx tsx examples/history-subscriber.ts [group] [last sequence]
import type { StatusMessage } from 'kube-troupe';
import { connect } from 'nats';

const [group = 'troupe', last = '0'] = process.argv.slice(2);
const { NATS_URL: servers, NATS_USER: user, NATS_PASSWORD: pass } = process.env;
const nats = await connect({ servers, user, pass });
const consumer = await nats.jetstream().consumers.get(`${group}-history`, {
  filterSubjects: `${group}.status.>`,
  // For a time, give `opt_start_time` in its place.
  opt_start_seq: Number(last) + 1,
});
for await (const message of await consumer.consume()) {
  const { controller, namespace, name, state, reason } = message.json<StatusMessage>();
  console.log(message.seq, [controller, namespace, name].filter(Boolean).join('/'), state, reason);
}
