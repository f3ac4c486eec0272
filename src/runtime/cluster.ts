import { Division } from '../actors/controller/division.js';
import type { Logger } from '../api/types.js';
import { Cache } from '../kube/cache/cache.js';
import type { Gate, KubeClient } from '../kube/client/client.js';
import { KubeFenceApi, leasedEpochs } from '../leader/fence/api.js';
import { type FenceOptions, GroupFence } from '../leader/fence/fence.js';
import { gateOf, stampingGateOf } from '../leader/fence/gate.js';
import { serviceAccountUser } from '../leader/fence/policy.js';
import type { Liveness } from '../leader/members/liveness.js';
import type { Tenure } from '../leader/shards/tenure.js';
import { ApiContact } from './api-contact.js';
import type { Settings } from './settings.js';

interface Fencing extends Omit<FenceOptions, 'api' | 'log'>, Pick<Liveness, 'afterPause'> {
  settings: Pick<Settings, 'group' | 'namespace' | 'fence'>;
  /** Whom the API server takes this replica for. */
  user: string;
}

/** All that a replica has of its home cluster: its client, its cache with what that has discovered, and its fence. */
export class ClusterAccess {
  readonly cache: Cache;
  readonly division: Division;
  readonly contact = new ApiContact();
  /** Unset until the replica joins its group. */
  fence: GroupFence | undefined;
  private fenceApi: KubeFenceApi | undefined;
  private newGate = gateOf;
  private readonly gates = new WeakMap<Tenure, Gate>();

  constructor(
    readonly client: KubeClient,
    { watchNamespaces, leaseDuration }: Pick<Settings, 'watchNamespaces' | 'leaseDuration'>,
    private readonly log: Logger,
  ) {
    this.cache = new Cache(client, watchNamespaces, log);
    this.division = new Division(this.cache, leaseDuration);
  }

  /** Call before any shard is claimed. The caller starts and stops the fence. */
  addFence({ settings, user, afterPause, ...options }: Fencing): GroupFence {
    const { client, log } = this;
    const { group, namespace } = settings;
    if (settings.fence && user === serviceAccountUser(namespace, group)) {
      const lane = client.lane();
      this.fenceApi = new KubeFenceApi(lane, group, namespace, log, () => leasedEpochs(lane, settings));
    } else if (settings.fence) {
      log.warn(
        `the fence is off: running as ${user}, not as the ServiceAccount ${namespace}/${group}. Failover waits for Leases to run out.`,
      );
    }
    const fence = new GroupFence({ ...options, api: this.fenceApi, log });
    this.fence = fence;
    this.newGate = (tenure) => stampingGateOf(tenure, user, fence, { afterPause });
    return fence;
  }

  /** What each write of a tenure passes through. It is a plain object, which may be spread. */
  gateFor(tenure: Tenure): Gate {
    if (!this.gates.has(tenure)) this.gates.set(tenure, this.newGate(tenure));
    return this.gates.get(tenure)!;
  }

  /** Resolves when every declared kind has been listed, or has failed. */
  async warmUp(): Promise<void> {
    await this.cache.start();
    this.division.begin();
  }

  /** Forgets what it has seen, after etcd has gone back to a backup. */
  relist(): void {
    this.fenceApi?.relist();
    for (const informer of this.cache.informers) informer.relist();
  }
}
