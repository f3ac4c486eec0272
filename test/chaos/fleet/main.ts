import { randomInt } from 'node:crypto';
import { Command, Option } from 'commander';
import { startCluster } from 'kube-troupe/testing';
import { numberFrom } from '../../support/flags.js';
import { keepEvidence } from '../evidence.js';
import { putProxiesFirst } from '../priority.js';
import { faultNames } from './faults.js';
import { runFleetChaos } from './run.js';

const options = new Command('npm run chaos:clusters --')
  .description('Runs three replicas through faults at home and in two member clusters.')
  .option('--seed <number>', 'fixes the order, victims and length of the faults', numberFrom(0), randomInt(1e6))
  .option('--minutes <number>', 'how long; every fault strikes at least once', numberFrom(0, false), 5)
  .addOption(new Option('--only <faults...>', 'strike with these alone').choices(faultNames))
  .parse()
  .opts<{ seed: number; minutes: number; only?: string[] }>();

console.log(`seed ${options.seed}`);
putProxiesFirst();
const [home, ...members] = await Promise.all([0, 1, 2].map(() => startCluster()));
try {
  const { offences, struck, moves, refused, promoted, rolledBack, evidence } = await runFleetChaos(home, members, {
    ...options,
    say: console.log,
  });
  for (const offence of offences) console.log(`OFFENCE: ${offence}`);
  console.log(
    `${struck.length} faults, ${struck.filter((it) => it.startsWith('member')).length} of them in members; ${moves} shard moves`,
  );
  console.log(`${refused} stale writes refused by members; ${promoted} rollouts promoted, ${rolledBack} rolled back`);
  console.log(`seed ${options.seed}: ${offences.length} offences`);
  if (offences.length) keepEvidence(`chaos-clusters-${options.seed}`, evidence);
  process.exitCode = offences.length ? 1 : 0;
} finally {
  await Promise.all([home, ...members].map((it) => it.stop()));
}
