import { randomInt } from 'node:crypto';
import { Command } from 'commander';
import { startCluster } from 'kube-troupe/testing';
import { numberFrom } from '../support/flags.js';
import { runChaos } from './run.js';

const options = new Command('npm run chaos --')
  .description('Runs three replicas through every kind of fault, and judges them by the audit log.')
  .option('--seed <number>', 'fixes the order, victims and length of the faults', numberFrom(0), randomInt(1e6))
  .option('--minutes <number>', 'how long; every fault strikes at least once', numberFrom(0, false), 5)
  .option('--no-fence', 'run the replicas without the fence')
  .parse()
  .opts<{ seed: number; minutes: number; fence: boolean }>();

console.log(`seed ${options.seed}`);
const cluster = await startCluster({ onProgress: console.log });
try {
  const { offences, faults, moves, writes, fenced, errors } = await runChaos(cluster, { ...options, say: console.log });
  for (const { replica = 'a replica', message } of errors) console.log(`${replica} printed: ${message}`);
  for (const offence of offences) console.log(`OFFENCE: ${offence}`);
  console.log(`${faults} faults, ${moves} shard moves, ${writes} writes accepted, ${fenced} refused by the fence`);
  console.log(`seed ${options.seed}: ${offences.length} offences`);
  process.exitCode = offences.length ? 1 : 0;
} finally {
  await cluster.stop();
}
