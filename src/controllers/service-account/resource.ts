import { defineResource, type ObjectOf, z } from '../../index.js';

/**
 * KubeSphere's own kind `ServiceAccount`, in `kubesphere.io/v1alpha1`. Its `secrets` list the Secrets with its token.
 *
 * @example
 * ```ts
 * import { createReader } from 'kube-troupe';
 * import { KubeSphereServiceAccount } from 'kube-troupe/service-account';
 *
 * const reader = await createReader();
 * const all = await reader.list(KubeSphereServiceAccount).finally(() => reader.close());
 * ```
 * @category Kinds
 */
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

/**
 * A stored KubeSphere ServiceAccount.
 *
 * @example
 * ```ts
 * import type { KubeSphereServiceAccount } from 'kube-troupe/service-account';
 *
 * const tokenSecretOf = ({ secrets }: KubeSphereServiceAccount) => secrets?.[0]?.name;
 * ```
 * @category Kinds
 */
export type KubeSphereServiceAccount = ObjectOf<typeof KubeSphereServiceAccount>;
