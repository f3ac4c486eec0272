import { defineResource, type ObjectOf, z } from '../../index.js';

const labelSelector = z.looseObject({
  matchLabels: z.record(z.string(), z.string()).optional(),
  matchExpressions: z
    .array(z.looseObject({ key: z.string(), operator: z.string(), values: z.array(z.string()).optional() }))
    .optional(),
});

/** access-manager's resource, with a status of Troupe's. */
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

export type SyncSecretDefinition = ObjectOf<typeof SyncSecretDefinition>;
