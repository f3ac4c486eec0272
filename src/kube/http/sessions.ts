import { type ClientHttp2Session, connect as connectHttp2 } from 'node:http2';
import type { TLSSocket } from 'node:tls';
import type { Access } from '../config/access.js';
import { Dialer, type Pace } from './dial.js';

/** The API server allows about 100 streams on a connection. Any beyond a server's limit would wait unseen. */
const MAX_STREAMS = 90;
const PING_MS = 1000;
/** In pings that went by with nothing heard. Counting them, and not time, forgives a pause of this process. */
const RETIRE_AFTER = 2;
const DESTROY_AFTER = 5;
const WINDOW_BYTES = 4 * 1024 * 1024;

const looks = new Set<() => void>();
let looking: NodeJS.Timeout | undefined;

/** All connections share one timer, since a wake-up costs more than a look. Returns the function that stops it. */
function lookEverySecond(look: () => void): () => void {
  looks.add(look);
  looking ??= setInterval(() => looks.forEach((it) => it()), PING_MS).unref();
  return () => {
    looks.delete(look);
    if (looks.size) return;
    clearInterval(looking);
    looking = undefined;
  };
}

/** Whoever awaits a reply runs while Node is still reading its connection. Ending one just then corrupts the heap. */
function afterReading(end: () => void): void {
  setImmediate(end);
}

export interface Session {
  http2: ClientHttp2Session;
  tls: Access['tls'];
  streams: number;
  maxStreams: number;
}

/** Persistent HTTP/2 connections to one server. */
export class Sessions {
  /** False once the server has declined HTTP/2. */
  supported = true;
  private readonly usable = new Set<Session>();
  private readonly all = new Set<Session>();
  private readonly dialer: Dialer;
  private connecting?: Promise<void>;
  private standIn?: Session;
  private closed = false;

  constructor(
    private readonly server: URL,
    private readonly pace: Pace,
  ) {
    this.dialer = new Dialer(server, pace);
  }

  /** A connected session with room for one more stream, if there is one. */
  find(tls: Access['tls']): Session | undefined {
    for (const session of this.usable) {
      if (session.tls !== tls || session.http2.closed || session.http2.destroyed) this.retire(session);
      else if (session.streams < session.maxStreams) return session;
    }
    return undefined;
  }

  /** Adds a session. Callers that arrive meanwhile share the attempt. */
  grow(tls: Access['tls']): Promise<void> {
    return (this.connecting ??= this.connect(tls).finally(() => (this.connecting = undefined)));
  }

  /** Lets a session's streams finish, and gives it no more. */
  retire(session: Session): void {
    this.usable.delete(session);
    // Not sooner, because Node sends no pings on a closing session.
    if (!session.streams) afterReading(() => session.http2.close());
  }

  retireAll(): void {
    for (const session of this.usable) this.retire(session);
  }

  /**
   * A retired session that serves a request after all was only slow, and a handshake is slower still. So it stands in
   * until another is ready. That is for renewals: a watch leaves a server that answers well but is behind.
   */
  served(session: Session): void {
    if (this.pace !== 'urgent' || this.usable.size || this.closed) return;
    this.standIn = session;
    this.usable.add(session);
  }

  streamEnded(session: Session): void {
    session.streams--;
    if (!this.usable.has(session)) this.retire(session);
  }

  close(): void {
    this.closed = true;
    this.usable.clear();
    afterReading(() => this.all.forEach(({ http2 }) => http2.destroy()));
  }

  private async connect(tls: Access['tls']): Promise<void> {
    const socket = await this.dialer.dial(tls);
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
    const session = { http2, tls, streams: 0, maxStreams: 0 };
    const stopAsking = this.keepAsking(session, socket);
    // Each stream reports the error to its own caller.
    http2.on('error', () => this.usable.delete(session));
    http2.on('goaway', () => this.usable.delete(session));
    http2.on('close', () => {
      stopAsking();
      this.usable.delete(session);
      this.all.delete(session);
    });
    http2.on('remoteSettings', ({ maxConcurrentStreams = MAX_STREAMS }) => {
      session.maxStreams = Math.max(1, Math.min(maxConcurrentStreams, MAX_STREAMS));
    });
    this.all.add(session);
    await new Promise((resolve, reject) => {
      http2.once('remoteSettings', resolve).once('error', reject);
      http2.once('close', () => reject(new Error('the connection was lost')));
    });
    http2.setLocalWindowSize(WINDOW_BYTES);
    if (this.standIn) this.retire(this.standIn);
    this.standIn = undefined;
    this.usable.add(session);
  }

  /** A connection to a server that has vanished delivers nothing and reports nothing, so a silent one is asked. */
  private keepAsking(session: Session, socket: TLSSocket): () => void {
    const { http2 } = session;
    let heard = 0;
    let unanswered = 0;
    const look = (): void => {
      if (http2.destroyed) return;
      if (socket.bytesRead > heard) {
        heard = socket.bytesRead;
        unanswered = 0;
      } else if (http2.closed) {
        // After a GOAWAY it cannot be asked, and its streams are left to their own timeouts.
        if (!session.streams) http2.destroy();
      } else if (unanswered >= DESTROY_AFTER) http2.destroy(new Error('the connection stopped answering pings'));
      else if (unanswered++ === 0) http2.ping(() => undefined);
      else if (unanswered > RETIRE_AFTER) this.retire(session);
    };
    return lookEverySecond(look);
  }
}
