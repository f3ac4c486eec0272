import { readFileSync } from 'node:fs';
import { type ConnectionOptions, credsAuthenticator } from 'nats';
import { messageOf, UsageError } from '../api/errors.js';

export interface NatsOptions {
  /** URLs such as `nats://user:password@host:4222`, `nats://token@host` or `tls://host`; a string may list several. */
  servers: string | readonly string[];
  /** Paths of files. `creds` holds a user JWT and its seed. */
  creds?: string;
  ca?: string;
  cert?: string;
  key?: string;
}

function parseServer(server: string): URL {
  const text = server.includes('://') ? server : `nats://${server}`;
  const url = URL.canParse(text) ? new URL(text) : undefined;
  if (url?.hostname && (url.protocol === 'nats:' || url.protocol === 'tls:')) return url;
  // The text may hold a password, so it is not repeated.
  throw new UsageError('--nats takes URLs such as nats://host:4222 or tls://host:4222, separated by commas');
}

function read(flag: string, file: string | undefined): string | undefined {
  try {
    return file && readFileSync(file, 'utf8');
  } catch (error) {
    throw new UsageError(`cannot read --nats-${flag}: ${messageOf(error)}`);
  }
}

export function connectionOptions(options: NatsOptions): ConnectionOptions {
  const urls = [options.servers]
    .flat()
    .flatMap((list) => list.split(','))
    .map((server) => parseServer(server.trim()));
  const [creds, ca, cert, key] = (['creds', 'ca', 'cert', 'key'] as const).map((flag) => read(flag, options[flag]));
  const login = urls.find((url) => url.username);
  const [user, pass] = [login?.username, login?.password].map((part) => (part ? decodeURIComponent(part) : undefined));
  return {
    servers: urls.map((url) => url.host),
    ...(pass ? { user, pass } : { token: user }),
    ...(creds && { authenticator: credsAuthenticator(Buffer.from(creds)) }),
    ...((ca || cert || urls.some((url) => url.protocol === 'tls:')) && { tls: { ca, cert, key } }),
    maxReconnectAttempts: -1,
    reconnectTimeWait: 250,
    ignoreAuthErrorAbort: true,
    timeout: 3000,
    pingInterval: 2000,
    maxPingOut: 3,
    noAsyncTraces: true,
  };
}
