import { z } from 'zod';
import { type AnyResource, crdOf } from './crd.js';
import { type Kind, makeKind } from './kind.js';
import { checkResource } from './resource-check.js';
import type { ObjectMeta } from './types.js';
import type { PrinterColumn, VersionExtras } from './version-extras.js';
import { faultOf, type Version as OtherVersion } from './versions.js';

export type { PrinterColumn };

export interface Condition {
  type: string;
  status: string;
  reason?: string;
  message?: string;
  observedGeneration?: number;
  lastTransitionTime?: string;
}

export interface ResourceSpec<
  Group extends string,
  Version extends string,
  Name extends string,
  Spec extends z.ZodType,
  Status extends z.ZodObject,
  Fields extends z.ZodRawShape,
  Others extends Record<string, z.ZodType> = Record<never, never>,
> extends VersionExtras {
  group: Group;
  /** The one that is stored, and the only one that controllers see. */
  version: Version;
  kind: Name;
  /** Default: the kind in lower case, with an `s`. Required where English would spell it otherwise. */
  plural?: string;
  /** Default: true. */
  namespaced?: boolean;
  shortNames?: string[];
  /** Such as `all`, for `kubectl get all`. */
  categories?: string[];
  /** The API server prunes fields that a `z.object` lacks, and keeps those of a `z.looseObject`. */
  spec?: Spec;
  /** Status fields besides `observedGeneration` and `conditions`. All are optional. */
  status?: Status;
  /** Other top-level fields. */
  fields?: Fields;
  /** Keep top-level fields that are not declared here. */
  preserveUnknownFields?: boolean;
  /** `false` leaves the CRD out of `troupe manifests`, for a kind that something else installs. Default: true. */
  install?: boolean;
  /** Served beside `version`, through conversions that every replica runs. */
  versions?: { [Name in keyof Others]: OtherVersion<Others[Name], NoInfer<Spec>, NoInfer<Status>> };
  /** Refuse an object that fails a refinement when it is written, through a webhook. Default: false. */
  checkAtAdmission?: boolean;
}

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
 * Declares a custom resource once: its TypeScript type, its CRD, and the check that an object passes before `sync`.
 * Refinements are not in the CRD: without `checkAtAdmission`, an object that fails one waits with the field at fault.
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
