import { once } from 'node:events';
import { Agent, type RequestOptions } from 'node:https';
import type { Duplex } from 'node:stream';
import { connect } from 'node:tls';

/**
 * @internal A relay's connections for one connection of a client. They are shared with no other, so a client that
 * reconnects leaves a frozen server behind, as it would with no relay between.
 */
export class Uplink extends Agent {
  private first: Duplex | undefined;

  constructor(
    private readonly target: string,
    ca: Buffer,
  ) {
    super({ keepAlive: true, noDelay: true, ca });
  }

  /** Resolves once the target has answered a handshake, or turned it away. */
  async open(): Promise<void> {
    const { hostname: host, port } = new URL(this.target);
    const socket = connect({ host, port: Number(port), ca: this.options.ca }).setNoDelay();
    this.first = socket.on('error', () => {}).on('close', () => (this.first = undefined));
    // The first request meets the same refusal, and reports it.
    await once(socket, 'secureConnect').catch(() => {});
  }

  override createConnection(options: RequestOptions): Duplex | null | undefined {
    const { first } = this;
    if (!first || String(options.port) !== new URL(this.target).port) return super.createConnection(options);
    this.first = undefined;
    return first;
  }

  /** Keeps no connection that is idle, now or later. */
  retire(): void {
    this.maxFreeSockets = 0;
    for (const socket of [this.first, ...Object.values(this.freeSockets).flat()]) socket?.destroy();
  }
}
