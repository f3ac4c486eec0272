import { ReadKinds } from '../../actors/definition/read-kinds.js';
import { KindReader, Reads } from '../../actors/read/kind-reader.js';
import type { Topic, Watcher } from '../../actors/read/tracking.js';
import type { DiscoveredKind } from '../../api/context.js';
import type { Cache } from '../../kube/cache/cache.js';
import { liveGet, liveList } from '../../kube/client/live.js';
import { scopeOf } from '../../kube/objects/selector.js';
import type { Hook } from '../hooks.js';
import type { HookReader } from '../review.js';

/** The cache holds a Secret's or a ConfigMap's body only while something watches it. */
const KEPT_TOPICS = 256;

/** One webhook's reads. Until the cache is warm they go to the API server, since warming it may need this webhook. */
export class HookReads {
  warm = false;
  private readonly kinds: ReadKinds;
  /** The least recently read first. */
  private readonly kept = new Set<Topic>();
  private readonly watcher: Watcher = { touched: () => undefined };

  constructor(
    hook: Pick<Hook, 'name' | 'reads'>,
    private readonly cache: Cache,
  ) {
    this.kinds = new ReadKinds(hook.name, cache);
    for (const kind of hook.reads) this.kinds.add(kind);
  }

  /** For one request about an object in this namespace. Call `close` at its end. */
  open(namespace: string | undefined): { cached: HookReader; live: HookReader; close(): void } {
    // Of its own, so that another request's end cannot drop a topic that this one holds.
    const watcher: Watcher = { touched: () => undefined };
    const reader = new KindReader(this.kinds, namespace, new Reads(watcher));
    const live = this.liveReader(reader);
    return { cached: this.warm ? reader : live, live, close: () => this.keep(reader, watcher) };
  }

  private keep(reader: KindReader, watcher: Watcher): void {
    reader.close();
    for (const topic of reader.topics.keys()) {
      topic.watch(this.watcher);
      topic.unwatch(watcher);
      this.kept.delete(topic);
      this.kept.add(topic);
    }
    for (const topic of this.kept) {
      if (this.kept.size <= KEPT_TOPICS) break;
      this.kept.delete(topic);
      topic.unwatch(this.watcher);
    }
  }

  /** It sees what the cache would, and refuses what the cache would. */
  private liveReader(reader: KindReader): HookReader {
    const { kinds } = this;
    const { client } = this.cache;
    return {
      discover: (apiVersion, kind): Promise<DiscoveredKind> => reader.discover(apiVersion, kind),
      async get(kind, given) {
        const ref = reader.refFor(kind, given);
        const { view } = kinds.viewForObject(kind, { ...ref, selector: kind.selection.selector });
        const found = await liveGet(client, kind, ref);
        if (found) kinds.checkWatched(view, found);
        return found;
      },
      async list(kind, where, omit) {
        kinds.viewFor(kind, scopeOf(kind, where));
        return liveList(client, kind, where, omit);
      },
    };
  }
}
