import { ConfigMap, defineController, defineResource, z } from 'kube-troupe';

export const Greeting = defineResource({
  group: 'example.com',
  version: 'v1',
  kind: 'Greeting',
  spec: z.object({ to: z.string().default('world') }),
});

export default defineController({
  name: 'greeting',
  for: Greeting,
  owns: [ConfigMap],
  effects: 'kubernetes',
  async sync({ metadata, spec }, ctx) {
    await ctx.apply({
      apiVersion: 'v1',
      kind: 'ConfigMap',
      metadata: { name: metadata.name },
      data: { message: `Hello, ${spec.to}!` },
    });
  },
});
