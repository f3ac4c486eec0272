/** How a replica gets into a member cluster. The simulation has its own. */
import type { Secret } from '../../api/kinds.js';
import type { KubeClient } from '../../kube/client/client.js';
import type { MemberFence } from '../../leader/fence/member-fence.js';

export interface Admission {
  client: KubeClient;
  /** What `identify` gave. */
  id: string;
  /** Aborts when the connection ends. */
  signal: AbortSignal;
  /** An earlier owner of some shard may have written there until this moment. */
  onShutOut(): void;
}

export interface Admitted {
  /** What tells this group's children there from any other's. */
  home: string;
  fence: Pick<MemberFence, 'state' | 'problem' | 'raise' | 'pass'>;
}

/** The way to the cluster that one version of a Secret leads to. Each function may throw a `ClusterRefusal`. */
export interface Route {
  /** A change of the Secret that leaves this the same needs no new connection. */
  readonly fingerprint: string;
  connect(): Promise<KubeClient>;
  /** Gives the uid of its `kube-system` namespace. */
  identify(client: KubeClient): Promise<string>;
  admit(admission: Admission): Promise<Admitted>;
}

/** It makes no request, and throws a `ClusterRefusal` for a Secret that cannot be used. */
export type RouteOf = (name: string, secret: Secret) => Route;
