import test from 'ava';
import {
  and,
  assign,
  createMachine,
  emit,
  enqueueActions,
  fromPromise,
  not,
  sendTo,
  spawnChild,
  stopChild,
} from 'xstate';
import { blueprintOf } from '../../src/actors/definition/blueprint.js';
import { begin } from '../../src/chart/engine.js';
import { compareIds } from '../../src/chart/events.js';
import { ConfigMap, defineController, defineResource, z } from '../../src/index.js';
import { formatLeft } from '../../src/inspector/chart-words.js';
import { chartOf, toMermaid } from '../../src/inspector/charts.js';

const Thing = defineResource({ group: 'example.com', version: 'v1', kind: 'Thing' });
const child = fromPromise(async () => 1);
const withState = (state, provide?) =>
  createMachine({ initial: 'a', states: { a: { initial: 'b', states: { b: state } } } }, provide);
const compile = (spec) => blueprintOf(defineController({ name: 'c', for: Thing, chart: withState({}), ...spec })).chart;

const refused = [
  [{ chart: withState({ invoke: { src: child } }) }, /the state a\.b invokes an actor, which cannot be stored/],
  [
    { chart: withState({ invoke: { src: 'child' } }, { actors: { child } }) },
    /a\.b invokes child, which is not in `steps`/,
  ],
  [{ chart: withState({ entry: spawnChild(child) }) }, /a\.b uses spawnChild/],
  [{ chart: withState({ exit: stopChild('x') }) }, /a\.b uses stopChild/],
  [{ chart: withState({ on: { x: { actions: emit({ type: 'y' }) } } }) }, /a\.b uses emit/],
  [
    { chart: withState({ entry: 'tell' }, { actions: { tell: sendTo('x', { type: 'y' }) } }) },
    /sendTo in the action tell/,
  ],
  [{ chart: withState({ entry: assign({ ref: ({ spawn }) => spawn(child) }) }) }, /a\.b uses spawn,/],
  [
    { chart: withState({ always: { guard: and([not('ripe')]) } }) },
    /the guard ripe, which the chart does not implement/,
  ],
  [{ chart: withState({ after: { soon: {} } }) }, /the delay soon, which the chart does not implement/],
  [{ chart: createMachine({}) }, /no states/],
  [{ chart: { initial: 'a' } }, /must be an XState machine/],
  [{ steps: { work: 1 } }, /the step work must be a function/],
  [{ events: { 'spec.changed': z.object({}) } }, /spec\.changed is Troupe's own/],
  [{ events: { go: {} } }, /go needs a schema/],
  [{ for: ConfigMap }, /must come from defineResource/],
  [{ for: Thing.select({ fields: ['spec'] }) }, /must select no `fields`/],
  [{ scope: 'every-replica' }, /read-only/],
  [{ chart: undefined, sync() {}, steps: {} }, /need a `chart`/],
];
for (const [spec, message] of refused) {
  test(`a chart is refused at start: ${message.source}`, (t) => {
    t.throws(() => compile(spec), { name: 'UsageError', message });
  });
}

test('what hides from the check at start is refused when it runs', (t) => {
  const hidden = {
    spawn: assign((args) => void args.spawn(child)),
    sendTo: enqueueActions(({ enqueue, self }) => enqueue.sendTo(self, { type: 'x' })),
  };
  for (const [name, entry] of Object.entries(hidden)) {
    const chart = compile({ chart: withState({ entry }) });
    t.throws(() => begin(chart, { object: { metadata: {} }, now: 0 }), { message: RegExp(`used ${name},`) });
  }
});

test('an assign that only has a key named spawn is allowed, and an unimplemented action is noted', (t) => {
  const entry = [
    assign(({ context: { spawn } }) => ({ spawn })),
    assign({ a: ({ context }) => context.spawn }),
    'notify',
  ];
  t.deepEqual(compile({ chart: withState({ entry }) }).missingActions, ['notify']);
});

test('ids are ordered as numbers, however long, and then as text', (t) => {
  const ids = ['9', '10', '9007199254740992', '9007199254740993', '1a', 'B', 'a'];
  t.deepEqual(ids.toReversed().sort(compareIds), ids);
});

test('the time left is exact to the second while it is short', (t) => {
  const lefts = [-1, 1, 61_000, 7_200_000].map((at) => formatLeft(new Date(at).toISOString(), 0));
  t.deepEqual(lefts, ['due now', '1s left', '1m 1s left', '2h left']);
});

test('Mermaid keeps apart states whose names differ only in signs, or are its own words', (t) => {
  const states = { a: { initial: 'b', states: { b: {} } }, a_b: { on: { go: 'state' } }, state: {} };
  const text = toMermaid(chartOf(createMachine({ initial: 'a', states })));
  t.regex(text, /state "b" as a_b\n[^]*state "a_b" as a_b_\n[^]*a_b_ --> state_: go/);
});
