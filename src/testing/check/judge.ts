import type { Blueprint } from '../../actors/definition/blueprint.js';
import { stepMarksOf } from '../../actors/run/children/step-marks.js';
import type { Law } from '../../api/checks.js';
import { same } from '../../kube/objects/compare.js';
import { formatJson } from '../../kube/objects/json.js';
import { clashIn, overlapIn } from './apart.js';
import type { Breach, Mismatch } from './breach.js';
import { causeOf, standingCause } from './causes.js';
import { actorKey, addNoise, type Item, mismatches, type Noise, type Standing } from './end.js';
import type { Outcome } from './play.js';
import {
  alone,
  editsOf,
  isDeleted,
  isTroubled,
  lawOf,
  madeAtOnce,
  type Scenario,
  undisturbed,
  unseen,
} from './scenario.js';
import { says } from './standings.js';
import type { Circumstances, Theatre } from './theatre.js';
import { isWaived, unwaived } from './waivers.js';

export interface Judgement {
  outcome: Outcome;
  breach: (Breach & Required<Pick<Breach, 'law'>>) | undefined;
}

/** Another scenario, which must end the same. */
interface Comparison {
  reference: Scenario;
  /** Says how that one differs. */
  side: string;
  /** Whether its history is another, so that what is made once may differ. */
  isOtherHistory: boolean;
  counts(item: Item): boolean;
}

/** Troupe's own reasons for a stall. Any other is the author's. */
const NOT_THE_AUTHORS = /^(Clash|InvalidDependency|KindMissing|Forbidden)$/;
/** A claim cannot shrink, and no controller could replace it without loss. */
const HOLDS_DATA = /^persistentvolume/;

export function standingIn({ end }: Outcome, { controller, subject }: Scenario): Standing | undefined {
  return end.standings.get(actorKey(controller, subject));
}

const isWhole = ({ unplayable, breach }: Outcome): boolean => !unplayable && !breach;

/** Holds scenarios to the laws, on one kind of server. */
export class Judge {
  /** Objects that were made once, and that stayed as they were although a fresh one would differ. */
  readonly unfollowed = new Set<string>();

  constructor(
    readonly theatre: Theatre,
    private readonly blueprints: readonly Blueprint[],
    private readonly noise: Noise,
  ) {}

  async judge(scenario: Scenario): Promise<Judgement> {
    const outcome = await this.theatre.play(scenario);
    const breach = outcome.unplayable ? undefined : (outcome.breach ?? (await this.compare(scenario, outcome)));
    const isRestless = breach?.sides?.[1] === 'before' || breach?.key === 'Contested';
    const tested = lawOf(scenario);
    const law = breach?.law ?? (tested === 'accepts' && isRestless ? 'rests' : tested);
    return { outcome, breach: breach && !isWaived(this.blueprints, scenario, law) ? { ...breach, law } : undefined };
  }

  private comparisonsOf(scenario: Scenario, { nearTimers }: Outcome): Comparison[] {
    const { controller, subject, second, steps, earlier } = scenario;
    if (earlier && !steps.some((step) => step.do === 'upgrade')) return [];
    const law = lawOf(scenario);
    const isCharted = Boolean(this.blueprints.find(({ name }) => name === controller)!.chart);
    if (law === 'keeps-apart') {
      return [subject, second!]
        .filter((title) => !isDeleted(scenario, title))
        .map((title) => ({
          reference: alone(scenario, title),
          side: 'without the other',
          isOtherHistory: false,
          counts: ({ actors }) => actors.includes(actorKey(controller, title)),
        }));
    }
    if (law === 'cleans')
      return [
        { reference: unseen(scenario), side: 'if it had never existed', isOtherHistory: false, counts: () => true },
      ];
    if (isTroubled(scenario) && !steps.some(({ down }) => down)) {
      const from = steps.findIndex((step) => step.trouble ?? step.stale ?? step.do === 'tamper');
      if (nearTimers.slice(from).includes(true)) return [];
      return [{ reference: undisturbed(scenario), side: 'undisturbed', isOtherHistory: false, counts: () => true }];
    }
    if (law === 'accepts' || law === 'rests' || (isCharted && steps.at(-1)!.do !== 'finish')) return [];
    // A chart's context, a step's children and a record of failures all tell of what has been, on purpose.
    const onlyChildren = isCharted || steps.some((step) => step.do === 'fail');
    const counts = ({ object, isGiven }: Item): boolean => !onlyChildren || (!isGiven && !stepMarksOf(object).length);
    return [{ reference: unseen(scenario), side: 'made so at once', isOtherHistory: true, counts }];
  }

  private async compare(scenario: Scenario, outcome: Outcome): Promise<Breach | undefined> {
    for (const comparison of this.comparisonsOf(scenario, outcome)) {
      const breach = await this.against(scenario, outcome, comparison);
      if (breach) return breach;
    }
    return scenario.second ? overlapIn(scenario, outcome) : this.refusalIn(scenario, outcome);
  }

  /** Each further play only gives the controller one more chance, so most scenarios need none. */
  private async against(scenario: Scenario, outcome: Outcome, comparison: Comparison): Promise<Breach | undefined> {
    const { theatre, noise } = this;
    const { reference, isOtherHistory } = comparison;
    const given: Circumstances = isOtherHistory && outcome.failing.length ? { failing: outcome.failing } : {};
    const breachOf = (other: Outcome): Breach | undefined => this.differing(scenario, outcome, other, comparison);
    const shared = isOtherHistory && madeAtOnce(scenario);
    const cheap = shared && (await theatre.play(shared, given));
    if (cheap && isWhole(cheap) && !breachOf(cheap)) return this.noteUnfollowed(outcome, cheap);
    const expected = await theatre.play(reference, given);
    // What is wrong with that one is found when it is judged itself.
    if (!isWhole(expected) || !breachOf(expected)) return undefined;
    for (const [it, first, circumstances] of [
      [reference, expected, given],
      [scenario, outcome, {}],
    ] as const) {
      const second = await theatre.play(it, { ...circumstances, luck: 1 });
      if (isWhole(second)) addNoise(noise, first.end.items, second.end.items);
      if (!breachOf(expected)) return undefined;
    }
    const relics = outcome.relics.filter(({ id, isKept }) => !isKept || !expected.end.items.some((it) => it.id === id));
    const seeded = isOtherHistory && relics.length > 0 && (await theatre.play(reference, { ...given, relics }));
    if (seeded && isWhole(seeded) && !breachOf(seeded)) return undefined;
    const standing = standingIn(outcome, reference);
    if (standing?.reason === 'Clash' && scenario.second && (await clashIn(theatre, scenario, standing)))
      return undefined;
    return breachOf(expected);
  }

  private noteUnfollowed(outcome: Outcome, fresh: Outcome): undefined {
    for (const { id, name, body } of outcome.relics.filter(({ isKept, body }) => !isKept && body.kind !== 'Secret')) {
      const other = fresh.relics.find((it) => it.id === id)?.body;
      if (other && !same({ ...body, metadata: undefined }, { ...other, metadata: undefined }))
        this.unfollowed.add(`${body.kind} ${name}`);
    }
    return undefined;
  }

  private differing(scenario: Scenario, outcome: Outcome, other: Outcome, comparison: Comparison): Breach | undefined {
    const { reference, side, counts, isOtherHistory } = comparison;
    const law = lawOf(scenario);
    const [found, expected] = [outcome, other].map((it) => standingIn(it, reference));
    const [isReady, shouldBe] = [found, expected].map((it) => it?.state === 'ready');
    if (found && expected && isReady !== shouldBe && !this.isDeclined(scenario, outcome, found, isOtherHistory)) {
      const problem = `${reference.subject} ${says(found)}\nBut ${side}, it ${says(expected)}`;
      return {
        problem,
        cause: standingCause(law, isReady!, Boolean(found.refused)),
        key: `standing ${isReady ? 'Ready' : found.reason}`,
      };
    }
    // A chart that is on its way has a place to be in. Anything else that waits keeps what it has, on purpose.
    const isMidway = law === 'recovers' && !isOtherHistory && reference.steps.at(-1)!.hold;
    if (!isMidway && law !== 'cleans' && !(isReady && shouldBe)) return undefined;
    const isSettled = (key: string): boolean =>
      [outcome, other].every(({ end }) => (end.standings.get(key)?.state ?? 'ready') === 'ready');
    const unsettled = [outcome, other].flatMap(({ end }) =>
      end.items.filter(({ actors }) => !isMidway && !actors.every(isSettled)),
    );
    const removed = law === 'cleans' ? other.end.items.filter(({ id }) => outcome.removed.has(id)) : [];
    const isCompared = (item: Item): boolean =>
      counts(item) && ![...unsettled, ...removed].some(({ id }) => id === item.id);
    const all = mismatches(outcome.end.items.filter(isCompared), other.end.items.filter(isCompared), this.noise);
    return this.ofMismatches(law, unwaived(this.blueprints, scenario, law, all), side);
  }

  private ofMismatches(law: Law, found: Mismatch[], side: string): Breach | undefined {
    return (
      found[0] && {
        problem: `the end is not as it is ${side}`,
        cause: causeOf(law, found[0]),
        mismatches: found,
        sides: ['now', side],
      }
    );
  }

  /** A controller may decline an edit, or a second object, if it says so in its own words. */
  private isDeclined(
    scenario: Scenario,
    { lastReady, wished }: Outcome,
    { state, reason, refused }: Standing,
    isOtherHistory: boolean,
  ): boolean {
    const isOwnWord = !refused && !NOT_THE_AUTHORS.test(reason);
    if (scenario.second) return isOwnWord && (state === 'stalled' || state === 'waiting');
    const isEdited = isOtherHistory && lastReady !== undefined && !same(lastReady, wished);
    return isEdited && (refused ? HOLDS_DATA.test(refused) : isOwnWord && state === 'stalled');
  }

  /** The server's refusal of a child is a reason only if it is about a value that the user chose. */
  private refusalIn(scenario: Scenario, outcome: Outcome): Breach | undefined {
    const standing = standingIn(outcome, scenario);
    if (!standing?.refused || !/^(accepts|rests)$/.test(lawOf(scenario))) return undefined;
    if (
      editsOf(scenario).some(
        ({ free, value }) => free ?? (typeof value === 'string' && standing.message.includes(formatJson(value))),
      )
    )
      return undefined;
    const cause = !scenario.withheld.includes(scenario.subject)
      ? "The object's name goes into a name or a label that allows less. Pass it through legalName()."
      : /forbidden/.test(standing.message)
        ? 'The generated RBAC lacks a right. Declare the kind, or add the rule to `rules`.'
        : 'The controller writes something that Kubernetes does not accept, and no value of the spec is to blame.';
    return {
      law: 'accepts',
      problem: `${scenario.subject} ${says(standing)}`,
      cause,
      key: `refused ${standing.refused}`,
    };
  }
}
