import { keyCheck, type Reader } from '../../index.js';
import { type Credentials, noCredentials, type PodIdentity, resolveCredentials, type ResolveOptions } from './auth.js';
import { Environment } from './env.js';
import type { ScaledJob, ScaledObject, Trigger } from './resources.js';
import { findTarget, Target } from './target.js';
import { DataSource, invalid, knownIn, type Problem, problemsIn } from './values.js';
import type { VaultOptions } from './vault-client.js';

export interface ResolvedTrigger {
  type: string;
  podIdentity: PodIdentity;
  authParams: Record<string, string>;
}

/** What could not be resolved is left out, never blank. */
export interface Resolution {
  env: Record<string, string>;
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

/** Works out what each trigger would get. What is missing is in `problems`; a read that fails throws. */
export async function resolveScaledObject(
  reader: Reader,
  { metadata, spec }: ScaledObject,
  options: ResolveOptions,
): Promise<Resolution> {
  checkOptions(options, 'resolveScaledObject');
  const target = await findTarget(reader, spec.scaleTargetRef, new DataSource(reader, metadata.namespace!));
  return target instanceof Target ? resolveTriggers(reader, target, spec.triggers, options) : blocked(target);
}

/** Works out what each trigger would get. What is missing is in `problems`; a read that fails throws. */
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
