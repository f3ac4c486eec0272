import { ClusterRole, ConfigMap, Deployment, legalName, z } from 'kube-troupe';
import { configMap, deployment, labelsOf, operator, ownedBy, TEXT, WORKLOAD, server, spreading } from './parts.js';

export const fixedChildName = {
  spec: { text: 'a' },
  make: (wrong, group) =>
    operator(group, TEXT, {
      sync: async ({ metadata, spec }, ctx) =>
        void (await ctx.apply(configMap(wrong ? 'config' : metadata.name, { text: spec.text }))),
    }),
};

export const clusterChildWithoutNamespace = {
  spec: { text: 'a' },
  make: (wrong, group) =>
    operator(group, TEXT, {
      owns: [ClusterRole],
      async sync({ metadata: { name, namespace } }, ctx) {
        await ctx.apply({
          apiVersion: ClusterRole.apiVersion,
          kind: 'ClusterRole',
          metadata: { name: wrong ? `app:${name}` : `app:${namespace}:${name}` },
        });
      },
    }),
};

export const memoKeyedByName = {
  spec: { text: 'a' },
  make(wrong, group) {
    const rendered = new Map();
    return operator(group, TEXT, {
      async sync({ metadata: { name, uid, generation }, spec }, ctx) {
        const key = `${wrong ? name : uid} ${generation}`;
        if (!rendered.has(key)) rendered.set(key, spec.text.toUpperCase());
        await ctx.apply(configMap(name, { text: rendered.get(key) }));
      },
    });
  },
};

export const sameSelectorForAll = {
  spec: { image: 'web:1' },
  make: (wrong, group) =>
    operator(group, WORKLOAD, {
      owns: [Deployment],
      sync: async (app, ctx) =>
        void (await ctx.apply(deployment(app, { labels: wrong ? { app: 'server' } : labelsOf(app) }))),
    }),
};

export const nameCutShort = {
  spec: { text: 'a' },
  make: (wrong, group) =>
    operator(group, TEXT, {
      sync: async ({ metadata: { name } }, ctx) =>
        void (await ctx.apply(configMap(wrong ? name.slice(0, 63) : legalName(name), { a: 'b' }))),
    }),
};

export const finalizerDeletesOthers = {
  spec: { text: 'a' },
  make: (wrong, group) =>
    operator(group, TEXT, {
      async sync(app, ctx) {
        const labels = { made: 'by-app', ...labelsOf(app) };
        if (!app.status?.made && !(await ctx.get(ConfigMap, app.metadata)))
          await ctx.create(configMap(app.metadata.name, { a: 'b' }, { labels, ...ownedBy(app) }));
        ctx.setStatus({ made: true });
      },
      async finalize(app, ctx) {
        const selector = { matchLabels: wrong ? { made: 'by-app' } : labelsOf(app) };
        for (const it of await ctx.list(ConfigMap, { namespace: app.metadata.namespace, selector }))
          await ctx.delete(it);
      },
    }),
};

export const idWithoutNamespace = {
  spec: { text: 'a' },
  make(wrong, group) {
    const Server = server({
      find: undefined,
      id: (_, { owner }) => (wrong ? owner.name : `${owner.namespace}/${owner.name}`),
    });
    return operator(
      group,
      { text: z.string() },
      { owns: [Server], sync: async ({ spec }, ctx) => void (await ctx.manage(Server, 'main', spec)) },
    );
  },
};

/** It has no sample of a cluster, so the check makes two. */
export const fixedNameInMember = {
  spec: { text: 'a' },
  make: (wrong, group) =>
    spreading(group, TEXT, {
      async sync({ metadata, spec }, ctx) {
        await ctx.eachCluster({}, (cluster) => cluster.apply(configMap(wrong ? 'settings' : metadata.name, spec)));
        ctx.prune();
      },
    }),
};
