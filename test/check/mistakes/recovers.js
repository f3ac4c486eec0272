import { randomUUID } from 'node:crypto';
import { ConfigMap, Deployment, isInterruption, Secret, z } from 'kube-troupe';
import { createMachine } from 'xstate';
import {
  bucketOf,
  buckets,
  configMap,
  deployment,
  digest,
  operator,
  ownedBy,
  secret,
  TEXT,
  server,
  CLUSTERS,
  spreading,
} from './parts.js';

const DONE = 'example.com/done';

export const doneBeforeTheWork = {
  spec: { text: 'a' },
  make: (wrong, group) =>
    operator(group, TEXT, (App) => ({
      patches: [App],
      async sync(app, ctx) {
        const { name, annotations } = app.metadata;
        if (annotations?.[DONE]) return;
        const mark = () => ctx.patch(app, { metadata: { annotations: { [DONE]: 'true' } } });
        if (wrong) await mark();
        if (!(await ctx.get(ConfigMap, { name }))) await ctx.create(configMap(name, { seeded: 'true' }, ownedBy(app)));
        if (!wrong) await mark();
      },
    })),
};

/** As in percona/percona-server-mongodb-operator pull request 797. */
export const firstChildGuardsSecond = {
  spec: { text: 'a' },
  make: (wrong, group) =>
    operator(group, TEXT, {
      owns: [Secret],
      async sync(app, ctx) {
        const [authority, certificate] = ['ca', 'tls'].map((it) => `${app.metadata.name}-${it}`);
        const make = (name) =>
          ctx.create({ ...secret(name, { key: 'made-once' }), metadata: { name, ...ownedBy(app) } });
        const isNew = !(await ctx.get(Secret, { name: authority }));
        if (isNew) await make(authority);
        if (wrong ? isNew : !(await ctx.get(Secret, { name: certificate }))) await make(certificate);
      },
    }),
};

export const generatedNameMadeTwice = {
  spec: { text: 'a' },
  make: (wrong, group) =>
    operator(group, TEXT, {
      async sync(app, ctx) {
        const { name } = app.metadata;
        if (app.status?.report) return;
        const metadata = { ...(wrong ? { generateName: `${name}-` } : { name }), ...ownedBy(app) };
        const found = wrong ? undefined : await ctx.get(ConfigMap, { name });
        const made = found ?? (await ctx.create({ ...configMap(name, { report: 'first' }), metadata }));
        ctx.setStatus({ report: made.metadata.name });
      },
    }),
};

export const statusSetBeforeFailure = {
  spec: { text: 'a' },
  make: (wrong, group) =>
    operator(group, TEXT, {
      async sync(app, ctx) {
        const { name } = app.metadata;
        if (app.status?.seeded) return;
        if (wrong) ctx.setStatus({ seeded: true });
        if (!(await ctx.get(ConfigMap, { name }))) await ctx.create(configMap(name, { seeded: 'true' }, ownedBy(app)));
        ctx.setStatus({ seeded: true });
      },
    }),
};

export const passingErrorTakenForFinal = {
  spec: { text: 'a' },
  make: (wrong, group) =>
    operator(group, TEXT, {
      async sync({ metadata, spec }, ctx) {
        try {
          await ctx.apply(configMap(metadata.name, { text: spec.text }));
        } catch (error) {
          if (!wrong || isInterruption(error)) throw error;
          return ctx.wait('WriteFailed', error.message);
        }
      },
    }),
};

export const outsideThingMadeTwice = {
  spec: { text: 'a' },
  make: (wrong, group) =>
    operator(
      group,
      { text: z.string() },
      {
        check: { setup: () => [], observe: (held) => held.map(({ owner }) => owner).sort() },
        sync(app, ctx) {
          const held = ctx.setup;
          const isKnown = wrong ? app.status?.made : held.some(({ owner }) => owner === bucketOf(app));
          if (!isKnown) held.push({ owner: bucketOf(app) });
          ctx.setStatus({ made: true });
        },
        finalize: (app, { setup: held }) =>
          void held.splice(0, Infinity, ...held.filter(({ owner }) => owner !== bucketOf(app))),
      },
    ),
};

export const sentBeforeItIsSent = {
  spec: { text: 'a' },
  make: (wrong, group) =>
    operator(group, TEXT, {
      check: buckets,
      async sync(app, ctx) {
        const { name } = app.metadata;
        const last = await ctx.get(ConfigMap, { name });
        await ctx.apply(configMap(name, { text: app.spec.text }));
        if (!wrong || last?.data?.text !== app.spec.text) ctx.setup.set(bucketOf(app), app.spec.text);
      },
      finalize: (app, ctx) => void ctx.setup.delete(bucketOf(app)),
    }),
};

export const copyOfAnotherPassword = {
  spec: { text: 'a' },
  make: (wrong, group) =>
    operator(group, TEXT, {
      owns: [Secret],
      async sync({ metadata: { name } }, ctx) {
        const password = randomUUID();
        const { data } = await ctx.ensure(secret(name, { password }));
        await ctx.ensure(secret(`${name}-url`, { url: `db://app:${wrong ? password : atob(data.password)}@db` }));
      },
    }),
};

export const restartOnlyWhenChanged = {
  spec: { text: 'a' },
  make: (wrong, group) =>
    operator(group, TEXT, {
      owns: [ConfigMap, Deployment],
      restarts: true,
      async sync(app, ctx) {
        const [{ name }, { text }] = [app.metadata, app.spec];
        const isChanged = (await ctx.get(ConfigMap, { name }))?.data.text !== text;
        await ctx.apply(configMap(name, { text }));
        const workload = await ctx.apply(deployment(app));
        if (isChanged || !wrong) await ctx.restart(workload, digest(text));
      },
    }),
};

export const driverWithoutFind = {
  spec: { text: 'a' },
  make(wrong, group) {
    const Server = server(wrong ? { find: undefined } : { secret: ['token'] });
    return operator(
      group,
      { text: z.string() },
      {
        owns: [Server, Secret],
        async sync({ metadata, spec }, ctx) {
          const { id } = await ctx.manage(Server, 'main', spec, wrong ? {} : { secret: metadata.name });
          ctx.setStatus({ id });
        },
      },
    );
  },
};

const isOutOfReach = ({ error }) => error.reason === 'ClusterUnreachable';

export const unreachableTakenForRetired = {
  spec: { text: 'a' },
  others: CLUSTERS,
  make: (wrong, group) =>
    spreading(group, TEXT, {
      async sync({ metadata, spec, status }, ctx) {
        const retired = status?.retired ?? [];
        const clusters = (await ctx.clusters()).filter(({ name }) => !retired.includes(name));
        const { failures } = await ctx.eachCluster(clusters, (it) => it.apply(configMap(metadata.name, spec)));
        const lost = failures.filter(isOutOfReach).map(({ cluster }) => cluster);
        if (wrong && lost.length) ctx.setStatus({ retired: [...retired, ...lost] });
        ctx.prune();
      },
    }),
};

/** The end is right. But on the way, the route to a cluster that still serves is taken down. */
export const unreachableTakenForEmpty = {
  spec: { text: 'a' },
  others: CLUSTERS,
  make: (wrong, group) =>
    spreading(group, TEXT, {
      async sync({ metadata: { name }, spec, status }, ctx) {
        const route = configMap(`${name}-route`, { to: 'eu' });
        const isDown = wrong && status?.isDown;
        const live = await ctx.get(ConfigMap, route.metadata);
        if (!isDown) await ctx.apply(route);
        else if (live) await ctx.delete(live);
        const { failures } = await ctx.eachCluster([ctx.cluster('eu')], (it) => it.apply(configMap(name, spec)));
        const isDownNow = failures.some(isOutOfReach);
        ctx.setStatus({ isDown: isDownNow });
        if (isDown && !isDownNow) await ctx.apply(route);
      },
    }),
};

export const waveSkippedWhileUnreachable = {
  spec: { text: 'a' },
  others: CLUSTERS,
  make(wrong, group) {
    const chart = createMachine({
      initial: 'first',
      on: { 'spec.changed': '.first' },
      states: {
        first: { invoke: { src: 'eu', onDone: 'baking' } },
        baking: { after: { 600_000: 'second' } },
        second: { invoke: { src: 'us', onDone: 'done' } },
        done: { tags: 'ready' },
      },
    });
    const wave =
      (name) =>
      async ({ metadata, spec, status }, ctx) => {
        if (status?.skipped === name) return;
        const { failures } = await ctx.eachCluster([ctx.cluster(name)], (it) =>
          it.apply(configMap(metadata.name, spec)),
        );
        if (wrong && name === 'us' && failures.some(isOutOfReach)) ctx.setStatus({ skipped: name });
      };
    return spreading(group, TEXT, { chart, steps: { eu: wave('eu'), us: wave('us') } });
  },
};
