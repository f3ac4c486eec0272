/** The least RBAC that a set of controllers needs. The manifests grant it, and a replica checks it when it starts. */
import { type Blueprint, type Declared, finalizersOf, kindsIn, kindsOf } from '../../actors/definition/blueprint.js';
import { mayHaveAnchors } from '../../actors/run/children/orphaning.js';
import { type Admission, isServed } from '../../admission/hooks.js';
import { rolloutRights, servingRights } from '../../admission/manifests.js';
import type { Site } from '../../admission/names.js';
import type { Kind } from '../../api/kind.js';
import type { PolicyRule } from '../../api/types.js';
import { namespacesOf } from '../../kube/cache/cache.js';
import type { WrittenResource } from '../../leader/fence/coverage.js';
import { EPOCH_EXTRA, policyName, SHARD_EXTRA } from '../../leader/fence/policy.js';
import { keeperName, listName, tenureRule } from '../../leader/fence/tenure-list.js';
import { KUBE_SYSTEM } from '../clusters/identity.js';
import { ownsExternals, sealSecretName } from '../outside.js';
import type { Operator } from '../operator.js';
import type { Settings } from '../settings.js';

/** A rule in one namespace, or everywhere. */
export interface Grant {
  namespace: string | undefined;
  rule: PolicyRule;
}

export interface Installation {
  group: string;
  namespace: string;
  watchNamespaces: readonly string[];
}

export const RBAC = 'rbac.authorization.k8s.io';
const READ = ['get', 'list', 'watch'];

function grant(
  namespace: string | undefined,
  apiGroup: string,
  resources: string[],
  verbs: string[],
  name?: string,
): Grant {
  return { namespace, rule: { apiGroups: [apiGroup], resources, ...(name && { resourceNames: [name] }), verbs } };
}

function grantsOn(kind: Kind, watched: readonly string[], verbs: string[], suffix = ''): Grant[] {
  return namespacesOf(kind, watched).map((it) =>
    grant(it, kind.group, [kind.plural + suffix], verbs, kind.selection.name),
  );
}

/** What the webhooks read, and what keeping their certificate takes. */
export function webhookGrants(admission: Admission, site: Site): Grant[] {
  if (!isServed(admission)) return [];
  return [
    ...admission.hooks.flatMap(({ reads }) => reads.flatMap((kind) => grantsOn(kind, site.watchNamespaces, READ))),
    ...servingRights(admission, site).flatMap(({ kind, verbs }) => grantsOn(kind, [], verbs)),
  ];
}

export function rolloutGrants(admission: Admission, site: Site): Grant[] {
  return isServed(admission) ? rolloutRights(site).flatMap(({ kind, verbs }) => grantsOn(kind, [], verbs)) : [];
}

function declaredGrants(declared: Declared, watched: readonly string[]): Grant[] {
  const on = (kind: Kind, verbs: string[], suffix = ''): Grant[] => grantsOn(kind, watched, verbs, suffix);
  return [
    ...kindsIn(declared).flatMap((it) => on(it, READ)),
    ...declared.owns.flatMap((it) => on(it, ['create', 'patch', 'delete'])),
    ...declared.patches.flatMap((it) => on(it, ['patch'])),
    ...declared.subresources.flatMap((it) => on(it.kind, [it.verb], `/${it.name}`)),
  ];
}

/** What the declared kinds need at home. */
export function kindGrants(blueprint: Blueprint, watched: readonly string[]): Grant[] {
  const on = (kind: Kind, verbs: string[], suffix = ''): Grant[] => grantsOn(kind, watched, verbs, suffix);
  const { for: kind, patches, writesStatus, chart, sharded } = blueprint;
  const eventHomes = !sharded ? [] : kind.namespaced ? namespacesOf(kind, watched) : ['default'];
  const marks = finalizersOf(blueprint).length || chart;
  return [
    ...on(kind, READ),
    ...declaredGrants({ ...blueprint, patches: marks ? [...patches, kind] : patches }, watched),
    ...(writesStatus ? on(kind, ['patch'], '/status') : []),
    ...eventHomes.map((it) => grant(it, 'events.k8s.io', ['events'], ['get', 'create', 'patch'])),
  ];
}

/** A replica starts without these, since few objects need an anchor, and one that does says what is missing. */
export function anchorGrants(blueprint: Blueprint, { namespace, watchNamespaces }: Installation): Grant[] {
  const homes = blueprint.for.namespaced ? namespacesOf(blueprint.for, watchNamespaces) : [namespace];
  return mayHaveAnchors(blueprint)
    ? homes.map((it) => grant(it, '', ['podtemplates'], ['get', 'create', 'delete']))
    : [];
}

function writtenWith(grants: readonly Grant[], kinds: readonly Kind[]): WrittenResource[] {
  const isCustom = (group: string, resource: string): boolean =>
    kinds.some((it) => it.custom && it.group === group && it.plural === resource.split('/')[0]);
  return grants
    .filter(({ rule }) => rule.verbs.some((verb) => !READ.includes(verb)))
    .map(({ rule }) => ({ group: rule.apiGroups![0]!, resource: rule.resources![0]! }))
    .map((it) => ({ ...it, custom: isCustom(it.group, it.resource) }));
}

/** What a controller's runs can write, which is what the fence must cover. */
export function writtenBy(blueprint: Blueprint): WrittenResource[] {
  return writtenWith(kindGrants(blueprint, []), kindsOf(blueprint));
}

export function writtenInMembers({ clusters }: Blueprint): WrittenResource[] {
  return clusters ? writtenWith(declaredGrants(clusters, []), kindsIn(clusters)) : [];
}

/** At home, for controllers that have member clusters: their Secrets, whose tokens are renewed, and the home's own id. */
export function fleetGrants(blueprints: readonly Blueprint[], { namespace }: Installation): Grant[] {
  if (!blueprints.some(({ clusters }) => clusters)) return [];
  return [grant(namespace, '', ['secrets'], [...READ, 'patch']), ...grantsOn(KUBE_SYSTEM, [], ['get'])];
}

/** In a member cluster, for the ServiceAccount that `group` names. It claims itself, and renews its own token. */
export function memberGrants(
  blueprints: readonly Blueprint[],
  { group, namespace, watchNamespaces }: Installation,
): Grant[] {
  return [
    ...blueprints.flatMap(({ clusters }) =>
      clusters ? [...declaredGrants(clusters, watchNamespaces), ...ruleGrants(clusters, watchNamespaces)] : [],
    ),
    ...grantsOn(KUBE_SYSTEM, [], ['get']),
    grant(namespace, '', ['serviceaccounts'], ['get', 'patch'], group),
    grant(namespace, '', ['serviceaccounts/token'], ['create'], group),
  ];
}

/** A controller's own `rules` follow the watched namespaces, unless it works at the cluster's scope. */
export function ruleGrants(
  { rules, owns = [] }: Pick<Blueprint, 'rules'> & Partial<Pick<Blueprint, 'owns'>>,
  watched: readonly string[],
): Grant[] {
  const local = watched.length && owns.every(({ namespaced }) => namespaced);
  return rules.flatMap((rule) =>
    (local && !rule.nonResourceURLs ? watched : [undefined]).map((namespace) => ({ namespace, rule })),
  );
}

export function sealGrants(blueprints: readonly Blueprint[], { group, namespace }: Installation): Grant[] {
  if (!blueprints.some(ownsExternals)) return [];
  return [grant(namespace, '', ['secrets'], ['get', 'create', 'patch'], sealSecretName(group))];
}

export function leaseGrants(namespace: string): Grant[] {
  return [grant(namespace, 'coordination.k8s.io', ['leases'], [...READ, 'create', 'update', 'patch', 'delete'])];
}

export function fenceGrants({ group, namespace }: Installation): Grant[] {
  const policies = ['validatingadmissionpolicies', 'validatingadmissionpolicybindings'];
  return [
    grant(namespace, '', ['serviceaccounts'], ['impersonate'], group),
    grant(namespace, '', ['serviceaccounts'], ['impersonate'], keeperName(group)),
    grant(undefined, RBAC, ['clusterroles'], READ, listName(group)),
    grant(
      undefined,
      'authentication.k8s.io',
      [`userextras/${SHARD_EXTRA}`, `userextras/${EPOCH_EXTRA}`],
      ['impersonate'],
    ),
    grant(namespace, 'troupe.dev', ['fences'], [...READ, 'patch'], group),
    grant(namespace, 'troupe.dev', ['fences'], ['create']),
    grant(undefined, 'admissionregistration.k8s.io', policies, READ, policyName(group)),
  ];
}

/** RBAC lets nobody grant what they do not hold, so without `escalate` the list can give no right beyond these. */
export function keeperRules(group: string): PolicyRule[] {
  return [tenureRule(), grant(undefined, RBAC, ['clusterroles'], ['patch'], listName(group)).rule];
}

/** The rules for each namespace, with those that differ only in their verbs joined. */
export function rulesByNamespace(grants: readonly Grant[]): Map<string | undefined, PolicyRule[]> {
  const joined = new Map<string, Grant>();
  for (const { namespace, rule } of grants) {
    const key = JSON.stringify([namespace, { ...rule, verbs: undefined }]);
    const verbs = [...new Set([...(joined.get(key)?.rule.verbs ?? []), ...rule.verbs])];
    joined.set(key, { namespace, rule: { ...rule, verbs } });
  }
  const rules = new Map<string | undefined, PolicyRule[]>();
  for (const { namespace, rule } of joined.values()) rules.set(namespace, [...(rules.get(namespace) ?? []), rule]);
  return rules;
}

/** What one replica needs. One that only reads, as in a dry run, neither `joins` its group nor `serves` webhooks. */
export function replicaGrants(
  { blueprints, admission }: Operator,
  settings: Settings,
  { joins, serves }: { joins: boolean; serves: boolean },
): Grant[] {
  const grants = blueprints.flatMap((it) => kindGrants(it, settings.watchNamespaces));
  if (serves) grants.push(...webhookGrants(admission, settings));
  if (joins)
    grants.push(
      ...leaseGrants(settings.namespace),
      ...sealGrants(blueprints, settings),
      ...fleetGrants(blueprints, settings),
    );
  return grants;
}
