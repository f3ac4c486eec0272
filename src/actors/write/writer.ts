import { type ApiError, hasCode, Stale, TerminalError } from '../../api/errors.js';
import type { Kind } from '../../api/kind.js';
import type { Subresource } from '../../api/subresource.js';
import type { KubeObject, Manifest } from '../../api/types.js';
import type { Cache } from '../../kube/cache/cache.js';
import { type Gate, isAbsent, JSON_PATCH, type Request } from '../../kube/client/client.js';
import { type Entry, managerOf, namesUncached, toEntry, type Stub } from '../../kube/cache/entry.js';
import { type FieldSet, type Managed, managersOf } from '../../kube/objects/field-sets.js';
import { parseJson } from '../../kube/objects/json.js';
import { asIfApplied } from '../../kube/objects/outline.js';
import { placed, titleOf } from '../../kube/objects/paths.js';
import { type Heard, newsIn, type Wake } from '../../machines/wake.js';
import { isSecret } from '../../telemetry/redact.js';
import type { Written } from '../loops/write-loops.js';
import type { Change, ReportWriter, Writer } from '../ports.js';
import { same } from '../../kube/objects/compare.js';
import { withoutGiven } from '../../kube/objects/manifest-fields.js';
import { InFlight } from '../time/in-flight.js';
import type { Lifetime } from '../time/lifetime.js';
import type { Origin } from '../definition/origin.js';
import { deletionOf, versionOf } from '../read/tracking.js';
import { Guard } from './guard.js';
import type { CacheReader } from '../read/reader.js';
import { checkReplacement } from './replacement.js';
import { type Reporting, reportWriter } from './reports.js';
import {
  addingFinalizer,
  applying,
  calling,
  changing,
  creating,
  deleting,
  merging,
  removingFinalizers,
  type Write,
} from './requests.js';

/** What differs between the clusters that one run writes to. */
export interface Destination {
  cache: Pick<Cache, 'client' | 'observe' | 'forget'>;
  /** The tenure's. Unset for a controller that runs on every replica, which cannot write. */
  gate: Gate | undefined;
  /** The controller's. */
  identity: string;
  reader: Pick<CacheReader, 'refresh' | 'holdsWhole'>;
  /** Unset at home. */
  cluster?: string;
}

/** What all the writers of one run share. */
export class Ledger {
  readonly log: Written[] = [];
  readonly versions = new Set<string>();
  readonly requests = new InFlight();
  stoppedBy: Error | undefined;
}

export interface WriterNeeds extends Destination {
  lifetime: Lifetime;
  origin: Origin;
  /** All of the run's reads. */
  reads: Pick<CacheReader, 'failure' | 'lagging' | 'rereadAll'>;
  /** The wakes since the run began. */
  heard(): Heard | undefined;
  restartTurn(signal: AbortSignal): Promise<void>;
  reporting: Reporting;
}

/** Whether the controller's decisions rest on what it reports. */
function isDecisive({ cause: { type }, onlyEvents }: Wake): boolean {
  return type === 'dependency' || (type === 'changed' && !onlyEvents) || type === 'deleted';
}

/** An object with finalizers or a grace period stays for now. */
function staysAfterDelete(reply: KubeObject): boolean {
  const metadata = reply.metadata as { finalizers?: string[]; deletionGracePeriodSeconds?: number } | undefined;
  return Boolean(metadata?.finalizers?.length || metadata?.deletionGracePeriodSeconds);
}

function verbOf({ request, before, part }: Write, hasChanged: boolean): string {
  if (request.method === 'POST' && before) return `create ${request.path.split('/').at(-1)} for`;
  if (request.method === 'DELETE') return 'delete';
  if (!hasChanged) return '';
  return before ? (part === 'status' ? 'update the status of' : 'update') : 'create';
}

/** Such as `rules, by "clusterrole-aggregation-controller"`. */
function rivalsIn({ causes }: ApiError): string[] {
  return causes
    .filter(({ reason }) => reason === 'FieldManagerConflict')
    .map(({ field = '', message = '' }) => `${field.slice(1)}, by ${/".*?"/.exec(message)?.[0] ?? message}`);
}

/** Writes to the API server, and shows each result to the cache. */
export class ClusterWriter implements Writer {
  readonly log: Written[];
  readonly versions: Set<string>;
  private readonly requests: InFlight;
  protected readonly guard: Guard;
  private reporter: ReportWriter | undefined;

  constructor(
    protected readonly needs: WriterNeeds,
    protected readonly ledger = new Ledger(),
  ) {
    ({ log: this.log, versions: this.versions, requests: this.requests } = ledger);
    this.guard = new Guard(needs.reads, () => this.outdatedBy(), this.requests);
  }

  /** The same run's writer in a member cluster. */
  within(destination: Destination): ClusterWriter {
    return new ClusterWriter({ ...this.needs, ...destination }, this.ledger);
  }

  get reports(): ReportWriter | undefined {
    if (!this.needs.gate) return undefined;
    return (this.reporter ??= reportWriter(this.needs.reporting, {
      write: (write) => this.guarded(write),
      trial: (write) => this.trial(write),
      request: (request) => this.requests.add(this.request(request, true)),
    }));
  }

  apply(kind: Kind, desired: Manifest, before: Entry | undefined, contested = false): Promise<Entry> {
    const write = applying(kind, desired, before, this.manager);
    return contested ? this.rivalsOf(write).then((rivals) => this.guarded({ ...write, rivals })) : this.guarded(write);
  }

  tryApply(kind: Kind, desired: Manifest, before: Entry | undefined): Promise<Entry> {
    return this.trial(applying(kind, desired, before, this.manager));
  }

  async prepareToApply(kind: Kind, desired: Manifest, before: KubeObject): Promise<Entry> {
    // Should this be another version, the patch fails.
    const live = (await this.needs.cache.client.get(kind, before.metadata)) ?? before;
    const [own, ...others] = asIfApplied(managersOf(live), this.manager);
    const trimmed = await this.withoutDefaults(own, kind, desired, live);
    const patch = this.alongWithManagers?.(live, desired, trimmed.fieldsV1);
    return this.merge(kind, before, {
      ...patch,
      metadata: { ...patch?.metadata, managedFields: [trimmed, ...others] },
    });
  }

  async tryEdit(kind: Kind, before: KubeObject, operations: object[]): Promise<KubeObject> {
    return (await this.send(changing(kind, before, { type: 'json', operations }), true))!;
  }

  create(kind: Kind, manifest: Manifest): Promise<Entry> {
    return this.guarded(creating(kind, manifest));
  }

  merge(kind: Kind, before: Stub, patch: object): Promise<Entry> {
    return this.guarded(merging(kind, before, patch));
  }

  async change(kind: Kind, before: KubeObject, change: Change, sure = false): Promise<KubeObject> {
    const write = changing(kind, before, change);
    const idle =
      !sure &&
      (await this.changesNothing(write, before).catch(async (error: unknown) => {
        if (change.type !== 'json' || !(error instanceof Stale)) throw error;
        // The server refuses a path that is not there just as it does the test of the version.
        const live = await this.needs.cache.client.get(kind, before.metadata);
        if (live?.metadata.resourceVersion !== before.metadata.resourceVersion) throw error;
        throw new TerminalError(
          `the JSON patch does not fit ${titleOf(kind, before.metadata)}: a path is missing, or a test failed`,
        );
      }));
    return idle ? before : (await this.guarded(write)).object;
  }

  async call(
    ...[subresource, object, body, { destroys = false, tryFirst } = {}]: Parameters<Writer['call']>
  ): Promise<unknown> {
    const write = calling(subresource, object, body);
    if (subresource.verb === 'get') {
      const { cache, lifetime } = this.needs;
      const text = await cache.client.text({
        path: write.request.path,
        query: body as Request['query'],
        signal: lifetime.signal,
      });
      return subresource.text ? text : parseJson(text);
    }
    if (tryFirst) return (await this.changesNothing(write, object)) ? object : (await this.guarded(write)).object;
    await this.beforeEffect({ destroys });
    return this.requests.add(this.commitCall(write, subresource, object));
  }

  addFinalizer(kind: Kind, before: KubeObject, finalizer: string): Promise<Entry> {
    return this.guarded(addingFinalizer(kind, before, finalizer));
  }

  async removeFinalizers(kind: Kind, before: KubeObject, finalizers: readonly string[]): Promise<Entry> {
    await this.guard.beforeDestroying();
    return this.requests.add(this.commit(removingFinalizers(kind, before, finalizers)));
  }

  async delete(kind: Kind, before: Stub): Promise<void> {
    await this.guard.beforeDestroying();
    await this.requests.add(this.commitDelete(deleting(kind, before), before));
  }

  async replace(kind: Kind, desired: Manifest, before: Entry): Promise<Entry> {
    await this.checkReplacement(kind, desired, before.object);
    await this.delete(kind, before.object);
    return this.apply(kind, desired, undefined);
  }

  async beforeEffect({ destroys }: { destroys: boolean }): Promise<void> {
    await (destroys ? this.guard.beforeDestroying() : this.guard.beforeWriting());
  }

  restartTurn(): Promise<void> {
    return this.needs.restartTurn(this.needs.lifetime.signal);
  }

  outdatedBy(): Wake | undefined {
    return newsIn(this.needs.heard(), this.versions, isDecisive);
  }

  stop(reason: Error): void {
    this.ledger.stoppedBy ??= reason;
  }

  inFlight(): Promise<void> | undefined {
    return this.requests.any ? this.requests.settled() : undefined;
  }

  private get manager(): string {
    return managerOf(this.needs.identity);
  }

  /** What else the patch that rewrites a child's managers is to change. */
  protected alongWithManagers?(live: KubeObject, desired: Manifest, own: FieldSet): { metadata?: object };

  protected checkReplacement(kind: Kind, desired: Manifest, old: KubeObject): Promise<void> {
    return checkReplacement(desired, old, (manifest) => this.trial(creating(kind, manifest)));
  }

  protected async commit(write: Write): Promise<Entry> {
    const reply = (await this.send(write, false))!;
    const entry = toEntry(reply);
    this.record(write, reply);
    this.needs.cache.observe(reply, entry);
    return entry;
  }

  /** The reply is some other kind, so an object that has changed is read again for the cache. */
  protected async commitCall(write: Write, { kind, verb }: Subresource, object: KubeObject): Promise<unknown> {
    const reply = (await this.send(write, false))!;
    if (verb === 'create') this.record({ ...write, before: object }, object);
    else
      this.record(write, {
        ...object,
        metadata: { ...object.metadata, resourceVersion: reply.metadata.resourceVersion },
      });
    if (verb !== 'create') await this.needs.reader.refresh(kind, object.metadata);
    return reply;
  }

  protected async commitDelete(write: Write, before: Stub): Promise<void> {
    const reply = await this.send(write, false);
    const stays = reply && staysAfterDelete(reply);
    this.record(write, stays ? reply : undefined);
    if (stays) this.needs.cache.observe(reply);
    else this.needs.cache.forget(before);
  }

  /** `undefined` for a delete of what is already gone. */
  protected async send(write: Write, isTrial: boolean): Promise<KubeObject | undefined> {
    const { origin, reader } = this.needs;
    const { kind, target, before, request } = write;
    const { method, contentType } = request;
    const dryRun = isTrial ? 'All' : undefined;
    const fieldManager = method === 'DELETE' ? undefined : (write.manager ?? this.manager);
    // A delete that has a body takes its options from there alone.
    const body = method === 'DELETE' && dryRun ? { ...request.body, dryRun: [dryRun] } : request.body;
    if (isSecret(kind)) origin.redactor.noteSecret(body);
    try {
      return await this.request(
        { ...request, body, query: { ...request.query, fieldManager, dryRun } },
        write.part === 'status' && contentType !== JSON_PATCH,
      );
    } catch (error) {
      if (method === 'DELETE' && isAbsent(error)) return undefined;
      const overtaken =
        (hasCode(error, 409) && (method !== 'POST' || write.isChild) && !rivalsIn(error).length) ||
        (before && isAbsent(error)) ||
        (hasCode(error, 422) && contentType === JSON_PATCH && !error.causes.length);
      if (!overtaken) throw error;
      await reader.refresh(kind, target);
      throw new Stale(`${titleOf(kind, target)} changed before it could be written`, { cause: error });
    }
  }

  private async guarded(write: Write): Promise<Entry> {
    const confirming = this.guard.beforeWriting();
    if (confirming) await confirming;
    return this.requests.add(this.commit(write));
  }

  /**
   * A create claims the defaults before admission has changed them, so an apply that removed those would undo what a
   * webhook gives only to new objects. A dry run of a second create shows what a new object would be given.
   */
  private async withoutDefaults(own: Managed, kind: Kind, desired: Manifest, live: KubeObject): Promise<Managed> {
    const trimmed = (fresh: unknown): Managed => ({
      ...own,
      fieldsV1: withoutGiven(own.fieldsV1, desired, live, fresh),
    });
    if (same(trimmed(live), own)) return own;
    const metadata = { ...desired.metadata, name: `troupe-${live.metadata.uid.slice(-12)}` };
    try {
      return trimmed(await this.send(creating(kind, { ...desired, metadata }), true));
    } catch (error) {
      if (!hasCode(error, 400, 403, 409, 422)) throw error;
      return own;
    }
  }

  /** An apply without force is refused with each field that another manager holds. */
  private async rivalsOf(write: Write): Promise<string[]> {
    try {
      await this.trial({ ...write, request: { ...write.request, query: undefined } });
      return [];
    } catch (error) {
      if (!hasCode(error, 409)) throw error;
      return rivalsIn(error);
    }
  }

  private async changesNothing(write: Write, before: KubeObject): Promise<boolean> {
    const contentOf = (object: KubeObject): object => ({
      ...object,
      metadata: { ...object.metadata, managedFields: undefined },
    });
    const { kind, target, request } = write;
    const tried = (await this.send(write, true))!;
    // What the cache hands out is frozen. Anything else may be the controller's own copy, with changes.
    if (this.needs.reader.holdsWhole(kind) && Object.isFrozen(before) && !namesUncached(request.body))
      return same(contentOf(toEntry(tried).object), contentOf(before));
    const live = await this.needs.cache.client.get(kind, target);
    return live !== undefined && same(contentOf(tried), contentOf(live));
  }

  private async trial(write: Write): Promise<Entry> {
    return toEntry((await this.send(write, true))!);
  }

  private request(request: Request, isReport: boolean): Promise<KubeObject> {
    const { cache, gate, lifetime, origin } = this.needs;
    const check = (): void => {
      if (this.ledger.stoppedBy && !isReport) throw this.ledger.stoppedBy;
      lifetime.check();
      gate!.check();
    };
    return cache.client.request({
      ...request,
      gate: { ...gate!, check },
      redact: (text) => origin.redactor.text(text),
    });
  }

  /** `after` is unset if the object is gone. */
  private record(write: Write, after: KubeObject | undefined): void {
    const { kind, target, before, content, part, rivals, request } = write;
    const from = before?.metadata.resourceVersion;
    const to = after?.metadata.resourceVersion;
    // A write that changed nothing is answered with someone else's version, whose arrival is still news.
    if (from !== to) {
      const version = after ? versionOf(after) : deletionOf(before!);
      this.versions.add(version);
      this.needs.origin.trace?.onWrite?.(version);
    }
    const { origin, cluster } = this.needs;
    const subject = placed(titleOf(kind, after?.metadata ?? target), cluster);
    this.log.push({ subject, verb: verbOf(write, from !== to), part, content, rivals, from, to });
    origin.log.debug(placed(`${request.method} ${request.path}`, cluster));
  }
}
