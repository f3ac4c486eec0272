/** A member cluster has the types of `ctx`, for the kinds that `clusters` declares and no others. */
import {
  type ClusterOf,
  ConfigMap,
  type ContextOf,
  defineController,
  Deployment,
  Namespace,
  Secret,
  step,
} from 'kube-troupe';
import { setup } from 'xstate';

const declared = { for: Namespace, owns: [Secret], clusters: { owns: [ConfigMap], reads: [Deployment] } };
const metadata = { name: 'a' };

async function replicasIn(cluster: ClusterOf<typeof declared>): Promise<number | undefined> {
  return (await cluster.get(Deployment, metadata))?.spec?.replicas;
}

async function helper(ctx: ContextOf<typeof declared>): Promise<string[]> {
  return (await ctx.clusters({ selector: { matchLabels: { env: 'a' } } })).map(({ name }) => name);
}

defineController({
  name: 'typed',
  ...declared,
  async sync(_, ctx) {
    const eu = ctx.cluster('eu');
    const child = await eu.apply({ apiVersion: 'v1', kind: 'ConfigMap', metadata, data: { a: eu.labels.env ?? '' } });
    await eu.patch(child, { data: { b: 'c' } });
    const { results } = await ctx.eachCluster({}, async (it) => (await replicasIn(it)) ?? ctx.wait('None', ''));
    results.map(({ value }) => value.toFixed());
    await helper(ctx);
    ctx.prune(ConfigMap, Secret);

    // @ts-expect-error It is owned only at home.
    await eu.apply({ apiVersion: 'v1', kind: 'Secret', metadata });
    // @ts-expect-error It is read only at home.
    await eu.get(Namespace, metadata);
    // @ts-expect-error It is owned only in members.
    await ctx.apply({ apiVersion: 'v1', kind: 'ConfigMap', metadata });
    // @ts-expect-error It is only read.
    await eu.delete((await eu.list(Deployment))[0]!);
    // @ts-expect-error It is only read.
    ctx.prune(Deployment);
  },
  async finalize(_, ctx) {
    await ctx.eachCluster(await ctx.clusters(), (cluster) => cluster.children(ConfigMap));
  },
});

defineController({
  name: 'at-home',
  for: Namespace,
  // @ts-expect-error It declares no clusters.
  sync: (_, ctx) => void ctx.cluster('eu'),
});

defineController({
  name: 'charted',
  for: Namespace,
  clusters: { owns: [ConfigMap] },
  chart: setup({ actors: { look: step() } }).createMachine({}),
  steps: { look: async (_, ctx) => void (await ctx.cluster('eu').get(ConfigMap, metadata)) },
  async sync(_, ctx) {
    // @ts-expect-error It is owned only in members.
    await ctx.apply({ apiVersion: 'v1', kind: 'ConfigMap', metadata });
  },
});
