import { deepStrictEqual } from 'node:assert';
import { OUTSIDE_WAITS } from '../actors/verdict.js';
import { messageOf } from '../api/errors.js';
import type { Kind } from '../api/kind.js';
import { keyCheck } from '../api/known-keys.js';
import type { KubeObject } from '../api/types.js';
import type { Cluster } from './cluster.js';
import { callWire, NEVER, Relay, type Wire, writeWires } from './crash-wires.js';
import { belongsTo, normalised, thingsOf } from './end-state.js';
import { poll, type WaitOptions } from './eventually.js';
import type { TestReplicaOptions } from './replica.js';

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
  /** Blanks what rightly differs between runs, such as a generated password. Uids, times and the ids of outside things are blanked already. */
  normalise?(object: KubeObject): unknown;
  /** State outside the cluster that is compared too. With it, the replica is also killed before each write. */
  observe?(run: CrashRun): unknown;
}

export interface CrashReport {
  /** Where each run's replica was killed: after a write such as `patch secrets <run>/db`, or as in `after create bucket`. */
  crashes: string[];
}

const MAX_CRASHES = 200;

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

/**
 * Runs the steps undisturbed, then again and again, killing the replica with SIGKILL after its first write, then its
 * second, and so on, and then at each call of a driver. After each step the objects must come to rest as they did
 * undisturbed, or it throws with the moment and the difference. The group must be installed, and have had no replicas.
 */
export async function crashTest(cluster: Cluster, options: CrashTestOptions): Promise<CrashReport> {
  checkOptions(options, 'crashTest');
  const { group = 'troupe', steps, timeout = 30_000, normalise = (object) => object } = options;
  const proxy = await cluster.startProxy();
  const args = ['--shards', '1', ...(options.args ?? [])];
  // If the handover fails, the step does.
  const calls = callWire(() => void relay.crash(undefined).catch(() => {}));
  const env = { ...options.env, ...calls.options.env };
  const relay: Relay = new Relay(cluster, { ...calls.options, group, proxy, args, env });
  const writes = writeWires(proxy, relay);
  const wires = [writes.after, ...(options.observe ? [writes.before] : []), calls];

  async function stateOf(run: CrashRun): Promise<unknown> {
    const lists = await Promise.all(options.compare.map((kind) => cluster.list(kind)));
    const objects = lists.flat().filter((object) => belongsTo(run.namespace, object));
    const things = thingsOf(objects);
    const texts = objects.map((object) => normalised(normalise(object) ?? null, run.namespace, things)).sort();
    const outside = normalised((await options.observe?.(run)) ?? null, run.namespace, things);
    return { objects: texts.map((text): unknown => JSON.parse(text)), outside: JSON.parse(outside) as unknown };
  }

  /** Some replica holds the shard, and none of the run's actors has work. */
  async function assertAtRest(run: CrashRun): Promise<true> {
    const { replicas, actors } = await cluster.record(group).observer.snapshot();
    if (!replicas.some(({ shards }) => shards.length)) throw new Error('no replica holds the shard');
    const own = actors.filter(({ namespace, name }) => `${namespace}/${name}`.includes(run.namespace));
    const busy = own.find(
      ({ state, reason }) => state !== 'ready' && (state !== 'waiting' || OUTSIDE_WAITS.includes(reason)),
    );
    if (busy) throw new Error(`${busy.controller} ${busy.name} is ${busy.state}: ${busy.message}`);
    return true;
  }

  const expected: unknown[] = [];

  /** Gives the moment of the crash, if there was one. Without a `wire`, it notes what is expected. */
  async function play(wire?: Wire, count = NEVER): Promise<string | undefined> {
    const run = { group, namespace: await cluster.namespace({ prefix: 'crash' }) };
    const moment = (): string | undefined => wire?.tripped?.replaceAll(run.namespace, '<run>');
    for (const it of wires) it.arm(it === wire ? count : NEVER);
    for (const [index, step] of steps.entries()) {
      const settled = async (): Promise<true> => {
        await assertAtRest(run);
        const state = await stateOf(run);
        if (wire) deepStrictEqual(state, expected[index]);
        else expected[index] = state;
        return true;
      };
      try {
        await step(run);
        await poll(settled, { timeout, what: 'the objects to come to rest as they did undisturbed' });
      } catch (cause) {
        const when = moment() ? `after a crash at ${wire!.noun} ${count} (${moment()})` : 'with no crash';
        throw new Error(`step ${index + 1} failed ${when}: ${messageOf(cause)}`, { cause });
      }
    }
    return moment();
  }

  const crashes: string[] = [];
  try {
    await relay.start();
    await play();
    const undisturbed = new Map(wires.map((wire) => [wire, wire.passed()]));
    if (!undisturbed.get(writes.after))
      throw new Error('the steps made the controller write nothing, so nothing was tested');
    for (const [wire, usual] of undisturbed) {
      for (let count = 1; usual; count++) {
        if (Math.max(count, usual) > MAX_CRASHES)
          throw new Error(`the steps cause more than ${MAX_CRASHES} ${wire.noun}s: make the scenario smaller`);
        // Starting the successor beforehand keeps the victim's last write from timing out while it waits.
        if (count <= usual) await relay.warmUp();
        const crash = await play(wire, count);
        if (!crash) break;
        crashes.push(crash);
      }
    }
    return { crashes };
  } finally {
    for (const wire of wires) wire.arm(NEVER);
    await relay.stop();
    await proxy.stop();
    calls.remove();
  }
}
