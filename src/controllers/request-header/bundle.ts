import { X509Certificate } from 'node:crypto';
import { type ConfigMap, TerminalError, z } from '../../index.js';

/** What the front proxy sets, and who may be the front proxy. It is frozen, and replaced whole. */
export interface RequestHeaderBundle {
  readonly usernameHeaders: readonly string[];
  readonly uidHeaders: readonly string[];
  readonly groupHeaders: readonly string[];
  readonly extraHeaderPrefixes: readonly string[];
  /** An empty list allows any common name. */
  readonly allowedClientNames: readonly string[];
  /** Each certificate of the client CA, in PEM. An empty list trusts no one. */
  readonly clientCAs: readonly string[];
}

/** Where the settings are. Each defaults to the name that the API server uses. */
export interface RequestHeaderOptions {
  namespace: string;
  name: string;
  usernameHeadersKey: string;
  uidHeadersKey: string;
  groupHeadersKey: string;
  extraHeaderPrefixesKey: string;
  allowedClientNamesKey: string;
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
