import { isDeepStrictEqual } from 'node:util';
import type { ListOptions } from '../../api/context.js';
import { type Cached, type Entry, isNewer, type Stub, stubOf } from './entry.js';
import { MultiMap } from './multimap.js';
import { keyOf } from '../objects/paths.js';
import { labelOf, matches } from '../objects/selector.js';

/** An addition, a modification or a deletion. A new uid is a deletion and then an addition. */
export interface StoreChange {
  key: string;
  before: Stub | undefined;
  after: Stub | undefined;
  /** Their entries, for the index keys and any body. */
  entries: [was: Cached | undefined, is: Cached | undefined];
}

export type IndexValue = (object: Stub) => string | readonly string[] | undefined;

const NONE: readonly string[] = [];
const listOf = (value: ReturnType<IndexValue>): readonly string[] =>
  typeof value === 'string' ? [value] : (value ?? NONE);

/** Remembers a removal that the watch has yet to report, so that its older events cannot undo it. */
interface Tombstone {
  version: string;
  uid?: string;
}

function differs(a: Stub, b: Stub): boolean {
  return !isDeepStrictEqual(a, { ...b, metadata: { ...b.metadata, resourceVersion: a.metadata.resourceVersion } });
}

/**
 * The objects of one watch. It also takes what requests have shown, which may be ahead of the watch, and never goes
 * back in time: that is what lets an actor read its own writes.
 */
export class Store {
  /** The resourceVersion up to which the watch has reported everything. */
  position = '0';
  /** How many of its entries lack their body. */
  stubs = 0;
  private readonly entries = new Map<string, Cached>();
  private readonly tombstones = new Map<string, Tombstone>();
  private readonly byIndexKey = new MultiMap<string>();
  private readonly indexes = new Map<string, { valueOf: IndexValue; keys: MultiMap<string> }>();

  constructor(
    private readonly onChange: (change: StoreChange) => void,
    readonly keepsBody: (key: string, entry: Pick<Entry, 'object' | 'indexKeys'>) => boolean = () => true,
    /** Objects are cut down to some fields, so that a new version may hold no change. */
    private readonly projected = false,
  ) {}

  get size(): number {
    return this.entries.size;
  }

  get(key: string): Cached | undefined {
    return this.entries.get(key);
  }

  lacksBody(key: string): boolean {
    return this.entries.get(key)?.whole === false;
  }

  keys(): string[] {
    return [...this.entries.keys()];
  }

  /** The keys of objects by some value of theirs. It is built on first use and kept up from then on. */
  index(name: string, valueOf: IndexValue): MultiMap<string> {
    let index = this.indexes.get(name);
    if (!index) {
      this.indexes.set(name, (index = { valueOf, keys: new MultiMap() }));
      for (const [key, { object }] of this.entries) for (const it of listOf(valueOf(object))) index.keys.add(it, key);
    }
    return index.keys;
  }

  select({ namespace, selector, indexKey }: ListOptions): string[] {
    const [label, value] = Object.entries(selector?.matchLabels ?? {})[0] ?? [];
    let keys: string[];
    if (indexKey !== undefined) {
      keys = this.byIndexKey.get(indexKey).filter((key) => !namespace || key.startsWith(`${namespace}/`));
    } else if (label !== undefined) {
      const valueOf: IndexValue = ({ metadata }) => {
        const found = labelOf(metadata.labels, label);
        return found === undefined ? undefined : `${namespace ? metadata.namespace : ''}/${found}`;
      };
      keys = this.index(`${namespace ? 'local' : 'global'} ${label}`, valueOf).get(`${namespace ?? ''}/${value}`);
    } else {
      keys = namespace ? this.index('namespace', ({ metadata }) => metadata.namespace).get(namespace) : this.keys();
    }
    return selector ? keys.filter((key) => matches(selector, this.entries.get(key)!.object.metadata.labels)) : keys;
  }

  /** Whether `put` would ignore this version, so that it need not be made into an entry. */
  hasSeen(key: string, { resourceVersion, uid }: Stub['metadata']): boolean {
    const tombstone = this.tombstones.get(key);
    if (tombstone) return tombstone.uid === uid || !isNewer(resourceVersion, tombstone.version);
    const held = this.entries.get(key);
    if (!held) return false;
    const version = held.object.metadata.resourceVersion;
    return version === resourceVersion ? held.whole : isNewer(version, resourceVersion);
  }

  /** Takes an object from the watch. */
  put(key: string, entry: Cached): void {
    if (this.hasSeen(key, entry.object.metadata)) return;
    this.tombstones.delete(key);
    this.set(key, entry);
  }

  /** Takes a deletion from the watch. */
  remove(key: string, { resourceVersion, uid }: Stub['metadata']): void {
    const tombstone = this.tombstones.get(key);
    if (tombstone?.uid === uid || (tombstone && !tombstone.uid && !isNewer(tombstone.version, resourceVersion))) {
      this.tombstones.delete(key);
    }
    const held = this.entries.get(key)?.object.metadata.resourceVersion;
    if (held && !isNewer(held, resourceVersion)) this.set(key, undefined);
  }

  /** Takes an object from a reply. One that the watch has passed is either held already or gone. */
  observe(key: string, entry: Cached): void {
    if (this.entries.has(key) || isNewer(entry.object.metadata.resourceVersion, this.position)) this.put(key, entry);
  }

  /** A reply showed that the object with this uid is gone or, at `version`, has left the watch's selector. */
  forget(key: string, uid: string, version?: string): void {
    const held = this.entries.get(key)?.object.metadata;
    if (held?.uid !== uid || (version && !isNewer(version, held.resourceVersion))) return;
    this.tombstones.set(key, version ? { version } : { version: held.resourceVersion, uid });
    this.set(key, undefined);
  }

  /** Whether a list is from before what the watch has reported, as it is after etcd is restored from a backup. */
  isRewoundBy(listed: Cached[], version: string): boolean {
    if (isNewer(this.position, version)) return true;
    // The restored etcd may have passed the watch's position since. A list still has each object's newest version.
    return listed.some(({ object: { metadata } }) => {
      const held = this.entries.get(keyOf(metadata))?.object.metadata.resourceVersion;
      return held !== undefined && isNewer(held, metadata.resourceVersion) && !isNewer(held, version);
    });
  }

  /** Takes a whole list. Unless it is `rewound`, what replies have shown since the list was made is kept. */
  replace(listed: Cached[], version: string, rewound = this.isRewoundBy(listed, version)): void {
    const fresh = new Map(listed.map((entry) => [keyOf(entry.object.metadata), entry]));
    for (const [key, tombstone] of this.tombstones) {
      if (rewound || !(fresh.has(key) || isNewer(tombstone.version, version))) this.tombstones.delete(key);
    }
    for (const [key, { object }] of this.entries) {
      if (!fresh.has(key) && (rewound || !isNewer(object.metadata.resourceVersion, version))) this.set(key, undefined);
    }
    for (const [key, entry] of fresh) {
      if (rewound) this.set(key, entry);
      else this.put(key, entry);
    }
    this.position = version;
  }

  /** Lets go of a body that is no longer needed. */
  trim(key: string): void {
    const entry = this.entries.get(key);
    if (entry?.whole) this.hold(key, this.kept(key, entry));
  }

  private kept(key: string, entry: Cached): Cached {
    return entry.whole && !this.keepsBody(key, entry) ? stubOf(entry.object, entry.indexKeys) : entry;
  }

  private hold(key: string, entry: Cached | undefined): void {
    this.stubs += Number(entry?.whole === false) - Number(this.lacksBody(key));
    if (entry) this.entries.set(key, entry);
    else this.entries.delete(key);
  }

  private set(key: string, given: Cached | undefined): void {
    const entry = given && this.kept(key, given);
    let held = this.entries.get(key);
    const lostBody = held?.whole && !entry?.whole;
    if (held && entry && held.object.metadata.uid !== entry.object.metadata.uid) {
      this.set(key, undefined);
      held = undefined;
    }
    const before = held?.object;
    const after = entry?.object;
    for (const indexKey of held?.indexKeys ?? []) this.byIndexKey.delete(indexKey, key);
    for (const indexKey of entry?.indexKeys ?? []) this.byIndexKey.add(indexKey, key);
    this.hold(key, entry);
    for (const { valueOf, keys } of this.indexes.values()) {
      const [was, is] = [before && valueOf(before), after && valueOf(after)];
      if (was === is) continue;
      for (const value of listOf(was)) keys.delete(value, key);
      for (const value of listOf(is)) keys.add(value, key);
    }
    if (before && after && !lostBody) {
      if (before.metadata.resourceVersion === after.metadata.resourceVersion) return;
      if (this.projected && !differs(before, after) && isDeepStrictEqual(held?.indexKeys, entry?.indexKeys)) return;
    }
    this.onChange({ key, before, after, entries: [held, entry] });
  }
}
