import { type Command, Option } from 'commander';
import { stringify } from 'yaml';
import type { TargetOptions } from '../../kube/config/target.js';
import { checkCrds } from '../../runtime/installation/crd-check.js';
import { type ManifestOptions, manifestsFor, memberManifestsFor } from '../../runtime/installation/manifests.js';
import { operatorOf } from '../../runtime/operator.js';
import { optionsFrom } from '../../runtime/option-flags.js';
import { withClient } from '../client.js';
import { addInstallationFlags } from '../controllers.js';
import { contextFlag, flag, kubeconfigFlag } from '../flags.js';
import { accountFlag } from '../member-flags.js';

type Flags = ManifestOptions & TargetOptions & { check?: boolean; member?: boolean; memberAccount?: string };

export default async function manifests(command: Command, args: string[]): Promise<void> {
  command
    .addOption(flag('--no-crds', "leave the controllers' CRDs out, where the originals are installed"))
    .addOption(new Option('--check', "first ask the API server, in a dry run, whether it takes the CRDs' rules"))
    .addOption(new Option('--member', 'print what a member cluster needs, which "troupe join" would apply'))
    .addOption(accountFlag())
    .addOption(kubeconfigFlag())
    .addOption(contextFlag());
  const controllers = await addInstallationFlags(command, args);
  command.action(async ({ watchNamespaces = [], ...flags }: Flags) => {
    const operator = operatorOf(controllers, optionsFrom(command, controllers, { runs: false }));
    const objects = (flags.member ? memberManifestsFor : manifestsFor)(operator, { ...flags, watchNamespaces });
    if (flags.check) await withClient(flags, (client) => checkCrds(client, objects));
    // kubectl reads YAML 1.1, in which `no` and `on` are booleans unless quoted.
    const documents = objects.map((object) =>
      stringify(object, { version: '1.1', aliasDuplicateObjects: false, lineWidth: 0 }),
    );
    process.stdout.write(documents.join('---\n'));
  });
}
