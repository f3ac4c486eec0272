import pMap from 'p-map';
import type { ListOptions } from '../../api/context.js';
import type { KubeObject } from '../../api/types.js';
import { keyOf } from '../objects/paths.js';
import type { Store } from './store.js';

export const PARALLEL_READS = 16;
/** About how many items of a list cost the server and this process as much as one object that is asked for alone. */
export const ITEMS_PER_GET = 8;

interface Source {
  store: Pick<Store, 'lacksBody' | 'select'>;
  /** Reads one object into the store. */
  refresh(key: string): Promise<unknown>;
  /** Shows each whole object of a list to `take`, and reads those into the store for which it gives true. */
  scan(scope: ListOptions, take: (object: KubeObject) => boolean): Promise<void>;
}

/** Fetches the bodies that a cache lacks, one by one or with a list, whichever is cheaper. */
export class BodyLoader {
  private readonly underWay = new Map<string, Promise<void>>();

  constructor(private readonly source: Source) {}

  /** The cache keeps only those that something wants. `scope` is a list that has all of them, or nearly all. */
  async load(keys: readonly string[], scope: ListOptions = {}): Promise<void> {
    const lacking = keys.filter((key) => this.source.store.lacksBody(key));
    const fresh = lacking.filter((key) => !this.underWay.has(key));
    if (fresh.length) {
      const work = this.fetch(fresh, scope).finally(() => fresh.forEach((key) => this.underWay.delete(key)));
      for (const key of fresh) this.underWay.set(key, work);
    }
    await Promise.all(new Set(lacking.map((key) => this.underWay.get(key))));
  }

  private async fetch(keys: string[], { namespace, selector }: ListOptions): Promise<void> {
    const { store, refresh, scan } = this.source;
    const wanted = new Set(keys);
    // The server goes through a whole namespace to answer a selector.
    if (keys.length > PARALLEL_READS && keys.length * ITEMS_PER_GET > store.select({ namespace }).length) {
      await scan({ namespace, selector }, ({ metadata }) => wanted.delete(keyOf(metadata)));
    }
    await pMap(wanted, (key) => store.lacksBody(key) && refresh(key), { concurrency: PARALLEL_READS });
  }
}
