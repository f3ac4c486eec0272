import { setTimeout as sleep } from 'node:timers/promises';
import { type KindNames, type KubeObject, Namespace } from 'kube-troupe';
import { type Cluster, eventually, startCluster } from 'kube-troupe/testing';
import pMap from 'p-map';
import { KubeClient, METADATA_LIST } from '../src/kube/client/client.js';
import { collectionPath } from '../src/kube/objects/paths.js';
import { cpuOf, sumOf } from './measure.js';
import { Progress } from './progress.js';

export const NAME = 'kube-root-ca.crt';
export const contender = (name: string): URL => new URL(`contenders/${name}.js`, import.meta.url);

const STORED_AS: Record<string, string> = {
  Service: 'services/specs',
  Endpoints: 'services/endpoints',
  App: 'bench.troupe.dev/apps',
};

/** A hundred objects share a namespace. */
export const HOME = 'home';
export const homeOf = (index: number): string => `${HOME}${Math.floor(index / 100)}`;

/** The objects of a watch, and how to tell from an event's text which one it is and whether it is right. */
interface Followed {
  path: string;
  fieldSelector?: string;
  id: RegExp;
  right: string;
  total(): number;
}

/** One control plane, on which every contender runs under the same ServiceAccount. */
export class Arena {
  namespaces: string[] = [];
  cluster: Cluster;
  kubeconfig: string;
  private client: KubeClient;

  async open(script = 'troupe', { history = false } = {}): Promise<void> {
    const cluster = (this.cluster = await startCluster({ record: false, history, onProgress: console.error }));
    process.env.BENCH_CA_FILE = cluster.tls.caFile;
    await cluster.install({ controllers: [contender(script), 'secret-sync'] });
    await cluster.kubectl('create', 'clusterrole', 'peers', '--verb=update', '--resource=configmaps,endpoints');
    await cluster.kubectl(
      'create',
      'clusterrolebinding',
      'peers',
      '--clusterrole=peers',
      '--serviceaccount=troupe-system:troupe',
    );
    this.kubeconfig = await cluster.kubeconfigFor({ namespace: 'troupe-system', name: 'troupe' });
    this.client = await KubeClient.load({ kubeconfig: cluster.kubeconfig });
    // The first replica makes the Fence, and waits for a policy that is still new.
    const replica = await cluster.startReplica({ controllers: 'secret-sync' });
    await eventually(() => replica.logs.some(({ message }) => message === 'the fence is proven'));
    await replica.stop();
  }

  /** Milliseconds, of the API server and etcd together. */
  get serverCpu(): number {
    return cpuOf(this.cluster.apiServer.pid) + cpuOf(this.cluster.etcd.pid);
  }

  close(): Promise<void> {
    this.client?.close();
    return this.cluster?.stop();
  }

  async growTo(size: number): Promise<void> {
    const present = (await this.cluster.list(Namespace)).length;
    const create = (index: number): Promise<unknown> =>
      this.cluster.create({ apiVersion: 'v1', kind: 'Namespace', metadata: { name: `n${present + index}` } });
    await pMap(Array(Math.max(0, size - present)).keys(), create, { concurrency: 32 });
    this.namespaces = (await this.cluster.list(Namespace)).map(({ metadata }) => metadata.name);
  }

  /** Creates the objects of each index, which are in its `homeOf`. */
  async populate(from: number, to: number, objectsOf: (index: number) => object[]): Promise<void> {
    const indexes = Array.from({ length: to - from }, (_, index) => from + index);
    const homes = [...new Set(indexes.map(homeOf))];
    await this.cluster.apply(homes.map((name) => ({ apiVersion: 'v1', kind: 'Namespace', metadata: { name } })));
    const create = (object: object): Promise<void> => this.cluster.create(object as never).then(() => {});
    await pMap(indexes, (index) => Promise.all(objectsOf(index).map(create)), { concurrency: 32 });
  }

  /** Straight from etcd, which takes a moment where the API takes a minute. No contender may be running. */
  async erase(kind: KindNames, namespacePrefix = ''): Promise<void> {
    const prefix = `/registry/${STORED_AS[kind.kind] ?? kind.plural}/${namespacePrefix}`;
    const body = JSON.stringify({ key: btoa(prefix), range_end: btoa(`${prefix}\xff`) });
    const reply = await fetch(`${this.cluster.etcdUrl}/v3/kv/deleterange`, { method: 'POST', body });
    if (!reply.ok) throw new Error(`etcd answered ${await reply.text()}`);
    // Go's informers list from the server's watch cache, and would never hear of what that has yet to drop.
    const cached = { path: collectionPath(kind), query: { resourceVersion: 0 }, accept: METADATA_LIST };
    await eventually(async () => {
      await sleep(500);
      const { items } = await this.client.request<{ items: KubeObject[] | null }>(cached);
      // The server makes its own again.
      const left = items?.map(({ metadata }) => metadata.namespace).filter((it) => it !== 'kube-system');
      return !left?.some((namespace) => namespace.startsWith(namespacePrefix));
    });
  }

  /** Requests by ServiceAccounts, as the API server counted them: all but Leases and the fence, and those. */
  async requests(): Promise<{ work: number; nonWatches: number; leases: number; secretWrites: number }> {
    const text = await this.client.text({ path: '/metrics' });
    const dispatched = (schema: string): number =>
      sumOf(text, RegExp(`^apiserver_flowcontrol_dispatched_requests_total{flow_schema="${schema}"`));
    const secretWrites = sumOf(
      text,
      /^apiserver_request_total.*dry_run="".*resource="secrets".*verb="(APPLY|PATCH|POST|PUT|DELETE)"/,
    );
    // Not `work` less the watches: a scrape reads its counters at different moments.
    const nonWatches = sumOf(
      text,
      /^apiserver_flowcontrol_request_execution_seconds_count{flow_schema="service-accounts".*type="regular"/,
    );
    return { work: dispatched('service-accounts'), nonWatches, leases: dispatched('troupe-leases'), secretWrites };
  }

  /** The writes and dry runs of an operator's objects and their children, by anyone. */
  async writes(): Promise<Record<string, number>> {
    const text = await this.client.text({ path: '/metrics' });
    const count = (dryRun: string): number =>
      sumOf(
        text,
        RegExp(
          `^apiserver_request_total.*dry_run="${dryRun}".*resource="(apps|deployments|services)".*verb="(APPLY|PATCH|POST|PUT|DELETE)"`,
        ),
      );
    return { writes: count(''), 'dry runs': count('All') };
  }

  /** Follows a job's objects from now on, with as little work as it can: it shares the cores. */
  async follow({ path, fieldSelector, id, right, total }: Followed = this.configMaps()): Promise<Progress> {
    const progress = new Progress(total);
    const { signal } = progress.stopper;
    let { resourceVersion } = (await this.client.request({ path, query: { limit: 1 } })).metadata;
    const watch = async (): Promise<void> => {
      let partial = '';
      const onText = (text: string): void => {
        const lines = (partial + text).split('\n');
        partial = lines.pop();
        for (const line of lines) {
          if (line.startsWith('{"type":"ERROR"')) throw new Error(line);
          resourceVersion = /"resourceVersion":"(\d+)"/.exec(line)[1];
          const found = line.includes(right) && id.exec(line);
          if (found) progress.sawRight(found[1]);
        }
      };
      const query = { watch: true, resourceVersion, fieldSelector };
      await this.client.text({ path, query, onText, signal, timeout: 3_600_000, retries: 0 });
      // The server ends a watch whose reader has fallen behind.
      return watch();
    };
    watch().catch((error) => {
      if (!signal.aborted) throw error;
    });
    return progress;
  }

  private configMaps(): Followed {
    return {
      path: '/api/v1/configmaps',
      fieldSelector: `metadata.name=${NAME}`,
      id: /"namespace":"([^"]+)"/,
      right: 'BEGIN CERTIFICATE',
      total: () => this.namespaces.length,
    };
  }
}
