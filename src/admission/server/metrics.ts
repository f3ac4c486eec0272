import type { Counter, Histogram } from 'prom-client';
import type { Metrics, Sample } from '../../telemetry/metrics.js';

/** With controller-runtime's names and labels. `webhook` is the path. */
export class WebhookMetrics {
  private readonly requests: Counter;
  private readonly latency: Histogram;
  private readonly inFlight: Map<string, number>;

  constructor(metrics: Metrics, paths: readonly string[], expiresAt: () => number | undefined) {
    const prefix = 'controller_runtime_webhook';
    this.requests = metrics.counter(
      `${prefix}_requests_total`,
      'Requests to webhooks, by HTTP status.',
      'webhook',
      'code',
    );
    this.latency = metrics.histogram(`${prefix}_latency_seconds`, 'Time to answer a webhook request.', 'webhook');
    this.inFlight = new Map(paths.map((path) => [path, 0]));
    for (const webhook of paths) for (const code of [200, 500]) this.requests.inc({ webhook, code }, 0);
    metrics.gauge(`${prefix}_requests_in_flight`, 'Webhook requests that are being answered.', ['webhook'], () =>
      [...this.inFlight].map(([webhook, count]): Sample => [{ webhook }, count]),
    );
    metrics.gauge('troupe_webhook_certificate_expiry_seconds', 'Time until the served certificate expires.', [], () => {
      const at = expiresAt();
      return at === undefined ? [] : [[{}, (at - Date.now()) / 1000]];
    });
  }

  /** Returns the function to call with the answer's status. */
  began(webhook: string): (code: number) => void {
    const observe = this.latency.startTimer({ webhook });
    this.inFlight.set(webhook, this.inFlight.get(webhook)! + 1);
    return (code) => {
      observe();
      this.requests.inc({ webhook, code });
      this.inFlight.set(webhook, this.inFlight.get(webhook)! - 1);
    };
  }
}
