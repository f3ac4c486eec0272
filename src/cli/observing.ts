/** What the commands that look at a group through NATS have in common. */
import { once } from 'node:events';
import { Argument, type Command, InvalidArgumentError } from 'commander';
import { messageOf, UsageError } from '../api/errors.js';
import { Observer } from '../bus/observer.js';
import type { ActorAddress, ActorFilter, ReplicaInfo } from '../bus/protocol.js';
import { parseFilter } from '../inspector/filters.js';
import { parsePath } from '../inspector/summary.js';
import { addNatsFlags, dnsLabel, groupFlag, type NatsFlags, natsFrom, outputOption } from './flags.js';
import { plain } from './terminal.js';

export interface ObserverFlags extends NatsFlags {
  group: string;
  output?: 'json';
  /** Of the objects that are named. */
  namespace?: string;
}

export function addObserverFlags(command: Command): Command {
  return addNatsFlags(command).addOption(groupFlag()).addOption(outputOption());
}

export const OBJECT_HELP =
  'CONTROLLER/NAMESPACE/NAME, or CONTROLLER/NAME if it is cluster-scoped or -n gives its namespace';

export function addObjectArguments(command: Command): Command {
  return addObserverFlags(command)
    .argument('<object...>', OBJECT_HELP)
    .option('-n, --namespace <name>', 'the namespace of objects that are given as CONTROLLER/NAME', (text) =>
      dnsLabel(text),
    );
}

export function addressesOf(paths: string[], { namespace = '' }: ObserverFlags): ActorAddress[] {
  return paths.map((path) => {
    const address = parsePath(path);
    if (!address) throw new UsageError(`${JSON.stringify(path)} is not CONTROLLER/NAME or CONTROLLER/NAMESPACE/NAME`);
    return path.split('/').length === 2 ? { ...address, namespace } : address;
  });
}

export function filterArgument(): Argument {
  const help =
    'CONTROLLER[/NAMESPACE[/NAME]], where * matches anything and _ is no namespace; CONTROLLER/X also matches a cluster-scoped object named X';
  return new Argument('[filter]', help).default([{}], 'everything').argParser((text): ActorFilter[] => {
    const filters = parseFilter(text);
    if (!filters) throw new InvalidArgumentError('Give CONTROLLER[/NAMESPACE[/NAME]].');
    return filters;
  });
}

/** Connects, does the work and disconnects. A failure names what NATS refused, since a refusal looks like silence. */
export async function observing(flags: ObserverFlags, work: (observer: Observer) => Promise<unknown>): Promise<void> {
  const nats = natsFrom(flags);
  if (!nats) throw new UsageError('this needs NATS: pass --nats URL, or set TROUPE_NATS');
  const observer = await Observer.connect(nats, flags.group);
  let refusal = '';
  observer.bus.on('refused', (reason) => (refusal = ` (NATS said: ${reason})`));
  try {
    await work(observer);
  } catch (cause) {
    throw new Error(plain(messageOf(cause) + refusal), { cause });
  } finally {
    await observer.close();
  }
}

export function warn(message: string): void {
  process.stderr.write(`warning: ${plain(message)}\n`);
}

/** Makes a command of the work for one object. One object's failure does not stop the others. */
export function forEachObject(
  command: Command,
  work: (observer: Observer, address: ActorAddress, flags: ObserverFlags, index: number) => Promise<unknown>,
): void {
  addObjectArguments(command).action((paths: string[], flags: ObserverFlags) => {
    const addresses = addressesOf(paths, flags);
    return observing(flags, async (observer) => {
      const failures: string[] = [];
      for (const [index, address] of addresses.entries())
        await work(observer, address, flags, index).catch((error) => failures.push(messageOf(error)));
      if (failures.length) throw new Error(failures.join('; '));
    });
  });
}

export function noReplicas(group: string): string {
  return `no replica of the group ${group} answers on NATS. Check --group and --nats.`;
}

/** Catches a mistyped name, which would otherwise look like an object that never changes. */
export function assertRunning(controller: string | undefined, replicas: ReplicaInfo[]): void {
  const known = [...new Set(replicas.flatMap(({ controllers }) => controllers))];
  if (!controller || !known.length || known.includes(controller)) return;
  throw new UsageError(`no replica runs a controller ${controller}; there are: ${known.join(', ')}`);
}

export function interrupted(): Promise<unknown> {
  return Promise.race(['SIGINT', 'SIGTERM', 'SIGHUP'].map((signal) => once(process, signal)));
}
