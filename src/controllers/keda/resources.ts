import { defineResource, type ObjectOf, z } from '../../index.js';

const text = z.string().optional();
const sourceRef = z.looseObject({ name: text, optional: z.boolean().optional() });
const keyRef = sourceRef.extend({ key: z.string() });

const container = z.looseObject({
  name: text,
  envFrom: z
    .array(z.looseObject({ prefix: z.string(), configMapRef: sourceRef, secretRef: sourceRef }).partial())
    .optional(),
  env: z
    .array(
      z.looseObject({
        name: z.string(),
        value: text,
        valueFrom: z.looseObject({ configMapKeyRef: keyRef, secretKeyRef: keyRef }).partial().optional(),
      }),
    )
    .optional(),
});

/** The parts of a pod template that decide what a trigger gets. */
export const podTemplate = z.looseObject({
  metadata: z.looseObject({ annotations: z.record(z.string(), z.string()).optional() }).optional(),
  spec: z
    .looseObject({ serviceAccountName: text, serviceAccount: text, containers: z.array(container).optional() })
    .optional(),
});

const trigger = z.looseObject({
  type: z.string(),
  name: text,
  metadata: z.record(z.string(), z.string()).optional(),
  authenticationRef: z
    .looseObject({
      name: z.string(),
      kind: z.enum(['TriggerAuthentication', 'ClusterTriggerAuthentication']).optional(),
    })
    .optional(),
});

const vault = z.looseObject({
  address: z.string(),
  authentication: z.string(),
  namespace: text,
  mount: text,
  role: text,
  credential: z.looseObject({ token: text, serviceAccount: text, serviceAccountName: text }).optional(),
  secrets: z.array(z.looseObject({ parameter: z.string(), path: z.string(), key: z.string(), type: text })),
});

const targetRefs = z.array(z.looseObject({ parameter: z.string(), name: z.string(), key: z.string() }));

export const authentication = z
  .looseObject({
    podIdentity: z.looseObject({ provider: z.string() }),
    env: z.array(z.looseObject({ parameter: z.string(), name: z.string(), containerName: text })),
    configMapTargetRef: targetRefs,
    secretTargetRef: targetRefs,
    hashiCorpVault: vault,
  })
  .partial();

const keda = { group: 'keda.sh', version: 'v1alpha1' } as const;

export const ScaledObject = defineResource({
  ...keda,
  kind: 'ScaledObject',
  shortNames: ['so'],
  spec: z.looseObject({
    scaleTargetRef: z.looseObject({ name: z.string(), apiVersion: text, kind: text, envSourceContainerName: text }),
    triggers: z.array(trigger),
  }),
});

export const ScaledJob = defineResource({
  ...keda,
  kind: 'ScaledJob',
  shortNames: ['sj'],
  spec: z
    .looseObject({
      jobTargetRef: z.looseObject({ template: podTemplate }),
      envSourceContainerName: text,
      triggers: z.array(trigger),
    })
    .optional(),
});

export const TriggerAuthentication = defineResource({
  ...keda,
  kind: 'TriggerAuthentication',
  shortNames: ['ta', 'triggerauth'],
  spec: authentication,
});

export const ClusterTriggerAuthentication = defineResource({
  ...keda,
  kind: 'ClusterTriggerAuthentication',
  namespaced: false,
  shortNames: ['cta', 'clustertriggerauth'],
  spec: authentication,
});

export type ScaledObject = ObjectOf<typeof ScaledObject>;
export type ScaledJob = ObjectOf<typeof ScaledJob>;
export type TriggerAuthentication = ObjectOf<typeof TriggerAuthentication>;
export type ClusterTriggerAuthentication = ObjectOf<typeof ClusterTriggerAuthentication>;
export type Container = z.output<typeof container>;
export type PodTemplate = z.output<typeof podTemplate>;
export type Trigger = z.output<typeof trigger>;
export type VaultSource = z.output<typeof vault>;
