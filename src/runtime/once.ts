import { setTimeout as sleep } from 'node:timers/promises';
import type { Supervisor } from '../actors/controller/supervisor.js';
import type { ObjectActor } from '../actors/object/actor.js';
import { retryTime } from '../actors/object/describe.js';
import { actorsOf } from './actors.js';

const LOOK_EVERY_MS = 100;
/** The looks in a row at which nothing must have happened, so that events on their way can arrive. */
const QUIET_LOOKS = 3;
/** Waits for an outside service or a member cluster that end by themselves. */
const PASSING = ['AwaitingService', 'AwaitingCluster', 'NotVisible', 'Updating'];
const GIVE_UP = { attempts: 10, retryMs: 2000 };

function hasFailed(actor: ObjectActor): boolean {
  return actor.context.attempt >= GIVE_UP.attempts || (retryTime(actor) ?? 0) - Date.now() > GIVE_UP.retryMs;
}

/** Resolves when nothing is left to do, to the actors that wait for something and those that keep failing. */
export async function untilIdle(
  supervisors: readonly Pick<Supervisor, 'blueprint' | 'actors' | 'behind'>[],
  hasItsShards: () => boolean,
): Promise<{ waiting: ObjectActor[]; failed: ObjectActor[] }> {
  for (let quiet = 0; ;) {
    await sleep(LOOK_EVERY_MS);
    const actors = [...actorsOf(supervisors)];
    const waiting = actors.filter(({ state, context }) => state === 'waiting' && !PASSING.includes(context.reason));
    const failed = actors.filter(hasFailed);
    const resting = actors.filter(({ state }) => state === 'ready').length + waiting.length + failed.length;
    const begun = hasItsShards() && supervisors.every(({ behind }) => !behind);
    quiet = begun && resting === actors.length ? quiet + 1 : 0;
    if (quiet === QUIET_LOOKS) return { waiting, failed };
  }
}
