/** A world with a service outside it. */
import { at, controller, emptyScene, Thing } from './things.js';
import { defineExternal } from '../../src/index.js';
import { networkDriver } from '../fixtures/network-driver.js';
import { Cloud } from '../support/cloud.js';

export const [POLL, GRACE] = [10_000, 3000];
export const RECORD = 'troupe.dev/things-thing';
/** The looks that follow a change have ended by then. */
export const QUIET = 3 * POLL;

export const once = (verb, fault) => {
  let left = 1;
  return (call) => (call.verb === verb && left-- > 0 ? fault : undefined);
};
export const forgetIn = ({ message }) => Object.fromEntries([/troupe.dev\/forget=\w+/.exec(message)[0].split('=')]);

/** `driver` gives what differs from the usual one. `spec` is given the kind, and gives what differs in the controller. */
export async function cloudScene(t, { driver = (_ask) => ({}), spec = (_kind) => ({}), start = true, ...world } = {}) {
  const it = await emptyScene(t, [], world);
  const cloud = new Cloud();
  const hooks = { before: (_call) => undefined, after: (_call) => undefined };

  function boot() {
    // It stops working when its process crashes.
    const delay = it.network.delay();
    const { ask, driver: usual } = networkDriver(async (call, signal) => {
      hooks.before(call);
      await delay();
      const reply = cloud.handle(call);
      const { fault } = cloud.log.at(-1);
      hooks.after(call);
      await delay();
      if (fault === 'hangs')
        await new Promise((_, reject) => signal.addEventListener('abort', () => reject(signal.reason)));
      return reply ?? Promise.reject(new Error('the connection was lost'));
    });
    const Network = defineExternal({ ...usual, poll: POLL, grace: GRACE, ...driver(ask) });
    async function sync({ metadata, spec: { size = 1, tag = metadata.name } }, ctx) {
      ctx.setStatus({ id: (await ctx.manage(Network, 'main', { size, tag })).id });
    }
    return it.start(controller({ effects: undefined, owns: [Network], sync, ...spec(Network) }));
  }

  const stored = (name) => it.storage.get(Thing, at(name));
  const scene = Object.assign(it, {
    cloud,
    hooks,
    boot,
    stored,
    async restart() {
      it.crash();
      await it.clock.restart(7);
      return boot();
    },
    edit: (name, patch) => it.storage.patch(Thing, at(name), patch),
    annotate: (name, annotations) => it.storage.patch(Thing, at(name), { metadata: { annotations } }),
    /** Waits until the object's status is about its present spec, and has this reason. */
    async says(name, reason = 'Synced', limit = 120_000) {
      const isSo = () => {
        const ready = it.condition(name);
        return ready?.reason === reason && ready.observedGeneration === stored(name).metadata.generation && ready;
      };
      return it.until(isSo, limit);
    },
    async removes(name) {
      it.storage.delete(Thing, at(name));
      await it.until(() => !stored(name));
    },
    changes: () =>
      cloud.log.filter(({ verb }) => /^(create|update|delete)$/.test(verb)).map(({ verb, id }) => `${verb} ${id}`),
  });
  if (start) await boot();
  return scene;
}

export async function settled(t, options = {}, spec = {}) {
  const it = await cloudScene(t, options);
  it.thing('a', spec);
  await it.says('a');
  await it.pass(QUIET);
  return it;
}
