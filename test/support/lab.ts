import { Lab } from '../fixtures/lab.js';

export const LAB = new URL(import.meta.resolve('../fixtures/lab.js'));
const CONTROLLERS = { finalize: 'finalizing' };

export const configMap = (name, data = {}, namespace?) => ({
  apiVersion: 'v1',
  kind: 'ConfigMap',
  metadata: { name, namespace },
  data,
});

/** One Lab object, by default in a namespace of its own. */
export async function startLab(cluster, spec, { name = 'lab', namespace = '', metadata = {}, group = 'troupe' } = {}) {
  namespace ||= await cluster.namespace();
  const controller = CONTROLLERS[spec.does] ?? 'lab';
  const it = {
    namespace,
    ref: { name, namespace },
    async set(next) {
      const object = {
        apiVersion: Lab.apiVersion,
        kind: 'Lab',
        metadata: { name, namespace, ...metadata },
        spec: next,
      };
      it.ref = (await cluster.apply(object)).metadata;
      return it;
    },
    reaches: (state, options = {}) => cluster.waitForState(controller, it.ref, state, { group, ...options }),
    poke: () => cluster.poke(controller, it.ref, { group }),
    read: () => cluster.get(Lab, it.ref),
    get: (kind, child) => cluster.get(kind, { name: child, namespace }),
    states: (match = {}) => cluster.statuses({ controller, namespace, name, ...match }, { group }),
    writes: (match = {}) => cluster.writes({ namespace, ...match }),
  };
  return it.set(spec);
}
