/**
 * What parses kubeconfigs and logins is imported when it is needed. It takes longer to load than the rest of the
 * client, and the watchdog has to load that between a block and the eviction.
 */
import { isDeepStrictEqual } from 'node:util';
import { messageOf, UsageError } from '../../api/errors.js';
import {
  type Access,
  bearer,
  impersonationOf,
  type Login,
  readAuthorization,
  readCertificates,
  tlsOf,
} from './access.js';
import { createAgent } from '../http/proxy.js';
import type { Target } from './target.js';

const REREAD_MS = 60_000;
/** A plugin runs again when this much of its credential's life is left, so that no request has to wait for it. */
const EARLY_SHARE = 0.2;
/** For a plugin that gives what has expired, or has nothing newer until its credential does. */
const PLUGIN_PAUSE_MS = 2000;

interface Held {
  access: Access;
  /** By the wall clock, which goes on while a laptop sleeps: when to fetch it again, and when to stop using it. */
  renewAt: number;
  expiresAt: number;
}

/** One target's credentials, fetched once for many requests. Files are read again each minute, and after a 401. */
export class Credentials {
  readonly server: URL;
  /** The context's namespace. */
  readonly namespace: string;
  /** Hears why credentials that are still in use could not be renewed. */
  onProblem: (message: string) => void = () => {};
  private held?: Held;
  private login?: Login & { renewAt: number };
  private fetching?: Promise<Access>;
  private connectsWith?: unknown;
  private wasRefused = false;
  private readonly closing = new AbortController();

  private constructor(public target: Target) {
    this.server = new URL(target.server);
    this.namespace = target.namespace;
  }

  static async load(target: Target): Promise<Credentials> {
    const credentials = new Credentials(target);
    await credentials.get();
    return credentials;
  }

  async get(): Promise<Access> {
    const { held } = this;
    const now = Date.now();
    if (!held || now >= held.expiresAt) return this.renew();
    if (now >= held.renewAt && !this.fetching) {
      held.renewAt = now + REREAD_MS;
      this.renew().catch((error: unknown) => this.onProblem(`${messageOf(error)}; going on with the last ones`));
    }
    return held.access;
  }

  /** Closes the HTTP/1.1 connections, and ends a plugin that is running. */
  close(): void {
    this.onProblem = () => {};
    this.closing.abort();
    this.held?.access.agent.destroy();
  }

  /** Drops what the server refused. */
  refused(access: Access): void {
    if (access !== this.held?.access || !this.held.expiresAt) return;
    this.held.expiresAt = 0;
    this.login = undefined;
    this.wasRefused = true;
  }

  private async reread(): Promise<void> {
    const { rereadTarget } = await import('./target.js');
    this.wasRefused = false;
    try {
      this.target = rereadTarget(this.target);
    } catch (error) {
      this.onProblem(`the kubeconfig is used as it was at the start: ${messageOf(error)}`);
    }
  }

  private renew(): Promise<Access> {
    return (this.fetching ??= this.fetch()
      .catch((cause: unknown) => {
        const whose = this.target.source ? "the kubeconfig user's" : "the Pod's";
        throw new UsageError(`cannot get ${whose} credentials: ${messageOf(cause).trim()}`);
      })
      .finally(() => (this.fetching = undefined)));
  }

  private async logIn(ca: string | undefined): Promise<Login & { renewAt: number }> {
    if (this.login && Date.now() < this.login.renewAt) return this.login;
    const { exec } = this.target.user;
    // Another client may have spent the provider's refresh token, and stored the next.
    if (!exec) await this.reread();
    const { cluster, user } = this.target;
    const login = exec
      ? await (await import('./exec-plugin.js')).runPlugin(exec, cluster, ca, this.closing.signal)
      : await (await import('./oidc.js')).providedLogin(user);
    const now = Date.now();
    const life = Math.max(login.expiresAt - now, PLUGIN_PAUSE_MS);
    const early = Math.min(life * EARLY_SHARE, REREAD_MS);
    return (this.login = { ...login, expiresAt: now + life, renewAt: now + Math.max(life - early, PLUGIN_PAUSE_MS) });
  }

  private async fetch(): Promise<Access> {
    if (this.wasRefused) await this.reread();
    const { cluster, user, proxy } = this.target;
    // No credential is sent without TLS, as to `kubectl proxy`.
    const secure = this.server.protocol === 'https:';
    const { ca, ...own } = secure ? readCertificates(cluster, user) : {};
    const given = secure ? readAuthorization(user) : undefined;
    const logsIn = user.exec ? !own.cert : Boolean(user['auth-provider']);
    const login = secure && logsIn && !given ? await this.logIn(ca) : undefined;
    const authorization = login?.token ? bearer(login.token, "the login's token") : given;
    const { cert, key } = own.cert || !login ? own : login;

    const connectsWith = [ca, cert, key, cluster];
    const kept = isDeepStrictEqual(connectsWith, this.connectsWith) ? this.held?.access : undefined;
    const tls = kept?.tls ?? (secure ? tlsOf(this.server, cluster, { ca, cert, key }) : {});
    const forAgent = { keepAlive: true, ca, rejectUnauthorized: tls.rejectUnauthorized };
    const access: Access = {
      headers: {
        ...(authorization && { authorization }),
        ...(!cluster['disable-compression'] && { 'accept-encoding': 'gzip' }),
      },
      impersonation: impersonationOf(user),
      tls,
      agent: kept?.agent ?? (await createAgent(this.server, proxy ? new URL(proxy) : undefined, forAgent)),
    };
    const renewAt = Math.min(Date.now() + REREAD_MS, login?.renewAt ?? Infinity);
    this.connectsWith = connectsWith;
    this.held = { access, renewAt, expiresAt: login?.expiresAt ?? Infinity };
    return access;
  }
}
