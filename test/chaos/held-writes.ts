/** Faults that make a dead owner's writes arrive after its successor's. */
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { connect } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { eventually, type Hold, isWrite } from 'kube-troupe/testing';
import { PATIENT, type Scene } from './scene.js';

const TRIES = 3;

/** Holds the create of a child that its owner then gives up. That passes every precondition: only the fence stops it. */
async function holdBait({ group, seat }: Scene): Promise<{ bait: string; hold: Hold }> {
  const hold = seat.api.hold(
    (it) => isWrite(it) && it.verb === 'create' && seat.baits.some((bait) => it.name === `${bait}-1`),
  );
  // The replica may have no shard just now.
  const { name } = await eventually(async () => {
    await group.set(seat.baits, { value: 'bait', copies: 2 });
    return hold.hit({ timeout: 2000 }).finally(() => group.set(seat.baits, { value: 'bait', copies: 1 }));
  }, PATIENT);
  return { bait: name.slice(0, -2), hold };
}

/** `deliver` releases the holds. The fault is repeated if another one kept its bait from reaching a server. */
async function strike(scene: Scene, deliver: (release: (server?: string) => Promise<boolean>) => Promise<boolean>) {
  const { group, seat, dice } = scene;
  for (let tries = 0; tries < TRIES; tries++) {
    const signal = dice.pick(['SIGKILL', 'SIGSTOP'] as const);
    const { bait, hold } = await holdBait(scene);
    const others = seat.api.hold(isWrite);
    await sleep(300);
    seat.replica.kill(signal);
    await eventually(() => group.converges([bait], randomUUID()).then(() => true), PATIENT);
    const arrived = await deliver(async (server) => {
      // The others first, or their hold would catch the bait again.
      const [, answer] = await Promise.allSettled([others.release({ server }), hold.release({ server })]);
      return answer.status === 'fulfilled';
    });
    if (signal === 'SIGKILL') await seat.replace(signal);
    else seat.thaw();
    if (arrived) return;
  }
  throw new Error(`in ${TRIES} tries no held write reached an API server`);
}

export function holdPastTakeover(scene: Scene): Promise<void> {
  return strike(scene, (release) => release());
}

async function listens(url: string): Promise<true> {
  const { hostname, port } = new URL(url);
  const socket = connect(Number(port), hostname);
  await once(socket, 'connect').finally(() => socket.destroy());
  return true;
}

/** The writes reach a server that has just restarted: as soon as it listens, or when it says that it is ready. */
export function holdAcrossRestart(scene: Scene): Promise<void> {
  const { dice, withServer } = scene;
  return strike(scene, (release) =>
    withServer(async (server) => {
      await server.stop();
      const started = server.start();
      if (dice.chance(0.3)) await eventually(() => listens(server.url));
      else await started.then(() => sleep(dice.between(0, 1500)));
      const [arrived] = await Promise.all([release(server.url), started]);
      return arrived;
    }),
  );
}
