/** Refuses a resource's definition that is misspelt or incomplete. Modules are loaded without a type check. */
import { z } from 'zod';
import type { AnyResource } from './crd.js';
import { messageOf, UsageError } from '../errors.js';
import { checkMetaIn } from './field-meta.js';
import { keyCheck } from '../known-keys.js';
import { pluralOf } from '../names.js';
import type { PrinterColumn, Scalable, VersionExtras } from './version-extras.js';
import type { AnyVersion, StatusConversion } from './versions.js';

const EXTRAS = { scale: true, columns: true, selectableFields: true } as const;
const checkScale = keyCheck<Scalable>({ replicas: true, statusReplicas: true, selector: true });
const checkColumn = keyCheck<PrinterColumn>({
  name: true,
  type: true,
  jsonPath: true,
  description: true,
  format: true,
  priority: true,
});
const checkStatus = keyCheck<StatusConversion<z.ZodObject>>({ schema: true, up: true, down: true });
const checkVersion = keyCheck<AnyVersion>({
  spec: true,
  up: true,
  down: true,
  status: true,
  deprecated: true,
  served: true,
  ...EXTRAS,
});
const checkKeys = keyCheck<AnyResource>({
  group: true,
  version: true,
  kind: true,
  plural: true,
  namespaced: true,
  shortNames: true,
  categories: true,
  spec: true,
  status: true,
  fields: true,
  preserveUnknownFields: true,
  install: true,
  versions: true,
  checkAtAdmission: true,
  ...EXTRAS,
});

/** An annotation's name has 63 characters, and those of kept fields need 13 besides the version. */
const MAX_VERSION_LENGTH = 50;

function checkPlural({ kind, plural, group }: AnyResource): void {
  const [singular, english] = [kind.toLowerCase(), pluralOf(kind)];
  if (plural !== undefined || english === `${singular}s`) return;
  throw new UsageError(
    `give \`plural\`, such as '${english}', since the default would be ${singular}s and a CRD cannot be renamed. ` +
      `If the CRD ${singular}s.${group} is already installed, give \`plural: '${singular}s'\` to keep it and its objects`,
  );
}

function checkExtras({ scale, columns = [] }: VersionExtras, prefix: string): void {
  checkScale(scale, `${prefix}scale`);
  if (scale && !(scale.replicas && scale.statusReplicas)) {
    throw new UsageError(`${prefix}scale needs the paths \`replicas\` and \`statusReplicas\``);
  }
  if (!Array.isArray(columns)) throw new UsageError(`${prefix}columns: give a list of { name, type, jsonPath }`);
  columns.forEach((column, index) => checkColumn(column, `${prefix}columns[${index}]`));
}

function checkSchemas(schemas: Record<string, unknown>, prefix: string): void {
  for (const [name, schema] of Object.entries(schemas).filter(([, it]) => it !== undefined)) {
    if (!(schema instanceof z.core.$ZodType)) throw new UsageError(`${prefix}${name} must be a zod schema`);
    checkMetaIn(schema, prefix + name);
  }
}

function checkOtherVersion(resource: AnyResource, name: string, other: AnyVersion): void {
  const title = `versions.${name}`;
  if (name === resource.version)
    throw new UsageError(`${name} is its stored version, and cannot be in \`versions\` too`);
  checkVersion(other, title);
  checkStatus(other.status, `${title}.status`);
  if (!resource.spec || !other.spec) throw new UsageError(`both ${resource.version} and ${name} need a \`spec\``);
  if (other.status && !other.status.schema) throw new UsageError(`${title}.status needs a \`schema\``);
  const functions = [other, ...(other.status ? [other.status] : [])].flatMap(({ up, down }) => [up, down]);
  if (functions.some((it) => typeof it !== 'function')) {
    throw new UsageError(`${name} needs the functions \`up\` and \`down\``);
  }
  const long = [name, resource.version].find((it) => it.length > MAX_VERSION_LENGTH);
  if (long) throw new UsageError(`the name of the version ${long} may have at most ${MAX_VERSION_LENGTH} characters`);
  checkExtras(other, `${title}.`);
  checkSchemas({ spec: other.spec, status: other.status?.schema }, `${title}.`);
}

/** @internal */
export function checkResource(resource: AnyResource): void {
  const subject = `the resource ${resource?.kind ?? 'without a kind'}`;
  checkKeys(resource ?? null, subject);
  try {
    const missing = (['group', 'version', 'kind'] as const).find((key) => typeof resource[key] !== 'string');
    if (missing) throw new UsageError(`give its \`${missing}\``);
    checkExtras(resource, '');
    checkSchemas({ ...resource.fields, spec: resource.spec, status: resource.status }, '');
    for (const [name, other] of Object.entries(resource.versions ?? {})) checkOtherVersion(resource, name, other);
    checkPlural(resource);
  } catch (cause) {
    throw new UsageError(`${subject}: ${messageOf(cause)}`, { cause });
  }
}
