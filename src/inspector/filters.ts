import type { ActorFilter } from '../bus/protocol.js';

/**
 * Reads `controller[/namespace[/name]]`, where `*` matches anything and `_` is no namespace. `controller/x` gives two
 * filters, since `x` may be a namespace or a cluster-scoped object. Gives `undefined` for any other text.
 */
export function parseFilter(text = '*'): ActorFilter[] | undefined {
  const parts = text.split('/');
  if (parts.length > 3 || parts.includes('')) return undefined;
  const [controller, namespace, name] = parts.map((part) => (part === '*' ? undefined : part));
  if (namespace === '_') return [{ controller, namespace: '', name }];
  const filter = { controller, namespace, name };
  return parts.length === 2 && namespace ? [filter, { controller, namespace: '', name: namespace }] : [filter];
}
