/** The file that `troupe capture` writes. It is one document, so that `kubectl apply` cannot put it in a cluster. */
import { Scalar, stringify } from 'yaml';
import { z } from 'zod';
import { issuesOf } from '../../api/issues.js';
import { own } from '../../api/shapes/shape.js';
import type { KubeObject } from '../../api/types.js';
import type { ReadRef } from '../../bus/protocol.js';
import { kindId } from '../../kube/cache/cache.js';
import { keyOf } from '../../kube/objects/paths.js';

export const CAPTURE = { apiVersion: 'troupe.dev/v1', kind: 'Capture' } as const;

const HEADING = `# From \`troupe capture\`, for runOnce and \`troupe check\`. The values of Secrets are stand-ins.\n`;

const typed = { apiVersion: z.string(), kind: z.string() };

const objectSchema = z
  .looseObject({
    ...typed,
    metadata: z.looseObject({
      name: z.string(),
      resourceVersion: z.string().optional(),
      generation: z.int().optional(),
    }),
  })
  .transform((it) => it as unknown as KubeObject);

/** One object if it has a `name`, else a list. */
const readSchema = z.strictObject({
  ...typed,
  namespace: z.string().optional(),
  name: z.string().optional(),
  selector: z.string().optional(),
});

const gapSchema = z.strictObject({
  /** In words, with the reason. */
  what: z.string(),
  /** The read that has no answer. */
  read: readSchema.optional(),
  /** It stands for reads that the replica did not list, which may have been of anything. */
  unlisted: z.literal(true).optional(),
  /** The option of `runOnce` that has to make up for it, whatever the run reads. */
  needs: z.enum(['objects', 'clusters', 'things']).optional(),
});

const captureSchema = z.strictObject({
  apiVersion: z.literal(CAPTURE.apiVersion, `this release reads only ${CAPTURE.apiVersion}`),
  kind: z.literal(CAPTURE.kind),
  controller: z.string(),
  time: z.iso.datetime({ offset: true }),
  /** For people. */
  actor: z.object({ state: z.string(), reason: z.string(), message: z.string() }),
  notCaptured: z
    .array(gapSchema)
    .nullable()
    .transform((it) => it ?? []),
  object: objectSchema,
  objects: z.array(objectSchema),
  kinds: z.array(z.strictObject({ ...typed, plural: z.string(), namespaced: z.boolean() })),
  /** Those whose whole answer is in `objects`. They come last, so that a file which is cut short claims no absence. */
  reads: z.array(readSchema),
});

export type Read = z.output<typeof readSchema>;
export type Gap = z.output<typeof gapSchema>;
export type Capture = z.output<typeof captureSchema>;

export function isCapture(document: unknown): boolean {
  return own(document, 'kind') === CAPTURE.kind && String(own(document, 'apiVersion')).startsWith('troupe.dev/');
}

export function parseCapture(document: unknown): Capture {
  const { data, error } = captureSchema.safeParse(document);
  if (error) throw new Error(`the capture is incomplete or damaged: ${issuesOf(error)}`);
  return data;
}

export function formatCapture(capture: Capture): string {
  // As a block, a text of only white space would lose some of it, or not parse.
  const quoted = (_: unknown, it: unknown): unknown =>
    typeof it === 'string' && !it.trim() ? Object.assign(new Scalar(it), { type: Scalar.QUOTE_DOUBLE }) : it;
  // Written as YAML 1.1, a key `<<` would be left plain, and merge maps when it is read.
  return HEADING + stringify(capture, quoted, { compat: 'yaml-1.1', aliasDuplicateObjects: false, lineWidth: 0 });
}

/** What a read in Kubernetes asks for, with what the controller's declaration adds to it. */
export function askedBy({ apiVersion, kind, namespace, name, selector, watch }: ReadRef): Read {
  const terms = [watch?.selector, selector].filter(Boolean).join();
  return { apiVersion: apiVersion!, kind, namespace, name: name ?? watch?.name, selector: terms || undefined };
}

/** Whether the answer to `wide` holds the answer to `narrow`. */
export function covers(wide: Read, narrow: Read): boolean {
  const parts = ['namespace', 'name', 'selector'] as const;
  return kindId(wide) === kindId(narrow) && parts.every((part) => !wide[part] || wide[part] === narrow[part]);
}

export function readOfObject({ apiVersion, kind, metadata: { namespace, name } }: KubeObject): Read {
  return { apiVersion, kind, namespace, name };
}

export const idOf = (object: KubeObject): string => `${kindId(object)} ${keyOf(object.metadata)}`;
