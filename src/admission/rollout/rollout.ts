import { setTimeout as sleep } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import { hasCode, messageOf } from '../../api/errors.js';
import type { Kind } from '../../api/kind.js';
import type { KubeObject, Logger } from '../../api/types.js';
import { Cache, type View } from '../../kube/cache/cache.js';
import { isOvertaken, type KubeClient } from '../../kube/client/client.js';
import { ifUnchanged } from '../../kube/objects/compare.js';
import { SETTLE_MS } from '../certificates/material.js';
import { disown } from '../disown.js';
import { type Admission, crdNameOf, isServed } from '../hooks.js';
import { certificateKinds } from '../manifests.js';
import { matchOf } from '../matching/hook-match.js';
import { accountOf, CONVERTER_ANNOTATION, converterName, pathOf, PHASES, type Site } from '../names.js';
import { podName } from '../server/endpoints.js';
import { type Census, censusOf, type Limits, type Offer } from './census.js';
import { type Configuration, revisedEntries, withoutFailing } from './entries.js';
import { OfferLeases } from './offers.js';
import { type Crd, revisedVersions } from './versions.js';

const LOOK_MS = 250;
const MANAGER = 'troupe-rollout';
/** A member that has rejoined is a stranger until its offer has the new id. */
const DOUBT_MS = 400;
/** A replica that has left still answers on the connections that it has, and a node's routes follow the endpoints late. */
const CALM_MS = 3000;
/** Longer than most rollouts. */
const PATIENCE_MS = 600_000;

export interface RolloutNeeds {
  admission: Admission;
  site: Site;
  client: KubeClient;
  log: Logger;
  memberId(): string;
  /** Whether the API server needs a CA bundle to trust this replica's certificate. */
  needsBundle(): boolean;
}

/**
 * Keeps in force what every replica can serve, and no more. Each replica offers what it has, and all work out the same
 * from the offers. One that lacks something takes it out of force before it turns ready.
 */
export class Rollout {
  private readonly cache: Cache;
  private readonly leases: OfferLeases;
  private readonly views: View[];
  private readonly offer: Offer;
  private timer: NodeJS.Timeout | undefined;
  private work: Promise<unknown> = Promise.resolve();
  private looks = 0;
  private complaint = '';
  /** When the census last had no certain stranger, and when it last had a reason to add nothing. */
  private clearAt = performance.now();
  private unsettledAt = -Infinity;
  private completeAt = performance.now();
  private changedAt = -Infinity;
  /** The objects in which this replica has made sure that it owns no field. */
  private readonly disowned = new Set<Kind>();

  constructor(private readonly needs: RolloutNeeds) {
    const { admission, site, client, log } = needs;
    this.cache = new Cache(client, [], log);
    this.leases = new OfferLeases(this.cache, site);
    this.views = certificateKinds(admission, site).bundles.map((kind) => this.cache.view(kind));
    const webhooks = admission.hooks.flatMap((hook) =>
      PHASES.filter((phase) => hook.spec[phase]).map(
        (phase) => [pathOf(hook, phase), matchOf(hook, phase, site)] as const,
      ),
    );
    const versions = admission.installed.map((kind): [string, string[]] => [
      crdNameOf(kind),
      [kind.apiVersion.split('/')[1]!, ...Object.keys(kind.custom!.versions)],
    ]);
    this.offer = {
      pod: podName(),
      members: [],
      phase: 'starting',
      guest: false,
      webhooks: Object.fromEntries(webhooks),
      versions: Object.fromEntries(versions),
    };
  }

  /** Call before the replica registers as a member, or the others take it for a stranger. */
  async start(user: string): Promise<void> {
    const { admission, site } = this.needs;
    this.offer.guest = user !== accountOf(site) && !(site.webhookUrl && isServed(admission));
    this.timer = setInterval(() => this.lookSoon(), LOOK_MS).unref();
    void this.cache.start();
    for (const informer of this.cache.informers) informer.listeners.push(() => setImmediate(() => this.lookSoon()));
    await this.look();
  }

  /** Resolves when nothing is in force that this replica cannot serve. */
  async join(): Promise<void> {
    await Promise.all(this.cache.informers.map(({ settled }) => settled));
    for (let fault; this.timer && (fault = this.missingVersion()); await sleep(LOOK_MS)) this.complain(fault);
    await this.enter('joining');
    await sleep(Math.max(0, this.changedAt + SETTLE_MS - performance.now()));
  }

  /** Resolves when the API server has what follows from this phase. */
  async enter(phase: Offer['phase']): Promise<void> {
    if (this.offer.phase === 'leaving') return;
    this.offer.phase = phase;
    while (this.timer && !(await this.look())) await sleep(50);
  }

  async stop(): Promise<void> {
    clearInterval(this.timer);
    this.timer = undefined;
    this.cache.stop();
    // A renewal that is under way would bring the Lease back.
    await Promise.race([this.work, sleep(1000, undefined, { ref: false })]);
    await this.leases.leave();
  }

  /** `undefined` while this replica cannot tell. */
  limits(): Limits | undefined {
    const census = this.census();
    if (!census?.offers.length) return undefined;
    const now = performance.now();
    const mayAdd = census.isReachable && now - this.unsettledAt > CALM_MS;
    return { offers: census.offers, hasStranger: now - this.clearAt > DOUBT_MS, mayAdd };
  }

  /** Whether the Service leads to another replica that serves webhooks. */
  get hasDeputy(): boolean {
    return Boolean(this.census()?.servers.some((pod) => pod !== this.offer.pod));
  }

  private census(): Census | undefined {
    const sightings = this.leases.sightings();
    const census = sightings && censusOf(sightings);
    const now = performance.now();
    if (!census?.strangers.some(({ isCertain }) => isCertain)) this.clearAt = now;
    if (census?.strangers.length || (sightings?.endpoints && !census!.isReachable)) this.unsettledAt = now;
    return census;
  }

  private lookSoon(): void {
    // Even while a write hangs, so that a stranger is timed from when it appears.
    this.census();
    if (this.looks < 2) void this.look();
  }

  /** False if it must be tried again. Without the rights for it, a replica serves as the manifests say. */
  private look(): Promise<boolean> {
    this.looks++;
    const done = this.work.then(async () => {
      try {
        if (this.timer) await this.pass();
        return true;
      } catch (error) {
        if (isOvertaken(error)) return false;
        if (this.timer) this.complain(messageOf(error));
        return hasCode(error, 403, 404, 422);
      } finally {
        this.looks--;
      }
    });
    return (this.work = done);
  }

  private complain(problem: string): void {
    if (problem !== this.complaint) this.needs.log.warn(`the webhooks' rollout is held up: ${problem}`);
    this.complaint = problem;
  }

  private configurations(): { kind: Kind; object: Configuration }[] {
    return this.views
      .slice(0, PHASES.length)
      .flatMap((view) => view.objects().map((object) => ({ kind: view.kind, object })));
  }

  private crds(): { kind: Kind; object: Crd }[] {
    return this.views
      .slice(PHASES.length)
      .flatMap((view) => view.objects<Crd>().map((object) => ({ kind: view.kind, object })))
      .filter(({ object }) => object.metadata.annotations?.[CONVERTER_ANNOTATION] === converterName(this.needs.site));
  }

  /** A version in which objects are stored cannot be taken out of force. */
  private missingVersion(): string | undefined {
    for (const { metadata, status } of this.crds().map(({ object }) => object)) {
      const version = status?.storedVersions?.find((it) => !this.offer.versions[metadata.name]!.includes(it));
      if (version)
        return `${metadata.name} may have objects in ${version}, which this replica cannot convert; keep that version, or first run troupe migrate`;
    }
    return undefined;
  }

  private async pass(): Promise<void> {
    const { offer } = this;
    const { admission, memberId, needsBundle } = this.needs;
    const listens = isServed(admission);
    const configurations = this.configurations();
    const isEmptied =
      configurations.length === PHASES.length && configurations.every(({ object }) => !object.webhooks?.length);
    // The apply that empties them also takes the rights to watch them.
    if (!listens && isEmptied) return void this.stop();
    offer.members = [...new Set([...offer.members, memberId()])].slice(-3);
    if (!listens && !offer.guest && offer.phase === 'joining') {
      for (const { kind, object } of configurations) {
        const { webhooks, annotations, news } = withoutFailing(object);
        if (news.length) await this.write(kind, object, { '/webhooks': webhooks }, annotations, news);
      }
    }
    await this.leases.announce(offer);
    const limits = this.limits();
    if (!limits || offer.phase === 'starting') return;
    const waiting: string[] = [];
    for (const { kind, object } of this.configurations()) {
      const revised = revisedEntries(
        object,
        limits,
        ({ clientConfig }) => Boolean(clientConfig.caBundle) || !needsBundle(),
      );
      const { webhooks, annotations, news } = revised;
      waiting.push(...revised.waiting);
      const changes = isDeepStrictEqual(webhooks, object.webhooks ?? []) ? {} : { '/webhooks': webhooks };
      await this.write(kind, object, changes, annotations, news);
    }
    for (const { kind, object } of this.crds()) {
      const { versions, annotations, held } = revisedVersions(object, object, limits);
      waiting.push(...held.map((version) => `${version} of ${object.metadata.name}`));
      const changes = isDeepStrictEqual(versions, object.spec.versions) ? {} : { '/spec/versions': versions };
      await this.write(kind, object, changes, annotations, [
        `${object.metadata.name} has the versions ${versions.map(({ name }) => name).join(', ')}`,
      ]);
    }
    this.watchOver(waiting);
  }

  private watchOver(waiting: string[]): void {
    if (!waiting.length) this.completeAt = performance.now();
    if (performance.now() - this.completeAt < PATIENCE_MS) return;
    const stranger = this.census()?.strangers[0];
    const reason = stranger
      ? `${stranger.name} has not said what it serves; finish the rollout, and see that POD_NAME is set`
      : 'the replicas differ from each other or from the manifests; finish the rollout, and apply the manifests again';
    this.complain(`${waiting.join(', ')} cannot come into force: ${reason}`);
  }

  /** Leaves the fields without an owner, so that no apply conflicts with them. */
  private async write(
    kind: Kind,
    { metadata }: KubeObject,
    fields: object,
    annotations: object,
    news: string[],
  ): Promise<void> {
    const { client, log } = this.needs;
    const changes = Object.entries(fields) as [string, unknown][];
    if (!isDeepStrictEqual(annotations, metadata.annotations ?? {}))
      changes.push(['/metadata/annotations', annotations]);
    if (changes.length) {
      this.disowned.delete(kind);
      this.changedAt = performance.now();
      const operations = changes.map(([path, value]) => ({ op: 'add', path, value }));
      const query = { fieldManager: MANAGER };
      this.cache.observe(await client.patch(kind, metadata, ifUnchanged({ metadata }, operations), { query }));
      for (const line of news) log.info(line);
    }
    if (this.disowned.has(kind)) return;
    await disown(client, kind, metadata, MANAGER);
    this.disowned.add(kind);
  }
}
