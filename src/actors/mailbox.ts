/** Answers the requests that reach an actor over NATS. */
import type { ReadContext } from '../api/context.js';
import { messageOf } from '../api/errors.js';
import type { KubeObject } from '../api/types.js';
import type { ActorRequest } from '../bus/protocol.js';
import { issuesOf, Refusal } from '../bus/requests.js';
import { keyOf } from '../kube/paths.js';
import { Redactor } from '../telemetry/redact.js';
import type { ObjectActor } from './actor.js';
import { readContext } from './context.js';
import { describe } from './describe.js';
import { Reads } from './reads.js';
import { Scope } from './scope.js';
import type { Supervisor } from './supervisor.js';

const MAX_INBOX = 100;
const ANSWER_TIMEOUT_MS = 10_000;

type Handler = (object: KubeObject, input: unknown, ctx: ReadContext) => unknown;

async function answer({ supervisor, key, ref }: ObjectActor, handler: Handler, input: unknown): Promise<unknown> {
  const watcher = { touched: (): void => undefined };
  const redactor = new Redactor([ref.name, ref.namespace]);
  const reads = new Reads(supervisor, watcher, ref, redactor);
  const log = supervisor.log.child({ object: key }, (value) => redactor.value(value));
  const scope = new Scope();
  let timer: NodeJS.Timeout | undefined;
  try {
    const cached = reads.handOut(supervisor.cached(key)!);
    const object = (supervisor.blueprint.for.custom?.schema.parse(cached) ?? cached) as KubeObject;
    const late = new Promise(
      (_, reject) => (timer = setTimeout(reject, ANSWER_TIMEOUT_MS, 'the answer took too long')),
    );
    return redactor.value(
      await Promise.race([handler(object, input, readContext({ supervisor, scope, reads, redactor, log })), late]),
    );
  } catch (error) {
    throw new Refusal('Failed', redactor.text(messageOf(error)));
  } finally {
    clearTimeout(timer);
    scope.revoke();
    reads.close();
    for (const topic of reads.topics.keys()) topic.unwatch(watcher);
  }
}

async function findActor(supervisor: Supervisor, { namespace, name, type }: ActorRequest): Promise<ObjectActor> {
  const { for: kind, name: controller } = supervisor.blueprint;
  const key = keyOf({ name, namespace: kind.namespaced ? namespace : undefined });
  const check = (): void => {
    if (!supervisor.holds(key)) throw new Refusal('Unavailable', 'its shard is changing hands');
  };
  check();
  // A sender may have made the object a moment ago, ahead of this replica's watch.
  if (!supervisor.cached(key) && (type === 'send' || type === 'ask'))
    await supervisor.view.find(namespace)?.refresh(key);
  check();
  const actor = supervisor.actorFor(key);
  if (!actor) throw new Refusal('NotFound', `${controller} has no actor for ${kind.kind} ${key}`);
  return actor;
}

export async function deliver(supervisor: Supervisor, request: ActorRequest): Promise<unknown> {
  const { type, message = '' } = request;
  if (type === 'describe') return describe(await findActor(supervisor, request));
  if (type === 'poke') return (await findActor(supervisor, request)).wake({ type: 'poke' });

  const { messages = {}, answer: handlers = {}, name } = supervisor.blueprint.spec;
  const table: Record<string, unknown> = type === 'ask' ? handlers : messages;
  if (!Object.hasOwn(table, message))
    throw new Refusal('Invalid', `${name} takes no ${type} of ${JSON.stringify(message)}`);
  const parsed = messages[message]!.input.safeParse(request.input);
  if (parsed.error) throw new Refusal('Invalid', `not a valid ${message} message: ${issuesOf(parsed.error)}`);
  const actor = await findActor(supervisor, request);
  if (!actor.uid) throw new Refusal('NotFound', `${actor.key} is gone`);
  if (type === 'ask') return answer(actor, table[message] as Handler, parsed.data);
  if ((actor.inbox ??= []).length >= MAX_INBOX)
    throw new Refusal('Unavailable', `its inbox is full, at ${MAX_INBOX} messages`);
  actor.inbox.push({ type: message, input: parsed.data });
  return actor.wake({ type: 'message' });
}
