import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { after, test } from 'node:test';
import { ConfigMap } from 'kube-troupe';
import { eventually, startCluster } from 'kube-troupe/testing';

const group = 'my-operator';
const cluster = await startCluster({ onProgress: console.log });
after(() => cluster.stop());
await cluster.install({ controllers: 'src/controller.ts', group });
await cluster.startReplica({ group });

test('a Greeting gets a ConfigMap, which comes back if it is deleted', async () => {
  const namespace = await cluster.namespace();
  const [greeting] = await cluster.apply(readFileSync('sample.yaml', 'utf8'), { namespace });
  await cluster.waitForState('greeting', greeting.metadata, 'ready', { group });
  assert.equal((await cluster.get(ConfigMap, greeting.metadata))?.data?.message, 'Hello, Kubernetes!');

  await cluster.delete(ConfigMap, greeting.metadata);
  await eventually(() => cluster.get(ConfigMap, greeting.metadata));
});
