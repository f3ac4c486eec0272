import { readFile } from 'node:fs/promises';
import { z } from '../../index.js';

/** How Vault may be used. With no addresses, it is not. */
export interface VaultOptions {
  /** The only addresses that are contacted. */
  addresses?: readonly string[];
  /** The only files that are read for a Kubernetes login. */
  tokenFiles?: readonly string[];
  /** For each request, in milliseconds. Default: ten seconds. */
  timeout?: number;
  signal?: AbortSignal;
  /** Is told each token and value, so that they can be redacted. */
  sensitive?(value: string): unknown;
}

export interface Login {
  mount: string;
  role: string;
  file: string;
}

class VaultError extends Error {
  override name = 'VaultError';

  constructor(
    message: string,
    readonly status?: number,
    readonly retryAfter?: number,
  ) {
    super(message);
  }
}

interface Session {
  token: Promise<string>;
  renewAt: number;
}

const MOST_REDIRECTS = 3;
const refusal = z.object({ errors: z.array(z.string()) });
const granted = z.object({ auth: z.object({ client_token: z.string(), lease_duration: z.number() }) });

/** Shared by the whole process, so that all objects of all controllers use one login for a role. */
const sessions = new Map<string, Session>();

/** An address in the one spelling by which addresses are compared. */
export function canonical(address: string): string | undefined {
  return URL.canParse(address) ? new URL(address).href.replace(/\/+$/, '') : undefined;
}

const hasStatus = (error: unknown, status: number): boolean => error instanceof VaultError && error.status === status;

/** One namespace of one Vault. The caller has checked the address, the file and the paths. */
export class VaultClient {
  constructor(
    private readonly address: string,
    private readonly namespace: string | undefined,
    private readonly options: VaultOptions,
  ) {}

  /** The body at `path`, or `undefined` if there is nothing there. `login` may be a token. */
  async read(path: string, login: string | Login): Promise<unknown> {
    if (typeof login === 'string') return this.#get(path, login);
    const session = this.#session(login);
    const token = await session.token;
    try {
      return await this.#get(path, token);
    } catch (error) {
      if (!hasStatus(error, 403) || !(await this.#isRevoked(token))) throw error;
      session.renewAt = 0;
      return this.#get(path, await this.#session(login).token);
    }
  }

  /** A 403 may mean either a dead token or a policy. Only the first is worth giving up the shared login for. */
  #isRevoked(token: string): Promise<boolean> {
    return this.#get('auth/token/lookup-self', token).then(
      () => false,
      (error) => hasStatus(error, 403),
    );
  }

  #session(login: Login): Session {
    const now = performance.now();
    const key = JSON.stringify([this.address, this.namespace ?? '', login.mount, login.role, login.file]);
    for (const [other, { renewAt }] of sessions) if (renewAt <= now) sessions.delete(other);
    const session: Session = sessions.get(key) ?? {
      renewAt: Infinity,
      token: this.#logIn(login).then(
        ({ client_token, lease_duration }) => {
          if (lease_duration) session.renewAt = now + lease_duration * 1000 * 0.8;
          return client_token;
        },
        (error) => {
          session.renewAt = 0;
          throw error;
        },
      ),
    };
    sessions.set(key, session);
    return session;
  }

  async #logIn({ mount, role, file }: Login): Promise<z.output<typeof granted>['auth']> {
    const jwt = (await readFile(file, 'utf8')).trim();
    this.options.sensitive?.(jwt);
    // Others wait for this login too, so the caller's signal must not end it.
    const body = await this.#send(`auth/${mount}/login`, { method: 'POST', body: JSON.stringify({ role, jwt }) });
    const auth = granted.safeParse(body).data?.auth;
    if (!auth) throw new VaultError(`Vault ${this.address} gave no token for role ${role} at auth/${mount}/login`);
    return auth;
  }

  #get(path: string, token: string): Promise<unknown> {
    this.options.sensitive?.(token);
    return this.#send(path, { method: 'GET', signal: this.options.signal }, token).catch((error) => {
      if (!hasStatus(error, 404)) throw error;
    });
  }

  async #send(
    path: string,
    init: { method: string; body?: string; signal?: AbortSignal },
    token?: string,
  ): Promise<unknown> {
    const what = `Vault ${this.address}: ${init.method} ${path}`;
    const { timeout = 10_000, addresses = [] } = this.options;
    const deadline = AbortSignal.timeout(timeout);
    const signal = AbortSignal.any(init.signal ? [deadline, init.signal] : [deadline]);
    const headers = {
      ...(token && { 'x-vault-token': token }),
      ...(this.namespace && { 'x-vault-namespace': this.namespace }),
    };
    const failed = (error: Error): never => {
      const cause = error.cause instanceof Error ? error.cause.message : '';
      throw new VaultError(`${what}: ${deadline.aborted ? `no answer in ${timeout} ms` : cause || error.message}`);
    };

    let url = `${this.address}/v1/${path.split('/').map(encodeURIComponent).join('/')}`;
    for (let redirects = 0; redirects <= MOST_REDIRECTS; redirects++) {
      const response = await fetch(url, { ...init, headers, signal, redirect: 'manual' }).catch(failed);
      const text = await response.text().catch(failed);
      const location = response.headers.get('location');
      if (!location || response.status < 300 || response.status > 399) return bodyOf(response, text, what);
      // A standby node sends its clients to the active one.
      const next = new URL(location, url);
      if (!addresses.some((address) => next.href.startsWith(`${canonical(address)}/v1/`))) {
        throw new VaultError(`${what}: refused a redirect to ${next.origin}, which is not in --vault-address`);
      }
      url = next.href;
    }
    throw new VaultError(`${what}: more than ${MOST_REDIRECTS} redirects`);
  }
}

function bodyOf(response: Response, text: string, what: string): unknown {
  let body: unknown;
  try {
    body = JSON.parse(text);
  } catch {
    // The parser's own message would quote the text.
    throw new VaultError(`${what}: the answer, with status ${response.status}, is not JSON`);
  }
  if (response.ok) return body;
  const errors = refusal.safeParse(body).data?.errors.join('; ').replace(/\s+/g, ' ').trim();
  const retryAfter = Number(response.headers.get('retry-after')) * 1000 || undefined;
  throw new VaultError(`${what}: ${response.status} ${errors || response.statusText}`, response.status, retryAfter);
}
