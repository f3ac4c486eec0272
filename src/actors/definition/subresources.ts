/** The subresources that a controller has declared, under any of the keys that do so. */
import type { Declarations, FromOptions } from '../../api/declarations.js';
import type { Kind } from '../../api/kind.js';
import { Pod } from '../../api/kinds.js';
import type { Subresource } from '../../api/subresource.js';
import type { KubeObject } from '../../api/types.js';
import { versionId } from '../../kube/cache/cache.js';

export type Resolve = <T extends object>(value: FromOptions<T, Record<string, unknown>>) => T;

export function subresourcesOf(
  spec: Declarations<unknown, unknown, unknown, Record<string, unknown>>,
  resolve: Resolve,
): Subresource[] {
  const on = (kinds: readonly Kind[], name: string, ...verbs: Subresource['verb'][]): Subresource[] =>
    kinds.flatMap((kind) => verbs.map((verb) => ({ kind, name, verb })));
  return [
    ...on(resolve(spec.scales ?? []), 'scale', 'get', 'patch'),
    ...on(spec.evicts ? [Pod] : [], 'eviction', 'create'),
    ...on(resolve(spec.statuses ?? []), 'status', 'patch'),
    ...on(resolve(spec.tokens ?? []), 'token', 'create'),
    ...resolve(spec.subresources ?? []),
  ];
}

/** `key` is where the definition should have it. */
export function declaredSubresource(
  { name: controller, subresources }: { name: string; subresources: readonly Subresource[] },
  object: Pick<KubeObject, 'apiVersion' | 'kind'>,
  { name, verb }: Pick<Subresource, 'name' | 'verb'>,
  key: string,
): Subresource {
  const found = subresources.find(
    (it) => it.name === name && it.verb === verb && versionId(it.kind) === versionId(object),
  );
  if (!found) throw new TypeError(`${controller} must declare the ${name} of ${object.kind} with \`${key}\``);
  return found;
}
