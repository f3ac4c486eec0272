import { hasCode } from '../api/errors.js';
import type { Kind } from '../api/kind.js';
import type { KubeObject, Manifest } from '../api/types.js';
import { APPLY, type Gate, isAbsent, JSON_PATCH, MERGE_PATCH, type Request } from '../kube/client.js';
import { type Entry, managerOf, toEntry } from '../kube/entry.js';
import { collectionPath, keyOf, objectPath, titleOf } from '../kube/paths.js';
import { isSecret } from '../telemetry/redact.js';
import { Stale } from './outcome.js';
import type { Run } from './run.js';

interface Write extends Request {
  kind: Kind;
  target: Pick<Manifest, 'metadata'>;
  /** The object that was checked, if it exists. */
  before?: KubeObject | undefined;
  /** Ask what would happen. */
  trial?: boolean | undefined;
}

/** One run's writes. Each carries preconditions and passes the tenure's gate, and its result goes into the cache. */
export class Writes implements Gate {
  /** Whether anything has been written. */
  any = false;
  private readonly inFlight = new Set<Promise<unknown>>();
  private refusal: Error | undefined;

  constructor(private readonly run: Run) {}

  get headers(): Record<string, string> {
    return this.run.services.headersFor(this.run.actor.tenure!);
  }

  check(): void {
    if (this.refusal) throw this.refusal;
    this.run.actor.tenure!.check();
  }

  uncertain(): void {
    this.run.actor.tenure!.uncertain();
  }

  /** Sends nothing more, not even a retry. */
  close(reason: Error): void {
    this.refusal ??= reason;
  }

  async settled(): Promise<void> {
    while (this.inFlight.size) await Promise.allSettled(this.inFlight);
  }

  /** With `resourceVersion: "1"`, an apply creates what is absent and fails on what exists. */
  apply(kind: Kind, desired: Manifest, before: KubeObject | undefined, trial?: boolean): Promise<Entry> {
    const { uid, resourceVersion = '1' } = before?.metadata ?? {};
    const body = { ...desired, metadata: { ...desired.metadata, uid, resourceVersion } };
    const path = objectPath(kind, desired.metadata);
    return this.write({
      kind,
      target: desired,
      before,
      trial,
      method: 'PATCH',
      path,
      body,
      contentType: APPLY,
      query: { force: true },
    });
  }

  /** A name that the server generates makes a second attempt a second object, so there is none. */
  create(kind: Kind, body: Manifest, trial?: boolean): Promise<Entry> {
    const path = collectionPath(kind, body.metadata.namespace);
    return this.write({
      kind,
      target: body,
      trial,
      method: 'POST',
      path,
      body,
      retries: body.metadata.name ? undefined : 0,
    });
  }

  merge(
    kind: Kind,
    before: KubeObject,
    patch: { metadata?: unknown },
    options: { subresource?: string; trial?: boolean } = {},
  ): Promise<Entry> {
    const { uid, resourceVersion } = before.metadata;
    const body = { ...patch, metadata: { ...(patch.metadata as object), uid, resourceVersion } };
    const path = objectPath(kind, before.metadata) + (options.subresource ? `/${options.subresource}` : '');
    return this.write({
      kind,
      target: before,
      before,
      trial: options.trial,
      method: 'PATCH',
      path,
      body,
      contentType: MERGE_PATCH,
    });
  }

  /** JSON-patch `operations`, applied only to the version that was checked. */
  edit(kind: Kind, before: KubeObject, operations: object[]): Promise<Entry> {
    const body = [
      { op: 'test', path: '/metadata/resourceVersion', value: before.metadata.resourceVersion },
      ...operations,
    ];
    const path = objectPath(kind, before.metadata);
    return this.write({ kind, target: before, before, method: 'PATCH', path, body, contentType: JSON_PATCH });
  }

  async delete(kind: Kind, before: KubeObject): Promise<void> {
    const { services, reads } = this.run;
    const { uid, resourceVersion } = before.metadata;
    const body = { preconditions: { uid, resourceVersion }, propagationPolicy: 'Background' };
    const path = objectPath(kind, before.metadata);
    const reply = await this.send({ kind, target: before, before, method: 'DELETE', path, body });
    if (services.plan) return this.plan('delete', before);
    // An object with finalizers or a grace period stays for now.
    const { finalizers, deletionGracePeriodSeconds } = (reply?.metadata ?? {}) as {
      finalizers?: string[];
      deletionGracePeriodSeconds?: number;
    };
    const stays = reply && Boolean(finalizers?.length || deletionGracePeriodSeconds);
    reads.know(stays ? reply : before, !stays);
    if (stays) services.cache.observe(reply);
    else services.cache.forget(before);
  }

  plan(action: 'create' | 'change' | 'replace' | 'delete', before?: KubeObject, after?: KubeObject): void {
    const { services, actor, redactor } = this.run;
    services.plan!(actor, { action, before, after }, (value) => redactor.value(value));
  }

  /** A request that is gated and waited for, and nothing more. */
  request(request: Request): Promise<KubeObject> {
    const sent = this.run.services.cache.client.request({ ...request, gate: this });
    const done = (): unknown => this.inFlight.delete(sent);
    this.inFlight.add(sent);
    sent.then(done, done);
    return sent;
  }

  private async write(write: Write): Promise<Entry> {
    const { services, reads, redactor } = this.run;
    if (isSecret(write.kind)) redactor.noteSecret(write.body as object);
    const raw = (await this.send(write))!;
    const entry = toEntry(raw);
    if (write.trial) return entry;
    if (services.plan) this.plan(write.before ? 'change' : 'create', write.before, entry.object);
    else {
      reads.know(raw);
      services.cache.observe(raw, entry);
    }
    return entry;
  }

  /** `undefined` for a delete of what is already gone. */
  private async send(write: Write): Promise<KubeObject | undefined> {
    const { services, supervisor, log } = this.run;
    const { kind, target, before, method, trial, contentType } = write;
    const dryRun = trial || services.plan ? 'All' : undefined;
    const fieldManager = method === 'DELETE' ? undefined : managerOf(supervisor.blueprint.name);
    // A delete that has a body takes its options from there alone.
    const body = method === 'DELETE' && dryRun ? { ...(write.body as object), dryRun: [dryRun] } : write.body;
    try {
      const reply = await this.request({ ...write, body, query: { ...write.query, fieldManager, dryRun } });
      this.any ||= !dryRun;
      if (!dryRun && services.log.sink.enabled('debug')) log.debug(`${method} ${write.path}`);
      return reply;
    } catch (error) {
      if (method === 'DELETE' && isAbsent(error)) return undefined;
      services.refused(error);
      const overtaken =
        (hasCode(error, 409) && method !== 'POST') ||
        (before && isAbsent(error)) ||
        (hasCode(error, 422) && contentType === JSON_PATCH && !error.causes.length);
      if (!overtaken) throw error;
      await supervisor.viewOf(kind).find(target.metadata.namespace)?.refresh(keyOf(target.metadata));
      throw new Stale(`${titleOf(kind, target.metadata)} changed before it could be written`, { cause: error });
    }
  }
}
