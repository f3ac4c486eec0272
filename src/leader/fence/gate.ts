import type { Gate } from '../../kube/client/client.js';
import { version } from '../../telemetry/version.js';
import { fitsFence } from '../shards/claim.js';
import { answerOf, fenceHeaders } from './policy.js';
import type { Liveness } from '../members/liveness.js';
import type { Fence } from '../ports.js';
import { entryOf } from './tenure-list.js';
import type { Tenure } from '../shards/tenure.js';

/** About five seconds in all. */
const RETRIES = 15;
const LONGEST_WAIT_MS = 500;

export interface GateFence extends Pick<Fence, 'level' | 'floor'> {
  listing(tenure: Tenure): Promise<unknown> | undefined;
  doubt(): void;
}

/** Lets a tenure's writes leave for as long as it is valid, and names it in the audit log. It stamps nothing. */
export function gateOf(tenure: Tenure): Gate {
  const { shard, epoch, member } = tenure.terms;
  return {
    headers: { 'user-agent': `troupe/${version} member=${member} shard=${shard} epoch=${epoch}` },
    signal: tenure.signal,
    check: () => tenure.check(),
    uncertain: () => tenure.uncertain(),
  };
}

/** The same, with the stamp that the tenure was claimed with. `user` is the group's ServiceAccount. */
export function stampingGateOf(
  tenure: Tenure,
  user: string,
  fence: GateFence,
  liveness?: Pick<Liveness, 'afterPause'>,
): Gate {
  const gate = gateOf(tenure);
  const { shard, epoch, level } = tenure.terms;
  if (level === 'none') return gate;
  const stamp = { shard, epoch, tenure: level === 'tenure' ? entryOf(shard, epoch) : undefined };
  return {
    ...gate,
    headers: { ...gate.headers, ...fenceHeaders(user, stamp) },
    // An API server that was paused with this replica would admit its writes, not knowing of the takeover either.
    opening: () => fence.listing(tenure) ?? liveness?.afterPause(),
    // A server that is starting, or has yet to see the entry, refuses the rightful owner too. So does an emptied list.
    retryIn(refusal, attempt) {
      const answer = answerOf(refusal);
      if (answer !== 'unlisted' && answer !== 'no-stamps') return undefined;
      if (attempt >= RETRIES || !fitsFence(tenure.terms, fence)) return undefined;
      if (attempt === 2) fence.doubt();
      return Math.min(10 * 2 ** attempt, LONGEST_WAIT_MS);
    },
  };
}
