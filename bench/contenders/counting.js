/** A chart that counts its events. */
import { defineController, defineResource, z } from 'kube-troupe';
import { assign, createMachine } from 'xstate';

export const Counter = defineResource({
  group: 'bench.troupe.dev',
  version: 'v1',
  kind: 'Counter',
  spec: z.object({}),
});

const chart = createMachine({
  context: { count: 0 },
  initial: 'counting',
  states: { counting: { on: { add: { actions: assign({ count: ({ context }) => context.count + 1 }) } } } },
});

export default defineController({
  name: 'counting',
  for: Counter,
  effects: 'kubernetes',
  chart,
  events: { add: z.object({}) },
  sync() {},
});
