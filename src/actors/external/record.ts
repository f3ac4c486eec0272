/**
 * The annotation in which an object lists its things outside Kubernetes. Whoever may edit the object may edit that too,
 * and could claim any id with it. So it is sealed with a key that only the group has.
 */
import { createHmac, hash } from 'node:crypto';
import { z } from 'zod';
import { TroupeError } from '../../api/errors.js';
import { formatJson } from '../../kube/objects/json.js';
import type { Stub } from '../../kube/cache/entry.js';

const RECORD_PREFIX = 'troupe.dev/things-';
export const KEEP_ANNOTATION = 'troupe.dev/keep';
export const FORGET_ANNOTATION = 'troupe.dev/forget';
export const ADOPT_PREFIX = 'adopt.troupe.dev/';

const entrySchema = z.looseObject({
  kind: z.string(),
  name: z.string(),
  /** Goes into its key. It is from the uid of the object for which it was made, which a restore changes. */
  salt: z.string(),
  /** The salt of the object that last knew the thing for its own. After a restore, the id may be a stranger's. */
  holder: z.string().optional(),
  /** `creating`: `create` may have been sent. `created`: it has returned. `seen`: `observe` has found the thing. */
  phase: z.enum(['creating', 'created', 'seen']),
  /** When that phase began. */
  since: z.string(),
  id: z.string().optional(),
  /** A keyed digest of the spec that it was last given. Empty if that is not known to have been carried out. */
  spec: z.string().optional(),
  /** The `namespace/name` of the Secret with which it is reached. */
  credentials: z.string().optional(),
  /** A keyed digest of the credentials that last saw it. Others may be of another account, where it is absent. */
  seenWith: z.string().optional(),
  /** The name of the Secret with the values that `create` gave only once. */
  secret: z.string().optional(),
  /** Tells the values of the last `create` from those of an earlier one with the same id. */
  nonce: z.string().optional(),
  /** The steps of a chart that have named it. */
  steps: z.array(z.string()).optional(),
  adopted: z.literal(true).optional(),
  /** The service has refused the last `create`. */
  refused: z.literal(true).optional(),
  /** `delete` may have been sent. */
  deleting: z.literal(true).optional(),
  /** It came from a record whose seal did not fit, so `find` has yet to show that it is this object's. */
  unproven: z.literal(true).optional(),
});

const recordSchema = z.object({
  v: z.literal(1),
  /** The owner label's value, so that a copy under another name claims nothing. */
  of: z.string(),
  revision: z.int(),
  things: z.array(entrySchema).max(1000),
  seal: z.string().optional(),
});

export type Entry = z.output<typeof entrySchema>;

export interface ThingRecord {
  /** Rises with each write. */
  revision: number;
  /** In the order of their making. */
  things: readonly Entry[];
}

export const NO_RECORD: ThingRecord = { revision: 0, things: [] };

export const recordKeyOf = (identity: string): string => RECORD_PREFIX + identity;
export const titleOfEntry = ({ kind, name }: Pick<Entry, 'kind' | 'name'>): string => `${kind} ${name}`;
export const saltOf = (uid: string): string => hash('sha256', uid).slice(0, 12);

export function keyOfEntry(ownerId: string, { kind, name, salt }: Pick<Entry, 'kind' | 'name' | 'salt'>): string {
  return hash('sha256', JSON.stringify([ownerId, kind, name, salt])).slice(0, 24);
}

/** Of a map's keys and a set's items, the order does not count. */
export function digestOf(sealKey: string | undefined, value: unknown): string {
  const sorted = (it: unknown): unknown => {
    if (typeof it !== 'object' || !it || it instanceof Date) return it;
    if (Array.isArray(it)) return it.map(sorted);
    if (it instanceof Set || it instanceof Map)
      return { set: [...it].map((item) => formatJson([sorted(item)])).sort() };
    const entries = Object.entries(it).filter(([, item]) => item !== undefined);
    return { map: entries.sort(([a], [b]) => (a < b ? -1 : 1)).map(([key, item]) => [key, sorted(item)]) };
  };
  return createHmac('sha256', sealKey ?? '')
    .update(formatJson([sorted(value)]))
    .digest('base64url')
    .slice(0, 22);
}

/** What a person gives `troupe.dev/forget`. It fits the entry only as it now is, so it acts once. */
export const tokenOf = (entry: Entry): string => hash('sha256', digestOf(undefined, entry)).slice(0, 12);

export function formatRecord(of: string, { revision, things }: ThingRecord, sealKey: string | undefined): string {
  return JSON.stringify({ v: 1, of, revision, things, seal: digestOf(sealKey, [of, revision, things]) });
}

function parsed(text: string): z.output<typeof recordSchema> | undefined {
  try {
    return recordSchema.parse(JSON.parse(text));
  } catch {
    return undefined;
  }
}

/** Without a `sealKey`, every seal fits. */
export function parseRecord(text: string | undefined, ownerId: string, sealKey: string | undefined): ThingRecord {
  if (text === undefined) return NO_RECORD;
  const record = parsed(text);
  if (!record) {
    const message = `the annotation ${RECORD_PREFIX}… is damaged, or from a later release. Put it back as it was`;
    throw new TroupeError(message, { reason: 'InvalidRecord' });
  }
  const { of, revision, things, seal } = record;
  if (of !== ownerId) return NO_RECORD;
  if (sealKey === undefined || seal === digestOf(sealKey, [of, revision, things])) return { revision, things };
  return { revision: 0, things: things.map((it) => ({ ...it, unproven: true })) };
}

/** The same for two entries that mean one thing. */
export const claimOf = ({ kind, credentials = '', id }: Pick<Entry, 'kind' | 'credentials' | 'id'>): string =>
  `${kind} ${credentials} ${id}`;

/** Those of an object's entries that say that a thing is its own. */
export function claimsIn(things: readonly Entry[], { metadata }: Stub): Entry[] {
  return things.filter(
    ({ phase, unproven, holder }) => phase !== 'creating' && !unproven && holder === saltOf(metadata.uid),
  );
}

/** Of all controllers, and whatever the seals say. */
export function allegedThings({ metadata: { annotations = {} } }: Stub): Entry[] {
  return Object.entries(annotations).flatMap(
    ([key, text]) => (key.startsWith(RECORD_PREFIX) && parsed(text)?.things) || [],
  );
}

/** Whether the record was changed, or one of the annotations by which a person decides about things. */
export function concernsThings(before: Stub, after: Stub): boolean {
  const [was, is] = [before.metadata.annotations, after.metadata.annotations];
  const isAboutThings = (key: string): boolean =>
    key === KEEP_ANNOTATION ||
    key === FORGET_ANNOTATION ||
    key.startsWith(ADOPT_PREFIX) ||
    key.startsWith(RECORD_PREFIX);
  return Object.keys({ ...was, ...is }).some((key) => isAboutThings(key) && was?.[key] !== is?.[key]);
}
