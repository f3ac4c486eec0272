import { hasCode, type TerminalError } from '../../api/errors.js';
import type { Reply } from '../../kube/http/transport.js';

/** A request that is unanswered for this long is overdue. If no other is answered either, that leads to a probe. */
const SILENCE_MS = 250;
/** A probe that is unanswered for this long ends the connection. */
const PROBE_MS = 5000;
/** In times that the last probe took: when one that is unanswered makes the cluster a suspect. */
const SLOW = 4;
/** A cluster with so many overdue requests is a suspect too, until half of them have ended. */
const MAX_OVERDUE = 64;

interface Needs {
  probe(): Promise<unknown>;
  /** The milliseconds between probes while nothing is amiss. */
  interval: number;
  onOverdue(sentAt: number): void;
  /** The cluster may be out of reach, or has answered again. */
  onSuspicion(isSuspect: boolean): void;
  onLoss(cause: unknown): void;
}

/** Tells whether a cluster answers, from the requests that go to it and from probes. */
export class Pulse {
  isSuspect = false;
  private readonly signs = { slowProbe: false, crowd: false };
  private unanswered = 0;
  private overdue = 0;
  private lastProbeMs = 0;
  private probing: Promise<void> | undefined;
  private silence: NodeJS.Timeout | undefined;
  private routine: NodeJS.Timeout | undefined;
  private readonly rejections = new Set<(error: TerminalError) => void>();
  private stoppedBy: TerminalError | undefined;

  constructor(private readonly needs: Needs) {}

  /** Stands around each request. Once stopped, it ends them all with the reason for that. */
  readonly around = async (send: () => Promise<Reply>, isWatch: boolean): Promise<Reply> => {
    const ended = isWatch ? undefined : this.time();
    try {
      const reply = await this.unlessStopped(send);
      if (reply.status >= 500 || reply.status === 401) void this.probe();
      this.note('slowProbe', false);
      return reply;
    } catch (error) {
      void this.probe();
      throw error;
    } finally {
      ended?.();
    }
  };

  unlessStopped<T>(work: () => Promise<T>): Promise<T> {
    if (this.stoppedBy) return Promise.reject(this.stoppedBy);
    return new Promise((resolve, reject) => {
      this.rejections.add(reject);
      void work()
        .then(resolve, reject)
        .finally(() => this.rejections.delete(reject));
    });
  }

  /** Resolves when the cluster has answered or is lost. */
  probe(): Promise<void> {
    if (this.stoppedBy) return Promise.resolve();
    return (this.probing ??= Promise.resolve()
      .then(() => this.ask())
      .finally(() => (this.probing = undefined)));
  }

  stop(reason: TerminalError): void {
    this.stoppedBy ??= reason;
    clearTimeout(this.silence);
    clearTimeout(this.routine);
    for (const reject of this.rejections) reject(reason);
  }

  /** Call the result when the request has ended. */
  private time(): () => void {
    const sentAt = performance.now();
    let isOverdue = false;
    const timer = setTimeout(() => {
      isOverdue = true;
      if (++this.overdue >= MAX_OVERDUE) this.note('crowd', true);
      this.needs.onOverdue(sentAt);
    }, SILENCE_MS).unref();
    if (!this.unanswered++) this.listen();
    return () => {
      clearTimeout(timer);
      this.unanswered--;
      this.listen();
      if (isOverdue && --this.overdue <= MAX_OVERDUE / 2) this.note('crowd', false);
    };
  }

  private listen(): void {
    clearTimeout(this.silence);
    if (this.unanswered && !this.stoppedBy) this.silence = setTimeout(() => void this.probe(), SILENCE_MS).unref();
  }

  private async ask(): Promise<void> {
    const { probe, interval, onLoss } = this.needs;
    const askedAt = performance.now();
    const lose = (cause: unknown): unknown => this.stoppedBy ?? onLoss(cause);
    const timers = [
      setTimeout(() => this.note('slowProbe', true), Math.max(SILENCE_MS, this.lastProbeMs * SLOW)),
      setTimeout(() => lose(new Error(`it has not answered for ${PROBE_MS / 1000} s`)), PROBE_MS),
    ];
    clearTimeout(this.routine);
    // A server that turns a request away for its load has answered.
    await this.unlessStopped(probe).catch((error: unknown) => hasCode(error, 429) || lose(error));
    timers.forEach(clearTimeout);
    this.lastProbeMs = Math.min(performance.now() - askedAt, PROBE_MS / SLOW / 2);
    if (!this.stoppedBy) this.routine = setTimeout(() => void this.probe(), interval).unref();
  }

  private note(sign: keyof Pulse['signs'], isShown: boolean): void {
    this.signs[sign] = isShown;
    const isSuspect = this.signs.slowProbe || this.signs.crowd;
    if (isSuspect === this.isSuspect || this.stoppedBy) return;
    this.isSuspect = isSuspect;
    this.needs.onSuspicion(isSuspect);
  }
}
