import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Ajv } from 'ajv';
import test from 'ava';
import { ConfigMap } from 'kube-troupe';
import { type Cluster, eventually, type Replica, startCluster } from 'kube-troupe/testing';
import { Observer } from '../src/bus/observer.js';
import { LiveView } from '../src/inspector/live-view.js';
import { runs } from '../src/reasons/runs.js';
import { startNode, startTroupe } from './support/troupe-command.js';

const page = (path: string) => readFileSync(`docs/${path}`, 'utf8');
const HOSTILE = 'no \u001b[2Jroute\u009b1m\r\nto\u202e host';
const FAILED = runs.reasons.Failed;
let cluster: Cluster;
let replica: Replica;
let namespace: string;

const as = (user: string) => cluster.natsUrl.replace('//', `//${user}:secret@`);
const start = (...args: string[]) => startTroupe(args, args.includes('--nats') ? {} : { TROUPE_NATS: as('troupe') });
const troupe = (...args: string[]) => start(...args).done;
const declare = (name: string, data = {}) =>
  cluster.create({
    apiVersion: 'v1',
    kind: 'ConfigMap',
    metadata: { namespace, name, labels: { demo: 'plain' } },
    data,
  });

test.before(async () => {
  // NATS runs with the documented permissions, and the test kit's own connection as the replicas' user.
  const folder = mkdtempSync(join(tmpdir(), 'nats-'));
  const config = /```hcl\n([^]*?)```/.exec(page('guides/nats.md'))![1].replace(/\$\w+_PASSWORD/g, 'secret');
  writeFileSync(join(folder, 'nats.conf'), `${config}\nno_auth_user: troupe\n`);
  cluster = await startCluster({ natsArgs: ['-c', join(folder, 'nats.conf')] });
  rmSync(folder, { recursive: true });
  await cluster.install({ controllers: new URL(import.meta.resolve('./fixtures/observed.js')) });
  replica = await cluster.startReplica({ nats: as('troupe'), args: ['--shards', '4'] });
  namespace = await cluster.namespace();
  await cluster.apply({
    apiVersion: 'v1',
    kind: 'Secret',
    metadata: { namespace, name: 'source' },
    stringData: { a: 'b' },
  });
  const objects = [
    ['demo', await declare('fine', { needs: 'source' }), 'ready'],
    ['demo', await declare('broken', { fail: HOSTILE }), 'backoff'],
    ['demo', await declare('a-needy', { needs: 'absent' }), 'waiting'],
    [
      'stepper',
      await cluster.create({
        apiVersion: 'test.troupe.dev/v1',
        kind: 'Walk',
        metadata: { namespace, name: 'steps' },
        spec: {},
      }),
      'ready',
    ],
  ] as const;
  for (const [controller, { metadata }, state] of objects) await cluster.waitForState(controller, metadata, state);
});
test.after.always(() => cluster?.stop());

test.serial('status shows replicas, counts and what is stuck, the failing first', async (t) => {
  const [text, json] = await Promise.all([troupe('status'), troupe('status', '-o', 'json', '--nats', as('viewer'))]);
  t.is(text.code, 0);
  t.regex(text.stdout, RegExp(`^${replica.member} +active +\\w+ +4\n4 of 4 shards are held`, 'm'));
  t.regex(text.stdout, /\/broken +backoff +\w+ +1 +.*no \[2Jroute1m to host\n.*\/a-needy +waiting/);
  t.like(JSON.parse(json.stdout), {
    replicas: [{ replica: replica.member, shards: [0, 1, 2, 3] }],
    counts: { demo: { ready: 1, backoff: 1, waiting: 1 }, stepper: { ready: 1 } },
    stuck: [
      { name: 'broken', trouble: 'failing' },
      { name: 'a-needy', reason: 'SecretMissing' },
    ],
  });
  t.notRegex((text.stdout + json.stdout).replaceAll('\n', ''), /[\p{Cc}\u202e]/u);
});

test('status reads Leases when it has no NATS', async (t) => {
  const args = ['status', '--kubeconfig', cluster.kubeconfig, '-n', 'troupe-system', '-o', 'json'];
  const { stdout } = await startTroupe(args).done;
  t.like(JSON.parse(stdout), {
    source: 'leases',
    shardCount: 4,
    replicas: [{ phase: 'active', shards: [0, 1, 2, 3] }],
  });
});

test('describe says why, and one unknown object does not hide the others', async (t) => {
  const names = ['fine', 'nothing', 'a-needy', 'broken'].map((name) => `demo/${name}`);
  const { code, stdout, stderr } = await troupe('describe', '-n', namespace, ...names);
  t.regex(stdout, RegExp(`Reads:\n  Secret ${namespace}/source\nOwns:\n  Secret ${namespace}/fine-copy\n`));
  t.regex(stdout, /State: +waiting for \w+\nReason: +SecretMissing[^]*\/absent \(missing\)/);
  t.regex(stdout, /Next retry: +in \d+m, attempt 2\nLast error: +no \[2Jroute1m to host/);
  t.regex(stdout, /Reason: +Failed: .*\nMeans: +The run threw an error.*\nTo do: +Read the message/);
  t.is(stdout.match(/^Means:/gm)?.length, 1);
  const json = await troupe('describe', `demo/${namespace}/broken`, '-o', 'json');
  t.deepEqual(JSON.parse(json.stdout).advice, { meaning: FAILED.meaning, remedy: FAILED.remedy });
  t.regex(stdout, / syncing +[\d.]+m?s\n/);
  t.regex(stderr, /^error: .*nothing/);
  t.is(code, 1);
});

test("describe explains Troupe's reasons, and not a controller's own of the same name", async (t) => {
  await cluster.apply({ apiVersion: 'v1', kind: 'Secret', metadata: { namespace, name: 'taken-copy' } });
  const walk = { apiVersion: 'test.troupe.dev/v1', kind: 'Walk', metadata: { namespace, name: 'odd' } };
  const objects = [
    ['demo', await declare('taken', { needs: 'source' })],
    ['demo', await declare('waits', { waits: 'Clash' })],
    ['demo', await declare('stalls', { stalls: 'Clash' })],
    ['stepper', await cluster.create({ ...walk, spec: { clashes: true } })],
  ] as const;
  await eventually(() =>
    objects.every(
      ([, { metadata }]) => cluster.statuses(({ name, reason }) => name === metadata.name && reason === 'Clash').length,
    ),
  );
  const { stdout } = await troupe(
    'describe',
    '-n',
    namespace,
    ...objects.map(([controller, { metadata }]) => `${controller}/${metadata.name}`),
  );
  t.deepEqual(
    stdout.split('\n\n').map((text) => text.includes('\nMeans:')),
    [true, false, false, false],
  );
});

test('watch gives the present state, then the run that poke causes', async (t) => {
  const { metadata } = await declare('poked');
  await cluster.waitForState('demo', metadata, 'ready');
  const watch = start('watch', `demo/${namespace}/poked`, '-o', 'json', '--nats', as('viewer'));
  t.teardown(() => watch.child.kill());
  await watch.prints(/"ready"/);
  t.like(await troupe('poke', `demo/${namespace}/poked`), { code: 0, stdout: `demo/${namespace}/poked poked\n` });
  await watch.prints(/^(.*\n){4}/);
  watch.child.kill('SIGINT');
  const { code, stdout } = await watch.done;
  const seen = stdout
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line));
  t.deepEqual(
    seen.map(({ state }) => state),
    ['ready', 'pending', 'syncing', 'ready'],
  );
  t.deepEqual([seen[1].cause.type, code], ['poke', 0]);
});

test('wait ends when the state is reached, or says where the object is', async (t) => {
  const { metadata } = await declare('late', { needs: 'late' });
  await cluster.waitForState('demo', metadata, 'waiting');
  const path = `demo/${namespace}/late`;
  const patient = troupe('wait', path, '--for', 'ready', '--timeout', '2m');
  const hasty = await troupe('wait', path, '--for=ready', '--timeout', '0');
  t.regex(hasty.stderr, /was not ready within 0ms: it is waiting.*there is no Secret late/);
  t.is(hasty.code, 1);

  await cluster.apply({ apiVersion: 'v1', kind: 'Secret', metadata: { namespace, name: 'late' } });
  t.like(await patient, { code: 0, stdout: `${path} is ready\n` });
  await cluster.delete(ConfigMap, metadata);
  t.like(await troupe('wait', path, '--for', 'delete'), { code: 0, stdout: `${path} is gone\n` });
});

test('a mistake gets one line that names it', async (t) => {
  const mistakes: [string[], RegExp][] = [
    [['describe', 'demo'], /is not CONTROLLER\/NAME/],
    [['wait', 'dmeo/x'], /no replica runs a controller dmeo; there are: demo, stepper/],
    [['status', '--group', 'other'], /no replica of the group other answers/],
  ];
  for (const [args, message] of mistakes) {
    const { code, stderr } = await troupe(...args);
    t.regex(stderr, message);
    t.deepEqual([code, stderr.split('\n').length], [1, 2]);
  }
});

test('the read-only user runs the example, and cannot poke', async (t) => {
  const env = { NATS_URL: cluster.natsUrl, NATS_USER: 'viewer', NATS_PASSWORD: 'secret' };
  const example = startNode(['--import=tsx', 'examples/status-subscriber.ts'], env);
  t.teardown(() => example.child.kill());
  await example.prints(/\/a-needy waiting SecretMissing\n/);
  await declare('news');
  await example.prints(/\/news pending[^]*\/news syncing[^]*\/news ready/);

  const viewer = await Observer.connect({ servers: as('viewer') });
  t.teardown(() => viewer.close());
  const refusals: string[] = [];
  viewer.bus.on('refused', (reason) => refusals.push(reason));
  await t.throwsAsync(viewer.poke({ controller: 'demo', namespace, name: 'news' }, 0));
  await eventually(() => refusals.some((reason) => /publish on troupe\.actor\./.test(reason)));
  t.deepEqual(
    cluster.statuses(({ name, cause }) => name === 'news' && cause.type === 'poke'),
    [],
  );
});

test('the dashboard tells of a refusal while it recurs, and no longer', async (t) => {
  const viewer = await Observer.connect({ servers: as('viewer') });
  const view = new LiveView(viewer);
  t.teardown(() => (view.stop(), viewer.close()));
  viewer.bus.publish('troupe.actor.0', {});
  t.regex(await eventually(() => view.overview().refusal), /no permission for publish on troupe\.actor\.0/);
  await eventually(() => !view.overview().refusal);
});

test('real status messages, and the documented one, fit the schema and have no field beyond it', (t) => {
  const schema = JSON.parse(page('reference/status.schema.json'));
  const fits = new Ajv({ allowUnionTypes: true }).compile({ ...schema, additionalProperties: false });
  const messages = cluster.statuses();
  t.true(messages.some(({ retryAt }) => retryAt) && messages.some(({ step }) => step));
  for (const message of [...messages, JSON.parse(/```json\n([^]*?)```/.exec(page('reference/subjects.md'))![1])]) {
    t.true(fits(message), JSON.stringify([message, fits.errors]));
  }
  t.false(fits({ ...messages[0], state: 'asleep' }));
});
