import { execFile } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { join } from 'node:path';
import { promisify } from 'node:util';
import type { Kind } from '../../api/kind.js';
import { Lease } from '../../api/kinds.js';
import { keyCheck } from '../../api/known-keys.js';
import type { ActorState, ObjectRef } from '../../api/types.js';
import type { StatusMessage } from '../../bus/protocol.js';
import { KubeClient } from '../../kube/client/client.js';
import { GROUP_LABEL, ROLE_LABEL } from '../../leader/members/lease-format.js';
import { checkCrds } from '../../runtime/installation/crd-check.js';
import type { ControlPlane } from '../control-plane/control-plane.js';
import { type CertificateFiles, writeKubeconfig } from '../control-plane/credentials.js';
import { backUpEtcd, type EtcdBackup } from '../control-plane/etcd-backup.js';
import type { ApiServer, Server } from '../control-plane/server.js';
import { diagnostics, type WaitOptions } from '../eventually.js';
import { findProgram } from '../processes/programs.js';
import { type FaultProxy, startFaultProxy } from '../proxies/fault-proxy.js';
import { startTcpProxy, type TcpProxy } from '../proxies/tcp-proxy.js';
import { isWrite, type Match, matches } from '../requests.js';
import { parseDocuments } from '../yaml.js';
import { type AuditEntry, AuditLog, checkEntry } from './audit.js';
import { ChartDriver, type ChartOptions } from './chart-driver.js';
import { Objects } from './objects.js';
import {
  checkOperator,
  checkReplica,
  cleanEnvironment,
  CLI,
  operatorFlags,
  type OperatorOptions,
  type Replica,
  ReplicaProcess,
  type TestReplicaOptions,
  webhookEnvironment,
} from './replica.js';
import { type ActorRef, checkStatus, type StateOptions, StatusRecord } from './statuses.js';
import { startWebhookFront, type WebhookFront } from './webhook-front.js';

const run = promisify(execFile);
const maxBuffer = 2 ** 28;
const checkJoin = keyCheck<JoinOptions>({ group: true, labels: true, proxy: true });
const checkState = keyCheck<StateOptions>({ timeout: true, group: true, reason: true, after: true });
const checkPoke = keyCheck<Pick<StateOptions, 'timeout' | 'group'>>({ timeout: true, group: true });
const checkGroup = keyCheck<Pick<StateOptions, 'group'>>({ group: true });

/**
 * What `cluster.join` takes.
 *
 * @example
 * ```ts
 * const paris = await startCluster();
 * const options: JoinOptions = { labels: { region: 'eu' }, proxy: await paris.startProxy() };
 * await cluster.join('paris', paris, options);
 * ```
 * @category Test clusters
 */
export interface JoinOptions {
  /** The name of the operator that the cluster joins, as it was given to `install`. Default: `troupe`. */
  group?: string;
  /** The labels by which controllers select the cluster. Default: none. */
  labels?: Record<string, string>;
  /** A proxy from the joining cluster's `startProxy`. Every replica then reaches that cluster through it. */
  proxy?: FaultProxy;
}

/**
 * Says which replica holds a shard, as `cluster.shards` reads it from the shard's Lease. A shard is one of the fixed
 * sets into which replicas divide the objects.
 *
 * @example
 * ```ts
 * const shards: ShardLease[] = await cluster.shards();
 * const free = shards.filter(({ holder }) => !holder);
 * ```
 * @category Replicas
 */
export interface ShardLease {
  /** The shard's number. */
  shard: number;
  /** The `member` of the replica that holds it, or `''` if it is free. */
  holder: string;
  /** Rises each time that a replica takes the shard. */
  epoch: number;
}

/**
 * A real etcd, API server and NATS on loopback, as `startCluster` gives them. Its methods read and write objects as the
 * administrator, run your controllers as separate processes under their generated RBAC, and wait for them.
 *
 * Each wait gives up after a minute unless you pass a `timeout`. Its error shows what it last saw, and the replicas'
 * last log lines. A `group` is an operator's name, and is `troupe` by default.
 *
 * @example
 * ```ts
 * const cluster: Cluster = await startCluster();
 * await cluster.install({ controllers: './src/site.ts' });
 * await cluster.startReplica();
 * const { metadata } = await cluster.apply(site);
 * await cluster.waitForState('site', metadata, 'ready');
 * await cluster.stop();
 * ```
 * @category Test clusters
 */
export class Cluster extends Objects {
  /** The API server's address, or the balancer's if there are several. */
  readonly url: string;
  /** The path of the administrator's kubeconfig. */
  readonly kubeconfig: string;
  /** The address of the NATS server. */
  readonly natsUrl: string;
  /** @internal */
  readonly etcdUrl: string;
  /** A folder that is removed with the cluster. */
  readonly folder: string;
  /** The API server's certificate. It names `localhost` and 127.0.0.1, so a webhook on loopback can serve it too. */
  readonly tls: CertificateFiles;
  /** The client certificate that the API server shows to extension API servers. */
  readonly frontProxy: CertificateFiles;
  /** The first of `apiServers`. */
  readonly apiServer: Server;
  /** Each API server, which you can stop, start or freeze. */
  readonly apiServers: readonly ApiServer[];
  /** The etcd server, which you can stop and start. */
  readonly etcd: Server;
  /** The NATS server, which you can stop and start. */
  readonly nats: Server;

  readonly #client: KubeClient;
  readonly #plane: ControlPlane;
  readonly #audit: AuditLog | undefined;
  readonly #installed = new Map<string, OperatorOptions>();
  readonly #fronts = new Map<string, Promise<WebhookFront>>();
  readonly #records = new Map<string, StatusRecord>();
  readonly #cleanups: (() => unknown)[];

  /** @internal */
  constructor(client: KubeClient, plane: ControlPlane, folder: string, record: boolean, cleanups: (() => unknown)[]) {
    super(client);
    this.url = plane.url;
    this.kubeconfig = plane.kubeconfig;
    this.etcdUrl = plane.etcdUrl;
    this.natsUrl = plane.natsUrl;
    this.folder = folder;
    this.tls = plane.tls;
    this.frontProxy = plane.frontProxy;
    this.apiServer = plane.apiServers[0]!;
    this.apiServers = plane.apiServers;
    this.etcd = plane.etcd;
    this.nats = plane.nats;
    this.#client = client;
    this.#plane = plane;
    this.#audit = record ? new AuditLog(plane.apiServers) : undefined;
    this.#cleanups = cleanups;
  }

  /** Runs kubectl as the administrator and gives its output. A failure throws, with `stderr` and `code`. */
  async kubectl(...args: string[]): Promise<string> {
    const own = ['--kubeconfig', this.kubeconfig, '--cache-dir', join(this.folder, 'kubectl')];
    const kubectl = await findProgram('kubectl', undefined, this.#plane.kubernetes);
    return (await run(kubectl, [...own, ...args], { maxBuffer })).stdout;
  }

  /**
   * Applies what `troupe manifests` prints for these controllers, and waits until their CRDs are served. Their webhooks
   * get one URL that leads to the group's replicas, as a Service would.
   */
  async install(options: OperatorOptions): Promise<void> {
    checkOperator(options, 'cluster.install');
    const args = [CLI, 'manifests', ...operatorFlags(options), ...(options.args ?? [])];
    const env = { ...cleanEnvironment(), ...webhookEnvironment(await this.#frontOf(options.group ?? 'troupe')) };
    const { stdout } = await run(process.execPath, args, { env, maxBuffer });
    await this.apply(stdout).catch(async (error: unknown) => {
      await checkCrds(this.#client, parseDocuments(stdout));
      throw error;
    });
    this.#installed.set(options.group ?? 'troupe', options);
  }

  /**
   * Registers another cluster from `startCluster` as a member, by running `troupe join` with the group's installed
   * controllers. Call `install` first.
   */
  async join(name: string, member: Cluster, options: JoinOptions = {}): Promise<void> {
    checkJoin(options, 'cluster.join');
    const { group = 'troupe', labels = {}, proxy } = options;
    const installed = this.#installed.get(group);
    if (!installed) throw new Error(`the group ${group} is not installed: call install() first`);
    const args = [
      ...[CLI, 'join', name, '--kubeconfig', this.kubeconfig, '--member-kubeconfig', member.kubeconfig],
      ...[...operatorFlags(installed), ...(installed.args ?? []), ...(proxy ? ['--member-server', proxy.url] : [])],
      ...Object.entries(labels).flatMap((pair) => ['--label', pair.join('=')]),
    ];
    await run(process.execPath, args, { env: cleanEnvironment() });
  }

  /** Writes a kubeconfig with a token of this ServiceAccount, and gives its path. `server` defaults to `url`. */
  async kubeconfigFor(account: { namespace: string; name: string }, server = this.url): Promise<string> {
    const { status } = await this.request<{ status: { token: string } }>({
      method: 'POST',
      path: `/api/v1/namespaces/${account.namespace}/serviceaccounts/${account.name}/token`,
      body: { spec: { expirationSeconds: 30 * 86_400 } },
    });
    return writeKubeconfig(join(this.folder, `${randomUUID()}.kubeconfig`), server, this.tls.caFile, status.token);
  }

  /**
   * Starts `troupe run` with the installed controllers, under the group's ServiceAccount, and waits until it is ready.
   * Call `install` first.
   */
  async startReplica(options: TestReplicaOptions = {}): Promise<Replica> {
    checkReplica(options, 'cluster.startReplica');
    const { group = 'troupe', nats = true } = options;
    const installed = this.#installed.get(group);
    const controllers = options.controllers ?? installed?.controllers;
    const namespace = options.namespace ?? installed?.namespace ?? 'troupe-system';
    if (!controllers) throw new Error(`the group ${group} is not installed: call install() first, or give controllers`);

    const proxy = options.proxy === true ? await this.startProxy() : options.proxy || undefined;
    const kubeconfig = options.kubeconfig ?? (await this.kubeconfigFor({ namespace, name: group }, proxy?.url));
    const args = [
      ...operatorFlags({ controllers, group, namespace }),
      ...['--kubeconfig', kubeconfig, '--http-addr', '127.0.0.1:0', '--log-format', 'json'],
      ...(nats ? ['--nats', nats === true ? this.natsUrl : nats] : []),
      ...(options.args ?? []),
    ];
    if (nats && this.#audit) await this.record(group).listening();
    const replica = new ReplicaProcess(args, options, proxy, this.#audit ? Infinity : 1000, await this.#frontOf(group));
    diagnostics.add(replica.tail);
    this.#cleanups.push(() => {
      diagnostics.delete(replica.tail);
      replica.kill();
      return replica.exited;
    });
    if (options.wait !== false) await replica.ready();
    return replica;
  }

  #frontOf(group: string): Promise<WebhookFront> {
    if (!this.#fronts.has(group)) {
      const front = startWebhookFront();
      this.#fronts.set(group, front);
      this.#cleanups.push(async () => (await front).stop());
    }
    return this.#fronts.get(group)!;
  }

  /**
   * Starts a fault proxy in front of the API server, to give to `startReplica` as `proxy`. Make it beforehand like this
   * when its rules must apply from the replica's first request.
   */
  async startProxy(): Promise<FaultProxy> {
    const proxy = await startFaultProxy(this.url, this.tls);
    this.#cleanups.push(proxy.stop);
    return proxy;
  }

  /** Starts a proxy in front of NATS whose network can fail. Give its `url` to `startReplica` as `nats`. */
  async startNatsProxy(): Promise<TcpProxy> {
    const proxy = await startTcpProxy(this.natsUrl);
    this.#cleanups.push(proxy.stop);
    return proxy;
  }

  /** Copies etcd's data, so that the cluster can be put back to this moment. */
  backUpEtcd(): Promise<EtcdBackup> {
    return backUpEtcd(this.#plane);
  }

  /** Gives a driver for one object's durable chart, which waits for a state, sends an event or moves time forward. */
  chart(kind: Kind, ref: ObjectRef, options: ChartOptions = {}): ChartDriver {
    const settle = (controller: string): Promise<unknown> =>
      this.record(options.group ?? 'troupe').poke(controller, ref, options);
    return new ChartDriver(this.#client, kind, ref, options, settle);
  }

  /** Gives the holder and the epoch of each of the group's shards, in order, from their Leases. */
  async shards(group = 'troupe'): Promise<ShardLease[]> {
    const matchLabels = { [GROUP_LABEL]: group, [ROLE_LABEL]: 'shard' };
    const leases = await this.list(Lease, { selector: { matchLabels } });
    const shards = leases.map(({ metadata, spec }) => ({
      shard: Number(metadata.name.split('-').at(-1)),
      holder: spec?.holderIdentity ?? '',
      epoch: spec?.leaseTransitions ?? 0,
    }));
    return shards.sort((a, b) => a.shard - b.shard);
  }

  /**
   * Gives the entries of the API servers' audit logs that match, by some fields or by a function. The log has every
   * write that a server had received before this call. It leaves out the API server's own requests, and reads by the
   * administrator and the controller manager.
   */
  async audit(match: Match<AuditEntry> = {}): Promise<AuditEntry[]> {
    checkEntry(match, 'cluster.audit');
    if (!this.#audit) throw new Error('this cluster keeps no audit log: start it without `record: false`');
    const entries = await this.#audit.read();
    return entries.filter((entry) => matches(match, entry));
  }

  /**
   * Gives the replicas' writes in the audit log, whether or not the server accepted them. It leaves out what `isWrite`
   * does, such as Leases and dry runs.
   *
   * @example
   * ```ts
   * const before = await cluster.writes();
   * await cluster.poke('site', metadata);
   * assert.deepEqual(await cluster.writes(), before); // A settled object causes no write.
   * ```
   */
  writes(match: Match<AuditEntry> = {}): Promise<AuditEntry[]> {
    checkEntry(match, 'cluster.writes');
    return this.audit((entry) => entry.member !== undefined && isWrite(entry) && matches(match, entry));
  }

  /**
   * Gives the status messages that match, of all that have arrived since the group's first replica was started. The
   * oldest comes first.
   */
  statuses(match: Match<StatusMessage> = {}, options: { group?: string } = {}): StatusMessage[] {
    checkStatus(match, 'cluster.statuses');
    checkGroup(options, 'cluster.statuses');
    return this.record(options.group).messages.filter((message) => matches(match, message));
  }

  /**
   * Waits until an object of this controller is in `state`, as it may be already, and gives the message that says so.
   * The replica must have NATS.
   *
   * Pass the `metadata` that a write returned as `ref`, and states from an older generation do not count. For other
   * changes, pass an earlier message as `after`.
   */
  waitForState(
    controller: string,
    ref: ActorRef,
    state: ActorState,
    options: StateOptions = {},
  ): Promise<StatusMessage> {
    checkState(options, 'cluster.waitForState');
    return this.record(options.group).waitFor(controller, ref, state, options);
  }

  /**
   * Makes the controller run for an object now, waits until that run has ended, and gives the status message of its
   * end. The replica must have NATS.
   */
  poke(controller: string, ref: ObjectRef, options: WaitOptions & { group?: string } = {}): Promise<StatusMessage> {
    checkPoke(options, 'cluster.poke');
    return this.record(options.group).poke(controller, ref, options);
  }

  /** @internal */
  record(group = 'troupe'): StatusRecord {
    const known = this.#records.get(group);
    if (known) return known;
    const record = new StatusRecord(this.natsUrl, group, Boolean(this.#audit));
    this.#records.set(group, record);
    this.#cleanups.push(() => record.close());
    return record;
  }

  /** Kills the replicas and servers, and removes their files. */
  stop(): Promise<void> {
    return cleanUp(this.#cleanups);
  }
}

/** @internal The last goes first. */
export async function cleanUp(cleanups: (() => unknown)[]): Promise<void> {
  for (let cleanup; (cleanup = cleanups.pop());) await cleanup();
}
