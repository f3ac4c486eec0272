import { z } from 'zod';
import { type AnyResource, crdOf } from './crd.js';
import { type Kind, makeKind } from '../kind.js';
import { checkResource } from './resource-check.js';
import type { ObjectMeta } from '../types.js';
import type { PrinterColumn, VersionExtras } from './version-extras.js';
import { faultOf, type Version as OtherVersion } from './versions.js';

export type { PrinterColumn };

/**
 * One of the conditions in a resource's status. Troupe keeps `Ready`, `Reconciling` and `Stalled`, and
 * `ctx.setCondition` adds your own.
 *
 * @example
 * ```ts
 * const ready: Condition | undefined = site.status?.conditions?.find(({ type }) => type === 'Ready');
 * ```
 * @category Kinds
 */
export interface Condition {
  /** The condition's name, such as `Ready`. */
  type: string;
  /** `True`, `False` or `Unknown`. */
  status: string;
  /** Why, in one word for programs. */
  reason?: string;
  /** Why, in a sentence for people. */
  message?: string;
  /** The `metadata.generation` of the spec for which the condition was set. */
  observedGeneration?: number;
  /** When `status` last changed, in RFC 3339. */
  lastTransitionTime?: string;
}

/**
 * The keys that `defineResource` takes. Only `group`, `version` and `kind` are required. `defineResource` infers the
 * type arguments.
 *
 * @example
 * ```ts
 * const Canary = defineResource({
 *   group: 'example.com',
 *   version: 'v1',
 *   kind: 'Canary',
 *   plural: 'canaries',
 *   spec: z.object({ image: z.string() }),
 * });
 * ```
 * @category Kinds
 */
export interface ResourceSpec<
  Group extends string,
  Version extends string,
  Name extends string,
  Spec extends z.ZodType,
  Status extends z.ZodObject,
  Fields extends z.ZodRawShape,
  Others extends Record<string, z.ZodType> = Record<never, never>,
> extends VersionExtras {
  /** The API group, such as `example.com`. */
  group: Group;
  /** The version that is stored, such as `v1`. It is the only one that controllers and webhooks see. */
  version: Version;
  /** The kind's name, such as `Database`. */
  kind: Name;
  /**
   * The name of the resource in URLs and RBAC. Default: the kind in lower case, with an `s`. A CRD cannot be renamed,
   * so a kind that English would spell otherwise, such as `Canary` or `Box`, must give its plural.
   */
  plural?: string;
  /** Whether its objects are in namespaces. Default: true. */
  namespaced?: boolean;
  /** Further names that `kubectl` accepts, such as `db`. */
  shortNames?: string[];
  /** The categories that the kind is in, such as `all` for `kubectl get all`. */
  categories?: string[];
  /**
   * The zod schema of the spec. Its types, limits and defaults go into the CRD, and Troupe checks each object against
   * it before `sync`. Your code gets the objects with its defaults and transforms applied.
   *
   * The API server drops the fields that a `z.object` does not name, and keeps those of a `z.looseObject`. Declare an
   * integer that a `number` would round as `z.union([z.number(), z.bigint()])`.
   *
   * @example
   * ```ts in=resource
   * spec: z.object({ engine: z.enum(['postgres', 'mysql']).meta({ immutable: true }), size: z.int().default(1) }),
   * ```
   */
  spec?: Spec;
  /**
   * The zod schema of the fields that `ctx.setStatus` sets. Troupe makes each of them optional, and adds
   * `observedGeneration` and `conditions`.
   *
   * @example
   * ```ts in=resource
   * status: z.object({ url: z.string(), available: z.int() }),
   * ```
   */
  status?: Status;
  /**
   * The schemas of top-level fields besides `spec` and `status`.
   *
   * @example
   * ```ts in=resource
   * fields: { data: z.record(z.string(), z.string()).optional() },
   * ```
   */
  fields?: Fields;
  /** Has the API server keep top-level fields that are not declared here. Default: false. */
  preserveUnknownFields?: boolean;
  /** `false` leaves the CRD out of `troupe manifests`, for a kind that something else installs. Default: true. */
  install?: boolean;
  /**
   * Other versions that are served beside `version`, by name. Each has its own `spec`, and the functions `up` and
   * `down` that convert it. Every replica runs the conversions. Troupe keeps the fields that a conversion drops in
   * annotations, so an old client's edit does not erase a newer field.
   *
   * One operator converts a CRD. Any other that uses the kind should declare it with `install: false`.
   *
   * @example
   * ```ts in=resource
   * spec: z.object({ sizeGb: z.int() }),
   * versions: {
   *   v1alpha1: {
   *     spec: z.object({ size: z.int() }),
   *     up: ({ size }) => ({ sizeGb: size }),
   *     down: ({ sizeGb }) => ({ size: sizeGb }),
   *   },
   * },
   * ```
   */
  versions?: { [Name in keyof Others]: OtherVersion<Others[Name], NoInfer<Spec>, NoInfer<Status>> };
  /**
   * Has a webhook refuse an object that fails the zod schema when it is written, in every namespace. Without this, an
   * object that fails only a `.refine()` is stored, and then waits with the field at fault. An update that changes only
   * metadata is not checked. Default: false.
   */
  checkAtAdmission?: boolean;
}

/**
 * The type of the objects of a kind from `defineResource`. You meet it in the compiler's messages. To name it yourself,
 * write `ObjectOf<typeof Site>`.
 *
 * @example
 * ```ts
 * const Note = defineResource({ group: 'example.com', version: 'v1', kind: 'Note', spec: z.object({}) });
 * type Note = ObjectOf<typeof Note>; // A ResourceObject<'example.com/v1', 'Note', …>.
 * ```
 * @category Kinds
 */
export type ResourceObject<
  ApiVersion extends string,
  Name extends string,
  Spec extends z.ZodType,
  Status extends z.ZodObject,
  Fields extends z.ZodRawShape,
> = {
  apiVersion: ApiVersion;
  kind: Name;
  metadata: ObjectMeta;
  status?: Partial<ShapeOutput<Status['shape']>> & { observedGeneration?: number; conditions?: Condition[] };
} & ([Spec] extends [never] ? unknown : { spec: z.output<Spec> }) &
  ShapeOutput<Fields>;

/**
 * The type of an object whose fields have these zod schemas, once they are parsed. A `ResourceObject` uses it for its
 * `status` and its `fields`.
 *
 * @example
 * ```ts
 * const fields = { size: z.int().default(1) };
 * const parsed: ShapeOutput<typeof fields> = { size: 3 };
 * ```
 * @category Kinds
 */
export type ShapeOutput<Shape extends z.ZodRawShape> = [keyof Shape] extends [never]
  ? unknown
  : z.output<z.ZodObject<Shape>>;

/** An object that could not be converted has an empty spec, on which no controller may act. */
function converted(part: 'metadata' | 'status'): z.ZodType {
  const check = z.unknown().superRefine((value, { addIssue }) => {
    const fault = faultOf({ [part]: value });
    if (fault) addIssue(`it could not be converted from ${fault}`);
  });
  return check.optional();
}

/**
 * Declares a custom resource of your own. From one zod schema you get its TypeScript type, its CRD, and a check of each
 * object before `sync`. `ResourceSpec` describes every key.
 *
 * A `.refine()` is code, which a CRD cannot hold. An object that fails one is stored and waits with the field at fault,
 * unless you set `checkAtAdmission`. `troupe manifests` prints the CRD, and refuses two definitions of one CRD that
 * differ.
 *
 * @example
 * ```ts
 * export const Site = defineResource({
 *   group: 'example.com',
 *   version: 'v1',
 *   kind: 'Site',
 *   spec: z.object({ image: z.string(), size: z.int().default(1) }),
 *   status: z.object({ url: z.string() }),
 * });
 * ```
 * @category Kinds
 */
export function defineResource<
  Group extends string,
  Version extends string,
  Name extends string,
  Spec extends z.ZodType = never,
  Status extends z.ZodObject = z.ZodObject<Record<never, never>>,
  Fields extends z.ZodRawShape = Record<never, never>,
  Others extends Record<string, z.ZodType> = Record<never, never>,
>(
  resource: ResourceSpec<Group, Version, Name, Spec, Status, Fields, Others>,
): Kind<ResourceObject<`${Group}/${Version}`, Name, Spec, Status, Fields>> {
  const given = resource as unknown as AnyResource;
  checkResource(given);
  const { group, version, kind, plural = `${kind.toLowerCase()}s`, namespaced = true, versions = {} } = given;
  const shape = { ...resource.fields, ...(resource.spec && { spec: resource.spec }) };
  return makeKind(
    { apiVersion: `${group}/${version}`, kind, plural, namespaced },
    {
      schema: z.looseObject(
        resource.versions ? { metadata: converted('metadata'), status: converted('status'), ...shape } : shape,
      ),
      crd: (chart) => crdOf({ ...given, plural, namespaced }, chart),
      install: resource.install ?? true,
      checkAtAdmission: resource.checkAtAdmission ?? false,
      spec: resource.spec,
      status: (resource.status ?? z.object({})).partial(),
      versions,
    },
  );
}
