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

/**
 * KEDA's kind `ScaledObject`, in `keda.sh/v1alpha1`. It names a workload, and the triggers by which KEDA scales it.
 *
 * @example
 * ```ts
 * import { createReader } from 'kube-troupe';
 * import { ScaledObject } from 'kube-troupe/scaled-object';
 *
 * const reader = await createReader();
 * const all = await reader.list(ScaledObject).finally(() => reader.close());
 * ```
 * @category Kinds
 */
export const ScaledObject = defineResource({
  ...keda,
  kind: 'ScaledObject',
  shortNames: ['so'],
  spec: z.looseObject({
    scaleTargetRef: z.looseObject({ name: z.string(), apiVersion: text, kind: text, envSourceContainerName: text }),
    triggers: z.array(trigger),
  }),
});

/**
 * KEDA's kind `ScaledJob`, in `keda.sh/v1alpha1`. It has a Job's template, and the triggers by which KEDA starts Jobs.
 *
 * @example
 * ```ts
 * import { createReader } from 'kube-troupe';
 * import { ScaledJob } from 'kube-troupe/scaled-job';
 *
 * const reader = await createReader();
 * const all = await reader.list(ScaledJob).finally(() => reader.close());
 * ```
 * @category Kinds
 */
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

/**
 * KEDA's kind `TriggerAuthentication`, in `keda.sh/v1alpha1`. It says where the credentials of a trigger in its
 * namespace come from.
 *
 * @example
 * ```ts
 * import { createReader } from 'kube-troupe';
 * import { TriggerAuthentication } from 'kube-troupe/scaled-object';
 *
 * const reader = await createReader();
 * const all = await reader.list(TriggerAuthentication).finally(() => reader.close());
 * ```
 * @category Kinds
 */
export const TriggerAuthentication = defineResource({
  ...keda,
  kind: 'TriggerAuthentication',
  shortNames: ['ta', 'triggerauth'],
  spec: authentication,
});

/**
 * KEDA's cluster-scoped kind `ClusterTriggerAuthentication`, in `keda.sh/v1alpha1`. It says where the credentials of a
 * trigger in any namespace come from.
 *
 * @example
 * ```ts
 * import { createReader } from 'kube-troupe';
 * import { ClusterTriggerAuthentication } from 'kube-troupe/scaled-object';
 *
 * const reader = await createReader();
 * const all = await reader.list(ClusterTriggerAuthentication).finally(() => reader.close());
 * ```
 * @category Kinds
 */
export const ClusterTriggerAuthentication = defineResource({
  ...keda,
  kind: 'ClusterTriggerAuthentication',
  namespaced: false,
  shortNames: ['cta', 'clustertriggerauth'],
  spec: authentication,
});

/**
 * A stored ScaledObject. The type names only the fields that Troupe reads.
 *
 * @example
 * ```ts
 * import type { ScaledObject } from 'kube-troupe/scaled-object';
 *
 * const targetOf = ({ spec }: ScaledObject) => spec.scaleTargetRef.name;
 * ```
 * @category Kinds
 */
export type ScaledObject = ObjectOf<typeof ScaledObject>;

/**
 * A stored ScaledJob. The type names only the fields that Troupe reads.
 *
 * @example
 * ```ts
 * import type { ScaledJob } from 'kube-troupe/scaled-job';
 *
 * const triggersOf = ({ spec }: ScaledJob) => spec?.triggers.map(({ type }) => type);
 * ```
 * @category Kinds
 */
export type ScaledJob = ObjectOf<typeof ScaledJob>;

/**
 * A stored TriggerAuthentication. The type names only the fields that Troupe reads.
 *
 * @example
 * ```ts
 * import type { TriggerAuthentication } from 'kube-troupe/scaled-object';
 *
 * const secretsOf = ({ spec }: TriggerAuthentication) => spec.secretTargetRef?.map(({ name }) => name);
 * ```
 * @category Kinds
 */
export type TriggerAuthentication = ObjectOf<typeof TriggerAuthentication>;

/**
 * A stored ClusterTriggerAuthentication. The type names only the fields that Troupe reads.
 *
 * @example
 * ```ts
 * import type { ClusterTriggerAuthentication } from 'kube-troupe/scaled-object';
 *
 * const vaultOf = ({ spec }: ClusterTriggerAuthentication) => spec.hashiCorpVault?.address;
 * ```
 * @category Kinds
 */
export type ClusterTriggerAuthentication = ObjectOf<typeof ClusterTriggerAuthentication>;
export type Container = z.output<typeof container>;
export type PodTemplate = z.output<typeof podTemplate>;
export type Trigger = z.output<typeof trigger>;
export type VaultSource = z.output<typeof vault>;
