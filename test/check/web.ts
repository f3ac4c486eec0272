/** An ordinary operator, with ten fields and three children. The time that a check takes is measured on it. */
import { ConfigMap, defineController, defineResource, Deployment, legalName, Secret, Service, z } from 'kube-troupe';
export const Web = defineResource({
  group: 'example.com',
  version: 'v1',
  kind: 'Web',
  spec: z.object({
    image: z.string().min(1),
    replicas: z.int().min(0).max(10).default(1),
    port: z.int().min(1).max(65535).default(80),
    logLevel: z.enum(['debug', 'info', 'warn']).default('info'),
    env: z.record(z.string().regex(/^[A-Z_]+$/), z.string()).optional(),
    args: z.array(z.string()).optional(),
    expose: z.boolean().default(true),
    memory: z
      .string()
      .regex(/^\d+(Mi|Gi)$/)
      .optional(),
    secret: z.string().min(1),
    probe: z.object({ path: z.string().startsWith('/'), seconds: z.int().min(1).default(10) }).optional(),
  }),
  status: z.object({ available: z.int(), url: z.string() }),
});
export default defineController({
  name: 'web',
  for: Web,
  reads: [Secret],
  owns: [ConfigMap, Deployment, Service],
  effects: 'kubernetes',
  async sync({ metadata: { name, namespace }, spec }, ctx) {
    const secret = await ctx.get(Secret, { name: spec.secret });
    if (!secret) return ctx.wait('SecretMissing', `there is no Secret ${spec.secret}`);
    const labels = { app: legalName(name) };
    const host = legalName(name, { letterFirst: true });
    await ctx.apply({
      apiVersion: 'v1',
      kind: 'ConfigMap',
      metadata: { name },
      data: { ...spec.env, LOG_LEVEL: spec.logLevel },
    });
    const { image, args, memory, probe, port, replicas } = spec;
    const container = {
      name: 'app',
      image,
      args,
      ports: [{ containerPort: port }],
      envFrom: [{ configMapRef: { name } }, { secretRef: { name: spec.secret } }],
      resources: memory ? { limits: { memory } } : undefined,
      readinessProbe: probe && { httpGet: { path: probe.path, port }, periodSeconds: probe.seconds },
    };
    const template = {
      metadata: { labels, annotations: { secret: secret.metadata.resourceVersion } },
      spec: { containers: [container] },
    };
    const { status } = await ctx.apply({
      apiVersion: 'apps/v1',
      kind: 'Deployment',
      metadata: { name },
      spec: { replicas, selector: { matchLabels: labels }, template },
    });
    if (spec.expose)
      await ctx.apply({
        apiVersion: 'v1',
        kind: 'Service',
        metadata: { name: host },
        spec: { selector: labels, ports: [{ port }] },
      });
    const available = status?.availableReplicas ?? 0;
    ctx.setStatus({ available, url: spec.expose ? `http://${host}.${namespace}:${port}` : undefined });
    ctx.prune();
    if (available < replicas)
      return ctx.wait('Starting', `${available} of ${replicas} Pods are available`, { prune: true });
  },
});
