import { defineResource, type ObjectOf, z } from '../../index.js';

export const KubeSphereServiceAccount = defineResource({
  group: 'kubesphere.io',
  version: 'v1alpha1',
  kind: 'ServiceAccount',
  fields: {
    secrets: z.array(z.looseObject({ name: z.string().optional(), namespace: z.string().optional() })).optional(),
  },
  preserveUnknownFields: true,
  columns: [{ name: 'Secret', type: 'string', jsonPath: '.secrets[0].name' }],
});

export type KubeSphereServiceAccount = ObjectOf<typeof KubeSphereServiceAccount>;
