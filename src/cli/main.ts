#!/usr/bin/env node
import { constants } from 'node:os';
import { Command } from 'commander';
import { messageOf } from '../api/errors.js';
import { version } from '../telemetry/version.js';
import { closingHelp } from './help.js';

/** Each is a file in `commands/`, loaded only when it is asked for, because some take a second to import. */
const summaries: Record<string, string> = {
  run: 'run one replica',
  manifests: 'print what a cluster needs: CRDs, RBAC and the fence',
  join: 'register a member cluster, and install the RBAC and the fence there',
  leave: 'undo a join; children stay',
  migrate: "rewrite stored objects in their CRD's storage version",
  dev: 'start a local cluster with three replicas',
  check: 'find the bugs in a controller, from samples of its objects',
  capture: 'save an object and what its last run read, for runOnce and check',
  init: 'make a project for a controller of your own',
  types: "write a typed kind for someone else's CRD",
  status: 'show replicas, shards, counts and what is stuck',
  watch: "print objects' present states, and then each change",
  history: 'show what happened to an object, or to all of a controller',
  describe: 'show what a controller is doing with an object, and why',
  poke: 'make a controller sync an object now',
  send: "send an event to an object's chart",
  wait: 'wait until an object or its chart reaches a state',
  inspect: 'serve the dashboard and feed the Stately inspector',
  machines: 'export the statecharts',
  resolve: 'show the environment and credentials that KEDA triggers would get',
};

interface CommandModule {
  /** Adds arguments, flags and the action. `args` is what follows the command's name. */
  default(command: Command, args: string[]): void | Promise<void>;
}

const program = new Command('troupe').description('A Kubernetes controller runtime').version(version);
const [first, ...args] = process.argv.slice(2);
const asked = first === 'help' ? args[0] : first;

// The first process of a container ignores a signal that it has no handler for, as while a command is loading.
for (const signal of process.pid === 1 ? (['SIGTERM', 'SIGINT'] as const) : []) {
  process.on(signal, () => process.listenerCount(signal) === 1 && process.exit(128 + constants.signals[signal]));
}

// `troupe watch | head` is not a failure.
process.stdout.on('error', (error: NodeJS.ErrnoException) => process.exit(error.code === 'EPIPE' ? 0 : 1));

try {
  for (const [name, summary] of Object.entries(summaries)) {
    const command = program.command(name).description(summary).showHelpAfterError(`(see troupe ${name} --help)`);
    command.addHelpText('after', () => closingHelp(name));
    if (name === asked) await ((await import(`./commands/${name}.js`)) as CommandModule).default(command, args);
  }
  await program.parseAsync();
} catch (error) {
  process.stderr.write(`error: ${messageOf(error)}\n`, () => process.exit(1));
}
