/** The one place from which a driver's functions are called: in turn, within a time, traced and counted. */
import { channel } from 'node:diagnostics_channel';
import { messageOf, TerminalError } from '../../api/errors.js';
import type { DriverCall, FullDriver } from '../../api/external.js';
import type { Metrics } from '../../telemetry/metrics.js';
import { Redactor } from '../../telemetry/redact.js';
import type { Trace } from '../../telemetry/trace.js';
import { callFor, type Origin } from '../definition/origin.js';
import type { Service } from './service.js';

export type Verb = 'create' | 'find' | 'observe' | 'update' | 'delete' | 'list';

export const isWrite = (verb: Verb): boolean => verb === 'create' || verb === 'update' || verb === 'delete';

/** Each call that a run makes is published here, before it is sent and when it has ended. */
export const CALLS_CHANNEL = 'troupe.external';
const published = channel(CALLS_CHANNEL);

export interface CallEvent {
  kind: string;
  verb: Verb;
  moment: 'before' | 'after';
}

/** The data of a Secret. */
export interface Credentials {
  /** `namespace/name` */
  key: string;
  version: string;
  data: Readonly<Record<string, string>>;
}

/** The run for which a call is made. */
export interface Caller {
  origin: Origin;
  signal: AbortSignal;
  /** Takes a call, or the wait for its turn. Neither counts towards the run's timeout. */
  waitFor<T>(work: Promise<T>): Promise<T>;
  /** Throws once the run may not go on. */
  check(): void;
  /** Takes a call that changes something. The object does not run again until that has ended, however late. */
  track(call: Promise<unknown>): void;
}

export interface Reply<T> {
  value: T;
  /** When it was asked for, by `performance.now()`. */
  askedAt: number;
  /** What the driver marked so. */
  sensitive: readonly string[];
}

export interface CallsNeeds {
  driver: FullDriver;
  service: Service;
  setup: unknown;
  credentials: Credentials | undefined;
  metrics: Pick<Metrics, 'called'>;
  /** Set while traces are on. */
  traces?: { startPoll(name: string, redactor: Redactor): Trace } | undefined;
  /** The service has asked for a pause. */
  throttled(milliseconds: number, cause: string): void;
}

export function retryAfterOf(error: unknown): number | undefined {
  const { retryAfter } = Object(error) as { retryAfter?: unknown };
  return typeof retryAfter === 'number' && retryAfter >= 0 ? retryAfter : undefined;
}

/** Says what was tried. `fetch` gives the reason for its failure only as a cause. */
function explained(error: unknown, what: string, redactor: Redactor): Error {
  const { cause } = Object(error) as { cause?: unknown };
  const message = redactor.text(`cannot ${what}: ${messageOf(error)}${cause ? ` (${messageOf(cause)})` : ''}`);
  const retryAfter = retryAfterOf(error);
  if (error instanceof TerminalError && retryAfter === undefined)
    return new TerminalError(message, { reason: error.reason });
  return Object.assign(new Error(message), { retryAfter });
}

/** The calls of one driver, with one `setup` and one Secret. */
export class Calls {
  constructor(private readonly needs: CallsNeeds) {}

  /** For a run. `subject` names the thing in messages. */
  async forRun<T>(
    caller: Caller,
    verb: Verb,
    subject: string,
    work: (call: DriverCall) => T,
  ): Promise<Reply<Awaited<T>>> {
    const { driver, service } = this.needs;
    const { origin } = caller;
    await caller.waitFor(service.turn(caller.signal, true));
    caller.check();
    const begin = (call: DriverCall): Promise<Awaited<T>> => {
      published.publish({ kind: driver.name, verb, moment: 'before' } satisfies CallEvent);
      const working = callFor(origin, async () => work(call)).finally(() =>
        published.publish({ kind: driver.name, verb, moment: 'after' } satisfies CallEvent),
      );
      if (isWrite(verb)) caller.track(working);
      return working as Promise<Awaited<T>>;
    };
    const send = (): Promise<Reply<Awaited<T>>> => this.send(verb, subject, begin, caller.signal, origin.redactor);
    return caller.waitFor(origin.trace?.child(`${verb} ${driver.name}`, { 'troupe.thing': subject }, send) ?? send());
  }

  /** For a poll. */
  forPoll<T>(
    signal: AbortSignal,
    verb: Verb,
    subject: string,
    work: (call: DriverCall) => T,
  ): Promise<Reply<Awaited<T>>> {
    const { driver, service, traces } = this.needs;
    return service.inBackground(async () => {
      await service.turn(signal, false);
      const redactor = new Redactor([]);
      const begin = (call: DriverCall): Promise<Awaited<T>> => Promise.resolve(callFor(undefined, () => work(call)));
      const send = (): Promise<Reply<Awaited<T>>> => this.send(verb, subject, begin, signal, redactor);
      return traces?.startPoll(`${verb} ${driver.name}`, redactor).around({ 'troupe.thing': subject }, send) ?? send();
    });
  }

  /** Follows the driver's `watch` until it ends. It takes a turn, and has no time limit. */
  async watch(signal: AbortSignal, changed: (id: string) => void): Promise<void> {
    const { driver, service } = this.needs;
    const redactor = new Redactor([]);
    await service.turn(signal, false);
    try {
      for await (const id of driver.watch!(this.callWith(signal, redactor, []))) {
        if (signal.aborted) return;
        changed(id);
      }
    } catch (error) {
      throw this.failure(error, `watch ${driver.name}`, redactor);
    }
  }

  private callWith(signal: AbortSignal, redactor: Redactor, marked: string[]): DriverCall {
    const { setup, credentials: { data = {} } = {} } = this.needs;
    redactor.noteSecret({ stringData: data });
    const sensitive = (value: string): string => {
      redactor.noteValue(value);
      marked.push(value);
      return value;
    };
    return { signal, setup, credentials: data, sensitive };
  }

  private async send<T>(
    verb: Verb,
    subject: string,
    begin: (call: DriverCall) => Promise<T>,
    outer: AbortSignal,
    redactor: Redactor,
  ): Promise<Reply<T>> {
    const { driver, metrics } = this.needs;
    const ending = new AbortController();
    const cancel = (): void => ending.abort(outer.reason);
    const timer = setTimeout(
      () => ending.abort(new Error(`no answer in ${driver.timeout} ms`)),
      driver.timeout,
    ).unref();
    const askedAt = performance.now();
    const sensitive: string[] = [];
    outer.addEventListener('abort', cancel);
    try {
      const value = await new Promise<T>((resolve, reject) => {
        ending.signal.addEventListener('abort', () => reject(ending.signal.reason as Error));
        begin(this.callWith(ending.signal, redactor, sensitive)).then(resolve, reject);
      });
      metrics.called(driver.name, verb, 'success', performance.now() - askedAt);
      return { value, askedAt, sensitive };
    } catch (error) {
      outer.throwIfAborted();
      const result = retryAfterOf(error) === undefined ? 'error' : 'throttled';
      metrics.called(driver.name, verb, result, performance.now() - askedAt);
      throw this.failure(error, `${verb} ${subject}`, redactor);
    } finally {
      clearTimeout(timer);
      outer.removeEventListener('abort', cancel);
    }
  }

  private failure(error: unknown, what: string, redactor: Redactor): Error {
    const failure = explained(error, what, redactor);
    const retryAfter = retryAfterOf(failure);
    if (retryAfter) this.needs.throttled(retryAfter, failure.message);
    return failure;
  }
}
