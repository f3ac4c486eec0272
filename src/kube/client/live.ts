/** Reads that go straight to the API server, and see what the kind's selection does. */
import type { ListOptions } from '../../api/context.js';
import type { Kind } from '../../api/kind.js';
import type { KubeObject, ObjectRef } from '../../api/types.js';
import type { KubeClient, ListRequest } from './client.js';
import { toEntry } from '../cache/entry.js';
import { type OnOmitted, withIndexKey } from '../cache/indexes.js';
import { checkWithin, formatSelector, matches, nameSelector, scopeOf } from '../objects/selector.js';

export async function liveGet(client: KubeClient, kind: Kind, ref: ObjectRef): Promise<KubeObject | undefined> {
  checkWithin(kind, ref);
  const found = await client.get(kind, ref);
  return found && matches(kind.selection.selector, found.metadata.labels) ? toEntry(found).object : undefined;
}

export function listRequest(kind: Kind, where: ListOptions): ListRequest {
  const { namespace, name, selector } = scopeOf(kind, where);
  return { namespace, labelSelector: formatSelector(selector), fieldSelector: nameSelector(name) };
}

export async function liveList(
  client: KubeClient,
  kind: Kind,
  where: ListOptions,
  omit: OnOmitted,
): Promise<KubeObject[]> {
  const { items } = await client.list(kind, listRequest(kind, where), (object) => toEntry(object).object);
  return withIndexKey(kind, where, items, omit);
}
