/** How a change in the cache becomes a wake. */
import type { Stub } from '../../kube/cache/entry.js';
import type { Informer } from '../../kube/cache/informer.js';
import type * as topics from '../../kube/cache/topics.js';
import { placed } from '../../kube/objects/paths.js';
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

/** For a change to something other than the actor's own object. */
export function reactionTo(
  type: 'dependency' | 'child',
  { kind, cluster }: Pick<Informer, 'kind' | 'cluster'>,
  news: topics.News,
  priority: Priority,
): Wake {
  if (typeof news === 'string') return { cause: { type, detail: news }, priority, intent: 'reaction' };
  const { key, before, after } = news;
  const subject = placed(`${kind.kind} ${key}`, cluster);
  const what = after ? (before ? 'changed' : 'created') : 'deleted';
  const version = after ? versionOf(after) : deletionOf(before!);
  return { cause: { type, detail: `${subject} ${what}` }, priority, intent: 'reaction', subject, version };
}
