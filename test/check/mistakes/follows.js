import { ConfigMap, Deployment, Secret, z } from 'kube-troupe';
import {
  configMap,
  CREDENTIALS,
  deployment,
  digest,
  operator,
  SETTINGS,
  CLUSTERS,
  inCluster,
  spreading,
  TEXT,
} from './parts.js';

const SOURCE = { source: z.string().min(1) };

export const readCachedInModule = {
  spec: { source: 'settings' },
  others: [SETTINGS],
  make(wrong, group) {
    const cache = new Map();
    return operator(group, SOURCE, {
      async sync({ metadata, spec }, ctx) {
        const key = `${metadata.namespace}/${spec.source}`;
        const source = (wrong && cache.get(key)) || (await ctx.get(ConfigMap, { name: spec.source }));
        if (!source) return ctx.wait('SourceMissing', `there is no ConfigMap ${spec.source}`);
        cache.set(key, source);
        await ctx.apply(configMap(`${metadata.name}-copy`, source.data));
      },
    });
  },
};

export const missingReadAssumed = {
  spec: { source: 'login' },
  others: [CREDENTIALS],
  make: (wrong, group) =>
    operator(group, SOURCE, {
      reads: [Secret],
      owns: [Deployment],
      async sync(app, ctx) {
        const login = await ctx.get(Secret, { name: app.spec.source });
        if (!wrong && !login) return ctx.wait('SecretMissing', `there is no Secret ${app.spec.source}`);
        await ctx.apply(deployment(app, { annotations: { login: digest(login.data ?? {}) } }));
      },
    }),
};

export const memberOnlyAdded = {
  spec: {},
  others: [configMap('one', { port: '1' }, { labels: { member: 'true' } })],
  make: (wrong, group) =>
    operator(
      group,
      {},
      {
        async sync({ metadata, status }, ctx) {
          const found = await ctx.list(ConfigMap, {
            namespace: metadata.namespace,
            selector: { matchLabels: { member: 'true' } },
          });
          const names = found.map((it) => it.metadata.name);
          ctx.setStatus({ members: wrong ? [...new Set([...(status?.members ?? []), ...names])] : names });
        },
      },
    ),
};

export const readOnlyOnceForEachUid = {
  spec: { source: 'target' },
  others: [deployment({ metadata: { name: 'target' }, spec: { image: 'target:1', replicas: 2 } })],
  make: (wrong, group) =>
    operator(group, SOURCE, {
      reads: [Deployment],
      async sync({ spec, status }, ctx) {
        const target = await ctx.get(Deployment, { name: spec.source });
        if (!target) return ctx.wait('TargetMissing', `there is no Deployment ${spec.source}`);
        const { uid } = target.metadata;
        if (!wrong || status?.uid !== uid) ctx.setStatus({ uid, replicas: target.spec.replicas });
      },
    }),
};

export const undoneReadNotFollowed = {
  spec: { text: 'a' },
  others: [SETTINGS],
  make: (wrong, group) =>
    operator(
      group,
      { text: z.string() },
      {
        owns: [],
        reads: [ConfigMap],
        async sync(_, ctx) {
          const { level = 'info' } = (await ctx.get(ConfigMap, { name: 'settings' }))?.data ?? {};
          if (level !== 'info' || !wrong) ctx.setStatus({ unusualLevel: level === 'info' ? undefined : level });
        },
      },
    ),
};

export const deselectedClusterNotPruned = {
  spec: { text: 'a' },
  others: CLUSTERS,
  make: (wrong, group) =>
    spreading(group, TEXT, {
      async sync({ metadata, spec }, ctx) {
        const selector = { matchLabels: { tier: 'gold' } };
        await ctx.eachCluster({ selector }, (cluster) => cluster.apply(configMap(metadata.name, spec)));
        if (!wrong) ctx.prune();
      },
    }),
};

export const memberReadCachedInModule = {
  spec: { text: 'a' },
  others: [...CLUSTERS, configMap('settings', { level: 'info' }, inCluster('eu'))],
  make(wrong, group) {
    let known;
    return spreading(group, TEXT, {
      clusters: { reads: [ConfigMap] },
      async sync({ metadata }, ctx) {
        const source = (wrong && known) || (await ctx.cluster('eu').get(ConfigMap, { name: 'settings' }));
        if (!source) return ctx.wait('SourceMissing', 'there are no settings in eu');
        known = source;
        await ctx.apply(configMap(metadata.name, source.data));
      },
    });
  },
};
