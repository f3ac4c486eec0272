import { setTimeout as sleep } from 'node:timers/promises';
import { type Command, InvalidArgumentError, Option } from 'commander';
import { messageOf, UsageError } from '../../api/errors.js';
import type { ObjectRef } from '../../api/types.js';
import { EVENT_PREFIX } from '../../chart/events.js';
import { type Outcome, outcomeOf, sendEvent } from '../../chart/send.js';
import { formatDuration } from '../../inspector/summary.js';
import type { KubeClient } from '../../kube/client/client.js';
import type { TargetOptions } from '../../kube/config/target.js';
import { keyOf } from '../../kube/objects/paths.js';
import { type Charted, findCharted } from '../charted.js';
import { withClient } from '../client.js';
import { contextFlag, duration, generationOf, kubeconfigFlag, outputOption } from '../flags.js';
import { plain, print, printJson } from '../terminal.js';

const POLL_MS = 200;

interface SendFlags extends TargetOptions {
  data?: object;
  generation?: number;
  timeout: number;
  output?: 'json';
}

function fieldsOf(text: string): object {
  let fields: unknown;
  try {
    fields = JSON.parse(text.trim());
  } catch (error) {
    throw new InvalidArgumentError(`It is not JSON: ${messageOf(error)}.`);
  }
  if (fields?.constructor !== Object) throw new InvalidArgumentError('Give a JSON object, such as {"by":"ops"}.');
  if ('type' in (fields as object)) throw new InvalidArgumentError('Leave out "type", which is the event argument.');
  return fields as object;
}

function refOf(text: string): ObjectRef {
  const [, namespace, name] = /^(?:([a-z0-9-]+)\/)?([a-z0-9][a-z0-9.-]*)$/.exec(text) ?? [];
  if (!name) throw new UsageError(`${JSON.stringify(text)} is not NAMESPACE/NAME, or NAME for a cluster-scoped object`);
  return { namespace, name };
}

async function deliver(
  client: KubeClient,
  { kind, object }: Charted,
  type: string,
  flags: SendFlags,
): Promise<Outcome> {
  const id = await sendEvent(client, kind, object, { type, fields: flags.data, generation: flags.generation });
  const deadline = performance.now() + flags.timeout;
  let outcome: Outcome = { id, outcome: 'queued' };
  while (outcome.outcome === 'queued' && performance.now() < deadline) {
    await sleep(POLL_MS);
    outcome = await outcomeOf(client, kind, object, id).catch((cause: unknown) => {
      throw new Error(`${type} was sent with the id ${id}, but its outcome is not known: ${messageOf(cause)}`, {
        cause,
      });
    });
  }
  return outcome;
}

export default function send(command: Command): void {
  command
    .argument('<controller>', 'the name of a controller with a chart')
    .argument('<object>', 'NAMESPACE/NAME, or NAME for a cluster-scoped object')
    .argument('<event>', 'one of the events that the controller declares')
    .option('--data <json>', "the event's fields, as a JSON object; default: none", fieldsOf)
    .option(
      '--generation <number>',
      'the metadata.generation that the event is for; default: the present one',
      generationOf,
    )
    .addOption(
      new Option('--timeout <duration>', 'how long to wait for the outcome; 0 only sends')
        .argParser(duration)
        .default(30_000, '30s'),
    )
    .addOption(kubeconfigFlag())
    .addOption(contextFlag())
    .addOption(outputOption())
    .action(async (controller: string, path: string, type: string, flags: SendFlags) => {
      const ref = refOf(path);
      const result = await withClient(flags, async (it) =>
        deliver(it, await findCharted(it, controller, ref), type, flags),
      );
      const subject = `${controller}/${keyOf(ref)}`;
      if (flags.output) printJson(result);
      if (result.outcome === 'dropped') throw new Error(plain(`${subject} dropped ${type}: ${result.why}`));
      if (result.outcome === 'queued' && flags.timeout) {
        const waited = `${subject} has not taken ${type} within ${formatDuration(flags.timeout)}`;
        const stays = `It stays queued: to withdraw it, remove the annotation ${EVENT_PREFIX}${result.id}`;
        throw new Error(plain(`${waited}; the object may be paused or stalled, or no replica runs. ${stays}`));
      }
      const said = result.outcome === 'taken' ? `took ${type}, and entered ${result.state}` : `has ${type} queued`;
      if (!flags.output) print(plain(`${subject} ${said}`));
    });
}
