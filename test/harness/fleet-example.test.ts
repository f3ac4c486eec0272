/** The decisions of examples/fleet.ts. */
import test from 'ava';
import fleet, { Fleet } from '../../examples/fleet.js';
import { Deployment } from '../../src/index.js';
import { at, emptyScene, manifest } from './things.js';

async function rollout(t, waves) {
  const it = await emptyScene(t, [Fleet]);
  const members = { staging: it.member('staging', { env: 'staging' }), prod: it.member('prod', { env: 'prod' }) };
  await it.start(fleet);
  it.storage.set(manifest(Fleet, 'app', { spec: { image: 'v1', bakeSeconds: 60, waves } }));
  const stored = () => it.storage.get(Fleet, at('app'));
  const found = (name) => members[name].storage.get(Deployment, at('app'));
  const state = () => JSON.stringify(stored().status?.chart?.state);
  return Object.assign(it, {
    state,
    image: (name) => found(name)?.spec.template.spec.containers[0].image,
    ready: () => stored().status.conditions.find(({ type }) => type === 'Ready').status,
    edit: (spec) => it.storage.patch(Fleet, at('app'), { spec }),
    is: (name) => it.until(() => state()?.includes(name)),
    async pods(name, availableReplicas) {
      await it.until(() => found(name));
      const status = {
        observedGeneration: found(name).metadata.generation,
        replicas: 2,
        updatedReplicas: 2,
        availableReplicas,
      };
      members[name].storage.patch(Deployment, at('app'), { status });
    },
  });
}
const STAGING = { clusters: { env: 'staging' } };
const PROD = { clusters: { env: 'prod' } };

test.serial('a wave that is added with approval waits for one', async (t) => {
  const it = await rollout(t, [STAGING]);
  await it.pods('staging', 2);
  await it.is('promoted');
  it.edit({ waves: [STAGING, { ...PROD, approval: true }] });
  await it.pass(5000);
  t.deepEqual([it.image('prod'), it.ready()], [undefined, 'False']);
});

test.serial('a misspelt label in an edit does not delete production and say Ready', async (t) => {
  const it = await rollout(t, [STAGING, PROD]);
  await it.pods('staging', 2);
  await it.pods('prod', 2);
  await it.is('promoted');
  it.edit({ waves: [STAGING, { clusters: { env: 'prdo' } }] });
  await it.pass(5000);
  t.deepEqual([it.image('prod'), it.ready()], ['v1', 'False']);
});

test.serial('going back to the stable image is not Ready before its Pods are', async (t) => {
  const it = await rollout(t, [STAGING]);
  await it.pods('staging', 2);
  await it.is('promoted');
  it.edit({ image: 'v2' });
  await it.until(() => it.image('staging') === 'v2');
  await it.pods('staging', 0);
  it.edit({ image: 'v1' });
  await it.pass(5000);
  t.is(it.ready(), 'False');
});

test.serial('a new image during the first rollout deletes no Deployment', async (t) => {
  const it = await rollout(t, [STAGING, PROD]);
  await it.pods('staging', 2);
  await it.pods('prod', 1);
  it.edit({ image: 'v2' });
  await it.pass(5000);
  t.is(it.image('prod'), 'v1');
});

test.serial('a cluster of a later wave that is down does not roll back a healthy first wave', async (t) => {
  const it = await rollout(t, [STAGING, { ...PROD }]);
  await it.pods('staging', 2);
  await it.pods('prod', 2);
  await it.is('promoted');
  it.members.get('prod').freeze();
  await it.pass(30_000);
  it.edit({ image: 'v2', waves: [STAGING, { ...PROD, approval: true }] });
  await it.until(() => it.image('staging') === 'v2');
  await it.pods('staging', 2);
  await it.pass(1000_000);
  t.is(it.image('staging'), 'v2');
});

test.serial('Pods that die in the bake stop the rollout, in the last wave too', async (t) => {
  const it = await rollout(t, [STAGING, PROD]);
  await it.pods('staging', 2);
  await it.is('baking');
  await it.pods('staging', 0);
  await it.pass(70_000);
  t.is(it.image('prod'), undefined);
  await it.pods('staging', 2);
  await it.pods('prod', 2);
  await it.is('baking');
  await it.pods('prod', 0);
  await it.pass(1000_000);
  t.deepEqual([it.state(), it.image('staging'), it.image('prod')], ['"rolledBack"', undefined, undefined]);
});
