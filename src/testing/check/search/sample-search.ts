import type { Blueprint } from '../../../actors/definition/blueprint.js';
import { stepMarksOf } from '../../../actors/run/children/step-marks.js';
import type { Chart } from '../../../chart/definition.js';
import { formatJson } from '../../../kube/objects/json.js';
import { clustersUsedIn, type Outcome, readinessIn } from '../play/outcome.js';
import { tamperingsOf, troublesFor } from '../scenarios/disturbances.js';
import { pathText } from '../scenarios/edits.js';
import { firstOfEachField, type Plans } from '../scenarios/plans.js';
import { type Pool, randomScenarios } from '../scenarios/random.js';
import type { Scenario, Step } from '../scenarios/scenario.js';
import type { Variant } from '../scenarios/variants.js';
import { mismatches } from '../state/diff.js';
import { childrenOf, type Item, says, titleOfItem } from '../state/state.js';
import { StateGraph } from './state-graph.js';

interface Needs {
  plans: Plans;
  /** The controller as the earlier version has it, if that is being checked too. */
  earlier: { blueprint: Blueprint | undefined } | undefined;
  seed: number;
  /** Judges a scenario. Gives its outcome if it could be played and broke no law. */
  attempt(scenario: Scenario): Promise<Outcome | undefined>;
  /** The same where the outcome is of no use, which spares it if its law is known to be broken. */
  test(scenario: Scenario): Promise<void>;
  note(unreached: string): void;
}

const RANDOM_SCENARIOS = 24;
/** Of the edits that make the controller write in different ways. */
const MAX_WAYS = 5;
const MAX_ON_REAL_SERVER = 10;
const MAX_EDITS_IN_A_PLACE = 4;
const MAX_OUTAGES = 3;
const MAX_WAITS_TOLD = 3;
/** A member cluster may also be out of reach when nothing is to be done. */
const IDLE: Step[] = [{ do: 'poke' }, { do: 'restart' }];

/** What the controller asked for in a scenario's last steps. Two that are alike in that need no faults of their own. */
const wayOf = ({ requests }: Outcome, from: number): string =>
  formatJson(
    requests
      .slice(from)
      .flat()
      .map(({ request }) => request)
      .sort(),
  );

/** All that is tried for one sample, from the plainest scenario to the most tangled. */
export class SampleSearch {
  /** Those that are worth playing on a real server too, which knows more of what is valid. */
  readonly forRealServer: Scenario[] = [];
  private graph: StateGraph | undefined;
  private readonly pool: Pool = { tamperings: [], troubles: [], outages: [], moves: [] };

  constructor(private readonly needs: Needs) {}

  /** Gives the outcome of making the sample, with a chart brought as far as it goes. */
  async begin(): Promise<Outcome | undefined> {
    const { plans, attempt } = this.needs;
    const { chart } = plans.subject.blueprint;
    if (chart) {
      this.graph = await this.explored(chart, {});
      plans.policy = this.graph.policy();
    }
    return attempt(plans.plain);
  }

  async tryPlans(plain: Outcome): Promise<void> {
    const { plans } = this.needs;
    const { plain: made } = plans;
    await this.test(plans.quiet(made));
    for (const scenario of plain.next.timer && !this.graph ? plans.alarms : []) await this.test(scenario);
    await this.findDeadEnds();
    const effective = await this.tryVariants(plain);
    for (const scenario of [...plans.names, ...plans.pairs]) await this.test(scenario);
    const ways = await this.distinctWays([...plans.edits, ...plans.follows], plain);
    const tamperings = readinessIn(plain, made)?.state === 'ready' ? tamperingsOf(made, plain) : [];
    for (const step of tamperings) await this.test(plans.scenario([...plans.create(), step]));
    const deletions = plans.deletions(tamperings);
    const deleted = [...ways, ...effective.map((it) => plans.scenario(plans.create(it)))]
      .slice(0, 2 * MAX_WAYS)
      .map((it) => this.followedBy(it, plans.deletion));
    for (const scenario of [...deletions, ...deleted, ...(this.graph ? [] : plans.failures)]) await this.test(scenario);
    for (const scenario of [made, ...ways, deletions[0]!])
      await this.tryTroubles(scenario, scenario === made ? 0 : made.steps.length);
    for (const step of IDLE) await this.tryOutages({ ...made, steps: [...made.steps, step] }, made.steps.length, plain);
    for (const scenario of plans.twins(firstOfEachField(effective))) await this.test(scenario);
    await this.tryPlaces(effective);
    this.noteUnrepaired(plain);
    await this.tryUpgrades();
    this.pool.outages.push(...clustersUsedIn(plain));
    this.pool.tamperings.push(...tamperingsOf(made, plain, false));
    const choices = plans.variants.filter(({ edits }) => !edits[0]!.free).map((it) => plans.scenario(plans.create(it)));
    this.forRealServer.push(
      this.followedBy(plans.quiet(made), plans.deletion),
      ...plans.names.slice(1),
      ...[...ways, ...choices].slice(0, MAX_ON_REAL_SERVER),
    );
  }

  async tryRandom(): Promise<void> {
    const { plans, seed } = this.needs;
    for (const scenario of randomScenarios(plans, this.pool, seed, RANDOM_SCENARIOS)) await this.test(scenario);
    await this.findDeadEnds();
  }

  /** With an earlier version, it is also played from there: that one makes the object, and the present one does the rest. */
  private async test(scenario: Scenario): Promise<void> {
    await this.needs.test(scenario);
    if (!this.needs.earlier || scenario.second) return;
    const { steps, subject } = scenario;
    const made = steps.findIndex((step) => 'object' in step && step.object === subject);
    const at = made + (steps[made + 1]?.do === 'finish' ? 2 : 1);
    if (steps[at]?.down) return;
    const upgrade = this.needs.plans.scenario([{ do: 'upgrade' }]).steps;
    await this.needs.test({ ...scenario, earlier: true, steps: steps.toSpliced(at, 0, ...upgrade) });
  }

  private followedBy(scenario: Scenario, ...steps: Step[]): Scenario {
    return { ...scenario, steps: [...scenario.steps, ...this.needs.plans.scenario(steps).steps] };
  }

  private async explored(chart: Chart, more: Partial<Scenario>): Promise<StateGraph> {
    const { plans, seed, attempt } = this.needs;
    const graph = new StateGraph({ chart, variants: plans.variants, seed, play: attempt });
    const start = plans.scenario([{ ...plans.create()[0]!, hold: true }], more);
    const outcome = await attempt(start);
    if (outcome) graph.note(start, outcome);
    await graph.explore();
    return graph;
  }

  private async findDeadEnds(): Promise<void> {
    await this.graph?.explore();
    for (const { scenario } of this.graph?.places.values() ?? []) {
      const verdict = await this.graph!.deadEndOf(scenario);
      if (typeof verdict === 'object') await this.needs.test({ ...scenario, mustProgress: true });
      else if (verdict) this.needs.note(verdict);
    }
  }

  /** Makes each variant. Gives those that are Ready, and that make a difference. */
  private async tryVariants(plain: Outcome): Promise<Variant[]> {
    const { plans, attempt, note } = this.needs;
    const effective: Variant[] = [];
    const fields = new Map<string, boolean>();
    const waits = new Map<string, string>();
    for (const variant of plans.variants) {
      const scenario = plans.scenario(plans.create(variant));
      const outcome = await attempt(scenario);
      if (this.needs.earlier) await this.test(scenario);
      if (!outcome) continue;
      this.graph?.note(scenario, outcome);
      const readiness = readinessIn(outcome, scenario);
      const isReady = readiness?.state === 'ready';
      // A text mostly names something that is not there, and to wait for that is right.
      const isText = variant.edits.some(({ value, vary }) => vary ?? typeof value === 'string');
      if (readiness?.state === 'waiting' && !isText && !waits.has(readiness.reason))
        waits.set(
          readiness.reason,
          outcome.redactor.text(`after "${outcome.story[0]}" it never became Ready, and ${says(readiness)}`),
        );
      const differs = mismatches(outcome.end.items, plain.end.items, new Set()).some(
        ({ object, path }) => object !== scenario.subject || path.startsWith('status'),
      );
      const field = pathText(variant.edits[0]!.path.slice(0, 2));
      const isOtherwise =
        !isReady ||
        formatJson(outcome.fixtures.map(({ body }) => body)) !== formatJson(plain.fixtures.map(({ body }) => body));
      fields.set(field, Boolean(fields.get(field)) || differs || isOtherwise);
      if (isReady && differs && !variant.needs.length) effective.push(variant);
    }
    const idle = [...fields].flatMap(([field, matters]) => (matters || field.startsWith('metadata') ? [] : field));
    // A chart's guards and delays may read a field that no child shows.
    if (idle.length && !this.graph) note(`no value of ${idle.join(', ')} made any difference`);
    for (const wait of [...waits.values()].slice(0, MAX_WAITS_TOLD)) note(wait);
    if (plans.missed.length)
      note(`no valid value was found for ${plans.missed.join(', ')}; give a sample that has one`);
    return effective;
  }

  private noteUnrepaired({ end }: Outcome): void {
    const isOfStep = ({ object }: Item): boolean => stepMarksOf(object).length > 0 && !/^(Job|Pod)$/.test(object.kind);
    const titles = childrenOf(end, this.needs.plans.plain).filter(isOfStep).map(titleOfItem).join(', ');
    if (titles)
      this.needs.note(
        `a step makes ${titles}, so nothing repairs it afterwards. If something should, apply it in sync`,
      );
  }

  /** Tries them all. Gives one for each way in which they have made the controller write. */
  private async distinctWays(scenarios: Scenario[], plain: Outcome): Promise<Scenario[]> {
    const ways = new Map<string, { scenario: Scenario; writes: number }>();
    for (const scenario of scenarios) {
      const outcome = await this.needs.attempt(scenario);
      if (this.needs.earlier) await this.test(scenario);
      if (!outcome || scenario.steps.some(({ down, stale }) => down ?? stale)) continue;
      this.graph?.note(scenario, outcome);
      const from = plain.requests.length;
      const writes = outcome.requests
        .slice(from)
        .flat()
        .filter(({ isWrite }) => isWrite).length;
      if (writes && !ways.has(wayOf(outcome, from))) ways.set(wayOf(outcome, from), { scenario, writes });
    }
    const busiest = [...ways.values()].sort((a, b) => b.writes - a.writes);
    return busiest.slice(0, this.graph ? 1 : MAX_WAYS).map(({ scenario }) => scenario);
  }

  /** Lets each request of the steps from `from` on go wrong in each way. After a crash, a person may also act first. */
  private async tryTroubles(scenario: Scenario, from: number): Promise<void> {
    const { plans, attempt } = this.needs;
    const outcome = await attempt(scenario);
    const hasStandIn = Boolean(plans.subject.blueprint.spec.check?.setup);
    for (const [at, step] of outcome ? [...scenario.steps.entries()].slice(from) : []) {
      const troubles = troublesFor(outcome!.requests[at] ?? [], hasStandIn);
      const undoing =
        step.do === 'create'
          ? plans.deletion
          : step.do === 'edit' &&
            step.object === scenario.subject && { ...step, edits: step.edits.length ? [] : plans.variants[0]!.edits };
      this.pool.troubles.push(...troubles);
      for (const trouble of troubles) {
        const steps = scenario.steps.with(at, { ...step, trouble });
        await this.test({ ...scenario, steps });
        if (!undoing || !trouble.type.startsWith('crash')) continue;
        await this.test(this.followedBy({ ...scenario, steps: steps.slice(0, at + 1) }, { ...undoing, down: true }));
      }
    }
    if (outcome) await this.tryOutages(scenario, from, outcome);
  }

  /** Takes each of the steps from `from` on while a member cluster that `outcome` has used is out of reach. */
  private async tryOutages(scenario: Scenario, from: number, outcome: Outcome): Promise<void> {
    for (const outage of clustersUsedIn(outcome).slice(0, MAX_OUTAGES))
      for (const [at, step] of [...scenario.steps.entries()].slice(from))
        // Where that step ends depends on what the chart can do meanwhile.
        if (step.do !== 'proceed')
          await this.test({ ...scenario, steps: scenario.steps.with(at, { ...step, outage }) });
  }

  /** In each place of a chart: a restart, a deletion, edits, a crash on the way there, and the way on to the end. */
  private async tryPlaces(effective: readonly Variant[]): Promise<void> {
    const { plans } = this.needs;
    const edits = firstOfEachField(effective).slice(0, MAX_EDITS_IN_A_PLACE);
    for (const { scenario } of this.graph?.representatives ?? []) {
      const last = scenario.steps.at(-1)!;
      if (last.do === 'send' || last.do === 'timer') this.pool.moves.push(last);
      await this.needs.test(plans.quiet(scenario));
      await this.needs.test(this.followedBy(scenario, plans.deletion));
      if (last.do === 'finish') continue;
      for (const variant of edits) await this.needs.test(this.followedBy(scenario, ...plans.edit(variant)));
      await this.needs.test({ ...scenario, steps: [...scenario.steps, { do: 'finish', events: plans.policy }] });
      if (scenario.steps.length > 1) await this.tryTroubles(scenario, scenario.steps.length - 1);
    }
  }

  /** A chart is upgraded in each place that the earlier one can come to. */
  private async tryUpgrades(): Promise<void> {
    const { plans, earlier, attempt } = this.needs;
    if (!earlier) return;
    const { chart } = earlier.blueprint ?? {};
    const places = chart ? (await this.explored(chart, { earlier: true })).representatives : [];
    for (const scenario of [{ ...plans.plain, earlier: true as const }, ...places.map((it) => it.scenario)]) {
      const upgraded = this.followedBy(scenario, { do: 'upgrade' });
      const outcome = await attempt(upgraded);
      if (outcome) this.graph?.note(upgraded, outcome);
      for (const trouble of troublesFor(outcome?.requests[scenario.steps.length] ?? [], false))
        await this.needs.test({
          ...upgraded,
          steps: upgraded.steps.with(scenario.steps.length, { ...upgraded.steps[scenario.steps.length]!, trouble }),
        });
    }
  }
}
