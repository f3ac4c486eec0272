import { randomUUID } from 'node:crypto';
import { link, rename, rm, writeFile } from 'node:fs/promises';
import type { Command } from 'commander';
import { messageOf, UsageError } from '../../api/errors.js';
import { pathOf } from '../../inspector/summary.js';
import type { TargetOptions } from '../../kube/config/target.js';
import { formatCapture } from '../../testing/capture/format.js';
import { takeCapture } from '../../testing/capture/take.js';
import { MAX_BYTES } from '../../testing/yaml.js';
import { withClient } from '../client.js';
import { addNatsFlags, contextFlag, dnsLabel, groupFlag, kubeconfigFlag } from '../flags.js';
import { addressesOf, OBJECT_HELP, type ObserverFlags, observing } from '../observing.js';
import { plain, print } from '../terminal.js';

interface Flags extends Omit<ObserverFlags, 'output'>, TargetOptions {
  output: string;
  force?: boolean;
}

/** The file appears whole or not at all. Unlike a rename, a link fails if the name is taken. */
async function save(file: string, text: string, force: boolean | undefined): Promise<void> {
  const draft = `${file}.${randomUUID()}.tmp`;
  try {
    if (Buffer.byteLength(text) > MAX_BYTES) throw new Error(`a replay reads at most ${MAX_BYTES / 1e6} MB`);
    await writeFile(draft, text, { flush: true });
    await (force ? rename : link)(draft, file);
  } catch (cause) {
    const isTaken = (cause as NodeJS.ErrnoException).code === 'EEXIST';
    const why = isTaken ? 'it exists; name a new file, or pass --force' : messageOf(cause).replace(draft, file);
    throw new UsageError(`cannot write ${file}: ${why}`, { cause });
  } finally {
    await rm(draft, { force: true }).catch(() => undefined);
  }
}

async function run(path: string, { output, force, ...flags }: Flags): Promise<void> {
  const address = addressesOf([path], flags)[0]!;
  if (output === '-') throw new UsageError('--output takes the name of a file');
  const target = { kubeconfig: flags.kubeconfig, context: flags.context };
  await observing(flags, async (observer) => {
    const capture = await withClient(target, async (client) => takeCapture(client, await observer.describe(address)));
    await save(output, formatCapture(capture), force);
    const { objects, actor, notCaptured } = capture;
    const others = `${objects.length} other ${objects.length === 1 ? 'object' : 'objects'}`;
    const saved = `Saved ${pathOf(address)} (${actor.state}) and ${others} in ${output}.`;
    print(...[saved, 'Not captured:', ...notCaptured.map(({ what }) => `  - ${what}`)].map(plain));
  });
}

export default function capture(command: Command): void {
  addNatsFlags(command)
    .argument('<object>', OBJECT_HELP)
    .requiredOption('-o, --output <file>', 'required: the YAML file to write')
    .option('--force', 'replace that file if it exists')
    .option('-n, --namespace <name>', 'the namespace of an object that is given as CONTROLLER/NAME', (text) =>
      dnsLabel(text),
    )
    .addOption(groupFlag())
    .addOption(kubeconfigFlag())
    .addOption(contextFlag())
    .action(run);
}
