import { setTimeout as sleep } from 'node:timers/promises';
import { isSpanContextValid, type SpanContext, trace } from '@opentelemetry/api';
import { z } from 'zod';
import { Traces } from '../actors/controller/traces.js';
import { messageOf } from '../api/errors.js';
import type { Bus } from '../bus/connection.js';
import type { WritesMessage } from '../bus/protocol.js';
import { subjects } from '../bus/subjects.js';
import { Authors } from '../telemetry/authors.js';
import type { Log } from '../telemetry/log.js';
import { type Exporter, traceSettings } from '../telemetry/trace-settings.js';
import { parseTraceparent, traceparentOf } from '../telemetry/trace.js';
import { version } from '../telemetry/version.js';

const BATCH_MS = 100;
const MAX_BATCH = 2000;
const LAST_SPANS_MS = 3000;
const WARN_EVERY_MS = 60_000;

const writesSchema = z.object({
  v: z.literal(1),
  writes: z.array(z.tuple([z.string().max(200), z.string()])).max(MAX_BATCH),
});

interface Needs {
  bus: Bus | undefined;
  group: string;
  log: Log;
  replicaId(): string;
}

/** The API cannot be asked, but without an SDK its spans have no ids. This one is never ended, and so never sent. */
function hasSdk(): boolean {
  return isSpanContextValid(trace.getTracer('kube-troupe').startSpan('probe', { root: true }).spanContext());
}

/** A replica's traces: where they go, and which runs of the other replicas wrote what. */
export class Tracing {
  readonly tracer = trace.getTracer('kube-troupe', version);
  readonly traces: Traces;
  private readonly authors = new Authors();
  private batch: WritesMessage['writes'] = [];
  private flushSdk: (() => Promise<void>) | undefined;
  private warnedAt = -Infinity;

  /** Without `exporters`, the program has an SDK of its own. */
  private constructor(
    private readonly needs: Needs,
    private readonly exporters: readonly Exporter[],
  ) {
    const { tracer, authors } = this;
    this.traces = new Traces({ tracer, authors, announce: (written, run) => this.announce(written, run) });
    needs.bus?.subscribe(subjects.writes(needs.group), (incoming) => this.hear(incoming.json()));
  }

  /** A mistake in the variables is no reason to stop syncing: something may be setting them for every Pod. */
  static ifWanted(needs: Needs): Tracing | undefined {
    if (hasSdk()) return new Tracing(needs, []);
    const { exporters, problems } = traceSettings(process.env);
    for (const problem of problems)
      needs.log.warn(`traces ${exporters.length ? 'may be incomplete' : 'are off'}: ${problem}`);
    return exporters.length ? new Tracing(needs, exporters) : undefined;
  }

  async start(): Promise<void> {
    const { group, log, replicaId } = this.needs;
    if (this.exporters.length) {
      const { startSdk } = await import('../telemetry/sdk.js');
      const resource = { 'service.name': group, 'service.version': version, 'service.instance.id': replicaId() };
      // Another replica of this process may have been quicker.
      if (!hasSdk()) this.flushSdk = startSdk(this.exporters, resource, (problem) => this.warn(problem));
    }
    log.info('tracing', { exporter: this.exporters.join() || "the program's own" });
  }

  async stop(): Promise<void> {
    this.sendBatch();
    this.traces.flush();
    await Promise.race([this.flushSdk?.(), sleep(LAST_SPANS_MS, undefined, { ref: false })]);
  }

  private announce(written: string, run: SpanContext): void {
    if (!this.needs.bus) return;
    const size = this.batch.push([written, traceparentOf(run)]);
    if (size === 1) setTimeout(() => this.sendBatch(), BATCH_MS).unref();
    if (size === MAX_BATCH) this.sendBatch();
  }

  private sendBatch(): void {
    const { bus, group, replicaId } = this.needs;
    if (!this.batch.length) return;
    bus!.publish(subjects.writes(group), { v: 1, replica: replicaId(), writes: this.batch } satisfies WritesMessage);
    this.batch = [];
  }

  private hear(message: unknown): void {
    if ((message as Partial<WritesMessage> | null | undefined)?.replica === this.needs.replicaId()) return;
    for (const [written, traceparent] of writesSchema.safeParse(message).data?.writes ?? []) {
      this.authors.of(written).run ??= parseTraceparent(traceparent);
    }
  }

  private warn(problem: unknown): void {
    if (performance.now() - this.warnedAt < WARN_EVERY_MS) return;
    this.warnedAt = performance.now();
    this.needs.log.warn(`traces may be incomplete: ${messageOf(problem)}`);
  }
}
