import { once } from 'node:events';
import { type ClientHttp2Session, connect as connectHttp2 } from 'node:http2';
import { isIP } from 'node:net';
import { connect as connectTls } from 'node:tls';
import type { Access } from './credentials.js';

/** The API server allows about 100 streams on a connection. */
const MAX_STREAMS = 90;
const CONNECT_TIMEOUT_MS = 5000;
const PING_MS = 15_000;
const WINDOW_BYTES = 4 * 1024 * 1024;

export interface Session {
  http2: ClientHttp2Session;
  tls: Access['tls'];
  streams: number;
}

/** Persistent HTTP/2 connections to one server. */
export class Sessions {
  /** False once the server has declined HTTP/2. */
  supported = true;
  private readonly usable = new Set<Session>();
  private readonly all = new Set<Session>();
  private connecting?: Promise<void>;
  private closed = false;

  constructor(private readonly server: URL) {}

  /** A connected session with room for one more stream, if there is one. */
  find(tls: Access['tls']): Session | undefined {
    for (const session of this.usable) {
      if (session.tls !== tls || session.http2.closed || session.http2.destroyed) this.retire(session);
      else if (session.streams < MAX_STREAMS) return session;
    }
    return undefined;
  }

  /** Adds a session. Callers that arrive meanwhile share the attempt. */
  grow(tls: Access['tls']): Promise<void> {
    return (this.connecting ??= this.connect(tls).finally(() => (this.connecting = undefined)));
  }

  /** Lets a session's streams finish, and gives it no more. */
  retire(session: Session): void {
    if (this.usable.delete(session)) session.http2.close();
  }

  close(): void {
    this.closed = true;
    for (const session of this.all) session.http2.destroy();
  }

  private async connect(tls: Access['tls']): Promise<void> {
    const host = this.server.hostname.replace(/^\[|\]$/g, '');
    const socket = connectTls({
      ...tls,
      host,
      port: Number(this.server.port || 443),
      servername: tls.servername ?? (isIP(host) ? undefined : host),
      ALPNProtocols: ['h2', 'http/1.1'],
    });
    const timer = setTimeout(() => socket.destroy(new Error('connecting timed out')), CONNECT_TIMEOUT_MS);
    await once(socket, 'secureConnect').finally(() => clearTimeout(timer));
    this.supported = socket.alpnProtocol === 'h2';
    if (!this.supported || this.closed) {
      socket.destroy();
      if (this.closed) throw new Error('the client is closed');
      return;
    }
    const http2 = connectHttp2(this.server.origin, {
      createConnection: () => socket,
      maxSessionMemory: 256,
      settings: { initialWindowSize: WINDOW_BYTES, enablePush: false },
    });
    const session = { http2, tls, streams: 0 };
    // A half-open connection delivers nothing and reports nothing, so ask it.
    let answered = true;
    const pinger = setInterval(() => {
      if (!answered) http2.destroy(new Error('the connection stopped answering pings'));
      answered = false;
      if (!http2.destroyed) http2.ping((error) => (answered = !error));
    }, PING_MS).unref();
    // Each stream reports the error to its own caller.
    http2.on('error', () => this.usable.delete(session));
    http2.on('goaway', () => this.usable.delete(session));
    http2.on('close', () => {
      clearInterval(pinger);
      this.usable.delete(session);
      this.all.delete(session);
    });
    await once(http2, 'connect');
    http2.setLocalWindowSize(WINDOW_BYTES);
    this.usable.add(session);
    this.all.add(session);
  }
}
