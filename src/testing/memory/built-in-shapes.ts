/**
 * What the server in memory knows of the built-in kinds, written as a CRD would have it: the keys of lists, the
 * defaults, and the limits that controllers most often run into. Every other field is kept unchecked.
 */
import { UNCHANGED } from '../../api/resources/crd-rules.js';
import { PRESERVE, type Shape } from '../../api/shapes/shape.js';

type Fields = Record<string, Shape>;

const open = (properties: Fields = {}, more: Shape = {}): Shape => ({ [PRESERVE]: true, properties, ...more });
const keyed = (keys: string[], items = open(), more: Shape = {}): Shape => ({
  items,
  'x-kubernetes-list-map-keys': keys,
  ...more,
});
const text = (pattern: string, maxLength: number): Shape => ({ type: 'string', pattern, maxLength });
const atomic = (shape = open()): Shape => ({ ...shape, 'x-kubernetes-map-type': 'atomic' });
const immutable = (shape: Shape): Shape => ({ ...shape, 'x-kubernetes-validations': [UNCHANGED] });
const choice = (...values: string[]): Shape => ({ enum: values, default: values[0] });
const count = (value?: number): Shape => ({ type: 'integer', minimum: 0, default: value });
const defaults = (values: Record<string, unknown>): Fields =>
  Object.fromEntries(Object.entries(values).map(([key, value]) => [key, { [PRESERVE]: true, default: value }]));

const WORD = '[a-z0-9]([-a-z0-9]*[a-z0-9])?';
const LABEL_PART = '[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?';
const DNS_LABEL = text(`^${WORD}$`, 63);
const DNS_NAME = text(`^${WORD}(\\.${WORD})*$`, 253);
const KEY = text(`^(${WORD}(\\.${WORD})*/)?${LABEL_PART}$`, 317);
const PORT: Shape = { type: 'integer', minimum: 1, maximum: 65535 };
const PROTOCOL = choice('TCP', 'UDP', 'SCTP');

const mapOf = (propertyNames: Shape, value: Shape = { type: 'string' }): Shape => ({
  propertyNames,
  additionalProperties: value,
});
const LABELS = mapOf(KEY, text(`^(${LABEL_PART})?$`, 63));
const DATA = mapOf(text('^[-._a-zA-Z0-9]+$', 253));
const SELECTOR = atomic(open({ matchLabels: LABELS }));

export function metadataShape(name: Shape = DNS_NAME): Shape {
  return open({
    name,
    labels: LABELS,
    annotations: mapOf(KEY),
    finalizers: { 'x-kubernetes-list-type': 'set' },
    ownerReferences: keyed(['uid'], atomic()),
  });
}

const PROBE = open({
  ...defaults({ timeoutSeconds: 1, periodSeconds: 10, successThreshold: 1, failureThreshold: 3 }),
  httpGet: open(defaults({ path: '/', scheme: 'HTTP' })),
});

const VALUE_FROM = open({
  configMapKeyRef: atomic(),
  secretKeyRef: atomic(),
  fieldRef: atomic(open(defaults({ apiVersion: 'v1' }))),
});

const CONTAINER = open(
  {
    name: DNS_LABEL,
    image: { type: 'string', minLength: 1 },
    imagePullPolicy: { enum: ['Always', 'IfNotPresent', 'Never'] },
    ports: keyed(
      ['containerPort', 'protocol'],
      open({ containerPort: PORT, name: text(`^${WORD}$`, 15), protocol: PROTOCOL }),
    ),
    env: keyed(['name'], open({ name: { minLength: 1 }, value: { type: 'string' }, valueFrom: VALUE_FROM })),
    volumeMounts: keyed(['mountPath']),
    livenessProbe: PROBE,
    readinessProbe: PROBE,
    startupProbe: PROBE,
    ...defaults({ resources: {}, terminationMessagePath: '/dev/termination-log', terminationMessagePolicy: 'File' }),
  },
  { required: ['name', 'image'] },
);

const FILES = open(defaults({ defaultMode: 0o644 }));
const VOLUME = open({
  name: DNS_LABEL,
  configMap: FILES,
  secret: FILES,
  projected: FILES,
  downwardAPI: FILES,
  hostPath: open(defaults({ type: '' })),
});

function podSpec(restartPolicies = ['Always']): Shape {
  const fields = {
    containers: keyed(['name'], CONTAINER),
    initContainers: keyed(['name'], CONTAINER),
    volumes: keyed(['name'], VOLUME),
    imagePullSecrets: keyed(['name'], atomic()),
    hostAliases: keyed(['ip']),
    nodeSelector: atomic(LABELS),
    restartPolicy: { enum: restartPolicies, default: 'Always' },
    dnsPolicy: choice('ClusterFirst', 'ClusterFirstWithHostNet', 'Default', 'None'),
    ...defaults({ terminationGracePeriodSeconds: 30, securityContext: {}, schedulerName: 'default-scheduler' }),
  };
  return open(fields, { required: ['containers'] });
}

const template = (restartPolicies?: string[]): Shape =>
  open({ metadata: metadataShape({}), spec: podSpec(restartPolicies) }, { required: ['spec'] });
const ANY_POLICY = ['Always', 'OnFailure', 'Never'];
const JOB_TEMPLATE = template(['OnFailure', 'Never']);

function workload(fields: Fields): Fields {
  const spec = { selector: immutable(SELECTOR), template: template(), revisionHistoryLimit: count(10), ...fields };
  return { spec: open(spec, { required: ['selector', 'template'] }) };
}

const strategy = (other: string): Shape => open({ type: choice('RollingUpdate', other) }, { default: {} });
const RBAC_NAME = { metadata: metadataShape({ pattern: '^[^/%]+$' }) };
const BINDING = { ...RBAC_NAME, roleRef: immutable(atomic(open(defaults({ apiGroup: 'rbac.authorization.k8s.io' })))) };

/** By `kindId`. */
const FIELDS: Record<string, Fields> = {
  ' ConfigMap': { data: DATA, binaryData: DATA },
  ' Secret': { data: DATA, type: immutable({ default: 'Opaque' }) },
  ' Namespace': { metadata: metadataShape(DNS_LABEL) },
  ' Pod': { spec: podSpec(ANY_POLICY) },
  ' PodTemplate': { template: template(ANY_POLICY) },
  ' ServiceAccount': { secrets: keyed(['name'], atomic()) },
  ' PersistentVolumeClaim': { spec: open(defaults({ volumeMode: 'Filesystem' }), { required: ['accessModes'] }) },
  ' Service': {
    metadata: metadataShape(text('^[a-z]([-a-z0-9]*[a-z0-9])?$', 63)),
    spec: open({
      type: choice('ClusterIP', 'NodePort', 'LoadBalancer', 'ExternalName'),
      sessionAffinity: choice('None', 'ClientIP'),
      selector: atomic(LABELS),
      ports: keyed(
        ['port', 'protocol'],
        open({ name: DNS_LABEL, port: PORT, protocol: PROTOCOL }, { required: ['port'] }),
      ),
    }),
  },
  'apps Deployment': workload({
    replicas: count(1),
    progressDeadlineSeconds: count(600),
    strategy: strategy('Recreate'),
  }),
  'apps DaemonSet': workload({ updateStrategy: strategy('OnDelete') }),
  'apps ReplicaSet': workload({ replicas: count(1), revisionHistoryLimit: count() }),
  'apps StatefulSet': {
    metadata: metadataShape(DNS_LABEL),
    ...workload({
      replicas: count(1),
      podManagementPolicy: choice('OrderedReady', 'Parallel'),
      updateStrategy: open(
        { type: choice('RollingUpdate', 'OnDelete') },
        { default: { rollingUpdate: { partition: 0 } } },
      ),
      ...defaults({ persistentVolumeClaimRetentionPolicy: { whenDeleted: 'Retain', whenScaled: 'Retain' } }),
    }),
  },
  'batch Job': {
    metadata: metadataShape({ ...DNS_NAME, maxLength: 63 }),
    spec: open({
      template: immutable(JOB_TEMPLATE),
      selector: SELECTOR,
      parallelism: count(1),
      backoffLimit: count(6),
      ...defaults({ completionMode: 'NonIndexed', suspend: false }),
    }),
  },
  'batch CronJob': {
    metadata: metadataShape({ ...DNS_NAME, maxLength: 52 }),
    spec: open({
      schedule: { pattern: '^(@.+|\\S+(\\s+\\S+){4})$' },
      concurrencyPolicy: choice('Allow', 'Forbid', 'Replace'),
      jobTemplate: open({ metadata: { ...metadataShape({}), default: {} }, spec: open({ template: JOB_TEMPLATE }) }),
      ...defaults({ suspend: false, successfulJobsHistoryLimit: 3, failedJobsHistoryLimit: 1 }),
    }),
  },
  'policy PodDisruptionBudget': { spec: open({ selector: SELECTOR }) },
  'rbac.authorization.k8s.io Role': RBAC_NAME,
  'rbac.authorization.k8s.io ClusterRole': RBAC_NAME,
  'rbac.authorization.k8s.io RoleBinding': BINDING,
  'rbac.authorization.k8s.io ClusterRoleBinding': BINDING,
};

export function builtInShape(id: string): Shape {
  return open({ metadata: metadataShape(), status: open({ conditions: keyed(['type']) }), ...FIELDS[id] });
}
