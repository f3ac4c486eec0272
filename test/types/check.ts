/** What a controller tells `troupe check`. */
import { ConfigMap, defineController, defineResource, z } from 'kube-troupe';

const Site = defineResource({ group: 'example.com', version: 'v1', kind: 'Site', spec: z.object({ size: z.int() }) });

export default defineController({
  name: 'site',
  for: Site,
  owns: [ConfigMap],
  setup: () => ({ names: ['a'] }),
  sync() {},
  check: {
    setup: () => ({ names: [] }),
    observe: ({ names }) => names.length,
    invariants: {
      typed: ({ metadata, spec }, { get, setup }) => spec.size > setup.names.length && !get(ConfigMap, metadata)?.data,
      // @ts-expect-error The spec has no such field.
      misspelt: ({ spec }) => spec.sise > 0,
    },
    // @ts-expect-error There is no such law.
    waive: [{ law: 'forget', reason: 'on purpose' }],
  },
});
