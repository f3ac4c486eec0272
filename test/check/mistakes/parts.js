/** What the small controllers are made of. */
import { createHash } from 'node:crypto';
import {
  ConfigMap,
  defineController,
  defineExternal,
  defineResource,
  Deployment,
  legalName,
  Secret,
  z,
} from 'kube-troupe';

export const digest = (value) => createHash('sha256').update(JSON.stringify(value)).digest('hex').slice(0, 10);

/** A controller for a kind `App`, in a group of its own so that many can share a server. */
export function operator(group, fields, definition) {
  const spec = fields instanceof z.ZodType ? fields : z.object(fields);
  const App = defineResource({ group, version: 'v1', kind: 'App', spec, status: z.looseObject({}) });
  const given = typeof definition === 'function' ? definition(App) : definition;
  const effects = given.check?.setup || given.owns?.some((kind) => kind.external) ? undefined : 'kubernetes';
  return defineController({ name: 'app', for: App, owns: [ConfigMap], effects, ...given });
}

const manifest = ({ apiVersion, kind }, name, body, metadata) => ({
  apiVersion,
  kind,
  metadata: { name, ...metadata },
  ...body,
});
export const configMap = (name, data, metadata) => manifest(ConfigMap, name, { data }, metadata);
export const secret = (name, stringData) => manifest(Secret, name, { stringData });
export const labelsOf = ({ metadata }) => ({ app: legalName(metadata.name) });
export const ownedBy = ({ apiVersion, kind, metadata: { name, uid } }) => ({
  ownerReferences: [{ apiVersion, kind, name, uid }],
});

export function deployment(
  app,
  { labels = labelsOf(app), podLabels = labels, annotations, replicas = app.spec.replicas, ...container } = {},
) {
  const containers = [{ name: 'app', image: app.spec.image ?? 'app:1', ...container }];
  const template = { metadata: { labels: podLabels, annotations }, spec: { containers } };
  return manifest(Deployment, app.metadata.name, { spec: { replicas, selector: { matchLabels: labels }, template } });
}

export function service(name, selector, ports) {
  return { apiVersion: 'v1', kind: 'Service', metadata: { name }, spec: { selector, ports } };
}

export function job(name, image) {
  const template = { spec: { restartPolicy: 'Never', containers: [{ name: 'job', image }] } };
  return { apiVersion: 'batch/v1', kind: 'Job', metadata: { name: legalName(name) }, spec: { template } };
}

export const isAvailable = ({ metadata, spec, status }) =>
  status?.observedGeneration === metadata.generation && (status.availableReplicas ?? 0) >= spec.replicas;

/** A service outside Kubernetes that holds buckets by name. */
export const buckets = { setup: () => new Map(), observe: (held) => Object.fromEntries(held) };
export const bucketOf = ({ metadata }) => `${metadata.namespace}/${metadata.name}`;

export const TEXT = { text: z.string() };
export const WORKLOAD = { image: z.string().min(1), replicas: z.int().min(0).max(10).default(1) };
export const CREDENTIALS = {
  apiVersion: 'v1',
  kind: 'Secret',
  metadata: { name: 'login' },
  stringData: { password: 'first-password' },
};
export const SETTINGS = configMap('settings', { level: 'info' });

const unreachable = () => Promise.reject(new Error('a check calls no real driver'));

/** A kind outside Kubernetes. Its things take five minutes to get their address. */
export function server(more) {
  return defineExternal({
    name: 'server',
    spec: z.object({ text: z.string() }),
    ...Object.fromEntries(['create', 'find', 'observe', 'update', 'delete'].map((verb) => [verb, unreachable])),
    model: (spec, { id, age }) => ({ ...spec, address: age > 300_000 ? `${id}.example.com` : undefined }),
    ...more,
  });
}

const cluster = (name, labels) => ({
  ...secret(`cluster-${name}`, { kubeconfig: 'never-read' }),
  metadata: { name: `cluster-${name}`, labels: { 'troupe.dev/cluster': name, ...labels } },
});
export const CLUSTERS = [cluster('eu', { tier: 'gold' }), cluster('us', { tier: 'silver' })];
export const inCluster = (name) => ({ annotations: { 'troupe.dev/in-cluster': name } });

/** A controller whose ConfigMaps are in member clusters. */
export const spreading = (group, fields, definition) =>
  operator(group, fields, { clusters: { owns: [ConfigMap] }, ...definition });
