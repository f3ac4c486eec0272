/** The chaos run's chart and its judge, under seeded delays, failed requests and shard moves. */
import test from 'ava';
import { World } from './world.js';
import { ConfigMap, defineController, defineResource, forAnySpec, z } from '../../src/index.js';
import { judgeCharts } from '../chaos/chart-judge.js';
import { chart } from '../fixtures/laps.js';
import { sized } from '../support/soak.js';

const Lap = defineResource({ group: 'laps.troupe.dev', version: 'v1', kind: 'Lap', spec: z.looseObject({}) });
const ref = { name: 'a', namespace: 'home' };
const none = z.object({});
const laps = defineController({
  name: 'laps',
  for: Lap,
  owns: [ConfigMap],
  effects: 'kubernetes',
  backoff: { max: 2000 },
  chart,
  events: { note: forAnySpec(none), reset: forAnySpec(none), skip: none, approve: none },
  steps: { call: () => new Promise((resolve) => setTimeout(resolve, 100)) },
  async sync(_, ctx) {
    const data = { laps: String(ctx.chart.context.laps) };
    await ctx.apply({ apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: 'laps' }, data });
  },
});

async function play(world) {
  const { dice, storage, network } = world;
  const replicas = [await world.start(laps), await world.start(laps)];
  const edit = (value) => storage.set({ apiVersion: Lap.apiVersion, kind: 'Lap', metadata: ref, spec: { value } });
  let serial = 100_000;
  let notes = 0;
  function send(type, generation) {
    const id = generation === undefined ? ++serial : `${Date.now()}${++serial}-g${generation}`;
    storage.patch(Lap, ref, { metadata: { annotations: { [`event.troupe.dev/${id}`]: type } } });
    notes += Number(type === 'note');
  }
  edit(0);
  await world.until(() => storage.get(Lap, ref).status);
  network.unrest = 0.05;
  for (let turn = 1; turn <= 40; turn++) {
    const { generation } = (dice.chance(0.3) ? edit(turn) : storage.get(Lap, ref)).metadata;
    for (let left = dice.pick([0, 1, 1, 2, 15]); left > 0; left--) {
      send(dice.pick(['note', 'note', 'approve', 'skip']), dice.pick([generation, generation - 1, undefined]));
      await world.pass(dice.between(0, 10));
    }
    const other = replicas.find((it) => it !== world.holderOf(0));
    if (dice.chance(0.1)) world.seize(0, other)();
    await world.pass(dice.pick([5, 50, 500, 1500]));
  }
  network.calm();
  await world.pass(120_000);
  return notes;
}

test.serial('the chaos judge finds nothing in seeded laps, and they come to rest', async (t) => {
  for (let seed = 1; seed <= sized(10, 300); seed++) {
    const world = await World.create({ seed, kinds: [Lap] });
    const notes = await play(world);
    const history = world.storage.history
      .filter(({ after }) => after?.kind === 'Lap')
      .map(({ after }) => ({ object: after, time: Date.parse(after.status?.chart?.transitions.at(-1).time) }));
    const { offences, counts } = judgeCharts([history], [], []);
    t.deepEqual(offences, [], `seed ${seed}`);
    t.true(counts.events > 0 && counts.timers > 0);
    const { metadata, status } = history.at(-1).object;
    t.like(
      status,
      { observedGeneration: metadata.generation, chart: { state: 'idle', context: { notes } } },
      `seed ${seed}`,
    );
    t.false(Object.keys(metadata.annotations).some((key) => /-g\d+$/.test(key)));
    const writes = world.writes().length;
    await world.pass(60_000);
    t.is(world.writes().length, writes);
    world.stop();
  }
});
