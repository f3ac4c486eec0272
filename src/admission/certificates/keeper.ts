import { messageOf } from '../../api/errors.js';
import type { KubeObject, Logger } from '../../api/types.js';
import { Cache, type View } from '../../kube/cache/cache.js';
import { isOvertaken, type KubeClient } from '../../kube/client/client.js';
import { ifUnchanged } from '../../kube/objects/compare.js';
import { disown } from '../disown.js';
import type { Admission } from '../hooks.js';
import { certificateKinds } from '../manifests.js';
import { hostsOf, secretName, type Site } from '../names.js';
import { bundlePatch } from './bundles.js';
import {
  authoritiesOf,
  dataOf,
  hostsIn,
  type Material,
  materialOf,
  type Move,
  nextMove,
  type Pair,
  pruneAfter,
  ROTATE_ANNOTATION,
  serves,
  SETTLE_MS,
} from './material.js';

const LOOK_MS = 500;
const MANAGER = { fieldManager: 'troupe-certificates' };

interface Needs {
  admission: Admission;
  site: Site;
  lifetime: number;
  client: KubeClient;
  log: Logger;
  use(pair: Pair): void;
  /** The API server trusts what is served. Called once. */
  onTrusted(): void;
}

/**
 * Keeps the group's certificate in its Secret, its CA in the bundles, and this replica serving it. Every replica does
 * the same, and each write is conditional, so whoever is first decides and the others follow.
 */
export class CertificateKeeper {
  served: Pair | undefined;
  /** Apart from the controllers' cache, whose lists may wait for this very certificate. */
  private readonly cache: Cache;
  private readonly secret: View;
  private readonly bundles: View[];
  private timer: NodeJS.Timeout | undefined;
  private busy = false;
  private trusted = false;
  private complaint = '';
  /** The versions that were last found to need nothing, which spares parsing them twice a second. */
  private agreed = '';
  /** Of the Secret, as it was last read. `trustedAt` is when every bundle was first seen to have its CAs. */
  private seen:
    { version: string; material: Material; authorities: string[]; at: number; trustedAt?: number } | undefined;

  constructor(private readonly needs: Needs) {
    const { secret, bundles } = certificateKinds(needs.admission, needs.site);
    this.cache = new Cache(needs.client, [], needs.log);
    this.secret = this.cache.view(secret, { eager: true });
    this.bundles = bundles.map((kind) => this.cache.view(kind));
  }

  /** Those of the certificate that is served, and of the next. */
  get authorities(): readonly string[] {
    return this.seen?.authorities ?? [];
  }

  async start(): Promise<void> {
    this.timer = setInterval(() => void this.look(), LOOK_MS).unref();
    const started = this.cache.start();
    for (const informer of this.cache.informers) informer.listeners.push(() => setImmediate(() => void this.look()));
    await started;
    await this.look();
  }

  stop(): void {
    clearInterval(this.timer);
    this.timer = undefined;
    this.cache.stop();
  }

  private async look(): Promise<void> {
    if (this.busy || !this.timer || !this.cache.informers.every(({ synced, fault }) => synced || fault)) return;
    this.busy = true;
    try {
      await this.pass();
      this.complaint = '';
    } catch (error) {
      if (!isOvertaken(error) && this.complaint !== messageOf(error)) {
        this.complaint = messageOf(error);
        this.needs.log.warn(`the webhooks' certificate is not in order: ${this.complaint}`);
      }
    } finally {
      this.busy = false;
    }
  }

  private async pass(): Promise<void> {
    const { site, lifetime } = this.needs;
    const [secret] = this.secret.objects();
    const title = `Secret ${site.namespace}/${secretName(site)}`;
    if (!secret)
      throw new Error(`${title} does not exist${site.webhookCertSecret ? '' : '; apply the manifests again'}`);
    const seen = this.read(secret);
    const { material } = seen;
    if (material.current && !this.served) this.serve(material.current);
    const prunes = !material.next && performance.now() - seen.at > pruneAfter(lifetime);
    const agrees = await this.fillBundles(secret, seen.authorities, prunes);
    seen.trustedAt = agrees ? (seen.trustedAt ?? performance.now()) : undefined;
    const trustedFor = performance.now() - (seen.trustedAt ?? Infinity);
    if (material.current && trustedFor >= SETTLE_MS) this.serve(material.current);
    if (site.webhookCertSecret) {
      if (!material.current) throw new Error(`${title} has no tls.crt with its tls.key`);
    } else {
      const move = nextMove(material, hostsOf(site), { lifetime, now: Date.now(), trustedFor });
      if (move) return this.make(move, secret, material);
    }
    if (this.trusted || trustedFor < SETTLE_MS || !this.isFit(material)) return;
    this.trusted = true;
    this.needs.onTrusted();
  }

  private isFit({ current }: Material): boolean {
    const hosts = hostsOf(this.needs.site);
    // Someone else's certificate need only name the one host by which this replica is called.
    if (current && serves(current, hosts.slice(-1), Date.now())) return true;
    if (!this.needs.site.webhookCertSecret) return false;
    throw new Error(`it has expired, or does not name ${hosts.at(-1)}`);
  }

  private read(secret: KubeObject): NonNullable<typeof this.seen> {
    const version = secret.metadata.resourceVersion;
    if (this.seen?.version === version) return this.seen;
    const material = materialOf(secret);
    const authorities = authoritiesOf(material);
    const known = authorities.length > 0 && authorities.every((ca) => this.seen?.authorities.includes(ca));
    return (this.seen = {
      version,
      material,
      authorities,
      at: performance.now(),
      trustedAt: known ? this.seen!.trustedAt : undefined,
    });
  }

  private serve(pair: Pair): void {
    if (pair.cert === this.served?.cert) return;
    this.needs.use(pair);
    this.served = pair;
    this.needs.log.info('serving a certificate', { serial: pair.parsed.serialNumber, until: pair.parsed.validTo });
  }

  /** True if no bundle lacks a CA. */
  private async fillBundles(secret: KubeObject, authorities: string[], prunes: boolean): Promise<boolean> {
    const { client } = this.needs;
    const holders = this.bundles.flatMap((view) => view.objects().map((holder) => ({ kind: view.kind, holder })));
    const versions = [
      prunes,
      ...[secret, ...holders.map((it) => it.holder)].map((it) => it.metadata.resourceVersion),
    ].join();
    if (versions === this.agreed) return true;
    // Once only, or replicas with different URLs would undo each other's for ever.
    const registers = !this.agreed;
    let lacking = false;
    let written = false;
    for (const { kind, holder } of holders) {
      const operations = bundlePatch(holder, this.needs, authorities, { prunes, registers });
      if (!operations.length) {
        if (kind.kind === 'CustomResourceDefinition') await disown(client, kind, holder.metadata, MANAGER.fieldManager);
        continue;
      }
      written = true;
      lacking ||= bundlePatch(holder, this.needs, authorities, { registers }).length > 0;
      // Read after the bundle, the Secret knows of every CA that was in it.
      const present = prunes ? await client.get(this.secret.kind, secret.metadata) : secret;
      if (present?.metadata.resourceVersion !== secret.metadata.resourceVersion) return false;
      await client.patch(kind, holder.metadata, ifUnchanged(holder, operations), { query: MANAGER });
    }
    if (!written) this.agreed = versions;
    return !lacking;
  }

  private async make(move: Move, { metadata }: KubeObject, { current, next }: Material): Promise<void> {
    const { client, site, lifetime, log } = this.needs;
    // Replicas with different URLs would otherwise replace each other's certificate for ever.
    const hosts = [...new Set([...hostsOf(site), ...hostsIn(current), ...hostsIn(next)])];
    const pair = move === 'promote' ? next : await (await import('./issue.js')).issue(hosts, lifetime);
    const data = move === 'stage' ? dataOf('next', pair) : { ...dataOf('current', pair), ...dataOf('next', undefined) };
    const body = {
      metadata: { resourceVersion: metadata.resourceVersion, annotations: { [ROTATE_ANNOTATION]: null } },
      data,
    };
    this.cache.observe(await client.patch(this.secret.kind, metadata, body, { query: MANAGER }));
    log.info(move === 'promote' ? "changed to the webhooks' next certificate" : 'made a certificate for the webhooks');
  }
}
