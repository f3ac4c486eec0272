import { EventEmitter } from 'node:events';
import { install } from '@sinonjs/fake-timers';
import test from 'ava';
import { Liveness } from '../../src/leader/members/liveness.js';

/** The member `a`, whose one neighbour gives `it.outcome` to every ping, and answers a challenge while `it.isAlive`. */
function watching(t, outcome = 'reply') {
  const clock = install({ toFake: ['setTimeout', 'clearTimeout', 'Date', 'performance'] });
  const it = { outcome, isAlive: true, pings: 0, suspicions: [], pass: (ms) => clock.tickAsync(ms) };
  const bus = Object.assign(new EventEmitter(), {
    connected: true,
    subscribe: () => () => {},
    request: async () => (it.pings++, { outcome: it.outcome }),
  });
  const suspect = async (_, reason) => (it.suspicions.push(reason), it.isAlive);
  const members = new Map(['a', 'b'].map((id) => [id, { id }]));
  const liveness = new Liveness(bus, 'group', { id: 'a', renewNow() {}, suspect }, { members });
  t.teardown(() => (liveness.stop(), clock.uninstall()));
  return Object.assign(it, { bus, liveness });
}

test.serial('pings slow down while nothing changes, and a change finds a dead neighbour as soon as ever', async (t) => {
  const it = watching(t);
  await it.pass(1000);
  t.is(it.pings, 10);
  await it.pass(5000);
  it.pings = 0;
  await it.pass(5010);
  t.is(it.pings, 10);

  it.outcome = 'no-responders';
  it.liveness.hurry();
  await it.pass(100);
  t.deepEqual(it.suspicions, ['it left NATS and its Lease is silent']);
});

test.serial('a neighbour that is not heard on a connection has time to connect, and is challenged once', async (t) => {
  const it = watching(t, 'no-responders');
  await it.pass(1200);
  t.deepEqual(it.suspicions, []);
  await it.pass(5000);
  t.deepEqual(it.suspicions, ['it answers neither pings nor its Lease']);

  it.bus.emit('down');
  await it.pass(1200);
  t.is(it.suspicions.length, 1);
  await it.pass(5000);
  t.is(it.suspicions.length, 2);
});
