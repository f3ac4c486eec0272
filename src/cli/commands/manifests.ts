import { type Command, Option } from 'commander';
import { stringify } from 'yaml';
import { KubeClient } from '../../kube/client/client.js';
import type { TargetOptions } from '../../kube/config/target.js';
import { checkCrds } from '../../runtime/crd-check.js';
import { type ManifestOptions, manifestsFor } from '../../runtime/manifests.js';
import { operatorOf } from '../../runtime/operator.js';
import { addInstallationFlags } from '../controllers.js';
import { contextFlag, flag, kubeconfigFlag } from '../flags.js';
import { addUnlessTaken, optionsFrom, withoutTaken } from '../option-flags.js';

type Flags = ManifestOptions & TargetOptions & { check?: boolean };

export default async function manifests(command: Command, args: string[]): Promise<void> {
  command.addOption(flag('--no-crds', "leave the controllers' CRDs out, where the originals are installed"));
  const controllers = await addInstallationFlags(command, args);
  const check = new Option('--check', "first ask the API server, in a dry run, whether it takes the CRDs' rules");
  addUnlessTaken(command, [check, kubeconfigFlag(), contextFlag()]);
  command.action(async (given: Flags) => {
    const { watchNamespaces = [], ...flags } = withoutTaken(command, given);
    const operator = operatorOf(controllers, optionsFrom(command, controllers, { runs: false }));
    const objects = manifestsFor(operator, { ...flags, watchNamespaces });
    if (flags.check) {
      const client = await KubeClient.load(flags);
      await checkCrds(client, objects).finally(() => client.close());
    }
    // kubectl reads YAML 1.1, in which `no` and `on` are booleans unless quoted.
    const documents = objects.map((object) =>
      stringify(object, { version: '1.1', aliasDuplicateObjects: false, lineWidth: 0 }),
    );
    process.stdout.write(documents.join('---\n'));
  });
}
