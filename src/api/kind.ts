import type { ZodObject, ZodType } from 'zod';
import { UsageError } from './errors.js';
import { checkKeyed, keyCheck } from './known-keys.js';
import type { Shape } from './shapes/shape.js';
import type { KubeObject, LabelSelector } from './types.js';
import type { AnyVersion } from './resources/versions.js';

/**
 * What `kind.select` takes. It limits which objects of a kind Troupe watches, and how much of each it keeps in memory.
 *
 * @example
 * ```ts
 * const selection: Selection<Pod> = { namespace: 'shop', fields: ['spec.containers.image'] };
 * const ShopPods = Pod.select(selection);
 * ```
 * @category Kinds
 */
export interface Selection<T = KubeObject> {
  /** Watches only this namespace. The generated RBAC becomes a Role there. */
  namespace?: string;
  /** Watches only the objects of this name. The generated RBAC names it too. */
  name?: string;
  /** Watches only the objects whose labels match. */
  selector?: LabelSelector;
  /**
   * Caches only `metadata` and these dotted paths, such as `spec.volumes`. A path goes through lists, as in
   * `spec.containers.image`. Other fields may be absent, and a change to them need not cause a run. A kind from
   * `defineResource` is always cached whole, since its schema checks each object.
   */
  fields?: readonly string[];
  /**
   * Files each object under some keys, so that `ctx.list` with an `indexKey` finds the few that refer to yours. A
   * change then causes a run only for the objects that asked for a key which the changed one has or had.
   *
   * Give a dotted path, which goes through lists and need not be among `fields`, or a function that looks at nothing
   * but the object. If the function throws, the error is logged, and lists in that namespace leave the object out.
   *
   * The indexes of a kind share its watch. An index of Secrets or ConfigMaps makes the first list fetch their data,
   * though it is not kept. The API server knows no index, so confirming such a read before a deletion lists the whole
   * namespace.
   *
   * @example
   * ```ts
   * const PodsByNode = Pod.select({ index: 'spec.nodeName' }); // Declare this in `reads`.
   * const pods = await ctx.list(PodsByNode, { indexKey: 'node-1' });
   * ```
   */
  index?: string | IndexFunction<T>;
}

/**
 * Gives the key, or the keys, under which an index files an object. It may look at nothing but the object.
 *
 * @example
 * ```ts
 * const claims: IndexFunction<Pod> = ({ spec }) => spec?.volumes?.map((it) => it.persistentVolumeClaim?.claimName);
 * const PodsByClaim = Pod.select({ index: claims });
 * ```
 * @category Kinds
 */
export type IndexFunction<T> = { of(object: T): string | readonly (string | undefined)[] | undefined }['of'];

/**
 * The names by which the API server knows a kind. `defineKind` takes them, and every kind has them.
 *
 * @example
 * ```ts
 * const names: KindNames = { apiVersion: 'example.com/v1', kind: 'Widget', plural: 'widgets', namespaced: true };
 * const Widget = defineKind(names);
 * ```
 * @category Kinds
 */
export interface KindNames {
  /** The API group and the version, such as `apps/v1`. */
  apiVersion: string;
  /** The kind's name, such as `Deployment`. */
  kind: string;
  /** The name of its resource in URLs and RBAC, such as `deployments`. */
  plural: string;
  /** Whether its objects are in namespaces. */
  namespaced: boolean;
}

/**
 * A value that names a kind of Kubernetes object, and carries the type `T` of its objects. Import a built-in one, such
 * as `Secret`. Make others with `defineResource`, `defineKind` or `troupe types`.
 *
 * @example
 * ```ts
 * const reads: Kind[] = [Secret, Deployment.select({ namespace: 'shop' })];
 * ```
 * @category Kinds
 */
export interface Kind<T extends KubeObject = KubeObject> extends Readonly<KindNames> {
  /** The API group and the version, such as `apps/v1`. */
  readonly apiVersion: T['apiVersion'];
  /** The kind's name, such as `Deployment`. */
  readonly kind: T['kind'];
  /** The API group, such as `apps`. It is `''` for the core group. */
  readonly group: string;
  /** What `select` has narrowed the kind to. */
  readonly selection: Readonly<Selection>;
  /**
   * Gives the same kind, narrowed. In a declaration, that limits what Troupe watches and caches. A read with the result
   * sees only what it selects, and needs a declaration that covers it. So keep a selection in a constant, and both
   * declare and read that.
   *
   * @example
   * ```ts
   * const OldMaps = ConfigMap.select({ namespace: 'shop', selector: { matchLabels: { age: 'old' } } });
   * const old = await ctx.list(OldMaps);
   * ```
   */
  select(selection: Selection<T>): Kind<T>;
  /** Never set. It only carries the type for the compiler. */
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
  status: ZodObject;
  versions: Readonly<Record<string, AnyVersion>>;
}

/**
 * The type of a kind's objects.
 *
 * @example
 * ```ts
 * const urlOf = ({ spec }: ObjectOf<typeof Site>) => `https://${spec.host}`;
 * ```
 * @category Kinds
 */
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
  checkKeyed(selector?.matchLabels ?? {}, `${subject}, matchLabels`, () => 'a value for each label');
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

/**
 * Names a kind whose CRD someone else installs. Nothing checks its objects against `T`. `troupe types` writes such a
 * call for you from the CRD, with the type and the `schema`.
 *
 * @example
 * ```ts
 * type Widget = KubeObject & { apiVersion: 'example.com/v1'; kind: 'Widget'; spec: { size: number } };
 * const Widget = defineKind<Widget>({
 *   apiVersion: 'example.com/v1',
 *   kind: 'Widget',
 *   plural: 'widgets',
 *   namespaced: true,
 * });
 * ```
 * @category Kinds
 */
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
