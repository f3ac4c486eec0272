/** History on a real JetStream, under the permissions that the docs give. */
import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import { connect as dial, createServer } from 'node:net';
import { join } from 'node:path';
import test from 'ava';
import { subscribeStatus } from 'kube-troupe';
import { eventually, startCluster } from 'kube-troupe/testing';
import { connect } from 'nats';
import { Canary } from '../examples/canary.js';
import { Child, scratchFolder } from '../src/testing/processes/child.js';
import { axeFindings, chromiumPath, launchBrowser, openPage } from './support/browser.js';
import { startTroupe } from './support/troupe-command.js';

const HOUR = 3_600_000;
const STREAM = 'troupe-history';
const folder = scratchFolder();
const configFile = join(folder.path, 'nats.conf');
const documented = /```hcl\n([^]*?)```/
  .exec(readFileSync('docs/guides/nats.md', 'utf8'))[1]
  .replace(/\$\w+_PASSWORD/g, 'secret')
  .replace('users: [', 'users: [{ user: admin, password: secret }');
/** The test kit's own observer has no password. */
const configure = (text) => writeFileSync(configFile, `${text}\nno_auth_user: admin\n`);
let cluster;
let admin;
let replicas;
/** The object of the first test, which has gone. */
let rolledOut;

const as = (user, url = cluster.natsUrl) => url.replace('//', `//${user}:secret@`);
const troupe = (...args) => startTroupe(args, { TROUPE_NATS: as('viewer') }).done;
const streams = async () => (await admin.jetstreamManager()).streams;
/** With such a Lease, only NATS can bring about a failover while a test waits. */
const startReplica = (nats = as('troupe')) =>
  cluster.startReplica({ nats, args: ['--shards', '2', '--lease-duration', '600s', '--history-per-object', '120'] });
const says = (line) => eventually(async () => line.test((await troupe('status')).stdout));

test.before(async () => {
  configure(documented);
  cluster = await startCluster({ history: true, natsArgs: ['--config', configFile] });
  await cluster.install({ controllers: 'examples/canary.ts' });
  admin = await connect({ servers: cluster.natsUrl, maxReconnectAttempts: -1, reconnectTimeWait: 100 });
  replicas = await Promise.all([startReplica(), startReplica()]);
  await says(/^History goes back .* of 256 MiB\.$/m);
});
test.after.always(async () => {
  await admin?.close();
  await cluster?.stop();
  folder.remove();
});

async function canary() {
  const ref = { name: 'web', namespace: await cluster.namespace() };
  const spec = { image: 'shop:1', steps: [20, 50], bakeSeconds: 3600, minAvailablePercent: 0 };
  await cluster.apply({ apiVersion: Canary.apiVersion, kind: 'Canary', metadata: ref, spec });
  const chart = cluster.chart(Canary, ref);
  const path = `canary/${ref.namespace}/web`;
  await chart.waitFor('promoted');
  return {
    ref,
    chart,
    path,
    filter: { controller: 'canary', ...ref },
    roll: (image) => cluster.patch(Canary, ref, { spec: { image } }).then(() => chart.waitFor('rolling.baking')),
    stored: async () => (await cluster.get(Canary, ref)).status.chart.transitions,
    /** Waits until it has a message that passes. */
    history: (has = () => true, ...flags) =>
      eventually(async () => {
        const { stdout } = await troupe('history', path, '--json', ...flags);
        const messages = stdout
          .trim()
          .split('\n')
          .slice(1)
          .map((line) => JSON.parse(line));
        return messages.some(has) && messages;
      }),
  };
}

test.serial('a rollout can be read after its object has gone: causes, transitions, writes and replicas', async (t) => {
  const it = await canary();
  const rests = (reason) => cluster.waitForState('canary', it.ref, 'waiting', { reason });
  const pause = (value) => cluster.patch(Canary, it.ref, { metadata: { annotations: { 'troupe.dev/paused': value } } });
  await cluster.waitForState('canary', it.ref, 'ready');
  await it.roll('shop:2');
  await rests('rolling:baking');
  for (let count = 0; count < 5; count++) await cluster.poke('canary', it.ref);
  await pause('true');
  await rests('Paused');
  await pause(null);
  await rests('rolling:baking');
  await it.chart.advance(HOUR);
  await it.chart.waitFor('rolling.baking');
  await it.chart.advance(HOUR);
  await rests('rolling:awaitingApproval');
  const since = new Date().toISOString();
  await it.chart.send('approve');
  const { replica } = await cluster.waitForState('canary', it.ref, 'ready');
  await cluster.delete(Canary, it.ref);
  rolledOut = it.path;
  const messages = await it.history(({ state }) => state === 'gone');
  t.deepEqual(
    messages.filter(({ gap }) => gap),
    [],
  );

  const { stdout } = await troupe('history', it.path);
  const lines = [
    /^The record begins at \d{4}-\d\d-\d\d \d\d:\d\d:\d\d\.\n/,
    `ready +promoted +\\[created; ${replica}\\]\\n`,
    `  create Deployment ${it.ref.namespace}/web-stable\\n`,
    /chart +rolling.shifting, on spec.changed/,
    /waiting +rolling.baking +\[changed: edited;/,
    /\[\d runs changed nothing \(.*poke/,
    /Paused.*\[changed: paused;/,
    /\[changed: resumed;/,
    /chart +promoting, on approve/,
    /\[changed: the event approve;/,
    /gone +\[deleted;/,
  ];
  t.regex(stdout, new RegExp(lines.map((line) => line.source ?? line).join('[^]*')));
  const recent = (await troupe('history', 'canary', '--since', since)).stdout;
  t.regex(recent, new RegExp(`chart +${it.path} +promoting, on approve`));
  t.notRegex(recent, /edited/);
  t.regex((await troupe('history', 'canary/none/web', '--since', '1h')).stdout, /nothing on such an object/);
  t.like(await troupe('history', 'canery'), { code: 1 });
  t.regex((await troupe('history', '--since', 'yesterday')).stderr, /Give a duration such as 12h/);
});

const inBrowser = chromiumPath ? test.serial : test.serial.skip;
inBrowser('a dashboard that starts after a rollout has ended shows all of it, and its chart as it was', async (t) => {
  const [browser, inspect] = [await launchBrowser(), startTroupe(['inspect', '--port', '0', '--nats', as('viewer')])];
  t.teardown(() => Promise.all([inspect.child.kill(), browser.close()]));
  const page = await openPage(t, browser, `${(await inspect.prints(/Dashboard: (\S+)/))[1]}/#object=${rolledOut}`);
  const timeline = page.getByRole('table', { name: 'Timeline' });
  await page.getByText(/^deleted at \d\d:/).waitFor();
  t.regex(
    await timeline.innerText(),
    /deleted[^]*the event approve[^]*resumed[^]*paused[^]*runs changed nothing[^]*edited[^]*created/,
  );
  const [shifting, baking] = ['rolling.shifting', 'rolling.baking'];
  t.deepEqual((await timeline.getByRole('button').allInnerTexts()).reverse(), [
    ...['promoting', 'promoted', shifting, baking, shifting, baking],
    ...['rolling.awaitingApproval', 'promoting', 'promoted'],
  ]);
  await timeline.getByRole('button', { name: 'rolling.awaitingApproval' }).click();
  const then = timeline.getByRole('img', { name: /^The chart at .* rolling.awaitingApproval$/ });
  await then.waitFor();
  t.deepEqual(await then.locator('.node.lit:not(.title) text').allTextContents(), ['awaitingApproval']);
  t.deepEqual(await axeFindings(page), []);
});

test.serial('after kill -9 of its replica and a restart of NATS, each stored transition is there once', async (t) => {
  const it = await canary();
  const all = [];
  const note = async () => {
    const known = new Set(all.map((transition) => JSON.stringify(transition)));
    all.push(...(await it.stored()).filter((transition) => !known.has(JSON.stringify(transition))));
  };
  await it.roll('shop:2');
  const { replica } = await cluster.waitForState('canary', it.ref, 'waiting');
  await note();
  await cluster.nats.stop();
  await it.roll('shop:3');
  await it.chart.send('abort');
  await it.chart.waitFor('aborted');
  await note();
  await cluster.nats.start();
  await it.history(({ step, repeated, position }) => step === 'aborted' && repeated && !position);
  await says(/^History goes back/m);
  // A peer suspects only a member that it has heard since NATS came back.
  await cluster.poke('canary', it.ref);

  const owner = replicas.find(({ member }) => member === replica);
  await it.chart.send('retry');
  await owner.kill('SIGKILL');
  await it.chart.waitFor('rolling.baking');
  await note();
  replicas = [replicas.find((other) => other !== owner), await startReplica()];
  const messages = await it.history((status) => status.replica !== replica && status.state === 'waiting');
  t.deepEqual(
    messages.flatMap(({ transitions = [] }) => transitions),
    all,
  );
  t.deepEqual([...new Set(messages.flatMap(({ gap }) => gap ?? []))], ['MessagesLost', 'NoHandOver']);
  t.regex((await troupe('history', it.path)).stdout, /gap +its replica was lost.*\n(.*chart.*\n)*.*moved +from/);
});

test.serial('a subscriber starts at a time, resumes at a position, and outlasts a restart', async (t) => {
  const it = await canary();
  await it.history(({ state }) => state === 'ready');
  const time = new Date();
  await it.roll('shop:2');
  async function follow(from) {
    const subscription = await subscribeStatus({ nats: as('viewer'), filter: it.filter, from });
    t.teardown(() => subscription.close());
    const heard = [];
    const ended = (async () => {
      for await (const status of subscription) heard.push(status);
    })();
    const until = (step) =>
      eventually(() => heard.some((status) => status.step === step && status.state === 'waiting'));
    return { heard, until, close: () => Promise.all([subscription.close(), ended]) };
  }
  const first = await follow(time);
  await first.until('rolling.baking');
  await first.close();
  t.true(first.heard.every((status) => Date.parse(status.time) >= time - 1000));
  await it.chart.send('abort');
  await it.chart.waitFor('aborted');
  const second = await follow(first.heard.at(-1).position);
  await second.until('aborted');
  t.is(second.heard[0].after, first.heard.at(-1).seq);
  await cluster.nats.restart();
  await it.chart.send('retry');
  await second.until('rolling.baking');
  const heard = [...first.heard, ...second.heard];
  t.deepEqual(
    heard.flatMap(({ transitions = [] }) => transitions),
    (await it.stored()).slice(2),
  );
  t.is(new Set(heard.map(({ epoch, seq }) => `${epoch} ${seq}`)).size, heard.length);

  const elsewhere = await follow('1-5');
  t.like(await eventually(() => elsewhere.heard[0]), { gap: 'NotKept', cause: { type: 'created' } });
  await t.throwsAsync(follow('yesterday'), { message: /takes a Date as `from`/ });
  await t.throwsAsync(subscribeStatus({ nats: as('troupe'), from: time }), {
    message: /no permission for publish on \$JS/,
  });

  const sequence = first.heard.at(-1).position.split('-')[1];
  const args = ['--import', 'tsx', 'examples/history-subscriber.ts', 'troupe', sequence];
  const plain = new Child(process.execPath, args, { env: { NATS_URL: cluster.natsUrl } });
  t.teardown(() => plain.kill('SIGKILL'));
  await eventually(() => plain.tail.some((line) => line.includes(`${it.path} waiting aborted`)));
  t.true(parseInt(plain.tail[0]) > Number(sequence));
});

test.serial('an object that flaps loses only its own past, and a full stream says so', async (t) => {
  const [quiet, flapping] = [await canary(), await canary()];
  const before = await quiet.history(({ state }) => state === 'ready');
  await (await streams()).update(STREAM, { max_bytes: 2 ** 20 });
  const last = await cluster.poke('canary', flapping.ref);
  const send = (name, seq) =>
    admin.publish(
      `troupe.status.canary.${last.namespace}.${name}`,
      JSON.stringify({ ...last, name, seq, after: seq - 1 }),
    );
  for (let count = 1; count <= 10_000; count++) send('web', last.seq + count);
  const kept = await flapping.history(({ seq }) => seq === last.seq + 10_000);
  t.like([kept.length, kept[0]], [120, { gap: 'NotKept' }]);
  t.deepEqual((await quiet.history()).slice(0, before.length), before);

  for (let count = 0; count < 3000; count++) send(`other-${count}`, 1);
  await says(/^History is full, and goes back .* of 1 MiB\. Raise --history-size/m);
  await (await streams()).update(STREAM, { discard: 'new', max_bytes: 2 ** 19 });
  await says(/^History is not being kept: (the stream is full|JetStream says: maximum bytes exceeded)/m);
  await quiet.roll('shop:2');
});

test.serial('a stream that is deleted is made again, with the present state of each object', async (t) => {
  const it = await canary();
  await (await streams()).delete(STREAM);
  await it.roll('shop:2');
  await says(/^History goes back .* of 256 MiB\.$/m);
  const subject = `troupe.status.canary.${it.ref.namespace}.web`;
  await eventually(async () => (await streams()).getMessage(STREAM, { last_by_subj: subject }));
  const messages = await it.history(({ step }) => step === 'rolling.baking');
  t.is(messages[0].gap, 'NotKept');
  t.deepEqual(
    messages.flatMap(({ transitions = [] }) => transitions),
    await it.stored(),
  );
});

/** Stops reading a connection once it carries a status message, as a server does whose disk hangs. */
async function slowDisk(t) {
  const disk = { hangs: false, url: '' };
  const sockets = [];
  const server = createServer((client) => {
    const upstream = dial(Number(new URL(cluster.natsUrl).port), '127.0.0.1');
    let isStuck = false;
    client.on(
      'data',
      (data) => (isStuck ||= disk.hangs && /PUB troupe\.(status|history)/.test(data)) || upstream.write(data),
    );
    upstream.pipe(client);
    for (const socket of [client, upstream]) socket.on('error', () => {});
    client.on('close', () => upstream.destroy());
    sockets.push(client);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  t.teardown(() => server.close() && sockets.forEach((socket) => socket.destroy()));
  return Object.assign(disk, { url: as('troupe', `nats://127.0.0.1:${server.address().port}`) });
}

/** Each replica is killed in turn, so that the object moves whichever has it. */
async function survivesFailovers(t, it, nats) {
  for (const image of ['shop:2', 'shop:3']) {
    await eventually(async () => new Set((await cluster.shards()).map(({ holder }) => holder)).size === 2);
    await replicas.shift().kill('SIGKILL');
    await cluster.patch(Canary, it.ref, { spec: { image } });
    await eventually(async () => (await cluster.get(Canary, it.ref)).status.chart.context.next === image);
    replicas.push(await startReplica(nats));
  }
  t.is((await cluster.get(Canary, it.ref)).status.chart.context.next, 'shop:3');
}

test.serial('a stream that is slow or forbidden holds up no run and no failover, and status says so', async (t) => {
  const it = await canary();
  const disk = await slowDisk(t);
  await Promise.all(replicas.map((replica) => replica.stop()));
  replicas = await Promise.all([startReplica(disk.url), startReplica(disk.url)]);
  disk.hangs = true;
  await says(/^History is not being kept: JetStream is slow/m);
  await survivesFailovers(t, it, disk.url);

  await Promise.all(replicas.map((replica) => replica.stop()));
  configure(documented.replaceAll(/"\$JS[^"]*"/g, '"none"'));
  await cluster.nats.restart();
  replicas = await Promise.all([startReplica(), startReplica()]);
  await says(/^History is not being kept: NATS gives no permission for publish on \$JS.API.STREAM.INFO/m);
  await survivesFailovers(t, it);
  t.regex((await troupe('history', it.path)).stderr, /cannot be read: NATS gives no permission/);
});
