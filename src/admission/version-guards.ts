/** The webhooks that keep a write from harming what an object has in another version. */
import { isDeepStrictEqual } from 'node:util';
import type { Kind } from '../api/kind.js';
import { storedForm } from '../api/parsed.js';
import type { KubeObject } from '../api/types.js';
import { faultOf, KEPT_PREFIX, overflowOf } from '../api/versions.js';
import type { AnyWebhookSpec } from '../api/webhook.js';
import { type Converter, converterOf } from './conversion.js';

type Guard = Omit<AnyWebhookSpec, 'name' | 'for'>;

/** Nothing is lost without them, so a write in the stored version need not wait for a replica. */
const BEST_EFFORT: Guard = { failurePolicy: 'Ignore', timeout: 5000, systemNamespaces: true };

const specOf = (object: KubeObject): unknown => (object as { spec?: unknown }).spec;

export function servedVersions({ apiVersion, custom }: Kind): string[] {
  const others = Object.entries(custom!.versions).filter(([, { served = true }]) => served);
  return [apiVersion.split('/')[1]!, ...others.map(([name]) => name)];
}

function troubleOf(object: KubeObject): string | undefined {
  const fault = faultOf(object);
  if (fault) return `it could not be converted from ${fault}`;
  const [version] = Object.keys(overflowOf(object));
  return (
    version && `the fields that only ${version} has would not fit in the 256 KiB of its annotations; make it smaller`
  );
}

/** An object that already has the trouble is let through, so that it can be mended in steps, or deleted. */
function refusalOf(
  kind: Kind,
  convert: Converter,
  object: KubeObject,
  old: KubeObject | undefined,
): string | undefined {
  const fault = faultOf(object);
  if (fault) {
    const isEdit = old && !isDeepStrictEqual(specOf(old), specOf(object));
    return isEdit ? `it could not be converted from ${fault}; edit it in ${fault.split(':')[0]}` : undefined;
  }
  for (const version of servedVersions(kind)) {
    const troubleThere = (it: KubeObject): string | undefined =>
      troubleOf(convert(it, `${kind.group}/${version}`, () => {}));
    const trouble = troubleThere(object);
    if (trouble && !(old && troubleThere(old))) return `${version} could not serve it: ${trouble}`;
  }
  return undefined;
}

/** Refuses a write that would make an object which some served version cannot carry. */
export function carriableGuard(kind: Kind): Guard {
  const convert = converterOf(kind);
  return {
    ...BEST_EFFORT,
    validate(object, ctx) {
      const old = ctx.old && storedForm(ctx.old);
      if (old?.metadata.deletionTimestamp && isDeepStrictEqual(specOf(old), specOf(storedForm(object)))) return;
      const refusal = refusalOf(kind, convert, storedForm(object), old);
      if (refusal) ctx.deny(refusal, { field: 'spec' });
    },
  };
}

const hasKept = (root: string): string =>
  `has(${root}.metadata.annotations) && ${root}.metadata.annotations.exists(name, name.startsWith('${KEPT_PREFIX}'))`;

/** A client that replaces an object does not know of the kept fields, and so does not mean to remove them. */
export const keepingGuard: Guard = {
  ...BEST_EFFORT,
  operations: ['UPDATE'],
  matchConditions: { 'drops-kept-fields': `(${hasKept('oldObject')}) && !(${hasKept('object')})` },
  mutate(object, ctx) {
    if (faultOf(ctx.old!)) return;
    const kept = Object.entries(ctx.old!.metadata.annotations ?? {}).filter(([name]) => name.startsWith(KEPT_PREFIX));
    object.metadata.annotations = { ...Object.fromEntries(kept), ...object.metadata.annotations };
  },
};
