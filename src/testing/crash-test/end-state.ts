import { allegedThings, titleOfEntry } from '../../actors/external/record.js';
import type { KubeObject } from '../../api/types.js';

const UID = /\b[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}\b/g;
const TIME = /\b\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?Z/g;
/** A step's key, and the id of an event that was sent. */
const CHART_ID = /\b([0-9a-f]{20}|\d{19})\b/g;
const ASSIGNED = new Set(['resourceVersion', 'managedFields', 'clusterIP', 'clusterIPs']);
/** Troupe's own labels and annotations hold hashes of names and uids, in their keys too. */
const HASHED = /^([a-z0-9.-]+\.)?troupe\.dev\//;

/** Words for the id of each outside thing that these objects have. */
export function thingsOf(objects: readonly KubeObject[]): Map<string, string> {
  return new Map(objects.flatMap(allegedThings).flatMap((it) => (it.id ? [[it.id, `<${titleOfEntry(it)}>`]] : [])));
}

/** An object as text, without what differs between two correct runs. `id` is the run's namespace. */
export function normalised(object: unknown, id: string, things: ReadonlyMap<string, string>): string {
  // A short id may be a part of any text by chance.
  const withoutIds = (text: string): string =>
    things.get(text) ??
    [...things].reduce((rest, [it, words]) => (it.length < 5 ? rest : rest.replaceAll(it, words)), text);
  const text = JSON.stringify(object, (key, value: unknown) => {
    if (ASSIGNED.has(key)) return undefined;
    if (typeof value === 'string') return withoutIds(value);
    if ((key !== 'labels' && key !== 'annotations') || typeof value !== 'object' || !value) return value;
    const blank = (text: string): string => text.replaceAll(id, '<run>').replace(/[\w-]*\d[\w-]*/g, blankHash);
    const entries = Object.entries(value as Record<string, string>);
    return Object.fromEntries(entries.map((entry) => (HASHED.test(entry[0]) ? [blank(entry[0]), '<set>'] : entry)));
  });
  return text.replaceAll(id, '<run>').replace(UID, '<uid>').replace(TIME, '<time>').replace(CHART_ID, '<id>');
}

const blankHash = (word: string): string => (word.length >= 8 ? '<hash>' : word);

export function belongsTo(id: string, { metadata }: KubeObject): boolean {
  return metadata.name.includes(id) || Boolean(metadata.namespace?.includes(id));
}
