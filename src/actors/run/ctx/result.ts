/** What the value that `sync`, `finalize` or a step returned says of its work. */
import type { Wait } from '../../../api/context.js';
import { messageOf } from '../../../api/errors.js';
import type { Verdict } from '../../../machines/pace.js';
import { isMap } from '../../../api/shapes/shape.js';
import { SYNCED, waits } from '../../verdict.js';

function mistaken(reason: string, message: string): Verdict {
  return { type: 'stalled', reason, message };
}

/** `made` has the waits of this call. A step's result is its output, which may have any fields. */
export function resultVerdict(result: unknown, made: readonly Wait[], step: string | undefined): Verdict {
  if (result instanceof Error) throw result;
  const fields = isMap(result) ? result : {};
  if ('reason' in fields && (step ? 'prune' : 'message') in fields) return { ...waits(result as Wait), isCustom: true };
  if (made[0]) {
    const { reason, message } = waits(made[0]);
    return mistaken(
      'WaitNotReturned',
      `ctx.wait does nothing unless it is returned, and this one was not: ${reason}: ${message}`,
    );
  }
  const key = step ? undefined : ['requeue', 'requeueAfter'].find((it) => it in fields);
  if (!key) return SYNCED;
  return mistaken(
    'InvalidResult',
    `the code returned { ${key}: ${messageOf(fields[key])} }; call ctx.requeueAfter(ms), or return ctx.wait(…)`,
  );
}
