/** What readers make of stored messages, whichever of them were lost or repeated. */
import test from 'ava';
import fc from 'fast-check';
import { Continuity } from '../../src/bus/history/continuity.js';
import { storyOf } from '../../src/inspector/story.js';
import { Timelines } from '../../src/inspector/timelines.js';

const at = (count) => new Date(count * 1000).toISOString();

/** One object's messages. A step is a run with so many transitions, a hand-over, or a crash. */
function lifeOf(steps, name = 'x') {
  const messages = [];
  const transitions = [];
  let [epoch, seq, revision, last, announced] = [1, 0, 0, undefined, 0];
  let cause = 'created';
  function say(state, more = {}) {
    const isNews = announced !== transitions.length;
    announced = transitions.length;
    const message = {
      ...{
        controller: 'c',
        kind: 'C',
        namespace: 'n',
        name,
        uid: 'u',
        shard: 0,
        replica: `r${epoch}`,
        epoch,
        seq: (seq += 3),
      },
      ...{ state, previous: last?.state ?? null, after: last?.seq, reason: '', message: '', cause: { type: cause } },
      ...{ time: at(messages.length), revision, transitions: isNews ? transitions.slice(-10) : undefined, ...more },
    };
    messages.push((last = message));
  }
  for (const step of [0, ...steps]) {
    if (step === 'hand-over') say('released');
    if (typeof step === 'string') [epoch, seq, last, announced, cause] = [epoch + 1, 0, undefined, 0, 'takeover'];
    say('pending');
    say('syncing');
    for (let count = 0; count < Number(step); count++) {
      transitions.push({ state: `s${count % 2}`, event: 'go', time: at(transitions.length) });
      revision++;
      say('syncing', { writes: [{ verb: 'update the status of', object: 'C n/x' }] });
    }
    say('ready');
    cause = 'resync';
  }
  return { messages, transitions };
}

function read(messages) {
  const continuity = new Continuity();
  return messages.flatMap((message) => continuity.take(message) ?? []);
}

const steps = fc.array(fc.oneof(fc.nat(14), fc.constantFrom('hand-over', 'crash')), { maxLength: 8 });

test('a whole record has each message and transition once, and a gap only after a crash', (t) => {
  const property = fc.property(steps, fc.array(fc.nat()), (steps, repeats) => {
    const { messages, transitions } = lifeOf(steps);
    const repeated = messages.flatMap((it, index) =>
      repeats.some((repeat) => repeat % messages.length === index)
        ? [it, { ...messages[index >> 1], repeated: true }]
        : it,
    );
    const record = read(repeated);
    t.deepEqual(
      record.map(({ time }) => time),
      messages.map(({ time }) => time),
    );
    t.deepEqual(
      record.flatMap((it) => it.transitions ?? []),
      transitions,
    );
    t.deepEqual(
      record.flatMap(({ gap }) => gap ?? []),
      steps.filter((it) => it === 'crash').map(() => 'NoHandOver'),
    );
  });
  fc.assert(property, { seed: 29, numRuns: 300 });
});

test('whichever messages are lost, the next has a gap, and no transition is there twice or out of order', (t) => {
  const property = fc.property(steps, fc.array(fc.tuple(fc.nat(), fc.nat(20)), { maxLength: 4 }), (steps, outages) => {
    const { messages, transitions } = lifeOf(steps);
    const isLost = (index) =>
      outages.some(
        ([start, length]) => index >= start % messages.length && index <= (start % messages.length) + length,
      );
    const kept = messages.filter((_, index) => !isLost(index));
    const record = read(kept);
    t.is(record.length, kept.length);
    record.forEach(({ gap }, index) => {
      const before = messages[messages.indexOf(kept[index]) - 1];
      if (before !== kept[index - 1]) t.truthy(gap);
    });
    const told = record.flatMap((it) => it.transitions ?? []);
    t.deepEqual(
      told,
      transitions.filter((it) => told.includes(it)),
    );
  });
  fc.assert(property, { seed: 29, numRuns: 1000 });
});

test('transitions that were stored and never announced are a gap, though no message is missing', (t) => {
  const { messages } = lifeOf([1, 12]);
  const unannounced = messages.filter((it, index) => index < 9 || it === messages.at(-2));
  unannounced.at(-1).after = unannounced.at(-2).seq;
  t.is(read(unannounced).at(-1).gap, 'TransitionsLost');
});

test('a group that is installed anew goes on with the record, although its epochs start again', (t) => {
  const before = lifeOf(['hand-over']).messages;
  const after = lifeOf([]).messages.map((it) => ({ ...it, time: at(100) }));
  t.is(read([...before, ...after]).length, before.length + after.length);
});

const summary = (entries) => entries.map((it) => (it.type === 'run' ? `${it.runs} ${it.causes}` : it.type)).join('; ');

test('runs that change nothing fold, but not across a write or a move, nor where writes are unknown', (t) => {
  const { messages } = lifeOf([0, 0, 0, 1, 0, 0, 'hand-over', 0]);
  t.is(
    summary(storyOf(read(messages))),
    '1 created; 3 resync; transition; 1 resync; 2 resync; move; 2 takeover,resync',
  );
  const old = lifeOf([0, 0]).messages.map((it) => ({ ...it, after: undefined }));
  t.is(summary(storyOf(read(old))), '1 created; 1 resync; 1 resync');
});

const pastOf = (timelines, name, messages = []) => timelines.pastOf(`c/n/${name}`, { messages }, () => true);

test('a timeline is the same however the history and what was heard overlap', (t) => {
  const { messages } = lifeOf([2, 'hand-over', 0, 3]);
  const index = fc.nat(messages.length - 1);
  const property = fc.property(index, index, (a, b) => {
    const timelines = new Timelines();
    for (const message of messages.slice(Math.min(a, b))) timelines.note(message);
    const { entries } = pastOf(timelines, 'x', messages.slice(0, Math.max(a, b)));
    t.deepEqual(entries, storyOf(read(messages)));
  });
  fc.assert(property, { seed: 29, numRuns: 300 });
});

test("without a history, a timeline begins with the actor's own account, however often that comes", (t) => {
  const { messages } = lifeOf([0, 0]);
  const timelines = new Timelines();
  for (const message of messages.slice(5)) timelines.note(message);
  const transitions = messages.map(({ state, reason, cause, time }) => ({ state, reason, cause, time }));
  timelines.learn({ status: messages.at(-1), transitions });
  timelines.learn({ status: messages.at(-1), transitions });
  t.is(summary(pastOf(timelines, 'x').entries), '1 created; 1 resync; 1 resync');
  t.is(summary(pastOf(timelines, 'x', messages).entries), '1 created; 2 resync');
});

test('what was heard is bounded, and an object that has gone unheard says so', (t) => {
  const timelines = new Timelines();
  const { messages } = lifeOf(Array(40).fill(0));
  for (const message of messages) timelines.note(message);
  t.is(summary(pastOf(timelines, 'x').entries), 'gap; 1 resync; 15 resync');
  for (let count = 0; count <= 1000; count++) timelines.note({ ...messages[0], name: `y${count}`, state: 'gone' });
  t.deepEqual(
    ['y0', 'y1'].map((name) => pastOf(timelines, name).gone?.state),
    [undefined, 'gone'],
  );
  t.like(pastOf(timelines, 'z', lifeOf([], 'z').messages), { gone: { gap: 'EndNotKept' } });
});
