/** Who manages which fields: what an apply removes, and what a write takes from other managers. */
import { fieldShape, isMap, PRESERVE, type Shape } from '../../api/shape.js';
import type { KubeObject } from '../../api/types.js';
import { same } from '../../kube/objects/compare.js';
import type { FieldSet, Managed } from '../../kube/objects/field-sets.js';
import { isAtomicMap, membersOf, merged } from './documents.js';

/** The members that lead to a node, each after a line break, which no member holds. */
type Path = string;
type Part = [member: string, value: unknown, shape: Shape | undefined];

export type Manager = Omit<Managed, 'fieldsV1'>;

/** Stand in for the value of a node that has parts. An item of a list can be managed apart from them. */
const PARENT = Symbol('parent');
const ITEM = Symbol('item');
/** The shape of what a CRD keeps without describing it. Its maps count as items. */
const FREE: Shape = { type: 'object', [PRESERVE]: true };

const MANAGED_METADATA = ['labels', 'annotations', 'finalizers', 'ownerReferences', 'generateName'];

function partsOf(value: unknown, shape: Shape | undefined): Part[] | undefined {
  if (Array.isArray(value)) return membersOf(value, shape)?.map((member, at) => [member, value[at], shape!.items]);
  if (!isMap(value) || isAtomicMap(shape)) return undefined;
  const other = shape?.type && shape[PRESERVE] ? FREE : undefined;
  return Object.entries(value).flatMap(([key, item]): Part[] =>
    item === undefined ? [] : [[`f:${key}`, item, fieldShape(shape, key) ?? other]],
  );
}

function nodesOf(object: KubeObject, shape: Shape): Map<Path, unknown> {
  const nodes = new Map<Path, unknown>();
  const visit = (parts: Part[], above: Path): void => {
    for (const [member, value, inner] of parts) {
      const path = `${above}\n${member}`;
      const below = partsOf(value, inner);
      nodes.set(path, !below ? value : member.startsWith('k:') || inner === FREE ? ITEM : PARENT);
      if (below) visit(below, path);
    }
  };
  const metadata = Object.fromEntries(
    Object.entries(object.metadata).filter(([key]) => MANAGED_METADATA.includes(key)),
  );
  visit(partsOf({ ...object, apiVersion: undefined, kind: undefined, metadata }, shape)!, '');
  return nodes;
}

/** An empty map counts as a field, but an empty list of keyed items as none. */
function fieldsIn(object: KubeObject, shape: Shape): Path[] {
  const nodes = [...nodesOf(object, shape)];
  const isEmpty = (path: Path, next: Path | undefined): boolean => !next?.startsWith(`${path}\n`);
  return nodes.flatMap(([path, value], at) =>
    value !== PARENT || (isEmpty(path, nodes[at + 1]?.[0]) && path !== '\nf:metadata') ? [path] : [],
  );
}

function pathsOf(set: FieldSet, above: Path = ''): Path[] {
  return Object.entries(set).flatMap(([member, below]) => {
    if (member === '.') return [above];
    return Object.keys(below).length ? pathsOf(below, `${above}\n${member}`) : [`${above}\n${member}`];
  });
}

function setOf(paths: Iterable<Path>): FieldSet {
  const root: FieldSet = {};
  const ends = [...paths].sort().map((path) =>
    path
      .split('\n')
      .slice(1)
      .reduce((node, member) => (node[member] ??= {}), root),
  );
  for (const end of ends) if (Object.keys(end).length) end['.'] = {};
  return root;
}

export function managersOf(object: KubeObject | undefined): Managed[] {
  return (object?.metadata as { managedFields?: Managed[] } | undefined)?.managedFields ?? [];
}

const isSame = (a: Manager, b: Manager): boolean =>
  a.manager === b.manager && a.operation === b.operation && a.subresource === b.subresource;

function without(value: unknown, shape: Shape | undefined, gone: ReadonlySet<Path>, above: Path = ''): unknown {
  const parts = partsOf(value, shape)
    ?.filter(([member]) => !gone.has(`${above}\n${member}`))
    .map(([member, item, inner]) => [member.slice(2), without(item, inner, gone, `${above}\n${member}`)]);
  if (!parts) return value;
  return Array.isArray(value) ? parts.map(([, item]) => item) : Object.fromEntries(parts);
}

function withAncestors(paths: readonly Path[]): Set<Path> {
  const all = new Set<Path>();
  for (let path of paths) for (; path && !all.has(path); path = path.slice(0, path.lastIndexOf('\n'))) all.add(path);
  return all;
}

/** Merges `content` in. What the manager applied before goes, with the defaults inside it, unless someone still has it. */
export function applied(base: KubeObject, content: KubeObject, manager: Manager, shape: Shape): KubeObject {
  const all = managersOf(base);
  const fieldsOf = (own: boolean): Path[] =>
    all.filter((it) => isSame(it, manager) === own).flatMap(({ fieldsV1 }) => pathsOf(fieldsV1));
  const held = withAncestors([...fieldsIn(content, shape), ...fieldsOf(false), '\nf:metadata']);
  const gone = new Set([...withAncestors(fieldsOf(true))].filter((path) => !held.has(path)));
  return merged(gone.size ? (without(base, shape, gone) as KubeObject) : base, content, shape, true);
}

export interface Conflict {
  manager: string;
  /** Such as `.spec.replicas`. */
  field: string;
}

function fieldText(path: Path): string {
  const partOf = (member: string): string => (member.startsWith('f:') ? `.${member.slice(2)}` : `[${member.slice(2)}]`);
  return path.split('\n').slice(1).map(partOf).join('');
}

/** The managers after a write, and the fields that it takes from others. An apply gives its `content`. */
export function reassigned(
  before: KubeObject,
  after: KubeObject,
  { manager, shape, content }: { manager: Manager; shape: Shape; content: KubeObject | undefined },
): { managedFields: Managed[]; conflicts: Conflict[] } {
  const [was, is] = [nodesOf(before, shape), nodesOf(after, shape)];
  const isChanged = (path: Path): boolean => !same(was.get(path), is.get(path));
  const conflicts: Conflict[] = [];
  const all = managersOf(after);
  const managers = all.some((it) => isSame(it, manager)) ? all : [...all, { ...manager, fieldsV1: {} }];
  const managedFields = managers.flatMap((entry) => {
    const had = pathsOf(entry.fieldsV1);
    let paths = had.filter((path) => !isChanged(path));
    if (!isSame(entry, manager)) {
      const lost = had.filter((path) => isChanged(path) && is.has(path));
      conflicts.push(...lost.map((path) => ({ manager: entry.manager, field: fieldText(path) })));
    } else if (content) paths = fieldsIn(content, shape);
    else paths = [...paths, ...fieldsIn(after, shape).filter(isChanged)];
    return paths.length ? [{ ...entry, fieldsV1: setOf(paths) }] : [];
  });
  return { managedFields, conflicts };
}
