import { Deployment, Job, TerminalError, z } from 'kube-troupe';
import { assign, createMachine } from 'xstate';
import { deployment, job, operator, server } from './parts.js';

const IMAGE = { image: z.string().min(1) };
const none = z.object({});
const again = { 'spec.changed': '.testing' };

function testing(noticesFailure) {
  return async ({ metadata, spec }, ctx) => {
    const { status } = await ctx.ensure(job(`${ctx.stepKey}-${metadata.name}`, spec.image));
    if (noticesFailure && status?.failed) throw new TerminalError('the tests have failed');
    if (!status?.succeeded) return ctx.wait('Testing', 'the tests are running');
  };
}

const charted = (group, config, more) =>
  operator(group, IMAGE, { owns: [Job], chart: createMachine(config), steps: { test: testing(true) }, ...more });

export const stateWithNoWayOut = {
  spec: { image: 'web:1' },
  make: (wrong, group) =>
    charted(
      group,
      {
        initial: 'testing',
        on: again,
        states: {
          testing: { invoke: { src: 'test', onDone: 'running' } },
          running: { tags: 'ready', on: { pause: 'paused' } },
          paused: { on: wrong ? {} : { resume: 'running' } },
        },
      },
      { events: wrong ? { pause: none } : { pause: none, resume: none } },
    ),
};

export const failedJobAwaited = {
  spec: { image: 'web:1' },
  make: (wrong, group) =>
    charted(
      group,
      {
        initial: 'testing',
        on: again,
        states: {
          testing: { invoke: { src: 'test', onDone: 'passed', onError: 'failed' } },
          passed: { tags: 'ready' },
          failed: { tags: 'failed' },
        },
      },
      { steps: { test: testing(!wrong) } },
    ),
};

export const editNotTaken = {
  spec: { image: 'web:1' },
  make: (wrong, group) =>
    charted(group, {
      initial: 'testing',
      states: {
        testing: { invoke: { src: 'test', onDone: 'passed', onError: 'failed' } },
        passed: { tags: 'ready', on: { 'spec.changed': 'testing' } },
        failed: { tags: 'failed', on: wrong ? {} : { 'spec.changed': 'testing' } },
      },
    }),
};

export const retriesRunOut = {
  spec: { image: 'web:1' },
  make: (wrong, group) =>
    charted(group, {
      context: { tries: 0 },
      initial: 'testing',
      on: { 'spec.changed': { target: '.testing', actions: assign({ tries: 0 }) } },
      states: {
        testing: {
          invoke: {
            src: 'test',
            onDone: 'passed',
            onError: { target: 'pausing', actions: assign({ tries: ({ context }) => context.tries + 1 }) },
          },
        },
        pausing: {
          after: {
            60_000: [
              { guard: ({ context }) => context.tries < 2, target: 'testing' },
              ...(wrong ? [] : [{ target: 'failed' }]),
            ],
          },
        },
        passed: { tags: 'ready' },
        failed: { tags: 'failed' },
      },
    }),
};

/** The author's own invariant finds this one. */
export const appliesWhatNobodyApproved = {
  law: 'invariant',
  spec: { image: 'web:1' },
  make: (wrong, group) =>
    operator(group, IMAGE, {
      owns: [Deployment],
      events: { approve: none },
      chart: createMachine({
        context: { approved: '' },
        initial: 'review',
        on: { 'spec.changed': '.review' },
        states: {
          review: {
            on: {
              approve: { target: 'live', actions: assign({ approved: ({ context }) => context.object.spec.image }) },
            },
          },
          live: { tags: 'ready' },
        },
      }),
      async sync(app, ctx) {
        const { approved } = ctx.chart.context;
        if (approved) await ctx.apply(deployment(app, { image: wrong ? app.spec.image : approved }));
      },
      check: {
        invariants: {
          'what runs was approved'({ metadata }, { get, sent }) {
            const image = get(Deployment, metadata)?.spec.template.spec.containers[0].image;
            return image === undefined || sent.some(({ object }) => object.spec.image === image);
          },
        },
      },
    }),
};

export const stepTakesItsThingForReady = {
  spec: { text: 'a' },
  make(wrong, group) {
    const Server = server();
    const chart = createMachine({
      initial: 'provisioning',
      on: { 'spec.changed': '.provisioning' },
      states: { provisioning: { invoke: { src: 'provision', onDone: 'serving' } }, serving: { tags: 'ready' } },
    });
    async function provision({ spec }, ctx) {
      const { state } = await ctx.manage(Server, 'main', spec);
      if (!wrong && !state.address) return ctx.wait('Starting', 'the server has no address yet');
      ctx.setStatus({ host: state.address.toLowerCase().slice(-11) });
    }
    return operator(group, { text: z.string() }, { owns: [Server], chart, steps: { provision } });
  },
};
