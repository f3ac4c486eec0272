import { type Attributes, type SpanContext, SpanKind, type Tracer } from '@opentelemetry/api';
import type { KubeObject } from '../../api/types.js';
import { storedOf } from '../../chart/stored.js';
import { titleOf } from '../../kube/objects/paths.js';
import type { Result } from '../../machines/object-context.js';
import type { Wake } from '../../machines/wake.js';
import type { Author, Authors } from '../../telemetry/authors.js';
import type { Redactor } from '../../telemetry/redact.js';
import { contextOfTraceparent, parseTraceparent, Trace } from '../../telemetry/trace.js';
import type { ObjectActor } from '../object/actor.js';
import { versionOf } from '../read/tracking.js';

/** The SDK keeps no more by default. */
const MAX_LINKS = 128;
/** A watch can show a write before its author has said so, so a span that lacks a link waits for this long. */
const GRACE_MS = 1000;

interface Needs {
  tracer: Tracer;
  authors: Authors;
  /** Tells the other replicas. */
  announce(version: string, run: SpanContext): void;
}

/** By the version that was written. */
type Causes = Map<string, { author: Author; detail: string }>;

/** What is told of a run while it lasts. */
export interface RunTrace {
  trace: Trace;
  entered(state: string): void;
  end(result: Result): void;
}

/** Gives each run a span, linked to the runs whose writes and messages it is the first to see. */
export class Traces {
  private readonly causes = new WeakMap<ObjectActor, Causes>();
  /** Each ends a span that waits for its links. */
  private readonly waiting = new Set<() => void>();

  constructor(private readonly needs: Needs) {}

  /** Hears of every wake, those that collapse into another too. */
  woken(actor: ObjectActor, { version, cause, subject }: Wake): void {
    if (!version) return;
    const causes: Causes = this.causes.get(actor) ?? new Map();
    const detail = cause.detail ?? `${subject} ${cause.type}`;
    if (causes.size < MAX_LINKS) causes.set(version, { author: this.needs.authors.of(version), detail });
    this.causes.set(actor, causes);
  }

  /** The wake with which an actor begins names no version. A takeover has no cause in the object. */
  begun(actor: ObjectActor, wake: Wake, object: KubeObject | undefined): void {
    if (!object || (wake.cause.type !== 'created' && wake.cause.type !== 'changed')) return;
    this.woken(actor, { ...wake, subject: titleOf(object, object.metadata), version: versionOf(object) });
  }

  startRun(actor: ObjectActor, redactor: Redactor): RunTrace {
    const { tracer, authors, announce } = this.needs;
    const { host, key, state, tenure, context } = actor;
    const { name: controller, for: kind } = host.blueprint;
    const { wake, attempt, generation, inbox } = context;
    const trace = new Trace(tracer, redactor, {
      name: `${state === 'finalizing' ? 'finalize' : 'sync'} ${controller}`,
      attributes: { 'troupe.controller': controller, 'troupe.cause': wake.cause.type },
    });
    const causes = [...(this.causes.get(actor)?.values() ?? [])];
    this.causes.delete(actor);
    for (const { type, traceparent } of inbox) {
      const run = parseTraceparent(traceparent);
      if (run) causes.push({ author: { run }, detail: `message ${type}` });
    }
    if (trace.span.isRecording()) {
      const run = trace.span.spanContext();
      trace.onWrite = (version) => {
        authors.of(version).run = run;
        announce(version, run);
      };
    }
    return {
      trace,
      entered(state) {
        const event = storedOf(actor.charted)?.transitions?.at(-1)?.event;
        trace.span.addEvent('transition', trace.redacted({ 'troupe.state': state, 'troupe.event': event }));
      },
      end: ({ verdict, written }) => {
        // Its end cuts a run short, which is no fault: the removal of its own finalizer does so too.
        const isOver = actor.state === 'gone' || actor.state === 'released';
        const { type, reason, message } = isOver ? { type: actor.state, reason: undefined, message: '' } : verdict;
        trace.isOpen = false;
        this.forgetEchoes(actor, written);
        trace.describe(trace.span, {
          'troupe.kind': kind.kind,
          'troupe.object': key,
          'troupe.generation': generation,
          'troupe.cause.detail': wake.cause.detail,
          'troupe.attempt': attempt,
          'troupe.shard': tenure?.shard,
          'troupe.epoch': tenure?.epoch,
          'troupe.verdict': type,
          'troupe.reason': reason,
          'troupe.message': message || undefined,
        });
        if (type === 'failed' || type === 'stalled') trace.fail(trace.span, message);
        if (trace.span.isRecording()) this.end(trace, causes);
      },
    };
  }

  /** An answer is a part of the asker's trace. */
  startAnswer(controller: string, message: string, traceparent: string | undefined, redactor: Redactor): Trace {
    const attributes: Attributes = { 'troupe.controller': controller };
    const opening = { name: `answer ${message}`, kind: SpanKind.SERVER, attributes };
    return new Trace(this.needs.tracer, redactor, { ...opening, parent: contextOfTraceparent(traceparent) });
  }

  /** A poll is a trace of its own. */
  startPoll(name: string, redactor: Redactor): Trace {
    return new Trace(this.needs.tracer, redactor, { name, attributes: {} });
  }

  /** Ends the spans that wait, with the links that are known. */
  flush(): void {
    for (const end of this.waiting) end();
  }

  private forgetEchoes(actor: ObjectActor, written: ReadonlySet<string>): void {
    const causes = this.causes.get(actor);
    if (!causes) return;
    for (const version of written) causes.delete(version);
    if (!causes.size) this.causes.delete(actor);
  }

  private end(trace: Trace, causes: { author: Author; detail: string }[]): void {
    const close = (endedAt?: number): void => {
      // One run may have written several of the things that woke this one.
      const linked = new Set<string>();
      for (const { author, detail } of causes) {
        if (!author.run || linked.has(author.run.spanId)) continue;
        linked.add(author.run.spanId);
        trace.span.addLink({ context: author.run, attributes: trace.redacted({ 'troupe.cause.detail': detail }) });
      }
      trace.span.end(endedAt);
    };
    if (causes.every(({ author }) => author.run)) return close();
    const endedAt = performance.now();
    const finish = (): void => {
      clearTimeout(timer);
      this.waiting.delete(finish);
      close(endedAt);
    };
    const timer = setTimeout(finish, GRACE_MS).unref();
    this.waiting.add(finish);
  }
}
