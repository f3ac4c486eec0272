import test from 'ava';
import { judgeCharts } from './chart-judge.js';

/** One lap, as `[time, event, state, changes to the chart, queued events]`. */
const lap = () => [
  [0, 'start', 'calling', { steps: [{ key: 'k' }] }],
  [100, 'done.call', 'baking', { timers: [{ name: 'bake' }] }],
  [1300, 'after.bake', 'asking', { timers: [{ name: 'remind' }, { name: 'giveUp' }] }],
  [1600, 'after.remind', 'asking', { context: { reminders: 1 } }, { '1-g1': 'note', '2-g1': 'approve' }],
  [1700, 'note', 'asking', { id: '1-g1', context: { notes: 1 } }, { '2-g1': 'approve' }],
  [1800, 'approve', 'idle', { id: '2-g1' }],
];

function offencesOf(change, beginning = { key: 'k', began: 50n }, thaws = []) {
  const rows = lap();
  change(rows);
  let context = { laps: 1, notes: 0, reminders: 0 };
  const history = rows.map(([time, event, state, { id, conditions, ...changes } = {}, queued = {}], revision) => {
    context = { ...context, ...changes.context };
    const transitions = [{ state, event, id, time: new Date(time).toISOString() }];
    const annotations = Object.fromEntries(
      Object.entries(queued).map(([id, type]) => [`event.troupe.dev/${id}`, type]),
    );
    const chart = { state, revision, generation: 1, transitions, ...changes, context };
    return {
      object: { kind: 'Lap', metadata: { name: 'a', generation: 1, annotations }, status: { chart, conditions } },
      heard: BigInt(time),
      time,
    };
  });
  return judgeCharts([history], [{ ...beginning, pid: 7, at: 10 }], thaws).offences.join('; ');
}

const unchanged = () => {};

test('the chart judge finds nothing in a sound lap, and knows each offence', (t) => {
  t.is(offencesOf(unchanged), '');
  t.regex(
    offencesOf((rows) => (rows[2][3].revision = 0)),
    /from revision 1 to 0/,
  );
  t.regex(
    offencesOf((rows) => (rows[2][2] = 'calling')),
    /from baking to calling/,
  );
  t.regex(
    offencesOf((rows) => (rows[2][0] = 1299)),
    /^Lap a fired bake early$/,
  );
  const again = [1650, 'after.remind', 'asking', { context: { reminders: 2 } }, { '1-g1': 'note', '2-g1': 'approve' }];
  t.regex(
    offencesOf((rows) => rows.splice(4, 0, again)),
    /^Lap a fired remind twice$/,
  );
  t.regex(
    offencesOf((rows) => rows.push([1900, 'note', 'idle', { id: '1-g1', context: { notes: 2 } }])),
    /event 1-g1 twice$/,
  );
  t.regex(
    offencesOf((rows) => rows.splice(4, 1)),
    /event 2-g1 out of turn; Lap a lost the event 1-g1$/,
  );
  t.regex(
    offencesOf((rows) => (rows[5][3].id = '0-g2')),
    /event 0-g2 for another spec/,
  );
  t.regex(
    offencesOf((rows) => (rows[3][4].ticket = 'skip')),
    /^Lap a lost the event ticket$/,
  );
  t.regex(
    offencesOf((rows) => (rows[5][3].conditions = [{ type: 'Ready', status: 'True', observedGeneration: 2 }])),
    /^Lap a was Ready for generation 2, which no state had taken$/,
  );
  t.regex(offencesOf(unchanged, { key: 'k', began: 101n }), /after its state was left/);
  t.is(offencesOf(unchanged, { key: 'k', began: 101n }, [{ pid: 7, at: 5 }]), '');
  t.regex(offencesOf(unchanged, { key: 'other', began: 0n }), /never stored/);
});
