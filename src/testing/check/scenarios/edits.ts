/** Carries out edits, and puts them into words. */
import { isMap } from '../../../api/shapes/shape.js';
import type { Manifest } from '../../../api/types.js';
import { formatJson } from '../../../kube/objects/json.js';
import { isSecret } from '../../../telemetry/redact.js';
import type { Edit, Path } from './scenario.js';

const MAX_SHOWN = 160;

export function valueAt(root: unknown, path: Path): unknown {
  return path.reduce<unknown>((node, key) => (node as Record<string, unknown> | null | undefined)?.[key], root);
}

/** The path of each text, number and switch in a value. */
export function leavesIn(value: unknown, path: Path = []): Path[] {
  if (typeof value !== 'object' || !value) return value === undefined ? [] : [path];
  return Object.entries(value).flatMap(([key, it]) =>
    leavesIn(it, [...path, Array.isArray(value) ? Number(key) : key]),
  );
}

/** Each text of an object outside its type and its metadata, with its path. */
export function textsOfBody(object: object | undefined): [Path, string][] {
  const paths = leavesIn({ ...object, apiVersion: undefined, kind: undefined, metadata: undefined });
  return paths.flatMap((path) =>
    typeof valueAt(object, path) === 'string' ? [[path, valueAt(object, path) as string]] : [],
  );
}

export function pathText(path: Path): string {
  return path.map((key, at) => (typeof key === 'number' ? `[${key}]` : at ? `.${key}` : key)).join('');
}

/** Another value of the same form, so that a version, a quantity or a text that holds JSON is still one. */
export function varied(value: unknown): unknown {
  if (typeof value === 'boolean') return !value;
  if (typeof value === 'number') return value + 1;
  if (typeof value !== 'string') return value;
  if (value === 'true' || value === 'false') return String(value === 'false');
  if (/\d/.test(value)) return value.replace(/\d(?=\D*$)/, (digit) => String((Number(digit) % 9) + 1));
  if (/^\s*[[{"]/.test(value)) return value.replace(/"(?=[^"]*$)(?!\s*:)/, 'x"');
  return value.replace(/\s*$/, 'x$&');
}

function withValue(node: unknown, [key, ...below]: Path, value: unknown): unknown {
  if (key === undefined) return value;
  const inner = withValue(valueAt(node, [key]), below, value);
  if (typeof key === 'number') {
    const items = Array.isArray(node) ? (node as unknown[]) : [];
    return key < items.length ? items.toSpliced(key, 1, ...(inner === undefined ? [] : [inner])) : node;
  }
  const { [key]: _, ...others } = isMap(node) ? node : {};
  if (inner === undefined) return isMap(node) ? others : node;
  return { ...(isMap(node) && node), [key]: inner };
}

const isEncoded = (object: Manifest, [field]: Path): boolean => field === (isSecret(object) ? 'data' : 'binaryData');

export function variedAt(object: Manifest, path: Path): unknown {
  const value = valueAt(object, path);
  if (typeof value !== 'string' || !isEncoded(object, path)) return varied(value);
  return Buffer.from(varied(Buffer.from(value, 'base64').toString('latin1')) as string, 'latin1').toString('base64');
}

export function edited<T extends Manifest>(object: T, edits: readonly Edit[] = []): T {
  return edits.reduce(
    (it, { path, value, vary }) => withValue(it, path, vary ? variedAt(it, path) : value) as T,
    object,
  );
}

/** Edits that give each key of a ConfigMap or a Secret another value. */
export function otherData(object: Manifest): Edit[] {
  const data = valueAt(object, ['data']);
  return Object.keys(isMap(data) ? data : {}).map((key) => ({ path: ['data', key], vary: true, free: true }));
}

export function shown(value: unknown): string {
  const text = formatJson(value);
  return text.length > MAX_SHOWN ? `${text.slice(0, MAX_SHOWN)}…` : text;
}

/** Such as `spec.size from 1 to 2`, for each of the fields that differs. */
export function changesIn(before: Manifest, after: Manifest, edits: readonly Edit[]): string[] {
  const paths = new Map(edits.map(({ path }) => [pathText(path), path]));
  return [...paths].flatMap(([text, path]) => {
    const [was, is] = [before, after].map((object) => valueAt(object, path));
    if (formatJson(was) === formatJson(is)) return [];
    if (is === undefined) return `${text} removed`;
    return isSecret(after) && path[0] === 'data' ? `another ${text}` : `${text} set to ${shown(is)}`;
  });
}
