/** Turns a kubeconfig's entries into headers and TLS options. */
import { readFileSync } from 'node:fs';
import type { Agent } from 'node:http';
import { type ConnectionOptions, createSecureContext } from 'node:tls';
import { messageOf } from '../../api/errors.js';
import type { ClusterEntry, UserEntry } from './kubeconfig-file.js';
import { hostOf } from '../http/proxy.js';
import { expecting } from '../http/server-name.js';

export type Headers = Record<string, string | string[]>;

/** What a request needs in order to be trusted, and to trust the server. */
export interface Access {
  headers: Headers;
  /** Apart, because a request that impersonates someone itself takes none of these. */
  impersonation: Headers;
  /** Connections are kept for as long as this is the same object. */
  tls: ConnectionOptions;
  /** For HTTP/1.1; it goes through the proxy, if there is one. */
  agent: Agent;
}

/** What a plugin or a provider gives. */
export interface Login {
  token?: string;
  cert?: string;
  key?: string;
  /** By the wall clock. `Infinity` is until the server refuses it. */
  expiresAt: number;
}

/** PEM texts. */
export interface Certificates {
  ca?: string;
  cert?: string;
  key?: string;
}

/** Node takes any other text for an empty list of CAs. */
export function holdsPem(text: string): boolean {
  return /-----BEGIN .+----- *\r?\n/.test(text);
}

export function readPem(field: string, file: string | undefined, data: string | undefined): string | undefined {
  if (!file && !data) return undefined;
  const text = file ? readFileSync(file, 'utf8') : Buffer.from(data!, 'base64').toString();
  if (!holdsPem(text)) throw new Error(`${file || `${field}-data`} does not hold PEM`);
  return text;
}

export function readCertificates(cluster: ClusterEntry, user: UserEntry): Certificates {
  const cert = readPem('client-certificate', user['client-certificate'], user['client-certificate-data']);
  return {
    ca: readPem('certificate-authority', cluster['certificate-authority'], cluster['certificate-authority-data']),
    cert,
    key: cert && readPem('client-key', user['client-key'], user['client-key-data']),
  };
}

export function bearer(token: string, source: string): string {
  if (!token.trim()) throw new Error(`${source} is empty`);
  if (!/^[ -~]+$/.test(token.trim())) throw new Error(`${source} is not one line of printable ASCII`);
  return `Bearer ${token.trim()}`;
}

/** The header that the entry gives without a plugin or a provider, if any. */
export function readAuthorization(user: UserEntry): string | undefined {
  const { token, tokenFile, username, password = '' } = user;
  if (tokenFile) return bearer(readFileSync(tokenFile, 'utf8'), tokenFile);
  if (token) return bearer(token, 'the token');
  if (username) return `Basic ${Buffer.from(`${username}:${password}`).toString('base64')}`;
  return undefined;
}

export function impersonationOf(user: UserEntry): Headers {
  // Node sends each character of a header as one byte.
  const bytes = (value: string): string => Buffer.from(value).toString('latin1');
  const escape = (key: string): string =>
    encodeURIComponent(key).replace(/[()]/g, (found) => (found === '(' ? '%28' : '%29'));
  const extra = Object.entries(user['as-user-extra'] ?? {});
  const headers: [string, (string | undefined)[]][] = [
    ['user', [user.as]],
    ['uid', [user['as-uid']]],
    ['group', user['as-groups'] ?? []],
    ...extra.map(([key, values]): [string, string[]] => [`extra-${escape(key).toLowerCase()}`, values]),
  ];
  return Object.fromEntries(
    headers.flatMap(([name, values]) => {
      const given = values.flatMap((value) => (value ? bytes(value) : []));
      if (given.some((value) => /[\0\r\n]/.test(value))) throw new Error(`the ${name} to impersonate has a line break`);
      return given.length ? [[`impersonate-${name}`, given]] : [];
    }),
  );
}

export function tlsOf(server: URL, cluster: ClusterEntry, certificates: Certificates): Access['tls'] {
  if (Boolean(certificates.cert) !== Boolean(certificates.key)) throw new Error('a client certificate needs its key');
  try {
    createSecureContext(certificates);
  } catch (cause) {
    throw new Error(`the client certificate and its key cannot be used: ${messageOf(cause)}`, { cause });
  }
  return {
    ...certificates,
    ...expecting(cluster['tls-server-name'] || hostOf(server)),
    rejectUnauthorized: !cluster['insecure-skip-tls-verify'],
    // Go trusts whatever the kubeconfig names, and OpenSSL by itself only a root.
    allowPartialTrustChain: true,
  };
}
