import { type Actor, createActor } from 'xstate';
import type { ListOptions } from '../../api/context.js';
import { ApiError, hasCode, messageOf, type TerminalError, TroupeError } from '../../api/errors.js';
import type { Kind } from '../../api/kind.js';
import type { KubeObject, Logger } from '../../api/types.js';
import { type WatchEffects, type WatchEnd, watchMachine } from '../../machines/watch.js';
import { BodyLoader } from './bodies.js';
import { errorOfStatus, type KubeClient, type ListRequest, missingKind, type Status } from '../client/client.js';
import { type Cached, type Entry, type FieldTree, isNewer, stubOf, toEntry } from './entry.js';
import type { Indexes } from './indexes.js';
import { parseJson } from '../objects/json.js';
import { Lag } from './lag.js';
import { Prefetch } from './prefetch.js';
import { collectionPath, keyOf, placed, type Query, refOf } from '../objects/paths.js';
import { formatSelector, matches, nameSelector } from '../objects/selector.js';
import { type StoreChange, Store } from './store.js';
import { Topics } from './topics.js';

export interface InformerOptions {
  kind: Kind;
  namespace?: string;
  /** The name of the member cluster that it watches. */
  cluster?: string;
  fields?: FieldTree;
  /** Whether to keep the body of an object that nobody has read. Default: always. */
  keeps?(object: KubeObject): boolean;
  /** List metadata alone, since few bodies will be kept. */
  listsMetadata?: boolean;
  indexes?: Indexes;
  /** Hold only the objects that pass. */
  only?(object: KubeObject): boolean;
  /** Settle with a fault if the first list keeps failing, or brings nothing for so many milliseconds. */
  patience?: number;
  /** A watch that worked has failed. */
  onBreak?(): void;
  /** The server's versions have gone back, as they do when etcd is restored from a backup. */
  onRewind?(): void;
  /** For lists and watches. */
  stream: KubeClient;
  /** For single reads. */
  client: KubeClient;
  log: Logger;
}

/** What a cache can say of one object. `'ask'`: only the API server knows. */
export type Lookup = Cached | 'absent' | 'ask';

/**
 * Bookmarks are a minute apart, too rare to show a stall in time. So a watch is short, a quarter longer at most, and
 * one that the server has not ended by its time and the grace is stalled.
 */
const WATCH_SECONDS = 36;
/** The server sends a bookmark 2 s before a watch's end, if that moment is still to come. */
const SHORT_WATCH_SECONDS = 3;
const GRACE_SECONDS = 5;
const LISTS_BEFORE_FAULT = 3;
const RESUMED_SILENCE_MS = 2000;
/** For how long a kind must be missing before that is believed. */
const MISSING_MS = 10_000;

/** The cache of one kind, in one namespace or all, kept current by list and watch. */
export class Informer implements WatchEffects {
  readonly kind: Kind;
  readonly namespace: string | undefined;
  readonly cluster: string | undefined;
  readonly store: Store;
  readonly lag: Lag;
  readonly topics = new Topics<Informer>(this, ({ id, list }) => {
    for (const key of list ? this.store.select(list) : [id]) this.store.trim(key);
  });
  readonly bodies: BodyLoader;
  readonly prefetch: Prefetch;
  readonly listeners: ((change: StoreChange) => void)[] = [];
  /** Resolves when the first list has been read, or there is a fault. */
  readonly settled: Promise<void>;
  started = false;
  synced = false;
  /** Why reads of this kind fail at present. */
  fault: TerminalError | undefined;
  /** When the watch last delivered anything. */
  heardAt = performance.now();
  /** Whether its kind has been missing for longer than a restarting server says so. */
  isKindGone = false;
  private missingSince: number | undefined;
  private settle!: () => void;
  private readonly actor: Actor<typeof watchMachine>;
  private readonly selectors: { labelSelector: string; fieldSelector: string | undefined };
  private failures = 0;
  private retryAfter: number | undefined;
  /** Whether the log has said that the watch is in trouble. */
  private warned = false;
  /** Set while nothing that is held can be trusted, until the next list. */
  private distrusted: Promise<void> | undefined;
  private trust: (() => void) | undefined;
  /** The watch has failed, and none has shown since that the server still knows its position. */
  private broken = false;
  private impatience: NodeJS.Timeout | undefined;

  constructor(private readonly options: InformerOptions) {
    const { kind, keeps, fields } = options;
    const onChange = (change: StoreChange): void => {
      this.topics.dispatch(change);
      for (const listener of this.listeners) listener(change);
    };
    this.kind = kind;
    this.namespace = options.namespace;
    this.cluster = options.cluster;
    this.store = new Store(
      onChange,
      keeps && ((key, it) => this.topics.cover(key, it) || keeps(it.object) || this.prefetch.holds(key)),
      Boolean(fields),
    );
    this.bodies = new BodyLoader({
      store: this.store,
      refresh: (key) => this.fetchBody(key),
      scan: (scope, take, version) => this.scan(scope, take, { notOlderThan: this.trusted(version) }),
    });
    this.prefetch = new Prefetch({ store: this.store, scan: (maxBytes, take) => this.scan({}, take, { maxBytes }) });
    this.settled = new Promise((resolve) => (this.settle = resolve));
    this.selectors = {
      labelSelector: formatSelector(kind.selection.selector),
      fieldSelector: nameSelector(kind.selection.name),
    };
    this.lag = new Lag({
      position: () => this.store.position,
      // On the watch's own connection, since the read also brings that server's watch cache up to date.
      revision: async () =>
        this.fault ? undefined : options.stream.revision(kind, options.namespace, this.selectors.fieldSelector),
      reconnect: () => this.reconnect(),
    });
    this.actor = createActor(watchMachine, { input: this });
  }

  /** Set while what is held may have been lost in a restore of etcd. It resolves with the next list, or a fault. */
  get relisting(): Promise<void> | undefined {
    return this.fault ? undefined : this.distrusted;
  }

  /** Only the first call counts, and none after `stop` with a fault. */
  start(): void {
    if (this.started || this.fault) return;
    this.started = true;
    const { patience } = this.options;
    if (patience) {
      const giveUp = (): void => this.cannotList(`the API server has sent nothing for ${patience / 1000} s`);
      this.impatience = setTimeout(giveUp, patience).unref();
    }
    this.actor.start();
  }

  /** Reads throw the `fault` from now on. */
  stop(fault?: TerminalError): void {
    clearTimeout(this.impatience);
    this.lag.stop();
    this.actor.stop();
    if (!fault) return;
    this.fault = fault;
    this.hasSettled();
  }

  reconnect(): void {
    if (this.actor.getSnapshot().status === 'active') this.actor.send({ type: 'RECONNECT' });
  }

  /** Lists again, and takes the answer even where it is older than what is held. */
  relist(): void {
    if (!this.started) return;
    this.distrusted ??= new Promise((resolve) => (this.trust = resolve));
    this.reconnect();
  }

  /** Takes word that the server's versions have gone back. */
  rewound(): void {
    if (this.distrusted) return;
    this.relist();
    this.options.onRewind?.();
  }

  entryOf(raw: KubeObject): Entry {
    const { fields, indexes, log } = this.options;
    const entry = toEntry(raw, fields);
    if (indexes?.any) entry.indexKeys = indexes.keysOf(fields ? toEntry(raw).object : entry.object, log);
    return entry;
  }

  /** A watch that is narrowed by labels cannot tell an object that does not exist from one that lacks them. */
  lookup(key: string): Lookup {
    const narrowed = this.selectors.labelSelector || this.options.only;
    return this.store.get(key) ?? (narrowed || !this.synced || this.fault ? 'ask' : 'absent');
  }

  /** Takes an object from a reply, and its whole `entry` if the caller has made one already. */
  observe(raw: KubeObject, whole = true, entry?: Entry): void {
    const { metadata } = raw;
    const key = keyOf(metadata);
    const { name = metadata.name, selector } = this.kind.selection;
    if (name !== metadata.name || !this.started) return;
    if (!matches(selector, metadata.labels) || !this.wants(raw)) {
      this.store.forget(key, metadata.uid, metadata.resourceVersion);
    } else if (!this.store.hasSeen(key, metadata)) {
      const { fields, indexes } = this.options;
      const fits = entry && !fields && !indexes?.any;
      this.store.observe(key, fits ? entry : whole ? this.entryOf(raw) : stubOf(raw));
    }
  }

  /** Reads one object from the API server into the cache, and returns the server's answer. */
  async refresh(key: string, query?: Query): Promise<KubeObject | undefined> {
    const uid = this.store.get(key)?.object.metadata.uid;
    const live = await this.options.client.get(this.kind, refOf(key), undefined, query);
    if (live) this.observe(live);
    else if (uid) this.store.forget(key, uid);
    return live;
  }

  /** The same for a stub, whose version is new enough. The server then answers from memory, so this confirms nothing. */
  fetchBody(key: string): Promise<KubeObject | undefined> {
    return this.refresh(key, { resourceVersion: this.trusted(this.store.get(key)?.object.metadata.resourceVersion) });
  }

  /** Brings the answer to one list up to date from the API server. */
  async refreshList(list: ListOptions): Promise<void> {
    const missing = new Set(this.store.select(list));
    const take = ({ metadata }: KubeObject): boolean => (missing.delete(keyOf(metadata)), true);
    await this.scan(list, take, { metadataOnly: this.options.listsMetadata });
    for (const key of missing) await this.refresh(key);
  }

  async list(signal: AbortSignal): Promise<WatchEnd> {
    const { stream, namespace, listsMetadata: metadataOnly, log } = this.options;
    try {
      const request = { ...this.selectors, namespace, metadataOnly, signal };
      const askedAt = performance.now();
      const { distrusted } = this;
      const listed = await stream.list(this.kind, request, (object) => {
        this.impatience?.refresh();
        if (!this.wants(object)) return undefined;
        // At once, so that a long list never has every body in memory.
        return metadataOnly ? stubOf(object) : this.cachedOf(keyOf(object.metadata), object);
      });
      if (!listed.resourceVersion) throw new Error('its lists have no resourceVersion, so it cannot be watched');
      const { fault } = this;
      this.synced = true;
      this.fault = undefined;
      this.noteMissing(false);
      this.heardAt = performance.now();
      this.lag.listed(askedAt);
      const entries = listed.items.filter((entry) => entry !== undefined);
      const rewound = Boolean(distrusted) || this.store.isRewoundBy(entries, listed.resourceVersion);
      if (distrusted) this.distrusted = undefined;
      this.broken = false;
      this.store.replace(entries, listed.resourceVersion, rewound);
      if (rewound && !distrusted) this.options.onRewind?.();
      if (fault) log.info(`${this.kind.kind} can be read now`);
      if (fault) this.topics.touchAll(placed(`${this.kind.kind} can be read`, this.cluster));
      this.hasSettled();
      return 'ok';
    } catch (error) {
      return this.failed(error, signal);
    }
  }

  async watch(signal: AbortSignal): Promise<WatchEnd> {
    if (this.distrusted) return 'expired';
    const { awaited } = this.lag;
    const timeoutSeconds = awaited ? SHORT_WATCH_SECONDS : Math.round(WATCH_SECONDS * (1 + Math.random() / 4));
    const timeout = (timeoutSeconds + GRACE_SECONDS) * 1000;
    const started = performance.now();
    const from = this.store.position;
    const doubt = this.broken ? setTimeout(() => void this.checkPosition(from), RESUMED_SILENCE_MS).unref() : undefined;
    let partial = '';
    try {
      await this.options.stream.text({
        path: collectionPath(this.kind, this.options.namespace),
        query: { watch: true, allowWatchBookmarks: true, resourceVersion: from, timeoutSeconds, ...this.selectors },
        timeout,
        retries: 0,
        signal,
        onText: (text) => {
          if (!text) return;
          this.heardAt = performance.now();
          const lines = text.split('\n');
          lines[0] = partial + lines[0];
          partial = lines.pop()!;
          for (const line of lines) if (line) this.take(line);
        },
      });
      // A server that closes every watch at once must not be asked in a loop.
      if (this.store.position === from && performance.now() - started < 1000)
        throw new Error('the watch closed at once');
      if (this.warned) this.options.log.info(`the watch of ${this.kind.plural} works again`);
      this.warned = false;
      this.failures = 0;
      this.heardAt = performance.now();
      return this.lag.needsListAfter(awaited) ? 'expired' : 'ok';
    } catch (error) {
      const now = performance.now();
      const silence = Math.round((now - Math.max(this.heardAt, started)) / 1000);
      // A timer can fire a little early by this clock.
      if (!signal.aborted && now - started > timeout - 100 && silence >= GRACE_SECONDS) {
        this.warn(`the watch of ${this.kind.plural} is stalled: nothing came for ${silence} s, so it is replaced`);
      }
      if (this.store.position !== from || now - started > 10_000) this.failures = 0;
      if (!signal.aborted && !this.failures) this.options.onBreak?.();
      this.broken ||= !signal.aborted;
      return this.failed(error, signal);
    } finally {
      clearTimeout(doubt);
    }
  }

  retryDelay(): number {
    const wait = this.retryAfter ?? Math.min(25 * 2 ** this.failures, this.fault ? 3000 : 1500);
    return wait * (1 + Math.random() / 4);
  }

  /** Lists a part of the kind, and reads into the cache each object that `take` passes. */
  private async scan(
    list: ListOptions,
    take: (object: KubeObject) => boolean,
    how: Pick<ListRequest, 'metadataOnly' | 'maxBytes' | 'notOlderThan'>,
  ): Promise<void> {
    const { client, namespace } = this.options;
    const labelSelector = [this.selectors.labelSelector, formatSelector(list.selector)].filter(Boolean).join();
    const request = { ...this.selectors, labelSelector, namespace: list.namespace ?? namespace, ...how };
    await client.list(this.kind, request, (object) => void (take(object) && this.observe(object, !how.metadataOnly)));
  }

  /** A version from before a restore of etcd must not be asked for, since the server would wait for it. */
  private trusted(version: string | undefined): string | undefined {
    return this.broken || this.distrusted ? undefined : version;
  }

  /** A server accepts a watch from a version that it has not reached, and then says nothing. */
  private async checkPosition(position: string): Promise<void> {
    const { stream, namespace, log } = this.options;
    try {
      const silent = this.store.position === position;
      const revision = silent && (await stream.revision(this.kind, namespace, this.selectors.fieldSelector));
      this.broken = false;
      if (revision && isNewer(position, revision)) this.rewound();
    } catch (error) {
      log.debug(`asking for the newest version of ${this.kind.plural} failed: ${messageOf(error)}`);
    }
  }

  private take(line: string): void {
    const { type, object } = parseEvent(line);
    if (type === 'ERROR') throw errorOfStatus(object as Status);
    const { metadata } = object;
    if (type !== 'BOOKMARK') {
      const key = keyOf(metadata);
      if (type === 'DELETED' || !this.wants(object)) this.store.remove(key, metadata);
      else if (!this.store.hasSeen(key, metadata)) this.store.put(key, this.cachedOf(key, object));
    }
    this.store.position = metadata.resourceVersion;
  }

  /** What the store is to hold of an object. Most of a divided cache's are stubs, which need no whole entry first. */
  private cachedOf(key: string, raw: KubeObject): Cached {
    const indexed = this.options.indexes?.any ? this.entryOf(raw) : undefined;
    const indexKeys = indexed?.indexKeys;
    if (!this.store.keepsBody(key, { object: raw, indexKeys })) return stubOf(raw, indexKeys);
    return indexed ?? this.entryOf(raw);
  }

  private wants(object: KubeObject): boolean {
    return this.options.only?.(object) ?? true;
  }

  private failed(error: unknown, signal: AbortSignal): WatchEnd {
    if (signal.aborted) return 'failed';
    const { kind, options } = this;
    this.failures++;
    this.noteMissing(hasCode(error, 404));
    this.retryAfter = hasCode(error, 429, 503) ? error.retryAfter : undefined;
    const tooNew = error instanceof ApiError && error.causes.some(({ reason }) => reason === 'ResourceVersionTooLarge');
    if (hasCode(error, 405) && this.synced) {
      this.warn(`${kind.plural} cannot be watched, so they are listed again and again`);
      return 'expired';
    }
    if (tooNew || hasCode(error, 410)) return 'expired';
    // A restarting API server refuses everything until it has loaded roles and CRDs.
    if (hasCode(error, 403, 404) && (!this.synced || this.failures > 8)) {
      const rule = `{ apiGroups: ["${kind.group}"], resources: [${kind.plural}], verbs: [get, list, watch] }`;
      const scope = options.namespace ? `in the namespace ${options.namespace}` : 'in all namespaces';
      const forbidden = `Troupe may not read ${kind.kind} objects; grant it ${rule} ${scope}`;
      this.setFault(error.code === 404 ? missingKind(kind) : new TroupeError(forbidden, { reason: 'Forbidden' }));
      return 'unavailable';
    }
    if (options.patience && !this.synced && this.failures >= LISTS_BEFORE_FAULT) {
      this.cannotList(messageOf(error));
      return 'unavailable';
    }
    const problem = `watching ${kind.plural} failed: ${messageOf(error)}`;
    if (this.failures >= 5 && !this.warned) this.warn(problem);
    else options.log.debug(problem);
    return 'failed';
  }

  private noteMissing(isMissing: boolean): void {
    const now = performance.now();
    this.missingSince = isMissing ? (this.missingSince ?? now) : undefined;
    this.isKindGone = now - (this.missingSince ?? now) >= MISSING_MS;
  }

  /** The first cause stands, since a server's words may differ each time. */
  private cannotList(cause: string): void {
    if (this.fault?.reason === 'KindUnavailable') return;
    const message = `${this.kind.kind} objects cannot be listed, so whatever needs them waits: ${cause}`;
    this.setFault(new TroupeError(message, { reason: 'KindUnavailable' }));
  }

  private setFault(fault: TerminalError): void {
    if (fault.message !== this.fault?.message) this.options.log.warn(fault.message);
    this.fault = fault;
    this.hasSettled();
  }

  private hasSettled(): void {
    clearTimeout(this.impatience);
    this.impatience = undefined;
    this.settle();
    if (this.fault || !this.distrusted) this.trust?.();
  }

  /** Once, until the watch has worked again. */
  private warn(problem: string): void {
    if (!this.warned) this.options.log.warn(problem);
    this.warned = true;
  }
}

function parseEvent(line: string): { type: string; object: KubeObject } {
  try {
    return parseJson(line);
  } catch {
    // The parser's own message quotes the text, which may be a Secret.
    throw new Error('the watch sent a line that is not JSON');
  }
}
