/** One request to Vault, with its redirects. */
import { once } from 'node:events';
import { type IncomingMessage, request as requestHttp } from 'node:http';
import { request as requestHttps } from 'node:https';
import { text } from 'node:stream/consumers';
import { proxyOptions, z } from '../../../index.js';
import { tlsOptions } from './tls.js';

export class VaultError extends Error {
  override name = 'VaultError';

  constructor(
    message: string,
    readonly status?: number,
    readonly retryAfter?: number,
  ) {
    super(message);
  }
}

interface VaultRequest {
  address: string;
  namespace: string | undefined;
  path: string;
  token?: string;
  /** With one, it is a POST. */
  body?: object;
  timeout: number;
  /** The addresses to which it may be redirected. */
  allowed: readonly string[];
}

const MOST_REDIRECTS = 3;
const refusal = z.object({ errors: z.array(z.string()) });

export function hasStatus(error: unknown, ...statuses: number[]): boolean {
  return error instanceof VaultError && statuses.includes(error.status!);
}

/** An address in the one spelling by which addresses are compared. */
export function canonical(address: string): string | undefined {
  return URL.canParse(address) ? new URL(address).href.replace(/\/+$/, '') : undefined;
}

function bodyOf(
  { statusCode: status = 0, statusMessage, headers }: IncomingMessage,
  answer: string,
  what: string,
): unknown {
  let body: unknown;
  try {
    body = JSON.parse(answer);
  } catch {
    // The parser's own message would quote the text.
    throw new VaultError(`${what}: the answer, with status ${status}, is not JSON`);
  }
  if (status < 300) return body;
  const errors = refusal.safeParse(body).data?.errors.join('; ').replace(/\s+/g, ' ').trim();
  const retryAfter = Number(headers['retry-after']) * 1000 || undefined;
  throw new VaultError(`${what}: ${status} ${errors || statusMessage}`, status, retryAfter);
}

export async function send({
  address,
  namespace,
  path,
  token,
  body,
  timeout,
  allowed,
}: VaultRequest): Promise<unknown> {
  const method = body ? 'POST' : 'GET';
  const what = `Vault ${address}: ${method} ${path}`;
  const signal = AbortSignal.timeout(timeout);
  const headers = {
    // Vault Agent and Vault Proxy can be set to refuse a request without it.
    'x-vault-request': 'true',
    ...(token && { 'x-vault-token': token }),
    ...(namespace && { 'x-vault-namespace': namespace }),
  };
  const ask = async (url: URL): Promise<[IncomingMessage, string]> => {
    const tls = url.protocol === 'https:' ? await tlsOptions(process.env) : undefined;
    const options = { ...(await proxyOptions(url)), ...tls, method, headers, signal };
    const request = (tls ? requestHttps : requestHttp)(url, options);
    // An error after the reply has begun reaches the reader of its body.
    request.on('error', () => {}).end(body && JSON.stringify(body));
    const [reply] = (await once(request, 'response', { signal })) as [IncomingMessage];
    return [reply, await text(reply)];
  };

  let url = new URL(`${address}/v1/${path.split('/').map(encodeURIComponent).join('/')}`);
  for (let redirects = 0; redirects <= MOST_REDIRECTS; redirects++) {
    const [reply, answer] = await ask(url).catch(({ message, code }: NodeJS.ErrnoException) => {
      throw new VaultError(`${what}: ${signal.aborted ? `no answer in ${timeout} ms` : message || code}`);
    });
    const { location } = reply.headers;
    if (!location || reply.statusCode! < 300 || reply.statusCode! > 399) return bodyOf(reply, answer, what);
    // A standby node sends its clients to the active one.
    const next = new URL(location, url);
    if (!allowed.some((it) => next.href.startsWith(`${canonical(it)}/v1/`))) {
      throw new VaultError(`${what}: refused a redirect to ${next.origin}, which is not in --vault-address`);
    }
    url = next;
  }
  throw new VaultError(`${what}: more than ${MOST_REDIRECTS} redirects`);
}
