/** What can be done to a controller's children, and what can go wrong with its requests. */
import { stepMarksOf } from '../../../actors/run/children/step-marks.js';
import type { KubeObject } from '../../../api/types.js';
import { isItem } from '../../../kube/objects/compare.js';
import { type FieldSet, managersOf } from '../../../kube/objects/field-sets.js';
import { isCreator } from '../../../kube/objects/outline.js';
import type { Outcome } from '../play/outcome.js';
import { childrenOf } from '../state/state.js';
import type { SeenRequest } from '../testbed/traffic.js';
import { leavesIn } from './edits.js';
import type { Path, Scenario, Step, Trouble } from './scenario.js';

const MAX_CHILDREN = 8;
/** Of the requests of one step that are alike. */
const MAX_ALIKE = 4;

/** The values that the controller has applied, but for those by which the child or an item of it is known. */
function appliedIn(value: unknown, set: FieldSet, path: Path): Path[] {
  if (!Object.keys(set).length) return leavesIn(value, path);
  return Object.entries(set).flatMap(([member, below]) => {
    if (member.startsWith('f:'))
      return appliedIn((value as Record<string, unknown>)?.[member.slice(2)], below, [...path, member.slice(2)]);
    const at = member.startsWith('k:') && Array.isArray(value) ? value.findIndex(isItem(member)) : -1;
    const keys = at < 0 ? [] : Object.keys(JSON.parse(member.slice(2)) as object);
    return at < 0
      ? []
      : appliedIn((value as unknown[])[at], below, [...path, at]).filter(
          (it) => !keys.includes(it[path.length + 1] as string),
        );
  });
}

function tamperable(object: KubeObject): Path[] {
  const paths = managersOf(object).flatMap(({ manager, operation, fieldsV1 }) =>
    operation === 'Apply' || isCreator(manager) ? appliedIn(object, fieldsV1, []) : [],
  );
  const plain = paths.filter((path) => !path.includes('metadata') && !path.includes('selector'));
  return [...new Set([plain[0], plain[plain.length >> 1], plain.at(-1)])].filter((it) => it !== undefined);
}

export function troublesFor(requests: readonly SeenRequest[], hasStandIn: boolean): Trouble[] {
  return requests
    .filter(({ nth }) => nth <= MAX_ALIKE)
    .flatMap(({ request, nth, isWrite }) => {
      // Without a stand-in nothing happens between two writes, so a crash before one is a crash after the last.
      const ofWrite = ['crash-after', 'reply-lost', ...(hasStandIn ? ['crash-before'] : [])] as Trouble['type'][];
      return ['refused' as const, ...(isWrite ? ofWrite : [])].map((type) => ({ type, request, nth }));
    });
}

/** Each child deleted, and edited in a few places. Those that are made once or only kept stay as they are on purpose. */
export function tamperingsOf(from: Scenario, { end, fixtures }: Outcome, withOnce = true): Step[] {
  const children = childrenOf(end, from);
  return children.slice(0, MAX_CHILDREN).flatMap((child): Step[] => {
    const { object, isMadeOnce, id } = child;
    const { kind } = object;
    const nth = childrenOf(end, from, kind).indexOf(child);
    const isLeft = isMadeOnce && (!withOnce || fixtures.some((it) => it.id === id && it.isAlsoKept));
    if (stepMarksOf(object).length || kind === 'Job' || isLeft) return [];
    const paths = isMadeOnce ? [] : tamperable(object);
    return [{ do: 'tamper', kind, nth }, ...paths.map((path): Step => ({ do: 'tamper', kind, nth, path }))];
  });
}
