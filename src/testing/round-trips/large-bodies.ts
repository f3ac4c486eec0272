/** Makes an object as large as its schema allows, one list or map at a time. */
import { hash } from 'node:crypto';
import { fieldShape, isMap, type Shape } from '../../api/shapes/shape.js';
import { formatJson } from '../../kube/objects/json.js';

/** Well within what the API server stores. */
const MAX_BYTES = 2 ** 20;

interface Collection {
  shape: Shape;
  /** Every item that any of the bodies has there. */
  pool: unknown[];
  /** The first of those bodies, with other content there. */
  withContent(content: unknown): unknown;
}

/** Text that does not compress. */
function noise(seed: string, length: number): string {
  const blocks = Array.from({ length: Math.ceil(length / 40) }, (_, index) =>
    hash('sha256', `${seed}/${index}`, 'base64'),
  );
  return blocks.join('').replace(/\W/g, 'x').slice(0, length);
}

/** With other texts wherever the schema takes any, each as long as it may be. */
function stretched(value: unknown, shape: Shape | undefined, seed: string): unknown {
  if (Array.isArray(value)) return value.map((item, index) => stretched(item, shape?.items, `${seed}.${index}`));
  if (isMap(value)) {
    return Object.fromEntries(
      Object.entries(value).map(([key, item]) => [key, stretched(item, fieldShape(shape, key), `${seed}.${key}`)]),
    );
  }
  const isFree = shape?.type === 'string' && !(shape.enum ?? shape.allOf ?? shape.pattern ?? shape.format);
  if (typeof value !== 'string' || !isFree) return value;
  return noise(seed, Math.min(Number(shape.maxLength ?? Math.max(value.length, 8)), MAX_BYTES / 2));
}

function collect(
  value: unknown,
  shape: Shape | undefined,
  withContent: Collection['withContent'],
  found: Map<Shape, Collection>,
): void {
  if (!shape || typeof value !== 'object' || !value) return;
  const entries = Object.entries(value);
  if (entries.length && (shape.items ?? shape.additionalProperties)) {
    if (!found.has(shape)) found.set(shape, { shape, pool: [], withContent });
    found.get(shape)!.pool.push(...Object.values(value));
  }
  for (const [key, item] of entries) {
    const replace = (content: unknown): unknown =>
      withContent(Array.isArray(value) ? value.with(Number(key), content) : { ...value, [key]: content });
    collect(item, shape.items ?? fieldShape(shape, key), replace, found);
  }
}

function filled({ shape, pool, withContent }: Collection, unbounded: number, vary: typeof stretched): unknown {
  const count = Number(shape.maxItems ?? shape.maxProperties ?? unbounded);
  const items: unknown[] = [];
  for (let bytes = 0; items.length < count && bytes < MAX_BYTES; bytes += formatJson(items.at(-1)).length + 1) {
    items.push(vary(pool[items.length % pool.length], shape.items ?? shape.additionalProperties, `${items.length}`));
  }
  return withContent(shape.items ? items : Object.fromEntries(items.map((item, index) => [`key${index}`, item])));
}

/**
 * Large variants of `bodies`, which `isValid` all accepts. A list or a map without a limit gets `unbounded` items.
 */
export function largeBodies<T>(bodies: T[], shape: Shape, unbounded: number, isValid: (body: unknown) => boolean): T[] {
  const found = new Map<Shape, Collection>();
  const fullest = bodies.toSorted((a, b) => formatJson(b).length - formatJson(a).length);
  for (const body of fullest) collect(body, shape, (content) => content, found);
  const fits = (body: unknown): boolean => formatJson(body).length < MAX_BYTES * 1.25 && isValid(body);
  const longTexts = fullest.slice(0, 5).map((body) => stretched(body, shape, ''));
  const longLists = [...found.values()].flatMap(
    (it) => [filled(it, unbounded, stretched), filled(it, unbounded, (item) => item)].find(fits) ?? [],
  );
  return [...longTexts.filter(fits), ...longLists] as T[];
}
