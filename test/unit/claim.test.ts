import test from 'ava';
import { claimOf } from '../../src/leader/shards/claim.js';

const NOW = 1000;
const version = { uid: 'u', resourceVersion: '7' };
const drained = {
  epoch: 4,
  duration: 10,
  drained: true,
  stamped: true,
  listed: true,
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
  'a holder without stamps': [{ last: { ...running, stamped: false } }, [5, 'abandoned', NOW + 6, false, false, 10]],
  'a holder without stamps that has stopped': [
    { last: { ...running, stamped: false, safeAt: NOW } },
    [5, 'abandoned', NOW, false, true, 10],
  ],
  'a claimant without stamps': [{ last: running, stamping: 'none' }, [5, 'abandoned', NOW + 6, false, false, 10]],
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
    stamping: 'tenure',
    floor: 0,
    last: undefined,
    ...known,
  });
}

for (const [title, [known, expected]] of Object.entries(table)) {
  test(`the claim of ${title}`, (t) => {
    const { record, terms, stoppable } = claim(known);
    t.deepEqual(
      [terms.epoch, terms.origin, terms.safeAt, stoppable.byPolicy, record.stamped, record.duration],
      expected,
    );
    t.like(record, { holder: 'me', epoch: terms.epoch, drained: false, version: known.last?.version });
  });
}

test('the tenure list counts only if both the claimant and all earlier holders are on it', (t) => {
  const listing = (known) => {
    const { stoppable, record, terms } = claim(known);
    return [stoppable.byList, record.listed, terms.listed];
  };
  t.deepEqual(listing({ last: running }), [true, true, true]);
  t.deepEqual(listing({ last: { ...running, listed: false } }), [false, false, true]);
  t.deepEqual(listing({ last: { ...drained, listed: false } }), [false, true, true]);
  t.deepEqual(listing({ last: running, stamping: 'epoch' }), [false, false, false]);
  t.deepEqual(listing({ last: running, floor: 9 }), [false, false, true]);
});

test('a cache is trusted only if it was listed after the last holder stopped writing', (t) => {
  const writtenUntil = (last) => claim({ last }).terms.writtenUntil;
  t.deepEqual([undefined, drained, running].map(writtenUntil), [0, 990, Infinity]);
});
