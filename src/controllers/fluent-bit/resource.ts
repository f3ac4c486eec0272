import { defineResource, type ObjectOf, type Pod, z } from '../../index.js';

export type PodSpec = NonNullable<Pod['spec']>;
export type Container = PodSpec['containers'][number];
export type Volume = NonNullable<PodSpec['volumes']>[number];
export type Mount = NonNullable<Container['volumeMounts']>[number];
export type Port = NonNullable<Container['ports']>[number];
export type Variable = NonNullable<Container['env']>[number];

/** An object that goes into the DaemonSet as it is. The API server checks it there, so only `shape` is checked here. */
function passed<T>(shape: z.ZodRawShape = {}): z.ZodType<NonNullable<T>> {
  return z.looseObject(shape) as unknown as z.ZodType<NonNullable<T>>;
}

/** The original CRD lets this be left out, so this one does too; an object without it waits. */
function needed<T>(schema: z.ZodType<T>): z.ZodType<T> {
  return schema.optional().pipe(z.custom<T>(Boolean, 'is required'));
}

const strings = z.array(z.string());
const stringMap = z.record(z.string(), z.string());
const named = { name: z.string() };
const portNumber = z.int().refine((port) => port >= 0 && port <= 65535, 'must be a port number, at most 65535');

const service = z.looseObject({ ...named, labels: stringMap, annotations: stringMap }).partial();

const optional = z.object({
  affinity: passed<PodSpec['affinity']>(),
  annotations: stringMap,
  args: strings,
  command: strings,
  containerLogRealPath: z.string(),
  containerSecurityContext: passed<Container['securityContext']>(),
  disableLogVolumes: z.boolean(),
  disableService: z.boolean(),
  dnsPolicy: z.string(),
  envVars: z.array(passed<Variable>(named)),
  hostAliases: z.array(z.looseObject({ ip: z.string(), hostnames: strings.optional() })),
  hostNetwork: z.boolean(),
  imagePullPolicy: z.string(),
  imagePullSecrets: z.array(z.looseObject(named).partial()),
  initContainers: z.array(passed<Container>({ ...named, env: z.array(passed<Variable>(named)).optional() })),
  internalMountPropagation: z.enum(['None', 'HostToContainer', 'Bidirectional']),
  labels: stringMap,
  livenessProbe: passed<Container['livenessProbe']>(),
  metricsPort: portNumber,
  nodeSelector: stringMap,
  ports: z.array(
    passed<Port>({ containerPort: portNumber, name: z.string().optional(), protocol: z.string().optional() }),
  ),
  positionDB: passed<Omit<Volume, 'name'>>(),
  priorityClassName: z.string(),
  rbacRules: z.array(
    z
      .looseObject({ apiGroups: strings, resources: strings, resourceNames: strings, nonResourceURLs: strings })
      .partial()
      .extend({ verbs: strings }),
  ),
  readinessProbe: passed<Container['readinessProbe']>(),
  resources: passed<Container['resources']>(),
  runtimeClassName: z.string(),
  schedulerName: z.string(),
  secrets: strings,
  securityContext: passed<PodSpec['securityContext']>(),
  service,
  serviceAccountAnnotations: stringMap,
  terminationGracePeriodSeconds: z.int(),
  tolerations: z.array(passed<NonNullable<PodSpec['tolerations']>[number]>()),
  volumes: z.array(passed<Volume>(named)),
  volumesMounts: z.array(passed<Mount>({ ...named, mountPath: z.string() })),
});

const spec = z.looseObject({
  image: needed(z.string()),
  fluentBitConfigName: needed(z.string()),
  ...optional.partial().shape,
});

/**
 * The kind `FluentBit` of fluent-operator, in `fluentbit.fluent.io/v1alpha2`. Its spec must have `image` and
 * `fluentBitConfigName`.
 *
 * @example
 * ```ts
 * import { createReader } from 'kube-troupe';
 * import { FluentBit } from 'kube-troupe/fluent-bit';
 *
 * const reader = await createReader();
 * const all = await reader.list(FluentBit).finally(() => reader.close());
 * ```
 * @category Kinds
 */
export const FluentBit = defineResource({
  group: 'fluentbit.fluent.io',
  version: 'v1alpha2',
  kind: 'FluentBit',
  shortNames: ['fb'],
  spec: needed(spec),
});

/**
 * A stored FluentBit.
 *
 * @example
 * ```ts
 * import type { FluentBit } from 'kube-troupe/fluent-bit';
 *
 * const imageOf = ({ spec }: FluentBit) => spec.image;
 * ```
 * @category Kinds
 */
export type FluentBit = ObjectOf<typeof FluentBit>;

/** The CRD stores any field, so that fluent-operator's objects apply. What is `passed` on, the API server checks. */
export function unsupportedFields(given: FluentBit['spec']): string[] {
  const beyond = ({ shape }: z.ZodObject, value: object, path: string): string[] =>
    Object.keys(value).flatMap((key) => (Object.hasOwn(shape, key) ? [] : `${path}.${key}`));
  return [...beyond(spec, given, 'spec'), ...beyond(service, given.service ?? {}, 'spec.service')];
}
