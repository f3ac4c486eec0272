import { z, type ZodObject } from 'zod';
import { type AnySpec, type Controller, identityOf } from '../../api/controller.js';
import type { FromOptions } from '../../api/declarations.js';
import { UsageError } from '../../api/errors.js';
import { type External, isExternal } from '../../api/external.js';
import { issuesOf } from '../../api/issues.js';
import type { Kind } from '../../api/kind.js';
import { DaemonSet, Deployment, ReplicaSet, StatefulSet } from '../../api/kinds.js';
import { suggestion } from '../../api/known-keys.js';
import type { Subresource } from '../../api/subresource.js';
import type { KubeObject, PolicyRule } from '../../api/types.js';
import { checkNested } from '../../api/webhook.js';
import { type Chart, compileChart } from '../../chart/definition.js';
import { kindId } from '../../kube/cache/cache.js';
import { type Resolve, subresourcesOf } from './subresources.js';

/** What `ctx.restart` needs to see of the kinds that it rolls. */
export const workloadKinds: Kind[] = [
  Deployment.select({ fields: ['spec.paused'] }),
  StatefulSet.select({ fields: ['spec.updateStrategy.type'] }),
  DaemonSet.select({ fields: ['spec.updateStrategy.type'] }),
];

const replicaSets = ReplicaSet.select({ fields: [] });

/** Whether only `restarts: true` declares it, and not the controller for its own reads. */
export function isForRestarts(kind: Kind): boolean {
  return kind === replicaSets || workloadKinds.includes(kind);
}

/** What a controller reads and writes in one cluster. */
export interface Declared {
  reads: readonly Kind[];
  owns: readonly Kind[];
  patches: readonly Kind[];
  subresources: readonly Subresource[];
  rules: readonly PolicyRule[];
}

/** A controller's definition with its options applied and its defaults filled in. */
export interface Blueprint extends Declared {
  name: string;
  /** The name in what it stores. It stays when the controller is renamed. */
  identity: string;
  spec: AnySpec;
  chart: Chart | undefined;
  options: Record<string, unknown>;
  for: Kind;
  /** What it does in member clusters. */
  clusters: Declared | undefined;
  /** Set only by `blueprintIn`. */
  cluster?: string;
  /** The kinds outside Kubernetes. */
  externals: Record<'reads' | 'owns', readonly External[]>;
  /** It has something to do before an object may go. */
  cleansUp: boolean;
  /** The `for` kind is this controller's own: it writes the status, and unlabelled children of the kind are its. */
  writesStatus: boolean;
  finalizer: string | undefined;
  formerFinalizers: readonly string[];
  sharded: boolean;
  /** The fence covers all its effects. */
  fenced: boolean;
  concurrency: number;
  timeout: number;
  backoff: { initial: number; max: number };
}

/** Stands for a required option that was left out where nothing will run. Only reading it is an error. */
export const NOT_GIVEN = Symbol('not given');

function withOut({ shape }: ZodObject, keys: readonly string[]): ZodObject {
  return z.object(Object.fromEntries(Object.entries(shape).filter(([key]) => !keys.includes(key))));
}

export function resolveOptions(
  name: string,
  schema: AnySpec['options'],
  given: Record<string, unknown> = {},
): { options: Record<string, unknown>; resolve<T extends object>(value: FromOptions<T, Record<string, unknown>>): T } {
  const known = Object.keys(schema?.shape ?? {});
  const unknown = Object.keys(given).find((key) => !known.includes(key));
  if (unknown) throw new UsageError(`${name} has no option ${JSON.stringify(unknown)}; ${suggestion(unknown, known)}`);
  const missing = Object.keys(given).filter((key) => given[key] === NOT_GIVEN);
  const parsed = (missing.length ? withOut(schema!, missing) : schema)?.safeParse(given);
  if (parsed?.error) throw new UsageError(`the options of ${name} are not valid: ${issuesOf(parsed.error)}`);
  const options: Record<string, unknown> = parsed?.data ?? {};
  for (const key of missing) {
    const get = (): never => {
      throw new UsageError(`the option ${key} of ${name} decides what is installed, so it is required here too`);
    };
    Object.defineProperty(options, key, { get });
  }
  return { options, resolve: (value) => (typeof value === 'function' ? value(options) : value) };
}

const isKind = (kind: Kind | External): kind is Kind => !isExternal(kind);

function externalFault(spec: AnySpec, { reads, owns }: Blueprint['externals'], others: Kind[]): string | undefined {
  const readOnly = owns.find(({ driver }) => !driver.create);
  const paced = reads.find(({ driver }) => driver.rate);
  if (others.some(isExternal)) return "an external kind can only be in the controller's own `owns` or `reads`";
  if (readOnly) return `${readOnly.name} has no \`create\`, so it belongs in \`reads\``;
  if (owns[0] && spec.effects)
    return `the fence cannot stop a call that changes a ${owns[0].name}, so leave out \`effects: 'kubernetes'\``;
  if (paced && spec.scope === 'every-replica')
    return `the rate of ${paced.name} is shared out by shard, so an every-replica controller cannot keep to it`;
  return undefined;
}

function inClusters({ name, clusters: spec }: AnySpec, resolve: Resolve): Declared | undefined {
  if (!spec) return undefined;
  const rules = resolve(spec.rules ?? []);
  checkNested({ rules }, `controller "${name}", clusters`);
  const kinds = {
    reads: resolve(spec.reads ?? []),
    owns: resolve(spec.owns ?? []),
    patches: resolve(spec.patches ?? []),
  };
  return { ...kinds, subresources: subresourcesOf(spec, resolve), rules };
}

export function blueprintOf({ name, spec }: Controller, given?: Record<string, unknown>): Blueprint {
  const { options, resolve } = resolveOptions(name, spec.options, given);
  const sharded = spec.scope !== 'every-replica';
  const kind = resolve(spec.for);
  const restarted = spec.restarts ? workloadKinds : [];
  const writesStatus = sharded && (spec.status ?? Boolean(kind.custom));
  if (spec.chart && (!writesStatus || kind.selection.fields)) {
    const remedy = writesStatus ? 'select no `fields`' : 'come from defineResource, or have `status: true`';
    throw new UsageError(`controller "${name}": a chart is stored in its object's status, so \`for\` must ${remedy}`);
  }
  const rules = resolve(spec.rules ?? []);
  checkNested({ rules }, `controller "${name}"`);
  const identity = identityOf(spec);
  const reads = resolve(spec.reads ?? []);
  const owns = [...resolve(spec.owns ?? []), ...(spec.formerly?.owns ?? [])];
  const patches = resolve(spec.patches ?? []);
  const externals = { reads: reads.filter(isExternal), owns: owns.filter(isExternal) };
  const clusters = inClusters(spec, resolve);
  const fault = externalFault(spec, externals, [kind, ...patches, ...(clusters ? kindsIn(clusters) : [])]);
  if (fault) throw new UsageError(`controller "${name}": ${fault}`);
  const cleansUp = Boolean(spec.finalize) || externals.owns.length > 0 || Boolean(clusters?.owns.length);
  const finalizer = spec.finalizer ?? (cleansUp ? `troupe.dev/${identity}` : undefined);
  return {
    name,
    identity,
    spec,
    chart: spec.chart && compileChart({ ...spec, identity, chart: spec.chart }),
    options,
    for: kind,
    reads: [...reads.filter(isKind), ...(spec.restarts ? [replicaSets] : [])],
    owns: owns.filter(isKind),
    patches: [...patches, ...restarted],
    clusters,
    externals,
    cleansUp,
    subresources: subresourcesOf(spec, resolve),
    rules,
    writesStatus,
    finalizer,
    formerFinalizers: spec.formerly?.finalizers?.filter((it) => it !== finalizer) ?? [],
    sharded,
    fenced: spec.effects === 'kubernetes',
    concurrency: spec.concurrency ?? 16,
    timeout: spec.timeout ?? 60_000,
    backoff: { initial: spec.backoff?.initial ?? 5, max: spec.backoff?.max ?? 300_000 },
  };
}

/**
 * The controller as it acts in a member cluster. Its marks there have its `home` in them, so that neither another group
 * nor a replica that runs in that cluster takes its children for its own.
 */
export function blueprintIn(blueprint: Blueprint, cluster: string, home: string): Blueprint {
  const identity = `${blueprint.identity}.${home}`;
  return { ...blueprint, ...blueprint.clusters, cluster, identity, writesStatus: false };
}

/** All that the controller takes off an object. */
export function finalizersOf({
  finalizer,
  formerFinalizers,
}: Pick<Blueprint, 'finalizer' | 'formerFinalizers'>): readonly string[] {
  return finalizer ? [finalizer, ...formerFinalizers] : formerFinalizers;
}

export function kindsIn({ reads, owns, patches }: Declared): Kind[] {
  return [...reads, ...owns, ...patches];
}

export function kindsOf(blueprint: Blueprint): Kind[] {
  return [blueprint.for, ...kindsIn(blueprint)];
}

/** The declared kind that allows writing this object. */
export function writableKind(
  blueprint: Blueprint,
  { apiVersion, kind }: Pick<KubeObject, 'apiVersion' | 'kind'>,
  ...lists: ('owns' | 'patches')[]
): Kind {
  if (!blueprint.sharded) throw new TypeError(`${blueprint.name} runs on every replica, so it cannot write`);
  for (const list of lists) {
    const found = blueprint[list].find((it) => it.kind === kind && it.apiVersion === apiVersion);
    if (found) return found;
  }
  throw new TypeError(
    `${blueprint.name} must declare ${kind} (${apiVersion}) in ${lists.map((it) => (blueprint.cluster ? `clusters.${it}` : it)).join(' or ')}`,
  );
}

export function externalsOf({ externals }: Pick<Blueprint, 'externals'>): External[] {
  return [...externals.owns, ...externals.reads];
}

/** Throws unless one of these lists has the kind. */
export function declaredExternal(blueprint: Blueprint, kind: External, ...lists: ('reads' | 'owns')[]): void {
  if (!isExternal(kind))
    throw new TypeError('ctx.manage takes a kind from defineExternal; for an object, use ctx.apply');
  if (!lists.some((list) => blueprint.externals[list].includes(kind)))
    throw new TypeError(`${blueprint.name} must declare ${kind.name} in ${lists.join(' or ')}`);
}

/** The other controllers that write the status of this one's kind. */
export function peersOf(blueprint: Blueprint, all: readonly Blueprint[]): Blueprint[] {
  const isPeer = (other: Blueprint): boolean =>
    other.writesStatus && other !== blueprint && kindId(other.for) === kindId(blueprint.for);
  return blueprint.writesStatus ? all.filter(isPeer) : [];
}
