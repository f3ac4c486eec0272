import test from 'ava';
import fc from 'fast-check';
import { type Heard, withEarlierStart } from '../../src/bus/not-ready.js';
import { rowsOf } from '../../src/inspector/page/rows.js';
import { type Link, RollCall } from '../../src/inspector/roll-call.js';
import { sightingOf } from '../../src/inspector/sightings.js';

/** A round is the names that answered, `-` for a frozen NATS, or `x` for a lost one. */
function play(rounds: string[], call = new RollCall(0)) {
  const links: Record<string, Link> = { '-': 'silent', x: 'disconnected' };
  return rounds.map((round, index) => {
    if (!links[round]) for (const name of round) call.heard(name);
    const forgotten = call.endRound(links[round] ?? 'answered', index);
    return { outage: call.outage, silent: [...'ab'].filter((name) => call.isSilent(name)).join(''), forgotten };
  });
}
const summary = (...rounds: string[]) => play(rounds).map(({ outage, silent }) => outage?.culprit ?? silent);

test('the culprit is NATS, all replicas or one, and a single lost round is nobody', (t) => {
  t.deepEqual(summary('ab', '-', 'ab', '', 'ab', 'a', 'ab'), ['', '', '', '', '', '', '']);
  t.deepEqual(summary('ab', 'a', 'a', 'ab'), ['', '', 'b', '']);
  t.deepEqual(summary('ab', '', '', 'a'), ['', '', 'replicas', 'b']);
  t.deepEqual(summary('ab', '-', '-', 'x', '', 'ab').slice(2), [
    'nats-silent',
    'nats-disconnected',
    'nats-disconnected',
    '',
  ]);
});

test('a replica is forgotten after a minute of silence, but never while it is all that is known', (t) => {
  t.is(
    play(['ab', ...Array(70).fill('a')]).findIndex(({ forgotten }) => forgotten.includes('b')),
    61,
  );
  t.deepEqual(
    play(['ab', ...Array(70).fill(''), 'a']).flatMap(({ forgotten }, round) => forgotten.map(() => round)),
    [71],
  );
});

test('whatever NATS does, replicas that answer whenever it does are never blamed', (t) => {
  const property = fc.property(fc.array(fc.constantFrom('ab', '-', 'x'), { maxLength: 100 }), (rounds) =>
    play(['ab', ...rounds]).every(({ outage, silent }, index) => {
      const heardAt = ['ab', ...rounds].lastIndexOf('ab', index);
      return !silent && (!outage || (outage.culprit !== 'replicas' && Date.parse(outage.since) === heardAt));
    }),
  );
  t.notThrows(() => fc.assert(property, { seed: 18 }));
});

test('a replica counts as heard until the first break in its answers, for as long as that matters', (t) => {
  const heardUntil = (...rounds: string[]) => {
    const call = new RollCall(0);
    play(rounds, call);
    return call.heardUntil('a');
  };
  t.is(heardUntil('ab', 'ab', 'ab'), undefined);
  t.is(heardUntil('ab', 'ab', 'ab', 'b', 'x', 'ab', 'x', 'ab'), 1);
  t.is(heardUntil('ab', 'x', ...Array(11).fill('ab')), undefined);
});

const STATES = ['pending', 'syncing', 'ready'];
const message = (seq: number, epoch = 1, more = {}) => ({
  ...{ controller: 'c', namespace: 'n', name: 'x', uid: 'u', shard: 0, replica: `r${epoch}`, epoch, seq },
  ...{ state: STATES[seq % 3], reason: `${epoch}.${seq}`, time: new Date(epoch * 1000 + seq).toISOString(), ...more },
});

const second = (count: number) => new Date(count * 1000).toISOString();
const waiting = message(2, 1, { state: 'waiting', previous: 'syncing', reason: 'Missing', notReadySince: second(1) });
const takeover = { previous: null, state: 'pending', reason: '', cause: { type: 'takeover' } };

test("the last owner's time is kept, unless the object may have been ready or replaced meanwhile", (t) => {
  const told = (...later) => {
    let last: Heard = { sent: waiting, told: waiting };
    for (const sent of later) last = { sent, told: withEarlierStart(sent, last) };
    return last.told.notReadySince;
  };
  const next = (more) => message(1, 2, { ...takeover, ...more });
  const again = { state: 'waiting', previous: 'syncing', notReadySince: second(9) };
  const taken = next({ ...again, notReadyLonger: true });
  t.is(told(next({}), taken, taken), second(1));
  t.is(told(next({ state: 'ready' })), undefined);
  t.is(told(next({ uid: 'another' })), undefined);
  t.is(told(next({ ...again, cause: { type: 'changed' } })), second(9));
  t.is(told(taken, next({ ...again, notReadySince: second(20) })), second(20));
});

test('an object between replicas keeps its trouble, and is unattended only once a hand-off would be over', (t) => {
  const troubleAt = (seconds: number, before, more = {}) => {
    const released = message(3, 1, { state: 'released', previous: before.state, reason: '' });
    const actors = new Map([['x', sightingOf(released, sightingOf(before, undefined))]]);
    return rowsOf({ actors, overview: { replicas: [], ...more }, ...more }, seconds * 1000)[0].trouble;
  };
  const ready = message(2);
  t.deepEqual([troubleAt(5, ready), troubleAt(5, waiting), troubleAt(15, ready)], [undefined, 'waiting', 'unattended']);
  t.is(troubleAt(100, ready, { outage: { culprit: 'api-server' } }), undefined);
  t.is(troubleAt(100, ready, { liveSince: second(95) }), undefined);
});
