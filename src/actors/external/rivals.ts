/** Two objects must not have one thing, or each would undo the other's spec, and the first to go would delete it. */
import { ownerIdOf } from '../../api/identity.js';
import type { Stub } from '../../kube/cache/entry.js';
import { keyOf, titleOf } from '../../kube/objects/paths.js';
import type { Blueprint } from '../definition/blueprint.js';
import type { DeclaredKinds } from '../definition/declared-kinds.js';
import { allegedThings, claimsIn, parseRecord, recordKeyOf } from './record.js';

interface Needs {
  blueprint: Pick<Blueprint, 'identity' | 'for'>;
  kinds: Pick<DeclaredKinds, 'objectsBy'>;
  sealKey: string | undefined;
}

/** Gives the title of an object other than that of `key` whose own sealed record has the claim. */
export function rivalOf(
  { blueprint: { identity, for: kind }, kinds, sealKey }: Needs,
  key: string,
  claim: string,
): string | undefined {
  const textOf = ({ metadata }: Stub): string | undefined => metadata.annotations?.[recordKeyOf(identity)];
  const isRival = (object: Stub): boolean =>
    keyOf(object.metadata) !== key &&
    claimsIn(parseRecord(textOf(object), ownerIdOf(identity, kind, object.metadata), sealKey).things).includes(claim);
  const rival = kinds.objectsBy('claims', (object) => claimsIn(allegedThings(object)), claim).find(isRival);
  return rival && titleOf(kind, rival.metadata);
}
