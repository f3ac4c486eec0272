import { ConfigMap, defineController, Namespace } from 'kube-troupe';
import { configMapFor } from './job.js';

export default defineController({
  name: 'publisher',
  for: Namespace,
  owns: [ConfigMap],
  effects: 'kubernetes',
  concurrency: process.env.BENCH_SLOTS ? Number(process.env.BENCH_SLOTS) : undefined,
  async sync(namespace, ctx) {
    await ctx.apply(configMapFor(namespace.metadata.name));
  },
});
