import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import type { IncomingHttpHeaders, OutgoingHttpHeaders } from 'node:http';
import {
  type ClientHttp2Stream,
  constants,
  createSecureServer,
  type Http2ServerRequest,
  type Http2ServerResponse,
  type IncomingHttpStatusHeader,
} from 'node:http2';
import { type AddressInfo, createServer, type Socket } from 'node:net';
import { Readable } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import { createSecureContext } from 'node:tls';
import type { CertificateFiles } from '../control-plane/credentials.js';
import { type ApiRequest, apiRequestOf } from '../requests.js';
import { Uplink } from './uplink.js';

/** A create has its object's name in the body, if that is JSON. */
function nameIn(body: string): string {
  return /"metadata":\{[^{}]*?"name":"([^"]*)"/.exec(body)?.[1] ?? '';
}

/**
 * A request to the API server as a fault proxy sees it, with its body.
 *
 * @example
 * ```ts
 * const proxy = await cluster.startProxy();
 * const rule = proxy.hold(({ verb, body }: ProxyRequest) => verb === 'patch' && body.includes('web:2'));
 * ```
 * @category Faults
 */
export interface ProxyRequest extends ApiRequest {
  /** The request's body as text. It is empty if there is none. */
  body: string;
}

/** @internal */
export interface Reply {
  code: number;
  headers: OutgoingHttpHeaders;
  /** A stream for a watch. */
  body: Buffer | Readable;
}

/** @internal Decides what the client gets. To reject is to break the client's stream without a reply. */
export type Handler = (request: ProxyRequest, forward: (server?: string) => Promise<Reply>) => Promise<Reply>;

/** @internal */
export interface OpenWatch {
  request: ProxyRequest;
  stall(stalled: boolean): void;
  cut(): void;
}

type Head = IncomingHttpHeaders & IncomingHttpStatusHeader;

const PER_CONNECTION = /^(:|(host|connection|keep-alive|transfer-encoding|te|upgrade)$)/;

/** From the raw list, because Node joins repeated headers such as `Impersonate-Group` with commas. */
function endToEnd(raw: string[]): Record<string, string[]> {
  const headers: Record<string, string[]> = {};
  for (let index = 0; index < raw.length; index += 2) {
    const name = raw[index]!.toLowerCase();
    if (!PER_CONNECTION.test(name)) (headers[name] ??= []).push(raw[index + 1]!);
  }
  return headers;
}

/** Long enough for a running server to carry out what a client sent before it died. */
const CANCEL_AFTER_MS = 1000;

function cancelLater(request: ClientHttp2Stream): void {
  const timer = setTimeout(() => request.close(constants.NGHTTP2_CANCEL), CANCEL_AFTER_MS).unref();
  request.on('close', () => clearTimeout(timer));
}

/** @internal Speaks HTTP/2 and HTTP/1.1 to clients, and lets `handle` stand between them and the API server. */
export async function startApiRelay(
  target: string,
  tls: CertificateFiles,
  handle: Handler,
  onWatch: (watch: OpenWatch, closed: Promise<void>) => void,
): Promise<{ url: string; stop(): void }> {
  const trust = createSecureContext({ ca: readFileSync(tls.caFile) });
  /** By the client's port. */
  const uplinks = new Map<number | undefined, Uplink>();

  async function serve(incoming: Http2ServerRequest, response: Http2ServerResponse, cut: () => void): Promise<void> {
    const closed = new Promise<void>((resolve) => response.on('close', resolve));
    let abandoned = false;
    void closed.then(() => (abandoned = !response.writableEnded));
    const { method, url: path, rawHeaders } = incoming;
    const uplink = uplinks.get(incoming.socket.remotePort)!;
    const body = await buffer(incoming);
    const request = { ...apiRequestOf(method, path, incoming.headers['user-agent']), body: body.toString() };
    if (request.verb === 'create') request.name ||= nameIn(request.body);

    async function forward(server = target): Promise<Reply> {
      const upstream = uplink.request(server, { ...endToEnd(rawHeaders), ':method': method, ':path': path });
      upstream.on('error', () => {}).end(body);
      // A frozen server must find the request cancelled when it thaws, as it would with no relay between.
      if (!abandoned) void closed.then(() => abandoned && cancelLater(upstream));
      const head = await new Promise<Head | void>((resolve) => upstream.on('response', resolve).on('close', resolve));
      // It crossed the server's GOAWAY, which is no fault of the client's connection.
      if (upstream.rstCode === constants.NGHTTP2_REFUSED_STREAM) return forward(server);
      if (!head) throw new Error('the API server did not answer');
      const { ':status': code = 0, ...headers } = head;
      if (request.verb === 'watch' && code === 200) {
        // Node ends a stream that was cut as if it were whole.
        for (const event of ['end', 'close']) upstream.on(event, () => upstream.rstCode && cut());
        void closed.then(() => upstream.close(constants.NGHTTP2_CANCEL));
        return { code, headers, body: upstream };
      }
      const content = await buffer(upstream);
      if (upstream.rstCode) throw new Error("the API server's answer was cut");
      return { code, headers, body: content };
    }

    const reply = await handle(request, forward);
    response.writeHead(reply.code, reply.headers);
    const events = reply.body;
    if (!(events instanceof Readable)) return void response.end(events);
    // HTTP/1.1 would keep the head back until the first event.
    response.write('');
    let flowing = false;
    const stall = (stalled: boolean): void => {
      if (stalled) events.unpipe(response);
      else if (!flowing) events.pipe(response);
      flowing = !stalled;
    };
    onWatch({ request, stall, cut }, closed);
  }

  const identity = { cert: readFileSync(tls.certFile), key: readFileSync(tls.keyFile) };
  const server = createSecureServer({ ...identity, allowHTTP1: true }, (incoming, response) => {
    const cut = (): void => {
      if (incoming.httpVersionMajor === 2) incoming.stream.close(constants.NGHTTP2_INTERNAL_ERROR);
      else incoming.socket.destroy();
    };
    response.on('error', () => {});
    serve(incoming, response, cut).catch(cut);
  });

  /** A client's handshake waits for the server's, so that the client can tell a frozen server. */
  async function accept(client: Socket): Promise<void> {
    const { remotePort } = client;
    const uplink = new Uplink(trust);
    uplinks.set(remotePort, uplink);
    client.on('error', () => {});
    client.on('close', () => {
      uplinks.delete(remotePort);
      uplink.retire();
    });
    await uplink.open(target);
    server.emit('connection', client);
  }

  const door = createServer({ pauseOnConnect: true, noDelay: true }, (client) => void accept(client));
  await once(door.listen(0, '127.0.0.1'), 'listening');
  return {
    url: `https://127.0.0.1:${(door.address() as AddressInfo).port}`,
    stop: () => void door.close(),
  };
}
