/** Mistakes whose outcome depends on when a call fails or ends. */
import test from 'ava';
import { createMachine } from 'xstate';
import { at, controller, emptyScene, manifest, scene, sleep, Thing } from './things.js';
import { ConfigMap, defineSubresource, Deployment, PodTemplate, Secret } from '../../src/index.js';

const child = (name, metadata = {}) => manifest(ConfigMap, name, { metadata });
const names = (it, kind = ConfigMap) =>
  it.storage
    .list(kind)
    .map(({ metadata }) => metadata.name)
    .sort();

/** The object has the child `old`, and then runs `mistake`. */
async function afterMistake(t, mistake, { prepare = () => {}, ...more } = {}) {
  const sync = ({ spec }, ctx) => (spec.slips ? mistake(ctx) : ctx.apply(child('old')));
  const it = await scene(t, { owns: [ConfigMap], backoff: { initial: 60_000 }, sync, ...more });
  it.thing('a');
  await it.reaches('a', 'ready');
  prepare(it);
  it.thing('a', { slips: true });
  await it.until(() => it.condition('a').observedGeneration === 2);
  return it;
}

const failing = (code) => (it) => it.network.fail({ name: 'new' }, code);
const Indexed = Secret.select({ index: ({ data }) => data.missing });
const Status = defineSubresource({ kind: Thing, name: 'nonesuch', verb: 'get' });

async function readThenApply(ctx) {
  await ctx.get(ConfigMap, at('old'));
  await sleep(100);
  await ctx.apply(child('new')).catch(() => {});
}

const MISTAKES = {
  'does not await an apply that succeeds': [
    (ctx) => {
      ctx.apply(child('new'));
      ctx.prune();
    },
    ['NotAwaited', /ctx\.apply; put `await` before it/],
  ],
  'does not await a read that has ended by its return': [
    async (ctx) => {
      ctx.get(ConfigMap, at('x'));
      await sleep(100);
      ctx.prune();
    },
    ['NotAwaited', /ctx\.get/],
  ],
  'applies in a forEach': [
    (ctx) => {
      ['new'].forEach(async (name) => await ctx.apply(child(name)));
      ctx.prune();
    },
    ['NotAwaited', /ctx\.apply/],
  ],
  'does not await a function that has more to do, and has nothing to prune': [
    (ctx) => {
      ctx.keep(ConfigMap, at('old'));
      void readThenApply(ctx);
    },
    ['NotAwaited', /ctx\.get; put `await` before it and the function/],
  ],
  'does not await an apply that has failed by its return': [
    async (ctx) => {
      ctx.keep(ConfigMap, at('old'));
      ctx.apply(child('new'));
      await sleep(1000);
    },
    ['Forbidden', /refused with 403/],
    { prepare: failing(403) },
  ],
  'catches a refused apply': [
    (ctx) => ctx.apply(child('new')).catch(() => ctx.prune()),
    ['Forbidden', /nothing is done about ConfigMap home\/old/],
    { prepare: failing(403) },
  ],
  'catches an error that may pass, and has nothing to prune': [
    (ctx) => ctx.apply(child('new')).catch(() => ctx.keep(ConfigMap, at('old'))),
    ['ServiceUnavailable', /refused with 503/],
    { prepare: failing(503) },
  ],
  'catches a failed read of a subresource, and deletes': [
    async (ctx) => {
      await ctx.call(Status, await ctx.get(Thing, at('a')), {}).catch(() => {});
      await ctx.delete(await ctx.get(ConfigMap, at('old')));
    },
    ['Forbidden', /refused with 403/],
    { subresources: [Status], prepare: (it) => it.network.fail({ subresource: 'nonesuch' }, 403) },
  ],
  'prunes and then waits': [
    (ctx) => {
      ctx.prune();
      return ctx.wait('Later', 'not yet');
    },
    ['Later', /not yet/],
  ],
  'returns the fields of a wait': [() => ({ reason: 'Later', message: 'not yet' }), ['Later', /not yet/]],
  'returns an error': [() => new Error('it broke'), ['Failed', /it broke/]],
  "returns controller-runtime's result": [() => ({ requeueAfter: 5 }), ['InvalidResult', /ctx\.requeueAfter/]],
  'keeps a whole object in place of its name': [
    async (ctx) => {
      ctx.keep(ConfigMap, await ctx.get(ConfigMap, at('old')));
      ctx.prune();
    },
    ['Failed', /ctx\.keep needs/],
  ],
  'gives labels without matchLabels': [
    async (ctx) => {
      for (const found of await ctx.list(ConfigMap, { selector: { app: 'web' } })) await ctx.delete(found);
    },
    ['Failed', /unknown key "app"; it takes matchLabels, matchExpressions/],
  ],
  'selects by a label that is undefined': [
    async (ctx) => {
      for (const found of await ctx.list(ConfigMap, { selector: { matchLabels: { app: undefined } } }))
        await ctx.delete(found);
    },
    ['Invalid', /undefined is not a valid label value/],
  ],
  "misspells a reference's namespace": [
    (ctx) => ctx.get(ConfigMap, { name: 'x', nameSpace: 'away' }),
    ['Failed', /did you mean "namespace"/],
  ],
  "misspells a list's option": [(ctx) => ctx.list(ConfigMap, { selecter: {} }), ['Failed', /did you mean "selector"/]],
  "misspells an apply's option": [
    (ctx) => ctx.apply(child('old'), { adapt: true }),
    ['Failed', /did you mean "adopt"/],
  ],
  "misspells a wait's option": [(ctx) => ctx.wait('A', '', { prun: true }), ['Failed', /did you mean "prune"/]],
  "misspells a key of a child's metadata": [
    (ctx) => ctx.apply(child('old', { label: {} })),
    ['Failed', /did you mean "labels"/],
  ],
  'gives a child a finalizer, which would not be sent': [
    (ctx) => ctx.apply(child('old', { finalizers: ['a/b'] })),
    ['Failed', /unknown key "finalizers"/],
  ],
  'gives a child another owner, which would not be sent': [
    (ctx) => ctx.apply(child('old', { ownerReferences: [{ uid: 'other' }] })),
    ['Failed', /unknown key "ownerReferences"/],
  ],
  'copies the labels of a child into what it creates': [
    async (ctx) => ctx.create(child('copy', { labels: (await ctx.get(ConfigMap, at('old'))).metadata.labels })),
    ['UndeclaredChild', /ConfigMap home\/copy/],
  ],
  'reads a workload that only `restarts` declares': [
    (ctx) => ctx.get(Deployment, at('web')),
    ['Failed', /must declare Deployment/],
    { restarts: true },
  ],
  'lists all of a kind that it declares in one namespace': [
    (ctx) => ctx.list(Secret),
    ['NotWatched', /only in the namespace home/],
    { reads: [Secret.select({ namespace: 'home' })] },
  ],
  'selects fields that it does not declare': [
    (ctx) => ctx.list(Deployment.select({ fields: ['spec.template'] })),
    ['NotWatched', /with fewer fields/],
    { reads: [Deployment.select({ fields: ['spec.replicas'] })] },
  ],
};

for (const [what, [mistake, [reason, message], more]] of Object.entries(MISTAKES)) {
  test.serial(`a sync that ${what} deletes nothing, and is not Ready`, async (t) => {
    const it = await afterMistake(t, mistake, more);
    t.is(it.condition('a').status, 'False');
    t.regex(it.condition('a').reason, RegExp(reason));
    t.regex(it.condition('a').message, message);
    t.deepEqual(it.writes({ verb: 'delete' }), []);
  });
}

test.serial('work that reaches ctx after the run ends Ready and pruning', async (t) => {
  async function sync({ spec: { slips, children = [] } }, ctx) {
    const apply = (name) => ctx.apply(child(name));
    if (slips) children.forEach((name) => sleep(300).then(() => apply(name).catch(() => {})));
    else await Promise.all(children.map(apply));
    if (slips === 'at first') ctx.keep(ConfigMap, at('old'));
    ctx.prune();
  }
  const it = await scene(t, { owns: [ConfigMap], sync });
  it.thing('a', { children: ['old'] });
  await it.reaches('a', 'ready');
  it.thing('a', { slips: 'at first', children: ['old', 'new'] });
  const { message } = await it.reaches('a', 'waiting', 'NotAwaited');
  t.regex(message, /called ctx\.apply after it had returned/);
  it.thing('a', { slips: 'again', children: ['old', 'new'] });
  await it.pass(60_000);
  await it.finish(it.ask({ type: 'poke', controller: 'thing', ...at('a') }));
  await it.pass(60_000);
  t.deepEqual([it.condition('a').reason, names(it), it.runs('a')], ['NotAwaited', ['old'], 5]);
});

test.serial('a step that reaches ctx after it has counted as done leaves its chart not Ready', async (t) => {
  const states = { working: { invoke: { src: 'work', onDone: 'done' } }, done: { tags: 'ready' } };
  const work = (_, ctx) => void sleep(300).then(() => ctx.apply(child('late')).catch(() => {}));
  const it = await scene(t, {
    owns: [ConfigMap],
    chart: createMachine({ initial: 'working', states }),
    steps: { work },
  });
  it.thing('a');
  await it.reaches('a', 'ready');
  await it.pass(60_000);
  t.like(it.condition('a'), { status: 'False', reason: 'NotAwaited' });
  t.is(it.runs('a'), 2);
});

test.serial('a late call does not keep its object from going, nor disturb one that has gone', async (t) => {
  const sync = (_, ctx) =>
    void [300, 5000].map((ms) => sleep(ms).then(() => ctx.get(ConfigMap, at('x')).catch(() => {})));
  const it = await scene(t, { reads: [ConfigMap], sync, finalize: sync });
  for (const name of ['stalled', 'early']) it.thing(name);
  await it.reaches('early', 'ready');
  it.storage.delete(Thing, at('early'));
  await it.reaches('stalled', 'waiting', 'NotAwaited');
  it.storage.delete(Thing, at('stalled'));
  await it.pass(10_000);
  t.deepEqual(names(it, Thing), []);
  t.deepEqual(
    ['stalled', 'early'].map((name) => it.states(name).at(-1).state),
    ['gone', 'gone'],
  );
});

const SOUND = {
  'sends an Event after it has returned': [
    (ctx) => {
      ctx.keep(ConfigMap, at('old'));
      sleep(1)
        .then(() => ctx.event('Normal', 'Late', 'it is lost'))
        .catch(() => {});
    },
    ['old'],
  ],
  'catches a definite refusal and has nothing to prune': [
    (ctx) => ctx.apply(child('new')).catch(() => ctx.keep(ConfigMap, at('old'))),
    ['old'],
    { prepare: failing(403) },
  ],
  'cannot send a message and catches that': [
    (ctx) => ctx.send(ctx.self, at('nobody'), 'hi', null).catch(() => ctx.prune()),
    [],
  ],
  'does not await its last call, and has nothing to prune': [
    (ctx) => void ctx.apply(manifest(ConfigMap, 'old', { data: { more: 'yes' } })),
    ['old'],
  ],
  'awaits its calls together': [
    (ctx) => Promise.all(['b', 'c'].map((name) => ctx.apply(child(name)))).then(() => ctx.prune()),
    ['b', 'c'],
  ],
  'applies a copy of what it read': [
    async (ctx) => void (await ctx.apply(await ctx.get(ConfigMap, at('old')))),
    ['old'],
  ],
  'deletes its own children by name': [
    async (ctx) => void (await Promise.all((await ctx.children(ConfigMap)).map(ctx.delete))),
    [],
  ],
};

for (const [what, [sync, left, more]] of Object.entries(SOUND)) {
  test.serial(`a sync that ${what} is Ready`, async (t) => {
    const it = await afterMistake(t, sync, more);
    t.deepEqual([it.condition('a').reason, names(it)], ['Synced', left]);
  });
}

test.serial('a conflict that the code swallows still makes it run again', async (t) => {
  async function sync(_, ctx) {
    const found = await ctx.get(ConfigMap, at('shared'));
    await sleep(100);
    await ctx.patch(found, { data: { ours: 'yes' } }).catch(() => {});
  }
  const it = await scene(t, { patches: [ConfigMap], sync });
  it.put(ConfigMap, 'shared');
  await it.pass(100);
  it.thing('a');
  await it.pass(80);
  it.put(ConfigMap, 'shared', { data: { theirs: 'yes' } });
  await it.until(() => it.condition('a'));
  t.deepEqual([it.runs('a'), it.storage.get(ConfigMap, at('shared')).data], [2, { theirs: 'yes', ours: 'yes' }]);
});

test.serial("a patch of the code's own copy of an object is sent, once", async (t) => {
  async function sync(_, ctx) {
    const copy = { ...(await ctx.get(ConfigMap, at('shared'))), data: { ours: 'yes' } };
    await ctx.patch(copy, { data: copy.data });
  }
  const it = await scene(t, { patches: [ConfigMap], resync: 1000, sync });
  it.put(ConfigMap, 'shared');
  await it.pass(100);
  it.thing('a');
  await it.until(() => it.runs('a') > 2);
  t.deepEqual(
    [it.storage.get(ConfigMap, at('shared')).data, it.writes({ name: 'shared' }).length],
    [{ ours: 'yes' }, 1],
  );
});

for (const [what, finalize] of Object.entries({
  'does not return its wait': (_, ctx) => void ctx.wait('InUse', 'still in use'),
  'sets Ready to false and returns': (_, ctx) => ctx.setCondition({ type: 'Ready', status: false, reason: 'Draining' }),
  'does not await a write that fails': (_, ctx) => void ctx.create(child('new')),
  'does not await a function': (_, ctx) => void readThenApply(ctx),
  'lists by an index that fails for an object': (_, ctx) => ctx.list(Indexed, { indexKey: 'a' }).catch(() => {}),
})) {
  test.serial(`a finalize that ${what} keeps the finalizer`, async (t) => {
    const it = await scene(t, { reads: [Indexed], owns: [ConfigMap], sync() {}, finalize });
    it.network.fail({ verb: 'create', resource: 'configmaps' }, 403);
    it.put(Secret, 'odd');
    it.thing('a');
    await it.reaches('a', 'ready');
    it.storage.delete(Thing, at('a'));
    await it.pass(10_000);
    t.deepEqual(
      [it.storage.get(Thing, at('a')).metadata.finalizers, it.condition('a').status],
      [['troupe.dev/thing'], 'False'],
    );
  });
}

for (const [what, [mistake, reason]] of Object.entries({
  'does not return its wait': [(ctx) => void ctx.wait('Migrating', ''), 'WaitNotReturned'],
  'sets Ready to false and returns': [
    (ctx) => ctx.setCondition({ type: 'Ready', status: false, reason: 'Migrating' }),
    'Migrating',
  ],
  'does not await a write that fails': [(ctx) => void ctx.apply(child('new')), 'Forbidden'],
  'does not await a function': [(ctx) => void readThenApply(ctx), 'NotAwaited'],
})) {
  test.serial(`a step that ${what} does not end`, async (t) => {
    const states = { working: { invoke: { src: 'work', onDone: 'done', onError: 'done' } }, done: { tags: 'ready' } };
    const chart = createMachine({ initial: 'working', states });
    const it = await scene(t, { owns: [ConfigMap], chart, steps: { work: (_, ctx) => mistake(ctx) } });
    failing(403)(it);
    it.thing('a');
    await it.pass(10_000);
    t.deepEqual([it.storage.get(Thing, at('a')).status.chart.state, it.condition('a').reason], ['working', reason]);
  });
}

test.serial('an anchor exists only while nothing else can show an orphaning, and a takeover writes none', async (t) => {
  async function sync({ spec }, ctx) {
    await ctx.applyAll(spec.homes.map((namespace) => child('x', { namespace })));
    ctx.prune();
  }
  const it = await scene(t, { owns: [ConfigMap], sync });
  const anchorsWith = async (...homes) => {
    it.thing('a', { homes });
    await it.pass(1000);
    return names(it, PodTemplate).length;
  };
  t.deepEqual([await anchorsWith('home'), await anchorsWith('home', 'away'), await anchorsWith('away')], [0, 0, 1]);
  const writes = it.writes().length;
  await it.finish(it.handOver(0, await it.start(controller({ owns: [ConfigMap], sync }))));
  await it.pass(1000);
  t.deepEqual([it.writes().length, await anchorsWith()], [writes, 0]);
});

test.serial('finalize hears of an orphaning on every try, though the signs of it are gone', async (t) => {
  const heard = [];
  const it = await emptyScene(t);
  await it.start(controller({ sync() {}, finalize: (_, ctx) => void heard.push(ctx.orphaning) }));
  it.thing('a');
  await it.reaches('a', 'ready');
  it.storage.patch(PodTemplate, it.storage.list(PodTemplate)[0].metadata, { metadata: { ownerReferences: null } });
  it.network.fail(({ name, body }) => name === 'a' && Array.isArray(body), 403, 1);
  it.storage.delete(Thing, at('a'));
  await it.until(() => !it.storage.get(Thing, at('a')));
  t.deepEqual([heard, names(it, PodTemplate)], [[true, true], []]);
});

test.serial('an object whose anchor is refused says so, and still gets its children', async (t) => {
  const it = await scene(t, { owns: [ConfigMap], sync: (_, ctx) => ctx.apply(child('x', { namespace: 'away' })) });
  it.network.fail({ resource: 'podtemplates' }, 403);
  it.thing('a');
  t.regex((await it.reaches('a', 'backoff')).message, /needs a PodTemplate.*troupe manifests/);
  t.deepEqual(names(it), ['x']);
});

test.serial(
  'a finalizer that was renamed is exchanged, and an object that has only the old one is finalized',
  async (t) => {
    const finalized = [];
    const it = await emptyScene(t);
    for (const name of ['live', 'dying']) it.thing(name, {}, { finalizers: ['example.com/old'] });
    it.storage.delete(Thing, at('dying'));
    const finalize = ({ metadata }) => void finalized.push(metadata.name);
    await it.start(controller({ formerly: { finalizers: ['example.com/old'] }, sync() {}, finalize }));
    await it.pass(1000);
    t.deepEqual(
      [finalized, it.storage.list(Thing).map(({ metadata }) => metadata.finalizers)],
      [['dying'], [['troupe.dev/thing']]],
    );
  },
);

test.serial('the id of an outside thing is stored though a later write of the run is overtaken', async (t) => {
  let made = 0;
  async function sync({ status }, ctx) {
    const shared = await ctx.get(ConfigMap, at('shared'));
    if (!status?.id) ctx.setStatus({ id: ++made });
    if (made === 1 && !status?.id) it.put(ConfigMap, 'shared', { data: { theirs: 'yes' } });
    await ctx.patch(shared, { data: { ours: 'yes' } });
  }
  const it = await scene(t, { effects: undefined, patches: [ConfigMap], sync });
  it.put(ConfigMap, 'shared');
  await it.pass(100);
  it.thing('a');
  await it.reaches('a', 'ready');
  t.deepEqual([made, it.runs('a') > 1, it.storage.get(Thing, at('a')).status.id], [1, true, 1]);
});

test.serial('a new owner whose cache is behind does not take an old spec to an outside service', async (t) => {
  const told = [];
  const caller = controller({ effects: undefined, sync: ({ spec }) => void told.push(spec.size) });
  const it = await emptyScene(t);
  await it.start(caller);
  it.seize(0, it.replicas[0]);
  it.thing('a', { size: 1 });
  const next = await it.start(caller);
  it.network.stall({ resource: 'things' });
  it.thing('a', { size: 2 });
  it.seize(0, next)();
  await it.reaches('a', 'ready');
  t.deepEqual(told, [2]);
});

test.serial('a secret value is redacted from the keys of what is logged', async (t) => {
  const it = await scene(t, {
    sync: (_, ctx) => ctx.log.info('leases', { byToken: { [ctx.sensitive('hunter2')]: 1 } }),
  });
  it.thing('a');
  await it.reaches('a', 'ready');
  t.deepEqual(it.logged(/leases/)[0].byToken, { '[redacted]': 1 });
});

for (const method of ['apply', 'ensure']) {
  for (const caller of ['sync', 'finalize']) {
    test.serial(`an ${method} in ${caller} does not tie an orphaned child to its owner again`, async (t) => {
      const name = async (_, ctx) => void (await ctx[method](child('x')));
      const it = await scene(t, { owns: [ConfigMap], sync: name, [caller]: name });
      it.thing('a');
      await it.reaches('a', 'ready');
      const catchUp = it.network.stall({ resource: 'things' });
      it.storage.patch(ConfigMap, at('x'), { metadata: { ownerReferences: null } });
      it.storage.delete(Thing, at('a'));
      await it.pass(200);
      catchUp();
      await it.pass(1000);
      t.is(it.storage.get(Thing, at('a')), undefined);
      t.like(it.storage.get(ConfigMap, at('x')), { metadata: { name: 'x', ownerReferences: undefined } });
    });
  }
}
