import { ConfigMap, defineController, defineResource, z } from 'kube-troupe';

export const Greeting = defineResource({
  group: 'my-operator.example.com',
  version: 'v1',
  kind: 'Greeting',
  spec: z.object({ to: z.string().default('world').describe('Whom to greet.') }),
  status: z.object({ message: z.string() }),
  columns: [{ name: 'Message', type: 'string', jsonPath: '.status.message' }],
});

export default defineController({
  name: 'greeting',
  for: Greeting,
  owns: [ConfigMap],
  // Remove this if the controller calls anything outside Kubernetes.
  effects: 'kubernetes',
  async sync({ metadata, spec }, ctx) {
    const message = `Hello, ${spec.to}!`;
    await ctx.apply({ apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: metadata.name }, data: { message } });
    ctx.setStatus({ message });
  },
});
