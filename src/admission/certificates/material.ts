/** What the certificate's Secret holds, and what is due to be done with it. */
import { createPrivateKey, X509Certificate } from 'node:crypto';
import { isIP } from 'node:net';
import type { KubeObject } from '../../api/types.js';

export const ROTATE_ANNOTATION = 'troupe.dev/rotate';

/** All in PEM. `ca` is empty for a certificate that the API server trusts by itself. */
export interface Issued {
  cert: string;
  key: string;
  ca: string;
}

export interface Pair extends Issued {
  parsed: X509Certificate;
}

export interface Material {
  /** What is served. */
  current: Pair | undefined;
  /** What will be, once every bundle has had its CA for a while. */
  next: Pair | undefined;
  /** Someone has asked for a new one. */
  asked: boolean;
}

const KEYS = {
  current: { cert: 'tls.crt', key: 'tls.key', ca: 'ca.crt' },
  next: { cert: 'next.crt', key: 'next.key', ca: 'next-ca.crt' },
};

export function decoded(base64 = ''): string {
  return Buffer.from(base64, 'base64').toString();
}

/** Each certificate of a bundle in one spelling, whatever its line ends. One that does not parse is left out. */
export function certificatesIn(pem: string): string[] {
  return (pem.match(/-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----/g) ?? []).flatMap((block) => {
    try {
      return new X509Certificate(block).toString();
    } catch {
      return [];
    }
  });
}

function pairOf(data: Record<string, string>, keys: typeof KEYS.current): Pair | undefined {
  const [cert, key, ca] = [decoded(data[keys.cert]), decoded(data[keys.key]), decoded(data[keys.ca])];
  try {
    const parsed = new X509Certificate(cert);
    return parsed.checkPrivateKey(createPrivateKey(key)) ? { cert, key, ca, parsed } : undefined;
  } catch {
    return undefined;
  }
}

export function materialOf(secret: KubeObject): Material {
  const { data = {} } = secret as { data?: Record<string, string> };
  const asked = secret.metadata.annotations?.[ROTATE_ANNOTATION] !== undefined;
  return { current: pairOf(data, KEYS.current), next: pairOf(data, KEYS.next), asked };
}

/** For a merge patch of the Secret's `data`. Without a pair, it removes those keys. */
export function dataOf(slot: keyof typeof KEYS, pair: Issued | undefined): Record<string, string | null> {
  const parts = ['cert', 'key', 'ca'] as const;
  return Object.fromEntries(parts.map((part) => [KEYS[slot][part], pair ? btoa(pair[part]) : null]));
}

export function authoritiesOf({ current, next }: Material): string[] {
  return certificatesIn(`${current?.ca ?? ''}${next?.ca ?? ''}`);
}

export function expiryOf({ parsed }: Pair): number {
  return Date.parse(parsed.validTo);
}

export function hostsIn(pair: Pair | undefined): string[] {
  const names = pair?.parsed.subjectAltName?.split(', ') ?? [];
  return names.flatMap((name) => /^(?:DNS|IP Address):([\w.:-]+)$/.exec(name)?.[1] ?? []);
}

/** Whether an API server would accept it now, as any of these hosts. */
export function serves(pair: Pair, hosts: readonly string[], now: number): boolean {
  const names = (host: string): unknown => (isIP(host) ? pair.parsed.checkIP(host) : pair.parsed.checkHost(host));
  return expiryOf(pair) > now && hosts.every(names);
}

interface Timing {
  /** Of a new certificate. */
  lifetime: number;
  now: number;
  /** For how long every bundle has had the Secret's CAs. Negative if one lacks any. */
  trustedFor: number;
}

/** For every API server to have read a new bundle. */
export const SETTLE_MS = 1000;

function promoteAfter(lifetime: number): number {
  return Math.max(SETTLE_MS, Math.min(60_000, lifetime / 20));
}

/** For every replica to have changed to a new certificate, even one that was cut off for a while. */
export function pruneAfter(lifetime: number): number {
  return Math.min(600_000, lifetime / 10);
}

export type Move = 'create' | 'stage' | 'promote';

export function nextMove(
  { current, next, asked }: Material,
  hosts: readonly string[],
  timing: Timing,
): Move | undefined {
  const { lifetime, now, trustedFor } = timing;
  if (!current?.ca) return 'create';
  const works = serves(current, hosts, now);
  if (next?.ca && serves(next, hosts, now)) {
    return trustedFor >= (works ? promoteAfter(lifetime) : SETTLE_MS) ? 'promote' : undefined;
  }
  return asked || !works || expiryOf(current) - now < lifetime / 3 ? 'stage' : undefined;
}
