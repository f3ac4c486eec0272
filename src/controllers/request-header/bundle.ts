import { X509Certificate } from 'node:crypto';
import { type ConfigMap, TerminalError, z } from '../../index.js';

/**
 * Which headers the front proxy sets, and who may be the front proxy. It is frozen, and each change replaces it whole.
 * A key that is missing or empty in the ConfigMap gives an empty list.
 *
 * @example
 * ```ts
 * import type { RequestHeaderBundle } from 'kube-troupe/request-header';
 *
 * const trustsAnyone = (bundle: RequestHeaderBundle | undefined) => Boolean(bundle?.clientCAs.length);
 * ```
 * @category Authentication
 */
export interface RequestHeaderBundle {
  /** The headers that may hold the user's name. The first that has a value counts. */
  readonly usernameHeaders: readonly string[];
  /** The headers that may hold the user's uid. The first that has a value counts. */
  readonly uidHeaders: readonly string[];
  /** The headers that hold the user's groups. */
  readonly groupHeaders: readonly string[];
  /** The prefixes of the headers that hold further facts about the user. */
  readonly extraHeaderPrefixes: readonly string[];
  /** The common names that the front proxy's certificate may have. An empty list allows any. */
  readonly allowedClientNames: readonly string[];
  /** Each certificate of the client CA, in PEM. An empty list trusts no one. */
  readonly clientCAs: readonly string[];
}

/**
 * Says in which ConfigMap the front proxy's settings are, and under which keys. Each defaults to the name that the API
 * server uses. `clientCaKey` holds PEM certificates, and the other keys a JSON array of strings.
 *
 * @example
 * ```ts
 * import { createRequestHeader, type RequestHeaderOptions } from 'kube-troupe/request-header';
 *
 * const where: Partial<RequestHeaderOptions> = { namespace: 'auth', name: 'front-proxy' };
 * const frontProxy = createRequestHeader(where);
 * ```
 * @category Authentication
 */
export interface RequestHeaderOptions {
  /** The ConfigMap's namespace. Default: `kube-system`. */
  namespace: string;
  /** The ConfigMap's name. Default: `extension-apiserver-authentication`. */
  name: string;
  /** The key with the bundle's `usernameHeaders`. Default: `requestheader-username-headers`. */
  usernameHeadersKey: string;
  /** The key with its `uidHeaders`. Default: `requestheader-uid-headers`. */
  uidHeadersKey: string;
  /** The key with its `groupHeaders`. Default: `requestheader-group-headers`. */
  groupHeadersKey: string;
  /** The key with its `extraHeaderPrefixes`. Default: `requestheader-extra-headers-prefix`. */
  extraHeaderPrefixesKey: string;
  /** The key with its `allowedClientNames`. Default: `requestheader-allowed-names`. */
  allowedClientNamesKey: string;
  /** The key with its `clientCAs`. Default: `requestheader-client-ca-file`. */
  clientCaKey: string;
}

type Shape = Record<keyof RequestHeaderOptions, z.ZodDefault<z.ZodString>>;

export function optionsSchema(given: Partial<RequestHeaderOptions>): z.ZodObject<Shape> {
  const option = (fallback: string, help: string): Shape['name'] => z.string().min(1).default(fallback).describe(help);
  const key = (name: keyof Shape, suffix: string, holds: string): Shape['name'] =>
    option(given[name] ?? `requestheader-${suffix}`, `the key that holds ${holds}`);
  return z.object({
    namespace: option(given.namespace ?? 'kube-system', "the ConfigMap's namespace"),
    name: option(given.name ?? 'extension-apiserver-authentication', "the ConfigMap's name"),
    usernameHeadersKey: key('usernameHeadersKey', 'username-headers', 'the user name headers'),
    uidHeadersKey: key('uidHeadersKey', 'uid-headers', 'the uid headers'),
    groupHeadersKey: key('groupHeadersKey', 'group-headers', 'the group headers'),
    extraHeaderPrefixesKey: key('extraHeaderPrefixesKey', 'extra-headers-prefix', 'the prefixes of extra headers'),
    allowedClientNamesKey: key('allowedClientNamesKey', 'allowed-names', "the front proxy's common names"),
    clientCaKey: key('clientCaKey', 'client-ca-file', "the CA of the front proxy's certificate"),
  });
}

function parseList(text: string): string[] {
  // Go writes an empty list as null.
  return z.array(z.string()).parse(JSON.parse(text) ?? []);
}

function parseCertificates(text: string): string[] {
  // Text before the first certificate is a comment, unless there is no certificate at all.
  const blocks = text.split(/(?=-----BEGIN CERTIFICATE-----)/).filter((block) => block.includes('-----BEGIN CERT'));
  return (blocks.length ? blocks : [text]).map((block) => new X509Certificate(block).toString());
}

/** Throws a `TerminalError` that names the key at fault. */
export function parseBundle({ metadata, data = {} }: ConfigMap, options: RequestHeaderOptions): RequestHeaderBundle {
  const read = (key: string, parse = parseList, expected = 'a JSON array of strings'): readonly string[] => {
    const text = Object.hasOwn(data, key) && data[key]?.trim();
    try {
      return Object.freeze(text ? parse(text) : []);
    } catch (cause) {
      const where = `ConfigMap ${metadata.namespace}/${metadata.name}`;
      const message = `${where}: ${key} is not ${expected}; keeping the last good settings`;
      throw new TerminalError(message, { reason: 'InvalidConfigMap', cause });
    }
  };
  return Object.freeze({
    usernameHeaders: read(options.usernameHeadersKey),
    uidHeaders: read(options.uidHeadersKey),
    groupHeaders: read(options.groupHeadersKey),
    extraHeaderPrefixes: read(options.extraHeaderPrefixesKey),
    allowedClientNames: read(options.allowedClientNamesKey),
    clientCAs: read(options.clientCaKey, parseCertificates, 'a list of PEM certificates'),
  });
}
