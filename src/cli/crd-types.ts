/** Turns CRDs into a TypeScript module with a type and a kind for each. */
import { compile, type JSONSchema } from 'json-schema-to-typescript';
import { parseAllDocuments } from 'yaml';
import { z } from 'zod';
import { UsageError } from '../api/errors.js';
import { issuesOf } from '../api/issues.js';

interface Schema {
  type?: string;
  description?: string;
  enum?: JSONSchema['enum'];
  nullable?: boolean;
  required?: string[];
  properties?: Record<string, Schema>;
  additionalProperties?: Schema | boolean;
  items?: Schema;
  'x-kubernetes-int-or-string'?: boolean;
  'x-kubernetes-preserve-unknown-fields'?: boolean;
}

const word = z.string().regex(/^[a-z0-9][-a-z0-9.]*$/);

const crdSchema = z.object({
  apiVersion: z.literal('apiextensions.k8s.io/v1'),
  spec: z.object({
    group: word,
    scope: z.enum(['Namespaced', 'Cluster']),
    names: z.object({ kind: z.string().regex(/^[A-Za-z][-A-Za-z0-9]*$/), plural: word }),
    versions: z
      .array(
        z.object({
          name: word,
          served: z.boolean(),
          storage: z.boolean(),
          schema: z.object({ openAPIV3Schema: z.looseObject({}) }),
        }),
      )
      .min(1),
  }),
});

export type Crd = z.output<typeof crdSchema>['spec'];

/** The CRDs among YAML or JSON documents, and in any Lists there. */
export function crdsIn(text: string, source: string): Crd[] {
  // As kubectl reads it.
  const objects = parseAllDocuments(text, { version: '1.1' }).flatMap((document) => {
    if (document.errors[0]) throw new UsageError(`${source} is not valid YAML: ${document.errors[0].message}`);
    const value = document.toJS({ maxAliasCount: 10_000 }) as { items?: unknown[] } | null;
    return (value?.items ?? [value]) as ({ kind?: string; metadata?: { name?: string } } | null)[];
  });
  const crds = objects.filter((object) => object?.kind === 'CustomResourceDefinition');
  if (!crds.length)
    throw new UsageError(`${source} holds no CustomResourceDefinition; try: kubectl get crd NAME -o yaml`);
  return crds.map((crd) => {
    const parsed = crdSchema.safeParse(crd);
    if (parsed.error) throw new UsageError(`${source}: the CRD ${crd?.metadata?.name}: ${issuesOf(parsed.error)}`);
    return parsed.data.spec;
  });
}

/** Only what bears on a type is copied, so that a CRD cannot make the generator follow a `$ref` or paste a `tsType`. */
function jsonSchemaOf(schema: Schema | null): JSONSchema {
  const { type, description, nullable, required, properties, additionalProperties: rest, items } = schema ?? {};
  const about = typeof description === 'string' ? { description } : {};
  if (nullable) {
    return {
      ...about,
      anyOf: [jsonSchemaOf({ ...schema, nullable: false, description: undefined }), { type: 'null' }],
    };
  }
  if (schema?.['x-kubernetes-int-or-string']) return { ...about, type: ['number', 'string'] };
  if (type === 'array') return { ...about, type, items: jsonSchemaOf(items ?? {}) };
  if (type === 'string' || type === 'integer' || type === 'number' || type === 'boolean') {
    return { ...about, type, ...(schema?.enum?.length && { enum: schema.enum }) };
  }
  if (type !== 'object') return { ...about, tsType: 'unknown' };
  const open = Boolean(rest || !properties || schema?.['x-kubernetes-preserve-unknown-fields']);
  return {
    ...about,
    type,
    required: required ?? [],
    properties: Object.fromEntries(Object.entries(properties ?? {}).map(([key, it]) => [key, jsonSchemaOf(it)])),
    additionalProperties: rest && typeof rest === 'object' ? jsonSchemaOf(rest) : open,
  };
}

function versionOf({ names, versions }: Crd, wanted: string | undefined): Crd['versions'][number] {
  const served = versions.filter((it) => it.served);
  const found = wanted ? served.find((it) => it.name === wanted) : (served.find((it) => it.storage) ?? served[0]);
  if (found) return found;
  const others = served.map((it) => it.name).join(', ') || 'no version';
  throw new UsageError(`the CRD of ${names.kind} serves ${others}${wanted ? `, and not ${wanted}` : ''}`);
}

const identifierOf = ({ names }: Crd): string => names.kind.replace(/(?:^|-+)(.?)/g, (_, c: string) => c.toUpperCase());

/** They are most of a schema's size. A field of that name has a schema of its own, and so stays. */
function withoutDescriptions(key: string, value: unknown): unknown {
  return key === 'description' && typeof value === 'string' ? undefined : value;
}

async function declare(crd: Crd, wanted: string | undefined): Promise<string> {
  const version = versionOf(crd, wanted);
  const { kind, plural } = crd.names;
  const apiVersion = `${crd.group}/${version.name}`;
  const root = jsonSchemaOf({ ...version.schema.openAPIV3Schema, type: 'object', nullable: false });
  const head = {
    apiVersion: { enum: [apiVersion] },
    kind: { enum: [kind] },
    metadata: { tsType: 'troupe.ObjectMeta' },
  };
  root.properties = { ...head, ...root.properties, ...head };
  root.required = [...(root.required as string[]), ...Object.keys(head)];
  // The generator would change a name such as `S3bucket`, so it is given one that it leaves alone.
  const type = await compile(root, 'Root', { bannerComment: '', style: { singleQuote: true, printWidth: 120 } });
  const name = identifierOf(crd);
  return `${type.replace(/^export interface Root /m, `export interface ${name} `)}
export const ${name} = troupe.defineKind<${name}>({
  apiVersion: '${apiVersion}',
  kind: '${kind}',
  plural: '${plural}',
  namespaced: ${crd.scope === 'Namespaced'},
  schema: JSON.parse(${JSON.stringify(JSON.stringify(version.schema.openAPIV3Schema, withoutDescriptions))}) as object,
});
`;
}

export async function moduleFor(crds: Crd[], version?: string): Promise<string> {
  const names = crds.map(identifierOf);
  const twice = names.find((name, index) => names.indexOf(name) !== index);
  if (twice) throw new UsageError(`two CRDs have the kind ${twice}; give each to a command of its own`);
  const parts = await Promise.all(crds.map((crd) => declare(crd, version)));
  return ["// Written by `troupe types`.\nimport * as troupe from 'kube-troupe';\n", ...parts].join('\n');
}
