/** A kubeconfig's `oidc` auth-provider, which is renewed as kubectl renews it. */
import { once } from 'node:events';
import type { IncomingMessage } from 'node:http';
import { request } from 'node:https';
import { text } from 'node:stream/consumers';
import { z } from 'zod';
import { messageOf } from '../../api/errors.js';
import { type Login, readPem } from './access.js';
import { providerEditor, type UserEntry } from './kubeconfig-file.js';
import { proxyOptions } from '../http/proxy.js';

type Settings = Record<string, string | undefined>;

const TIMEOUT_MS = 30_000;
/** More than the time by which credentials are fetched ahead of their end. */
const RENEW_WITHIN_MS = 70_000;

const discovery = z.object({ token_endpoint: z.url() });
const grant = z.object({ id_token: z.string(), refresh_token: z.string().optional() });

function expiryOf(token: string | undefined): number {
  if (!token) return 0;
  try {
    const claims: unknown = JSON.parse(Buffer.from(token.split('.')[1]!, 'base64url').toString());
    return z.object({ exp: z.number() }).parse(claims).exp * 1000;
  } catch {
    throw new Error("the auth-provider's id-token is not a JWT with an expiry");
  }
}

/** No error quotes the answer, which may hold tokens. */
async function ask<T>(
  address: string,
  schema: z.ZodType<T>,
  ca: string | undefined,
  post?: { form: Settings; auth?: string },
): Promise<T> {
  const url = new URL(address);
  const headers = post && { 'content-type': 'application/x-www-form-urlencoded' };
  const signal = AbortSignal.timeout(TIMEOUT_MS);
  const trust = { ca, allowPartialTrustChain: true };
  const options = {
    ...(await proxyOptions(url)),
    ...trust,
    method: post ? 'POST' : 'GET',
    auth: post?.auth,
    headers,
    signal,
  };
  const sent = request(url, options).on('error', () => {});
  sent.end(post && new URLSearchParams(post.form as Record<string, string>).toString());
  const [reply] = (await once(sent, 'response')) as [IncomingMessage];
  const body = await text(reply);
  try {
    return schema.parse(JSON.parse(body));
  } catch {
    throw new Error(`${url.origin}${url.pathname} answered ${reply.statusCode}, without what was asked for`);
  }
}

async function refresh(settings: Settings): Promise<z.output<typeof grant>> {
  const { 'idp-issuer-url': issuer = '', 'client-id': id = '', 'client-secret': secret = '' } = settings;
  const field = 'idp-certificate-authority';
  const ca = readPem(field, settings[field], settings[`${field}-data`]);
  const { token_endpoint } = await ask(`${issuer.replace(/\/$/, '')}/.well-known/openid-configuration`, discovery, ca);
  const form = { grant_type: 'refresh_token', refresh_token: settings['refresh-token'] };
  // Providers take the client's name either in a header or in the form, and do not say which.
  return ask(token_endpoint, grant, ca, { form, auth: [id, secret].map(encodeURIComponent).join(':') }).catch(() =>
    ask(token_endpoint, grant, ca, { form: { ...form, client_id: id, ...(secret && { client_secret: secret }) } }),
  );
}

/** New tokens are stored in the kubeconfig, since the old refresh token may be good for one use. */
export async function providedLogin({ 'auth-provider': provider, origin }: UserEntry): Promise<Login> {
  const { name, config: settings = {} } = provider!;
  if (name !== 'oidc') throw new Error(`kubectl no longer has the auth-provider ${name}; use its exec plugin`);
  const present = { token: settings['id-token'], expiresAt: expiryOf(settings['id-token']) };
  const left = present.expiresAt - Date.now();
  if (left > (settings['refresh-token'] ? RENEW_WITHIN_MS : 0)) return present;
  if (!settings['refresh-token'])
    throw new Error('the id-token has expired and there is no refresh-token; log in again');
  try {
    const store = providerEditor(origin!);
    const { id_token, refresh_token } = await refresh(settings);
    store({ 'id-token': id_token, 'refresh-token': refresh_token || settings['refresh-token'] });
    return { token: id_token, expiresAt: expiryOf(id_token) };
  } catch (cause) {
    throw new Error(`cannot renew the id-token: ${messageOf(cause)}`, { cause });
  }
}
