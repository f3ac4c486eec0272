import { createServer, type Server } from 'node:http';
import type { Logger } from '../api/types.js';
import { listenAt } from '../telemetry/listen.js';
import type { Metrics } from '../telemetry/metrics.js';
import { addProcessMetrics } from '../telemetry/process-metrics.js';

export interface Readiness {
  isActive(): boolean;
  /** Unset for a replica without webhooks. */
  servesWebhooks: (() => boolean) | undefined;
}

/** A Pod with webhooks may have to get their traffic before it is active: its own lists may need its conversions. */
function readiness({ isActive, servesWebhooks }: Readiness, asksActive: boolean): [number, string] {
  if (servesWebhooks && !servesWebhooks()) return [503, 'not serving its webhooks\n'];
  return (servesWebhooks && !asksActive) || isActive() ? [200, 'ok\n'] : [503, 'not an active member\n'];
}

/** Serves `/healthz`, `/readyz` and `/metrics`. */
export async function serveProbes(address: string, state: Readiness, metrics: Metrics, log: Logger): Promise<Server> {
  const answer = async ([path, query]: string[]): Promise<[number, string]> => {
    if (path === '/healthz') return [200, 'ok\n'];
    if (path === '/readyz') return readiness(state, query === 'active');
    return path === '/metrics' ? [200, await metrics.registry.metrics()] : [404, 'try /healthz, /readyz or /metrics\n'];
  };
  const server = createServer((request, response) => {
    void answer(request.url!.split('?')).then(
      ([status, body]) => response.writeHead(status, { 'content-type': metrics.registry.contentType }).end(body),
      () => response.writeHead(500).end(),
    );
  });
  const bound = await listenAt(server, address, '--http-addr');
  addProcessMetrics(metrics.registry);
  log.info('serving probes', { address: bound });
  return server;
}
