import type { AnyActorRef } from 'xstate';
import type { Letter, Messages, Wait } from '../api/context.js';
import { TerminalError } from '../api/errors.js';
import { PAUSED_ANNOTATION } from '../api/identity.js';
import type { KubeObject, Logger } from '../api/types.js';
import { issuesOf } from '../bus/requests.js';
import { Redactor } from '../telemetry/redact.js';
import type { ObjectActor } from './actor.js';
import { Children } from './children.js';
import { runContext } from './context.js';
import { clip, Events } from './events.js';
import { isWait, READY, Timeout, type Verdict, verdictOf, waiting, worstOf } from './outcome.js';
import { runMachine } from './own-machine.js';
import { labelOnlyOwner } from './ownership.js';
import { Reads } from './reads.js';
import { Restarts } from './restarts.js';
import { Scope } from './scope.js';
import type { Services } from './services.js';
import type { Status } from './status.js';
import type { Supervisor } from './supervisor.js';
import { Writes } from './writes.js';

const MAX_MESSAGE_BYTES = 2048;
const GONE: Verdict = { next: 'gone', reason: 'Finalized', message: '' };
const PAUSED = waiting('Paused', `the annotation ${PAUSED_ANNOTATION} is "true"`);

export function isPaused(object: KubeObject | undefined): boolean {
  return object?.metadata.annotations?.[PAUSED_ANNOTATION] === 'true';
}

/** One pass of an actor through `syncing` and `restarting`, or through `finalizing`. Its stages never reject. */
export class Run {
  readonly supervisor: Supervisor;
  readonly services: Services;
  readonly startedAt = performance.now();
  readonly scope = new Scope();
  readonly redactor: Redactor;
  readonly log: Logger;
  readonly reads: Reads;
  readonly children = new Children(this);
  readonly events = new Events(this);
  readonly restarts: Restarts;
  readonly statusFields: Status = {};
  /** The objects that `ctx.patch` has changed, by uid, so that a second patch builds on the first. */
  readonly patched = new Map<string, KubeObject>();
  /** The messages that the controller has been shown. */
  inbox: Letter<Messages>[] = [];
  readonly writes = new Writes(this);
  requeueIn = Infinity;
  machine: AnyActorRef | undefined;
  private verdict = READY;
  private revoked: Error | undefined;
  private controllerDone: Promise<unknown> | undefined;
  /** Set after a timeout: the controller may still be going, and must find `writes` closed. */
  private reportWrites: Writes | undefined;
  private restarting: AbortController | undefined;

  constructor(
    readonly actor: ObjectActor,
    /** As this run last knew it. For the sweep of an owner that is gone, only its name. */
    public object: KubeObject,
  ) {
    const { supervisor, ref, key } = actor;
    this.supervisor = supervisor;
    this.services = supervisor.services;
    this.redactor = new Redactor([ref.name, ref.namespace]);
    this.log = supervisor.log.child({ object: key }, (value) => this.redactor.value(value));
    this.reads = new Reads(supervisor, actor, ref, this.redactor);
    this.restarts = new Restarts(this);
  }

  async sync(): Promise<Verdict> {
    const { spec } = this.supervisor.blueprint;
    const verdict = await this.limited(async () => {
      if (isPaused(this.object)) return PAUSED;
      let object = this.parsed(true);
      if (await this.addFinalizer()) object = this.parsed(true);
      const ctx = runContext(this);
      const wait = await this.call(() =>
        spec.machine ? runMachine(this, spec.machine, { object, ctx }) : spec.sync!(object, ctx),
      );
      if (wait) this.verdict = waiting(wait.reason, wait.message);
      if (!wait || wait.prune) await this.prune();
      const { titles } = this.restarts;
      if (!titles.length) return this.withErrors(this.verdict);
      return { next: 'restarting', reason: 'Restarting', message: clip(titles.join(', '), MAX_MESSAGE_BYTES) };
    });
    return verdict.next === 'restarting' ? verdict : this.conclude(verdict);
  }

  async restart(): Promise<Verdict> {
    this.restarting = new AbortController();
    const finish = (held: Verdict | undefined): Verdict => this.withErrors(held ?? this.verdict);
    return this.conclude(await this.restarts.carryOut(this.restarting.signal).then(finish, verdictOf));
  }

  async finalize(): Promise<Verdict> {
    const { spec, finalizer, for: kind } = this.supervisor.blueprint;
    const verdict = await this.limited(async () => {
      if (isPaused(this.object)) return PAUSED;
      if (!this.actor.uid) return this.sweep();
      if (!finalizer || !this.object.metadata.finalizers?.includes(finalizer)) return GONE;
      const wait = spec.finalize && (await this.call(() => spec.finalize!(this.parsed(false), runContext(this))));
      if (wait) return this.withErrors(waiting(wait.reason, wait.message));
      // Removing the finalizer cannot be undone.
      if (this.reads.topics.size) await this.reads.confirm();
      await this.removeLabelOnlyChildren();
      if (this.children.errors.length) return worstOf(this.children.errors);
      // The actor ends with the finalizer, and could send nothing after it.
      if (!this.services.plan) await this.events.send(this.writes, false);
      const latest = this.latest();
      const path = `/metadata/finalizers/${latest.metadata.finalizers?.indexOf(finalizer) ?? -1}`;
      await this.writes.edit(kind, latest, [
        { op: 'test', path, value: finalizer },
        { op: 'remove', path },
      ]);
      return GONE;
    });
    return this.conclude(verdict);
  }

  /** The object as the cache has it now. */
  latest(): KubeObject {
    const cached = this.supervisor.cached(this.actor.key);
    return cached?.metadata.uid === this.actor.uid ? cached : this.object;
  }

  notePatched(object: KubeObject): void {
    this.patched.set(object.metadata.uid, object);
    if (object.metadata.uid === this.actor.uid) this.object = object;
  }

  /** The actor has ended, so nothing more may be sent. */
  revoke(reason: Error): void {
    this.revoked = reason;
    this.scope.revoke(() => reason);
    this.writes.close(reason);
    this.reportWrites?.close(reason);
    this.reads.close();
    this.restarting?.abort(reason);
  }

  /** Resolves when nothing of this run is in flight. Only the controller knows when its outside calls have ended. */
  async ended(): Promise<void> {
    if (!this.supervisor.blueprint.fenced) await this.controllerDone;
    await this.reportWrites?.settled();
    await this.writes.settled();
  }

  /** An invalid object can still be finalized, as it is. */
  private parsed(strict: boolean): KubeObject {
    const parsed = this.supervisor.blueprint.for.custom?.schema.safeParse(this.reads.handOut(this.object));
    if (parsed?.error && strict) throw new TerminalError(issuesOf(parsed.error));
    return (parsed?.data as KubeObject | undefined) ?? this.reads.handOut(this.object);
  }

  private async call(controller: () => unknown): Promise<Wait | undefined> {
    // Nothing else stands between a replica that has lost its shard and a call to an outside service.
    this.scope.check();
    this.actor.tenure?.check();
    const done = Promise.resolve(controller()).finally(() => this.scope.settled());
    this.controllerDone = done.catch(() => undefined);
    const value = await done;
    // After a timeout, the controller's return must not lead on to pruning.
    this.scope.check();
    return isWait(value) ? value : undefined;
  }

  private async addFinalizer(): Promise<boolean> {
    const { finalizer, for: kind } = this.supervisor.blueprint;
    const { finalizers } = this.object.metadata;
    if (!finalizer || finalizers?.includes(finalizer)) return false;
    const add = finalizers
      ? { path: '/metadata/finalizers/-', value: finalizer }
      : { path: '/metadata/finalizers', value: [finalizer] };
    this.object = (await this.writes.edit(kind, this.object, [{ op: 'add', ...add }])).object;
    return true;
  }

  private async prune(): Promise<void> {
    const { children, reads } = this;
    if (!children.unnamed().length) return;
    // The controller caught a failed read, and may have taken it for an absence.
    if (reads.failure) return void children.errors.push(reads.failure);
    await reads.confirm();
    this.scope.check();
    await children.remove(children.unnamed());
  }

  /** Removes the children of an owner that was deleted without a finalizer, once the API server confirms that. */
  private async sweep(): Promise<Verdict> {
    const { ref, key } = this.actor;
    if (!(await this.supervisor.view.informerFor(ref.namespace).refresh(key))) await this.removeLabelOnlyChildren();
    return this.withErrors(GONE);
  }

  private removeLabelOnlyChildren(): Promise<void> {
    this.scope.check();
    return this.children.remove(
      this.supervisor.childrenOf(this.actor.ownerId).filter(([, child]) => labelOnlyOwner(child)),
    );
  }

  private withErrors(verdict: Verdict): Verdict {
    const worst = this.children.errors.length ? worstOf(this.children.errors) : verdict;
    return verdict.next === 'waiting' && worst.next === 'waiting' ? verdict : worst;
  }

  /** Gives `work` the controller's timeout, and revokes its `ctx` afterwards. */
  private limited(work: () => Promise<Verdict>): Promise<Verdict> {
    const { timeout = 60_000 } = this.supervisor.blueprint.spec;
    return new Promise((resolve) => {
      const timer = setTimeout(() => {
        const error = new Timeout(`the run took more than ${timeout} ms`);
        this.scope.revoke(() => error);
        // What the controller began must stop, but the status still has to say what happened.
        this.writes.close(error);
        this.reportWrites = new Writes(this);
        resolve(verdictOf(error));
      }, timeout).unref();
      void work()
        .catch(verdictOf)
        .then((verdict) => {
          clearTimeout(timer);
          this.scope.revoke();
          resolve(verdict);
        });
    });
  }

  private async conclude(given: Verdict): Promise<Verdict> {
    const { blueprint, statusWriter } = this.supervisor;
    const verdict = this.cleaned(given);
    const writable = blueprint.sharded && this.actor.uid && !this.services.plan;
    if (!writable || verdict.stale || this.revoked) return verdict;
    const writes = this.reportWrites ?? this.writes;
    if (verdict.stalled) this.events.add('Warning', verdict.reason, verdict.message);
    const status = verdict.next === 'gone' ? undefined : statusWriter?.wanted(this, verdict);
    const settledBefore = this.actor.cause.type === 'takeover' && statusWriter && !status && !this.writes.any;
    try {
      await this.events.send(writes, Boolean(settledBefore));
      if (status) await statusWriter!.write(this, writes, status);
      return verdict;
    } catch (error) {
      return verdict.next === 'backoff' ? verdict : this.cleaned(verdictOf(error));
    }
  }

  private cleaned(verdict: Verdict): Verdict {
    if (verdict === READY) return verdict;
    const [reason, message] = [verdict.reason, verdict.message].map((text) => this.redactor.text(String(text)));
    return { ...verdict, reason: clip(reason!, 128), message: clip(message!, MAX_MESSAGE_BYTES) };
  }
}
