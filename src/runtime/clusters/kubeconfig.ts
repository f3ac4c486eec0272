/** The kubeconfig in a member cluster's Secret. Whoever writes that Secret must not get at the replica's files or shell. */
import { ClusterRefusal } from '../../actors/clusters/errors.js';
import { messageOf } from '../../api/errors.js';
import type { Secret } from '../../api/kinds.js';
import { type Target, targetIn } from '../../kube/config/target.js';

/** Cluster API writes the second. */
const KEYS = ['kubeconfig', 'value'];

export function kubeconfigIn({ data = {} }: Secret): { key: string; bytes: Buffer } | undefined {
  const key = KEYS.find((it) => data[it] !== undefined);
  return key === undefined ? undefined : { key, bytes: Buffer.from(data[key]!, 'base64') };
}

/** What it needs of the replica's machine, each as `--cluster-allow` takes it. A variable can choose a program too. */
function needsOf({ cluster, user }: Target): [does: string, entry: string][] {
  const files = [cluster['certificate-authority'], user['client-certificate'], user['client-key'], user.tokenFile];
  const entry = (does: string, type: string, value: string | undefined): [string, string][] =>
    value ? [[`${does} ${value}`, `${type}=${value}`]] : [];
  return [
    ...entry('runs the program', 'program', user.exec?.command),
    ...(user.exec?.env ?? []).flatMap(({ name }) => entry('sets the variable', 'env', name)),
    ...files.flatMap((file) => entry('names the file', 'file', file)),
  ];
}

export function memberTarget(secret: Secret, allowed: readonly string[]): Target {
  const subject = `the Secret ${secret.metadata.name}`;
  const { bytes } = kubeconfigIn(secret) ?? {};
  if (!bytes) throw new ClusterRefusal(`${subject} has no kubeconfig under the key ${KEYS.join(' or ')}`);
  const refusal = (cause: string): Error => new ClusterRefusal(`the kubeconfig in ${subject} ${cause}`);
  let target: Target;
  try {
    target = targetIn(bytes);
  } catch (error) {
    throw refusal(`is malformed: ${messageOf(error)}`);
  }
  if (target.user['auth-provider']) throw refusal('has an auth-provider, which needs a file to store its logins in');
  const [does, entry] = needsOf(target).find(([, it]) => !allowed.includes(it)) ?? [];
  if (does) throw refusal(`${does}. If that is meant, start the replicas with --cluster-allow ${entry}`);
  return target;
}
