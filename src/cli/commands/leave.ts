import type { Command } from 'commander';
import type { GroupName } from '../../runtime/clusters/identity.js';
import { leave as leaveCluster } from '../../runtime/clusters/joining.js';
import { addInstallationFlags } from '../controllers.js';
import { addMemberFlags, type MemberFlags, withClients } from '../member-flags.js';
import { plain, print } from '../terminal.js';

export default async function leave(command: Command, args: string[]): Promise<void> {
  // It needs only the group and its namespace, but takes the flags that `join` was given.
  await addInstallationFlags(addMemberFlags(command), args, { optional: true });
  command.action((name: string, flags: MemberFlags & GroupName) =>
    withClients(flags, async (home, member) => print(plain(await leaveCluster(home, member, name, flags)))),
  );
}
