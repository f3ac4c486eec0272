import { deepStrictEqual } from 'node:assert';
import { OUTSIDE_WAITS } from '../../actors/verdict.js';
import { messageOf } from '../../api/errors.js';
import type { Kind } from '../../api/kind.js';
import { keyCheck } from '../../api/known-keys.js';
import type { KubeObject } from '../../api/types.js';
import type { Cluster } from '../cluster/cluster.js';
import type { TestReplicaOptions } from '../cluster/replica.js';
import { poll, type WaitOptions } from '../eventually.js';
import { callPoints, type CrashPoints, NEVER, ReplicaPair, writePoints } from './crash-points.js';
import { belongsTo, normalised, thingsOf } from './end-state.js';

/**
 * What each step of a `crashTest` is given: where to make its objects this time.
 *
 * @example
 * ```ts
 * async function makeSite({ namespace, group }: CrashRun) {
 *   const { metadata } = await cluster.apply({ ...site, metadata: { namespace, name: 'web' } });
 *   await cluster.waitForState('site', metadata, 'ready', { group });
 * }
 * ```
 * @category Crash tests
 */
export interface CrashRun {
  /**
   * A fresh namespace. Objects are compared if they are in it, or if their name or namespace contains its name. So name
   * cluster-scoped objects and further namespaces after it.
   */
  namespace: string;
  /** The name of the operator that is tested. */
  group: string;
}

/**
 * What `crashTest` takes. `group`, `args` and `env` are for the replicas that it starts. `timeout` is how long the
 * objects may take to come to rest after each step, and here its default is 30 s.
 *
 * @example
 * ```ts
 * const steps = [({ namespace }: CrashRun) => cluster.apply({ ...site, metadata: { namespace, name: 'web' } })];
 * const options: CrashTestOptions = { group: 'crash', compare: [Site, ConfigMap], steps, timeout: 10_000 };
 * ```
 * @category Crash tests
 */
export interface CrashTestOptions extends Pick<TestReplicaOptions, 'group' | 'args' | 'env'>, WaitOptions {
  /**
   * What the test does, in order. Each step changes something, and ends by waiting for the controller's answer to it.
   */
  steps: readonly ((run: CrashRun) => unknown)[];
  /**
   * The kinds whose objects are compared. A chart's state and its last ten transitions are compared with its object.
   */
  compare: readonly Kind[];
  /**
   * Gives an object without what rightly differs each time, such as a generated password. The test already ignores
   * uids, times, resource versions, cluster IPs, step keys, the ids of sent events and of things outside Kubernetes,
   * and the values of Troupe's own labels and annotations.
   */
  normalise?(object: KubeObject): unknown;
  /**
   * Gives state from outside the cluster, which is compared too. With it, the replica is also killed just before each
   * write.
   */
  observe?(run: CrashRun): unknown;
}

/**
 * What `crashTest` gives when every crash led to the same end.
 *
 * @example
 * ```ts
 * const summaryOf = ({ crashes }: CrashReport) => `survived ${crashes.length} crashes`;
 * ```
 * @category Crash tests
 */
export interface CrashReport {
  /**
   * Where the replica was killed each time: after a write such as `patch secrets <run>/db`, or at a call of a driver
   * such as `after create bucket`.
   */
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
 * Tests that a controller survives a crash at any moment. It runs your steps undisturbed, and then once more for each
 * write, killing the replica with SIGKILL just after the API server has accepted it. It does the same just before and
 * just after each call of a driver. After each step, the objects must come to rest as they did undisturbed. Otherwise
 * it throws, naming the moment and showing the difference.
 *
 * The group must be installed and have had no replicas, and no other group may run the same controller meanwhile. Each
 * crash costs about one start of a replica. Writes go through one at a time, and a scenario may have 200. Writes in
 * member clusters cause no crash.
 *
 * @example
 * ```ts
 * async function makeSite({ namespace, group }: CrashRun) {
 *   const { metadata } = await cluster.apply({ ...site, metadata: { namespace, name: 'web' } });
 *   await cluster.waitForState('site', metadata, 'ready', { group });
 * }
 * await cluster.install({ controllers: './src/site.ts', group: 'crash' });
 * await crashTest(cluster, { group: 'crash', compare: [Site, ConfigMap], steps: [makeSite] });
 * ```
 * @category Crash tests
 */
export async function crashTest(cluster: Cluster, options: CrashTestOptions): Promise<CrashReport> {
  checkOptions(options, 'crashTest');
  const { group = 'troupe', steps, timeout = 30_000, normalise = (object) => object } = options;
  const proxy = await cluster.startProxy();
  const args = ['--shards', '1', ...(options.args ?? [])];
  // If the handover fails, the step does.
  const calls = callPoints(() => void pair.crash(undefined).catch(() => {}));
  const env = { ...options.env, ...calls.options.env };
  const pair: ReplicaPair = new ReplicaPair(cluster, { ...calls.options, group, proxy, args, env });
  const writes = writePoints(proxy, pair);
  const series = [writes.after, ...(options.observe ? [writes.before] : []), calls];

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

  /** Gives the moment of the crash, if there was one. Without `points`, it notes what is expected. */
  async function play(points?: CrashPoints, count = NEVER): Promise<string | undefined> {
    const run = { group, namespace: await cluster.namespace({ prefix: 'crash' }) };
    const moment = (): string | undefined => points?.tripped?.replaceAll(run.namespace, '<run>');
    for (const it of series) it.arm(it === points ? count : NEVER);
    for (const [index, step] of steps.entries()) {
      const settled = async (): Promise<true> => {
        await assertAtRest(run);
        const state = await stateOf(run);
        if (points) deepStrictEqual(state, expected[index]);
        else expected[index] = state;
        return true;
      };
      try {
        await step(run);
        await poll(settled, { timeout, what: 'the objects to come to rest as they did undisturbed' });
      } catch (cause) {
        const when = moment() ? `after a crash at ${points!.noun} ${count} (${moment()})` : 'with no crash';
        throw new Error(`step ${index + 1} failed ${when}: ${messageOf(cause)}`, { cause });
      }
    }
    return moment();
  }

  const crashes: string[] = [];
  try {
    await pair.start();
    await play();
    const undisturbed = new Map(series.map((points) => [points, points.passed()]));
    if (!undisturbed.get(writes.after))
      throw new Error('the steps made the controller write nothing, so nothing was tested');
    for (const [points, usual] of undisturbed) {
      for (let count = 1; usual; count++) {
        if (Math.max(count, usual) > MAX_CRASHES)
          throw new Error(`the steps cause more than ${MAX_CRASHES} ${points.noun}s: make the scenario smaller`);
        // Starting the successor beforehand keeps the victim's last write from timing out while it waits.
        if (count <= usual) await pair.warmUp();
        const crash = await play(points, count);
        if (!crash) break;
        crashes.push(crash);
      }
    }
    return { crashes };
  } finally {
    for (const points of series) points.arm(NEVER);
    await pair.stop();
    await proxy.stop();
    calls.remove();
  }
}
