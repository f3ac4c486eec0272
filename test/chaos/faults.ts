import { setTimeout as sleep } from 'node:timers/promises';
import { type Cluster, eventually, type FaultProxy, isWrite, type Replica, type TcpProxy } from 'kube-troupe/testing';
import type { Dice } from '../support/dice.js';

/** A place in the group, as a Pod of a Deployment has. Its proxies outlive its processes. */
export interface Seat {
  replica: Replica;
  api: FaultProxy;
  nats: TcpProxy;
  /** Ends the process with this signal, if it still runs, and starts another. */
  replace(signal: NodeJS.Signals): Promise<void>;
}

export interface Scene {
  cluster: Cluster;
  seat: Seat;
  dice: Dice;
  /** From a moment to well past the Lease. */
  lasting: number;
  /** Resolves when a later epoch has written for this shard. */
  takenOver(shard: number, epoch: number): Promise<unknown>;
}

async function during(milliseconds: number, end: () => unknown): Promise<void> {
  await sleep(milliseconds);
  end();
}

/** Each leaves the network whole and its replica running. */
export const faults: Record<string, (scene: Scene) => Promise<unknown>> = {
  'kill -9': ({ seat }) => seat.replace('SIGKILL'),
  SIGTERM: ({ seat }) => seat.replace('SIGTERM'),
  SIGSTOP({ seat: { replica }, lasting }) {
    replica.kill('SIGSTOP');
    return during(lasting, () => replica.kill('SIGCONT'));
  },
  'partition from the API server'({ seat: { api }, lasting }) {
    api.partition();
    return during(lasting, api.heal);
  },
  'partition from NATS'({ seat: { nats }, dice, lasting }) {
    if (dice.chance(0.5)) nats.cut();
    nats.partition();
    return during(lasting, nats.heal);
  },
  async 'writes held past a takeover'({ seat, dice, takenOver }) {
    const signal = dice.pick(['SIGKILL', 'SIGSTOP'] as const);
    const held = seat.api.hold(isWrite);
    // A replica that has just rejoined may have nothing to write.
    const write = await held.hit({ timeout: 10_000 }).catch(() => undefined);
    if (!write) return held.release();
    await sleep(300);
    seat.replica.kill(signal);
    await takenOver(write.shard!, write.epoch!);
    await held.release();
    return signal === 'SIGKILL' ? seat.replace(signal) : seat.replica.kill('SIGCONT');
  },
  '429 replies': ({ seat, dice, lasting }) =>
    during(lasting, seat.api.reply(() => dice.chance(0.4), { code: 429, retryAfter: 1 }).remove),
  '500 replies': ({ seat, dice, lasting }) =>
    during(lasting, seat.api.reply(() => dice.chance(0.4), { code: 500 }).remove),
  'lost replies': ({ seat, dice, lasting }) =>
    during(lasting, seat.api.loseReply(({ verb }) => verb !== 'watch' && dice.chance(0.4)).remove),
  'stalled watches'({ seat: { api }, dice, lasting }) {
    const match = dice.pick([{}, { resource: 'mirrors' }, { resource: 'configmaps' }, { resource: 'leases' }]);
    const deliver = api.stallWatches(match);
    return during(lasting, () => (dice.chance(0.5) && api.cutWatches(match), deliver()));
  },
  async 'API server restart'({ cluster }) {
    await cluster.apiServer.restart();
    await eventually(() => cluster.shards('chaos'));
  },
  async 'NATS restart'({ cluster, lasting }) {
    await cluster.nats.stop();
    await sleep(lasting / 2);
    await cluster.nats.start();
  },
  'wall clock off by an hour': async ({ seat }) => seat.replica.kill('SIGUSR2'),
};

const DELAYS_WRITES = ['SIGSTOP', 'partition from the API server', 'writes held past a takeover'];

/** The fence is open while a restarted API server loads it, so no delayed write is aimed at that moment. */
function clash(pair: string[]): boolean {
  return pair.includes('API server restart') && pair.some((name) => DELAYS_WRITES.includes(name));
}

/** Every fault once, in sets that strike together, each on a replica of its own. */
export function deal(dice: Dice, together: number): string[][] {
  for (;;) {
    const deck = Object.keys(faults);
    const sets: string[][] = [];
    while (deck.length) {
      const draw = (): string => deck.splice(dice.between(0, deck.length - 1), 1)[0];
      sets.push(Array.from({ length: Math.min(together, deck.length) }, draw));
    }
    if (!sets.some(clash)) return sets;
  }
}
