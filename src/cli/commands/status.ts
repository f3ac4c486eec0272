import type { Command } from 'commander';
import type { ClusterInfo, HistoryInfo } from '../../bus/protocol.js';
import { LIVE_STATES } from '../../bus/states.js';
import { clusterProblem } from '../../inspector/clusters.js';
import { formatAge, formatNotReady, formatReason, pathOf } from '../../inspector/summary.js';
import { contextFlag, kubeconfigFlag, namespaceFlag, natsFrom } from '../flags.js';
import { addObserverFlags, noReplicas, type ObserverFlags, observing } from '../observing.js';
import { isLive, reportFromLeases, reportFromNats, type StatusReport } from '../status-report.js';
import { plain, print, printJson, table } from '../terminal.js';

const SHOWN = 20;

function clusterLines(clusters: ClusterInfo[]): string[] {
  if (!clusters.length) return ['No member cluster is registered. "troupe join" adds one.'];
  const rows = clusters.map((it) => [it.name, it.state, it.fence ?? '-', it.waiting, clusterProblem(it)]);
  return table([['CLUSTER', 'STATE', 'FENCE', 'WAITING', 'WHY'], ...rows]);
}

function historyLine({ state, problem, since, bytes = 0, maxBytes = -1 }: HistoryInfo, now: number): string {
  if (!since) return `History is ${state === 'off' ? 'off' : 'not being kept'}: ${plain(problem)}.`;
  const mebibytes = (count: number): string => (count / 2 ** 20).toFixed(count % 2 ** 20 ? 1 : 0);
  const size = `${mebibytes(bytes)}${maxBytes > 0 ? ` of ${mebibytes(maxBytes)}` : ''} MiB`;
  const reach = `goes back ${formatAge(since, now)}, in ${size}${problem ? `; ${plain(problem)}` : ''}`;
  return state === 'full' ? `History is full, and ${reach}. Raise --history-size to keep more.` : `History ${reach}.`;
}

function sections(report: StatusReport, now: number): string[][] {
  const { replicas, shardCount, unheld, stranded = [], clusters, counts, charts = {}, stuck } = report;
  const members = [
    ...table([
      ['REPLICA', 'PHASE', 'FENCE', 'SHARDS'],
      ...replicas.map(({ replica, phase, fence, shards }) => [replica, phase, fence, shards.length]),
    ]),
    `${shardCount - unheld.length} of ${shardCount} shards are held${unheld.length ? `; not ${unheld.join(', ')}` : ''}.`,
    ...replicas.flatMap(({ replica, apiOutage }) =>
      apiOutage
        ? `The API server has not answered ${replica} for ${formatAge(apiOutage.since, now)}: ${apiOutage.problem}.`
        : [],
    ),
    ...new Set(
      replicas.flatMap(({ fence, fenceProblem }) => (fenceProblem ? `The fence is ${fence}: ${fenceProblem}.` : [])),
    ),
    ...(report.history ? [historyLine(report.history, now)] : []),
    ...stranded.map((problem) => `Left behind: ${problem}`),
  ];
  if (!counts || !stuck) return [members, ['This is from Leases alone. Pass --nats to see the objects.']];

  const byState = table([
    ['CONTROLLER', ...LIVE_STATES.map((state) => state.toUpperCase())],
    ...Object.entries(counts).map(([controller, row]) => [controller, ...LIVE_STATES.map((state) => row[state] ?? 0)]),
  ]);
  const inCharts = Object.entries(charts).flatMap(([name, row]) =>
    Object.entries(row).map((count) => [name, ...count]),
  );
  const byChart = inCharts.length ? [table([['CHART', 'STATE', 'OBJECTS'], ...inCharts])] : [];
  const rows = stuck
    .slice(0, SHOWN)
    .map((it) => [
      pathOf(it),
      it.state,
      formatNotReady(it, now) ?? formatAge(it.time, now),
      it.attempt,
      formatReason(it),
    ]);
  const troubles = table([['STUCK', 'STATE', 'FOR', 'FAILURES', 'REASON'], ...rows]);
  if (stuck.length > SHOWN) troubles.push(`and ${stuck.length - SHOWN} more, which -o json lists.`);
  const partial = unheld.length ? 'Nothing is stuck in the shards that are held.' : 'Nothing is stuck.';
  const isBlind = replicas.some(({ apiOutage }) => apiOutage);
  const calm = isBlind ? 'What is stuck cannot be told until the API server answers.' : partial;
  return [
    members,
    ...(clusters ? [clusterLines(clusters)] : []),
    byState,
    ...byChart,
    stuck.length ? troubles : [calm],
  ];
}

export default function status(command: Command): void {
  addObserverFlags(command)
    .addOption(kubeconfigFlag().helpGroup('Without --nats:'))
    .addOption(contextFlag().helpGroup('Without --nats:'))
    .addOption(
      Object.assign(namespaceFlag(), { short: '-n', flags: '-n, --namespace <name>' }).helpGroup('Without --nats:'),
    )
    .action(async (flags: ObserverFlags & { namespace: string; kubeconfig?: string; context?: string }) => {
      const show = (report: StatusReport, noneLive: string): void => {
        if (flags.output) printJson(report);
        else if (report.replicas.length)
          print(
            sections(report, Date.now())
              .map((lines) => lines.join('\n'))
              .join('\n\n'),
          );
        if (!report.replicas.some(isLive)) throw new Error(noneLive);
      };
      if (natsFrom(flags))
        return observing(flags, async (it) => show(await reportFromNats(it), noReplicas(flags.group)));
      const where = `the group ${flags.group} has no live member in the namespace ${flags.namespace}`;
      show(await reportFromLeases(flags), `${where}. Check --group and --namespace.`);
    });
}
