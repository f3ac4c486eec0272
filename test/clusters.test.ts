/** A home and two real member clusters, judged from their audit logs. The orderings are in `harness/clusters`. */
import { createPrivateKey, sign } from 'node:crypto';
import { once } from 'node:events';
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import test from 'ava';
import { ClusterRole, ConfigMap, Deployment, Secret, ServiceAccount } from 'kube-troupe';
import { eventually, isWrite, startCluster } from 'kube-troupe/testing';
import { parse, parseAllDocuments, stringify } from 'yaml';
import { Fleet } from '../examples/fleet.js';
import { shardOf } from '../src/api/identity.js';
import { lateWrites } from './chaos/judge.js';
import { Spread } from './fixtures/spread.js';
import { axeFindings, chromiumPath, launchBrowser, openPage } from './support/browser.js';
import { startTroupe } from './support/troupe-command.js';

const controllers = ['test/fixtures/spread.js', 'examples/fleet.ts'];
const SHARDS = 4;
let home;
let eu;
let us;
let proxy;
let replicas;
let spans = '';
const collector = createServer((request, response) =>
  request.on('data', (text) => (spans += text)).on('end', () => response.end()),
);

const at = (name) => ({ name, namespace: 'default' });
const secretOf = (cluster) => ({ name: `troupe-cluster-${cluster}`, namespace: 'troupe-system' });
const startReplica = (...more) =>
  home.startReplica({
    args: ['--shards', String(SHARDS), '--lease-duration', '4s', ...more],
    env: {
      OTEL_EXPORTER_OTLP_ENDPOINT: `http://127.0.0.1:${collector.address().port}`,
      OTEL_EXPORTER_OTLP_PROTOCOL: 'http/json',
      OTEL_BSP_SCHEDULE_DELAY: '500',
    },
  });
const troupe = (...args) => startTroupe(args).done;
const atHome = () => ['--kubeconfig', home.kubeconfig];
const valueIn = async (member, name) => (await member.get(ConfigMap, at(name)))?.data.value;
const gone = (name) => eventually(async () => !(await home.get(Spread, at(name))));
const clusters = async () => JSON.parse((await troupe('status', '-o', 'json', '--nats', home.natsUrl)).stdout).clusters;
const kubeconfigOf = async (cluster) => parse(atob((await home.get(Secret, secretOf(cluster))).data.kubeconfig));

async function set(name, spec) {
  return (await home.apply({ apiVersion: Spread.apiVersion, kind: 'Spread', metadata: at(name), spec })).metadata;
}
const ready = async (name, spec, group?) => home.waitForState('spread', await set(name, spec), 'ready', { group });
const waits = (ref, reason) => home.waitForState('spread', ref, 'waiting', { reason });

function register(cluster, text, key = 'kubeconfig') {
  const metadata = { ...secretOf(cluster), labels: { 'troupe.dev/cluster': cluster } };
  return home.apply({ apiVersion: 'v1', kind: 'Secret', metadata, stringData: { [key]: text } });
}

const balanced = () =>
  eventually(async () => {
    const leases = await home.shards();
    return replicas.every(({ member }) => leases.filter(({ holder }) => holder === member).length === 2) && leases;
  });

test.before(async () => {
  [home, eu, us] = await Promise.all([
    startCluster({ controllerManager: ['garbagecollector'] }),
    startCluster(),
    startCluster(),
  ]);
  await once(collector.listen(0, '127.0.0.1').unref(), 'listening');
  proxy = await eu.startProxy();
  await home.install({ controllers });
  await Promise.all([
    home.join('eu', eu, { proxy, labels: { env: 'staging' } }),
    home.join('us', us, { labels: { env: 'production' } }),
  ]);
  replicas = await Promise.all([startReplica(), startReplica()]);
});
test.after.always(() => Promise.all([home, eu, us].map((it) => it?.stop())));

test.serial('no replica connects before an actor needs it, and then each write is fenced and named', async (t) => {
  t.like(await clusters(), [
    { name: 'eu', state: 'unused' },
    { name: 'us', state: 'unused' },
  ]);
  await ready('first', { value: 'one', clusters: ['eu'] });
  t.deepEqual(await us.audit(({ member }) => member !== undefined), []);
  t.deepEqual(await eu.audit({ resource: 'deployments' }), []);
  const shard = shardOf('spread', at('first'), SHARDS);
  t.like(await eu.writes({ resource: 'configmaps' }), [
    { name: 'first-eu-0', shard, user: 'system:serviceaccount:troupe-system:troupe-member', code: 201 },
  ]);
  await eventually(async () => (await clusters())[0].fence === 'proven');
  const { stdout } = await troupe('describe', 'spread/default/first', '--nats', home.natsUrl);
  t.regex(stdout, /Owns:\n {2}ConfigMap default\/first-eu-0 in the cluster eu\n/);
  const pages = await Promise.all(
    replicas.map(async ({ address }) => (await fetch(`http://${address}/metrics`)).text()),
  );
  for (const series of [
    /^troupe_cluster_reachable\{cluster="eu"\} 1/m,
    /^troupe_cluster_requests_total\{cluster="eu",code="201"/m,
  ])
    t.regex(pages.join(), series);
  await eventually(() => spans.includes('{"key":"troupe.cluster","value":{"stringValue":"eu"}}'));
  t.truthy(
    replicas
      .flatMap(({ logs }) => logs)
      .find(({ cluster, message }) => cluster === 'eu' && /fence is proven/.test(message)),
  );
});

test.serial('the member refuses the held write of a frozen replica after the takeover', async (t) => {
  const leases = await balanced();
  await ready('held', { value: 'one', clusters: ['eu'] });
  const victim = replicas.find(({ member }) => member === leases[shardOf('spread', at('held'), SHARDS)].holder);
  await eventually(async () => (await clusters())[0].fence === 'proven');
  // A create of a child that is no longer wanted passes every precondition, so only the fence can stop it.
  const held = proxy.hold((request) => isWrite(request) && request.name === 'held-eu-1');
  await set('held', { value: 'one', copies: 2, clusters: ['eu'] });
  await held.hit();
  victim.kill('SIGSTOP');
  held.remove();
  await ready('held', { value: 'two', copies: 1, clusters: ['eu'] });
  const [answer] = await held.release();
  t.is(answer.code, 403);
  t.regex(answer.body, /troupe\.dev\/tenure/);
  t.deepEqual(
    [await valueIn(eu, 'held-eu-1'), lateWrites(await eu.audit({ resource: 'configmaps' }))],
    [undefined, []],
  );
  victim.kill();
  replicas = [replicas.find((it) => it !== victim), await startReplica()];
});

test.serial('a frozen member costs only its objects, through a failover too, and catches up', async (t) => {
  await balanced();
  await Promise.all([ready('both', { value: 'one', copies: 2 }), ready('leaving', { value: 'one' })]);
  const before = (await us.writes()).length;
  us.apiServers[0].freeze();
  t.teardown(() => us.apiServers[0].thaw());
  const { message } = await waits(await set('both', { value: 'two', copies: 1 }), 'ClusterUnreachable');
  t.regex(message, /^the cluster us is out of reach: /);
  t.deepEqual([await valueIn(eu, 'both-eu-0'), await valueIn(eu, 'both-eu-1')], ['two', 'one']);

  await home.delete(Spread, at('leaving'));
  await eventually(async () => !(await valueIn(eu, 'leaving-eu-0')));
  t.regex((await waits(at('leaving'), 'ClusterUnreachable')).message, /the cluster us/);
  await eventually(async () => (await clusters())[1].waiting === 2);
  const { stdout } = await troupe('status', '--nats', home.natsUrl);
  t.regex(stdout, /^CLUSTER +STATE +FENCE +WAITING +WHY\neu +reachable +proven +0\nus +unreachable +- +2 +\S/m);

  const [victim, survivor] = replicas;
  victim.kill();
  await Promise.all(Array.from({ length: 8 }, (_, index) => ready(`near${index}`, { value: 'one', clusters: ['eu'] })));
  t.deepEqual(
    new Set(survivor.logs.filter(({ message }) => /^acquired/.test(message)).map(({ reason }) => reason)),
    new Set(['fenced']),
  );

  us.apiServers[0].thaw();
  await gone('leaving');
  await home.waitForState('spread', at('both'), 'ready');
  const values = [us, us, us, eu].map((it, index) =>
    valueIn(it, ['both-us-0', 'both-us-1', 'leaving-us-0', 'both-eu-1'][index]),
  );
  t.deepEqual(await Promise.all(values), ['two', undefined, undefined, undefined]);
  // The new owner's tenures were in the list before it wrote anything there.
  const entries = (await us.audit({ member: survivor.member })).filter(({ verb, dryRun }) => verb !== 'get' && !dryRun);
  t.true(entries.findLastIndex(({ name }) => name === 'troupe-member-tenures') < entries.findLastIndex(isWrite));
  t.deepEqual(lateWrites((await us.writes()).slice(before)), []);
  replicas = [survivor, await startReplica()];
});

test.serial('a kubeconfig that is malformed, runs a program or names a file costs only its cluster', async (t) => {
  const good = await kubeconfigOf('us');
  const marker = join(home.folder, 'ran');
  const withUser = (user) => stringify({ ...good, users: [{ name: 'us', user }] });
  const exec = { apiVersion: 'client.authentication.k8s.io/v1', command: 'touch', args: [marker] };
  const cases = {
    broken: ['users: [\n  token: hunter2', /is malformed: line \d+ is not YAML/],
    empty: ['', /is malformed: it is empty/],
    program: [
      withUser({ exec }),
      /runs the program touch\. If that is meant, start the replicas with --cluster-allow program=touch$/,
    ],
    file: [withUser({ tokenFile: home.kubeconfig }), /names the file \S+\. If that is meant/],
    twin: [stringify(good), /it is the same cluster as us, and may have only one name$/],
  };
  for (const [name, [text]] of Object.entries(cases)) await register(name, text);
  t.teardown(() => Promise.all(Object.keys(cases).map((name) => home.delete(Secret, secretOf(name)))));
  await ready('unharmed', { value: 'one', clusters: ['us'] });
  for (const [name, [, cause]] of Object.entries(cases)) {
    const { message } = await waits(await set(name, { value: 'one', clusters: [name] }), 'ClusterRefused');
    t.regex(message, cause);
    t.notRegex(message, /hunter2/);
    await home.delete(Spread, at(name));
  }
  t.false(existsSync(marker));
  t.is((await clusters()).filter(({ state }) => state === 'refused').length, 5);
});

(chromiumPath ? test.serial : test.serial.skip)(
  'the dashboard shows each cluster, and why one is refused',
  async (t) => {
    await register('odd', '<b>text</b>: [');
    t.teardown(() => home.delete(Secret, secretOf('odd')));
    const [browser, inspect] = [await launchBrowser(), startTroupe(['inspect', '--port', '0', '--nats', home.natsUrl])];
    t.teardown(() => (inspect.child.kill(), browser.close()));
    const url = (await inspect.prints(/Dashboard: (\S+)/))[1];
    const page = await openPage(t, await browser.newContext(), `${url}/#object=spread/default/first`);
    const rows = page.getByRole('region', { name: 'Clusters' }).getByRole('row');
    t.regex(
      await rows.filter({ hasText: 'odd' }).innerText(),
      /^odd\s+refused\s+\d\s+the kubeconfig in .* is malformed/,
    );
    t.regex(await rows.filter({ hasText: /^eu/ }).innerText(), /^eu\s+reachable\s+proven\s+\d/);
    t.regex(await page.getByRole('list', { name: 'Owns' }).innerText(), /first-eu-0 in the cluster eu/);
    t.deepEqual(await axeFindings(page), []);
  },
);

test.serial(
  'a Secret that now leads to another cluster is refused, and one that is removed deletes nothing',
  async (t) => {
    await ready('kept', { value: 'one', clusters: ['us'] });
    const [right, wrong] = await Promise.all(['us', 'eu'].map(kubeconfigOf));
    const lead = (config) => home.patch(Secret, secretOf('us'), { stringData: { kubeconfig: stringify(config) } });
    await lead(wrong);
    t.regex(
      (await waits(at('kept'), 'ClusterRefused')).message,
      /its Secret led to the cluster with the id \S+, and now leads to/,
    );
    t.is(await valueIn(eu, 'kept-us-0'), undefined);
    await lead(right);
    await ready('kept', { value: 'two', clusters: ['us'] });

    const { length } = await us.writes({ verb: 'delete' });
    await home.delete(Secret, secretOf('us'));
    await eventually(async () => (await clusters()).length === 1);
    await ready('kept', { value: 'three', clusters: ['us'] });
    await home.delete(Spread, at('kept'));
    await gone('kept');
    t.deepEqual([await valueIn(us, 'kept-us-0'), (await us.writes({ verb: 'delete' })).length], ['two', length]);
  },
);

test.serial(
  "an administrator's kubeconfig, as Cluster API stores it and Windows saves it, is fenced too",
  async (t) => {
    await register(
      'us',
      `\ufeff# us\r\n${readFileSync(us.kubeconfig, 'utf8').replaceAll('\n', '\r\n')}---\r\n`,
      'value',
    );
    await ready('admin', { value: 'one', clusters: ['us'] });
    t.like(await eventually(async () => (await clusters()).find(({ name, fence }) => name === 'us' && fence)), {
      fence: 'unproven',
    });
    t.regex((await clusters())[1].fenceProblem, /something else allows every tenure/);
    await home.delete(Secret, secretOf('us'));
    await home.join('us', us, { labels: { env: 'production' } });
    await ready('admin', { value: 'two', clusters: ['us'] });
    t.is(await valueIn(us, 'admin-us-0'), 'two');
  },
);

test.serial('a token past half its life is renewed, and replicas go on with the new one', async (t) => {
  const config = await kubeconfigOf('us');
  const [header, body] = config.users[0].user.token.split('.');
  const now = Math.floor(Date.now() / 1000);
  const claimsOf = (text) => JSON.parse(Buffer.from(text, 'base64url').toString());
  const claims = { ...claimsOf(body), iat: now - 3000, nbf: now - 3000, exp: now + 600 };
  const signed = `${header}.${Buffer.from(JSON.stringify(claims)).toString('base64url')}`;
  const key = createPrivateKey(readFileSync(join(us.folder, 'service-accounts.key')));
  const old = `${signed}.${sign('sha256', Buffer.from(signed), { key, dsaEncoding: 'ieee-p1363' }).toString('base64url')}`;
  config.users[0].user.token = old;
  await home.patch(Secret, secretOf('us'), { stringData: { kubeconfig: stringify(config) } });
  const { token } = await eventually(async () => {
    const { user } = (await kubeconfigOf('us')).users[0];
    return user.token !== old && user;
  });
  const { iat, exp } = claimsOf(token.split('.')[1]);
  t.deepEqual([exp - iat, iat >= now], [3600, true]);
  await ready('admin', { value: 'three', clusters: ['us'] });
  t.false(JSON.stringify(replicas.map(({ logs }) => logs)).includes(token));
});

test.serial('the fleet example goes wave by wave, asks before production, and rolls back', async (t) => {
  const waves = [{ clusters: { env: 'staging' } }, { clusters: { env: 'production' }, approval: true }];
  const spec = { image: 'app:1', replicas: 1, bakeSeconds: 3600, waves };
  await home.apply({ apiVersion: Fleet.apiVersion, kind: 'Fleet', metadata: at('app'), spec });
  const chart = home.chart(Fleet, at('app'));
  const imageIn = async (member) => (await member.get(Deployment, at('app')))?.spec.template.spec.containers[0].image;
  const images = () => Promise.all([eu, us].map(imageIn));
  /** There is no kubelet. */
  async function report(member, image, isUp = true) {
    await eventually(async () => (await imageIn(member)) === image);
    const observedGeneration = (await member.get(Deployment, at('app'))).metadata.generation;
    const conditions = isUp ? [] : [{ type: 'Progressing', status: 'False', reason: 'ProgressDeadlineExceeded' }];
    const counts = { replicas: 1, updatedReplicas: 1, readyReplicas: Number(isUp), availableReplicas: Number(isUp) };
    await member.patch(
      Deployment,
      at('app'),
      { status: { observedGeneration, ...counts, conditions } },
      { subresource: 'status' },
    );
  }
  async function upToProduction(image, before) {
    await report(eu, image);
    await chart.waitFor('rolling.baking');
    await chart.advance(3_600_000);
    await chart.waitFor('rolling.awaitingApproval');
    t.deepEqual(await images(), [image, before]);
    await chart.send('approve');
  }
  await upToProduction('app:1', undefined);
  await report(us, 'app:1');
  await chart.waitFor('rolling.baking');
  await chart.advance(3_600_000);
  await chart.waitFor('promoted');

  await home.patch(Fleet, at('app'), { spec: { image: 'app:2' } });
  await upToProduction('app:2', 'app:1');
  await report(us, 'app:2', false);
  await Promise.all([eu, us].map((member) => report(member, 'app:1')));
  await chart.waitFor('rolledBack');
  await home.kubectl('delete', 'fleet', 'app', '--cascade=orphan');
  t.deepEqual(await images(), ['app:1', 'app:1']);
});

test.serial('epochs go on from those of a member, after the home has lost its Leases and its fence', async (t) => {
  const before = Math.max(...(await home.shards()).map(({ epoch }) => epoch));
  await Promise.all(replicas.map((replica) => replica.stop()));
  await home.kubectl('-n', 'troupe-system', 'delete', 'leases,fences', '--all');
  await home.patch(ClusterRole, { name: 'troupe-tenures' }, { rules: null });
  const tokenFile = join(home.folder, 'us.token');
  const config = await kubeconfigOf('us');
  writeFileSync(tokenFile, config.users[0].user.token);
  config.users[0].user = { tokenFile };
  await home.patch(Secret, secretOf('us'), { stringData: { kubeconfig: stringify(config) } });
  replicas = [await startReplica('--cluster-allow', `file=${tokenFile}`)];
  await ready('both', { value: 'restored' });
  t.deepEqual([await valueIn(eu, 'both-eu-0'), await valueIn(us, 'both-us-0')], ['restored', 'restored']);
  await eventually(async () => (await home.shards()).some(({ epoch }) => epoch > before));
});

test.serial('a dry run names the cluster, and changes nothing there', async (t) => {
  await replicas[0].stop();
  await set('first', { value: 'dry', clusters: ['eu'] });
  const { length } = await eu.writes();
  const { stdout, stderr } = await troupe('run', '--dry-run', '--controllers', controllers[0], ...atHome());
  t.regex(
    stdout,
    /^change ConfigMap default\/first-eu-0 in the cluster eu \(spread default\/first\)\n.*"one" -> "dry"/m,
    stderr,
  );
  t.is((await eu.writes()).length, length);
});

test.serial("two groups of one name share a member, and neither takes the other's children", async (t) => {
  await us.install({ controllers: controllers[0] });
  await us.join('eu', eu);
  const accounts = await eu.list(ServiceAccount, { namespace: 'troupe-system' });
  t.regex(
    accounts.map(({ metadata }) => metadata.name).join(' '),
    /^troupe-member troupe-member-(\w{6}) troupe-member-\1\.fence troupe-member\.fence$/,
  );
  const replica = await us.startReplica({ args: ['--shards', '1'] });
  t.teardown(() => replica.stop());
  const { metadata } = await us.apply({
    apiVersion: Spread.apiVersion,
    kind: 'Spread',
    metadata: at('first'),
    spec: { value: 'theirs' },
  });
  await us.waitForState('spread', metadata, 'waiting', { reason: 'Clash' });
  await us.delete(Spread, metadata);
  await eventually(async () => !(await us.get(Spread, metadata)));
  t.is(await valueIn(eu, 'first-eu-0'), 'one');

  // With the first group's token, it would count its epochs in that group's fence.
  await us.patch(Secret, secretOf('eu'), { stringData: { kubeconfig: stringify(await kubeconfigOf('eu')) } });
  await us.apply({ apiVersion: Spread.apiVersion, kind: 'Spread', metadata: at('second'), spec: { value: 'theirs' } });
  const { message } = await us.waitForState('spread', at('second'), 'waiting', { reason: 'ClusterRefused' });
  t.regex(message, /its ServiceAccount troupe-member serves the group \S+\/troupe-system\/troupe;/);
});

test.serial('join applies what manifests prints and refuses a second name, and leave undoes it', async (t) => {
  const flags = ['--controllers', controllers.join()];
  const printed = parseAllDocuments((await troupe('manifests', '--member', ...flags)).stdout).map((it) => it.toJS());
  const kinds = [...new Set(printed.map(({ kind }) => kind))].filter((kind) => !/^(Namespace|Custom)/.test(kind));
  const installed = async () =>
    JSON.parse(await eu.kubectl('get', kinds.join(), '-A', '-l', 'troupe.dev/account=troupe-member', '-o', 'json'))
      .items;
  const summary = (objects) =>
    objects
      .filter(({ kind }) => kinds.includes(kind))
      .map(({ kind, metadata, rules }) => [kind, metadata.name, /tenures/.test(metadata.name) || rules])
      .sort();
  t.deepEqual(summary(await installed()), summary(printed));

  const member = (cluster) => [...atHome(), '--member-kubeconfig', cluster.kubeconfig];
  await home.join('eu', eu, { labels: { tier: 'a' } });
  t.regex((await troupe('join', 'eu', ...member(eu), ...flags)).stdout, /with the labels env=staging, tier=a:/);
  await troupe('join', 'eu', ...member(eu), ...flags, '--label', 'env-');
  t.deepEqual(Object.keys((await home.get(Secret, secretOf('eu'))).metadata.labels), [
    'tier',
    'troupe.dev/cluster',
    'troupe.dev/group',
  ]);
  t.regex(
    (await troupe('join', 'again', ...member(eu), ...flags)).stderr,
    /cannot join again: it is the same cluster as eu/,
  );
  t.regex((await troupe('join', 'eu', ...member(us), ...flags)).stderr, /cannot join eu: its Secret led to/);
  t.regex((await troupe('leave', 'eu', ...member(us))).stderr, /--member-kubeconfig does not lead to eu/);

  t.like(await troupe('leave', 'eu', ...member(eu)), { code: 0, stderr: '' });
  t.deepEqual(
    [await installed(), await home.get(Secret, secretOf('eu')), await valueIn(eu, 'first-eu-0')],
    [[], undefined, 'one'],
  );
  t.regex(await eu.kubectl('get', 'fences', '-A', '-o', 'name'), /^fence.troupe.dev\/troupe-member-\w{6}\n$/);
});
