import { randomUUID } from 'node:crypto';
import { ConfigMap, Deployment, Secret, z } from 'kube-troupe';
import { configMap, deployment, operator, ownedBy, secret, TEXT, WORKLOAD } from './parts.js';

export const timeInChild = {
  spec: { image: 'web:1' },
  make: (wrong, group) =>
    operator(group, WORKLOAD, {
      owns: [Deployment],
      async sync(app, ctx) {
        const since = wrong ? new Date().toISOString().slice(0, 10) : app.metadata.creationTimestamp;
        await ctx.apply(deployment(app, { annotations: { since } }));
      },
    }),
};

export const passwordOnEachRun = {
  spec: { text: 'admin' },
  make: (wrong, group) =>
    operator(group, TEXT, {
      owns: [Secret, ConfigMap],
      async sync({ metadata: { name }, spec }, ctx) {
        const login = secret(name, { password: randomUUID() });
        const { data } = await (wrong ? ctx.apply(login) : ctx.ensure(login));
        await ctx.apply(secret(`${name}-url`, { url: `db://${spec.text}:${atob(data.password)}@db` }));
      },
    }),
};

export const tokenInModuleVariable = {
  spec: { text: 'a' },
  make(wrong, group) {
    const token = randomUUID();
    return operator(group, TEXT, {
      sync: async ({ metadata }, ctx) =>
        void (await ctx.apply(configMap(metadata.name, { id: wrong ? token : metadata.uid }))),
    });
  },
};

export const timeInStatus = {
  spec: { text: 'a' },
  make: (wrong, group) =>
    operator(group, TEXT, {
      sync({ status }, ctx) {
        const now = new Date().toISOString();
        ctx.setStatus({ syncedAt: wrong ? now : (status?.syncedAt ?? now) });
      },
    }),
};

export const createOnEachRun = {
  spec: { text: 'a' },
  make: (wrong, group) =>
    operator(group, TEXT, {
      async sync(app, ctx) {
        const { name } = app.metadata;
        if (wrong || !(await ctx.get(ConfigMap, { name })))
          await ctx.create(configMap(name, { made: 'once' }, ownedBy(app)));
      },
    }),
};

export const comparesWithDefaults = {
  spec: { image: 'web:1' },
  make: (wrong, group) =>
    operator(group, WORKLOAD, {
      owns: [Deployment],
      async sync(app, ctx) {
        const wanted = deployment(app);
        const live = await ctx.get(Deployment, app.metadata);
        const differs = live && JSON.stringify(live.spec.template.spec) !== JSON.stringify(wanted.spec.template.spec);
        if (wrong && differs) await ctx.delete(live);
        await ctx.apply(wanted);
      },
    }),
};

export const appendsOnEachRun = {
  spec: { target: 'registry' },
  others: [configMap('registry', { members: '' })],
  make: (wrong, group) => {
    const edit = async ({ metadata, spec }, ctx, isMember) => {
      const registry = await ctx.get(ConfigMap, { name: spec.target });
      const key = `member.${metadata.uid}`;
      const members = `${registry?.data?.members ?? ''} ${metadata.name}`;
      if (registry)
        await ctx.patch(registry, { data: wrong ? { members } : { [key]: isMember ? metadata.name : null } });
    };
    return operator(
      group,
      { target: z.literal('registry') },
      {
        owns: [],
        patches: [ConfigMap],
        sync: (app, ctx) => edit(app, ctx, true),
        finalize: (app, ctx) => edit(app, ctx, false),
      },
    );
  },
};

export const nextRunNotAskedFor = {
  spec: { minutes: 30 },
  make: (wrong, group) =>
    operator(
      group,
      { minutes: z.int().min(20).max(90) },
      {
        async sync({ metadata, spec }, ctx) {
          const left = Date.parse(metadata.creationTimestamp) + spec.minutes * 60_000 - Date.now();
          const isEnding = left <= 300_000;
          if (left > 0) await ctx.apply(configMap(metadata.name, { pass: isEnding ? 'ending' : 'valid' }));
          if (!isEnding) ctx.requeueAfter(left - 300_000);
          else if (left > 0 && !wrong) ctx.requeueAfter(left);
          ctx.prune();
        },
      },
    ),
};
