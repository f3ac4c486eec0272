import { TerminalError } from '../api/errors.js';
import type { Kind } from '../api/kind.js';
import type { KubeObject, LabelSelector } from '../api/types.js';

const VALUE = /^([A-Za-z0-9]([-\w.]{0,61}[A-Za-z0-9])?)?$/;
const KEY = /^([a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?\/)?[A-Za-z0-9]([-\w.]{0,61}[A-Za-z0-9])?$/;

function checked(text: string, pattern: RegExp): string {
  if (pattern.test(text)) return text;
  throw new TerminalError(`${JSON.stringify(text)} is not a valid label ${pattern === KEY ? 'key' : 'value'}`);
}

/** The selector as the API server takes it. It throws on an invalid one, which could otherwise mean something else. */
export function formatSelector(selector: LabelSelector | undefined): string {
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
  return terms.sort().join();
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
export function isSelected({ selection, namespaced }: Kind, { metadata }: KubeObject): boolean {
  const { name = metadata.name, namespace = metadata.namespace, selector } = selection;
  return (
    name === metadata.name && (!namespaced || namespace === metadata.namespace) && matches(selector, metadata.labels)
  );
}

export function nameSelector(name: string | undefined): string | undefined {
  return name && `metadata.name=${name.replace(/[\\,=]/g, '\\$&')}`;
}
