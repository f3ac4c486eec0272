import { Timeout } from '../../../api/errors.js';
import type { Kind } from '../../../api/kind.js';
import { parsedForm } from '../../../api/resources/parsed.js';
import type { KubeObject } from '../../../api/types.js';
import { frozen } from '../../../kube/cache/entry.js';
import { isSecret } from '../../../telemetry/redact.js';
import { breathe } from '../../time/breathe.js';
import { InFlight } from '../../time/in-flight.js';
import { Lifetime } from '../../time/lifetime.js';
import { callFor, type Origin } from '../../definition/origin.js';
import { CallLog, lateUseOf, type Trouble } from './call-log.js';

/** A loop of calls that the cache answers would never let a timer fire, not even the one for its own timeout. */
const CALLS_PER_BREATH = 256;

/** The door between a controller's code and the runtime, which is open for as long as its `ctx` works. */
export class Scope {
  readonly lifetime = new Lifetime();
  /** A call that the controller does not await is still waited for. */
  private readonly inFlight = new InFlight();
  private readonly calls = new CallLog();
  private count = 0;
  private onLateUse: ((error: Error) => void) | undefined;

  constructor(readonly origin: Origin) {}

  /** Give a listener while the controller's last call counts as done. It hears of each use of `ctx` from then on. */
  hearLateUse(listener: ((error: Error) => void) | undefined): void {
    this.onLateUse = listener;
  }

  /** For a method of `ctx` that returns at once. Throws if the run has ended. */
  use(method: string): void {
    this.noteUse(method);
    this.lifetime.check();
  }

  /** Does `work` for the controller. */
  call<T>(method: string, work: () => Promise<T>): Promise<T> {
    this.noteUse(method);
    const checked = async (): Promise<T> => {
      if (++this.count % CALLS_PER_BREATH === 0) await breathe();
      this.lifetime.check();
      return work();
    };
    return this.calls.watch(method, this.inFlight.add(callFor(undefined, checked)));
  }

  /** Calls a handler and then closes. Rejects with `complaint` after `timeout`, even if the handler goes on. */
  async within<T>(timeout: number, complaint: string, handler: () => Promise<T>): Promise<T> {
    const timer = setTimeout(() => this.close(new Timeout(complaint)), timeout);
    try {
      return await new Promise((resolve, reject) => {
        this.lifetime.onEnd(reject);
        callFor(this.origin, handler).then(resolve, reject);
      });
    } finally {
      clearTimeout(timer);
      this.close();
    }
  }

  /** Call as soon as the controller has returned. It waits for the calls that are still under way. */
  review(): Promise<Trouble> {
    return this.calls.review(() => (this.inFlight.any ? this.inFlight.settled() : undefined));
  }

  /** Notes an object's secret values, and freezes it. */
  share(object: KubeObject): KubeObject {
    if (isSecret(object)) this.origin.redactor.noteSecret(object);
    return frozen(object);
  }

  /** The same, in the form that its kind's type promises. */
  handOut(kind: Kind, object: KubeObject): KubeObject {
    this.share(object);
    return kind.custom ? frozen(callFor(this.origin, () => parsedForm(kind, object))) : object;
  }

  close(reason?: Error): void {
    // The controller may be listening for the signal.
    callFor(this.origin, () => this.lifetime.end(reason));
  }

  private noteUse(method: string): void {
    const error = this.onLateUse && lateUseOf(method);
    if (error) this.onLateUse!(error);
  }
}
