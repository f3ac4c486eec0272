/**
 * Rolls out an image in steps, over two Deployments that one Service selects by the label `app`. Each step gives the
 * new image a share of the Pods and bakes. After the last, a person approves:
 *
 *     troupe send canary shop/storefront approve --generation 2
 *
 * Pods of one image go only once those of the other are available, so the Service never has fewer than `replicas`.
 * The state and the time left are stored on the object, so any replica goes on where another stopped.
 */
import {
  chartTypes,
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

export const Canary = defineResource({
  group: 'example.com',
  version: 'v1',
  kind: 'Canary',
  plural: 'canaries',
  spec: z.object({
    image: z.string().min(1),
    replicas: z.int().min(1).default(10),
    steps: z.array(z.int().min(1).max(100)).min(1).default([10, 50]).describe("The new image's share, in percent."),
    bakeSeconds: z.int().min(0).default(300),
    minAvailablePercent: z.int().min(0).max(100).default(100).describe('Of the new Pods, before the rollout goes on.'),
  }),
});

const declared = {
  for: Canary,
  owns: [Deployment],
  events: { approve: z.object({ by: z.string().optional() }), abort: forAnySpec(z.object({})), retry: z.object({}) },
};

interface Rollout {
  /** The image that was last promoted. */
  stable: string;
  /** The image that is being tried, or was last tried. */
  next: string;
  step: number;
  approvedBy?: string | undefined;
}

export const chart = setup({
  types: chartTypes<typeof declared, Rollout>(),
  actors: { checkPods: step<{ track: 'stable' | 'next' }>() },
  delays: { bake: ({ context }) => context.object.spec.bakeSeconds * 1000 },
  guards: {
    sameImage: ({ context }) => context.object.spec.image === context.next,
    stableImage: ({ context }) => context.object.spec.image === context.stable,
    moreSteps: ({ context }) => context.step + 1 < context.object.spec.steps.length,
  },
  actions: {
    takeImage: assign(({ context }) => ({ next: context.object.spec.image, step: 0, approvedBy: undefined })),
    nextStep: assign({ step: ({ context }) => context.step + 1 }),
    noteApprover: assign((_, by: string | undefined) => ({ approvedBy: by })),
    promote: assign({ stable: ({ context }) => context.next }),
  },
}).createMachine({
  id: 'canary',
  context: ({ input: { object } }) => ({ object, stable: object.spec.image, next: object.spec.image, step: 0 }),
  initial: 'promoting',
  on: {
    'spec.changed': [
      { guard: 'sameImage' },
      { guard: 'stableImage', target: '.promoting', actions: 'takeImage' },
      { target: '.rolling', actions: 'takeImage' },
    ],
  },
  states: {
    rolling: {
      initial: 'shifting',
      on: { abort: 'aborted' },
      states: {
        shifting: {
          invoke: { src: 'checkPods', input: { track: 'next' }, onDone: 'baking', onError: '#canary.aborted' },
        },
        baking: {
          after: {
            bake: [{ guard: 'moreSteps', target: 'shifting', actions: 'nextStep' }, { target: 'awaitingApproval' }],
          },
        },
        awaitingApproval: {
          on: {
            approve: {
              target: '#canary.promoting',
              actions: [{ type: 'noteApprover', params: ({ event }) => event.by }, 'promote'],
            },
          },
        },
      },
    },
    promoting: { invoke: { src: 'checkPods', input: { track: 'stable' }, onDone: 'promoted' } },
    promoted: { tags: 'ready' },
    aborted: { tags: 'failed', on: { retry: { target: 'rolling', actions: 'takeImage' } } },
  },
});

function deployment(
  app: string,
  track: string,
  image: string,
  replicas: number,
): Manifest<ObjectOf<typeof Deployment>> {
  // A name may be longer than a label.
  const labels = { app: legalName(app), track };
  return {
    apiVersion: 'apps/v1',
    kind: 'Deployment',
    metadata: { name: `${app}-${track}` },
    spec: {
      replicas,
      strategy: { rollingUpdate: { maxUnavailable: 0 } },
      selector: { matchLabels: labels },
      template: { metadata: { labels }, spec: { containers: [{ name: 'app', image }] } },
    },
  };
}

function isObserved({ metadata, status }: ObjectOf<typeof Deployment>): boolean {
  return status !== undefined && status.observedGeneration === metadata.generation;
}

/** The available Pods of any image, without those that a scale-down is about to remove. */
function servingOf(found: ObjectOf<typeof Deployment> | undefined): number {
  return Math.min(found?.status?.availableReplicas ?? 0, found?.spec?.replicas ?? 0);
}

/** A status counts old and new Pods together, so every old one is taken to be among the available. */
function availableOf(found: ObjectOf<typeof Deployment>): number {
  if (!isObserved(found)) return 0;
  const { replicas = 0, updatedReplicas = 0, availableReplicas = 0 } = found.status!;
  return Math.max(0, availableReplicas - (replicas - updatedReplicas));
}

export default defineController({
  name: 'canary',
  ...declared,
  effects: 'kubernetes',
  chart,
  steps: {
    async checkPods({ metadata, spec }, ctx, { track }) {
      const name = `${metadata.name}-${track}`;
      const found = await ctx.get(Deployment, { name });
      const needed = Math.ceil(((found?.spec?.replicas ?? 1) * spec.minAvailablePercent) / 100);
      if (found && availableOf(found) >= needed) return;
      const conditions = found && isObserved(found) ? found.status?.conditions : [];
      if (conditions?.some(({ reason }) => reason === 'ProgressDeadlineExceeded')) {
        throw new TerminalError(`Deployment ${name} makes no progress`, { reason: 'NoProgress' });
      }
      return ctx.wait('PodsStarting', `Deployment ${name} needs ${needed} available Pods`);
    },
  },
  async sync({ metadata: { name }, spec: { replicas, steps } }, ctx) {
    const { stable, next, step } = ctx.chart.context;
    const rolling = ctx.chart.matches('rolling');
    const share = rolling ? Math.ceil((replicas * (steps[step] ?? steps.at(-1)!)) / 100) : 0;
    const trial = await ctx.get(Deployment, { name: `${name}-next` });
    const serving = servingOf(trial);
    const main = await ctx.apply(deployment(name, 'stable', stable, replicas - Math.min(share, serving)));
    // After an abort or a step back, the Pods on trial stand in until the stable ones have returned.
    const standIns = Math.min(serving, replicas - (isObserved(main) ? servingOf(main) : 0));
    const tried = trial?.spec?.template.spec?.containers[0]?.image ?? next;
    if (rolling) await ctx.apply(deployment(name, 'next', next, Math.max(share, standIns)));
    else if (ctx.chart.matches('promoting')) ctx.keep(Deployment, { name: `${name}-next` });
    else if (standIns > 0) await ctx.apply(deployment(name, 'next', tried, standIns));
    ctx.prune();
  },
});
