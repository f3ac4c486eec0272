import { once } from 'node:events';
import { readFile } from 'node:fs/promises';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import type { Duplex } from 'node:stream';
import { WebSocketServer } from 'ws';
import { createMachine } from 'xstate';
import { messageOf, UsageError } from '../api/errors.js';
import type { Observer } from '../bus/observer.js';
import type { ActorAddress, ActorFilter, Description } from '../bus/protocol.js';
import { Refusal } from '../bus/requests.js';
import { archiveOf } from './archive.js';
import { builtInCharts } from './built-in-charts.js';
import { type Channel, eventChannel, socketChannel } from './channel.js';
import { chartOf } from './charts.js';
import { LiveView } from './live-view.js';
import { streamInspection, streamUpdates } from './streams.js';
import { parsePath } from './summary.js';

interface DashboardOptions {
  /** 0 takes any free port. */
  port: number;
  /** Has `/stately` frame the inspector at `url`, and feed it. */
  stately?: { url: URL; filters: ActorFilter[] };
}

export interface Dashboard {
  url: string;
  close(): void;
}

type Route = (response: ServerResponse, query: URLSearchParams) => unknown;

const TYPES: Record<string, string> = {
  html: 'text/html',
  js: 'text/javascript',
  css: 'text/css',
  svg: 'image/svg+xml',
};
const PAGES = new Map([
  ['/', 'index.html'],
  ['/stately', 'stately.html'],
]);
const CODES = { NotFound: 404, Invalid: 400, Unavailable: 503, Failed: 502 };
/** Any port, so that a forwarded one works. */
const LOOPBACK = /^(127\.0\.0\.1|localhost|\[::1\])(:\d+)?$/;

function sendJson(response: ServerResponse, value: unknown, code = 200): void {
  response.writeHead(code, { 'content-type': 'application/json' }).end(JSON.stringify(value));
}

function file(name: string): Route {
  return async (response) => {
    const content = await readFile(new URL(`../../dist/inspector/page/${name}`, import.meta.url));
    response.writeHead(200, { 'content-type': `${TYPES[name.split('.').at(-1)!]}; charset=utf-8` }).end(content);
  };
}

/** The page draws a durable chart from its `shape`, and so needs no XState. */
function withShape(description: Description): object {
  const { chart } = description;
  return { ...description, shape: chart && chartOf(createMachine(chart.definition as object)) };
}

function addressIn(query: URLSearchParams): ActorAddress {
  const address = parsePath(query.get('object') ?? '');
  if (!address) throw new Refusal('Invalid', 'an object is named CONTROLLER/[NAMESPACE/]NAME');
  return address;
}

/** A person who has followed a link gets a sentence, and a program gets JSON. */
function sendError(response: ServerResponse, error: string, code: number): void {
  if (response.req.headers['sec-fetch-dest'] !== 'document') return sendJson(response, { error }, code);
  const text = `${error[0]?.toUpperCase()}${error.slice(1)}. The dashboard is at /.\n`;
  response.writeHead(code, { 'content-type': 'text/plain; charset=utf-8' }).end(text);
}

/** Another site may link to the pages, and do nothing else. The Host check stops DNS rebinding. */
function isOwn({ headers, method, url = '' }: IncomingMessage): boolean {
  const { host = '', origin = `http://${host}`, 'sec-fetch-site': site = 'none' } = headers;
  const followsLink = headers['sec-fetch-dest'] === 'document' && method === 'GET' && PAGES.has(url.split('?')[0]!);
  return (
    LOOPBACK.test(host) && origin === `http://${host}` && (site === 'none' || site === 'same-origin' || followsLink)
  );
}

/** Serves the dashboard on loopback. */
export async function startDashboard(observer: Observer, { port, stately }: DashboardOptions): Promise<Dashboard> {
  const view = new LiveView(observer);
  const streams = new Map<string, (channel: Channel) => unknown>([['/api/updates', (it) => streamUpdates(it, view)]]);
  if (stately) streams.set('/api/inspection', (it) => streamInspection(it, observer, view, stately.filters));
  const describe: Route = async (response, query) => {
    const [address, replica] = [addressIn(query), query.get('on')];
    const description = await (replica ? observer.describeOn(replica, address) : observer.describe(address));
    view.timelines.learn(description);
    sendJson(response, withShape(description));
  };
  const storedOf = archiveOf(observer);
  const past: Route = async (response, query) => {
    const key = query.get('object') ?? '';
    const stored = await storedOf(view.timelines.addressOf(key) ?? addressIn(query));
    sendJson(
      response,
      view.timelines.pastOf(key, stored, (status) => view.covers(status)),
    );
  };
  const shape: Route = async (response, query) =>
    sendJson(response, chartOf(createMachine(await observer.chartOf(query.get('controller') ?? ''))));
  const routes = new Map<string, Route>([
    ...[...PAGES].map(([path, name]): [string, Route] => [`GET ${path}`, file(name)]),
    ...['app.js', 'app.css', 'icon.svg', 'stately.js'].map((name): [string, Route] => [`GET /${name}`, file(name)]),
    ...[...streams].map(([path, stream]): [string, Route] => [`GET ${path}`, (it) => stream(eventChannel(it))]),
    ['GET /api/chart', (response) => sendJson(response, chartOf(builtInCharts.object!))],
    ['GET /api/stately', (response) => sendJson(response, { url: stately?.url })],
    ['GET /api/describe', describe],
    ['GET /api/past', past],
    ['GET /api/shape', shape],
    ['POST /api/poke', (response, query) => observer.poke(addressIn(query)).then(() => sendJson(response, {}))],
  ]);
  const inspector = stately?.url.origin;
  const policy = [
    "default-src 'self'",
    `connect-src 'self' ${inspector ?? ''}`,
    `frame-src ${inspector ?? "'none'"}`,
    "frame-ancestors 'none'",
    "base-uri 'none'",
  ].join('; ');

  async function serve(request: IncomingMessage, response: ServerResponse): Promise<unknown> {
    response.setHeader('content-security-policy', policy).setHeader('x-content-type-options', 'nosniff');
    response.setHeader('cache-control', 'no-store').setHeader('referrer-policy', 'same-origin');
    // The site that linked here keeps no hold on the window, or on its frame.
    response.setHeader('cross-origin-opener-policy', 'same-origin');
    if (!isOwn(request)) return sendError(response, 'only its own page, on loopback, may use the dashboard', 403);
    const { pathname, searchParams } = new URL(request.url!, 'http://localhost');
    const route = routes.get(`${request.method} ${pathname}`);
    if (!route) throw new Refusal('NotFound', `there is no ${request.method} ${pathname}`);
    return route(response, searchParams);
  }

  const sockets = new WebSocketServer({ noServer: true, maxPayload: 1024 });
  function upgrade(request: IncomingMessage, socket: Duplex, head: Buffer): void {
    const stream = streams.get(request.url!);
    if (stream && isOwn(request))
      return sockets.handleUpgrade(request, socket, head, (it) => stream(socketChannel(it)));
    socket.on('error', () => socket.destroy());
    socket.end(`HTTP/1.1 ${stream ? '403 Forbidden' : '404 Not Found'}\r\nconnection: close\r\n\r\n`);
  }

  const server = createServer((request, response) => {
    serve(request, response).catch((error: unknown) => {
      if (response.headersSent) response.destroy();
      else sendError(response, messageOf(error), error instanceof Refusal ? CODES[error.code] : 500);
    });
  });
  server.on('upgrade', upgrade);
  const close = (): void => {
    view.stop();
    for (const socket of sockets.clients) socket.terminate();
    server.close().closeAllConnections();
  };
  await once(server.listen(port, '127.0.0.1'), 'listening').catch((error: unknown) => {
    close();
    throw new UsageError(`cannot serve the dashboard: ${messageOf(error)}. Choose another --port, or 0 for any.`);
  });
  return { url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`, close };
}
