import { MemberClusters } from '../../actors/clusters/registry.js';
import type { Blueprint } from '../../actors/definition/blueprint.js';
import type { ClusterInfo } from '../../bus/protocol.js';
import type { Log } from '../../telemetry/log.js';
import type { Metrics } from '../../telemetry/metrics.js';
import type { ClusterAccess } from '../cluster.js';
import type { Membership } from '../membership.js';
import type { Settings } from '../settings.js';
import { clusterIdOf } from './identity.js';
import { memberTarget } from './kubeconfig.js';
import { Renewal } from './renewal.js';
import { Routes } from './routes.js';

interface Needs {
  settings: Settings;
  home: Pick<ClusterAccess, 'client' | 'cache'>;
  blueprints: readonly Blueprint[];
  /** Unset in a dry run. */
  membership(): Membership | undefined;
  metrics: Pick<Metrics, 'requests' | 'memberRequests' | 'gauge'>;
  log: Log;
}

/** What a replica sets up for its controllers' member clusters. */
export class Fleet {
  readonly clusters: MemberClusters;
  private readonly routes: Routes;
  private readonly renewal: Renewal;

  private constructor(private readonly needs: Needs) {
    const { settings, home, blueprints, metrics, log } = needs;
    const routes = new Routes({ ...needs, client: home.client });
    this.routes = routes;
    this.clusters = new MemberClusters({ ...settings, cache: home.cache, blueprints, routeOf: routes.routeOf, log });
    this.renewal = new Renewal({
      client: home.client,
      secrets: () => this.clusters.secrets(),
      targetOf: (secret) => memberTarget(secret, settings.clusterAllow),
      connect: (name, target) => routes.connect(name, target),
      interval: settings.leaseDuration * 3,
      log,
    });
    const each = (name: string, help: string, read: (info: ClusterInfo) => number | boolean): void =>
      metrics.gauge(name, help, ['cluster'], () =>
        this.clusters.info().flatMap((it) => (it.state === 'unused' ? [] : [[{ cluster: it.name }, Number(read(it))]])),
      );
    each('troupe_cluster_reachable', '1 if a member cluster is connected.', ({ state }) => state === 'reachable');
    each('troupe_cluster_fence_proven', '1 if its fence is proven.', ({ fence }) => fence === 'proven');
    each('troupe_cluster_waiting_objects', 'Objects that wait for it.', ({ waiting }) => waiting);
    metrics.gauge('troupe_cluster_token_expiry_seconds', 'Time until its token expires.', ['cluster'], () =>
      this.renewal.expiries(),
    );
  }

  /** Call before the home cluster's cache starts. */
  static ifWanted(needs: Needs): Fleet | undefined {
    const blueprints = needs.blueprints.filter(({ clusters }) => clusters);
    return blueprints.length ? new Fleet({ ...needs, blueprints }) : undefined;
  }

  /** Call once that cache is warm. It connects to no member. */
  async start({ renews }: { renews: boolean }): Promise<void> {
    this.routes.homeId = await clusterIdOf(this.needs.home.client);
    this.clusters.listen();
    if (renews) void this.renewal.keep();
  }

  /** The newest epoch of a shard that a member's fence has shown. */
  floor(shard: number): number {
    return this.routes.floors[shard] ?? 0;
  }

  stop(): void {
    this.renewal.stop();
    this.clusters.stop();
  }
}
