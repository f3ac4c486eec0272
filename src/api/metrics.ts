import type {
  Counter,
  CounterConfiguration,
  Gauge,
  GaugeConfiguration,
  Histogram,
  HistogramConfiguration,
} from 'prom-client';

/**
 * Makes prom-client metrics of your own, which the replica serves on `/metrics`. A controller's or a webhook's `setup`
 * gets it as `metrics`.
 *
 * @example
 * ```ts
 * const backupsOf = (metrics: OwnMetrics) =>
 *   metrics.counter({ name: 'backups_total', help: 'Backups taken.', labelNames: ['result'] });
 * ```
 * @category Controllers
 */
export interface OwnMetrics {
  /** Makes a counter, whose value only rises. */
  counter<Label extends string>(configuration: Omit<CounterConfiguration<Label>, 'registers'>): Counter<Label>;
  /** Makes a gauge, whose value may rise and fall. */
  gauge<Label extends string>(configuration: Omit<GaugeConfiguration<Label>, 'registers'>): Gauge<Label>;
  /** Makes a histogram, which counts measurements in buckets. */
  histogram<Label extends string>(configuration: Omit<HistogramConfiguration<Label>, 'registers'>): Histogram<Label>;
}
