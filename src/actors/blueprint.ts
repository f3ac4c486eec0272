import type { AnySpec, Controller, FromOptions } from '../api/controller.js';
import { UsageError } from '../api/errors.js';
import type { Kind } from '../api/kind.js';
import { DaemonSet, Deployment, ReplicaSet, StatefulSet } from '../api/kinds.js';
import type { PolicyRule } from '../api/types.js';
import { issuesOf } from '../bus/requests.js';

/** What `ctx.restart` needs to see of the kinds that it rolls. */
export const workloadKinds: Kind[] = [
  Deployment.select({ fields: ['spec.paused'] }),
  StatefulSet.select({ fields: ['spec.updateStrategy.type'] }),
  DaemonSet.select({ fields: ['spec.updateStrategy.type'] }),
];

/** A controller's definition with its options applied and its defaults filled in. */
export interface Blueprint {
  name: string;
  spec: AnySpec;
  options: Record<string, unknown>;
  for: Kind;
  reads: readonly Kind[];
  owns: readonly Kind[];
  patches: readonly Kind[];
  rules: readonly PolicyRule[];
  /** The `for` kind is this controller's own: it writes the status, and unlabelled children of the kind are its. */
  own: boolean;
  finalizer: string | undefined;
  sharded: boolean;
  /** The fence covers all its effects. */
  fenced: boolean;
}

export function blueprintOf({ name, spec }: Controller, given: Record<string, unknown> = {}): Blueprint {
  const parsed = spec.options?.safeParse(given);
  if (parsed?.error) throw new UsageError(`the options of ${name} are not valid: ${issuesOf(parsed.error)}`);
  const options = parsed?.data ?? {};
  const resolve = <T extends object>(value: FromOptions<T, typeof options>): T =>
    typeof value === 'function' ? value(options) : value;
  const sharded = spec.scope !== 'every-replica';
  const kind = resolve(spec.for);
  const restarted = spec.restarts ? workloadKinds : [];
  return {
    name,
    spec,
    options,
    for: kind,
    reads: [...resolve(spec.reads ?? []), ...(spec.restarts ? [ReplicaSet.select({ fields: [] })] : [])],
    owns: resolve(spec.owns ?? []),
    patches: [...resolve(spec.patches ?? []), ...restarted],
    rules: resolve(spec.rules ?? []),
    own: sharded && (spec.status ?? Boolean(kind.custom)),
    finalizer: spec.finalizer ?? (spec.finalize && `troupe.dev/${name}`),
    sharded,
    fenced: spec.effects === 'kubernetes',
  };
}

export function blueprintsOf(
  controllers: readonly Controller[],
  options: Record<string, Record<string, unknown>> = {},
): Blueprint[] {
  const names = controllers.map(({ name }) => name);
  const twice = names.find((name, index) => names.indexOf(name) !== index);
  if (twice) throw new UsageError(`two controllers are named ${twice}; rename one`);
  if (!names.length) throw new UsageError('there is no controller to run; name one with --controllers');
  return controllers.map((controller) => blueprintOf(controller, options[controller.name]));
}

export function kindsOf(blueprint: Blueprint): Kind[] {
  return [blueprint.for, ...blueprint.reads, ...blueprint.owns, ...blueprint.patches];
}
