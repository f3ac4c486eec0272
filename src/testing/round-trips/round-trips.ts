/** Checks a resource's conversions on generated objects, with no cluster. */
import { deepStrictEqual } from 'node:assert';
import { generateSync } from 'json-schema-faker';
import { z, type ZodType } from 'zod';
import { converterOf, shapesOf } from '../../admission/conversion.js';
import { messageOf, UsageError } from '../../api/errors.js';
import { issuesOf } from '../../api/issues.js';
import type { Kind } from '../../api/kind.js';
import { keyCheck } from '../../api/known-keys.js';
import type { KubeObject } from '../../api/types.js';
import { KEPT_PREFIX } from '../../api/resources/versions.js';
import { formatJson } from '../../kube/objects/json.js';
import { largeBodies } from './large-bodies.js';

/**
 * Says which objects `checkRoundTrips` tries.
 *
 * @example
 * ```ts
 * const options: RoundTripOptions = { runs: 50, examples: [{ apiVersion: 'example.com/v1', spec }] };
 * checkRoundTrips(Site, options);
 * ```
 * @category Without a cluster
 */
export interface RoundTripOptions {
  /** How many objects are generated for each version. Default: 200. */
  runs?: number;
  /** The same seed generates the same objects. Default: 1. */
  seed?: number;
  /** How many items a list or a map without a `.max()` is tried with. Default: 2,000. */
  items?: number;
  /** Further objects to try, in any version. Give some if refinements refuse what is generated. */
  examples?: readonly { apiVersion: string; spec?: unknown; status?: unknown }[];
}

const TRIES_PER_RUN = 20;
const MAX_SHOWN = 1000;

const checkOptions = keyCheck<RoundTripOptions>({ runs: true, seed: true, items: true, examples: true });

type Body = Pick<KubeObject, 'apiVersion'> & { spec?: unknown; status?: unknown };

function generated(apiVersion: string, schema: ZodType, runs: number, first: number): Body[] {
  const described = z.toJSONSchema(schema, { io: 'input', unrepresentable: 'any' });
  const bodies: Body[] = [];
  for (let seed = first; bodies.length < runs && seed < first + runs * TRIES_PER_RUN; seed++) {
    const body = generateSync(described as never, { seed, optionalsProbability: 0.6 }) as object;
    if (schema.safeParse(body).success) bodies.push({ ...body, apiVersion });
  }
  return bodies;
}

function shown(body: Body): string {
  const text = formatJson(body);
  return text.length > MAX_SHOWN ? `${text.slice(0, MAX_SHOWN / 4)}… (${Math.round(text.length / 1000)} KB)` : text;
}

function withoutKept({ metadata, ...object }: KubeObject): object {
  const annotations = Object.entries(metadata.annotations ?? {}).filter(([key]) => !key.startsWith(KEPT_PREFIX));
  return { ...object, metadata: { ...metadata, annotations } };
}

/**
 * Tests the conversions of a resource that has `versions`, with no cluster. It generates objects of each version, and
 * takes each to every other version and back. It throws with the smallest object for which a function throws, gives
 * something that its version's schema refuses, or does not come back.
 *
 * It then tries objects of up to 1 MB, with each text, list and map at its `.max()`, and throws if the fields that a
 * conversion drops do not fit in annotations. It returns how many trips the generated objects and the examples made.
 *
 * @example
 * ```ts
 * test('every version converts', () => assert.ok(checkRoundTrips(Site) > 0));
 * ```
 * @category Without a cluster
 */
export function checkRoundTrips(kind: Kind, options: RoundTripOptions = {}): number {
  checkOptions(options, 'checkRoundTrips');
  const { runs = 200, seed = 1, items = 2000, examples = [] } = options;
  const { versions = {}, spec, status } = kind.custom ?? {};
  if (!Object.keys(versions).length) throw new UsageError(`${kind.kind} has no \`versions\` to convert between`);
  const schemaOf = (specSchema: ZodType, statusSchema: ZodType): ZodType =>
    z.object({ spec: specSchema, status: statusSchema.optional() });
  const schemas = new Map([
    [kind.apiVersion, schemaOf(spec!, status!)],
    ...Object.entries(versions).map(
      ([name, it]) => [`${kind.group}/${name}`, schemaOf(it.spec, it.status?.schema.partial() ?? status!)] as const,
    ),
  ]);
  const stray = examples.find(({ apiVersion }) => !schemas.has(apiVersion));
  if (stray) {
    const known = [...schemas.keys()].join(', ');
    throw new UsageError(`checkRoundTrips: an example has the apiVersion ${stray.apiVersion}; give one of ${known}`);
  }
  const shapes = shapesOf(kind);
  const converter = converterOf(kind);
  const convert = (object: KubeObject, apiVersion: string): KubeObject => {
    const warnings: string[] = [];
    const converted = converter(object, apiVersion, (message) => warnings.push(message));
    if (warnings.length) throw new Error(warnings[0]);
    const { error } = schemas.get(apiVersion)!.safeParse(converted);
    if (error) throw new Error(`as ${apiVersion} it is not valid: ${issuesOf(error)}`);
    return converted;
  };
  const travel = (body: Body): void => {
    const object = { kind: kind.kind, metadata: { name: 'generated' }, ...body } as KubeObject;
    for (const to of [...schemas.keys()].filter((it) => it !== body.apiVersion)) {
      try {
        deepStrictEqual(withoutKept(convert(convert(object, to), body.apiVersion)), withoutKept(object));
      } catch (cause) {
        throw new Error(`${shown(body)} does not survive a trip through ${to}: ${messageOf(cause)}`, { cause });
      }
    }
  };
  let trips = 0;
  for (const [from, schema] of schemas) {
    const bodies = [
      ...examples.filter(({ apiVersion }) => apiVersion === from),
      ...generated(from, schema, runs, seed),
    ];
    if (!bodies.length) throw new Error(`no generated object passes the schema of ${from}; give \`examples\``);
    // The smallest first, so that a failure is easy to read.
    bodies.sort((a, b) => formatJson(a).length - formatJson(b).length).forEach(travel);
    largeBodies(bodies, shapes.get(from.split('/')[1]!)!, items, (body) => schema.safeParse(body).success).forEach(
      travel,
    );
    trips += bodies.length * (schemas.size - 1);
  }
  return trips;
}
