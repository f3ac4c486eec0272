/** The requests that a webhook's definition asks for. */
import type { LabelSelector } from '../../api/types.js';
import { allOf } from '../../kube/objects/selector.js';
import type { Hook } from '../hooks.js';
import type { Phase, Site } from '../names.js';
import { deletionCondition } from './deletion.js';
import type { Match, Rule } from './match.js';

const NAMESPACE_NAME = 'kubernetes.io/metadata.name';

/** A group that is down can start again only if nothing that it needs waits for it. */
function namespacesFor({ for: kind, spec, namespaceSelector }: Hook, site: Site): LabelSelector {
  const named = (operator: string, values: readonly string[]): LabelSelector | undefined =>
    values.length ? { matchExpressions: [{ key: NAMESPACE_NAME, operator, values: [...new Set(values)] }] } : undefined;
  const { namespace } = kind.selection;
  const only = namespace ? [namespace] : kind.namespaced ? site.watchNamespaces : [];
  const spared = spec.systemNamespaces || namespace ? [] : [site.namespace, 'kube-system'];
  return allOf(named('NotIn', spared), named('In', only), namespaceSelector);
}

/** For a webhook that admits in the group's namespace: no replica could start while its own Pod waited for one. */
function ownPodCondition({ for: kind, spec, operations }: Hook, { group, namespace }: Site): Record<string, string> {
  const isInHome = kind.selection.namespace ? kind.selection.namespace === namespace : spec.systemNamespaces;
  if (!isInHome || kind.group || kind.kind !== 'Pod' || spec.subresource || !operations.includes('CREATE')) return {};
  const isOwn = `has(object.spec.serviceAccountName) && object.spec.serviceAccountName == "${group}"`;
  return {
    'troupe.dev/not-own-pod': `!(request.operation == "CREATE" && request.namespace == "${namespace}" && ${isOwn})`,
  };
}

export function ruleOf({ for: kind, spec, versions, operations }: Hook, phase: Phase): Rule {
  return {
    apiGroups: [kind.group],
    apiVersions: [...(versions ?? kind.apiVersion.split('/').slice(-1))],
    resources: [spec.subresource ? `${kind.plural}/${spec.subresource}` : kind.plural],
    operations: operations.filter((operation) => phase === 'validate' || operation !== 'DELETE'),
    scope: kind.namespaced ? 'Namespaced' : 'Cluster',
  };
}

export function matchOf(hook: Hook, phase: Phase, site: Site): Match {
  const { name, selector } = hook.for.selection;
  const sparesDeletions = hook.operations.includes('UPDATE') && !hook.spec.finalizing;
  const conditions = {
    ...(name && { 'troupe.dev/name': `request.name == ${JSON.stringify(name)}` }),
    ...hook.matchConditions,
    ...ownPodCondition(hook, site),
    ...hook.conditionsAt?.(site),
    ...(sparesDeletions && { 'troupe.dev/not-finalizing': deletionCondition(site, hook.spec.subresource) }),
  };
  const matchConditions = Object.entries(conditions).map(([name, expression]) => ({ name, expression }));
  return {
    rules: [ruleOf(hook, phase)],
    namespaceSelector: namespacesFor(hook, site),
    objectSelector: allOf(selector, hook.objectSelector),
    ...(matchConditions.length > 0 && { matchConditions }),
  };
}
