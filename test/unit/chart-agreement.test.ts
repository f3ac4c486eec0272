/** Generated charts, run as a live XState actor and as one that is stored and revived at every step, must agree. */
import test from 'ava';
import { assign, createActor, createMachine, fromCallback, raise, SimulatedClock } from 'xstate';
import { acceptedIn } from '../../src/chart/accepted.js';
import { compileChart } from '../../src/chart/definition.js';
import {
  begin,
  hearSpec,
  takeAlways,
  takeEvent,
  takeOutcome,
  takePendingSpec,
  takeTimer,
} from '../../src/chart/engine.js';
import { Loop } from '../../src/chart/fault.js';
import { pendingSteps, pendingTimers } from '../../src/chart/pending.js';
import { revive } from '../../src/chart/revive.js';
import { TerminalError, z } from '../../src/index.js';
import { Dice } from '../../src/testing/simulation/dice.js';
import { sized } from '../support/soak.js';

const SEEDS = Number(process.env.CHART_SEEDS ?? sized(100, 300));
const EVENTS = ['go', 'stop', 'swap', 'gate.open'];
const WILDCARDS = ['*', 'gate.*', 'spec.*', 'xstate.error.*'];
const START = Date.UTC(2030, 0, 1);

function shapeOf(dice, path, depth, canEnd) {
  const roll = dice.next();
  if (depth > 0 && (depth === 3 || roll < 0.5))
    return { path, type: canEnd && roll < 0.1 ? 'final' : 'atomic', children: [] };
  const type = dice.chance(0.3) ? 'parallel' : 'compound';
  const children = ['a', 'b', 'c']
    .slice(0, dice.chance(0.5) ? 2 : 3)
    .map((key, index) => shapeOf(dice, `${path}_${key}`, depth + 1, type === 'compound' && index > 0));
  const history = depth > 0 && dice.chance(0.6) ? [{ path: `${path}_h`, type: 'history', children: [] }] : [];
  return { path, type, children: [...children, ...history] };
}

const flat = (shape) => [shape, ...shape.children.flatMap(flat)];

/** Every action is recorded in `log`, with the context that it saw. */
function configOf(seed, log, object) {
  const dice = new Dice(seed);
  const maybe = (chance, make) => (dice.chance(chance) ? make() : {});
  const root = shapeOf(dice, 's', 0, false);
  // From inside a state to its own history, a live actor enters states that it has not left, or loses their parent.
  const reaches = (from, { path, type }) => type !== 'history' || !from.startsWith(path.slice(0, -2));
  const target = (from) => `#${dice.pick(flat(root).filter((to) => to !== root && reaches(from, to))).path}`;
  const note =
    (what) =>
    ({ context }) =>
      log.push(`${what} ${context.n}`);
  const bump = assign({ n: ({ context, event }) => context.n + 1 + (event.output ?? 0) });
  let delays = 0;
  // No two are alike, so that timers are seldom due together. A live actor would fire both in one move of its clock.
  const delay = () => 1000 * dice.between(1, 5) + 7 * (++delays) ** 2;
  const guards = [
    (rest) =>
      ({ context }) =>
        context.n % 3 !== rest,
    (rest) =>
      ({ context }) =>
        context.object.spec.size % 3 !== rest,
  ];
  const guard = () => ({ guard: dice.pick(guards)(dice.pick([0, 1, 2])) });
  const acting = (from) => ({
    ...maybe(0.85, () => ({ target: target(from), reenter: dice.chance(0.3) })),
    ...maybe(0.3, guard),
    actions: [bump, note(`from ${from}`), ...(dice.chance(0.1) ? [raise({ type: 'inner' })] : [])],
  });
  const transition = (from) => (dice.chance(0.1) ? [maybe(0.7, guard), acting(from)] : acting(from));
  const wildcard = (from) => ({ ...acting(from), actions: [bump, note(`any from ${from}`)] });
  const keepError = assign({ error: ({ event }) => event.error });
  const nodeOf = ({ path, type, children }) => {
    if (type === 'history') return { id: path, type, history: dice.pick(['shallow', 'deep']) };
    const node = { id: path, type, entry: [note(`enter ${path}`)], exit: note(`exit ${path}`) };
    if (type === 'final') return node;
    const handled = [...EVENTS, 'inner', 'spec.changed'].filter(() => dice.chance(0.35));
    const wild = WILDCARDS.filter(() => dice.chance(0.07));
    const isRipe = ({ context: { n, object } }) => (n + object.spec.size + object.metadata.labels.turn) % 5 === 4;
    const settles = { guard: isRipe, target: target(path), actions: bump };
    const onError = maybe(0.5, () => ({ onError: { ...acting(path), actions: [bump, keepError] } }));
    return {
      ...node,
      ...(type === 'compound' && { initial: 'a' }),
      states: Object.fromEntries(children.map((child) => [child.path.at(-1), nodeOf(child)])),
      on: Object.fromEntries([
        ...handled.map((event) => [event, transition(path)]),
        ...wild.map((event) => [event, wildcard(path)]),
      ]),
      ...maybe(0.35, () => ({ after: { [delay()]: transition(path) } })),
      ...maybe(0.15, () => ({ always: settles })),
      ...maybe(0.3, () => ({
        invoke: {
          id: `work_${path}`,
          src: 'work',
          input: ({ context }) => context.n,
          onDone: transition(path),
          ...onError,
        },
      })),
      ...(children.length && path !== 's' ? maybe(0.5, () => ({ onDone: { ...acting(path), actions: bump } })) : {}),
    };
  };
  const config = nodeOf(root);
  // Not taken apart, so that the check at start does not see `self`.
  config.on.peek = { actions: assign((args) => ({ n: args.self.getSnapshot().context.n + 1 })) };
  config.on.echo = { actions: (args) => args.self.send({ type: 'go' }) };
  return { ...config, context: { n: 0, unset: undefined, object } };
}

/** The API server sorts the keys of every map. */
const throughServer = (stored) =>
  JSON.parse(JSON.stringify(stored), (_, value) =>
    value?.constructor === Object ? Object.fromEntries(Object.entries(value).sort()) : value,
  );

class Durable {
  log = [];
  now = START;
  version = 0;
  /** The live actor's context holds this very object. */
  object = { metadata: { uid: 'u', generation: 1, labels: { turn: 0 } }, spec: { size: 0 } };
  chart;
  raw;

  constructor(seed) {
    const events = Object.fromEntries(EVENTS.map((type) => [type, z.object({})]));
    this.chart = compileChart({
      name: 'c',
      chart: createMachine(configOf(seed, this.log)),
      steps: { work() {} },
      events,
    });
    this.store(begin(this.chart, this.at));
  }

  get at() {
    return {
      now: this.now,
      object: { ...this.object, metadata: { ...this.object.metadata, resourceVersion: String(this.version) } },
    };
  }

  get stored() {
    const { stored, changed } = revive(this.chart, this.raw, this.at);
    if (changed) throw new Error(`reviving changed ${JSON.stringify(this.raw)} to ${JSON.stringify(stored)}`);
    return stored;
  }

  store(transition) {
    if (!transition) return;
    this.raw = throughServer(transition.stored);
    this.version++;
    for (const { exec, info, params } of transition.actions) exec(info, params);
  }
}

function liveOf(seed, object) {
  const log = [];
  const clock = new SimulatedClock();
  const inputs = new Map();
  const work = fromCallback(({ input, self }) => {
    inputs.set(self.id, input);
    return () => inputs.delete(self.id);
  });
  const actor = createActor(createMachine(configOf(seed, log, object), { actors: { work } }), { clock });
  return { log, clock, inputs, actor: actor.start() };
}

/** The stored chart stalls where the live one would die, or would let a catch-all swallow the error. */
function failStep(t, durable, live, due, tally) {
  const error = new TerminalError('failed', { reason: `Reason${durable.version}` });
  const event = { type: `xstate.error.actor.${due.id}`, actorId: due.id, error };
  const transition = takeOutcome(durable.chart, durable.stored, due, { error }, durable.at);
  if (!transition) {
    const picked = live.actor.logic.getTransitionData(live.actor.getSnapshot(), event);
    t.true(picked.every(({ eventType }) => eventType === '*'));
    return void tally[picked.length ? 'unswallowed' : 'stalls']++;
  }
  durable.store(transition);
  live.inputs.delete(due.id);
  live.actor.send(event);
  tally.errors++;
}

function play(t, seed, tally) {
  const dice = new Dice(-seed);
  // The durable chart goes first, since a loop that it refuses would hang the live one.
  const durable = new Durable(seed);
  const { chart } = durable;
  const live = liveOf(seed, durable.object);
  for (let turn = 0; turn < 40; turn++) {
    const snapshot = live.actor.getSnapshot();
    const { stored, at } = durable;
    const steps = pendingSteps(chart, stored);
    const [timer, next] = pendingTimers(chart, stored);
    t.deepEqual(
      [stored.value, stored.context.n, durable.log, Object.fromEntries(steps.map(({ id, step }) => [id, step.input]))],
      [snapshot.value, snapshot.context.n, live.log, snapshot.status === 'done' ? {} : Object.fromEntries(live.inputs)],
      `seed ${seed}, turn ${turn}`,
    );
    t.is(stored.context.error?.reason, snapshot.context.error?.reason);
    if (snapshot.status === 'done') return void tally.ends++;
    durable.log.length = live.log.length = 0;
    tally.histories += Number(Boolean(stored.history));
    tally.parallels += Number(stored.state.includes(','));
    const accepted = acceptedIn(chart, stored.value);
    for (const type of EVENTS) {
      const listed = accepted.find((it) => it.type === type);
      if (!listed?.guarded) t.is(Boolean(listed), snapshot.can({ type }), `seed ${seed}, turn ${turn}: ${type}`);
    }
    const roll = dice.next();
    const pending = stored.owed && takePendingSpec(chart, stored, at);
    if (pending) {
      durable.store(pending);
      live.actor.send({ type: 'spec.changed' });
      tally.lateEdits++;
    } else if (roll < 0.2 && timer && timer.at !== next?.at) {
      // Up to the last moment, the live actor must not fire either.
      live.clock.increment(timer.at - 1 - at.now);
      t.deepEqual(live.log, durable.log, `seed ${seed}, turn ${turn}: a live timer fired sooner`);
      durable.now = timer.at;
      durable.store(takeTimer(chart, stored, timer, durable.at));
      live.clock.increment(1);
      tally.timers++;
    } else if (roll < 0.35 && steps.length) {
      const due = dice.pick(steps);
      durable.store(takeOutcome(chart, stored, due, { output: 2 }, at));
      live.inputs.delete(due.id);
      live.actor.send({ type: `xstate.done.actor.${due.id}`, actorId: due.id, output: 2 });
      tally.steps++;
    } else if (roll < 0.45 && steps.length) {
      failStep(t, durable, live, dice.pick(steps), tally);
    } else if (roll < 0.6) {
      durable.object.spec.size = dice.between(0, 14);
      durable.store(hearSpec(chart, stored, durable.at));
      live.actor.send({ type: 'spec.changed' });
    } else if (roll < 0.7) {
      durable.object.metadata.labels.turn = turn;
      const transition = takeAlways(chart, stored, durable.at);
      tally.labels += Number(Boolean(transition));
      durable.store(transition);
      live.actor.send({ type: 'xstate.init' });
    } else {
      const event = { type: dice.pick(roll < 0.75 ? ['peek', 'echo'] : EVENTS) };
      try {
        durable.store(takeEvent(chart, stored, event, String(turn), at));
        live.actor.send(event);
      } catch (error) {
        if (error instanceof Loop) throw error;
        t.regex(error.message, /used self\.(send|getSnapshot), which needs a live actor/);
        tally.selves++;
      }
    }
  }
}

test(`${SEEDS} generated charts behave alike, live and stored`, (t) => {
  const tally = {
    loops: 0,
    ends: 0,
    histories: 0,
    parallels: 0,
    timers: 0,
    steps: 0,
    lateEdits: 0,
    labels: 0,
    selves: 0,
    errors: 0,
    stalls: 0,
    unswallowed: 0,
  };
  for (let seed = 1; seed <= SEEDS; seed++) {
    try {
      play(t, seed, tally);
    } catch (error) {
      if (!(error instanceof Loop)) throw new Error(`seed ${seed}: ${error.message}`, { cause: error });
      tally.loops++;
    }
  }
  t.log(tally);
  t.true(tally.loops < SEEDS / 4);
  for (const [what, count] of Object.entries(tally)) t.true(count > 0, `no chart had ${what}`);
});
