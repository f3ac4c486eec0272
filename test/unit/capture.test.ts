/** Captures of a cluster in memory. `test/check.test.ts` captures a real replica. */
import { hash, randomUUID } from 'node:crypto';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import test from 'ava';
import { ConfigMap, defineController, defineExternal, defineKind, Secret, z } from 'kube-troupe';
import { runOnce } from 'kube-troupe/testing';
import { createMachine } from 'xstate';
import { digestOf } from '../../src/actors/external/record.js';
import { formatCapture } from '../../src/testing/capture/format.js';
import { StandIns } from '../../src/testing/capture/stand-ins.js';
import { takeCapture } from '../../src/testing/capture/take.js';
import { QuietCluster } from '../../src/testing/memory/cluster.js';
import { Chore } from '../fixtures/chores.js';
import { Site, site } from '../fixtures/networks.js';
import spread, { Spread } from '../fixtures/spread.js';

const folder = mkdtempSync(join(tmpdir(), 'capture-'));
test.after.always(() => rmSync(folder, { recursive: true }));

const [Ours, Theirs] = ['ours', 'theirs'].map((group) =>
  defineKind({ apiVersion: `${group}.example.com/v1`, kind: 'Pool', plural: 'pools', namespaced: false }),
);
const ref = ({ apiVersion, kind, namespaced }, name?, more = {}) => ({
  apiVersion,
  kind,
  name,
  namespace: namespaced ? 'default' : undefined,
  ...more,
});
const manifest = ({ apiVersion, kind }, name, body = {}) => ({ apiVersion, kind, metadata: { name }, ...body });
const base64 = (value) => Buffer.from(value).toString('base64');
const secret = (name, values) =>
  manifest(Secret, name, { data: Object.fromEntries(Object.entries(values).map(([key, it]) => [key, base64(it)])) });
const chore = manifest(Chore, 'chore', { spec: { does: 'nothing' } });
const controller = (spec) => defineController({ name: 'unit', for: Chore, ...spec });

function captured(objects, { status, ...said } = {}) {
  const cluster = new QuietCluster([Chore, ConfigMap, Secret, Ours, Theirs, Site, Spread]);
  const [{ apiVersion, kind, metadata }] = objects.map((it) => cluster.load(it));
  const actor = { controller: 'unit', kind, ...metadata, state: 'ready', reason: '', message: '', ...status };
  return takeCapture(cluster.client, {
    status: actor,
    apiVersion,
    reads: [],
    owns: [],
    omitted: { reads: 0, owns: 0 },
    ...said,
  });
}

function saved(capture, change = (text) => text) {
  const file = join(folder, `${randomUUID()}.yaml`);
  writeFileSync(file, change(formatCapture(capture)));
  return file;
}

function replaced(...objects) {
  const standIns = new StandIns(objects, []);
  return objects.map((it) => standIns.object(it));
}

test('a secret value has one stand-in in every form, and in every object', (t) => {
  const formsOf = (value) => ({
    plain: `before ${value} after`,
    json: JSON.stringify({ value }),
    url: encodeURIComponent(value),
    hex: Buffer.from(value).toString('hex'),
    ...Object.fromEntries(['', 'a:', 'ab:', 'abc:'].map((user) => [`base64 ${user}`, base64(`${user}${value}!`)])),
    twice: base64(base64(value)),
    sha: hash('sha256', value),
    checksum: hash('sha1', value).slice(0, 12),
    [value]: 'as a key',
  });
  const value = 'pä"ss/wörd&with more';
  const [first, second, copy] = replaced(
    secret('first', { a: value, b: 'other', empty: '' }),
    secret('second', { a: `${value}\n`, bytes: Buffer.from([255, 0, 254, 1]), json: '{"auths":{}}' }),
    manifest(ConfigMap, 'copy', { data: formsOf(value) }),
  );
  t.deepEqual(first.stringData, { a: 'redacted-001', b: 'redacted-002', empty: '' });
  t.deepEqual(second.stringData, { a: 'redacted-001\n', bytes: 'redacted-003', json: '{"redacted-004":{}}' });
  t.deepEqual(copy.data, formsOf('redacted-001'));
});

test('a password that was taken out of a URL or a file of settings is replaced', (t) => {
  const [, copy] = replaced(
    secret('login', {
      url: 'postgres://app:one%2Fpw@db/shop',
      json: JSON.stringify({ host: 'db.shop', db: { password: 'two "pw"' }, auth: base64('app:three-pw') }),
      env: "HOST=db.shop\nAPI_KEY=four-pw\nexport TOKEN='five pw'\n",
      yaml: 'clientSecret: six-pw\nauth: true\n',
      query: 'Server=db.shop;Pwd=seven-pw;',
    }),
    manifest(ConfigMap, 'copy', {
      data: { host: 'db.shop true', all: `one/pw two "pw" ${base64('app:three-pw')} four-pw five pw six-pw seven-pw` },
    }),
  );
  t.is(copy.data.host, 'db.shop true');
  t.regex(copy.data.all, /^(redacted-\d+ ?){7}$/);
});

test('names stay, and no digest does that could test a guess', (t) => {
  const [line, digest] = ['a line of a private key', hash('sha256', 'salt and hunter2')];
  const data = { name: 'postgres', on: 'true', line, 'checksum/login': digest };
  const [login, copy] = replaced(
    secret('postgres', { user: 'postgres', tls: 'true', key: `${line}\nand another of the same\n` }),
    manifest(ConfigMap, 'copy', { data }),
  );
  t.deepEqual(Object.values(login.stringData), ['redacted-001', 'redacted-002', 'redacted-003\n']);
  t.like(copy.data, { name: 'postgres', on: 'true', line: 'redacted-004' });
  t.regex(copy.data['checksum/login'], RegExp(`^(?!${digest})[0-9a-f]{64}$`));
});

test('a selector that was made from a secret value replays with its stand-in', async (t) => {
  const labelled = { ...manifest(ConfigMap, 'plan'), metadata: { name: 'plan', labels: { tenant: 'hunter2' } } };
  const reads = [ref(Secret, 'login'), ref(ConfigMap, undefined, { selector: 'tenant=hunter2' })];
  const capture = await captured([chore, secret('login', { tenant: 'hunter2' }), labelled], { reads });
  t.notRegex(formatCapture(capture), /hunter2/);
  const sync = async (_, ctx) => {
    const tenant = atob((await ctx.get(Secret, { name: 'login' })).data.tenant);
    const found = await ctx.list(ConfigMap, { namespace: 'default', selector: { matchLabels: { tenant } } });
    return ctx.wait('Found', String(found.length));
  };
  t.like(await runOnce(controller({ reads: [Secret, ConfigMap], sync }), saved(capture)), { message: '1' });
});

test('namesakes, absences, versions and long integers replay as they were, however the file is saved', async (t) => {
  const pools = [
    manifest(Ours, 'a', { size: 2n ** 60n + 1n }),
    manifest(Theirs, 'a', { size: 'yes\r\n0644\n', note: 'two\nlines\n', data: { '<<': 'no merge' } }),
  ];
  const reads = [ref(Ours, 'a', { found: true }), ref(Theirs), ref(ConfigMap, 'absent', { found: false })];
  const capture = await captured([chore, manifest(ConfigMap, 'unread'), ...pools], { reads });
  const windows = (text) => `\ufeff---\n# a comment\n---\n${text}---\n`.replaceAll('\n', '\r\n');
  for (const file of [saved(capture), saved(capture, windows), saved(capture, (text) => text.replaceAll('\n', '\r'))]) {
    let seen;
    const sync = async (_, ctx) => {
      const theirs = await ctx.list(await ctx.discover(Theirs.apiVersion, 'Pool'));
      seen = [await ctx.get(Ours, { name: 'a' }), ...theirs, await ctx.get(ConfigMap, { name: 'absent' })];
    };
    t.like(await runOnce(controller({ reads: [Ours, ConfigMap], sync }), file), { verdict: 'ready' });
    t.deepEqual(seen, [...capture.objects, undefined]);
    t.like(seen, pools);
  }
});

test('a read that was not captured is no absence', async (t) => {
  const capture = await captured([chore], { omitted: { reads: 3, owns: 0 } });
  t.regex(capture.notCaptured[0].what, /^3 further reads/);
  const reader = (read) => controller({ owns: [ConfigMap], sync: async (_, ctx) => void (await read(ctx)) });
  const [getter, lister] = [
    reader((ctx) => ctx.get(ConfigMap, { name: 'more' })),
    reader((ctx) => ctx.list(ConfigMap)),
  ];
  const objects = [manifest(ConfigMap, 'more')];
  await t.throwsAsync(runOnce(getter, saved(capture)), { message: /has not captured: ConfigMap default\/more/ });
  await t.throwsAsync(runOnce(lister, saved(capture), { objects }), { message: /has not captured: every ConfigMap/ });
  t.like(await runOnce(getter, saved(capture), { objects }), { verdict: 'ready' });

  // The name of a new child is taken to be free, unless a read that was left out may have found it taken.
  const maker = reader((ctx) => ctx.apply(objects[0]));
  t.like(await runOnce(maker, saved(await captured([chore]))), { writes: [{ name: 'more' }] });
  await t.throwsAsync(runOnce(maker, saved(capture)), { message: /has not captured: ConfigMap default\/more/ });
});

test('children that were left out, member clusters and outside things must be given', async (t) => {
  const crowded = await captured([chore], { omitted: { reads: 0, owns: 5 } });
  await t.throwsAsync(runOnce(controller({ sync() {} }), saved(crowded)), { message: /5 further children.*`objects`/ });

  const owns = [ref(ConfigMap, 'a-eu-0', { cluster: 'eu' })];
  const fleet = saved(
    await captured([manifest(Spread, 'a', { spec: { value: 'x' } })], { status: { controller: 'spread' }, owns }),
  );
  await t.throwsAsync(runOnce(spread, fleet), { message: /the member clusters: eu.*`clusters`/ });
  t.like(await runOnce(spread, fleet, { clusters: { eu: {} } }), { verdict: 'ready' });

  const { object, things } = await runOnce(site, manifest(Site, 'a', { spec: {} }));
  const key = 'troupe.dev/things-site';
  const annotations = {
    [key]: JSON.stringify({ ...JSON.parse(object.metadata.annotations[key]), seal: 'of its group' }),
  };
  const said = { status: { controller: 'site' }, things: [{ kind: 'network', name: 'main' }] };
  const outside = saved(await captured([{ ...object, metadata: { ...object.metadata, annotations } }], said));
  await t.throwsAsync(runOnce(site, outside), { message: /outside Kubernetes: network main.*`things`/ });
  const given = things.map(({ key, ...thing }) => thing);
  t.like(await runOnce(site, outside, { things: given }), { verdict: 'ready', things: { length: 1 } });
});

test("a chart's timer has as long to go as when it was captured", async (t) => {
  const states = { baking: { after: { 60_000: 'done' } }, done: { type: 'final' } };
  const baker = controller({ chart: createMachine({ initial: 'baking', states }) });
  const { object } = await runOnce(baker, chore);
  const hourBefore = (time) => new Date(Date.parse(time) - 3_600_000).toISOString();
  const file = saved(await captured([object]), (text) => text.replace(/\d{4}-[\d-]+T[\d:.]+Z/g, hourBefore));
  t.like(await runOnce(baker, file), { state: 'baking' });
  t.like(await runOnce(baker, file, { advance: 60_000 }), { state: 'done' });
});

test('what has changed since the run is named', async (t) => {
  const reads = [ref(ConfigMap, 'gone', { found: true }), ref(ConfigMap, 'new', { found: false })];
  const { notCaptured } = await captured([chore, manifest(ConfigMap, 'new')], { reads, status: { generation: 7 } });
  t.regex(notCaptured.map(({ what }) => what).join('\n'), /gone .*is gone now\n.*new .*has not seen it\ngeneration 7/);
});

test('a login is found in base64 and in a URL, however those are written', (t) => {
  const formsOf = (user, password) => ({
    basic: base64(`${user}:${password}`),
    followed: base64(`${user}:${password}@db`),
    claims: Buffer.from(JSON.stringify({ user, password })).toString('base64url'),
    prefixed: `token-${Buffer.from(password).toString('base64url')}`,
    url: Object.assign(new URL('postgres://db'), { username: user, password }).href,
    path: encodeURI(`/${password}`),
    query: String(new URLSearchParams({ password })),
    strict: encodeURIComponent(password).replace('!', '%21'),
  });
  const [user, password] = ['admin', 'p@ss word$???~~~!'];
  const copy = manifest(ConfigMap, 'copy', { data: formsOf(user, password) });
  t.deepEqual(replaced(secret('login', { user, password }), copy)[1].data, formsOf('redacted-001', 'redacted-002'));
});

test("a settled thing is not taken for edited because its digest has the group's key", async (t) => {
  const Disk = defineExternal({
    name: 'disk',
    spec: z.object({ size: z.int() }),
    id: () => 'disk',
    create: async () => undefined,
    find: async () => [],
    observe: async () => undefined,
    delete: async () => undefined,
  });
  const keeper = controller({ owns: [Disk], sync: async (_, ctx) => void (await ctx.manage(Disk, 'a', { size: 1 })) });
  const { object, things } = await runOnce(keeper, chore);
  const key = 'troupe.dev/things-unit';
  const text = object.metadata.annotations[key].replace(/(?<="spec":")[^"]+/, digestOf('of its group', { size: 1 }));
  const subject = { ...object, metadata: { ...object.metadata, annotations: { [key]: text } } };
  const file = saved(await captured([subject], { things: [{ kind: 'disk', name: 'a' }] }));
  t.like(await runOnce(keeper, file, { things: things.map(({ key, ...thing }) => thing) }), { verdict: 'ready' });
});

test('a run that may have ended before it read a Secret warns of the copies', async (t) => {
  const objects = [chore, manifest(ConfigMap, 'copy', { data: { password: 'hunter2' } })];
  const warns = async (said) =>
    (await captured(objects, { owns: [ref(ConfigMap, 'copy')], ...said })).notCaptured.some(({ what }) =>
      what.includes('NOT replaced'),
    );
  t.true(await warns({ status: { state: 'backoff' } }));
  t.true(await warns({ omitted: { reads: 1, owns: 0 } }));
  t.false(await warns({}));
});

test('a selector keeps a name that a Secret holds too, as the labels do', async (t) => {
  const labels = { 'postgres/app': 'postgres' };
  const labelled = { ...manifest(ConfigMap, 'plan'), metadata: { name: 'plan', labels } };
  const reads = [ref(Secret, 'postgres'), ref(ConfigMap, undefined, { selector: 'postgres/app=postgres' })];
  const capture = await captured([chore, secret('postgres', { user: 'postgres' }), labelled], { reads });
  const sync = async (_, ctx) => {
    const found = await ctx.list(ConfigMap, { namespace: 'default', selector: { matchLabels: labels } });
    return ctx.wait('Found', String(found.length));
  };
  t.like(await runOnce(controller({ reads: [ConfigMap], sync }), saved(capture)), { message: '1' });
});

test('a Secret keeps its type, and is named if more than its data is replaced', async (t) => {
  const login = { ...secret('login', { username: 'kubernetes' }), type: 'kubernetes.io/basic-auth' };
  const metadata = { name: 'login', annotations: { note: 'made by kubernetes' } };
  const { objects, notCaptured } = await captured([chore, { ...login, metadata }], { reads: [ref(Secret, 'login')] });
  t.is(objects[0].type, login.type);
  t.regex(JSON.stringify(notCaptured), /digests in Secret default\/login:/);
});

test('a text of only white space is saved as it is', async (t) => {
  const data = { rendered: '  \n', tabbed: ' \n\t\n' };
  const capture = await captured([chore, manifest(ConfigMap, 'blank', { data })], { reads: [ref(ConfigMap, 'blank')] });
  const { objects } = await runOnce(controller({ sync() {} }), saved(capture));
  t.deepEqual(objects[0].data, data);
});

test('the wrong cluster, release, controller or file gets a message', async (t) => {
  await t.throwsAsync(captured([chore], { status: { uid: 'other' } }), { message: /name another cluster/ });
  await t.throwsAsync(captured([chore], { apiVersion: undefined }), { message: /upgrade it first/ });
  const capture = await captured([chore]);
  const cases = [
    [(text) => text.replace('controller: unit', 'controller: other'), /a capture of other, and not of unit/],
    [(text) => text.slice(0, text.indexOf('reads:')), /incomplete or damaged: reads/],
    [(text) => text.replace('troupe.dev/v1', 'troupe.dev/v2'), /this release reads only/],
    [() => JSON.stringify(chore), /must hold one document, as `troupe capture` writes it/],
  ];
  for (const [change, message] of cases)
    await t.throwsAsync(runOnce(controller({ sync() {} }), saved(capture, change)), { message });
});

test('a replay keeps the resourceVersion of its own object', async (t) => {
  const capture = await captured([chore]);
  capture.object.metadata.resourceVersion = '4711';
  const sync = ({ metadata }) => void t.is(metadata.resourceVersion, '4711');
  t.like(await runOnce(controller({ sync }), saved(capture)), { verdict: 'ready' });
});
