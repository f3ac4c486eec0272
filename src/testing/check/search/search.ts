import { type Law, LAWS } from '../../../api/checks.js';
import { UsageError } from '../../../api/errors.js';
import { isIn, pathOf } from '../../../chart/states.js';
import type { Judge, Judgement } from '../laws/judge.js';
import { isWaived, waiverTexts } from '../laws/waivers.js';
import { clustersUsedIn, isWhole, type Outcome, readinessIn } from '../play/outcome.js';
import { type Project, type Subject, subjectsOf } from '../project/project.js';
import type { Finding, Summary } from '../report.js';
import { Plans } from '../scenarios/plans.js';
import { lawOf, type Scenario } from '../scenarios/scenario.js';
import { says } from '../state/state.js';
import { ClusterCoverage } from './cluster-coverage.js';
import { Findings } from './findings.js';
import { SampleSearch } from './sample-search.js';
import { StateGraph } from './state-graph.js';

interface Needs {
  project: Project;
  memory: Judge;
  real: Judge;
  seed: number;
  /** Whether to try another seed after so many. */
  mayGoOn(done: number): boolean;
  onProgress(text: string): void;
  onFinding(finding: Finding): void;
}

const LAW_NEEDS: Partial<Record<Law, string>> = {
  progresses: 'there is no chart',
  follows: 'no sample is of a kind that is read',
  repairs: 'there is no child that must come back',
};

/** One check, from the samples to what is reported. */
export class Search {
  private readonly findings: Findings;
  private readonly tried = Object.fromEntries(Object.keys(LAWS).map((law) => [law, 0])) as Record<Law, number>;
  private readonly unreached = new Set<string>();
  private readonly states = new Set<string>();
  private readonly stops: string[] = [];
  private readonly coverage: ClusterCoverage;
  private seeds = 0;
  private readonly judged = new WeakSet<Outcome>();

  constructor(private readonly needs: Needs) {
    const { memory, real, onFinding } = needs;
    this.coverage = new ClusterCoverage(needs.project);
    this.findings = new Findings({
      inMemory: (scenario) => this.judge(memory, scenario),
      onRealServer: (scenario) => this.judge(real, scenario),
      onFinding,
    });
  }

  /** Plays one scenario on the real server alone. */
  async replay(scenario: Scenario): Promise<Summary> {
    const judgement = await this.judge(this.needs.real, scenario);
    const { unplayable } = judgement.outcome;
    if (unplayable) throw new UsageError(`the scenario cannot be played any more: ${unplayable}`);
    if (judgement.violation) this.findings.add(scenario, judgement);
    this.tried[lawOf(scenario)]++;
    return this.summary();
  }

  async run(): Promise<Summary> {
    const { project, seed, mayGoOn } = this.needs;
    const subjects = subjectsOf(project);
    const waits = new Map<Subject, string>();
    for (; !this.seeds || (mayGoOn(this.seeds) && !this.findings.all.length); this.seeds++) {
      for (const subject of subjects) {
        const wait = await this.search(subject, seed + this.seeds);
        if (wait) waits.set(subject, wait);
      }
      if (!this.findings.all.length) this.refuseIfNeverReady(subjects, waits);
    }
    if (this.stops[0] && !this.findings.all.length)
      throw new UsageError(`${this.stops[0]}, though in a way that is waived or that a real server does not show`);
    if (!this.findings.all.length) this.coverage.refuseIfNone();
    for (const wait of waits.values()) this.unreached.add(`a sample never became Ready: ${wait}`);
    this.noteUnreached();
    return this.summary();
  }

  /** A dead end is a matter of many scenarios, which are played to judge the one that leads there. */
  private async judge(judge: Judge, scenario: Scenario): Promise<Judgement> {
    const { mustProgress, ...path } = scenario;
    const judgement = await judge.judge(path);
    const { project, seed } = this.needs;
    if (!mustProgress || judgement.violation || isWaived(project.operator.blueprints, scenario, 'progresses'))
      return judgement;
    const subject = subjectsOf(project).find(
      ({ blueprint, sample }) => blueprint.name === path.controller && sample.title === path.withheld[0],
    );
    if (!subject?.blueprint.chart) return judgement;
    const play = async (it: Scenario): Promise<Outcome | undefined> => {
      const outcome = await judge.player.play(it);
      return isWhole(outcome) ? outcome : undefined;
    };
    const { variants } = new Plans(subject, project, seed);
    const verdict = await new StateGraph({ chart: subject.blueprint.chart, variants, seed, play }).deadEndOf(path);
    return { ...judgement, violation: typeof verdict === 'object' ? { ...verdict, law: 'progresses' } : undefined };
  }

  /** Gives what the sample says, if it does not become Ready. */
  private async search(subject: Subject, seed: number): Promise<string | undefined> {
    const { project, memory, real } = this.needs;
    const { findings } = this;
    const plans = new Plans(subject, project, seed);
    const first = plans.scenario([{ ...plans.create()[0]!, ...(subject.blueprint.chart && { hold: true }) }]);
    const opening = await memory.judge(first);
    if (opening.outcome.unplayable) throw new UsageError(opening.outcome.unplayable);
    // Every other scenario begins like this one, and would fail with it.
    if (opening.violation && (await findings.take(first, opening))) return this.stopAt(subject);
    // The server in memory is wrong about this controller, so the real one does all the work.
    const judge = opening.violation ? real : memory;
    const attempt = (scenario: Scenario): Promise<Outcome | undefined> => this.attempt(judge, scenario);
    const search = new SampleSearch({
      plans,
      seed,
      attempt,
      earlier: project.earlier && {
        blueprint: project.earlier.operator.blueprints.find(({ identity }) => identity === subject.blueprint.identity),
      },
      test: async (scenario) =>
        void (findings.isClosed(scenario.controller, lawOf(scenario)) || (await attempt(scenario))),
      note: (text) => this.unreached.add(text),
    });
    const plain = await search.begin();
    if (!plain) return this.stopAt(subject);
    if (subject.blueprint.clusters && !clustersUsedIn(plain).length)
      this.unreached.add(`${subject.sample.title} uses no member cluster as it is given, so little was tried there`);
    await search.tryPlans(plain);
    await search.tryRandom();
    const { outcome, violation } = await this.onRealServer(plans.plain);
    if (outcome.unplayable) throw new UsageError(outcome.unplayable);
    for (const scenario of violation ? [] : search.forRealServer) await this.compareServers(scenario);
    const [worst] = [plain, outcome].filter((it) => readinessIn(it, plans.plain)?.state !== 'ready');
    const readiness = worst && readinessIn(worst, plans.plain);
    return (
      worst &&
      worst.redactor.text(
        `${subject.sample.title} ${readiness ? says(readiness) : "gets no actor, because of the controller's filter or selector"}`,
      )
    );
  }

  private stopAt({ sample }: Subject): undefined {
    this.stops.push(`the other laws were not tried for ${sample.title}, since it fails as soon as it is made`);
    return undefined;
  }

  private async attempt(judge: Judge, scenario: Scenario): Promise<Outcome | undefined> {
    const judgement = await this.judge(judge, scenario);
    const { outcome, violation } = judgement;
    if (!outcome.unplayable && !this.judged.has(outcome)) this.tried[lawOf(scenario)]++;
    if (outcome.states.size && !this.judged.has(outcome)) this.tried.progresses++;
    this.judged.add(outcome);
    this.coverage.note(outcome);
    if (!scenario.earlier) for (const state of outcome.states) this.states.add(state);
    this.needs.onProgress(`${scenario.controller}: ${lawOf(scenario)}`);
    if (violation) await this.findings.take(scenario, judgement);
    return isWhole(outcome) ? outcome : undefined;
  }

  private async onRealServer(scenario: Scenario): Promise<Judgement> {
    const judgement = await this.needs.real.judge(scenario);
    if (judgement.violation) this.findings.add(scenario, judgement);
    return judgement;
  }

  /** Where the real server has the same outcome, the judgement in memory stands. */
  private async compareServers(scenario: Scenario): Promise<void> {
    const { memory, real, onProgress } = this.needs;
    onProgress(`${scenario.controller}: on a real API server`);
    const [expected, found] = [await memory.player.play(scenario), await real.player.play(scenario)];
    if (found.violation ?? readinessIn(found, scenario)?.state !== readinessIn(expected, scenario)?.state)
      await this.onRealServer(scenario);
  }

  private refuseIfNeverReady(subjects: readonly Subject[], waits: ReadonlyMap<Subject, string>): void {
    const stuck = subjects.find(({ blueprint }) => subjects.every((it) => it.blueprint !== blueprint || waits.has(it)));
    if (!stuck) return;
    throw new UsageError(
      `no sample of ${stuck.blueprint.name} ever became Ready, so most of its code was not reached: ${waits.get(stuck)}\n` +
        'Add what it needs to the sample files. An object there may have a status.',
    );
  }

  private noteUnreached(): void {
    const { project, memory } = this.needs;
    for (const { name, chart } of project.operator.blueprints) {
      // A state with an `always` may be passed through, and is then never stored.
      const nodes = [...(chart?.nodes.values() ?? [])].filter(
        ({ type, always }) => /^(atomic|final)$/.test(type) && !always?.length,
      );
      const missed = nodes.map(pathOf).filter((path) => ![...this.states].some((state) => isIn(state, path)));
      if (missed.length) this.unreached.add(`the chart of ${name} never came to ${missed.join(', ')}`);
    }
    for (const [law, count] of Object.entries(this.tried))
      if (!count)
        this.unreached.add(
          `the law ${law} was not tried: ${LAW_NEEDS[law as Law] ?? 'no scenario for it could be played'}`,
        );
    for (const text of this.coverage.unreached()) this.unreached.add(text);
    const once = [...memory.unfollowed].join(', ');
    if (once) this.unreached.add(`${once} is made once, so edits do not reach it. If they should, use ctx.apply`);
  }

  private summary(): Summary {
    const { project, memory, real } = this.needs;
    const unconfirmed = [...this.findings.unconfirmed].map(
      ([law, count]) => `${count} of the scenarios for ${law} failed in memory, and not on the real server`,
    );
    return {
      findings: this.findings.all,
      scenarios: this.tried,
      plays: { inMemory: memory.player.plays, onRealServer: real.player.plays },
      waivers: waiverTexts(project.operator.blueprints),
      // Once something is found, much else is not reached because of that.
      unreached: [
        ...this.stops,
        ...this.coverage.defaults(),
        ...project.notCaptured,
        ...(this.findings.all.length ? [] : this.unreached),
        ...unconfirmed,
      ],
      seeds: this.seeds || 1,
    };
  }
}
