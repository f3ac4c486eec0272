import { readFile } from 'node:fs/promises';
import { resolve } from 'node:path';
import { z } from '../../../index.js';
import type { VaultSource } from '../resources.js';
import { invalid, missing, type Problem, unsupported, type Value } from '../values.js';
import { type Login, VaultClient, type VaultOptions } from './client.js';
import { canonical } from './http.js';

const POD_TOKEN = '/var/run/secrets/kubernetes.io/serviceaccount/token';
/** What a header can hold. */
const HEADER_TEXT = /^[ -~]*$/;

const fields = z.custom<Record<string, unknown>>((value) => typeof value === 'object' && value !== null);
const version1 = z.object({ data: fields });
const version2 = z.object({ data: z.object({ data: fields, metadata: z.object({ version: z.number() }) }) });

/** A path without stray slashes, or `undefined` for one that a URL would take somewhere else. */
function cleanPath(path: string): string | undefined {
  const segments = path.split('/').filter(Boolean);
  return segments.length && !segments.some((segment) => /^\.\.?$/.test(segment)) ? segments.join('/') : undefined;
}

async function ownToken({ ownTokenFile }: VaultOptions): Promise<string | undefined> {
  if (!ownTokenFile) return process.env.VAULT_TOKEN;
  const token = await readFile(ownTokenFile, 'utf8');
  if (!token.trim()) throw new Error(`--vault-own-token-file: ${ownTokenFile} is empty`);
  return token;
}

async function loginOf(source: VaultSource, options: VaultOptions, owner: string): Promise<string | Login | Problem> {
  const { authentication, credential = {}, role } = source;
  if (authentication === 'token') {
    const token = (credential.token || (await ownToken(options)))?.trim();
    if (!token) return missing(`${owner} has no hashiCorpVault.credential.token, and VAULT_TOKEN is not set`);
    return HEADER_TEXT.test(token) ? token : invalid(`the Vault token for ${owner} is not printable ASCII`);
  }
  if (authentication !== 'kubernetes') return unsupported(`${owner}: hashiCorpVault.authentication ${authentication}`);
  if (credential.serviceAccountName) return unsupported(`${owner}: hashiCorpVault.credential.serviceAccountName`);
  const mount = cleanPath(source.mount ?? '');
  if (!mount) return invalid(`${owner} needs a hashiCorpVault.mount, without . or .. in it`);
  if (!role) return invalid(`${owner} needs a hashiCorpVault.role`);
  const file = resolve(credential.serviceAccount || POD_TOKEN);
  if (options.tokenFiles?.some((allowed) => resolve(allowed) === file)) return { mount, role, file };
  return { reason: 'NotAllowed', message: `${owner} names the file ${file}, which is not in --vault-token-file` };
}

function valueOf(body: unknown, { key, type }: VaultSource['secrets'][number], where: string): Value {
  const nested = type === 'secret' ? undefined : version2.safeParse(body).data?.data;
  const data = (nested ?? version1.safeParse(body).data)?.data ?? {};
  const value = Object.hasOwn(data, key) ? data[key] : null;
  if (value === null) return missing(`${where} has no key ${key}`);
  return typeof value === 'string' ? value : JSON.stringify(value);
}

/**
 * The parameters that `source` gives, or the one reason why it gives none. Nothing is sent or read unless the options
 * allow both the address and the file. A Vault that fails, rather than lacks something, throws.
 */
export async function readVault(
  source: VaultSource,
  options: VaultOptions,
  owner: string,
): Promise<Map<string, Value> | Problem> {
  const address = canonical(source.address);
  if (!address || !options.addresses?.some((allowed) => canonical(allowed) === address)) {
    const shown = source.address.replace(/[^/]*@/, '');
    return { reason: 'NotAllowed', message: `${owner} names the Vault ${shown}, which is not in --vault-address` };
  }
  if (!HEADER_TEXT.test(source.namespace ?? ''))
    return invalid(`${owner}: hashiCorpVault.namespace is not printable ASCII`);
  const login = await loginOf(source, options, owner);
  if (typeof login === 'object' && 'reason' in login) return login;

  const client = new VaultClient(address, source.namespace || process.env.VAULT_NAMESPACE, options);
  const bodies = new Map<string, unknown>();
  const read = async (secret: VaultSource['secrets'][number]): Promise<Value> => {
    if (!['', 'secret', 'secretV2'].includes(secret.type ?? ''))
      return unsupported(`${owner}: Vault secret type ${secret.type}`);
    const path = cleanPath(secret.path);
    if (!path)
      return invalid(`${owner}: the Vault path of parameter ${secret.parameter} is empty or has . or .. in it`);
    if (!bodies.has(path)) bodies.set(path, await client.read(path, login));
    const where = `Vault secret ${path} at ${address}`;
    return bodies.get(path) === undefined
      ? missing(`${where} does not exist`)
      : valueOf(bodies.get(path), secret, where);
  };

  const parameters = new Map<string, Value>();
  for (const secret of source.secrets) {
    const value = await read(secret);
    if (typeof value === 'string') options.sensitive?.(value);
    parameters.set(secret.parameter, value);
  }
  return parameters;
}
