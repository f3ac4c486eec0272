import { type TerminalError, TroupeError } from '../../api/errors.js';
import { groupOf, type Kind } from '../../api/kind.js';
import type { KubeObject, Logger } from '../../api/types.js';
import type { KubeClient } from '../client/client.js';
import { type Entry, fieldTree, type Stub, wholeOf } from './entry.js';
import { Indexes } from './indexes.js';
import { Informer } from './informer.js';
import { keyOf } from '../objects/paths.js';
import { formatSelector } from '../objects/selector.js';

/** How long a kind may fail to list before a starting replica goes on without it. */
const PATIENCE_MS = 15_000;
/** An aggregated API may number its versions as it likes, and must not keep every other kind listing. */
const REWINDS_APART_MS = 60_000;

type Typed = Pick<KubeObject, 'apiVersion' | 'kind'>;

/** What a kind is, whichever version it is read in. */
export function kindId({ apiVersion, kind }: Typed): string {
  return `${groupOf(apiVersion)} ${kind}`;
}

/** One way to read a kind. */
export function versionId({ apiVersion, kind }: Typed): string {
  return `${apiVersion} ${kind}`;
}

export interface ViewOptions {
  /** Every field, whatever the kind's selection says. */
  whole?: boolean;
  /** Most bodies, because each object has an actor. */
  eager?: boolean;
  /** The objects to keep whole before anyone reads them. Default: all, unless they are bulky and it is not `eager`. */
  keeps?(object: KubeObject): boolean;
  /** Only the objects that pass. Such a view is shared with nobody. */
  only?(object: KubeObject): boolean;
}

/** Whether a kind's objects are often large, and few of them are of any use. */
export function isBulky({ apiVersion, kind }: Typed): boolean {
  return apiVersion === 'v1' && (kind === 'Secret' || kind === 'ConfigMap');
}

/** The namespaces in which a kind is watched; `undefined` stands for all. */
export function namespacesOf(kind: Kind, watched: readonly string[]): (string | undefined)[] {
  if (!kind.namespaced) return [undefined];
  return kind.selection.namespace ? [kind.selection.namespace] : watched.length ? [...watched] : [undefined];
}

/** A kind as one or more controllers have declared it: one informer, or one for each watched namespace. */
export class View {
  readonly informers = new Map<string | undefined, Informer>();
  readonly indexes = new Indexes();
  /** `undefined` once anyone needs whole objects. */
  fields: Set<string> | undefined = new Set();
  eager = false;
  /** An object is kept whole if any of these passes it. */
  readonly keepers: ((object: KubeObject) => boolean)[] = [];

  constructor(
    readonly kind: Kind,
    readonly only?: ViewOptions['only'],
  ) {}

  find(namespace: string | undefined): Informer | undefined {
    return this.informers.get(undefined) ?? this.informers.get(namespace);
  }

  /** For a view that keeps every body. */
  objects<T extends KubeObject>(): T[] {
    return [...this.informers.values()].flatMap(({ store }) =>
      store.keys().map((key) => wholeOf(store.get(key))!.object as T),
    );
  }

  /** Throws for an object that is not watched, which must not pass for one that does not exist. */
  informerFor(namespace: string | undefined, name?: string): Informer {
    const informer = this.find(namespace);
    const only = this.kind.selection.name;
    if (informer && (!only || !name || only === name)) return informer;
    const where = informer ? `only the one named ${only}` : `only in ${[...this.informers.keys()].join(', ')}`;
    const what = name ? `${this.kind.kind} ${keyOf({ namespace, name })}` : `${this.kind.plural} in ${namespace}`;
    throw new TroupeError(`cannot see ${what}: this replica watches ${where}`, { reason: 'NotWatched' });
  }
}

/** Every informer that a replica has in one cluster. Controllers that declare a kind alike share one. */
export class Cache {
  readonly informers: Informer[] = [];
  private readonly views = new Map<string, View>();
  private readonly byKind = new Map<string, View[]>();
  private readonly discovered = new Map<string, Promise<Kind>>();
  private readonly stream: KubeClient;
  private started = false;
  private rewoundAt = -Infinity;

  constructor(
    readonly client: KubeClient,
    private readonly namespaces: readonly string[],
    private readonly log: Logger,
    /** The name of a member cluster. There, an informer starts only when a read needs it. */
    private readonly cluster?: string,
  ) {
    this.stream = client.lane();
  }

  /** Declares a need. Before `start`, needs are merged; after it, a view is made if none fits. */
  view(kind: Kind, needs: ViewOptions = {}): View {
    const { namespace, name, selector, fields } = kind.selection;
    let id = JSON.stringify([versionId(kind), namespace, name, formatSelector(selector)]);
    if (needs.only) id += this.views.size;
    if (this.started && this.views.get(id)?.fields) id += ' whole';
    const view = this.views.get(id) ?? new View(kind, needs.only);
    // A schema can check an object, and fill in its defaults, only if it is whole.
    if (needs.whole || !fields || kind.custom) view.fields = undefined;
    for (const field of fields ?? []) view.fields?.add(field);
    view.keepers.push(needs.keeps ?? (() => Boolean(needs.eager) || !isBulky(kind)));
    view.indexes.add(kind);
    view.eager ||= Boolean(needs.eager);
    if (!this.views.has(id)) {
      this.views.set(id, view);
      this.byKind.set(kindId(kind), [...(this.byKind.get(kindId(kind)) ?? []), view]);
      if (this.started) this.open(view);
    }
    return view;
  }

  /** Makes the informers, which list nothing before the next tick. Resolves when each has settled. */
  async start(): Promise<void> {
    this.started = true;
    for (const view of this.views.values()) this.open(view);
    await Promise.all(this.informers.flatMap(({ started, settled }) => (started ? settled : [])));
  }

  stop(fault?: TerminalError): void {
    for (const informer of this.informers) informer.stop(fault);
  }

  discover(apiVersion: string, kind: string): Promise<Kind> {
    const id = versionId({ apiVersion, kind });
    let found = this.discovered.get(id);
    if (!found) {
      this.discovered.set(id, (found = this.client.discover(apiVersion, kind)));
      found.catch(() => this.discovered.delete(id));
    }
    return found;
  }

  /** Shows the result of a write to every informer that watches the object in that version. */
  observe(object: KubeObject, entry?: Entry): void {
    for (const view of this.byKind.get(kindId(object)) ?? []) {
      if (view.kind.apiVersion === object.apiVersion)
        view.find(object.metadata.namespace)?.observe(object, true, entry);
    }
  }

  /** Tells every informer that watches the object that it has been deleted. */
  forget({ metadata, ...type }: Stub): void {
    for (const view of this.byKind.get(kindId(type)) ?? []) {
      view.find(metadata.namespace)?.store.forget(keyOf(metadata), metadata.uid);
    }
  }

  /** The others hold what was lost too, and must not be taken for the truth beside one that has gone back. */
  private rewound(finder: Informer): void {
    if (performance.now() - this.rewoundAt < REWINDS_APART_MS) return;
    this.rewoundAt = performance.now();
    for (const informer of this.informers) if (informer !== finder) informer.relist();
  }

  private open(view: View): void {
    const { kind, only, indexes } = view;
    const { client, stream, log, cluster } = this;
    const fields = view.fields && fieldTree(view.fields);
    // What is cut down to some fields is small already.
    const keeps = fields ? undefined : (object: KubeObject) => view.keepers.some((keeper) => keeper(object));
    // An index needs to see each body, even one that is not then kept.
    const listsMetadata = isBulky(kind) && !fields && !view.eager && !indexes.any;
    for (const namespace of namespacesOf(kind, this.namespaces)) {
      const informer: Informer = new Informer({
        kind,
        namespace,
        cluster,
        fields,
        keeps,
        listsMetadata,
        indexes,
        only,
        patience: PATIENCE_MS,
        onRewind: () => this.rewound(informer),
        client,
        stream,
        log,
      });
      view.informers.set(namespace, informer);
      this.informers.push(informer);
      if (cluster === undefined) informer.start();
    }
  }
}
