/**
 * Upgrades an application in steps, with an XState machine: back up, migrate, then roll out the new version.
 *
 * Every run starts the machine afresh, and the progress is in the cluster: each step is a Job. So a replica that takes
 * over passes through the finished steps without repeating them, and waits at the same one.
 */
import {
  type Context,
  defineController,
  defineResource,
  Deployment,
  Job,
  type ObjectOf,
  TerminalError,
  type Wait,
  z,
} from 'kube-troupe';
import { assign, fromPromise, setup } from 'xstate';

export const App = defineResource({
  group: 'example.com',
  version: 'v1',
  kind: 'App',
  spec: z.object({ image: z.string(), version: z.string().regex(/^[0-9]+(\.[0-9]+)*$/) }),
  status: z.object({ version: z.string().describe('The version that was last rolled out.') }),
});

interface Run {
  object: ObjectOf<typeof App>;
  ctx: Context<typeof App, never, typeof Job | typeof Deployment>;
}

/** Starts a step's Job unless it exists, and tells whether it has succeeded. */
const runJob = fromPromise<boolean, Run & { step: string }>(async ({ input: { object, ctx, step } }) => {
  const { image, version } = object.spec;
  const name = `${object.metadata.name}-${step}-${version}`;
  const containers = [{ name: step, image: `${image}:${version}`, args: [step] }];
  const { status } = await ctx.ensure({
    apiVersion: 'batch/v1',
    kind: 'Job',
    metadata: { name },
    spec: { template: { spec: { restartPolicy: 'Never', containers } } },
  });
  if (status?.conditions?.some((it) => it.type === 'Failed' && it.status === 'True')) {
    throw new TerminalError(`Job ${name} failed; delete it to try again`, { reason: 'StepFailed' });
  }
  return Boolean(status?.succeeded);
});

const rollOut = fromPromise<void, Run>(async ({ input: { object, ctx } }) => {
  const { image, version } = object.spec;
  const labels = { app: object.metadata.name };
  await ctx.apply({
    apiVersion: 'apps/v1',
    kind: 'Deployment',
    metadata: { name: object.metadata.name },
    spec: {
      selector: { matchLabels: labels },
      template: { metadata: { labels }, spec: { containers: [{ name: 'app', image: `${image}:${version}` }] } },
    },
  });
  ctx.setStatus({ version });
});

const machine = setup({
  types: { input: {} as Run, context: {} as Run & { wait?: Wait } },
  actors: { runJob, rollOut },
  guards: {
    isUpgrade: ({ context: { object } }) => ![undefined, object.spec.version].includes(object.status?.version),
  },
  actions: {
    // A wait prunes nothing, so the old Deployment runs on. A change to the Job wakes the actor.
    waitFor: assign(({ context }, reason: string) => ({ wait: context.ctx.wait(reason, 'its Job has not finished') })),
  },
}).createMachine({
  id: 'upgrade',
  context: ({ input }) => input,
  initial: 'comparing',
  states: {
    comparing: { always: [{ guard: 'isUpgrade', target: 'backingUp' }, 'rollingOut'] },
    backingUp: {
      invoke: {
        src: 'runJob',
        input: ({ context }) => ({ ...context, step: 'backup' }),
        onDone: [
          { guard: ({ event }) => event.output, target: 'migrating' },
          { actions: { type: 'waitFor', params: 'BackingUp' }, target: 'ended' },
        ],
      },
    },
    migrating: {
      invoke: {
        src: 'runJob',
        input: ({ context }) => ({ ...context, step: 'migrate' }),
        onDone: [
          { guard: ({ event }) => event.output, target: 'rollingOut' },
          { actions: { type: 'waitFor', params: 'Migrating' }, target: 'ended' },
        ],
      },
    },
    rollingOut: { invoke: { src: 'rollOut', input: ({ context }) => context, onDone: 'ended' } },
    ended: { type: 'final' },
  },
  output: ({ context }) => context.wait,
});

export default defineController({ name: 'upgrade', for: App, owns: [Job, Deployment], effects: 'kubernetes', machine });
