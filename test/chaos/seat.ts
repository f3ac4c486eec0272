import { fileURLToPath } from 'node:url';
import { eventually, type LogLine } from 'kube-troupe/testing';
import type { History } from './member-judge.js';
import { PATIENT, type Seat, SHARDS, type Thaw } from './scene.js';

const nodeArgs = ['--import', fileURLToPath(new URL('skewed-clock.js', import.meta.url))];

/** What a seat writes down for the judge. */
interface Notes {
  thaws: Thaw[];
  losses: History['losses'];
}

export async function takeSeat(group, index: number, options: object, { thaws, losses }: Notes): Promise<Seat> {
  const { cluster } = group;
  const [api, nats] = await Promise.all([cluster.startProxy(), cluster.startNatsProxy()]);
  const baits = Array.from({ length: SHARDS }, (_, shard) => group.nameIn(shard, 'mirror', `bait${index}x`));
  const onLog = ({ message, replica }: LogLine): void => {
    if (message.endsWith('dropping its shards to rejoin'))
      losses.push({ seat: index, member: replica, at: Date.now() });
  };
  // As a kubelet would, since a replica cannot start while the API server is down.
  const start = () =>
    eventually(() => group.start({ proxy: api, nats: nats.url, nodeArgs, ...options, onLog }), PATIENT);
  const seat: Seat = {
    api,
    nats,
    baits,
    replica: await start(),
    async replace(signal) {
      seat.replica.kill(signal);
      await seat.replica.exited;
      seat.replica = await start();
    },
    thaw() {
      thaws.push({ pid: seat.replica.pid, at: performance.now() });
      seat.replica.kill('SIGCONT');
    },
  };
  return seat;
}
