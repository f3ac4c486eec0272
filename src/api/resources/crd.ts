/** The CustomResourceDefinition of a resource. */
import { z } from 'zod';
import { spareEmptySpec } from './crd-rules.js';
import { messageOf, UsageError } from '../errors.js';
import type { Shape } from '../shapes/shape.js';
import { structuralSchema } from './structural-schema.js';
import { extrasOf, preferredVersion, type VersionExtras } from './version-extras.js';
import type { AnyVersion } from './versions.js';

/** @internal */
export interface AnyResource extends VersionExtras {
  group: string;
  version: string;
  kind: string;
  plural?: string;
  namespaced?: boolean;
  shortNames?: string[];
  categories?: string[];
  spec?: z.ZodType;
  status?: z.ZodObject;
  fields?: z.ZodRawShape;
  preserveUnknownFields?: boolean;
  install?: boolean;
  checkAtAdmission?: boolean;
  versions?: Record<string, AnyVersion>;
}

const condition = z.looseObject({
  type: z.string(),
  status: z.string(),
  reason: z.string().optional(),
  message: z.string().optional(),
  observedGeneration: z.int().optional(),
  lastTransitionTime: z.string().optional(),
});

const READY = '.status.conditions[?(@.type=="Ready")]';
const STATE = { name: 'State', type: 'string', jsonPath: '.status.chart.state' };

const jsonPath = (path: string): string => path.replace(/^\.?/, '.');

function schemaOf(resource: AnyResource, name: string, chart: z.ZodType | undefined): Shape {
  const other = resource.versions?.[name];
  const spec = other?.spec ?? resource.spec;
  const own = other?.status?.schema ?? resource.status;
  const status = z
    .looseObject({
      ...own?.shape,
      observedGeneration: z.int(),
      conditions: z.array(condition),
      ...(chart && { chart }),
    })
    .partial()
    .meta({ ...own?.meta(), id: undefined });
  const shape = { ...resource.fields, ...(spec && { spec }), status: status.optional() };
  const root = structuralSchema((resource.preserveUnknownFields ? z.looseObject : z.object)(shape));
  if (Object.keys(resource.versions ?? {}).length) spareEmptySpec(root.properties!.spec!);
  return root;
}

interface CrdVersion {
  name: string;
  served: boolean;
  subresources: { status: object; scale?: object };
  [key: string]: unknown;
}

function versionOf(resource: AnyResource, name: string, chart: z.ZodType | undefined): CrdVersion {
  const other = resource.versions?.[name];
  const schema = schemaOf(resource, name, chart);
  const stored = other ? schemaOf(resource, resource.version, chart) : schema;
  const { columns = [], scale, selectableFields } = extrasOf(other ?? resource, schema, resource, stored);
  const { served = true, deprecated } = other ?? {};
  return {
    name,
    served,
    storage: !other,
    ...(deprecated && { deprecated: true }),
    ...(deprecated && deprecated !== true && { deprecationWarning: deprecated }),
    subresources: {
      status: {},
      ...(scale && {
        scale: {
          specReplicasPath: jsonPath(scale.replicas),
          statusReplicasPath: jsonPath(scale.statusReplicas),
          ...(scale.selector && { labelSelectorPath: jsonPath(scale.selector) }),
        },
      }),
    },
    ...(selectableFields?.length && {
      selectableFields: selectableFields.map((path) => ({ jsonPath: jsonPath(path) })),
    }),
    additionalPrinterColumns: [
      ...(chart && !columns.some((column) => column.name === STATE.name) ? [STATE] : []),
      { name: 'Ready', type: 'string', jsonPath: `${READY}.status` },
      { name: 'Reason', type: 'string', jsonPath: `${READY}.reason` },
      ...columns,
      { name: 'Age', type: 'date', jsonPath: '.metadata.creationTimestamp' },
    ],
    schema: { openAPIV3Schema: schema },
  };
}

function versionsOf(resource: AnyResource, chart: z.ZodType | undefined): CrdVersion[] {
  const refusal = (name: string, fault: string, cause?: unknown): UsageError =>
    new UsageError(`the resource ${resource.kind} in ${name}: ${fault}`, { cause });
  const versions = [resource.version, ...Object.keys(resource.versions ?? {})].map((name) => {
    try {
      return versionOf(resource, name, chart);
    } catch (cause) {
      throw refusal(name, messageOf(cause), cause);
    }
  });
  const served = versions.filter((it) => it.served);
  const preferred = preferredVersion(served.map(({ name }) => name));
  const scalable = served.filter((it) => it.subresources.scale).map(({ name }) => name);
  if (scalable.length && !scalable.includes(preferred)) {
    throw refusal(
      preferred,
      `give it \`scale\` with its own paths, as ${scalable[0]} has; autoscalers and kubectl scale use only the newest version`,
    );
  }
  return versions;
}

/** @internal The stored version comes first. How the others are converted is for the manifests to say. */
export function crdOf(resource: AnyResource, chart: z.ZodType | undefined): object {
  const { group, kind, plural, namespaced, shortNames, categories } = resource;
  return {
    apiVersion: 'apiextensions.k8s.io/v1',
    kind: 'CustomResourceDefinition',
    metadata: { name: `${plural}.${group}` },
    spec: {
      group,
      names: {
        kind,
        listKind: `${kind}List`,
        plural,
        singular: kind.toLowerCase(),
        shortNames,
        ...(categories && { categories }),
      },
      scope: namespaced ? 'Namespaced' : 'Cluster',
      versions: versionsOf(resource, chart),
    },
  };
}
