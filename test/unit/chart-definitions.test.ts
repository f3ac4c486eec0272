import { readFileSync } from 'node:fs';
import test from 'ava';
import {
  and,
  assign,
  createMachine,
  emit,
  enqueueActions,
  fromPromise,
  not,
  raise,
  sendTo,
  spawnChild,
  stopChild,
} from 'xstate';
import { blueprintOf } from '../../src/actors/definition/blueprint.js';
import { acceptedIn } from '../../src/chart/accepted.js';
import { begin } from '../../src/chart/engine.js';
import { compareSent, sentAs } from '../../src/chart/events.js';
import { ConfigMap, defineController, defineResource, z } from '../../src/index.js';
import { formatLeft, sendCommand } from '../../src/inspector/chart-words.js';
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
    /the action tell of the state a\.b uses sendTo/,
  ],
  [{ chart: withState({ entry: assign({ ref: ({ spawn }) => spawn(child) }) }) }, /a\.b uses spawn,/],
  [
    { chart: withState({ always: { guard: and([not('ripe')]) } }) },
    /the guard ripe, which the chart does not implement/,
  ],
  [{ chart: withState({ after: { soon: {} } }) }, /the delay soon, which the chart does not implement/],
  [{ chart: withState({ entry: raise({ type: 'x' }, { delay: '1h' }) }) }, /the delay 1h, which the chart does not/],
  [{ chart: withState({ entry: ({ event }) => assign({ by: event.by }) }) }, /a\.b uses assign inside a function/],
  [{ chart: withState({ entry: () => void raise({ type: 'x' }) }) }, /a\.b uses raise inside a function/],
  [{ chart: withState({ entry: ({ context }) => void context.tries++ }) }, /a\.b uses a function that changes the/],
  [{ chart: withState({ entry: 'notify' }) }, /the action notify, which the chart does not implement/],
  [{ chart: withState({ exit: ({ self }) => self.send({ type: 'x' }) }) }, /a\.b uses self\.send, .*use raise/],
  [{ chart: withState({ entry: assign({ at: ({ self }) => self.getSnapshot().value }) }) }, /uses self\.getSnapshot,/],
  [{ chart: withState({ afer: {} }) }, /the state a\.b: unknown key "afer"; did you mean "after"\?/],
  [{ chart: withState({ on: { x: [{ gaurd: 'ok' }] } }) }, /a transition of the state a\.b: unknown key "gaurd"/],
  [
    { chart: withState({ invoke: { src: 'work', onErorr: 'b' } }), steps: { work() {} } },
    /an invoke of the state a\.b: unknown key "onErorr"; did you mean "onError"\?/,
  ],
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
    'self.getSnapshot': assign((args) => args.self.getSnapshot()),
    'self.send': enqueueActions((args) => args.self.send({ type: 'x' })),
    sendTo: enqueueActions(({ enqueue, self }) => enqueue.sendTo(self, { type: 'x' })),
  };
  for (const [name, entry] of Object.entries(hidden)) {
    const chart = compile({ chart: withState({ entry }) });
    t.throws(() => begin(chart, { object: { metadata: {} }, now: 0 }), { message: RegExp(`used ${name},`) });
  }
});

test('a Promise is no answer, and a delay that is missing does not fire at once', (t) => {
  const no = async () => false;
  const later = (delay) => raise({ type: 'x' }, { delay });
  const mistakes = [
    [withState({ always: { guard: no } }), /^a guard must not be async/],
    [withState({ always: { guard: and([() => no()]) } }), /^a guard must not be async/],
    [withState({ always: { guard: not('no') } }, { guards: { no } }), /^a guard must not be async/],
    [withState({ entry: assign(async () => ({ a: 1 })) }), /^an assign must not be async/],
    [withState({ entry: 'more' }, { actions: { more: enqueueActions(no) } }), /^enqueueActions must not be async/],
    [createMachine({ context: no, initial: 'a', states: { a: {} } }), /^the context must not be async/],
    [withState({ entry: later(() => undefined) }), /the delay of the event x must give milliseconds/],
    [withState({ entry: later('soak') }, { delays: { soak: () => undefined } }), /the event x must give milliseconds/],
  ];
  for (const [chart, message] of mistakes)
    t.throws(() => begin(compile({ chart }), { object: { metadata: {} }, now: 0 }), { message });
});

test('an action that only looks like a change of the context is allowed', (t) => {
  const entry = [
    ({ context }) => Object.assign({}, context),
    ({ context }) => context.tries === 1 || context.tries >= 2,
    ({ context }) => `context.tries = ${context.tries}`,
    enqueueActions(({ enqueue }) => enqueue(assign({ tries: 1 }))),
    async () => {},
  ];
  t.notThrows(() => begin(compile({ chart: withState({ entry }) }), { object: { metadata: {} }, now: 0 }));
});

test('an assign that only has a key named spawn is allowed', (t) => {
  const entry = [
    assign(({ context: { spawn } }) => ({ spawn })),
    assign({ a: ({ context }) => context.spawn }),
    ({ self }) => self.id,
  ];
  t.notThrows(() => compile({ chart: withState({ entry }) }));
});

test('ids are ordered as numbers, however long, and then as text', (t) => {
  const stamped = ['1800000000000-g9', '18000000000001-g2', '1800000000001000000-g1'];
  const sent = ['9', '10', '9007199254740992', '9007199254740993', ...stamped, '1a', 'B', 'a'].map((id) => sentAs(id));
  t.deepEqual(sent.toReversed().sort(compareSent), sent);
});

test('only the ids that senders make are stamps', (t) => {
  t.deepEqual(sentAs('1800000000000123-g4', 'approve').stamp, { time: 1_800_000_000_000, generation: 4 });
  t.like(sentAs('1800000000000123456', '{"type":"abort"}').stamp, { time: 1_800_000_000_000, generation: undefined });
  for (const id of ['1800000000000123456', '1800000000000', '42-g1', 'web-g2']) t.is(sentAs(id, 'go').stamp, undefined);
});

test('XState is pinned to the version whose order of active states the engine restores', (t) => {
  const read = (path) => JSON.parse(readFileSync(path, 'utf8'));
  t.is(read('package.json').dependencies.xstate, read('node_modules/xstate/package.json').version);
});

test('a printed command has the generation, and keeps an event that looks like a flag apart', (t) => {
  const address = { controller: 'c', namespace: 'shop', name: 'web' };
  t.is(sendCommand(address, { type: '-x', required: [] }, 3), 'troupe send c shop/web --generation 3 -- -x');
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

test('an event is guarded only if some answer of the guards drops it', (t) => {
  const guard = () => false;
  const accepts = (on) => acceptedIn(compile({ chart: withState({ on }), events: { go: z.object({}) } }), { a: 'b' });
  t.like(accepts({ go: { guard, target: 'b' }, '*': 'b' }), [{ guarded: false }]);
  t.like(accepts({ go: [{ guard }, { target: 'b' }] }), [{ guarded: true }]);
  t.deepEqual(accepts({ go: { guard } }), []);
});
