import { defineResource, type ObjectOf, z } from '../../index.js';

const labelSelector = z.looseObject({
  matchLabels: z.record(z.string(), z.string()).optional(),
  matchExpressions: z
    .array(z.looseObject({ key: z.string(), operator: z.string(), values: z.array(z.string()).optional() }))
    .optional(),
});

/**
 * The cluster-scoped kind `SyncSecretDefinition` of access-manager, in `access-manager.io/v1beta1`, with a status of
 * Troupe's. It names a Secret, and the namespaces that get a copy of it.
 *
 * @example
 * ```ts
 * import { createReader } from 'kube-troupe';
 * import { SyncSecretDefinition } from 'kube-troupe/secret-sync';
 *
 * const reader = await createReader();
 * const all = await reader.list(SyncSecretDefinition).finally(() => reader.close());
 * ```
 * @category Kinds
 */
export const SyncSecretDefinition = defineResource({
  group: 'access-manager.io',
  version: 'v1beta1',
  kind: 'SyncSecretDefinition',
  namespaced: false,
  spec: z.looseObject({
    paused: z.boolean().default(false).describe('Leaves every copy as it is.'),
    source: z.looseObject({ name: z.string(), namespace: z.string() }).describe('The Secret to copy.'),
    targets: z
      .array(
        z.looseObject({
          namespace: z.looseObject({ name: z.string() }).optional(),
          namespaceSelector: labelSelector.optional(),
        }),
      )
      .describe('The namespaces that get a copy. Within one target, a selector wins over a name.'),
  }),
  status: z.object({
    targets: z.int().describe('Namespaces that should have a copy.'),
    copies: z.int().describe('Those that have one.'),
    clashes: z.array(z.string()).describe("The first namespaces in which the name belongs to someone else's Secret."),
    missingNamespaces: z.array(z.string()).describe('The first named namespaces that do not exist.'),
  }),
  columns: [
    { name: 'Copies', type: 'integer', jsonPath: '.status.copies' },
    { name: 'Targets', type: 'integer', jsonPath: '.status.targets' },
  ],
});

/**
 * A stored SyncSecretDefinition.
 *
 * @example
 * ```ts
 * import type { SyncSecretDefinition } from 'kube-troupe/secret-sync';
 *
 * const copiesOf = ({ status }: SyncSecretDefinition) => status?.copies ?? 0;
 * ```
 * @category Kinds
 */
export type SyncSecretDefinition = ObjectOf<typeof SyncSecretDefinition>;
