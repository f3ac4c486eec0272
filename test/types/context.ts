import { ConfigMap, defineController, defineResource, Pod, Secret, z } from 'kube-troupe';

const Widget = defineResource({
  group: 'example.com',
  version: 'v1',
  kind: 'Widget',
  spec: z.object({ size: z.int().default(1) }),
  status: z.object({ built: z.int() }),
});

const counter = defineController({
  name: 'counter',
  for: Widget,
  messages: { add: { input: z.number() }, size: { input: z.null(), reply: z.number() } },
  answer: { size: (widget) => widget.spec.size },
  sync() {},
});

export const typed = defineController({
  name: 'typed',
  options: z.object({ loud: z.boolean().default(false) }),
  for: Widget,
  reads: [Secret],
  owns: [ConfigMap],
  setup: ({ options }) => ({ volume: options.loud ? 11 : 1 }),
  async sync(widget, ctx) {
    const secret = await ctx.get(Secret, widget.metadata);
    const map = await ctx.apply({
      apiVersion: 'v1',
      kind: 'ConfigMap',
      metadata: { name: 'a' },
      data: { type: secret?.type ?? '' },
    });
    const size: number = await ctx.ask(counter, map.metadata, 'size', null);
    ctx.setStatus({ built: size + widget.spec.size + ctx.setup.volume });
    // @ts-expect-error Pods are not declared.
    await ctx.list(Pod);
    // @ts-expect-error Secrets are read, not owned.
    await ctx.apply({ apiVersion: 'v1', kind: 'Secret', metadata: { name: 'a' } });
    // @ts-expect-error Secrets are read, not patched.
    await ctx.patch(secret!, {});
    // @ts-expect-error The status has no such field.
    ctx.setStatus({ broken: 1 });
    // @ts-expect-error The message takes a number.
    await ctx.send(counter, widget.metadata, 'add', 'one');
    // @ts-expect-error The message has no reply.
    await ctx.ask(counter, widget.metadata, 'add', 1);
  },
});
