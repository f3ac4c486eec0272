import { writeFile } from 'node:fs/promises';
import { existsSync } from 'node:fs';
import { type Command, InvalidArgumentError, Option } from 'commander';
import { messageOf, UsageError } from '../../api/errors.js';
import { formatJson } from '../../kube/objects/json.js';
import { flag, list } from '../../runtime/flag.js';
import { runCheck } from '../../testing/check/check.js';
import { reportLines, testFileFor } from '../../testing/check/report.js';
import { plain, print, printJson } from '../terminal.js';

interface Flags {
  controllers: string[];
  from?: string[];
  seed: number;
  minutes?: number;
  kubernetes?: string;
  json?: boolean;
  writeTest?: string;
}

const BROKEN = 1;
const COULD_NOT_CHECK = 2;

function amount(text: string): number {
  if (/^\d+(\.\d+)?$/.test(text)) return Number(text);
  throw new InvalidArgumentError('Give a number.');
}

/** One line that is rewritten on a terminal, and elsewhere a line every few seconds. */
function progress(): { show(text: string): void; clear(): void } {
  const { stderr } = process;
  let shownAt = -Infinity;
  const clear = (): void => void (stderr.isTTY && stderr.write('\r\x1b[K'));
  const show = (text: string): void => {
    if (performance.now() - shownAt < (stderr.isTTY ? 100 : 3000)) return;
    shownAt = performance.now();
    clear();
    stderr.write(stderr.isTTY ? plain(text).slice(0, (stderr.columns || 80) - 1) : `${plain(text)}\n`);
  };
  return { show, clear };
}

async function run(args: string[], { json, writeTest, ...flags }: Flags): Promise<number> {
  if (writeTest && existsSync(writeTest)) throw new UsageError(`--write-test: ${writeTest} exists; name a new file`);
  const { show, clear } = progress();
  const { report, samples, options } = await runCheck({ ...flags, samples: [], args, onProgress: show }).finally(clear);
  const { controllers, from } = flags;
  if (json) printJson(JSON.parse(formatJson(report)));
  else print(...reportLines(report).map(plain));
  if (!report.findings.length) return 0;
  if (writeTest) {
    await writeFile(
      writeTest,
      testFileFor(report.findings, { controllers, samples, options, from, seed: report.seed }),
      { flag: 'wx' },
    );
    process.stderr.write(`Wrote ${plain(writeTest)}. It fails until the code is mended.\n`);
  }
  return BROKEN;
}

export default function check(command: Command): void {
  command
    .argument(
      '<files...>',
      "YAML or JSON with objects of each controller's kind, and whatever those read; at most 20 MB a file, and 200 objects in all",
    )
    .addOption(
      flag('--controllers <list>', 'required: paths of modules, or names of built-in controllers')
        .argParser(list)
        .makeOptionMandatory(),
    )
    .option(
      '--from <list>',
      'the modules of an earlier version; each scenario then also starts under that, and upgrades on the way',
      list,
    )
    .addOption(
      new Option(
        '--seed <number>',
        'a whole number that chooses the values and scenarios; the same one repeats a search',
      )
        .argParser(amount)
        .default(1),
    )
    .option(
      '--minutes <number>',
      'go on with the next seeds for so long, or until something is found; default: one seed only',
      amount,
    )
    .option(
      '--kubernetes <version>',
      'the version of the real API server, such as 1.30; default: TROUPE_KUBERNETES_VERSION, else what is on PATH, else 1.34',
    )
    .option('--json', 'print the report as JSON')
    .option(
      '--write-test <file>',
      'save a test for node --test that plays only the failing steps; the file must be new',
    )
    // Only the thread that loads the controllers knows their flags.
    .allowUnknownOption()
    .exitOverride(({ exitCode }) => process.exit(exitCode && COULD_NOT_CHECK))
    .action(async (args: string[], flags: Flags) => {
      process.exitCode = await run(args, flags).catch((error: unknown) => {
        if (flags.json) printJson({ error: messageOf(error) });
        process.stderr.write(`error: ${messageOf(error).split('\n').map(plain).join('\n')}\n`);
        return COULD_NOT_CHECK;
      });
    });
}
