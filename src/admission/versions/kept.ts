/** Where on an object the fields that a conversion lost are kept. */
import { z } from 'zod';
import { own, type Shape } from '../../api/shapes/shape.js';
import { KEPT_PREFIX } from '../../api/resources/versions.js';
import { formatJson, parseJson } from '../../kube/objects/json.js';
import { idOf, type Loss, lossSchema } from './loss.js';
import { packed, unpacked } from './packed.js';

export type Annotations = Record<string, string>;

/** The API server's limit on an object's annotations, names and values together. */
export const MAX_ANNOTATION_BYTES = 256 * 1024;

const lossesSchema = z.array(lossSchema);
const packName = (version: string): string => KEPT_PREFIX + version;
const isField = (version: string, name: string): boolean => name.startsWith(`${packName(version)}.`);

export function isKept(version: string, name: string): boolean {
  return name === packName(version) || isField(version, name);
}

export function isPacked(version: string, annotations: Annotations = {}): boolean {
  return Boolean(annotations[packName(version)]);
}

export function bytesOf(annotations: Annotations): number {
  return Object.entries(annotations).reduce((sum, [name, text]) => sum + Buffer.byteLength(name + text), 0);
}

/** The digests of a list's items are needed only once. */
function pack(losses: readonly Loss[]): string | undefined {
  const said = new Set<unknown>();
  const once = (step: Loss['path'][number]): typeof step => {
    if (typeof step === 'string' || !step.all) return step;
    if (said.has(step.all)) return { ...step, all: undefined };
    said.add(step.all);
    return step;
  };
  return packed(losses.map((loss) => ({ ...loss, path: loss.path.map(once) })));
}

function isInCollection({ path }: Loss, root: Shape): boolean {
  let shape: Shape | undefined = root;
  for (const step of path) shape = typeof step === 'string' ? (own(shape?.properties, step) as Shape) : undefined;
  return !shape;
}

/** Gives nothing as soon as they are too many. */
function oneEach(version: string, losses: readonly Loss[]): Annotations | undefined {
  const annotations: Annotations = {};
  let bytes = 0;
  for (const loss of losses) {
    const entry = { [`${packName(version)}.${idOf(loss)}`]: formatJson(loss) };
    bytes += bytesOf(entry);
    if (bytes > MAX_ANNOTATION_BYTES) return undefined;
    Object.assign(annotations, entry);
  }
  return annotations;
}

/**
 * The ways to keep some losses in annotations, the best first. One for each field lets server-side apply remove a kept
 * field, since it removes what it finds gone by name. For the same reason the annotation into which those of lists and
 * maps can be packed is there, empty, while they are not: an apply that shrinks an object would otherwise remove it.
 */
export function* asAnnotations(version: string, losses: readonly Loss[], shape: Shape): Generator<Annotations> {
  const many = losses.filter((loss) => isInCollection(loss, shape));
  const few = losses.filter((loss) => !isInCollection(loss, shape));
  const all = oneEach(version, losses);
  if (all) yield many.length ? { ...all, [packName(version)]: '' } : all;
  const rest = many.length > 0 && oneEach(version, few);
  const text = rest && pack(many);
  if (text) yield { ...rest, [packName(version)]: text };
}

/** For the status, in the smaller of two forms. */
export function asOverflow(losses: readonly Loss[]): unknown {
  const text = pack(losses);
  return text && text.length < Buffer.byteLength(formatJson(losses)) ? text : losses;
}

/** What someone has damaged restores nothing. What they have emptied is meant to restore nothing. */
function read(title: string, value: () => unknown, warn: (message: string) => void): Loss[] {
  try {
    return lossesSchema.parse(value());
  } catch {
    warn(`its ${title} cannot be read, so what it held is not restored`);
    return [];
  }
}

export function fieldLosses(version: string, annotations: Annotations, warn: (message: string) => void): Loss[] {
  return Object.entries(annotations)
    .filter(([name, text]) => isField(version, name) && text)
    .flatMap(([name, text]) => read(`annotation ${name}`, () => [parseJson(text)], warn));
}

/** Those in the packed annotation, and those in the status. */
export function bulkLosses(
  version: string,
  annotations: Annotations,
  overflow: unknown,
  warn: (message: string) => void,
): Loss[] {
  const sources = { [`annotation ${packName(version)}`]: annotations[packName(version)], status: overflow };
  return Object.entries(sources)
    .filter(([, kept]) => kept)
    .flatMap(([title, kept]) => read(title, () => (typeof kept === 'string' ? unpacked(kept) : kept), warn));
}
