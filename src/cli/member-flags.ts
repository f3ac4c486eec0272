/** What `troupe join` and `troupe leave` share. */
import type { Command, Option } from 'commander';
import type { KubeClient } from '../kube/client/client.js';
import type { TargetOptions } from '../kube/config/target.js';
import { withClient } from './client.js';
import { contextFlag, dnsLabel, flag, kubeconfigFlag } from './flags.js';

export interface MemberFlags extends TargetOptions {
  memberKubeconfig?: string;
  memberContext?: string;
}

export function accountFlag(): Option {
  const about = "the group's ServiceAccount in a member cluster; default: <group>-member";
  return flag('--member-account <name>', about).argParser((text) => dnsLabel(text, 54));
}

export function addMemberFlags(command: Command): Command {
  return command
    .argument('<name>', 'the name by which controllers know the member cluster', (text) => dnsLabel(text))
    .addOption(flag('--member-kubeconfig <file>', "an administrator's kubeconfig for the member cluster"))
    .addOption(
      flag(
        '--member-context <name>',
        "the member cluster's context, in --member-kubeconfig or else in the usual kubeconfig",
      ),
    )
    .addOption(kubeconfigFlag())
    .addOption(contextFlag());
}

/** `member` is unset unless a flag names one. */
export function withClients(
  { kubeconfig, context, memberKubeconfig, memberContext }: MemberFlags,
  work: (home: KubeClient, member: KubeClient | undefined) => Promise<void>,
): Promise<void> {
  const target = { kubeconfig: memberKubeconfig ?? kubeconfig, context: memberContext };
  return withClient({ kubeconfig, context }, (home) =>
    memberKubeconfig || memberContext ? withClient(target, (member) => work(home, member)) : work(home, undefined),
  );
}
