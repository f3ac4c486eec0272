/** Drift, polls and deletion of outside things. */
import test from 'ava';
import { setup } from 'xstate';
import { cloudScene, GRACE, once, POLL, QUIET, settled } from './clouds.js';
import { at, controller, manifest, Thing } from './things.js';
import { ConfigMap, PodTemplate, step, TerminalError, z } from '../../src/index.js';

const drift = (it, spec) => it.cloud.put({ ...it.cloud.things[0], spec });
const describe = (it, name) => it.ask({ v: 1, type: 'describe', controller: 'thing', ...at(name) });
const several = (Network) => ({
  async sync({ spec: { names, prune } }, ctx) {
    for (const name of names) await ctx.manage(Network, name, { size: 1, tag: name });
    ctx.prune(...(prune ? [Network] : []));
  },
});

test.serial(
  'at rest there is no run and no write, and one look for each thing, spread over the interval',
  async (t) => {
    const it = await cloudScene(t);
    for (let index = 0; index < 100; index++) it.thing(`n${index}`);
    await it.pass(QUIET + POLL);
    const [calls, writes, statuses] = [it.cloud.log.length, it.writes().length, it.statuses.length];
    await it.pass(3 * POLL);
    t.deepEqual([it.writes().length, it.statuses.length], [writes, statuses]);
    it.cloud.log.splice(0, calls);
    t.deepEqual(new Set(it.cloud.log.map(({ verb }) => verb)), new Set(['observe']));
    t.true(Math.abs(it.cloud.log.length - 300) <= 2, String(it.cloud.log.length));
    t.true(it.cloud.busiestSecond() < 30);
    await it.restart();
    await it.pass(QUIET);
    t.is(it.writes().length, writes, 'nor does a restart write');
  },
);

test.serial('one list serves a whole poll and a takeover, and drift in it is confirmed and mended', async (t) => {
  const it = await cloudScene(t, { driver: (ask) => ({ list: (call) => ask({ verb: 'list' }, call) }) });
  for (let index = 0; index < 50; index++) it.thing(`n${index}`);
  await it.pass(QUIET + POLL);
  it.cloud.log.length = 0;
  await it.restart();
  await it.pass(3 * POLL + 1000);
  t.deepEqual(
    it.cloud.log.map(({ verb }) => verb),
    Array(4).fill('list'),
  );
  const [{ id, spec }] = it.cloud.things;
  drift(it, { ...spec, size: 7 });
  await it.pass(QUIET);
  t.deepEqual(it.changes(), [`update ${id}`]);
});

test.serial('drift is mended with one update, and Ready waits for an edit to show', async (t) => {
  const it = await settled(t);
  drift(it, { size: 7, tag: 'a' });
  await it.pass(QUIET);
  t.deepEqual([it.changes(), it.cloud.things[0].spec.size], [['create net-1', 'update net-1'], 1]);
  it.edit('a', { spec: { size: 2 } });
  t.is(
    (await it.says('a', 'Updating')).message,
    'network main differs from its spec in size, and has been sent an update',
  );
  await it.says('a');
  t.is(it.cloud.calls('update').length, 2);
});

test.serial('an edit is sent although the service seems to match: undone at once, or of a hidden field', async (t) => {
  const it = await settled(t, { driver: () => ({ matches: ({ size }, state) => size === state.size }) });
  it.edit('a', { spec: { size: 2 } });
  await it.says('a', 'Updating');
  it.edit('a', { spec: { size: 1 } });
  await it.says('a');
  t.is(it.cloud.things[0].spec.size, 1);
  it.edit('a', { spec: { tag: 'hidden' } });
  await it.says('a');
  t.is(it.cloud.things[0].spec.tag, 'hidden');
});

test.serial('an update that changes nothing is Contested, and is tried again ever more rarely', async (t) => {
  let updates = 0;
  const it = await settled(t, { driver: () => ({ update: () => updates++ }) });
  it.edit('a', { spec: { size: 2 } });
  t.regex((await it.says('a', 'Contested')).message, /differs from its spec in size even after an update/);
  t.like([updates, it.condition('a', 'Stalled')], [1, { status: 'True' }]);
  await it.pass(3_600_000);
  t.is(updates, 6);
  drift(it, { size: 2, tag: 'a' });
  await it.says('a');
});

test.serial('a thing that has no update says that it cannot change', async (t) => {
  const it = await settled(t, { driver: () => ({ update: undefined }) });
  it.edit('a', { spec: { size: 2 } });
  await it.says('a', 'Immutable');
  it.edit('a', { spec: { size: 1 } });
  await it.says('a');
  t.deepEqual(it.changes(), ['create net-1']);
});

test.serial('a wait for a slow thing is woken by the poll', async (t) => {
  const spec = (Network) => ({
    async sync(_, ctx) {
      const { state } = await ctx.manage(Network, 'main', { size: 1, tag: 'a' });
      if (!state.up) return ctx.wait('Starting', 'it is not up');
    },
  });
  const it = await cloudScene(t, { spec });
  it.cloud.startsIn = 300_000;
  it.thing('a');
  await it.says('a', 'Starting');
  await it.pass(QUIET);
  const runs = it.runs('a');
  await it.says('a', 'Synced', 300_000);
  t.is(it.runs('a'), runs + 1);
});

test.serial('while the service is down nothing is made again, and only a condition of its own says so', async (t) => {
  const it = await settled(t);
  const ready = it.condition('a');
  it.cloud.faultFor = () => 'down';
  await it.until(() => it.condition('a', 'Observed'));
  t.like(it.condition('a', 'Observed'), {
    status: 'False',
    message: 'cannot observe network net-1: the cloud answered 503',
  });
  t.like((await describe(it, 'a')).things, [
    { observed: { found: true }, error: it.condition('a', 'Observed').message },
  ]);
  const writes = it.writes().length;
  await it.restart();
  await it.pass(3_600_000);
  t.is(it.writes().length, writes);
  it.edit('a', { spec: { size: 2 } });
  t.like(await it.says('a', 'Unobserved'), { status: 'False' });
  it.cloud.faultFor = () => undefined;
  await it.says('a');
  t.is(it.condition('a', 'Observed'), undefined);
  t.deepEqual(it.changes(), ['create net-1', 'update net-1']);
  t.like(ready, { status: 'True' });
  const readies = it.storage.history.map(({ after }) =>
    after?.status?.conditions?.find(({ type }) => type === 'Ready'),
  );
  t.deepEqual(
    readies.findLast((said) => said?.observedGeneration === 1),
    ready,
  );
});

test.serial('a poke looks at once, and a watch does so for each change', async (t) => {
  let push;
  async function* watch() {
    for (;;) yield await new Promise((resolve) => (push = resolve));
  }
  const it = await settled(t, { driver: () => ({ poll: 1e9, watch }) });
  for (const tell of [() => push('net-1'), () => it.ask({ v: 1, type: 'poke', controller: 'thing', ...at('a') })]) {
    it.cloud.lag = 0;
    drift(it, { size: 7, tag: 'a' });
    tell();
    await it.until(() => it.cloud.things[0].spec.size === 1, 500);
    await it.pass(GRACE);
  }
  t.is(it.cloud.calls('update').length, 2);
});

const readOnly = { create: undefined, find: undefined, update: undefined, delete: undefined, spec: undefined };
const reading = (Network) => ({
  owns: [ConfigMap],
  reads: [Network],
  async sync({ metadata: { name } }, ctx) {
    const thing = await ctx.get(Network, { id: 'shared' }).catch(() => undefined);
    if (thing) await ctx.apply(manifest(ConfigMap, name, { data: { size: String(thing.state.size) } }));
    ctx.prune();
  },
});

test.serial('readers share one poll, which wakes them for a change and ends with the last', async (t) => {
  const it = await cloudScene(t, { driver: () => readOnly, spec: reading });
  const names = Array.from({ length: 40 }, (_, index) => `n${index}`);
  for (const name of names) it.thing(name);
  await it.pass(3 * POLL);
  t.is(it.cloud.log.length, 4);
  it.cloud.put({ id: 'shared', spec: { size: 5 } });
  await it.until(() => it.storage.list(ConfigMap).length === names.length);
  t.like((await describe(it, 'n0')).reads, [{ kind: 'network', name: 'shared', found: true }]);
  t.is(it.stored('n0').metadata.finalizers, undefined);
  for (const name of names) await it.removes(name);
  await it.pass(1000);
  const calls = it.cloud.log.length;
  await it.pass(3 * POLL);
  t.is(it.cloud.log.length, calls);
});

test.serial('a read that fails deletes nothing, even if it is caught, and an absence is confirmed first', async (t) => {
  const it = await cloudScene(t, { driver: () => readOnly, spec: reading });
  Object.assign(it.cloud, { lag: 0 }).put({ id: 'shared', spec: { size: 5 } });
  it.thing('a');
  await it.says('a');
  it.cloud.faultFor = () => 'down';
  await it.restart();
  await it.pass(QUIET);
  it.cloud.faultFor = () => undefined;
  await it.pass(QUIET);
  // It is away for one look.
  it.hooks.after = () => {
    it.hooks.after = () => undefined;
    it.cloud.put({ id: 'shared', spec: { size: 5 } });
  };
  it.cloud.remove('shared');
  await it.pass(QUIET);
  t.deepEqual(it.writes({ verb: 'delete' }), []);
  it.cloud.remove('shared');
  await it.until(() => !it.storage.list(ConfigMap).length);
});

test.serial('things go in the reverse order of their making, each when the one before is gone', async (t) => {
  const it = await settled(t, { spec: several }, { names: ['x', 'y', 'z'] });
  await it.removes('a');
  const deletes = it.cloud.calls('delete');
  t.deepEqual(
    deletes.map(({ id }) => id),
    ['net-3', 'net-2', 'net-1'],
  );
  t.true(deletes[1].at - deletes[0].at >= it.cloud.lag && performance.now() - deletes[2].at >= it.cloud.lag);
});

test.serial('an object that is deleted before the service shows its thing leaks nothing', async (t) => {
  const it = await cloudScene(t);
  it.thing('a');
  await it.says('a', 'NotVisible');
  await it.removes('a');
  t.deepEqual(it.cloud.things, []);
  t.deepEqual(
    it.cloud.calls('delete').map(({ done }) => done),
    [false, true],
  );
});

test.serial('a bare prune deletes no thing, and one that is named again while it goes is made anew', async (t) => {
  const it = await settled(t, { spec: several }, { names: ['x', 'y'] });
  it.edit('a', { spec: { names: ['x'] } });
  t.regex((await it.says('a', 'UnnamedChildren')).message, /without naming network y\..*ctx\.prune\(Network\)/);
  t.is(it.cloud.things.length, 2);
  it.edit('a', { spec: { prune: true } });
  await it.says('a', 'Deleting');
  it.edit('a', { spec: { names: ['x', 'y'] } });
  await it.says('a');
  t.deepEqual(it.changes().slice(2), ['delete net-2', 'create net-3']);
});

test.serial('a thing stays with the annotation, and after an orphaning that no replica saw', async (t) => {
  const it = await settled(t);
  it.annotate('a', { 'troupe.dev/keep': 'true' });
  await it.removes('a');
  it.thing('b');
  await it.says('b');
  await it.pass(QUIET);
  it.crash();
  const anchor = it.storage.everything().find(({ kind }) => kind === 'PodTemplate');
  it.storage.patch(anchor, anchor.metadata, { metadata: { ownerReferences: null } });
  it.storage.delete(Thing, at('b'));
  await it.restart();
  await it.until(() => !it.stored('b'));
  t.deepEqual(it.changes(), ['create net-1', 'create net-2']);
});

test.serial('a kind that the controller has dropped is not left behind in silence', async (t) => {
  const it = await settled(t);
  it.crash();
  await it.clock.restart(1);
  await it.start(controller({ sync: (_, ctx) => ctx.prune(), formerly: { finalizers: ['troupe.dev/thing'] } }));
  t.regex((await it.says('a', 'UnnamedChildren')).message, /network main/);
  it.storage.delete(Thing, at('a'));
  t.regex((await it.says('a', 'UnnamedChildren')).message, /no longer declares the kind of network main/);
});

test.serial("a step's thing is waited for, outlives its state, and is not sync's to prune", async (t) => {
  const chart = setup({ actors: { provision: step() } }).createMachine({
    initial: 'provisioning',
    states: { provisioning: { invoke: { src: 'provision', onDone: 'serving' } }, serving: { tags: 'ready' } },
  });
  const spec = (Network) => ({
    chart,
    steps: { provision: async (_, ctx) => void (await ctx.manage(Network, 'main', { size: 1, tag: 'a' })) },
    async sync(_, ctx) {
      ctx.setStatus({ ids: (await ctx.children(Network)).map(({ name, id }) => `${name} ${id}`) });
      ctx.prune(Network);
    },
  });
  const it = await settled(t, { spec });
  t.like(it.stored('a').status, { chart: { state: 'serving' }, ids: ['main net-1'] });
  t.deepEqual(it.changes(), ['create net-1']);
  await it.removes('a');
  t.deepEqual(it.cloud.things, []);
});

test.serial('a wait that the code catches, or does not await, is no success', async (t) => {
  for (const use of [(call) => call.catch(() => undefined), () => undefined]) {
    const spec = (Network) => ({ sync: (_, ctx) => use(ctx.manage(Network, 'main', { size: 1, tag: 'a' })) });
    const it = await cloudScene(t, { spec });
    it.thing('a');
    t.like(await it.says('a', 'NotVisible'), { status: 'False' });
  }
});

test.serial('a refusal that the code catches is no success either', async (t) => {
  const driver = () => ({ create: () => Promise.reject(new TerminalError('over quota', { reason: 'Quota' })) });
  const spec = (Network) => ({ sync: (_, ctx) => ctx.manage(Network, 'main', { size: 1, tag: 'a' }).catch(() => {}) });
  const it = await cloudScene(t, { driver, spec });
  it.thing('a');
  t.like(await it.says('a', 'Quota'), { status: 'False' });
});

test.serial('an edit whose update loses its reply, and that is undone, is sent back', async (t) => {
  const it = await settled(t, { driver: () => ({ matches: ({ size }, state) => size === state.size }) });
  it.cloud.faultFor = ({ verb }) => (verb === 'update' ? 'dropped' : undefined);
  it.edit('a', { spec: { tag: 'new password' } });
  await it.until(() => it.cloud.calls('update').length);
  it.edit('a', { spec: { tag: 'a' } });
  it.cloud.faultFor = () => undefined;
  await it.says('a');
  t.is(it.cloud.things[0].spec.tag, 'a');
});

test.serial(
  'without update, the removal of a field is Immutable, and an edit may follow a change by hand',
  async (t) => {
    const driver = () => ({ update: undefined, spec: z.object({ size: z.int(), isPublic: z.boolean().optional() }) });
    const spec = (Network) => ({ sync: async ({ spec }, ctx) => void (await ctx.manage(Network, 'main', spec)) });
    const it = await settled(t, { driver, spec }, { size: 1, isPublic: true });
    it.edit('a', { spec: { isPublic: null } });
    await it.says('a', 'Immutable');
    it.edit('a', { spec: { isPublic: true } });
    await it.says('a');
    drift(it, { size: 2, isPublic: true });
    await it.says('a', 'Immutable');
    it.edit('a', { spec: { size: 2 } });
    await it.says('a');
    t.deepEqual(it.changes(), ['create net-1']);
  },
);

test.serial('a thing whose delete was refused, and that is named again, stays', async (t) => {
  let refuses = true;
  const driver = (ask) => ({
    delete: (id, call) => (refuses ? Promise.reject(new Error('not empty')) : ask({ verb: 'delete', id }, call)),
  });
  const it = await settled(t, { driver, spec: several }, { names: ['x', 'y'], prune: true });
  it.edit('a', { spec: { names: ['x'] } });
  await it.says('a', 'Failed');
  it.edit('a', { spec: { names: ['x', 'y'] } });
  await it.says('a', 'Deleting');
  refuses = false;
  await it.says('a');
  await it.pass(3_600_000);
  t.deepEqual(it.changes(), ['create net-1', 'create net-2']);
  t.like((await describe(it, 'a')).things, [{ phase: 'created' }, { phase: 'created' }]);
});

test.serial('a thing whose delete was never sent, and that is named again, stays', async (t) => {
  const it = await settled(t, { spec: several }, { names: ['x', 'y'], prune: true });
  it.onSend = ({ body }) => {
    if (/deleting/.test(JSON.stringify(body))) it.replicas[0].externals.pause('network', 60_000, 'a test');
  };
  it.edit('a', { spec: { names: ['x'] } });
  await it.says('a', 'AwaitingService');
  it.onSend = () => undefined;
  it.edit('a', { spec: { names: ['x', 'y'] } });
  await it.says('a');
  await it.pass(600_000);
  t.deepEqual(it.changes(), ['create net-1', 'create net-2']);
});

for (const [what, verb, spoil] of [
  ['be gone', 'find', (it) => it.cloud.remove('net-1')],
  ['differ', 'update', (it) => drift(it, { size: 7, tag: 'a' })],
] as const) {
  test.serial(`a thing that is known to ${what} is not Ready during a pause`, async (t) => {
    const it = await settled(t);
    it.cloud.retryAfter = 3_600_000;
    it.cloud.faultFor = once(verb, 'throttled');
    spoil(it);
    t.like(await it.says('a', 'AwaitingService'), { status: 'False' });
  });
}

test.serial('one "not found" at the deletion leaks nothing', async (t) => {
  let slips = 0;
  const driver = (ask) => ({ observe: (id, call) => (slips-- > 0 ? undefined : ask({ verb: 'observe', id }, call)) });
  const it = await settled(t, { driver });
  slips = 1;
  await it.removes('a');
  t.deepEqual(it.cloud.things, []);
});

test.serial('a message that comes while a thing is on its way reaches the code after ctx.manage', async (t) => {
  const read = [];
  const spec = (Network) => ({
    messages: { hello: { input: z.string() } },
    async sync({ metadata, spec }, ctx) {
      if (spec.sends) return void (await ctx.send(ctx.self, at('a'), 'hello', metadata.name));
      await ctx.manage(Network, 'main', { size: 1, tag: 'a' });
      read.push(...ctx.inbox.map(({ input }) => input));
    },
  });
  const it = await cloudScene(t, { spec });
  it.thing('a');
  await it.says('a', 'NotVisible');
  it.thing('early', { sends: true });
  await it.says('a');
  it.thing('late', { sends: true });
  await it.until(() => read.includes('late'));
  t.deepEqual(read, ['early', 'late']);
});

for (const orphans of [false, true]) {
  test.serial(
    `beside a child that lost its reference, a thing ${orphans ? 'is orphaned' : 'is deleted'}`,
    async (t) => {
      const spec = (Network) => ({
        owns: [Network, ConfigMap],
        async sync({ status }, ctx) {
          if (!status) await ctx.apply(manifest(ConfigMap, 'kept'));
          ctx.keep(ConfigMap, at('kept'));
          await ctx.manage(Network, 'main', { size: 1, tag: 'a' });
        },
      });
      const it = await settled(t, { spec });
      const unlink = (object) => it.storage.patch(object, object.metadata, { metadata: { ownerReferences: null } });
      unlink(manifest(ConfigMap, 'kept'));
      await it.pass(5000);
      if (orphans) it.storage.list(PodTemplate).forEach(unlink);
      await it.removes('a');
      t.is(it.cloud.things.length, orphans ? 1 : 0);
    },
  );
}

test.serial('a bare prune spares a child that would take its things with it', async (t) => {
  const spec = (Network) => ({
    owns: [Network, Thing],
    async sync({ metadata, spec }, ctx) {
      if (metadata.name === 'child') return void (await ctx.manage(Network, 'main', { size: 1, tag: 'child' }));
      if (!spec.drops) await ctx.apply(manifest(Thing, 'child', { spec: {} }));
      ctx.prune(...(spec.drops === 'by kind' ? [Thing] : []));
    },
  });
  const it = await settled(t, { spec });
  it.edit('a', { spec: { drops: 'in passing' } });
  t.regex((await it.says('a', 'UnnamedChildren')).message, /ctx\.prune\(Thing\) to delete them and their data/);
  t.is(it.cloud.things.length, 1);
  it.edit('a', { spec: { drops: 'by kind' } });
  t.true(await it.until(() => !it.cloud.things.length));
});

test.serial('a Set in a spec is compared, and its edit is sent', async (t) => {
  const sent = [];
  const driver = () => ({
    spec: z.object({ roles: z.set(z.string()) }),
    observe: () => ({ roles: new Set(sent.at(-1)) }),
    create: ({ roles }) => String(sent.push([...roles])),
    update: (_, { roles }) => sent.push([...roles]),
  });
  const spec = (Network) => ({ sync: ({ spec }, ctx) => ctx.manage(Network, 'main', { roles: new Set(spec.roles) }) });
  const it = await settled(t, { driver, spec }, { roles: ['read', 'write'] });
  it.edit('a', { spec: { roles: ['read'] } });
  await it.says('a');
  sent.push(['drifted']);
  await it.pass(QUIET);
  t.deepEqual(sent, [['read', 'write'], ['read'], ['drifted'], ['read']]);
});
