/** The kit's run with no cluster. `test/children.test.ts` and `test/everyday.test.ts` do the same things on a real one. */
import test from 'ava';
import { ConfigMap, defineController, Deployment, Pod, Secret, TerminalError, z } from 'kube-troupe';
import { runOnce } from 'kube-troupe/testing';
import { createMachine } from 'xstate';
import canary, { Canary } from '../../examples/canary.js';
import database, { Database } from '../../examples/database.js';
import chores, { Chore } from '../fixtures/chores.js';

const manifest = ({ apiVersion, kind }, name, { metadata = {}, ...body } = {}) => ({
  apiVersion,
  kind,
  metadata: { name, ...metadata },
  ...body,
});
const chore = (spec) => manifest(Chore, 'chore', { spec });
const controller = (spec) => defineController({ name: 'unit', for: Chore, owns: [ConfigMap], ...spec });
const summary = ({ writes }) =>
  writes.map(({ verb, kind, name, subresource }) => [verb, kind, name, subresource].join(' ').trim());
const containers = ['app', 'sidecar'].map((name) => ({ name, image: `${name}:1` }));
const deployment = manifest(Deployment, 'target', { spec: { replicas: 1, template: { spec: { containers } } } });

function doChore(spec, objects = []) {
  const setup = { done: { inc() {} } };
  return runOnce(chores, chore(spec), { objects, setup, options: { greeting: 'hi' } });
}

test('a run reports its verdict, writes, status and Events, and the next one its prunes', async (t) => {
  const copier = controller({
    reads: [Secret],
    async sync({ spec }, ctx) {
      const source = await ctx.get(Secret, { name: 'source' });
      if (!source) return ctx.wait('NoSource', 'there is no source');
      for (const name of spec.does.split(','))
        await ctx.apply(manifest(ConfigMap, name, { data: { keys: Object.keys(source.data).join() } }));
      ctx.prune();
      ctx.setStatus({ copies: spec.copies });
      ctx.event('Normal', 'Copied', `from ${atob(source.data.key)}`);
      ctx.requeueAfter(5000);
    },
  });
  t.like(await runOnce(copier, chore({ does: 'a' })), { verdict: 'waiting', reason: 'NoSource', writes: [] });
  const objects = [manifest(Secret, 'source', { stringData: { key: 'very secret' } })];
  const first = await runOnce(copier, chore({ does: 'a,b' }), { objects });
  t.like(first, {
    verdict: 'ready',
    status: { copies: 1, observedGeneration: 1, conditions: [{ type: 'Ready', status: 'True' }] },
    events: [{ type: 'Normal', reason: 'Copied', message: 'from [redacted]' }],
    requeueAfter: 5000,
  });
  t.deepEqual([summary(first), first.pruned], [['apply ConfigMap a', 'apply ConfigMap b'], []]);
  t.deepEqual(first.get(ConfigMap, { name: 'a' }).data, { keys: 'key' });
  t.deepEqual(summary(await runOnce(copier, first.object, { objects: first.objects })), []);
  const next = await runOnce(copier, first.object, { objects: first.objects, edit: { spec: { does: 'b' } } });
  t.deepEqual([summary(next), next.pruned.map(({ metadata }) => metadata.name)], [['delete ConfigMap a'], ['a']]);
  t.is(next.status.observedGeneration, 2);
});

test('a throw, a stall, an invalid object, a timeout and a filter are verdicts', async (t) => {
  const verdictOf = async (spec, does: unknown = 'x') => {
    const { verdict, reason } = await runOnce(controller({ sync() {}, ...spec }), chore({ does }));
    return `${verdict} ${reason}`;
  };
  t.is(await verdictOf({ sync: () => Promise.reject(new Error('no')) }), 'failed Failed');
  t.is(await verdictOf({ sync: () => Promise.reject(new TerminalError('no', { reason: 'Never' })) }), 'stalled Never');
  t.is(await verdictOf({}, 3), 'stalled Invalid');
  t.is(await verdictOf({ sync: () => new Promise(() => {}), timeout: 1 }), 'failed Timeout');
  t.is(await verdictOf({ filter: () => false }), 'ignored ');
});

test('a chart takes events and time from run to run', async (t) => {
  let run = await runOnce(
    canary,
    manifest(Canary, 'shop', { spec: { image: 'v1', steps: [50], minAvailablePercent: 0 } }),
  );
  const then = async (options) => (run = await runOnce(canary, run.object, { objects: run.objects, ...options }));
  t.like(run, { state: 'promoted', verdict: 'ready' });
  t.like(await then({ edit: { spec: { image: 'v2' } } }), { state: 'rolling.baking', verdict: 'waiting' });
  t.is(run.get(Deployment, { name: 'shop-next' }).spec.replicas, 5);
  t.like(await then({ send: [{ type: 'approve' }], advance: 100_000 }), {
    state: 'rolling.baking',
    events: [{ type: 'Warning', reason: 'EventNotAccepted' }],
  });
  t.true(run.requeueAfter <= 200_000);
  t.is((await then({ advance: 200_000 })).state, 'rolling.awaitingApproval');
  t.like(await then({ send: [{ type: 'approve' }], generation: 1 }), { events: [{ reason: 'EventForOtherSpec' }] });
  t.like(await then({ send: [{ type: 'approve', by: 'me' }] }), {
    state: 'promoted',
    pruned: [{ metadata: { name: 'shop-next' } }],
    status: { chart: { context: { approvedBy: 'me' } } },
  });
});

test('a finalizer reads by an index, and the outside things go after it in the reverse order', async (t) => {
  const options = { options: { server: 'postgres://db' } };
  const made = await runOnce(database, manifest(Database, 'shop', { spec: {} }), options);
  const deleting = { ...options, deleting: true, things: made.things };
  const objects = ['shop', 'other'].map((name) =>
    manifest(Deployment, `of-${name}`, { metadata: { annotations: { 'example.com/database': name } } }),
  );
  t.like(await runOnce(database, made.object, { ...deleting, objects }), {
    verdict: 'waiting',
    message: 'these Deployments still use it: of-shop',
    things: [{ kind: 'role' }, { kind: 'database' }],
  });
  const { metadata } = made.object;
  const orphaning = { ...made.object, metadata: { ...metadata, finalizers: ['orphan', ...metadata.finalizers] } };
  const orphaned = await runOnce(database, orphaning, deleting);
  t.deepEqual([orphaned.object.metadata.finalizers, orphaned.calls], [['orphan'], []]);
  const { verdict, calls, things } = await runOnce(database, made.object, deleting);
  const deleted = calls.filter(({ verb }) => verb === 'delete').map(({ kind }) => kind);
  t.deepEqual([verdict, deleted, things], ['finalized', ['database', 'role'], []]);
});

test('setup and teardown are called unless a stand-in is given', async (t) => {
  const calls = [];
  const note = (what) => (it) => void calls.push(`${what} ${it}`);
  await runOnce(
    controller({ setup: () => 'pool', sync: (_, ctx) => note('sync')(ctx.setup), teardown: note('teardown') }),
    chore({ does: '' }),
  );
  t.deepEqual(calls, ['sync pool', 'teardown pool']);
});

test('patches keep the rest of a list, and are not written twice', async (t) => {
  const patch = { spec: { template: { spec: { containers: [{ name: 'app', image: 'app:2' }] } } } };
  const specs = [
    { does: 'patch', patch, options: { type: 'strategic' } },
    { does: 'patch', patch: [{ op: 'replace', path: '/spec/template/spec/containers/0/image', value: 'app:2' }] },
    { does: 'applyFields', fields: patch },
  ];
  for (const spec of specs) {
    const run = await doChore(spec, [deployment]);
    t.deepEqual(run.get(Deployment, deployment.metadata).spec.template.spec.containers, [
      { name: 'app', image: 'app:2' },
      containers[1],
    ]);
    t.deepEqual(
      (
        await runOnce(chores, run.object, {
          objects: run.objects,
          setup: { done: { inc() {} } },
          options: { greeting: '' },
        })
      ).writes,
      [],
    );
  }
});

/** One run that does this to the Deployment. */
function editing(edit, objects = [deployment]) {
  const sync = async (_, ctx) => void (await edit(ctx, await ctx.get(Deployment, deployment.metadata)));
  const declared = { reads: [Deployment], patches: [Deployment], statuses: [Deployment], restarts: true };
  return runOnce(controller({ ...declared, sync }), chore({ does: 'nothing' }), { objects });
}

test('a write that would do other than it says is refused', async (t) => {
  const labels = (it) => ({ metadata: { labels: it } });
  const mistakes = [
    [(ctx, it) => ctx.patch(it, (copy) => copy.spec.replicas++), /^ctx.patch: what it was given is a function/],
    [(ctx, it) => ctx.patch(it, { spec: Promise.resolve({}) }), /^ctx.patch: spec is a Promise/],
    [(ctx, it) => ctx.patch(it, { spec: { replicas: NaN } }), /^ctx.patch: spec.replicas is NaN/],
    [(ctx, it) => ctx.patch(it, { spec: { list: [1, { a: 1, b: NaN }] } }), /^ctx.patch: spec.list.1.b is NaN/],
    [(ctx, it) => ctx.applyFields(it, labels(new Map([['a', 'b']]))), /metadata.labels is a Map/],
    [(ctx, it) => ctx.patchStatus(it, Promise.resolve({})), /^ctx.patchStatus: .* is a Promise/],
    [(ctx) => ctx.create(manifest(ConfigMap, 'a', { data: Promise.resolve({}) })), /^ctx.create: data is a Promise/],
    [(ctx) => ctx.apply(manifest(ConfigMap, 'a', { data: Promise.resolve({}) })), /ConfigMap a: data is a Promise/],
    [(ctx) => ctx.setStatus(Promise.resolve({ copies: 1 })), /^ctx.setStatus: .* is a Promise/],
    [(ctx) => ctx.setStatus({ copeis: 1 }), /no field "copeis"; did you mean "copies"/],
    [(ctx, it) => ctx.patch(it, [{ op: 'add', path: '/status', value: { replicas: 2 } }]), /use ctx.patchStatus/],
  ];
  for (const [edit, message] of mistakes) {
    const run = await editing(edit);
    t.regex(run.message, message);
    t.deepEqual(run.writes, []);
  }
  const twice = (first, second) =>
    editing((ctx, it) => ctx.applyFields(it, labels(first)).then(() => ctx.applyFields(it, labels(second))));
  t.like(await twice({ a: '1' }, { b: '1' }), { verdict: 'stalled', reason: 'TwoContents' });
  t.like(await twice({ a: '1' }, { a: '2', b: '1' }), { verdict: 'ready' });
});

test('sync and a step cannot take turns with the fields of one object', async (t) => {
  const chart = createMachine({ initial: 'a', states: { a: { invoke: { src: 'work', onDone: 'b' } }, b: {} } });
  const labelling = (labels) => async (_, ctx) =>
    void (await ctx.applyFields(await ctx.get(Deployment, deployment.metadata), { metadata: { labels } }));
  const [sync, work] = [labelling({ a: '1' }), labelling({ b: '1' })];
  const charted = controller({ patches: [Deployment], chart, steps: { work }, sync });
  const run = await runOnce(charted, chore({ does: 'nothing' }), { objects: [deployment] });
  t.like(run, { verdict: 'stalled', reason: 'TwoContents' });
  t.deepEqual(run.get(Deployment, deployment.metadata).metadata.labels, { a: '1' });
});

test('a restart that finalize asks for is made before the finalizer goes', async (t) => {
  const finalize = async (_, ctx) => ctx.restart(await ctx.get(Deployment, deployment.metadata), 'gone');
  const metadata = { finalizers: ['troupe.dev/unit'], deletionTimestamp: '2026-01-01T00:00:00Z' };
  const going = manifest(Chore, 'chore', { metadata, spec: { does: 'nothing' } });
  const restarting = controller({ reads: [Deployment], restarts: true, sync() {}, finalize });
  const run = await runOnce(restarting, going, { objects: [deployment] });
  t.deepEqual(summary(run), ['patch Deployment target', 'patch Chore chore']);
  t.truthy(run.writes[0].body.spec.template.metadata.annotations['troupe.dev/restartedAt']);
});

test('a change of any of the causes for one workload rolls it', async (t) => {
  let objects = [deployment];
  async function rolls(...causes) {
    const run = await editing(
      (ctx, it) => Promise.all(causes.map((cause) => ctx.restart(it, cause, { baseline: true }))),
      objects,
    );
    ({ objects } = run);
    return run.writes.filter(({ body }) => body.spec).length;
  }
  t.is(await rolls('a1', 'b1'), 0);
  t.is(await rolls('b1', 'a1'), 0);
  t.is(await rolls('a2', 'b1'), 1);
  t.is(await rolls('a2', 'b2'), 1);
  t.is(await rolls('a2', 'b2'), 0);
});

test("the causes of a chart's earlier states do not add up", async (t) => {
  const chart = createMachine({ initial: 'a', states: { a: { invoke: { src: 'work', onDone: 'b' } }, b: {} } });
  const sync = async (_, ctx) => ctx.restart(await ctx.get(Deployment, deployment.metadata), ctx.chart.state);
  const charted = controller({ reads: [Deployment], restarts: true, chart, steps: { work() {} }, sync });
  const run = await runOnce(charted, chore({ does: 'nothing' }), { objects: [deployment] });
  t.deepEqual((await runOnce(charted, run.object, { objects: run.objects })).writes, []);
});

test('subresources are served', async (t) => {
  const pod = manifest(Pod, 'target');
  t.is((await doChore({ does: 'scale', to: 3 }, [deployment])).get(Deployment, { name: 'target' }).spec.replicas, 3);
  const target = manifest(Chore, 'target', { spec: { does: '' } });
  t.is((await doChore({ does: 'scale', kind: 'Chore', to: 4 }, [target])).get(Chore, target.metadata).spec.copies, 4);
  const evicted = await doChore({ does: 'evict' }, [pod]);
  t.deepEqual([summary(evicted), evicted.objects], [['create Pod target eviction'], []]);
  const status = { phase: 'Running' };
  t.deepEqual((await doChore({ does: 'patchStatus', status }, [pod])).get(Pod, pod.metadata).status, status);
  t.is((await doChore({ does: 'patchPod', patch: { status } }, [pod])).reason, 'StatusIgnored');
  const account = manifest({ apiVersion: 'v1', kind: 'ServiceAccount' }, 'app');
  t.truthy((await doChore({ does: 'token', account: 'app' }, [account])).get(Secret, { name: 'target' }).data.token);
});

test('selectors of every form narrow what is seen', async (t) => {
  const matchExpressions = [
    { key: 'a', operator: 'In', values: ['1', '2'] },
    { key: 'b', operator: 'NotIn', values: ['1'] },
    { key: 'c', operator: 'Exists' },
    { key: 'd', operator: 'DoesNotExist' },
  ];
  const Chosen = Pod.select({ selector: { matchLabels: { 'example.com/e': '' }, matchExpressions } });
  const labels = { a: '2', c: '', 'example.com/e': '' };
  const flaws = [{}, { a: '3' }, { b: '1' }, { c: undefined }, { d: '' }, { 'example.com/e': 'x' }];
  const objects = flaws.map((flaw, index) =>
    manifest(Pod, `p${index}`, { metadata: { labels: { ...labels, ...flaw } } }),
  );
  const sync = async (_, ctx) => ctx.wait('Saw', (await ctx.list(Chosen)).map(({ metadata }) => metadata.name).join());
  t.is((await runOnce(controller({ reads: [Chosen], sync }), chore({ does: '' }), { objects })).message, 'p0');
});

test('messages come in, go out and are answered', async (t) => {
  const talker = controller({
    messages: { note: { input: z.number() }, double: { input: z.number(), reply: z.number() } },
    sync: async (_, ctx) =>
      ctx.send(ctx.self, { name: 'b' }, 'note', await ctx.ask(ctx.self, { name: 'a' }, 'double', ctx.inbox[0].input)),
  });
  const inbox = [{ type: 'note', input: 2 }];
  const { messages } = await runOnce(talker, chore({ does: '' }), { inbox, answer: ({ input }) => input * 2 });
  t.deepEqual(messages.at(-1), { controller: 'unit', namespace: 'default', name: 'b', type: 'note', input: 4 });
  t.regex((await runOnce(talker, chore({ does: '' }), { inbox })).message, /give runOnce an `answer`/);
});

test('a mistake in the test is named', async (t) => {
  const refuses = (object, options, message) =>
    t.throwsAsync(runOnce(controller({ sync() {} }), object, options), { message });
  await refuses(deployment, {}, 'unit is for Chore, and not for Deployment');
  await refuses(chore({}), { objects: [deployment, deployment] }, 'Deployment target is given twice');
  await refuses(chore({}), { objects: [manifest(Pod, '')] }, 'a Pod that was given has no name');
  await refuses(chore({}), { advance: 1 }, /needs the `object` of an earlier run/);
  await refuses(chore({}), { inbox: [{ type: 'x', input: 1 }] }, 'unit takes no message "x"');
});
