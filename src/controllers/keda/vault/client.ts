import { once } from 'node:events';
import { readFile } from 'node:fs/promises';
import { z } from '../../../index.js';
import { hasStatus, send, VaultError } from './http.js';
import { type Call, keepAlive, readShared } from './leases.js';

/**
 * Says how Vault may be used. Whoever writes a TriggerAuthentication chooses the address and the token file, so you
 * must allow both here.
 *
 * @example
 * ```ts
 * import type { VaultOptions } from 'kube-troupe/scaled-object';
 *
 * const vault: VaultOptions = { addresses: ['https://vault:8200'], ownTokenFile: '/vault/token' };
 * ```
 * @category Resolving triggers
 */
export interface VaultOptions {
  /** The only addresses that are contacted, also after a redirect. Default: none, so Vault is not used. */
  addresses?: readonly string[];
  /** The only files that are read for a Kubernetes login. The default file must be listed too. Default: none. */
  tokenFiles?: readonly string[];
  /** A file that holds the token to use where an object gives none, in place of `VAULT_TOKEN`. It is read each time. */
  ownTokenFile?: string;
  /** How long each request may take, in milliseconds. Default: 10 s. */
  timeout?: number;
  /** Abort it to stop waiting for Vault. */
  signal?: AbortSignal;
  /**
   * Is called with each token and value, so that you can redact them. In a controller, pass them to `ctx.sensitive`.
   */
  sensitive?(value: string): unknown;
}

export interface Login {
  mount: string;
  role: string;
  file: string;
}

interface Session {
  token: Promise<string>;
  renewAt: number;
}

const granted = z.object({ auth: z.object({ client_token: z.string(), lease_duration: z.number() }) });

/** Shared by the whole process, so that all objects of all controllers use one login for a role. */
const sessions = new Map<string, Session>();

/** One namespace of one Vault. The caller has checked the address, the file and the paths. */
export class VaultClient {
  constructor(
    private readonly address: string,
    private readonly namespace: string | undefined,
    private readonly options: VaultOptions,
  ) {}

  /** The body at `path`, or `undefined` if there is nothing there. `login` may be a token. */
  async read(path: string, login: string | Login): Promise<unknown> {
    const { signal } = this.options;
    signal?.throwIfAborted();
    // Others may wait for the same requests, and one that is cut short may lose a lease, so the signal ends no request.
    const done = new AbortController();
    const aborted = signal ? [once(signal, 'abort', done).then(() => signal.throwIfAborted())] : [];
    const reading = typeof login === 'string' ? this.#readWithToken(path, login) : this.#readWithLogin(path, login);
    return Promise.race([reading, ...aborted]).finally(() => done.abort());
  }

  async #readWithToken(path: string, token: string): Promise<unknown> {
    const body = await this.#get(path, token);
    await keepAlive(this.#readerOf(token), this.#callWith(token));
    return body;
  }

  async #readWithLogin(path: string, login: Login): Promise<unknown> {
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
    return this.#callWith(token)('auth/token/lookup-self').then(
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
    const body = await this.#callWith(undefined)(`auth/${mount}/login`, { role, jwt });
    const auth = granted.safeParse(body).data?.auth;
    if (!auth) throw new VaultError(`Vault ${this.address} gave no token for role ${role} at auth/${mount}/login`);
    return auth;
  }

  #get(path: string, token: string): Promise<unknown> {
    this.options.sensitive?.(token);
    return readShared(this.#readerOf(token), path, this.#callWith(token)).catch((error) => {
      if (!hasStatus(error, 404)) throw error;
    });
  }

  #readerOf(token: string): string {
    return JSON.stringify([this.address, this.namespace ?? '', token]);
  }

  #callWith(token: string | undefined): Call {
    const { address, namespace } = this;
    const { timeout = 10_000, addresses: allowed = [] } = this.options;
    return (path, body) => send({ address, namespace, path, token, body, timeout, allowed });
  }
}
