import { ConfigMap, Deployment, Service, TerminalError, z } from 'kube-troupe';
import { assign, createMachine } from 'xstate';
import {
  bucketOf,
  buckets,
  configMap,
  deployment,
  isAvailable,
  labelsOf,
  operator,
  service,
  TEXT,
  WORKLOAD,
  server,
} from './parts.js';

const target = deployment({ metadata: { name: 'target' }, spec: { image: 'target:1', replicas: 1 } });

export const statusNeverUnset = {
  spec: {},
  make: (wrong, group) =>
    operator(
      group,
      { host: z.string().optional() },
      {
        sync({ spec: { host } }, ctx) {
          if (host || !wrong) ctx.setStatus({ url: host && `https://${host}` });
        },
      },
    ),
};

export const conditionNeverRemoved = {
  spec: { image: 'web:1', replicas: 2 },
  make: (wrong, group) =>
    operator(group, WORKLOAD, {
      sync({ spec }, ctx) {
        if (!spec.replicas) ctx.setCondition({ type: 'Idle', status: true, reason: 'NoReplicas' });
        else if (!wrong) ctx.removeCondition('Idle');
      },
    }),
};

export const annotationNeverUnset = {
  spec: {},
  others: [target],
  make: (wrong, group) => {
    const annotate = async ({ metadata }, ctx, team) => {
      const found = await ctx.get(Deployment, { name: 'target' });
      if (found) await ctx.patch(found, { metadata: { annotations: { [`example.com/${metadata.uid}`]: team } } });
    };
    return operator(
      group,
      { team: z.string().optional() },
      {
        patches: [Deployment],
        sync: (app, ctx) => annotate(app, ctx, app.spec.team ?? (wrong ? undefined : null)),
        finalize: (app, ctx) => annotate(app, ctx, null),
      },
    );
  },
};

/** As in k8ssandra/cass-operator issue 330, from Acto's list. */
export const labelsOnlyMerged = {
  spec: { labels: { tier: 'front' } },
  make: (wrong, group) =>
    operator(
      group,
      { labels: z.record(z.string(), z.string()).default({}) },
      {
        async sync({ metadata: { name }, spec }, ctx) {
          const live = wrong ? await ctx.get(ConfigMap, { name }) : undefined;
          await ctx.apply(configMap(name, { ...live?.data, ...spec.labels }));
        },
      },
    ),
};

export const madeButNeverUpdated = {
  spec: { image: 'web:1' },
  make: (wrong, group) =>
    operator(group, WORKLOAD, {
      owns: [Deployment],
      async sync(app, ctx) {
        if (wrong && (await ctx.get(Deployment, app.metadata))) ctx.keep(Deployment, app.metadata);
        else await ctx.apply(deployment(app));
      },
    }),
};

export const disabledChildStays = {
  spec: { image: 'web:1' },
  make: (wrong, group) =>
    operator(
      group,
      { ...WORKLOAD, expose: z.boolean().default(true) },
      {
        owns: [Deployment, Service],
        async sync(app, ctx) {
          await ctx.apply(deployment(app));
          if (app.spec.expose)
            await ctx.apply(
              service(`s-${labelsOf(app).app.slice(-50).replace(/^-/, '')}`, labelsOf(app), [{ port: 80 }]),
            );
          if (!wrong) ctx.prune();
        },
      },
    ),
};

export const versionInSelector = {
  spec: { version: 'v1' },
  make: (wrong, group) =>
    operator(
      group,
      { version: z.string().regex(/^v\d{1,3}$/) },
      {
        owns: [Deployment],
        async sync(app, ctx) {
          const podLabels = { ...labelsOf(app), version: app.spec.version };
          await ctx.apply(deployment(app, { podLabels, labels: wrong ? podLabels : labelsOf(app) }));
        },
      },
    ),
};

export const zeroTakenForUnset = {
  spec: { image: 'web:1', replicas: 2 },
  make: (wrong, group) =>
    operator(group, WORKLOAD, {
      owns: [Deployment],
      async sync(app, ctx) {
        const live = await ctx.get(Deployment, app.metadata);
        await ctx.apply(
          deployment(app, { replicas: wrong ? app.spec.replicas || live?.spec.replicas || 0 : app.spec.replicas }),
        );
      },
    }),
};

export const stuckOnBrokenRollout = {
  spec: { image: 'web:1' },
  make: (wrong, group) =>
    operator(group, WORKLOAD, {
      owns: [Deployment],
      async sync(app, ctx) {
        const live = await ctx.get(Deployment, app.metadata);
        if (wrong && live && !isAvailable(live)) return ctx.wait('Rolling', 'the last rollout has not ended');
        if (!isAvailable(await ctx.apply(deployment(app)))) return ctx.wait('Rolling', 'the Pods are starting');
      },
    }),
};

/** As in ricoberger/vault-secrets-operator pull request 276. */
export const failureRemembered = {
  spec: { text: 'a' },
  make: (wrong, group) =>
    operator(group, TEXT, {
      async sync({ metadata, spec, status }, ctx) {
        const failed = !spec.text || (wrong && status?.failed);
        ctx.setStatus({ failed: Boolean(failed) });
        if (failed) throw new TerminalError('spec.text must not be empty');
        await ctx.apply(configMap(metadata.name, { text: spec.text }));
      },
    }),
};

export const wakeMissesField = {
  spec: { image: 'web:1' },
  make: (wrong, group) =>
    operator(group, WORKLOAD, {
      owns: [Deployment],
      wake: (before, after) =>
        wrong ? before.spec.image !== after.spec.image : before.metadata.generation !== after.metadata.generation,
      sync: async (app, ctx) => void (await ctx.apply(deployment(app))),
    }),
};

export const renamedOutsideThingStays = {
  spec: { text: 'eu' },
  make: (wrong, group) => {
    const drop = (app, held, but) =>
      [...held.keys()]
        .filter((it) => it.startsWith(`${bucketOf(app)}/`) && it !== but)
        .forEach((it) => held.delete(it));
    return operator(group, TEXT, {
      check: buckets,
      sync(app, { setup: held }) {
        const name = `${bucketOf(app)}/${app.spec.text}`;
        held.set(name, true);
        if (!wrong) drop(app, held, name);
      },
      finalize: (app, ctx) => drop(app, ctx.setup),
    });
  },
};

export const editMissedAfterEvent = {
  spec: { text: 'a' },
  make(wrong, group) {
    const take = { target: 'open', actions: assign({ text: ({ context }) => context.object.spec.text }) };
    const chart = createMachine({
      context: ({ input: { object } }) => ({ object, text: object.spec.text }),
      initial: 'open',
      states: {
        open: { tags: 'ready', on: { 'spec.changed': take, close: 'closed' } },
        closed: { tags: 'ready', on: { 'spec.changed': wrong ? 'open' : take } },
      },
    });
    return operator(
      group,
      { text: z.string() },
      {
        chart,
        events: { close: z.object({}) },
        sync: async ({ metadata }, ctx) =>
          void (await ctx.apply(configMap(metadata.name, { text: ctx.chart.context.text }))),
      },
    );
  },
};

export const thingNeverPruned = {
  spec: { regions: ['eu', 'us'] },
  make(wrong, group) {
    const Server = server();
    return operator(
      group,
      { regions: z.array(z.enum(['eu', 'us', 'asia'])).max(3) },
      {
        owns: [Server],
        async sync({ spec }, ctx) {
          for (const region of spec.regions) await ctx.manage(Server, region, { text: region });
          ctx.prune(...(wrong ? [] : [Server]));
        },
      },
    );
  },
};
