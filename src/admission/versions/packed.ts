/** A value in an annotation, as Brotli of its JSON in base64. */
import { brotliCompressSync, brotliDecompressSync, constants } from 'node:zlib';
import { formatJson, parseJson } from '../../kube/objects/json.js';

const MAX_UNPACKED_BYTES = 16 * 2 ** 20;

/** Gives nothing for more than would be unpacked. */
export function packed(value: unknown): string | undefined {
  const text = formatJson(value);
  if (Buffer.byteLength(text) > MAX_UNPACKED_BYTES) return undefined;
  return brotliCompressSync(text, { params: { [constants.BROTLI_PARAM_QUALITY]: 4 } }).toString('base64');
}

export function unpacked<T>(text: string): T {
  const bytes = brotliDecompressSync(Buffer.from(text, 'base64'), { maxOutputLength: MAX_UNPACKED_BYTES });
  return parseJson(bytes.toString());
}
