/** Events that people send, each in an annotation of the object. */
import type { AnyEventObject } from 'xstate';
import type { ZodObject, ZodType } from 'zod';
import { messageOf } from '../api/errors.js';
import { issuesOf } from '../api/issues.js';
import { suggestion } from '../api/known-keys.js';
import type { KubeObject } from '../api/types.js';

export const EVENT_PREFIX = 'event.troupe.dev/';

/** What a program says of an event that it sends. */
export interface Stamp {
  time: number;
  /** Unset in the stamps of a sender that knows no generations. */
  generation: number | undefined;
}

export interface Sent {
  id: string;
  text: string;
  /** Unset if a person or GitOps wrote the annotation. */
  stamp: Stamp | undefined;
  /** Its place among the events. Unset for an id that is no number. */
  rank: bigint | undefined;
}

export type DropReason =
  'EventMalformed' | 'EventUnknown' | 'EventNotAccepted' | 'EventForOtherSpec' | 'EventFailed' | 'EventRepeated';

export interface Dropped {
  reason: DropReason;
  why: string;
}

/**
 * Milliseconds, up to six digits that tell senders apart, and the generation. The stamp is in the id, since a replica
 * that knows no stamps would take one in the value for a field of the event.
 */
const STAMPED = /^(\d{13})(\d{0,6})-g(\d{1,15})$/;
const TIMED = /^(\d{13})(\d{6})$/;

export function stampedId(rank: bigint, generation: number): string {
  return `${rank}-g${generation}`;
}

export function sentAs(id: string, text = ''): Sent {
  const [, time, rest = '', generation] = STAMPED.exec(id) ?? (text.startsWith('{"type":') ? TIMED.exec(id) : []) ?? [];
  if (!time) return { id, text, stamp: undefined, rank: /^\d+$/.test(id) ? BigInt(id) : undefined };
  const stamp = { time: Number(time), generation: generation === undefined ? undefined : Number(generation) };
  return { id, text, stamp, rank: BigInt(time + rest.padEnd(6, '0')) };
}

/** Numbers and stamps by their value, so that 10 follows 9, and then all other ids as text. */
export function compareSent(a: Sent, b: Sent): number {
  const byKind = Number(a.rank === undefined) - Number(b.rank === undefined);
  return byKind || Number((a.rank ?? 0n) - (b.rank ?? 0n)) || Number(a.id > b.id) - Number(a.id < b.id);
}

/** Every event's annotation, also those that the chart has dealt with. */
export function sentTo(object: KubeObject): Sent[] {
  return Object.entries(object.metadata.annotations ?? {})
    .filter(([key]) => key.startsWith(EVENT_PREFIX))
    .map(([key, text]) => sentAs(key.slice(EVENT_PREFIX.length), text))
    .sort(compareSent);
}

function decode(text: string): unknown {
  const trimmed = text.trim();
  return /^[{["]/.test(trimmed) ? JSON.parse(trimmed) : { type: trimmed };
}

/** A plain `z.object` would strip it, and its sender would believe that it had counted. */
function unknownField(schema: ZodType, fields: object): string | undefined {
  const { type, shape, catchall } = (schema as ZodObject).def;
  if (type !== 'object' || catchall) return undefined;
  const unknown = Object.keys(fields).find((key) => !Object.hasOwn(shape, key));
  if (unknown === undefined) return undefined;
  const name = unknown.slice(0, 60);
  return `unknown field ${JSON.stringify(name)}; ${suggestion(name, Object.keys(shape))}`;
}

export interface Read {
  event: AnyEventObject;
  forAnySpec: boolean;
}

/** The annotation holds a type, or JSON with `type` and the event's fields. */
export function readEvent(text: string, declared: Readonly<Record<string, ZodType>>): Read | Dropped {
  try {
    const { type, ...fields } = decode(text) as Record<string, unknown>;
    if (typeof type !== 'string' || !type) return { reason: 'EventMalformed', why: 'it has no type' };
    if (!Object.hasOwn(declared, type)) {
      const known = Object.keys(declared).join(', ') || 'none';
      return { reason: 'EventUnknown', why: `${JSON.stringify(type.slice(0, 60))} is not a declared event (${known})` };
    }
    const schema = declared[type]!;
    const { data, error } = schema.safeParse(fields);
    const fault = unknownField(schema, fields) ?? (error && issuesOf(error));
    if (fault) return { reason: 'EventMalformed', why: `the fields of ${type} are not valid: ${fault}` };
    return { event: { ...(data as object), type }, forAnySpec: schema.meta()?.forAnySpec === true };
  } catch (error) {
    return { reason: 'EventMalformed', why: `it cannot be read: ${messageOf(error)}` };
  }
}

/** The note of the Warning Event, by which a sender finds the reason. */
export function droppedNote(id: string, why: string): string {
  return `the event ${id} was dropped: ${why}`;
}
