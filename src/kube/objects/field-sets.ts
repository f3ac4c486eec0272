/** Kubernetes' record of who manages which fields of an object. */

/** `fieldsV1`: `f:` is a field, `k:` a list item by its keys, `v:` a set item, `.` the node itself. */
export interface FieldSet {
  [member: string]: FieldSet;
}

export interface Managed {
  manager: string;
  operation: string;
  apiVersion?: string;
  subresource?: string;
  fieldsType?: string;
  fieldsV1: FieldSet;
}

export function managersOf(object: { metadata: object } | undefined): Managed[] {
  return (object?.metadata as { managedFields?: Managed[] } | undefined)?.managedFields ?? [];
}

export function membersOf(set: FieldSet = {}): string[] {
  return Object.keys(set).filter((member) => member !== '.');
}

export function unionOf(a: FieldSet, b: FieldSet): FieldSet {
  const both = Object.entries(b).map(([member, below]) => [member, unionOf(a[member] ?? {}, below)]);
  return { ...a, ...(Object.fromEntries(both) as FieldSet) };
}

export function setAt(set: FieldSet, members: readonly string[]): FieldSet | undefined {
  return members.reduce<FieldSet | undefined>((node, member) => node?.[member], set);
}

export function withMember(set: FieldSet, [member, ...below]: readonly string[]): FieldSet {
  return member === undefined ? set : { ...set, [member]: withMember(set[member] ?? {}, below) };
}

/** A node that is left empty goes too, since an empty one means that it is managed whole. */
export function withoutMember(set: FieldSet, members: readonly string[]): FieldSet {
  if (!setAt(set, members)) return set;
  const [member, ...below] = members;
  const { [member!]: node, ...others } = set;
  const left = below.length ? withoutMember(node!, below) : {};
  return Object.keys(left).length ? { ...others, [member!]: left } : others;
}
