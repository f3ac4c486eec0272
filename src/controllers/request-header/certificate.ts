import { X509Certificate } from 'node:crypto';
import type { Socket } from 'node:net';
import type { DetailedPeerCertificate, TLSSocket } from 'node:tls';
import type { RequestHeaderBundle } from './bundle.js';

const CLIENT_USAGES = ['1.3.6.1.5.5.7.3.2', '2.5.29.37.0'];
const LONGEST_CHAIN = 8;

const authorities = new WeakMap<RequestHeaderBundle, X509Certificate[]>();

function authoritiesOf(bundle: RequestHeaderBundle): X509Certificate[] {
  const parsed = authorities.get(bundle) ?? bundle.clientCAs.map((pem) => new X509Certificate(pem));
  authorities.set(bundle, parsed);
  return parsed;
}

function isUsable(certificate: X509Certificate): boolean {
  const now = Date.now();
  // Despite its name, `keyUsage` holds the extended key usages. A certificate without any is good for all.
  const forClients = certificate.keyUsage?.some((usage) => CLIENT_USAGES.includes(usage)) ?? true;
  return forClients && Date.parse(certificate.validFrom) <= now && now <= Date.parse(certificate.validTo);
}

function issued(issuer: X509Certificate, certificate: X509Certificate): boolean {
  return issuer.ca && isUsable(issuer) && certificate.checkIssued(issuer) && certificate.verify(issuer.publicKey);
}

function chainsTo(roots: X509Certificate[], peer: DetailedPeerCertificate): boolean {
  let certificate = new X509Certificate(peer.raw);
  if (!isUsable(certificate)) return false;
  for (let length = 1; length <= LONGEST_CHAIN; length++) {
    if (roots.some((root) => issued(root, certificate))) return true;
    if (!peer.issuerCertificate || peer.issuerCertificate === peer) return false;
    peer = peer.issuerCertificate;
    const issuer = new X509Certificate(peer.raw);
    if (!issued(issuer, certificate)) return false;
    certificate = issuer;
  }
  return false;
}

/**
 * Whether the client on `socket` is the front proxy. The handshake's own verdict would not do: it is about whichever
 * CAs the server had at the time, and a connection outlives a change of CA.
 */
export function isFrontProxy(socket: Socket, bundle: RequestHeaderBundle): boolean {
  const peer = (socket as Partial<TLSSocket>).getPeerCertificate?.(true);
  if (!peer?.raw) return false;
  const names = bundle.allowedClientNames;
  if (names.length && !names.some((name) => name === peer.subject?.CN)) return false;
  return chainsTo(authoritiesOf(bundle), peer);
}
