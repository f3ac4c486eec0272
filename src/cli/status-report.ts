/** What `troupe status` finds out, from NATS or from Leases. `-o json` prints it as it is. */
import type { Observer } from '../bus/observer.js';
import type { ApiOutage, ClusterInfo, HistoryInfo, StatusMessage } from '../bus/protocol.js';
import { clustersOf } from '../inspector/clusters.js';
import { type Counts, countStates, pathOf, rankOf, type Trouble, troubleOf } from '../inspector/summary.js';
import type { TargetOptions } from '../kube/config/target.js';
import { readGroup } from '../leader/members/lease-format.js';
import { withClient } from './client.js';

export interface StatusReport {
  group: string;
  source: 'nats' | 'leases';
  /** `phase` may also be `evicted` or `expired` in a report from Leases. */
  replicas: {
    replica: string;
    phase: string;
    /** `unknown` for a replica that is not live, whose last word may no longer hold. */
    fence: string;
    /** Why the fence is not proven, if the replica says. */
    fenceProblem?: string;
    /** Set while the API server does not answer it. */
    apiOutage?: ApiOutage;
    controllers: string[];
    shards: number[];
    version?: string;
  }[];
  shardCount: number;
  /** Shards that no live replica holds. */
  unheld: number[];
  /** Leases know nothing of these six. */
  history?: HistoryInfo;
  clusters?: ClusterInfo[];
  stranded?: string[];
  counts?: Record<string, Counts>;
  /** For each controller with a chart: how many objects are in each state. */
  charts?: Record<string, Record<string, number>>;
  stuck?: (StatusMessage & { trouble: Trouble })[];
}

export const isLive = ({ phase }: { phase: string }): boolean => phase !== 'evicted' && phase !== 'expired';

function unheldOf(shardCount: number, replicas: StatusReport['replicas']): number[] {
  const held = new Set(replicas.filter(isLive).flatMap(({ shards }) => shards));
  return Array.from({ length: shardCount }, (_, shard) => shard).filter((shard) => !held.has(shard));
}

function countCharts(actors: readonly StatusMessage[]): StatusReport['charts'] {
  const charts = new Map<string, Map<string, number>>();
  for (const { controller, step } of actors) {
    if (step === undefined) continue;
    const counts = charts.get(controller) ?? new Map<string, number>();
    charts.set(controller, counts.set(step, (counts.get(step) ?? 0) + 1));
  }
  return Object.fromEntries([...charts].sort().map(([name, counts]) => [name, Object.fromEntries([...counts].sort())]));
}

function worstHistory(replicas: { history?: HistoryInfo }[]): HistoryInfo | undefined {
  const said = replicas.flatMap(({ history }) => history ?? []).sort((a, b) => Number(!a.problem) - Number(!b.problem));
  return ['failing', 'full', 'kept', 'off'].flatMap((state) => said.filter((it) => it.state === state))[0];
}

export async function reportFromNats(observer: Observer): Promise<StatusReport> {
  const { replicas: answers, actors } = await observer.snapshot();
  const replicas = answers.map(({ replica, phase, fence, fenceProblem, apiOutage, controllers, shards, version }) => {
    return {
      replica,
      phase,
      fence,
      ...(fenceProblem && { fenceProblem }),
      ...(apiOutage && { apiOutage }),
      controllers,
      version,
      shards: shards.map(({ shard }) => shard).sort((a, b) => a - b),
    };
  });
  const shardCount = Math.max(0, ...answers.map((answer) => answer.shardCount));
  const now = Date.now();
  const stuck = actors.flatMap((status) => {
    const trouble = troubleOf(status, now);
    return trouble ? { ...status, trouble } : [];
  });
  return {
    group: observer.group,
    source: 'nats',
    replicas,
    shardCount,
    unheld: unheldOf(shardCount, replicas),
    history: worstHistory(answers),
    clusters: answers.some(({ clusters }) => clusters) ? clustersOf(answers) : undefined,
    stranded: [...new Set(answers.flatMap(({ stranded = [] }) => stranded))],
    counts: Object.fromEntries(
      countStates(
        answers.flatMap(({ controllers }) => controllers),
        actors,
      ),
    ),
    charts: countCharts(actors),
    stuck: stuck.sort((a, b) => rankOf(a.trouble) - rankOf(b.trouble) || pathOf(a).localeCompare(pathOf(b))),
  };
}

export async function reportFromLeases(
  options: TargetOptions & { group: string; namespace: string },
): Promise<StatusReport> {
  const { group, namespace } = options;
  const { members, shards, shardCount } = await withClient(options, (client) => readGroup(client, namespace, group));
  const replicas = members.map(({ id, fence, fenceProblem, controllers, evicted, renewTime, duration, ...member }) => {
    // Only another member evicts one, so the last to die stays in its Lease. This trusts the two clocks.
    const phase = evicted ? 'evicted' : Date.now() - Date.parse(renewTime) > duration ? 'expired' : member.phase;
    return {
      replica: id,
      phase,
      ...(isLive({ phase }) ? { fence, ...(fenceProblem && { fenceProblem }) } : { fence: 'unknown' }),
      controllers: controllers.split(',').filter(Boolean),
      shards: shards.filter(({ holder }) => holder === id).map(({ shard }) => shard),
    };
  });
  return { group, source: 'leases', replicas, shardCount, unheld: unheldOf(shardCount, replicas) };
}
