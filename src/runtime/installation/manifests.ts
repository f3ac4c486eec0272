import { crdNameOf, installedKinds, isServed } from '../../admission/hooks.js';
import { configurations, servingObjects, withConversion } from '../../admission/manifests.js';
import type { Site } from '../../admission/names.js';
import { UsageError } from '../../api/errors.js';
import type { KubeObject, PolicyRule } from '../../api/types.js';
import { crdSchema } from '../../chart/stored.js';
import type { WrittenResource } from '../../leader/fence/coverage.js';
import { fenceCrd, fencePolicy, policyName } from '../../leader/fence/policy.js';
import { keeperName, listName } from '../../leader/fence/tenure-list.js';
import { ACCOUNT_LABEL, defaultAccountOf } from '../clusters/identity.js';
import type { Operator } from '../operator.js';
import {
  anchorGrants,
  fenceGrants,
  fleetGrants,
  type Grant,
  type Installation,
  keeperRules,
  kindGrants,
  leaseGrants,
  memberGrants,
  RBAC,
  rolloutGrants,
  ruleGrants,
  rulesByNamespace,
  sealGrants,
  webhookGrants,
  writtenBy,
  writtenInMembers,
} from './permissions.js';

export interface ManifestOptions extends Installation, Site {
  /** The controllers' CRDs. The Fence's own comes with the fence. */
  crds: boolean;
  fence: boolean;
}

export interface MemberOptions extends Installation, Pick<ManifestOptions, 'fence'> {
  /** The group's ServiceAccount there. */
  memberAccount?: string | undefined;
}

interface Named {
  name: string;
  namespace?: string;
}

function roleAndBinding(metadata: Named, account: Named, rules?: PolicyRule[]): object[] {
  const kind = metadata.namespace ? 'Role' : 'ClusterRole';
  const roleRef = { apiGroup: RBAC, kind, name: metadata.name };
  const subjects = [{ kind: 'ServiceAccount', ...account }];
  return [
    { apiVersion: `${RBAC}/v1`, kind, metadata, ...(rules && { rules }) },
    { apiVersion: `${RBAC}/v1`, kind: `${kind}Binding`, metadata, roleRef, subjects },
  ];
}

/** The tenure list, and the account that edits it. The list has no `rules` here, so applying it leaves them alone. */
export function tenureList({ group, namespace }: Pick<Installation, 'group' | 'namespace'>): object[] {
  const keeper = { name: keeperName(group), namespace };
  return [
    { apiVersion: 'v1', kind: 'ServiceAccount', metadata: keeper, automountServiceAccountToken: false },
    ...roleAndBinding({ name: policyName(group) }, keeper, keeperRules(group)),
    ...roleAndBinding({ name: listName(group) }, { name: group, namespace }),
  ];
}

/** Keeps renewals and the fence out of the queues in which the group's own writes wait. */
function flowSchema({ group, namespace }: Installation): object {
  const account = (name: string): object[] => [{ kind: 'ServiceAccount', serviceAccount: { name, namespace } }];
  const resourceRules = [
    { apiGroups: ['coordination.k8s.io'], resources: ['leases'], verbs: ['*'], namespaces: [namespace] },
    { apiGroups: ['troupe.dev'], resources: ['fences'], verbs: ['*'], namespaces: [namespace] },
  ];
  const onRoles = (verb: string): object => ({
    apiGroups: [RBAC],
    resources: ['clusterroles'],
    verbs: [verb],
    clusterScope: true,
    // It matches nothing more. Left out, it is stored as null, with which a second field manager would conflict.
    namespaces: ['*'],
  });
  return {
    apiVersion: 'flowcontrol.apiserver.k8s.io/v1',
    kind: 'FlowSchema',
    metadata: { name: `${group}-leases` },
    spec: {
      priorityLevelConfiguration: { name: 'leader-election' },
      matchingPrecedence: 200,
      distinguisherMethod: { type: 'ByUser' },
      rules: [
        { subjects: account(group), resourceRules: [...resourceRules, onRoles('get')] },
        { subjects: account(keeperName(group)), resourceRules: [onRoles('patch')] },
      ],
    },
  };
}

function crdsOf({ blueprints, admission }: Operator, site: Site): object[] {
  const charted = new Set(blueprints.filter(({ chart }) => chart).map((it) => crdNameOf(it.for)));
  return installedKinds(blueprints, admission.hooks).map((kind) => {
    const crd = kind.custom!.crd(charted.has(crdNameOf(kind)) ? crdSchema : undefined);
    return Object.keys(kind.custom!.versions).length ? withConversion(crd, site) : crd;
  });
}

function accountOf({ group: name, namespace }: Installation): object[] {
  return [
    { apiVersion: 'v1', kind: 'Namespace', metadata: { name: namespace } },
    { apiVersion: 'v1', kind: 'ServiceAccount', metadata: { name, namespace } },
  ];
}

function rolesOf({ group, namespace }: Installation, grants: readonly Grant[]): object[] {
  // With a suffix, so that a group named `admin` or `view` does not replace the cluster's own role.
  const name = `${group}-operator`;
  return [...rulesByNamespace(grants)].flatMap(([scope, rules]) =>
    roleAndBinding({ name, namespace: scope }, { name: group, namespace }, rules),
  );
}

function fenceOf(site: Installation, written: readonly WrittenResource[]): object[] {
  return [...tenureList(site), fenceCrd(), ...fencePolicy(site.group, site.namespace, written)];
}

/** What a member cluster needs. All but the Namespace and the CRD, which groups share, is named after the account. */
export function memberManifestsFor({ blueprints }: Operator, options: MemberOptions): object[] {
  if (!blueprints.some(({ clusters }) => clusters))
    throw new UsageError('none of these controllers declares `clusters`, so they have no use for a member cluster');
  const site = { ...options, group: options.memberAccount ?? defaultAccountOf(options.group) };
  const objects = [
    ...accountOf(site),
    ...rolesOf(site, [...memberGrants(blueprints, site), ...(options.fence ? fenceGrants(site) : [])]),
    ...(options.fence ? fenceOf(site, blueprints.flatMap(writtenInMembers)) : []),
  ] as KubeObject[];
  const labels = { [ACCOUNT_LABEL]: site.group };
  const isShared = ({ kind }: KubeObject): boolean => kind === 'Namespace' || kind === 'CustomResourceDefinition';
  return objects.map((it) => (isShared(it) ? it : { ...it, metadata: { ...it.metadata, labels } }));
}

/** Everything that the home cluster needs for these controllers, in an order that applies in one pass. */
export function manifestsFor(operator: Operator, options: ManifestOptions): object[] {
  const { namespace, watchNamespaces } = options;
  const { blueprints, admission } = operator;
  const serves = isServed(admission);
  const sharded = blueprints.some((it) => it.sharded);
  const fence = sharded && options.fence;
  const grants = [
    ...blueprints.flatMap((it) => [
      ...kindGrants(it, watchNamespaces),
      ...anchorGrants(it, options),
      ...ruleGrants(it, watchNamespaces),
    ]),
    ...webhookGrants(admission, options),
    ...rolloutGrants(admission, options),
    ...admission.hooks.flatMap((hook) => ruleGrants(hook, watchNamespaces)),
    ...(sharded ? leaseGrants(namespace) : []),
    ...sealGrants(blueprints, options),
    ...fleetGrants(blueprints, options),
    ...(fence ? fenceGrants(options) : []),
  ];
  return [
    ...accountOf(options),
    // Early, so that a webhook goes before the rights that it needs. Applying them puts no `Fail` webhook in force.
    ...configurations(admission, options),
    ...(options.crds ? crdsOf(operator, options) : []),
    ...rolesOf(options, grants),
    ...(sharded ? [flowSchema(options)] : []),
    ...(fence ? fenceOf(options, blueprints.flatMap(writtenBy)) : []),
    ...(serves ? servingObjects(options) : []),
  ];
}
