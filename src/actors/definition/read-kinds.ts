import type { DiscoveredKind } from '../../api/context.js';
import { type TerminalError, TroupeError } from '../../api/errors.js';
import type { Kind } from '../../api/kind.js';
import type { KubeObject } from '../../api/types.js';
import { type Cache, type ViewOptions, versionId, type View } from '../../kube/cache/cache.js';
import { titleOf } from '../../kube/objects/paths.js';
import { formatSelector, implies, matches, type Scope } from '../../kube/objects/selector.js';
import { isForRestarts } from './blueprint.js';

/** What a read asks for that a view does not hold, in words. */
function gapOf({ kind: declared, fields }: View, kind: Kind, asked: Scope): string | undefined {
  const { namespace, name, selector } = declared.selection;
  const isCached = (path: string): boolean => [...fields!].some((it) => `${path}.`.startsWith(`${it}.`));
  if (namespace && declared.namespaced && namespace !== asked.namespace) return `in the namespace ${namespace}`;
  if (name && name !== asked.name) return `with the name ${name}`;
  if (!implies(asked.selector, selector)) return `with the labels ${formatSelector(selector)}`;
  if (fields && kind.selection.fields?.some((path) => !isCached(path))) return 'with fewer fields';
  return undefined;
}

/** The kinds that one controller or webhook may read. */
export class ReadKinds {
  private readonly views = new Map<Kind | string, View>();
  /** Those that the code itself may read through. */
  private readonly declared: View[] = [];

  constructor(
    private readonly name: string,
    protected readonly cache: Pick<Cache, 'view' | 'discover' | 'informers' | 'client'>,
    /** What a kind needs that is merely read. */
    protected readonly needsOf: (kind: Kind) => ViewOptions = () => ({}),
  ) {}

  /** The first of a kind stands for it, when the runtime names none exactly. */
  add(kind: Kind, needs = this.needsOf(kind)): View {
    const view = this.cache.view(kind, needs);
    this.views.set(kind, view);
    if (!isForRestarts(kind)) this.declared.push(view);
    if (!this.views.has(versionId(kind))) this.views.set(versionId(kind), view);
    return view;
  }

  findView(kind: Kind): View | undefined {
    return (
      this.views.get(kind) ?? this.views.get('discovered' in kind ? `discovered ${versionId(kind)}` : versionId(kind))
    );
  }

  viewOf(kind: Kind): View {
    const view = this.findView(kind);
    if (view) return view;
    if (!('discovered' in kind)) throw this.undeclared(kind);
    const opened = this.cache.view(kind, this.needsOf(kind));
    this.views.set(`discovered ${versionId(kind)}`, opened);
    return opened;
  }

  /** Whether the kind itself was declared or discovered, so that its view is exactly its selection. */
  isExact(kind: Kind): boolean {
    return this.views.has(kind) || 'discovered' in kind;
  }

  /** The view that holds all that a read of the code's asks for. One that does not would make objects look absent. */
  viewFor(kind: Kind, asked: Scope, byIndex = false): View {
    if (this.isExact(kind)) return this.viewOf(kind);
    const views = this.viewsOf(kind);
    if (!views.length) throw this.undeclared(kind);
    const covering = views.filter((view) => !gapOf(view, kind, asked));
    const best = covering.find((view) => (byIndex ? view.indexes.has(kind) : !view.fields)) ?? covering[0];
    if (best) return best;
    throw this.notWatched(
      kind,
      asked.name ? titleOf(kind, { ...asked, name: asked.name }) : `all the ${kind.plural} that it lists`,
      gapOf(views[0]!, kind, asked)!,
    );
  }

  /** The same for one object. If no view is sure to hold it, one that is narrowed by labels may: see `checkWatched`. */
  viewForObject(kind: Kind, asked: Scope): { view: View; sure: boolean } {
    const views = this.isExact(kind) ? [] : this.viewsOf(kind);
    const narrowed = views.some((view) => !gapOf(view, kind, asked))
      ? undefined
      : views.find((view) => !gapOf(view, kind, { ...asked, selector: view.kind.selection.selector }));
    return { view: narrowed ?? this.viewFor(kind, asked), sure: !narrowed };
  }

  /** Throws for an object that the API server has and the view's labels leave out. */
  checkWatched({ kind }: View, { metadata }: KubeObject): void {
    const { selector } = kind.selection;
    if (!matches(selector, metadata.labels))
      throw this.notWatched(kind, titleOf(kind, metadata), `with the labels ${formatSelector(selector)}`);
  }

  /** Where a read looks that names no namespace, if the kind is watched in only one. */
  namespaceOf(kind: Kind): string | undefined {
    if (kind.selection.namespace || this.isExact(kind)) return kind.selection.namespace;
    const namespaces = this.viewsOf(kind).map((view) => view.kind.selection.namespace);
    return namespaces.includes(undefined) ? undefined : namespaces[0];
  }

  /** Whether every object of this kind that the cache gives is whole. */
  holdsWhole(kind: Kind): boolean {
    return [...this.views.values()].every((view) => !view.fields || versionId(view.kind) !== versionId(kind));
  }

  async discover(apiVersion: string, kind: string): Promise<DiscoveredKind> {
    return { ...(await this.cache.discover(apiVersion, kind)), discovered: true } as DiscoveredKind;
  }

  private viewsOf(kind: Kind): View[] {
    return this.declared.filter((view) => versionId(view.kind) === versionId(kind));
  }

  private undeclared({ kind }: Kind): TypeError {
    return new TypeError(`${this.name} must declare ${kind} in reads, owns or patches`);
  }

  private notWatched({ kind }: Kind, what: string, gap: string): TerminalError {
    const message = `${this.name} cannot see ${what}: it declares ${kind} only ${gap}. Read with the ${kind}.select(…) that it declares, or add to \`reads\` what this read needs`;
    return new TroupeError(message, { reason: 'NotWatched' });
  }
}
