import { randomBytes } from 'node:crypto';
import type { Kind } from '../../api/kind.js';
import { EndpointSlice, Lease } from '../../api/kinds.js';
import type { ObjectRef } from '../../api/types.js';
import type { Cache, View } from '../../kube/cache/cache.js';
import { APPLY } from '../../kube/client/client.js';
import { microTime } from '../../kube/objects/time.js';
import { GROUP_LABEL, parseLease, ROLE_LABEL } from '../../leader/members/lease-format.js';
import { type Site, webhooksName } from '../names.js';
import type { Offer, Sightings } from './census.js';

const ROLE = 'webhooks';
const OFFER_ANNOTATION = 'troupe.dev/offer';
/** The `renewTime` after which some replica has heard no more. Were each to judge that alone, they would undo each other's writes. */
const LAPSED_ANNOTATION = 'troupe.dev/lapsed';
const RENEW_MS = 3000;
/** Counted in this replica's own renewals, so that an outage of the API server ages nobody. */
const LIVE_FOR = 3;
const KEPT_FOR = 40;

function offerIn({ metadata }: Lease): Offer | undefined {
  const text = metadata.labels?.[ROLE_LABEL] === ROLE ? metadata.annotations?.[OFFER_ANNOTATION] : undefined;
  return text === undefined ? undefined : (JSON.parse(text) as Offer);
}

function isLive({ metadata, spec }: Lease): boolean {
  return metadata.annotations?.[LAPSED_ANNOTATION] !== String(spec?.renewTime);
}

/** Keeps this replica's offer in a Lease, and follows those of the others. */
export class OfferLeases {
  private readonly ref: ObjectRef;
  private readonly leases: View;
  private readonly slices: View | undefined;
  /** By a Lease's name: its last renewal, and how often this replica had renewed when it saw that. */
  private seen: Map<string, { renewTime: unknown; at: number; isNews: boolean }> | undefined;
  private renewals = 0;
  private written = { text: '', at: -Infinity };

  constructor(
    private readonly cache: Cache,
    private readonly site: Site,
  ) {
    const { group, namespace } = site;
    const labelled = (kind: Kind, matchLabels: Record<string, string>): View =>
      cache.view(kind.select({ namespace, selector: { matchLabels } }));
    this.ref = { namespace, name: `${webhooksName(site)}-${randomBytes(5).toString('hex')}` };
    this.leases = labelled(Lease, { [GROUP_LABEL]: group });
    this.slices = site.webhookUrl
      ? undefined
      : labelled(EndpointSlice, { 'kubernetes.io/service-name': webhooksName(site) });
  }

  /** Writes if the offer has changed, or a renewal is due. */
  async announce(offer: Offer): Promise<void> {
    const text = JSON.stringify(offer);
    const isDue = performance.now() - this.written.at >= RENEW_MS;
    if (text === this.written.text && !isDue) return;
    const labels = { [GROUP_LABEL]: this.site.group, [ROLE_LABEL]: ROLE };
    const body = {
      apiVersion: Lease.apiVersion,
      kind: Lease.kind,
      metadata: { ...this.ref, labels, annotations: { [OFFER_ANNOTATION]: text } },
      spec: { holderIdentity: offer.pod, renewTime: microTime() },
    };
    const query = { fieldManager: 'troupe', force: true };
    this.cache.observe(await this.cache.client.patch(Lease, this.ref, body, { contentType: APPLY, query }));
    this.written = { text, at: performance.now() };
    if (!isDue) return;
    this.renewals++;
    await this.sweep();
  }

  /** `undefined` while this replica cannot see them all. */
  sightings(): Sightings | undefined {
    const informers = [this.leases, this.slices].flatMap((view) => [...(view?.informers.values() ?? [])]);
    if (!informers.length || informers.some(({ synced, fault }) => !synced || fault)) return undefined;
    const leases = this.leases.objects<Lease>();
    const before = this.seen;
    const seen = (this.seen = new Map(
      leases.map(({ metadata: { name }, spec }) => {
        const last = before?.get(name);
        const now = { renewTime: spec?.renewTime, at: this.renewals, isNews: before !== undefined };
        return [name, last && last.renewTime === now.renewTime ? last : now];
      }),
    ));
    return {
      offers: leases.flatMap((lease) => {
        const offer = offerIn(lease);
        return offer ? [{ offer, isLive: isLive(lease) }] : [];
      }),
      members: leases.flatMap((lease) => {
        const parsed = parseLease(lease);
        if (parsed.role !== 'member' || parsed.record.evicted) return [];
        const { id, duration } = parsed.record;
        return (this.ageOf(lease) - 1) * RENEW_MS > duration ? [] : [{ id, isNews: seen.get(id)!.isNews }];
      }),
      endpoints: this.endpoints(),
    };
  }

  async leave(): Promise<void> {
    if (this.written.text) await this.delete(this.ref);
  }

  private ageOf({ metadata }: Lease): number {
    return this.renewals - (this.seen?.get(metadata.name)?.at ?? this.renewals);
  }

  private endpoints(): Sightings['endpoints'] {
    const slices = this.slices?.objects<EndpointSlice>() ?? [];
    if (!slices.length) return undefined;
    return slices
      .flatMap(({ endpoints }) => endpoints ?? [])
      .map(({ targetRef, conditions }) => ({
        pod: targetRef?.name,
        isReady: conditions?.ready !== false || conditions.serving === true,
      }));
  }

  /** Marks what killed replicas have left, and later deletes it. A Pod's newest offer stays while it could be taken for a stranger. */
  private async sweep(): Promise<void> {
    const leases = this.leases.objects<Lease>();
    const offered = leases.filter(offerIn);
    const isNeeded = (lease: Lease): boolean => {
      const { pod, members } = offerIn(lease)!;
      if (leases.some(({ metadata }) => members.includes(metadata.name))) return true;
      const isNewer = (other: Lease): boolean =>
        other.spec?.holderIdentity === pod && this.ageOf(other) < this.ageOf(lease);
      return Boolean(this.endpoints()?.some((it) => it.pod === pod)) && !offered.some(isNewer);
    };
    for (const lease of offered.filter((it) => this.ageOf(it) > LIVE_FOR)) {
      if (isLive(lease)) {
        const body = { metadata: { annotations: { [LAPSED_ANNOTATION]: String(lease.spec?.renewTime) } } };
        await this.cache.client.patch(Lease, lease.metadata, body);
      } else if (this.ageOf(lease) > KEPT_FOR && !isNeeded(lease)) await this.delete(lease.metadata);
    }
  }

  /** One that stays is swept later. */
  private async delete(ref: ObjectRef): Promise<void> {
    await this.cache.client
      .delete(Lease, ref, { retries: 0, signal: AbortSignal.timeout(2000) })
      .catch(() => undefined);
  }
}
