/**
 * Two actors that talk, on whichever replicas they run: an Order asks its Shop for a price, then tells it of the sale.
 * Messages need NATS, and are not stored, so what must last goes into an object: here, the Order's status.
 *
 *   troupe dev --controllers examples/conversation.ts
 */
import { defineController, defineResource, z } from 'kube-troupe';

export const Shop = defineResource({
  group: 'example.com',
  version: 'v1',
  kind: 'Shop',
  spec: z.object({ unitPrice: z.int() }),
});

export const Order = defineResource({
  group: 'example.com',
  version: 'v1',
  kind: 'Order',
  // It is priced once, so an edit could not be acted on.
  spec: z.object({ shop: z.string(), quantity: z.int().min(1) }).meta({ immutable: true }),
  status: z.object({ price: z.int() }),
});

export const shop = defineController({
  name: 'shop',
  for: Shop,
  effects: 'kubernetes',
  messages: {
    quote: { input: z.object({ quantity: z.int() }), reply: z.int() },
    sold: { input: z.object({ order: z.string(), price: z.int() }) },
  },
  answer: { quote: ({ spec }, { quantity }) => spec.unitPrice * quantity },
  sync(_, ctx) {
    for (const { type, input } of ctx.inbox) {
      // A message may arrive twice. An Event that repeats is merged with the first.
      if (type === 'sold') ctx.event('Normal', 'Sold', `${input.order} for ${input.price}`);
    }
  },
});

export const order = defineController({
  name: 'order',
  for: Order,
  reads: [Shop],
  effects: 'kubernetes',
  check: {
    waive: [
      { law: 'follows', reason: 'an order stands, whatever becomes of its shop' },
      { law: 'forgets', path: 'status.price', reason: 'it keeps the price that it was given' },
    ],
  },
  async sync({ metadata, spec, status }, ctx) {
    if (status?.price !== undefined) return;
    const seller = { name: spec.shop };
    // A read is tracked and a question is not, so this is what wakes the Order when its Shop appears.
    if (!(await ctx.get(Shop, seller))) return ctx.wait('ShopMissing', `Shop ${spec.shop} does not exist`);
    const price = await ctx.ask(shop, seller, 'quote', { quantity: spec.quantity });
    await ctx.send(shop, seller, 'sold', { order: metadata.name, price });
    ctx.setStatus({ price });
  },
});
