/** A node of a CRD's schema, and what the API server stores of a value under one. */
import type { FieldMeta, Rule } from '../resources/field-meta.js';

/** @internal */
export const PRESERVE = 'x-kubernetes-preserve-unknown-fields';

/** @internal Until `addRules` has run, it also has the keys of `FieldMeta`. */
export interface Shape extends FieldMeta {
  type?: string;
  nullable?: boolean;
  description?: string;
  default?: unknown;
  enum?: unknown[];
  allOf?: Shape[];
  required?: string[];
  properties?: Record<string, Shape>;
  additionalProperties?: Shape;
  items?: Shape;
  'x-kubernetes-validations'?: Rule[];
  'x-kubernetes-list-map-keys'?: readonly string[];
  [keyword: string]: unknown;
}

/** @internal */
export function isMap(value: unknown): value is Record<string, unknown> {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

/** @internal */
export function own(value: unknown, key: string): unknown {
  return isMap(value) && Object.hasOwn(value, key) ? value[key] : undefined;
}

/** @internal */
export function fieldShape(shape: Shape | undefined, key: string): Shape | undefined {
  return (own(shape?.properties, key) as Shape | undefined) ?? shape?.additionalProperties;
}

/** @internal With the defaults that the API server fills in. */
export function defaulted(value: unknown, shape: Shape | undefined): unknown {
  if (!shape) return value;
  if (Array.isArray(value)) return value.map((item) => defaulted(item, shape.items));
  if (!isMap(value)) return value;
  const defaults = Object.entries(shape.properties ?? {}).map(([key, field]) => [key, field.default ?? undefined]);
  const fields = Object.entries({ ...Object.fromEntries(defaults), ...value }).filter(([, item]) => item !== undefined);
  return Object.fromEntries(fields.map(([key, item]) => [key, defaulted(item, fieldShape(shape, key))]));
}

/** @internal Without the fields and the nulls that the API server would drop. */
export function pruned(value: unknown, shape: Shape | undefined): unknown {
  if (!shape) return value;
  if (Array.isArray(value)) return value.map((item) => pruned(item, shape.items));
  if (!isMap(value)) return value;
  return Object.fromEntries(
    Object.entries(value).flatMap(([key, item]) => {
      const inner = fieldShape(shape, key);
      const stays = inner ? item !== null || inner.nullable : shape[PRESERVE];
      return stays ? [[key, pruned(item, inner)]] : [];
    }),
  );
}
