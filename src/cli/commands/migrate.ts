import type { Command } from 'commander';
import { crdNameOf, installedKinds } from '../../admission/hooks.js';
import { messageOf, UsageError } from '../../api/errors.js';
import { KubeClient } from '../../kube/client/client.js';
import type { TargetOptions } from '../../kube/config/target.js';
import { migrate as migrateCrd } from '../../runtime/installation/migration.js';
import { operatorOf } from '../../runtime/operator.js';
import { addInstallationFlags } from '../controllers.js';
import { contextFlag, kubeconfigFlag } from '../flags.js';
import { optionsFrom } from '../../runtime/option-flags.js';
import { plain, print } from '../terminal.js';

export default async function migrate(command: Command, args: string[]): Promise<void> {
  command
    .argument(
      '[crd...]',
      'the CRDs whose objects are rewritten, such as databases.example.com; default: those of --controllers',
    )
    .addOption(kubeconfigFlag())
    .addOption(contextFlag());
  const definitions = await addInstallationFlags(command, args, { optional: true });
  command.action(async (named: string[], flags: TargetOptions) => {
    if (!named.length && !definitions.length) throw new UsageError('name a CRD, or give --controllers');
    const operator = named.length
      ? undefined
      : operatorOf(definitions, optionsFrom(command, definitions, { runs: false }));
    const kinds = operator ? installedKinds(operator.blueprints, operator.admission.hooks) : [];
    const client = await KubeClient.load(flags);
    const failures: string[] = [];
    for (const [name, expected] of [...named.map((it) => [it]), ...kinds.map((it) => [crdNameOf(it), it.apiVersion])]) {
      const say = (line: string): void => print(plain(`${name}: ${line}`));
      await migrateCrd(client, name!, expected, say).catch((error: unknown) =>
        failures.push(`${name}: ${messageOf(error)}`),
      );
    }
    client.close();
    if (failures.length) throw new Error(failures.map(plain).join('\n'));
  });
}
