import type { Kind } from '../api/kind.js';
import type { ObjectRef } from '../api/types.js';
import type { KubeClient } from '../kube/client/client.js';
import { managersOf } from '../kube/objects/field-sets.js';

/**
 * Leaves a field manager's fields in place with no owner, so that an apply can change or remove them. A CRD with a CA
 * bundle and no conversion is invalid, for one, so an owned bundle would keep its last other version from being removed.
 */
export async function disown(client: KubeClient, kind: Kind, ref: ObjectRef, fieldManager: string): Promise<void> {
  const index = managersOf(await client.get(kind, ref)).findIndex(({ manager }) => manager === fieldManager);
  if (index < 0) return;
  const entry = `/metadata/managedFields/${index}`;
  const body = [
    { op: 'test', path: `${entry}/manager`, value: fieldManager },
    { op: 'remove', path: entry },
  ];
  await client.patch(kind, ref, body, { query: { fieldManager } });
}
