/**
 * Rolls an image through a fleet of clusters, in waves. Each wave becomes available and bakes before the next begins,
 * and a person approves before production:
 *
 *     troupe send fleet shop/storefront approve --generation 2
 *
 * If a wave fails or passes its deadline, every cluster that the image has reached goes back to the one before.
 * A cluster is in the first wave whose `clusters` match its labels, and an edit of the waves is rolled out as an image
 * is. Try it with `troupe dev --clusters 2`.
 */
import { isDeepStrictEqual } from 'node:util';
import {
  chartTypes,
  type ClusterOf,
  defineController,
  defineResource,
  Deployment,
  forAnySpec,
  legalName,
  type Manifest,
  type ObjectOf,
  step,
  TerminalError,
  z,
} from 'kube-troupe';
import { assign, setup } from 'xstate';

const wave = z.object({
  clusters: z.record(z.string(), z.string()).describe('The labels of its clusters.'),
  approval: z.boolean().default(false).describe('Whether a person must approve before it begins.'),
});

export const Fleet = defineResource({
  group: 'example.com',
  version: 'v1',
  kind: 'Fleet',
  spec: z.object({
    image: z.string().min(1),
    replicas: z.int().min(1).default(2).describe('In each cluster.'),
    waves: z.array(wave).min(1).max(20),
    bakeSeconds: z.int().min(0).default(300),
    deadlineSeconds: z.int().min(1).default(900).describe('For the Pods of one wave to become available.'),
    minAvailablePercent: z.int().min(0).max(100).default(100),
  }),
});

const declared = {
  for: Fleet,
  clusters: { owns: [Deployment] },
  events: { approve: z.object({}), abort: forAnySpec(z.object({})), retry: z.object({}) },
};

/** What one rollout brings about. The chart keeps a copy, so that no edit can reorder the waves under it. */
type Release = Pick<ObjectOf<typeof Fleet>['spec'], 'image' | 'waves'>;

interface Rollout {
  /** The last that went through all its waves. */
  stable?: Release | undefined;
  /** The one that is being rolled out, or was last. */
  next: Release;
  /** How many waves have `next`. */
  reached: number;
}

const releaseOf = ({ spec: { image, waves } }: ObjectOf<typeof Fleet>): Release => ({ image, waves });

export const chart = setup({
  types: chartTypes<typeof declared, Rollout>(),
  actors: { checkPods: step() },
  delays: {
    bake: ({ context }) => context.object.spec.bakeSeconds * 1000,
    deadline: ({ context }) => context.object.spec.deadlineSeconds * 1000,
  },
  guards: {
    asksForStable: ({ context }) => isDeepStrictEqual(releaseOf(context.object), context.stable),
    asksForNext: ({ context }) => isDeepStrictEqual(releaseOf(context.object), context.next),
    allReached: ({ context }) => context.reached === context.next.waves.length,
    needsApproval: ({ context }) => context.next.waves[context.reached]!.approval,
  },
  actions: {
    begin: assign(({ context }) => ({ next: releaseOf(context.object), reached: 0 })),
    reach: assign({ reached: ({ context }) => context.reached + 1 }),
    promote: assign({ stable: ({ context }) => context.next }),
    goBack: assign({ reached: 0 }),
  },
}).createMachine({
  id: 'fleet',
  context: ({ input: { object } }) => ({ object, next: releaseOf(object), reached: 0 }),
  initial: 'rolling',
  on: {
    'spec.changed': [
      { guard: 'asksForStable', target: '.settling', actions: 'begin' },
      { guard: 'asksForNext' },
      { target: '.rolling', actions: 'begin' },
    ],
  },
  states: {
    rolling: {
      initial: 'choosing',
      on: { abort: 'rollingBack' },
      states: {
        choosing: {
          always: [
            { guard: 'allReached', target: '#fleet.promoted', actions: 'promote' },
            { guard: 'needsApproval', target: 'awaitingApproval' },
            { target: 'deploying' },
          ],
        },
        awaitingApproval: { on: { approve: 'deploying' } },
        deploying: {
          entry: 'reach',
          invoke: { src: 'checkPods', onDone: 'baking', onError: '#fleet.rollingBack' },
          after: { deadline: '#fleet.rollingBack' },
        },
        baking: { after: { bake: 'confirming' } },
        confirming: {
          invoke: { src: 'checkPods', onDone: 'choosing', onError: '#fleet.rollingBack' },
          after: { deadline: '#fleet.rollingBack' },
        },
      },
    },
    settling: { invoke: { src: 'checkPods', onDone: 'promoted' } },
    promoted: { tags: 'ready' },
    rollingBack: { entry: 'goBack', invoke: { src: 'checkPods', onDone: 'rolledBack', onError: 'rolledBack' } },
    rolledBack: { tags: 'failed', on: { retry: { target: 'rolling', actions: 'begin' } } },
  },
});

/** Counted from 1. Infinity if the release has no wave for the cluster. */
function waveOf(release: Release | undefined, { labels }: ClusterOf<typeof declared>): number {
  const matches = (wanted: Record<string, string>): boolean =>
    Object.entries(wanted).every(([key, value]) => labels[key] === value);
  return (release?.waves.findIndex((it) => matches(it.clusters)) ?? -1) + 1 || Infinity;
}

function deployment(name: string, image: string, replicas: number): Manifest<ObjectOf<typeof Deployment>> {
  // A name may be longer than a label.
  const labels = { app: legalName(name) };
  const template = { metadata: { labels }, spec: { containers: [{ name: 'app', image }] } };
  const spec = {
    replicas,
    strategy: { rollingUpdate: { maxUnavailable: 0 } },
    selector: { matchLabels: labels },
    template,
  };
  return { apiVersion: 'apps/v1', kind: 'Deployment', metadata: { name }, spec };
}

/** A status counts old and new Pods together, so every old one is taken to be among the available. */
function progressOf(
  found: ObjectOf<typeof Deployment> | undefined,
): { available: number; isStuck: boolean } | undefined {
  if (!found?.status || found.status.observedGeneration !== found.metadata.generation) return undefined;
  const { replicas = 0, updatedReplicas = 0, availableReplicas = 0, conditions = [] } = found.status;
  const isStuck = conditions.some(({ reason }) => reason === 'ProgressDeadlineExceeded');
  return { available: Math.max(0, availableReplicas - (replicas - updatedReplicas)), isStuck };
}

export default defineController({
  name: 'fleet',
  ...declared,
  effects: 'kubernetes',
  chart,
  steps: {
    /** Waits for the Pods of the waves that are reached, or with none, for those of the stable release. */
    async checkPods({ metadata: { name }, spec }, ctx) {
      const { stable, next, reached } = ctx.chart.context;
      const isChecked = (it: ClusterOf<typeof declared>): boolean =>
        reached ? waveOf(next, it) <= reached : waveOf(stable, it) < Infinity;
      const clusters = (await ctx.clusters()).filter(isChecked);
      // A misspelt label must not let a wave pass untried.
      if (reached && !clusters.some((it) => waveOf(next, it) === reached))
        return ctx.wait('NoClusters', `no cluster has the labels of wave ${reached}`);
      const needed = Math.ceil((spec.replicas * spec.minAvailablePercent) / 100);
      const { results } = await ctx.eachCluster(clusters, async (it) => progressOf(await it.get(Deployment, { name })));
      const stuck = results.find(({ value }) => value?.isStuck && value.available < needed);
      if (stuck) throw new TerminalError(`the Pods in ${stuck.cluster} make no progress`, { reason: 'NoProgress' });
      const behind = results.filter(({ value }) => !value || value.available < needed).map(({ cluster }) => cluster);
      if (behind.length) return ctx.wait('PodsStarting', `${needed} Pods must be available in ${behind.join(', ')}`);
    },
  },
  async sync({ metadata: { name }, spec }, ctx) {
    const { stable, next, reached } = ctx.chart.context;
    const isRolling = ctx.chart.matches('rolling');
    // A step waits for `sync`, so a later wave's cluster that is down would make a healthy wave miss its deadline.
    const hasDeadline = ctx.chart.matches('rolling.deploying') || ctx.chart.matches('rolling.confirming');
    await ctx.eachCluster({}, async (cluster) => {
      const isStable = !hasDeadline && waveOf(stable, cluster) < Infinity;
      const release = waveOf(next, cluster) <= reached ? next : isStable && stable;
      if (release) await cluster.apply(deployment(name, release.image, spec.replicas));
      else if (isRolling) cluster.keep(Deployment, { name });
    });
    if (!isRolling) ctx.prune();
  },
});
