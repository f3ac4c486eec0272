/** Turns what `.meta()` says of fields into the checks that the API server makes by itself. */
import { UsageError } from '../errors.js';
import { META_KEYS, type Rule, titleBelow } from './field-meta.js';
import type { Shape } from '../shapes/shape.js';

interface Place {
  /** For messages, such as `spec.ports[].name`. */
  title: string;
  /** The nearest value that has an old one to compare with whenever it exists, and the fields from there. */
  anchor: Shape;
  fields: { name: string; optional: boolean }[];
  /** The list that keeps the API server from matching this with its old value. */
  unkeyed: string | undefined;
}

/** @internal Only the API server acts on these, so none may be left out of a CRD. */
export const ENFORCED: readonly string[] = [...META_KEYS, 'x-kubernetes-validations'];

/** @internal */
export const UNCHANGED: Rule = { rule: 'self == oldSelf', message: 'is immutable' };

const CEL_NAME = /^[a-zA-Z_./-][\w./-]*$/;
const RESERVED =
  /^(true|false|null|in|as|break|const|continue|else|for|function|if|import|let|loop|package|namespace|return|var|void|while)$/;
const ESCAPES: Record<string, string> = { __: 'underscores', '.': 'dot', '-': 'dash', '/': 'slash' };

function refuse({ title }: Place, fault: string): never {
  throw new UsageError(`${title} ${fault}`);
}

/** @internal For a shape that will not be in the CRD. `why` completes "since". */
export function refuseChecksIn(shape: Shape, title: string, why: string): void {
  const key = ENFORCED.find((it) => (Array.isArray(shape[it]) ? shape[it].length : shape[it]));
  if (key) throw new UsageError(`${title} cannot ${key === 'immutable' ? 'be' : 'have'} ${key}, since ${why}`);
  for (const [name, field] of Object.entries(shape.properties ?? {}))
    refuseChecksIn(field, titleBelow(title, name), why);
  const inner = shape.items ?? shape.additionalProperties;
  if (inner) refuseChecksIn(inner, titleBelow(title), why);
}

function escaped(name: string): string {
  return RESERVED.test(name) ? `__${name}__` : name.replace(/__|[./-]/g, (sign) => `__${ESCAPES[sign]}__`);
}

function celName(name: string, place: Place): string {
  if (!CEL_NAME.test(name)) refuse(place, `cannot be immutable, since CEL cannot name the field ${name}`);
  return escaped(name);
}

const isTyped = (node: Shape): boolean => Boolean(node.type ?? node['x-kubernetes-int-or-string']);

function addRule(node: Shape, rule: Rule): void {
  node['x-kubernetes-validations'] = [...(node['x-kubernetes-validations'] ?? []), rule];
}

/** A rule on a field runs only if the field is both there and was there, so its coming and going is checked above. */
function freeze(node: Shape, place: Place): void {
  const { anchor, fields, unkeyed } = place;
  if (unkeyed) refuse(place, `cannot be immutable unless ${unkeyed} has listKeys, by which its old value is found`);
  if (/^status\b/.test(place.title)) refuse(place, 'cannot be immutable, since a status is absent at first');
  if (!isTyped(node)) refuse(place, 'cannot be immutable, since it has no one type');
  if (node.nullable && !fields.length)
    refuse(place, 'cannot be immutable, since no rule is run on an item that is null');
  addRule(node, UNCHANGED);
  const names = (): string[] => fields.map(({ name }) => celName(name, place));
  const present = (root: string): string =>
    fields.map((_, last) => `has(${[root, ...names().slice(0, last + 1)].join('.')})`).join(' && ');
  if (!fields.some(({ optional }) => optional)) return;
  // Required fields are asked for too: an object that could not be converted lacks them, and must still be deletable.
  addRule(anchor, {
    rule: `(${present('self')}) == (${present('oldSelf')})`,
    message: 'is immutable, and can be neither added nor removed',
    fieldPath: fields.map(({ name }) => (/^\w+$/.test(name) ? `.${name}` : `['${name}']`)).join(''),
  });
}

function setListKeys(node: Shape, keys: readonly string[], place: Place): void {
  const { properties = {}, required = [] } = node.items ?? {};
  const weak = keys.find((key) => !properties[key] || (!required.includes(key) && !('default' in properties[key])));
  if (weak)
    refuse(place, `has the list key ${weak}, which must be a field of its items that is required or has a default`);
  node['x-kubernetes-list-type'] = 'map';
  node['x-kubernetes-list-map-keys'] = keys;
}

function visit(node: Shape, place: Place): void {
  const { immutable, rules = [], listKeys, listType, mapType } = node;
  for (const key of META_KEYS) delete node[key];
  if ((listKeys ?? listType) && node.type !== 'array') refuse(place, 'is no list, so it has no listKeys or listType');
  if (mapType && node.type !== 'object') refuse(place, 'is no object or map, so it has no mapType');
  if (rules.length && !isTyped(node)) refuse(place, 'cannot have rules, since it has no one type');
  if (listType) node['x-kubernetes-list-type'] = listType;
  if (listKeys) setListKeys(node, listKeys, place);
  if (mapType) node['x-kubernetes-map-type'] = mapType;
  for (const rule of rules) addRule(node, rule);
  if (immutable) freeze(node, place);

  for (const [name, child] of Object.entries(node.properties ?? {})) {
    const optional = Boolean(child.nullable) || !(node.required?.includes(name) || 'default' in child);
    const title = titleBelow(place.title, name);
    visit(child, { ...place, title, fields: [...place.fields, { name, optional }] });
  }
  const inner = node.items ?? node.additionalProperties;
  const keyed = !node.items || node['x-kubernetes-list-map-keys'];
  const unkeyed = place.unkeyed ?? (keyed ? undefined : place.title);
  if (inner) visit(inner, { title: titleBelow(place.title), anchor: inner, fields: [], unkeyed });
}

/** @internal Changes a structural schema in place. Throws for what the API server could never check. */
export function addRules(root: Shape): void {
  visit(root, { title: '', anchor: root, fields: [], unkeyed: undefined });
}

/**
 * @internal An object that could not be converted has an empty spec. The API server forgives an unchanged spec a rule
 * that is false, but not one that asks for an absent field, which would block its status and its finalizers. So the
 * rules run only if the required fields are there.
 */
export function spareEmptySpec(spec: Shape): void {
  const { required = [], properties = {}, 'x-kubernetes-validations': rules } = spec;
  const isVisible = (name: string, field = properties[name]): boolean =>
    CEL_NAME.test(name) && field !== undefined && isTyped(field) && !field.nullable;
  const names = required.filter((name) => isVisible(name)).map(escaped);
  if (!names.length || !rules) return;
  const absences = ({ rule, optionalOldSelf }: Rule): string[] => {
    const roots = /\boldSelf\b/.test(rule) && !optionalOldSelf ? ['self', 'oldSelf'] : ['self'];
    return roots.flatMap((root) => names.map((name) => `!has(${root}.${name})`));
  };
  const spared = (it: Rule): Rule => ({
    message: `failed rule: ${it.rule.replace(/\s+/g, ' ').trim()}`,
    ...it,
    // On the rule's own line, a comment at its end would hide the bracket.
    rule: `${absences(it).join(' || ')} || (${it.rule}${it.rule.includes('//') ? '\n' : ''})`,
  });
  spec['x-kubernetes-validations'] = rules.map((it) => (it === UNCHANGED ? it : spared(it)));
}

/** @internal The API server's refusal of a CRD, with each field named as its definition has it. */
export function explainCrdRefusal(
  causes: readonly { field?: string; message?: string }[],
  versions: readonly string[],
): string[] {
  return causes.flatMap(({ field = '', message = '' }) => {
    const [, index = '0', path] =
      /^spec\.(?:versions\[(\d+)]\.schema|validation)\.openAPIV3Schema(.*)/.exec(field) ?? [];
    if (path === undefined) return `${field}: ${message}`;
    const title = path
      .replace(/\.x-kubernetes-validations.*/, '')
      .replace(/\.properties\[([^\]]+)]|\.items|\.additionalProperties/g, (_, name?: string) =>
        name ? `.${name}` : '[]',
      )
      .slice(1);
    // The server repeats the whole rule as Go prints it, and adds a line for the sum of the costs.
    const said = message.replace(/^Invalid value: .*?(?=compilation failed|oldSelf cannot)/s, '').split('\n')[0]!;
    if (/cost total/.test(said) && causes.some((other) => /estimated rule cost exceeds/.test(other.message ?? '')))
      return [];
    const advice = /cost/.test(said) ? '; give its lists, maps and texts a .max()' : '';
    return `${title || 'the object'} in ${versions[Number(index)]}: ${said.replace(/ \(try simplifying.*/, '')}${advice}`;
  });
}
