/** What a TypeScript user writes today: client-node's informers, a queue and its generated client. */
import { CoreV1Api, KubeConfig, makeInformer } from '@kubernetes/client-node';
import { configMapFor, data, NAME } from './job.js';

const WORKERS = 16;
const config = new KubeConfig();
config.loadFromFile(process.argv[2]);
const api = config.makeApiClient(CoreV1Api);
const namespaces = makeInformer(config, '/api/v1/namespaces', () => api.listNamespace());
const configMaps = makeInformer(config, '/api/v1/configmaps', () => api.listConfigMapForAllNamespaces());
const queue = new Set();
const running = new Set();

async function sync(namespace) {
  const present = configMaps.get(NAME, namespace);
  const body = configMapFor(namespace);
  if (!present) await api.createNamespacedConfigMap({ namespace, body });
  else if (present.data?.['ca.crt'] !== data['ca.crt'])
    await api.replaceNamespacedConfigMap({ name: NAME, namespace, body });
}

function work() {
  for (const namespace of queue) {
    if (running.size === WORKERS) return;
    if (running.has(namespace)) continue;
    queue.delete(namespace);
    running.add(namespace);
    sync(namespace)
      .catch(() => setTimeout(enqueue, 100, namespace))
      .finally(() => (running.delete(namespace), work()));
  }
}

function enqueue(namespace) {
  queue.add(namespace);
  work();
}

namespaces.on('add', ({ metadata }) => enqueue(metadata.name));
for (const verb of ['update', 'delete']) configMaps.on(verb, ({ metadata }) => enqueue(metadata.namespace));
for (const informer of [configMaps, namespaces]) {
  informer.on('error', () => setTimeout(() => informer.start(), 1000));
  await informer.start();
}
