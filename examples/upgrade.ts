/**
 * Upgrades an application in steps: back up, migrate, then roll out the new version. Each step is a Job that is named
 * by `ctx.stepKey`, so a replica that takes over finds the same Job, and the next upgrade makes a new one.
 */
import {
  chartTypes,
  defineController,
  defineResource,
  Deployment,
  Job,
  legalName,
  step,
  TerminalError,
  z,
} from 'kube-troupe';
import { assign, setup } from 'xstate';

export const App = defineResource({
  group: 'example.com',
  version: 'v1',
  kind: 'App',
  spec: z.object({ image: z.string().min(1), version: z.string().regex(/^[0-9]+(\.[0-9]+)*$/) }),
  status: z.object({ version: z.string().describe('The version that was last rolled out.') }),
});

const chart = setup({
  types: chartTypes<{ for: typeof App }, { running: string; target: string }>(),
  actors: { runJob: step<{ task: 'backup' | 'migrate' }>() },
  guards: { isBehind: ({ context }) => context.running !== context.object.spec.version },
  actions: {
    chooseTarget: assign({ target: ({ context }) => context.object.spec.version }),
    rollOut: assign({ running: ({ context }) => context.target }),
  },
}).createMachine({
  id: 'upgrade',
  context({ input: { object } }) {
    const running = object.status?.version ?? object.spec.version;
    return { object, running, target: running };
  },
  initial: 'running',
  states: {
    // An edit during an upgrade waits until that upgrade is back here. `sync` covers any edit but that of the version.
    running: {
      tags: 'ready',
      always: { guard: 'isBehind', target: 'backingUp' },
      on: { 'spec.changed': {} },
    },
    backingUp: { entry: 'chooseTarget', invoke: { src: 'runJob', input: { task: 'backup' }, onDone: 'migrating' } },
    migrating: {
      invoke: { src: 'runJob', input: { task: 'migrate' }, onDone: { target: 'running', actions: 'rollOut' } },
    },
  },
});

export default defineController({
  name: 'upgrade',
  for: App,
  owns: [Job, Deployment],
  effects: 'kubernetes',
  chart,
  steps: {
    async runJob({ metadata, spec }, ctx, { task }) {
      // A Job's name goes into a label, which is short.
      const name = legalName(`${metadata.name}-${task}-${ctx.stepKey}`);
      const containers = [{ name: task, image: `${spec.image}:${ctx.chart.context.target}`, args: [task] }];
      const { status } = await ctx.ensure({
        apiVersion: 'batch/v1',
        kind: 'Job',
        metadata: { name },
        spec: { template: { spec: { restartPolicy: 'Never', containers } } },
      });
      if (status?.conditions?.some((it) => it.type === 'Failed' && it.status === 'True')) {
        throw new TerminalError(`Job ${name} failed; delete it to try again`, { reason: 'StepFailed' });
      }
      if (!status?.succeeded) return ctx.wait(task === 'backup' ? 'BackingUp' : 'Migrating', `Job ${name} is running`);
    },
  },
  async sync({ metadata: { name }, spec }, ctx) {
    const version = ctx.chart.context.running;
    const labels = { app: legalName(name) };
    await ctx.apply({
      apiVersion: 'apps/v1',
      kind: 'Deployment',
      metadata: { name },
      spec: {
        selector: { matchLabels: labels },
        template: { metadata: { labels }, spec: { containers: [{ name: 'app', image: `${spec.image}:${version}` }] } },
      },
    });
    ctx.setStatus({ version });
  },
});
