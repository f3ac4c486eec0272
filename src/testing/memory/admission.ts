/** The way of a write through the server: patching, pruning, defaults, managers and validation. */
import type { Operation } from 'fast-json-patch';
import { withData } from '../../actors/definition/ownership.js';
import { defaulted, own, pruned } from '../../api/shapes/shape.js';
import type { KubeObject } from '../../api/types.js';
import { APPLY, JSON_PATCH, STRATEGIC_PATCH } from '../../kube/client/client.js';
import { same } from '../../kube/objects/compare.js';
import { managersOf } from '../../kube/objects/field-sets.js';
import { type Answer, invalid, refusal } from './answers.js';
import { builtInCauses, fillIn, withoutEmpties } from './built-in-rules.js';
import { jsonPatched, merged } from './documents.js';
import { applied, type Conflict, type Manager, reassigned } from './managers.js';
import type { MemoryRequest } from './request.js';
import type { Resource } from './resources.js';
import { type Cause, causesIn, unknownIn } from './validation.js';

export interface Write {
  resource: Resource;
  request: MemoryRequest;
  before: KubeObject | undefined;
  /** `before`, or else what a new object has before the request is looked at. */
  base: KubeObject;
  /** A number that no other write has. */
  serial: number;
}

const HEAD = ['apiVersion', 'kind', 'metadata'];
const SERVER_OWNED = ['name', 'namespace', 'uid', 'resourceVersion', 'creationTimestamp', 'deletionTimestamp'];

/** Only the status subresource changes the status, and it changes nothing else. */
function confined(wanted: KubeObject, base: KubeObject, { resource, request }: Write): KubeObject {
  if (!resource.hasStatus) return wanted;
  const [content, other] = request.subresource === 'status' ? [base, wanted] : [wanted, base];
  const { status, ...rest } = { ...content, status: own(other, 'status') };
  return status === undefined ? rest : ({ ...rest, status } as KubeObject);
}

function patched(
  { resource: { shape }, request, base }: Write,
  manager: Manager,
  content: KubeObject | undefined,
): KubeObject | undefined {
  const { verb, body, headers } = request;
  if (content) return applied(base, content, manager, shape);
  if (verb !== 'patch')
    return merged(request.subresource ? base : ({ metadata: { managedFields: managersOf(base) } } as never), body);
  if (headers['content-type'] === JSON_PATCH) return jsonPatched(base, body as unknown as Operation[]);
  return merged(base, body, headers['content-type'] === STRATEGIC_PATCH ? shape : undefined);
}

function unknownField(wanted: KubeObject, { resource: { shape }, request, base }: Write): Answer | undefined {
  const applies = request.headers['content-type'] === APPLY;
  if (!applies && request.query.fieldValidation !== 'Strict') return undefined;
  const field = unknownIn(wanted, shape).find((it) => !unknownIn(base, shape).includes(it));
  if (!field) return undefined;
  if (applies) return refusal(500, `failed to create typed patch object: .${field}: field not declared in schema`);
  return refusal(400, `strict decoding error: unknown field "${field}"`);
}

/** The fields that the write has not touched were completed before, and most writes touch one. */
function completed(given: KubeObject, { resource: { shape, isBuiltIn }, before, base, serial }: Write): KubeObject {
  const { managedFields, ...meta } = given.metadata as KubeObject['metadata'] & { managedFields?: unknown };
  const kept = Object.entries(base.metadata).filter(([key]) => SERVER_OWNED.includes(key));
  const metadata = withoutEmpties({ ...meta, ...Object.fromEntries(kept) }, shape.properties!.metadata);
  const wanted = withData({ ...given, apiVersion: base.apiVersion, kind: base.kind, metadata } as KubeObject);
  // A test has put it there as it was written. Completing that now would pass for a part of this write.
  const isRaw = !base.metadata.creationTimestamp;
  const isSettled = ([key, value]: [string, unknown]): boolean =>
    (isRaw && key !== 'status') || (before !== undefined && !HEAD.includes(key) && same(value, own(base, key)));
  const fields = Object.entries(wanted);
  const settled = Object.fromEntries(fields.filter(isSettled));
  let touched: unknown = Object.fromEntries(fields.filter((field) => !isSettled(field)));
  if (isRaw) touched = pruned(touched, shape);
  else if (!isBuiltIn) touched = defaulted(pruned(touched, shape), shape);
  else fillIn((touched = defaulted(withoutEmpties(touched, shape), shape)) as KubeObject, before, serial);
  return { ...(touched as KubeObject), ...settled };
}

/** An object that a test has put there may lack what a real one has. That is held against no write. */
function faultsOf(object: KubeObject, before: KubeObject | undefined, resource: Resource): Cause[] {
  const causes = causesIn(object, before, resource.shape);
  if (resource.isBuiltIn && !causes.length) causes.push(...builtInCauses(object, before));
  if (!causes.length || !before || before.metadata.creationTimestamp) return causes;
  const earlier = faultsOf(before, undefined, resource);
  return causes.filter((cause) => !earlier.some((it) => same(it, cause)));
}

function conflicting(conflicts: Conflict[]): Answer {
  const causes = conflicts.map(({ manager, field }) => ({
    reason: 'FieldManagerConflict',
    message: `conflict with "${manager}"`,
    field,
  }));
  return refusal(409, `Apply failed: ${causes.map((it) => `${it.message}: ${it.field}`).join(', ')}`, { causes });
}

/** The object to store, or the refusal. */
export function admitted(write: Write): KubeObject | Answer {
  const { resource, request, before, base } = write;
  const { shape } = resource;
  const { headers, query, subresource, body } = request;
  const applies = headers['content-type'] === APPLY;
  const manager: Manager = {
    manager: query.fieldManager ?? 'unknown',
    operation: applies ? 'Apply' : 'Update',
    ...(subresource && { subresource }),
  };
  const content = applies ? confined(body, { metadata: {} } as KubeObject, write) : undefined;
  const changed = patched(write, manager, content);
  if (!changed) return refusal(422, 'the server rejected our request');
  const wanted = confined(changed, base, write);
  const unknown = unknownField(wanted, write);
  if (unknown) return unknown;
  const object = completed(wanted, write);
  const causes = faultsOf(object, before, resource);
  const { managedFields, conflicts } = reassigned(base, object, {
    managers: managersOf(wanted),
    manager,
    shape,
    content,
  });
  if (applies && conflicts.length && query.force !== 'true') return conflicting(conflicts);
  if (causes.length) return invalid(object, causes);
  return managedFields.length ? { ...object, metadata: { ...object.metadata, ...{ managedFields } } } : object;
}
