import { existsSync } from 'node:fs';
import { basename, dirname, relative } from 'node:path';
import { type Command, InvalidArgumentError, Option } from 'commander';
import { messageOf, UsageError } from '../../api/errors.js';
import { followStatus } from '../../bus/follow.js';
import { Observer } from '../../bus/observer.js';
import { quoted } from '../../inspector/chart-words.js';
import { startDashboard } from '../../inspector/dashboard.js';
import { CLI } from '../../testing/cluster/replica.js';
import { type Cluster, findProgram, startCluster } from '../../testing/index.js';
import { onPath } from '../../testing/processes/programs.js';
import { builtInNames } from '../controllers.js';
import { DevReplicas, say, titleOf } from '../dev/replicas.js';
import { CANARY, FLEET, samplesFor, startRollout } from '../dev/samples.js';
import { watchSources } from '../dev/sources.js';
import { groupFlag, list, portOption, statelyUrlOption } from '../flags.js';
import { interrupted } from '../observing.js';
import { plain, print, styled, table, transitionLine } from '../terminal.js';

interface DevFlags {
  controllers?: string[];
  group: string;
  replicas: number;
  clusters?: number;
  port: number;
  statelyUrl: URL;
  logLevel?: string;
}

function smallCount(text: string): number {
  if (!/^[1-9]$/.test(text)) throw new InvalidArgumentError('Give a number from 1 to 9.');
  return Number(text);
}

async function instructions(cluster: Cluster, group: string, ideas: [string, string][]): Promise<string[]> {
  const troupe = CLI.includes('node_modules') ? 'npx troupe' : `node ${quoted(relative('.', CLI))}`;
  // The rest works without kubectl.
  const kubectl = onPath('kubectl') ? undefined : await findProgram('kubectl', say).catch(() => undefined);
  const variables = [`KUBECONFIG=${quoted(cluster.kubeconfig)}`, `TROUPE_NATS=${cluster.natsUrl}`];
  if (group !== 'troupe') variables.push(`TROUPE_GROUP=${group}`);
  if (kubectl) variables.push(`PATH="$PATH":${quoted(dirname(kubectl))}`);
  const commands = ideas.flatMap(([comment, line]) => [
    styled('dim', `  # ${comment}`),
    `  ${line.replace(/^troupe/, () => troupe)}`,
  ]);
  return ['In another terminal:', `  export ${variables.join(' ')}`, ...commands];
}

/** Resolves when all is up. What must be stopped goes into `stops` as it starts. */
async function start(args: string[], flags: DevFlags, stops: (() => unknown)[]): Promise<void> {
  const { clusters = 0, controllers = clusters ? [FLEET] : [...builtInNames, CANARY], group } = flags;
  const modules = (flags.controllers ?? []).filter((name) => !builtInNames.includes(name));
  const unknown = modules.find((path) => !existsSync(path));
  if (unknown) throw new UsageError(`${unknown} is neither a file nor one of: ${builtInNames.join(', ')}`);

  const cluster = await startCluster({ controllerManager: true, record: false, history: true, onProgress: say });
  stops.push(() => cluster.stop());
  const members = await Promise.all(
    Array.from({ length: clusters }, async (_, index) => {
      const member = await startCluster({ controllerManager: true, record: false });
      stops.push(() => member.stop());
      return { member, name: `member-${index + 1}`, env: index + 1 < clusters ? 'staging' : 'production' };
    }),
  );
  const join = (): Promise<unknown> =>
    Promise.all(members.map(({ name, member, env }) => cluster.join(name, member, { group, labels: { env } })));
  const observer = await Observer.connect({ servers: cluster.natsUrl }, group);
  const dashboard = await startDashboard(observer, {
    port: flags.port,
    stately: { url: flags.statelyUrl, filters: [{}] },
  });
  const fleet = new DevReplicas(cluster, { controllers, group, args }, flags.replicas, join, flags.logLevel);
  stops.push(() => fleet.stop());

  const rollOut = (): Promise<boolean> =>
    fleet.rollOut().then(
      () => true,
      (error: Error & { stderr?: string }) => {
        const text = (error.stderr || messageOf(error)).trim().replace(/^error: /, '');
        if (!modules.length) throw new Error(text, { cause: error });
        print(...text.split('\n').map((line) => styled('red', plain(line))));
        say(`not loaded${fleet.replicas.length ? '; the last good version still runs' : ''}. Save to try again.`);
        return false;
      },
    );
  const { yaml, ideas } = samplesFor(controllers);
  let sampled: Promise<unknown> | undefined;
  // Once only, so that a reload does not undo what the user has changed.
  const applySamples = (): Promise<unknown> => (sampled ??= cluster.apply(yaml));
  let reloads: Promise<unknown> = Promise.resolve();
  let due = false;
  const reload = async (): Promise<void> => {
    due = false;
    say('reloading');
    if (!(await rollOut())) return;
    await applySamples().catch((error: unknown) => say(`could not apply the samples: ${messageOf(error)}`));
    say('reloaded');
  };
  stops.push(
    watchSources(modules, () => {
      if (!due) reloads = reloads.then(reload);
      due = true;
    }),
  );

  say(
    `installing ${controllers.map((name) => ([CANARY, FLEET].includes(name) ? basename(name, '.ts') : name)).join(', ')}, and starting ${flags.replicas} ${flags.replicas > 1 ? 'replicas' : 'replica'}`,
  );
  const running = await rollOut();
  const pids = fleet.replicas.map(({ pid }) => pid);
  ideas.unshift(['replicas, shards and what is stuck', 'troupe status']);
  if (pids.length > 1) ideas.push(['its shards move at once', `kill -9 ${pids[0]}`]);
  const facts = [
    ['Dashboard', dashboard.url],
    ['Kubeconfig', cluster.kubeconfig],
    ...members.map(({ name, member, env }) => [
      'Member',
      `${name} (env=${env}), with the kubeconfig ${member.kubeconfig}`,
    ]),
    ['NATS', cluster.natsUrl],
    ...fleet.replicas.map((replica) => ['Replica', titleOf(replica)]),
  ];
  const last = `${modules.length ? 'Saving a module reloads it. ' : ''}Ctrl-C stops everything and deletes the cluster.`;
  print('', ...table(facts), '', ...(await instructions(cluster, group, ideas)), '', last, '');

  await followStatus(observer, undefined, (status) => status.state !== 'released' && print(transitionLine(status)))
    .ready;
  if (running) await applySamples();
  if (running && controllers.includes(CANARY)) await startRollout(cluster);
}

export default function dev(command: Command): void {
  command
    .argument('[options...]', "after --: the controllers' own option flags")
    .option(
      '--controllers <list>',
      'built-in names, or paths of modules, which reload on save (default: all built in, and the canary example; with --clusters, the fleet example)',
      list,
    )
    .addOption(groupFlag())
    .option('--replicas <number>', 'how many replicas to run, from 1 to 9', smallCount, 3)
    .option(
      '--clusters <number>',
      'how many member clusters to start and join, from 1 to 9; the last has the label env=production, the others env=staging; default: none',
      smallCount,
    )
    .addOption(portOption("the dashboard's port on 127.0.0.1").default(0, 'any free one'))
    .addOption(statelyUrlOption())
    .addOption(
      new Option('--log-level <level>', "show the replicas' logs from this level up").choices([
        'debug',
        'info',
        'warn',
        'error',
      ]),
    )
    .action(async (args: string[], flags: DevFlags) => {
      const stops: (() => unknown)[] = [];
      // npm passes on the Ctrl-C that the terminal has already sent here, and the second must not cut the first short.
      process.on('SIGINT', () => {});
      const ended = interrupted();
      try {
        await Promise.race([ended, start(args, flags, stops).then(() => ended)]);
        say('stopping');
      } finally {
        for (const stop of stops.reverse()) await stop();
      }
      // Whatever was still starting is killed by its guard.
      process.exit(0);
    });
}
