/** How the group records that an object's code blocked a member. Replicas of other versions read these Leases. */
import { hash } from 'node:crypto';
import type { Lease } from '../../api/kinds.js';
import { annotationKey, GROUP_LABEL, ROLE_LABEL } from '../../leader/members/lease-format.js';
import type { Suspect } from './pulse.js';

const ROLE = 'blocker';
/** The same on all strikes against one object. */
export const BLOCKER_LABEL = 'troupe.dev/blocker';

export interface Strike extends Suspect {
  /** The member that it blocked. */
  member: string;
}

export function blockerId(controller: string, uid: string): string {
  return hash('sha256', `${controller}/${uid}`).slice(0, 16);
}

/** There is one for each object and member. */
export function strikeLease(group: string, { controller, key, uid, generation, member }: Strike): object {
  const id = blockerId(controller, uid);
  const annotations = Object.entries({
    controller,
    object: key,
    uid,
    member,
    ...(generation && { generation: `${generation}` }),
  });
  return {
    metadata: {
      name: `${group}-${ROLE}-${id}-${hash('sha256', member).slice(0, 8)}`,
      labels: { [GROUP_LABEL]: group, [ROLE_LABEL]: ROLE, [BLOCKER_LABEL]: id },
      annotations: Object.fromEntries(annotations.map(([name, value]) => [annotationKey(name), value])),
    },
  };
}

export function parseStrike({ metadata }: Pick<Lease, 'metadata'>): Strike | undefined {
  if (metadata.labels?.[ROLE_LABEL] !== ROLE) return undefined;
  const read = (name: string): string => metadata.annotations?.[annotationKey(name)] ?? '';
  return {
    controller: read('controller'),
    key: read('object'),
    uid: read('uid'),
    generation: Number(read('generation')) || undefined,
    member: read('member'),
  };
}
