/** The reasons and errors that blame the code, whichever law is being tested. */
import type { ObjectActor } from '../../../actors/object/actor.js';
import { messageOf } from '../../../api/errors.js';
import { titleOfActor, withoutCluster } from '../state/state.js';
import type { Violation } from './violation.js';

const ENDLESS = 'Something that the controller writes differs from run to run, or undoes what another run wrote.';
const SEE_MESSAGE = 'The message is that of Troupe itself, and says what to change in the code.';

/** Troupe's reasons that blame the code, and that no user of the operator could do anything about. */
const MISTAKES: Record<string, Pick<Violation, 'law' | 'cause'>> = {
  Contested: { cause: ENDLESS },
  MessageLoop: { cause: 'Each message causes another. Send one only when something has changed.' },
  Timeout: {
    cause: 'The code awaits something that never comes. Return ctx.wait(…): Troupe calls again when a read changes.',
  },
  AlreadyExists: {
    cause: 'ctx.create fails if the object exists, as it does on every second try. Use ctx.apply or ctx.ensure.',
  },
  CreateUnknown: {
    law: 'recovers',
    cause: 'Without `find` or `id` in its driver, a person must look in the service whenever a create is cut short.',
  },
  UnnamedChildren: {
    cause: 'A child that is no longer wanted stays, unless sync calls ctx.prune(). An early return needs ctx.wait(…).',
  },
  ...Object.fromEntries(
    ['SpecNotTaken', 'UnknownState', 'ChartError', 'InvalidContext', 'Loop'].map((it) => [
      it,
      { law: 'progresses', cause: SEE_MESSAGE },
    ]),
  ),
  ...Object.fromEntries(
    'WaitNotReturned NotAwaited InvalidResult InvalidStatus StatusIgnored TwoContents UndeclaredChild NotWatched FilterFailed IndexFailed'
      .split(' ')
      .map((it) => [it, { cause: SEE_MESSAGE }]),
  ),
};

/** JavaScript and Troupe throw these at a programmer. A plain `Error` is the author's own word. */
const PROGRAMMING_ERRORS = /^(Type|Range|Reference|Syntax|URI|Usage|Zod)Error$/;

function isProgrammingError(error: unknown): error is Error {
  return error instanceof Error && PROGRAMMING_ERRORS.test(error.name);
}

export function violationOfThrow(thrown: unknown, where: string, at: string | undefined): Violation {
  const error = thrown instanceof Error ? thrown : new Error(messageOf(thrown));
  const cause = /undefined|null|iterable/.test(error.message)
    ? 'The code takes for granted something that can be absent: an optional field, an item of an empty list, a status that is not there yet, or an object that was read.'
    : 'The code takes for granted a form that the schema does not demand. Narrow the schema, or throw a TerminalError that names the field.';
  return { problem: `${where} ${error.name}: ${error.message}`, cause, at, key: at ?? error.message };
}

/** `thrown` is what the actor's code threw last. */
export function mistakeOf(
  actor: ObjectActor,
  thrown: unknown,
  lineOf: (error: unknown) => string | undefined,
): Violation | undefined {
  const { state, context } = actor;
  if (state === 'ready') return undefined;
  const title = titleOfActor(actor);
  const isCurrent =
    thrown !== undefined && withoutCluster(context.message).startsWith(withoutCluster(messageOf(thrown)).slice(0, 20));
  const at = isCurrent ? lineOf(thrown) : undefined;
  if (isCurrent && isProgrammingError(thrown))
    return violationOfThrow(thrown, `${title} fails again and again with`, at);
  const reason = /^the chart took \d+ transitions/.test(context.message)
    ? 'Loop'
    : context.reason.replace('RunStillGoing', 'Timeout');
  if (!Object.hasOwn(MISTAKES, reason)) return undefined;
  return { ...MISTAKES[reason]!, problem: `${title} says ${context.reason}: ${context.message}`, at, key: reason };
}
