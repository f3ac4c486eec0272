/** All that the API server may ask of a group: its webhooks with their options resolved, and its conversions. */
import { isDeepStrictEqual } from 'node:util';
import { z } from 'zod';
import { type Blueprint, kindsOf, resolveOptions } from '../actors/definition/blueprint.js';
import { UsageError } from '../api/errors.js';
import type { Kind } from '../api/kind.js';
import { CustomResourceDefinition } from '../api/kinds.js';
import { storedForm } from '../api/resources/parsed.js';
import type { Shape } from '../api/shapes/shape.js';
import type { KubeObject, LabelSelector, PolicyRule } from '../api/types.js';
import { type AnyWebhookSpec, checkNested, type Operation, type Webhook } from '../api/webhook.js';
import { shapesOf } from './conversion.js';
import { CONVERTER_ANNOTATION, converterName, type Site } from './names.js';
import { type Crd, holdVersions, type VersionHolder } from './rollout/versions.js';
import { carriableGuard, keepingGuard, servedVersions } from './versions/guards.js';
import { changedImmutables, hasImmutable } from './versions/immutable.js';

export interface Hook {
  name: string;
  spec: AnyWebhookSpec;
  options: Record<string, unknown>;
  for: Kind;
  /** The name of the kind that it is sent, which a subresource may have of its own. */
  sent: string;
  /** Objects are sent as they are written in any of these. Default: converted to the version of `for`. */
  versions?: readonly string[];
  reads: readonly Kind[];
  rules: readonly PolicyRule[];
  operations: readonly Operation[];
  namespaceSelector: LabelSelector | undefined;
  objectSelector: LabelSelector | undefined;
  matchConditions: Readonly<Record<string, string>>;
  /** Further conditions, which depend on where the group is. */
  conditionsAt?(site: Site): Record<string, string>;
  timeout: number;
}

export interface Admission {
  hooks: readonly Hook[];
  /** The kinds with several versions whose CRDs this group installs. */
  converted: readonly Kind[];
  /** Those, and the ones with a single version. */
  installed: readonly Kind[];
}

const MAX_ISSUES = 20;
const SENT_KINDS = new Map([
  ['scale', 'Scale'],
  ['eviction', 'Eviction'],
  ['binding', 'Binding'],
  ['token', 'TokenRequest'],
]);

export function crdNameOf({ plural, group }: Kind): string {
  return `${plural}.${group}`;
}

export function hookOf({ name, spec }: Pick<Webhook, 'name' | 'spec'>, given?: Record<string, unknown>): Hook {
  const { options, resolve } = resolveOptions(name, spec.options, given);
  const kind = resolve(spec.for);
  const sent = SENT_KINDS.get(spec.subresource ?? '');
  if (sent && (kind.selection.selector ?? spec.objectSelector)) {
    throw new UsageError(`webhook "${name}": a ${sent} lacks its ${kind.kind}'s labels, so a selector would miss it`);
  }
  const hook: Hook = {
    name,
    spec,
    options,
    for: kind,
    sent: sent ?? kind.kind,
    reads: resolve(spec.reads ?? []),
    rules: resolve(spec.rules ?? []),
    operations: spec.operations ?? ['CREATE', 'UPDATE'],
    namespaceSelector: spec.namespaceSelector && resolve(spec.namespaceSelector),
    objectSelector: spec.objectSelector && resolve(spec.objectSelector),
    matchConditions: resolve(spec.matchConditions ?? {}),
    timeout: spec.timeout ?? 10_000,
  };
  checkNested(hook, `webhook "${name}"`);
  return hook;
}

function whole(kind: Kind): Kind {
  return kind.select({ namespace: undefined, name: undefined, selector: undefined });
}

/** Checks a resource's own schema. An object that was stored before a refinement can still be labelled and deleted. */
function refinementHook(kind: Kind): Hook {
  const wishesOf = (object: KubeObject): object => ({ ...storedForm(object), metadata: undefined, status: undefined });
  const name = crdNameOf(kind);
  const spec: AnyWebhookSpec = {
    name,
    for: whole(kind),
    systemNamespaces: true,
    validate(object, ctx) {
      if (ctx.old && isDeepStrictEqual(wishesOf(ctx.old), wishesOf(object))) return;
      const issues = kind.custom!.schema.safeParse(storedForm(object)).error?.issues ?? [];
      for (const { path, message } of issues.slice(0, MAX_ISSUES)) ctx.deny(message, { field: z.core.toDotPath(path) });
    },
  };
  return hookOf({ name, spec });
}

/** Is called only for writes through the other versions, which need a replica for their conversion anyway. */
function immutableHooks(kind: Kind): Hook[] {
  const [[version, shape]] = [...shapesOf(kind)] as [[string, Shape]];
  if (!hasImmutable(shape)) return [];
  const name = `immutable.${crdNameOf(kind)}`;
  const spec: AnyWebhookSpec = {
    name,
    for: whole(kind),
    operations: ['UPDATE'],
    matchConditions: { 'other-version': `request.requestKind.version != ${JSON.stringify(version)}` },
    systemNamespaces: true,
    validate(object, ctx) {
      for (const path of changedImmutables(shape, ctx.old, object).slice(0, MAX_ISSUES)) {
        ctx.deny(`is immutable in ${version}`, { field: z.core.toDotPath(path) });
      }
    },
  };
  return [hookOf({ name, spec })];
}

function versionHooks(kind: Kind): Hook[] {
  const guards = Object.entries({ carriable: carriableGuard(kind), keeping: keepingGuard }).map(([purpose, guard]) => {
    const name = `${purpose}.${crdNameOf(kind)}`;
    return { ...hookOf({ name, spec: { ...guard, name, for: whole(kind) } }), versions: servedVersions(kind) };
  });
  return [...immutableHooks(kind), ...guards];
}

export const VERSION_HOLDER = 'versions.customresourcedefinitions';

/** Holds back a version that some replica cannot convert. Its `setup` is the replica's to give. */
function versionHolder(): Hook {
  const spec: AnyWebhookSpec = {
    name: VERSION_HOLDER,
    for: CustomResourceDefinition,
    operations: ['UPDATE'],
    failurePolicy: 'Ignore',
    timeout: 5000,
    systemNamespaces: true,
    finalizing: true,
    mutate(crd, ctx) {
      const held = holdVersions(crd as Crd, ctx.old as Crd, ctx.setup as VersionHolder);
      if (held.length) ctx.warn(`${crd.metadata.name} gets ${held.join(' and ')} once every replica can convert that`);
    },
  };
  const annotations = 'object.metadata.annotations';
  const conditionsAt = (site: Site): Record<string, string> => ({
    'converted-here': `has(${annotations}) && "${CONVERTER_ANNOTATION}" in ${annotations} && ${annotations}["${CONVERTER_ANNOTATION}"] == "${converterName(site)}"`,
  });
  return { ...hookOf({ name: VERSION_HOLDER, spec }), conditionsAt };
}

/** Each custom kind that the group installs, once. If `strict`, two definitions of one CRD are refused; a run can live with them. */
export function installedKinds(blueprints: readonly Blueprint[], hooks: readonly Hook[], strict = true): Kind[] {
  const byName = new Map<string, Kind>();
  for (const kind of [...blueprints.flatMap(kindsOf), ...hooks.flatMap((hook) => [hook.for, ...hook.reads])]) {
    if (!kind.custom?.install) continue;
    const other = byName.get(crdNameOf(kind));
    if (other && other.custom !== kind.custom && strict && !isDeepStrictEqual(other.custom!.crd(), kind.custom.crd())) {
      const remedy =
        other.apiVersion === kind.apiVersion ? 'give the other `install: false`' : 'put the other in `versions`';
      throw new UsageError(`${crdNameOf(kind)} has two definitions that differ; keep one, or ${remedy}`);
    }
    byName.set(crdNameOf(kind), kind);
  }
  return [...byName.values()];
}

export function admissionOf(blueprints: readonly Blueprint[], declared: readonly Hook[]): Admission {
  const kinds = installedKinds(blueprints, declared, false);
  const converted = kinds.filter(({ custom }) => Object.keys(custom!.versions).length > 0);
  const refined = kinds.filter(({ custom }) => custom!.checkAtAdmission);
  const hooks = [...declared, ...refined.map(refinementHook), ...converted.flatMap(versionHooks)];
  return { hooks: hooks.length ? [...hooks, versionHolder()] : [], converted, installed: kinds };
}

export function isServed({ hooks }: Admission): boolean {
  return hooks.length > 0;
}
