/** The webhooks that keep a write from harming what an object has in another version. */
import { isDeepStrictEqual } from 'node:util';
import type { Kind } from '../../api/kind.js';
import { storedForm } from '../../api/resources/parsed.js';
import type { KubeObject } from '../../api/types.js';
import { faultOf, KEPT_PREFIX, overflowOf } from '../../api/resources/versions.js';
import type { AnyWebhookSpec } from '../../api/webhook.js';
import { converterOf } from '../conversion.js';
import { losesAppliedFields } from './applied.js';
import { isPacked } from './kept.js';

type Guard = Omit<AnyWebhookSpec, 'name' | 'for'>;

/** Nothing is lost without them, so a write in the stored version need not wait for a replica. */
const BEST_EFFORT: Guard = { failurePolicy: 'Ignore', timeout: 5000, systemNamespaces: true };

const specOf = (object: KubeObject): unknown => (object as { spec?: unknown }).spec;
const versionOf = ({ apiVersion }: { apiVersion: string }): string => apiVersion.split('/')[1]!;

export function servedVersions(kind: Kind): string[] {
  const others = Object.entries(kind.custom!.versions).filter(([, { served = true }]) => served);
  return [versionOf(kind), ...others.map(([name]) => name)];
}

function troubleOf(object: KubeObject): string | undefined {
  const fault = faultOf(object);
  if (fault) return `it could not be converted from ${fault}`;
  const [version] = Object.keys(overflowOf(object));
  return (
    version && `the fields that only ${version} has would not fit in the 256 KiB of its annotations; make it smaller`
  );
}

/** The empty spec may be replaced by a real one together with the mark. With either alone, the real one would be lost. */
function standInRefusal(object: KubeObject, old: KubeObject | undefined): string | undefined {
  const fault = old && faultOf(old);
  if (!fault || isDeepStrictEqual(specOf(old), specOf(object)) === Boolean(faultOf(object))) return undefined;
  return `it could not be converted from ${fault}; edit it in ${fault.split(':')[0]}`;
}

/** Gives an object as each served version would show it once it is stored. */
type Views = (object: KubeObject) => KubeObject[];

/** An object that already has the trouble is let through, so that it can be mended in steps, or deleted. */
function refusalOf(viewsOf: Views, object: KubeObject, old: KubeObject | undefined): string | undefined {
  if (faultOf(object) || (old && faultOf(old))) return standInRefusal(object, old);
  const views = viewsOf(object);
  const isLossy = old && losesAppliedFields(object, old);
  const earlier = old && (isLossy || views.some(troubleOf)) ? viewsOf(old) : [];
  const worse = views.find((view, index) => troubleOf(view) && !(earlier[index] && troubleOf(earlier[index])));
  if (worse) return `${versionOf(worse)} could not serve it: ${troubleOf(worse)}`;
  const isStrained = (view: KubeObject): unknown =>
    troubleOf(view) ?? isPacked(versionOf(object), view.metadata.annotations);
  if (!isLossy || ![...views, ...earlier].some(isStrained)) return undefined;
  return 'server-side apply would lose fields of it in conversion; make this change with kubectl edit, patch or replace';
}

/** Refuses a write that would make an object which some served version cannot carry. */
export function carriableGuard(kind: Kind): Guard {
  const convert = converterOf(kind);
  const viewsOf: Views = (object) => {
    const stored = convert(object, kind.apiVersion, () => {});
    return servedVersions(kind).map((version) => convert(stored, `${kind.group}/${version}`, () => {}));
  };
  return {
    ...BEST_EFFORT,
    validate(object, ctx) {
      const old = ctx.old && storedForm(ctx.old);
      if (old?.metadata.deletionTimestamp && isDeepStrictEqual(specOf(old), specOf(storedForm(object)))) return;
      const refusal = refusalOf(viewsOf, storedForm(object), old);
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
