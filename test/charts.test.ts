/** Durable charts on real servers, mostly through the canary example. */
import { execFile } from 'node:child_process';
import { copyFileSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import test from 'ava';
import { defineKind, Deployment, Job } from 'kube-troupe';
import { crashTest, eventually, startCluster } from 'kube-troupe/testing';
import { createMachine } from 'xstate';
import { Canary } from '../examples/canary.js';
import { Review } from './fixtures/edited.js';
import { Gate } from './fixtures/gated.js';
import { axeFindings, chromiumPath, launchBrowser, openPage, serveReceiver } from './support/browser.js';
import { builtRelease, hasRelease } from './support/release.js';
import { sized } from './support/soak.js';
import { statelyFaults } from './support/stately.js';
import { startTroupe } from './support/troupe-command.js';

const HOUR = 3_600_000;
const CANARY = fileURLToPath(import.meta.resolve('../examples/canary.js'));
const CONTROLLERS = [CANARY, 'test/fixtures/edited.js', '.cache/documented/release.ts', 'test/fixtures/gated.js'];
const spec = { image: 'shop:1', steps: [20, 50], bakeSeconds: 3600, minAvailablePercent: 0 };
let cluster;
let replicas;

const environment = () => ({ TROUPE_NATS: cluster.natsUrl, KUBECONFIG: cluster.kubeconfig });
const troupe = (...args) => startTroupe(args, environment()).done;
const execute = promisify(execFile);
/** Runs a command that Troupe printed, as a person would paste it. */
function pasted(command) {
  const env = { ...process.env, ...environment() };
  return execute('sh', ['-c', command.replace(/^troupe/, '"$0" dist/cli/main.js'), process.execPath], { env });
}
const startReplica = () => cluster.startReplica({ args: ['--shards', '4'] });

test.before(async () => {
  mkdirSync('.cache/documented', { recursive: true });
  writeFileSync(CONTROLLERS[2], /```ts\n([^]*?)```/.exec(readFileSync('docs/guides/charts.md', 'utf8'))[1]);
  cluster = await startCluster();
  await cluster.install({ controllers: CONTROLLERS });
  replicas = await Promise.all([startReplica(), startReplica()]);
});
test.after.always(() => cluster?.stop());

async function canaryIn(namespace, more = {}, group?) {
  const ref = { name: 'web', namespace };
  await cluster.apply({ apiVersion: 'example.com/v1', kind: 'Canary', metadata: ref, spec: { ...spec, ...more } });
  return {
    ref,
    path: `canary/${namespace}/web`,
    chart: cluster.chart(Canary, ref, { group }),
    set: (changes) => cluster.patch(Canary, ref, { spec: changes }),
    stored: async () => (await cluster.get(Canary, ref)).status.chart,
    async pods() {
      const all = await cluster.list(Deployment, { namespace });
      return all.map(({ spec }) => `${spec.replicas} of ${spec.template.spec.containers[0].image}`).sort();
    },
  };
}

async function baking() {
  const it = await canaryIn(await cluster.namespace());
  await it.chart.waitFor('promoted');
  const { metadata } = await it.set({ image: 'shop:2' });
  const status = await cluster.waitForState('canary', metadata, 'waiting', { reason: 'rolling:baking' });
  return { ...it, status };
}

/** There is no kubelet, so the test says how the Pods are. */
async function report(namespace, name, more = {}) {
  const { metadata, spec } = await eventually(() => cluster.get(Deployment, { namespace, name }));
  const count = spec.replicas;
  const counts = { replicas: count, updatedReplicas: count, readyReplicas: count, availableReplicas: count };
  const status = { observedGeneration: metadata.generation, ...counts, ...more };
  await cluster.patch(Deployment, metadata, { status }, { subresource: 'status' });
}

test.serial('a canary goes through its steps as Pods become available, and is promoted by an approval', async (t) => {
  const namespace = await cluster.namespace();
  const { ref, chart, set, pods } = await canaryIn(namespace, { minAvailablePercent: 100 });
  const waitsForPods = () => cluster.waitForState('canary', ref, 'waiting', { reason: 'PodsStarting' });
  await report(namespace, 'web-stable');
  await chart.waitFor('promoted');
  await set({ image: 'shop:2' });
  await chart.waitFor('rolling.shifting');
  await waitsForPods();
  t.deepEqual(await pods(), ['10 of shop:1', '2 of shop:2']);
  await report(namespace, 'web-next');
  await chart.waitFor('rolling.baking');
  t.deepEqual(await pods(), ['2 of shop:2', '8 of shop:1']);
  await report(namespace, 'web-stable');
  t.is((await chart.advance(HOUR / 2)).state, 'rolling.baking');
  t.is((await chart.advance(HOUR / 2)).state, 'rolling.shifting');
  t.deepEqual(await pods(), ['5 of shop:2', '8 of shop:1']);
  await report(namespace, 'web-next');
  await chart.waitFor('rolling.baking');
  t.deepEqual(await pods(), ['5 of shop:1', '5 of shop:2']);
  await t.throwsAsync(chart.send('approve'), { message: /the state rolling\.baking does not accept approve$/ });
  t.is((await chart.advance(HOUR)).state, 'rolling.awaitingApproval');
  t.is(await chart.send('approve', { by: 'ops' }), 'promoting');
  await waitsForPods();
  t.deepEqual(await pods(), ['10 of shop:2', '5 of shop:2']);
  await report(namespace, 'web-stable');
  await cluster.kubectl('-n', namespace, 'wait', 'canary/web', '--for', 'condition=Ready');
  t.deepEqual(await pods(), ['10 of shop:2']);
  t.like(await chart.waitFor('promoted'), { context: { stable: 'shop:2', approvedBy: 'ops' } });
  t.regex(await cluster.kubectl('-n', namespace, 'get', 'canaries'), /STATE +READY.*\nweb +promoted +True/);

  await set({ image: 'shop:3' });
  await report(namespace, 'web-next', {
    availableReplicas: 0,
    conditions: [{ type: 'Progressing', status: 'False', reason: 'ProgressDeadlineExceeded' }],
  });
  await cluster.waitForState('canary', ref, 'waiting', { reason: 'aborted' });
  t.deepEqual(await pods(), ['10 of shop:2']);
});

test.serial('a canary aborts, is retried, starts again for a new image, and goes back for the old one', async (t) => {
  const { ref, chart, set, pods, stored } = await baking();
  t.is(await chart.send('abort'), 'aborted');
  await cluster.kubectl('-n', ref.namespace, 'wait', 'canary/web', '--for', 'condition=Stalled');
  await eventually(async () => (await pods()).join() === '10 of shop:1');
  await chart.send('retry');
  t.like(await chart.advance(1.5 * HOUR), { state: 'rolling.baking', context: { step: 1 } });
  const { timers } = await stored();
  t.true(Math.abs(Date.parse(timers[0].deadline) - Date.now() - HOUR / 2) < HOUR / 10);
  await set({ replicas: 4 });
  t.deepEqual((await chart.waitFor('rolling.baking')).timers, timers);
  await set({ image: 'shop:3' });
  t.like(await chart.waitFor('rolling.baking'), { context: { next: 'shop:3', step: 0 } });
  await set({ image: 'shop:1' });
  await chart.waitFor('promoted');
  await eventually(async () => (await pods()).join() === '4 of shop:1');
});

test.serial('the commands show the chart, and send an event with its outcome', async (t) => {
  const { ref, path, chart } = await baking();
  const object = `${ref.namespace}/web`;
  const { stdout: described } = await troupe('describe', path);
  t.regex(described, /^ {2}Context: +\{.*"next":"shop:2"/m);
  t.regex(described, /^ {2}Timer: +bake, \d\dm \d+s left/m);
  t.regex(described, RegExp(`^ {2}Accepts: +troupe send canary ${object} abort --generation 2\n {2}AGE`, 'm'));
  t.regex(described, /rolling\.shifting +spec\.changed\n.*rolling\.baking +done\.checkPods\n/);
  const { stdout: status } = await troupe('status');
  t.regex(status, /^canary +rolling\.baking +1$/m);
  t.notRegex(status, RegExp(path));
  const scrape = async ({ address }) => (await fetch(`http://${address}/metrics`)).text();
  const metrics = (await Promise.all(replicas.map(scrape))).join('');
  t.is(metrics.match(/^troupe_chart_objects\{controller="canary",state="rolling.baking"\} 1$/gm).length, 1);

  t.like(await troupe('wait', path, '--for', 'chart=rolling'), { code: 0, stdout: `${path} is in rolling\n` });
  t.regex(
    (await troupe('wait', path, '--for', 'chart=promoted', '--timeout', '0')).stderr,
    /waiting in rolling\.baking/,
  );
  const refusals = [
    [['canary', object, 'approve'], /dropped approve: the state rolling\.baking does not accept approve/],
    [['canary', object, 'aprove'], /"aprove" is not a declared event \(approve, abort, retry\)/],
    [['canary', object, 'approve', '--data', '{"by":1}'], /by: .*expected string/],
    [['canary', object, 'approve', '--data', '[]'], /Give a JSON object/],
    [['canary', object, 'approve', '--data', '{"bye":"x"}'], /unknown field "bye"; did you mean "by"/],
    [['canary', object, 'approve', '--generation', 'two'], /Give a whole number/],
    [['signoff', object, 'approve'], /no object .*\/web has a chart of the controller signoff/],
  ];
  for (const [args, message] of refusals) {
    const { code, stderr } = await troupe('send', ...args);
    t.is(code, 1);
    t.regex(stderr, message);
  }
  await chart.advance(2 * HOUR);
  const waiting = troupe('wait', path, '--for', 'chart=promoted');
  const sent = await troupe('send', 'canary', object, 'approve', '--data', '{"by":"ops"}');
  t.like(sent, { code: 0, stdout: `${path} took approve, and entered promoting\n` });
  t.is((await waiting).code, 0);
});

test.serial('an event needs the right to patch the object, and outlasts a pause', async (t) => {
  const { ref, chart } = await baking();
  const { namespace } = ref;
  const kubectl = (...args) => cluster.kubectl('-n', namespace, ...args);
  await kubectl('create', 'serviceaccount', 'approver');
  await kubectl('create', 'role', 'approver', '--verb', 'get', '--resource', 'canaries');
  await kubectl('create', 'rolebinding', 'approver', '--role', 'approver', '--serviceaccount', `${namespace}:approver`);
  const kubeconfig = await cluster.kubeconfigFor({ namespace, name: 'approver' });
  const abort = (...args) => troupe('send', 'canary', `${namespace}/web`, 'abort', ...args);
  t.regex((await abort('--kubeconfig', kubeconfig)).stderr, /cannot patch resource "canaries"/);
  await kubectl('annotate', 'canary', 'web', 'troupe.dev/paused=true');
  t.regex((await abort('--timeout', '300ms')).stderr, /stays queued: to withdraw it, remove the annotation event\./);
  await kubectl('annotate', 'canary', 'web', 'troupe.dev/paused-');
  await chart.waitFor('aborted');
});

test.serial(
  'a machine from the Stately editor runs, keeps nulls, and is printed for the editor and Mermaid',
  async (t) => {
    const metadata = { name: 'r', namespace: await cluster.namespace() };
    await cluster.apply({ apiVersion: 'test.troupe.dev/v1', kind: 'Review', metadata, spec: {} });
    const chart = cluster.chart(Review, metadata);
    const stored = await chart.waitFor('In review.Checks.Found');
    t.is(stored.state, 'In review.Checks.Found,In review.Sign-off.Waiting');
    t.deepEqual(stored.context, { nothing: null, list: [null, { a: null }] });
    const { stdout } = await troupe('describe', `signoff/${metadata.namespace}/r`);
    const sent = await pasted(/Accepts: +(.*)/.exec(stdout)[1]);
    t.regex(sent.stdout, /took It's fine, and entered Closed/);
    await cluster.waitForState('signoff', metadata, 'ready');

    const printed = (...args) => troupe('machines', 'signoff', '--controllers', CONTROLLERS[1], ...args);
    const config = JSON.parse((await printed()).stdout);
    t.deepEqual(Object.keys(createMachine(config).states['In review'].states), ['Checks', 'Sign-off']);
    const { stdout: mermaid } = await printed('-o', 'mermaid');
    t.regex(mermaid, /state "Looking it up" as In_review_Checks_Looking_it_up\n[^]*\n +--\n/);
    t.regex(mermaid, /_Waiting --> \w+_Signed: It#39;s fine \[Is allowed\], after 86400000/);
  },
);

test.serial("the manual's example runs as plain JavaScript, and a step's next entry replaces its Job", async (t) => {
  const Release = defineKind({ apiVersion: 'example.com/v1', kind: 'Release', plural: 'releases', namespaced: true });
  const metadata = { name: 'web', namespace: await cluster.namespace() };
  const chart = cluster.chart(Release, metadata);
  const jobs = () => cluster.list(Job, { namespace: metadata.namespace });
  for (const image of ['web:1', 'web:2']) {
    await cluster.apply({ apiVersion: 'example.com/v1', kind: 'Release', metadata, spec: { image } });
    const job = await eventually(async () => (await jobs()).find(({ status }) => !status.succeeded));
    await cluster.patch(Job, job.metadata, { status: { succeeded: 1 } }, { subresource: 'status' });
    await chart.waitFor('soaking');
    t.like(await jobs(), { length: 1, 0: { metadata: { name: job.metadata.name } } });
    await chart.advance(HOUR);
    await cluster.kubectl(
      '-n',
      metadata.namespace,
      'annotate',
      'release',
      'web',
      `event.troupe.dev/${image.at(-1)}=approve`,
    );
    await chart.waitFor('released');
  }
});

test.serial('the command that describe prints approves the spec that it showed, and no later one', async (t) => {
  const { path, chart, set, stored } = await baking();
  await chart.advance(2 * HOUR);
  const commandOf = async (type) =>
    RegExp(`Accepts: +(.* ${type} .*)`).exec((await troupe('describe', path)).stdout)[1];
  const [approve, abort] = await Promise.all([commandOf('approve'), commandOf('abort')]);
  await set({ image: 'shop:3' });
  await chart.advance(2 * HOUR);
  await t.throwsAsync(pasted(approve), { message: /it is for generation 2, and the object has generation 3/ });
  await t.throwsAsync(chart.send('approve', {}, { generation: 2 }), { message: /is for generation 2/ });
  await t.throwsAsync(chart.send('approve', {}, { generaton: 2 }), { message: /did you mean "generation"/ });
  t.throws(() => cluster.chart(Canary, {}, { grup: 'a' }), { message: /did you mean "group"/ });
  await t.throwsAsync(crashTest(cluster, { steps: [], compar: [] }), { message: /did you mean "compare"/ });
  t.like(await stored(), { state: 'rolling.awaitingApproval', context: { stable: 'shop:1' } });
  t.regex((await pasted(abort)).stdout, /took abort/);
});

test.serial('an aborted canary that is restored without its status gives no Pod the aborted image', async (t) => {
  const { ref, chart, pods } = await baking();
  await chart.send('abort');
  await eventually(async () => (await pods()).join() === '10 of shop:1');
  const { status, metadata, ...rest } = await cluster.get(Canary, ref);
  const restore = async () => {
    await cluster.delete(Canary, ref);
    // This control plane may run no garbage collector.
    await cluster.kubectl('-n', ref.namespace, 'delete', 'deployments', '--all');
    const restored = await cluster.create({ ...rest, metadata: { ...ref, annotations: metadata.annotations } });
    return cluster.waitForState('canary', restored.metadata, 'waiting', { reason: 'ChartStateLost' });
  };
  await restore();
  t.regex((await troupe('send', 'canary', `${ref.namespace}/web`, 'retry')).stderr, /status\.chart is missing/);
  t.deepEqual(await pods(), []);
  await cluster.patch(Canary, ref, { status }, { subresource: 'status' });
  await chart.waitFor('aborted');
  await eventually(async () => (await pods()).join() === '10 of shop:1');

  const { message } = await restore();
  await cluster.kubectl(.../kubectl (.*)/.exec(message)[1].split(' '));
  t.like(await chart.waitFor('promoted'), { context: { stable: 'shop:2' } });
});

async function gateIn(namespace, name = 'g', group?) {
  const ref = { name, namespace };
  await cluster.apply({ apiVersion: Gate.apiVersion, kind: 'Gate', metadata: ref, spec: { image: 'v1' } });
  const chart = cluster.chart(Gate, ref, { group });
  await chart.waitFor('soaking');
  const get = () => cluster.get(Gate, ref);
  return {
    ref,
    chart,
    get,
    stored: async () => (await get()).status.chart,
    set: (changes) => cluster.patch(Gate, ref, { spec: changes }),
    annotate: (id, text) =>
      cluster.patch(Gate, ref, { metadata: { annotations: { [`event.troupe.dev/${id}`]: text } } }),
    annotated: async () =>
      Object.keys((await get()).metadata.annotations ?? {}).filter((key) => key.startsWith('event.')),
  };
}

test.serial('an edit that no state has taken is said, and is taken by the first state that can', async (t) => {
  const { ref, chart, set } = await gateIn(await cluster.namespace());
  const path = `gate/${ref.namespace}/g`;
  await chart.advance(HOUR);
  await set({ image: 'v2' });
  await cluster.waitForState('gate', ref, 'waiting', { reason: 'SpecNotTaken' });
  const [described, waited] = await Promise.all([
    troupe('describe', path),
    troupe('wait', path, '--for', 'chart=inReview', '--timeout', '0'),
  ]);
  t.regex(described.stdout, /^ {2}Spec: +an edit waits for a state that accepts spec\.changed$/m);
  t.regex(waited.stderr, /SpecNotTaken/);
  t.is(await chart.send('approve'), 'released');
  t.like(await chart.waitFor('soaking'), { context: { image: 'v2' } });
  await chart.advance(25 * HOUR);
  await set({ image: 'v3' });
  await eventually(() => cluster.statuses(ref).some(({ message }) => /but the chart has ended/.test(message)));
});

test.serial('a controller that was renamed takes events and time under its new name', async (t) => {
  const metadata = { name: 'r', namespace: await cluster.namespace() };
  await cluster.apply({ apiVersion: 'test.troupe.dev/v1', kind: 'Review', metadata, spec: {} });
  const chart = cluster.chart(Review, metadata);
  t.like(await chart.advance(1), { controller: 'review', renamedTo: 'signoff' });
  const sent = await troupe('send', 'signoff', `${metadata.namespace}/r`, "It's fine", '--data', '{"note":""}');
  t.regex(sent.stdout, /entered Closed/);
});

test.serial('senders and editors who never pause starve neither events nor timers, through a restart', async (t) => {
  const it = await gateIn(await cluster.namespace());
  await it.chart.send('tick');
  let [sent, edit, busy] = [0, 0, true];
  t.teardown(() => (busy = false));
  const repeat = async (step) => {
    while (busy) await step();
  };
  const send = () => it.annotate(`${Date.now()}${String(++sent).padStart(6, '0')}-g1`, 'note');
  const load = Promise.all([repeat(send), repeat(() => (sent > edit * 5 ? it.set({ edit: ++edit }) : send()))]);
  const goesOn = async () => {
    const { notes, ticks } = (await it.stored()).context;
    const goal = Math.max(sent, notes + sized(50, 2000));
    await eventually(async () => {
      const { context } = await it.stored();
      return context.notes >= goal && context.ticks >= ticks + 2;
    });
  };
  await goesOn();
  const { replica } = cluster.statuses({ ...it.ref, controller: 'gate' }).at(-1);
  const holder = replicas.findIndex(({ member }) => member === replica);
  await replicas[holder].stop();
  await goesOn();
  busy = false;
  await load;
  replicas[holder] = await startReplica();
  await eventually(async () => !(await it.annotated()).length);
  t.like((await it.stored()).context, { notes: sent, nothing: [null] });
  t.notRegex(await cluster.kubectl('-n', it.ref.namespace, 'events'), /Warning/);
  await cluster.delete(Gate, it.ref);
});

test.serial('bad annotations, an edited status and 1,000 events cost only their objects', async (t) => {
  const [edited, flooded, other] = await Promise.all([baking(), baking(), baking()]);
  await cluster.patch(Canary, edited.ref, { status: { chart: { state: 'promoted' } } }, { subresource: 'status' });
  const annotations = Object.fromEntries(
    Array.from({ length: 1000 }, (_, id) => [`event.troupe.dev/${id}`, ['{"type":', 'approve', 'launch'][id % 3]]),
  );
  await cluster.patch(Canary, flooded.ref, { metadata: { annotations } });
  t.is(await other.chart.send('abort'), 'aborted');
  const { message } = await cluster.waitForState('canary', edited.ref, 'waiting', { reason: 'InvalidChart' });
  t.regex(message, /its state is promoted, and its value names rolling\.baking/);
  await eventually(async () => (await flooded.stored()).left?.length === 1000);
  const events = await cluster.kubectl('-n', flooded.ref.namespace, 'events');
  for (const reason of ['EventMalformed', 'EventNotAccepted', 'EventUnknown']) t.regex(events, RegExp(reason));
  t.regex(events, /990 more events were dropped, from 10 to 999/);
  t.is((await flooded.stored()).state, 'rolling.baking');
});

test.serial('a dry run shows what sync would do in the stored state, and moves no chart', async (t) => {
  const { ref, stored } = await baking();
  await cluster.patch(Canary, ref, { metadata: { annotations: { 'troupe.dev/paused': 'true' } } });
  const before = await stored();
  const fresh = await cluster.namespace();
  await Promise.all(replicas.map((replica) => replica.stop()));
  await cluster.patch(Canary, ref, { metadata: { annotations: null }, spec: { image: 'shop:9' } });
  await canaryIn(fresh);
  const watched = ['--watch-namespaces', `${ref.namespace},${fresh}`];
  const { stdout, code } = await troupe('run', '--dry-run', '--controllers', 'examples/canary.ts', ...watched);
  t.is(code, 0);
  t.regex(stdout, /shop:9/);
  t.regex(stdout, RegExp(`create Deployment ${fresh}/web-stable`));
  t.deepEqual(await stored(), before);
  replicas = await Promise.all([startReplica(), startReplica()]);
});

const browserTest = chromiumPath ? test.serial : test.serial.skip;
browserTest('the dashboard and the Stately inspector show a resting chart, and follow it through a kill', async (t) => {
  const { ref, path, chart, status, stored } = await baking();
  const [browser, receiver] = await Promise.all([launchBrowser(), serveReceiver()]);
  const inspect = startTroupe(['inspect', '--port', '0', '--stately-url', receiver.url, path], environment());
  t.teardown(() => Promise.all([inspect.child.kill(), receiver.close(), browser.close()]));
  const [, url] = await inspect.prints(/Dashboard: (\S+)/);
  const [page, inspector] = [
    await browser.newPage({ viewport: { width: 1440, height: 1100 } }),
    await browser.newPage(),
  ];
  await page.goto(url);
  await page.getByText(`${ref.namespace}/web`).first().click();
  const section = page.getByRole('region', { name: 'Chart' });
  const lit = () => section.locator('.node.lit text').allTextContents();
  await section.getByText(/^bake: \d\dm \d+s left$/).waitFor();
  await section.getByText(`troupe send canary ${ref.namespace}/web abort`).waitFor();
  t.deepEqual(await lit(), ['rolling', 'baking']);
  await page.getByText('Its chart rests until').waitFor();
  t.deepEqual(await axeFindings(page), []);

  await inspector.goto(`${url}/stately`);
  const frame = await eventually(() => inspector.frame({ url: receiver.url }));
  const received = async () =>
    ((await frame.evaluate('window.received')) ?? []).filter((it) => it.sessionId === `${path}#machine`);
  const first = await eventually(async () => (await received())[0]);
  t.like(first, { type: '@xstate.actor', parentId: path, snapshot: { value: { rolling: 'baking' } } });
  t.truthy(JSON.parse(first.definition).states.rolling.states.awaitingApproval);

  const { timers } = await stored();
  replicas.find(({ member }) => member === status.replica).kill();
  await eventually(() => cluster.statuses({ ...ref, state: 'waiting' }).some(({ epoch }) => epoch > status.epoch));
  t.deepEqual((await stored()).timers, timers);
  await chart.advance(2 * HOUR);
  await section.getByText(`troupe send canary ${ref.namespace}/web approve --generation 2`).waitFor();
  t.deepEqual(await lit(), ['rolling', 'awaitingApproval']);
  await eventually(async () => (await received()).at(-1).snapshot?.value.rolling === 'awaitingApproval');
  t.notRegex(JSON.stringify(await received()), /shop:2/);
  t.deepEqual(await statelyFaults(await frame.evaluate('received')), []);
});

browserTest(
  'a baking chart looks calm, keeps its time, can be read, and says that a pause holds its timer',
  async (t) => {
    const { ref, path, stored } = await baking();
    const [browser, inspect] = [await launchBrowser(), startTroupe(['inspect', '--port', '0'], environment())];
    t.teardown(() => Promise.all([inspect.child.kill(), browser.close()]));
    const page = await openPage(t, browser, `${(await inspect.prints(/Dashboard: (\S+)/))[1]}/#object=${path}`, 1024);
    const state = page.locator('dt:text-is("State") + dd');
    const row = page.getByRole('option', { selected: true });
    await state.getByText(/for ([3-9]|\d\d)s/).waitFor();
    await cluster.poke('canary', ref);
    await page.getByRole('table', { name: 'Timeline' }).getByText('poke').waitFor();
    await page.getByText('Its chart rests until').waitFor();
    t.regex(await state.innerText(), /^resting: rolling.baking for ([3-9]|\d\d)s/);
    t.regex((await troupe('describe', path)).stdout, /\(rolling.baking\) for ([3-9]|\d\d)s/);
    t.is(await row.locator('.waiting').or(state.locator('.waiting')).count(), 0);
    await page.getByRole('button', { name: /^canary: \d+ resting/ }).waitFor();

    const smallestText = (within) =>
      within
        .locator('svg text')
        .evaluateAll((all) =>
          Math.min(...all.map((it) => parseFloat(getComputedStyle(it).fontSize) * it.getScreenCTM().a)),
        );
    t.true((await smallestText(page.getByRole('complementary'))) >= 10.5);
    await page.getByRole('region', { name: 'Chart' }).getByRole('button', { name: 'Enlarge' }).click();
    t.true((await smallestText(page.getByRole('dialog'))) >= 12);
    t.deepEqual(await axeFindings(page), []);
    await page.keyboard.press('Escape');
    await page.getByRole('dialog').waitFor({ state: 'detached' });

    await cluster.patch(Canary, ref, { metadata: { annotations: { 'troupe.dev/paused': 'true' } } });
    await row.getByText('paused', { exact: true }).waitFor();
    const { timers } = await stored();
    timers[0].deadline = new Date().toISOString();
    await cluster.kubectl(
      ...['patch', 'canary', ref.name, '-n', ref.namespace, '--subresource=status', '--type=merge'],
      ...['-p', JSON.stringify({ status: { chart: { timers } } })],
    );
    await page.getByRole('button', { name: 'Sync now' }).click();
    await page.getByText('bake: held by the pause').waitFor();
    await cluster.patch(Canary, ref, { metadata: { annotations: { 'troupe.dev/paused': null } } });
    await eventually(async () => (await stored()).context.step === 1);
  },
);

test.serial(
  'with a crash after every write, a canary passes the same states and ends with the same objects',
  async (t) => {
    await Promise.all(replicas.map((replica) => replica.stop()));
    const group = 'crash';
    await cluster.install({ controllers: CANARY, group });
    let it;
    const paths = [];
    const steps = [
      async ({ namespace }) => {
        it = await canaryIn(namespace, { steps: [50] }, group);
        await it.chart.waitFor('promoted');
      },
      async () => {
        await it.set({ image: 'shop:2' });
        await it.chart.waitFor('rolling.baking');
      },
      async () => {
        await it.chart.advance(HOUR);
        await it.chart.send('approve');
        paths.push((await it.chart.waitFor('promoted')).transitions.map(({ state }) => state).join(' '));
      },
    ];
    const { crashes } = await crashTest(cluster, { group, steps, compare: [Canary, Deployment] });
    const path = 'promoting promoted rolling.shifting rolling.baking rolling.awaitingApproval promoting promoted';
    t.deepEqual(paths, Array(crashes.length + 2).fill(path));
    const kinds = new Set(crashes.map((write) => write.split(' ', 2).join(' ')));
    t.deepEqual([...kinds].sort(), [
      'create deployments',
      'delete deployments',
      'patch canaries',
      'patch canaries/status',
      'patch deployments',
    ]);
    t.log(`${crashes.length} crashes`);
  },
);

const releaseTest = hasRelease ? test.serial : test.serial.skip;
releaseTest(
  "the last release and this code go on with each other's charts and events, under the old CRD",
  async (t) => {
    await Promise.all(replicas.map((replica) => replica.stop()));
    const { cli, folder } = await builtRelease();
    const controllers = join(folder, 'gated.js');
    copyFileSync('test/fixtures/gated.js', controllers);
    const [group, namespace] = ['mixed', await cluster.namespace()];
    const released = (...args) =>
      execute(process.execPath, [cli, ...args], { env: { ...process.env, ...environment() } });
    await cluster.install({ controllers: 'test/fixtures/gated.js', group });
    await cluster.apply((await released('manifests', '--controllers', controllers, '--group', group)).stdout);
    const start = (more = {}) =>
      cluster.startReplica({ group, args: ['--shards', '1', '--watch-namespaces', namespace], ...more });
    const releasedSend = (...args) => released('send', 'gate', `${namespace}/g`, ...args);

    const first = await start({ cli, controllers });
    const it = await gateIn(namespace, 'g', group);
    t.is(await it.chart.send('note'), 'soaking');
    const { timers } = await it.stored();
    const present = await start();
    await cluster.patch(Gate, it.ref, { metadata: { annotations: { 'troupe.dev/paused': 'true' } } });
    await releasedSend('note', '--timeout', '0');
    await first.stop();
    await cluster.patch(Gate, it.ref, { metadata: { annotations: { 'troupe.dev/paused': null } } });
    await eventually(async () => !(await it.annotated()).length);
    t.like(await it.stored(), { format: 1, timers, context: { notes: 2, nothing: [null] } });
    t.is((await it.get()).metadata.annotations['troupe.dev/chart-begun'], `Gate/${namespace}/g`);
    await t.throwsAsync(releasedSend('approve'), { message: /soaking does not accept approve/ });

    // The old code must neither take the early approval that stays in place, nor lose the edit that is pending.
    await it.annotate('ticket', 'approve');
    await eventually(async () => (await it.stored()).left);
    await it.set({ image: 'v2' });
    await it.chart.advance(HOUR);
    const second = await start({ cli, controllers });
    await present.stop();
    await eventually(async () => !(await it.annotated()).length);
    t.is((await it.stored()).state, 'inReview');
    t.is(await it.chart.send('approve'), 'released');

    const last = await start();
    await second.stop();
    t.like(await it.chart.waitFor('soaking'), { context: { image: 'v2', notes: 2 } });
    await last.stop();
  },
);
