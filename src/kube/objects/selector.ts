import type { ListOptions } from '../../api/context.js';
import { TerminalError, TroupeError } from '../../api/errors.js';
import { checkSelector, type Kind, type Selection } from '../../api/kind.js';
import { keyCheck } from '../../api/known-keys.js';
import type { LabelSelector, Manifest, ObjectRef } from '../../api/types.js';

const VALUE = /^([A-Za-z0-9]([-\w.]{0,61}[A-Za-z0-9])?)?$/;
const KEY = /^([a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?\/)?[A-Za-z0-9]([-\w.]{0,61}[A-Za-z0-9])?$/;

function checked(text: string, pattern: RegExp): string {
  if (typeof text === 'string' && pattern.test(text)) return text;
  throw new TerminalError(`${JSON.stringify(text)} is not a valid label ${pattern === KEY ? 'key' : 'value'}`);
}

function termsOf(selector: LabelSelector | undefined): string[] {
  const terms = Object.entries(selector?.matchLabels ?? {}).map(
    ([key, value]) => `${checked(key, KEY)}=${checked(value, VALUE)}`,
  );
  for (const { key, operator, values = [] } of selector?.matchExpressions ?? []) {
    checked(key, KEY);
    const set = `(${values.map((value) => checked(value, VALUE)).join()})`;
    if (operator === 'In' && values.length) terms.push(`${key} in ${set}`);
    else if (operator === 'NotIn' && values.length) terms.push(`${key} notin ${set}`);
    else if (operator === 'Exists' && !values.length) terms.push(key);
    else if (operator === 'DoesNotExist' && !values.length) terms.push(`!${key}`);
    else {
      throw new TerminalError(
        `the selector's expression for ${key} needs In or NotIn with values, or Exists or DoesNotExist without`,
      );
    }
  }
  return terms;
}

/** The selector as the API server takes it. It throws on an invalid one, which could otherwise mean something else. */
export function formatSelector(selector: LabelSelector | undefined): string {
  return termsOf(selector).sort().join();
}

/** Whether `narrow` has every term of `wide`, and so selects nothing that `wide` does not. */
export function implies(narrow: LabelSelector | undefined, wide: LabelSelector | undefined): boolean {
  const terms = termsOf(narrow).map((term) => term.replace(/ in \(([^,]*)\)$/, '=$1'));
  return termsOf(wide).every((term) => terms.includes(term.replace(/ in \(([^,]*)\)$/, '=$1')));
}

export function allOf(...selectors: (LabelSelector | undefined)[]): LabelSelector {
  const all = selectors.flatMap((it) => [
    ...Object.entries(it?.matchLabels ?? {}).map(([key, value]) => ({ key, operator: 'In', values: [value] })),
    ...(it?.matchExpressions ?? []),
  ]);
  const matchExpressions = [...new Map(all.map((it) => [JSON.stringify(it), it])).values()];
  return matchExpressions.length ? { matchExpressions } : {};
}

/** The first's labels stay labels, by which the cache finds objects. */
function both(first: LabelSelector | undefined, second: LabelSelector | undefined): LabelSelector | undefined {
  if (!first || !second) return first ?? second;
  return { ...first, ...allOf({ matchExpressions: first.matchExpressions }, second) };
}

/** Throws for a place outside the kind's selection, which must not pass for one where nothing is. */
export function checkWithin({ kind, namespaced, selection }: Kind, place: Partial<ObjectRef>): void {
  for (const key of namespaced ? (['namespace', 'name'] as const) : (['name'] as const)) {
    if (!place[key] || !selection[key] || place[key] === selection[key]) continue;
    const message = `cannot see ${kind} objects with the ${key} ${place[key]}: the kind is narrowed to ${selection[key]}`;
    throw new TroupeError(message, { reason: 'NotWatched' });
  }
}

export type Scope = Pick<Selection, 'namespace' | 'name' | 'selector'>;

const checkList = keyCheck<ListOptions>({ namespace: true, selector: true, indexKey: true });

/** What a list asks for: the kind's selection and the list's own options together. */
export function scopeOf(kind: Kind, where: ListOptions): Scope {
  const { namespace, name, selector } = kind.selection;
  checkList(where, `the list of ${kind.plural}`);
  checkSelector(where.selector ?? undefined, `the selector of the list of ${kind.plural}`);
  checkWithin(kind, where);
  return {
    namespace: (kind.namespaced && (where.namespace || namespace)) || undefined,
    name,
    selector: both(where.selector, selector),
  };
}

export function labelOf(labels: Record<string, string> | undefined, key: string): string | undefined {
  return labels && Object.hasOwn(labels, key) ? labels[key] : undefined;
}

export function matches(selector: LabelSelector | undefined, labels: Record<string, string> | undefined): boolean {
  if (!selector) return true;
  for (const key in selector.matchLabels) if (labelOf(labels, key) !== selector.matchLabels[key]) return false;
  return (selector.matchExpressions ?? []).every(({ key, operator, values = [] }) => {
    const value = labelOf(labels, key);
    const found = value !== undefined && (!values.length || values.includes(value));
    return found === (operator === 'In' || operator === 'Exists');
  });
}

/** Whether an object of the kind is within the kind's selection. */
export function isSelected({ selection, namespaced }: Kind, { metadata }: Pick<Manifest, 'metadata'>): boolean {
  const { name = metadata.name, namespace = metadata.namespace, selector } = selection;
  return (
    name === metadata.name && (!namespaced || namespace === metadata.namespace) && matches(selector, metadata.labels)
  );
}

export function nameSelector(name: string | undefined): string | undefined {
  return name && `metadata.name=${name.replace(/[\\,=]/g, '\\$&')}`;
}
