const keda = (kind, namespace, name, spec) => ({
  apiVersion: 'keda.sh/v1alpha1',
  kind,
  metadata: { namespace, name },
  spec,
});

export const trigger = (name?, metadata = {}, kind?) => ({
  type: 'queue',
  metadata,
  authenticationRef: name && { name, kind },
});

export const scaledObject = (namespace, triggers, target = {}, name = 'web') =>
  keda('ScaledObject', namespace, name, { scaleTargetRef: { name: 'web', ...target }, triggers });

export const scaledJob = (namespace, triggers, template, more = {}, name = 'batch') =>
  keda('ScaledJob', namespace, name, { jobTargetRef: { template }, triggers, ...more });

export const auth = (namespace, name, spec) =>
  keda(namespace ? 'TriggerAuthentication' : 'ClusterTriggerAuthentication', namespace, name, spec);

export const keyRef = (parameter, name, key) => ({ parameter, name, key });

export const template = (...containers) => ({ spec: { containers } });

/** A namespaced kind that may hold anything. */
export const openCrd = (group, kind) => ({
  apiVersion: 'apiextensions.k8s.io/v1',
  kind: 'CustomResourceDefinition',
  metadata: { name: `${kind.toLowerCase()}s.${group}` },
  spec: {
    group,
    scope: 'Namespaced',
    names: { kind, plural: `${kind.toLowerCase()}s` },
    versions: [
      {
        name: 'v1alpha1',
        served: true,
        storage: true,
        schema: { openAPIV3Schema: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true } },
      },
    ],
  },
});
