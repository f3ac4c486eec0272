import { Counter, Gauge, Histogram, Registry } from 'prom-client';
import { type KeyCheck, keyCheck } from '../api/known-keys.js';
import type { OwnMetrics } from '../api/metrics.js';

export type Sample = [labels: Record<string, string>, value: number];

export type ReconcileResult = 'success' | 'error' | 'requeue' | 'requeue_after';

const SECONDS = [0.001, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60];

const KEYS = {
  name: true,
  help: true,
  labelNames: true,
  aggregator: true,
  collect: true,
  enableExemplars: true,
} as const;
const checkMetric = keyCheck<Parameters<OwnMetrics['counter' | 'gauge']>[0]>(KEYS);
const checkHistogram = keyCheck<Parameters<OwnMetrics['histogram']>[0]>({ ...KEYS, buckets: true });

/** Where the meaning is the same as controller-runtime's, so are the name and the labels. No label names an object. */
export class Metrics {
  readonly registry = new Registry();
  private readonly runs = this.counter(
    'controller_runtime_reconcile_total',
    'Runs, by result.',
    'controller',
    'result',
  );
  private readonly errors = this.counter(
    'controller_runtime_reconcile_errors_total',
    'Runs that failed.',
    'controller',
  );
  private readonly runTime = this.histogram(
    'controller_runtime_reconcile_time_seconds',
    'Length of a run.',
    'controller',
  );
  private readonly queueTime = this.histogram(
    'workqueue_queue_duration_seconds',
    'Wait for a slot.',
    'name',
    'controller',
  );
  readonly requests = this.counter(
    'rest_client_requests_total',
    'Requests to the API server.',
    'code',
    'method',
    'host',
  );
  readonly memberRequests = this.counter(
    'troupe_cluster_requests_total',
    'Requests to a member cluster.',
    'cluster',
    'code',
    'method',
  );
  private readonly calls = this.counter(
    'troupe_external_calls_total',
    'Calls to services outside Kubernetes.',
    'kind',
    'verb',
    'result',
  );
  private readonly callTime = this.histogram('troupe_external_call_seconds', 'Length of such a call.', 'kind', 'verb');
  readonly failovers = this.counter('troupe_failovers_total', 'Shards taken without a drained hand-off.', 'reason');
  readonly rejoins = this.counter('troupe_leases_lost_total', 'Times that this replica lost its Lease.');
  readonly dropped = this.counter('troupe_nats_dropped_total', 'Messages that NATS could not take.');

  /** For controllers' and webhooks' own. */
  readonly own: OwnMetrics = {
    counter: (configuration) => new Counter(this.registered(configuration, checkMetric)),
    gauge: (configuration) => new Gauge(this.registered(configuration, checkMetric)),
    histogram: (configuration) => new Histogram(this.registered(configuration, checkHistogram)),
  };

  /** Series start at zero, or `rate()` would miss their first rise. */
  addController(controller: string): void {
    for (const result of ['success', 'error', 'requeue', 'requeue_after']) this.runs.inc({ controller, result }, 0);
    this.errors.inc({ controller }, 0);
  }

  waited(controller: string, milliseconds: number): void {
    this.queueTime.observe({ name: controller, controller }, Math.max(0, milliseconds) / 1000);
  }

  ran(controller: string, result: ReconcileResult, milliseconds: number): void {
    this.runs.inc({ controller, result });
    if (result === 'error') this.errors.inc({ controller });
    this.runTime.observe({ controller }, milliseconds / 1000);
  }

  called(kind: string, verb: string, result: 'success' | 'error' | 'throttled', milliseconds: number): void {
    this.calls.inc({ kind, verb, result });
    this.callTime.observe({ kind, verb }, milliseconds / 1000);
  }

  /** A gauge that is read when it is scraped, and so costs nothing in between. */
  gauge(name: string, help: string, labelNames: string[], read: () => Sample[] | Promise<Sample[]>): void {
    new Gauge({
      name,
      help,
      labelNames,
      registers: [this.registry],
      async collect() {
        const samples = await read();
        this.reset();
        for (const [labels, value] of samples) this.set(labels, value);
      },
    });
  }

  counter(name: string, help: string, ...labelNames: string[]): Counter {
    return new Counter({ name, help, labelNames, registers: [this.registry] });
  }

  histogram(name: string, help: string, ...labelNames: string[]): Histogram {
    return new Histogram({ name, help, labelNames, buckets: SECONDS, registers: [this.registry] });
  }

  private registered<T extends { name: string }>(configuration: T, check: KeyCheck): T & { registers: Registry[] } {
    check(configuration, `the metric ${configuration.name}`);
    return { ...configuration, registers: [this.registry] };
  }
}
