import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import type { ClientRequest, IncomingMessage, OutgoingHttpHeaders } from 'node:http';
import { constants, createSecureServer, type Http2ServerRequest, type Http2ServerResponse } from 'node:http2';
import { request as httpsRequest } from 'node:https';
import { type AddressInfo, createServer, type Socket } from 'node:net';
import { Readable } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import type { CertificateFiles } from './credentials.js';
import { type ApiRequest, parseRequest } from './requests.js';
import { Uplink } from './uplink.js';

export interface ProxyRequest extends ApiRequest {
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

function cancelLater(request: ClientRequest): void {
  const timer = setTimeout(() => request.destroy(), CANCEL_AFTER_MS).unref();
  request.on('close', () => clearTimeout(timer));
}

/** @internal Speaks HTTP/2 and HTTP/1.1 to clients, and lets `handle` stand between them and the API server. */
export async function startApiRelay(
  target: string,
  tls: CertificateFiles,
  handle: Handler,
  onWatch: (watch: OpenWatch, closed: Promise<void>) => void,
): Promise<{ url: string; stop(): void }> {
  const ca = readFileSync(tls.caFile);
  /** By the client's port. */
  const uplinks = new Map<number | undefined, Uplink>();

  async function serve(incoming: Http2ServerRequest, response: Http2ServerResponse, cut: () => void): Promise<void> {
    const closed = new Promise<void>((resolve) => response.on('close', resolve));
    let abandoned = false;
    void closed.then(() => (abandoned = !response.writableEnded));
    const { method, url: path, rawHeaders } = incoming;
    const agent = uplinks.get(incoming.socket.remotePort);
    const body = await buffer(incoming);
    const request = { ...parseRequest(method, path, incoming.headers['user-agent']), body: body.toString() };

    const reply = await handle(request, async (server = target) => {
      const headers = { ...endToEnd(rawHeaders), 'content-length': body.length };
      const answer = await new Promise<IncomingMessage>((resolve, reject) => {
        const upstream = httpsRequest(server, { agent, method, path, headers }, resolve);
        upstream.on('error', reject).end(body);
        // A frozen server must find the connection closed when it thaws, as it would with no relay between.
        if (!abandoned) void closed.then(() => abandoned && cancelLater(upstream));
      });
      const streams = request.verb === 'watch' && answer.statusCode === 200;
      if (streams) void closed.then(() => answer.destroy());
      const content = streams ? answer.on('error', cut) : await buffer(answer);
      return { code: answer.statusCode!, headers: endToEnd(answer.rawHeaders), body: content };
    });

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
    const uplink = new Uplink(target, ca);
    uplinks.set(remotePort, uplink);
    client.on('error', () => {});
    client.on('close', () => {
      uplinks.delete(remotePort);
      uplink.retire();
    });
    await uplink.open();
    server.emit('connection', client);
  }

  const door = createServer({ pauseOnConnect: true, noDelay: true }, (client) => void accept(client));
  await once(door.listen(0, '127.0.0.1'), 'listening');
  return {
    url: `https://127.0.0.1:${(door.address() as AddressInfo).port}`,
    stop() {
      door.close();
      for (const uplink of uplinks.values()) uplink.destroy();
    },
  };
}
