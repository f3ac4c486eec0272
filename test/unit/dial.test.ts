import { EventEmitter } from 'node:events';
import { syncBuiltinESMExports } from 'node:module';
import tls from 'node:tls';
import FakeTimers from '@sinonjs/fake-timers';
import test from 'ava';
import { Dialer } from '../../src/kube/http/dial.js';

/** Gives a function that dials, and says how many handshakes that began. Each takes the time that it is given. */
function dialing(t, pace) {
  const clock = FakeTimers.install({ toFake: ['setTimeout', 'clearTimeout', 'performance'] });
  const dialer = new Dialer(new URL('https://127.0.0.1:1'), pace);
  t.teardown(() => clock.uninstall());
  async function handshakes(timeOf) {
    let count = 0;
    tls.connect = (_, done) => {
      const timer = setTimeout(done, timeOf(++count));
      return Object.assign(new EventEmitter(), { destroy: () => clearTimeout(timer) });
    };
    syncBuiltinESMExports();
    const ended = dialer.dial({}).catch(() => {});
    await clock.runAllAsync();
    await ended;
    return count;
  }
  return { clock, handshakes };
}

const NEVER = 60_000;
const slow = () => 990;

test.serial('renewals hurry past a lost server, however often they meet it', async (t) => {
  const { handshakes } = dialing(t, 'urgent');
  const fifteenth = (count) => (count === 15 ? 5 : NEVER);
  t.deepEqual([await handshakes(fifteenth), await handshakes(fifteenth)], [15, 15]);
});

test.serial('other requests never hurry', async (t) => {
  t.is(await dialing(t, 'calm').handshakes(slow), 4);
});

test.serial('a slow server is hurried once, and again only after a pause', async (t) => {
  const { clock, handshakes } = dialing(t, 'urgent');
  t.deepEqual([await handshakes(slow), await handshakes(slow), await handshakes(slow)], [16, 4, 4]);
  clock.tick(5000);
  t.is(await handshakes(slow), 16);
});

test.serial('so is one that answers no handshake in time', async (t) => {
  const { handshakes } = dialing(t, 'urgent');
  t.deepEqual([await handshakes(() => NEVER), await handshakes(() => NEVER)], [23, 8]);
});
