/**
 * An apply removes only what its manager alone has set. So when a manifest chooses another member of a union, the one
 * that the server had defaulted stays, and the pair is refused. Schemas do not say what is a union: dry runs find out.
 */
import jsonPatch from 'fast-json-patch';
import { hasCode } from '../../../api/errors.js';
import type { KubeObject } from '../../../api/types.js';
import { isMap } from '../../../api/shapes/shape.js';
import { isItem, same } from '../../../kube/objects/compare.js';
import {
  type FieldSet,
  type Managed,
  managersOf,
  setAt,
  withMember,
  withoutMember,
} from '../../../kube/objects/field-sets.js';

/** Bounds the dry runs for a manifest that is simply invalid. */
const MAX_SPOTS = 12;
const NOT_CONTENT = ['metadata', 'status'];

/** A dry run of a JSON patch of the object. It gives the result, with its `managedFields`. */
type TryEdit = (operations: object[]) => Promise<KubeObject>;

/** One node of the object: as a JSON pointer, and as the members that lead to it in a field set. */
interface Place {
  pointer: string;
  members: string[];
}

/** A map in which the manifest changes some fields, and omits others that the object has. */
interface Spot extends Place {
  changes: object[];
  omitted: Place[];
}

function fieldOf({ pointer, members }: Place, key: string): Place {
  return { pointer: `${pointer}/${jsonPatch.escapePathComponent(key)}`, members: [...members, `f:${key}`] };
}

function itemKeysAt({ members }: Place, sets: FieldSet[]): string[] {
  const all = sets.flatMap((set) => Object.keys(setAt(set, members) ?? {}));
  return [...new Set(all)].filter((member) => member.startsWith('k:'));
}

function* spotsIn(desired: unknown, live: unknown, place: Place, sets: FieldSet[]): Generator<Spot> {
  if (Array.isArray(desired) && Array.isArray(live)) {
    for (const member of itemKeysAt(place, sets)) {
      const index = live.findIndex(isItem(member));
      const item = { pointer: `${place.pointer}/${index}`, members: [...place.members, member] };
      yield* spotsIn(desired.find(isItem(member)), live[index], item, sets);
    }
  }
  if (!isMap(desired) || !isMap(live)) return;
  const changes: object[] = [];
  const omitted: Place[] = [];
  for (const key of Object.keys({ ...live, ...desired })) {
    const field = fieldOf(place, key);
    const value = desired[key];
    if (!place.pointer && NOT_CONTENT.includes(key)) continue;
    const isMerged = isMap(value) ? isMap(live[key]) : Array.isArray(value) && itemKeysAt(field, sets).length > 0;
    if (isMerged) yield* spotsIn(value, live[key], field, sets);
    else if (value !== undefined && value !== null) {
      if (!same(value, live[key])) changes.push({ op: 'add', path: field.pointer, value });
    } else if (live[key] !== undefined) omitted.push(field);
  }
  if (changes.length && omitted.length) yield { ...place, changes, omitted };
}

function removals(places: Place[]): object[] {
  return places.map(({ pointer }) => ({ op: 'remove', path: pointer }));
}

/** The object that would result, or else how many faults the server finds with it. */
function outcomeOf(trial: Promise<KubeObject>): Promise<{ object?: KubeObject; faults: number }> {
  return trial.then(
    (object) => ({ object, faults: 0 }),
    (error: unknown) => {
      if (!hasCode(error, 400, 403, 422)) throw error;
      return { faults: error.causes.length || 1 };
    },
  );
}

function valueAt(object: KubeObject, { pointer }: Place): unknown {
  const keys = pointer.split('/').slice(1).map(jsonPatch.unescapePathComponent);
  return keys.reduce<unknown>((node, key) => (node as Record<string, unknown> | undefined)?.[key], object);
}

/** Who manages a field does not tell, since a create takes the defaults for its own. A default comes back, though. */
async function isDefault(field: Place, spot: Place, live: KubeObject, tryEdit: TryEdit): Promise<boolean> {
  for (const removed of spot.pointer ? [field, spot] : [field]) {
    const { object } = await outcomeOf(tryEdit(removals([removed])));
    if (object && same(valueAt(object, field), valueAt(live, field))) return true;
  }
  return false;
}

/**
 * The object's `managedFields`, with `manager` as the only one of the fields that stand in the manifest's way, if any
 * do. Once these are stored, the apply removes those fields in the same step as it makes the rest of its change.
 */
export async function claimBlockingDefaults(
  desired: object,
  live: KubeObject,
  manager: string,
  tryEdit: TryEdit,
): Promise<Managed[] | undefined> {
  const managedFields = managersOf(live);
  const ours = managedFields.find((it) => it.manager === manager && it.operation === 'Apply' && !it.subresource);
  const others = managedFields.filter((it) => it !== ours);
  const isOurs = ({ members }: Place): boolean => Boolean(ours && setAt(ours.fieldsV1, members));
  /** A value that someone else has put below one of our fields is their choice, unless it is a default. */
  const mayGo = async (field: Place, spot: Spot): Promise<boolean> => {
    if (!isOurs(field)) return isDefault(field, spot, live, tryEdit);
    const below = others.flatMap((it) => Object.keys(setAt(it.fieldsV1, field.members) ?? {}));
    const parts = below.filter((member) => member.startsWith('f:')).map((member) => fieldOf(field, member.slice(2)));
    for (const part of parts) if (!isOurs(part) && !(await isDefault(part, field, live, tryEdit))) return false;
    return true;
  };
  const goesAnyway = (field: Place): boolean =>
    isOurs(field) && !others.some((it) => setAt(it.fieldsV1, field.members));
  const sets = managedFields.map(({ fieldsV1 }) => fieldsV1);
  const claimed: string[][] = [];
  for (const spot of [...spotsIn(desired, live, { pointer: '', members: [] }, sets)].slice(0, MAX_SPOTS)) {
    const asApplied = [...spot.changes, ...removals(spot.omitted.filter(goesAnyway))];
    const { faults } = await outcomeOf(tryEdit(asApplied));
    if (!faults) continue;
    const blocking: Place[] = [];
    for (const field of spot.omitted.filter((it) => !goesAnyway(it))) {
      if (await mayGo(field, spot)) blocking.push(field);
    }
    const helps = blocking.length && (await outcomeOf(tryEdit([...asApplied, ...removals(blocking)]))).faults < faults;
    if (helps) claimed.push(...blocking.map(({ members }) => members));
  }
  if (!claimed.length) return undefined;
  const own = ours ?? {
    manager,
    operation: 'Apply',
    apiVersion: live.apiVersion,
    fieldsType: 'FieldsV1',
    fieldsV1: {},
  };
  return [
    { ...own, fieldsV1: claimed.reduce(withMember, own.fieldsV1) },
    ...others.map((it) => ({ ...it, fieldsV1: claimed.reduce(withoutMember, it.fieldsV1) })),
  ];
}
