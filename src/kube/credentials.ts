import { existsSync, readFileSync } from 'node:fs';
import type { Agent } from 'node:http';
import type { RequestOptions } from 'node:https';
import { homedir } from 'node:os';
import { delimiter, dirname, join, resolve } from 'node:path';
import type { ConnectionOptions } from 'node:tls';
import type { KubeConfig } from '@kubernetes/client-node';
import { parse } from 'yaml';
import { messageOf, UsageError } from '../api/errors.js';

/** What a request needs in order to be trusted, and to trust the server. */
export interface Access {
  headers: Record<string, string>;
  tls: Pick<ConnectionOptions, 'ca' | 'cert' | 'key' | 'servername' | 'rejectUnauthorized'>;
  /** For HTTP/1.1; it goes through the kubeconfig's proxy, if there is one. */
  agent: Agent;
}

const REFRESH_MS = 60_000;

/** client-node ignores a user's `tokenFile`, but rotates the same file when it is given as an auth provider. */
function adoptTokenFiles(config: KubeConfig, file: string): void {
  const { users } = parse(readFileSync(file, 'utf8')) as { users?: { name: string; user?: { tokenFile?: string } }[] };
  config.users = config.users.map((user) => {
    const tokenFile = users?.find(({ name }) => name === user.name)?.user?.tokenFile;
    if (!tokenFile) return user;
    const authProvider = { name: 'tokenFile', config: { tokenFile: resolve(dirname(file), tokenFile) } };
    return { ...user, token: undefined, authProvider };
  });
}

function loadConfig(Config: typeof KubeConfig, path: string | undefined): KubeConfig {
  const home = join(homedir(), '.kube', 'config');
  const listed = path ? [path] : (process.env.KUBECONFIG ?? '').split(delimiter).filter(Boolean);
  const files = listed.length ? listed : [home].filter(existsSync);
  const config = new Config();
  if (!files.length) {
    if (!process.env.KUBERNETES_SERVICE_HOST) {
      throw new UsageError('found no cluster to talk to. Pass --kubeconfig FILE, set KUBECONFIG, or run in a Pod.');
    }
    config.loadFromCluster();
    return config;
  }
  try {
    if (path) config.loadFromFile(path);
    else config.loadFromDefault();
    for (const file of files) adoptTokenFiles(config, file);
    if (!config.getCurrentCluster()) throw new Error('its current-context names no cluster');
    new URL(config.getCurrentCluster()!.server);
  } catch (error) {
    // A YAML error goes on to quote the file, which holds credentials.
    const empty = error instanceof TypeError && error.message.includes('clusters');
    const cause = empty ? 'it is empty' : messageOf(error).split('\n')[0];
    throw new UsageError(`cannot use the kubeconfig ${files.join(delimiter)}: ${cause}. Mend it or pass --kubeconfig.`);
  }
  return config;
}

/** A kubeconfig's credentials, fetched once for many requests: again each minute, and after a 401. */
export class Credentials {
  readonly server: URL;
  readonly proxied: boolean;
  /** The context's namespace. */
  readonly namespace: string;
  private access?: Promise<Access>;
  private last?: Access;
  private fetchedAt = 0;

  private constructor(
    private config: KubeConfig,
    private readonly reload: () => KubeConfig,
  ) {
    const cluster = config.getCurrentCluster()!;
    this.server = new URL(cluster.server);
    this.proxied = Boolean(cluster.proxyUrl);
    this.namespace = config.getContextObject(config.currentContext)?.namespace ?? 'default';
  }

  static async load(path?: string): Promise<Credentials> {
    const { KubeConfig } = await import('./client-node.js');
    const reload = (): KubeConfig => loadConfig(KubeConfig, path);
    const credentials = new Credentials(reload(), reload);
    await credentials.get().catch((error: unknown) => {
      throw new UsageError(`cannot get the kubeconfig user's credentials: ${messageOf(error).trim()}`);
    });
    return credentials;
  }

  get(): Promise<Access> {
    if (!this.access || performance.now() - this.fetchedAt > REFRESH_MS) {
      this.fetchedAt = performance.now();
      this.access = this.fetch();
      this.access.catch(() => (this.access = undefined));
    }
    return this.access;
  }

  /** Closes the HTTP/1.1 connections. */
  close(): void {
    this.last?.agent.destroy();
  }

  /** Drops what the server refused, along with client-node's caches of token files and exec plugins. */
  refused(access: Access): void {
    if (access !== this.last) return;
    this.config = this.reload();
    this.last = this.access = undefined;
  }

  private async fetch(): Promise<Access> {
    const options: RequestOptions = {};
    await this.config.applyToHTTPSOptions(options);
    const { ca, cert, key, servername, rejectUnauthorized = true, auth } = options;
    const headers = Object.fromEntries(
      Object.entries(options.headers ?? {}).map(([name, value]) => [name.toLowerCase(), String(value).trim()]),
    );
    if (auth) headers.authorization = `Basic ${Buffer.from(auth).toString('base64')}`;
    // Connections are kept for as long as `tls` is the same object.
    const kept = this.last && String(this.last.tls.cert) === String(cert) && String(this.last.tls.ca) === String(ca);
    const tls = kept ? this.last!.tls : { ca, cert, key, servername, rejectUnauthorized };
    const agent = kept ? this.last!.agent : Object.assign(options.agent as Agent, { keepAlive: true });
    return (this.last = { headers, tls, agent });
  }
}
