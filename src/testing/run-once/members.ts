/** The member clusters that one `runOnce` sees. */
import { MemberClusters } from '../../actors/clusters/registry.js';
import { type Blueprint, blueprintIn, kindsIn } from '../../actors/definition/blueprint.js';
import { ownerOf } from '../../actors/definition/ownership.js';
import { UsageError } from '../../api/errors.js';
import { keyCheck } from '../../api/known-keys.js';
import type { KubeObject } from '../../api/types.js';
import type { Cache } from '../../kube/cache/cache.js';
import { gateOf } from '../../leader/fence/gate.js';
import type { Log } from '../../telemetry/log.js';
import { memoryClient } from '../memory/client.js';
import { QuietCluster } from '../memory/cluster.js';
import { memoryRoutes, registrationOf } from '../memory/members.js';
import { getterOf } from '../memory/storage.js';
import { GROUP, HOME } from '../simulation/names.js';
import type { Arranged } from './arrange.js';
import { deletedIn, type MemberReport, type RunOptions, writeOf } from './report.js';

const checkMember = keyCheck<MemberReport>({
  labels: true,
  objects: true,
  unreachable: true,
  // So that a report's clusters can be given to the next run.
  writes: true,
  pruned: true,
  get: true,
});

export class RunMembers {
  private readonly servers = new Map<string, QuietCluster>();

  /** It registers each at home. */
  constructor(
    private readonly blueprint: Blueprint,
    private readonly home: Arranged,
    private readonly given: Pick<RunOptions, 'clusters' | 'kinds'>,
  ) {
    const { clusters: declared } = blueprint;
    if (given.clusters && !declared) throw new UsageError(`${blueprint.name} declares no \`clusters\``);
    for (const [name, member] of Object.entries(given.clusters ?? {})) {
      checkMember(member, `runOnce, the cluster ${name}`);
      const others = [...declared!.subresources.map(({ kind }) => kind), ...(given.kinds ?? [])];
      const server = new QuietCluster([...kindsIn(declared!), ...others]);
      for (const object of member.objects ?? []) server.load(object, home.object.metadata.namespace);
      this.servers.set(name, server);
      home.cluster.load(registrationOf(name, member.labels));
    }
  }

  /** Call before the cache starts. */
  registry(cache: Cache, log: Log): MemberClusters | undefined {
    const routeOf = memoryRoutes((name) => ({
      client: () =>
        this.given.clusters![name]!.unreachable
          ? memoryClient(() => Promise.reject(new Error('the connection was refused')))
          : this.servers.get(name)!.client,
      gateFor: gateOf,
    }));
    const site = { group: GROUP, namespace: HOME, watchNamespaces: [], leaseDuration: 10_000 };
    return (
      this.blueprint.clusters && new MemberClusters({ ...site, cache, blueprints: [this.blueprint], routeOf, log })
    );
  }

  outcome(ownerId: string): Record<string, MemberReport> {
    const reports = [...this.servers].map(([cluster, { storage, accepted }]): [string, MemberReport] => {
      const isChild = (it: KubeObject): boolean =>
        ownerOf(blueprintIn(this.blueprint, cluster, 'home'), it) === ownerId;
      const get = getterOf(storage, this.home.object.metadata.namespace);
      const found = {
        objects: storage.everything(),
        writes: accepted.map(writeOf),
        pruned: deletedIn(storage).filter(isChild),
      };
      return [cluster, { ...this.given.clusters![cluster], ...found, get }];
    });
    return Object.fromEntries(reports);
  }
}
