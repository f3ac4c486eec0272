import { deepStrictEqual } from 'node:assert';
import { messageOf } from '../api/errors.js';
import type { Kind } from '../api/kind.js';
import { Lease } from '../api/kinds.js';
import { keyCheck } from '../api/known-keys.js';
import type { KubeObject } from '../api/types.js';
import type { ProxyRequest } from './api-relay.js';
import type { Cluster } from './cluster.js';
import { belongsTo, normalised } from './end-state.js';
import { poll, type WaitOptions } from './eventually.js';
import type { FaultProxy } from './fault-proxy.js';
import type { Replica, TestReplicaOptions } from './replica.js';
import { isWrite } from './requests.js';

export interface CrashRun {
  /** A fresh namespace. Name cluster-scoped objects and further namespaces after it, so that they are compared. */
  namespace: string;
  group: string;
}

export interface CrashTestOptions extends Pick<TestReplicaOptions, 'group' | 'args' | 'env'>, WaitOptions {
  /** Each step changes something, and waits until the controller's answer to it shows. */
  steps: readonly ((run: CrashRun) => unknown)[];
  /** The kinds whose objects are compared. */
  compare: readonly Kind[];
  /** Blanks what rightly differs between runs, such as a generated password. Uids and times are blanked already. */
  normalise?(object: KubeObject): unknown;
  /** State outside the cluster that is compared too. */
  observe?(run: CrashRun): unknown;
}

export interface CrashReport {
  /** The write after which each run's replica was killed, such as `patch secrets <run>/db`. */
  crashes: string[];
}

const MAX_WRITES = 200;

const checkOptions = keyCheck<CrashTestOptions>({
  steps: true,
  compare: true,
  normalise: true,
  observe: true,
  group: true,
  args: true,
  env: true,
  timeout: true,
});

/** The replica that holds the one shard, and a warm one to follow it. */
class Relay {
  #holder!: Replica;
  #next?: Promise<Replica>;
  #handover: Promise<void> = Promise.resolve();

  constructor(
    private readonly cluster: Cluster,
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
    const selector = { matchLabels: { 'troupe.dev/group': this.options.group } };
    const leases = await this.cluster.list(Lease, { selector });
    const shard = leases.find(({ metadata }) => metadata.labels?.['troupe.dev/role'] === 'shard')!;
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

/** Lets writes through one at a time, so that a crash falls between any two, and kills after the chosen one. */
function tripwire(
  proxy: FaultProxy,
  relay: Relay,
): { arm(count: number): void; accepted: number; tripped?: ProxyRequest } {
  let left = Infinity;
  let queue: Promise<unknown> = Promise.resolve();
  const dead = new Set<string | undefined>();
  const wire: ReturnType<typeof tripwire> = {
    accepted: 0,
    arm: (count) => void ([left, wire.tripped] = [count, undefined]),
  };
  proxy.intercept(isWrite, (request, forward) => {
    const turn = queue.then(async () => {
      if (dead.has(request.member)) throw new Error('its sender was killed');
      const reply = await forward();
      if (reply.code >= 300) return reply;
      wire.accepted++;
      if (--left === 0) {
        wire.tripped = request;
        dead.add(request.member);
        await relay.crash(request.member);
      }
      return reply;
    });
    queue = turn.catch(() => {});
    return turn;
  });
  return wire;
}

/**
 * Runs the steps undisturbed, then again and again, killing the replica with SIGKILL after its first write, then its
 * second, and so on. After each step the objects must come to rest as they did undisturbed, or it throws with the
 * write and the difference. The group must be installed, and have had no replicas.
 */
export async function crashTest(cluster: Cluster, options: CrashTestOptions): Promise<CrashReport> {
  checkOptions(options, 'crashTest');
  const { group = 'troupe', steps, timeout = 30_000, normalise = (object) => object } = options;
  const proxy = await cluster.startProxy();
  const args = ['--shards', '1', ...(options.args ?? [])];
  const relay = new Relay(cluster, { group, proxy, args, env: options.env });
  const wire = tripwire(proxy, relay);

  async function stateOf(run: CrashRun): Promise<unknown> {
    const lists = await Promise.all(options.compare.map((kind) => cluster.list(kind)));
    const objects = lists.flat().filter((object) => belongsTo(run.namespace, object));
    const texts = objects.map((object) => normalised(normalise(object) ?? null, run.namespace)).sort();
    const outside = normalised((await options.observe?.(run)) ?? null, run.namespace);
    return { objects: texts.map((text): unknown => JSON.parse(text)), outside: JSON.parse(outside) as unknown };
  }

  /** Some replica holds the shard, and none of the run's actors has work. */
  async function assertAtRest(run: CrashRun): Promise<true> {
    const { replicas, actors } = await cluster.record(group).observer.snapshot();
    if (!replicas.some(({ shards }) => shards.length)) throw new Error('no replica holds the shard');
    const own = actors.filter(({ namespace, name }) => `${namespace}/${name}`.includes(run.namespace));
    const busy = own.find(({ state }) => state !== 'ready' && state !== 'waiting');
    if (busy) throw new Error(`${busy.controller} ${busy.name} is ${busy.state}: ${busy.message}`);
    return true;
  }

  const expected: unknown[] = [];
  const crashes: string[] = [];
  let undisturbed = 0;
  try {
    await relay.start();
    for (let count = 0; Math.max(count, undisturbed) <= MAX_WRITES; count++) {
      const run = { group, namespace: await cluster.namespace({ prefix: 'crash' }) };
      const lastWrite = (): string => {
        const { verb, resource, subresource, namespace, name } = wire.tripped!;
        const title = (...parts: string[]): string => parts.filter(Boolean).join('/');
        return `${verb} ${title(resource, subresource)} ${title(namespace, name)}`.replaceAll(run.namespace, '<run>');
      };
      // Starting the successor beforehand keeps the victim's last write from timing out while it waits.
      if (count === 1) undisturbed = wire.accepted;
      if (count && count <= undisturbed) await relay.warmUp();
      wire.arm(count || Infinity);
      for (const [index, step] of steps.entries()) {
        const settled = async (): Promise<true> => {
          await assertAtRest(run);
          const state = await stateOf(run);
          if (count) deepStrictEqual(state, expected[index]);
          else expected[index] = state;
          return true;
        };
        try {
          await step(run);
          await poll(settled, { timeout, what: 'the objects to come to rest as they did undisturbed' });
        } catch (cause) {
          const when = wire.tripped ? `after a crash at write ${count} (${lastWrite()})` : 'with no crash';
          throw new Error(`step ${index + 1} failed ${when}: ${messageOf(cause)}`, { cause });
        }
      }
      if (wire.tripped) crashes.push(lastWrite());
      else if (count === 1) throw new Error('the steps made the controller write nothing, so nothing was tested');
      else if (count) return { crashes };
    }
    throw new Error(`the steps cause more than ${MAX_WRITES} writes: make the scenario smaller`);
  } finally {
    wire.arm(Infinity);
    await relay.stop();
    await proxy.stop();
  }
}
