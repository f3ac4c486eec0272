import { keyCheck } from '../../api/known-keys.js';
import { KubeClient } from '../../kube/client/client.js';
import { type ClusterOptions, prepareControlPlane } from '../control-plane/control-plane.js';
import { scratchFolder } from '../processes/child.js';
import { cleanUp, Cluster } from './cluster.js';

const checkCluster = keyCheck<ClusterOptions>({
  kubernetes: true,
  controllerManager: true,
  apiServers: true,
  apiServerArgs: true,
  controllerManagerArgs: true,
  natsArgs: true,
  history: true,
  record: true,
  onProgress: true,
});

/**
 * Starts a real etcd, kube-apiserver and NATS on free loopback ports, for tests with any test runner. There is no
 * kubelet, so Pods stay Pending. Programs that are not on PATH are installed once, as `findProgram` describes.
 *
 * A cluster takes some seconds to start, so share one among a file's tests and give each test its own namespace. No
 * process or file outlives the test's process, even if that is killed.
 *
 * @example
 * ```ts
 * test('the controller starts', async (t) => {
 *   const cluster = await startCluster();
 *   t.after(() => cluster.stop());
 *   await cluster.install({ controllers: './src/site.ts' });
 *   await cluster.startReplica();
 * });
 * ```
 * @category Test clusters
 */
export async function startCluster(options: ClusterOptions = {}): Promise<Cluster> {
  checkCluster(options, 'startCluster');
  const folder = scratchFolder();
  const cleanups: (() => unknown)[] = [folder.remove];
  try {
    const plane = await prepareControlPlane(folder.path, options);
    const { etcd, apiServers, nats, controllerManager } = plane;
    cleanups.push(plane.stopBalancer);
    cleanups.push(() => Promise.all([controllerManager, ...apiServers, etcd, nats].map((server) => server?.stop())));
    options.onProgress?.('starting etcd, kube-apiserver and nats-server');
    await Promise.all([etcd.start(), nats.start()]);
    const [, client] = await Promise.all([
      Promise.all(apiServers.map((it) => it.start())),
      KubeClient.load({ kubeconfig: plane.kubeconfig }),
    ]);
    client.identity.userAgent = 'troupe-test';
    client.warnWith(() => {});
    cleanups.push(() => client.close());
    if (controllerManager) options.onProgress?.('starting kube-controller-manager');
    await controllerManager?.start();
    return new Cluster(client, plane, folder.path, options.record !== false, cleanups);
  } catch (error) {
    await cleanUp(cleanups);
    throw error;
  }
}
