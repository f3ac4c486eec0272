import type { IncomingHttpHeaders, IncomingMessage, ServerResponse } from 'node:http';
import { createServer, type Server } from 'node:https';
import { setTimeout as sleep } from 'node:timers/promises';
import getRawBody from 'raw-body';
import { formatJson, parseJson } from '../../kube/objects/json.js';
import type { WebhookMetrics } from './metrics.js';

/** Longer than the 90 s for which the API server keeps an idle connection, so that it is never sent a closing one. */
const KEEP_ALIVE_MS = 120_000;
const QUIET_MS = 2000;

export class HttpError extends Error {
  constructor(
    readonly status: number,
    message: string,
  ) {
    super(message);
  }
}

export interface Route {
  /** Of the body, in bytes. */
  limit: number;
  answer(body: unknown, headers: IncomingHttpHeaders): Promise<object>;
}

async function bodyOf(request: IncomingMessage, limit: number): Promise<unknown> {
  if (request.method !== 'POST') throw new HttpError(405, 'a review is sent with POST');
  try {
    return parseJson(await getRawBody(request, { limit, length: request.headers['content-length'], encoding: 'utf8' }));
  } catch (error) {
    if ((error as { status?: number }).status === 413) throw new HttpError(413, `a review has at most ${limit} bytes`);
    // The parser's message would quote the body, which may be a Secret.
    throw new HttpError(400, 'the body is not JSON');
  }
}

/** The HTTPS server that the API server calls. */
export class Listener {
  readonly server: Server;
  private leaving = false;
  private underWay = 0;
  private lastHeard = -Infinity;

  constructor(
    private readonly routes: ReadonlyMap<string, Route>,
    private readonly otherRoute: (path: string) => Route | undefined,
    private readonly metrics: WebhookMetrics,
  ) {
    const options = { keepAliveTimeout: KEEP_ALIVE_MS, requestTimeout: 30_000, headersTimeout: 30_000, noDelay: true };
    this.server = createServer(options, (request, response) => void this.serve(request, response));
  }

  /** Connections that are open keep the certificate that they began with. */
  use(pair: { cert: string; key: string }): void {
    this.server.setSecureContext(pair);
  }

  /** Goes on serving, but ends each connection with its answer, so that the next request finds another replica. */
  leave(): void {
    this.leaving = true;
  }

  /** Resolves when no request has come for a while. The way here closes some time after the endpoints say so. */
  async quiet(deadline: AbortSignal): Promise<void> {
    const from = performance.now();
    const isQuiet = (): boolean => !this.underWay && performance.now() - Math.max(from, this.lastHeard) > QUIET_MS;
    while (!isQuiet() && !deadline.aborted) await sleep(100);
  }

  close(): void {
    this.server.close().closeAllConnections();
  }

  private async serve(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const path = request.url!.split('?')[0]!;
    const route = this.routes.get(path) ?? this.otherRoute(path);
    const ended = this.routes.has(path) ? this.metrics.began(path) : undefined;
    let [status, type, text] = [200, 'application/json', ''];
    this.underWay++;
    try {
      if (!route) throw new HttpError(404, 'this replica has no such webhook');
      text = formatJson(await route.answer(await bodyOf(request, route.limit), request.headers));
    } catch (error) {
      status = error instanceof HttpError ? error.status : 500;
      type = 'text/plain; charset=utf-8';
      text = error instanceof HttpError ? error.message : 'the answer could not be made';
    }
    // What is left of a refused body is not worth reading.
    const ends = this.leaving || !request.complete;
    response.writeHead(status, { 'content-type': type, ...(ends && { connection: 'close' }) }).end(text);
    this.underWay--;
    this.lastHeard = performance.now();
    ended?.(status);
  }
}
