import { once } from 'node:events';
import { type AddressInfo, connect, createServer, type Socket } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';

const CHECK_EVERY_MS = 1000;

export interface Backend {
  port: number;
  isReady(): Promise<boolean>;
}

/**
 * A layer-4 balancer, such as stands in front of a control plane. New connections go in turn to the servers
 * that passed their last health check. It never ends a connection itself, so one to a frozen server just hangs.
 */
export async function startBalancer(backends: readonly Backend[]): Promise<{ url: string; stop(): void }> {
  const healthy = new Set<Backend>();
  const clients = new Set<Socket>();
  let turn = 0;

  function forward(client: Socket, [backend, ...others]: Backend[]): void {
    if (!backend || client.destroyed) return void client.destroy();
    const upstream = connect({ host: '127.0.0.1', port: backend.port, noDelay: true });
    const refused = (): void => {
      healthy.delete(backend);
      forward(client, others);
    };
    upstream.once('error', refused).once('connect', () => {
      upstream.off('error', refused).on('error', () => {});
      if (client.destroyed) return void upstream.destroy();
      client.pipe(upstream).pipe(client);
      client.on('close', () => upstream.end(() => upstream.destroy()));
      upstream.on('close', () => client.end(() => client.destroy()));
    });
  }

  const server = createServer({ noDelay: true }, (client) => {
    clients.add(client);
    client.on('error', () => {}).on('close', () => clients.delete(client));
    // With none healthy it tries them all, as cloud balancers do.
    const candidates = healthy.size ? backends.filter((it) => healthy.has(it)) : backends;
    const first = turn++ % candidates.length;
    forward(client, [...candidates.slice(first), ...candidates.slice(0, first)]);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');

  async function keepChecking(backend: Backend): Promise<void> {
    while (server.listening) {
      if (await backend.isReady().catch(() => false)) healthy.add(backend);
      else healthy.delete(backend);
      await sleep(CHECK_EVERY_MS, undefined, { ref: false });
    }
  }
  for (const backend of backends) void keepChecking(backend);

  return {
    url: `https://127.0.0.1:${(server.address() as AddressInfo).port}`,
    stop() {
      server.close();
      for (const client of clients) client.destroy();
    },
  };
}
