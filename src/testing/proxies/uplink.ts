import { once } from 'node:events';
import { type ClientHttp2Session, type ClientHttp2Stream, connect, type OutgoingHttpHeaders } from 'node:http2';
import type { SecureContext } from 'node:tls';

/**
 * A relay's way to the API server for one connection of a client. No other shares it, so a client that
 * reconnects leaves a frozen server behind, as it would with no relay between.
 */
export class Uplink {
  private readonly sessions = new Map<string, ClientHttp2Session>();
  private retired = false;

  constructor(private readonly secureContext: SecureContext) {}

  /** Resolves once the server has answered a handshake or turned it away, as it will the first request then. */
  async open(server: string): Promise<void> {
    await once(this.sessionTo(server), 'connect').catch(() => {});
  }

  request(server: string, headers: OutgoingHttpHeaders): ClientHttp2Stream {
    const stream = this.sessionTo(server).request(headers, { endStream: false });
    // A held request may outlive its client.
    return stream.on('close', () => this.retired && this.retire());
  }

  /** Lets its requests finish. It waits a turn, since Node must not end a connection that it is reading. */
  retire(): void {
    this.retired = true;
    for (const session of this.sessions.values()) if (!session.connecting) setImmediate(() => session.close());
  }

  private sessionTo(server: string): ClientHttp2Session {
    const known = this.sessions.get(server);
    if (known && !known.closed && !known.destroyed) return known;
    // Each stream reports the error too.
    const session = connect(server, { secureContext: this.secureContext, maxSessionMemory: 256 }).on('error', () => {});
    this.sessions.set(server, session);
    return session;
  }
}
