import type { IncomingMessage } from 'node:http';
import type { Http2ServerRequest } from 'node:http2';
import type { RequestHeaderBundle } from './bundle.js';

export type NodeRequest = IncomingMessage | Http2ServerRequest;

/**
 * Who the front proxy says is calling. `authenticate` gives one.
 *
 * @example
 * ```ts
 * import type { Identity } from 'kube-troupe/request-header';
 *
 * const isAdministrator = ({ groups }: Identity) => groups.includes('system:masters');
 * ```
 * @category Authentication
 */
export interface Identity {
  /** The user's name. */
  user: string;
  /** The user's uid, if the front proxy sent one. */
  uid?: string;
  /** The user's groups. A repeated header gives several, and a comma separates nothing. */
  groups: string[];
  /** Further facts about the user. The keys are lower-cased, and then percent-decoded. */
  extra: Record<string, string[]>;
}

/** A lower-case name and one value. */
type Header = [string, string];

function lower(names: readonly string[]): string[] {
  return names.map((name) => name.toLowerCase());
}

/** Removes the front proxy's headers from each of Node's views of the request, and returns them in order. */
export function takeHeaders(request: NodeRequest, bundle: RequestHeaderBundle): Header[] {
  const names = lower([...bundle.usernameHeaders, ...bundle.uidHeaders, ...bundle.groupHeaders]);
  const prefixes = lower(bundle.extraHeaderPrefixes);
  // Node builds these from rawHeaders on first use, by a count that it took earlier, so they are built first.
  const views = [request.headers, 'headersDistinct' in request ? request.headersDistinct : {}];
  const taken: Header[] = [];
  const raw = request.rawHeaders.splice(0);
  for (let index = 0; index < raw.length; index += 2) {
    const [given = '', value = ''] = raw.slice(index, index + 2);
    const name = given.toLowerCase();
    if (names.includes(name) || prefixes.some((prefix) => name.startsWith(prefix))) {
      // The API server sends UTF-8, which Node reads as Latin-1.
      taken.push([name, Buffer.from(value, 'latin1').toString()]);
      for (const view of views) delete view[name];
    } else request.rawHeaders.push(given, value);
  }
  return taken;
}

function decodeKey(key: string): string {
  try {
    return decodeURIComponent(key);
  } catch {
    // Kubernetes keeps a key that is not well formed as it came.
    return key;
  }
}

export function identityOf(headers: Header[], bundle: RequestHeaderBundle): Identity | undefined {
  const valuesOf = (names: readonly string[]): string[][] =>
    lower(names).map((wanted) => headers.filter(([name]) => name === wanted).map(([, value]) => value));
  const firstOf = (names: readonly string[]): string | undefined => valuesOf(names).find(([first]) => first)?.[0];

  const user = firstOf(bundle.usernameHeaders);
  if (!user) return undefined;
  const extra = new Map<string, string[]>();
  for (const prefix of lower(bundle.extraHeaderPrefixes)) {
    for (const [name, value] of headers.filter(([name]) => name.startsWith(prefix))) {
      const key = decodeKey(name.slice(prefix.length));
      extra.set(key, [...(extra.get(key) ?? []), value]);
    }
  }
  const groups = valuesOf(bundle.groupHeaders).flat().filter(Boolean);
  return { user, uid: firstOf(bundle.uidHeaders), groups, extra: Object.fromEntries(extra) };
}
