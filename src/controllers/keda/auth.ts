import { ConfigMap, type Reader, Secret, ServiceAccount } from '../../index.js';
import { authentication, ClusterTriggerAuthentication, type Trigger, TriggerAuthentication } from './resources.js';
import type { Target } from './target.js';
import { DataSource, knownIn, missing, type Problem, problemsIn, unsupported, type Value } from './values.js';
import type { VaultOptions } from './vault/client.js';
import { readVault } from './vault/read.js';

/**
 * Says where `resolveScaledObject` and `resolveScaledJob` may look for credentials.
 *
 * @example
 * ```ts
 * import type { ResolveOptions } from 'kube-troupe/scaled-object';
 *
 * const options: ResolveOptions = { clusterObjectNamespace: 'keda', vault: { addresses: ['https://vault:8200'] } };
 * ```
 * @category Resolving triggers
 */
export interface ResolveOptions {
  /** The namespace with the Secrets and ConfigMaps that a ClusterTriggerAuthentication names. */
  clusterObjectNamespace: string;
  /** How Vault may be used. Default: it may not. */
  vault?: VaultOptions;
}

/**
 * A trigger's pod identity, with the fields that its TriggerAuthentication gives.
 *
 * @example
 * ```ts
 * import type { PodIdentity } from 'kube-troupe/scaled-object';
 *
 * const hasIdentity = ({ provider }: PodIdentity) => provider !== 'none';
 * ```
 * @category Resolving triggers
 */
export interface PodIdentity {
  /** Such as `aws-eks`. It is `none` if the trigger has no identity. */
  provider: string;
  [field: string]: unknown;
}

export interface Credentials {
  podIdentity: PodIdentity;
  authParams: Record<string, string>;
  problems: Problem[];
  usesVault: boolean;
}

export function noCredentials(...problems: Problem[]): Credentials {
  return { podIdentity: { provider: 'none' }, authParams: {}, problems, usesVault: false };
}

async function awsRoleOf(reader: Reader, provider: string, target: Target): Promise<Value | undefined> {
  const { metadata, spec } = target.template;
  const annotation = (key: string, annotations: Record<string, string> | undefined, owner: string): Value =>
    annotations?.[key] || missing(`${owner} has no annotation ${key}`);
  if (provider === 'aws-kiam') {
    return annotation('iam.amazonaws.com/role', metadata?.annotations, `the pod template of ${target.name}`);
  }
  if (provider !== 'aws-eks') return undefined;
  const ref = { namespace: target.data.namespace, name: spec?.serviceAccountName || spec?.serviceAccount || 'default' };
  const account = await reader.get(ServiceAccount, ref);
  const owner = `ServiceAccount ${ref.namespace}/${ref.name}`;
  if (!account) return missing(`${owner} does not exist`);
  return annotation('eks.amazonaws.com/role-arn', account.metadata.annotations, owner);
}

export async function resolveCredentials(
  reader: Reader,
  { name, kind: kindName }: NonNullable<Trigger['authenticationRef']>,
  target: Target,
  options: ResolveOptions,
): Promise<Credentials> {
  const kind = kindName === 'ClusterTriggerAuthentication' ? ClusterTriggerAuthentication : TriggerAuthentication;
  const namespace = kind.namespaced ? target.data.namespace : undefined;
  const owner = `${kind.kind} ${namespace ? `${namespace}/` : ''}${name}`;
  const spec = (await reader.get(kind, { name, namespace }))?.spec;
  if (!spec) return noCredentials(missing(`${owner} does not exist`));

  const others = Object.entries(spec).filter(([key]) => !Object.hasOwn(authentication.shape, key));
  const problems = others
    .filter(([, value]) => Object.keys(value ?? {}).length)
    .map(([key]) => unsupported(`${owner}: ${key}`));

  const data = kind.namespaced ? target.data : new DataSource(reader, options.clusterObjectNamespace);
  const params = new Map<string, Value>();
  for (const ref of spec.env ?? []) params.set(ref.parameter, await target.variable(ref.name, ref.containerName));
  for (const ref of spec.configMapTargetRef ?? []) params.set(ref.parameter, await data.one(ConfigMap, ref));
  for (const ref of spec.secretTargetRef ?? []) params.set(ref.parameter, await data.one(Secret, ref));

  const vault = spec.hashiCorpVault?.secrets.length ? spec.hashiCorpVault : undefined;
  const fromVault = vault && (await readVault(vault, options.vault ?? {}, owner));
  if (fromVault instanceof Map) for (const [parameter, value] of fromVault) params.set(parameter, value);
  else if (fromVault) for (const { parameter } of vault.secrets) params.set(parameter, fromVault);

  const podIdentity = (target.hasContainers && spec.podIdentity) || { provider: 'none' };
  const role = await awsRoleOf(reader, podIdentity.provider, target);
  if (role) params.set('awsRoleArn', role);

  problems.push(...problemsIn(params.values()));
  return { podIdentity, authParams: knownIn(params), problems, usesVault: fromVault instanceof Map };
}
