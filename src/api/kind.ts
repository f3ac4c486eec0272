import type { ZodType } from 'zod';
import { UsageError } from './errors.js';
import { keyCheck } from './known-keys.js';
import type { Shape } from './shape.js';
import type { KubeObject, LabelSelector } from './types.js';
import type { AnyVersion } from './versions.js';

/** Limits what is watched and cached of a kind. */
export interface Selection<T = KubeObject> {
  /** Watch one namespace; the generated RBAC becomes a Role there. */
  namespace?: string;
  /** Watch one name; the generated RBAC names it. */
  name?: string;
  selector?: LabelSelector;
  /**
   * Cache only `metadata` and these dotted paths, such as `spec.volumes`. A path goes through lists, as in
   * `spec.containers.image`. Other fields may be absent, and changes to them need not wake an actor. A kind from
   * `defineResource` is cached whole in any case, since its schema checks each object.
   */
  fields?: readonly string[];
  /**
   * Files each object under some keys, for a list by `indexKey`: the values at a dotted path, which goes through lists,
   * or what a function gives. The function may look at nothing but the object.
   */
  index?: string | IndexFunction<T>;
}

/** Declared as a method, so that a kind of any type of object is still a `Kind`. */
export type IndexFunction<T> = { of(object: T): string | readonly (string | undefined)[] | undefined }['of'];

export interface KindNames {
  apiVersion: string;
  kind: string;
  plural: string;
  namespaced: boolean;
}

/** A kind of Kubernetes object, carrying the type `T` of its objects. */
export interface Kind<T extends KubeObject = KubeObject> extends Readonly<KindNames> {
  readonly apiVersion: T['apiVersion'];
  readonly kind: T['kind'];
  /** The API group; `''` for the core group. */
  readonly group: string;
  readonly selection: Readonly<Selection>;
  /** The same kind, narrowed. A read with the result sees only what it selects, and needs a declaration that covers that. */
  select(selection: Selection<T>): Kind<T>;
  /** Never set: it carries the type. */
  readonly objectType?: T;
  /** @internal Set by `defineResource`. */
  readonly custom?: CustomResource;
  /** @internal Set by `defineKind`. */
  readonly schema?: Shape;
}

/** What `defineKind` may be told besides a kind's names. */
interface Described {
  /** The `openAPIV3Schema` of its CRD, from which `troupe check` makes valid objects. `troupe types` writes it. */
  schema?: object;
}

/** @internal */
export interface CustomResource {
  schema: ZodType;
  /** `chart` is the schema of `status.chart`, for a kind that has one. */
  crd(chart?: ZodType): object;
  install: boolean;
  checkAtAdmission: boolean;
  /** The stored version's own parts, from which `versions` are converted. Every field of the status is optional. */
  spec: ZodType | undefined;
  status: ZodType;
  versions: Readonly<Record<string, AnyVersion>>;
}

/** The type of a kind's objects. */
export type ObjectOf<K> = K extends Kind<infer T> ? T : never;

/** @internal */
export function groupOf(apiVersion: string): string {
  return apiVersion.slice(0, Math.max(0, apiVersion.indexOf('/')));
}

const BUILT_IN = new RegExp(
  '^(|apps|autoscaling|batch|policy|(admissionregistration|apiextensions|apiregistration|certificates|coordination|' +
    'discovery|events|flowcontrol\\.apiserver|networking|node|rbac\\.authorization|resource|scheduling|storage)\\.k8s\\.io)$',
);

/** @internal */
export function isBuiltInGroup(group: string): boolean {
  return BUILT_IN.test(group);
}

const checkSelection = keyCheck<Selection>({ namespace: true, name: true, selector: true, fields: true, index: true });
const checkSelectorKeys = keyCheck<LabelSelector>({ matchLabels: true, matchExpressions: true });
const checkExpression = keyCheck<NonNullable<LabelSelector['matchExpressions']>[number]>({
  key: true,
  operator: true,
  values: true,
});
const checkNames = keyCheck<KindNames & Described>({
  apiVersion: true,
  kind: true,
  plural: true,
  namespaced: true,
  schema: true,
});

/** @internal Labels that are given without `matchLabels` would otherwise select everything. */
export function checkSelector(selector: LabelSelector | undefined, subject: string): void {
  checkSelectorKeys(selector, subject);
  for (const expression of selector?.matchExpressions ?? []) checkExpression(expression, subject);
}

/** @internal */
export function makeKind<T extends KubeObject>(
  names: KindNames & Described,
  custom?: CustomResource,
  selection: Selection = {},
): Kind<T> {
  const { apiVersion, kind, plural, namespaced } = names;
  return Object.freeze({
    apiVersion,
    kind,
    plural,
    namespaced,
    group: groupOf(apiVersion),
    selection,
    custom,
    schema: names.schema as Shape | undefined,
    select(more: Selection<T>) {
      checkSelection(more, `${kind}.select`);
      checkSelector(more.selector, `the selector of ${kind}.select`);
      return makeKind<T>(names, custom, { ...selection, ...more });
    },
  });
}

/** Names a kind whose CRD someone else installs. Nothing checks its objects against `T`. */
export function defineKind<T extends KubeObject>(
  names: KindNames & Described & Pick<T, 'apiVersion' | 'kind'>,
): Kind<T> {
  const subject = `defineKind ${JSON.stringify(names.kind)}`;
  // Another version of a kind is commonly made by spreading that kind.
  if (!('select' in names)) checkNames(names, subject);
  const missing = (['apiVersion', 'kind', 'plural', 'namespaced'] as const).find((key) => names[key] === undefined);
  if (missing) throw new UsageError(`${subject}: give \`${missing}\``);
  return makeKind<T>(names);
}
