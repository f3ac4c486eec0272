/**
 * Recognises an update that only lets a deletion finish. The API server is told in CEL, so that such an update needs no
 * replica. `finishesDeletion` says the same for `admit`, and for a configuration that lacks the condition.
 */
import { isDeepStrictEqual } from 'node:util';
import { ORPHANING_ANNOTATION, OWNER_ANNOTATION } from '../../api/identity.js';
import type { KubeObject } from '../../api/types.js';
import { accountOf, type Site } from '../names.js';

const OWN_MARK = '^([a-z]+[.])?troupe[.]dev/';
/** The garbage collector's users, with and without `--use-service-account-credentials`. */
const COLLECTORS = ['system:serviceaccount:kube-system:generic-garbage-collector', 'system:kube-controller-manager'];

type Group = Pick<Site, 'group' | 'namespace'>;

/** `finalize` is the subresource through which a Namespace's own finalizers go. */
const freeFields = (subresource?: string): string[] => [
  'metadata',
  'status',
  ...(subresource === 'finalize' ? ['spec'] : []),
];

/** The match condition that holds for every other request. */
export function deletionCondition(site: Group, subresource: string | undefined): string {
  const both = (field: string, empty: string): [string, string] => {
    const of = (root: string): string => `(has(${root}.metadata.${field}) ? ${root}.metadata.${field} : ${empty})`;
    return [of('object'), of('oldObject')];
  };
  const agree = ([now, then]: [string, string], isFree: string): string =>
    `${now}.all(k, ${isFree} || k in ${then} && ${now}[k] == ${then}[k]) && ${then}.all(k, ${isFree} || k in ${now})`;
  const isOwn = `request.userInfo.username == ${JSON.stringify(accountOf(site))}`;
  const isCollector = `request.userInfo.username in ${JSON.stringify(COLLECTORS)}`;
  const isGoing = 'has(oldObject.metadata.deletionTimestamp)';
  const [annotations, oldAnnotations] = both('annotations', '{}');
  // Troupe takes this annotation off the children of an owner that is deleted with `--cascade=orphan`.
  const unlinks = `${isOwn} && "${OWNER_ANNOTATION}" in ${oldAnnotations} && !("${OWNER_ANNOTATION}" in ${annotations})`;
  const parts = [
    'request.operation == "UPDATE"',
    `(${isGoing} || ${isCollector} || ${unlinks})`,
    agree(['object', 'oldObject'], `k in ${JSON.stringify(freeFields(subresource))}`),
    both('labels', '{}').join(' == '),
    `(${isCollector} || ${both('ownerReferences', '[]').join(' == ')})`,
    // Whoever finishes a deletion may note that it orphans, such as an administrator with `troupe run --once`.
    agree([annotations, oldAnnotations], `k == "${ORPHANING_ANNOTATION}" || ${isOwn} && k.matches("${OWN_MARK}")`),
  ];
  return `!(${parts.join(' && ')})`;
}

export function finishesDeletion(
  site: Group,
  subresource: string | undefined,
  { object, old, username }: { object: KubeObject; old: KubeObject; username: string },
): boolean {
  const agree = (now: object = {}, then: object = {}, isFree: (key: string) => boolean = () => false): boolean => {
    const rest = (map: object): object => Object.fromEntries(Object.entries(map).filter(([key]) => !isFree(key)));
    return isDeepStrictEqual(rest(now), rest(then));
  };
  const [now, then] = [object.metadata, old.metadata];
  const isOwn = username === accountOf(site);
  const isCollector = COLLECTORS.includes(username);
  const unlinks =
    isOwn && OWNER_ANNOTATION in (then.annotations ?? {}) && !(OWNER_ANNOTATION in (now.annotations ?? {}));
  return (
    (Boolean(then.deletionTimestamp) || isCollector || unlinks) &&
    agree(object, old, (key) => freeFields(subresource).includes(key)) &&
    agree(now.labels, then.labels) &&
    (isCollector || agree(now.ownerReferences, then.ownerReferences)) &&
    agree(
      now.annotations,
      then.annotations,
      (key) => key === ORPHANING_ANNOTATION || (isOwn && RegExp(OWN_MARK).test(key)),
    )
  );
}
