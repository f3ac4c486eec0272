/** Which writes the fence's admission policy can see. The tenure list sees them all. */
import { isBuiltInGroup } from '../../api/kind.js';

/** Something that a controller writes, such as `secrets` or `databases/status`. */
export interface WrittenResource {
  group: string;
  resource: string;
  /** It is defined by a CRD that Troupe knows. */
  custom: boolean;
}

export interface AdmissionRule {
  apiGroups?: string[];
  apiVersions?: string[];
  resources?: string[];
  operations?: string[];
  resourceNames?: string[];
  scope?: string;
}

const OPERATIONS = ['CREATE', 'UPDATE', 'DELETE'];

export function titleOfWritten({ group, resource }: WrittenResource): string {
  return group ? `${resource} in ${group}` : resource;
}

/** One rule for each resource, so that the rules of several controllers can be put end to end. */
export function admissionRules(written: readonly Pick<WrittenResource, 'group' | 'resource'>[]): AdmissionRule[] {
  const distinct = new Map(written.map((it) => [`${it.group} ${it.resource}`, it]));
  return [...distinct.values()].map(({ group, resource }) => ({
    apiGroups: [group],
    apiVersions: ['*'],
    resources: [resource],
    operations: OPERATIONS,
    scope: '*',
  }));
}

/** Whether some rule takes every write to this resource. */
export function isMatched(rules: readonly AdmissionRule[], { group, resource }: WrittenResource): boolean {
  const has = (list: string[] = [], item: string): boolean => list.includes('*') || list.includes(item);
  const [plural, subresource] = resource.split('/');
  const patterns = ['*/*', resource, ...(subresource ? [`${plural}/*`, `*/${subresource}`] : ['*'])];
  return rules.some(
    (rule) =>
      has(rule.apiGroups, group) &&
      has(rule.apiVersions, '*') &&
      patterns.some((pattern) => rule.resources?.includes(pattern)) &&
      OPERATIONS.every((operation) => has(rule.operations, operation)) &&
      (rule.scope ?? '*') === '*' &&
      !rule.resourceNames?.length,
  );
}

/** A kind of an unknown group may belong to an aggregated API, whose own server admits its writes. */
export function isCovered(rules: readonly AdmissionRule[], written: WrittenResource): boolean {
  // Policies and their bindings are exempt from admission.
  const isAdmitted = isBuiltInGroup(written.group) && written.group !== 'admissionregistration.k8s.io';
  return (written.custom || isAdmitted) && isMatched(rules, written);
}
