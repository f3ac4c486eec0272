import { hasCode, messageOf } from '../../api/errors.js';
import type { ClusterInfo } from '../../bus/protocol.js';
import { callFor } from '../definition/origin.js';
import type { Topic } from '../read/tracking.js';
import { awaitingCluster, ClusterDown, ClusterRefusal, missingCluster } from './errors.js';
import { Link, type LinkNeeds } from './link.js';
import type { Route } from './ports.js';

const FIRST_RETRY_MS = 250;
/** In Lease durations: for how long a connection is kept that no actor uses. */
const IDLE = 3;

export interface MemberNeeds extends Omit<LinkNeeds, 'route' | 'onOverdue' | 'onSuspicion' | 'onLoss'> {
  /** Watched by the actors whose last run used the cluster, and by those whose last run could not. */
  users(): Topic | undefined;
  waiters(): Topic | undefined;
}

function causeOf(error: unknown): string {
  if (hasCode(error, 401)) return 'it does not accept the credentials in its Secret; run "troupe join" again';
  return messageOf(error);
}

/** One registered cluster on one replica. It is connected for as long as some actor uses it. */
export class Member {
  link: Link | undefined;
  /** The runs that are in the cluster, by their owners' ids. */
  readonly visitors = new Map<string, { enteredAt: number; freeSlot(): void }>();
  /** The owners whose runs were in it when a connection ended. A write of theirs may land late. */
  readonly cutOff = new Set<string>();
  private route: Route | ClusterRefusal | undefined;
  /** Why it cannot be used. It stands through later attempts, until one succeeds. */
  private problem: ClusterDown | undefined;
  /** Whether some actors have read from a cache that has been closed since. */
  private owesWake = false;
  private failures = 0;
  private readonly timers: Partial<Record<'retry' | 'alarm' | 'idle' | 'stragglers', NodeJS.Timeout>> = {};

  constructor(private readonly needs: MemberNeeds) {}

  get info(): ClusterInfo {
    const { name, waiters } = this.needs;
    const { problem } = this;
    const { fence } = this.link?.connected ?? {};
    const down = problem?.reason === 'ClusterRefused' ? 'refused' : 'unreachable';
    return {
      name,
      state: problem ? down : fence ? 'reachable' : this.link ? 'connecting' : 'unused',
      problem: problem?.cause as string | undefined,
      fence: fence?.state,
      fenceProblem: fence?.problem || undefined,
      waiting: waiters()?.audience ?? 0,
    };
  }

  /** Takes what its Secret says now. */
  follow(route: Route | ClusterRefusal): void {
    const said = (it: Member['route']): string | undefined => (it instanceof Error ? it.message : it?.fingerprint);
    if (said(route) === said(this.route)) return;
    this.route = route;
    this.disconnect(awaitingCluster(this.needs.name, 'has new credentials'));
    this.problem = undefined;
    this.failures = 0;
    if (route instanceof Error) this.lose(route);
    else if (this.needs.users()) this.connect();
  }

  /** Another cluster's Secret has changed, which may have been what stood in the way. */
  reconsider(): void {
    if (this.problem?.reason === 'ClusterRefused' && this.needs.users()) this.connect();
  }

  /** Connects, unless it has or is about to. */
  use(): void {
    this.cancel('idle');
    if (!this.timers.retry) this.connect();
  }

  /** Throws at once if waiting for the cluster would be in vain. */
  enter(): Link {
    this.use();
    if (this.problem) throw this.problem;
    if (this.link!.pulse.isSuspect) throw awaitingCluster(this.needs.name, 'is slow to answer');
    return this.link!;
  }

  /** The last actor has stopped using it. */
  release(): void {
    this.after('idle', this.needs.leaseDuration * IDLE, () => {
      this.disconnect(awaitingCluster(this.needs.name, 'was not in use'));
      this.owesWake = false;
      if (!(this.route instanceof Error)) this.problem = undefined;
    });
  }

  /** Its Secret has gone, or the replica stops. */
  remove(): void {
    this.disconnect(missingCluster(this.needs.name));
    this.cancel('idle');
    this.cancel('stragglers');
    this.route = undefined;
  }

  private connect(): void {
    const { route, needs } = this;
    if (this.link || !route || route instanceof Error) return;
    this.cancel('retry');
    const onOverdue = (sentAt: number): void => {
      for (const { enteredAt, freeSlot } of this.visitors.values()) if (enteredAt <= sentAt) freeSlot();
    };
    const onSuspicion = (isSuspect: boolean): void => {
      if (isSuspect) onOverdue(Infinity);
      else if (!this.problem) needs.waiters()?.touch(`the cluster ${needs.name} answers`);
    };
    const onLoss = (cause: unknown): void => this.lose(cause);
    // The connection outlives the run that first needs it.
    const link = callFor(undefined, () => new Link({ ...needs, route, onOverdue, onSuspicion, onLoss }));
    this.link = link;
    link.ready.then(
      () => link === this.link && this.connected(),
      () => undefined,
    );
  }

  private connected(): void {
    const { name, log, leaseDuration, users, waiters } = this.needs;
    log.info(this.problem ? 'the cluster can be used again' : 'connected to the cluster');
    this.problem = undefined;
    this.failures = 0;
    this.cancel('alarm');
    if (this.owesWake) users()?.touch(`the cluster ${name} is connected`);
    this.owesWake = false;
    this.after('stragglers', leaseDuration, () => {
      if (!this.link?.connected || !this.cutOff.size) return;
      this.cutOff.clear();
      waiters()?.touch(`the cluster ${name} has had time for unanswered writes`);
    });
  }

  private lose(error: unknown): void {
    const { name, log, leaseDuration, users } = this.needs;
    const isRefused = error instanceof ClusterRefusal;
    const cause = causeOf(error);
    const reason = isRefused ? 'ClusterRefused' : 'ClusterUnreachable';
    // The words of a failing connection may differ each time, so the first stand.
    if (this.problem?.reason !== reason || (isRefused && this.problem.cause !== cause)) {
      const message = `the cluster ${name} ${isRefused ? 'is refused' : 'is out of reach'}: ${cause}`;
      this.problem = new ClusterDown(message, { reason, cause });
      log.warn(message);
      // A short break changes the status of no object that is at rest.
      this.after('alarm', isRefused ? 0 : leaseDuration / 2, () => users()?.touch(message));
    }
    this.close(this.problem);
    this.owesWake = true;
    const wait = isRefused ? leaseDuration : Math.min(FIRST_RETRY_MS * 2 ** this.failures++, leaseDuration / 2);
    this.after('retry', wait, () => users() && this.connect());
  }

  private disconnect(reason: ClusterDown): void {
    this.owesWake ||= Boolean(this.link);
    this.close(reason);
    this.cancel('retry');
    this.cancel('alarm');
  }

  private close(reason: ClusterDown): void {
    if (this.link?.connected) for (const ownerId of this.visitors.keys()) this.cutOff.add(ownerId);
    this.link?.close(reason);
    this.link = undefined;
  }

  private after(name: keyof Member['timers'], milliseconds: number, work: () => unknown): void {
    this.cancel(name);
    const ring = (): void => {
      this.timers[name] = undefined;
      work();
    };
    this.timers[name] = callFor(undefined, () => setTimeout(ring, milliseconds).unref());
  }

  private cancel(name: keyof Member['timers']): void {
    clearTimeout(this.timers[name]);
    this.timers[name] = undefined;
  }
}
