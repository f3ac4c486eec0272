/** Who manages which fields: what an apply removes, and what a write takes from other managers. */
import { fieldShape, isMap, own, PRESERVE, type Shape } from '../../api/shapes/shape.js';
import type { KubeObject } from '../../api/types.js';
import { same } from '../../kube/objects/compare.js';
import { type FieldSet, type Managed, managersOf } from '../../kube/objects/field-sets.js';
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
  const keys = Object.keys(value).filter((key) => value[key] !== undefined);
  return keys.map((key) => [`f:${key}`, value[key], fieldShape(shape, key) ?? other]);
}

type Nodes = Map<Path, unknown>;

/** Without the top-level fields that `like` has the same. */
function nodesOf(object: KubeObject, shape: Shape, like?: KubeObject): Nodes {
  const nodes: Nodes = new Map();
  const visit = (parts: Part[], above: Path): void => {
    for (const [member, value, inner] of parts) {
      const path = `${above}\n${member}`;
      const below = partsOf(value, inner);
      nodes.set(path, !below ? value : member.startsWith('k:') || inner === FREE ? ITEM : PARENT);
      if (below) visit(below, path);
    }
  };
  const { apiVersion, kind, ...fields } = object;
  const metadata = Object.fromEntries(MANAGED_METADATA.map((key) => [key, own(object.metadata, key)]));
  const differs = ([member, value]: Part): boolean => !like || !same(value, own(like, member.slice(2)));
  visit(partsOf({ ...fields, metadata }, shape)!.filter(differs), '');
  return nodes;
}

/** An empty map counts as a field. */
function fieldsIn(nodes: Nodes): Path[] {
  const paths = [...nodes.keys()];
  const isEmpty = (path: Path, at: number): boolean =>
    !paths[at + 1]?.startsWith(`${path}\n`) && path !== '\nf:metadata';
  return paths.filter((path, at) => nodes.get(path) !== PARENT || isEmpty(path, at));
}

function pathsOf(set: FieldSet, above: Path = '', paths: Path[] = []): Path[] {
  const before = paths.length;
  for (const member in set) {
    if (member === '.') paths.push(above);
    else pathsOf(set[member]!, `${above}\n${member}`, paths);
  }
  if (above && paths.length === before) paths.push(above);
  return paths;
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
  const fieldsOf = (isOwn: boolean): Path[] =>
    all.filter((it) => isSame(it, manager) === isOwn).flatMap(({ fieldsV1 }) => pathsOf(fieldsV1));
  const held = withAncestors([...fieldsIn(nodesOf(content, shape)), ...fieldsOf(false), '\nf:metadata']);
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

interface Assignment {
  /** As they were, or as the write has set them. */
  managers: Managed[];
  manager: Manager;
  shape: Shape;
  /** What was applied, if the write is an apply. */
  content: KubeObject | undefined;
}

/** The managers after a write, and the fields that it takes from others. */
export function reassigned(
  before: KubeObject,
  after: KubeObject,
  { managers, manager, shape, content }: Assignment,
): { managedFields: Managed[]; conflicts: Conflict[] } {
  const [was, is] = [nodesOf(before, shape, after), nodesOf(after, shape, before)];
  const changed = new Set([...was.keys(), ...is.keys()].filter((path) => !same(was.get(path), is.get(path))));
  const tops = [...new Set([...changed].map((path) => path.split('\n', 2)[1]!))];
  const conflicts: Conflict[] = [];
  const all = managers.some((it) => isSame(it, manager)) ? managers : [...managers, { ...manager, fieldsV1: {} }];
  const managedFields = all.flatMap((entry) => {
    const isOwn = isSame(entry, manager);
    if (!isOwn && !tops.some((top) => top in entry.fieldsV1)) return [entry];
    const had = pathsOf(entry.fieldsV1);
    const lost = isOwn ? [] : had.filter((path) => changed.has(path) && is.has(path));
    conflicts.push(...lost.map((path) => ({ manager: entry.manager, field: fieldText(path) })));
    const taken = isOwn ? fieldsIn(is).filter((path) => changed.has(path)) : [];
    const paths =
      isOwn && content ? fieldsIn(nodesOf(content, shape)) : [...had.filter((it) => !changed.has(it)), ...taken];
    return paths.length ? [{ ...entry, fieldsV1: setOf(paths) }] : [];
  });
  return { managedFields, conflicts };
}
