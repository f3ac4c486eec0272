import { EventEmitter } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { ConfigMap } from 'kube-troupe';
import { type Cluster, eventually, type Replica, type TcpProxy } from 'kube-troupe/testing';
import { KubeClient } from '../../src/kube/client/client.js';
import { Informer } from '../../src/kube/cache/informer.js';
import { startTcpProxy } from '../../src/testing/proxies/tcp-proxy.js';
import { installGroup } from '../../test/support/group.js';

export const LEASE_MS = 10_000;
const REPLICAS = 3;

export type Fault = 'term' | 'kill' | 'cut-off' | 'frozen' | 'no-nats';
type Copies = Awaited<ReturnType<typeof watchCopies>>;

/** A watch, since polling would load the API server just when it matters. */
export async function watchCopies(cluster: Cluster) {
  const client = await KubeClient.load({ kubeconfig: cluster.kubeconfig });
  const log = { ...console, debug() {} };
  const informer = new Informer({ kind: ConfigMap, client, stream: client, log });
  const seen = new EventEmitter();
  informer.listeners.push(({ key, after }) => seen.emit(`${key} ${(after as ConfigMap)?.data?.value}`));
  informer.start();
  await informer.settled;
  return {
    /** Resolves to the moment at which the ConfigMap is seen to hold the value. */
    arrival: (key: string, value: string) =>
      new Promise<number>((resolve) => seen.once(`${key} ${value}`, () => resolve(performance.now()))),
    stop: () => (informer.stop(), client.close()),
  };
}

/** One group with default settings, whose oldest replica suffers the same fault each round and is then replaced. */
export class Lane {
  readonly times: number[] = [];
  private readonly members: { replica: Replica; network?: TcpProxy }[] = [];

  private constructor(
    private readonly cluster: Cluster,
    private readonly copies: Copies,
    readonly fault: Fault,
    private readonly objects: number,
    private readonly group: Awaited<ReturnType<typeof installGroup>>,
  ) {}

  static async create(cluster: Cluster, copies: Copies, fault: Fault, objects: number): Promise<Lane> {
    const group = await installGroup(cluster, fault, { lease: LEASE_MS / 1000 });
    const probes = group.onePerShard();
    const others = Array.from({ length: objects - probes.length }, (_, index) => `other${index}`);
    await group.set([...probes, ...others], { value: 'start' });
    const lane = new Lane(cluster, copies, fault, objects, group);
    await lane.refill();
    return lane;
  }

  async add(): Promise<void> {
    const { cluster, fault, group, members } = this;
    const network = fault === 'cut-off' ? await startTcpProxy(cluster.url) : undefined;
    const kubeconfig = await cluster.kubeconfigFor({ namespace: 'troupe-system', name: fault }, network?.url);
    const replica = await group.start({ kubeconfig, nats: fault !== 'no-nats' });
    if (network) void replica.exited.then(network.stop);
    members.push({ replica, network });
  }

  stop(): void {
    this.group.stop();
  }

  async refill(): Promise<void> {
    await Promise.all(Array.from({ length: REPLICAS - this.members.length }, () => this.add()));
    await this.settled();
  }

  /** Waits until the shards are balanced, the fence is proven and every actor rests. */
  async settled(): Promise<void> {
    const replicas = this.members.map(({ replica }) => replica);
    const resting = async ({ address }: Replica): Promise<number> => {
      const metrics = await (await fetch(`http://${address}/metrics`)).text();
      return Number(/^troupe_actors{controller="mirror",state="ready"} (\d+)/m.exec(metrics)?.[1]);
    };
    await this.group.balanced(replicas);
    await this.group.fenceIs('proven', replicas);
    // Not too often, since a scrape costs the replica time.
    const all = async (): Promise<boolean> =>
      (await Promise.all(replicas.map(resting))).reduce((a, b) => a + b) === this.objects || sleep(200, false);
    await eventually(all, { timeout: 300_000 });
  }

  async measure(meanwhile?: () => Promise<void>): Promise<void> {
    const { group, fault, copies, times } = this;
    const { replica, network } = this.members.shift()!;
    const names = (await group.shardsOf(replica)).map((shard) => group.nameIn(shard));
    const value = `round ${times.length}`;
    let arrivals: number[] | undefined;
    void Promise.all(names.map((name) => copies.arrival(`${group.namespace}/${name}-0`, value))).then(
      (moments) => (arrivals = moments),
    );

    const struck = performance.now();
    if (network) network.partition();
    else replica.kill(fault === 'term' ? 'SIGTERM' : fault === 'frozen' ? 'SIGSTOP' : 'SIGKILL');
    await group.set(names, { value });
    const other = meanwhile?.();
    times.push(Math.max(...(await eventually(() => arrivals))) - struck);

    // One that survived its eviction would ask for more patience, so none is used again.
    if (fault !== 'term') replica.kill();
    await Promise.all([replica.exited, other]);
  }
}
