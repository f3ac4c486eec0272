/**
 * A CRD's `versions` are one value to an apply, so replicas cannot own a part of them. Instead, a webhook takes a version
 * that some replica lacks out of the CRD as that is applied, and a replica puts it back once all have it.
 */
import type { KubeObject } from '../../api/types.js';
import { VERSIONS_ANNOTATION } from '../names.js';
import { packed, unpacked } from '../versions/packed.js';
import type { Limits } from './census.js';

/** The versions that were taken out. */
const HELD_ANNOTATION = 'troupe.dev/held-versions';

interface Version {
  name: string;
  storage: boolean;
}

export interface Crd extends KubeObject {
  spec: { versions: Version[]; conversion?: { webhook?: { clientConfig: { caBundle?: string } } } };
  status?: { storedVersions?: string[] };
}

/** The versions that `crd` may have now, with its annotations. `stored` is the CRD as the API server has it. */
export function revisedVersions(
  crd: Crd,
  stored: Crd,
  { offers, mayAdd }: Limits,
): { versions: Version[]; annotations: Record<string, string>; held: string[] } {
  const { name: crdName, annotations: given = {} } = crd.metadata;
  const { [HELD_ANNOTATION]: stash, ...others } = given;
  const unchanged = { versions: crd.spec.versions, annotations: given, held: [] };
  const declared = given[VERSIONS_ANNOTATION]?.split(',');
  if (!declared) return unchanged;
  const isIn = (versions: Version[], name: string): boolean => versions.some((it) => it.name === name);
  const waiting = (stash ? unpacked<Version[]>(stash) : []).filter(
    ({ name }) => declared.includes(name) && !isIn(crd.spec.versions, name),
  );
  const all = [...crd.spec.versions, ...waiting].sort((a, b) => declared.indexOf(a.name) - declared.indexOf(b.name));
  const mayStay = ({ name }: Version): boolean =>
    Boolean(stored.status?.storedVersions?.includes(name)) ||
    (offers.every(({ versions }) => versions[crdName]?.includes(name) ?? true) &&
      (mayAdd || isIn(stored.spec.versions, name)));
  const kept = all.filter(mayStay);
  const held = all.filter((it) => !mayStay(it));
  if (!stash && !held.length) return unchanged;
  const storage = [declared[0]!, stored.spec.versions.find((it) => it.storage)!.name].find((name) => isIn(kept, name));
  if (!storage) return unchanged;
  return {
    versions: kept.map((version) => ({ ...version, storage: version.name === storage })),
    annotations: held.length
      ? { ...others, [HELD_ANNOTATION]: packed(held.map((it) => ({ ...it, storage: false })))! }
      : others,
    held: held.map(({ name }) => name),
  };
}

/** What the webhook on CRDs is given as its `setup`. */
export interface VersionHolder {
  /** `undefined` while this replica cannot tell. */
  limits(): Limits | undefined;
  /** The CAs of the group's certificate, in PEM. */
  authorities(): string;
}

/** Gives the versions that it took out. It also adds the CA to a first conversion, which would otherwise fail until a replica had seen the CRD. */
export function holdVersions(crd: Crd, stored: Crd, holder: VersionHolder): string[] {
  const config = crd.spec.conversion?.webhook?.clientConfig;
  if (config && !config.caBundle && holder.authorities()) config.caBundle = btoa(holder.authorities());
  const limits = holder.limits();
  if (!limits) return [];
  const { versions, annotations, held } = revisedVersions(crd, stored, limits);
  const taken = held.filter((name) => crd.spec.versions.some((it) => it.name === name));
  crd.spec.versions = versions;
  crd.metadata.annotations = annotations;
  return taken;
}
