import { ZodNever } from 'zod';
import type { Kind } from '../../api/kind.js';
import { suggestion } from '../../api/known-keys.js';
import { OVERFLOW_FIELD } from '../../api/resources/versions.js';

const IN_EVERY_STATUS = ['conditions', 'observedGeneration', OVERFLOW_FIELD];

/** The API server would drop a field that the CRD lacks, and report success. Someone else's CRD may have more fields. */
export function checkStatusFields({ kind, custom }: Kind, fields: object | undefined): void {
  if (!custom?.install) return;
  const { shape, catchall } = custom.status.def;
  if (catchall && !(catchall instanceof ZodNever)) return;
  for (const [key, value] of Object.entries(fields ?? {})) {
    if (Object.hasOwn(shape, key) || IN_EVERY_STATUS.includes(key) || (value ?? null) === null) continue;
    const advice = suggestion(key, Object.keys(shape));
    throw new TypeError(`ctx.setStatus: the status of a ${kind} has no field ${JSON.stringify(key)}; ${advice}`);
  }
}
