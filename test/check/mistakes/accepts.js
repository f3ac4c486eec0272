import { ConfigMap, Deployment, legalName, Pod, Role, Service, TerminalError, z } from 'kube-troupe';
import { configMap, deployment, isAvailable, labelsOf, operator, service, TEXT, WORKLOAD } from './parts.js';

const serviceName = ({ metadata }) => legalName(metadata.name, { letterFirst: true });

export const nameTooLongForLabel = {
  spec: { image: 'web:1' },
  make: (wrong, group) =>
    operator(group, WORKLOAD, {
      owns: [Deployment],
      sync: async (app, ctx) =>
        void (await ctx.apply(deployment(app, { labels: wrong ? { app: app.metadata.name } : labelsOf(app) }))),
    }),
};

export const emptyListAssumedFull = {
  spec: { ports: [80] },
  make: (wrong, group) =>
    operator(
      group,
      { ports: z.array(z.int().min(1).max(65535)) },
      {
        async sync({ metadata, spec }, ctx) {
          if (!wrong && !spec.ports.length) throw new TerminalError('spec.ports needs a port');
          await ctx.apply(configMap(metadata.name, { main: spec.ports[0].toString() }));
        },
      },
    ),
};

export const optionalAssumedThere = {
  spec: { tls: { secret: 'cert' } },
  make: (wrong, group) =>
    operator(
      group,
      { tls: z.object({ secret: z.string() }).optional() },
      {
        sync: async ({ metadata, spec }, ctx) =>
          void (await ctx.apply(
            configMap(metadata.name, { secret: wrong ? spec.tls.secret : (spec.tls?.secret ?? '') }),
          )),
      },
    ),
};

export const twoOptionsTogether = {
  spec: {},
  make: (wrong, group) =>
    operator(
      group,
      { metrics: z.boolean().default(false), tls: z.object({ issuer: z.string().optional() }).optional() },
      {
        async sync({ metadata, spec }, ctx) {
          const issuer =
            spec.metrics && spec.tls ? (wrong ? spec.tls.issuer.trim() : spec.tls.issuer?.trim()) : undefined;
          await ctx.apply(configMap(metadata.name, { metrics: String(spec.metrics), issuer }));
        },
      },
    ),
};

export const statusAssumedThere = {
  spec: { image: 'web:1' },
  make: (wrong, group) =>
    operator(group, WORKLOAD, {
      owns: [Deployment],
      async sync(app, ctx) {
        const { status } = await ctx.apply(deployment(app));
        const conditions = wrong ? status.conditions : (status?.conditions ?? []);
        if (!conditions.some((it) => it.type === 'Available' && it.status === 'True'))
          return ctx.wait('Starting', 'no Pod is available');
      },
    }),
};

export const choiceMakesInvalidChild = {
  spec: {},
  make: (wrong, group) =>
    operator(
      group,
      { exposure: z.enum(['inside', 'headless', 'outside']).default('inside') },
      {
        owns: [Service],
        async sync(app, ctx) {
          const { exposure } = app.spec;
          const child = service(serviceName(app), labelsOf(app), [{ port: 80 }]);
          const outside = { type: 'NodePort', ...(wrong && { clusterIP: 'None' }) };
          Object.assign(child.spec, { inside: {}, headless: { clusterIP: 'None' }, outside }[exposure]);
          child.metadata.name = legalName(`${exposure}-${app.metadata.name}`);
          await ctx.apply(child);
          ctx.prune();
        },
      },
    ),
};

export const rightNotHeld = {
  spec: { text: 'a' },
  make: (wrong, group) => {
    const rules = [{ apiGroups: [''], resources: [Pod.plural], verbs: ['get'] }];
    return operator(group, TEXT, {
      owns: [Role],
      rules: wrong ? [] : rules,
      sync: async ({ metadata: { name } }, ctx) =>
        void (await ctx.apply({ apiVersion: Role.apiVersion, kind: 'Role', metadata: { name }, rules })),
    });
  },
};

export const busyWait = {
  // Its thread is ended in the middle of a scenario, whose objects then stay.
  needsOwnServer: true,
  spec: { image: 'web:1' },
  make: (wrong, group) =>
    operator(group, WORKLOAD, {
      owns: [Deployment],
      async sync(app, ctx) {
        let live = await ctx.apply(deployment(app));
        while (wrong && !isAvailable(live)) live = await ctx.get(Deployment, app.metadata);
        if (!isAvailable(live)) return ctx.wait('Starting', 'no Pod is available');
      },
    }),
};

export const awaitsForEver = {
  spec: { text: 'a' },
  make: (wrong, group) =>
    operator(group, TEXT, {
      owns: [ConfigMap],
      sync: ({ spec }) => new Promise((resolve) => (wrong && !spec.text ? undefined : setTimeout(resolve, 10))),
    }),
};
