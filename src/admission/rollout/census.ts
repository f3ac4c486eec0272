/** Who may be sent a request, and what each of them can serve. */
import type { Match } from '../matching/match.js';

/** What a replica says of itself in its Lease. Replicas of other versions read this, so only add to it. */
export interface Offer {
  pod: string;
  /** Its last few ids as a member of the group. */
  members: string[];
  /** While it is `starting` it may still fail, and nothing is changed for its sake. */
  phase: 'starting' | 'joining' | 'serving' | 'leaving';
  /** It does not run as the group's account, as with `troupe run --once`, so it counts only if the Service lists it. */
  guest: boolean;
  /** By the path on its listener. */
  webhooks: Record<string, Match>;
  /** By the CRD's name. */
  versions: Record<string, string[]>;
}

export interface Sightings {
  offers: { offer: Offer; isLive: boolean }[];
  /** `isNews` if its Lease has been written since this replica began to watch. */
  members: { id: string; isNews: boolean }[];
  /** The Service's. Unset where a URL is called, or nothing keeps them. */
  endpoints: { pod: string | undefined; isReady: boolean }[] | undefined;
}

export interface Census {
  offers: Offer[];
  /** Replicas that make no offer, since they are of an earlier release or began without webhooks. */
  strangers: { name: string; isCertain: boolean }[];
  /** Whether a request would reach a replica. */
  isReachable: boolean;
  /** The ready Pods that serve webhooks. */
  servers: string[];
}

export function censusOf({ offers: all, members, endpoints }: Sightings): Census {
  const isListed = ({ pod }: Offer): boolean => Boolean(endpoints?.some((it) => it.pod === pod));
  const offers = all
    .filter(({ offer, isLive }) => offer.phase !== 'starting' && (isListed(offer) || (isLive && !offer.guest)))
    .map(({ offer }) => offer);
  const ready = endpoints?.filter(({ isReady }) => isReady);
  const strangers = [
    ...(ready ?? [])
      .filter(({ pod }) => pod !== undefined && !all.some(({ offer }) => offer.pod === pod))
      .map(({ pod }) => ({ name: `the Pod ${pod}`, isCertain: true })),
    ...members
      .filter(({ id }) => !all.some(({ offer }) => offer.members.includes(id)))
      .map(({ id, isNews }) => ({ name: `the member ${id}`, isCertain: isNews })),
  ];
  const servers = offers
    .filter(({ phase, pod }) => phase === 'serving' && ready?.some((it) => it.pod === pod))
    .map(({ pod }) => pod);
  return {
    offers,
    strangers,
    servers,
    isReachable: offers.some(({ phase }) => phase === 'serving') && ready?.length !== 0,
  };
}

/** What may be in force. */
export interface Limits {
  /** Never empty. */
  offers: readonly Offer[];
  /** Some replica's abilities are unknown. */
  hasStranger: boolean;
  /** What every replica offers may come into force now. */
  mayAdd: boolean;
}
