/** The TLS settings that Vault's own client, and so KEDA, takes from the environment. */
import { readdir, readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { checkServerIdentity, type ConnectionOptions } from 'node:tls';

async function authorities({
  VAULT_CACERT,
  VAULT_CACERT_BYTES,
  VAULT_CAPATH,
}: NodeJS.ProcessEnv): Promise<ConnectionOptions['ca']> {
  if (VAULT_CACERT) return readFile(VAULT_CACERT);
  if (VAULT_CACERT_BYTES || !VAULT_CAPATH) return VAULT_CACERT_BYTES || undefined;
  // A mounted Secret also has folders of its own, whose names begin with two dots.
  const names = (await readdir(VAULT_CAPATH)).filter((name) => !name.startsWith('.'));
  return Promise.all(names.map((name) => readFile(join(VAULT_CAPATH, name))));
}

/** The files are read for each request, so a certificate can be renewed in place. */
export async function tlsOptions(env: NodeJS.ProcessEnv): Promise<ConnectionOptions> {
  const { VAULT_CLIENT_CERT: cert, VAULT_CLIENT_KEY: key, VAULT_TLS_SERVER_NAME: servername } = env;
  if (!cert !== !key) throw new Error('give both VAULT_CLIENT_CERT and VAULT_CLIENT_KEY');
  return {
    ca: await authorities(env),
    ...(cert && key && { cert: await readFile(cert), key: await readFile(key) }),
    ...(servername && { servername, checkServerIdentity: (_, peer) => checkServerIdentity(servername, peer) }),
  };
}
