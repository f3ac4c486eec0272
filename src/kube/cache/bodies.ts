import pMap from 'p-map';
import type { ListOptions } from '../../api/context.js';
import { OWNER_LABEL } from '../../api/identity.js';
import type { KubeObject } from '../../api/types.js';
import { keyOf } from '../objects/paths.js';
import { isNewer, type Stub } from './entry.js';
import { MultiMap } from './multimap.js';
import type { Store } from './store.js';

export const PARALLEL_READS = 16;
/** What it costs the server and this process to ask for one object, and to list one, beyond its size: in bytes of a list. */
const COST = { get: 40_000, item: 500 };
/** For where no body has been seen. A list then pays if it spares a get for every eighth item. */
const USUAL_BYTES = 4500;
/** So many owners' ids fit the 8 KB that proxies allow a URL. A list by owner has no pages, so it has few children too. */
const PER_LIST = { owners: 128, children: 500 };

export function isListCheaper(gets: number, items: number, bytesEach = USUAL_BYTES): boolean {
  return gets * COST.get > items * (COST.item + bytesEach);
}

interface Source {
  store: Pick<Store, 'get' | 'lacksBody' | 'select'>;
  /** Reads one object into the store. */
  refresh(key: string): Promise<unknown>;
  /** Shows each whole object of a list to `take`, and reads those into the store for which it gives true. */
  scan(scope: ListOptions, take: (object: KubeObject) => boolean, notOlderThan?: string): Promise<void>;
}

interface Batch {
  owners: string[];
  children: number;
  /** Of its newest stub. */
  version: string;
}

/** Fetches the bodies that a cache lacks, one by one, by their owners' label or with a whole list, whichever is cheapest. */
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
    const take = ({ metadata }: KubeObject): boolean => wanted.delete(keyOf(metadata));
    const inScope = keys.length > PARALLEL_READS ? store.select({ namespace }) : [];
    for (const { owners, version } of this.batchesByOwner(inScope, wanted)) {
      const matchExpressions = [{ key: OWNER_LABEL, operator: 'In', values: owners }];
      await scan({ namespace, selector: { matchExpressions } }, take, version);
    }
    // The server goes through a whole namespace to answer a selector.
    if (wanted.size > PARALLEL_READS && isListCheaper(wanted.size, inScope.length)) {
      await scan({ namespace, selector }, take);
    }
    await pMap(wanted, (key) => store.lacksBody(key) && refresh(key), { concurrency: PARALLEL_READS });
  }

  /** The owners all of whose children are wanted. */
  private batchesByOwner(inScope: readonly string[], wanted: ReadonlySet<string>): Batch[] {
    const metadataOf = (key: string): Stub['metadata'] => this.source.store.get(key)!.object.metadata;
    const byOwner = new MultiMap<string>();
    for (const key of inScope) {
      const owner = metadataOf(key).labels?.[OWNER_LABEL];
      if (owner) byOwner.add(owner, key);
    }
    const batches: Batch[] = [];
    for (const owner of byOwner.keys()) {
      const children = byOwner.get(owner);
      if (children.length > PER_LIST.children || !children.every((key) => wanted.has(key))) continue;
      let batch = batches.at(-1);
      if (!batch || batch.owners.length === PER_LIST.owners || batch.children + children.length > PER_LIST.children) {
        batches.push((batch = { owners: [], children: 0, version: '0' }));
      }
      batch.owners.push(owner);
      batch.children += children.length;
      for (const { resourceVersion } of children.map(metadataOf)) {
        if (isNewer(resourceVersion, batch.version)) batch.version = resourceVersion;
      }
    }
    return batches;
  }
}
