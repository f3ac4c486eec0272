import type { ListOptions } from '../api/context.js';
import type { KubeObject } from '../api/types.js';
import type { Informer } from './informer.js';
import { MultiMap } from './multimap.js';
import { formatSelector, matches } from './selector.js';
import type { Change } from './store.js';

export interface Watcher {
  /** Without a change, the kind itself has become readable. */
  touched(topic: Topic, change?: Change): void;
}

/** One question that actors have asked of a cache: an object by its key, or a list. */
export class Topic {
  /** For a child: `true` once it has matched its manifest to the letter, else a fingerprint of a pair that agree. */
  applied: true | string | undefined;
  /** Most topics have one watcher, which then costs no `Set`. */
  private watchers: Watcher | Set<Watcher> | undefined;

  constructor(
    readonly informer: Informer,
    readonly id: string,
    readonly list?: ListOptions,
  ) {}

  watch(watcher: Watcher): void {
    if (this.watchers instanceof Set) this.watchers.add(watcher);
    else this.watchers = !this.watchers || this.watchers === watcher ? watcher : new Set([this.watchers, watcher]);
  }

  unwatch(watcher: Watcher): void {
    const { watchers } = this;
    if (!(watchers instanceof Set ? watchers.delete(watcher) && !watchers.size : watchers === watcher)) return;
    this.watchers = undefined;
    this.informer.topics.drop(this);
  }

  touch(change?: Change): void {
    if (this.watchers instanceof Set) for (const watcher of this.watchers) watcher.touched(this, change);
    else this.watchers?.touched(this, change);
  }
}

/** Lists are filed under their namespace and one required label, so that a change looks at few of them. */
function bucketOf({ namespace = '', selector }: ListOptions): string {
  return `${namespace} ${Object.entries(selector?.matchLabels ?? {})[0]?.join('=') ?? ''}`;
}

/** The topics of one cache, indexed so that a change costs the actors that it affects and not a scan. */
export class Topics {
  private readonly objects = new Map<string, Topic>();
  private readonly lists = new Map<string, Topic>();
  private readonly buckets = new MultiMap<Topic>();

  constructor(private readonly informer: Informer) {}

  find(key: string): Topic | undefined {
    return this.objects.get(key);
  }

  /** The caller must watch the result at once. */
  object(key: string): Topic {
    let topic = this.objects.get(key);
    if (!topic) this.objects.set(key, (topic = new Topic(this.informer, key)));
    return topic;
  }

  /** The caller must watch the result at once. */
  list(options: ListOptions): Topic {
    const id = `${options.namespace ?? ''} ${formatSelector(options.selector)}`;
    let topic = this.lists.get(id);
    if (!topic) {
      this.lists.set(id, (topic = new Topic(this.informer, id, structuredClone(options))));
      this.buckets.add(bucketOf(options), topic);
    }
    return topic;
  }

  drop(topic: Topic): void {
    if (topic.list) {
      this.lists.delete(topic.id);
      this.buckets.delete(bucketOf(topic.list), topic);
    } else {
      this.objects.delete(topic.id);
      this.informer.store.trim(topic.id);
    }
  }

  dispatch(change: Change): void {
    this.objects.get(change.key)?.touch(change);
    if (!this.lists.size) return;
    for (const topic of new Set([...this.listsOf(change.before), ...this.listsOf(change.after)])) topic.touch(change);
  }

  touchAll(): void {
    for (const topic of [...this.objects.values(), ...this.lists.values()]) topic.touch();
  }

  private listsOf(object: KubeObject | undefined): Topic[] {
    if (!object) return [];
    const { namespace, labels } = object.metadata;
    const pairs = ['', ...Object.entries(labels ?? {}).map((pair) => pair.join('='))];
    return (namespace ? ['', namespace] : [''])
      .flatMap((scope) => pairs.flatMap((pair) => this.buckets.get(`${scope} ${pair}`)))
      .filter((topic) => matches(topic.list!.selector, labels));
  }
}
