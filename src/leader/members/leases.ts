import { randomBytes } from 'node:crypto';
import { hostname } from 'node:os';
import { setTimeout as sleep } from 'node:timers/promises';
import type { CoordinationV1Api, V1Lease } from '@kubernetes/client-node';
import { ApiError, hasCode, messageOf } from '../../api/errors.js';
import { Lease } from '../../api/kinds.js';
import type { Logger } from '../../api/types.js';
import type { KubeClient } from '../../kube/client/client.js';
import { isNewer } from '../../kube/cache/entry.js';
import { Informer } from '../../kube/cache/informer.js';
import type { StoreChange } from '../../kube/cache/store.js';
import { microTime } from '../../kube/objects/time.js';
import {
  GROUP_LABEL,
  annotationKey,
  parseLease,
  reportAnnotations,
  ROLE_LABEL,
  shardLeaseName,
  shardAnnotations,
} from './lease-format.js';
import type { Leases, MemberReport, ShardRecord } from '../ports.js';
import type { Roster } from './roster.js';

const FIRST_LEASE_RETRIES = 4;

export interface LeaseOptions {
  /** Connections that nothing else uses: one for the watch, and the one on which `api` sends. */
  stream: KubeClient;
  writer: Pick<KubeClient, 'reconnect'>;
  api: CoordinationV1Api;
  roster: Roster;
  group: string;
  namespace: string;
  duration: number;
  controllers: readonly string[];
  namespaces: readonly string[];
  log: Logger;
  /** The group's Leases were replaced by ones with another shard count. */
  onRecount(count: number): void;
  /** etcd has gone back to a backup. */
  onRewind(): void;
}

function annotate(annotations: Record<string, string>): object[] {
  return Object.entries(annotations).map(([key, value]) => ({
    op: 'add',
    path: `/metadata/annotations/${key.replace('/', '~1')}`,
    value,
  }));
}

export function newMemberId(group: string): string {
  const host = hostname()
    .toLowerCase()
    .replace(/[^a-z0-9]+/g, '-')
    .replace(`${group}-`, '')
    .slice(-24);
  return `${group}-${host}-${randomBytes(3).toString('hex')}`.replace(/-+/g, '-');
}

/** The group's Leases on the API server: written through `CoordinationV1Api`, and watched into the roster. */
export class KubeLeases implements Leases {
  readonly informer: Informer;
  private count = 0;
  private lastRenewal = { version: '0', at: 0 };

  constructor(private readonly options: LeaseOptions) {
    const { stream, group, namespace, log, onRewind } = options;
    const kind = Lease.select({ selector: { matchLabels: { [GROUP_LABEL]: group } } });
    this.informer = new Informer({ kind, namespace, client: stream, stream, log, onRewind });
    this.informer.listeners.push((change) => this.feed(change));
  }

  /** Starts watching, and resolves to the group's shard count. The first replica fixes it, by creating shard 0. */
  async open(wanted: number): Promise<number> {
    const { informer, options } = this;
    informer.start();
    await informer.settled;
    if (informer.fault) throw informer.fault;
    if (this.count) return this.count;
    const name = shardLeaseName(options.group, 0);
    if (!(await this.createFirst(wanted))) await informer.refresh(`${options.namespace}/${name}`);
    if (this.count) return this.count;
    throw new Error(`the Lease ${options.namespace}/${name} is not Troupe's; delete it or choose another --group`);
  }

  newId(): string {
    return newMemberId(this.options.group);
  }

  async register(id: string, report: MemberReport): Promise<void> {
    const { api, namespace, controllers, namespaces } = this.options;
    const annotations = {
      ...reportAnnotations(report),
      [annotationKey('controllers')]: controllers.toSorted().join(),
      [annotationKey('namespaces')]: namespaces.toSorted().join(),
    };
    const body = await this.lease(id, 'member', annotations, { holderIdentity: id }, 'renewTime');
    await this.show(api.createNamespacedLeaseWithHttpInfo({ namespace, body }));
  }

  async renew(id: string, report: MemberReport): Promise<boolean> {
    const { informer, lastRenewal, options } = this;
    // A watch that has not shown the last renewal is stalled, and would leave this member blind to the others.
    const overdue = performance.now() - lastRenewal.at > options.duration / 10;
    if (overdue && isNewer(lastRenewal.version, informer.store.position)) this.replaceWatch();
    const annotations = reportAnnotations(report);
    // The Lease was created as joining. A late renewal that said so again would cost an active member its shards.
    if (report.phase === 'joining') delete annotations[annotationKey('phase')];
    const lease = await this.patch(id, [
      { op: 'test', path: '/spec/holderIdentity', value: id },
      { op: 'replace', path: '/spec/renewTime', value: microTime() },
      ...annotate(annotations),
    ]);
    if (lease) this.lastRenewal = { version: lease.metadata.resourceVersion, at: performance.now() };
    return Boolean(lease);
  }

  reconnect(): void {
    this.options.writer.reconnect();
  }

  async challenge(id: string): Promise<void> {
    await this.patch(id, annotate({ [annotationKey('challenge')]: microTime() }));
  }

  async evict(id: string, renewTime?: string): Promise<boolean> {
    const lease = await this.patch(id, [
      { op: 'test', path: '/spec/holderIdentity', value: id },
      ...(renewTime ? [{ op: 'test', path: '/spec/renewTime', value: renewTime }] : []),
      { op: 'replace', path: '/spec/holderIdentity', value: '' },
    ]);
    return Boolean(lease);
  }

  async remove(name: string): Promise<void> {
    const { api, namespace } = this.options;
    await api.deleteNamespacedLease({ name, namespace }).catch((error: unknown) => {
      if (!hasCode(error, 404)) throw error;
    });
  }

  async writeShard(shard: number, record: ShardRecord, count = this.count): Promise<boolean> {
    const { api, namespace, group } = this.options;
    const name = shardLeaseName(group, shard);
    const leaseDurationSeconds = Math.ceil(record.duration / 1000);
    const spec = { holderIdentity: record.holder, leaseTransitions: record.epoch, leaseDurationSeconds };
    const body = await this.lease(name, 'shard', shardAnnotations(record, count), spec, 'acquireTime');
    // With the uid, a PUT cannot bring a deleted Lease back.
    Object.assign(body.metadata!, record.version);
    try {
      await this.show(
        record.version
          ? api.replaceNamespacedLeaseWithHttpInfo({ name, namespace, body })
          : api.createNamespacedLeaseWithHttpInfo({ namespace, body }),
      );
      return true;
    } catch (error) {
      if (hasCode(error, 409)) return false;
      throw error;
    }
  }

  /** `false` if the Lease exists, also from a try whose reply was lost. No chart runs yet that would try again. */
  private async createFirst(count: number): Promise<boolean> {
    const { duration } = this.options;
    const first = { holder: undefined, epoch: 0, duration, drained: true, level: 'none' } as const;
    for (let attempt = 0; ; attempt++) {
      try {
        return await this.writeShard(0, first, count);
      } catch (error) {
        const refused = error instanceof ApiError && error.code < 500 && error.code !== 429;
        if (refused || attempt === FIRST_LEASE_RETRIES) throw error;
        this.reconnect();
        await sleep(250);
      }
    }
  }

  /** The next watch may stall as well, so the Leases are also read: one of this member's shards may have lost its. */
  private replaceWatch(): void {
    const { stream, log } = this.options;
    stream.reconnect();
    this.informer.reconnect();
    this.informer.refreshList({}).catch((error: unknown) => log.debug(`listing Leases failed: ${messageOf(error)}`));
  }

  private async lease(
    name: string,
    role: string,
    annotations: Record<string, string>,
    spec: V1Lease['spec'],
    stamp: 'renewTime' | 'acquireTime',
  ): Promise<V1Lease> {
    const { V1MicroTime } = await import('../../kube/client/client-node.js');
    const { group, duration } = this.options;
    return {
      metadata: { name, labels: { [GROUP_LABEL]: group, [ROLE_LABEL]: role }, annotations },
      spec: { leaseDurationSeconds: Math.ceil(duration / 1000), ...spec, [stamp]: new V1MicroTime() },
    };
  }

  /** `undefined` if the Lease is gone or a `test` failed. */
  private async patch(name: string, body: object[]): Promise<Lease | undefined> {
    const { api, namespace } = this.options;
    try {
      return await this.show(api.patchNamespacedLeaseWithHttpInfo({ name, namespace, body }));
    } catch (error) {
      if (hasCode(error, 404, 422)) return undefined;
      throw error;
    }
  }

  /** Uses the reply's own text, because client-node's model drops the microseconds that a `test` must repeat. */
  private async show(reply: Promise<{ body: { text(): Promise<string> } }>): Promise<Lease> {
    const { position } = this.informer.store;
    const lease = JSON.parse(await (await reply).body.text()) as Lease;
    // Every write here changes its Lease, so only a restored etcd can give it a version that the watch had passed.
    if (!isNewer(lease.metadata.resourceVersion, position)) this.informer.rewound();
    this.informer.observe(lease);
    return lease;
  }

  private feed({ before, after }: StoreChange): void {
    const { roster, onRecount } = this.options;
    const lease = parseLease((after ?? before) as Lease);
    if (lease.role === 'member') {
      if (after) roster.putMember(lease.record);
      else roster.removeMember(lease.record.id);
    } else if (lease.role === 'shard') {
      if (!after) return roster.removeShard(lease.shard);
      this.count ||= lease.count;
      if (lease.count && lease.count !== this.count) onRecount(lease.count);
      roster.putShard(lease.shard, lease.record);
    }
  }
}
