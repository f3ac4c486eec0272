/** Which other scenario must end as one does, and in what. */
import { stepMarksOf } from '../../../actors/run/children/step-marks.js';
import { same } from '../../../kube/objects/compare.js';
import type { Outcome } from '../play/outcome.js';
import {
  alone,
  isDeleted,
  isDisturbed,
  lawOf,
  type Scenario,
  type Step,
  undisturbed,
  unseen,
} from '../scenarios/scenario.js';
import { hasLuckyName, type Noise } from '../state/diff.js';
import { actorKey, type ClusterState, type Item, type Readiness } from '../state/state.js';

export interface Comparison {
  reference: Scenario;
  /** A few words for that one, and a sentence for a difference. */
  side: string;
  problem: string;
  /** Whether its history is another, so that what is made once may differ. */
  isOtherHistory: boolean;
  /** Objects are compared if the subject is Ready in both, or is gone, or wherever its chart is. */
  when: 'ready' | 'gone' | 'midway';
  /** With this, a difference counts only if it is also one between this scenario's end and the reference's. */
  beforeEdit?: Scenario;
  /** Whether it is on purpose that only one of the two is Ready. */
  allows(found: Readiness): boolean;
  counts(item: Item, reference: ClusterState, noise: Noise): boolean;
}

/** Troupe's own reasons for a stall. Any other is the author's. */
const NOT_THE_AUTHORS = /^(Clash|InvalidDependency|KindMissing|Forbidden)$/;
/** A claim cannot shrink, and no controller could replace it without loss. */
const HOLDS_DATA = /^persistentvolume/;

const STRICT = { isOtherHistory: false, when: 'ready', allows: () => false, counts: () => true } as const;

const isOwnWord = ({ reason, refused }: Readiness): boolean => !refused && !NOT_THE_AUTHORS.test(reason);

/** A controller may decline a second object, if it says so in its own words. */
function withoutTheOther(scenario: Scenario, title: string): Comparison {
  const key = actorKey(scenario.controller, title);
  return {
    ...STRICT,
    reference: alone(scenario, title),
    side: 'alone',
    problem: `${title} ends differently because of the other object`,
    allows: (found) => found.state !== 'failing' && isOwnWord(found),
    counts: (item, { items }, noise) =>
      item.actors.includes(key) ||
      (!item.actors.length &&
        !item.isGiven &&
        !item.isOutside &&
        !hasLuckyName(item, noise) &&
        items.some(({ id }) => id === item.id)),
  };
}

/** Whether a chart has only been let go on, so that no person and no lapse of time has decided against its spec. */
function isOnItsCourse({ steps }: Scenario): boolean {
  const finish = steps.at(-1)!;
  const lastWish = steps.findLastIndex((step) => 'object' in step);
  const isDetour = (step: Step, at: number): boolean =>
    step.do === 'send'
      ? !Object.values((finish as Step & { do: 'finish' }).events).some(({ type }) => type === step.event.type)
      : step.do === 'timer' || (at > lastWish && /^(fail|proceed)$/.test(step.do));
  return finish.do === 'finish' && !steps.some(isDetour);
}

/** A controller may decline an edit in the same way, unless the edit only undoes what it declined. */
function withoutHistory(scenario: Scenario, { lastTaken, wished }: Outcome, isCharted: boolean): Comparison {
  const isEdited = lastTaken !== undefined && !same(lastTaken, wished);
  // A chart's context, a step's children and a record of failures all tell of what has been, on purpose.
  const onlyChildren = isCharted || scenario.steps.some((step) => step.do === 'fail');
  return {
    reference: unseen(scenario),
    side: 'made at once',
    problem: 'it ends differently than if the final objects had been made at once',
    isOtherHistory: true,
    when: 'ready',
    allows: (found) =>
      found.refused
        ? HOLDS_DATA.test(found.refused)
        : isCharted || (isEdited && found.state === 'stalled' && isOwnWord(found)),
    counts: ({ object, isGiven }) => !onlyChildren || (!isGiven && !stepMarksOf(object).length),
  };
}

export function comparisonsOf(scenario: Scenario, outcome: Outcome, isCharted: boolean): Comparison[] {
  const { subject, second, steps, earlier } = scenario;
  const law = lawOf(scenario);
  if (earlier && !steps.some((step) => step.do === 'upgrade')) return [];
  if (second)
    return [subject, second].filter((it) => !isDeleted(scenario, it)).map((it) => withoutTheOther(scenario, it));
  if (law === 'cleans') {
    const problem = 'the deletion leaves things otherwise than if the object had never been there';
    return [{ ...STRICT, reference: unseen(scenario), side: 'without it', problem, when: 'gone' }];
  }
  if (steps.some(isDisturbed) && !steps.some(({ down }) => down)) {
    const from = steps.findIndex(isDisturbed);
    const when = isCharted && law === 'recovers' && steps.at(-1)!.hold ? 'midway' : 'ready';
    const problem = 'it ends differently than the same steps do undisturbed';
    return outcome.nearTimers.slice(from).includes(true)
      ? []
      : [{ ...STRICT, reference: undisturbed(scenario), side: 'undisturbed', problem, when }];
  }
  if (law === 'accepts' || law === 'rests') return [];
  const comparison = withoutHistory(scenario, outcome, isCharted);
  if (!isCharted || isOnItsCourse(scenario)) return [comparison];
  // An event or a timer may have changed anything for good. An edit that comes after it must still be acted on.
  const isEditedLast = steps.at(-1)!.do === 'finish' && steps.at(-2)?.do === 'edit';
  return isEditedLast ? [{ ...comparison, beforeEdit: unseen({ ...scenario, steps: steps.toSpliced(-2, 1) }) }] : [];
}
