import { hash } from 'node:crypto';
import { keyCheck } from './known-keys.js';

const DNS_LABEL = /^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$/;
const checkKeys = keyCheck<{ letterFirst: boolean; taken: string[] }>({ letterFirst: true, taken: true });

/**
 * Gives a DNS label that stands for `text`, and that never changes. That is the text itself if it is a legal label, and
 * otherwise its start with a hash. Use it wherever an object's name becomes a label, or the name of a Service or a Job.
 *
 * Pass `letterFirst: true` for a Service, whose name must start with a letter. A name that is listed in `taken` gets
 * the hash too.
 *
 * @example
 * ```ts
 * const serviceName = legalName(metadata.name, { letterFirst: true });
 * ```
 * @category Utilities
 */
export function legalName(text: string, options: { letterFirst?: boolean; taken?: readonly string[] } = {}): string {
  checkKeys(options, 'legalName');
  const first = options.letterFirst ? /^[a-z]/ : /^[a-z0-9]/;
  if (DNS_LABEL.test(text) && first.test(text) && !options.taken?.includes(text)) return text;
  const stem = text.toLowerCase().replace(/[^a-z0-9-]/g, '-');
  return `${(first.test(stem) ? stem : `x${stem}`).slice(0, 54)}-${hash('sha256', text).slice(0, 8)}`;
}

/** @internal As English has it, in lower case. */
export function pluralOf(kind: string): string {
  return `${kind
    .toLowerCase()
    .replace(/(?<=[^aeiou])y$/, 'ie')
    .replace(/([sxz]|[cs]h)$/, '$1e')}s`;
}
