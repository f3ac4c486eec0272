import { setImmediate as turn } from 'node:timers/promises';
import test from 'ava';
import fc from 'fast-check';
import { createActor, SimulatedClock } from 'xstate';
import { extraKeysPatch, isApplied } from '../../src/actors/compare.js';
import { Slots } from '../../src/actors/slots.js';
import { statusSubject } from '../../src/bus/subjects.js';
import { objectMachine } from '../../src/machines/object.js';
import { Redactor } from '../../src/telemetry/redact.js';

/** The object chart, with stages that end when the test says so. */
function chart() {
  const clock = new SimulatedClock();
  const it = { states: [], deleting: false, clock, end: undefined };
  const stage = () =>
    new Promise((resolve) => (it.end = (outcome) => (resolve({ reason: '', message: '', ...outcome }), turn())));
  const effects = {
    isDeleting: () => it.deleting,
    sync: stage,
    restart: stage,
    finalize: stage,
    entered: (state, { cause }) => it.states.push(`${state}:${cause.type}`),
  };
  const actor = createActor(objectMachine, {
    clock,
    input: { effects: () => effects, cause: { type: 'created' }, attempt: 0, reason: '', message: '' },
  }).start();
  return Object.assign(it, {
    send: (type, cause?) => actor.send({ type, cause: { type: cause } }),
    now: () => actor.getSnapshot(),
  });
}

test('changes during a run collapse into one more run', async (t) => {
  const it = chart();
  it.send('SLOT');
  for (const cause of ['changed', 'dependency', 'child']) it.send('WAKE', cause);
  await it.end({ next: 'restarting' });
  await it.end({ next: 'ready' });
  it.send('SLOT');
  await it.end({ next: 'waiting' });
  t.is(
    it.states.join(' '),
    'pending:created syncing:created restarting:created ready:created pending:changed syncing:changed waiting:changed',
  );
});

test('backoff waits its time unless a change comes, and counts attempts until a success', async (t) => {
  const it = chart();
  it.send('SLOT');
  await it.end({ next: 'backoff', retryIn: 100 });
  it.clock.increment(99);
  t.is(it.now().value, 'backoff');
  it.clock.increment(1);
  it.send('SLOT');
  await it.end({ next: 'backoff', retryIn: 200 });
  it.send('WAKE', 'changed');
  t.like(it.now(), { value: 'pending', context: { attempt: 2, cause: { type: 'changed' } } });
  it.deleting = true;
  it.send('SLOT');
  await it.end({ next: 'gone' });
  t.like(it.now(), { value: 'gone', status: 'done', context: { attempt: 0 } });
});

test('fresh work goes first, the backlog does not starve, and it leaves slots free', async (t) => {
  const started = [];
  const item = (name, ends) => ({ lane: undefined, start: (release) => (started.push(name), ends && release()) });
  const until = async (count) => {
    do await turn();
    while (started.length < count);
    await turn();
  };
  const one = new Slots(1);
  const promoted = item('P', true);
  for (const it of [item('b', true), item('b', true), promoted]) one.enqueue(it, 'backlog');
  for (const it of [promoted, ...Array.from({ length: 6 }, () => item('f', true))]) one.enqueue(it, 'fresh');
  await until(9);
  t.is(started.splice(0).join(''), 'Pffbfffbf');
  const four = new Slots(4);
  for (let i = 0; i < 9; i++) four.enqueue(item('b', false), 'backlog');
  await until(3);
  for (let i = 0; i < 2; i++) four.enqueue(item('f', false), 'fresh');
  await until(4);
  t.is(started.join(''), 'bbbf');
});

test('an apply is skipped only if both the values and the managed fields match', (t) => {
  const item = { '.': {}, 'f:name': {} };
  const managed = JSON.stringify({
    'f:metadata': { 'f:labels': { 'f:a': {} } },
    'f:env': { 'k:{"name":"A"}': item, 'k:{"name":"B"}': item },
    'f:atomic': {},
  });
  const desired = {
    metadata: { name: 'x', labels: { a: '1' } },
    env: [{ name: 'A' }, { name: 'B' }],
    atomic: { x: 1 },
  };
  const live = {
    ...desired,
    metadata: { labels: { a: '1', theirs: '1' } },
    env: [{ name: 'A', defaulted: 1 }, { name: 'theirs' }, { name: 'B' }],
  };
  t.true(isApplied(desired, live, managed));
  t.false(isApplied(desired, live, undefined));
  for (const change of [
    { env: [{ name: 'B' }, { name: 'A' }] },
    { env: [{ name: 'A' }] },
    { atomic: {} },
    { atomic: undefined },
    { metadata: live.metadata },
    { metadata: { labels: { a: '2' } } },
  ]) {
    t.false(isApplied({ ...desired, ...change }, live, managed), JSON.stringify(change));
  }
  t.deepEqual(extraKeysPatch({ data: { a: '1' } }, { data: { a: '2', constructor: '3' } }, ['data', 'absent.map']), {
    data: { constructor: null },
  });
});

test('any name makes a valid subject of its own', (t) => {
  const subject = (name) => statusSubject('troupe', { controller: 'c', namespace: '', name });
  t.is(subject('a.b-c:d'), 'troupe.status.c._.a.b-c:d');
  t.is(subject('.a..b *>\n'), 'troupe.status.c._.%2Ea%2E.b%20%2A%3E%0A');
  t.true(subject('x'.repeat(5000)).length < 100);
  const names = fc.string({ unit: fc.constantFrom(...'a.% *>\r\n\té😀2E'), minLength: 1 });
  const property = fc.property(
    names,
    (name) => /^([^\s.*>]+\.)+[^\s.*>]+$/.test(subject(name)) && decodeURIComponent(subject(name).slice(18)) === name,
  );
  t.notThrows(() => fc.assert(property, { seed: 5, numRuns: 1000 }));
});

test('a secret value is redacted as text, base64, JSON and URL, but a public name is not', (t) => {
  const value = 'p@ss "word"\n';
  const redactor = new Redactor(['shop']);
  redactor.noteSecret({ data: { password: btoa(value), namespace: btoa('shop') } });
  const forms = [value, value.trim(), btoa(value), encodeURIComponent(value), JSON.stringify(value).slice(1, -1)];
  const loop = { forms, bytes: Buffer.from(value), name: 'shop' };
  t.deepEqual(redactor.value(Object.assign(loop, { loop })), {
    forms: forms.map(() => '[redacted]'),
    bytes: '[redacted]',
    name: 'shop',
    loop: '[circular]',
  });
});
