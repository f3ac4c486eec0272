import type { ListOptions } from '../../api/context.js';
import type { Entry, Stub } from './entry.js';
import { MultiMap } from './multimap.js';
import { formatSelector, matches } from '../objects/selector.js';
import type { StoreChange } from './store.js';

/** A change to one object, or in words what has happened to the whole of a kind or a cluster. */
export type News = StoreChange | string;

export interface Watcher<Source> {
  touched(topic: Topic<Source>, news: News): void;
}

/** One question that actors have asked of a cache: an object by its key, or a list. */
export class Topic<Source> {
  /** Most topics have one watcher, which then costs no `Set`. */
  private watchers: Watcher<Source> | Set<Watcher<Source>> | undefined;

  constructor(
    private readonly topics: Topics<Source>,
    readonly id: string,
    readonly list?: ListOptions,
  ) {}

  /** The cache that answers it. */
  get source(): Source {
    return this.topics.source;
  }

  /** How many watch it. */
  get audience(): number {
    return this.watchers instanceof Set ? this.watchers.size : Number(this.watchers !== undefined);
  }

  watch(watcher: Watcher<Source>): void {
    if (this.watchers instanceof Set) this.watchers.add(watcher);
    else this.watchers = !this.watchers || this.watchers === watcher ? watcher : new Set([this.watchers, watcher]);
  }

  unwatch(watcher: Watcher<Source>): void {
    const { watchers } = this;
    if (!(watchers instanceof Set ? watchers.delete(watcher) && !watchers.size : watchers === watcher)) return;
    this.watchers = undefined;
    this.topics.drop(this);
  }

  touch(news: News): void {
    if (this.watchers instanceof Set) for (const watcher of this.watchers) watcher.touched(this, news);
    else this.watchers?.touched(this, news);
  }
}

/** Lists are filed under their namespace and their index key or one required label, so that a change looks at few of them. */
function bucketOf({ namespace = '', selector, indexKey }: ListOptions): string {
  if (indexKey !== undefined) return `${namespace} #${indexKey}`;
  return `${namespace} ${Object.entries(selector?.matchLabels ?? {})[0]?.join('=') ?? ''}`;
}

/** The topics of one cache, indexed so that a change costs the actors that it affects and not a scan. */
export class Topics<Source> {
  private readonly objects = new Map<string, Topic<Source>>();
  private readonly lists = new Map<string, Topic<Source>>();
  private readonly buckets = new MultiMap<Topic<Source>>();

  constructor(
    readonly source: Source,
    /** Hears that nobody watches a topic any more. */
    private readonly onUnwatched: (topic: Topic<Source>) => void = () => undefined,
  ) {}

  find(key: string): Topic<Source> | undefined {
    return this.objects.get(key);
  }

  /** Whether the object is in the answer to any topic. */
  cover(key: string, { object, indexKeys }: Pick<Entry, 'object' | 'indexKeys'>): boolean {
    return this.objects.has(key) || (this.lists.size > 0 && this.listsOf(object, indexKeys).length > 0);
  }

  /** The caller must watch the result at once. */
  object(key: string): Topic<Source> {
    let topic = this.objects.get(key);
    if (!topic) this.objects.set(key, (topic = new Topic(this, key)));
    return topic;
  }

  /** The caller must watch the result at once. */
  list(options: ListOptions): Topic<Source> {
    const id = `${options.namespace ?? ''} ${formatSelector(options.selector)} #${options.indexKey ?? ''}`;
    let topic = this.lists.get(id);
    if (!topic) {
      this.lists.set(id, (topic = new Topic(this, id, structuredClone(options))));
      this.buckets.add(bucketOf(options), topic);
    }
    return topic;
  }

  drop(topic: Topic<Source>): void {
    if (topic.list) {
      this.lists.delete(topic.id);
      this.buckets.delete(bucketOf(topic.list), topic);
    } else this.objects.delete(topic.id);
    this.onUnwatched(topic);
  }

  dispatch(change: StoreChange): void {
    this.objects.get(change.key)?.touch(change);
    if (!this.lists.size) return;
    const [was, is] = change.entries;
    for (const topic of new Set([
      ...this.listsOf(change.before, was?.indexKeys),
      ...this.listsOf(change.after, is?.indexKeys),
    ]))
      topic.touch(change);
  }

  touchAll(news: string): void {
    for (const topic of [...this.objects.values(), ...this.lists.values()]) topic.touch(news);
  }

  private listsOf(object: Stub | undefined, indexKeys: readonly string[] = []): Topic<Source>[] {
    if (!object) return [];
    const { namespace, labels } = object.metadata;
    const pairs = [
      '',
      ...Object.entries(labels ?? {}).map((pair) => pair.join('=')),
      ...indexKeys.map((key) => `#${key}`),
    ];
    return (namespace ? ['', namespace] : [''])
      .flatMap((scope) => pairs.flatMap((pair) => this.buckets.get(`${scope} ${pair}`)))
      .filter((topic) => matches(topic.list!.selector, labels));
  }
}
