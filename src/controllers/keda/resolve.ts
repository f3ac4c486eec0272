import { keyCheck, type Reader } from '../../index.js';
import { type Credentials, noCredentials, type PodIdentity, resolveCredentials, type ResolveOptions } from './auth.js';
import { Environment } from './env.js';
import type { ScaledJob, ScaledObject, Trigger } from './resources.js';
import { findTarget, Target } from './target.js';
import { DataSource, invalid, knownIn, type Problem, problemsIn } from './values.js';
import type { VaultOptions } from './vault/client.js';

/**
 * The credentials that one trigger of a ScaledObject or a ScaledJob would get.
 *
 * @example
 * ```ts
 * import type { ResolvedTrigger } from 'kube-troupe/scaled-object';
 *
 * const hasPassword = ({ authParams }: ResolvedTrigger) => 'password' in authParams;
 * ```
 * @category Resolving triggers
 */
export interface ResolvedTrigger {
  /** The trigger's type, such as `postgresql`. */
  type: string;
  /** The pod identity that its authentication names. */
  podIdentity: PodIdentity;
  /** The values of its authentication, by parameter. They may be secret. */
  authParams: Record<string, string>;
}

/**
 * What the triggers of a ScaledObject or a ScaledJob would get, and what they lack. A value that could not be resolved
 * is left out, and is never an empty text.
 *
 * @example
 * ```ts
 * import type { Resolution } from 'kube-troupe/scaled-object';
 *
 * const isComplete = ({ problems }: Resolution) => problems.length === 0;
 * ```
 * @category Resolving triggers
 */
export interface Resolution {
  /** The variables of the target's container, as the kubelet would build them. They may be secret. */
  env: Record<string, string>;
  /** The credentials of each trigger, in the order of the spec. */
  triggers: ResolvedTrigger[];
  /** What the triggers need and lack. The object is ready when this is empty. */
  problems: Problem[];
  /** What the container lacks and no trigger needs. */
  warnings: Problem[];
  /** Whether Vault was read. Nothing tells of a change there, so resolve again from time to time. */
  usesVault: boolean;
}

const checkResolve = keyCheck<ResolveOptions>({ clusterObjectNamespace: true, vault: true });
const checkVault = keyCheck<VaultOptions>({
  addresses: true,
  tokenFiles: true,
  ownTokenFile: true,
  timeout: true,
  signal: true,
  sensitive: true,
});

function checkOptions(options: ResolveOptions, subject: string): void {
  checkResolve(options, subject);
  checkVault(options.vault, `${subject}, vault`);
}

function blocked(problem: Problem): Resolution {
  return { env: {}, triggers: [], problems: [problem], warnings: [], usesVault: false };
}

function distinct(problems: Problem[]): Problem[] {
  return [...new Map(problems.map((problem) => [problem.message, problem])).values()];
}

async function resolveTriggers(
  reader: Reader,
  target: Target,
  given: Trigger[],
  options: ResolveOptions,
): Promise<Resolution> {
  const env = await target.environment();
  if (!(env instanceof Environment)) return blocked(env);

  const byRef = new Map<string, Credentials>();
  const triggers: ResolvedTrigger[] = [];
  const problems: Problem[] = [];
  for (const { type, metadata = {}, authenticationRef: ref } of given) {
    const needed = Object.entries(metadata).filter(([key, name]) => key.endsWith('FromEnv') && name);
    const id = ref?.name ? `${ref.kind ?? 'TriggerAuthentication'}/${ref.name}` : '';
    const auth =
      byRef.get(id) ?? (ref?.name ? await resolveCredentials(reader, ref, target, options) : noCredentials());
    byRef.set(id, auth);
    triggers.push({ type, podIdentity: auth.podIdentity, authParams: auth.authParams });
    problems.push(...problemsIn(needed.map(([, name]) => env.need(name))), ...auth.problems);
  }
  const blocking = new Set(problems.map(({ message }) => message));
  return {
    env: knownIn(env.variables),
    triggers,
    problems: distinct(problems),
    warnings: distinct(env.problems).filter(({ message }) => !blocking.has(message)),
    usesVault: [...byRef.values()].some(({ usesVault }) => usesVault),
  };
}

/**
 * Works out the variables and credentials that each trigger of a ScaledObject would get. What is missing is listed in
 * `problems`, and a read that fails throws. A controller's `ctx` will do as the reader, and that controller then runs
 * again when anything that was read changes.
 *
 * @example
 * ```ts
 * import { createReader } from 'kube-troupe';
 * import { resolveScaledObject, ScaledObject } from 'kube-troupe/scaled-object';
 *
 * const reader = await createReader();
 * const object = await reader.get(ScaledObject, { namespace: 'shop', name: 'web' });
 * if (object) console.log((await resolveScaledObject(reader, object, { clusterObjectNamespace: 'keda' })).problems);
 * reader.close();
 * ```
 * @category Resolving triggers
 */
export async function resolveScaledObject(
  reader: Reader,
  { metadata, spec }: ScaledObject,
  options: ResolveOptions,
): Promise<Resolution> {
  checkOptions(options, 'resolveScaledObject');
  const target = await findTarget(reader, spec.scaleTargetRef, new DataSource(reader, metadata.namespace!));
  return target instanceof Target ? resolveTriggers(reader, target, spec.triggers, options) : blocked(target);
}

/**
 * Works out the variables and credentials that each trigger of a ScaledJob would get. What is missing is listed in
 * `problems`, and a read that fails throws. A controller's `ctx` will do as the reader, and that controller then runs
 * again when anything that was read changes.
 *
 * @example
 * ```ts
 * import { createReader } from 'kube-troupe';
 * import { resolveScaledJob, ScaledJob } from 'kube-troupe/scaled-job';
 *
 * const reader = await createReader();
 * const object = await reader.get(ScaledJob, { namespace: 'shop', name: 'mail' });
 * if (object) console.log((await resolveScaledJob(reader, object, { clusterObjectNamespace: 'keda' })).problems);
 * reader.close();
 * ```
 * @category Resolving triggers
 */
export async function resolveScaledJob(
  reader: Reader,
  { metadata, spec }: ScaledJob,
  options: ResolveOptions,
): Promise<Resolution> {
  checkOptions(options, 'resolveScaledJob');
  const name = `ScaledJob ${metadata.namespace}/${metadata.name}`;
  if (!spec) return blocked(invalid(`${name} has no spec`));
  const data = new DataSource(reader, metadata.namespace!);
  const target = new Target(name, spec.jobTargetRef.template, data, spec.envSourceContainerName);
  return resolveTriggers(reader, target, spec.triggers, options);
}
