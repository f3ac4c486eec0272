/** External kinds are typed without a cast, in `sync` and in a chart's steps. */
import {
  ConfigMap,
  type ContextOf,
  defineController,
  defineExternal,
  defineResource,
  type DriverCall,
  Secret,
  step,
  type ThingOf,
  z,
} from 'kube-troupe';
import { checkDriver } from 'kube-troupe/testing';
import { setup } from 'xstate';

declare const cloud: {
  create(spec: { size: number; tag: string }, signal: AbortSignal): Promise<{ id: string }>;
  get(id: string, signal: AbortSignal): Promise<{ size: number; up: boolean } | undefined>;
  remove(id: string): Promise<void>;
};

const Site = defineResource({
  group: 'example.com',
  version: 'v1',
  kind: 'Site',
  spec: z.object({ size: z.int() }),
  status: z.object({ network: z.string(), up: z.boolean() }),
});

const Network = defineExternal({
  name: 'network',
  spec: z.object({ size: z.int().default(1) }),
  create: async (spec, { key, signal }) => (await cloud.create({ ...spec, tag: key }, signal)).id,
  observe: (id, { signal }) => cloud.get(id, signal),
  matches: (spec, state) => spec.size === state.size,
  delete: (id) => cloud.remove(id),
  model: (spec, { age }) => ({ ...spec, up: age > 1000 }),
});

const Key = defineExternal({
  name: 'key',
  spec: z.object({}),
  secret: ['token'],
  observe: (id, { setup }: DriverCall<{ region: string }>) => ({ id, region: setup.region }),
  create: (_, { setup }) => ({ id: setup.region, secret: { token: 'once' } }),
  delete() {},
});

defineExternal({
  name: 'forgetful',
  spec: z.object({}),
  secret: ['token'],
  observe: () => ({}),
  // @ts-expect-error -- It must give what `secret` lists.
  create: () => 'id',
  delete() {},
});

declare const queues: {
  put(id: string): Promise<{ requestId: number }>;
  get(id: string): Promise<{ phase: 'up' | 'starting'; tags: string[]; limits: { kind: 'soft' | 'hard' }[] } | null>;
};
const queue = { name: 'queue', spec: z.object({}), delete() {} };

defineExternal({
  ...queue,
  observe: (id) => queues.get(id),
  // With `id`, it may give anything.
  create: (_, { id }) => queues.put(id),
  id: (_, { key }) => key,
  model: (_, { id, age }) => ({ phase: age > 1000 ? 'up' : 'starting', tags: [id], limits: [{ kind: 'soft' }] }),
});

defineExternal({
  ...queue,
  observe: (id) => queues.get(id),
  // @ts-expect-error -- Without `id`, it must give one.
  create: async (_, { key }) => void (await queues.put(key)),
});

defineExternal({
  name: 'misspelt',
  observe: (id) => queues.get(id),
  // @ts-expect-error -- The model is held to the state.
  model: (_, { age }) => ({ phase: age > 1000 ? 'down' : 'starting', tags: [], limits: [] }),
});

defineExternal({
  ...queue,
  secret: ['token'],
  observe: (id) => queues.get(id),
  // @ts-expect-error -- The values alone are too little without `id`.
  create: (_, { key }) => ({ secret: { token: key } }),
});

defineExternal({
  ...queue,
  secret: ['token'],
  observe: (id) => queues.get(id),
  id: (_, { key }) => key,
  create: (_, { key }) => ({ secret: { token: key } }),
});

const Weather = defineExternal({ name: 'weather', observe: async (city) => ({ city, degrees: 3 }) });

defineController({
  name: 'site',
  for: Site,
  reads: [Weather, Secret],
  owns: [Network, Key, ConfigMap],
  setup: () => ({ region: 'eu', more: true }),
  async sync({ spec }, ctx) {
    const credentials = await ctx.get(Secret, { name: 'login' });
    const { id, state } = await ctx.manage(Network, 'main', { size: spec.size }, { credentials, adopt: true });
    ctx.setStatus({ network: id, up: state.up });
    ((await ctx.get(Weather, { id: 'Oslo' }))?.state.degrees ?? 0) satisfies number;
    (await ctx.children(Network))[0]?.state.size satisfies number | undefined;
    (await ctx.children(ConfigMap))[0]?.data satisfies object | undefined;
    (await ctx.manage(Key, 'main', {}, { secret: 'key' })).state.region satisfies string;
    // @ts-expect-error -- The spec is checked.
    await ctx.manage(Network, 'main', { size: 'large' });
    // @ts-expect-error -- So is the state.
    void state.down;
    // @ts-expect-error -- It is only read.
    await ctx.manage(Weather, 'main', {});
    // @ts-expect-error -- Its values need a Secret.
    await ctx.manage(Key, 'main', {});
    // @ts-expect-error -- This one has none.
    await ctx.manage(Network, 'main', {}, { secret: 'key' });
    // @ts-expect-error -- A thing has an id, and no name.
    await ctx.get(Weather, { name: 'Oslo' });
    ctx.keep(Network, { name: 'old' });
    ctx.prune(Network, ConfigMap);
  },
});

defineController({
  name: 'lacking',
  for: Site,
  owns: [Key, Secret],
  async sync(_, ctx) {
    // @ts-expect-error -- There is no `setup` for its driver.
    await ctx.manage(Key, 'main', {}, { secret: 'key' });
    // @ts-expect-error -- It is not declared.
    await ctx.manage(Network, 'main', {});
  },
});

const declared = { for: Site, owns: [Network] };
const provision = (ctx: ContextOf<typeof declared>): Promise<ThingOf<typeof Network>> =>
  ctx.manage(Network, 'main', {});

defineController({
  name: 'charted',
  ...declared,
  chart: setup({ actors: { provision: step<undefined, boolean>() } }).createMachine({}),
  steps: {
    provision: async (_, ctx) => (await ctx.manage(Network, 'spare', {})).state.up && (await provision(ctx)).state.up,
  },
});

await checkDriver(Key, { specs: [{}], setup: { region: 'eu' } });
// @ts-expect-error -- The specs are checked here too.
await checkDriver(Network, { specs: [{ size: 'large' }] });
