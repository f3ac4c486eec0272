/** Proxies, as Go's programs choose them. The libraries for `NO_PROXY` know no CIDRs, which clusters rely on. */
import { Agent } from 'node:http';
import { Agent as HttpsAgent, type RequestOptions } from 'node:https';
import { BlockList, isIP } from 'node:net';
import type { ConnectionOptions } from 'node:tls';
import { UsageError } from '../../api/errors.js';
import { expecting } from './server-name.js';

export function hostOf({ hostname }: URL): string {
  return hostname.replace(/^\[|\]$/g, '');
}

export function portOf({ port, protocol }: URL): number {
  return Number(port || (protocol === 'https:' ? 443 : 80));
}

/** Whether `host` is the address `range`, or lies in it if that is a CIDR. */
function isWithin(host: string, range: string): boolean {
  const [, address = '', bits] = /^([^/]+)(?:\/(\d+))?$/.exec(range) ?? [];
  const family = isIP(address);
  const width = family === 4 ? 32 : 128;
  if (!family || family !== isIP(host) || Number(bits) > width) return false;
  const type = family === 4 ? 'ipv4' : 'ipv6';
  const list = new BlockList();
  list.addSubnet(address, Number(bits ?? width), type);
  return list.check(host, type);
}

function exempts(entry: string, url: URL): boolean {
  const [, bracketed, plain, port] = /^(?:\[(.+)\]|([^:]+)):(\d+)$/.exec(entry) ?? [];
  if (port && Number(port) !== portOf(url)) return false;
  const pattern = bracketed ?? plain ?? entry;
  const host = hostOf(url);
  if (entry === '*') return true;
  if (isIP(host)) return isWithin(host, pattern);
  const domain = pattern.replace(/^\*\./, '.');
  return domain.startsWith('.') ? host.endsWith(domain) : host === domain || host.endsWith(`.${domain}`);
}

export function parseProxy(text: string, setting: string): URL {
  const url = URL.canParse(text) ? new URL(text) : undefined;
  if (url?.hostname && /^(https?|socks5h?):$/.test(url.protocol)) return url;
  // The text may hold a password, so it is not repeated.
  throw new UsageError(`${setting} must be an http, https or socks5 URL, such as http://proxy:3128`);
}

/** The proxy that the environment names for `url`. Loopback never has one. */
export function proxyFor(url: URL, env: NodeJS.ProcessEnv): URL | undefined {
  const variable = (name: string): string => env[name] || env[name.toLowerCase()] || '';
  const name = url.protocol === 'https:' ? 'HTTPS_PROXY' : 'HTTP_PROXY';
  const proxy = variable(name);
  if (!proxy || url.hostname === 'localhost') return undefined;
  const entries = ['127.0.0.0/8', '::1', ...variable('NO_PROXY').toLowerCase().split(',')].map((it) => it.trim());
  if (entries.some((entry) => entry && exempts(entry, url))) return undefined;
  return parseProxy(proxy.includes('://') ? proxy : `http://${proxy}`, name);
}

/** For an `https` proxy, `ca` and `rejectUnauthorized` say how it is itself trusted. */
type AgentOptions = { keepAlive?: boolean } & Pick<ConnectionOptions, 'ca' | 'rejectUnauthorized'>;

/** HTTP/1.1 connections to `url`. */
export async function createAgent(url: URL, proxy: URL | undefined, options: AgentOptions = {}): Promise<Agent> {
  const secure = url.protocol === 'https:';
  const { keepAlive } = options;
  if (!proxy) return secure ? new HttpsAgent({ keepAlive }) : new Agent({ keepAlive });
  if (proxy.protocol.startsWith('socks')) {
    const { SocksProxyAgent } = await import('socks-proxy-agent');
    // With the `h`, the proxy resolves the name, as it does for Go with either scheme.
    return new SocksProxyAgent(proxy.href.replace(/^socks5:/, 'socks5h:'), { keepAlive });
  }
  if (secure) return new (await import('https-proxy-agent')).HttpsProxyAgent(proxy, options);
  return new (await import('http-proxy-agent')).HttpProxyAgent(proxy, options);
}

/**
 * Gives options for `request` of `node:http` or `node:https`, with which a call of your own obeys `HTTPS_PROXY`,
 * `HTTP_PROXY` and `NO_PROXY` as kubectl does. They are empty if `url` needs no proxy.
 *
 * @example
 * ```ts
 * import { request } from 'node:https';
 *
 * const url = new URL('https://example.com/status');
 * request(url, await proxyOptions(url), (reply) => console.log(reply.statusCode)).end();
 * ```
 * @category Utilities
 */
export async function proxyOptions(url: URL): Promise<RequestOptions> {
  const proxy = proxyFor(url, process.env);
  return proxy ? { ...expecting(hostOf(url)), agent: await createAgent(url, proxy) } : {};
}
