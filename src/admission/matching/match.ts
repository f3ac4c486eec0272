/** Which requests the API server sends to a webhook. */
import type { LabelSelector } from '../../api/types.js';
import { allOf } from '../../kube/objects/selector.js';

export interface Rule {
  apiGroups: string[];
  apiVersions: string[];
  resources: string[];
  operations: string[];
  scope: string;
}

export interface Condition {
  name: string;
  expression: string;
}

/** These fields of an entry in a configuration. */
export interface Match {
  rules: [Rule];
  namespaceSelector: LabelSelector;
  objectSelector: LabelSelector;
  matchConditions?: Condition[];
}

/** The requests that each of them matches, whatever their order. `undefined` if there are none. */
export function commonMatch(given: readonly (Match | undefined)[]): Match | undefined {
  if (!given.length || given.includes(undefined)) return undefined;
  const matches = [...new Set(given.map((it) => JSON.stringify(it)))].sort().map((it) => JSON.parse(it) as Match);
  const rules = matches.map(({ rules: [rule] }) => rule);
  const shared = (key: Exclude<keyof Rule, 'scope'>): string[] =>
    rules[0]![key].filter((value) => rules.every((rule) => rule[key].includes(value)));
  const lists = {
    apiGroups: shared('apiGroups'),
    apiVersions: shared('apiVersions'),
    resources: shared('resources'),
    operations: shared('operations'),
  };
  if (Object.values(lists).some((list) => !list.length)) return undefined;
  return {
    rules: [{ ...lists, scope: rules[0]!.scope }],
    namespaceSelector: allOf(...matches.map((it) => it.namespaceSelector)),
    objectSelector: allOf(...matches.map((it) => it.objectSelector)),
    matchConditions: matches.flatMap((it) => it.matchConditions ?? []),
  };
}
