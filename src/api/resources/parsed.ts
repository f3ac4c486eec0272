/** A custom resource has two forms: as it is stored, and as its schema and so its type have it. */
import { messageOf, type TerminalError, TroupeError } from '../errors.js';
import { issuesOf } from '../issues.js';
import type { Kind } from '../kind.js';
import type { KubeObject } from '../types.js';

/** Text says why an object fails its schema. */
const parsedForms = new WeakMap<object, WeakMap<KubeObject, KubeObject | string>>();
const storedForms = new WeakMap<KubeObject, KubeObject>();

function isPlain(value: unknown): value is Record<string, unknown> {
  return typeof value === 'object' && value !== null && Object.getPrototypeOf(value) === Object.prototype;
}

/** `parsed`, with the fields that its schema does not know. Whatever has not changed is shared with `stored`. */
function over(stored: unknown, parsed: unknown): unknown {
  if (stored === parsed) return stored;
  if (Array.isArray(stored) && Array.isArray(parsed) && stored.length === parsed.length) {
    const items = parsed.map((item, index) => over(stored[index], item));
    return items.every((item, index) => item === stored[index]) ? stored : items;
  }
  if (!isPlain(stored) || !isPlain(parsed)) return parsed;
  const changes = Object.entries(parsed)
    .map(([key, value]) => [key, over(stored[key], value)] as const)
    .filter(([key, value]) => value !== stored[key]);
  return changes.length ? { ...stored, ...Object.fromEntries(changes) } : stored;
}

function parse({ custom }: Kind, stored: KubeObject): KubeObject | string {
  try {
    const { data, error } = custom!.schema.safeParse(stored);
    return error ? issuesOf(error) : noteStoredForm(over(stored, data) as KubeObject, stored);
  } catch (error) {
    return `the schema threw: ${messageOf(error)}`;
  }
}

function parsed(kind: Kind, stored: KubeObject): KubeObject | string {
  if (!kind.custom || stored.apiVersion !== kind.apiVersion) return stored;
  const known = parsedForms.get(kind.custom) ?? new WeakMap<KubeObject, KubeObject | string>();
  parsedForms.set(kind.custom, known);
  if (!known.has(stored)) known.set(stored, parse(kind, stored));
  return known.get(stored)!;
}

/** @internal With its schema's defaults and transforms. One that fails the schema stays as it is. */
export function parsedForm(kind: Kind, stored: KubeObject): KubeObject {
  const form = parsed(kind, stored);
  return typeof form === 'string' ? stored : form;
}

/** @internal Why an object cannot be given to a reader as one of its kind. */
export function schemaFailure(kind: Kind, stored: KubeObject): TerminalError | undefined {
  const form = parsed(kind, stored);
  if (typeof form !== 'string') return undefined;
  const key = [stored.metadata.namespace, stored.metadata.name].filter(Boolean).join('/');
  return new TroupeError(`${kind.kind} ${key} is not valid: ${form}`, { reason: 'InvalidDependency' });
}

/** @internal */
export function noteStoredForm(parsed: KubeObject, stored: KubeObject): KubeObject {
  if (parsed !== stored) storedForms.set(parsed, stored);
  return parsed;
}

/** @internal */
export function storedForm(object: KubeObject): KubeObject {
  return storedForms.get(object) ?? object;
}
