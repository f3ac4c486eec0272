import test from 'ava';
import { parseLease, shardAnnotations } from '../../src/leader/members/lease-format.js';
import { claimOf } from '../../src/leader/shards/claim.js';

const NOW = 1000;
const version = { uid: 'u', resourceVersion: '7' };
const drained = {
  epoch: 4,
  duration: 10,
  drained: true,
  level: 'tenure',
  version,
  changedAt: 990,
  safeAt: -Infinity,
};
const running = { ...drained, holder: 'other', drained: false, safeAt: NOW + 6 };

// Each row: what the claimant knows; then epoch, origin, safeAt, whether the policy can stop the last holder, and its Lease's `stamped` and duration.
const table = {
  'a shard that never had a Lease': [{}, [1, 'fresh', -Infinity, false, true, 10]],
  'a Lease that was never held': [{ last: { ...drained, epoch: 0 } }, [1, 'fresh', -Infinity, true, true, 10]],
  'a drained shard': [{ last: drained, floor: 4 }, [5, 'drained', -Infinity, true, true, 10]],
  'a holder that may still run': [{ last: running, floor: 4 }, [5, 'abandoned', NOW + 6, true, true, 10]],
  'a holder that never raised its floor': [{ last: running, floor: 3 }, [5, 'abandoned', NOW + 6, true, true, 10]],
  'a holder without stamps': [{ last: { ...running, level: 'none' } }, [5, 'abandoned', NOW + 6, false, false, 10]],
  'a holder without stamps that has stopped': [
    { last: { ...running, level: 'none', safeAt: NOW } },
    [5, 'abandoned', NOW, false, true, 10],
  ],
  'a claimant without stamps': [{ last: running, level: 'none' }, [5, 'abandoned', NOW + 6, false, false, 10]],
  'a holder with a longer Lease': [
    { last: { ...running, safeAt: NOW + 25 } },
    [5, 'abandoned', NOW + 25, true, true, 25],
  ],
  'a Lease that only the fence remembers': [{ floor: 9 }, [10, 'abandoned', NOW + 10, false, false, 10]],
  'a drained Lease older than the fence': [{ last: drained, floor: 9 }, [10, 'abandoned', NOW + 10, false, false, 10]],
};

function claim(known) {
  return claimOf({
    shard: 3,
    member: 'me',
    now: NOW,
    duration: 10,
    level: 'tenure',
    floor: 0,
    last: undefined,
    ...known,
  });
}

for (const [title, [known, expected]] of Object.entries(table)) {
  test(`the claim of ${title}`, (t) => {
    const { record, terms, sharedLevel } = claim(known);
    t.deepEqual(
      [terms.epoch, terms.origin, terms.safeAt, sharedLevel !== 'none', record.level !== 'none', record.duration],
      expected,
    );
    t.like(record, { holder: 'me', epoch: terms.epoch, drained: false, version: known.last?.version });
  });
}

test('the tenure list counts only if both the claimant and all earlier holders are on it', (t) => {
  const listing = (known) => {
    const { sharedLevel, record, terms } = claim(known);
    return [sharedLevel, record.level, terms.level].map((level) => level === 'tenure');
  };
  t.deepEqual(listing({ last: running }), [true, true, true]);
  t.deepEqual(listing({ last: { ...running, level: 'epoch' } }), [false, false, true]);
  t.deepEqual(listing({ last: { ...drained, level: 'epoch' } }), [false, true, true]);
  t.deepEqual(listing({ last: running, level: 'epoch' }), [false, false, false]);
  t.deepEqual(listing({ last: running, floor: 9 }), [false, false, true]);
});

test('a level is stored as two annotations, and a Lease without `listed` has only the policy', (t) => {
  const read = (annotations) =>
    parseLease({ metadata: { name: 'g-shard-0', labels: { 'troupe.dev/role': 'shard' }, annotations } }).record.level;
  const stored = { none: ['false', 'false'], epoch: ['true', 'false'], tenure: ['true', 'true'] };
  for (const [level, [stamped, listed]] of Object.entries(stored)) {
    const annotations = shardAnnotations({ drained: true, level }, 1);
    t.like(annotations, { 'troupe.dev/stamped': stamped, 'troupe.dev/listed': listed });
    t.is(read(annotations), level);
  }
  t.is(read({ 'troupe.dev/stamped': 'true' }), 'epoch');
});

test('a cache is trusted only if it was listed after the last holder stopped writing', (t) => {
  const writtenUntil = (last) => claim({ last }).terms.writtenUntil;
  t.deepEqual([undefined, drained, running].map(writtenUntil), [0, 990, Infinity]);
});
