/** `npm run test:check`: whether the checker finds each planted mistake, and raises no false alarm. docs/performance.md has the method. */
import { Command } from 'commander';
import { check, CheckFailed, startCluster } from 'kube-troupe/testing';
import { numberFrom } from '../support/flags.js';
import { filesOf, MISTAKES } from './mistakes.js';
import { SHIPPED } from './shipped.js';

const list = (text) => text.split(',');
const { parts, only, seeds, first, lanes, verbose } = new Command('npm run test:check --')
  .option('--parts <names>', 'with commas', list, ['wrong', 'mended', 'shipped'])
  .option('--only <names>', 'of mistakes, laws or controllers', list)
  .option('--seeds <count>', 'for each controller that must pass', numberFrom(1), 20)
  .option('--first <seed>', 'of those', numberFrom(0), 1)
  .option('--lanes <count>', 'checks at once, each on a server of its own', numberFrom(1), 2)
  .option('--verbose', 'print every report')
  .parse()
  .opts();

const isChosen = ({ name, law }) => !only || only.includes(name) || only.includes(law);
const mistakes = MISTAKES.filter(isChosen);
const passing = [
  ...mistakes.map((it) => ({ part: 'mended', name: it.name, options: filesOf(it, false) })),
  ...SHIPPED.filter(isChosen).map(({ name, ...options }) => ({ part: 'shipped', name, options })),
];
const jobs = [
  ...mistakes.map((it) => ({ ...it, part: 'wrong', options: filesOf(it, true) })),
  // A scenario that several seeds share is played once.
  ...passing.map((it) => ({ ...it, options: { ...it.options, seed: first, seeds } })),
].filter(({ part }) => parts.includes(part));

const results = [];
async function run(job, cluster) {
  const { report, error } = await check({ ...job.options, cluster: job.needsOwnServer ? undefined : cluster }).then(
    (report) => ({ report }),
    (error) => ({ report: error instanceof CheckFailed ? error.report : undefined, error }),
  );
  const laws = report?.findings.map(({ law }) => law);
  const isRight = job.part === 'wrong' ? laws?.length > 0 : laws?.length === 0;
  const said = !report ? 'could not check' : laws.join(', ') || 'passes';
  results.push({ ...job, isRight, isItsLaw: laws?.includes(job.law) });
  console.log(
    `${isRight ? 'right' : 'WRONG'}  ${job.part} ${job.name}: ${said}`,
    report ? `(${report.plays.inMemory} plays, ${report.seconds} s)` : '',
  );
  if (verbose || !isRight) console.log(error?.message ?? report.unreached.join('\n'), '\n');
}

await Promise.all(
  Array.from({ length: lanes }, async () => {
    const cluster = await startCluster({ record: false });
    for (let job; (job = jobs.shift());) await run(job, cluster);
    await cluster.stop();
  }),
);

const [wrong, others] = [true, false].map((it) => results.filter(({ part }) => (part === 'wrong') === it));
const missed = wrong.filter(({ isRight }) => !isRight).map(({ name }) => name);
const alarms = others.filter(({ isRight }) => !isRight).length;
console.log(
  `${wrong.length - missed.length} of ${wrong.length} mistakes found, ${wrong.filter((it) => it.isItsLaw).length} by the law that they are filed under`,
);
if (missed.length) console.log(`missed: ${missed.join(', ')}`);
console.log(`${alarms} false alarms among ${others.length} controllers, each on ${seeds} seeds`);
process.exitCode = Number(alarms > 0 || missed.length > wrong.length / 10);
