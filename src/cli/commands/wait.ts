import { setTimeout as sleep } from 'node:timers/promises';
import { type Command, InvalidArgumentError, Option } from 'commander';
import { UsageError } from '../../api/errors.js';
import { followStatus } from '../../bus/follow.js';
import type { Observer } from '../../bus/observer.js';
import type { ActorAddress, StatusMessage } from '../../bus/protocol.js';
import { LIVE_STATES } from '../../bus/states.js';
import { Refusal } from '../../bus/requests.js';
import { isIn } from '../../chart/states.js';
import { formatDuration, formatReason, pathOf } from '../../inspector/summary.js';
import { duration, generationOf } from '../flags.js';
import {
  addObjectArguments,
  addressesOf,
  assertRunning,
  noReplicas,
  type ObserverFlags,
  observing,
} from '../observing.js';
import { plain, print, printJson } from '../terminal.js';

interface WaitFlags extends ObserverFlags {
  for: string;
  timeout: number;
  generation?: number;
}

/** No message says that an actor never existed, so its shard's holder is asked. */
async function isAbsent(observer: Observer, address: ActorAddress): Promise<boolean> {
  const failure = await observer.describe(address, 0).catch((error: unknown) => error);
  return failure instanceof Refusal && failure.code === 'NotFound';
}

const IN_CHART = 'chart=';
const STATES = [...LIVE_STATES, 'gone', 'delete'];

function stateOf(text: string): string {
  if (STATES.includes(text) || (text.startsWith(IN_CHART) && text !== IN_CHART)) return text;
  throw new InvalidArgumentError(`Allowed choices are ${STATES.join(', ')} and ${IN_CHART}STATE.`);
}

function isAt({ state, previous, step, reason }: StatusMessage, wanted: string): boolean {
  if (!wanted.startsWith(IN_CHART)) return state === wanted;
  // As a run begins, the message has the new generation, and the chart has yet to hear of it.
  const beginning = state === 'syncing' && previous !== state;
  const isForOldSpec = beginning || reason === 'SpecNotTaken';
  return step !== undefined && !isForOldSpec && isIn(step, wanted.slice(IN_CHART.length));
}

async function waitFor(observer: Observer, address: ActorAddress, flags: WaitFlags): Promise<void> {
  const deadline = performance.now() + flags.timeout;
  const wanted = flags.for === 'delete' ? 'gone' : flags.for;
  const goal = wanted.replace(IN_CHART, 'in ');
  const matched = new AbortController();
  let last: StatusMessage | undefined;
  const following = followStatus(observer, address, (status) => {
    if (matched.signal.aborted) return;
    last = status;
    if (isAt(status, wanted) && (status.generation ?? Infinity) >= (flags.generation ?? 0)) matched.abort();
  });

  try {
    while (!matched.signal.aborted) {
      const { replicas } = await observer.snapshot({ actors: false });
      assertRunning(address.controller, replicas);
      await following.ready;
      if (matched.signal.aborted) break;
      if (wanted === 'gone' && replicas.length && (await isAbsent(observer, address))) break;
      const left = deadline - performance.now();
      if (left <= 0) {
        const state = last?.step ? `${last.state} in ${last.step}` : last?.state;
        const seen = last && `it is ${state} at generation ${last.generation ?? 'none'} ${formatReason(last)}`;
        const why = seen ?? (replicas.length ? 'it has no actor' : noReplicas(flags.group));
        throw new Error(`${pathOf(address)} was not ${goal} within ${formatDuration(flags.timeout)}: ${why.trim()}`);
      }
      await sleep(Math.min(left, 2000), undefined, { signal: matched.signal }).catch(() => {});
    }
  } finally {
    following.stop();
  }
  if (flags.output) printJson(matched.signal.aborted ? last : { ...address, state: wanted });
  else print(plain(`${pathOf(address)} is ${goal}`));
}

export default function wait(command: Command): void {
  addObjectArguments(command)
    .addOption(
      new Option(
        '--for <state>',
        `one of ${STATES.join(', ')} (which means gone), or ${IN_CHART}STATE for that state of the object's chart or one inside it`,
      )
        .argParser(stateOf)
        .default('ready'),
    )
    .addOption(
      new Option('--timeout <duration>', 'how long to wait; 0 looks once').argParser(duration).default(30_000, '30s'),
    )
    .option(
      '--generation <number>',
      'a state from before this metadata.generation does not count; it takes one object',
      generationOf,
    )
    .action((paths: string[], flags: WaitFlags) => {
      const addresses = addressesOf(paths, flags);
      if (flags.generation !== undefined && addresses.length > 1) throw new UsageError('--generation takes one object');
      return observing(flags, async (observer) => {
        observer.bus.setMaxListeners(0);
        const results = await Promise.allSettled(addresses.map((address) => waitFor(observer, address, flags)));
        const failures = results.filter((result) => result.status === 'rejected').map(({ reason }) => reason as Error);
        if (failures.length) throw new AggregateError(failures);
      });
    });
}
