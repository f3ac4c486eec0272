import { randomInt } from 'node:crypto';
import { Command, Option } from 'commander';
import { startCluster } from 'kube-troupe/testing';
import { numberFrom } from '../support/flags.js';
import { keepEvidence } from './evidence.js';
import { faults } from './faults.js';
import { putProxiesFirst } from './priority.js';
import { runChaos } from './run.js';

const options = new Command('npm run chaos --')
  .description('Runs three replicas through every kind of fault, and judges them by the audit log.')
  .option('--seed <number>', 'fixes the order, victims and length of the faults', numberFrom(0), randomInt(1e6))
  .option('--minutes <number>', 'how long; every fault strikes at least once', numberFrom(0, false), 5)
  .option('--api-servers <count>', 'on one etcd, behind a balancer', numberFrom(1), 1)
  .option('--sites <count>', 'objects with a thing outside Kubernetes', numberFrom(2), 200)
  .addOption(new Option('--only <faults...>', 'strike with these alone').choices(Object.keys(faults)))
  .option('--no-fence', 'run the replicas without the fence')
  .option('--no-tenure-list', "leave the fence's admission policy as its only check")
  .parse()
  .opts<{
    seed: number;
    minutes: number;
    apiServers: number;
    sites: number;
    only?: string[];
    fence: boolean;
    tenureList: boolean;
  }>();

const { seed, apiServers } = options;
console.log(`seed ${seed}, ${apiServers} API server${apiServers > 1 ? 's' : ''}`);
putProxiesFirst();
const cluster = await startCluster({
  apiServers,
  history: true,
  controllerManager: ['garbagecollector'],
  onProgress: console.log,
});
try {
  const report = await runChaos(cluster, { ...options, say: console.log });
  const { offences, refused } = report;
  const writes = Object.entries(report.writes).map(([resource, count]) => `${count} ${resource}`);
  for (const offence of offences) console.log(`OFFENCE: ${offence}`);
  console.log(
    `${report.struck.length} faults, ${report.moves} shard moves, ${report.remade} owners deleted and made again`,
  );
  console.log(`writes accepted: ${writes.join(', ')}; ${report.calls} calls to the outside service`);
  console.log(
    `${refused.list + refused.policy + refused.starting} stale writes refused by the fence: ${refused.list} by the ` +
      `tenure list, ${refused.policy} by the policy, ${refused.starting} by a server that had not loaded its roles`,
  );
  const { transitions, timers, events, steps } = report.charts;
  console.log(`charts: ${transitions} transitions, ${timers} by timers and ${events} by events; ${steps} steps begun`);
  const { created, updated, deleted, faults: failed } = report.things;
  console.log(
    `outside things: ${created} made, ${updated} updates, ${deleted} deleted; ${failed} calls were refused or lost their reply`,
  );
  if (apiServers > 1) console.log(`a healthy replica met the loss of one API server ${report.exposures} times`);
  for (const overload of report.overloads) console.log(`OVERLOAD: ${overload}`);
  console.log(`seed ${seed}: ${offences.length} offences`);
  if (offences.length || report.overloads.length) keepEvidence(`chaos-${seed}`, report.evidence);
  process.exitCode = offences.length ? 1 : 0;
} finally {
  await cluster.stop();
}
