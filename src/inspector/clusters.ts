/** One view of each member cluster, from what every replica says of it. */
import type { ClusterInfo, ReplicaInfo } from '../bus/protocol.js';

/** The worst first. One replica that cannot reach a cluster is news, whatever the others say. */
const STATES: ClusterInfo['state'][] = ['refused', 'unreachable', 'reachable', 'connecting', 'unused'];
const FENCES: ClusterInfo['fence'][] = ['off', 'unproven', 'proven', undefined];

export function clustersOf(replicas: readonly Pick<ReplicaInfo, 'clusters'>[]): ClusterInfo[] {
  const all = replicas.flatMap(({ clusters = [] }) => clusters);
  return [...new Set(all.map(({ name }) => name))].sort().map((name) => {
    const views = all.filter((it) => it.name === name);
    const { state, problem } = views.toSorted((a, b) => STATES.indexOf(a.state) - STATES.indexOf(b.state))[0]!;
    const { fence, fenceProblem } = views.toSorted((a, b) => FENCES.indexOf(a.fence) - FENCES.indexOf(b.fence))[0]!;
    return { name, state, problem, fence, fenceProblem, waiting: views.reduce((sum, { waiting }) => sum + waiting, 0) };
  });
}

export function clusterProblem({ problem, fenceProblem }: ClusterInfo): string {
  return problem ?? (fenceProblem ? `its fence: ${fenceProblem}` : '');
}
