/**
 * Rolls a Deployment when a ConfigMap that it uses changes. Installing it rolls nothing.
 *
 *   kubectl annotate deployment web reloader.example.com/enabled=true
 *   troupe run --controllers examples/config-reloader.ts
 */
import { createHash } from 'node:crypto';
import { ConfigMap, defineController, Deployment } from 'kube-troupe';

const ENABLED = 'reloader.example.com/enabled';
const DIGEST = 'digest.reloader.example.com';

const hash = (value: unknown): string => createHash('sha256').update(JSON.stringify(value)).digest('hex').slice(0, 16);

function configMapsOf({ spec }: Deployment): Set<string> {
  const { containers = [], initContainers = [], volumes = [] } = spec?.template.spec ?? {};
  const refs = [
    ...[...initContainers, ...containers].flatMap(({ env = [], envFrom = [] }) => [
      ...env.map(({ valueFrom }) => valueFrom?.configMapKeyRef),
      ...envFrom.map(({ configMapRef }) => configMapRef),
    ]),
    ...volumes.flatMap(({ configMap, projected }) => [
      configMap,
      ...(projected?.sources ?? []).map((s) => s.configMap),
    ]),
  ];
  return new Set(refs.flatMap((ref) => ref?.name || []));
}

export default defineController({
  name: 'config-reloader',
  for: Deployment,
  owns: [ConfigMap],
  patches: [Deployment],
  effects: 'kubernetes',
  filter: ({ metadata }) => metadata.annotations?.[ENABLED] === 'true',
  // A Deployment's status changes with each of its Pods, and never changes which ConfigMaps it uses.
  wake: (before, after) => before.metadata.generation !== after.metadata.generation,
  check: {
    waive: [
      {
        law: ['forgets', 'follows'],
        path: `spec.template.metadata.annotations.${DIGEST}/`,
        reason: 'it records a roll, and taking it off would cause another',
      },
    ],
  },

  async sync(deployment, ctx) {
    const rolledFor = deployment.spec?.template.metadata?.annotations ?? {};
    const annotations: Record<string, string> = {};
    for (const name of configMapsOf(deployment)) {
      const configMap = await ctx.get(ConfigMap, { name });
      const digest = hash([configMap?.data, configMap?.binaryData]);
      // The first digest is kept beside the Deployment, because writing it into the pod template would roll it.
      const first = await ctx.ensure({
        apiVersion: 'v1',
        kind: 'ConfigMap',
        metadata: { name: `config-reloader-${hash([deployment.metadata.name, name])}` },
        data: { configMap: name, digest },
      });
      // A ConfigMap's name may be too long for an annotation's key.
      const key = `${DIGEST}/${hash(name)}`;
      if (configMap && digest !== (rolledFor[key] ?? first.data?.digest)) annotations[key] = digest;
    }
    if (Object.keys(annotations).length) {
      await ctx.patch(deployment, { spec: { template: { metadata: { annotations } } } });
    }
    // The digest of a ConfigMap that the Deployment no longer uses goes.
    ctx.prune();
  },
});
