import { CLUSTER_LABEL } from '../../api/clusters.js';
import type { Kind } from '../../api/kind.js';
import { Secret } from '../../api/kinds.js';
import type { LabelSelector } from '../../api/types.js';
import type { ClusterInfo } from '../../bus/protocol.js';
import type { Cache, View } from '../../kube/cache/cache.js';
import { type Stub, wholeOf } from '../../kube/cache/entry.js';
import type { Informer } from '../../kube/cache/informer.js';
import { Topics } from '../../kube/cache/topics.js';
import { GROUP_LABEL } from '../../leader/members/lease-format.js';
import type { Tenure } from '../../leader/shards/tenure.js';
import type { Wake } from '../../machines/wake.js';
import type { CachedChild, Registered } from '../ports.js';
import { ClusterRefusal } from './errors.js';
import { Member, type MemberNeeds } from './member.js';
import type { Route, RouteOf } from './ports.js';

interface Needs extends Pick<MemberNeeds, 'blueprints' | 'watchNamespaces' | 'leaseDuration' | 'log'> {
  /** The home cluster's, before it has started. */
  cache: Pick<Cache, 'view'>;
  group: string;
  /** The group's. */
  namespace: string;
  routeOf: RouteOf;
}

/** The Secrets that register member clusters. */
export function registrationsIn(namespace: string): Kind<Secret> {
  return Secret.select({ namespace, selector: { matchExpressions: [{ key: CLUSTER_LABEL, operator: 'Exists' }] } });
}

export function isRegistration({ selection }: Kind): boolean {
  return selection.selector?.matchExpressions?.[0]?.key === CLUSTER_LABEL;
}

/** A Secret is for every group in its namespace, unless it names one. */
export const isFor = (group: string, { metadata }: Stub): boolean =>
  (metadata.labels?.[GROUP_LABEL] ?? group) === group;

/** A Secret whose label is empty is refused under its own name. */
export const clusterNameOf = ({ metadata }: Stub): string => metadata.labels?.[CLUSTER_LABEL] || metadata.name;

/** The member clusters that one replica knows, from their Secrets. */
export class MemberClusters {
  /** By the cluster's name: the actors that use it, and those that wait for it. */
  users!: Topics<Informer>;
  waiters!: Topics<Informer>;
  informer!: Informer;
  private readonly view: View;
  private readonly members = new Map<string, Member>();
  private readonly tenures = new Set<Tenure>();
  private readonly owners = new Map<string, (ownerId: string, wake: Wake) => void>();

  constructor(private readonly needs: Needs) {
    const { cache, namespace, group } = needs;
    this.view = cache.view(registrationsIn(namespace), { eager: true, whole: true, only: (it) => isFor(group, it) });
  }

  /** Call once the home cluster's cache is warm. */
  listen(): void {
    const informer = this.view.informerFor(this.needs.namespace);
    this.informer = informer;
    this.users = new Topics(informer, ({ id }) => this.members.get(id)?.release());
    this.waiters = new Topics(informer);
    informer.listeners.push(({ before, after }) => {
      for (const name of new Set([before, after].flatMap((it) => (it ? clusterNameOf(it) : [])))) this.register(name);
      if (!after || !before || clusterNameOf(before) !== clusterNameOf(after))
        for (const member of this.members.values()) member.reconsider();
    });
    for (const { name } of this.select(undefined)) this.register(name);
  }

  onChild(controller: string, tell: (ownerId: string, wake: Wake) => void): void {
    this.owners.set(controller, tell);
  }

  acquired(tenure: Tenure): void {
    this.tenures.add(tenure);
    tenure.signal.addEventListener('abort', () => this.tenures.delete(tenure));
    for (const { link } of this.members.values()) link?.connected?.fence.raise(tenure);
  }

  /** The last owner's Lease has run out, so a cluster needs no fence for this shard any more. */
  opened({ shard, openTo, terms }: Tenure): void {
    if (openTo !== 'all' || terms.origin !== 'abandoned') return;
    for (const [name, { link }] of this.members)
      if (link?.connected) this.waiters.find(name)?.touch(`the last Lease of shard ${shard} has run out`);
  }

  get(name: string): Member | undefined {
    return this.members.get(name);
  }

  secrets(): Secret[] {
    return this.view.objects();
  }

  /** Sorted by name, and each name once. */
  select(selector: LabelSelector | undefined): Registered[] {
    const { store } = this.informer;
    const secrets = store.select({ selector }).map((key) => store.get(key)!.object);
    const byName = new Map(secrets.map((it) => [clusterNameOf(it), Object.freeze({ ...it.metadata.labels })]));
    return [...byName].map(([name, labels]) => ({ name, labels })).sort((a, b) => (a.name < b.name ? -1 : 1));
  }

  /** Those that the caches of connected clusters show. */
  childrenOf(controller: string, ownerId: string): CachedChild[] {
    return [...this.members].flatMap(
      ([cluster, { link }]) =>
        link?.connected?.kinds
          .get(controller)
          ?.childrenOf(ownerId)
          .map((child) => ({ ...child, cluster })) ?? [],
    );
  }

  info(): ClusterInfo[] {
    return [...this.members.values()].map(({ info }) => info).sort((a, b) => (a.name < b.name ? -1 : 1));
  }

  stop(): void {
    for (const member of this.members.values()) member.remove();
    this.members.clear();
  }

  private register(name: string): void {
    const { store } = this.informer;
    const keys = store.index('cluster name', clusterNameOf).get(name);
    const known = this.members.get(name);
    if (!keys.length) {
      known?.remove();
      this.members.delete(name);
      return this.users.find(name)?.touch(`the cluster ${name} was removed`);
    }
    if (!known) this.members.set(name, this.newMember(name));
    this.members.get(name)!.follow(
      this.routeTo(
        name,
        keys.map((key) => wholeOf(store.get(key))!.object as Secret),
      ),
    );
    if (!known) this.users.find(name)?.touch(`the cluster ${name} was registered`);
  }

  private routeTo(name: string, secrets: Secret[]): Route | ClusterRefusal {
    const names = secrets.map(({ metadata }) => metadata.name).sort();
    if (names.length > 1) return new ClusterRefusal(`the Secrets ${names.join(' and ')} both have its name`);
    if (!secrets[0]!.metadata.labels?.[CLUSTER_LABEL])
      return new ClusterRefusal(`its Secret's label ${CLUSTER_LABEL} is empty, and must be the cluster's name`);
    try {
      return this.needs.routeOf(name, secrets[0]!);
    } catch (error) {
      if (error instanceof ClusterRefusal) return error;
      throw error;
    }
  }

  private newMember(name: string): Member {
    const { blueprints, watchNamespaces, leaseDuration, log } = this.needs;
    return new Member({
      name,
      blueprints,
      watchNamespaces,
      leaseDuration,
      log: log.child({ cluster: name }),
      tenures: () => this.tenures,
      users: () => this.users.find(name),
      waiters: () => this.waiters.find(name),
      onChild: (controller, ownerId, wake) => this.owners.get(controller)?.(ownerId, wake),
    });
  }
}
