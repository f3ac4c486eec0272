import { setTimeout as sleep } from 'node:timers/promises';
import { holdAcrossRestart, holdPastTakeover } from './held-writes.js';
import type { Scene } from './scene.js';

async function during(milliseconds: number, end: () => unknown): Promise<void> {
  await sleep(milliseconds);
  end();
}

/** Each leaves the network whole and its replica running. */
export const faults: Record<string, (scene: Scene) => Promise<unknown>> = {
  'kill -9': ({ seat }) => seat.replace('SIGKILL'),
  SIGTERM: ({ seat }) => seat.replace('SIGTERM'),
  SIGSTOP({ seat, lasting }) {
    seat.replica.kill('SIGSTOP');
    return during(lasting, seat.thaw);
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
  'writes held past a takeover': holdPastTakeover,
  'writes held across a restart': holdAcrossRestart,
  '429 replies': ({ seat, dice, lasting }) =>
    during(lasting, seat.api.reply(() => dice.chance(0.4), { code: 429, retryAfter: 1 }).remove),
  '500 replies': ({ seat, dice, lasting }) =>
    during(lasting, seat.api.reply(() => dice.chance(0.4), { code: 500 }).remove),
  'lost replies': ({ seat, dice, lasting }) =>
    during(lasting, seat.api.loseReply(({ verb }) => verb !== 'watch' && dice.chance(0.4)).remove),
  'stalled watches'({ seat: { api }, dice, lasting }) {
    const match = dice.pick([
      {},
      { resource: 'mirrors' },
      { resource: 'configmaps' },
      { resource: 'secrets' },
      { resource: 'leases' },
      { resource: 'clusterroles' },
    ]);
    const deliver = api.stallWatches(match);
    return during(lasting, () => (dice.chance(0.5) && api.cutWatches(match), deliver()));
  },
  'API server restart': ({ withServer }) => withServer((server) => server.restart()),
  'API server frozen': ({ withServer, lasting, serverThaws }) =>
    withServer((server) => {
      server.freeze();
      return during(lasting, () => (serverThaws.push(Date.now()), server.thaw()));
    }),
  async 'NATS restart'({ cluster, lasting }) {
    await cluster.nats.stop();
    await sleep(lasting / 2);
    await cluster.nats.start();
  },
  'wall clock off by an hour': async ({ seat }) => seat.replica.kill('SIGUSR2'),
};

/** These leave the replica at their seat healthy. */
export const SPARING = ['API server restart', 'API server frozen', 'NATS restart', 'wall clock off by an hour'];
