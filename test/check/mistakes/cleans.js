import { ConfigMap, Secret, z } from 'kube-troupe';
import { bucketOf, buckets, configMap, CREDENTIALS, operator, ownedBy, TEXT, CLUSTERS, spreading } from './parts.js';

export const finalizerNeedsWhatIsGone = {
  spec: { login: 'login' },
  others: [CREDENTIALS],
  make: (wrong, group) =>
    operator(
      group,
      { login: z.string().min(1) },
      {
        reads: [Secret],
        async sync({ spec }, ctx) {
          if (!(await ctx.get(Secret, { name: spec.login })))
            return ctx.wait('SecretMissing', `there is no Secret ${spec.login}`);
        },
        async finalize({ spec }, ctx) {
          const login = await ctx.get(Secret, { name: spec.login });
          if (wrong && !login) return ctx.wait('SecretMissing', `there is no Secret ${spec.login} to sign off with`);
        },
      },
    ),
};

export const finalizerAwaitsCollector = {
  spec: { text: 'a' },
  make: (wrong, group) =>
    operator(group, TEXT, {
      sync: async ({ metadata }, ctx) => void (await ctx.apply(configMap(metadata.name, { a: 'b' }))),
      async finalize(_, ctx) {
        const children = await ctx.children(ConfigMap);
        for (const child of wrong ? [] : children) await ctx.delete(child);
        if (wrong && children.length) return ctx.wait('Draining', 'its children have not gone yet');
      },
    }),
};

export const createdWithoutOwner = {
  spec: { text: 'a' },
  make: (wrong, group) =>
    operator(group, TEXT, {
      async sync(app, ctx) {
        const { name } = app.metadata;
        if (!(await ctx.get(ConfigMap, { name })))
          await ctx.create(configMap(name, { a: 'b' }, wrong ? {} : ownedBy(app)));
      },
    }),
};

export const finalizerTrustsStatus = {
  spec: { text: 'a' },
  make: (wrong, group) =>
    operator(group, TEXT, {
      check: buckets,
      sync(app, ctx) {
        ctx.setup.set(bucketOf(app), true);
        ctx.setStatus({ bucket: bucketOf(app) });
      },
      finalize: (app, ctx) => void ctx.setup.delete(wrong ? app.status?.bucket : bucketOf(app)),
    }),
};

export const finalizerAssumesSync = {
  spec: { text: 'a' },
  make: (wrong, group) =>
    operator(group, TEXT, {
      async sync({ metadata }, ctx) {
        await ctx.apply(configMap(metadata.name, { a: 'b' }));
        ctx.setStatus({ parts: [metadata.name] });
      },
      finalize: ({ status }, ctx) =>
        ctx.log.info(`letting go of ${wrong ? status.parts.join() : status?.parts?.join()}`),
    }),
};

export const createdInMember = {
  spec: { text: 'a' },
  others: CLUSTERS,
  make: (wrong, group) =>
    spreading(group, TEXT, {
      async sync({ metadata: { name } }, ctx) {
        const seed = configMap(name, { seeded: 'true' });
        await ctx.eachCluster({}, async (cluster) => {
          if (!wrong) await cluster.ensure(seed);
          else if (!(await cluster.get(ConfigMap, { name }))) await cluster.create(seed);
        });
      },
    }),
};
