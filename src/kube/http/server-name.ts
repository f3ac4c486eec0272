import { X509Certificate } from 'node:crypto';
import { isIP } from 'node:net';
import { checkServerIdentity, type ConnectionOptions, type PeerCertificate } from 'node:tls';

/** Some releases of Node match no IPv6 address in their own check. */
export function checkName(name: string, certificate: PeerCertificate): Error | undefined {
  if (!isIP(name)) return checkServerIdentity(name, certificate);
  if (new X509Certificate(certificate.raw).checkIP(name)) return undefined;
  return new Error(`the server's certificate is for ${certificate.subjectaltname ?? 'no address'}, and not ${name}`);
}

/** Checks that a TLS connection has reached `name`. Through a proxy, Node does not know which address was meant. */
export function expecting(name: string): Pick<ConnectionOptions, 'servername' | 'checkServerIdentity'> {
  return {
    servername: isIP(name) ? '' : name,
    checkServerIdentity: (_, certificate) => checkName(name, certificate),
  };
}
