/** A whole replica, with its Leases, as `startReplica` runs it. */
import test from 'ava';
// Loading takes real time, which the simulated clock would not wait for.
import '../../src/kube/client/client-node.js';
import '../../src/runtime/replica.js';
import { controller, emptyScene } from './things.js';
import { isUsageError, Lease, startReplica } from '../../src/index.js';
import { KubeClient } from '../../src/kube/client/client.js';

async function started(t) {
  const it = await emptyScene(t);
  const lines = [];
  const { write } = process.stderr;
  KubeClient.load = async () => it.network.client();
  process.stderr.write = (text) => lines.push(JSON.parse(text));
  t.teardown(() => (process.stderr.write = write));
  const options = { controllers: [controller({ sync() {} })], shards: 2, fence: false, logFormat: 'json' };
  const replica = await it.finish(startReplica(options));
  await it.finish(replica.ready);
  it.thing('a');
  await it.until(() => it.condition('a'));
  return { it, replica, lines };
}

test.serial('a fatal error after the start is logged, and rejects `closed` once the shards are given up', async (t) => {
  const { it, replica, lines } = await started(t);
  const shard = { name: 'troupe-shard-0', namespace: 'troupe-system' };
  it.storage.patch(Lease, shard, { metadata: { annotations: { 'troupe.dev/shards': '3' } } });
  t.true(isUsageError(await t.throwsAsync(it.finish(replica.closed), { message: /the group now has 3 shards/ })));
  t.regex(lines.find(({ level }) => level === 'error').message, /cannot go on: the group now has 3 shards/);
  t.deepEqual(
    it.storage.list(Lease).map(({ spec }) => spec.holderIdentity),
    [undefined, undefined],
  );
});

test.serial('`closed` resolves after a stop, which logs no error', async (t) => {
  const { it, replica, lines } = await started(t);
  void replica.stop();
  await it.finish(replica.closed);
  t.deepEqual(
    lines.filter(({ level, message }) => level === 'error' || /watchdog/.test(message)),
    [],
  );
});

test.serial('what is no controller is refused by its place', async (t) => {
  await t.throwsAsync(startReplica({ controllers: [{ name: 'x' }] }), {
    message: /controllers\[0\] is not a controller/,
  });
});
