/** Which spec a chart has heard of, and whether a state has yet to take it. */
import { hash } from 'node:crypto';
import type { KubeObject } from '../api/types.js';
import { formatJson } from '../kube/objects/json.js';
import { SPEC_CHANGED } from './refusals.js';
import type { Stored } from './stored.js';

function digestOf({ apiVersion, kind, metadata, ...rest }: KubeObject, generation: number): string {
  return hash('sha256', formatJson([generation, { ...rest, status: undefined }])).slice(0, 20);
}

/** What a chart stores once it has heard of the spec of `object`, which is as the API server has it. */
export function heardOf(object: KubeObject): Pick<Stored, 'generation' | 'heard'> {
  const { uid = '', generation = 0 } = object.metadata;
  return { generation, heard: { uid, digest: digestOf(object, generation) } };
}

/** Whether the state was stored on an earlier object, and has been put back on this one. */
export function isRestored({ heard }: Stored, { metadata }: KubeObject): boolean {
  return heard !== undefined && heard.uid !== (metadata.uid ?? '');
}

/** A restored object counts its generations from 1 again, so there only the content can tell. */
export function isEdited(stored: Stored, object: KubeObject): boolean {
  if (isRestored(stored, object)) return stored.heard!.digest !== digestOf(object, stored.generation);
  return stored.generation !== (object.metadata.generation ?? 0);
}

/** A replica that does not know `owed` leaves it as it is when it takes a later edit, which settles this one too. */
export function isSpecPending({ owed, generation, transitions = [] }: Stored): boolean {
  if (!owed || owed.generation === generation) return Boolean(owed);
  return !transitions.some(({ event, time }) => event === SPEC_CHANGED && time > owed.since);
}

export function withSpecPending(stored: Stored, now: number): Stored {
  return { ...stored, owed: { generation: stored.generation, since: new Date(now).toISOString() } };
}
