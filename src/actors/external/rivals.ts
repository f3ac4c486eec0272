/** Two objects must not have one thing, or each would undo the other's spec, and the first to go would delete it. */
import { ownerIdOf } from '../../api/identity.js';
import type { Stub } from '../../kube/cache/entry.js';
import { keyOf, titleOf } from '../../kube/objects/paths.js';
import type { Blueprint } from '../definition/blueprint.js';
import type { DeclaredKinds } from '../definition/declared-kinds.js';
import { allegedThings, claimOf, claimsIn, parseRecord, recordKeyOf } from './record.js';

interface Needs {
  blueprint: Pick<Blueprint, 'identity' | 'for'>;
  kinds: Pick<DeclaredKinds, 'objectsBy'>;
  sealKey: string | undefined;
}

/**
 * Gives the title of the object whose own sealed record has the claim, unless that is the object of `key`. Two have it
 * if both made or adopted the thing at one moment. Every replica then picks the same one.
 */
export function rivalOf(
  { blueprint: { identity, for: kind }, kinds, sealKey }: Needs,
  key: string,
  claim: string,
): string | undefined {
  const ranked = (object: Stub): { metadata: Stub['metadata']; rank: string }[] => {
    const { metadata } = object;
    const { things } = parseRecord(
      metadata.annotations?.[recordKeyOf(identity)],
      ownerIdOf(identity, kind, metadata),
      sealKey,
    );
    const entry = claimsIn(things, object).find((it) => claimOf(it) === claim);
    if (!entry) return [];
    const handicaps = [metadata.deletionTimestamp, entry.adopted, entry.phase !== 'seen'];
    return [{ metadata, rank: handicaps.map((it) => (it ? 1 : 0)).join('') + keyOf(metadata) }];
  };
  const claimants = kinds.objectsBy('claims', (object) => claimsIn(allegedThings(object), object).map(claimOf), claim);
  const [first] = claimants.flatMap(ranked).sort((a, b) => (a.rank < b.rank ? -1 : 1));
  return first && keyOf(first.metadata) !== key ? titleOf(kind, first.metadata) : undefined;
}
