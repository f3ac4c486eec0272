/** Which cluster is which, and whose account in a member cluster is whose. */
import { hash } from 'node:crypto';
import { hasCode } from '../../api/errors.js';
import { Namespace, ServiceAccount } from '../../api/kinds.js';
import type { ObjectRef } from '../../api/types.js';
import type { KubeClient } from '../../kube/client/client.js';
import { objectPath } from '../../kube/objects/paths.js';

/** On all that `troupe join` installs in a member cluster: the name of the group's ServiceAccount there. */
export const ACCOUNT_LABEL = 'troupe.dev/account';
/** On that ServiceAccount: the group that it serves, as `homeOf` gives it. */
export const HOME_ANNOTATION = 'troupe.dev/home';
/** On a cluster's Secret: the id of the home that joined it, so that a group which is restored elsewhere stays the same. */
export const HOME_ID_ANNOTATION = 'troupe.dev/home-id';

export interface GroupName {
  group: string;
  namespace: string;
}

export const KUBE_SYSTEM = Namespace.select({ name: 'kube-system' });

/** The uid of its `kube-system` namespace. */
export async function clusterIdOf(client: Pick<KubeClient, 'request'>, retries?: number): Promise<string> {
  const { metadata } = await client.request({ path: objectPath(Namespace, { name: 'kube-system' }), retries });
  if (!metadata?.uid) throw new Error('what answers there is no Kubernetes API server');
  return metadata.uid;
}

export const homeOf = (homeId: string, { namespace, group }: GroupName): string => `${homeId}/${namespace}/${group}`;

/** With a controller's name and a dot, it fits a label. */
export const shortHome = (home: string): string => hash('sha256', home).slice(0, 12);

export const defaultAccountOf = (group: string): string => `${group}-member`;

/**
 * Gives the group that an account serves, and makes that `home` if it has none. A fence counts one group's epochs, so
 * two must never share one. It gives `undefined` unless the account is one that Troupe's manifests make.
 */
export async function claimAccount(
  client: Pick<KubeClient, 'get' | 'patch'>,
  ref: ObjectRef,
  home: string,
): Promise<string | undefined> {
  for (;;) {
    const account = await client.get(ServiceAccount, ref).catch((error: unknown) => {
      if (!hasCode(error, 403)) throw error;
    });
    if (account?.metadata.labels?.[ACCOUNT_LABEL] !== ref.name) return undefined;
    const { resourceVersion, annotations } = account.metadata;
    if (annotations?.[HOME_ANNOTATION]) return annotations[HOME_ANNOTATION];
    await client
      .patch(ServiceAccount, ref, { metadata: { resourceVersion, annotations: { [HOME_ANNOTATION]: home } } })
      .catch((error: unknown) => hasCode(error, 409) || Promise.reject(error));
  }
}
