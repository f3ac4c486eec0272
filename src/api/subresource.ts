import type { Kind, ObjectOf } from './kind.js';
import { keyCheck } from './known-keys.js';

/**
 * One way to call one subresource of a kind, as `defineSubresource` returns it. It carries the types of the request's
 * body and of the reply.
 *
 * @example
 * ```ts
 * const Log: Subresource<typeof Pod, { tailLines: number }, string> = defineSubresource({
 *   kind: Pod,
 *   name: 'log',
 *   verb: 'get',
 *   text: true,
 * });
 * ```
 * @category Kinds
 */
export interface Subresource<K extends Kind = Kind, Body = unknown, Reply = unknown> {
  /** The kind that has the subresource. */
  readonly kind: K;
  /** The subresource's name, such as `resize` or `log`. */
  readonly name: string;
  /**
   * The verb, as RBAC has it. For a `get`, the body is sent as the query. A `patch` is strategic for a built-in kind,
   * and a merge patch for any other.
   */
  readonly verb: 'get' | 'create' | 'update' | 'patch';
  /** Gives the reply as text, for one that is not JSON, such as a Pod's log. Default: false. */
  readonly text?: boolean;
  /** Never set. It only carries the types for the compiler. */
  readonly types?: { object: ObjectOf<K>; body: Body; reply: Reply };
}

const checkKeys = keyCheck<Omit<Subresource, 'types'>>({ kind: true, name: true, verb: true, text: true });

/**
 * Declares a call of a subresource for which `ctx` has no method. List the result in a controller's `subresources`,
 * which generates its RBAC, and use it with `ctx.call`. Streams, such as `exec`, cannot be called.
 *
 * @example
 * ```ts
 * const Resize = defineSubresource<typeof Pod, { spec: object }, Pod>({ kind: Pod, name: 'resize', verb: 'patch' });
 * await ctx.call(Resize, pod, { spec: { containers: [{ name: 'app', resources: { limits: { cpu: '2' } } }] } });
 * ```
 * @category Kinds
 */
export function defineSubresource<K extends Kind, Body = object, Reply = unknown>(
  definition: Omit<Subresource<K>, 'types'>,
): Subresource<K, Body, Reply> {
  checkKeys(definition, `subresource ${JSON.stringify(definition.name)}`);
  return Object.freeze({ ...definition });
}
