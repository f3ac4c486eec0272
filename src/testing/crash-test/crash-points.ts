/** How `crashTest` kills a replica at a chosen moment, and has another take over. */
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import pLimit from 'p-limit';
import { Lease } from '../../api/kinds.js';
import { GROUP_LABEL, ROLE_LABEL } from '../../leader/members/lease-format.js';
import type { Cluster } from '../cluster/cluster.js';
import type { Replica, TestReplicaOptions } from '../cluster/replica.js';
import { poll } from '../eventually.js';
import { scratchFolder } from '../processes/child.js';
import type { ProxyRequest } from '../proxies/api-relay.js';
import type { FaultProxy } from '../proxies/fault-proxy.js';
import { isWrite } from '../requests.js';

/** One kind of moment at which a replica can be killed. */
export interface CrashPoints {
  /** Such as `write`. */
  readonly noun: string;
  /** Kills at the one of this number, counted from now. `NEVER` only counts them. */
  arm(count: number): void;
  /** How many there have been since then. */
  passed(): number;
  /** The one at which it has killed. */
  tripped: string | undefined;
}

export const NEVER = 1e9;

/** The replica that holds the one shard, and a warm one to follow it. */
export class ReplicaPair {
  #holder!: Replica;
  #next?: Promise<Replica>;
  #handover: Promise<void> = Promise.resolve();

  constructor(
    private readonly cluster: Pick<Cluster, 'startReplica' | 'shards' | 'list' | 'patch' | 'delete'>,
    private readonly options: TestReplicaOptions & { group: string },
  ) {}

  async start(): Promise<void> {
    this.#holder = await this.cluster.startReplica(this.options);
    const { group } = this.options;
    await poll(async () => (await this.cluster.shards(group))[0]?.holder === this.#holder.member, { what: 'a shard' });
    if ((await this.cluster.shards(group)).length > 1)
      throw new Error(`the group ${group} has run before, with more shards`);
  }

  /** The proxy knows which member wrote, so a shard that has moved by itself is no surprise. */
  crash(member: string | undefined): Promise<void> {
    return (this.#handover = (async () => {
      const next = await this.warmUp();
      this.#next = undefined;
      const [victim, survivor] = next.member === member ? [next, this.#holder] : [this.#holder, next];
      // Frozen first: once it is dead, the survivor would take the shard as abandoned, and wait out the Lease.
      victim.kill('SIGSTOP');
      await this.#release(victim.member).finally(() => victim.kill());
      await victim.exited;
      this.#holder = survivor;
    })());
  }

  async stop(): Promise<void> {
    await this.#handover.catch(() => {});
    await Promise.all([this.#holder?.stop(), this.#next?.then((replica) => replica.stop())]);
  }

  warmUp(): Promise<Replica> {
    return (this.#next ??= this.cluster.startReplica(this.options));
  }

  /** The member will never act again, which no replica can know: so nobody need wait for its Lease to run out. */
  async #release(member: string): Promise<void> {
    const selector = { matchLabels: { [GROUP_LABEL]: this.options.group } };
    const leases = await this.cluster.list(Lease, { selector });
    const shard = leases.find(({ metadata }) => metadata.labels?.[ROLE_LABEL] === 'shard')!;
    const holder = '/spec/holderIdentity';
    const release = [
      { op: 'test', path: holder, value: member },
      { op: 'remove', path: holder },
      { op: 'add', path: '/metadata/annotations/troupe.dev~1drained', value: 'true' },
    ];
    // The test fails if the shard has moved already.
    await this.cluster.patch(Lease, shard.metadata, release).catch(() => {});
    await this.cluster.delete(Lease, { namespace: shard.metadata.namespace, name: member });
  }
}

function titleOf({ verb, resource, subresource, namespace, name }: ProxyRequest): string {
  const path = (...parts: string[]): string => parts.filter(Boolean).join('/');
  return `${verb} ${path(resource, subresource)} ${path(namespace, name)}`;
}

function countedPoints(noun: string): CrashPoints & { trips(title: string): boolean } {
  let armed = NEVER;
  let passed = 0;
  return {
    noun,
    tripped: undefined,
    passed: () => passed,
    arm(count) {
      armed = count;
      passed = 0;
      this.tripped = undefined;
    },
    trips(title) {
      if (++passed === armed) this.tripped = title;
      return passed === armed;
    },
  };
}

/** Lets writes through one at a time, so that a crash falls between any two. */
export function writePoints(
  proxy: FaultProxy,
  pair: Pick<ReplicaPair, 'crash'>,
): { before: CrashPoints; after: CrashPoints } {
  const before = countedPoints('write');
  const after = countedPoints('write');
  const dead = new Set<string | undefined>();
  const inTurn = pLimit(1);
  proxy.intercept(isWrite, (request, forward) => {
    const kill = (): Promise<void> => {
      dead.add(request.member);
      return pair.crash(request.member);
    };
    return inTurn(async () => {
      if (!dead.has(request.member) && before.trips(`before ${titleOf(request)}`)) await kill();
      if (dead.has(request.member)) throw new Error('its sender was killed');
      const reply = await forward();
      if (reply.code < 300 && after.trips(titleOf(request))) await kill();
      return reply;
    });
  });
  return { before, after };
}

/** Calls to outside services pass no proxy, so a module in the replica counts them. `options` loads that. */
export function callPoints(crash: () => void): CrashPoints & { options: TestReplicaOptions; remove(): void } {
  const folder = scratchFolder();
  const file = join(folder.path, 'countdown');
  let armed = NEVER;
  const points: ReturnType<typeof callPoints> = {
    noun: 'call',
    tripped: undefined,
    passed: () => armed - Number(readFileSync(file, 'utf8')),
    arm(count) {
      armed = count;
      points.tripped = undefined;
      writeFileSync(file, String(count));
    },
    remove: folder.remove,
    options: {
      nodeArgs: ['--import', new URL('../../../dist/testing/crash-test/call-countdown.js', import.meta.url).href],
      env: { CRASH_TEST_COUNTDOWN: file },
      onLog({ message, at }) {
        if (message !== 'frozen for a crash') return;
        points.tripped = String(at);
        crash();
      },
    },
  };
  points.arm(NEVER);
  return points;
}
