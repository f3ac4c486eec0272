/** How a change in the cache becomes a wake. */
import type { Kind } from '../../api/kind.js';
import type { Stub } from '../../kube/cache/entry.js';
import type { Informer } from '../../kube/cache/informer.js';
import type { StoreChange } from '../../kube/cache/store.js';
import type * as topics from '../../kube/cache/topics.js';
import type { Priority, Wake } from '../../machines/wake.js';

export type Topic = topics.Topic<Informer>;
export type Watcher = topics.Watcher<Informer>;

/** Who looked at a topic. The controller's decisions rest on its own reads; the runtime's only keep children right. */
export type ReadBy = 'controller' | 'runtime';

export function versionOf({ metadata }: Stub): string {
  return `${metadata.uid} ${metadata.resourceVersion}`;
}

export function deletionOf({ metadata }: Stub): string {
  return metadata.uid;
}

/** For a change to something other than the actor's own object. Without `change`, the kind has become readable. */
export function reactionTo(
  type: 'dependency' | 'child',
  kind: Kind,
  change: StoreChange | undefined,
  priority: Priority,
): Wake {
  if (!change) return { cause: { type, detail: `${kind.kind} can be read` }, priority, intent: 'reaction' };
  const { key, before, after } = change;
  const subject = `${kind.kind} ${key}`;
  const what = after ? (before ? 'changed' : 'created') : 'deleted';
  const version = after ? versionOf(after) : deletionOf(before!);
  return { cause: { type, detail: `${subject} ${what}` }, priority, intent: 'reaction', subject, version };
}
