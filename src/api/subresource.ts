import type { Kind, ObjectOf } from './kind.js';
import { keyCheck } from './known-keys.js';

/** One way to call one subresource of a kind, carrying the types of what is sent and of the reply. */
export interface Subresource<K extends Kind = Kind, Body = unknown, Reply = unknown> {
  readonly kind: K;
  readonly name: string;
  /** As RBAC has it. A `patch` is a strategic one for a built-in kind, and else a merge. */
  readonly verb: 'get' | 'create' | 'update' | 'patch';
  /** The reply is not JSON, as a Pod's log is not. */
  readonly text?: boolean;
  /** Never set: it carries the types. */
  readonly types?: { object: ObjectOf<K>; body: Body; reply: Reply };
}

const checkKeys = keyCheck<Omit<Subresource, 'types'>>({ kind: true, name: true, verb: true, text: true });

/** Declare the result in a controller's `subresources`, and use it with `ctx.call`. For a `get`, the body is the query. */
export function defineSubresource<K extends Kind, Body = object, Reply = unknown>(
  definition: Omit<Subresource<K>, 'types'>,
): Subresource<K, Body, Reply> {
  checkKeys(definition, `subresource ${JSON.stringify(definition.name)}`);
  return Object.freeze({ ...definition });
}
