/** The keeper and the readers of a history, against NATS servers alone. */
import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { connect as dial, createServer } from 'node:net';
import { join } from 'node:path';
import test from 'ava';
import { subscribeStatus } from 'kube-troupe';
import { eventually } from 'kube-troupe/testing';
import { Bus } from '../src/bus/connection.js';
import { HistoryKeeper } from '../src/bus/history/keeper.js';
import { readPast } from '../src/bus/history/past.js';
import { HistoryReader } from '../src/bus/history/reader.js';
import { Announcer } from '../src/runtime/nats/announcer.js';
import { freePort, scratchFolder } from '../src/testing/processes/child.js';
import { ServerProcess } from '../src/testing/control-plane/server.js';

const STREAM = 'troupe-history';
const folder = scratchFolder();
const log = { info() {}, warn() {} };
test.after.always(() => folder.remove());

async function startNats(t, { jetstream = {}, ...config } = {}) {
  const port = await freePort();
  const [name, file] = [`n${port}`, join(folder.path, `${port}.conf`)];
  const store = { store_dir: join(folder.path, name), ...jetstream };
  writeFileSync(file, JSON.stringify({ server_name: name, listen: `127.0.0.1:${port}`, jetstream: store, ...config }));
  const server = new ServerProcess('nats-server', ['-c', file], /Server is ready/);
  t.teardown(() => server.stop());
  await server.start();
  return { name, port, server, url: `nats://127.0.0.1:${port}` };
}

function busTo(t, servers) {
  const bus = new Bus({ servers });
  t.teardown(() => bus.close());
  return bus;
}

const jetStreamOf = (bus) => eventually(() => bus.jetStream(10_000));
const message = (name, seq, more = {}) => ({
  ...{ v: 1, controller: 'c', kind: 'C', namespace: 'n', name, uid: 'u', generation: 1, reason: '', message: '' },
  ...{ state: 'ready', previous: seq > 1 ? 'ready' : null, after: seq > 1 ? seq - 1 : undefined, attempt: 0 },
  ...{ cause: { type: 'created' }, replica: 'r', shard: 0, epoch: 1, seq, time: new Date().toISOString(), ...more },
});

async function withStream(t, settings = {}, config = {}) {
  const nats = await startNats(t, config);
  const bus = busTo(t, nats.url);
  const streams = async () => (await jetStreamOf(bus)).manager.streams;
  await (await streams()).add({ name: STREAM, subjects: ['troupe.status.>', 'troupe.history'], ...settings });
  return {
    ...nats,
    bus,
    streams,
    async put(...messages) {
      const { client } = await jetStreamOf(bus);
      for (const it of messages) await client.publish(`troupe.status.c.n.${it.name}`, JSON.stringify(it));
    },
    /** Gives the function that takes the next message. */
    async subscribe(from) {
      const subscription = await subscribeStatus({ nats: nats.url, from });
      t.teardown(() => subscription.close());
      const reading = subscription[Symbol.asyncIterator]();
      return async () => (await reading.next()).value;
    },
  };
}

function keeperOn(t, url, bounds = {}) {
  const seen = { bus: busTo(t, url), seq: 0, stored: [], repeats: [] };
  const keeper = new HistoryKeeper({
    ...{ bus: seen.bus, group: 'troupe', bounds, log, lastSeq: () => seen.seq },
    onStored: (seq) => seen.stored.push(seq),
    repeatAfter: async (seq) => seen.repeats.push(seq),
  });
  t.teardown(() => keeper.stop());
  return Object.assign(seen, { keeper, info: () => eventually(() => keeper.info) });
}

test('a position outlasts restarts, a change of bounds, and a stream that is made anew', async (t) => {
  const it = await withStream(t);
  await it.put(message('x', 1));
  const { position } = await (await it.subscribe(new Date(0)))();
  await it.server.restart();
  await eventually(async () => (await it.streams()).update(STREAM, { max_bytes: 2 ** 29 }));
  await it.server.restart();
  await eventually(() => it.put(message('x', 2)).then(() => true));
  const next = await it.subscribe(position);
  t.like(await next(), { seq: 2, gap: undefined });
  await (await it.streams()).delete(STREAM);
  await (await it.streams()).add({ name: STREAM, subjects: ['troupe.status.>'] });
  await it.put(message('y', 1));
  t.like(await next(), { name: 'y', gap: 'NotKept' });
});

test('what is no status message is skipped', async (t) => {
  const it = await withStream(t);
  const junk = [{ v: 1, state: 'ready', previous: null }, message('junk', 1, { transitions: null }), 'text'];
  await it.put(message('x', 1), ...junk, message('x', 2));
  const next = await it.subscribe(new Date(0));
  t.like([await next(), await next()], [{ seq: 1 }, { seq: 2, gap: undefined }]);
});

test('a slow reader is told when unread messages have left the stream', async (t) => {
  const it = await withStream(t, { max_msgs: 5 });
  await it.put(message('x', 1));
  const reading = (await HistoryReader.open(it.bus, 'troupe')).read(undefined, AbortSignal.timeout(60_000));
  await reading.next();
  const { consumers } = (await jetStreamOf(it.bus)).manager;
  await eventually(async () => (await consumers.list(STREAM).next())[0].num_waiting === 0);
  await it.put(message('lost', 1), ...[1, 2, 3, 4, 5].map((seq) => message('y', seq)));
  t.like((await reading.next()).value, { message: { name: 'y', seq: 1 }, followsLoss: true });
  await reading.return();
});

test('what is stored between the opening of a reader and the snapshot is no gap', async (t) => {
  const it = await withStream(t);
  await it.put(message('x', 1));
  const reader = await HistoryReader.open(it.bus, 'troupe');
  await it.put(message('x', 2), message('x', 3), message('new', 1));
  const past = await readPast(reader, [{}], { actors: [message('x', 3)], covers: () => true });
  t.deepEqual(
    [...past.values()].flat().map(({ seq, gap }) => gap ?? seq),
    [1, 2, 3, 1],
  );
});

test("an administrator's bounds stay unless a flag names them, and a refused change stops nothing", async (t) => {
  const it = await withStream(t, { max_bytes: 2 ** 26 }, { jetstream: { max_file_store: 1e8 } });
  t.like(await keeperOn(t, it.url, { perObject: 50 }).info(), { state: 'kept', maxBytes: 2 ** 26, problem: undefined });
  t.like((await (await it.streams()).info(STREAM)).config, { max_msgs_per_subject: 50, max_age: 0 });
  const { state, problem } = await keeperOn(t, it.url, { size: 2 ** 30 }).info();
  t.regex(`${state}; ${problem}`, /^kept; its bounds could not be changed: .* lower --history-size$/);
});

test('a stream that lacks a subject is named', async (t) => {
  const it = await withStream(t, { subjects: ['troupe.status.*', 'troupe.history'] });
  t.deepEqual(await keeperOn(t, it.url).info(), {
    state: 'failing',
    problem: 'the stream troupe-history lacks the subject troupe.status.>',
  });
});

test("in a cluster, what is lost while the stream's server restarts is repeated", async (t) => {
  const ports = [await freePort(), await freePort(), await freePort()];
  const routes = ports.map((port) => `nats://127.0.0.1:${port}`);
  const nodes = await Promise.all(
    ports.map((port) => startNats(t, { cluster: { name: 'c', listen: `127.0.0.1:${port}`, routes } })),
  );
  const { streams } = (await jetStreamOf(busTo(t, nodes[0].url))).manager;
  const { cluster } = await eventually(() =>
    streams.add({ name: STREAM, subjects: ['troupe.status.>', 'troupe.history'] }),
  );
  const [home, other] = [true, false].map((is) => nodes.find(({ name }) => (name === cluster.leader) === is));
  const it = keeperOn(t, other.url);
  await eventually(() => it.stored.length);
  const [repeats, { generation }] = [it.repeats.length, it.bus];
  await home.server.stop();
  it.bus.publishSoon('troupe.status.c.n.x', message('x', ++it.seq));
  await it.bus.flush();
  await home.server.start();
  await eventually(() => it.repeats.length > repeats);
  t.deepEqual([it.repeats.at(-1), it.bus.generation], [0, generation]);
});

/** An announcer behind a relay, in which `second` decides what becomes of each connection but the first. */
async function announcerBehind(t, nats, second) {
  const sockets = [];
  const relay = createServer((client) => {
    const upstream = dial(nats.port, '127.0.0.1');
    for (const socket of [client, upstream]) sockets.push(socket.on('error', () => {}));
    client.pipe(upstream).pipe(client);
    if (sockets.length > 2) second(client);
  });
  await once(relay.listen(0, '127.0.0.1'), 'listening');
  t.teardown(() => relay.close() && sockets.forEach((socket) => socket.destroy()));
  const bus = busTo(t, `127.0.0.1:${relay.address().port}`);
  const needs = { bus, group: 'troupe', history: {}, supervisors: [], replicaId: () => 'r', log };
  const announcer = new Announcer({ ...needs, metrics: { dropped: { inc() {} } } });
  t.teardown(() => announcer.close());
  return { bus, announcer };
}

test('a replica that is allowed one connection publishes on that, and says what it lacks', async (t) => {
  const it = await withStream(t);
  const heard = [];
  it.bus.subscribe('troupe.shards', ({ json }) => heard.push(json()));
  const { announcer } = await announcerBehind(t, it, (client) => client.destroy());
  t.regex(await eventually(() => announcer.history?.state === 'failing' && announcer.history.problem), /second NATS/);
  announcer.publish('troupe.shards', 'word');
  t.is(await eventually(() => heard[0]), 'word');
});

test('snapshots are answered on the first connection from the moment that the second is stuck', async (t) => {
  let second;
  const { bus, announcer } = await announcerBehind(t, await withStream(t), (client) => (second ??= client));
  await eventually(async () => announcer.history?.state === 'kept' && (await announcer.answering()) !== bus);
  second.unpipe();
  t.is(await announcer.answering(), bus);
});
