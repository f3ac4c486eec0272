/** A home with member clusters, and a controller that spreads a ConfigMap over those that a Thing selects. */
import { registrationOf } from '../../src/testing/memory/members.js';
import { ConfigMap, Secret } from '../../src/index.js';
import { at, controller, emptyScene, manifest, Thing } from './things.js';

export const RECORD = 'troupe.dev/clusters-thing';

export async function spread({ metadata, spec }, ctx) {
  const child = manifest(ConfigMap, metadata.name, { data: { value: spec.value ?? 'one' } });
  await ctx.eachCluster({ selector: { matchLabels: spec.labels } }, (cluster) => cluster.apply(child));
  if (spec.prunes !== false) ctx.prune();
}

/** `eu` and `us` have the label `region`. */
export async function fleetScene(t, spec = {}, options = {}) {
  const it = await emptyScene(t, [], options);
  const [eu, us] = ['eu', 'us'].map((region) => it.member(region, { region }));
  const definition = controller({ clusters: { owns: [ConfigMap, Secret], reads: [Secret] }, sync: spread, ...spec });
  await it.start(definition);
  const stored = (name) => it.storage.get(Thing, at(name));
  const registration = (name) => registrationOf(name).metadata;
  return Object.assign(it, {
    eu,
    us,
    definition,
    stored,
    edit: (name, spec) => it.storage.patch(Thing, at(name), { spec }),
    relabel: (name, labels) => it.storage.patch(Secret, registration(name), { metadata: { labels } }),
    unregister: (name) => it.storage.delete(Secret, registration(name)),
    /** The clusters that have this child, with its value. */
    values: (name) =>
      Object.fromEntries(
        [...it.members].flatMap(([cluster, { storage }]) => {
          const found = storage.get(ConfigMap, at(name));
          return found ? [[cluster, found.data.value]] : [];
        }),
      ),
    recorded: (name) => Object.keys(JSON.parse(stored(name).metadata.annotations?.[RECORD] ?? '{}')),
    /** Waits until `Ready` gives this reason for the present spec, and the run has ended. */
    says: (name, reason) =>
      it.until(() => {
        const ready = it.condition(name);
        const rests = it.actors().every(({ key, run }) => key !== `home/${name}` || !run);
        return (
          rests && ready?.reason === reason && ready.observedGeneration === stored(name).metadata.generation && ready
        );
      }),
    remove(name, finalizer?) {
      it.storage.delete(Thing, at(name), finalizer);
      return it.until(() => !stored(name)?.metadata.finalizers.includes('troupe.dev/thing'));
    },
  });
}
