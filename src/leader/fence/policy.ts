/** The objects that make the API server refuse writes from an old epoch. */
import { hasCode } from '../../api/errors.js';
import { defineKind } from '../../api/kind.js';
import type { ObjectMeta } from '../../api/types.js';
import { admissionRules, type WrittenResource } from './coverage.js';
import type { Answer, Stamp } from './ports.js';
import { TENURE_EXTRA } from './tenure-list.js';

export const SHARD_EXTRA = 'troupe.dev/shard';
export const EPOCH_EXTRA = 'troupe.dev/epoch';
/** Only a refusal with these words is proof that the fence works. */
export const FENCE_MESSAGE = 'troupe.dev fence: this write belongs to an earlier owner of the shard';

export interface FenceObject {
  apiVersion: 'troupe.dev/v1';
  kind: 'Fence';
  metadata: ObjectMeta;
  spec: { floors: Record<string, number> };
}

export const FenceKind = defineKind<FenceObject>({
  apiVersion: 'troupe.dev/v1',
  kind: 'Fence',
  plural: 'fences',
  namespaced: true,
});

export function policyName(group: string): string {
  return `${group}-fence`;
}

export function serviceAccountUser(namespace: string, name: string): string {
  return `system:serviceaccount:${namespace}:${name}`;
}

export function fenceHeaders(user: string, { shard, epoch, tenure }: Stamp): Record<string, string> {
  const extra = (key: string): string => `impersonate-extra-${encodeURIComponent(key).toLowerCase()}`;
  const headers = {
    'impersonate-user': user,
    [extra(SHARD_EXTRA)]: String(shard),
    [extra(EPOCH_EXTRA)]: String(epoch),
  };
  return tenure ? { ...headers, [extra(TENURE_EXTRA)]: tenure } : headers;
}

/** Which of the fence's checks refused a write, if any did. */
export function answerOf(error: unknown): Answer | undefined {
  if (!hasCode(error, 403)) return undefined;
  if (error.message.includes(FENCE_MESSAGE)) return 'below-floor';
  if (!error.message.includes('cannot impersonate')) return undefined;
  return error.message.includes(`userextras/${TENURE_EXTRA}`) ? 'unlisted' : 'no-stamps';
}

export function fenceCrd(): object {
  const floors = {
    type: 'object',
    description: "Each shard's lowest allowed epoch.",
    maxProperties: 2048,
    additionalProperties: { type: 'integer' },
    'x-kubernetes-validations': [
      { rule: 'oldSelf.all(shard, shard in self && self[shard] >= oldSelf[shard])', message: 'a floor only rises' },
    ],
  };
  const spec = { type: 'object', required: ['floors'], properties: { floors } };
  const openAPIV3Schema = { type: 'object', required: ['spec'], properties: { spec } };
  return {
    apiVersion: 'apiextensions.k8s.io/v1',
    kind: 'CustomResourceDefinition',
    metadata: { name: 'fences.troupe.dev' },
    spec: {
      group: FenceKind.group,
      scope: 'Namespaced',
      names: { kind: 'Fence', listKind: 'FenceList', plural: 'fences', singular: 'fence' },
      versions: [{ name: 'v1', served: true, storage: true, schema: { openAPIV3Schema } }],
    },
  };
}

/**
 * The policy and its binding. Replicas create the Fence object themselves, since it cannot be applied in the same
 * pass as its CRD. The parameter must be a custom resource: with a built-in kind, an API server goes on enforcing
 * old floors after the policy is reinstalled.
 */
export function fencePolicy(group: string, namespace: string, written: readonly WrittenResource[]): object[] {
  const apiVersion = 'admissionregistration.k8s.io/v1';
  const name = policyName(group);
  const extra = 'request.userInfo.extra';
  const shard = `${extra}['${SHARD_EXTRA}'][0]`;
  const stamped = `request.userInfo.username == '${serviceAccountUser(namespace, group)}' && has(${extra}) && '${EPOCH_EXTRA}' in ${extra}`;
  const belowFloor = `${shard} in params.spec.floors && int(${extra}['${EPOCH_EXTRA}'][0]) < params.spec.floors[${shard}]`;
  // The server looks the parameter up for every write that a rule matches, whoever sends it. Proofs patch the Fence.
  const resourceRules = admissionRules([{ group: FenceKind.group, resource: FenceKind.plural }, ...written]);
  return [
    {
      apiVersion,
      kind: 'ValidatingAdmissionPolicy',
      metadata: { name },
      spec: {
        // A broken fence must never block anyone.
        failurePolicy: 'Ignore',
        paramKind: { apiVersion: FenceKind.apiVersion, kind: FenceKind.kind },
        // With the server's defaults, or a second field manager that applied the same would get a conflict.
        matchConstraints: {
          matchPolicy: 'Exact',
          namespaceSelector: {},
          objectSelector: {},
          resourceRules,
        },
        // The server converts the written object once for the conditions, and three more times for a write that meets them.
        matchConditions: [{ name: 'from-an-earlier-owner', expression: `${stamped} && ${belowFloor}` }],
        validations: [{ expression: 'false', reason: 'Forbidden', message: FENCE_MESSAGE }],
      },
    },
    {
      apiVersion,
      kind: 'ValidatingAdmissionPolicyBinding',
      metadata: { name },
      spec: {
        policyName: name,
        paramRef: { name: group, namespace, parameterNotFoundAction: 'Allow' },
        validationActions: ['Deny'],
      },
    },
  ];
}
