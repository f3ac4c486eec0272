import { fileURLToPath } from 'node:url';
import { type Law, LAWS } from '../../api/checks.js';
import { UsageError } from '../../api/errors.js';
import { keyCheck } from '../../api/known-keys.js';
import type { Cluster } from '../cluster/cluster.js';
import { startCluster } from '../cluster/start.js';
import { type CheckReport, type Finding, reportLines, type Summary } from './report.js';
import { lawOf, type Scenario } from './scenarios/scenario.js';
import type { Halt } from './thread/parent.js';
import type { Job, Message } from './thread/protocol.js';
import { RealServer } from './thread/real-server.js';

type Paths = string | URL | readonly (string | URL)[];

/**
 * What `check` takes: the files and flags of `troupe check`.
 *
 * @example
 * ```ts
 * const options: CheckOptions = { controllers: 'src/controller.ts', samples: 'sample.yaml', minutes: 5 };
 * await check(options);
 * ```
 * @category Finding bugs
 */
export interface CheckOptions {
  /** The paths of the modules to check, or names of built-in controllers. */
  controllers: Paths;
  /**
   * YAML or JSON files with at least one object of each controller's kind, and whatever those objects read. A file from
   * `troupe capture` will do. A file may have 20 MB, and all files together 200 objects.
   */
  samples: Paths;
  /** The values of each controller's own `options`, by its name, as for `startReplica`. */
  options?: Record<string, Record<string, unknown>>;
  /**
   * The modules of an earlier version. Each scenario is then also played with that version making the object, and the
   * present one doing the rest.
   */
  from?: Paths;
  /** Chooses the values and the scenarios. The same seed repeats a search. It is a whole number from 0. Default: 1. */
  seed?: number;
  /** Goes on with the next seeds for so many minutes, or until something is found. Default: one seed only. */
  minutes?: number;
  /**
   * The `scenario` of a finding. Only that is played, on a real API server. `troupe check --write-test` saves a test
   * that passes it.
   */
  replay?: Scenario;
  /** The version of the real API server, such as `1.30`. Default: as for `startCluster`. */
  kubernetes?: string;
  /** Is called with a line of text as the check goes on. */
  onProgress?(message: string): void;
  /** @internal The same for a number of seeds. */
  seeds?: number;
  /** @internal Further files and the controllers' flags, as on the command line. */
  args?: readonly string[];
  /** @internal Used in place of a new one, and left running. No other check may be using it. */
  cluster?: Cluster;
}

/**
 * What `check` throws if a law is broken. Its message is the whole report as text, and its `report` is what
 * `troupe check --json` prints.
 *
 * @example
 * ```ts
 * await check({ controllers: 'src/controller.ts', samples: 'sample.yaml' }).catch((error: unknown) => {
 *   if (error instanceof CheckFailed) console.log(error.report.findings.map(({ law }) => law));
 *   throw error;
 * });
 * ```
 * @category Finding bugs
 */
export class CheckFailed extends Error {
  override name = 'CheckFailed';

  constructor(
    /** The report as data, with its `findings`. */
    readonly report: CheckReport,
  ) {
    super(reportLines(report).join('\n'));
  }
}

const checkOptions = keyCheck<CheckOptions>({
  controllers: true,
  samples: true,
  options: true,
  from: true,
  seed: true,
  minutes: true,
  replay: true,
  kubernetes: true,
  onProgress: true,
  seeds: true,
  args: true,
  cluster: true,
});

const pathsOf = (paths: Paths = []): string[] =>
  [paths].flat().map((it) => (it instanceof URL ? fileURLToPath(it) : it));

function findingOf({ scenario, story, how }: Halt): Finding {
  const law: Law = lawOf(scenario);
  return {
    law,
    means: LAWS[law],
    controller: scenario.controller,
    steps: story,
    problem: `the code ${how}`,
    differences: [],
    cause:
      'A loop waits for something to change, but reads give the same answer throughout a run. Return ctx.wait(…) in its place. On a replica, this stops every other object.',
    scenario,
  };
}

/** @internal Also gives the files and the options, as the thread has made them out. */
export async function runCheck(
  given: CheckOptions,
): Promise<{ report: CheckReport } & Pick<Job, 'samples' | 'options'>> {
  checkOptions(given, 'check');
  const { seed = 1, seeds = 1, minutes = 0, replay, kubernetes, onProgress } = given;
  if (!Number.isSafeInteger(seed) || seed < 0 || seed >= 2 ** 31)
    throw new UsageError(`the seed must be a whole number from 0 to ${2 ** 31 - 1}`);
  if (!(minutes >= 0 && minutes < Infinity)) throw new UsageError('minutes must be a number from 0');
  if (!pathsOf(given.controllers).length) throw new UsageError('there is no controller to check; name its module');
  const began = performance.now();
  // Most programs that import the test kit check nothing, and these load esbuild.
  const [{ bundle }, { runThread }] = await Promise.all([import('./project/bundle.js'), import('./thread/parent.js')]);
  const [present, earlier] = await Promise.all([
    bundle(pathsOf(given.controllers)),
    given.from ? bundle(pathsOf(given.from)) : undefined,
  ]);
  const job: Job = {
    present,
    earlier,
    samples: pathsOf(given.samples),
    options: given.options ?? {},
    args: [...(given.args ?? [])],
    seed,
    seeds,
    minutes,
    replay,
  };
  const findings: Finding[] = [];
  let [{ samples, options }, plays] = [job, 0];
  let cluster: Promise<Cluster> | undefined;
  let server: Promise<RealServer> | undefined;
  const start = (): Promise<Cluster> => (cluster ??= startCluster({ kubernetes, record: false, onProgress }));
  const needs = {
    realServer: (manifests: object[]) =>
      (server ??= (async () => RealServer.install(given.cluster ?? (await start()), manifests))()),
    onMessage(message: Message): void {
      if (message.type === 'loaded') ({ samples, options } = message);
      if (message.type === 'finding') findings.push(message.finding);
      if (message.type === 'progress')
        onProgress?.(`${message.text}; ${(plays = message.plays)} played, ${findings.length} found`);
    },
  };
  const summaryOf = async (halt: Halt): Promise<Summary> => {
    const seen = replay ? halt : await runThread({ ...job, replay: halt.scenario }, needs);
    if (!('how' in seen))
      throw new UsageError(`the code ${halt.how} in memory, but not on a real server, after: ${halt.story.join('; ')}`);
    const scenarios = Object.fromEntries(Object.keys(LAWS).map((law) => [law, 0])) as Summary['scenarios'];
    const unreached = ['the search ended there'];
    return {
      findings: [...findings, findingOf(seen)],
      scenarios,
      plays: { inMemory: plays, onRealServer: 1 },
      seeds: 1,
      waivers: [],
      unreached,
    };
  };
  try {
    const result = await runThread(job, needs);
    const summary = 'how' in result ? await summaryOf(result) : result;
    return {
      report: { ...summary, seed, seconds: Math.round((performance.now() - began) / 100) / 10 },
      samples,
      options,
    };
  } finally {
    await server?.then((it) => it.close()).catch(() => undefined);
    await cluster?.then((it) => it.stop()).catch(() => undefined);
  }
}

/**
 * Looks for bugs in controllers, as `troupe check` does. From samples of their objects it makes some hundreds of
 * scenarios, with edits, crashes and deletions, and plays them on an API server in memory. It reports only what then
 * fails on a real API server too, which it starts itself.
 *
 * It returns the report if every law holds. It throws a `CheckFailed` if one is broken, and another error if it could
 * not check.
 *
 * @example
 * ```ts
 * test('the controller keeps the laws', async () => {
 *   await check({ controllers: 'src/controller.ts', samples: 'sample.yaml' });
 * });
 * ```
 * @category Finding bugs
 */
export async function check(options: CheckOptions): Promise<CheckReport> {
  const { report } = await runCheck(options);
  if (report.findings.length) throw new CheckFailed(report);
  return report;
}
