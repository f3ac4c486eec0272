/** The defaults and the checks of built-in kinds that depend on more than one field, and so fit no shape. */
import { fieldShape, isMap, own, type Shape } from '../../api/shapes/shape.js';
import type { KubeObject, LabelSelector } from '../../api/types.js';
import { kindId } from '../../kube/cache/cache.js';
import { same } from '../../kube/objects/compare.js';
import { matches } from '../../kube/objects/selector.js';
import type { Cause } from './validation.js';

interface Container {
  image?: string;
  imagePullPolicy?: string;
  volumeMounts?: { name: string }[];
}

export interface PodSpec {
  containers?: Container[];
  initContainers?: Container[];
  volumes?: { name: string }[];
}

interface Strategy {
  type?: string;
  rollingUpdate?: object;
}

/** Each kind has some of these. */
interface Spec extends PodSpec {
  template?: { metadata?: { labels?: Record<string, string> }; spec?: PodSpec };
  jobTemplate?: { spec?: Spec };
  selector?: LabelSelector;
  strategy?: Strategy;
  updateStrategy?: Strategy;
  volumeClaimTemplates?: { metadata?: { name?: string } }[];
  type?: string;
  clusterIP?: string;
  ports?: { name?: string; port?: number; targetPort?: unknown; nodePort?: number }[];
  finalizers?: string[];
  [field: string]: unknown;
}

type BuiltIn = KubeObject & { spec?: Spec; status?: object; immutable?: boolean };

const WITH_STATUS = /^(apps (?!ControllerRevision)|batch | (Pod|Service|PersistentVolumeClaim|Namespace)$)/;

export function podSpecOf({ kind, spec }: BuiltIn): PodSpec | undefined {
  return kind === 'Pod' ? spec : (spec?.jobTemplate?.spec ?? spec)?.template?.spec;
}

export function containersOf(object: KubeObject): Container[] {
  const { initContainers, containers } = podSpecOf(object) ?? {};
  return [initContainers, containers].flatMap((list) => (Array.isArray(list) ? list.filter(isMap) : []));
}

/** Go does not write an empty list, nor an empty map of texts. */
export function withoutEmpties(value: unknown, shape: Shape | undefined): unknown {
  if (Array.isArray(value)) return value.map((item) => withoutEmpties(item, shape?.items));
  if (!isMap(value)) return value;
  const kept: Record<string, unknown> = {};
  for (const [key, item] of Object.entries(value)) {
    const inner = fieldShape(shape, key);
    const isList = Array.isArray(item) || (isMap(item) && inner?.additionalProperties);
    if (item !== null && !(isList && !Object.keys(item).length)) kept[key] = withoutEmpties(item, inner);
  }
  return kept;
}

function fillService({ spec }: BuiltIn, before: BuiltIn | undefined, serial: number): void {
  if (!spec || spec.type === 'ExternalName') return;
  spec.clusterIP ||= before?.spec?.clusterIP ?? `10.96.${(serial >> 8) % 256}.${serial % 256}`;
  Object.assign(spec, { clusterIPs: [spec.clusterIP], ...(!spec.ipFamilies && { ipFamilies: ['IPv4'] }) });
  spec.ipFamilyPolicy ??= 'SingleStack';
  spec.internalTrafficPolicy ??= 'Cluster';
  if (spec.type !== 'ClusterIP') spec.externalTrafficPolicy ??= 'Cluster';
  else delete spec.externalTrafficPolicy;
  spec.ports?.forEach((port, at) => {
    const held = before?.spec?.ports?.[at]?.nodePort;
    port.targetPort ||= port.port;
    if (spec.type !== 'ClusterIP') port.nodePort ||= held ?? 30_000 + ((serial * 8 + at) % 2768);
    else if (port.nodePort === held) delete port.nodePort;
  });
}

function fillRollingUpdate(strategy: Strategy | undefined, values: object): void {
  if (strategy?.type === 'RollingUpdate') strategy.rollingUpdate = { ...values, ...strategy.rollingUpdate };
}

const FILLERS: Record<string, (object: BuiltIn, before: BuiltIn | undefined, serial: number) => void> = {
  ' Service': fillService,
  ' Namespace'(object, before) {
    object.metadata.labels = { ...object.metadata.labels, 'kubernetes.io/metadata.name': object.metadata.name };
    if (!before) Object.assign(object, { spec: { finalizers: ['kubernetes'] }, status: { phase: 'Active' } });
  },
  'apps Deployment': ({ spec }) => fillRollingUpdate(spec?.strategy, { maxSurge: '25%', maxUnavailable: '25%' }),
  'apps DaemonSet': ({ spec }) => fillRollingUpdate(spec?.updateStrategy, { maxSurge: 0, maxUnavailable: 1 }),
};

/** Changes the object in place. `serial` is a number that no other write has, from which addresses are made. */
export function fillIn(object: BuiltIn, before: BuiltIn | undefined, serial: number): void {
  for (const container of containersOf(object))
    container.imagePullPolicy ||= /@|:(?!latest$)[^/]+$/.test(container.image ?? '') ? 'IfNotPresent' : 'Always';
  if (WITH_STATUS.test(kindId(object))) object.status ??= {};
  FILLERS[kindId(object)]?.(object, before, serial);
}

/** The fields of a spec that cannot change, even by being added or removed. */
const FIXED: Record<string, string[]> = {
  ' PersistentVolumeClaim': ['accessModes', 'resources', 'selector', 'storageClassName', 'volumeMode'],
  'apps StatefulSet': ['podManagementPolicy', 'serviceName', 'volumeClaimTemplates'],
};

function* faultsOf(object: BuiltIn, before: BuiltIn | undefined): Generator<[field: string, message: string]> {
  const { spec = {}, kind, apiVersion } = object;
  for (const field of before ? (FIXED[kindId(object)] ?? []) : [])
    if (!same(spec[field], before!.spec?.[field])) yield [`spec.${field}`, 'is immutable'];
  for (const field of before?.immutable ? ['data', 'binaryData', 'immutable'] : [])
    if (!same(own(object, field), own(before, field))) yield [field, 'is immutable when `immutable` is set'];
  if (before && same(spec, before.spec)) return;
  if (apiVersion === 'apps/v1' && spec.selector && !matches(spec.selector, spec.template?.metadata?.labels))
    yield ['spec.template.metadata.labels', '`selector` does not match template `labels`'];
  if (spec.strategy?.type === 'Recreate' && spec.strategy.rollingUpdate)
    yield ['spec.strategy.rollingUpdate', "may not be specified when strategy `type` is 'Recreate'"];
  const claims = spec.volumeClaimTemplates?.map(({ metadata }) => metadata) ?? [];
  const volumes = [...(podSpecOf(object)?.volumes ?? []), ...claims].map((it) => it?.name);
  for (const { name } of containersOf(object).flatMap(({ volumeMounts = [] }) => volumeMounts))
    if (!volumes.includes(name)) yield ['volumeMounts', `Not found: "${name}"`];
  if (kind !== 'Service') return;
  const { ports = [], type, clusterIP } = spec;
  if (!ports.length && type !== 'ExternalName' && clusterIP !== 'None') yield ['spec.ports', 'Required value'];
  if (ports.length > 1 && ports.some(({ name }) => !name)) yield ['spec.ports[].name', 'Required value'];
  if (clusterIP && before?.spec?.clusterIP && clusterIP !== before.spec.clusterIP)
    yield ['spec.clusterIP', 'may not change once set'];
}

export function builtInCauses(object: KubeObject, before: KubeObject | undefined): Cause[] {
  return [...faultsOf(object, before)].map(([field, message]) => ({ field, message }));
}
