import { setImmediate as turn } from 'node:timers/promises';
import test from 'ava';
import { Slots } from '../../src/actors/controller/slots.js';

/** Each item is named by the first letter of its priority. With `holds`, none gives its slot back. */
function queue(limit, holds) {
  const started = [];
  const slots = new Slots(limit, ({ name }) => (started.push(name), holds));
  return {
    slots,
    add(priority, count) {
      for (let index = 0; index < count; index++) slots.enqueue({ name: priority[0] }, priority);
    },
    async started(count) {
      do await turn();
      while (started.length < count);
      await turn();
      return started.join('');
    },
  };
}

test('urgent work goes first, an item can move up, and nothing starves', async (t) => {
  const it = queue(1, false);
  const promoted = { name: 'P' };
  it.add('backlog', 2);
  it.add('related', 2);
  for (const priority of ['backlog', 'direct', 'related']) it.slots.enqueue(promoted, priority);
  it.add('direct', 9);
  t.is(await it.started(14), 'Pddbdddrdddbdr');
});

test('the backlog leaves slots to related work, and both leave some to direct work', async (t) => {
  const it = queue(16, true);
  it.add('backlog', 20);
  t.is(await it.started(14), 'b'.repeat(14));
  it.add('related', 20);
  t.is((await it.started(15)).slice(14), 'r');
  it.add('direct', 20);
  t.is((await it.started(16)).slice(15), 'd');
});

test('an item that has withdrawn is not offered a slot', async (t) => {
  const it = queue(2, true);
  const leaving = { name: 'L' };
  it.slots.enqueue(leaving, 'direct');
  it.add('direct', 1);
  it.slots.withdraw(leaving);
  t.is(await it.started(1), 'd');
});
