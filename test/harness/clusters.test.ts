/** Children in member clusters: who has them, when they go, and what a cluster that is out of reach costs. */
import test from 'ava';
import { setup } from 'xstate';
import { ConfigMap, Secret, TerminalError, z } from '../../src/index.js';
import { clock } from './clock.js';
import { fleetScene, RECORD, spread } from './fleets.js';
import { at, controller, manifest, Thing } from './things.js';
import { isWrite } from './world.js';
import { sized } from '../support/soak.js';

const names = (count, prefix = 'n') => Array.from({ length: count }, (_, index) => prefix + index);
const only = (region) => ({ labels: { region } });
const writesIn = ({ network }) => network.sent.filter(isWrite);

test.serial('a child is on record before it is made, is repaired, and goes with its owner', async (t) => {
  const it = await fleetScene(t);
  it.eu.onSend = (request) => isWrite(request) && !it.recorded('a').includes('eu') && it.accuse('not on record');
  it.thing('a');
  await it.says('a', 'Synced');
  t.deepEqual(it.values('a'), { eu: 'one', us: 'one' });
  const { ownerReferences, labels } = it.eu.storage.get(ConfigMap, at('a')).metadata;
  t.deepEqual([ownerReferences, labels['troupe.dev/controller'], it.runs('a')], [undefined, 'thing.home', 1]);

  it.us.storage.patch(ConfigMap, at('a'), { data: { value: 'spoilt' } });
  const { cause } = await it.reaches('a', 'ready');
  t.deepEqual(cause, { type: 'child', detail: 'ConfigMap home/a in the cluster us changed' });
  t.deepEqual(it.values('a'), { eu: 'one', us: 'one' });
  await it.remove('a');
  t.deepEqual(it.values('a'), {});
});

test.serial('a replica connects to a cluster, and watches a kind there, only while an actor uses it', async (t) => {
  const it = await fleetScene(t);
  it.thing('a', only('eu'));
  await it.says('a', 'Synced');
  t.deepEqual([it.us.network.sent, it.eu.network.sent.filter(({ resource }) => resource === 'secrets')], [[], []]);
  const states = () => it.replicas[0].members.info().map(({ state }) => state);
  t.deepEqual(states(), ['reachable', 'unused']);
  it.relabel('us', { tier: 'b' });
  await it.pass(1000);
  t.is(it.runs('a'), 1);
  await it.remove('a');
  await it.until(() => states()[0] === 'unused');
  const { length } = it.eu.network.sent;
  await it.pass(120_000);
  t.is(it.eu.network.sent.length, length);
});

test.serial('ctx.prune covers a cluster that is no longer selected, and nothing goes without it', async (t) => {
  const it = await fleetScene(t);
  for (const name of ['pruning', 'careless']) it.thing(name, { labels: { tier: 'a' }, prunes: name === 'pruning' });
  for (const name of ['eu', 'us']) it.relabel(name, { tier: 'a' });
  await it.until(() => it.values('pruning').us && it.values('careless').us && it.values('careless').eu);
  it.relabel('us', { tier: 'b' });
  t.regex(
    (await it.says('careless', 'UnnamedChildren')).message,
    /naming ConfigMap home\/careless in the cluster us\./,
  );
  await it.until(() => it.recorded('pruning').join() === 'eu');
  t.deepEqual([it.values('pruning'), it.values('careless')], [{ eu: 'one' }, { eu: 'one', us: 'one' }]);
});

test.serial('keep and children work in a cluster, and a child with data goes only by its kind', async (t) => {
  let listed;
  const it = await fleetScene(t, {
    async sync({ spec: { phase } }, ctx) {
      const eu = ctx.cluster('eu');
      if (!phase) await Promise.all([eu.ensure(manifest(Secret, 'key')), eu.apply(manifest(ConfigMap, 'kept'))]);
      else eu.keep(ConfigMap, { name: 'kept' });
      if (phase === 'list') listed = await eu.children(Secret);
      ctx.prune(...(phase === 'drop' ? [Secret] : []));
    },
  });
  it.thing('a');
  await it.says('a', 'Synced');
  it.edit('a', { phase: 'list' });
  t.regex((await it.says('a', 'UnnamedChildren')).message, /Secret home\/key in the cluster eu.*ctx\.prune\(Secret\)/);
  t.like(listed, [{ metadata: { name: 'key' } }]);
  it.edit('a', { phase: 'drop' });
  await it.says('a', 'Synced');
  t.like(it.eu.storage.everything(), { length: 1, 0: { metadata: { name: 'kept' } } });
});

test.serial('a cluster whose Secret is removed keeps its children, and is cleaned up if that comes back', async (t) => {
  const it = await fleetScene(t);
  for (const name of ['a', 'b']) it.thing(name);
  for (const name of ['a', 'b']) await it.says(name, 'Synced');
  const registration = it.storage.list(Secret).find(({ metadata }) => metadata.name === 'cluster-us');
  it.unregister('us');
  await it.reaches('a', 'ready');
  await it.remove('a');
  t.deepEqual([it.values('a'), it.values('b')], [{ us: 'one' }, { eu: 'one', us: 'one' }]);
  t.like(it.writes({ resource: 'events' }), [{ body: { reason: 'ChildrenLeft' } }]);
  it.edit('b', only('eu'));
  await it.says('b', 'Synced');
  it.storage.set({ ...registration, metadata: { ...registration.metadata, uid: undefined } });
  await it.until(() => !it.values('b').us);
  t.deepEqual(it.values('a'), { us: 'one' });
});

test.serial('a Secret that the cache lacks by mistake does not let an owner go', async (t) => {
  const it = await fleetScene(t);
  it.thing('a');
  await it.says('a', 'Synced');
  const registration = it.storage.list(Secret).find(({ metadata }) => metadata.name === 'cluster-us');
  it.unregister('us');
  await it.reaches('a', 'ready');
  it.network.stall({ resource: 'secrets' });
  it.storage.set({ ...registration, metadata: { ...registration.metadata, uid: undefined } });
  await it.remove('a');
  t.deepEqual(it.values('a'), {});
});

test.serial('an orphaning leaves every child, and needs no member', async (t) => {
  const it = await fleetScene(t);
  it.thing('a');
  await it.says('a', 'Synced');
  it.us.freeze();
  await it.remove('a', 'orphan');
  t.deepEqual(it.values('a'), { eu: 'one', us: 'one' });
});

test.serial('a frozen cluster is named, stops no other, has nothing pruned for it, and catches up', async (t) => {
  const it = await fleetScene(t, {
    owns: [ConfigMap],
    async sync(object, ctx) {
      if (!object.spec.value) await ctx.apply(manifest(ConfigMap, 'local'));
      await spread(object, ctx);
    },
  });
  it.thing('a');
  await it.says('a', 'Synced');
  const thaw = it.us.freeze();
  it.edit('a', { value: 'two' });
  const { message } = await it.says('a', 'ClusterUnreachable');
  t.is(message, 'the cluster us is out of reach: it has not answered for 5 s');
  t.deepEqual(it.values('a'), { eu: 'two', us: 'one' });
  t.truthy(it.storage.get(ConfigMap, at('local')));
  t.like(it.replicas[0].members.info(), [{ waiting: 0 }, { state: 'unreachable', waiting: 1 }]);
  const runs = it.runs('a');
  await it.pass(120_000);
  t.true(it.runs('a') <= runs + 1, 'it does not poll');
  thaw();
  await it.says('a', 'Synced');
  t.deepEqual([it.values('a'), it.storage.get(ConfigMap, at('local'))], [{ eu: 'two', us: 'two' }, undefined]);
});

test.serial('an object at rest hears of a long outage, and not of a short one', async (t) => {
  const it = await fleetScene(t);
  it.thing('a');
  await it.says('a', 'Synced');
  const { length } = it.writes();
  const mend = it.us.network.fail({}, 'dropped');
  await it.until(() => it.replicas[0].members.info()[1].state === 'unreachable');
  mend();
  await it.reaches('a', 'ready');
  t.is(it.writes().length, length);
  // The new cache wakes it too.
  it.us.storage.delete(ConfigMap, at('a'));
  await it.until(() => it.values('a').us);
  for (const member of [it.eu, it.us]) member.freeze();
  await it.until(() => /cannot use the clusters: eu, us$/.test(it.condition('a').message));
});

test.serial('runs in a frozen cluster give up their slots, and hold up no hand-over', async (t) => {
  const it = await fleetScene(t, { concurrency: 4 });
  const stuck = names(50);
  for (const name of stuck) it.thing(name, only('us'));
  await it.until(() => stuck.every((name) => it.condition(name)?.status === 'True'));
  const other = await it.start(it.definition);
  it.us.freeze();
  for (const name of stuck) it.edit(name, { value: 'two' });
  const start = performance.now();
  it.thing('a', only('eu'));
  await it.says('a', 'Synced');
  t.true(performance.now() - start < 1500, 'the probe takes 5 s to fail');
  t.true(await it.finish(it.handOver(0, other)), 'drained');
  t.true(performance.now() - start < 1600);
});

test.serial('one 404 from a member that comes back does not let the owner go', async (t) => {
  const it = await fleetScene(t);
  it.thing('a');
  await it.says('a', 'Synced');
  const thaw = it.us.freeze();
  it.storage.delete(Thing, at('a'));
  await it.says('a', 'ClusterUnreachable');
  it.us.network.fail({ verb: 'list', resource: 'configmaps' }, 404, 1);
  thaw();
  await it.pass(300_000);
  t.deepEqual([it.stored('a'), it.values('a')], [undefined, {}]);
});

test.serial('a run whose prune meets a cluster out of reach deletes nothing in any', async (t) => {
  const it = await fleetScene(t);
  it.thing('a');
  await it.says('a', 'Synced');
  it.us.freeze();
  await it.says('a', 'ClusterUnreachable');
  it.edit('a', only('asia'));
  await it.says('a', 'ClusterUnreachable');
  t.deepEqual(it.values('a'), { eu: 'one', us: 'one' });
});

test.serial('a DOMException in eachCluster stays usable', async (t) => {
  const it = await fleetScene(t, {
    async sync(_, ctx) {
      const { failures } = await ctx.eachCluster({}, () => AbortSignal.abort().throwIfAborted());
      failures.map(({ error }) => error.name);
    },
  });
  it.thing('a');
  t.regex((await it.says('a', 'Failed')).message, /^in the cluster/);
});

test.serial('a member that answers probes and hangs on writes holds no slots, and gets no more and more', async (t) => {
  const it = await fleetScene(t);
  const stuck = Array.from({ length: 120 }, (_, index) => `n${index}`);
  for (const name of stuck) it.thing(name, only('us'));
  await it.until(() => stuck.every((name) => it.condition(name)?.status === 'True'));
  const heal = it.us.network.fail({ verb: 'patch' }, 'hangs');
  for (const name of stuck) it.edit(name, { value: 'two' });
  await it.pass(2000);
  it.thing('a', only('eu'));
  await it.until(() => it.condition('a')?.status === 'True', 1000);
  t.true(it.replicas[0].members.info()[1].waiting >= 30);
  heal();
  await it.until(() => stuck.every((name) => it.values(name).us === 'two'), 300_000);
});

test.serial('a create that lands after its connection has ended is deleted with its owner', async (t) => {
  const it = await fleetScene(t);
  it.thing('other');
  await it.says('other', 'Synced');
  let held;
  it.us.onSend = (request) => isWrite(request) && request.name === 'a' && (held ??= request);
  const heals = [it.us.network.fail({ verb: 'create', resource: 'configmaps' }, 'hangs')];
  it.thing('a');
  await it.until(() => held);
  heals.push(it.us.network.fail({}, 'hangs'));
  await it.says('a', 'ClusterUnreachable');
  it.storage.delete(Thing, at('a'));
  for (const heal of heals) heal();
  await it.until(() => it.replicas[0].members.info()[1].state === 'reachable');
  await it.pass(2000);
  it.us.storage.set(held.body);
  await it.until(() => !it.stored('a'));
  t.deepEqual(it.values('a'), {});
});

test.serial('a deletion cleans the clusters that it can, and waits for the other by name', async (t) => {
  const it = await fleetScene(t);
  it.thing('a');
  await it.says('a', 'Synced');
  const thaw = it.us.freeze();
  it.storage.delete(Thing, at('a'));
  t.regex((await it.says('a', 'ClusterUnreachable')).message, /^the cluster us is out of reach/);
  t.deepEqual([it.values('a'), it.recorded('a')], [{ us: 'one' }, ['us']]);
  thaw();
  await it.until(() => !it.stored('a'));
  t.deepEqual(it.values('a'), {});
});

test.serial('code that takes an error for an absence deletes nothing, and is not Ready', async (t) => {
  const it = await fleetScene(t, {
    async sync(_, ctx) {
      const source = await ctx
        .cluster('us')
        .get(Secret, { name: 'source' })
        .catch(() => undefined);
      if (source) await ctx.cluster('eu').apply(manifest(ConfigMap, 'a', { data: { value: 'copy' } }));
      ctx.prune();
    },
  });
  it.us.storage.set(manifest(Secret, 'source'));
  it.thing('a');
  await it.says('a', 'Synced');
  it.us.freeze();
  await it.says('a', 'ClusterUnreachable');
  t.deepEqual(it.values('a'), { eu: 'copy' });
});

test.serial('a read in one cluster is confirmed before a child goes in another', async (t) => {
  const it = await fleetScene(t, {
    async sync({ spec }, ctx) {
      const source = await ctx.cluster('us').get(Secret, { name: spec.source });
      if (source) await ctx.cluster('eu').apply(manifest(ConfigMap, 'a', { data: { value: spec.source } }));
      ctx.prune();
    },
  });
  it.us.storage.set(manifest(Secret, 'old'));
  it.thing('a', { source: 'old' });
  await it.says('a', 'Synced');
  it.us.network.stall({});
  it.us.storage.set(manifest(Secret, 'new'));
  it.edit('a', { source: 'new' });
  await it.says('a', 'Synced');
  t.deepEqual([it.values('a'), writesIn(it.eu).filter(({ verb }) => verb === 'delete')], [{ eu: 'new' }, []]);
});

test.serial('an unknown cluster is a wait, and an error or a wait in one cluster names it', async (t) => {
  let seen;
  const it = await fleetScene(t, {
    async sync({ spec }, ctx) {
      seen = await ctx.eachCluster([ctx.cluster('eu'), ctx.cluster(spec.other)], ({ name }) => {
        if (name === 'us') throw new TerminalError('no room', { reason: 'Full' });
        return name === 'asia' ? ctx.wait('Warming', 'not yet') : name.length;
      });
    },
  });
  it.thing('a', { other: 'us' });
  t.is((await it.says('a', 'Full')).message, 'in the cluster us: no room');
  t.like(seen, { results: [{ cluster: 'eu', value: 2 }], failures: [{ cluster: 'us', error: { reason: 'Full' } }] });
  it.edit('a', { other: 'asia' });
  t.regex((await it.says('a', 'ClusterMissing')).message, /^the cluster asia is not registered/);
  it.member('asia');
  t.is((await it.says('a', 'Warming')).message, 'in the cluster asia: not yet');
});

test.serial("someone else's object in a member is a clash, and an undeclared kind names the key", async (t) => {
  const it = await fleetScene(t, { clusters: { owns: [ConfigMap] } });
  const labels = { 'troupe.dev/controller': 'thing.elsewhere' };
  it.us.storage.set(manifest(ConfigMap, 'a', { metadata: { labels }, data: { value: 'theirs' } }));
  it.thing('a');
  t.regex((await it.says('a', 'Clash')).message, /^in the cluster us: ConfigMap home\/a exists and belongs to another/);
  await it.remove('a');
  t.deepEqual(it.values('a'), { us: 'theirs' });

  const other = await fleetScene(t, { clusters: { reads: [ConfigMap] } });
  other.thing('a', only('eu'));
  t.regex((await other.says('a', 'Failed')).message, /must declare ConfigMap \(v1\) in clusters\.owns/);
});

test.serial('a record that an object loses is put back, and one that is damaged deletes nothing', async (t) => {
  const it = await fleetScene(t);
  it.thing('a');
  await it.says('a', 'Synced');
  it.storage.patch(Thing, at('a'), { metadata: { annotations: { [RECORD]: null } }, spec: only('eu') });
  await it.says('a', 'Synced');
  t.deepEqual([it.values('a'), it.recorded('a')], [{ eu: 'one' }, ['eu']]);
  it.thing('b', {}, { annotations: { [RECORD]: '[' } });
  await it.says('b', 'InvalidRecord');
});

for (const [title, clusters] of [
  ['a kind', { owns: [Secret] }],
  ['`clusters`', undefined],
]) {
  test.serial(`a controller that has lost ${title} says that children are left`, async (t) => {
    const it = await fleetScene(t);
    it.thing('a');
    await it.says('a', 'Synced');
    const next = await it.start(controller({ clusters, sync: (_, ctx) => ctx.prune() }));
    await it.finish(it.handOver(0, next));
    t.regex((await it.says('a', 'UnnamedChildren')).message, RegExp(`remove the annotation ${RECORD} to leave them`));
    it.storage.patch(Thing, at('a'), { metadata: { annotations: { [RECORD]: null } } });
    await it.says('a', 'Synced');
    t.deepEqual(it.values('a'), { eu: 'one', us: 'one' });
  });
}

test.serial('a step that goes from wave to wave keeps its children in those that it only reads', async (t) => {
  const wave = (cluster, onDone) => ({ invoke: { src: 'deploy', input: cluster, onDone } });
  const states = {
    first: wave('eu', 'second'),
    second: wave('us', 'done'),
    done: { tags: 'ready', on: { undo: 'undoing' } },
  };
  const it = await fleetScene(t, {
    sync: undefined,
    events: { undo: z.object({}) },
    chart: setup({}).createMachine({ initial: 'first', states: { ...states, undoing: wave('', 'done') } }),
    steps: {
      async deploy(_, ctx, cluster) {
        if (cluster === 'us') await ctx.cluster('eu').children(ConfigMap);
        if (cluster) await ctx.cluster(cluster).apply(manifest(ConfigMap, 'a', { data: { value: cluster } }));
        else ctx.prune();
      },
    },
  });
  const thaw = it.us.freeze();
  it.thing('a');
  await it.says('a', 'ClusterUnreachable');
  t.is(it.stored('a').status.chart.state, 'second');
  thaw();
  await it.until(() => it.stored('a').status.chart.state === 'done');
  t.deepEqual(it.values('a'), { eu: 'eu', us: 'us' });
  it.storage.patch(Thing, at('a'), { metadata: { annotations: { 'event.troupe.dev/1-g1': '{"type":"undo"}' } } });
  await it.until(() => !Object.keys(it.values('a')).length);
});

test.serial('a takeover over settled objects writes nothing, and confirms what its cache may lack', async (t) => {
  const it = await fleetScene(t, {}, { shards: 2 });
  const other = await it.start(it.definition);
  await it.finish(it.handOver(1, other));
  const all = names(8);
  for (const name of all) it.thing(name);
  await it.until(() => all.every((name) => it.condition(name)?.status === 'True'));
  const counts = () => [it.writes().length, writesIn(it.eu).length, writesIn(it.us).length];
  const before = counts();
  await it.finish(it.handOver(1, it.replicas[0]));
  await it.pass(20_000);
  t.deepEqual(counts(), before);

  // The next owner's cache of `eu` misses the last owner's work, which must still be undone.
  await it.finish(it.handOver(1, other));
  await it.pass(20_000);
  const resume = it.eu.network.stall({});
  for (const name of all) it.edit(name, { value: 'two' });
  await it.until(() => all.every((name) => it.values(name).eu === 'two'));
  it.seize(0, other)();
  for (const name of all) it.edit(name, { value: 'one' });
  await it.pass(3000);
  resume();
  await it.pass(3000);
  t.deepEqual(new Set(all.map((name) => it.values(name).eu)), new Set(['one']));
});

for (const [title, labels] of [
  ['rests', { region: 'eu' }],
  ['adds to the record', { region: 'asia' }],
]) {
  test.serial(`a new owner that ${title} with an old view loses no cluster of the last owner's`, async (t) => {
    const it = await fleetScene(t);
    it.thing('a', { labels });
    await it.says('a', 'Synced');
    // The first replica keeps the object whole for a while, and so does not fetch it when the shard comes back.
    const [first] = it.replicas;
    await it.finish(it.handOver(0, await it.start(it.definition)));
    await it.reaches('a', 'ready');
    const [behind] = first.supervisors[0].kinds.objectInformers();
    behind.stop();
    // As the last owner would leave it, had it made a child and crashed.
    const record = {
      ...JSON.parse(it.stored('a').metadata.annotations?.[RECORD] ?? '{}'),
      us: { id: 'us', kinds: ['ConfigMap'] },
    };
    const marks = { labels: { 'troupe.dev/controller': 'thing.home', 'troupe.dev/owner': it.actors()[0].ownerId } };
    it.storage.patch(Thing, at('a'), { metadata: { annotations: { [RECORD]: JSON.stringify(record) } } });
    it.seize(0, first)();
    it.us.storage.set(manifest(ConfigMap, 'a', { metadata: marks, data: { value: 'left' } }));
    await it.pass(1000);
    it.member('asia', { region: 'asia' });
    await it.pass(1000);
    await it.finish(behind.refresh('home/a'));
    await it.pass(1000);
    t.deepEqual(it.values('a'), { [labels.region]: 'one' });
  });
}

test.serial('after any crashes, moves and outages, each cluster has just the children that are wanted', async (t) => {
  for (let seed = 1; seed <= sized(10, 500); seed++) {
    const it = await fleetScene(t, {}, { seed, shards: 2 });
    const { dice } = it;
    await it.start(it.definition);
    const all = names(3);
    const wants = (name, cluster) => {
      const { spec, metadata } = it.stored(name) ?? {};
      return Boolean(spec && !metadata.deletionTimestamp && (spec.labels?.region ?? cluster) === cluster);
    };
    // The Thing `fixed` wants every cluster throughout.
    for (const member of it.members.values())
      member.onSend = ({ verb, name }) =>
        verb === 'delete' && name === 'fixed' && it.accuse('a wanted child was deleted');
    it.thing('fixed');
    let thaws = [];
    const acts = [
      (name) => it.thing(name, { value: `v${dice.between(1, 3)}`, labels: { region: dice.pick(['eu', 'us', null]) } }),
      (name) => it.thing(name, { value: `v${dice.between(1, 3)}` }),
      (name) => it.stored(name) && it.storage.delete(Thing, at(name)),
      (name) => dice.pick([it.eu, it.us]).storage.delete(ConfigMap, at(name)),
      () => thaws.push(dice.pick([it.eu, it.us]).freeze()),
      () => (thaws = thaws.filter((thaw) => thaw() && false)),
      () => it.seize(dice.between(0, 1), dice.pick(it.replicas))(),
      async () => {
        it.crash();
        await clock.restart(seed);
        await it.start(it.definition);
        await it.start(it.definition);
      },
    ];
    for (const { network } of [it, it.eu, it.us]) network.unrest = 0.05;
    for (let step = 0; step < 25; step++) {
      await dice.pick(acts)(dice.pick(all));
      await it.pass(dice.pick([5, 30, 200, 3000]));
    }
    for (const thaw of thaws) thaw();
    for (const { network } of [it, it.eu, it.us]) network.calm();
    const wanted = (name) =>
      Object.fromEntries(
        ['eu', 'us']
          .filter((cluster) => wants(name, cluster))
          .map((cluster) => [cluster, it.stored(name).spec.value ?? 'one']),
      );
    await it.pass(400_000);
    for (const name of ['fixed', ...all]) {
      t.deepEqual(it.values(name), wanted(name), `seed ${seed}, ${name}`);
      if (it.stored(name))
        t.deepEqual(
          [it.condition(name).reason, it.recorded(name)],
          ['Synced', Object.keys(wanted(name))],
          `seed ${seed}, ${name}`,
        );
    }
    it.stop();
  }
});

test.serial('a choice of clusters that is malformed does not mean all of them', async (t) => {
  const choices = {
    'unknown key "region"': { selector: { region: 'eu' } },
    'this is a promise': Promise.resolve([]),
    'matchLabels: give an object': { selector: { matchLabels: new Map([['region', 'eu']]) } },
    'clusters: give an object': new Set(),
    'eachCluster needs': undefined,
  };
  const sync = ({ spec }, ctx) => ctx.eachCluster(choices[spec.says], (it) => it.apply(manifest(ConfigMap, 'a')));
  const it = await fleetScene(t, { sync });
  for (const says of Object.keys(choices)) {
    it.thing('a', { says });
    t.regex((await it.says('a', 'Failed')).message, RegExp(says));
  }
  t.deepEqual([...writesIn(it.eu), ...writesIn(it.us)], []);
});

test.serial('an object that was read in one cluster does not pass for deleted in another', async (t) => {
  async function sync({ spec: { from, through } }, ctx) {
    const [reader, writer] = [from, through].map((name) => (name ? ctx.cluster(name) : ctx));
    const found = await reader.get(ConfigMap, at('old'));
    if (found) await writer.delete(await reader.patch(found, { data: { going: 'yes' } }));
  }
  const it = await fleetScene(t, { owns: [ConfigMap], sync });
  for (const { storage } of [it, it.eu]) storage.set(manifest(ConfigMap, 'old'));
  for (const spec of [{ from: 'eu' }, { from: 'eu', through: 'us' }, { from: '', through: 'eu' }]) {
    it.thing('a', spec);
    t.regex((await it.says('a', 'Failed')).message, spec.from ? /read in the cluster eu/ : /read in the home cluster/);
  }
  it.thing('a', { from: 'eu', through: 'eu' });
  await it.says('a', 'Synced');
  t.deepEqual(it.values('old'), {});
});

test.serial('nothing is created in a member with an ownerReference to the object at home', async (t) => {
  function sync({ apiVersion, kind, metadata: { name, uid } }, ctx) {
    const metadata = { ownerReferences: [{ apiVersion, kind, name, uid }] };
    return ctx.cluster('eu').create(manifest(ConfigMap, name, { metadata }));
  }
  const it = await fleetScene(t, { sync });
  it.thing('a');
  t.regex((await it.says('a', 'Failed')).message, /use cluster\.ensure/);
  t.deepEqual(writesIn(it.eu), []);
});
