import type { JSX } from 'preact';
import type { ClusterInfo } from '../../../bus/protocol.js';
import { clusterProblem } from '../../clusters.js';

export function Clusters({ clusters }: { clusters: ClusterInfo[] }): JSX.Element | null {
  if (!clusters.length) return null;
  const troubled = clusters.filter(clusterProblem);
  const down = clusters.filter(({ problem }) => problem).length;
  return (
    <section class="clusters" aria-label="Clusters" tabIndex={0}>
      <h2>
        Clusters <span class="dim">{down ? `${down} of ${clusters.length} cannot be used` : clusters.length}</span>
      </h2>
      <table>
        <thead>
          <tr>
            <th>Cluster</th>
            <th>State</th>
            <th>Fence</th>
            <th class="number">Waiting</th>
            <th>Why</th>
          </tr>
        </thead>
        <tbody>
          {[...new Set([...troubled, ...clusters])].map((it) => (
            <tr key={it.name}>
              <th scope="row">{it.name}</th>
              <td class={it.problem ? 'backoff' : it.state === 'unused' ? 'dim' : ''}>{it.state}</td>
              <td class={it.fenceProblem ? 'waiting' : ''}>{it.fence}</td>
              <td class="number">{it.waiting.toLocaleString()}</td>
              <td>{clusterProblem(it)}</td>
            </tr>
          ))}
        </tbody>
      </table>
    </section>
  );
}
