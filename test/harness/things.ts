/** One kind and a few shortcuts, for tests that each bring a controller of their own. */
import { World } from './world.js';
import { defineController, defineResource, z } from '../../src/index.js';

export const Thing = defineResource({
  group: 'harness.troupe.dev',
  version: 'v1',
  kind: 'Thing',
  spec: z.looseObject({}),
  status: z.looseObject({}),
});

export const at = (name) => ({ name, namespace: 'home' });
export const manifest = ({ apiVersion, kind }, name, { metadata = {}, ...body } = {}) => ({
  apiVersion,
  kind,
  metadata: { ...at(name), ...metadata },
  ...body,
});
export const sleep = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));
export const controller = (spec) => defineController({ name: 'thing', for: Thing, effects: 'kubernetes', ...spec });

/** A world with no replica yet, which ends with the test. */
export async function emptyScene(t, kinds = [], options = {}) {
  const world = await World.create({ ...options, kinds: [Thing, ...kinds] });
  t.teardown(() => world.stop());
  const states = (name, who = 'thing') => world.statuses.filter((it) => it.name === name && it.controller === who);
  return Object.assign(world, {
    put: (kind, name, body?) => world.storage.set(manifest(kind, name, body)),
    thing: (name, spec = {}, metadata = {}) => world.storage.set(manifest(Thing, name, { spec, metadata })),
    states,
    runs: (name) => states(name).filter(({ state, previous }) => state === 'syncing' && previous !== state).length,
    /** Waits for the next status message of this state, and reason if one is given. */
    reaches(name, state, reason?) {
      const from = states(name).length;
      const isIt = (it) => it.state === state && (reason ?? it.reason) === it.reason;
      return world.until(() => states(name).slice(from).find(isIt));
    },
    condition: (name, type = 'Ready') =>
      world.storage.get(Thing, at(name)).status?.conditions?.find((it) => it.type === type),
    logged: (pattern) => world.logs.filter(({ message }) => pattern.test(message)),
  });
}

/** The same, with one replica that runs this controller. */
export async function scene(t, spec, kinds = []) {
  const it = await emptyScene(t, kinds);
  await it.start(controller(spec));
  return it;
}
