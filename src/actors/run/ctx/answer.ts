import type { ReadContext } from '../../../api/context.js';
import { messageOf } from '../../../api/errors.js';
import type { KubeObject } from '../../../api/types.js';
import { Refusal } from '../../../bus/requests.js';
import type { Blueprint } from '../../definition/blueprint.js';
import type { Origin } from '../../definition/origin.js';
import type { RunReader } from '../../ports.js';
import { readContext } from './read-context.js';
import { Scope } from './scope.js';

const TIMEOUT_MS = 10_000;

export interface Question {
  blueprint: Blueprint;
  setup: unknown;
  object: KubeObject;
  /** The name of a handler in the controller's `answer`. */
  message: string;
  input: unknown;
}

type Handler = (object: KubeObject, input: unknown, ctx: ReadContext) => unknown;

/** Calls a controller's `answer` handler. Whatever goes wrong in it is thrown as a `Refusal`. */
export async function answer(question: Question, reader: RunReader, origin: Origin): Promise<unknown> {
  const { blueprint, setup, message, input } = question;
  const handler = (blueprint.spec.answer as Record<string, Handler>)[message]!;
  const scope = new Scope(origin);
  const ask = async (): Promise<unknown> => {
    const stored = scope.share(question.object);
    const object = (blueprint.for.custom?.schema.parse(stored) ?? stored) as KubeObject;
    const ctx = readContext({ options: blueprint.options, setup, scope, reader });
    return origin.redactor.value(await handler(object, input, ctx));
  };
  return scope.within(TIMEOUT_MS, 'the answer took too long', ask).catch((error: unknown) => {
    throw new Refusal('Failed', origin.redactor.text(messageOf(error)));
  });
}
