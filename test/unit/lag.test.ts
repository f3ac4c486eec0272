import { once } from 'node:events';
import test from 'ava';
import { ConfigMap } from 'kube-troupe';
import { eventually } from 'kube-troupe/testing';
import { Informer } from '../../src/kube/cache/informer.js';

const quiet = { debug() {}, info() {}, warn() {}, error() {} };

/** An informer that has listed version 10 and then takes over at version 100. Its short watches get these bookmarks. */
async function takeOver(t, bookmarks: string[], listedNext = '100') {
  const versions = ['10', listedNext];
  const requests: string[] = [];
  const stream = {
    revision: async () => '100',
    async list() {
      requests.push('list');
      return { items: [], resourceVersion: versions.shift() };
    },
    async text({ query, signal, onText }) {
      if (query.timeoutSeconds > 10) return once(signal, 'abort').then(() => Promise.reject(signal.reason));
      requests.push('short watch');
      onText(`${JSON.stringify({ type: 'BOOKMARK', object: { metadata: { resourceVersion: bookmarks.shift() } } })}\n`);
    },
  };
  const informer = new Informer({ kind: ConfigMap, namespace: undefined, client: stream, stream, log: quiet });
  t.teardown(() => informer.stop());
  informer.start();
  await informer.settled;
  informer.lag.catchUpTo(Infinity);
  t.true(informer.lag.lagging);
  await eventually(() => !informer.lag.lagging);
  return requests;
}

test('a bookmark at the newest version shows that a cache has caught up', async (t) => {
  t.deepEqual(await takeOver(t, ['100']), ['list', 'short watch']);
});

test('quiet watches of a server that is itself behind show nothing, so the cache is listed again', async (t) => {
  t.deepEqual(await takeOver(t, ['11', '12']), ['list', 'short watch', 'short watch', 'list']);
});

test('a version that a restored etcd has lost is not waited for', async (t) => {
  t.deepEqual(await takeOver(t, ['11', '12'], '5'), ['list', 'short watch', 'short watch', 'list']);
});
