import type { Blueprint } from '../../../actors/definition/blueprint.js';
import { stepMarksOf } from '../../../actors/run/children/step-marks.js';
import { same } from '../../../kube/objects/compare.js';
import { formatJson } from '../../../kube/objects/json.js';
import { placed } from '../../../kube/objects/paths.js';
import { isWhole, type Outcome, readinessIn, storedIn } from '../play/outcome.js';
import type { Player, PlayOptions } from '../play/player.js';
import { textsOfBody } from '../scenarios/edits.js';
import { editsOf, hasOutage, lawOf, lawsOf, madeAtOnce, type Path, type Scenario } from '../scenarios/scenario.js';
import { addNoise, mismatches, type Noise } from '../state/diff.js';
import { type Item, says } from '../state/state.js';
import { needlessDeletion } from '../testbed/outage.js';
import { causeOf, readinessCause, TAKEN_FOR_GONE } from './causes.js';
import { type Comparison, comparisonsOf } from './comparisons.js';
import { clashIn, overlapIn } from './isolation.js';
import { staleSecretCopy } from './secret-copies.js';
import type { Violation } from './violation.js';
import { isWaived, unwaived } from './waivers.js';

export interface Judgement {
  outcome: Outcome;
  violation: (Violation & Required<Pick<Violation, 'law'>>) | undefined;
}

/** Whether all that sets the two apart is a crash or a request that failed. */
function isOnlyTroubled(scenario: Scenario, { isOtherHistory }: Comparison): boolean {
  return !isOtherHistory && lawOf(scenario) === 'recovers' && !lawsOf(scenario).includes('repairs');
}

/** What may be wrong with a troubled play although it ends as the undisturbed one does. */
function harmIn(scenario: Scenario, found: Outcome, expected: Outcome): Violation | undefined {
  const deletion = hasOutage(scenario) ? needlessDeletion(found, expected) : undefined;
  return deletion ?? staleSecretCopy(found.end, expected.end);
}

/** Holds scenarios to the laws, on one kind of server. */
export class Judge {
  /** Objects that were made once, and that stayed as they were although a fresh one would differ. */
  readonly unfollowed = new Set<string>();

  constructor(
    readonly player: Player,
    private readonly blueprints: readonly Blueprint[],
    private readonly noise: Noise,
  ) {}

  async judge(scenario: Scenario): Promise<Judgement> {
    const outcome = await this.player.play(scenario);
    const violation = outcome.unplayable ? undefined : (outcome.violation ?? (await this.compare(scenario, outcome)));
    const isRestless = violation?.sides?.[1] === 'before' || violation?.key === 'Contested';
    const tested = lawOf(scenario);
    const law = violation?.law ?? (tested === 'accepts' && isRestless ? 'rests' : tested);
    return {
      outcome,
      violation: violation && !isWaived(this.blueprints, scenario, law) ? { ...violation, law } : undefined,
    };
  }

  private async compare(scenario: Scenario, outcome: Outcome): Promise<Violation | undefined> {
    const isCharted = Boolean(this.blueprints.find(({ name }) => name === scenario.controller)?.chart);
    for (const comparison of comparisonsOf(scenario, outcome, isCharted)) {
      const found = await this.against(scenario, outcome, comparison);
      const violation = found && comparison.beforeEdit ? await this.ignoredEdit(found, outcome, comparison) : found;
      if (violation) return violation;
    }
    return scenario.second ? overlapIn(scenario, outcome) : this.refusalIn(scenario, outcome);
  }

  /** Each further play only gives the controller one more chance, so most scenarios need none. */
  private async against(scenario: Scenario, outcome: Outcome, comparison: Comparison): Promise<Violation | undefined> {
    const { player, noise } = this;
    const { reference, isOtherHistory } = comparison;
    const given: PlayOptions = isOtherHistory && outcome.failing.length ? { failing: outcome.failing } : {};
    const violationOf = (other: Outcome, own = outcome): Violation | undefined =>
      this.differing(scenario, own, other, comparison);
    const shared = isOtherHistory && madeAtOnce(scenario);
    const cheap = shared && (await player.play(shared, given));
    if (cheap && isWhole(cheap) && !violationOf(cheap)) return this.noteUnfollowed(outcome, cheap);
    const expected = await player.play(reference, given);
    // What is wrong with that one is found when it is judged itself.
    if (!isWhole(expected)) return undefined;
    if (!violationOf(expected))
      return isOnlyTroubled(scenario, comparison) ? harmIn(scenario, outcome, expected) : undefined;
    for (const [it, first, options] of [
      [reference, expected, given],
      [scenario, outcome, {}],
    ] as const) {
      const second = await player.play(it, { ...options, luck: 1 });
      if (isWhole(second)) addNoise(noise, first.end.items, second.end.items);
      if (!violationOf(expected)) return undefined;
    }
    const later = await player.play(scenario, { isPatient: true });
    if (isWhole(later) && !violationOf(expected, later)) return undefined;
    const fixtures = outcome.fixtures.filter(
      ({ id, isKept }) => !isKept || !expected.end.items.some((it) => it.id === id),
    );
    const seeded = isOtherHistory && fixtures.length > 0 && (await player.play(reference, { ...given, fixtures }));
    if (seeded && isWhole(seeded) && !violationOf(seeded)) return undefined;
    const readiness = readinessIn(outcome, reference);
    if (readiness?.reason === 'Clash' && scenario.second && (await clashIn(player, scenario, readiness)))
      return undefined;
    return violationOf(expected);
  }

  /** The part of a violation in which the chart is where a fresh one is, and a child is still as it was before the edit. */
  private async ignoredEdit(
    violation: Violation,
    outcome: Outcome,
    comparison: Comparison,
  ): Promise<Violation | undefined> {
    const { reference, beforeEdit } = comparison;
    const [before, fresh] = [await this.player.play(beforeEdit!), await this.player.play(reference)];
    if (storedIn(outcome, reference)?.state !== storedIn(fresh, reference)?.state) return undefined;
    const due = mismatches(before.end.items, fresh.end.items, this.noise);
    const left = violation.mismatches?.filter((mismatch) => due.some((it) => same(it, mismatch)));
    return left?.length ? { ...violation, mismatches: left } : undefined;
  }

  private noteUnfollowed(outcome: Outcome, fresh: Outcome): undefined {
    for (const { id, name, cluster, body, isKept } of outcome.fixtures) {
      if (isKept || body.kind === 'Secret' || stepMarksOf(body).length) continue;
      const other = fresh.fixtures.find((it) => it.id === id)?.body;
      if (other && !same({ ...body, metadata: undefined }, { ...other, metadata: undefined }))
        this.unfollowed.add(placed(`${body.kind} ${name}`, cluster));
    }
    return undefined;
  }

  private differing(
    scenario: Scenario,
    outcome: Outcome,
    other: Outcome,
    comparison: Comparison,
  ): Violation | undefined {
    const { reference, side, problem, when } = comparison;
    const law = lawOf(scenario);
    // What a history leaves behind on purpose, it also leaves if something goes wrong on the way.
    const ofHistory = comparison.isOtherHistory
      ? lawsOf(scenario).filter((it) => it === 'forgets' || it === 'follows')
      : [];
    if (ofHistory.some((it) => isWaived(this.blueprints, scenario, it))) return undefined;
    const ofOutage = hasOutage(scenario) ? TAKEN_FOR_GONE : undefined;
    const [found, expected] = [outcome, other].map((it) => readinessIn(it, reference));
    const [isReady, shouldBe] = [found, expected].map((it) => it?.state === 'ready');
    if (found && expected && isReady !== shouldBe && !comparison.allows(found)) {
      return {
        problem: `${reference.subject} ${says(found)}\nBut ${side}, it ${says(expected)}`,
        cause: ofOutage ?? readinessCause(law, found),
        key: `readiness ${isReady ? 'Ready' : found.reason}`,
      };
    }
    // What waits keeps the children that it has, on purpose.
    if (when === 'ready' && !(isReady && shouldBe)) return undefined;
    const isSettled = (key: string): boolean =>
      when === 'midway' || [outcome, other].every(({ end }) => (end.readiness.get(key)?.state ?? 'ready') === 'ready');
    const all = [...outcome.end.items, ...other.end.items];
    // A person may have had to delete other objects first.
    const wasRemoved = ({ id, actors }: Item): boolean =>
      outcome.removed.has(id) || actors.some((key) => other.end.readiness.has(key) && !outcome.end.readiness.has(key));
    const isLeftOut = (item: Item): boolean => !item.actors.every(isSettled) || (when === 'gone' && wasRemoved(item));
    const leftOut = new Set(all.filter(isLeftOut).map(({ id }) => id));
    const isCompared = (item: Item): boolean => !leftOut.has(item.id) && comparison.counts(item, other.end, this.noise);
    const [ours, theirs] = [outcome, other].map(({ end }) => end.items.filter(isCompared));
    const left = [law, ...ofHistory].reduce(
      (rest, it) => unwaived(this.blueprints, scenario, it, rest),
      mismatches(ours!, theirs!, this.noise, isOnlyTroubled(scenario, comparison)),
    );
    return left[0] && { problem, cause: ofOutage ?? causeOf(law, left[0]), mismatches: left, sides: ['now', side] };
  }

  /** The server's refusal of a child is a reason only if it is about a value that the user chose. */
  private refusalIn(scenario: Scenario, outcome: Outcome): Violation | undefined {
    const readiness = readinessIn(outcome, scenario);
    if (!readiness?.refused || !/^(accepts|rests)$/.test(lawOf(scenario))) return undefined;
    const isRenamed = !scenario.withheld.includes(scenario.subject);
    const { wished } = outcome;
    const isQuoted = ([, text]: [Path, string]): boolean =>
      text !== wished!.metadata.name && readiness.message.includes(formatJson(text));
    if (editsOf(scenario).some(({ free }) => free) || (!isRenamed && textsOfBody(wished).some(isQuoted)))
      return undefined;
    const cause = /forbidden/.test(readiness.message)
      ? 'The generated RBAC lacks a right. Declare the kind, or add the rule to `rules`.'
      : isRenamed
        ? "The object's name goes into a name or a label that allows less. Pass it through legalName()."
        : 'The controller writes something that Kubernetes does not accept, and no value of the spec is to blame.';
    return {
      law: 'accepts',
      problem: `${scenario.subject} ${says(readiness)}`,
      cause,
      key: `refused ${readiness.refused}`,
    };
  }
}
