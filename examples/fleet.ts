/**
 * Rolls an image through a fleet of clusters, in waves. Each wave becomes available and bakes before the next begins,
 * and a person approves before production:
 *
 *     troupe send fleet shop/storefront approve --generation 2
 *
 * If a wave fails or passes its deadline, every cluster that the image has reached goes back to the one before.
 * A cluster is in the first wave whose `clusters` match its labels. Try it with `troupe dev --clusters 2`.
 */
import {
  chartTypes,
  type ClusterOf,
  type ContextOf,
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

type Spec = ObjectOf<typeof Fleet>['spec'];

interface Rollout {
  /** The image that every cluster had last. Unset until the first rollout has ended. */
  stable?: string | undefined;
  /** The image that is being rolled out, or was last. */
  next: string;
  /** The waves that this rollout began with, so that no edit can reorder them under it. */
  waves: Spec['waves'];
  /** How many of those have the new image. */
  reached: number;
}

export const chart = setup({
  types: chartTypes<typeof declared, Rollout>(),
  actors: { checkPods: step() },
  delays: {
    bake: ({ context }) => context.object.spec.bakeSeconds * 1000,
    deadline: ({ context }) => context.object.spec.deadlineSeconds * 1000,
  },
  guards: {
    sameRollout: ({ context: { object, next, waves } }) =>
      object.spec.image === next && JSON.stringify(object.spec.waves) === JSON.stringify(waves),
    stableImage: ({ context }) => context.object.spec.image === context.stable,
    allReached: ({ context }) => context.reached === context.waves.length,
    needsApproval: ({ context }) => context.waves[context.reached]!.approval,
  },
  actions: {
    begin: assign(({ context }) => ({ next: context.object.spec.image, waves: context.object.spec.waves, reached: 0 })),
    reach: assign({ reached: ({ context }) => context.reached + 1 }),
    promote: assign({ stable: ({ context }) => context.next }),
    goBack: assign({ reached: 0 }),
  },
}).createMachine({
  id: 'fleet',
  context: ({ input: { object } }) => ({ object, next: object.spec.image, waves: object.spec.waves, reached: 0 }),
  initial: 'rolling',
  on: {
    'spec.changed': [
      { guard: 'sameRollout' },
      { guard: 'stableImage', target: '.promoted', actions: 'begin' },
      { target: '.rolling', actions: 'begin' },
    ],
  },
  states: {
    rolling: {
      initial: 'choosing',
      on: { abort: 'rollingBack' },
      states: {
        choosing: { always: [{ guard: 'needsApproval', target: 'awaitingApproval' }, { target: 'deploying' }] },
        awaitingApproval: { on: { approve: 'deploying' } },
        deploying: {
          entry: 'reach',
          invoke: {
            src: 'checkPods',
            onDone: [{ guard: 'allReached', target: '#fleet.promoted', actions: 'promote' }, { target: 'baking' }],
            onError: '#fleet.rollingBack',
          },
          after: { deadline: '#fleet.rollingBack' },
        },
        baking: { after: { bake: 'choosing' } },
      },
    },
    promoted: { tags: 'ready' },
    rollingBack: { entry: 'goBack', invoke: { src: 'checkPods', onDone: 'rolledBack', onError: 'rolledBack' } },
    rolledBack: { tags: 'failed', on: { retry: { target: 'rolling', actions: 'begin' } } },
  },
});

type Ctx = ContextOf<typeof declared & { chart: typeof chart }>;

/** The clusters of each wave. */
async function clustersByWave(ctx: Ctx): Promise<ClusterOf<typeof declared>[][]> {
  const { waves } = ctx.chart.context;
  const clusters = await ctx.clusters();
  const waveOf = (labels: Record<string, string>): number =>
    waves.findIndex((it) => Object.entries(it.clusters).every(([key, value]) => labels[key] === value));
  return waves.map((_, index) => clusters.filter(({ labels }) => waveOf(labels) === index));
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
    /** It runs only once `sync` has given every cluster its image. */
    async checkPods({ metadata: { name }, spec }, ctx) {
      const { stable, reached } = ctx.chart.context;
      const waves = await clustersByWave(ctx);
      const clusters = reached ? waves[reached - 1]! : stable ? waves.flat() : [];
      // A misspelt label must not let a wave pass untried.
      if (reached && !clusters.length) return ctx.wait('NoClusters', `no cluster has the labels of wave ${reached}`);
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
    const waves = await clustersByWave(ctx);
    await ctx.eachCluster(waves.flat(), async (cluster) => {
      const image = waves.findIndex((it) => it.includes(cluster)) < reached ? next : stable;
      if (image) await cluster.apply(deployment(name, image, spec.replicas));
    });
    ctx.prune();
  },
});
