/**
 * A create costs the API server less than an apply, but it records the server's defaults as the creator's fields too.
 * So that record cannot say which fields a later manifest has dropped. The creator's name says it instead: it ends in a
 * digest of which fields the manifest had, its _outline_. While a manifest keeps that outline, it has dropped nothing.
 */
import { hash } from 'node:crypto';
import { groupOf, isBuiltInGroup } from '../../api/kind.js';
import { isMap } from '../../api/shapes/shape.js';
import type { Manifest } from '../../api/types.js';
import { type Managed, unionOf } from './field-sets.js';

/** Any other value within a list may be the key of an item, and then names a field. */
const NEVER_KEYS_IF_BUILT_IN = ['image', 'value'];
/** Beyond ten entries of updates, the server merges the oldest into one that is nobody's. */
const CROWDED = 7;
/** Matches no manifest. */
const NO_OUTLINE = '';

function textOf(value: unknown, neverKeys: readonly string[], inList: boolean): string {
  if (Array.isArray(value)) return `[${value.map((item) => textOf(item, neverKeys, true)).join()}]`;
  if (!isMap(value)) return inList || value === null ? JSON.stringify(String(value)) : '';
  let text = '{';
  for (const key of Object.keys(value).sort()) {
    if (value[key] === undefined) continue;
    text += `${key.length}:${key}${textOf(value[key], neverKeys, inList && !neverKeys.includes(key))},`;
  }
  return `${text}}`;
}

/** Values outside lists play no part, so neither does a Secret's data. */
export function outlineOf(manifest: Manifest): string {
  const neverKeys = isBuiltInGroup(groupOf(manifest.apiVersion)) ? NEVER_KEYS_IF_BUILT_IN : [];
  return hash('sha256', textOf(manifest, neverKeys, false)).slice(0, 12);
}

export function creatorOf(manager: string, outline: string): string {
  return `${manager}@${outline}`;
}

export const isCreator = (manager: string | undefined): boolean => /^troupe\/.+@[0-9a-f]{12}$/.test(manager ?? '');

const isByCreator = (entry: Managed, manager: string): boolean => entry.manager.startsWith(creatorOf(manager, ''));

const isApply = ({ operation }: Managed): boolean => operation === 'Apply';

function entriesOf(all: readonly Managed[], manager: string): Managed[] {
  return all.filter((it) => isByCreator(it, manager) || (it.manager === manager && isApply(it)));
}

/** The fields that `manager` has in an object, and the outline for as long as it has them as the object's creator. */
export function fieldsOf(all: readonly Managed[], manager: string): { entry?: Managed; outline?: string } {
  const own = entriesOf(all, manager);
  const entry = own.find(isApply) ?? own[0];
  if (!own.some((it) => isByCreator(it, manager))) return { entry };
  const isSound = own.every((it) => it.manager === entry!.manager) && all.filter((it) => !isApply(it)).length < CROWDED;
  return { entry, outline: isSound ? entry!.manager.slice(manager.length + 1) : NO_OUTLINE };
}

/** The `managedFields` that an apply in place of the create would have left. The next apply removes what it omits. */
export function asIfApplied(all: readonly Managed[], manager: string): [own: Managed, ...others: Managed[]] {
  const own = entriesOf(all, manager);
  // An apply by the creator has the same fields as the create, without the defaults.
  const counted = own.some((it) => isByCreator(it, manager) && isApply(it)) ? own.filter(isApply) : own;
  const fieldsV1 = counted.map((it) => it.fieldsV1).reduce(unionOf, {});
  return [{ ...counted[0], manager, operation: 'Apply', fieldsV1 }, ...all.filter((it) => !own.includes(it))];
}
