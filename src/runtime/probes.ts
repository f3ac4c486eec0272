import { once } from 'node:events';
import { createServer, type Server } from 'node:http';
import type { AddressInfo } from 'node:net';
import { messageOf, UsageError } from '../api/errors.js';
import type { Logger } from '../api/types.js';
import type { Metrics } from '../telemetry/metrics.js';

/** Serves `/healthz`, `/readyz` and `/metrics` at `host:port`. No host means all interfaces, as in `:8080`. */
export async function serveProbes(
  address: string,
  isReady: () => boolean,
  metrics: Metrics,
  log: Logger,
): Promise<Server> {
  const [, host, port] = /^\[?(.*?)\]?:(\d{1,5})$/.exec(address) ?? [];
  if (!port)
    throw new UsageError(`--http-addr takes HOST:PORT, such as 127.0.0.1:8080, not ${JSON.stringify(address)}`);
  const answer = async (path: string | undefined): Promise<[number, string]> => {
    if (path === '/healthz') return [200, 'ok\n'];
    if (path === '/readyz') return isReady() ? [200, 'ok\n'] : [503, 'not an active member\n'];
    return path === '/metrics' ? [200, await metrics.registry.metrics()] : [404, 'try /healthz, /readyz or /metrics\n'];
  };
  const server = createServer((request, response) => {
    void answer(request.url?.split('?')[0]).then(
      ([status, body]) => response.writeHead(status, { 'content-type': metrics.registry.contentType }).end(body),
      () => response.writeHead(500).end(),
    );
  });
  try {
    await once(server.listen(Number(port), host || undefined), 'listening');
  } catch (error) {
    throw new UsageError(`cannot listen on ${address}: ${messageOf(error)}. Choose another --http-addr.`);
  }
  metrics.addProcessMetrics();
  const bound = server.address() as AddressInfo;
  log.info('serving probes', {
    address: `${bound.family === 'IPv6' ? `[${bound.address}]` : bound.address}:${bound.port}`,
  });
  return server;
}
