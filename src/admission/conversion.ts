/** Converts a resource's objects between its versions, by way of the stored one, and loses nothing. */
import type { ZodType } from 'zod';
import type { Kind } from '../api/kind.js';
import { outputOf } from '../api/shapes/default.js';
import type { Shape } from '../api/shapes/shape.js';
import type { KubeObject } from '../api/types.js';
import { formatJson, parseJson } from '../kube/objects/json.js';
import { cross, type Side } from './versions/crossing.js';

interface Part {
  schema: ZodType;
  convert(value: never): unknown;
}

/** Server-side apply also converts objects with fields left out, so what fails its schema is passed on as it is. */
function parsed(schema: ZodType, value: unknown): never {
  // zod hands on what it does not look into, and a function may change what it is given.
  const copy = structuredClone(value);
  return (schema.safeParse(copy).data ?? copy) as never;
}

function passes(schema: ZodType): Side['isValid'] {
  return ({ spec }) => outputOf(schema, spec) !== undefined;
}

function convertPart({ schema, convert }: Part, value: unknown): unknown {
  const converted = convert(parsed(schema, value));
  if (!(converted instanceof Promise)) return converted;
  converted.catch(() => {});
  throw new TypeError('it must not be async');
}

function acrossBy(spec: Part, status: Part | undefined): Side['across'] {
  return (body) => {
    const { conditions, observedGeneration, chart, ...own } = body.status ?? {};
    const converted = {
      spec: body.spec === undefined ? undefined : convertPart(spec, body.spec),
      status:
        status && body.status
          ? { ...(convertPart(status, own) as object), conditions, observedGeneration, chart }
          : body.status,
    };
    if (converted.spec === undefined && body.spec !== undefined) throw new TypeError('it returned nothing');
    return parseJson(formatJson(converted));
  };
}

/** The schema of each version in the CRD, the stored one's first. */
export function shapesOf(kind: Kind): Map<string, Shape> {
  const { spec } = kind.custom!.crd() as { spec: { versions: { name: string; schema: { openAPIV3Schema: Shape } }[] } };
  return new Map(spec.versions.map(({ name, schema }) => [name, schema.openAPIV3Schema]));
}

type Converter = (object: KubeObject, apiVersion: string, warn: (message: string) => void) => KubeObject;

export function converterOf(kind: Kind): Converter {
  const { versions, spec, status } = kind.custom!;
  const shapes = shapesOf(kind);
  const hub = kind.apiVersion.split('/')[1]!;
  const pairs = new Map(
    Object.entries(versions).map(([version, it]) => {
      const up = acrossBy(
        { schema: it.spec, convert: it.up },
        it.status && { schema: it.status.schema.partial(), convert: it.status.up },
      );
      const down = acrossBy(
        { schema: spec!, convert: it.down },
        it.status && { schema: status, convert: it.status.down },
      );
      const other: Side = { version, across: up, shape: shapes.get(version)!, isValid: passes(it.spec) };
      return [
        `${kind.group}/${version}`,
        { other, stored: { version: hub, across: down, shape: shapes.get(hub)!, isValid: passes(spec!) } },
      ];
    }),
  );
  const pairFor = (apiVersion: string): { other: Side; stored: Side } | undefined => {
    if (apiVersion === kind.apiVersion || pairs.has(apiVersion)) return pairs.get(apiVersion);
    throw new Error(`this replica knows no version ${apiVersion} of ${kind.kind}`);
  };
  return (object, apiVersion, warn) => {
    if (object.apiVersion === apiVersion) return object;
    const [from, to] = [pairFor(object.apiVersion), pairFor(apiVersion)];
    const stored = from ? cross(object, from.other, from.stored, warn) : object;
    return to ? cross(stored, to.stored, to.other, warn) : stored;
  };
}
