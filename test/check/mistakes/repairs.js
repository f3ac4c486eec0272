import { ConfigMap, Deployment, z } from 'kube-troupe';
import { configMap, deployment, digest, operator, TEXT, WORKLOAD, server } from './parts.js';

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

export const thingManagedOnlyOnce = {
  spec: { text: 'a' },
  make(wrong, group) {
    const Server = server();
    return operator(
      group,
      { text: z.string() },
      {
        owns: [Server, ConfigMap],
        async sync({ metadata, spec, status }, ctx) {
          if (wrong && status?.text === spec.text)
            return (ctx.keep(Server, { name: 'main' }), ctx.keep(ConfigMap, metadata));
          const { state } = await ctx.manage(Server, 'main', spec);
          if (!state.address) return ctx.wait('Starting', 'the server has no address yet');
          await ctx.apply(configMap(metadata.name, { address: state.address }));
          ctx.setStatus({ text: spec.text });
        },
      },
    );
  },
};
