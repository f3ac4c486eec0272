import { setTimeout as sleep } from 'node:timers/promises';
import type { ObjectActor } from '../actors/actor.js';
import type { Replica } from './replica.js';

const LOOK_EVERY_MS = 100;
/** The looks in a row at which nothing must have happened, so that events on their way can arrive. */
const QUIET_LOOKS = 3;
const GIVE_UP = { attempts: 10, retryMs: 2000 };

function hasFailed({ state, attempt, retryAt = 0 }: ObjectActor): boolean {
  return attempt >= GIVE_UP.attempts || (state === 'backoff' && retryAt - Date.now() > GIVE_UP.retryMs);
}

/** Resolves when nothing is left to do, to the actors that wait for something and those that keep failing. */
export async function untilIdle(replica: Replica): Promise<{ waiting: ObjectActor[]; failed: ObjectActor[] }> {
  await replica.ready;
  for (let quiet = 0; ;) {
    await sleep(LOOK_EVERY_MS);
    const actors = [...replica.actors()];
    const waiting = actors.filter(({ state }) => state === 'waiting');
    const failed = actors.filter(hasFailed);
    const resting = actors.filter(({ state }) => state === 'ready').length + waiting.length + failed.length;
    const begun =
      (replica.membership?.member.settled ?? true) && replica.supervisors.every(({ starting }) => !starting);
    quiet = begun && resting === actors.length ? quiet + 1 : 0;
    if (quiet === QUIET_LOOKS) return { waiting, failed };
  }
}
