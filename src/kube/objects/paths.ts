import { TerminalError } from '../../api/errors.js';
import type { KindNames } from '../../api/kind.js';
import type { ObjectRef } from '../../api/types.js';

export type Query = Record<string, string | number | boolean | undefined>;

function segment(text: string): string {
  // Escaping leaves dots as they are, and the server decodes a slash before it routes.
  if (!text || /^\.\.?$|[/%]/.test(text)) throw new TerminalError(`${JSON.stringify(text)} is not a valid name`);
  return encodeURIComponent(text);
}

export function apiPath(apiVersion: string): string {
  const parts = apiVersion.split('/');
  if (parts.length > 2) throw new TerminalError(`${JSON.stringify(apiVersion)} is not an apiVersion`);
  return `/${parts.length > 1 ? 'apis' : 'api'}/${parts.map(segment).join('/')}`;
}

export function collectionPath(kind: KindNames, namespace?: string): string {
  const scope = kind.namespaced && namespace ? `/namespaces/${segment(namespace)}` : '';
  return `${apiPath(kind.apiVersion)}${scope}/${kind.plural}`;
}

export function objectPath(kind: KindNames, ref: ObjectRef): string {
  if (kind.namespaced && !ref.namespace) throw new TerminalError(`${kind.kind} ${ref.name} needs a namespace`);
  return `${collectionPath(kind, ref.namespace)}/${segment(ref.name)}`;
}

export function withQuery(path: string, query: Query | undefined): string {
  let joiner = '?';
  for (const name in query) {
    const value = query[name];
    if (value === undefined || value === '') continue;
    path += `${joiner}${name}=${encodeURIComponent(value)}`;
    joiner = '&';
  }
  return path;
}

/** `namespace/name`, or the name alone. */
export function keyOf(ref: ObjectRef): string {
  return ref.namespace ? [ref.namespace, ref.name].join('/') : ref.name;
}

export function refOf(key: string): ObjectRef {
  const slash = key.indexOf('/');
  return slash < 0 ? { name: key } : { namespace: key.slice(0, slash), name: key.slice(slash + 1) };
}

/** Such as `Secret shop/db`, for messages. */
export function titleOf(kind: { kind: string }, ref: ObjectRef): string {
  return `${kind.kind} ${keyOf(ref)}`;
}

/** The title of something in a member cluster, if it is in one. */
export function placed(title: string, cluster: string | undefined): string {
  return cluster === undefined ? title : `${title} in the cluster ${cluster}`;
}
