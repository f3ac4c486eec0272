/** The thread in which the user's code runs. It has a simulated clock, reaches nothing outside, and can be ended. */
import { parentPort, receiveMessageOnPort, workerData } from 'node:worker_threads';
import { Command } from 'commander';
import { isUsageError, messageOf, UsageError } from '../../../api/errors.js';
import { keyCheck } from '../../../api/known-keys.js';
import type { Definition } from '../../../runtime/operator.js';
import { addOptionFlags, optionsFrom } from '../../../runtime/option-flags.js';
import type { Answer } from '../../memory/answers.js';
import { Clock } from '../../simulation/clock.js';
import { Judge } from '../laws/judge.js';
import { Player } from '../play/player.js';
import type { Bundle } from '../project/bundle.js';
import { Program } from '../project/program.js';
import { type Loaded, type Options, projectOf } from '../project/project.js';
import type { Summary } from '../report.js';
import type { Scenario } from '../scenarios/scenario.js';
import { Search } from '../search/search.js';
import type { Relay } from '../testbed/mirror.js';
import type { Message, WorkerData } from './protocol.js';
import { forbidOutsideCalls, type OutsideCall, refusalOf } from './sandbox.js';

const { job, answers, bell } = workerData as WorkerData;
const tell = (message: Message): void => parentPort!.postMessage(message);
const players: Player[] = [];
let earlyCall: OutsideCall | undefined;

const relay: Relay = (request, isAdmin) => {
  Atomics.store(bell, 0, 0);
  tell({ type: 'request', request, isAdmin });
  // The call that follows the last answer may come only now.
  while (!Atomics.load(bell, 0)) Atomics.wait(bell, 0, 0);
  return receiveMessageOnPort(answers)!.message as Answer;
};

async function load(bundle: Bundle): Promise<Loaded> {
  const program = new Program(bundle);
  const definitions = await program.start().catch((cause: unknown) => {
    const at = program.lineOf(cause);
    if (!earlyCall) throw new UsageError(`cannot load ${at ?? 'the controllers'}: ${messageOf(cause)}`, { cause });
  });
  if (earlyCall) throw refusalOf(earlyCall, program.lineOf(earlyCall));
  if (!definitions?.length)
    throw new UsageError('no module exports a controller; export the result of defineController');
  return { program, definitions };
}

/** Only the controllers know which flags they have, and so which of the arguments are files. */
function parseArgs(definitions: Definition[]): { options: Options; files: string[] } {
  keyCheck(Object.fromEntries(definitions.map(({ name }) => [name, true as const])))(
    job.options,
    'the options of check, by controller',
  );
  const command = new Command()
    .argument('[files...]')
    .helpOption(false)
    .configureOutput({ writeErr: () => undefined });
  addOptionFlags(command, definitions);
  command.exitOverride(({ message }) => {
    throw new UsageError(message.replace(/^error: /, ''));
  });
  command.parse(job.args, { from: 'user' });
  const flagged = definitions.filter(({ name }) => !job.options[name]);
  return { options: { ...optionsFrom(command, flagged), ...job.options }, files: command.args };
}

async function work(): Promise<Summary> {
  const today = Date.now();
  const ends = process.uptime() + job.minutes * 60;
  const clock = new Clock();
  const present = await load(job.present);
  const { options, files } = parseArgs(present.definitions);
  const samples = [...job.samples, ...files];
  if (!samples.length)
    throw new UsageError("give a file with a sample: an object of the controller's kind, and whatever that reads");
  const project = projectOf(present, job.earlier && (await load(job.earlier)), options, samples);
  tell({ type: 'loaded', manifests: project.manifests, samples, options });
  const noise = new Set<string>();
  const onStep = (scenario: Scenario, story: string[]): void => tell({ type: 'step', scenario, story });
  players.push(...[undefined, relay].map((it) => new Player({ project, clock, today, relay: it, onStep })));
  const [memory, real] = players.map((it) => new Judge(it, project.operator.blueprints, noise)) as [Judge, Judge];
  const search = new Search({
    project,
    memory,
    real,
    seed: job.seed,
    mayGoOn: (done) => done < job.seeds || process.uptime() < ends,
    onProgress: (text) => tell({ type: 'progress', text, plays: memory.player.plays + real.player.plays }),
    onFinding: (finding) => tell({ type: 'finding', finding }),
  });
  return job.replay ? search.replay(job.replay) : search.run();
}

forbidOutsideCalls((call) => {
  earlyCall ??= call;
  for (const player of players) player.onOutsideCall(call);
});
for (const event of ['uncaughtException', 'unhandledRejection'])
  process.on(event, (error) => players.forEach((player) => player.onUncaught(error)));

try {
  tell({ type: 'done', summary: await work() });
} catch (error) {
  tell({
    type: 'refused',
    message: isUsageError(error) ? error.message : `the check itself has failed: ${(error as Error).stack}`,
  });
}
