/** What real actors say has every write, and no gap unless something was lost. */
import test from 'ava';
import { Continuity } from '../../src/bus/history/continuity.js';
import { unknownEnd } from '../../src/bus/history/past.js';
import { cloudScene, QUIET } from './clouds.js';
import { at, controller, emptyScene, Thing } from './things.js';

test.serial('a filter, a deletion and an actor on every replica leave no gap', async (t) => {
  const it = await emptyScene(t);
  const picky = controller({ filter: ({ spec }) => spec.isWanted, sync() {} });
  const each = controller({ name: 'each', effects: undefined, scope: 'every-replica', status: false, sync() {} });
  it.thing('a');
  await it.start(picky, each);
  for (const isWanted of [true, false, true]) {
    it.storage.patch(Thing, at('a'), { spec: { isWanted } });
    const status = await it.reaches('a', isWanted ? 'ready' : 'released');
    if (!isWanted) t.deepEqual([status.reason, unknownEnd(status, () => true)], ['Filtered', []]);
  }
  it.storage.delete(Thing, at('a'));
  await it.reaches('a', 'gone');
  it.thing('a', { isWanted: true });
  await it.reaches('a', 'ready');
  const continuity = new Continuity();
  const record = it.statuses.map((status) => continuity.take(status));
  t.deepEqual(new Set(record.map(({ controller, gap }) => gap ?? controller)), new Set(['each', 'thing']));
});

test.serial('calls that change an outside thing stand among the writes, in their order', async (t) => {
  const it = await cloudScene(t);
  const takeWrites = () =>
    it.statuses.splice(0).flatMap(({ writes = [] }) => writes.map(({ verb, object }) => `${verb} ${object}`));
  it.thing('a');
  await it.pass(QUIET);
  const made = takeWrites();
  const created = made.indexOf('create network main');
  t.deepEqual(made.slice(created - 1, created + 2), [
    'update Thing home/a',
    'create network main',
    'update Thing home/a',
  ]);
  const [thing] = it.cloud.things;
  it.cloud.put({ ...thing, spec: { ...thing.spec, size: 7 } });
  await it.pass(QUIET);
  t.is(takeWrites()[0], 'update network main');
  await it.removes('a');
  await it.pass(QUIET);
  t.true(takeWrites().includes('delete network main'));
});
