import { type IncomingHttpHeaders, request as requestHttp } from 'node:http';
import { constants } from 'node:http2';
import { request as requestHttps } from 'node:https';
import type { Readable } from 'node:stream';
import { createGunzip } from 'node:zlib';
import type { Access, Headers } from '../config/access.js';
import type { Credentials } from '../config/credentials.js';
import type { Pace } from './dial.js';
import { type Session, Sessions } from './sessions.js';

export interface Exchange {
  method: string;
  path: string;
  headers: Record<string, string>;
  body?: string;
  timeout: number;
  signal?: AbortSignal;
  /** Called in the same tick in which the request is sent. It may throw to keep it from being sent. */
  beforeSend?(): void;
  /** Takes the body of a 200 reply as it arrives, starting with `''`. A character is never split. */
  onText?(text: string): void;
  /** Hears the length of each part of the body, and may throw to end the exchange. */
  onLength?: ((length: number) => void) | undefined;
  /** Takes the `Warning` header as soon as it arrives, which for a watch is long before the end. */
  onWarning?(header: string): void;
}

export interface Reply {
  status: number;
  retryAfter?: string;
  text: string;
}

/** What the two protocols have in common. */
interface Listener {
  response(status: number, headers: IncomingHttpHeaders, body: Readable): void;
  fail(error: Error): void;
}

const RESENDS = 3;

const ignore = (): void => undefined;

/** The server turned a stream away unread, as it does with those that cross its GOAWAY. */
class Unprocessed extends Error {}

/** One set of persistent connections: HTTP/2, or HTTP/1.1 with keep-alive where a proxy or the server needs it. */
export class Transport {
  private readonly sessions: Sessions;
  private readonly prefix: string;

  constructor(
    private readonly credentials: Credentials,
    pace: Pace = 'calm',
  ) {
    const { server, target } = credentials;
    this.sessions = new Sessions(server, pace);
    this.sessions.supported = server.protocol === 'https:' && !target.proxy;
    this.prefix = server.pathname.replace(/\/$/, '');
  }

  async send(exchange: Exchange, access: Access): Promise<Reply> {
    for (let resent = 0; ; resent++) {
      try {
        return await this.sendOnce(exchange, access);
      } catch (error) {
        if (!(error instanceof Unprocessed) || resent === RESENDS) throw error;
      }
    }
  }

  reconnect(): void {
    this.sessions.retireAll();
  }

  close(): void {
    this.sessions.close();
    this.credentials.close();
  }

  private async sendOnce(exchange: Exchange, access: Access): Promise<Reply> {
    let session: Session | undefined;
    while (this.sessions.supported && !(session = this.sessions.find(access.tls))) await this.sessions.grow(access.tls);
    const { signal, onText } = exchange;
    signal?.throwIfAborted();
    exchange.beforeSend?.();
    return new Promise((resolve, reject) => {
      let done = false;
      const finish = (): boolean => {
        if (done) return false;
        clearTimeout(timer);
        signal?.removeEventListener('abort', abort);
        return (done = true);
      };
      const fail = (error: Error): void => {
        if (!finish()) return;
        cancel();
        reject(error);
      };
      const response: Listener['response'] = (status, headers, raw) => {
        if (headers.warning) exchange.onWarning?.(headers.warning);
        const body = headers['content-encoding'] === 'gzip' ? raw.pipe(createGunzip()).on('error', fail) : raw;
        let text = '';
        const take = status === 200 && onText ? onText : (chunk: string): void => void (text += chunk);
        const feed = (chunk: string): void => {
          try {
            exchange.onLength?.(chunk.length);
            if (!done) take(chunk);
          } catch (error) {
            fail(error as Error);
          }
        };
        feed('');
        body.setEncoding('utf8').on('data', feed);
        body.on('end', () => finish() && resolve({ status, retryAfter: headers['retry-after'], text }));
      };
      const listener = { response, fail };
      const cancel = session
        ? this.overHttp2(session, exchange, access, listener)
        : this.overHttp1(exchange, access, listener);
      const abort = (): void => fail(signal!.reason as Error);
      signal?.addEventListener('abort', abort);
      const timer = setTimeout(() => {
        // The connection may be the cause, so the next request gets another.
        if (session) this.sessions.retire(session);
        fail(new Error(`no answer within ${exchange.timeout} ms`));
      }, exchange.timeout);
    });
  }

  private overHttp2(session: Session, exchange: Exchange, access: Access, listener: Listener): () => void {
    const { method, path, body } = exchange;
    const stream = session.http2.request(
      { ':method': method, ':path': this.prefix + path, ...headersOf(exchange, access) },
      { endStream: body === undefined },
    );
    session.streams++;
    let whole = false;
    const fail = (error: Error): void => {
      const unread = stream.rstCode === constants.NGHTTP2_REFUSED_STREAM;
      listener.fail(unread ? new Unprocessed('the server refused the stream', { cause: error }) : error);
    };
    stream.on('response', (reply) => {
      // Node ends a stream that was cut as if it were whole.
      stream.on('end', () => (whole = !stream.rstCode) || listener.fail(lostConnection()));
      if (reply[':status']! < 300) this.sessions.served(session);
      listener.response(reply[':status']!, reply, stream);
    });
    stream.on('error', fail);
    stream.on('close', () => {
      this.sessions.streamEnded(session);
      if (!whole) fail(lostConnection());
      // Only a full collection frees a stream. Its listeners would keep the request, and the run that made it, as long.
      stream.removeAllListeners().on('error', ignore);
    });
    if (body !== undefined) stream.end(body);
    return () => stream.close(constants.NGHTTP2_CANCEL);
  }

  private overHttp1(exchange: Exchange, access: Access, listener: Listener): () => void {
    const { server } = this.credentials;
    const { method, path, body } = exchange;
    const headers = { ...headersOf(exchange, access), 'content-length': Buffer.byteLength(body ?? '') };
    const request = (server.protocol === 'https:' ? requestHttps : requestHttp)(
      server,
      { ...access.tls, agent: access.agent, method, path: this.prefix + path, headers },
      (reply) => listener.response(reply.statusCode!, reply.headers, reply.on('error', listener.fail)),
    );
    request.on('error', listener.fail).end(body);
    return () => request.destroy();
  }
}

function headersOf({ headers }: Exchange, access: Access): Headers {
  return { ...access.headers, ...(!headers['impersonate-user'] && access.impersonation), ...headers };
}

function lostConnection(): Error {
  return new Error('the connection was lost');
}
