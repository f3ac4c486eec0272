/** Code that is written apart from `defineController`, and controllers that cannot write. */
import {
  ConfigMap,
  type ContextOf,
  defineController,
  defineResource,
  Deployment,
  Pod,
  type ReplicaOptions,
  Secret,
  z,
} from 'kube-troupe';
import type { TestReplicaOptions } from 'kube-troupe/testing';

const Widget = defineResource({
  group: 'example.com',
  version: 'v1',
  kind: 'Widget',
  spec: z.object({ size: z.int().default(1) }),
  status: z.object({ built: z.int() }),
});

const declared = {
  options: z.object({ home: z.string() }),
  for: Widget,
  reads: ({ home }: { home: string }) => [Secret.select({ namespace: home })],
  owns: [ConfigMap],
  patches: [Deployment],
  setup: async () => ({ volume: 11 }),
  messages: { add: { input: z.number() } },
};

const map = { apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: 'a' } } as const;

async function helper(ctx: ContextOf<typeof declared>): Promise<void> {
  const secret = await ctx.get(Secret, { name: 'a', namespace: ctx.options.home });
  await ctx.apply(map);
  await ctx.patch((await ctx.list(Deployment))[0], { spec: { replicas: 1 } });
  ctx.setStatus({ built: ctx.setup.volume + ctx.inbox[0].input });
  // @ts-expect-error Pods are not declared.
  await ctx.list(Pod);
  // @ts-expect-error Secrets are read, not owned.
  await ctx.delete(secret!);
  // @ts-expect-error There is no such option.
  ctx.log.info(ctx.options.away);
  // @ts-expect-error The status has no such field.
  ctx.setStatus({ broken: 1 });
  // @ts-expect-error The message takes a number.
  await ctx.send(ctx.self, { name: 'a' }, 'add', 'one');
}

export const helped = defineController({ name: 'helped', ...declared, sync: (_, ctx) => helper(ctx) });

export const poorer = defineController({
  name: 'poorer',
  for: Widget,
  // @ts-expect-error The helper needs more than this controller declares.
  sync: (_, ctx) => helper(ctx),
});

export const everywhere = defineController({
  name: 'everywhere',
  scope: 'every-replica',
  for: Secret,
  reads: [ConfigMap],
  async sync(secret, ctx) {
    await ctx.get(ConfigMap, secret.metadata);
    // @ts-expect-error It owns nothing.
    await ctx.apply(map);
    // @ts-expect-error It owns nothing.
    await ctx.create(map);
    // @ts-expect-error It patches nothing.
    await ctx.patch(secret, {});
    // @ts-expect-error It owns nothing.
    await ctx.delete(secret);
  },
});

const forTheKit: TestReplicaOptions = { proxy: true };
// @ts-expect-error A program's replica takes other options.
export const forAProgram: ReplicaOptions = forTheKit;
