import pMap from 'p-map';
import {
  CLUSTER_LABEL,
  type ClusterContext,
  type ClusterQuery,
  type EachResult,
  type MemberCluster,
} from '../../../api/clusters.js';
import type { Wait } from '../../../api/context.js';
import { isInterruption } from '../../../api/errors.js';
import { checkSelector, type Kind } from '../../../api/kind.js';
import { keyCheck } from '../../../api/known-keys.js';
import type { KubeObject, Manifest, ObjectMeta, ObjectRef } from '../../../api/types.js';
import type { OnOmitted } from '../../../kube/cache/indexes.js';
import { ClusterDown, missingCluster } from '../../clusters/errors.js';
import { blueprintIn } from '../../definition/blueprint.js';
import { callFor } from '../../definition/origin.js';
import type { Registered, Visit } from '../../ports.js';
import { ClusterWait, Unsettled } from '../../verdict.js';
import { Children, type Naming } from '../children/children.js';
import { type Unnamed, unnamedChildren } from '../children/prune.js';
import { inCluster } from '../clusters/errors.js';
import { type MemberRun, PARALLEL_CLUSTERS } from '../clusters/member-run.js';
import { type Call, readCalls } from './read-context.js';
import type { Scope } from './scope.js';
import { keptChild, type Site, siteOf, writeCalls } from './write-calls.js';

type AnyCluster = MemberCluster<Kind, Kind, Kind>;

const checkQuery = keyCheck<ClusterQuery>({ selector: true });

interface Needs {
  members: MemberRun;
  naming: Naming;
  home: Pick<Site, 'blueprint' | 'reader' | 'children'>;
  scope: Scope;
  omit: OnOmitted;
  /** Those that the controller has made and not yet returned. */
  waits: Wait[];
}

/** A member's garbage collector would find no such owner, and delete the object at once or never. */
function checkNoOwnerAtHome({ kind, metadata }: Manifest, owner: KubeObject): void {
  if (!(metadata as ObjectMeta).ownerReferences?.some(({ uid }) => uid === owner.metadata.uid)) return;
  throw new TypeError(
    `a ${kind} in a member cluster can have no ownerReference to an object at home. To have it deleted with that object, use cluster.ensure`,
  );
}

/** What one call of a controller does in member clusters. */
export class ClusterCalls {
  private readonly sites = new Map<string, Site>();
  /** By cluster. `keep` returns at once, so its children are named when the cluster is visited. */
  private readonly kept = new Map<string, [Kind, ObjectRef][]>();
  /** The clusters in which the call has applied or ensured a child. */
  private readonly served = new Set<string>();
  private readonly surveyed = new Map<string, Visit>();

  constructor(private readonly needs: Needs) {}

  context(): Omit<ClusterContext<Kind, Kind, Kind, never>, 'prune'> {
    const { scope } = this.needs;
    return {
      clusters: (query) => scope.call('clusters', async () => this.select(query)),
      cluster: (name) => this.named(name),
      eachCluster: (which, work) =>
        scope.call('eachCluster', () => this.each(which, work)) as Promise<EachResult<never>>,
    };
  }

  agreements(): [string, true | string][] {
    return [...this.sites.values()].flatMap(({ children }) => [...(children.agreements() ?? [])]);
  }

  /**
   * A step that goes to one wave of clusters after another means no harm to the earlier ones. So only `ctx.prune` reaches
   * a cluster that a step has not served, even if it has read there. Without that call, a cluster that is out of reach
   * is looked at when it is back.
   */
  async unnamed(): Promise<Unnamed[]> {
    const { members, naming, home } = this.needs;
    const prunes = home.children.pruned !== undefined;
    const names = members.withChildren().filter((name) => prunes || !naming.claim?.step || this.served.has(name));
    const unnamed: Unnamed[] = [];
    await members.inEach(names, async (name) => {
      const visit = await members.survey(name).catch((error: unknown) => {
        if (prunes || !(error instanceof Unsettled)) throw error;
      });
      if (!visit) return;
      this.surveyed.set(name, visit);
      const { children } = this.siteIn(name, visit);
      for (const child of this.kept.get(name) ?? []) children.keep(...child);
      for (const child of unnamedChildren(children, visit.writer))
        unnamed.push({
          ...child,
          remove: () => child.remove().catch((error) => Promise.reject(inCluster(name, error))),
        });
    });
    return unnamed;
  }

  tidy(): Promise<void> {
    return this.needs.members.tidy(this.surveyed);
  }

  private select(query: ClusterQuery | undefined): AnyCluster[] {
    checkQuery(query, 'the choice of clusters');
    checkSelector(query?.selector, 'the selector of clusters');
    return this.needs.members.select(query?.selector).map((it) => this.handleOf(it));
  }

  private named(name: string): AnyCluster {
    const { members, scope, home } = this.needs;
    scope.use('cluster');
    if (typeof name !== 'string') throw new TypeError('ctx.cluster needs a name');
    const [found] = members.select({ matchLabels: { [CLUSTER_LABEL]: name } });
    if (!found) throw home.reader.failed(missingCluster(name));
    return this.handleOf(found);
  }

  private async each(
    which: ClusterQuery | readonly AnyCluster[],
    work: (cluster: AnyCluster) => unknown,
  ): Promise<EachResult<unknown>> {
    const { scope, waits, naming } = this.needs;
    const clusters = Array.isArray(which) ? (which as AnyCluster[]) : this.select(which as ClusterQuery);
    if (!which || typeof work !== 'function' || clusters.some((it) => !it?.apply))
      throw new TypeError('ctx.eachCluster needs { selector } or a list from ctx.clusters, and a function');
    const attempt = async (cluster: AnyCluster): Promise<unknown> => {
      const value = await callFor(scope.origin, async () => work(cluster));
      const [wait] = waits.includes(value as Wait) ? waits.splice(waits.indexOf(value as Wait), 1) : [];
      if (wait) throw new ClusterWait(wait.message, { reason: wait.reason });
      if (value instanceof Error) throw value;
      return value;
    };
    const settle = (cluster: AnyCluster): Promise<PromiseSettledResult<unknown>[]> =>
      Promise.allSettled([attempt(cluster)]);
    const outcomes = (await pMap(clusters, settle, { concurrency: PARALLEL_CLUSTERS })).flat();
    const result: EachResult<unknown> = { results: [], failures: [] };
    outcomes.forEach((outcome, index) => {
      const cluster = clusters[index]!.name;
      if (outcome.status === 'fulfilled') return void result.results.push({ cluster, value: outcome.value });
      if (isInterruption(outcome.reason)) throw outcome.reason;
      result.failures.push({ cluster, error: outcome.reason as Error });
      naming.output.fail(inCluster(cluster, outcome.reason));
    });
    return result;
  }

  private handleOf({ name, labels }: Registered): AnyCluster {
    const { members, naming, home, scope, omit } = this.needs;
    const call: Call<Site> = (method, work) =>
      scope.call(method, async () => {
        const visit = await members.visit(name).catch((error: unknown) => Promise.reject(home.reader.failed(error)));
        return work(this.siteIn(name, visit)).catch((error: unknown) => {
          throw error instanceof ClusterDown ? home.reader.failed(error) : inCluster(name, error);
        });
      }) as Promise<never>;
    const keep = (kind: Kind, ref: ObjectRef): void => {
      scope.use('keep');
      const child = keptChild(blueprintIn(home.blueprint, name, ''), kind, ref);
      this.kept.set(name, [...(this.kept.get(name) ?? []), child]);
    };
    const reads = readCalls(call, scope, (error) => omit(inCluster(name, error) as typeof error), name);
    const writes = writeCalls(call, scope, naming.ownerId, name);
    const create: typeof writes.create = (object) => {
      checkNoOwnerAtHome(object, naming.owner);
      return writes.create(object);
    };
    return { name, labels, ...reads, ...writes, create, keep };
  }

  private siteIn(name: string, visit: Visit): Site {
    const known = this.sites.get(name);
    if (known) return known;
    const { members, naming, home, scope } = this.needs;
    const { blueprint, reader, writer } = visit;
    const record = (kind: Kind): Promise<void> => {
      this.served.add(name);
      return members.declare(name, visit, kind);
    };
    const member = { home: home.children, record };
    const output: Naming['output'] = {
      fail: (error) => naming.output.fail(inCluster(name, error)),
      notice: (type, reason, note) => naming.output.notice(type, reason, `in the cluster ${name}: ${note}`),
    };
    const children = new Children({ ...naming, blueprint, reader, writer, member, output });
    const { namespace } = naming.owner.metadata;
    const site = siteOf({ blueprint, reader, children, writer, origin: scope.origin, namespace });
    this.sites.set(name, site);
    return site;
  }
}
