import { execFile } from 'node:child_process';
import { generateKeyPairSync } from 'node:crypto';
import { readFileSync, writeFileSync } from 'node:fs';
import { promisify } from 'node:util';
import { stringify } from 'yaml';
import { findProgram } from '../processes/programs.js';

/**
 * The paths of three PEM files, as `cluster.tls` and `cluster.frontProxy` give them for servers and clients of your
 * own.
 *
 * @example
 * ```ts
 * import { readFileSync } from 'node:fs';
 * import { createServer } from 'node:https';
 *
 * const { certFile, keyFile }: CertificateFiles = cluster.tls;
 * createServer({ cert: readFileSync(certFile), key: readFileSync(keyFile) }).listen(0, '127.0.0.1');
 * ```
 * @category Test clusters
 */
export interface CertificateFiles {
  /** The certificate of the authority that signed it. */
  caFile: string;
  /** The certificate. */
  certFile: string;
  /** Its private key. */
  keyFile: string;
}

/** @internal */
export function writeKey(path: string): string {
  const { privateKey } = generateKeyPairSync('ec', { namedCurve: 'P-256' });
  writeFileSync(path, privateKey.export({ type: 'sec1', format: 'pem' }), { mode: 0o600 });
  return path;
}

const EXTENSIONS = `
[req]
distinguished_name = name
[name]
[authority]
basicConstraints = critical, CA:TRUE
keyUsage = critical, keyCertSign
[leaf]
extendedKeyUsage = serverAuth, clientAuth
subjectAltName = IP:127.0.0.1, DNS:localhost
`;

/** @internal Makes an authority and a certificate for loopback, in files whose names start with `stem`. */
export async function makeCertificate(stem: string, commonName: string): Promise<CertificateFiles> {
  const program = await findProgram('openssl');
  const openssl = (...args: string[]): Promise<unknown> => promisify(execFile)(program, args);
  const [caFile, certFile, request, config] = [`${stem}-ca.crt`, `${stem}.crt`, `${stem}.csr`, `${stem}.cnf`];
  const [caKey, keyFile] = [writeKey(`${stem}-ca.key`), writeKey(`${stem}.key`)];
  writeFileSync(config, EXTENSIONS);
  const newRequest = ['req', '-new', '-config', config];
  const selfSigned = ['-x509', '-days', '365', '-extensions', 'authority'];
  await openssl(...newRequest, ...selfSigned, '-key', caKey, '-subj', `/CN=${commonName}-ca`, '-out', caFile);
  await openssl(...newRequest, '-key', keyFile, '-subj', `/CN=${commonName}`, '-out', request);
  const signer = ['-CA', caFile, '-CAkey', caKey, '-set_serial', '2', '-days', '365', '-sha256'];
  await openssl('x509', '-req', '-in', request, ...signer, '-extfile', config, '-extensions', 'leaf', '-out', certFile);
  return { caFile, certFile, keyFile };
}

/** @internal */
export function writeKubeconfig(path: string, server: string, caFile: string, token: string): string {
  const name = 'troupe-local';
  // On loopback, compression only costs time.
  const cluster = { server, 'certificate-authority-data': readFileSync(caFile, 'base64'), 'disable-compression': true };
  const config = {
    apiVersion: 'v1',
    kind: 'Config',
    'current-context': name,
    clusters: [{ name, cluster }],
    users: [{ name, user: { token } }],
    contexts: [{ name, context: { cluster: name, user: name } }],
  };
  writeFileSync(path, stringify(config), { mode: 0o600 });
  return path;
}
