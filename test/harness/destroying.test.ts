/** The writer's guards, and the end of an object. */
import test from 'ava';
import { at, controller, emptyScene, manifest, scene, Thing } from './things.js';
import { ConfigMap, Secret } from '../../src/index.js';

const careless = (ctx) => ctx.get(Secret, { name: 'keep' }).catch(() => undefined);

/** A Secret whose next read fails. */
async function withUnreadableSecret(t, spec) {
  const it = await scene(t, { reads: [Secret], owns: [ConfigMap], backoff: { initial: 1000 }, ...spec });
  it.put(Secret, 'keep', { data: {} });
  await it.pass(100);
  it.network.fail({ verb: 'get', name: 'keep' }, 403, 1);
  return it;
}

test.serial('ctx.delete sends nothing after a failed read, even one that was caught', async (t) => {
  async function sync(_, ctx) {
    if (!(await careless(ctx))) await ctx.delete(await ctx.get(ConfigMap, { name: 'precious' }));
  }
  const it = await withUnreadableSecret(t, { sync });
  it.put(ConfigMap, 'precious');
  await it.pass(100);
  it.thing('a');
  await it.reaches('a', 'backoff');
  await it.reaches('a', 'ready');
  t.deepEqual(it.writes({ verb: 'delete' }), []);
});

test.serial('a finalizer stays after a failed read, even one that was caught', async (t) => {
  const finalize = async (_, ctx) => (await careless(ctx)) && ctx.wait('Kept', 'the Secret is still there');
  const it = await withUnreadableSecret(t, { sync() {}, finalize });
  it.thing('a');
  await it.reaches('a', 'ready');
  it.storage.delete(Thing, at('a'));
  await it.reaches('a', 'waiting', 'Kept');
  t.deepEqual(it.storage.get(Thing, at('a')).metadata.finalizers, ['troupe.dev/thing']);
});

test.serial('a new owner whose cache is behind creates nothing on its word', async (t) => {
  async function sync(_, ctx) {
    const wish = await ctx.get(Thing, { name: 'wish' });
    if (wish?.spec.wanted && !(await ctx.get(ConfigMap, { name: 'made' })))
      await ctx.create(manifest(ConfigMap, 'made'));
  }
  const it = await emptyScene(t);
  const maker = controller({ owns: [ConfigMap], status: false, filter: ({ spec }) => spec.makes, sync });
  await it.start(maker);
  it.seize(0, it.replicas[0]);
  it.thing('wish', { wanted: true });
  it.thing('a', { makes: true });
  const next = await it.start(maker);
  it.network.stall({ resource: 'things' });
  it.thing('wish', { wanted: false });
  it.seize(0, next)();
  await it.reaches('a', 'ready');
  t.deepEqual(it.writes(), []);
});

test.serial('many children that were also listed are pruned in one run', async (t) => {
  async function sync({ spec }, ctx) {
    await ctx.list(ConfigMap);
    await ctx.applyAll(Array.from({ length: spec.copies }, (_, index) => manifest(ConfigMap, `copy-${index}`)));
    ctx.prune();
  }
  const it = await scene(t, { owns: [ConfigMap], sync });
  it.thing('a', { copies: 100 });
  await it.reaches('a', 'ready');
  it.thing('a', { copies: 0 });
  await it.pass(5000);
  t.deepEqual([it.storage.list(ConfigMap), it.runs('a')], [[], 2]);
});

test.serial("the gone hook is called once, whether the finalizer's reply or the watch comes first", async (t) => {
  const gone = [];
  const it = await scene(t, { sync() {}, finalize() {}, gone: ({ name }) => gone.push(name) });
  for (const name of ['reply', 'watch']) it.thing(name);
  await it.pass(500);
  it.storage.delete(Thing, at('reply'));
  await it.reaches('reply', 'finalizing');
  const resume = it.network.stall({ resource: 'things' });
  await it.reaches('reply', 'gone');
  resume();
  it.network.fail({ verb: 'patch', name: 'watch' }, 'replyLost');
  it.storage.delete(Thing, at('watch'));
  await it.pass(5000);
  t.deepEqual(gone, ['reply', 'watch']);
});

test.serial('an object that has left the selector is finalized when it is deleted, and not before', async (t) => {
  const finalized = [];
  const labels = { managed: 'yes' };
  const finalize = ({ metadata }) => void finalized.push(metadata.name);
  const it = await scene(t, { for: Thing.select({ selector: { matchLabels: labels } }), sync() {}, finalize });
  it.thing('a', {}, { labels });
  it.thing('foreign', {}, { finalizers: ['example.com/theirs'] });
  await it.reaches('a', 'ready');
  it.thing('a', {}, { labels: null });
  await it.pass(1000);
  t.deepEqual([finalized, it.actors()], [[], []]);
  for (const name of ['a', 'foreign']) it.storage.delete(Thing, at(name));
  await it.until(() => !it.storage.get(Thing, at('a')));
  await it.pass(1000);
  t.deepEqual([finalized, it.actors(), it.states('foreign')], [['a'], [], []]);
});
