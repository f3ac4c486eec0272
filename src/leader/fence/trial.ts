/** Tries both of the fence's checks with dry runs, and says what is wrong with each. */
import { hasCode } from '../../api/errors.js';
import type { FenceLevel, Trial } from '../../machines/fence.js';
import type { FenceKeeper } from './keeper.js';
import type { Answer, FenceApi, FenceListener } from './ports.js';
import { type Clock, pause } from '../ports.js';
import { entryOf, PROBE } from './tenure-list.js';

/** A working server sees a new floor or entry within about 50 ms. */
export const PROOF_MS = 1500;

type ListTrial = Pick<Trial, 'level' | 'problem'>;

export interface TrialOptions {
  api: FenceApi;
  keeper: Pick<FenceKeeper, 'updateFloors' | 'updateList' | 'listBehind'>;
  clock: Clock;
  listener: FenceListener;
}

const LISTED = entryOf(PROBE, 1);
const UNLISTED = entryOf(PROBE, 0);
const ONLY_POLICY = 'so only the policy checks writes, and that is open while an API server starts';

/** Rejects if a request fails, since that shows nothing. */
export async function tryFence(options: TrialOptions, level: FenceLevel): Promise<Trial> {
  const { api, listener } = options;
  // Where all is well, this one answer shows that the list lets a tenure through and that the policy stops an epoch.
  const tenure = level === 'tenure' ? LISTED : undefined;
  const first = await api.attempt({ shard: PROBE, epoch: 0, tenure });
  if (first === 'no-stamps') {
    return {
      level: 'none',
      provable: false,
      problem: 'this ServiceAccount may not impersonate itself',
      unlisted: false,
    };
  }
  await api.watch(listener);
  const passes = Boolean(tenure) && first !== 'unlisted';
  const [policyProblem, list] = await Promise.all([tryPolicy(options, first), tryList(options, passes)]);
  return {
    level: list.level,
    provable: !policyProblem,
    problem: policyProblem ?? list.problem,
    unlisted: first === 'unlisted',
  };
}

async function tryPolicy({ api, keeper }: TrialOptions, first: Answer): Promise<string | undefined> {
  if (!api.policyRules) return 'it is not installed';
  const refusal = await refusalOf(keeper.updateFloors());
  if (refusal) return refusal;
  const answer = first === 'below-floor' ? first : await api.attempt({ shard: PROBE, epoch: 0 });
  return answer === 'below-floor' ? undefined : 'its policy is not in effect';
}

async function tryList(options: TrialOptions, passes: boolean): Promise<ListTrial> {
  const { api, keeper } = options;
  const unusable = (why: string): ListTrial => ({ level: 'epoch', problem: `${why}, ${ONLY_POLICY}` });
  if (!passes && !(await api.readList())) return unusable('its tenure list is not installed');
  const edited = keeper.listBehind;
  const refusal = await refusalOf(keeper.updateList());
  if (refusal) return unusable(`its tenure list cannot be written (${refusal})`);
  if ((edited || !passes) && !(await letsListedPass(options))) return unusable('its tenure list is not bound');

  const answer = await api.attempt({ shard: PROBE, epoch: 1, tenure: UNLISTED });
  if (answer === 'unlisted') return { level: 'tenure', problem: '' };
  if (answer === 'no-stamps') throw new Error('the API server gave two different answers');
  const reason = await api.whyAllowed(UNLISTED);
  return { level: 'tenure', problem: `something else allows every tenure (${reason}), ${ONLY_POLICY}` };
}

async function letsListedPass({ api, clock }: TrialOptions): Promise<boolean> {
  const giveUpAt = clock.now() + PROOF_MS;
  for (let wait = 5; clock.now() < giveUpAt; wait *= 2) {
    const answer = await api.attempt({ shard: PROBE, epoch: 1, tenure: LISTED });
    if (answer === 'admitted') return true;
    await pause(clock, wait);
  }
  return false;
}

/** The server's words, if it will not take a write however often that is tried. */
async function refusalOf(write: Promise<void>): Promise<string | undefined> {
  try {
    await write;
    return undefined;
  } catch (error) {
    if (hasCode(error, 403, 404)) return error.message;
    throw error;
  }
}
