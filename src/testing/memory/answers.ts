/** Replies, with the codes, reasons and causes by which clients tell a real server's apart. */
import { STATUS_CODES } from 'node:http';
import type { KubeObject } from '../../api/types.js';
import type { Cause } from './validation.js';

export interface Answer {
  code: number;
  body: object;
}

export function ok(body: object): Answer {
  return { code: 200, body };
}

export function refusal(
  code: number,
  message = `refused with ${code}`,
  more: { reason?: string; causes?: (Partial<Cause> & { reason?: string })[] } = {},
): Answer {
  const { reason = code === 422 ? 'Invalid' : STATUS_CODES[code]?.replaceAll(' ', ''), causes } = more;
  return { code, body: { kind: 'Status', code, message, reason, details: { causes } } };
}

export function invalid({ kind, metadata }: KubeObject, causes: Cause[]): Answer {
  const faults = causes.map(({ field, message }) => `${field}: ${message}`).join(', ');
  return refusal(422, `${kind} "${metadata.name}" is invalid: ${faults}`, { causes });
}
