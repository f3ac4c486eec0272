import test from 'ava';
import fc from 'fast-check';
import { fieldTree, isNewer, toEntry } from '../../src/kube/cache/entry.js';
import { formatSelector, matches } from '../../src/kube/objects/selector.js';
import { Store } from '../../src/kube/cache/store.js';
import { Topics } from '../../src/kube/cache/topics.js';

const object = (name, uid, version, more = {}) => ({
  apiVersion: 'v1',
  kind: 'Secret',
  metadata: { name, uid, resourceVersion: String(version), ...more },
});

/** What the watch would report for a series of writes and deletes of one name. */
function historyOf(steps) {
  let [uid, exists] = [0, false];
  return steps.map((deletes, index) => {
    if (!exists) uid++;
    exists = !(deletes && exists);
    return { deleted: !exists, object: object('a', `u${uid}`, index + 1) };
  });
}

test('whatever the order of replies and events, the store never goes back and ends up right', (t) => {
  const property = fc.property(
    fc.array(fc.boolean(), { minLength: 1, maxLength: 12 }),
    fc.infiniteStream(fc.nat(23)),
    (steps, choices) => {
      const history = historyOf(steps);
      const added = [];
      const store = new Store(({ after }) => after && added.push(Number(after.metadata.resourceVersion)));
      const reply = ({ deleted, object }) =>
        deleted ? store.forget('a', object.metadata.uid) : store.observe('a', toEntry(object));
      for (const { deleted, object } of history) {
        for (let pick; history[(pick = choices.next().value)] && choices.next().value % 4;) reply(history[pick]);
        if (deleted) store.remove('a', object.metadata);
        else store.put('a', toEntry(object));
        store.position = object.metadata.resourceVersion;
      }
      history.forEach(reply);
      const last = history.at(-1);
      return (
        added.every((version, i) => !i || version > added[i - 1]) &&
        store.get('a')?.object.metadata.resourceVersion ===
          (last.deleted ? undefined : last.object.metadata.resourceVersion)
      );
    },
  );
  t.notThrows(() => fc.assert(property, { seed: 3, numRuns: 5000 }));
});

test('a new list reports what vanished and what came back, and keeps newer writes', (t) => {
  const changes = [];
  const store = new Store(({ key, before, after }) =>
    changes.push(`${key} ${before?.metadata.uid} ${after?.metadata.uid}`),
  );
  store.replace(
    [object('same', 's', 1), object('vanished', 'v', 2), object('reborn', 'old', 3)].map((it) => toEntry(it)),
    '3',
  );
  store.observe('written', toEntry(object('written', 'w', 11)));
  changes.length = 0;
  store.replace(
    [object('same', 's', 1), object('reborn', 'new', 9)].map((it) => toEntry(it)),
    '10',
  );
  t.deepEqual(changes, ['vanished v undefined', 'reborn old undefined', 'reborn undefined new']);
  t.truthy(store.get('written'));
  store.replace([toEntry(object('reborn', 'old', 3))], '4');
  t.deepEqual(
    store.keys().map((key) => store.get(key).object.metadata.uid),
    ['old'],
    'after etcd was restored',
  );
});

test('a body is held only while it is needed', (t) => {
  const needed = new Set(['read']);
  const store = new Store(
    () => {},
    (key) => needed.has(key),
  );
  for (const name of ['read', 'unread'])
    store.put(name, toEntry({ ...object(name, name, 1), data: { key: 'dmFsdWU=' } }));
  t.deepEqual(
    ['read', 'unread'].map((key) => 'data' in store.get(key).object),
    [true, false],
  );
  needed.clear();
  store.trim('read');
  t.false('data' in store.get('read').object);
});

test('an entry drops managedFields, the last-applied annotation and undeclared fields', (t) => {
  const annotations = { 'kubectl.kubernetes.io/last-applied-configuration': 'secret', kept: 'yes' };
  const raw = {
    ...object('a', 'u', 1, { annotations, managedFields: [] }),
    spec: { list: [{ a: 1, b: 2 }], c: { d: 3, e: 4 }, f: 5 },
  };
  t.deepEqual(toEntry(raw, fieldTree(['spec.list.a', 'spec.c', 'spec.c.d', 'metadata.name'])).object, {
    ...object('a', 'u', 1, { annotations: { kept: 'yes' } }),
    spec: { list: [{ a: 1 }], c: { d: 3, e: 4 } },
  });
});

test('resourceVersions are compared beyond the range of a number', (t) => {
  t.true(isNewer('18446744073709551617', '18446744073709551616') && isNewer('10', '9'));
  t.false(isNewer('9', '9'));
});

test('selectors match as the API server would, and refuse what could mean something else', (t) => {
  const expression = (operator, values?) => ({ matchExpressions: [{ key: 'constructor', operator, values }] });
  const selectors = [
    expression('In', ['a']),
    expression('NotIn', ['a']),
    expression('Exists'),
    expression('DoesNotExist'),
    {},
  ];
  t.deepEqual(
    selectors.map((it) => matches(it, {})),
    [false, true, false, true, true],
  );
  t.deepEqual(
    selectors.map((it) => matches(it, { constructor: 'a' })),
    [true, false, true, false, true],
  );
  t.deepEqual(selectors.map(formatSelector), [
    'constructor in (a)',
    'constructor notin (a)',
    'constructor',
    '!constructor',
    '',
  ]);
  for (const bad of [expression('In', []), expression('Gt', ['1']), { matchLabels: { 'a=b': '' } }])
    t.throws(() => formatSelector(bad));
});

test('a change touches exactly the lists whose answer it is or was in', (t) => {
  const labels = fc.dictionary(fc.constantFrom('a', 'b'), fc.constantFrom('1', '2'));
  const query = fc.record({
    namespace: fc.constantFrom(undefined, 'x', 'y'),
    selector: fc.record({ matchLabels: labels }),
  });
  const property = fc.property(fc.array(query), labels, labels, (queries, was, is) => {
    const topics = new Topics({});
    const touched = new Set();
    queries.forEach((options, index) => topics.list(options).watch({ touched: () => touched.add(index) }));
    const [before, after] = [was, is].map((labels) => object('a', 'u', 1, { namespace: 'x', labels }));
    topics.dispatch({ key: 'x/a', before, after, entries: [] });
    return queries.every(
      ({ namespace, selector }, index) =>
        touched.has(index) === (namespace !== 'y' && (matches(selector, was) || matches(selector, is))),
    );
  });
  t.notThrows(() => fc.assert(property, { seed: 4, numRuns: 500 }));
});
