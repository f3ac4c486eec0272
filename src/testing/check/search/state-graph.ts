/** Finds the places that a chart can come to, and the ways out of them. */
import fc from 'fast-check';
import type { AnyStateNode } from 'xstate';
import { acceptedIn } from '../../../chart/accepted.js';
import type { Chart } from '../../../chart/definition.js';
import { SPEC_CHANGED } from '../../../chart/refusals.js';
import { isSpecPending } from '../../../chart/spec.js';
import { activePaths, restingMessage } from '../../../chart/states.js';
import type { Stored } from '../../../chart/stored.js';
import { formatJson } from '../../../kube/objects/json.js';
import type { Violation } from '../laws/violation.js';
import { type Outcome, readinessIn, storedIn } from '../play/outcome.js';
import { arbitraryOf, schemaOf } from '../scenarios/arbitraries.js';
import { held, madeAtOnce, type Scenario, type Step } from '../scenarios/scenario.js';
import { fieldOf, type Variant } from '../scenarios/variants.js';
import { type Readiness, says } from '../state/state.js';

export interface Place {
  /** Two places of one key are taken to have the same ways out. */
  key: string;
  /** The same without the context. */
  outline: string;
  /** The first that led here. */
  scenario: Scenario;
  outcome: Outcome;
  stored: Stored;
  readiness: Readiness;
}

export type Policy = Record<string, { type: string }>;

interface Needs {
  chart: Chart;
  variants: readonly Variant[];
  seed: number;
  /** `undefined` if it cannot be played, or breaks a law. */
  play(scenario: Scenario): Promise<Outcome | undefined>;
}

const MAX_PLACES = 60;
const MAX_COUNTED = 6;
const MAX_MOVING_EDITS = 4;

/** Guards mostly go by switches, small counts and the lengths of lists. Texts and times would make every place new. */
function decisiveIn(value: unknown): unknown {
  if (Array.isArray(value)) return Math.min(value.length, MAX_COUNTED);
  if (typeof value === 'object' && value)
    return Object.entries(value)
      .toSorted()
      .map(([key, it]) => [key, decisiveIn(it)]);
  return typeof value === 'number' ? Math.min(Math.abs(value), MAX_COUNTED) : typeof value === 'boolean' && value;
}

function placeOf(scenario: Scenario, outcome: Outcome): Place | undefined {
  const stored = storedIn(outcome, scenario);
  const readiness = readinessIn(outcome, scenario);
  if (!stored || !readiness) return undefined;
  const outline = formatJson([
    stored.state,
    readiness.state,
    readiness.reason,
    isSpecPending(stored),
    outcome.next,
    outcome.failing.length > 0,
  ]);
  return { key: outline + formatJson(decisiveIn(stored.context)), outline, scenario, outcome, stored, readiness };
}

const isGood = ({ readiness }: Place): boolean => readiness.state === 'ready' || readiness.state === 'stalled';

export class StateGraph {
  readonly places = new Map<string, Place>();
  private readonly edges: { from: Place; step: Step; to: string }[] = [];
  private readonly queue: Place[] = [];
  private readonly live = new Set<string>();
  /** The edits that have moved a chart that was ready. */
  private readonly moving: Variant[] = [];
  private readonly events: Map<string, { type: string }[]>;

  constructor(private readonly needs: Needs) {
    const sendable = Object.entries(needs.chart.events).map(([type, schema]): [string, { type: string }[]] => {
      const root = schemaOf(schema);
      const fields = [false, true].flatMap((isFull) =>
        fc.sample(arbitraryOf(root, root, '', isFull), { seed: needs.seed, numRuns: 5, unbiased: true }),
      );
      const texts = new Set(fields.filter((it) => schema.safeParse(it).success).map(formatJson));
      return [type, [...texts].slice(0, 4).map((text) => ({ ...(JSON.parse(text) as object), type }))];
    });
    this.events = new Map(sendable);
  }

  /** The first place of each outline. */
  get representatives(): Place[] {
    const all = [...this.places.values()];
    return all.filter(({ outline }, at) => all.findIndex((it) => it.outline === outline) === at);
  }

  note(scenario: Scenario, outcome: Outcome): Place | undefined {
    const place = placeOf(scenario, outcome);
    if (!place || this.places.has(place.key) || this.places.size >= MAX_PLACES) return place;
    this.places.set(place.key, place);
    this.queue.push(place);
    return place;
  }

  /** Tries every event, timer, outcome of a workload and edit, in each place that is new. */
  async explore(): Promise<void> {
    for (let place; (place = this.queue.shift());) {
      const failure: Step[][] = place.outcome.next.workloads ? [[{ do: 'fail' }]] : [];
      for (const steps of [...this.ownMoves(place), ...failure]) {
        const next = await this.move(place, steps);
        if (next && steps[0]!.do !== 'fail') this.edges.push({ from: place, step: steps[0]!, to: next.key });
        if (next && this.places.get(next.key) !== next && steps[0]!.do !== 'send')
          await this.move(place, [{ do: 'proceed' }]);
      }
      if (this.representatives.includes(place)) await this.tryEdits(place);
    }
  }

  /** For each state in which only an event leads on to a ready one, that event. */
  policy(): Policy {
    const policy: Policy = {};
    const reached = new Set(
      [...this.places.values()].filter(({ readiness }) => readiness.state === 'ready').map(({ key }) => key),
    );
    // A chart that has failed is sent nothing, so no way leads on through its `retry`.
    const leadsOn = ({ from, step, to }: (typeof this.edges)[number]): boolean =>
      reached.has(to) && !reached.has(from.key) && !(step.do === 'send' && isGood(from));
    for (
      let edge;
      (edge = this.edges.find((it) => leadsOn(it) && it.step.do !== 'send') ?? this.edges.find(leadsOn));
    ) {
      reached.add(edge.from.key);
      if (edge.step.do === 'send') policy[edge.from.stored.state] ??= edge.step.event;
    }
    return policy;
  }

  /** A text says why it cannot be told whether the chart is stuck where the scenario ends. */
  async deadEndOf(scenario: Scenario): Promise<Violation | string | undefined> {
    const outcome = await this.needs.play(scenario);
    const start = outcome && placeOf(scenario, outcome);
    if (!start) return undefined;
    const around = new Map([[start.key, start]]);
    for (const place of around.values()) {
      if (isGood(place) || this.live.has(place.key) || around.size > MAX_PLACES) return void this.live.add(start.key);
      const edits = this.takesEditsItself(place)
        ? [undefined, ...this.needs.variants].map((it) => this.editing(place, it))
        : [];
      const proceed: Step[][] = place.outcome.next.timer || place.outcome.next.workloads ? [[{ do: 'proceed' }]] : [];
      for (const steps of [...this.ownMoves(place), ...proceed, ...edits]) {
        const next = await this.moved(place, steps);
        if (next && (isGood(next) || this.live.has(next.key))) return void this.live.add(start.key);
        if (next && !around.has(next.key)) around.set(next.key, next);
      }
    }
    if (await this.getsOutInTheEnd([...around.values()])) return void this.live.add(start.key);
    return (await this.excuseFor([...around.values()])) ?? this.violationOf(start, [...around.values()]);
  }

  /** Places that look alike may differ in a text or a large count, so what seems a circle is also walked to its end. */
  private async getsOutInTheEnd(around: Place[]): Promise<boolean> {
    const eventsIn = (place: Place): Policy[string][] =>
      this.ownMoves(place).flatMap(([step]) => (step?.do === 'send' ? step.event : []));
    const choices = Math.max(...around.map((place) => eventsIn(place).length));
    for (let choice = -1; choice < choices; choice++) {
      const chosen = around.flatMap((place) => {
        const events = choice < 0 ? [] : eventsIn(place);
        return events.length ? [[place.stored.state, events[choice % events.length]!] as const] : [];
      });
      const end = await this.moved(around[0]!, [{ do: 'finish', events: Object.fromEntries(chosen) }]);
      if (end && isGood(end)) return true;
    }
    return false;
  }

  private violationOf(start: Place, around: Place[]): Violation {
    const states = [...new Set(around.map(({ stored }) => stored.state))];
    const waiting = around.find(({ readiness, stored }) => readiness.message !== restingMessage(stored.state));
    const cause = waiting
      ? 'A step or sync waits for something that will not come. When a Job or a rollout has failed, throw a TerminalError, and give the state an onError.'
      : "A state needs a way on, such as an event, a timer or an onDone. If it is an end, give it `tags: 'ready'` or `tags: 'failed'`.";
    const where = states.length > 1 ? `goes round in ${states.join(', ')}` : `stays in ${states[0]}`;
    const problem = `no event, timer or workload brings the chart to a ready or a failed state: it ${where}\n${start.scenario.subject} ${says((waiting ?? around.at(-1)!).readiness)}`;
    return { law: 'progresses', problem, cause, key: `dead end ${states.join()}` };
  }

  private async excuseFor(around: Place[]): Promise<string | undefined> {
    const { chart, play } = this.needs;
    for (const { stored, readiness, scenario, outcome } of around) {
      const asks = acceptedIn(chart, stored.value).find(({ guarded, required }) => guarded && required.length);
      if (asks)
        return `the state ${stored.state} was not left, since no ${asks.type} that was made up passed its guard`;
      const looksAround = this.activeIn(stored)
        .flatMap(({ always = [] }) => always)
        .some(({ guard }) => /metadata|status/.test(this.sourceOf(guard)));
      if (looksAround)
        return `the state ${stored.state} was not left, since it waits for a label, an annotation or a status`;
      if (
        readiness.message === restingMessage(stored.state) ||
        scenario.steps.some((step) => step.do === 'fail') ||
        outcome.failing.length
      )
        continue;
      // An object that is made so at once waits too, so the wait is its spec's doing, and it says why.
      const finished = {
        ...scenario,
        steps: [...scenario.steps.filter((step) => 'object' in step), { do: 'finish' as const, events: this.policy() }],
      };
      const fresh = await play(madeAtOnce(finished) ?? finished);
      if (fresh && readinessIn(fresh, scenario)?.state !== 'ready') return '';
    }
    return undefined;
  }

  private sourceOf(guard: unknown): string {
    const name = typeof guard === 'object' && guard ? (guard as { type: string }).type : guard;
    return String(typeof name === 'string' ? this.needs.chart.source.implementations.guards[name] : (name ?? ''));
  }

  private activeIn({ value }: Stored): AnyStateNode[] {
    return [...activePaths(value)].flatMap((path) => this.needs.chart.nodes.get(path) ?? []);
  }

  /** An edit that starts any state afresh is no way out of one of them. */
  private takesEditsItself({ stored }: Place): boolean {
    return this.activeIn(stored).some(
      ({ parent, always, transitions }) =>
        always?.length || transitions.get(SPEC_CHANGED)?.some(({ guard }) => parent ?? guard),
    );
  }

  private ownMoves({ stored, outcome }: Place): Step[][] {
    const { next, failing } = outcome;
    const events = acceptedIn(this.needs.chart, stored.value).flatMap(({ type }) => this.events.get(type) ?? []);
    const steps: (Step | false)[] = [
      (next.workloads || failing.length > 0) && { do: 'succeed' },
      next.timer && { do: 'timer' },
      ...events.map((event): Step => ({ do: 'send', event })),
    ];
    return steps.flatMap((step) => (step ? [[step]] : []));
  }

  private editing({ scenario }: Place, variant: Variant | undefined): Step[] {
    return [...(variant?.needs ?? []), { do: 'edit', object: scenario.subject, edits: variant?.edits ?? [] }];
  }

  /** The first ready place gets every edit. Others get those that have moved the chart, one that has not, and their undoing. */
  private async tryEdits(place: Place): Promise<void> {
    const { variants } = this.needs;
    const firstReady = this.representatives.find(({ readiness }) => readiness.state === 'ready');
    if (place !== firstReady) {
      const some = firstReady
        ? [...this.moving, variants.find((it) => !this.moving.includes(it))]
        : variants.slice(0, MAX_MOVING_EDITS);
      for (const variant of new Set([...some, undefined])) await this.move(place, this.editing(place, variant));
      return;
    }
    for (const variant of variants) {
      const next = await this.move(place, this.editing(place, variant));
      const isNew =
        this.moving.length < MAX_MOVING_EDITS &&
        this.moving.filter((it) => fieldOf(it) === fieldOf(variant)).length < 2;
      if (next && next.stored.state !== place.stored.state && isNew) this.moving.push(variant);
    }
  }

  private async moved({ scenario: from }: Place, steps: Step[]): Promise<Place | undefined> {
    const scenario = { ...from, steps: [...from.steps, ...steps.map(held)] };
    const outcome = await this.needs.play(scenario);
    return outcome && placeOf(scenario, outcome);
  }

  private async move(from: Place, steps: Step[]): Promise<Place | undefined> {
    const place = await this.moved(from, steps);
    const isNew = place && !this.places.has(place.key);
    if (place) this.note(place.scenario, place.outcome);
    return isNew ? (this.places.get(place.key) ?? place) : place;
  }
}
