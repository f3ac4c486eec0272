import { once } from 'node:events';
import { type AddressInfo, connect, createServer, type Socket } from 'node:net';
import { pipeline } from 'node:stream';

/**
 * Gives each connection to the server that `choose` names, and never to a second one. That is how the `kubernetes`
 * Service treats a lost API server until its endpoint has expired.
 */
export async function startBlindBalancer(choose: () => { url: string }) {
  const clients = new Set<Socket>();
  const server = createServer({ noDelay: true }, (client) => {
    clients.add(client);
    const { hostname, port } = new URL(choose().url);
    pipeline(client, connect({ host: hostname, port: Number(port), noDelay: true }), client, () =>
      clients.delete(client),
    );
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return {
    url: `https://127.0.0.1:${(server.address() as AddressInfo).port}`,
    stop() {
      server.close();
      for (const client of clients) client.destroy();
    },
  };
}
