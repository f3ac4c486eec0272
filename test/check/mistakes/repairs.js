import { ConfigMap, Deployment } from 'kube-troupe';
import { configMap, deployment, digest, operator, TEXT, WORKLOAD } from './parts.js';

export const skipsSeenGeneration = {
  spec: { text: 'a' },
  make: (wrong, group) =>
    operator(group, TEXT, {
      async sync({ metadata, spec, status }, ctx) {
        if (wrong && status?.applied === spec.text) return ctx.keep(ConfigMap, metadata);
        await ctx.apply(configMap(metadata.name, { text: spec.text }));
        ctx.setStatus({ applied: spec.text });
      },
    }),
};

export const trustsOwnDigest = {
  spec: { image: 'web:1' },
  make: (wrong, group) =>
    operator(group, WORKLOAD, {
      owns: [Deployment],
      async sync(app, ctx) {
        const annotations = { digest: digest(app.spec) };
        const live = await ctx.get(Deployment, app.metadata);
        if (wrong && live?.spec.template.metadata.annotations.digest === annotations.digest)
          ctx.keep(Deployment, app.metadata);
        else await ctx.apply(deployment(app, { annotations }));
      },
    }),
};
