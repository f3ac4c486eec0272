import { readFile, writeFile } from 'node:fs/promises';
import { text } from 'node:stream/consumers';
import type { Command } from 'commander';
import { messageOf, UsageError } from '../../api/errors.js';
import { type Crd, crdsIn, moduleFor } from '../crd-types.js';
import { list } from '../flags.js';

interface Flags {
  output?: string;
  kind?: string[];
  crdVersion?: string;
}

async function read(file: string): Promise<Crd[]> {
  const source = file === '-' ? 'standard input' : file;
  const yaml = await (file === '-' ? text(process.stdin) : readFile(file, 'utf8')).catch((cause: unknown) => {
    throw new UsageError(`cannot read ${source}: ${messageOf(cause)}`, { cause });
  });
  if (yaml.includes('\0')) throw new UsageError(`${source} is not UTF-8 text; if it is UTF-16, save it as UTF-8`);
  return crdsIn(yaml, source);
}

export default function types(command: Command): void {
  command
    .argument('<files...>', 'YAML or JSON with CRDs in it, or - for standard input')
    .option('-o, --output <file>', 'write the module here (default: standard output)')
    .option('--kind <list>', 'write only these kinds (default: all)', list)
    .option('--crd-version <name>', 'the version to write the type of, such as v1beta1 (default: the stored one)')
    .action(async (files: string[], { output, kind: wanted, crdVersion }: Flags) => {
      const all = (await Promise.all(files.map(read))).flat();
      const kinds = all.map(({ names }) => names.kind);
      const unknown = wanted?.find((kind) => !kinds.includes(kind));
      if (unknown) throw new UsageError(`--kind: there is no ${unknown}, only ${kinds.join(', ')}`);
      const chosen = all.filter(({ names }) => wanted?.includes(names.kind) ?? true);
      const module = await moduleFor(chosen, crdVersion);
      if (output) await writeFile(output, module);
      else process.stdout.write(module);
    });
}
