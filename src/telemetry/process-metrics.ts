import { type IntervalHistogram, monitorEventLoopDelay } from 'node:perf_hooks';
import { collectDefaultMetrics, Gauge, type Registry } from 'prom-client';

/** At prom-client's 10 ms, sampling is most of what an idle replica does. */
const SAMPLE_MS = 250;
const NEVER_MS = 2 ** 31 - 1;

const beyondSample = (nanoseconds: number): number => Math.max(0, nanoseconds - SAMPLE_MS * 1e6);
const FIGURES: Record<string, (delays: IntervalHistogram) => number> = {
  min: ({ min }) => beyondSample(min),
  max: ({ max }) => beyondSample(max),
  mean: ({ mean }) => beyondSample(mean),
  stddev: ({ stddev }) => stddev,
  p50: (delays) => beyondSample(delays.percentile(50)),
  p90: (delays) => beyondSample(delays.percentile(90)),
  p99: (delays) => beyondSample(delays.percentile(99)),
};

/** prom-client's metrics of the process. Its event-loop delays would include the time between samples, so these replace them. */
export function addProcessMetrics(registry: Registry): void {
  collectDefaultMetrics({ register: registry, eventLoopMonitoringPrecision: NEVER_MS });
  const delays = monitorEventLoopDelay({ resolution: SAMPLE_MS });
  delays.enable();
  for (const [figure, read] of Object.entries(FIGURES)) {
    const name = `nodejs_eventloop_lag_${figure}_seconds`;
    registry.removeSingleMetric(name);
    new Gauge({
      name,
      help: `The ${figure} of the event loop's delay since the last scrape.`,
      registers: [registry],
      collect() {
        this.set(delays.count ? read(delays) / 1e9 : 0);
        // It is the last to be collected.
        if (figure === 'p99') delays.reset();
      },
    });
  }
}
