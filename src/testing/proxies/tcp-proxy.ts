import { once } from 'node:events';
import { type AddressInfo, connect, createServer, type Socket } from 'node:net';

/**
 * A proxy on loopback whose network you can make fail. `cluster.startNatsProxy` gives one, and a `FaultProxy` is one
 * too.
 *
 * @example
 * ```ts
 * const network: TcpProxy = await cluster.startNatsProxy();
 * await cluster.startReplica({ nats: network.url });
 * network.partition(); // The replica must go on without NATS.
 * network.heal();
 * ```
 * @category Faults
 */
export interface TcpProxy {
  /** The address to connect to: the server's URL with the proxy's port. */
  readonly url: string;
  /** Lets no byte through, and tells neither side. New connections are accepted and then hear nothing. */
  partition(): void;
  /** Ends a partition. What was sent meanwhile is delivered, as TCP would. */
  heal(): void;
  /** Closes every present connection. */
  cut(): void;
  /** Closes every connection and stops listening. `cluster.stop` does that too. */
  stop(): Promise<void>;
}

/** Starts a relay to the server at `target`, such as a cluster's `natsUrl`. */
export async function startTcpProxy(target: string): Promise<TcpProxy> {
  const { protocol, hostname, port } = new URL(target);
  /** Each socket, and the one that its bytes go to. */
  const links = new Map<Socket, Socket>();
  const afterHeal: (() => void)[] = [];
  let partitioned = false;

  function relay(from: Socket, to: Socket): void {
    links.set(from, to);
    if (!partitioned) from.pipe(to, { end: false });
    const passOn = (): void => void to.end(() => to.destroy());
    from.on('error', () => {});
    from.on('close', () => {
      links.delete(from);
      if (partitioned) afterHeal.push(passOn);
      else passOn();
    });
  }

  const server = createServer({ noDelay: true }, (client) => {
    const upstream = connect({ host: hostname, port: Number(port), noDelay: true });
    relay(client, upstream);
    relay(upstream, client);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const cut = (): void => links.forEach((_to, from) => from.destroy());

  return {
    url: `${protocol}//127.0.0.1:${(server.address() as AddressInfo).port}`,
    partition() {
      partitioned = true;
      links.forEach((to, from) => from.unpipe(to));
    },
    heal() {
      if (!partitioned) return;
      partitioned = false;
      links.forEach((to, from) => (to.destroyed ? from.resume() : from.pipe(to, { end: false })));
      for (const passOn of afterHeal.splice(0)) passOn();
    },
    cut,
    async stop() {
      const closed = new Promise((resolve) => server.close(resolve));
      cut();
      await closed;
    },
  };
}
