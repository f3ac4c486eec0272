/** The sender's side of an event: it writes the annotation, and reads what became of it. */
import { randomInt } from 'node:crypto';
import { hasCode } from '../api/errors.js';
import type { Kind } from '../api/kind.js';
import type { KubeObject } from '../api/types.js';
import type { KubeClient } from '../kube/client/client.js';
import { compareSent, droppedNote, EVENT_PREFIX, sentAs, sentTo, stampedId } from './events.js';
import { KEPT_EVENTS, storedOf } from './stored.js';

type Client = Pick<KubeClient, 'request' | 'get' | 'patch'>;

export type Outcome = { id: string } & (
  { outcome: 'taken'; state: string } | { outcome: 'dropped'; why: string } | { outcome: 'queued' }
);

export interface Sending {
  type: string;
  fields?: object | undefined;
  /** Default: the object's. */
  generation?: number | undefined;
  /** Default: now. */
  time?: number;
}

/** Its id has the time, so that events keep their order, but follows any that wait, whatever their senders' clocks said. */
export function annotationFor(object: KubeObject, sending: Sending): { id: string; annotations: object } {
  const { type, fields, generation = object.metadata.generation ?? 0, time = Date.now() } = sending;
  const last = sentTo(object).findLast(({ stamp }) => stamp)?.rank ?? 0n;
  const now = BigInt(Math.floor(time)) * 1_000_000n;
  const id = stampedId((last > now ? last : now) + BigInt(randomInt(1, 1_000_000)), generation);
  return { id, annotations: { [EVENT_PREFIX + id]: JSON.stringify({ type, ...fields }) } };
}

/** Gives the event's id. */
export async function sendEvent(client: Client, kind: Kind, object: KubeObject, sending: Sending): Promise<string> {
  const { id, annotations } = annotationFor(object, sending);
  const body = { metadata: { uid: object.metadata.uid, annotations } };
  await client.patch(kind, object.metadata, body, { query: { fieldManager: 'troupe-send' } });
  return id;
}

/** `null` if the sender may not look. */
async function warningOf(client: Client, { metadata }: KubeObject, id: string): Promise<string | undefined | null> {
  const path = `/apis/events.k8s.io/v1/namespaces/${metadata.namespace ?? 'default'}/events`;
  try {
    const query = { fieldSelector: `regarding.uid=${metadata.uid}` };
    const { items } = await client.request<{ items: { note?: string }[] }>({ path, query });
    const start = droppedNote(id, '');
    return items.find((event) => event.note?.startsWith(start))?.note?.slice(start.length);
  } catch (error) {
    if (!hasCode(error, 403)) throw error;
    return null;
  }
}

/** Whether a list of ids is full and has moved past this one, which it may therefore have held. */
function hasPassed(ids: string[] = [], id: string): boolean {
  return ids.length >= KEPT_EVENTS && ids.some((other) => compareSent(sentAs(other), sentAs(id)) > 0);
}

export async function outcomeOf(client: Client, kind: Kind, { metadata }: KubeObject, id: string): Promise<Outcome> {
  const object = await client.get(kind, metadata);
  if (object?.metadata.uid !== metadata.uid) return { id, outcome: 'dropped', why: 'the object is gone' };
  const { events, dropped, transitions, state = '' } = storedOf(object) ?? {};
  const taken: Outcome = { id, outcome: 'taken', state: transitions?.find((it) => it.id === id)?.state ?? state };
  if (events?.includes(id)) return taken;
  const isDropped = dropped?.includes(id);
  if (!isDropped && sentTo(object).some((sent) => sent.id === id)) return { id, outcome: 'queued' };
  const warning = await warningOf(client, object, id);
  if (warning) return { id, outcome: 'dropped', why: warning };
  // A busy chart can take an event and forget its id between two looks.
  if (!isDropped && hasPassed(events, id) && !hasPassed(dropped, id)) return taken;
  const unseen = "the reason is in the object's Events, which you may not list";
  return { id, outcome: 'dropped', why: warning === null ? unseen : 'no Event of the object says why' };
}
