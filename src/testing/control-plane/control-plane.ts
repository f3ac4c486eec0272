import { execFile } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { auditFlags, type AuditSource } from '../cluster/audit.js';
import { freePort } from '../processes/child.js';
import type { Program } from '../processes/packages.js';
import { findProgram } from '../processes/programs.js';
import { startApiBalancer } from './api-balancer.js';
import { type CertificateFiles, makeCertificate, writeKey, writeKubeconfig } from './credentials.js';
import { answers, isReady, type Probe } from './probe.js';
import { type ApiServer, ServerProcess } from './server.js';

/**
 * What `startCluster` takes.
 *
 * @example
 * ```ts
 * const options: ClusterOptions = { kubernetes: '1.30', controllerManager: true };
 * const cluster = await startCluster(options);
 * ```
 * @category Test clusters
 */
export interface ClusterOptions {
  /**
   * The version of Kubernetes, such as `1.30` or `1.30.3`. Its programs then never come from PATH. Default:
   * `TROUPE_KUBERNETES_VERSION`, else what is on PATH, else 1.34.
   */
  kubernetes?: string;
  /**
   * `true` runs kube-controller-manager with garbage collection, namespace deletion, default ServiceAccounts and the
   * workload controllers. A list names its controllers instead. Default: it does not run.
   */
  controllerManager?: boolean | string[];
  /**
   * How many API servers share the etcd. With more than one, the cluster's `url` is that of a balancer, which gives new
   * connections to the ready servers in turn and never ends one itself. Default: 1.
   */
  apiServers?: number;
  /** Further flags for kube-apiserver. They come last, so they win. */
  apiServerArgs?: string[];
  /** Further flags for kube-controller-manager. */
  controllerManagerArgs?: string[];
  /** Further flags for nats-server. */
  natsArgs?: string[];
  /** Runs NATS with JetStream, so that replicas keep history. Default: false. */
  history?: boolean;
  /**
   * `false` keeps no audit log and no status messages, for a cluster that runs for long or for a benchmark. Default:
   * true.
   */
  record?: boolean;
  /** Is called with a line of text for each program that is being installed or started. */
  onProgress?(message: string): void;
}

const flags = (values: Record<string, string | number | boolean>): string[] =>
  Object.entries(values).map(([name, value]) => `--${name}=${value}`);

/** An API server refuses a flag that it does not know, and this one is on by default from 1.33. */
async function uidHeaderFlag(apiServer: string): Promise<Record<string, string>> {
  const { stdout } = await promisify(execFile)(apiServer, ['--version']);
  return Number(/v1\.(\d+)/.exec(stdout)?.[1]) < 33 ? {} : { 'requestheader-uid-headers': 'X-Remote-Uid' };
}

const CONTROLLERS = 'garbagecollector namespace serviceaccount deployment replicaset statefulset daemonset job';

/** @internal */
export interface ControlPlane {
  kubernetes: string | undefined;
  url: string;
  etcdUrl: string;
  natsUrl: string;
  kubeconfig: string;
  tls: CertificateFiles;
  frontProxy: CertificateFiles;
  etcd: ServerProcess;
  etcdData: string;
  apiServers: (ServerProcess & ApiServer & AuditSource)[];
  stopBalancer(): Promise<void>;
  nats: ServerProcess;
  controllerManager?: ServerProcess;
}

/** @internal Installs what is missing, and writes keys and settings into `folder`. It starts only the balancer. */
export async function prepareControlPlane(folder: string, options: ClusterOptions): Promise<ControlPlane> {
  const { apiServers: count = 1, kubernetes } = options;
  if (!Number.isInteger(count) || count < 1) throw new Error(`apiServers must be a whole number from 1, not ${count}`);
  const programs: Program[] = ['openssl', 'etcd', 'kube-apiserver', 'nats-server'];
  if (options.controllerManager) programs.push('kube-controller-manager');
  for (const program of programs) await findProgram(program, options.onProgress, kubernetes);

  const file = (name: string): string => join(folder, name);
  const [tls, frontProxy, etcdPort, peerPort, natsPort, ports, uidHeader] = await Promise.all([
    makeCertificate(file('serving'), 'localhost'),
    makeCertificate(file('front-proxy'), 'front-proxy-client'),
    freePort(),
    freePort(),
    freePort(),
    Promise.all(Array.from({ length: count }, freePort)),
    findProgram('kube-apiserver', undefined, kubernetes).then(uidHeaderFlag),
  ]);
  const etcdUrl = `http://127.0.0.1:${etcdPort}`;
  const [admin, manager] = [randomUUID(), randomUUID()];
  const users = `${admin},admin,admin,system:masters\n${manager},system:kube-controller-manager,kcm,system:masters\n`;
  writeFileSync(file('tokens.csv'), users, { mode: 0o600 });
  const signingKey = writeKey(file('service-accounts.key'));

  const etcd = flags({
    'data-dir': file('etcd'),
    'listen-client-urls': etcdUrl,
    'advertise-client-urls': etcdUrl,
    'listen-peer-urls': `http://127.0.0.1:${peerPort}`,
    'unsafe-no-fsync': true,
    // A lone member still waits for an election, of five heartbeats at least. Faster ones would cost CPU while idle.
    'election-timeout': 500,
  });
  const apiServer = flags({
    'etcd-servers': etcdUrl,
    'bind-address': '127.0.0.1',
    'advertise-address': '127.0.0.1',
    'endpoint-reconciler-type': 'none',
    'tls-cert-file': tls.certFile,
    'tls-private-key-file': tls.keyFile,
    'client-ca-file': tls.caFile,
    'token-auth-file': file('tokens.csv'),
    'authorization-mode': 'RBAC',
    'service-account-issuer': 'https://kubernetes.default.svc',
    'service-account-key-file': signingKey,
    'service-account-signing-key-file': signingKey,
    'service-cluster-ip-range': '10.96.0.0/16',
    'allow-privileged': true,
    'requestheader-client-ca-file': frontProxy.caFile,
    'requestheader-allowed-names': 'front-proxy-client',
    'requestheader-username-headers': 'X-Remote-User',
    ...uidHeader,
    'requestheader-group-headers': 'X-Remote-Group',
    'requestheader-extra-headers-prefix': 'X-Remote-Extra-',
    'proxy-client-cert-file': frontProxy.certFile,
    'proxy-client-key-file': frontProxy.keyFile,
    // It refuses Pods in a namespace without a default ServiceAccount, which only the controller manager makes.
    ...(options.controllerManager ? {} : { 'disable-admission-plugins': 'ServiceAccount' }),
  });
  const probeOf = (url: string): Probe => ({ url, ca: readFileSync(tls.caFile, 'utf8'), token: admin });
  const apiServers = ports.map((port) => {
    const url = `https://127.0.0.1:${port}`;
    const auditLog = file(`audit-${port}.log`);
    const own = flags({ 'secure-port': port, ...(options.record === false ? {} : auditFlags(folder, auditLog)) });
    const probe = probeOf(url);
    const server = new ServerProcess(
      'kube-apiserver',
      [...apiServer, ...own, ...(options.apiServerArgs ?? [])],
      () => isReady(probe),
      kubernetes,
    );
    return Object.assign(server, { url, auditLog, answers: (path: string) => answers(probe, path) });
  });
  const balancer = count > 1 ? await startApiBalancer(apiServers.map(({ url }) => probeOf(url))) : undefined;
  const { url } = balancer ?? apiServers[0]!;
  const controllerManager = flags({
    kubeconfig: writeKubeconfig(file('controller-manager.kubeconfig'), url, tls.caFile, manager),
    controllers: String(Array.isArray(options.controllerManager) ? options.controllerManager : CONTROLLERS.split(' ')),
    'leader-elect': false,
    'secure-port': 0,
    'kube-api-qps': 1000,
    'kube-api-burst': 2000,
  });
  const nats = ['--addr', '127.0.0.1', '--port', String(natsPort)];
  if (options.history) nats.push('--jetstream', '--store_dir', file('nats'));

  return {
    kubernetes,
    url,
    etcdUrl,
    natsUrl: `nats://127.0.0.1:${natsPort}`,
    kubeconfig: writeKubeconfig(file('kubeconfig'), url, tls.caFile, admin),
    tls,
    frontProxy,
    etcd: new ServerProcess('etcd', etcd, /ready to serve client requests/),
    etcdData: file('etcd'),
    apiServers,
    stopBalancer: async () => balancer?.stop(),
    nats: new ServerProcess('nats-server', [...nats, ...(options.natsArgs ?? [])], /Server is ready/),
    controllerManager: options.controllerManager
      ? new ServerProcess(
          'kube-controller-manager',
          [...controllerManager, ...(options.controllerManagerArgs ?? [])],
          /Started controller|Starting .*controller/i,
          kubernetes,
        )
      : undefined,
  };
}
