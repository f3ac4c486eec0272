import { type Command, InvalidArgumentError } from 'commander';
import ms from 'ms';
import { messageOf, UsageError } from '../../api/errors.js';
import { formatSelector } from '../../kube/objects/selector.js';
import { join as joinCluster, type JoinOptions } from '../../runtime/clusters/joining.js';
import { operatorOf } from '../../runtime/operator.js';
import { optionsFrom } from '../../runtime/option-flags.js';
import { addInstallationFlags } from '../controllers.js';
import { flag, list, longDuration } from '../flags.js';
import { accountFlag, addMemberFlags, type MemberFlags, withClients } from '../member-flags.js';
import { plain, print } from '../terminal.js';

type Labels = JoinOptions['labels'];
type Flags = MemberFlags & Omit<JoinOptions, 'name' | 'labels'> & { label?: Labels };

function labels(text: string, earlier: Labels = {}): Labels {
  const pairs = list(text).map((it) => (/^[^=]+-$/.test(it) ? [it.slice(0, -1), undefined] : it.split('=')));
  if (pairs.some((pair) => pair.length !== 2))
    throw new InvalidArgumentError('Give key=value, such as region=eu, or key- to remove one.');
  try {
    formatSelector({ matchLabels: Object.fromEntries(pairs.map(([key, value = '']) => [key!, value])) });
  } catch (error) {
    throw new InvalidArgumentError(`${messageOf(error)}.`);
  }
  return { ...earlier, ...(Object.fromEntries(pairs) as Labels) };
}

function lifetime(text: string): number {
  const value = longDuration(text);
  if (!(value >= ms('10m') && value <= ms('10y'))) throw new InvalidArgumentError('Give a duration from 10m to 10y.');
  return value;
}

function address(text: string): string {
  if (!URL.canParse(text)) throw new InvalidArgumentError('Give an address such as https://host:6443.');
  return text;
}

export default async function join(command: Command, args: string[]): Promise<void> {
  addMemberFlags(command)
    .addOption(
      flag(
        '--label <key=value>',
        'a label by which controllers select the cluster; may be repeated, and key- removes one; default: none',
      ).argParser(labels),
    )
    .addOption(
      flag(
        '--member-server <url>',
        'the https address at which the replicas reach the member cluster; default: the server in its kubeconfig',
      ).argParser(address),
    )
    .addOption(
      flag(
        '--token-lifetime <duration>',
        'how long each token for the member cluster lasts, from 10m to 10y; replicas renew it after half of that; default: 30d',
      ).argParser(lifetime),
    )
    .addOption(accountFlag());
  const controllers = await addInstallationFlags(command, args);
  command.action((name: string, { label = {}, watchNamespaces = [], ...flags }: Flags) =>
    withClients(flags, async (home, member) => {
      if (!member) throw new UsageError('say which cluster joins, with --member-kubeconfig or --member-context');
      const operator = operatorOf(controllers, optionsFrom(command, controllers, { runs: false }));
      print(plain(await joinCluster(home, member, operator, { ...flags, name, labels: label, watchNamespaces })));
    }),
  );
}
