import { readFileSync } from 'node:fs';
import { isIP } from 'node:net';
import { resolve } from 'node:path';
import type { PeerCertificate } from 'node:tls';
import { type Authenticator, type ConnectionOptions, credsAuthenticator, nkeyAuthenticator } from 'nats';
import { messageOf, UsageError } from '../api/errors.js';
import { keyCheck } from '../api/known-keys.js';
import { holdsPem } from '../kube/config/access.js';
import { hostOf } from '../kube/http/proxy.js';
import { checkName } from '../kube/http/server-name.js';

/**
 * Says how to connect to NATS, where a URL is not enough. The files are read for each connection, so you can rotate
 * them under a running replica.
 *
 * @example
 * ```ts
 * const nats: NatsOptions = { servers: 'tls://nats.example.com', creds: '/etc/nats/user.creds' };
 * await startReplica({ controllers: [controller], nats });
 * ```
 * @category Embedding
 */
export interface NatsOptions {
  /**
   * URLs such as `nats://user:password@host:4222`, `nats://token@host` or `tls://host`. One string may list several,
   * with commas. Add `?handshake=first` for TLS before the server's greeting, or `?inbox=PREFIX` for replies under
   * another prefix than `_INBOX`.
   */
  servers: string | readonly string[];
  /** The path of a file with a user JWT and its seed, or with an NKey seed alone. */
  creds?: string;
  /** The path of the CA that signed the server's certificate, in PEM. */
  ca?: string;
  /** The path of a client certificate, in PEM. */
  cert?: string;
  /** The path of that certificate's key, in PEM. */
  key?: string;
}

/** What a URL's query may hold. */
const SETTINGS: Record<string, RegExp> = { handshake: /^first$/, inbox: /^[\w-]+(\.[\w-]+)*$/ };

function parseServer(server: string): URL {
  const text = server.includes('://') ? server : `nats://${server}`;
  const url = URL.canParse(text) ? new URL(text) : undefined;
  // The text may hold a password, so it is not repeated.
  if (!url?.hostname || (url.protocol !== 'nats:' && url.protocol !== 'tls:')) {
    throw new UsageError('--nats takes URLs such as nats://host:4222 or tls://host:4222, separated by commas');
  }
  if ([...url.searchParams].some(([name, value]) => !Object.hasOwn(SETTINGS, name) || !SETTINGS[name]!.test(value))) {
    throw new UsageError('after the ? of a URL, --nats takes handshake=first and inbox=PREFIX alone');
  }
  return url;
}

function read(flag: string, file: string): string {
  try {
    return readFileSync(file, 'utf8');
  } catch (error) {
    throw new UsageError(`cannot read --nats-${flag}: ${messageOf(error)}`);
  }
}

/** Gives the full path of a file that can be read now, so that a mistake shows at the start. */
function checked(flag: string, file: string | undefined): string | undefined {
  if (!file) return undefined;
  if (!holdsPem(read(flag, file))) throw new UsageError(`--nats-${flag}: ${file} does not hold PEM`);
  return resolve(file);
}

function authenticatorOf(path: string): Authenticator {
  const file = resolve(path);
  const authenticate: Authenticator = (nonce) => {
    // The client's parser knows one kind of line end, and wants one after the last line.
    const text = read('creds', file).trim().replaceAll('\r\n', '\n');
    const isSeed = /^SU\w+$/.test(text);
    try {
      return (isSeed ? nkeyAuthenticator(Buffer.from(text)) : credsAuthenticator(Buffer.from(`${text}\n`)))(nonce);
    } catch {
      throw new UsageError(`--nats-creds: ${path} holds neither a user JWT with its seed, nor a seed alone`);
    }
  };
  authenticate();
  return authenticate;
}

/** The client does not tell Node which address it has dialled, and Node then takes the name to be `localhost`. */
function checkServer(urls: URL[], name: string, certificate: PeerCertificate): Error | undefined {
  const addresses = name === 'localhost' ? urls.map(hostOf).filter((host) => isIP(host)) : [];
  const isLocal = urls.some((url) => /^(localhost|127\.0\.0\.1|::1)$/.test(hostOf(url)));
  const names = addresses.length && !isLocal ? addresses : [...addresses, name];
  const errors = names.map((it) => checkName(it, certificate));
  return errors.every(Boolean) ? errors[0] : undefined;
}

const checkKeys = keyCheck<NatsOptions>({ servers: true, creds: true, ca: true, cert: true, key: true });

export function connectionOptions(options: NatsOptions): ConnectionOptions {
  checkKeys(options, 'nats');
  const urls = [options.servers]
    .flat()
    .flatMap((list) => list.split(','))
    .map((server) => parseServer(server.trim()));
  const setting = (name: string): string | undefined =>
    urls.map(({ searchParams }) => searchParams.get(name) ?? undefined).find(Boolean);
  const tls = {
    caFile: checked('ca', options.ca),
    certFile: checked('cert', options.cert),
    keyFile: checked('key', options.key),
    handshakeFirst: Boolean(setting('handshake')),
    checkServerIdentity: (name: string, certificate: PeerCertificate) => checkServer(urls, name, certificate),
  };
  const secure = tls.caFile || tls.certFile || tls.handshakeFirst || urls.some((url) => url.protocol === 'tls:');
  const login = urls.find((url) => url.username);
  const [user, pass] = [login?.username, login?.password].map((part) => (part ? decodeURIComponent(part) : undefined));
  return {
    servers: urls.map((url) => url.host),
    ...(pass ? { user, pass } : { token: user }),
    ...(options.creds && { authenticator: authenticatorOf(options.creds) }),
    ...(secure && { tls }),
    inboxPrefix: setting('inbox'),
    maxReconnectAttempts: -1,
    reconnectTimeWait: 250,
    ignoreAuthErrorAbort: true,
    timeout: 3000,
    pingInterval: 2000,
    maxPingOut: 3,
    noAsyncTraces: true,
  };
}
